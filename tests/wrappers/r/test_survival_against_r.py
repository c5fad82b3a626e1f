"""Holds the built-in statistics to R's survival, MASS, prodlim and pec."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from omics import InputError, survival as builtin
from omics.subtyping.kmeans import kmeans, nearest
from wrappers.r import RWarning, cluster, r_call, survival as r

TOLERANCE = {"rtol": 1e-6, "atol": 1e-8}


def simulate(patients, step, seed):
    """Times are rounded to ``step``, so that a coarse one ties events with each other and with censorings."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=patients), np.arange(patients) % 2, rng.normal(60, 10, patients)])
    death, end = rng.exponential(500 / np.exp(0.6 * X[:, 0])), rng.uniform(0, 1500, patients)
    return X, np.round(np.minimum(death, end) / step) * step, death <= end


@pytest.fixture(params=["no ties", "heavy ties", "small fold", "small fold with ties", "lung"])
def data(request):
    if request.param == "lung":
        lung = r_call("function() na.omit(survival::lung)")
        return lung[["ph.ecog", "sex", "age"]].to_numpy(), lung["time"].to_numpy(), lung["status"].to_numpy() == 2
    settings = {
        "no ties": (200, 1e-3),
        "heavy ties": (200, 100),
        "small fold": (16, 1),
        "small fold with ties": (18, 150),
    }
    return simulate(*settings[request.param], seed=1)


def assert_same(ours, theirs):
    for field in dataclasses.fields(ours):
        assert_allclose(getattr(ours, field.name), getattr(theirs, field.name), **TOLERANCE, err_msg=field.name)


def tables(X, time, event):
    covariates = pd.DataFrame(X, columns=["x`); stop('run')", "group", "age"]).astype({"group": str})
    return covariates, pd.DataFrame({"time": time, "event": event})


def predictions(X, time, event):
    fit = builtin.fit_cox(X, time, event)
    times = np.unique(np.quantile(time[time > 0], [0.1, 0.3, 0.5, 0.7], method="nearest"))
    return fit, times


def test_kaplan_meier_and_its_median(data):
    _, time, event = data
    curve = builtin.kaplan_meier(time, event)
    assert_same(curve, r.kaplan_meier(time, event))
    median = r_call("function(t, e) unname(median(survival::survfit(survival::Surv(t, e) ~ 1))[1])", time, event)
    assert_allclose(curve.median, median, **TOLERANCE)


@pytest.mark.parametrize("count", [2, 4])
def test_logrank(data, count):
    _, time, event = data
    groups = np.array(list("abcd"))[np.arange(len(time)) % count]
    assert_same(*(engine.logrank_test(time, event, groups, permutations=0) for engine in (builtin, r)))


@pytest.mark.parametrize("penalty", [0.0, 5.0, [0.0, 2.0, 300.0]])
def test_cox(data, penalty):
    assert_same(builtin.fit_cox(*data, penalty=penalty), r.fit_cox(*data, penalty=penalty))


def test_predicted_survival(data):
    X, time, event = data
    fit, times = predictions(*data)
    code = """function(d, times) {
      fit <- survival::coxph(survival::Surv(time, event) ~ ., d, model = TRUE)
      unname(t(summary(survival::survfit(fit, d), times)$surv))
    }"""
    expected = r_call(code, pd.DataFrame(X, columns=list("abc")).assign(time=time, event=event), times)
    assert_allclose(fit.survival(X, times), expected, **TOLERANCE)


@pytest.mark.parametrize("function", ["hazard_ratios", "proportional_hazards_test"])
def test_cox_tables(data, function):
    ours, theirs = (getattr(engine, function)(*tables(*data)) for engine in (builtin, r))
    assert ours.notna().all().all()
    pd.testing.assert_frame_equal(ours, theirs, **TOLERANCE)


@pytest.mark.filterwarnings("ignore::wrappers.r.RWarning")
def test_terms_that_cannot_be_estimated_are_missing_in_both_engines():
    X, time, event = simulate(80, 1, seed=2)
    covariates, outcome = tables(X, time, event)
    covariates = covariates.assign(never_dies=(~event & (X[:, 1] == 1)).astype(float), constant=1.0)
    with pytest.warns(RWarning, match="infinite"):
        theirs = r.hazard_ratios(covariates, outcome)
    assert list(theirs["term"][theirs["hazard_ratio"].isna()]) == ["never_dies", "constant"]
    pd.testing.assert_frame_equal(builtin.hazard_ratios(covariates, outcome), theirs, **TOLERANCE)
    assert list(r.proportional_hazards_test(covariates, outcome)["term"]) == [*theirs["term"], "GLOBAL"]


