"""The correction for many tests. SciPy's own refuses missing p-values, and is slow to import."""

import numpy as np
from numpy.typing import ArrayLike


def adjust_p_values(p_values: ArrayLike) -> np.ndarray:
    """Return Benjamini-Hochberg adjusted p-values. A missing one stays missing, and does not count as a test."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
