"""The table that a generator imitates: a cohort's rows, without what could identify a patient."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import numpy as np
import pandas as pd

from omics.classification.cohorts import TaskOptions, cohort_task
from omics.classification.task import Task
from omics.clinical.covariates import choose_covariates, covariate_table
from omics.clinical.names import is_follow_up, named_columns
from omics.clinical.screening import unusable_columns
from omics.clinical.status import known_labels
from omics.clinical.tables import row_identifiers
from omics.clinical.values import categories, pool_rare, spellings, typed
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.errors import InputError
from omics.synthesis.effects import Roles
from omics.synthesis.generator import MAX_CLASSES
from omics.synthesis.privacy import is_staging


@dataclass(frozen=True, eq=False)
class Source:
    """Real rows, and the account of what is not among them.

    Attributes
    ----------
    groups, patients
        Codes of the rows that stay together in a split, and of those that are one patient's; None if no two do.
    withheld
        The reason for each column that is left out.
    task
        The same outcome as a task. Where the status at a horizon was drawn for the censored, it has only the others.
    """

    table: pd.DataFrame
    roles: Roles
    withheld: dict[str, str]
    exclusions: pd.DataFrame
    groups: np.ndarray | None = None
    patients: np.ndarray | None = None
    task: Task | None = None
    notes: Sequence[str] = field(default_factory=tuple)

    def without_rare(self) -> "Source":
        """Pool the categories that under three patients have, but for stages and grades."""
        text = self.table.select_dtypes(exclude=["number", "bool"]).drop(columns=[self.roles.outcome], errors="ignore")
        pooled = {
            name: pool_rare(column, self.patients).mask(column.isin([*filter(is_staging, column.unique())]), column)
            for name, column in text.items()
        }
        return replace(self, table=self.table.assign(**pooled))


def read_source(cohort: Cohort, outcome: str | None, seed: int, **options: Unpack[TaskOptions]) -> Source:
    """Choose a cohort's rows and columns. With a time and no horizon, the time stays, in its own unit."""
    if outcome is None:
        return _without_outcome(cohort, **options)
    is_timed = options.get("horizon") is None and bool(options.get("time") or not find_column(cohort.clinical, outcome))
    is_timed |= options.get("horizon") is None and outcome in cohort.endpoints
    if column := find_column(cohort.clinical, outcome):
        sizes = known_labels(cohort.clinical[column]).value_counts()
        if len(sizes) > MAX_CLASSES:
            raise InputError(f"{cohort.name}: '{column}' has {len(sizes):,} values. Name a column of classes.")
        if not (options.get("horizon") or is_timed or options.get("positive")) and len(sizes):
            options["positive"] = [sizes.idxmin()]
    task = cohort_task(cohort, outcome, any_follow_up=is_timed, drop_doubtful=True, **options)
    definition, outcome = task.outcome, task.outcome.column
    if outcome in task.withheld:
        raise InputError(f"The outcome '{outcome}' cannot be in `drop` or `group`.")
    whole, time = task.completed(seed), None
    withheld = {name: task.dropped[name] for name in task.withheld}
    if is_timed:  # The times of other endpoints are part of what people will analyse.
        named = named_columns(whole.table, options.get("drop"), cohort.name)
        times = [name for name in withheld if is_follow_up(name) and typed(whole.table[name]).dtype.kind in "iuf"]
        withheld = {name: reason for name, reason in withheld.items() if name in named or name not in times}
    if task.cohort or task.covariates:
        table = whole.features.assign(**{outcome: whole.y})
    else:
        table = whole.table.drop(columns=[*withheld, *definition.dates, *[definition.time] * bool(definition.horizon)])
        table = pd.DataFrame({name: values if name == outcome else typed(values) for name, values in table.items()})
        table[outcome] = _labels(table[outcome], whole.y, definition.events(table, cohort.name))
    exclusions, known = whole.left_out, np.ones(len(table), bool)
    if is_timed:
        time = "follow_up_days" if definition.dates else definition.time
        table[time] = replace(definition, unit="days").days(whole.table, whole.y, cohort.name)
        known = table[time].to_numpy() >= 0
        lost = {"patient": whole.identifiers[~known], "reason": f"{definition.time} is missing or negative"}
        exclusions = pd.concat([exclusions, pd.DataFrame(lost, dtype=object)])
    roles = Roles(outcome, time, [*table.loc[whole.y == 1, outcome].unique()], [*task.features])
    groups, patients = (None if codes is None else codes[known] for codes in (whole.groups, whole.patients))
    return Source(
        table[known],
        roles,
        withheld,
        exclusions,
        groups,
        patients,
        task,
        (*(f"{line}." for line in task.reading), *task.notes),
    )


def _labels(column: pd.Series, y: np.ndarray, events: np.ndarray) -> pd.Series:
    """Spell each label one way. At a horizon, a later event is none, and a censored patient has their drawn status."""
    column = pd.Series(categories(column).map(spellings(column), na_action=None), column.index).astype(column.dtype)
    for status in (0, 1):
        if (changed := (y == status) & (events != status)).any():
            # Where all events come in the end, the table has no word for their absence.
            column = column.mask(changed, next(iter(column[events == status].mode()), "no event"))
    return column


def _without_outcome(cohort: Cohort, **options: Unpack[TaskOptions]) -> Source:
    if given := [name for name in ("time", "horizon", "time_unit", "positive") if options.get(name)]:
        raise InputError(f"`{given[0]}` needs an `outcome`.")
    table, chosen = cohort.clinical, options.get("covariates")
    if chosen or cohort.layers:
        table = covariate_table(table, choose_covariates(table, chosen)[0])
    drop, keep = (named_columns(table, options.get(name), cohort.name) for name in ("drop", "keep"))  # type: ignore[arg-type]
    [group] = named_columns(cohort.clinical, [name], cohort.name) if (name := options.get("group")) else [None]
    patients = pd.factorize(row_identifiers(cohort), use_na_sentinel=False)[0]
    table = pd.DataFrame({name: typed(values) for name, values in table.items()})
    keep += [name for name in table.select_dtypes("number") if is_follow_up(name)]
    withheld = unusable_columns(table.drop(columns=keep), patients) | dict.fromkeys(drop, "was dropped on request")
    if len(withheld) == table.shape[1] and not cohort.layers:
        raise InputError(f"{cohort.name} has only identifiers, dates and free text. Name columns to use with `keep`.")
    exclusions = cohort.left_out[["patient", "reason"]]
    groups = patients if group is None else pd.factorize(cohort.clinical[group], use_na_sentinel=False)[0]
    return Source(table.drop(columns=[*withheld]), Roles(), withheld, exclusions, groups, patients)
