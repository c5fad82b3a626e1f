"""A synthetic table with all that was measured on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from omics.classification import Task
from omics.stats.delong import AucDifference
from omics.synthesis.generator import Generator
from omics.synthesis.quality import Quality

BASELINE = "independent columns"


@dataclass(frozen=True, eq=False)
class Synthesis:
    """A synthetic table with its measures.

    Attributes
    ----------
    real
        The patients whom the generator learnt from.
    comparable
        A mask of those that likeness is measured against: all, or a sample that has the Kaplan-Meier risk.
    quality
        Of the "synthetic" table, and of independent columns.
    distances, membership, utility
        The measures against held-out patients, where there were any.
    """

    task: Task
    generator: Generator
    real: pd.DataFrame
    comparable: np.ndarray
    synthetic: pd.DataFrame
    quality: dict[str, Quality]
    distances: dict[str, np.ndarray] | None = None
    membership: AucDifference | None = None
    utility: pd.DataFrame | None = None


def summary(result: Synthesis) -> pd.DataFrame:
    """Return each ``measure`` of the synthetic table, beside the same for independent columns."""
    columns = {}
    for name, quality in result.quality.items():
        scores = quality.fidelity
        measures = {
            "quality_score": scores.score,
            "column_shapes": scores.shapes,
            "pair_trends": scores.pair_trends,
            "pair_trends_all_pairs": scores.all_pair_trends,
            "rule_violations": quality.broken_rows,
            "copied_rows": quality.copied_rows,
            "detector_auc": quality.detector_auc,
        }
        if result.distances is not None and result.utility is not None:
            measures["median_nearest_distance"] = np.median(result.distances[name])
            measures["median_nearest_distance_of_holdout"] = np.median(result.distances["hold-out"])
            for trained_on, label in ((name, "train_on_synthetic"), ("real", "train_on_real")):
                lines = result.utility[result.utility["trained_on"] == trained_on]
                measures |= {f"{label}_auc_{line.model}": line.auc for line in lines.itertuples()}
        if result.membership is not None and name != BASELINE:
            measures["membership_auc"] = 0.5 + result.membership.difference
        columns[name.replace(" ", "_")] = measures
    return pd.DataFrame(columns).rename_axis("measure").reset_index()
