"""Ranks within each row of a large table."""

import numpy as np

from omics.core.blocks import spans
from omics.core.kernels import kernel

_UNKNOWN = 2**31 - 1


def doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Return twice each value's rank from 0, so that the mean rank of a tie is whole; -1 where it is not finite.

    Values are compared as float32.
    """
    doubled = np.empty(values.shape, np.int32)
    for rows in spans(*values.shape):
        keys = _keys(np.add(values[rows], 0, dtype=np.float32, order="C").view(np.int32))  # Adding unites 0 and -0.
        keys.sort(axis=1)
        _spread_ranks(keys, doubled[rows])
    return doubled


@kernel()
def _keys(bits: np.ndarray) -> np.ndarray:
    """Join each value and its place in one integer. Sorting those is several times quicker than ``argsort``."""
    keys = np.empty(bits.shape, np.int64)
    for row in range(len(bits)):
        for place in range(bits.shape[1]):
            size = bits[row, place] & _UNKNOWN
            keys[row, place] = (
                _UNKNOWN if size >> 23 == 255 else -size if bits[row, place] < 0 else size
            ) << 32 | place
    return keys


@kernel()
def _spread_ranks(keys: np.ndarray, doubled: np.ndarray) -> None:
    for row in range(len(keys)):
        first = 0
        while first < keys.shape[1]:
            value, stop = keys[row, first] >> 32, first + 1
            while stop < keys.shape[1] and keys[row, stop] >> 32 == value:
                stop += 1
            for place in range(first, stop):
                doubled[row, keys[row, place] & _UNKNOWN] = -1 if value == _UNKNOWN else first + stop - 1
            first = stop
