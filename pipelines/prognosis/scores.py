"""Writes held-out scores and predictions, for cross-validation and for outside cohorts alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omics.core.cohort import Cohort
from omics.core.outputs import write_tables
from omics.preprocessing.pooling import pool_cohorts
from omics.survival.evaluation import Evaluation
from omics.survival.meta_analysis import POOLED, pooled_ratio, with_pooled
from omics.survival.models import BASELINE, DEFAULT, OMICS, SIGNATURE
from omics.survival.problem import Results


def write_scores(results: Results, folder: Path, scores: Sequence[str] = ()) -> pd.DataFrame:
    """Write the tables of scores and of held-out predictions, and return that of ``metrics.tsv``.

    ``scores`` names further models whose hazard ratios are adjusted for what is known without omics.
    """

    def by_endpoint(make: Callable[[dict[str, Evaluation]], pd.DataFrame]) -> pd.DataFrame:
        tables = {endpoint: make(by_cohort) for endpoint, by_cohort in results.items()}
        return pd.concat(tables, names=["endpoint"]).reset_index(0).reset_index(drop=True).round(6)

    def by_cohort(make: Callable[[Evaluation], pd.DataFrame]) -> pd.DataFrame:
        return by_endpoint(lambda own: pd.concat([make(one).assign(cohort=name) for name, one in own.items()]))

    metrics = by_endpoint(lambda own: with_pooled({name: one.metrics for name, one in own.items()}))
    is_feature_set = metrics["model"].str.contains(":")
    tables = {
        "metrics": metrics[~is_feature_set].reset_index(drop=True),
        "feature_sets": metrics[is_feature_set],
        "predictions": by_cohort(_predictions),
        "model_predictions": by_cohort(_all_predictions),
        "roc": by_cohort(lambda one: one.auc_curves(_compared(one), one.landmarks)),
        "decision_curves": by_cohort(lambda one: one.decision_curves(_compared(one))),
        "adjusted_hazard_ratios": by_endpoint(lambda own: _adjusted(own, [OMICS, SIGNATURE, *scores])),
    }
    write_tables({name: table for name, table in tables.items() if len(table)}, folder)
    return tables["metrics"]


def overview(cohorts: Sequence[Cohort]) -> Cohort:
    """Return several cohorts as one to describe, with each one's layers side by side, as they were measured."""
    if len(cohorts) == 1:
        return cohorts[0]
    named = {f"{one.name} {name}": (one.layers[name], one.scales[name]) for one in cohorts for name in one.layers}
    layers, scales = ({name: pair[part] for name, pair in named.items()} for part in (0, 1))
    return replace(pool_cohorts([replace(cohort, layers={}) for cohort in cohorts]), layers=layers, scales=scales)


def _compared(evaluation: Evaluation) -> list[str]:
    return [name for name in (BASELINE, DEFAULT, OMICS) if name in evaluation.models]


def _predictions(evaluation: Evaluation) -> pd.DataFrame:
    table = (evaluation.outcome.filter(["time", "event", "competing", "entry"]) * 1).join(
        evaluation.predictions(DEFAULT)
    )
    for column, model in {"omics_risk": OMICS, "signature_risk": SIGNATURE}.items():
        table[column] = evaluation.predictions(model)["risk"] if model in evaluation.models else float("nan")
    return table.assign(risk_group=evaluation.risk_groups().astype(object)).rename_axis("patient").reset_index()


def _all_predictions(evaluation: Evaluation) -> pd.DataFrame:
    tables = {model: evaluation.predictions(model) for model in evaluation.models}
    return pd.concat(tables, names=["model", "patient"]).reset_index()


def _adjusted(by_cohort: dict[str, Evaluation], models: Sequence[str]) -> pd.DataFrame:
    rows = []
    for model in models:
        own = [
            {"model": model, **one.adjusted(model), "cohort": name}
            for name, one in by_cohort.items()
            if model in one.models
        ]
        rows += own + ([{"model": model, **pooled_ratio(pd.DataFrame(own)), "cohort": POOLED}] if len(own) > 1 else [])
    return pd.DataFrame(rows)
