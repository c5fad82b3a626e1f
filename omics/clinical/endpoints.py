"""Survival endpoints in a clinical table: which columns hold them, and what their values mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since
from omics.clinical.findings import Findings
from omics.core.cells import as_numbers, is_gap, looks_numeric
from omics.core.columns import column_key, find_column, require_column
from omics.core.units import DAYS, Unit
from omics.errors import InputError

DEATH = ("days_to_death", "death_days_to")
CONTACT = (
    *("days_to_last_follow_up", "days_to_follow_up", "days_to_last_known_disease_status"),
    *("last_contact_days_to", "days_to_last_known_alive"),
)
PROGRESSION = ("days_to_progression", "days_to_recurrence")

# Read as months, these would be 33 and 15 years, which few cohorts reach.
_LONGEST_MONTHS, _MEDIAN_MONTHS = 400, 180
_LONGEST_WHOLE_MONTHS = 240  # Days are whole numbers, and months seldom are.
_FEWEST_TO_DOUBT = 10
_STEMS = {
    **{name.lower(): name for name in ("OS", "DSS", "DFS", "DFI", "PFS", "PFI", "RFS", "EFS", "MFS", "DMFS")},
    **dict.fromkeys(("overallsurvival", "survival", "surv", "followup", "fu", ""), "OS"),
    **dict.fromkeys(("diseasefree", "diseasefreesurvival"), "DFS"),
    **dict.fromkeys(("progressionfree", "progressionfreesurvival"), "PFS"),
    **dict.fromkeys(("relapsefree", "relapsefreesurvival", "recurrencefree", "recurrencefreesurvival"), "RFS"),
    "diseasespecificsurvival": "DSS",
}
_TIME = re.compile(r"(?P<stem>.*?)(?P<time>time)?(in(?=days|months|years))?(?P<unit>days|weeks|months|years)?")
_CONVENTION = re.compile(r"(?i)(.+?)(\.time([._](days|weeks|months|years))?|_months)")
_PLAIN_EVENTS = ("event", "status", "vital_status", "fustat", "death", "dead")
_EVENT_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "event", "dead", "deceased", "died", "death", "deadwithtumor"), 1.0),
    **dict.fromkeys(("recurred", "recurrence", "relapse", "relapsed", "recurredprogressed"), 1.0),
    **dict.fromkeys(("progressed", "progression"), 1.0),
    **dict.fromkeys(("false", "no", "n", "noevent", "censored", "alive", "living", "aliveordeadtumorfree"), 0.0),
    **dict.fromkeys(("diseasefree", "progressionfree", "notrecurred", "losttofollowup"), 0.0),
}


class Declared(NamedTuple):
    """The columns of an endpoint, and the unit of its time if that is stated. With ``start``, times are dates."""

    time: str
    event: str
    unit: Unit | None = None
    start: str | None = None


class Record(NamedTuple):
    """One account of an endpoint: ``time`` (days) and ``event`` (0 or 1) for each row of a table, NaN if unknown."""

    endpoint: str
    origin: str
    time: pd.Series
    event: pd.Series


def column_records(
    table: pd.DataFrame, declared: Mapping[str, Declared], source: str, findings: Findings
) -> list[Record]:
    """Read the endpoints that stand in a pair of columns. Those in days come first; a declared one stands alone."""
    pairs = [(name, columns) for name, columns in declared.items() if find_column(table, columns.time)]
    taken = {name.casefold() for name in declared}
    found = [pair for pair in _recognised_pairs(table, findings) if pair[0].casefold() not in taken]
    pairs += sorted(found, key=lambda pair: DAYS[pair[1].unit or "days"])
    times = [_stated_days(table, columns, source) for _, columns in pairs]
    known = [days for days in times if days is not None]
    has_plain_days = any(
        days is not None and days.max() >= _LONGEST_MONTHS and not (columns.start or _stated_unit(table, columns))
        for (_, columns), days in zip(pairs, times, strict=True)
    )
    records = []
    for (name, columns), days in zip(pairs, times, strict=True):
        time, event = (require_column(table, column, source=source) for column in columns[:2])
        days = _matched_days(table, time, known, has_plain_days, source, findings) if days is None else days
        records.append(Record(name, f"{time} of {source}", days, read_events(table[event], source)))
    return records


def read_days(column: pd.Series, source: str) -> pd.Series:
    """Read a column of times."""
    days = as_numbers(column, source)
    if np.isinf(days).any():
        raise InputError(f"{source}, column '{column.name}' holds 'inf', which is not a time. Write NA if unknown.")
    return days


def may_be_months(times: pd.Series, *, expect_days: bool = True) -> bool:
    """Say whether times are so short that they cannot be taken for days unless their unit is stated.

    ``expect_days`` says that something else speaks for days: a name such as ``OS.time``, or a horizon among the times.
    """
    longest = _LONGEST_WHOLE_MONTHS if expect_days and (times % 1 > 0).mean() <= 0.05 else _LONGEST_MONTHS
    return times.count() >= _FEWEST_TO_DOUBT and times.max() < longest and times.median() < _MEDIAN_MONTHS


def read_events(column: pd.Series, source: str) -> pd.Series:
    """Read a column of statuses, such as 1, "Dead" or "1:DECEASED", as 1 for an event and 0 for a censoring."""
    codes = {value: _event_code(value) for value in column.dropna().unique()}
    for value, code in codes.items():
        if code is None:
            raise InputError(
                f"{source}, column '{column.name}' holds '{value}', which is not a status. "
                "Write 1 for an event, 0 for a censored patient and NA if unknown."
            )
    return column.map(codes).astype(float)


def _event_code(value: object) -> float | None:
    text = str(value).strip()
    if is_gap(text):
        return np.nan
    if match := re.fullmatch(r"([01])([.,]0*)?([eE][+-]?0+)?(\s*:.*)?", text):
        return float(match[1])
    return None if looks_numeric(text) else _EVENT_WORDS.get(column_key(text))


def _recognised_pairs(table: pd.DataFrame, findings: Findings) -> Iterator[tuple[str, Declared]]:
    if find_column(table, "_OS_IND") and find_column(table, "_OS") and not find_column(table, "OS.time"):  # Old Xena.
        yield "OS", Declared("_OS", "_OS_IND", "days")
    specific, plain = [], []
    for column in table.columns:
        match = _TIME.fullmatch(column_key(column))
        if match is None or not (match["time"] or match["unit"]):
            continue
        stem = match["stem"]
        name = _STEMS.get(stem)
        event = find_column(table, *(stem + ending for ending in ("event", "status", "ind", ""))) if stem else None
        if event and not match["unit"] and (exact := column.removesuffix(".time")) != column and exact in table:
            event = exact
        if name is None:
            usual = _CONVENTION.fullmatch(column)
            if event and usual and None not in map(_event_code, table[event].dropna().unique()):
                specific.append((usual[1], column, event, match["unit"]))
        elif event and stem not in ("followup", "fu"):
            specific.append((name, column, event, match["unit"]))
        elif name == "OS" and (event := find_column(table, *_PLAIN_EVENTS)) and (stem or match["time"]):
            plain.append((name, column, event, match["unit"]))
    if plain and all(name != "OS" for name, *_ in specific):
        specific.append(plain[0])
        findings.notes.append(f"The columns '{plain[0][1]}' and '{plain[0][2]}' are read as overall survival.")
    for name, time, event, unit in specific:
        yield name, Declared(time, event, cast(Unit | None, unit))


def _stated_days(table: pd.DataFrame, columns: Declared, source: str) -> pd.Series | None:
    """Return an endpoint's times in days, or None if nothing states their unit and they may well be months."""
    time = require_column(table, columns.time, source=source)
    if columns.start:
        return days_since(table, require_column(table, columns.start, source=source), [time], source)[0]
    times = read_days(table[time], source)
    if unit := _stated_unit(table, columns):
        return times * DAYS[unit]
    return None if may_be_months(times, expect_days=time.lower().endswith(".time")) else times


