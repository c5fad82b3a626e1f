"""Columns that look like an endpoint and were not read, with the lines that would declare it."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np
import pandas as pd

from omics.clinical.covariates import Covariate
from omics.clinical.dates import holds_dates
from omics.clinical.findings import Findings, OpenDecision, Settings
from omics.clinical.follow_up import spread_columns
from omics.clinical.names import ANY, RELAPSE, is_identifier, role, words
from omics.clinical.outcomes import Record
from omics.clinical.pairs import named_statuses, named_times
from omics.clinical.status import known_labels
from omics.clinical.values import parse_numbers

_MOST_COLUMNS, _MOST_NAMED, _MOST_LINES = 200, 8, 6
_LEAST_SPREAD = 0.4  # Follow-up starts near zero, so its SD is a larger share of its mean than an age's or a weight's.


def name_unused(table: pd.DataFrame, records: Sequence[Record], source: str, findings: Findings) -> None:
    """Name the columns that look like part of an endpoint which was not read: by name, or if none was, by value."""
    read, used = {record.endpoint for record in records}, {name for record in records for name in record.columns}
    times, statuses = [*named_times(table), *spread_columns(table)], named_statuses(table)
    unused = [name for name in dict.fromkeys(times + statuses) if name not in used]
    report, guesses = findings.notes.append, []
    if read:  # Then only what is named for another endpoint is missed. Any relapse's columns may have served.
        unused = [
            name for name in unused if role(name).endpoint not in (*read, ANY, None) or name.lower().endswith(".time")
        ]
        unused = [name for name in unused if not (read - {"OS", "DSS"} and role(name).is_about(RELAPSE))]
    else:
        unused += [name for name in table if role(name).is_date and role(name).endpoint is not None]
        report = findings.warn if unused else report
        guesses = _by_values(table.iloc[:, :_MOST_COLUMNS], times, statuses)
        unused = list(dict.fromkeys(unused + [name for guess in guesses for name in guess.values()]))
    if not unused:
        return
    named, verb = ", ".join(map(repr, unused[:_MOST_NAMED])), "are" if len(unused) > 1 else "is"
    problem = f"{source}: {named} may belong to an endpoint, but {verb} not read."
    readings: dict[str, Settings] = {}
    for guess in guesses:
        event = table[guess["event"]]
        if event.name == guess["time"]:
            readings[f"{event.count()} have '{event.name}'"] = guess
            continue
        for label, count in known_labels(event, timed=True).value_counts().iloc[::-1].items():
            readings[f"{count} have '{event.name}' {label} at '{guess['time']}'"] = guess | {"positive": [label]}
    if lines := {said: {"endpoints": {"OS": one}} for said, one in list(readings.items())[:_MOST_LINES]}:
        report(str(OpenDecision(f"{problem} They may be overall survival.", lines, in_yaml=True)))
    else:
        report(f"{problem} To declare one, add to cohort.yaml: endpoints: {{NAME: {{time: COLUMN, event: COLUMN}}}}")


def _by_values(table: pd.DataFrame, times: list[str], statuses: list[str]) -> list[dict[str, str]]:
    """List the columns that could make overall survival, under the keys of ``cohort.yaml``. Named ones go first."""
    baseline = {Covariate(kind, kind).find(table) for kind in ("sex", "stage", "grade")}
    table = table[
        [name for name in table if not (name in baseline or is_identifier(name) or "age" in words(name).split())]
    ]
    table = table[[name for name in table if role(name).endpoint in ("OS", ANY, None)]]
    dates = [name for name in table if holds_dates(table[name])][:_MOST_NAMED]
    times = [name for name in times if name in table] or [
        name for name in table if name not in dates and _is_duration(table[name])
    ]
    statuses = [name for name in statuses if name in table] or [name for name in table if table[name].nunique() == 2]
    ends = [{"time": time} for time in times]
    starts = [{"start": date} for date in dates if table[date].notna().mean() > 0.9][:1]
    for columns, start in ((times[:_MOST_NAMED], {}), *((dates, start) for start in starts)):
        has = table[[name for name in columns if name not in start.values()]].notna()
        ends += [start | {"time": name} for name in has if start and has[name].mean() > 0.9]
        parts = [
            (a, b)
            for a, b in permutations(has, 2)
            if has[a].mean() < 0.9 < (has[a] | has[b]).mean() and (start or has[b].mean() < 0.9)
        ]
        if parts:  # Only some have the time of the event, and the others have a last contact.
            return [start | {"time": time, "last_contact": contact, "event": time} for time, contact in parts]
    return [end | {"event": status} for end, status in product(ends[:_MOST_NAMED], statuses[:_MOST_NAMED])]


def _is_duration(column: pd.Series) -> bool:
    values = pd.Series(parse_numbers(column)).dropna()
    is_count = np.array_equal(values, np.arange(len(values)) + 1)
    return (
        values.nunique() > 5
        and not is_count
        and values.quantile(0.05) >= 0
        and values.std() > _LEAST_SPREAD * values.mean()
    )
