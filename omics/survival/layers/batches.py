"""Harmonisation of a layer's scores between scanners or other batches, learnt from training patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from omics.clinical.values import categories
from omics.core.cohort import Cohort
from omics.stats.combat import fit_combat, remove_batches
from omics.subtyping.artefacts import batch_labels
from omics.survival.layers.scaler import Scores


@dataclass(frozen=True)
class BatchEffects:
    """ComBat's ``effects`` of the ``levels`` of a clinical ``column``."""

    column: str
    levels: list[str]
    effects: np.ndarray

    @classmethod
    def fit(cls, column: str, scores: Sequence[Scores], cohorts: Sequence[Cohort]) -> Self:
        """Learn from the scores of each training cohort."""
        labels = pd.concat([batch_labels(cohort, column) for cohort in cohorts])
        self = cls(column, list(categories(labels).categories), np.empty(0))
        members = np.vstack([self.members(*pair) for pair in zip(scores, cohorts, strict=True)])
        return replace(self, effects=fit_combat(np.vstack([one.values for one in scores], dtype=float), members))

    def members(self, scores: Scores, cohort: Cohort) -> np.ndarray:
        """Return indicators of each patient's batch, with none for a batch that is unknown or new."""
        labels = categories(batch_labels(cohort, self.column).reindex(scores.patients), self.levels)
        is_member = np.asarray(labels, dtype=object)[:, None] == np.array(self.levels, dtype=object)
        return is_member & scores.usable[:, None]

    def removed(self, scores: Scores, cohort: Cohort) -> Scores:
        """Return a cohort's scores without the effects."""
        values = remove_batches(scores.values, self.members(scores, cohort), self.effects)
        return replace(scores, values=(values * scores.known).astype(np.float32))
