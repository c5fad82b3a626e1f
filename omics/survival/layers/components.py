"""The choice of a layer's scaler, and the principal components of its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from omics.core.cohort import Cohort
from omics.preprocessing.layer import LayerNormalizer, select_features
from omics.survival.layers.quantiles import QuantileScaler
from omics.survival.layers.ranks import FEWEST_SHARED, Ranks, RankScaler, all_features
from omics.survival.layers.scaler import FEWEST_FEATURES, Scaler, Scores

MIN_PATIENTS = 10
_UNORDERED_LAYERS = ("cnv",)  # In a quiet genome, the order of the genes is noise.
_SKETCH_MARGIN = 20


def is_ranked(name: str, cohorts: Sequence[Cohort]) -> bool:
    """Tell whether a layer is ranked within each patient. A lone cohort's z-scores do better against each other."""
    scales, narrowest = {one.scales[name] for one in cohorts}, min(one.layers[name].shape[1] for one in cohorts)
    if name in _UNORDERED_LAYERS or "other" in scales:
        return False
    return narrowest >= FEWEST_SHARED if len(cohorts) > 1 else narrowest >= FEWEST_FEATURES and scales != {"zscore"}


def fit_scaler(name: str, cohorts: Sequence[Cohort], ranks: Ranks | None = None) -> tuple[Scaler, list[Scores]]:
    """Return the scaler of a layer that these cohorts have, and their scores. ``ranks`` may hold a lone cohort's."""
    layers = {one.name: one.layers[name] for one in cohorts}
    features = all_features(name, layers)
    if is_ranked(name, cohorts):
        own = [ranks.take(layer.index) if ranks else Ranks.of(layer, features) for layer in layers.values()]
        ranker = RankScaler.fit(features, own)
        return ranker, [ranker.scores(one.layers[name], one.scales[name], own.pop(0)) for one in cohorts]
    joined = pd.DataFrame(np.vstack([select_features(layer, features) for layer in layers.values()]), columns=features)
    scaler = QuantileScaler(LayerNormalizer(name).fit(joined, cohorts[0].scales[name]))
    return scaler, [scaler.scores(one.layers[name], one.scales[name]) for one in cohorts]


@dataclass(frozen=True)
class Components:
    """A layer's leading principal components, scaled so that the whole layer has a variance of one.

    Attributes
    ----------
    loadings
        Features by components, for a scaler's scores.
    variances
        Of the components, in training.
    """

    loadings: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, cohorts: Sequence[Scores], emphasis: np.ndarray) -> Self:
        """Learn from centred scores, not stretched, or the cohorts with the fewest features would set the axes."""
        if len(cohorts) == 1 and min(np.min(cohorts[0].share), emphasis.min()) == 1 == emphasis.max():
            values = cohorts[0].values
        else:
            values, start = np.empty((sum(len(one.values) for one in cohorts), len(emphasis)), np.float32), 0
            for one in cohorts:
                rows = np.multiply(one.values, emphasis, out=values[start : (start := start + len(one.values))])
                rows *= one.share
        total = max(float(np.einsum("ij,ij->i", values, values).sum(dtype=float)), 1e-12)
        count = min(int(np.clip(len(values) // 5, 40, 100)), len(values) - 1, values.shape[1])
        # With many patients, two power steps from a random sketch cost less than the products of all pairs.
        if len(values) > 8 * (count + _SKETCH_MARGIN):
            basis = np.random.default_rng(0).standard_normal((len(values), count + _SKETCH_MARGIN), np.float32)
            for _ in range(2):
                basis = np.linalg.qr(values @ (basis.T @ values).T)[0]
            patients, values = len(values), basis.T @ values
        else:
            patients = len(values)
        sizes, vectors = eigh(values @ values.T, check_finite=False, driver="evd")
        sizes = sizes.astype(float)
        kept = np.flatnonzero(sizes > 1e-6 * max(sizes[-1], 1e-6))[::-1][:count]
        directions = (vectors[:, kept] / np.sqrt(sizes[kept] * total / patients)).T.astype(np.float32) @ values
        return cls((directions * emphasis).T, sizes[kept] / total)
