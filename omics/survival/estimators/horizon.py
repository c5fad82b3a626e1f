"""A classifier as a survival model."""

import numpy as np
from sklearn.base import BaseEstimator, clone

from omics.clinical.labels import status_at
from omics.errors import InputError
from omics.stats.horizon import drawn_labels, event_chances
from omics.stats.inputs import Outcome
from omics.stats.nonparametric import kaplan_meier
from omics.survival.estimators.base import SurvivalEstimator
from omics.survival.follow_up import FIVE_YEARS, FollowUp

_MIN_CLASS = 3


def horizon_chances(X: np.ndarray, y: Outcome, horizon: float, *, paper: bool) -> np.ndarray:
    """Return `event_chances`. The paper instead counts every censored patient as event-free at five years."""
    status = status_at(y.time, y.event * 1.0, FIVE_YEARS if paper else horizon)
    return np.nan_to_num(status) if paper else event_chances(X, y.time, status, horizon)


class HorizonClassifier(SurvivalEstimator):
    """Predicts an event by a horizon with any classifier. The risk is its probability.

    A patient censored earlier gets a label drawn by their chance of the event, given their predictors and follow-up.
    A survival curve is the training Kaplan-Meier curve, with its hazard scaled by the patient's against the average.

    Parameters
    ----------
    classifier
        An unfitted scikit-learn classifier with ``predict_proba``, or a pipeline that ends in one.
    horizon
        In days. By default, one that the follow-up supports.
    paper
        Count every censored patient as event-free at five years, as the paper does.

    Examples
    --------
    >>> from omics.classification import make_classifier
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> X, y = cohort.clinical[["age", "true_subtype"]], cohort.outcome("OS")
    >>> HorizonClassifier(make_classifier("logistic"), horizon=730).fit(X, y).score(X, y) > 0.6
    True
    """

    def __init__(
        self, classifier: BaseEstimator, horizon: float | None = None, *, paper: bool = False, random_state: int = 0
    ) -> None:
        self.classifier = classifier
        self.horizon = horizon
        self.paper = paper
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: Outcome) -> None:
        if not hasattr(self.classifier, "predict_proba"):
            raise InputError(f"{type(self.classifier).__name__} gives no probabilities. See CalibratedClassifierCV.")
        horizon = FIVE_YEARS if self.paper else self.horizon or FollowUp.of(y.structured()).horizon
        chances = horizon_chances(X, y, horizon, paper=self.paper)
        label = drawn_labels(chances, self.random_state)
        self.curve_, self.prevalence_ = kaplan_meier(y.time, y.event, entry=y.entry), chances.mean()
        is_learnable = X.any() and np.bincount(label, minlength=2).min() >= _MIN_CLASS
        self.classifier_ = clone(self.classifier).fit(X, label) if is_learnable else None

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return (
            np.full(len(X), self.prevalence_) if self.classifier_ is None else self.classifier_.predict_proba(X)[:, 1]
        )

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        hazard, average = (-np.log1p(-np.clip(value, 1e-3, 1 - 1e-3)) for value in (self._risk(X), self.prevalence_))
        return self.curve_.at(times) ** (hazard / average)[:, None]
