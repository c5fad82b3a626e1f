"""The one cross-validation: named estimators, on the same folds of a survival or a classification problem."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Generic, Protocol, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from omics.core.parallel import in_threads
from omics.core.resampling import assign_folds, group_numbers
from omics.errors import InputError

MAX_FITS = 4000
MAX_LEFT_OUT = 1000

Tested = TypeVar("Tested")
Result = TypeVar("Result", covariant=True)


class Problem(Protocol[Tested, Result]):
    """Rows with an outcome, and the way in which estimators are fitted to them and scored."""

    @property
    def strata(self) -> np.ndarray:
        """The class of each row. Every fold gets a like share of each."""

    @property
    def groups(self) -> np.ndarray | None:
        """Codes of the rows that stay together, if any do."""

    def test(self, estimators: Mapping[str, BaseEstimator], is_test: np.ndarray) -> Tested:
        """Fit copies of the estimators, and all else that learns, without these rows. Predict them."""

    def evaluate(self, tests: Sequence[Tested], assignment: np.ndarray) -> Result:
        """Gather the tests of all folds."""


class CrossValidation(Generic[Tested, Result]):
    """Tests estimators on repeated, stratified folds or, with ``leave_one_out``, on each group or row in turn.

    Attributes
    ----------
    assignment
        The test fold of each row, shape (repeats, rows).
    """

    def __init__(
        self,
        estimators: Mapping[str, BaseEstimator],
        problem: Problem[Tested, Result],
        *,
        folds: int = 5,
        repeats: int = 1,
        leave_one_out: bool = False,
        seed: int = 0,
    ) -> None:
        self.estimators, self.problem = estimators, problem
        if leave_one_out:
            self.assignment = group_numbers(len(problem.strata), problem.groups)[None]
            if (units := self.assignment.max() + 1) > MAX_LEFT_OUT:
                raise InputError(f"Leave-one-out takes at most {MAX_LEFT_OUT:,} patients, not {units:,}. Use `folds`.")
        elif not 0 < folds * repeats <= MAX_FITS:
            raise InputError(f"`folds` times `repeats` must be 2 to {MAX_FITS:,}, not {folds * repeats:,}.")
        else:
            self.assignment = assign_folds(
                problem.strata, folds=folds, repeats=repeats, groups=problem.groups, seed=seed
            )
        self._folds = [(row, fold) for row in self.assignment for fold in np.unique(row)]

    def __len__(self) -> int:
        return len(self._folds)

    def test(self, number: int) -> Tested:
        """Test one fold, counted through all repeats."""
        row, fold = self._folds[number]
        return self.problem.test(self.estimators, row == fold)

    def run(self, threads: int | None = None, test: Callable[[int], Tested] | None = None) -> Result:
        """Test every fold, through ``test`` if another function knows their results."""
        test = test or self.test
        with threadpool_limits(1):  # So that the number of cores cannot change a result.
            first = test(0)  # Alone, since importing a library from two threads at once can fail.
            tests = list(chain([first], in_threads(test, range(1, len(self)), threads, "Cross-validating")))
        return self.problem.evaluate(tests, self.assignment)
