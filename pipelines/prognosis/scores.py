"""Writes held-out scores and predictions, for cross-validation and for an outside cohort alike."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from omics.core.outputs import write_table
from omics.survival.evaluation import Evaluation
from omics.survival.models import DEFAULT


def write_scores(evaluations: Mapping[str, Evaluation], folder: Path) -> pd.DataFrame:
    """Write ``metrics.tsv``, ``feature_sets.tsv`` and the held-out ``predictions.tsv``; return the first."""

    def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables, names=["endpoint"]).reset_index(0).reset_index(drop=True).round(6)

    scores = stacked({name: evaluation.metrics for name, evaluation in evaluations.items()})
    is_feature_set = scores["model"].str.contains(":")
    write_table(scores[~is_feature_set], folder / "metrics.tsv")
    if is_feature_set.any():
        write_table(scores[is_feature_set], folder / "feature_sets.tsv")
    predictions = {name: one.outcome.join(one.predictions(DEFAULT)).reset_index() for name, one in evaluations.items()}
    write_table(stacked(predictions).astype({"event": int}), folder / "predictions.tsv")
    return scores[~is_feature_set].reset_index(drop=True)
