import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.statistics import multivariate_logrank_test

from omics import InputError, read_cohort
from omics.survival import fit_cox, harrell_c, hazard_ratios, logrank_test, proportional_hazards_test
from omics.survival.estimators.integrated import IntegratedCox
from omics.survival.follow_up import FollowUp


def outcome_of(risk, rng):
    death, follow_up = rng.exponential(np.exp(-risk)), rng.uniform(0.2, 3, len(risk))
    return np.ceil(20 * np.minimum(death, follow_up)), death <= follow_up


def test_cox_and_logrank_equal_lifelines_with_ties():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc"))
    time, event = outcome_of(X.to_numpy() @ [0.7, 0, -0.3], rng)
    expected = CoxPHFitter().fit(X.assign(time=time, event=event), "time", "event", fit_options={"precision": 1e-12})
    ratios = hazard_ratios(X, pd.DataFrame({"time": time, "event": event}))
    assert ratios["hazard_ratio"].to_numpy() == pytest.approx(expected.hazard_ratios_.to_numpy(), rel=1e-4)
    assert ratios["p_value"].to_numpy() == pytest.approx(expected.summary["p"].to_numpy(), rel=1e-2)

    groups = rng.integers(3, size=150)
    test = logrank_test(time, event, groups)
    assert test.p_chi2 == pytest.approx(multivariate_logrank_test(time, groups, event).p_value, abs=1e-9)
    assert test.p_value == pytest.approx(test.p_chi2, abs=0.06)


def test_a_group_without_events_has_no_hazard_ratio():
    outcome = pd.DataFrame({"time": np.arange(1, 21), "event": np.arange(20) % 2 == 0})
    assert hazard_ratios(pd.DataFrame({"group": np.arange(20) % 2}), outcome)["hazard_ratio"].isna().all()


def test_neuroendocrine_tumours_alone_fake_a_split(shared):
    cohort = read_cohort(shared / "cohorts/tcga_paad", keep_flagged=True)
    review = pd.read_csv(shared / "cohorts/paad_extras/excluded_by_tcga_2017.tsv.gz", sep="\t")
    flagged = review["Patient"][review["Pathology Exclusion"].str.lower() == "neuroendocrine"]
    outcome = cohort.outcome("OS")
    test = logrank_test(outcome["time"], outcome["event"], outcome.index.isin(flagged))
    assert test.p_chi2 == pytest.approx(0.0003, abs=0.0001)


def test_integrated_cox_trusts_the_block_with_signal():
    rng = np.random.default_rng(2)
    clinical, signal, noise = rng.normal(size=(2300, 2)), *rng.normal(size=(2, 2300, 30)) / np.sqrt(30)
    risk = 0.5 * clinical[:, 0] + signal @ rng.normal(size=30)
    time, event = outcome_of(risk, rng)
    X, y = np.hstack([clinical, signal, noise]), pd.DataFrame({"time": time, "event": event})
    fit = IntegratedCox().fit(X[:300], y[:300], np.repeat([0, 1, 2], [2, 30, 30])).fit_
    plain = fit_cox(X[:300], time[:300], event[:300])
    ours, theirs = (harrell_c(time[300:], event[300:], model.risk(X[300:])) for model in (fit, plain))
    assert np.linalg.norm(fit.coef[32:]) < np.linalg.norm(fit.coef[2:32]) / 5
    assert ours > theirs + 0.01
    assert fit_cox(fit.risk(X[300:]), time[300:], event[300:]).coef[0] == pytest.approx(1, abs=0.25)


def test_the_horizon_is_one_that_follow_up_supports():
    outcome = pd.DataFrame({"time": np.linspace(10, 1000, 100), "event": True})
    assert FollowUp.of(outcome).horizon == 730
    with pytest.raises(InputError, match="does not support a horizon of 1826"):
        FollowUp.of(outcome, 1826)


@pytest.mark.parametrize("unit", [1, 1e4])
def test_a_term_that_others_determine_changes_nothing(unit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(60, 10, (90, 2)).round() * unit, columns=["a", "b"])
    outcome = pd.DataFrame(dict(zip(("time", "event"), outcome_of(rng.normal(size=90), rng), strict=True)))
    redundant = X.assign(twice=2 * X["a"], total=X["a"] + X["b"] + 1, constant=0.1)
    for statistic, column in ((hazard_ratios, "hazard_ratio"), (proportional_hazards_test, "p_value")):
        expected, found = (statistic(terms, outcome).set_index("term")[column] for terms in (X, redundant))
        pd.testing.assert_series_equal(found.dropna(), expected, rtol=1e-6)
