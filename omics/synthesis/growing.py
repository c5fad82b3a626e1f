"""Trees on binned columns, for the default generator and for the forests that judge a synthetic table.

A report grows hundreds of them. scikit-learn takes several times as long over each, and longer still to import.
"""

from functools import partial

import numpy as np

from omics.classification.trees import Tree, ensemble, sum_leaves
from omics.core.kernels import kernel

_FOREST_TREES = 50
_FOREST_BINS = 64


def grow_tree(
    bins: np.ndarray, output: np.ndarray, value: np.ndarray, leaf_size: int, least_gain: float, rng: np.random.Generator
) -> Tree:
    """Return the tree that best lowers the squared error of several outputs. `leaves` applies it.

    Parameters
    ----------
    bins
        Rows by columns of whole numbers from 0.
    output, value
        Each row's only output (of up to 256) that is not zero, and its value. Classes and ones give Gini's error.
    leaf_size, least_gain
        The fewest rows of a leaf, and the squared error that a split must remove.
    """
    rows, order = np.arange(len(bins), dtype=np.uint32), np.ascontiguousarray(bins.T, np.uint16)
    tree = Tree(
        *_grow(
            order,
            int(order.max()) + 1,
            rows,
            output.astype(np.uint8),
            value,
            leaf_size,
            least_gain,
            len(order),
            rng.integers(2**31),
        )
    )
    return tree._replace(value=np.arange(len(tree.left), dtype=float))


def leaves(tree: Tree, bins: np.ndarray) -> np.ndarray:
    """Return the number of the leaf that each row reaches."""
    return sum_leaves(np.ascontiguousarray(bins, np.float32), np.zeros(1, np.int64), *tree).astype(int)


def forest_risks(X: np.ndarray, y: np.ndarray, new: np.ndarray, leaf_size: int, seed: int) -> np.ndarray:
    """Fit a random forest to complete rows and their 0/1 labels, and return its probabilities for new rows."""
    edges = np.sort(X, axis=0)[np.arange(1, _FOREST_BINS) * len(X) // _FOREST_BINS].T
    bins, new_bins = np.empty(X.shape[::-1], np.uint16), np.empty(new.shape, np.float32)
    for j, cuts in enumerate(edges):  # A common value has a bin to itself, so a rare one beside it is told apart.
        cuts = np.union1d(cuts, np.nextafter(cuts[1:][np.diff(cuts) == 0], np.inf))
        bins[j], new_bins[:, j] = (cuts.searchsorted(rows[:, j], "right") for rows in (X, new))
    rng, output, tries = np.random.default_rng(seed), np.zeros(len(y), np.uint8), int(len(bins) ** 0.5)
    samples = (rng.integers(len(y), size=len(y), dtype=np.uint32) for _ in range(_FOREST_TREES))
    grow, value = partial(_grow, bins, int(bins.max()) + 1), y * 1.0
    trees = (Tree(*grow(rows, output, value, leaf_size, 0.0, tries, rng.integers(2**31))) for rows in samples)
    forest = ensemble(trees, None)
    return sum_leaves(new_bins, forest["roots"], *(forest[part] for part in Tree._fields)) / _FOREST_TREES


@kernel()
def _grow(
    bins: np.ndarray,
    width: int,
    rows: np.ndarray,
    output: np.ndarray,
    value: np.ndarray,
    leaf_size: int,
    least_gain: float,
    tries: int,
    seed: int,
) -> tuple[np.ndarray, ...]:
    """Split each node's run of ``rows`` in turn, at the best cut of ``tries`` random columns that vary in it.

    Indices are unsigned, which spares the test for negative ones.
    """
    np.random.seed(seed)
    most, outputs = 2 * (len(rows) // leaf_size) + 1, output.max() + 1
    feature, left = np.zeros(most, np.int32), np.full(most, -1, np.int32)
    threshold, mean, runs = np.zeros(most), np.zeros(most), np.zeros((most, 2), np.int64)
    counts, sums, total, below = np.zeros(width), np.zeros((width, outputs)), np.zeros(outputs), np.zeros(outputs)
    columns, node, nodes, runs[0, 1] = np.arange(len(bins)), 0, 1, len(rows)
    while node < nodes:
        own, best, total[:] = rows[runs[node, 0] : runs[node, 1]], 0.0, 0
        squares, tried = 0.0, 0
        for row in own:
            total[output[row]] += value[row]
            squares += value[row] ** 2
        mean[node], unsplit = total[0] / len(own), 0.0
        for part in total:
            unsplit += part**2 / len(own)
        for turn in range(len(columns) if len(own) >= 2 * leaf_size and squares - unsplit > least_gain + 1e-9 else 0):
            other = np.random.randint(turn, len(columns))
            columns[turn], columns[other] = columns[other], columns[turn]
            column, low, high = bins[columns[turn]], width, 0
            for row in own:
                counts[column[row]] += 1
                sums[column[row], output[row]] += value[row]
                low, high = min(low, column[row]), max(high, column[row])
            score, cut = _best_cut(counts, sums, low, high, len(own), total, below, leaf_size)
            if score > best:
                best, feature[node], threshold[node] = score, columns[turn], cut
            tried += low < high
            if tried == tries:
                break
        if best - unsplit > least_gain + 1e-9:
            column, count = bins[feature[node]], 0
            for place, row in enumerate(own):
                own[place], own[count] = own[count], row
                count += column[row] <= threshold[node]
            runs[nodes, 0], runs[nodes + 1, 1] = runs[node, 0], runs[node, 1]
            runs[nodes, 1] = runs[nodes + 1, 0] = runs[node, 0] + count
            left[node], nodes = nodes, nodes + 2
        node += 1
    return feature[:nodes], threshold[:nodes], left[:nodes], left[:nodes] + np.int32(1), mean[:nodes]


@kernel(error_model="numpy", inline="always")
def _best_cut(
    counts: np.ndarray,
    sums: np.ndarray,
    low: int,
    high: int,
    rows: int,
    total: np.ndarray,
    below: np.ndarray,
    leaf_size: int,
) -> tuple[float, float]:
    """Return the largest sum of squares that a cut of a histogram explains, and that cut. The histogram is emptied."""
    best, cut, count, last, below[:] = 0.0, 0.0, 0.0, 0.0, 0
    for level in range(np.uint64(low), np.uint64(high + 1)):
        if not counts[level]:
            continue
        if leaf_size <= count <= rows - leaf_size:
            score = 0.0
            for part in range(np.uint64(len(total))):
                score += below[part] ** 2 / count + (total[part] - below[part]) ** 2 / (rows - count)
            if score > best:
                best, cut = score, (last + level) / 2
        for part in range(np.uint64(len(total))):
            below[part] += sums[level, part]
            sums[level, part] = 0
        count, last, counts[level] = count + counts[level], float(level), 0
    return best, cut
