"""How many synthetic patients to draw: the limits, and each class's share."""

import numpy as np

from omics.errors import InputError

MAX_ROWS = 10_000_000
MAX_CELLS = 300_000_000


def check_size(rows: int, columns: int) -> int:
    """Return the number of rows, unless a synthetic table of this size is impossible or too large for memory."""
    most = min(MAX_ROWS, MAX_CELLS // columns)
    if not 0 < rows <= most:
        raise InputError(
            f"Cannot generate {rows:,} rows of {columns} columns. Ask for at least 1 and at most {most:,}."
        )
    return rows


def class_shares(sizes: np.ndarray, ratio: float | None) -> np.ndarray:
    """Return the classes' weights: their real sizes, or ``ratio`` for all but the largest, which has 1."""
    if ratio is None:
        return sizes
    if not 0 < ratio <= MAX_ROWS:
        raise InputError(
            f"The class ratio must be above 0 and at most {MAX_ROWS:,}, not {ratio}. Use 1 for balanced classes."
        )
    return np.where(np.arange(len(sizes)) == sizes.argmax(), 1.0, ratio)


def apportion(total: int, weights: np.ndarray) -> np.ndarray:
    """Split a whole number in proportion to weights, by largest remainders."""
    exact = total * weights / weights.sum()
    counts = np.floor(exact).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts
