"""The scale of a layer's values: told from the values themselves, or declared and checked."""

import warnings

import numpy as np
import pandas as pd

from omics.core.cohort import Scale
from omics.errors import InputError

_SAMPLED_CELLS = 500_000
LARGEST_LOG = 50
_EXPRESSION = ("mrna", "mirna")


def settle_scale(name: str, layer: pd.DataFrame, declared: Scale | None = None) -> Scale:
    """Return the scale of a table of patients by features. A declared scale that the values rule out is an error."""
    values = layer.to_numpy()[:, :: layer.size // _SAMPLED_CELLS + 1]
    known = values[np.isfinite(values)]
    if not len(known):
        return declared or "other"
    low, high = known.min(), known.max()
    is_whole = low >= 0 and bool(np.all(known == np.floor(known)))
    is_fraction = low >= 0 and high <= 1
    if (declared == "counts" and not is_whole) or (declared == "beta" and not is_fraction):
        expected = "whole numbers from 0" if declared == "counts" else "between 0 and 1"
        raise InputError(
            f"The layer '{name}' is declared as {declared}, but its values ({low:.4g} to {high:.4g}) are not all "
            f"{expected}. Correct the scale, or leave it out to have it detected."
        )
    if declared:
        return declared
    if name == "methylation":
        if low >= 0:
            return "beta" if is_fraction else "linear"
        return "zscore" if _is_standardised(values) else "mvalue"
    if name not in _EXPRESSION:
        return "other"
    if is_whole:
        return "counts"
    if low >= 0:
        return "linear" if high > LARGEST_LOG else "log"
    # Batch correction leaves a few negative values among linear ones.
    if np.quantile(known, 0.9) > LARGEST_LOG and np.mean(known < 0) < 0.1:
        return "linear"
    return "zscore" if _is_standardised(values) else "log"


def _is_standardised(values: np.ndarray) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Features without any value.
        for axis, tolerance in ((0, 0.3), (1, 0.1)):
            centre = np.nanmedian(np.abs(np.nanmean(values, axis=axis)))
            spread = np.nanmedian(np.nanstd(values, axis=axis))
            if values.shape[axis] >= 5 and centre < tolerance and abs(spread - 1) < tolerance:
                return True
    return False
