"""The R engine: `omics.survival`'s statistics, with the same inputs and results, from R's survival, MASS and pec."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omics.errors import InputError
from omics.stats import nonparametric
from omics.stats.cox import CoxFit, complete_design, hazard_ratio_table
from omics.stats.inputs import check_outcome
from omics.stats.metrics import time_average
from omics.stats.nonparametric import LogRank, SurvivalCurve
from wrappers.r.scripts import call_script

_call = partial(call_script, "survival")


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> SurvivalCurve:
    """Estimate the survival curve of one group with ``survfit``.

    Parameters
    ----------
    time, event
        As in `omics.stats.kaplan_meier`.

    Returns
    -------
    SurvivalCurve

    Examples
    --------
    >>> kaplan_meier([1, 2, 3, 4], [1, 1, 1, 0]).at([2]).tolist()
    [0.5]
    """
    return SurvivalCurve(*_call("kaplan_meier", *check_outcome(time, event)))


def logrank_test(
    time: ArrayLike, event: ArrayLike, groups: ArrayLike, *, permutations: int = 9999, seed: int = 0
) -> LogRank:
    """Test whether groups differ in survival with ``survdiff``, which has no permutations: those are the built-in's.

    Parameters
    ----------
    time, event, groups, permutations
        As in `omics.stats.logrank_test`.

    Returns
    -------
    LogRank

    Examples
    --------
    >>> round(logrank_test([1, 2, 3, 4], [1, 1, 1, 0], list("aabb")).p_chi2, 2)
    0.09
    """
    permuted = nonparametric.logrank_test(time, event, groups, permutations=permutations, seed=seed)
    group = np.unique(np.asarray(groups), return_inverse=True)[1]
    test = _call("logrank_test", *check_outcome(time, event), group)
    return replace(permuted, **test, p_value=permuted.p_value if permutations else test["p_chi2"])


def fit_cox(X: ArrayLike, time: ArrayLike, event: ArrayLike, *, penalty: ArrayLike = 0.0) -> CoxFit:
    """Fit a Cox model with ``coxph``. A term with a ``penalty`` is a ``ridge()`` term with that theta.

    Parameters
    ----------
    X, time, event, penalty
        As in `omics.stats.fit_cox`.

    Returns
    -------
    CoxFit

    Examples
    --------
    >>> fit_cox([1, 0, 1, 0], [1, 2, 3, 4], [1, 1, 1, 0]).coef.round(2)
    array([0.94])
    """
    X, time, event = _cox_inputs(X, time, event)
    centre = X.mean(axis=0)
    return CoxFit(centre=centre, **_call("fit_cox", X - centre, time, event, np.full(len(centre), penalty, float)))


def hazard_ratios(covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Estimate hazard ratios with ``coxph``.

    Parameters
    ----------
    covariates, outcome
        As in `omics.stats.hazard_ratios`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> table = pd.DataFrame({"treated": [1, 0, 1, 0], "time": [1, 2, 3, 4], "event": [1, 1, 1, 0]})
    >>> hazard_ratios(table[["treated"]], table[["time", "event"]])["hazard_ratio"].round(2).tolist()
    [2.56]
    """
    X, outcome = complete_design(covariates, outcome)
    fit = fit_cox(X, outcome["time"], outcome["event"])
    return hazard_ratio_table(X, outcome, fit.coef, fit.covariance)


