"""The contract of a survival estimator."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from omics.errors import InputError
from omics.stats.inputs import Outcome, check_outcome
from omics.stats.metrics import harrell_c


def is_survival(y: ArrayLike) -> bool:
    """Tell times with events from class labels."""
    return len(_fields(y)) > 1


def split_outcome(y: ArrayLike, X: object = None) -> Outcome:
    """Read a table with ``time`` and ``event``, or scikit-survival's structured array.

    If ``X`` is a table of the same patients, they are put in its order.
    """
    if isinstance(y, Outcome):
        return y
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame) and not y.index.equals(X.index):
        if not (y.index.is_unique and X.index.isin(y.index).all()):
            raise InputError("X and y name different patients. Give them the same index.")
        y = y.loc[X.index]
    fields = _fields(y)
    if {"time", "event"} <= fields.keys():
        return Outcome(*check_outcome(fields["time"], fields["event"]), fields.get("stratum"), fields.get("entry"))
    by_type = {values.dtype == bool: values for values in fields.values()}
    if len(fields) != 2 or len(by_type) != 2:
        raise InputError("y should be a table with the columns 'time' and 'event', or scikit-survival's array of both.")
    return Outcome(*check_outcome(by_type[False], by_type[True]))


def _fields(y: ArrayLike) -> dict[str, np.ndarray]:
    if isinstance(y, pd.DataFrame):
        return {name: column.to_numpy() for name, column in y.items()}
    array = np.asarray(y)
    return {name: array[name] for name in array.dtype.names or ()}


class SurvivalEstimator(BaseEstimator, ABC):
    """A scikit-learn estimator of survival. A subclass supplies `_fit`, `_risk` and `_survival`.

    ``X`` is a matrix or table of numbers, which may have no column. ``y`` is a table with ``time`` and ``event``, or
    scikit-survival's structured array. Cox models heed a table's ``stratum`` and ``entry`` too.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from training patients."""
        self._fit(*self._checked(X, y))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each patient's risk. Larger is worse."""
        return self._risk(self._rows(X))

    def predict_survival_function(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Return the probability of being event-free at these times, shape (patients, times)."""
        return self._survival(self._rows(X), np.atleast_1d(np.asarray(times, dtype=float)))

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return Harrell's C-index."""
        return harrell_c(*split_outcome(y, X)[:2], self.predict(X))

    @abstractmethod
    def _fit(self, X: np.ndarray, y: Outcome) -> None: ...

    @abstractmethod
    def _risk(self, X: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray: ...

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, Outcome]:
        rows = validate_data(self, X, dtype=np.float64, ensure_min_features=0)
        outcome = split_outcome(y, X)
        check_consistent_length(rows, outcome.time)
        return rows, outcome

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, ensure_min_features=0, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
