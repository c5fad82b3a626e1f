"""How an outcome is read from a table: its column of labels or events, and the time that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since, holds_dates
from omics.clinical.findings import OpenDecision
from omics.clinical.names import role
from omics.clinical.status import check_coding, is_by_convention, known_labels, read_coding, senses
from omics.clinical.times import read_days, stated_unit, time_unit
from omics.clinical.values import categories
from omics.core.units import Unit
from omics.errors import InputError

BLANK = "(empty)"
"""The negative label of a status that is only filled in for events."""


@dataclass(frozen=True)
class Outcome:
    """How the outcome is read from a table.

    Attributes
    ----------
    column
        The column of labels or events.
    positive, negative
        Its values that mean yes and no.
    time, horizon, unit
        The column of follow-up times if there is one, the horizon in days if there is one, and the column's unit.
    dates
        Where follow-up is given by dates, their columns: the start, the event if it has its own, and the last contact.
    competing
        The negative values that mark a competing event, after which the outcome cannot occur.
    """

    column: str
    positive: list[str]
    negative: list[str]
    time: str | None = None
    horizon: float | None = None
    unit: str = "days"
    dates: Sequence[str] = ()
    competing: Sequence[str] = ()

    @property
    def time_columns(self) -> list[str]:
        """The columns that follow-up is read from."""
        return [] if self.time is None else list(self.dates or [self.time])

    def __str__(self) -> str:
        within = "" if self.horizon is None else f" within {self.horizon:g} days"
        return f"{self.column} = {' or '.join(self.positive)}{within}"

    def events(self, table: pd.DataFrame, source: object) -> np.ndarray:
        """Return 1 for a positive label, 0 for a negative one and NaN for none."""
        known = [*self.positive, *self.negative]
        labels = known_labels(table[self.column], known, timed=self.time is not None)
        if unknown := [label for label in labels.categories if label not in known and senses(label) != {"lost"}]:
            raise InputError(
                f"{source}: column '{self.column}' has the value '{unknown[0]}', which the training table lacks. "
                f"Use {', '.join(known)}."
            )
        is_censored = BLANK in self.negative and _is_empty(table[self.column])
        return np.where(labels.isna() & np.logical_not(is_censored), np.nan, labels.isin(self.positive))

    def competes(self, table: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows with a competing event."""
        return np.asarray(categories(table[self.column], [*self.positive, *self.negative]).isin(self.competing))

    def reading(self, table: pd.DataFrame, *, is_unit_given: bool = False, is_event_given: bool = False) -> str:
        """Say how the columns are read, and whether that is stated, evident from their values, or a convention."""
        is_usual = self.time and is_by_convention(self.column, [*self.positive, *self.negative])
        basis = "stated" if is_event_given else "by convention" if is_usual else "evident"
        event = f"event '{self.column}' = {' or '.join(self.positive) or 'none'} ({basis})"
        event += f", competing = {' or '.join(self.competing)}" * bool(self.competing)
        if self.time is None or self.dates:
            return f"the days from '{self.dates[0]}' to '{self.dates[-1]}'; {event}" if self.dates else event
        basis = "by convention" if self.time.lower().endswith(".time") and self.unit == "days" else "evident"
        basis = "stated" if is_unit_given or stated_unit(table, self.time) else basis
        return f"'{self.time}' in {self.unit} ({basis}); {event}"

    def days(self, table: pd.DataFrame, events: np.ndarray, source: object) -> np.ndarray:
        """Return follow-up in days; NaN where it is missing."""
        if not self.dates:
            return read_days(table[self.time], cast(Unit, self.unit), source)
        spans = days_since(table, self.dates[0], self.dates[1:], str(source))
        return np.where(events == 1, spans[0], spans[-1])


def define_outcome(
    table: pd.DataFrame,
    column: str,
    time: Sequence[str] = (),
    *,
    endpoint: str | None = None,
    positive: Sequence[str] = (),
    competing: Sequence[str] = (),
    unit: str | None = None,
    horizon: float | None = None,
    source: object = "The table",
) -> Outcome:
    """Work out which labels mark the event, and the unit of its time, where they are not given.

    ``time`` names the column of times, or those of `Outcome.dates`.
    """
    endpoint = endpoint or next(filter(None, (role(name).endpoint for name in (column, *time[-1:]))), None)
    if competing and not time:
        raise InputError("`competing` needs the time of the events. Give `time` and `horizon`.")
    yes, no, rivals = coding = read_coding(
        table[column], endpoint, positive, competing, timed=bool(time), source=source
    )
    if time and not positive:
        check_coding(table.drop(columns=list(time[:-1])), column, coding, endpoint, source, time[-1])
    blanks = (_is_empty(table[column]) & table[time[-1]].notna()).sum() if time and yes and not no else 0
    if blanks and positive:
        no = [BLANK]
    elif blanks > len(table) / 10:
        problem = f"{source}, column '{column}' holds only events, and is empty for {blanks} patients who have a time."
        raise OpenDecision(
            f"{problem} If their status is unknown, remove them.",
            {f"{len(table) - blanks} events of {len(table)}; the others are censored": {"positive": yes}},
        )
    outcome = Outcome(column, yes, no, ",".join(time) or None, horizon, competing=rivals if time else [])
    if len(time) != 1:
        return replace(outcome, dates=list(time))
    if holds_dates(table[time[0]]):
        raise InputError(f"{source}: '{time[0]}' holds dates. Name their start too: `time=START,EVENT,LAST_CONTACT`.")
    return replace(outcome, unit=time_unit(table, time[0], source, unit))


def _is_empty(column: pd.Series) -> np.ndarray:
    return (column.isna() | (column.astype(str).str.strip() == "")).to_numpy()


def status_at(days: np.ndarray, events: np.ndarray, horizon: float) -> np.ndarray:
    """Return 1 for an event by the horizon, 0 for follow-up past it, and NaN for those censored by then."""
    # Where the study ends at the horizon, reaching it is as far as anyone can be followed.
    days = np.where(np.isclose(days, horizon, rtol=1e-9), horizon, days)
    past = days > horizon if (days > horizon).any() else np.isclose(days, horizon, rtol=1e-3) & (events == 0)
    return np.where(past, 0.0, np.where((events == 1) & (days <= horizon), 1.0, np.nan))
