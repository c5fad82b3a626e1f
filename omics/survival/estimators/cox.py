"""Cox regression as an estimator."""

import numpy as np
from numpy.typing import ArrayLike

from omics.stats.cox import CoxFit, fit_cox
from omics.stats.engine import Engine
from omics.stats.inputs import Outcome
from omics.stats.likelihood import PartialLikelihood
from omics.survival.estimators.base import SurvivalEstimator


class ProportionalHazards(SurvivalEstimator):
    """An estimator whose fit is a `CoxFit`, ``fit_``. A risk is the log hazard ratio against the average patient."""

    fit_: CoxFit

    @property
    def coef_(self) -> np.ndarray:
        """The log hazard ratio of each column."""
        return self.fit_.coef

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return self.fit_.risk(X)

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.fit_.survival(X, times)


class CoxModel(ProportionalHazards):
    """Cox regression with Efron's handling of ties.

    Parameters
    ----------
    penalty
        The precision of a normal prior on each coefficient, or one for all.
    engine
        What computes the fit, if not the library.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> model = CoxModel().fit(cohort.clinical[["age"]], cohort.outcome("OS"))
    >>> model.predict_survival_function(cohort.clinical[["age"]][:3], [365, 730]).shape
    (3, 2)
    """

    def __init__(self, penalty: ArrayLike = 0.0, *, engine: Engine | None = None) -> None:
        self.penalty = penalty
        self.engine = engine

    def _fit(self, X: np.ndarray, y: Outcome) -> None:
        if self.engine and X.shape[1] and y.stratum is None and y.entry is None:
            self.fit_ = self.engine.fit_cox(X, y.time, y.event, penalty=self.penalty)
        else:
            self.fit_ = fit_cox(X, y.time, y.event, penalty=self.penalty, strata=y.stratum, entry=y.entry)


class FixedRisk(ProportionalHazards):
    """Takes the sum of its columns as the log hazard ratio, and learns only the baseline hazard."""

    def _fit(self, X: np.ndarray, y: Outcome) -> None:
        self.fit_ = with_baseline(np.ones(X.shape[1]), np.zeros((X.shape[1],) * 2), X, y)


def with_baseline(coef: np.ndarray, covariance: np.ndarray, X: np.ndarray, y: Outcome) -> CoxFit:
    """Complete a fit with the baseline hazard of all strata together."""
    centre, one = X.mean(axis=0), np.ones(1)
    likelihood = PartialLikelihood(((X - centre) @ coef)[:, None], y.time, y.event, entry=y.entry)
    return CoxFit(coef, covariance, likelihood.value(one), centre, *likelihood.baseline(one))
