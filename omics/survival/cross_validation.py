"""Repeated cross-validation in which every step that learns is refitted inside the training fold."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from omics.core.cohort import Cohort
from omics.core.parallel import count_cores, in_threads
from omics.core.resampling import assign_folds
from omics.errors import InputError
from omics.stats.metrics import Censoring
from omics.survival.candidates import Comparison, Training
from omics.survival.evaluation import Evaluation, HeldOut
from omics.survival.features import FeatureBuilder, Features
from omics.survival.follow_up import FollowUp

MAX_PREDICTIONS = 500_000
"""The most patients times repeats times endpoints. Each holds a survival curve from every model, some 5 kB."""

MAX_CORES = 4
"""The most folds at a time, since each holds a copy of its training patients."""

Tests = dict[str, HeldOut | None]


@dataclass(frozen=True)
class CrossValidation:
    """The result of `Folds.cross_validate`.

    Attributes
    ----------
    evaluations
        The held-out predictions and scores of each endpoint.
    folds
        Each patient's test fold (rows) in each repeat (columns).
    """

    evaluations: dict[str, Evaluation]
    folds: pd.DataFrame


def check_size(cohort: Cohort, endpoints: Sequence[str], repeats: int) -> None:
    """Refuse a cross-validation whose held-out predictions would not fit in memory."""
    if len(cohort) * len(endpoints) * repeats > MAX_PREDICTIONS:
        raise InputError(
            f"Patients × endpoints × repeats can be at most {MAX_PREDICTIONS:,}, and here are {len(cohort):,} × "
            f"{len(endpoints)} × {repeats:,}. Use fewer --repeats, or name an --endpoint."
        )


class Folds:
    """Scores every model of ``comparison`` on every endpoint, on the same folds.

    The folds are balanced on the first endpoint's events. One copy of ``builder`` is fitted on each training fold
    and serves all endpoints.
    """

    def __init__(
        self,
        cohort: Cohort,
        builder: FeatureBuilder,
        endpoints: Sequence[str],
        comparison: Comparison | None = None,
        *,
        folds: int = 5,
        repeats: int = 5,
        horizon: float | None = None,
    ) -> None:
        check_size(cohort, endpoints, repeats)
        self.cohort, self.builder, self.comparison = cohort, builder, comparison or Comparison()
        self.outcomes = {name: cohort.outcome(name) for name in endpoints}
        self.follow_ups = {name: FollowUp.of(outcome, horizon) for name, outcome in self.outcomes.items()}
        strata = self.outcomes[endpoints[0]]["event"].astype(int).reindex(cohort.patients, fill_value=-1)
        self.assignment = assign_folds(strata, folds=folds, repeats=repeats, seed=self.comparison.seed)
        self.held_out = [row == fold for row in self.assignment for fold in range(folds)]

    def __len__(self) -> int:
        return len(self.held_out)

    def test(self, number: int) -> Tests:
        """Fit everything without one fold, counted through all repeats, and predict that fold."""
        cohort, is_test, tests = self.cohort, self.held_out[number], {}
        features = copy.copy(self.builder).fit(cohort.subset(cohort.patients[~is_test])).transform(cohort)
        for name, outcome in self.outcomes.items():
            rows = cohort.patients.get_indexer(outcome.index)
            tests[name] = _test(self.comparison, features.take(rows), outcome, is_test[rows], self.follow_ups[name])
        return tests

    def cross_validate(self, cores: int | None = None, test: Callable[[int], Tests] | None = None) -> CrossValidation:
        """Test every fold, through ``test`` if another function knows their results."""
        with threadpool_limits(1):
            threads = min(count_cores(cores), MAX_CORES)
            done = list(in_threads(test or self.test, range(len(self)), threads, "Cross-validating"))
        evaluations, paper, seed = {}, self.comparison.paper, self.comparison.seed
        for name, outcome in self.outcomes.items():
            tested = [held_out for fold in done if (held_out := fold[name])]
            evaluations[name] = Evaluation(outcome, self.follow_ups[name], tested, paper, seed)
        repeats = [f"repeat_{i + 1}" for i in range(len(self.assignment))]
        return CrossValidation(evaluations, pd.DataFrame(self.assignment.T + 1, self.cohort.patients, repeats))


def _test(
    comparison: Comparison, features: Features, outcome: pd.DataFrame, is_test: np.ndarray, follow_up: FollowUp
) -> HeldOut | None:
    time, event = outcome["time"].to_numpy()[~is_test], outcome["event"].to_numpy()[~is_test]
    if not (is_test.any() and event.any()):
        return None
    train = Training(features.take(~is_test), time, event)
    predictions, selected = comparison.predict(train, features.take(is_test), follow_up)
    return HeldOut(np.flatnonzero(is_test), Censoring(time, event), predictions, selected)
