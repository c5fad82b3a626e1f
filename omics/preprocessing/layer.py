"""Puts an omics layer of any scale on one footing, with everything learnt from the training patients alone."""

import copy
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from omics.core.blocks import spans
from omics.core.cohort import Scale
from omics.core.kernels import kernel
from omics.core.storage import State
from omics.errors import InputError
from omics.preprocessing.depth import SEQUENCED_LAYERS, depths, typical_counts, working_scale
from omics.preprocessing.identifiers import match_features
from omics.preprocessing.scales import LARGEST_LOG

MAX_MISSING = 0.2
"""A feature that more than this share of the training patients lack is not used."""
MIN_FEATURE_SHARE = 0.5
"""A new cohort's layer is used if it has at least this share of the model's features."""
MIN_PATIENTS_TO_ADAPT = 20

_KNOTS = 64
_LEVELS = (np.arange(_KNOTS) + 0.5) / _KNOTS
_SCORES = ndtri(np.linspace(_LEVELS[0], _LEVELS[-1], 2 * _KNOTS - 1))  # At each knot, and half way to the next.
_PATIENTS_IN_BLOCK = 5
_PATIENT_BLOCK = 64
_CONVERTIBLE_TO = {"beta": ("beta", "mvalue"), "counts": ("counts",)}


class ScaleMismatchError(InputError):
    """New values are not on the scale that the model was trained on."""


