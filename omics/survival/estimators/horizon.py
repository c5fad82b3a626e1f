"""A classifier as a survival model."""

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from omics.errors import InputError
from omics.stats.metrics import Censoring
from omics.stats.nonparametric import kaplan_meier
from omics.survival.estimators.base import SurvivalEstimator, outcome_array
from omics.survival.follow_up import FIVE_YEARS, FollowUp

_MIN_CLASS = 3


def horizon_labels(
    time: np.ndarray, event: np.ndarray, censoring: Censoring, horizon: float, *, paper: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return who has an event by the horizon, and weights that undo censoring.

    The paper instead counts every censored patient as event-free at five years.
    """
    if paper:
        return event & (time <= FIVE_YEARS), np.ones(len(time))
    return event & (time <= horizon), censoring.weights(time, event, horizon)[:, 0]


class HorizonClassifier(SurvivalEstimator):
    """Predicts an event by a horizon with any classifier that takes ``sample_weight``. The risk is its probability.

    Patients censored earlier are made up for by weighting the others. A survival curve is the training Kaplan-Meier
    curve, with its hazard scaled by the patient's predicted hazard against the average one.

    Parameters
    ----------
    classifier
        An unfitted scikit-learn classifier with ``predict_proba``, or a pipeline that ends in one.
    horizon
        In days. By default, one that the follow-up supports.
    paper
        Count every censored patient as event-free at five years, as the paper does.
    """

    def __init__(self, classifier: BaseEstimator, horizon: float | None = None, *, paper: bool = False) -> None:
        self.classifier = classifier
        self.horizon = horizon
        self.paper = paper

    def _fit(self, X: np.ndarray, time: np.ndarray, event: np.ndarray) -> None:
        horizon = self.horizon or FollowUp.of(outcome_array(time, event)).horizon
        label, weight = horizon_labels(time, event, Censoring(time, event), horizon, paper=self.paper)
        X, label, weight = X[weight > 0], label[weight > 0], weight[weight > 0] / weight[weight > 0].mean()
        self.curve_, self.prevalence_ = kaplan_meier(time, event), np.average(label, weights=weight)
        step, last = self.classifier.steps[-1] if isinstance(self.classifier, Pipeline) else ("", self.classifier)
        if not (has_fit_parameter(last, "sample_weight") and hasattr(last, "predict_proba")):
            raise InputError(
                f"{type(last).__name__} needs sample_weight and predict_proba to predict censored outcomes."
            )
        self.classifier_ = None
        if X.any() and min(label.sum(), (~label).sum()) >= _MIN_CLASS:
            weights = {f"{step}__sample_weight" if step else "sample_weight": weight}
            self.classifier_ = clone(self.classifier).fit(X, label, **weights)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return (
            np.full(len(X), self.prevalence_) if self.classifier_ is None else self.classifier_.predict_proba(X)[:, 1]
        )

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        hazard, average = (-np.log1p(-np.clip(value, 1e-3, 1 - 1e-3)) for value in (self._risk(X), self.prevalence_))
        return self.curve_.at(times) ** (hazard / average)[:, None]