def _stated_unit(table: pd.DataFrame, columns: Declared) -> Unit | None:
    below = column_key(table.attrs.get("units", {}).get(find_column(table, columns.time), ""))
    stated = (unit for unit in DAYS if unit in column_key(columns.time) or (below and unit.startswith(below)))
    return columns.unit or next(stated, None)


def _matched_days(
    table: pd.DataFrame, column: str, known: Sequence[pd.Series], has_plain_days: bool, source: str, findings: Findings
) -> pd.Series:
    """Tell a column's unit from the patients whose time is also another, known time of theirs.

    Failing that, it is days if another column without a unit plainly holds days, and is otherwise refused.
    """
    times = read_days(table[column], source)
    portal = filter(None, (find_column(table, name) for name in DEATH + CONTACT))
    others = [*known, *(pd.to_numeric(table[name], errors="coerce") for name in portal)]
    for unit, length in DAYS.items():
        agree = [np.isclose(times * length, other, rtol=0.05) & (times > 0).to_numpy() for other in others]
        if np.sum(np.any(agree, axis=0)) > times.count() / 3:
            findings.notes.append(f"'{column}' is read as {unit}, which agrees with the table's other times.")
            return times * length
    if has_plain_days:
        findings.notes.append(f"'{column}' is read as days, like the table's other times without a unit.")
        return times
    raise InputError(
        f"{source}, column '{column}' states no unit, and its times (median {times.median():g}, longest "
        f"{times.max():g}) could be days, months or years. Rename it to {column}_months, {column}_years or "
        f"{column}_days, or give its unit under 'endpoints' in cohort.yaml."
    )