class LayerNormalizer:
    """Selects a layer's most variable features and turns each into a centred score.

    Counts in any form are first divided by the sample's depth (its median ratio to the typical training patient).
    A value's score is the normal quantile of its rank among the training patients, so that outliers have bounded
    weight, and a missing value scores zero. Each patient is transformed without reference to the others.

    Parameters
    ----------
    name
        The layer's name, for messages.
    max_features
        How many features to keep, by variance on the `working_scale`.
    ranks
        If false, the score is the value itself, held within the training range, so that features keep their spread.

    Attributes
    ----------
    features_, spread_
        The names of the kept features, and their standard deviations on the working scale.
    """

    def __init__(self, name: str = "layer", max_features: int = 5000, *, ranks: bool = True) -> None:
        self.name = name
        self.max_features = max_features
        self.ranks = ranks
        self.gain_ = 1.0

    def fit(self, layer: pd.DataFrame, scale: Scale) -> Self:
        """Learn the features and their distributions from a table of patients by features."""
        self.fit_transform(layer, scale)
        return self

    def fit_transform(self, layer: pd.DataFrame, scale: Scale) -> np.ndarray:
        """Learn from a layer, and return its scores."""
        self._learn_depth(layer, scale)
        values, depth = layer.to_numpy(np.float32), self._depth(layer, scale)
        blocks = (values[:, columns] for columns in spans(*values.T.shape))
        spread = np.concatenate([_spread(working_scale(block, scale, depth)) for block in blocks])
        kept = np.sort(np.argsort(-spread, kind="stable")[: min(self.max_features, int((spread > 0).sum()))])
        self.features_, self.spread_ = layer.columns[kept].astype(str), spread[kept]
        scores = np.empty((len(values), len(kept)), np.float32, order="F")
        for columns in spans(*scores.T.shape):
            scores[:, columns] = working_scale(_columns(values, kept[columns]), scale, depth)
        return self._learn_distributions(scores)

    def transform(self, layer: pd.DataFrame, scale: Scale) -> np.ndarray:
        """Return the scores, float32 with shape (patients, features). Features that the layer lacks score zero."""
        scores = self._scores(self._working_values(layer, scale), self.knots_)
        return _centred(scores, self.centre_)

    def _scores(self, values: np.ndarray, knots: np.ndarray) -> np.ndarray:
        if self.ranks:
            return _normal_scores(values, knots, _SCORES)
        return np.minimum(np.maximum(values, knots[:, 0]), knots[:, -1]) * np.float32(self.gain_)

    def coverage(self, layer: pd.DataFrame) -> float:
        """Return the share of the kept features that this layer has."""
        return float(np.mean(match_features(self.features_, layer.columns) >= 0)) if len(self.features_) else 0.0

    def check_scale(self, layer: pd.DataFrame, scale: Scale) -> None:
        """Raise `ScaleMismatchError` unless a new cohort's values look like those of the training patients."""
        values = self._working_values(layer, scale)
        share = self._share_outside(values)
        if np.median(share) > (0.5 if len(share) < 5 else 0.3):
            cause = f"{np.median(share):.0%} of a typical patient's lie outside the training range"
        elif self.scale_ not in _CONVERTIBLE_TO.get(scale, (self.scale_,)):
            cause = "the one cannot be converted to the other"
        elif scale != "beta" and self.scale_ in ("beta", "mvalue") and self._fit_z_scores_better(values):
            cause = "they are likelier to be z-scores than M-values. Beta values leave no such doubt"
        elif (scale, self.scale_) == ("mvalue", "zscore") and np.median(_spread(values.T)) > 1.5 * self.knots_.std():
            cause = "they spread as M-values do. If they are z-scores, declare that scale in cohort.yaml"
        else:
            return
        raise ScaleMismatchError(
            f"The {self.name} values ({scale} scale) are unlike those that the model was trained on "
            f"({self.scale_} scale): {cause}."
        )

    def share_outside(self, layer: pd.DataFrame, scale: Scale) -> np.ndarray:
        """Return the share of each patient's values that lie outside the training range."""
        return self._share_outside(self._working_values(layer, scale))

    def _share_outside(self, values: np.ndarray) -> np.ndarray:
        outside = (values < self.knots_[:, 0]) | (values > self.knots_[:, -1])
        return outside.sum(axis=1) / np.maximum(np.isfinite(values).sum(axis=1), 1)

    def _fit_z_scores_better(self, values: np.ndarray) -> bool:
        """Tell z-scores from M-values, which have the same range, by the likelihood of each for a typical patient."""
        new, known = (logit(beta.clip(1e-3, 1 - 1e-3)) / np.log(2) for beta in (values, self.knots_))
        spread = known.std(axis=1).clip(0.1)
        gain = (np.square((new - known.mean(axis=1)) / spread) - np.square(new)) / 2 + np.log(spread)
        # M-values of a subtype that lies near zero can gain 0.6. After beta values, the scale is known to have changed.
        return bool(pd.DataFrame(gain).mean(axis=1).median() > (0.1 if self.scale_ == "beta" else 0.75))

    def adapted(self, layer: pd.DataFrame, scale: Scale) -> Self:
        """Return a copy that scores the same features within another cohort, whatever its platform or scale."""
        if len(layer) < MIN_PATIENTS_TO_ADAPT:
            raise InputError(
                f"Adapting to a cohort's {self.name} scale needs {MIN_PATIENTS_TO_ADAPT} patients, and it has "
                f"{len(layer)}. Process these samples as the training samples were."
            )
        other = copy.copy(self)
        other._learn_depth(layer, scale)
        values = other._working_values(layer, scale)
        spread = _spread(values)
        other.gain_ = float(np.linalg.norm(self.spread_[spread > 0]) / max(np.linalg.norm(spread), 1e-12))
        other._learn_distributions(values)
        return other

    def subset(self, kept: np.ndarray) -> Self:
        """Return a copy for some of the features."""
        other = copy.copy(self)
        vars(other).update({name: vars(self)[name][kept] for name in ("features_", "spread_", "knots_", "centre_")})
        return other

    def to_state(self) -> State:
        """Return the fitted state as plain data. It holds each feature's smoothed quantiles, and no patient's value."""
        return {
            "name": self.name,
            "max_features": self.max_features,
            "ranks": self.ranks,
            "gain": self.gain_,
            "scale": self.scale_,
            "features": self.features_.to_numpy(str),
            "spread": self.spread_,
            "knots": self.knots_,
            "centre": self.centre_,
            "reference_features": self.reference_.index.to_numpy(str),
            "reference": self.reference_.to_numpy(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted normalizer."""
        self = cls(state["name"], state["max_features"], ranks=state.get("ranks", True))
        self.gain_ = state.get("gain", 1.0)
        self.scale_, self.features_, self.spread_ = state["scale"], pd.Index(state["features"]), state["spread"]
        self.knots_, self.centre_ = np.ascontiguousarray(state["knots"], np.float32), state["centre"]
        if (self.knots_.shape, self.centre_.shape) != ((len(self.features_), _KNOTS), self.features_.shape):
            raise ValueError(f"the quantiles of {self.name} do not fit its features")  # Compiled code trusts these.
        self.reference_ = pd.Series(state["reference"], index=state["reference_features"])
        return self

    def _learn_depth(self, layer: pd.DataFrame, scale: Scale) -> None:
        self.scale_ = scale
        self.reference_ = typical_counts(layer, scale, sequenced=self.name in SEQUENCED_LAYERS).rename(index=str)

    def _depth(self, layer: pd.DataFrame, scale: Scale) -> np.ndarray | None:
        if self.reference_.empty or scale not in ("counts", "linear", self.scale_):
            return None
        return depths(select_features(layer, self.reference_.index), scale, self.reference_)

    def _working_values(self, layer: pd.DataFrame, scale: Scale) -> np.ndarray:
        alike = {scale, self.scale_} <= {"log", "zscore", "mvalue"}
        if alike or self.scale_ == "other" or (scale == "log" and self._may_look_log(len(layer))):
            scale = self.scale_  # A few patients are too few to tell these apart, so the training scale is presumed.
        return working_scale(select_features(layer, self.features_), scale, self._depth(layer, scale))

    def _may_look_log(self, patients: int) -> bool:
        """Tell whether large linear values were so few in training that this many patients may have none."""
        return self.scale_ == "linear" and patients * (self.knots_ > np.log2(LARGEST_LOG + 1)).sum() / _KNOTS < 5

    def _learn_distributions(self, values: np.ndarray) -> np.ndarray:
        """Learn the quantiles, and turn the values into their scores, in place."""
        blocks = spans(*values.T.shape)
        self.knots_ = smooth_knots(np.vstack([_quantiles(values[:, columns]) for columns in blocks]), len(values))
        self.centre_ = np.empty(len(self.knots_), np.float32)
        for columns in blocks:
            scores = self._scores(values[:, columns], self.knots_[columns])
            known = np.isfinite(scores)
            self.centre_[columns] = np.where(known, scores, 0).sum(axis=0) / known.sum(axis=0, dtype=np.int32).clip(1)
            values[:, columns] = _centred(scores, self.centre_[columns])
        return values


def _centred(scores: np.ndarray, centre: np.ndarray) -> np.ndarray:
    scores -= centre
    scores[np.isnan(scores)] = 0
    return scores


def _quantiles(values: np.ndarray) -> np.ndarray:
    ordered = np.array(values.T, order="C")
    ordered.sort(axis=1)
    return _interpolated(ordered, _LEVELS)


@kernel()
def _interpolated(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the quantiles of sorted rows, whose unknown values come last."""
    quantiles = np.empty((len(ordered), len(levels)))
    for row in range(len(ordered)):
        last = ordered.shape[1] - 1
        while last > 0 and not ordered[row, last] < np.inf:
            last -= 1
        for knot in range(len(levels)):
            position = last * levels[knot]
            below, above = ordered[row, int(position)], ordered[row, min(int(position) + 1, last)]
            quantiles[row, knot] = below + (above - below) * (position - int(position))
    return quantiles


def smooth_knots(quantiles: np.ndarray, patients: int) -> np.ndarray:
    """Redraw each feature's quantiles through the means of a few blocks, so that none is a patient's value."""
    blocks = np.array_split(np.arange(_KNOTS), np.clip(patients // _PATIENTS_IN_BLOCK, 2, _KNOTS // 2))
    means = np.array([np.isin(np.arange(_KNOTS), block) / len(block) for block in blocks])
    at, wanted = means @ ndtri(_LEVELS), ndtri(_LEVELS)
    left = (np.searchsorted(at, wanted) - 1).clip(0, len(at) - 2)  # The outer knots continue the outer lines.
    smoother = means[left].T + (means[left + 1] - means[left]).T * (wanted - at[left]) / (at[left + 1] - at[left])
    return (quantiles @ smoother).astype(np.float32, order="C")


def select_features(layer: pd.DataFrame, features: pd.Index) -> np.ndarray:
    """Return a copy of these features' values, matched by gene or probe, with NaN for those that the layer lacks."""
    positions = match_features(features, layer.columns)
    values = _columns(layer.to_numpy(np.float32), positions)
    values[:, positions < 0] = np.nan
    return values


def _columns(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Copy columns in the order in which they lie in memory, which is several times quicker."""
    return values.take(positions, axis=1) if values.flags.c_contiguous else values[:, positions]


def usable_rows(layer: pd.DataFrame, features: pd.Index) -> pd.DataFrame:
    """Return the rows that have enough of a model's features. The other patients count as lacking the layer."""
    enough = np.isfinite(select_features(layer, features)).sum(axis=1) >= MIN_FEATURE_SHARE * len(features)
    return layer if enough.all() else layer[enough]


def _spread(values: np.ndarray) -> np.ndarray:
    """Return each feature's standard deviation, or zero if it is often missing or nearly always at its minimum."""
    features = np.ascontiguousarray(values.T, np.float32)
    count, above, squares = _moments(features, np.fmin.reduce(features, axis=1, initial=np.inf))
    is_used = (above >= 0.2 * count) & (count >= (1 - MAX_MISSING) * len(values))
    return np.where(is_used, np.sqrt(squares / np.maximum(count, 1)), 0).astype(np.float32)


@kernel(fastmath={"reassoc", "nsz"})
def _moments(features: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Return for each row how many values are known and above its least, and their sum of squared deviations."""
    result, zero, endless = np.zeros((3, len(features))), np.float32(0), np.float32(np.inf)
    for row in range(len(features)):
        count, above, total, squares = zero, zero, zero, zero
        for place in range(features.shape[1]):
            value = features[row, place]
            count += np.float32(abs(value) < endless)
            above += np.float32(value > least[row])
            total += value if abs(value) < endless else zero
        mean = total / max(count, np.float32(1))
        for place in range(features.shape[1]):
            value = features[row, place]
            squares += (value - mean) * (value - mean) if abs(value) < endless else zero
        result[0, row], result[1, row], result[2, row] = count, above, squares
    return result


@kernel(inline="always")
def _normal_score(value: float, knots: np.ndarray, feature: int, scores: np.ndarray) -> float:
    below = up_to = np.int32(0)
    for knot in range(_KNOTS):
        below = np.int32(below + (knots[feature, knot] < value))
        up_to = np.int32(up_to + (knots[feature, knot] <= value))
    if up_to > below or below == 0 or below == _KNOTS:  # On tied knots, or beyond all of them.
        return scores[min(max(int(below + up_to) - 1, 0), 2 * _KNOTS - 2)]
    share = (value - knots[feature, below - 1]) / (knots[feature, below] - knots[feature, below - 1])
    return (1 - share) * scores[2 * below - 2] + share * scores[2 * below]


@kernel("f4[:, ::1](f4[:, :], f4[:, ::1], f8[::1])")
def _normal_scores(values: np.ndarray, knots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape, dtype=np.float32)
    for first in range(0, len(values), _PATIENT_BLOCK):  # A block stays in the cache, whichever way the values lie.
        for feature in range(values.shape[1]):
            for patient in range(first, min(first + _PATIENT_BLOCK, len(values))):
                value = values[patient, feature]
                is_known = not (np.isnan(value) or np.isnan(knots[feature, 0]))
                result[patient, feature] = _normal_score(value, knots, feature, scores) if is_known else np.nan
    return result
