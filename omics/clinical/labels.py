"""A yes-or-no outcome from a column of labels, or from an event and its time at a horizon."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since
from omics.clinical.endpoints import may_be_months
from omics.clinical.screening import follow_up_columns, follow_up_dates, holds_dates, words
from omics.clinical.values import categories, category_key, parse_numbers, require_numbers
from omics.core.units import DAYS, Unit
from omics.errors import InputError

_UNITS = {"days": r"days?", "weeks": r"weeks?|wks", "months": r"months?|mos?|mths", "years": r"years?|yrs?"}
_UNKNOWN = re.compile(
    r"(unk|unknown|not (known|recorded|reported|available|assessed|evaluable)|missing|pending|n a|n k|tbc|ltfu"
    r"|lost( to (follow ?up|fu))?)$"
)
_PLAIN_YES = ("1", "y", "yes", "true")
_REVERSED = re.compile(r"\b(alive|survived|living|censor|censored|censoring|cnsr|free)\b")
_NO = re.compile(r"(0|no?|non\w*|not|false|f|neg\w*|alive|living|censored|controls?|normal|healthy|benign)\b|.*free$")
_YES = re.compile(r"(1|y|yes|true|t|pos\w*|dead|died|death|deceased|cases?|event|recur\w*|relapse\w*|malignant)\b")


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
        The column of follow-up times, the horizon in days, and the column's unit; or no time and no horizon.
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
        labels = known_labels(table[self.column], [*self.positive, *self.negative])
        if unknown := sorted(set(labels.categories) - {*self.positive, *self.negative}):
            raise InputError(
                f"{source}: column '{self.column}' has the value '{unknown[0]}', which the training table lacks. "
                f"Use {', '.join(self.positive + self.negative)}."
            )
        return np.where(labels.isna(), np.nan, labels.isin(self.positive))

    def days(self, table: pd.DataFrame, events: np.ndarray, source: object) -> np.ndarray:
        """Return follow-up in days; NaN where it is missing or negative."""
        if self.dates:
            spans = days_since(table, self.dates[0], self.dates[1:], str(source))
            days = np.where(events == 1, spans[0], spans[-1])
        else:
            days = require_numbers(table[self.time], source) * DAYS[cast(Unit, self.unit)]
        return np.where(days >= 0, days, np.nan)


def define_outcome(
    table: pd.DataFrame,
    column: str,
    *,
    positive: list[str] | None = None,
    time: Sequence[str] = (),
    horizon: float | None = None,
    unit: str | None = None,
    source: object = "The table",
) -> Outcome:
    """Work out which labels are positive and which column is the time. Follow-up without a horizon is refused.

    ``time`` names the column of times, or those of `Outcome.dates`.
    """
    yes, no = _split_labels(table[column], positive, source)
    times = [",".join(time)] if time else _own_times(follow_up_columns(table.drop(columns=column)), column)
    if not times and (dates := follow_up_dates(table)):
        raise InputError(
            f"{source} holds follow-up dates ('{dates[0]}'), so a patient without the event may only have been "
            "followed briefly. Give --horizon DAYS, and name the columns of dates in --time START,EVENT,LAST_CONTACT. "
            "If the outcome does not depend on the length of follow-up, name the follow-up dates in --drop."
        )
    if horizon is None and not times:
        return Outcome(column, yes, no)
    if horizon is None:
        raise InputError(
            f"{source} holds follow-up times ({', '.join(times[:6])}), so a patient without the event may only have "
            "been followed briefly. Give --time COLUMN and --horizon DAYS. If the outcome does not depend on the "
            "length of follow-up, name those columns in --drop."
        )
    if not 0 < horizon < np.inf:
        raise InputError(f"The horizon is {horizon:g}. Give a positive number of days.")
    if len(times) != 1:
        choices = f" It may be one of: {', '.join(times[:6])}." if times else ""
        raise InputError(f"A horizon needs the time of '{column}' in {source}. Name it with --time.{choices}")
    if not positive and _REVERSED.search(words(column)) and "status" not in words(column) and yes[0] in _PLAIN_YES:
        raise InputError(
            f"{source}: in column '{column}', '{yes[0]}' may mean that the event did not occur. "
            "Name the value that marks the event with --positive."
        )
    if len(time) > 1:
        return Outcome(column, yes, no, times[0], float(horizon), dates=list(time))
    if holds_dates(table[times[0]]):
        raise InputError(f"{source}: '{times[0]}' holds dates. Name their start too: --time START,EVENT,LAST_CONTACT.")
    spelt = words(f"{times[0]} {table.attrs.get('units', {}).get(times[0], '')}")
    named = [name for name, pattern in _UNITS.items() if re.search(rf"\b({pattern})\b", spelt)]
    if not (unit or named):
        _check_days(table[times[0]], horizon, source)
    unit = unit or (named[0] if named else "days")
    if unit not in DAYS:
        raise InputError(f"The time unit is '{unit}'. Choose from: {', '.join(DAYS)}.")
    return Outcome(column, yes, no, times[0], float(horizon), unit)


def known_labels(column: pd.Series, wanted: Sequence[str] = ()) -> pd.Categorical:
    """Return an outcome's labels. Those such as "unknown" and "lost to follow-up" are gaps, unless ``wanted``."""
    labels = categories(column, wanted)
    unknown = [label for label in labels.categories if _UNKNOWN.match(words(label))]
    return labels.remove_categories([label for label in unknown if label not in wanted])


