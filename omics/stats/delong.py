"""DeLong's test of the difference between two AUCs on the same patients."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from omics.core.resampling import group_numbers
from omics.errors import InputError
from omics.stats.inputs import check_labels, scores_for
from omics.stats.nonparametric import Z_95


@dataclass(frozen=True)
class AucDifference:
    """The first AUC less the second, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def delong_test(
    y: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> AucDifference:
    """Compare the AUCs of two sets of scores.

    Parameters
    ----------
    y
        True where the outcome occurred.
    first, second
        Of shape (rows,) or (repeats, rows). Repeats are averaged patient by patient, since they are not independent.
    groups
        Each row's patient. The variance is then Obuchowski's (1997) for clustered rows.
    weights
        How many patients each row stands for.

    Returns
    -------
    AucDifference
        The ``difference``, its interval from ``low`` to ``high``, and the ``p_value``.

    Examples
    --------
    >>> delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).difference
    0.25
    """
    labels, first, second = check_labels(y), scores_for(y, first), scores_for(y, second)
    if labels.all() or not labels.any():
        raise InputError("An AUC needs patients of both classes, and these are all of one.")
    shares = _shares(labels, weights)
    gains = placements(labels, first, weights) - placements(labels, second, weights)
    difference = float(gains[labels] @ shares[labels])
    if min(labels.sum(), (~labels).sum()) < 2:
        return AucDifference(difference, np.nan, np.nan, np.nan)
    sizes = np.where(labels, labels.sum(), (~labels).sum())
    influence = (gains - difference) * shares * np.sqrt(sizes / (sizes - 1.0))
    influence = np.bincount(group_numbers(len(labels), groups), influence)
    error = float(np.sqrt((influence**2).sum()))
    p_value = 2 * ndtr(-abs(difference) / error) if error > 0 else float(difference == 0)
    margin = Z_95 * error
    return AucDifference(difference, difference - margin, difference + margin, float(p_value))


def placements(labels: np.ndarray, scores: ArrayLike, weights: ArrayLike | None = None) -> np.ndarray:
    """Return for each row the share of the other class that it is ranked correctly against. Ties count half."""
    repeats = np.atleast_2d(np.asarray(scores, dtype=float))
    if repeats.shape[1] != len(labels) or np.isnan(repeats).any():
        raise InputError(f"Each of the {len(labels)} outcomes needs a score that is a number.")
    total, sizes = np.zeros(len(labels)), np.ones(len(labels)) if weights is None else np.asarray(weights, dtype=float)
    for row in repeats:
        for side, sign in ((labels, 1), (~labels, -1)):
            own, others = sign * row[side], sign * row[~side]
            order = np.argsort(others)
            others, below = others[order], np.append(0, sizes[~side][order].cumsum())
            total[side] += (below[others.searchsorted(own, "left")] + below[others.searchsorted(own, "right")]) / below[
                -1
            ]
    return total / (2 * len(repeats))


def _shares(labels: np.ndarray, weights: ArrayLike | None) -> np.ndarray:
    """Return each row's share of its class."""
    sizes = np.ones(len(labels)) if weights is None else np.asarray(weights, dtype=float)
    return sizes / np.where(labels, sizes[labels].sum(), sizes[~labels].sum())
