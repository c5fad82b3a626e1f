"""The scale of a layer's values: told from the values themselves, or declared and checked."""

import warnings

import numpy as np
import pandas as pd

from omics.clinical.findings import OpenDecision
from omics.core.cohort import Scale
from omics.errors import InputError
from omics.preprocessing.depth import SEQUENCED_LAYERS

_SAMPLED_CELLS = 500_000
LARGEST_LOG = 50
_FEWEST_TO_DOUBT = 10
_BOUNDS = {"counts": np.inf, "beta": 1}


def settle_scale(name: str, layer: pd.DataFrame, declared: Scale | None = None) -> Scale:
    """Return the scale of a table of patients by features. A few stray cells decide nothing.

    A declared scale that the values rule out is an error, and so are values that two scales fit.
    """
    known = (values := _sampled(layer))[np.isfinite(values)]
    if declared in _BOUNDS and not _holds((known >= 0) & (known <= _BOUNDS[declared])):
        raise InputError(
            f"The layer '{name}' is declared as {declared}, but its values ({known.min():.4g} to {known.max():.4g}) "
            f"are not all from 0 to {_BOUNDS[declared]}. Correct the scale, or leave it out to have it detected."
        )
    if scale := declared or evident_scale(name, layer):
        return scale
    readings = {
        f"the largest is {known.max():.3g}": "linear",
        f"the largest is {2.0 ** min(known.max(), 60):.3g}": "log",
    }
    raise OpenDecision(
        f"The {name} values are as small as logarithms, but spread as linear values do.",
        {words: {"scales": {name: scale}} for words, scale in readings.items()},
        in_yaml=True,
    )


def evident_scale(name: str, layer: pd.DataFrame) -> Scale | None:
    """Return the scale that the values show, or None if they may be linear as well as log."""
    known = (values := _sampled(layer))[np.isfinite(values)]
    if not len(known) or name not in (*SEQUENCED_LAYERS, "methylation", "cnv", "protein"):
        return "other"
    is_positive = _holds(known >= 0)
    if name == "methylation":
        if is_positive:
            return "beta" if _holds(known <= 1) else "linear"
        return "zscore" if _is_standardised(values) else "mvalue"
    if name == "cnv":  # Copies, GISTIC's calls, or log ratios.
        return "linear" if is_positive else "other" if are_whole(np.abs(known)) else "log"
    if name in SEQUENCED_LAYERS and are_whole(known):
        return "counts"
    is_large = not _holds(known <= LARGEST_LOG)
    if is_large and np.mean(known < 0) < 0.1:  # Batch correction leaves a few negative values among linear ones.
        return "linear"
    if is_positive:
        return None if _spreads_as_linear(values) else "log"
    return "zscore" if _is_standardised(values) else "other" if is_large else "log"


def _sampled(layer: pd.DataFrame) -> np.ndarray:
    return layer.to_numpy()[:, :: layer.size // _SAMPLED_CELLS + 1]


def are_whole(values: np.ndarray) -> bool:
    """Tell whether values are whole numbers from 0, but for a few stray cells."""
    return _holds((values >= 0) & (values == np.floor(values)))


def _holds(cells: np.ndarray) -> bool:
    """Tell whether a statement is true of all cells but a few: one in 1,000, or up to three of a small table."""
    return bool(cells.size - np.count_nonzero(cells) <= max(cells.size // 1000, min(cells.size // 10, 3)))


def _spreads_as_linear(values: np.ndarray) -> bool:
    """Tell whether features' spread grows with their level and leans upwards, which a logarithm would have undone."""
    values = values[:, np.isfinite(values).all(axis=0)]
    if min(values.shape) < _FEWEST_TO_DOUBT or np.quantile(values, 0.01) > np.quantile(values, 0.99) / 20:
        return False  # An array's logarithms spread so too, but from a floor well above zero.
    low, level, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    upper = (low > 0) & (high > low) & (level >= np.median(level))  # Near zero, log(x + 1) is linear too.
    if upper.sum() < _FEWEST_TO_DOUBT or np.ptp(level[upper]) == 0:
        return False
    slope = np.polyfit(np.log(level[upper]), np.log((high - low)[upper]), 1)[0]
    return bool(slope > 0.5 and np.mean((high - level > level - low)[upper]) > 0.7)


def _is_standardised(values: np.ndarray) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Features without any value.
        for axis, tolerance in ((0, 0.3), (1, 0.1)):
            centre = np.nanmedian(np.abs(np.nanmean(values, axis=axis)))
            spread = np.nanmedian(np.nanstd(values, axis=axis))
            if values.shape[axis] >= 5 and centre < tolerance and abs(spread - 1) < tolerance:
                return True
    return False
