"""DeLong's test of the difference between two AUCs on the same patients."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from omics.core.resampling import group_numbers
from omics.errors import InputError


@dataclass(frozen=True)
class AucDifference:
    """The first AUC less the second, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def delong_test(y: ArrayLike, first: ArrayLike, second: ArrayLike, *, groups: ArrayLike | None = None) -> AucDifference:
    """Compare two sets of scores, each of shape (rows,) or (repeats, rows).

    Repeats of a cross-validation are averaged patient by patient, since they are not independent. With ``groups``,
    the variance is Obuchowski's (1997) for clustered rows.
    """
    labels = np.asarray(y, dtype=bool)
    if labels.all() or not labels.any():
        raise InputError("An AUC needs patients of both classes, and these are all of one.")
    gains = placements(labels, first) - placements(labels, second)
    difference = float(gains[labels].mean())
    if min(labels.sum(), (~labels).sum()) < 2:
        return AucDifference(difference, np.nan, np.nan, np.nan)
    sizes = np.where(labels, labels.sum(), (~labels).sum())
    influence = (gains - difference) / np.sqrt(sizes * (sizes - 1.0))
    influence = np.bincount(group_numbers(len(labels), groups), influence)
    error = float(np.sqrt((influence**2).sum()))
    p_value = 2 * ndtr(-abs(difference) / error) if error > 0 else float(difference == 0)
    margin = float(ndtri(0.975)) * error
    return AucDifference(difference, difference - margin, difference + margin, float(p_value))


def placements(labels: np.ndarray, scores: ArrayLike) -> np.ndarray:
    """Return for each row the share of the other class that it is ranked correctly against. Ties count half."""
    repeats = np.atleast_2d(np.asarray(scores, dtype=float))
    if repeats.shape[1] != len(labels) or np.isnan(repeats).any():
        raise InputError(f"Each of the {len(labels)} outcomes needs a score that is a number.")
    total = np.zeros(len(labels))
    for row in repeats:
        for side, sign in ((labels, 1), (~labels, -1)):
            own, others = sign * row[side], np.sort(sign * row[~side])
            total[side] += (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (2 * len(others))
    return total / len(repeats)
