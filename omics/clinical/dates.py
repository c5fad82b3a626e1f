"""Dates in any spelling, and the days between them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from omics.core.cells import is_gap
from omics.errors import InputError

_REMEDY = "Write dates as YYYY-MM-DD, and NA if unknown."
_YEAR_LAST = re.compile(r"(\d\d?)[./ -]+(\d\d?)[./ -]+(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4})[./ -]+(\d\d?)[./ -]+(\d\d?)(?!\d)|(\d{4})(\d\d)(\d\d)(?:\.0)?$")
_NAMED = re.compile(r"(?=.*[A-Za-z]{3})\D*\d+\D+\d")  # A month's name and two numbers.
_SERIAL = re.compile(r"[1-6]\d{4}(?:[.,]\d+)?")  # A spreadsheet's count of days, for 1927 to 2091.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\w{{1,3}}[-/.]\d{{2,4}}(\b|T)|(\d\d?(st|nd|rd|th)?[-\s])?{_MONTH}[-\s]+(\d\d?,? )?\d{{2,4}}\b"
    r"|(19|20)\d\d-?(0[1-9]|1[0-2])(-?(0[1-9]|[12]\d|3[01]))(\.0)?$",
    re.IGNORECASE,
)
_DAY_ZERO = pd.Timestamp("1899-12-30")
_MONTHS = 12
_MOST_BACKWARDS, _FAR_AHEAD = 0.2, 3650


def holds_dates(column: pd.Series) -> bool:
    """Tell whether most values are dates, written as text or as numbers such as 20240131."""
    values = column.to_numpy()
    known = values[~pd.isna(values)]
    if not len(known) or (pd.api.types.is_numeric_dtype(column) and known.min() < 19_000_000):
        return False
    return bool(np.mean([bool(_DATE.match(str(value))) for value in known[:200]]) > 0.8)


def days_since(table: pd.DataFrame, start: str, ends: Sequence[str], source: str) -> list[pd.Series]:
    """Return the days from the dates of one column to those of each of the others, NaN where either is unknown.

    Whether day or month comes first is told from all these columns together, or else refused.
    """
    texts = {name: table[name].astype(str).str.strip().where(table[name].notna(), "") for name in (start, *ends)}
    homes = {text: name for name, column in texts.items() for text in column.unique() if not is_gap(text)}
    is_day_first = _is_day_first(homes, source)
    days = {text: _day(text, is_day_first, f"{source}, column '{name}'") for text, name in homes.items()}
    spans = [texts[name].map(days).astype(float) - texts[start].map(days).astype(float) for name in ends]
    today = (pd.Timestamp.now() - _DAY_ZERO).days
    for name, span in zip(ends, spans, strict=True):
        ahead = texts[name][texts[name].map(days).astype(float) > today + _FAR_AHEAD]
        if ahead.nunique() == 1 and len(ahead) > 1:
            raise InputError(f"{source}, column '{name}' holds '{ahead.iloc[0]}', a code and no real date. {_REMEDY}")
        if (backwards := (span < 0).sum()) > max(2, _MOST_BACKWARDS * span.count()):
            raise InputError(f"{source}: in {backwards} rows, '{name}' lies before '{start}'. {_REMEDY}")
    return spans


def _is_day_first(homes: dict[str, str], source: str) -> bool:
    def refuse(text: str, problem: str) -> InputError:
        return InputError(f"{source}, column '{homes[text]}' holds '{text}', {problem}. {_REMEDY}")

    pairs = {text: (int(match[1]), int(match[2])) for text in homes if (match := _YEAR_LAST.match(text))}
    day_first, month_first = ([text for text, pair in pairs.items() if pair[n] > _MONTHS] for n in (0, 1))
    if day_first and month_first:
        raise refuse(day_first[0], f"with the day first, but '{month_first[0]}' has the month first")
    if not day_first and not month_first and (doubtful := [text for text, (a, b) in pairs.items() if a != b]):
        raise refuse(doubtful[0], "and no date shows whether the day or the month comes first")
    # A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text.
    others = [_day(text, False, f"{source}, column '{name}'") for text, name in homes.items() if text not in pairs]
    could_swap = len(others) >= 3 and all((_DAY_ZERO + timedelta(day)).day <= _MONTHS for day in others)
    if could_swap and 0 < len(pairs) == len(day_first) + len(month_first):
        raise refuse(next(iter(pairs)), "among dates whose day and month a spreadsheet seems to have swapped")
    return bool(day_first)


def _day(text: str, is_day_first: bool, where: str) -> float:
    """Return a date as a spreadsheet's count of days."""
    if _SERIAL.fullmatch(text):
        return float(text[:5])
    date = pd.NaT
    with suppress(ValueError, OverflowError):
        if match := _YEAR_FIRST.match(text):
            date = pd.Timestamp(*map(int, filter(None, match.groups())))
        elif match := _YEAR_LAST.match(text):
            layout = ("%d %m " if is_day_first else "%m %d ") + ("%Y" if len(match[3]) == 4 else "%y")
            date = pd.Timestamp(datetime.strptime(" ".join(match.groups()), layout))
        elif len(text) < 60 and _NAMED.match(text):
            date = pd.Timestamp(text).tz_localize(None)
    if pd.isna(date) or not 1900 < date.year < 2100:
        raise InputError(f"{where} holds '{text}', which is not a whole date. {_REMEDY}")
    return float((date.normalize() - _DAY_ZERO).days)
