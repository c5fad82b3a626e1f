"""Which time of a clinical table goes with which status."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from omics.clinical.dates import holds_dates
from omics.clinical.follow_up import spread_columns
from omics.clinical.names import ANY, DEATH, EITHER, RELAPSE, is_entry, role
from omics.clinical.status import counts_relapses, is_vital_status, known_labels, senses
from omics.clinical.times import follow_up_columns
from omics.clinical.values import parse_numbers
from omics.core.units import DAYS

_CONVENTION = re.compile(r"(?i)(.+?)(\.time([._](days|weeks|months|years))?|_months)")


class Pair(NamedTuple):
    """A time of an endpoint, and the statuses that fit it equally well."""

    name: str
    time: str
    statuses: list[str]
    rank: int


def find_pairs(table: pd.DataFrame) -> list[Pair]:
    """Return each endpoint's closest pairs of a time and a status, those in days first."""
    pairs, statuses = [], named_statuses(table)
    for time in sorted(named_times(table), key=lambda time: DAYS[role(time).unit or "days"]):
        own = own_statuses(table, time, statuses)
        if own := [
            name
            for name in own
            if role(name).endpoint is not None
            or role(name).topic == role(time).topic
            or (role(time).endpoint is not None and is_vital_status(table[name]))
        ]:
            pairs.append(Pair(endpoint_name(table, time, own[0]), time, own, _closeness(table, time, own[0])))
    best = {pair.name: pair.rank for pair in sorted(pairs, key=lambda pair: pair.rank)}
    claimed = {status for pair in pairs if pair.rank > 3 for status in pair.statuses}
    return [
        pair for pair in pairs if pair.rank == best[pair.name] and (pair.rank > 2 or pair.statuses[0] not in claimed)
    ]


def endpoint_name(table: pd.DataFrame, time: str, status: str) -> str:
    """Name the endpoint of a time and a status."""
    if role(time).is_about(EITHER) and (stated := role(status).endpoint):
        return stated
    usual = _CONVENTION.fullmatch(time) if role(time).endpoint is None else None
    name = (
        role(time).endpoint
        or role(status).endpoint
        or (usual and usual[1])
        or role(time).topic * (role(time).endpoint is None)
    )
    return name or ("RFS" if counts_relapses(table[status], None) else "OS")


def own_times(table: pd.DataFrame, status: str) -> list[str]:
    """Return the follow-up times that belong to a status, and that no other status has as good a claim to."""
    rivals = [name for name in named_statuses(table) if name != status]
    ranks = {time: _closeness(table, time, status) for time in named_times(table) if time != status}
    claims = {time: max((_closeness(table, time, other) for other in rivals), default=0) for time in ranks}
    own = {time: rank for time, rank in ranks.items() if rank > claims[time] or rank == claims[time] > 2}
    return [time for time, rank in own.items() if rank == max(own.values())]


def entry_columns(table: pd.DataFrame, time: str) -> list[str]:
    """Return the columns that seem to say how long after time zero each patient came under observation."""
    named = {name: parse_numbers(table[name]) for name in table if name != time and is_entry(name, time)}
    timed = [name for name, values in named.items() if (values > 0).any() and not holds_dates(table[name])]
    return [name for name in timed if not 1900 < np.nanmin(named[name]) <= np.nanmax(named[name]) < 2100]


def named_times(table: pd.DataFrame) -> list[str]:
    """Return the columns that may hold an endpoint's whole time."""
    varied, spread = follow_up_columns(table), spread_columns(table)
    named = [name for name in table if role(name).is_time and role(name).endpoint is not None]
    usual = [name for name in table if role(name).endpoint is None and _CONVENTION.fullmatch(name)]
    found = [name for name in table if name in {*varied, *named, *usual} and name not in (*spread, "t", "T")]
    return [name for name in found if table[name].notna().any() and not holds_dates(table[name])]


def named_statuses(table: pd.DataFrame) -> list[str]:
    """Return the columns that are named like a status, or else those whose labels are a vital status."""
    times = named_times(table)
    topics = {role(name).topic for name in times}
    named = [name for name in table if role(name).endpoint is not None or role(name).topic in topics - {""}]
    named = [
        name for name in named if name not in (*times, "t", "T") and not (role(name).is_time or role(name).is_date)
    ]
    if not any(role(name).endpoint in ("OS", ANY) for name in named):
        named += [name for name in table.select_dtypes(object) if name not in named and is_vital_status(table[name])]
    return [name for name in named if table[name].notna().any() and not holds_dates(table[name])]


def own_statuses(table: pd.DataFrame, time: str, among: Sequence[str] = ()) -> list[str]:
    """Return the statuses that are closest to a time: first X for X.time, and X_STATUS for X_MONTHS."""
    ranks = {status: _closeness(table, time, status) for status in among or named_statuses(table)}
    own = [status for status in ranks if ranks[status] >= max(1, *ranks.values())]
    return sorted(own, key=lambda status: (status.casefold() == role(status).topic) != time.lower().endswith(".time"))


def _closeness(table: pd.DataFrame, time: str, status: str) -> int:
    """Rank how plainly a time and a status are of one endpoint, from 0 (they are not) to 5 (they have one name)."""
    when, what = role(time), role(status)
    if when.is_about(EITHER) and when.topic != what.topic:  # Papers call this DFS, RFS, PFS or EFS.
        return 3 * (what.endpoint in ("DFS", "RFS", "PFS", "EFS") and not what.is_about(RELAPSE))
    if (
        when.endpoint not in ("OS", ANY)
        and what.endpoint
        and when.endpoint != what.endpoint
        and not what.is_about(RELAPSE)
    ):
        return 0
    known = known_labels(table[status], timed=True)
    if when.is_about(f"{DEATH}|{RELAPSE}") and (table[time].notna().groupby(known.codes).mean().loc[0:] <= 0.5).any():
        return 0  # Only those with the event have this time.
    if when.topic == what.topic != "":
        return 5
    if when.endpoint and when.endpoint == what.endpoint:
        return 4
    labels = [senses(label) for label in known.categories[:20]]
    is_vital = what.endpoint == "OS" or (not what.endpoint and any("death" in found for found in labels))
    is_relapse = when.endpoint not in (None, "OS", "DSS") and what.is_about(RELAPSE)
    if when.endpoint not in ("OS", ANY):
        is_alone = not what.endpoint and not is_vital and bool(when.endpoint) and len(named_times(table)) == 1
        return 3 if is_relapse else int(is_alone)
    is_relapse &= not any(
        role(name).is_time and role(name).endpoint == what.endpoint for name in table
    )  # It has its own.
    is_readable = any(labels) or any(label[:1].isdigit() for label in known.categories[:20])
    return 3 if is_vital else 2 if is_relapse or (what.endpoint == ANY and is_readable) else int(not what.endpoint)
