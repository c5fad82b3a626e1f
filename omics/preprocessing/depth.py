"""Sequencing depth, and the scale on which values are compared."""

import numpy as np
import pandas as pd
from scipy.special import expit

from omics.core.cohort import Scale

_REFERENCE_FEATURES = 2000


def working_scale(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Return counts and linear values as log2(x + 1), M-values as beta values, and the rest as they are."""
    if scale in ("counts", "linear"):
        return np.log2(np.maximum(values, 0) + np.float32(1))
    return expit(values * np.float32(np.log(2))) if scale == "mvalue" else values


def typical_counts(counts: pd.DataFrame) -> pd.Series:
    """Return the typical sample's counts of the most abundant features, against which depth is measured."""
    typical = np.expm1(np.log1p(counts).mean())
    return typical[typical >= min(10, typical.max() / 2)].nlargest(_REFERENCE_FEATURES)


def depths(counts: np.ndarray, typical: pd.Series) -> np.ndarray:
    """Return, as a column, each sample's median ratio to the typical counts of the same features."""
    ratios = pd.DataFrame(counts) / typical.to_numpy()
    return ratios.where(ratios > 0).median(axis=1).fillna(1).to_numpy(np.float32)[:, None]


def comparable_values(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Return counts divided by each sample's depth, and these and linear values as log2(x + 1)."""
    if scale == "counts":
        typical = typical_counts(pd.DataFrame(values))
        values = values / depths(values[:, typical.index], typical)
    return values if scale == "mvalue" else working_scale(values, scale)
