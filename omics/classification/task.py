"""A table made ready for classification: predictors, an outcome, and the account of all that was left out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from omics.clinical.covariates import Covariate
from omics.clinical.labels import Outcome, define_outcome, status_at
from omics.clinical.screening import (
    measurements,
    patient_column,
    row_identifiers,
    screen_columns,
    typed,
    unusable_columns,
)
from omics.clinical.values import categories, holds_ranges, parse_numbers, pool_rare
from omics.core.cohort import Cohort
from omics.core.columns import find_column, require_column
from omics.errors import InputError
from omics.stats.nonparametric import kaplan_meier

logger = logging.getLogger(__name__)
MIN_CLASS_ROWS = 5


@dataclass(frozen=True, eq=False)
class Task:
    """The rows whose outcome is known, with their predictors.

    Attributes
    ----------
    features
        Predictors, with text and gaps, under the index of the table that they came from. A category that fewer than
        three patients have reads "(rare)", so that no model or report can give it away.
    y
        1 where the outcome occurred, otherwise 0.
    outcome
        How ``y`` was read.
    prevalence
        The outcome's risk. At a horizon it is the Kaplan-Meier estimate, which counts the censored too.
    identifiers, named
        Each row's patient if the table names them, or else its row number from 1.
    groups
        Codes of the rows that belong together, or None if every row stands alone.
    dropped
        The reason for each column that is no predictor.
    withheld
        Those of them that no output may show: identifiers, dates, follow-up times, free text and what was dropped.
    exclusions
        ``patient`` and ``reason`` of each row that was left out.
    notes
        What was assumed, in sentences.
    cohort, covariates
        The cohort and the clinical variables that the rows came from, if they did. Models add its latent features.
    """

    features: pd.DataFrame
    y: np.ndarray
    outcome: Outcome
    prevalence: float
    identifiers: np.ndarray
    groups: np.ndarray | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    exclusions: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["patient", "reason"]))
    notes: tuple[str, ...] = ()
    cohort: Cohort | None = None
    covariates: tuple[Covariate, ...] = ()
    named: bool = False
    withheld: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def patients(self) -> np.ndarray | None:
        """A code for each row's patient, or None if no patient is known to have several rows."""
        if not self.named or self.groups is None:
            return None
        return _group_codes(pd.Series(self.identifiers))

    @property
    def weights(self) -> np.ndarray:
        """Weights of the two classes that undo the loss of censored patients; all 1 without censoring."""
        share = self.y.mean()
        if share in (0, 1):
            return np.ones(len(self))
        return np.where(self.y, self.prevalence / share, (1 - self.prevalence) / (1 - share))

    @property
    def shift(self) -> float:
        """What a model fitted to these rows must add to its log-odds to undo the loss of censored patients."""
        share = self.y.mean()
        return 0.0 if share in (0, 1) else float(logit(self.prevalence) - logit(share))

    def subset(self, rows: np.ndarray) -> "Task":
        """Return the task of the rows at these positions, or of those where a mask is true."""
        y = self.y[rows]
        return replace(
            self,
            features=self.features.iloc[rows],
            y=y,
            prevalence=float(expit(logit(y.mean()) + self.shift)),
            identifiers=self.identifiers[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def check_unseen(self, test: "Task", source: object) -> "Task":
        """Refuse a test set that repeats these rows. One that only repeats their identifiers comes back with a note."""
        known, new = (part._fingerprints() for part in (self, test))
        shared = new.index.isin(known.index)
        # Tables without identifiers number their rows from 1, and two patients may look alike by chance.
        if (copied := pd.MultiIndex.from_arrays([new.index, new]).isin([*known.items()]).sum()) > shared.sum() / 2:
            raise InputError(f"{source} repeats {copied:,} rows of the training table. A test needs other patients.")
        if not shared.any() or not (self.named and test.named):
            return test
        note = (
            f"{shared.sum():,} test rows have the identifier of a training patient. "
            "If they are the same people, the test scores are too high."
        )
        logger.warning(note)
        return replace(test, notes=(*test.notes, note))

    def _fingerprints(self) -> pd.Series:
        cells = {
            name: column.astype(float) if pd.api.types.is_numeric_dtype(column) else categories(column)
            for name, column in self.features.items()
        }
        hashes = pd.util.hash_pandas_object(pd.DataFrame(cells | {None: self.y}), index=False)
        return hashes.set_axis(self.identifiers.astype(str))

    def like(self, table: pd.DataFrame, *, group: str | None = None, source: object = "The test table") -> "Task":
        """Read another table's outcome in the same way, with the same predictors. One class is enough."""
        needed = [*self.features, self.outcome.column, *self.outcome.time_columns]
        found = {name if name in table else require_column(table, name, source=str(source)): name for name in needed}
        table = table.rename(columns=found)
        task, _ = _label_rows(table, self.outcome, group, source)
        if not len(task):
            raise InputError(f"{source} has no row whose outcome ({self.outcome}) is known.")
        features = task.features[self.features.columns].copy()
        for name in self.features.select_dtypes(["number", "bool"]):
            features[name] = measurements(features[name], source)
        return replace(task, features=features)


def prepare_task(
    table: pd.DataFrame,
    outcome: str,
    *,
    time: str | None = None,
    horizon: float | None = None,
    time_unit: str | None = None,
    positive: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    group: str | None = None,
    latent: bool = False,
    source: object = "The table",
) -> Task:
    """Derive the outcome and choose the predictors.

    Parameters
    ----------
    table
        One row for each patient or visit.
    outcome
        The column of labels, or of events if there is a horizon.
    time, horizon, time_unit
        The column of follow-up times, the horizon in days, and the column's unit where its name does not tell.
        Or ``time`` names columns of dates: "START,END", or "START,EVENT,LAST_CONTACT" if the event has its own.
        Patients censored by the horizon are left out, never counted as negative.
    positive
        The labels that mean yes, where they are not plain from their wording.
    drop, keep
        Columns to leave out, and columns to use although they look like identifiers or leaks.
    group
        The column whose rows must stay on one side of every split. A patient column with repeats is found unasked.
    latent
        Whether latent features will be added, so that the table needs no predictor of its own.
    source
        The table's name in messages.
    """

    def column(name: str) -> str:
        return name if name in table.columns else require_column(table, name, source=str(source))

    table = table.rename(columns=str).set_axis(table.index if table.index.is_unique else range(len(table)))
    if table.columns.has_duplicates:
        raise InputError(
            f"{source} has two columns named '{table.columns[table.columns.duplicated()][0]}'. Rename one."
        )
    outcome, group = column(outcome), group and column(group)
    times = [column(name.strip()) for name in ([time] if find_column(table, time) else time.split(","))] if time else []
    dropped = {column(name): "was dropped on request" for name in drop or ()}
    kept = [column(name) for name in keep or ()]
    if outcome in times:
        raise InputError(
            f"'{outcome}' cannot be both the outcome and its time. Name the column of events in --outcome."
        )
    visible = table.drop(columns=[name for name in {*dropped, *kept} if name not in (outcome, *times)])
    definition = define_outcome(
        visible, outcome, positive=list(positive or ()), time=times, horizon=horizon, unit=time_unit, source=source
    )
    task, events = _label_rows(table, definition, group, source)
    _check_classes(task, table, source)
    dropped |= {group: "groups the rows"} if group else {}
    features = task.features.drop(columns=[outcome, *definition.time_columns, *dropped])
    features = pd.DataFrame({name: typed(values) for name, values in features.items()}, index=features.index)
    outcomes = [task.y == 1] + ([events == 1] if definition.horizon else [])
    patients = task.patients
    caught = unusable_columns(features.drop(columns=kept, errors="ignore"), patients)
    withheld, candidates = (*dropped, *caught), features.drop(columns=[*kept, *caught], errors="ignore")
    caught |= screen_columns(candidates, outcomes, horizon=bool(definition.horizon))
    for name, reason in caught.items():
        logger.info("Column '%s' is not a predictor: it %s.", name, reason)
    features = features.drop(columns=list(caught))
    if not features.shape[1] and not latent:
        why = "".join(f" '{name}' {reason}." for name, reason in list(caught.items())[:8])
        raise InputError(f"{source} has no column left to predict from.{why} Name columns to use with --keep.")
    unread = _unread_cells(task.features, features)
    for note in unread:
        logger.warning(note)
    for name, values in features.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).items():
        features[name] = values if holds_ranges(values) else pool_rare(values, patients)
    return replace(task, features=features, dropped=dropped | caught, withheld=withheld, notes=task.notes + unread)


def _label_rows(table: pd.DataFrame, outcome: Outcome, group: str | None, source: object) -> tuple[Task, np.ndarray]:
    """Return the task of the rows with a known outcome, still with every column, and those rows' raw events."""
    status = events = outcome.events(table, source)
    reasons = np.full(len(table), f"{outcome.column} is missing or unknown", dtype=object)
    notes, risk = [], None
    if outcome.horizon is not None:
        days = np.where(np.isnan(events), np.nan, outcome.days(table, events, source))
        followed = ~np.isnan(days)
        status = status_at(days, events, outcome.horizon)
        if followed.any():
            risk = 1 - float(kaplan_meier(days[followed], events[followed] == 1).at(outcome.horizon))
        reasons[~np.isnan(events)] = f"{outcome.time} is missing or negative"
        reasons[followed] = f"censored by day {outcome.horizon:g}"
        since = f"Follow-up is the days since '{outcome.time_columns[0]}'."
        notes.append(since if outcome.dates else f"'{outcome.time}' is read in {outcome.unit}.")
    known = ~np.isnan(status)
    patient = patient_column(table)
    identifiers = row_identifiers(table)
    if group is None and patient and table[patient].dropna().duplicated().any():
        group = patient
        notes.append(f"Rows with the same '{patient}' are one patient's, and stay together in every split.")
    groups = _group_codes(table[require_column(table, group, source=str(source))])[known] if group else None
    y = status[known].astype(int)
    exclusions = pd.DataFrame({"patient": identifiers[~known], "reason": reasons[~known]})
    prevalence = float(y.sum() / max(len(y), 1)) if risk is None else risk
    task = Task(table[known], y, outcome, prevalence, identifiers[known], groups, {}, exclusions, tuple(notes))
    return replace(task, named=patient is not None), events[known]


def _group_codes(column: pd.Series) -> np.ndarray:
    codes = categories(column).codes.astype(np.int64)
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _check_classes(task: Task, table: pd.DataFrame, source: object) -> None:
    cases, controls = int(task.y.sum()), int(len(task) - task.y.sum())
    if min(cases, controls) >= MIN_CLASS_ROWS:
        return
    outcome, remedy = task.outcome, "Add patients, or choose another outcome."
    if outcome.time and not outcome.dates:
        longest = pd.Series(parse_numbers(table[outcome.time])).max()
        remedy = (
            f"'{outcome.time}' reaches {longest:g} and is read in {outcome.unit}; the horizon is in days. "
            "Change --horizon or --time-unit."
        )
    raise InputError(
        f"{source} has {cases} rows with the outcome ({outcome}) and {controls} without; "
        f"each class needs at least {MIN_CLASS_ROWS}. {remedy}"
    )


def _unread_cells(before: pd.DataFrame, after: pd.DataFrame) -> tuple[str, ...]:
    lost = after.isna().sum() - before[after.columns].isna().sum()
    return tuple(
        f"{count} cells of '{name}' hold no usable number, and count as missing."
        for name, count in lost[lost > 0].items()
    )
