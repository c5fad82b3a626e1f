"""Survival as a problem for the cross-validation. Every step that learns is refitted inside the training fold."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.stats.engine import BUILTIN, Engine
from omics.stats.metrics import Censoring
from omics.survival.estimators.adapter import Adapter
from omics.survival.estimators.base import SurvivalEstimator, outcome_array, split_outcome
from omics.survival.estimators.horizon import HorizonClassifier, horizon_labels
from omics.survival.evaluation import Evaluation, HeldOut, Prediction
from omics.survival.features import FeatureBuilder, Features
from omics.survival.follow_up import FollowUp
from omics.survival.models import BASELINE, Model

MAX_PREDICTIONS = 500_000
"""The most patients times repeats times endpoints. Each holds a survival curve from every model, some 5 kB."""

Tests = dict[str, HeldOut]


def check_size(cohort: Cohort, endpoints: Sequence[str], repeats: int) -> None:
    """Refuse a cross-validation whose held-out predictions would not fit in memory."""
    if len(cohort) * len(endpoints) * repeats > MAX_PREDICTIONS:
        raise InputError(
            f"Patients × endpoints × repeats can be at most {MAX_PREDICTIONS:,}, and here are {len(cohort):,} × "
            f"{len(endpoints)} × {repeats:,}. Use fewer `repeats`, or name an `endpoint`."
        )


@dataclass(frozen=True)
class SurvivalProblem:
    """Patients with one or more endpoints. The folds are balanced on the first one's events.

    Attributes
    ----------
    features
        Given a mask of training patients, learns from those and returns the features of all. It serves all endpoints.
    paper
        Label patients at the horizon as the paper does.
    engine
        Chooses the clinical terms of the block "stepwise".
    """

    patients: pd.Index
    features: Callable[[np.ndarray], Features]
    outcomes: Mapping[str, pd.DataFrame]
    follow_ups: Mapping[str, FollowUp]
    baseline: str = BASELINE
    paper: bool = False
    engine: Engine = BUILTIN
    seed: int = 0
    groups: np.ndarray | None = None

    @classmethod
    def of_cohort(
        cls,
        cohort: Cohort,
        builder: FeatureBuilder,
        endpoints: Sequence[str],
        *,
        horizon: float | None = None,
        seed: int = 0,
    ) -> Self:
        """Pose a cohort's endpoints, with the features of an unfitted builder."""
        outcomes = {name: cohort.outcome(name) for name in endpoints}
        follow_ups = {name: FollowUp.of(outcome, horizon) for name, outcome in outcomes.items()}
        return cls(cohort.patients, partial(_learn_features, cohort, builder), outcomes, follow_ups, seed=seed)

    @classmethod
    def of_matrix(
        cls, X: ArrayLike, y: ArrayLike, *, baseline: str, horizon: float | None = None, seed: int = 0
    ) -> Self:
        """Pose a matrix of numbers, which estimators get as it is."""
        time, event = split_outcome(y, X)
        outcome = pd.DataFrame({"time": time, "event": event}, pd.DataFrame(X).index)
        features = Features({"clinical": np.asarray(X, dtype=float)})
        return cls(
            outcome.index, lambda _: features, {"y": outcome}, {"y": FollowUp.of(outcome, horizon)}, baseline, seed=seed
        )

    @property
    def strata(self) -> np.ndarray:
        """1 for an event of the first endpoint, 0 for none, and -1 where it is unknown."""
        return next(iter(self.outcomes.values()))["event"].astype(int).reindex(self.patients, fill_value=-1).to_numpy()

    def test(self, estimators: Mapping[str, BaseEstimator | Model], is_test: np.ndarray) -> Tests:
        """Fit everything without these patients, and predict them for each endpoint that has some on both sides."""
        features, tests = self.features(~is_test), {}
        for name, outcome in self.outcomes.items():
            rows = self.patients.get_indexer(outcome.index)
            if is_test[rows].any() and outcome["event"][~is_test[rows]].any():
                tests[name] = self._test_endpoint(estimators, name, features.take(rows), is_test[rows])
        return tests

    def evaluate(self, tests: Sequence[Tests], assignment: np.ndarray) -> dict[str, Evaluation]:
        """Return the held-out predictions and scores of each endpoint."""
        return {
            name: Evaluation(
                outcome,
                self.follow_ups[name],
                [one[name] for one in tests if name in one],
                self.paper,
                self.seed,
                self.baseline,
            )
            for name, outcome in self.outcomes.items()
        }

    def _test_endpoint(
        self, estimators: Mapping[str, BaseEstimator | Model], endpoint: str, features: Features, is_test: np.ndarray
    ) -> HeldOut:
        follow_up, (time, event) = self.follow_ups[endpoint], split_outcome(self.outcomes[endpoint][~is_test])
        models = {name: _as_model(estimator, follow_up.horizon) for name, estimator in estimators.items()}
        censoring, selected = Censoring(time, event), []
        if features.terms and any("stepwise" in model.blocks for model in models.values()):
            label, weight = horizon_labels(time, event, censoring, follow_up.horizon, paper=self.paper)
            clinical, known = features.blocks["clinical"], weight > 0
            weight = weight[known] / weight[known].mean()
            selected = self.engine.stepwise_logistic(clinical[~is_test][known], label[known], features.terms, weight)
            columns = [column for term in selected for column in features.terms[term]]
            features = replace(features, blocks=features.blocks | {"stepwise": clinical[:, columns]})
        train, test, y = features.take(~is_test), features.take(is_test), outcome_array(time, event)
        predictions = {
            name: Prediction.of(model.fitted(train, y).estimator, test.design(model.blocks), follow_up)
            for name, model in models.items()
        }
        return HeldOut(np.flatnonzero(is_test), censoring, predictions, selected)


def _learn_features(cohort: Cohort, builder: FeatureBuilder, is_training: np.ndarray) -> Features:
    return copy.copy(builder).fit(cohort.subset(cohort.patients[is_training])).transform(cohort)


def _as_model(given: BaseEstimator | Model, horizon: float) -> Model:
    """Bring any estimator under the contract, and give a classifier the endpoint's horizon."""
    model = given if isinstance(given, Model) else Model(given)
    estimator = model.estimator
    if not isinstance(estimator, SurvivalEstimator):
        is_binary = isinstance(estimator, BaseEstimator) and is_classifier(estimator)
        estimator = HorizonClassifier(estimator) if is_binary else Adapter(estimator)
    if isinstance(estimator, HorizonClassifier):
        estimator = copy.copy(estimator)
        estimator.horizon = estimator.horizon or horizon
    return replace(model, estimator=estimator)
