from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy.stats.contingency import association
from sklearn.metrics import roc_auc_score

from omics import Cohort, read_cohort
from omics.subtyping import Subtyper, describe_programs, measure_stability
from omics.subtyping.outcomes import contrasts
from pipelines.subtyping import analyse_subtypes
from pipelines.subtyping.program_report import meaning_answer

STROMA = ["DCN", "LUM", "COL1A2", "COL3A1", "FAP"]


@pytest.fixture(scope="module")
def planted():
    """Three programs of 30 genes each: stroma, which miRNA shares; sex; and one that kills."""
    rng, patients = np.random.default_rng(0), pd.Index([f"P{n:03d}" for n in range(120)], name="patient")
    truth = pd.DataFrame({"stroma": rng.normal(size=120), "sex": np.arange(120) % 2 * 2.0 - 1}, patients)
    truth["deadly"] = rng.normal(size=120) + 0.4 * truth["stroma"]
    mrna = rng.normal(8, 1, (120, 400)) + np.pad(np.repeat(truth * [3, 2, 1.2], 30, axis=1), [(0, 0), (0, 310)])
    mirna = rng.normal(8, 1, (120, 100)) + np.outer(truth["stroma"], np.arange(100) < 20)
    layers = {
        "mrna": pd.DataFrame(mrna, patients, STROMA + [f"G{n}" for n in range(5, 400)], np.float32),
        "mirna": pd.DataFrame(mirna, patients, dtype=np.float32).add_prefix("mir"),
    }
    outcome = pd.DataFrame({"time": rng.exponential(500 / np.exp(truth["deadly"])), "event": True}, patients)
    clinical = truth[["sex"]].map({-1: "female", 1: "male"}.get)
    return Cohort(clinical, layers, dict.fromkeys(layers, "log"), {"OS": outcome}), truth


def test_planted_programs_are_found_and_described(planted):
    cohort, truth = planted
    model = Subtyper(method="pca").fit(cohort)
    assert model.program_scores_.shape == truth.shape
    assert model.program_scores_.set_axis(truth.columns, axis=1).corrwith(truth).min() > 0.95
    summary = describe_programs(model, cohort, {"killers": [f"G{n}" for n in range(60, 80)]})
    table = summary.table.fillna("")
    assert table["resembles"].tolist() == ["stroma", "", ""]
    assert table[["follows", "set_aside"]].to_numpy().tolist() == [["", False], ["sex", True], ["", False]]
    assert table["share_mirna"].iloc[0] > 0.1 > table["share_mirna"].iloc[1]
    assert table["adjusted_p"].idxmin() == summary.enrichment.set_index("program")["p_value"].idxmin() == "program_3"
    leading = summary.features.query("program == 'program_3' and layer == 'mrna'")["feature"][:30]
    assert set(leading) == {f"G{n}" for n in range(60, 90)}
    assert measure_stability(model, cohort, resamples=2).programs["stability"].min() > 0.95


def test_programs_keep_their_numbers_whatever_the_settings_and_can_be_split_along(planted):
    cohort, truth = planted
    chosen, other = Subtyper(programs=[3], random_state=5).fit(cohort), Subtyper(4, guided=True).fit(cohort)
    pd.testing.assert_frame_equal(chosen.program_scores_, other.program_scores_)
    assert roc_auc_score(chosen.labels_ == 1, truth["deadly"]) > 0.95
    assert measure_stability(chosen, cohort, resamples=3).stable


def test_without_purity_the_genes_say_what_the_split_follows(planted):
    analysis = analyse_subtypes(planted[0], Subtyper(2, method="pca"), resamples=1, fits=0)
    answer = meaning_answer(analysis, analysis.programs)
    assert answer.startswith("Mostly program 1")
    assert "follows stroma (highest in subtype" in answer


def test_noise_of_any_spread_and_shape_has_no_programs():
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model = Subtyper(method="pca").fit(-1 + rng.gamma(0.5, size=(60, 300)) * rng.lognormal(0, 0.5, 300))
        found.append(model.program_scores_.shape[1] + model.n_subtypes_ - 1)
    assert np.count_nonzero(found) <= 1


def test_hazard_ratios_across_cohorts_are_those_of_a_stratified_cox_model(planted):
    cohort, truth = planted
    table = cohort.outcome("OS").assign(x=truth["deadly"], source=np.arange(120) % 3)
    pooled = replace(cohort, clinical=table[["source"]].add_suffix("_cohort"))
    expected = CoxPHFitter().fit(table.assign(x=table["x"] > 0), "time", "event", strata="source").hazard_ratios_["x"]
    found = contrasts(pooled, 2 - (truth["deadly"] > 0)).set_index("cohort")
    assert found.loc["all", ["subtypes", "hazard_ratio"]].tolist() == ["1 vs 2", pytest.approx(expected, 1e-3)]


@pytest.mark.parametrize(
    ("path", "column", "label", "least"),
    [
        ("wide/tcga_paad", "subtype_moffitt", "basal", 0.9),
        ("transfer/pancreas/icgc_au", "subtype_bailey", "squamous", 0.88),
    ],
)
def test_a_program_holds_the_published_basal_subtype(shared, path, column, label, least):
    cohort = read_cohort(shared / path)
    is_basal = cohort.clinical[column].dropna().str.contains(label, case=False)
    scores = Subtyper(method="pca").fit(cohort).program_scores_.loc[is_basal.index]
    areas = np.array([abs(roc_auc_score(is_basal, score) - 0.5) + 0.5 for _, score in scores.items()])
    assert areas.max() >= least
    assert association(pd.crosstab(Subtyper(programs=[areas.argmax() + 1]).fit_predict(cohort), is_basal)) >= 0.5
