"""Gower's distance between patients with mixed columns and missing values, computed in small tiles.

All functions take float32 matrices from `Gower.scale`. A column contributes ``min(|a - b|, 1)``, which is the scaled
difference of two numbers and the mismatch of two category codes. The distance is the weighted mean over the columns
that both patients have, and 1 if they have none in common.
"""

import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from omics.core.kernels import kernel
from omics.core.parallel import count_cores, in_threads
from omics.errors import InputError
from omics.synthesis.schema import Schema

_TILE = 512
_THREADED_WORK = 2e7
_LOOKUP_CELLS = 20_000_000
_LOOKUP_ROWS = 64
_FEW_VALUES = 8
MAX_PAIRS = 2_500_000_000
# Everything in fastmath but the assumption that no value is NaN.
_FLAGS = {"nsz", "contract", "reassoc"}


@dataclass(frozen=True, eq=False)
class Gower:
    """The ranges and categories of a training table. A difference beyond a training range counts as the whole range."""

    schema: Schema

    @classmethod
    def fit(cls, table: pd.DataFrame) -> "Gower":
        """Take ranges and categories from a table."""
        return cls(Schema.infer(table, most=np.inf))

    def scale(self, values: np.ndarray) -> np.ndarray:
        """Return an encoded matrix with each number divided by its range."""
        points = np.empty(values.shape, np.float32)
        for j, column in enumerate(self.schema.columns):
            span = 1.0 if column.categories is not None else (column.high - column.low) or np.inf
            points[:, j] = (values[:, j] - column.low) / span
        return points

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return a table as points. A category that training did not have differs from all that it had."""
        return self.scale(self.schema.encode(table))


def gower_distances(
    table: pd.DataFrame, reference: pd.DataFrame | None = None, *, weights: ArrayLike | None = None
) -> np.ndarray:
    """Return Gower's distance from each row of a table to each row of another.

    Parameters
    ----------
    table, reference
        The reference sets the ranges. Without one, the table is compared with itself.
    weights
        Of the columns. By default they are equal.

    Returns
    -------
    numpy.ndarray
        Rows of the table by rows of the reference.

    Examples
    --------
    >>> gower_distances(pd.DataFrame({"age": [50, 60, 70], "sex": ["F", "F", "M"]}))[0].tolist()
    [0.0, 0.25, 1.0]
    """
    gower = Gower.fit(table if reference is None else reference)
    queries = gower.transform(table)
    points = queries if reference is None else gower.transform(reference)
    if (pairs := len(queries) * len(points)) > MAX_PAIRS:
        raise InputError(f"A matrix of {pairs:,} distances is more than {MAX_PAIRS:,}. Compare fewer rows at a time.")
    # NumPy would ask for huge pages, which a virtual machine can take several times longer to supply than we to fill.
    memory = mmap.mmap(-1, 4 * pairs or 1, mmap.MAP_PRIVATE | getattr(mmap, "MAP_POPULATE", 0))
    out = np.ndarray((len(queries), len(points)), np.float32, memory)
    levels, codes = zip(*(np.unique(column, return_inverse=True) for column in queries.T), strict=True)
    if 0 < sum(map(len, levels)) * len(points) <= _LOOKUP_CELLS:
        return _look_up(levels, np.column_stack(codes), points, _weights(weights, points), out)
    return distances(queries, points, weights, out=out)


def distances(
    queries: np.ndarray, points: np.ndarray, weights: ArrayLike | None = None, *, out: np.ndarray | None = None
) -> np.ndarray:
    """Return the block of distances from every query to every point, in ``out`` if that is given."""
    block = np.empty((len(queries), len(points)), np.float32) if out is None else out
    scaled = _weights(weights, points)
    _share(lambda part: _fill(queries[part], points, scaled, block[part]), len(queries), points.size)
    return block


def nearest(
    queries: np.ndarray,
    points: np.ndarray,
    count: int,
    weights: ArrayLike | None = None,
    *,
    among: np.ndarray | None = None,
    windows: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and distances of each query's nearest points, nearest first.

    Parameters
    ----------
    count
        How many, at most. Among equally distant points, the earlier wins.
    among
        Positions of the only points to consider.
    windows
        For each query, the start and stop of the run of considered points that it searches; at least ``count`` long.
    """
    among = np.arange(len(points)) if among is None else among
    windows = np.tile([0, len(among)], (len(queries), 1)) if windows is None else windows
    found = np.full((len(queries), min(count, len(among))), np.iinfo(np.int64).max)
    scaled = _weights(weights, points)
    if found.size:
        work = int(np.diff(windows).mean()) * points.shape[1]
        _share(lambda part: _search(queries[part], points, scaled, among, windows[part], found[part]), len(found), work)
    found.sort(axis=1)
    return among[found & 0xFFFFFFFF], (found >> 32).astype(np.int32).view(np.float32)


