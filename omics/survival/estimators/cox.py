"""Cox regression as an estimator."""

import numpy as np
from numpy.typing import ArrayLike

from omics.stats.cox import CoxFit
from omics.stats.engine import BUILTIN, Engine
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

    def _fit(self, X: np.ndarray, time: np.ndarray, event: np.ndarray) -> None:
        engine = self.engine if self.engine and X.shape[1] else BUILTIN
        self.fit_ = engine.fit_cox(X, time, event, penalty=self.penalty)
