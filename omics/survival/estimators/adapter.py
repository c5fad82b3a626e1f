"""scikit-survival's and lifelines' models under this library's contract."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor

from omics.errors import InputError
from omics.stats.cox import fit_cox
from omics.stats.inputs import Outcome
from omics.stats.nonparametric import step_function
from omics.survival.estimators.base import SurvivalEstimator


class Adapter(SurvivalEstimator):
    """Another library's survival model. `omics.cross_validate` wraps such models by itself.

    Parameters
    ----------
    model
        A regression fitter of lifelines, or an estimator that follows scikit-survival. If it gives no curves, they come
        from a Cox model of its training risks.

    Examples
    --------
    >>> from lifelines import CoxPHFitter
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> X, y = cohort.clinical[["age", "true_subtype"]], cohort.outcome("OS")
    >>> Adapter(CoxPHFitter()).fit(X, y).score(X, y) > 0.6
    True
    """

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    def _fit(self, X: np.ndarray, y: Outcome) -> None:
        time, event = y[:2]
        self.model_, self.varies_ = clone(self.model, safe=False), np.ptp(X, axis=0) > 0
        self.is_lifelines_ = any(kind.__module__.startswith("lifelines.") for kind in type(self.model).__mro__)
        if self.is_lifelines_:  # Its parametric models refuse a time of zero.
            self.model_.fit(self._table(X).assign(time=np.maximum(time, 1e-6), event=event), "time", "event")
        elif is_regressor(self.model) and type(self.model).__module__.startswith("sklearn."):
            raise InputError(f"{type(self.model).__name__} knows no censoring. Give a survival model or a classifier.")
        else:
            self.model_.fit(X[:, self.varies_], y.structured())
        self.middle_, self.calibration_ = float(np.median(time)), None
        has_curves = hasattr(self.model_, "predict_survival_function")
        if not (has_curves and getattr(self.model_, "fit_baseline_model", True)):
            self.calibration_ = fit_cox(self._risk(X), time, event)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        if self.is_lifelines_:
            return self.model_.predict_cumulative_hazard(self._table(X), times=[self.middle_]).to_numpy()[0]
        risk = self.model_.predict(X[:, self.varies_])
        return risk if getattr(self.model_, "_predict_risk_score", True) else -risk  # Some predict a time.

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        if self.calibration_:
            return self.calibration_.survival(self._risk(X)[:, None], times)
        if self.is_lifelines_:
            return self.model_.predict_survival_function(self._table(X), times=times).to_numpy().T
        curves = self.model_.predict_survival_function(X[:, self.varies_])
        return np.array([step_function(curve.x, curve(curve.x), times, 1.0) for curve in curves])

    def _table(self, X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X[:, self.varies_]).add_prefix("x")