def test_r_does_not_drop_patients_in_silence():
    with pytest.raises(InputError, match="never missing"):
        r.fit_cox([1.0, np.nan, 2.0], [1, 2, 3], [1, 1, 0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_stepwise_choice(seed, weighted):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 8))
    y = (X[:, 0] + 0.4 * X[:, 3] + rng.logistic(size=120) > 0).astype(float)
    terms = {"age": [0], "stage (3 levels)": [1, 2, 3], "y": [4], "weights": [5], "site": [6, 7]}
    weights = rng.uniform(0.3, 2, 120) if weighted else None
    chosen = builtin.stepwise_logistic(X, y, terms, weights)
    assert "age" in chosen
    assert chosen == r.stepwise_logistic(X, y, terms, weights)


def test_concordance(data):
    X, time, event = data
    risk, censoring = X[:, 0].round(1), builtin.Censoring(time, event)
    assert_allclose(builtin.harrell_c(time, event, risk), r.harrell_c(time, event, risk), **TOLERANCE)
    for tau in (np.inf, np.sort(time[event])[-3]):
        ours = builtin.uno_c(time, event, risk, censoring, tau=tau)
        assert_allclose(ours, r.uno_c(time, event, risk, tau=tau), **TOLERANCE)


def test_brier_scores(data):
    X, time, event = data
    fit, times = predictions(*data)
    arguments = time, event, fit.survival(X, times)
    censoring = builtin.Censoring(time, event)
    assert_allclose(builtin.brier_scores(*arguments, censoring, times), r.brier_scores(*arguments, times), **TOLERANCE)
    ours = builtin.integrated_brier_score(*arguments, censoring, times)
    assert_allclose(ours, r.integrated_brier_score(*arguments, times), **TOLERANCE)


def test_time_dependent_auc(data):
    X, time, event = data
    _, times = predictions(*data)
    code = """function(d, risk, times) {
      Hist <- prodlim::Hist
      scores <- riskRegression::Score(list(risk), Hist(time, event) ~ 1, d, times = times, metrics = "auc",
                                      null.model = FALSE, se.fit = FALSE)
      scores$AUC$score$AUC
    }"""
    expected = r_call(code, pd.DataFrame({"time": time, "event": event.astype(int)}), X[:, 0], times)
    ours = builtin.time_dependent_auc(time, event, X[:, 0], builtin.Censoring(time, event), times)
    assert_allclose(ours, expected, **TOLERANCE)


@pytest.mark.parametrize("last_training_event", [True, False])
def test_a_test_patient_who_outlasts_all_training_patients(last_training_event):
    """pec weights a fold by that fold's own censoring, so the training patients' weights are taken from prodlim."""
    X, time, event = simulate(80, 50, seed=3)
    train, test = slice(65), slice(65, None)
    time[0], event[0] = time.max() + 50, last_training_event
    time[-2:], event[-2:] = time[0] + np.array([100, 200]), True
    fit, times = predictions(X[train], time[train], event[train])
    code = """function(train, test, risk, survival, times) {
      followed <- prodlim::prodlim(prodlim::Hist(time, event) ~ 1, train, reverse = TRUE)
      positive <- followed$surv > 0
      G <- stepfun(followed$time[positive], c(1, followed$surv[positive]))
      case <- test$event / G(test$time - 1e-6)
      brier <- sapply(seq_along(times), function(k) {
        mean(ifelse(test$time > times[k], (1 - survival[, k])^2 / G(times[k]), case * survival[, k]^2))
      })
      pairs <- case^2 * outer(test$time, test$time + 1e-6 * !test$event, "<")
      list(brier = brier, uno = sum(pairs * outer(risk, risk, ">")) / sum(pairs))
    }"""
    outcome = pd.DataFrame({"time": time, "event": event.astype(int)})
    risk, survival = fit.risk(X[test]), fit.survival(X[test], times)
    expected = r_call(code, outcome[train], outcome[test], risk, survival, times)
    censoring = builtin.Censoring(time[train], event[train])
    assert_allclose(builtin.brier_scores(time[test], event[test], survival, censoring, times), expected["brier"])
    assert_allclose(builtin.uno_c(time[test], event[test], risk, censoring), expected["uno"], **TOLERANCE)


def test_kmeans_finds_the_same_groups_and_follows_the_seed():
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(90, 5)) + 3 * np.eye(5)[np.arange(90) % 3]).astype(np.float32)
    ours, theirs = kmeans(points, 3), kmeans(points, 3, cluster.kmeans)
    assert_allclose(ours[nearest(points, ours)], theirs[nearest(points, theirs)], atol=1e-5)
    np.testing.assert_array_equal(*(cluster.kmeans(points, 6, starts=1, seed=4) for _ in range(2)))
