"""Scores from the order of features within each patient, which no change of scale or depth can move."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from omics.core.blocks import spans
from omics.core.cohort import Scale
from omics.core.kernels import kernel
from omics.core.storage import State
from omics.errors import InputError
from omics.preprocessing.identifiers import match_features
from omics.preprocessing.layer import select_features
from omics.stats.ranks import doubled_ranks
from omics.survival.layers.scaler import Scaler, Scores

FEWEST_SHARED = 10
_PROFILED = 0.3  # The share of the ranks' variance that lies between features, where those have typical levels.
_FOLLOWS, _UNLIKE = 0.3, 0.1  # Correlations of a patient's ranks with those levels.


@dataclass(frozen=True)
class Ranks:
    """The features of each patient in order.

    Attributes
    ----------
    doubled
        Twice the rank from 0, so that the mean rank of a tie is whole; -1 where the value is unknown.
    is_signed
        Whether a patient's values lie on both sides of zero, as z-scores and log ratios do.
    """

    patients: pd.Index
    doubled: np.ndarray
    is_signed: np.ndarray

    @classmethod
    def of(cls, layer: pd.DataFrame, features: pd.Index) -> Self:
        """Rank these features of a layer among themselves."""
        values = layer.to_numpy(np.float32) if features.equals(layer.columns) else select_features(layer, features)
        doubled = doubled_ranks(values)
        return cls(layer.index, doubled, (values < 0).sum(axis=1) > 0.25 * (doubled >= 0).sum(axis=1))

    def take(self, patients: pd.Index) -> Self:
        """Return these patients' ranks."""
        if patients.equals(self.patients):
            return self
        rows = self.patients.get_indexer(patients)
        return type(self)(patients, self.doubled[rows], self.is_signed[rows])

    def fractions(self) -> np.ndarray:
        """Return each rank over one more than the patient's number of features, with NaN where it is unknown."""
        known = self.doubled >= 0
        return np.where(known, (self.doubled / 2 + 1) / (known.sum(axis=1, keepdims=True) + 1), np.nan)


def all_features(name: str, layers: dict[str, pd.DataFrame]) -> pd.Index:
    """Return every feature of these cohorts' layers once, under its name in the widest layer that has it."""
    widest, *others = sorted(layers, key=lambda cohort: -layers[cohort].shape[1])
    features = layers[widest].columns.astype(str)
    for cohort in others:
        own = layers[cohort].columns.astype(str)
        shared = match_features(features, own)
        if (count := (shared >= 0).sum()) < min(FEWEST_SHARED, len(own)):
            raise InputError(
                f"{cohort} shares {count} {name} features with the other cohorts: it has names like '{own[0]}', and "
                f"{widest} like '{features[0]}'. Name them alike, with a table under 'genes' in cohort.yaml."
            )
        features = features.append(own.delete(shared[shared >= 0]).difference(features, sort=False))
    return features


