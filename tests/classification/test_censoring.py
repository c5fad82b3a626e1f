import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, roc_auc_score, roc_curve
from sklearn.neighbors import KNeighborsClassifier

from omics.classification import Recipe, prepare_task, run_study
from omics.classification.odds import odds_ratios
from omics.classification.training import fit_models
from omics.stats import delong_test, score_predictions
from omics.stats.horizon import event_chances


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
