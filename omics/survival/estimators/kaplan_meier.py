"""The model without predictors."""

import numpy as np

from omics.stats.inputs import Outcome
from omics.stats.nonparametric import kaplan_meier
from omics.survival.estimators.base import SurvivalEstimator


class KaplanMeier(SurvivalEstimator):
    """Gives every patient the training patients' Kaplan-Meier curve, ``curve_``, and a risk of zero.

    Examples
    --------
    >>> import pandas as pd
    >>> outcome = pd.DataFrame({"time": [1, 2, 3, 4], "event": [1, 1, 1, 0]})
    >>> KaplanMeier().fit(np.empty((4, 0)), outcome).predict_survival_function(np.empty((1, 0)), [2]).tolist()
    [[0.5]]
    """

    def _fit(self, X: np.ndarray, y: Outcome) -> None:
        self.curve_ = kaplan_meier(y.time, y.event, entry=y.entry)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return np.zeros(len(X))

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.tile(self.curve_.at(times), (len(X), 1))
