"""The network of similar patients, and its communities."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeWarning, curve_fit
from scipy.special import expit

from omics.core.extras import require
from omics.synthesis.gower import distances, nearest_others
from omics.synthesis.schema import row_keys

LARGE = 10
"""The fewest patients in a community that counts."""
_CURVE_PATIENTS = 1000
_MEDOID_REFERENCES = 500


@dataclass(frozen=True, eq=False)
class Network:
    """Patients joined when they are closer than a threshold, in communities of at least `LARGE`.

    Attributes
    ----------
    threshold
        The inflection of the sigmoid fitted to the number of edges against the distance.
    edges
        The number of pairs of distinct patients that are joined.
    resolution
        The Louvain resolution that gave the most large communities.
    community
        Each patient's community, from 0 for the largest; -1 for a patient in no large one.
    members
        The positions of each community's patients.
    centres, radii
        Each community's central patient, and the distance from there to its farthest member.
    """

    threshold: float
    edges: int
    resolution: float
    community: np.ndarray
    members: list[np.ndarray]
    centres: np.ndarray
    radii: np.ndarray

    def __len__(self) -> int:
        return len(self.members)


def build_network(points: np.ndarray, weights: np.ndarray, *, neighbours: int = 20, seed: int = 0) -> Network:
    """Join patients and find their communities. Identical patients are one node, so they are never parted.

    About half of all pairs lie within the threshold. To keep memory linear, each patient keeps only the edges to the
    nearest ``neighbours`` of them.
    """
    rng = np.random.default_rng(seed)
    threshold = sigmoid_threshold(points[rng.permutation(len(points))[:_CURVE_PATIENTS]], weights)
    _, first, node, copies = np.unique(row_keys(points), return_index=True, return_inverse=True, return_counts=True)
    graph = _graph(points[first], copies, weights, threshold, neighbours)
    resolution, labels = _communities(graph, copies) if graph.nnz else (1.0, np.arange(len(first)))
    sizes = np.bincount(labels[node])
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    community = np.where(sizes >= LARGE, rank, -1)[labels[node]]
    members = np.split(np.argsort(community, kind="stable"), np.bincount(community + 1).cumsum())[1:-1]
    centres = np.array([_medoid(points, rows, weights) for rows in members], dtype=int)
    radii = [distances(points[[at]], points[rows], weights).max() for at, rows in zip(centres, members, strict=True)]
    edges = sparse.triu(graph, 1).nnz
    return Network(threshold, edges, resolution, community, members, centres, np.array(radii, np.float32))


def sigmoid_threshold(points: np.ndarray, weights: np.ndarray) -> float:
    """Return the inflection of a logistic curve through the edge counts; the median distance if none fits."""
    pairs = np.sort(distances(points, points, weights)[np.triu_indices(len(points), 1)])
    if not len(pairs) or pairs[0] == pairs[-1]:
        return float(pairs.max(initial=0))
    grid, median = np.linspace(pairs[0], pairs[-1], 100, dtype=float), float(pairs[len(pairs) // 2])
    shares = pairs.searchsorted(grid.astype(np.float32), "right") / len(pairs)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", OptimizeWarning)
            (_, _, middle), _ = curve_fit(
                lambda x, top, slope, middle: top * expit(slope * (x - middle)),
                grid,
                shares,
                p0=(1, 1.7 / pairs.std(), median),
            )
    except RuntimeError:
        return median
    return float(middle) if grid[0] < middle < grid[-1] else median


def _graph(
    points: np.ndarray, copies: np.ndarray, weights: np.ndarray, threshold: float, count: int
) -> sparse.csr_matrix:
    """Return similarities that fall from 1 to 0 at the threshold, summed over the copies of each patient."""
    others, lengths = nearest_others(points, count, weights)
    rows, places = np.nonzero(lengths <= threshold)
    columns = others[rows, places]
    similarity = np.maximum(1 - lengths[rows, places] / max(threshold, 1e-12), 1e-3) * copies[rows] * copies[columns]
    graph = sparse.csr_matrix((similarity, (rows, columns)), shape=(len(points), len(points)))
    return sparse.csr_matrix(graph.maximum(graph.T) + sparse.diags(copies * (copies - 1.0)))


def _communities(graph: sparse.csr_matrix, copies: np.ndarray) -> tuple[float, np.ndarray]:
    """Search the resolution, in doublings and then in finer steps, for the most large communities."""
    louvain = require("sknetwork.clustering", "twins").Louvain
    start = graph.shape[0] ** 2 / graph.nnz

    @cache
    def partition(octave: float) -> tuple[int, int, np.ndarray]:
        model = louvain(start * 2**octave, modularity="newman", return_probs=False, return_aggregate=False)
        labels = model.fit_predict(graph)
        sizes = np.bincount(labels, copies)
        return int((sizes >= LARGE).sum()), int(sizes[sizes >= LARGE].sum()), labels

    best = 0.0
    while not partition(best)[0] and start * 2**best > 0.1:
        best -= 1
    for step in (1, 0.5, 0.25):
        for direction in (step, -step):
            while partition(best + direction)[:2] > partition(best)[:2]:
                best += direction
    return start * 2**best, partition(best)[2]


def _medoid(points: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> int:
    references = rows[:: -(-len(rows) // _MEDOID_REFERENCES)]
    return int(rows[distances(points[rows], points[references], weights).sum(axis=1).argmin()])
