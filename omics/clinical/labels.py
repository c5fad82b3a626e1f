"""How an outcome is read from a table: its column of labels or events, and the time that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since, holds_dates
from omics.clinical.names import role
from omics.clinical.status import known_labels, senses, split_labels
from omics.clinical.times import time_unit
from omics.clinical.values import require_numbers
from omics.core.units import DAYS, Unit
from omics.errors import InputError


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
    """

    column: str
    positive: list[str]
    negative: list[str]
    time: str | None = None
    horizon: float | None = None
    unit: str = "days"
    dates: Sequence[str] = ()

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
        return np.where(labels.isna(), np.nan, labels.isin(self.positive))

    def days(self, table: pd.DataFrame, events: np.ndarray, source: object) -> np.ndarray:
        """Return follow-up in days; NaN where it is missing."""
        if not self.dates:
            return require_numbers(table[self.time], source) * DAYS[cast(Unit, self.unit)]
        spans = days_since(table, self.dates[0], self.dates[1:], str(source))
        return np.where(events == 1, spans[0], spans[-1])


def define_outcome(
    table: pd.DataFrame,
    column: str,
    time: Sequence[str] = (),
    *,
    endpoint: str | None = None,
    positive: Sequence[str] = (),
    unit: str | None = None,
    horizon: float | None = None,
    source: object = "The table",
) -> Outcome:
    """Work out which labels mark the event, and the unit of its time, where they are not given.

    ``time`` names the column of times, or those of `Outcome.dates`.
    """
    endpoint = endpoint or next(filter(None, (role(name).endpoint for name in (column, *time[-1:]))), None)
    yes, no = split_labels(table[column], endpoint, positive, timed=bool(time), source=source)
    if len(time) != 1:
        return Outcome(column, yes, no, ",".join(time) or None, horizon, dates=list(time))
    if holds_dates(table[time[0]]):
        raise InputError(f"{source}: '{time[0]}' holds dates. Name their start too: `time=START,EVENT,LAST_CONTACT`.")
    if unit and unit not in DAYS:
        raise InputError(f"The time unit is '{unit}'. Choose from: {', '.join(DAYS)}.")
    return Outcome(column, yes, no, time[0], horizon, unit or time_unit(table, time[0], source, horizon))


def status_at(days: np.ndarray, events: np.ndarray, horizon: float) -> np.ndarray:
    """Return 1 for an event by the horizon, 0 for follow-up past it, and NaN for those censored by then."""
    # Where the study ends at the horizon, reaching it is as far as anyone can be followed.
    past = days > horizon if (days > horizon).any() else np.isclose(days, horizon, rtol=1e-3) & (events == 0)
    return np.where(past, 0.0, np.where((events == 1) & (days <= horizon), 1.0, np.nan))
