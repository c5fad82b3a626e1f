"""The statistics that a second engine can compute in place of the built-in ones. R is one."""
# ruff: noqa: D102

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import omics.stats
from omics.stats import cox, nonparametric, stepwise


class Engine(Protocol):
    """What an engine supplies. Each method does as its namesake in `omics.stats`.

    Censoring is estimated from the patients who are scored.
    """

    def kaplan_meier(self, time: ArrayLike, event: ArrayLike) -> nonparametric.SurvivalCurve: ...

    def logrank_test(
        self, time: ArrayLike, event: ArrayLike, groups: ArrayLike, *, permutations: int = ..., seed: int = ...
    ) -> nonparametric.LogRank: ...

    def fit_cox(self, X: ArrayLike, time: ArrayLike, event: ArrayLike, *, penalty: ArrayLike = ...) -> cox.CoxFit: ...

    def hazard_ratios(self, covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame: ...

    def proportional_hazards_test(self, covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame: ...

    def stepwise_logistic(
        self, X: np.ndarray, y: np.ndarray, terms: Mapping[str, Sequence[int]], weights: np.ndarray | None = ...
    ) -> list[str]: ...

    def harrell_c(self, time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float: ...

    def uno_c(self, time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, tau: float = ...) -> float: ...

    def integrated_brier_score(
        self, time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike
    ) -> float: ...


class _Builtin:
    kaplan_meier = staticmethod(nonparametric.kaplan_meier)
    logrank_test = staticmethod(nonparametric.logrank_test)
    fit_cox = staticmethod(cox.fit_cox)
    hazard_ratios = staticmethod(cox.hazard_ratios)
    proportional_hazards_test = staticmethod(cox.proportional_hazards_test)
    stepwise_logistic = staticmethod(stepwise.stepwise_logistic)

    def harrell_c(self, time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
        return omics.stats.harrell_c(time, event, risk)  # By its lazy name, since the scores load numba.

    def uno_c(self, time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, tau: float = np.inf) -> float:
        return omics.stats.uno_c(time, event, risk, omics.stats.Censoring(time, event), tau=tau)

    def integrated_brier_score(self, time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike) -> float:
        return omics.stats.integrated_brier_score(time, event, survival, omics.stats.Censoring(time, event), times)


BUILTIN: Engine = _Builtin()
"""The default engine."""


def engine_for(outcome: pd.DataFrame, engine: Engine) -> Engine:
    """Return this engine, unless the outcome has strata or delayed entry, which only the built-in one takes."""
    return BUILTIN if {"stratum", "entry"} & {*outcome} else engine


def logrank_with(
    engine: Engine, outcome: pd.DataFrame, groups: pd.Series, *, permutations: int = 9999, seed: int = 0
) -> nonparametric.LogRank:
    """Run the log-rank test on an outcome table, with its ``stratum`` and ``entry``, in the `engine_for` it."""
    test = engine.logrank_test
    if engine_for(outcome, engine) is BUILTIN:
        test = partial(nonparametric.logrank_test, strata=outcome.get("stratum"), entry=outcome.get("entry"))
    return test(outcome["time"], outcome["event"], groups, permutations=permutations, seed=seed)
