import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, roc_auc_score, roc_curve
from sklearn.neighbors import KNeighborsClassifier

from omics import cross_validate
from omics.classification import Recipe, prepare_task, run_study
from omics.classification.odds import odds_ratios
from omics.classification.training import fit_models
from omics.clinical.labels import status_at
from omics.clinical.tables import table_cohort
from omics.stats import delong_test, score_predictions
from omics.stats.horizon import event_chances, known_weights
from omics.synthesis.source import read_source


def registry(seed, size=3000):
    """A marker doubles the hazard. The later era has the same risk, and is followed for under three years."""
    rng = np.random.default_rng(seed)
    marker, late = rng.integers(2, size=size), rng.random(size) < 0.5
    days, followed = rng.exponential(2500 / 2**marker), np.where(late, rng.uniform(1, 1000, size), 4000)
    columns = {"marker": marker, "era": np.where(late, "late", "early"), "died": (days < followed).astype(int)}
    return pd.DataFrame(columns | {"os_days": np.minimum(days, followed).round(1)})


@pytest.mark.parametrize("seed", range(3))
def test_every_model_gives_each_era_its_true_risk(seed):
    table = registry(seed)
    task = prepare_task(table, "died", time="os_days", horizon=1826)
    assert "'era' is late" in task.notes[-1]
    recipes = Recipe(["gradient_boosting"]), Recipe({"unweighted": KNeighborsClassifier(300)})
    for model in [model for recipe in recipes for model in fit_models(task, recipe).values()]:
        np.testing.assert_allclose(model.probability(table), 1 - np.exp(-1826 * 2 ** table["marker"] / 2500), atol=0.09)
    ratios = odds_ratios(task, ["marker", "era"]).set_index("column")
    assert ratios.at["marker", "odds_ratio_lower"] < 3.08 < ratios.at["marker", "odds_ratio_upper"]


def test_a_censored_patient_stays_with_their_group_and_in_one_fold():
    table = registry(0, 300).assign(family=np.arange(300) // 3)
    task = prepare_task(table, "died", time="os_days", horizon=1826, group="family")
    one, other = (set(table.loc[task.subset(task.groups % 2 == side).everyone.index, "family"]) for side in (0, 1))
    assert (len(one & other), len(one | other)) == (0, 100)


def test_a_competing_event_lowers_the_chance():
    rng = np.random.default_rng(0)
    own, rival, followed = rng.exponential([1000, 500, 800], (6000, 3)).T
    time = np.minimum.reduce([own, rival, followed])
    status = np.where((time == followed) & (time < 1500), np.nan, (time == own) & (time < 1500))
    assert event_chances(np.empty((6000, 0)), time, status, 1500).mean() == pytest.approx(
        (1 - np.exp(-4.5)) / 3, abs=0.02
    )


def leaving_when_well(seed, size, columns=2):
    """Patients of low risk leave sooner. Also return who has the event by day 365, seen or not, and their true risk."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, columns))
    hazard = np.exp(0.8 * X[:, 0] + 0.5 * X[:, 1]) / 550
    days, followed = rng.exponential(1 / hazard), rng.exponential(550 * np.exp(X[:, 0]))
    return X, np.minimum(days, followed), days < followed, days <= 365, 1 - np.exp(-365 * hazard)


def test_weights_from_other_folds_give_the_scores_of_full_follow_up():
    """Kaplan-Meier's weights miss the AUC by 0.058, and those of a model that saw everyone by 0.034."""
    errors = []
    for seed in range(100):
        X, time, event, truth, risk = leaving_when_well(seed, 300, 20)
        weights = known_weights(X, time, status := status_at(time, event, 365), 365)
        errors.append(roc_auc_score(status == 1, risk, sample_weight=weights) - roc_auc_score(truth, risk))
    assert np.mean(errors) == pytest.approx(0, abs=0.028)
    np.testing.assert_allclose(known_weights(X[::-1], time[::-1], status[::-1], 365)[::-1], weights)


def test_survival_models_are_scored_at_the_horizon_as_classifiers_are():
    X, time, event, truth, risk = leaving_when_well(0, 6000)
    X, y = pd.DataFrame(X, columns=["first", "second"]), pd.DataFrame({"time": time, "event": event})
    [scores] = cross_validate({"logistic": LogisticRegression()}, X, y, horizon=365, repeats=1).metrics.itertuples()
    full = roc_auc_score(truth, risk), np.mean((risk >= 0.5) == truth)
    assert (scores.auc, scores.accuracy) == pytest.approx(full, abs=0.02)
    task = prepare_task(X.assign(os_days=time, died=event * 1), "died", time="os_days", horizon=365)
    assert scores.auc == pytest.approx(
        roc_auc_score(task.y, risk[task.table.index], sample_weight=task.weights), abs=0.003
    )


def test_mgus2_at_twenty_years(shared):
    table = pd.read_csv(shared / "tabular/r_survival/mgus2.csv", index_col=0).drop(columns=["futime", "death"])
    study = run_study(prepare_task(table, "pstat", time="ptime", time_unit="months", horizon=7305), repeats=1)
    assert study.model.probability(table).mean() == pytest.approx(0.21, abs=0.03)  # Kaplan-Meier.
    assert study.evaluations[0].metrics["auc"].max() < 0.7


def test_weighted_scores_equal_scikit_learn_s():
    rng = np.random.default_rng(0)
    y, weights = rng.integers(2, size=200), rng.uniform(0.5, 3, 200)
    risk = (rng.random(200) + 0.4 * y).round(1) / 1.5
    area = roc_auc_score(y, risk, sample_weight=weights)
    [scores] = score_predictions(y, {"one": risk}, weights=weights, resamples=50).itertuples()
    assert (delong_test(y, risk, 0 * risk, weights=weights).difference + 0.5, scores.auc) == pytest.approx((area, area))
    false, true, _ = roc_curve(y, risk, sample_weight=weights, drop_intermediate=False)
    assert scores.sensitivity_at_specificity == pytest.approx(true[false <= 0.1].max())
    assert scores.npv == pytest.approx(precision_score(1 - y, risk < 0.5, sample_weight=weights))


def test_odds_ratios_equal_r_s(shared):
    from wrappers.r import r_call
    from wrappers.r.session import r_available

    if not r_available():
        pytest.skip("needs R")
    table = pd.read_csv(shared / "tabular/r_survival/colon_os.csv")[["age", "rx", "extent", "node4"]]
    ours = odds_ratios(prepare_task(table, "node4"), ["age", "rx", "extent"])
    code = "function(d) exp(confint.default(glm(node4 ~ age + relevel(factor(rx), 'Obs') + extent, binomial, d))[-1, ])"
    bounds = ours[["adjusted_odds_ratio_lower", "adjusted_odds_ratio_upper"]]
    np.testing.assert_allclose(bounds, r_call("{library(stats); " + code + "}", table), rtol=1e-4)


def test_a_generator_leaves_out_only_those_without_follow_up():
    table = registry(0, 300).assign(patient=[f"P{number}" for number in range(300)])
    table.loc[7, "os_days"] = np.nan
    source = read_source(table_cohort(table, "registry"), "died", 0, time="os_days", horizon=1826)
    assert (len(source.table), [*source.exclusions["patient"]]) == (299, ["P7"])
    assert len(source.task) + len(source.task.exclusions) == 300
