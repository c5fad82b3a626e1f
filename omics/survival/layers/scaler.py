"""What the two ways of scoring a layer share: judging each patient alone, and making up for absent features."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from omics.core.cohort import Scale
from omics.core.storage import State

FEWEST_FEATURES = 50
"""A patient needs this many of a layer's features, or half of them, and `LEAST_SHARE` of them or `AMPLE_FEATURES`."""
LEAST_SHARE = 0.05
AMPLE_FEATURES = 500


@dataclass(frozen=True)
class Scores:
    """A layer's centred scores for some patients.

    Attributes
    ----------
    values, known
        Patients by features. What is not known is zero, and so is the row of a patient who is not ``usable``.
    unlike
        The patients whose values do not resemble those in training, whether or not they can be used.
    share
        A column with the share of the layer's variance that each patient's features have. It has divided the values.
    """

    patients: pd.Index
    values: np.ndarray
    known: np.ndarray
    usable: np.ndarray
    unlike: np.ndarray
    share: np.ndarray | float = 1.0

    def centred(self) -> Self:
        """Return the scores about these patients' own means."""
        means = self.values.sum(axis=0) / np.maximum(self.known.sum(axis=0), 1).astype(np.float32)
        return replace(self, values=(self.values - means) * self.known)

    def spread_over(self, rows: np.ndarray, patients: pd.Index) -> np.ndarray:
        """Put a row for each of these patients in the order of a cohort, with zeros for its other patients."""
        result = np.zeros((len(patients), *rows.shape[1:]), rows.dtype)
        result[patients.get_indexer(self.patients)] = rows
        return result


class Scaler(ABC):
    """Turns a layer into `Scores`.

    Attributes
    ----------
    features, spread
        The features, and the standard deviation of each one's score in training.
    emphasis
        Each feature's weight in the components.
    """

    features: pd.Index
    spread: np.ndarray
    emphasis: np.ndarray

    @property
    def is_common(self) -> np.ndarray:
        """Whether each feature varies, and is among those that the most training cohorts have."""
        return self.spread > 0

    @property
    def fewest(self) -> int:
        """The number of features that a patient needs."""
        size = len(self.features)
        return math.ceil(max(min(FEWEST_FEATURES, size / 2), min(LEAST_SHARE * size, AMPLE_FEATURES)))

    @abstractmethod
    def scores(self, layer: pd.DataFrame, scale: Scale) -> Scores:
        """Score each patient, without reference to the others."""

    @abstractmethod
    def to_state(self) -> State:
        """Return the fitted state as plain data."""

    def _completed(self, scores: Scores) -> Scores:
        """Set aside the patients who have too few features, and stretch the others' scores to make up for theirs."""
        counts, size = np.array([np.count_nonzero(row) for row in scores.known]), len(self.features)
        usable = scores.usable & (counts >= self.fewest)
        share = np.ones((len(counts), 1), np.float32)
        if len(partial := np.flatnonzero(counts < size)):
            variance = np.square(self.spread * self.emphasis, dtype=float)
            share[partial, 0] = (scores.known[partial] @ variance / max(variance.sum(), 1e-12)).clip(LEAST_SHARE / 5)
            scores.values[partial] /= share[partial]
        scores.values[~usable], scores.known[~usable] = 0, False
        return replace(scores, usable=usable, share=share)
