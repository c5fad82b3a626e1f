"""Cross-validation folds and bootstrap resamples. Both move whole patients, never single rows of a patient."""

import numpy as np
from numpy.typing import ArrayLike

from omics.errors import InputError

MAX_REPEATS = 1000


def assign_folds(
    strata: ArrayLike, *, folds: int = 5, repeats: int = 1, groups: ArrayLike | None = None, seed: int = 0
) -> np.ndarray:
    """Return the test fold of every row in every repeat, shape (repeats, rows).

    Each fold gets a like share of the rows of each of the ``strata``, as far as whole ``groups`` allow.
    """
    stratum = np.unique(np.asarray(strata), return_inverse=True)[1]
    unit = group_numbers(len(stratum), groups)
    units = unit.max(initial=-1) + 1
    is_grouped = units < len(stratum)
    most = units if is_grouped else np.bincount(stratum).max(initial=0)
    if not 2 <= folds <= most:
        remedy = f"Use 2 to {most} folds." if most > 1 else "More are needed."
        raise InputError(
            f"{units} {'groups' if is_grouped else 'patients'} cannot fill {folds} balanced folds. {remedy}"
        )
    if not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"The folds can be repeated 1 to {MAX_REPEATS:,} times, not {repeats:,}.")
    counts = np.zeros((units, stratum.max() + 1))
    np.add.at(counts, (unit, stratum), 1)
    split = _split_groups if is_grouped else _split_rows
    states = np.random.SeedSequence(seed).generate_state(repeats)
    return np.stack([split(counts, folds, int(state)) for state in states])[:, unit]


def _split_rows(counts: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Give the folds of scikit-learn's shuffled StratifiedKFold, whose import takes longer than some commands."""
    classes, assignment, rng = counts.argmax(axis=1), np.empty(len(counts), dtype=np.int64), np.random.RandomState(seed)
    start = 0
    for first in np.sort(np.unique(classes, return_index=True)[1]):
        rows = np.flatnonzero(classes == classes[first])
        assignment[rows] = rng.permutation(np.sort(np.arange(start, start + len(rows)) % folds))
        start += len(rows)
    return assignment


def _split_groups(counts: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Give each group, large ones first, to the fold that has least of what the group holds.

    scikit-learn's StratifiedGroupKFold keeps to the exact order of size, so its repeats can all be the same split.
    """
    shares = np.c_[counts / counts.sum(axis=0), counts.sum(axis=1) / counts.sum()]
    sizes = np.linalg.norm(shares, axis=1) * np.random.default_rng(seed).uniform(0.5, 1, len(shares))
    filled, assignment = np.zeros((folds, shares.shape[1])), np.empty(len(shares), dtype=np.int64)
    for group in np.argsort(-sizes):
        assignment[group] = (filled @ shares[group]).argmin()
        filled[assignment[group]] += shares[group]
    return np.random.default_rng(seed).permutation(folds)[assignment]  # The first fold need not hold the largest.


def bootstrap_weights(rows: int, resamples: int, *, groups: ArrayLike | None = None, seed: int = 0) -> np.ndarray:
    """Return how often each row is drawn in each resample, shape (resamples, rows). A group is drawn whole."""
    unit = group_numbers(rows, groups)
    units = int(unit.max()) + 1
    rng = np.random.default_rng(seed)
    weights = np.empty((resamples, rows), dtype=np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(units, size=units), minlength=units)[unit]
    return weights


def percentile_interval(replicates: ArrayLike, level: float = 0.95) -> tuple[float, float]:
    """Return the central interval of a statistic's bootstrap replicates, ignoring undefined ones."""
    values = np.asarray(replicates, dtype=float)
    values = values[np.isfinite(values)]
    if not len(values):
        return np.nan, np.nan
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def group_numbers(rows: int, groups: ArrayLike | None) -> np.ndarray:
    """Number each row's group from 0. Without groups, each row is its own."""
    return np.arange(rows) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
