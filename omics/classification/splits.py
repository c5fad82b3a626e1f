"""Splits within a training set, for tuning, calibration and early stopping."""

import numpy as np

from omics.core.resampling import assign_folds


def split_rows(y: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return masks of training and held-out rows, for up to ``folds`` folds that have both classes on both sides."""
    folds = min(folds, int(np.bincount(y, minlength=2).min()))
    folds = folds if groups is None else min(folds, len(np.unique(groups)))
    if folds < 2:
        return []
    [assignment] = assign_folds(y, folds=folds, groups=groups, seed=seed)
    splits = [(assignment != fold, assignment == fold) for fold in range(folds)]
    return [split for split in splits if all(np.ptp(y[side]) for side in split)]
