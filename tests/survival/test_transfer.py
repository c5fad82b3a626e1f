"""Several cohorts in, and one patient on any platform out."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from omics import InputError, cross_validate
from omics.simulation import simulate_cohort
from omics.subtyping import Subtyper
from omics.survival import CoxModel, PrognosisModel, harrell_c
from omics.survival.cohorts import choose_endpoints
from omics.survival.layers.ranks import Ranks
from omics.survival.meta_analysis import random_effects
from omics.survival.overlap import Marks
from pipelines.prognosis import run

EVERYONE = simulate_cohort(480, features={"mrna": 400}, hazard_ratio=5, seed=2)
GENES = EVERYONE.layers["mrna"].columns
LEVELS = np.random.default_rng(0).normal(0, 2, 400).astype(np.float32)


def hospital(number, genes=slice(None), change=lambda values: values, scale="log"):
    """Return 120 patients, on a platform that shifts each gene in its own way."""
    cohort = EVERYONE[slice(120 * number, 120 * number + 120)]
    values = cohort.layers["mrna"] + LEVELS + np.random.default_rng(number).normal(0, 0.5, 400).astype(np.float32)
    return replace(cohort, name=f"h{number}", layers={"mrna": change(values).iloc[:, genes]}, scales={"mrna": scale})


def renamed(cohort, rename):
    tables = {
        kind: {name: one.rename(index=rename) for name, one in getattr(cohort, kind).items()}
        for kind in ("layers", "endpoints")
    }
    return replace(cohort, clinical=cohort.clinical.rename(index=rename), **tables)


def with_mrna(cohort, values):
    return replace(cohort, layers={"mrna": values})


def unfitted(endpoint="OS"):
    return PrognosisModel([endpoint], subtyper=Subtyper(2, method="pca"))


def c_index(cohort, risk):
    return harrell_c(cohort.outcome("OS")["time"], cohort.outcome("OS")["event"], risk)


@pytest.fixture(scope="module")
def model():
    bare = hospital(1, slice(300), np.exp2, "linear")
    centred = hospital(2, slice(50, None), lambda values: (values - values.mean()) / values.std(), "zscore")
    return unfitted().fit([hospital(0), replace(bare, clinical=bare.clinical[["sex"]]), centred])


def test_ranks_are_scipys():
    values = pd.DataFrame(np.random.default_rng(0).integers(0, 6, (30, 12))).replace(5, np.nan)
    expected = rankdata(values, axis=1, nan_policy="omit") / (values.count(axis=1).to_numpy()[:, None] + 1)
    np.testing.assert_allclose(Ranks.of(values, values.columns).fractions(), expected)


def test_a_patient_alone_on_another_scale_gets_the_batchs_result(model):
    new = hospital(3)
    batch = model.predict(new)
    assert min(c_index(new, batch["omics_risk"]), c_index(new, batch["signature_risk"])) > 0.63
    columns = ["risk", "survival_1y", "omics_risk", "signature_risk", "risk_group", "coverage", "top_features"]
    alone = model.predict(hospital(3, change=lambda values: 7 * 2.0**values, scale="linear")[[5]])
    pd.testing.assert_frame_equal(alone[columns], batch[columns].iloc[[5]], atol=1e-4)
    pd.testing.assert_frame_equal(model.predict(new[[5]]), batch.iloc[[5]], atol=1e-6)
    older = model.predict(replace(new, clinical=new.clinical.assign(age=85)))
    assert older["omics_risk"].equals(batch["omics_risk"]) and not older["risk"].equals(batch["risk"])
    assert set(batch["risk_group"]) == {"low", "intermediate", "high"}


def test_z_scores_and_a_part_of_the_genes_keep_the_order_and_the_spread(model):
    whole = model.predict(hospital(3))["omics_risk"]
    centred = hospital(3, change=lambda values: (values - values.mean()) / values.std(), scale="zscore")
    for cohort in (centred, hospital(3, slice(None, None, 3))):
        table = model.predict(cohort)
        assert table["omics_risk"].corr(whole) > 0.85
        assert 0.6 < table["omics_risk"].std() / whole.std() < 1.5
    assert table["coverage"].between(0.25, 0.42).all()


def test_stages_that_training_hardly_had_are_still_read():
    first = hospital(0)
    model = unfitted().fit(replace(first, clinical=first.clinical.assign(stage=["IIA"] * 115 + ["IIB"] * 5)))
    new = hospital(3)
    assert model.predict(replace(new, clinical=new.clinical.assign(stage="IV")))["risk"].notna().all()


def test_each_patient_is_judged_alone(model):
    values = hospital(3).layers["mrna"].copy()
    values.iloc[0], values.iloc[1, 3:], values.iloc[2] = -values.iloc[0].to_numpy() + 40, np.nan, 0
    table = model.predict(with_mrna(hospital(3), values))
    assert table["remark"][:4].tolist() == ["mrna values unlike those in training", *["too few mrna features"] * 2, ""]
    assert table[["survival_1y", "risk_group"]].iloc[0].isna().all() and table["omics_risk"][1:3].isna().all()


def test_the_signature_needs_only_its_features_and_base_r_recomputes_it(model, needs, tmp_path):
    model.save(tmp_path / "model")
    signature, new = pd.read_csv(tmp_path / "model/signature.tsv", sep="\t"), hospital(3)
    panel = new.layers["mrna"][signature["feature"]].round(1)
    table = model.predict(with_mrna(new, panel))
    assert len(signature) == 30 and table["omics_risk"].isna().all()
    assert table["signature_risk"].equals(model.predict(with_mrna(new, new.layers["mrna"].round(1)))["signature_risk"])
    needs(shutil.which("Rscript"), "R")
    panel.T.to_csv(tmp_path / "mrna.tsv", sep="\t")
    code = """s <- read.delim("model/signature.tsv"); x <- as.matrix(read.delim("mrna.tsv", row.names = 1))
    cat(apply(x[s$feature, ], 2, function(v) sum(s$weight * (rank(v) / (length(v) + 1) - s$centre))))"""
    theirs = subprocess.run(["Rscript", "-e", code], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    np.testing.assert_allclose(table["signature_risk"], np.array(theirs.split(), float), atol=1e-5)


def test_recalibration_mends_the_absolute_risks_and_keeps_the_order(model):
    new = hospital(3)
    worse = replace(new, endpoints={"OS": new.outcome("OS").assign(time=new.outcome("OS")["time"] / 3)})
    local = model.recalibrated(worse)
    before, after = (one.evaluate(worse).observed_to_expected("integrated_cox") for one in (model, local))
    assert before[1] > 1.3 and after[0] == pytest.approx(1, abs=0.1)
    assert local.predict(new)["risk"].corr(model.predict(new)["risk"]) == pytest.approx(1)
    assert len(local.training_patients(new)) == 120


def test_patients_are_found_when_renamed_and_rounded_and_strangers_are_not():
    marks, known = Marks.of(hospital(0)), hospital(0)[slice(40)]
    disguised = renamed(with_mrna(known, known.layers["mrna"].round().iloc[:, ::2]), "x{}".format)
    assert [len(marks.find(one)) for one in (disguised, disguised[[0]])] == [40, 1]
    strangers = renamed(hospital(1), dict(zip(hospital(1).patients, hospital(0).patients, strict=True)))
    assert marks.find(replace(strangers, clinical=strangers.clinical[["sex"]])).empty


def test_awkward_sets_of_cohorts():
    first, second = hospital(0), hospital(1)
    with pytest.raises(InputError, match="Give each cohort once"):
        unfitted().plan([first, renamed(first, "x{}".format)])
    with pytest.raises(InputError, match="shares 0 mrna features"):
        unfitted().fit([hospital(0, slice(200)), hospital(1, slice(200, None))])
    assert [*map(len, unfitted().plan([first, EVERYONE[slice(100, 200)]]).cohorts)] == [120, 80]
    clashing = renamed(second, dict(zip(second.patients, first.patients, strict=True)))
    risks = [unfitted().fit([first, one]).predict(hospital(3))["risk"] for one in (second, clashing)]
    pd.testing.assert_series_equal(*risks)
    eventless = replace(second, endpoints={"OS": second.outcome("OS").assign(event=False)})
    assert "h1 has no event of OS" in " ".join(unfitted().fit([first, eventless]).notes_)
    assert (
        len(unfitted("OS=RFS").plan([first, replace(second, endpoints={"RFS": second.outcome("OS")})]).outcomes["OS"])
        == 240
    )


def test_a_cohort_left_out_is_scored_as_a_saved_model_would_be():
    cohorts = [hospital(0), hospital(1, slice(250)), hospital(2, slice(100, None))]
    left_out = cross_validate({"mine": CoxModel(5)}, cohorts)["h2"].predictions("integrated_cox")["risk"]
    saved = unfitted().fit(cohorts[:2]).predict(cohorts[2])["risk"]
    np.testing.assert_allclose(left_out, saved, atol=1e-3)


def test_random_effects_by_hand():
    pooled = random_effects(np.array([0.6, 0.7, np.nan]), np.array([0.02, 0.02, 0.1]))
    assert [pooled[name] for name in ("estimate", "upper", "i2")] == pytest.approx(
        [0.65, 0.65 + 1.96 * 0.05, 0.92], abs=1e-4
    )
    assert pooled["tau"] ** 2 == pytest.approx(0.005 - 0.0004)


def test_an_endpoint_that_the_cohorts_share_leads():
    first, second = hospital(0), hospital(1)
    second = replace(second, endpoints={"DFS": second.outcome("DFS")})
    assert choose_endpoints([first])[0] == ["OS", "DFS"]
    assert choose_endpoints([first, second])[0] == ["DFS", "OS"]
    assert choose_endpoints([first, second, hospital(2)])[0] == ["DFS", "OS"]


def test_the_report_of_unlike_cohorts_draws_every_term_and_one_hazard_ratio(tmp_path):
    bare, full = (simulate_cohort(80, features={"mrna": 100}, seed=seed) for seed in (0, 1))
    slow = bare.outcome("OS").assign(time=lambda table: table["time"] * 10)
    run([replace(bare, clinical=bare.clinical[[]], endpoints={"OS": slow}), full], tmp_path, endpoints=["OS"], k=2)
    assert ">Age<" in (tmp_path / "figures/nomogram_OS.svg").read_text()
    ratio = pd.read_csv(tmp_path / "subtype_hazard_ratios.tsv", sep="\t").query("cohort == 'all' and endpoint == 'OS'")
    assert f"HR {ratio['hazard_ratio'].item():.2f}" in (tmp_path / "figures/survival_OS.svg").read_text()


def test_a_panel_that_is_too_short_is_told_how_many_features_it_has_and_needs():
    cohort = simulate_cohort(60, features={"mrna": 2000})
    panel = replace(cohort, layers={"mrna": cohort.layers["mrna"].iloc[:, :70]})
    with pytest.raises(InputError, match=r"70 of 2,000, where each patient needs values of 100\. Give"):
        (fitted := PrognosisModel(["OS"]).fit(cohort)).predict(panel)
    with pytest.raises(InputError, match="70 of 2,000"):
        fitted.nomogram(panel)
