"""Sequencing depth, and the scale on which values are compared."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from omics.core.blocks import spans
from omics.core.cohort import Cohort, Scale

SEQUENCED_LAYERS = ("mrna", "mirna")
"""The layers whose linear or log values may be counts in another form."""

_REFERENCE_FEATURES = 2000
_SAMPLED_FEATURES = 1000
_FEWEST_SAMPLES, _FEWEST_FEATURES = 5, 20
_FOLLOWING_SHARE = 0.8


def working_scale(values: np.ndarray, scale: Scale, depth: np.ndarray | None = None) -> np.ndarray:
    """Return counts and linear values as log2(x + 1), M-values as beta values, and the rest as they are.

    Counts, linear and log values are first divided by ``depth``, a column with a value for each sample.
    """
    if scale == "log" and depth is not None:
        return np.log2(as_counts(values, scale) / depth + np.float32(1)) + np.minimum(values, 0)
    if scale in ("counts", "linear"):
        return np.log2(np.maximum(values if depth is None else values / depth, 0) + np.float32(1))
    if scale == "mvalue":
        from scipy.special import expit  # Reading a cohort does not need SciPy, which takes long to load.

        return expit(values * np.float32(np.log(2)))
    return values


def as_counts(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Return the counts that these values would be, taking logs to be log2(count + 1)."""
    return np.exp2(values.clip(0, 60)) - np.float32(1) if scale == "log" else np.maximum(values, 0)


def library_sizes(values: np.ndarray, scale: Scale) -> np.ndarray | None:
    """Return each sample's total count if the values follow it, and None if they are normalised.

    Whole, fractional and logged counts all show depth in one way: nearly every detected feature rises with the total.
    """
    if scale not in ("counts", "linear", "log") or len(values) < _FEWEST_SAMPLES:
        return None
    sampled = values[:, :: values.shape[1] // _SAMPLED_FEATURES + 1]
    if np.mean(sampled < -1) > 0.01:  # Not even log2(count + 0.5).
        return None
    parts = (values[:, columns] for columns in spans(*values.T.shape))
    sums = [np.fmax(as_counts(part, scale) if scale == "log" else part, 0).sum(axis=1) for part in parts]
    totals = np.sum(sums, axis=0, dtype=float)
    counts = as_counts(sampled, scale)
    logs = np.log1p(counts[:, (counts > 0).mean(axis=0) > 0.5])
    ranks, known = pd.Series(totals).rank().to_numpy(), np.isfinite(logs)
    rises = (ranks - ranks.mean()) @ (logs if known.all() else np.where(known, logs, np.nanmean(logs, axis=0))) > 1e-6
    return totals if len(rises) >= _FEWEST_FEATURES and rises.mean() >= _FOLLOWING_SHARE else None


def depth_table(cohort: Cohort, normalised: Collection[str] = ()) -> pd.DataFrame:
    """Return, as ``depth (LAYER)``, the centred log2 library size in each layer that is not normalised."""
    table = pd.DataFrame(index=cohort.patients)
    for name, layer in cohort.layers.items():
        if name not in SEQUENCED_LAYERS or name in normalised:
            continue
        if (sizes := library_sizes(layer.to_numpy(), cohort.scales[name])) is not None:
            table[f"depth ({name})"] = pd.Series(np.log2((sizes + 1) / np.median(sizes + 1)), layer.index)
    return table


def typical_counts(layer: pd.DataFrame, scale: Scale, *, sequenced: bool = True) -> pd.Series:
    """Return the typical sample's counts of the most abundant features, or none if the values have no depth."""
    if scale != "counts" and (not sequenced or library_sizes(layer.to_numpy(), scale) is None):
        return pd.Series(dtype=np.float32)
    values = layer.to_numpy()
    logs = (np.log1p(as_counts(values[:, columns], scale)) for columns in spans(*values.T.shape))
    means = [np.fmax(part, 0).sum(axis=0) / np.isfinite(part).sum(axis=0, dtype=np.float32).clip(1) for part in logs]
    typical = pd.Series(np.expm1(np.concatenate(means)), layer.columns)
    return typical[typical >= min(10, typical.max() / 2)].nlargest(_REFERENCE_FEATURES)


def depths(values: np.ndarray, scale: Scale, typical: pd.Series) -> np.ndarray:
    """Return, as a column, each sample's median ratio to the typical counts of the same features."""
    ratios = np.divide(as_counts(values, scale), typical.to_numpy(), order="C")
    ordered, counts = np.sort(np.where(ratios > 0, ratios, np.inf)), (ratios > 0).sum(axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, middle, axis=1) for middle in ((counts - 1) // 2, counts // 2))
    return np.where(counts, (low + high) / 2, 1).astype(np.float32)


def comparable_values(values: np.ndarray, scale: Scale, *, sequenced: bool = True) -> np.ndarray:
    """Return counts in any form divided by each sample's depth, and these and linear values as log2(x + 1)."""
    typical = typical_counts(pd.DataFrame(values), scale, sequenced=sequenced)
    depth = depths(values[:, typical.index], scale, typical) if len(typical) else None
    return values if scale == "mvalue" else working_scale(values, scale, depth)


def comparable_layer(cohort: Cohort, name: str) -> pd.DataFrame:
    """Return a layer's `comparable_values`. Copy numbers or proteins that are high throughout are no depth."""
    layer = cohort.layers[name]
    values = comparable_values(layer.to_numpy(), cohort.scales[name], sequenced=name in SEQUENCED_LAYERS)
    return pd.DataFrame(values, layer.index, layer.columns)
