"""Corrects a profile for GC content, and cuts each chromosome arm into segments of one copy number.

Depth ratio and allelic imbalance share their breakpoints, which minimise a penalised sum of squares, as in the
allele-specific piecewise constant fit of Nilsen et al. (BMC Genomics 2012).
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

_PENALTY = 5.0  # Of a breakpoint, in squared standard deviations, times the log of the markers on its arm.
_MIN_MARKERS = 4
_MOST_MARKERS_AN_ARM = 2500
_NARROWEST_MARKER = 500
_CLIP = 3.0
_GC_DEGREE = 3
_GC_BLOCK = 200  # Neighbouring rows, taken to share a copy number.


def correct_gc(profile: pd.DataFrame, arm: np.ndarray) -> np.ndarray:
    """Return the depth ratios without their trend in GC content, scaled to a mean of 1.

    The trend is learnt within blocks of neighbouring rows. Over the whole genome, it would absorb part of any gain
    or loss of a chromosome that is rich in GC.
    """
    ratio, gc, depth = (profile[name].to_numpy(float) for name in ("ratio", "gc", "normal_depth"))
    weight = _saturate(depth) * (ratio > 0)
    block = _number_runs(arm, np.arange(len(arm)) // _GC_BLOCK)
    gc = (gc.clip(*np.quantile(gc, [0.005, 0.995])) - gc.mean()) / 10

    def centred(values: np.ndarray) -> np.ndarray:
        return (values - _means(block, values, weight)[block]) * np.sqrt(weight)

    terms = np.array([centred(gc**power) for power in range(1, _GC_DEGREE + 1)])
    ridge = np.eye(_GC_DEGREE) * 1e-3 * weight.sum() + 1e-9 * np.eye(_GC_DEGREE)
    slopes = np.linalg.solve(terms @ terms.T + ridge, terms @ centred(np.log(ratio.clip(1e-3))).clip(-1.5, 1.5))
    corrected = ratio * np.exp(-np.polyval([*slopes[::-1], 0], gc))
    return corrected / max(np.average(corrected, weights=_saturate(depth)), 1e-9)


def segment(profile: pd.DataFrame, arm: np.ndarray, ratio: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the segments of an ordered profile, and each row's segment. ``arm`` numbers the rows' arms, from 0."""
    position, depth, reads = (profile[name].to_numpy(float) for name in ("pos", "normal_depth", "reads"))
    marker = _group_rows(position, arm)
    marker_arm = arm[_firsts(marker)]
    # Rows of one marker share reads, and deep ones are limited by other noise than counting.
    weights = [_saturate(np.bincount(marker, depth)), np.bincount(marker, _saturate(reads))]
    imbalance = abs(profile["minor_reads"].to_numpy() / reads.clip(1) - 0.5)
    # The square root gives counts the same variance at every copy number.
    tracks = [np.sqrt(_means(marker, ratio, depth)), _means(marker, imbalance, _saturate(reads))]
    tracks, precisions = np.array([_steady(*pair) for pair in zip(tracks, weights, strict=True)]).swapaxes(0, 1)
    starts = np.zeros(len(marker_arm), int)
    for rows in np.split(np.arange(len(marker_arm)), _firsts(marker_arm)[1:]):
        starts[rows[_best_starts(tracks[:, rows], precisions[:, rows])]] = 1
    of_marker = starts.cumsum() - 1
    of_row, level = of_marker[marker], tracks[0] ** 2
    mean, markers = _means(of_marker, level, weights[0]), np.bincount(of_marker)
    error = 2 * np.sqrt(mean.clip(0.05) / np.bincount(of_marker, precisions[0]))
    first = _firsts(of_row)
    columns = {
        "chrom": profile["chrom"].to_numpy()[first],
        "first": position[first].astype(int),
        "last": position[np.append(first[1:], len(position)) - 1].astype(int),
        "ratio": mean,
        "ratio_error": error,
        "markers": markers,
        "hets": np.bincount(of_row, reads > 0).astype(int),
    }
    return pd.DataFrame(columns), of_row


def _group_rows(position: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Return each row's marker: a run of close rows. Markers widen as needed to bound their number on an arm."""
    first = _firsts(arm)
    span = position[np.append(first[1:], len(arm)) - 1] - position[first]
    return _number_runs(arm, position // (span / _MOST_MARKERS_AN_ARM).clip(_NARROWEST_MARKER)[arm])


def _steady(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pull outliers towards their running median. Returns the values, and their precisions."""
    seen = weights > 0
    if seen.sum() < 2:
        return values, weights
    known, scale = values[seen], weights[seen] ** -0.5
    steps = np.diff(known) / np.hypot(scale[1:], scale[:-1])
    noise = max(np.quantile(abs(steps), 0.68), 1e-3)
    trend = np.median(sliding_window_view(np.pad(known, _MIN_MARKERS - 1, "reflect"), 2 * _MIN_MARKERS - 1), axis=1)
    steadied = values.copy()
    steadied[seen] = known.clip(trend - _CLIP * noise * scale, trend + _CLIP * noise * scale)
    return steadied, weights / noise**2


def _best_starts(tracks: np.ndarray, precisions: np.ndarray) -> list[int]:
    """Return the first marker of each segment in the best partition, by dynamic programming."""
    count = tracks.shape[1]
    sums, weights = (np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))) for values in (tracks * precisions, precisions))
    weights += np.arange(count + 1) * 1e-3  # Keeps a stretch without heterozygous sites from dividing by 0.
    gain, previous = np.full(count + 1, -np.inf), np.zeros(count + 1, int)
    gain[0], penalty = 0, _PENALTY * np.log(max(count, 50))
    for end in range(_MIN_MARKERS, count + 1):
        last = end - _MIN_MARKERS + 1
        explained = (sums[:, end, None] - sums[:, :last]) ** 2 / (weights[:, end, None] - weights[:, :last])
        options = gain[:last] + explained[0] + explained[1]
        previous[end] = start = options.argmax()
        gain[end] = options[start] - penalty
    starts = [previous[count]]
    while starts[-1]:
        starts.append(previous[starts[-1]])
    return starts


def _saturate(depth: np.ndarray) -> np.ndarray:
    """Turn depths into weights, which level off above the usual depth."""
    return depth / (depth + np.median(depth[depth > 0])) if depth.any() else depth


def _means(group: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(group, values * weights) / np.bincount(group, weights).clip(1e-12)


def _number_runs(*keys: np.ndarray) -> np.ndarray:
    return np.append(0, np.any([np.diff(key) != 0 for key in keys], axis=0).cumsum())


def _firsts(group: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(group, prepend=-1))
