"""Competing events and delayed entry in a model's risks and scores, and what the report draws of a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from omics.core.cohort import Cohort
from omics.core.units import DAYS
from omics.simulation import simulate_cohort
from omics.stats import Censoring, cumulative_incidence, harrell_c, kaplan_meier
from omics.subtyping import Subtyper
from omics.survival import PrognosisModel
from omics.survival.evaluation import Evaluation, HeldOut, Prediction
from omics.survival.follow_up import FollowUp
from pipelines.prognosis import run

R = json.loads((Path(__file__).parents[1] / "stats/data/reference.json").read_text())


def scored(outcome, risk, horizon):
    follow_up = FollowUp.of(outcome, horizon)
    prediction = Prediction(risk, np.full((len(risk), len(follow_up.times)), 0.5), risk)
    test = HeldOut(np.arange(len(risk)), Censoring.of(outcome), {"clinical_cox": prediction})
    return Evaluation(outcome, follow_up, [test])


@pytest.fixture(scope="module")
def mgus(shared):
    table = pd.read_csv(shared / "tabular/r_survival/mgus2.csv").rename(index="P{}".format)
    event = table["pstat"] == 1
    outcome = {"time": table["ptime"] * DAYS["months"], "event": event, "competing": ~event & (table["death"] == 1)}
    return Cohort(table[["age", "sex", "mspike"]], endpoints={"PFI": pd.DataFrame(outcome)})


def test_risks_of_progression_allow_for_death_in_folds_and_in_the_saved_model(mgus, tmp_path):
    metrics = run(mgus, tmp_path, covariates=["age", "sex", "mspike"], horizon=3652.5, repeats=1).set_index("model")
    assert metrics.loc[["kaplan_meier", "integrated_cox"], "observed_to_expected"].between(0.9, 1.1).all()
    assert pd.read_csv(tmp_path / "predictions.tsv", sep="\t")["probability"].mean() == pytest.approx(0.0637, abs=0.004)
    found = PrognosisModel.load(tmp_path / "model").predict(mgus, horizons=[7305])
    assert found["incidence_7305d"].mean() == pytest.approx(0.0998, abs=0.006)  # Kaplan-Meier gives 0.21.
    assert found["competing_7305d"].mean() == pytest.approx(0.724, abs=0.02)
    assert (found["survival_7305d"] + found["incidence_7305d"]).to_numpy() == pytest.approx(1)


def test_the_auc_and_its_interval_are_those_of_riskregression(shared):
    pbc = pd.read_csv(shared / "tabular/r_survival/pbc.csv")
    outcome = pd.DataFrame({"time": pbc["time"], "event": pbc["status"] == 2, "competing": pbc["status"] == 1})
    evaluation = scored(outcome, pbc["bili"].to_numpy(), 1826)
    row = evaluation.auc_curves(["clinical_cox"], [1826]).iloc[0]
    assert row["auc"] == pytest.approx(R["auc"][0], rel=1e-6)
    assert [row["auc_lower"], row["auc_upper"]] == pytest.approx(R["auc"][1:], abs=0.01)
    curve = evaluation.roc_curve("clinical_cox", 1826)
    assert np.trapezoid(curve["sensitivity"], curve["false_positive_rate"]) == pytest.approx(row["auc"], abs=0.003)
    incidence = cumulative_incidence(outcome).query("cause == 'event' and days <= 1826")["incidence"].iloc[-1]
    everyone = evaluation.decision_curves([]).set_index("threshold")["net_benefit"]
    assert everyone[0.2] == pytest.approx(incidence - (1 - incidence) / 4)


def test_scores_under_delayed_entry_are_those_of_the_whole_population():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=3000)
    whole = pd.DataFrame({"time": rng.exponential(1000 / np.exp(risk)), "event": True})
    seen = whole.assign(entry=rng.uniform(-300, 900, 3000).clip(0)).query("entry < time")
    truth, found = scored(whole, risk, 730), scored(seen, risk[seen.index], 730)
    assert found.metrics["auc"][0] == pytest.approx(truth.metrics["auc"][0], abs=0.02)
    label, weight = found._at(found.tests[0], 730.0)
    assert np.average(label, weights=weight) == pytest.approx(
        1 - kaplan_meier(*seen.T.values[:2], entry=seen["entry"]).at(730)
    )
    pairs = (seen["entry"].to_numpy() < seen[["time"]].to_numpy()) & (
        seen["time"].to_numpy() > seen[["time"]].to_numpy()
    )
    own = risk[seen.index]
    assert found.metrics["c_index"][0] == pytest.approx((own[:, None] > own)[pairs].mean())
    assert found.metrics["c_index"][0] != pytest.approx(harrell_c(seen["time"], seen["event"], own))


def test_reading_the_nomogram_gives_the_models_prediction():
    cohort = simulate_cohort(120, features={"mrna": 40})
    model = PrognosisModel(["OS"], ["age", "sex"], subtyper=Subtyper(2, method="pca")).fit(cohort)
    marks, predicted = dict(list(model.nomogram(cohort).groupby("axis"))), model.predict(cohort)

    def points(axis, values):
        return np.interp(values, marks[axis]["label"].astype(float), marks[axis]["points"])

    total = points("age", cohort.clinical["age"]) + points("omics_contribution", predicted["omics_contribution"])
    total += cohort.clinical["sex"].str.title().map(marks["sex"].set_index("label")["points"]).to_numpy()
    ruler = marks["3-year risk"]
    read = np.interp(total, ruler["points"], ruler["label"].str.rstrip("%").astype(float) / 100, np.nan, np.nan)
    assert np.nanmax(np.abs(read - (1 - predicted["survival_3y"]))) < 0.015
