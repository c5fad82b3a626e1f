"""Survival endpoints in a clinical table: which time goes with which status."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from omics.clinical.dates import holds_dates
from omics.clinical.findings import Findings
from omics.clinical.follow_up import follow_up_records, spread_columns
from omics.clinical.labels import define_outcome
from omics.clinical.names import ANY, DEATH, RELAPSE, role
from omics.clinical.outcomes import Record
from omics.clinical.status import counts_relapses, known_labels, senses
from omics.clinical.times import follow_up_columns
from omics.core.columns import find_column, require_column
from omics.core.units import DAYS, Unit
from omics.errors import InputError

_CONVENTION = re.compile(r"(?i)(.+?)(\.time([._](days|weeks|months|years))?|_months)")


class Declared(NamedTuple):
    """The columns of an endpoint, and the unit of its time if that is stated. With ``start``, times are dates."""

    time: str
    event: str
    unit: Unit | None = None
    start: str | None = None


def read_records(
    table: pd.DataFrame, declared: Mapping[str, Declared], source: str, findings: Findings
) -> list[Record]:
    """Read every endpoint of a table whose rows are labelled by patient. A declared one stands alone."""
    records = [_record(table, name, one, source) for name, one in declared.items() if find_column(table, one.time)]
    taken, found = {name.casefold() for name in declared}, []
    for name, pair in _pairs(table):
        if name.casefold() not in taken:
            with suppress(*[InputError] * (role(pair.time).endpoint is None)):  # It may be no endpoint at all.
                found.append(_record(table, name, pair, source))
    records += found
    if survival := next((record for record in records if record.endpoint == "OS"), None):
        _compare_vital_status(table, survival, findings)
    elif "os" not in taken:
        status = next(iter(_own_statuses(table, "time", _statuses(table))), None)
        records += [one for one in follow_up_records(table, status, source, findings) if one.endpoint not in declared]
    return records


def own_times(table: pd.DataFrame, status: str) -> list[str]:
    """Return the follow-up times that belong to a status, and to no other more closely."""
    statuses = list(dict.fromkeys([status, *_statuses(table)]))
    times = {time: _closeness(table, time, status) for time in _times(table) if time != status}
    own = [time for time in times if times[time] >= max(1, *(_closeness(table, time, other) for other in statuses))]
    return [time for time in own if times[time] == max(map(times.__getitem__, own))]


def _record(table: pd.DataFrame, name: str, declared: Declared, source: str) -> Record:
    named = filter(None, (declared.event, declared.start, declared.time))
    event, *time = (require_column(table, column, source=source) for column in named)
    outcome = define_outcome(table, event, time, endpoint=role(name).endpoint, unit=declared.unit, source=source)
    events = outcome.events(table, source)
    days = pd.Series(outcome.days(table, events, source), table.index)
    return Record(name, f"{time[-1]} of {source}", days, pd.Series(events, table.index))


def _pairs(table: pd.DataFrame) -> list[tuple[str, Declared]]:
    """Return each endpoint's closest pairs of a time and a status, those in days first."""
    if find_column(table, "_OS_IND") and find_column(table, "_OS") and not find_column(table, "OS.time"):  # Old Xena.
        return [("OS", Declared("_OS", "_OS_IND", "days")), *_pairs(table.drop(columns=find_column(table, "_OS")))]
    statuses, pairs = _statuses(table), []
    for time in sorted(_times(table), key=lambda time: DAYS[role(time).unit or "days"]):
        own = _own_statuses(table, time, statuses)
        if own := [name for name in own if role(name).endpoint is not None or role(name).topic == role(time).topic]:
            usual = _CONVENTION.fullmatch(time) if role(time).endpoint is None else None
            name = role(time).endpoint or role(own[0]).endpoint or (usual and usual[1])
            name = name or ("RFS" if counts_relapses(table[own[0]], None) else "OS")
            pairs.append((name, Declared(time, own[0]), _closeness(table, time, own[0])))
    return [(name, pair) for name, pair, rank in pairs if rank >= max(other[2] for other in pairs if other[0] == name)]


def _times(table: pd.DataFrame) -> list[str]:
    """Return the columns that may hold an endpoint's whole time."""
    varied, spread = follow_up_columns(table), spread_columns(table)
    named = [name for name in table if role(name).is_time and role(name).endpoint is not None]
    usual = [name for name in table if role(name).endpoint is None and _CONVENTION.fullmatch(name)]
    found = [name for name in table if name in {*varied, *named, *usual} and name not in (*spread, "t", "T")]
    return [name for name in found if table[name].notna().any() and not holds_dates(table[name])]


def _statuses(table: pd.DataFrame) -> list[str]:
    times = _times(table)
    topics = {role(name).topic for name in times}
    named = [name for name in table if role(name).endpoint is not None or role(name).topic in topics - {""}]
    named = [name for name in named if name not in times and not role(name).is_time and not role(name).is_date]
    return [name for name in named if table[name].notna().any() and not holds_dates(table[name])]


def _own_statuses(table: pd.DataFrame, time: str, statuses: Sequence[str]) -> list[str]:
    """Return the statuses that are closest to a time: first X for X.time, and X_STATUS for X_MONTHS."""
    ranks = {status: _closeness(table, time, status) for status in statuses}
    own = [status for status in statuses if ranks[status] >= max(1, *ranks.values())]
    return sorted(own, key=lambda status: (status.casefold() == role(status).topic) != time.lower().endswith(".time"))


def _closeness(table: pd.DataFrame, time: str, status: str) -> int:
    """Rank how plainly a time and a status are of one endpoint, from 0 (they are not) to 5 (they have one name)."""
    when, what = role(time), role(status)
    known = known_labels(table[status], timed=True)
    if when.is_about(f"{DEATH}|{RELAPSE}") and (table[time].notna().groupby(known.codes).mean().loc[0:] <= 0.5).any():
        return 0  # Only those with the event have this time.
    if when.topic == what.topic != "":
        return 5
    if when.endpoint and when.endpoint == what.endpoint:
        return 4
    labels = [senses(label) for label in known.categories[:20]]
    is_vital = what.endpoint == "OS" or (not what.endpoint and any("death" in found for found in labels))
    if when.endpoint in ("OS", ANY):
        is_relapse = when.endpoint == ANY and what.is_about(RELAPSE)
        return 3 if is_vital else 2 if what.endpoint == ANY else int(is_relapse or what.endpoint is None)
    is_relapse = when.endpoint not in (None, "DSS") and what.is_about(RELAPSE)
    return (
        3 if is_relapse else int(not what.endpoint and not is_vital and len(_times(table)) == 1 and bool(when.endpoint))
    )


def _compare_vital_status(table: pd.DataFrame, survival: Record, findings: Findings) -> None:
    if column := find_column(table, "vital_status", "donor_vital_status"):
        status = table[column].astype(str).str.casefold().map({"alive": 0, "living": 0, "dead": 1, "deceased": 1})
        differs = (status.to_numpy(float) + survival.event.to_numpy()) == 1
        findings.conflict(table.index[differs].unique(), "OS", f"its status contradicts {column}; OS is used")