def nearest_others(points: np.ndarray, count: int, weights: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Like `nearest`, for the points themselves, none of which is its own neighbour."""
    positions, lengths = nearest(points, points, count + 1, weights)
    others = np.argsort(positions == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(positions, others, 1), np.take_along_axis(lengths, others, 1)


def _look_up(
    levels: Sequence[np.ndarray], codes: np.ndarray, points: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Fill a matrix from the distances to each column's distinct values, where those are few, as in clinical tables.

    The compiled kernels take longer to load than such a matrix takes to fill.
    """
    sizes, values = [len(column) for column in levels], np.concatenate(levels)
    table = np.repeat(points.T, sizes, axis=0)
    table -= values[:, None]
    np.minimum(np.abs(table, out=table), 1, out=table)
    places, known = codes + np.cumsum(sizes) - sizes, (~np.isnan(points.T)).astype(np.float32)
    shares = (weights / (weights.sum() or 1)) * ~np.isnan(values)[places]
    has_gaps = not (known.all() and weights.any()) or np.isnan(values).any()
    if has_gaps:
        table[np.isnan(table)] = 0
    chosen = sparse.csr_array((shares.ravel(), places.ravel(), np.arange(len(codes) + 1) * len(sizes)))
    chosen.resize(len(codes), len(values))
    few = np.repeat(sizes, sizes) <= _FEW_VALUES  # For these columns, a dense product is the quicker.
    dense, dense_table, chosen = chosen[:, few].toarray(), table[few], sparse.csr_array(chosen.multiply(~few))
    chosen.eliminate_zeros()
    for start in range(0, len(out), _LOOKUP_ROWS):
        rows = slice(start, start + _LOOKUP_ROWS)
        block = np.matmul(dense[rows], dense_table, out=out[rows])
        block += chosen[rows] @ table
        if has_gaps:
            shared = shares[rows] @ known
            block[:] = np.divide(block, shared, out=np.ones_like(shared), where=shared > 0)
    return out


def _weights(weights: ArrayLike | None, points: np.ndarray) -> np.ndarray:
    chosen = np.ones(points.shape[1], np.float32) if weights is None else np.array(weights, np.float32)
    if chosen.shape != points.shape[1:] or not (chosen >= 0).all():
        raise InputError(f"Give one weight, 0 or more, for each of the {points.shape[1]} columns.")
    return chosen


def _share(work: Callable[[slice], None], queries: int, cost: int) -> None:
    """Run ``work`` on slices of the queries, on every core if there is enough to do."""
    if queries * cost < _THREADED_WORK:
        return work(slice(None))
    cores = count_cores()
    size = min(-(-queries // cores), 2048)
    list(in_threads(work, [slice(start, start + size) for start in range(0, queries, size)], cores))


@kernel()
def _load(points: np.ndarray, rows: np.ndarray, tile: np.ndarray, gaps: np.ndarray) -> None:
    """Copy points into a tile, column by column, and note which columns have missing values."""
    for position, row in enumerate(rows):
        for column in range(points.shape[1]):
            tile[column, position] = points[row, column]
    for column in range(points.shape[1]):
        missing = 0
        for position in range(_TILE):
            missing += np.isnan(tile[column, position])
        gaps[column] = missing > 0


@kernel(fastmath=_FLAGS, error_model="numpy")
def _measure(
    query: np.ndarray, tile: np.ndarray, gaps: np.ndarray, weights: np.ndarray, total: np.ndarray, shared: np.ndarray
) -> None:
    """Put the distances from a query to a tile into ``total``."""
    zero, one, complete = np.float32(0), np.float32(1), np.float32(0)
    for position in range(_TILE):
        total[position] = shared[position] = zero
    for column in range(len(query)):
        value, weight = query[column], weights[column]
        if np.isnan(value) or weight == 0:
            continue
        if gaps[column]:
            for position in range(_TILE):
                difference = abs(tile[column, position] - value)
                present = zero if np.isnan(difference) else weight
                total[position] += present * (difference if difference < one else one)
                shared[position] += present
        else:
            complete += weight
            for position in range(_TILE):
                difference = abs(tile[column, position] - value)
                total[position] += weight * (difference if difference < one else one)
    for position in range(_TILE):
        divisor = shared[position] + complete
        total[position] = total[position] / divisor if divisor > 0 else one


@kernel()
def _workspace(columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    tile, gaps = np.zeros((columns, _TILE), np.float32), np.zeros(columns, np.bool_)
    return tile, gaps, np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)


@kernel()
def _fill(queries: np.ndarray, points: np.ndarray, weights: np.ndarray, block: np.ndarray) -> None:
    tile, gaps, total, shared = _workspace(points.shape[1])
    for start in range(0, len(points), _TILE):
        stop = min(start + _TILE, len(points))
        _load(points, np.arange(start, stop), tile, gaps)
        for query in range(len(queries)):
            _measure(queries[query], tile, gaps, weights, total, shared)
            row = block[query, start:stop]
            for position in range(stop - start):
                row[position] = total[position]


@kernel()
def _search(
    queries: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    among: np.ndarray,
    windows: np.ndarray,
    heaps: np.ndarray,
) -> None:
    """Keep each query's nearest points in a max-heap of keys: the bits of the distance, then the position."""
    tile, gaps, total, shared = _workspace(points.shape[1])
    bits = total.view(np.int32)
    for start in range(windows[:, 0].min(), windows[:, 1].max(), _TILE):
        _load(points, among[start : start + _TILE], tile, gaps)
        for query in range(len(queries)):
            first, last = max(windows[query, 0] - start, 0), min(windows[query, 1] - start, _TILE)
            if first >= last:
                continue
            _measure(queries[query], tile, gaps, weights, total, shared)
            heap = heaps[query]
            worst = heap[0] >> 32
            for position in range(np.uint64(first), np.uint64(last)):
                if bits[position] < worst:
                    _replace_largest(heap, (np.int64(bits[position]) << 32) + start + np.int64(position))
                    worst = heap[0] >> 32


@kernel()
def _replace_largest(heap: np.ndarray, key: np.int64) -> None:
    parent, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] > heap[child]
        if heap[child] <= key:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = key