def status_at(days: np.ndarray, events: np.ndarray, horizon: float) -> np.ndarray:
    """Return 1 for an event by the horizon, 0 for follow-up past it, and NaN for those censored by then."""
    # Where the study ends at the horizon, reaching it is as far as anyone can be followed.
    past = days > horizon if (days > horizon).any() else np.isclose(days, horizon, rtol=1e-3) & (events == 0)
    return np.where(past, 0.0, np.where((events == 1) & (days <= horizon), 1.0, np.nan))


def _check_days(column: pd.Series, horizon: float, source: object) -> None:
    """Refuse times without a unit that may well be months."""
    times = pd.Series(require_numbers(column, source))
    if may_be_months(times, expect_days=horizon <= times.max()):
        raise InputError(
            f"{source}: the times in '{column.name}' are short for days. Give their unit with --time-unit."
        )


def _own_times(times: list[str], column: str) -> list[str]:
    """Of several follow-up times, keep those named after the outcome, as OS.time is after OS."""
    return [name for name in times if words(name).split()[:1] == words(column).split()[:1]] or times


def _split_labels(column: pd.Series, positive: list[str] | None, source: object) -> tuple[list[str], list[str]]:
    labels = list(known_labels(column, [category_key(label) for label in positive or ()]).categories)
    where = f"{source}: column '{column.name}'"
    listed = ", ".join(labels[:8]) if len(labels) <= 8 else f"{len(labels):,} different values"
    if len(labels) < 2:
        raise InputError(
            f"{where} has only {f'the value {listed}' if labels else 'gaps'}. An outcome needs two classes."
        )
    if positive:
        yes = sorted({category_key(label) for label in positive})
        if not set(yes) < set(labels):
            raise InputError(f"{where} has {listed}. --positive must name some of these, not '{', '.join(positive)}'.")
    else:
        yes = _recognise_positive(labels)
    if not yes:
        raise InputError(f"{where} has {listed}. Say which of them count as the outcome with --positive.")
    return yes, [label for label in labels if label not in yes]


def _recognise_positive(labels: list[str]) -> list[str]:
    numbers = parse_numbers(pd.Series(labels))
    if len(labels) == 2 and all(re.fullmatch(r"-?\d+", label) for label in labels):
        return [labels[numbers.argmax()]]
    no = [label for label in labels if _NO.match(words(label))]
    yes = [label for label in labels if _YES.match(words(label)) and label not in no]
    if len(labels) == 2 and (len(no) == 1 or len(yes) == 1):
        return yes if len(yes) == 1 else [label for label in labels if label not in no]
    return yes if no and len(no) + len(yes) == len(labels) and np.isnan(numbers).all() else []
