"""Columns of follow-up times: which they are, and their unit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from omics.clinical.dates import holds_dates
from omics.clinical.names import is_follow_up, role
from omics.clinical.values import parse_numbers, require_numbers
from omics.core.columns import column_key
from omics.core.units import DAYS, Unit
from omics.errors import InputError

# Read as months, these would be 33 and 15 years, which few cohorts reach.
_LONGEST_MONTHS, _MEDIAN_MONTHS = 400, 180
_LONGEST_WHOLE_MONTHS = 240  # Days are whole numbers, and months seldom are.
_FEWEST_TO_DOUBT = 10


def follow_up_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns whose names and values are those of a follow-up time."""
    named = [name for name in table.columns if is_follow_up(name) and not holds_dates(table[name])]
    return [name for name in named if pd.Series(parse_numbers(table[name])).nunique() > 5]


def stated_unit(table: pd.DataFrame, column: str) -> Unit | None:
    """Return the unit that a column's name gives, or the row of units below it."""
    below = column_key(table.attrs.get("units", {}).get(column, ""))
    return role(column).unit or next((unit for unit in DAYS if below and unit.startswith(below)), role(below).unit)


def may_be_months(times: pd.Series, *, expect_days: bool = True) -> bool:
    """Say whether times are so short that they cannot be taken for days unless their unit is stated.

    ``expect_days`` says that something else speaks for days: a name such as ``OS.time``, or a horizon among the times.
    """
    longest = _LONGEST_WHOLE_MONTHS if expect_days and (times % 1 > 0).mean() <= 0.05 else _LONGEST_MONTHS
    return times.count() >= _FEWEST_TO_DOUBT and times.max() < longest and times.median() < _MEDIAN_MONTHS


def time_unit(table: pd.DataFrame, column: str, source: object, horizon: float | None = None) -> Unit:
    """Return a column's unit: as it is stated, or as its values and the patients' other times show."""
    if unit := stated_unit(table, column):
        return unit
    times = pd.Series(require_numbers(table[column], source))
    if not may_be_months(times, expect_days=column.lower().endswith(".time") or (horizon or np.inf) <= times.max()):
        return "days"
    others = {name: parse_numbers(table[name]) for name in follow_up_columns(table) if name != column}
    plain = [
        days for name, days in others.items() if not stated_unit(table, name) and np.nanmax(days) >= _LONGEST_MONTHS
    ]
    known = [days * DAYS[unit] for name, days in others.items() if (unit := stated_unit(table, name))]
    if unit := _agreeing_unit(times, [*known, *plain]) or ("days" if plain else None):
        return unit
    raise InputError(
        f"{source}, column '{column}' states no unit, and its times (median {times.median():g}, longest "
        f"{times.max():g}) could be days, months or years. Rename it to {column}_months, {column}_years or "
        f"{column}_days, or give its unit with `time_unit` or under 'endpoints' in cohort.yaml."
    )


def _agreeing_unit(times: pd.Series, others: Sequence[np.ndarray]) -> Unit | None:
    """Return the unit in which a third of the times are also another time of the same patient."""
    for unit, length in DAYS.items():
        agree = [np.isclose(times * length, days, rtol=0.05) & (days > 0) for days in others]
        if np.sum(np.any(agree, axis=0)) > times.count() / 3:
            return unit
    return None
