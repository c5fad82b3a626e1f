"""Who votes on a patient's outcome: the nearest twins, or the voters of the paper's six designs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from omics.core.progress import track
from omics.synthesis.gower import distances, nearest
from omics.twins.network import Network

DESIGNS = {
    "A": "real patients of the community",
    "B": "all twins of the community",
    "C": "real patients and all twins",
    "D": "the closest twins, as many as there are real patients",
    "E": "real patients and the closest twins",
    "F": "real patients from outside the community",
}
_MOST_VOTERS = 1500
_CALIPER = 4
_BLOCK_CELLS = 16_000_000
_QUERIES = 4096


@dataclass(frozen=True, eq=False)
class Population:
    """Patients, real or synthetic, as points with 0/1 outcomes."""

    points: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class Electorate:
    """A population that votes with weights that fall with distance.

    Attributes
    ----------
    eligible
        Positions of those who may vote.
    share
        The share of them that votes on one patient, up to 1,500 voters.
    by_risk
        Whether the points end in a risk score. Voters then come from four times as many who are nearest in risk.
    """

    population: Population
    eligible: np.ndarray
    weights: np.ndarray
    share: float
    by_risk: bool

    def voters(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the positions, distances and weights of each query's voters, nearest first."""
        points, size = self.population.points, len(self.eligible)
        count = min(int(np.clip(self.share * size, 5, _MOST_VOTERS)), size)
        among, windows = self.eligible, None
        if self.by_risk:
            among, risks = self._by_risk
            width = min(_CALIPER * count, size)
            low, high = (risks.searchsorted(queries[:, -1], side) for side in ("left", "right"))
            starts = np.clip((low + high - width) // 2, 0, size - width)
            windows = np.column_stack([starts, starts + width])
        positions, lengths = nearest(queries, points, count, self.weights, among=among, windows=windows)
        return positions, lengths, 1 - (lengths / (1.001 * lengths[:, -1:] + 1e-9)) ** 2

    def vote(self, queries: np.ndarray) -> np.ndarray:
        """Return the weighted share of each query's voters who had the outcome. One more vote is the average."""
        shares, average = np.empty(len(queries)), self.population.y.mean()
        order = np.argsort(queries[:, -1])
        for start in range(0, len(order), _QUERIES):
            rows = order[start : start + _QUERIES]
            positions, _, weights = self.voters(queries[rows])
            ayes = (weights * self.population.y[positions]).sum(axis=1, dtype=float)
            shares[rows] = (ayes + average) / (weights.sum(axis=1, dtype=float) + 1)
        return shares

    @cached_property
    def _by_risk(self) -> tuple[np.ndarray, np.ndarray]:
        among = self.eligible[np.argsort(self.population.points[self.eligible, -1], kind="stable")]
        return among, self.population.points[among, -1]


def select_twins(network: Network, real: np.ndarray, synthetic: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the positions of the synthetic patients who lie within the radius of some community."""
    outside, order, done = np.arange(len(synthetic)), np.argsort(-network.radii), 0
    remaining = synthetic
    while done < len(order) and len(outside):
        block = order[done : done + max(_BLOCK_CELLS // len(outside), 64)]
        beyond = (distances(real[network.centres[block]], remaining, weights) > network.radii[block, None]).all(axis=0)
        outside, remaining, done = outside[beyond], remaining[beyond], done + len(block)
    return np.setdiff1d(np.arange(len(synthetic)), outside, assume_unique=True)


def design_votes(
    network: Network,
    real: Population,
    synthetic: Population,
    weights: np.ndarray,
    queries: np.ndarray | None = None,
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """Return each query's ``community``, and the share of its voters with the outcome under designs A to F.

    A query joins the community of its nearest member. Without queries, the network's own patients are scored, each
    left out of the vote, as in the paper. A share is NaN where there is no community or no voter.
    """
    own = queries is None
    targets = real.points if queries is None else queries
    homes = network.community if own else assign(network, real.points, targets, weights)
    shares, rng = np.full((len(targets), len(DESIGNS)), np.nan), np.random.default_rng(seed)
    rows_of = pd.Series(homes).groupby(homes).indices
    wanted = np.array([community for community in rows_of if community >= 0], dtype=int)
    found = _twins_of(network, wanted, real.points, synthetic.points, weights)
    for community, twins in track(found, "Polling communities", len(wanted)):
        rows, members = rows_of[community], network.members[community]
        voters = len(members) - own
        real_ayes = real.y[members].sum() - (real.y[rows] if own else np.zeros(len(rows)))
        twin_ayes = np.full(len(rows), synthetic.y[twins].sum())
        closest = min(voters, len(twins))
        close_ayes = _ayes_of_nearest(targets[rows], synthetic, closest, weights, twins)
        strangers = len(real.y) - len(members)
        drawn, stranger_ayes = min(voters, strangers), int(real.y.sum() - real.y[members].sum())
        random_ayes = rng.hypergeometric(stranger_ayes, strangers - stranger_ayes, drawn, len(rows))
        ayes = [real_ayes, twin_ayes, real_ayes + twin_ayes, close_ayes, real_ayes + close_ayes, random_ayes]
        counts = np.array([voters, len(twins), voters + len(twins), closest, voters + closest, drawn])
        shares[rows] = np.column_stack(ayes) / np.where(counts > 0, counts, np.nan)
    return pd.DataFrame(shares, columns=list(DESIGNS)).assign(community=homes)


def assign(network: Network, real: np.ndarray, queries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the community of the member nearest to each query, or -1 if the network has no community."""
    if not len(network):
        return np.full(len(queries), -1)
    positions, _ = nearest(queries, real, 1, weights, among=np.flatnonzero(network.community >= 0))
    return network.community[positions[:, 0]]


def _twins_of(
    network: Network, communities: np.ndarray, real: np.ndarray, synthetic: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each community with the positions of the synthetic patients within its radius."""
    step = max(_BLOCK_CELLS // max(len(synthetic), 1), 64)
    for start in range(0, len(communities), step):
        block = communities[start : start + step]
        for community, lengths in zip(block, distances(real[network.centres[block]], synthetic, weights), strict=True):
            yield community, np.flatnonzero(lengths <= network.radii[community])


def _ayes_of_nearest(
    queries: np.ndarray, population: Population, count: int, weights: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Count the outcomes among each query's nearest. Identical queries, which may be thousands, are searched once."""
    distinct, copy_of = np.unique(np.nan_to_num(queries, nan=np.inf), axis=0, return_inverse=True)
    distinct[np.isinf(distinct)] = np.nan
    positions, _ = nearest(distinct, population.points, count, weights, among=among)
    return population.y[positions].sum(axis=1)[copy_of]
