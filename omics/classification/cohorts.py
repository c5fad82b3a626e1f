"""A Cohort as a classification task: clinical covariates, with latent features learnt from training patients."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from omics.classification.task import Task, prepare_task
from omics.clinical.covariates import Covariate, choose_covariates, covariate_table
from omics.core.cohort import Cohort
from omics.core.columns import find_column, require_column
from omics.errors import InputError

logger = logging.getLogger(__name__)


def cohort_task(
    cohort: Cohort,
    outcome: str,
    *,
    horizon: float | None = None,
    covariates: Sequence[str] | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Task:
    """Return the task of a cohort's baseline covariates.

    ``outcome`` is an endpoint, such as OS, with a horizon in days; or else a clinical column. Further options are
    those of `prepare_task`.
    """
    chosen, notes = choose_covariates(cohort.clinical, covariates)
    chosen = [covariate for covariate in chosen if covariate.column != find_column(cohort.clinical, outcome)]
    endpoint = _endpoint(cohort, outcome)
    if endpoint and horizon is None:
        raise InputError(f"'{outcome}' is an endpoint of {cohort.name}, with censored patients. Give --horizon DAYS.")
    outcome, time = (endpoint, f"{endpoint}.time") if endpoint else (outcome, time)
    table = _table(cohort, chosen, outcome, [time, group])
    options |= {"time_unit": "days"} if endpoint else {}
    options["keep"] = [covariate.name for covariate in chosen]
    task = prepare_task(
        table,
        outcome,
        time=time,
        horizon=horizon,
        group=group,
        source=cohort.name,
        latent=bool(cohort.layers),
        **options,
    )
    used = tuple(covariate for covariate in chosen if covariate.name in task.features)
    exclusions = cohort.exclusions.loc[cohort.exclusions["scope"] == "cohort", ["patient", "reason"]]
    return replace(
        task,
        dropped={name: reason for name, reason in task.dropped.items() if name != "patient"},
        exclusions=pd.concat([exclusions, task.exclusions], ignore_index=True),
        notes=(*task.notes, *notes),
        cohort=cohort,
        covariates=used,
    )


def cohort_like(task: Task, cohort: Cohort) -> Task:
    """Read another cohort's outcome and covariates in the way of a `cohort_task`."""
    table = _table(cohort, task.covariates, task.outcome.column, [task.outcome.time])
    return replace(task.like(table, source=cohort.name), cohort=cohort, covariates=task.covariates)


def cohort_features(cohort: Cohort, covariates: Sequence[Covariate]) -> pd.DataFrame:
    """Return the covariates of patients to predict, and warn of cells that cannot be read."""
    table = covariate_table(cohort.clinical, covariates)
    for covariate in covariates:
        if len(cells := covariate.unreadable(cohort.clinical[covariate.find(cohort.clinical)])):
            message = "%s: %d cells of '%s', such as '%s', cannot be read and count as missing."
            logger.warning(message, cohort.name, len(cells), cells.name, cells.iloc[0])
    return table


def fit_subtyper(task: Task, seed: int = 0) -> Any:
    """Return a Subtyper fitted to the task's patients alone, or None if the task has no omics layers."""
    if task.cohort is None or not task.cohort.layers:
        return None
    from omics.subtyping import Subtyper

    return Subtyper(n_subtypes=2, random_state=seed).fit(task.cohort.subset(task.features.index))


def with_latent(features: pd.DataFrame, cohort: Cohort | None, subtyper: Any) -> pd.DataFrame:
    """Add a fitted Subtyper's latent features to a table indexed by patient; NaN for a patient with no layer."""
    if subtyper is None:
        return features
    if cohort is None:
        raise InputError("This model uses omics layers. Give it a cohort, not a lone table.")
    return features.join(subtyper.transform(cohort.subset(features.index)))


def _endpoint(cohort: Cohort, outcome: str) -> str | None:
    """Return the endpoint that an outcome names, as OS and OS_STATUS both name OS."""
    name = outcome.casefold().removesuffix("_status")
    name = "os" if name == "vital" else name
    return next((endpoint for endpoint in cohort.endpoints if endpoint.casefold() == name), None)


def _table(cohort: Cohort, covariates: Sequence[Covariate], outcome: str, others: list[str | None]) -> pd.DataFrame:
    table = covariate_table(cohort.clinical, covariates).assign(patient=cohort.patients)
    if endpoint := _endpoint(cohort, outcome):
        table[outcome] = cohort.outcome(endpoint)["event"].astype(float)
        table[f"{outcome}.time"] = cohort.outcome(endpoint)["time"]
    for name in filter(None, [outcome, *others]):
        if name not in table:
            table[name] = cohort.clinical[require_column(cohort.clinical, name, source=cohort.name)]
    return table
