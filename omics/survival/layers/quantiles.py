"""Scores from each feature's rank among the training patients, for layers whose features cannot be set in order."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from omics.core.cohort import Scale
from omics.core.storage import State
from omics.preprocessing.layer import MIN_FEATURE_SHARE, LayerNormalizer, select_features
from omics.survival.layers.ranks import Ranks
from omics.survival.layers.scaler import FEWEST_FEATURES, Scaler, Scores

_FEWEST_JUDGED = 20


@dataclass(frozen=True, eq=False)
class QuantileScaler(Scaler):
    """A `LayerNormalizer`'s scores. A patient with most values outside the training range is set aside.

    Under a model of z-scores, such a patient's ranks within themselves stand in, which orders patients of one platform.

    Attributes
    ----------
    needs_half
        As models of format 1 do, take only patients who have half of the features, and count the rest as average.
    """

    normalizer: LayerNormalizer
    needs_half: bool = False

    def __post_init__(self) -> None:
        # Pareto scaling: a feature that varies more is less often noise. Quantiles keep outliers out of it.
        emphasis = np.sqrt(np.nan_to_num(self.normalizer.knots_.std(axis=1)))
        emphasis = np.ones_like(emphasis) if self.normalizer.scale_ == "other" else emphasis.clip(1e-6)  # Units differ.
        vars(self).update(features=self.normalizer.features_, spread=np.ones_like(emphasis), emphasis=emphasis)

    @property
    def travels(self) -> bool:
        """Whether patients on another scale can be scored."""
        return self.normalizer.scale_ == "zscore" and len(self.features) >= FEWEST_FEATURES

    def scores(self, layer: pd.DataFrame, scale: Scale) -> Scores:
        """Score each patient, without reference to the others."""
        raw, values = select_features(layer, self.features), self.normalizer.transform(layer, scale)
        known = np.isfinite(raw)
        counts = known.sum(axis=1)
        unlike = (counts >= _FEWEST_JUDGED) & (self.normalizer.share_outside(layer, scale) > 0.5)
        if self.travels:
            unlike |= (counts >= _FEWEST_JUDGED) & ~(raw < 0).any(axis=1)
            values[unlike] = np.nan_to_num(ndtri(Ranks.of(layer[unlike], self.features).fractions()))
        scores = Scores(layer.index, values, known, ~unlike | self.travels, unlike)
        if not self.needs_half:
            return self._completed(scores)
        usable = scores.usable & (counts >= MIN_FEATURE_SHARE * len(self.features))
        return replace(scores, values=values * usable[:, None], known=known & usable[:, None], usable=usable)

    def to_state(self) -> State:
        """Return the fitted state as plain data."""
        return {"normalizer": self.normalizer.to_state(), "needs_half": self.needs_half}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted scaler."""
        return cls(LayerNormalizer.from_state(state["normalizer"]), state.get("needs_half", True))