@dataclass(frozen=True, eq=False)
class RankScaler(Scaler):
    """Scores a feature by the normal quantile of its rank within the patient, less what its typical level explains.

    On another platform a patient follows the typical levels less closely. Were those simply subtracted, every abundant
    feature would seem low, so each patient gets a regression on them.

    A patient who has only some features shares out the quantiles that those features typically have, so that a panel
    of abundant genes stays abundant.

    Attributes
    ----------
    order
        The features from the typically lowest to the highest.
    emphasis
        The share of the training cohorts that have each feature.
    """

    features: pd.Index
    order: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    emphasis: np.ndarray

    @classmethod
    def fit(cls, features: pd.Index, cohorts: Sequence[Ranks]) -> Self:
        """Learn from each cohort's ranks. Cohorts of z-scores, which have no typical levels, give way to the others."""
        levels = [_mean_fractions(one.doubled) for one in cohorts]
        has_levels = np.array([12 * np.nanvar(level) > _PROFILED for level in levels])
        used = np.flatnonzero(has_levels if has_levels.any() else ~has_levels).tolist()
        order = np.argsort(np.nan_to_num(_aligned([levels[number] for number in used]), nan=0.5), kind="stable")
        zero, squares, counts = np.zeros((3, len(features)), np.float32)
        means = []
        for number in used:
            doubled, grid = cohorts[number].doubled, _grid(len(order))
            count, total, square = np.zeros((3, len(features)))
            for rows in spans(*doubled.shape):
                scores, known, _ = _normal_scores(doubled[rows], order, grid, zero, False)
                count += known.sum(axis=0, dtype=np.int32)
                total += scores.sum(axis=0)
                square += np.einsum("ij,ij->j", scores, scores)
            mean = total / np.maximum(count, 1)
            squares += square - count * mean**2
            counts += count
            means.append(np.where(count > 0, mean, np.nan))
        centre = pd.DataFrame(np.transpose(means)).mean(axis=1).fillna(0).to_numpy(np.float32)
        presence = np.isfinite(means).sum(axis=0).astype(np.float32)
        return cls(features, order, centre, np.sqrt(squares.clip(0) / np.maximum(counts, 1)), presence / presence.max())

    def scores(self, layer: pd.DataFrame, scale: Scale, ranks: Ranks | None = None) -> Scores:
        """Score each patient. ``ranks`` spares the sorting where it has been done."""
        ranks = Ranks.of(layer, self.features) if ranks is None else ranks.take(layer.index)
        values, known, agreement = _normal_scores(
            ranks.doubled, self.order, _grid(len(self.order)), self.centre, self._has_levels
        )
        is_centred = self._has_levels & ranks.is_signed & (agreement < _FOLLOWS)
        values[is_centred] *= self.spread  # Z-scores and log ratios are deviations already, all of one size.
        unlike = self._has_levels & ~is_centred & (agreement < _UNLIKE)
        return self._completed(Scores(layer.index, values, known, np.isfinite(agreement), unlike))

    @property
    def is_common(self) -> np.ndarray:
        """Whether each feature varies, and is among those that the most training cohorts have."""
        return super().is_common & (self.emphasis == 1)

    @cached_property
    def _has_levels(self) -> bool:
        return bool(self.centre.var() > _PROFILED)

    def to_state(self) -> State:
        """Return the fitted state as plain data: means over patients, and no patient's value."""
        arrays = {name: getattr(self, name) for name in ("order", "centre", "spread", "emphasis")}
        return {"features": self.features.to_numpy(str), **arrays}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted scaler."""
        is_order = np.array_equal(np.sort(state["order"]), np.arange(len(state["features"])))
        if not is_order or state["centre"].shape != state["order"].shape:  # Compiled code trusts these.
            raise ValueError("a layer's levels do not fit its features")
        return cls(**state | {"features": pd.Index(state["features"])})


def _grid(size: int) -> np.ndarray:
    return ndtri((np.arange(size) + 0.5) / size).astype(np.float32)


def _aligned(levels: list[np.ndarray]) -> np.ndarray:
    """Average cohorts' mean ranks, after matching each one's to those of the wider cohorts on the shared features."""
    matched: list[np.ndarray] = []
    for level in sorted(levels, key=lambda level: np.isnan(level).sum()):
        so_far = pd.DataFrame(np.transpose(matched or [level])).mean(axis=1).to_numpy()
        both = np.isfinite(level + so_far)
        matched.append(
            np.interp(level, np.sort(level[both]), np.sort(so_far[both])) if matched and both.any() else level
        )
    return pd.DataFrame(np.transpose(matched)).mean(axis=1).to_numpy()


@kernel(error_model="numpy")
def _mean_fractions(doubled: np.ndarray) -> np.ndarray:
    totals, counts = np.zeros(doubled.shape[1]), np.zeros(doubled.shape[1])
    for row in range(len(doubled)):
        known = 0
        for feature in range(len(totals)):
            known += doubled[row, feature] >= 0
        for feature in range(len(totals)):
            totals[feature] += (doubled[row, feature] + 1) * (0.5 / max(known, 1))
            counts[feature] += doubled[row, feature] >= 0
    return totals / counts


@kernel(error_model="numpy", fastmath={"reassoc", "nsz"})
def _normal_scores(
    doubled: np.ndarray, order: np.ndarray, grid: np.ndarray, centre: np.ndarray, regress: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return scores less their regression on ``centre``, where they are known, and their correlation with it.

    The regression is each patient's own, or else the identity. The correlation is NaN if all values are tied.
    """
    scores, known, agreement = np.empty(doubled.shape, np.float32), doubled >= 0, np.empty(len(doubled))
    by_rank, is_whole = np.zeros(2 * len(grid) + 1, np.float32), False  # From -1, which is unknown and scores zero.
    for row in range(len(doubled)):
        count = 0
        for feature in range(len(grid)):
            count += known[row, feature]
        if count < len(grid) or not is_whole:
            is_whole, rank = count == len(grid), 1
            for place in range(len(grid)):
                by_rank[rank], by_rank[rank - 1] = grid[place], (by_rank[rank - 2] + grid[place]) / 2
                rank += 2 * known[row, order[place]]
            by_rank[0] = 0
        for feature in range(len(grid)):
            scores[row, feature] = by_rank[np.uint32(doubled[row, feature] + 1)]
        x, y, xx, yy, xy = np.zeros(5)
        for feature in range(len(grid)):
            score, mean = scores[row, feature], centre[feature] if known[row, feature] else np.float32(0)
            x, y, xx, yy, xy = x + score, y + mean, xx + score * score, yy + mean * mean, xy + score * mean
        spread, levels, both = xx - x * x / count, yy - y * y / count + 1e-9, xy - x * y / count
        agreement[row] = both / np.sqrt(spread * levels) if spread > 1e-3 else np.nan
        slope = np.float32(both / levels if regress else 1.0)
        start = np.float32((x - slope * y) / count if regress else 0.0)
        for feature in range(len(grid)):
            scores[row, feature] -= start + slope * centre[feature] if known[row, feature] else np.float32(0)
    return scores, known, agreement
