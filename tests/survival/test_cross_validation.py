from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from omics.core.cross_validation import CrossValidation
from omics.simulation import simulate_cohort
from omics.stats.inputs import Outcome
from omics.subtyping import Subtyper
from omics.survival import harrell_c
from omics.survival.estimators.horizon import horizon_chances
from omics.survival.model import PrognosisModel
from omics.survival.models import classifier_models, cox_models
from omics.survival.problem import SurvivalProblem

FEATURES = {"mrna": 300, "methylation": 200}


def evaluate(cohort, classifiers=None, cores=1, **subtyping):
    plan = PrognosisModel(["OS"], subtyper=Subtyper(2, n_members=3, **subtyping)).plan(cohort)
    problem = SurvivalProblem(plan.cohorts, plan.builder.sort_once(plan.cohorts), plan.outcomes)
    return {
        "OS": CrossValidation(cox_models() | (classifiers or classifier_models()), problem).run(cores)["OS"][
            cohort.name
        ]
    }


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(150, features=FEATURES, hazard_ratio=4, seed=3)


@pytest.fixture(scope="module")
def result(cohort):
    return evaluate(cohort)


def test_planted_signal_is_found(result):
    metrics = result["OS"].metrics.set_index("model")
    assert metrics.loc["kaplan_meier", "c_index"] == 0.5
    assert metrics.loc["integrated_cox", "c_index_gain_lower"] > 0
    assert metrics.loc["integrated_cox", "ibs"] < metrics.loc["clinical_cox", "ibs"]
    assert (metrics.loc[["logistic", "l2_logistic", "svm", "random_forest"], "auc"] > 0.62).all()
    assert metrics["c_index"].between(metrics["c_index_lower"], metrics["c_index_upper"]).all()


def test_the_c_index_is_that_of_the_folds(result):
    evaluation = result["OS"]
    scores = [
        harrell_c(*evaluation.outcome.iloc[test.rows].to_numpy(float).T, test.predictions["integrated_cox"].risk)
        for test in evaluation.tests
    ]
    assert evaluation.replicates("integrated_cox")["c_index"][0] == pytest.approx(np.mean(scores), abs=0.005)


def test_repeats_do_not_narrow_the_interval(result):
    once = result["OS"]
    pd.testing.assert_frame_equal(replace(once, tests=[*once.tests] * 4).metrics, once.metrics)


def test_every_model_gives_survival_curves(result):
    for prediction in result["OS"].tests[0].predictions.values():
        assert (prediction.survival[:, 0] == 1).all()
        assert (np.diff(prediction.survival) <= 0).all()
        assert (prediction.survival >= 0).all()


def test_shuffled_outcomes_score_near_chance():
    """The guided mode is used, since it has the most to leak."""
    scores = []
    for seed in range(3):
        cohort = simulate_cohort(200, features=FEATURES, seed=seed)
        shuffled = cohort.outcome("OS").sample(frac=1, random_state=seed).set_axis(cohort.patients)
        result = evaluate(replace(cohort, endpoints={"OS": shuffled}), guided=True)
        scores.append(result["OS"].metrics.set_index("model")["c_index"])
    assert len(scores[0]) == 10
    assert (sum(scores) / 3).between(0.45, 0.55).all(), scores


def test_nothing_is_learnt_from_test_patients(cohort, result):
    """One patient's predictions are unmoved by the values and outcomes of the others in the test fold."""
    first = result["OS"].tests[0]
    others = cohort.patients[first.rows[1:]]
    layers = {name: layer.copy() for name, layer in cohort.layers.items()}
    outcome, clinical = cohort.outcome("OS").copy(), cohort.clinical.copy()
    layers["mrna"].loc[others] += 0.5
    clinical.loc[others, "age"] = 99
    outcome.loc[others, "time"] = outcome.loc[others[::-1], "time"].to_numpy()
    changed = evaluate(replace(cohort, clinical=clinical, layers=layers, endpoints={"OS": outcome}), cores=2)
    for model, prediction in changed["OS"].tests[0].predictions.items():
        assert prediction.risk[0] == pytest.approx(first.predictions[model].risk[0], abs=1e-6), model


def test_only_the_paper_counts_the_censored_as_event_free(cohort):
    time, event = np.array([100.0, 200, 300, 900]), np.array([True, False, True, False])
    X, y = np.empty((4, 0)), Outcome(time, event)
    assert horizon_chances(X, y, 365, paper=False).tolist() == pytest.approx([1, 1 - np.exp(-1 / 2), 1, 0])
    assert horizon_chances(X, y, 365, paper=True).tolist() == [1, 0, 1, 0]

    comparison = classifier_models(["logistic", "svm"], feature_sets=[()], paper=True)
    assert {"logistic:clinical", "svm:clinical"} < set(evaluate(cohort, comparison)["OS"].models)