def proportional_hazards_test(covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Test for proportional hazards with ``cox.zph``.

    Parameters
    ----------
    covariates, outcome
        As in `omics.stats.proportional_hazards_test`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> table = pd.DataFrame({"treated": [1, 0, 1, 0], "time": [1, 2, 3, 4], "event": [1, 1, 1, 0]})
    >>> proportional_hazards_test(table[["treated"]], table[["time", "event"]])["term"].tolist()
    ['treated', 'GLOBAL']
    """
    X, outcome = complete_design(covariates, outcome)
    statistic, df, p_value = _call("proportional_hazards_test", *_cox_inputs(X, outcome["time"], outcome["event"])).T
    df = np.nan_to_num(df).astype(int)
    return pd.DataFrame({"term": [*X, "GLOBAL"], "statistic": statistic, "df": df, "p_value": p_value})


def stepwise_logistic(
    X: np.ndarray, y: np.ndarray, terms: Mapping[str, Sequence[int]], weights: np.ndarray | None = None
) -> list[str]:
    """Choose terms of a logistic regression with ``MASS::stepAIC``, in both directions from the full model.

    Parameters
    ----------
    X, y, terms, weights
        As in `omics.stats.stepwise_logistic`.

    Returns
    -------
    list of str

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> stepwise_logistic(X, X[:, 0] + X[:, 2] > 0, {"age": [0], "noise": [1]})
    ['age']
    """
    if not terms:
        return []
    blocks = [np.asarray(X, dtype=float)[:, list(columns)] for columns in terms.values()]
    kept = _call("stepwise_logistic", blocks, np.asarray(y, dtype=float), weights)
    return [term for term, is_kept in zip(terms, kept, strict=True) if is_kept]


def harrell_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Return Harrell's concordance index from ``concordance``.

    Parameters
    ----------
    time, event, risk
        As in `omics.stats.harrell_c`.

    Returns
    -------
    float

    Examples
    --------
    >>> harrell_c([1, 2, 3, 4], [1, 1, 1, 0], [9, 7, 5, 3])
    1.0
    """
    return _call("harrell_c", *check_outcome(time, event), np.asarray(risk, dtype=float))


def uno_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, tau: float = np.inf) -> float:
    """Return Uno's concordance index over the events before ``tau``. R estimates censoring from these patients.

    Parameters
    ----------
    time, event, risk, tau
        As in `omics.stats.uno_c`.

    Returns
    -------
    float

    Examples
    --------
    >>> uno_c([1, 2, 3, 4], [1, 1, 1, 0], [9, 7, 5, 3])
    1.0
    """
    return _call("uno_c", *check_outcome(time, event), np.asarray(risk, dtype=float), tau)


def brier_scores(time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike) -> np.ndarray:
    """Return ``pec``'s Brier score at each of the ascending times. R estimates censoring from these patients.

    Parameters
    ----------
    time, event, survival, times
        As in `omics.stats.brier_scores`.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> brier_scores([1, 2, 3, 4], [1, 1, 1, 0], np.full((4, 2), 0.5), [1.5, 2.5]).round(2).tolist()
    [0.25, 0.25]
    """
    survival, times = np.asarray(survival, dtype=float), np.asarray(times, dtype=float)
    return _call("brier_scores", *check_outcome(time, event), survival, times)


def integrated_brier_score(time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike) -> float:
    """Return ``pec``'s Brier scores averaged over ``times`` by the trapezoid rule.

    Parameters
    ----------
    time, event, survival, times
        As in `omics.stats.brier_scores`.

    Returns
    -------
    float

    Examples
    --------
    >>> round(integrated_brier_score([1, 2, 3, 4], [1, 1, 1, 0], np.full((4, 2), 0.5), [1.5, 2.5]), 2)
    0.25
    """
    return float(time_average(brier_scores(time, event, survival, times), times))


def _cox_inputs(X: ArrayLike, time: ArrayLike, event: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    time, event = check_outcome(time, event)
    X = np.asarray(X, dtype=float).reshape(len(time), -1)
    if not (event.any() and np.isfinite(X).all()):  # R would drop the patients, or return no estimate, in silence.
        raise InputError("A Cox model needs at least one event, and terms that are never missing.")
    return X, time, event


class REngine:
    """The `omics.stats.Engine` that computes in R."""

    kaplan_meier = staticmethod(kaplan_meier)
    logrank_test = staticmethod(logrank_test)
    fit_cox = staticmethod(fit_cox)
    hazard_ratios = staticmethod(hazard_ratios)
    proportional_hazards_test = staticmethod(proportional_hazards_test)
    stepwise_logistic = staticmethod(stepwise_logistic)
    harrell_c = staticmethod(harrell_c)
    uno_c = staticmethod(uno_c)
    integrated_brier_score = staticmethod(integrated_brier_score)
