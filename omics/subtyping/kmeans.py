"""Many K-means runs at once, and splits that do more than isolate outliers."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from omics.core.blocks import spans
from omics.core.kernels import kernel
from omics.errors import InputError

MAX_SUBTYPES = 6
"""The most subtypes that are tried when their number is chosen from the data."""

KMeans = Callable[..., np.ndarray]
"""Another engine's K-means: ``kmeans(points, k, seed=seed)`` returns labels from 0 to k - 1."""

_RESTARTS = 60
_ITERATIONS = 50
_TRIMS = 5
_WIDTH_OF_A_GROUP = 0.01  # A further group must add this much, since widths barely differ in a continuum.


class NoSplitError(InputError):
    """Every split into this many groups only isolates a few patients."""


@dataclass(frozen=True)
class Split:
    """Centres (groups by dimensions), each patient's group, and the patients who shaped the centres."""

    centres: np.ndarray
    labels: np.ndarray
    core: np.ndarray


def smallest_allowed(patients: int, k: int) -> int:
    """Return the fewest patients that a subtype may have: 10% of them, less beyond four subtypes, and at least 3."""
    return max(3, math.ceil(patients * min(0.1, 0.4 / k)))


def costs(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return squared distances, centres by points, less each point's squared length. Leading axes broadcast."""
    return (centres**2).sum(-1, keepdims=True) - 2 * centres @ points.swapaxes(-1, -2)


def group_means(points: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Return the mean point of each group. Leading axes broadcast."""
    members = labels == np.arange(k)[:, None]
    return (members / members.sum(1, keepdims=True).clip(1)).astype(points.dtype) @ points


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the nearest centre of each point. Leading axes broadcast."""
    return costs(points, centres).argmin(-2)


def refine(points: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Run Lloyd's algorithm from each set of centres, with a weight for each point. Leading axes broadcast."""
    moved = np.array(centres, np.float32, order="C")
    each = np.array(np.broadcast_to(weights, (*centres.shape[:-2], len(points))), np.float32, order="C")
    _lloyd(
        np.array(points.T, np.float32, order="C"), moved.reshape(-1, *centres.shape[-2:]), each.reshape(-1, len(points))
    )
    return moved


@kernel(fastmath={"contract", "nsz"})
def _lloyd(coordinates: np.ndarray, runs: np.ndarray, weights: np.ndarray) -> None:
    """Move each run's centres in place. Only the points that change their group are summed anew."""
    (dimensions, count), k = coordinates.shape, runs.shape[1]
    distance, least, closest = np.empty(count, np.float32), np.empty(count, np.float32), np.zeros(count, np.int32)
    for run in range(len(runs)):
        labels, sums, sizes = np.full(count, k, np.int32), np.zeros((k + 1, dimensions)), np.zeros(k + 1)
        for _ in range(_ITERATIONS):
            least[:] = np.inf
            for group in range(k):
                distance[:] = 0
                for axis in range(dimensions):
                    centre = runs[run, group, axis]
                    for point in range(count):
                        distance[point] += (coordinates[axis, point] - centre) ** 2
                for point in range(count):
                    closest[point] = group if distance[point] < least[point] else closest[point]
                    least[point] = min(distance[point], least[point])
            moves = 0
            for point in range(count):
                old, new, weight = labels[point], closest[point], weights[run, point]
                if old != new and weight:
                    labels[point], moves = new, moves + 1
                    sizes[old] -= weight
                    sizes[new] += weight
                    for axis in range(dimensions):
                        sums[old, axis] -= weight * coordinates[axis, point]
                        sums[new, axis] += weight * coordinates[axis, point]
            if not moves:
                break
            for group in range(k):
                for axis in range(dimensions if sizes[group] else 0):
                    runs[run, group, axis] = sums[group, axis] / sizes[group]


def kmeans(points: np.ndarray, k: int, engine: KMeans | None = None, restarts: int = _RESTARTS) -> np.ndarray:
    """Return the centres of the best of many runs from k-means++ starts, which depend on the points alone."""
    if engine is not None:
        return group_means(points, np.asarray(engine(points, k, seed=0)), k)
    rng, restarts = np.random.default_rng(0), min(restarts, 5 * k * points.shape[1])
    points = points.astype(np.float32)
    lengths = (points**2).sum(1)
    centres = points[rng.integers(len(points), size=(restarts, 1))]
    for _ in range(1, k):
        reach = (costs(points, centres).min(1) + lengths).clip(0).cumsum(1)
        drawn = (reach < rng.random((restarts, 1)) * reach[:, -1:]).sum(1)
        centres = np.concatenate([centres, points[drawn, None]], axis=1)
    centres = refine(points, centres, np.ones(len(points), np.float32))
    return centres[costs(points, centres).min(1).sum(1).argmin()]


def plain_split(points: np.ndarray, k: int, engine: KMeans | None = None) -> Split:
    """Split points by K-means, whatever the sizes of the groups."""
    centres = kmeans(points, k, engine)
    return Split(centres, nearest(points, centres), np.ones(len(points), bool))


def split(points: np.ndarray, k: int, engine: KMeans | None = None, restarts: int = _RESTARTS) -> Split:
    """Split points into k groups of an allowed size, or raise `NoSplitError`.

    Where K-means spends a group on a few outliers, they lose their say and join the nearest of the new groups.
    """
    core, least = np.ones(len(points), bool), smallest_allowed(len(points), k)
    for _ in range(_TRIMS):
        if core.sum() < max(0.75 * len(points), k * least):
            break
        centres = kmeans(points[core], k, engine, restarts)
        labels = nearest(points, centres)
        small = np.bincount(labels[core], minlength=k) < least
        if not small.any():
            return Split(centres, labels, core)
        core &= ~small[labels]
    raise NoSplitError(
        f"These {len(points)} patients do not fall into {k} subtypes of at least {least} each: every split only "
        "isolates a few. Ask for fewer subtypes, or let the data choose their number."
    )


def best_split(points: np.ndarray, engine: KMeans | None = None) -> tuple[Split, dict[int, float]]:
    """Return the allowed split of widest mean silhouette, outliers aside, and the width of each number of groups."""
    splits = {}
    for k in range(2, np.clip(len(points) // 10, 2, MAX_SUBTYPES) + 1):
        with suppress(NoSplitError):
            splits[k] = split(points, k, engine, _RESTARTS // 3)
    widths = dict(zip(splits, silhouettes(points, [*splits.values()]), strict=True)) if splits else {}
    return (
        splits[max(widths, key=lambda k: widths[k] - _WIDTH_OF_A_GROUP * k)] if widths else split(points, 1)
    ), widths


def silhouettes(points: np.ndarray, splits: Sequence[Split]) -> list[float]:
    """Return the mean silhouette width of each split's core. The distances are computed once for all."""
    members = [np.eye(len(one.centres))[one.labels] * one.core[:, None] for one in splits]
    joined, lengths = np.hstack(members), np.square(points).sum(1)
    parts = (costs(points, points[rows]) + lengths for rows in spans(len(points), len(points)))
    totals = np.vstack([np.sqrt(np.abs(part, out=part), out=part) @ joined for part in parts])
    widths = []
    for own, sums in zip(members, np.hsplit(totals, np.cumsum([own.shape[1] for own in members])[:-1]), strict=True):
        means = (sums / (own.sum(0) - own))[own.any(1)]
        is_own = own[own.any(1)] > 0
        within, between = means[is_own], np.where(is_own, np.inf, means).min(1)
        widths.append(float(np.mean((between - within) / np.maximum(within, between))))
    return widths
