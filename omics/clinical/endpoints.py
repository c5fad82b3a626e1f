"""Survival endpoints in a clinical table: as the user declares them, or as the table's names and values show."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since, holds_dates
from omics.clinical.findings import Findings, OpenDecision, Settings
from omics.clinical.follow_up import follow_up_records, spread_settings
from omics.clinical.labels import Outcome, define_outcome
from omics.clinical.names import named_columns, role
from omics.clinical.outcomes import COMPETING, Record
from omics.clinical.pairs import Pair, endpoint_name, entry_columns, find_pairs, own_statuses, own_times
from omics.clinical.status import read_coding
from omics.clinical.times import stated_unit
from omics.clinical.unused import name_unused
from omics.clinical.values import parse_numbers, require_numbers
from omics.core.cells import is_gap
from omics.core.columns import find_column, require_column
from omics.core.units import DAYS, Unit
from omics.errors import InputError

NO_ENTRY = "none"
_MOST_AT_ODDS = 0.1
_TIME_KEYS = ("start", "time", "last_contact")


class Declared(NamedTuple):
    """An endpoint's columns, and whatever else the user states of it.

    With ``start``, times are dates. ``last_contact`` serves where ``time`` is empty. If ``event`` is the same column
    as ``time``, those who have that time had the event.
    """

    time: str
    event: str
    unit: str | None = None
    start: str | None = None
    positive: Sequence[str] = ()
    competing: Sequence[str] = ()
    entry: str | None = None
    last_contact: str | None = None

    def settings(self) -> dict[str, Any]:
        """Return what is stated, under the keys of ``cohort.yaml``."""
        return {key: value if isinstance(value, str) else list(value) for key, value in self._asdict().items() if value}


def read_records(
    table: pd.DataFrame, declared: Mapping[str, Declared], source: str, findings: Findings
) -> list[Record]:
    """Read every endpoint of a table whose rows are labelled by patient. A declared one stands alone."""
    own = {name: one for name, one in declared.items() if find_column(table, one.time)}
    taken = {name.casefold() for name in declared}
    spoken = {find_column(table, time) for one in own.values() for time in (one.time, one.last_contact) if time}
    pairs = [pair for pair in find_pairs(table) if pair.name.casefold() not in taken]
    pairs = [pair for pair in pairs if pair.rank > 3 or pair.time not in spoken]
    try:
        records = [_record(table, name, one, source) for name, one in own.items()]
        curated = [pair for pair in pairs if pair.time.endswith(".time")]
        try:
            found = [*records, *_found_records(table, pairs, source)]
            return found + _spread_records(table, found, taken, source, findings)
        except OpenDecision:
            # Curated endpoints, as in our own exports, stand beside their raw columns, which are then only named.
            if not (curated or any(one.time.endswith(".time") for one in own.values())):
                raise
            return [*records, *_found_records(table, curated, source)]
    except OpenDecision as decision:
        stated = {name: one.settings() for name, one in declared.items()}
        raise decision.settled_by(lambda one: {"endpoints": stated | dict(one)}, in_yaml=True) from None


def chosen_records(
    table: pd.DataFrame, endpoint: str | None, stated: Settings, source: str, findings: Findings
) -> list[Record]:
    """Read the endpoint that a caller names, or describes in part with the fields of `Declared`; or else all."""
    stated = {key: value for key, value in stated.items() if value}
    pairs = [pair for pair in find_pairs(table) if pair.name.casefold() == (endpoint or pair.name).casefold()]
    try:
        if stated:
            record = _record(table, *_completed(table, endpoint, stated, pairs, source), source)
            is_of_one_cause = record.endpoint == "OS" and not endpoint and record.event.eq(COMPETING).any()
            return [record._replace(endpoint="DSS") if is_of_one_cause else record]
        records = list(_found_records(table, pairs, source))
        records += [] if endpoint and records else _spread_records(table, records, set(), source, findings)
    except OpenDecision as decision:
        raise decision.settled_by(_as_parameters) from None
    if not endpoint:
        name_unused(table, records, source, findings)
    return [record for record in records if record.endpoint.casefold() == (endpoint or record.endpoint).casefold()]


def _as_parameters(settings: Settings) -> Settings:
    [own] = settings.values()
    rest = {"time_unit" if key == "unit" else key: value for key, value in own.items() if key not in _TIME_KEYS}
    return {"time": ",".join(own[key] for key in _TIME_KEYS if key in own)} | rest


def _completed(
    table: pd.DataFrame, endpoint: str | None, stated: Settings, pairs: list[Pair], source: str
) -> tuple[str, Declared]:
    """Find the column of an endpoint that the caller did not name, and the endpoint's name."""
    columns = named_columns(table, stated["time"].split(","), source) if "time" in stated else [""]
    if len(columns) > len(_TIME_KEYS):
        raise InputError(f"`time` names {len(columns)} columns. Give at most three: START,EVENT,LAST_CONTACT.")
    has_start = len(columns) == 3 or (len(columns) == 2 and _is_start(table[columns[0]]))
    times = dict(zip(_TIME_KEYS[not has_start :], columns, strict=False))
    time = times["time"]
    event = require_column(table, stated["event"], source=source) if "event" in stated else ""
    if not time:
        leading = [pair.time for pair in sorted(pairs, key=lambda one: one.name != "OS")[:1]]
        time = _only(own_times(table, event) if event else leading, "time", source)
    event = event or _only(own_statuses(table, time), "event", source)
    is_named = role(time).endpoint or role(event).endpoint is not None
    name = endpoint or (endpoint_name(table, time, event) if is_named else event)
    return name, Declared(**{**stated, **times, "time": time, "event": event})


def _is_start(column: pd.Series) -> bool:
    """Tell a column of dates, which may be a spreadsheet's counts of days, from one of times to an event."""
    return holds_dates(column) or not pd.Series(parse_numbers(column)).median() < 10_000


def _only(columns: list[str], parameter: str, source: str) -> str:
    if len(columns) != 1:
        raise InputError(
            f"{source} does not show which column is the endpoint's {parameter}. Name it with `{parameter}`."
        )
    return columns[0]


def _found_records(table: pd.DataFrame, pairs: list[Pair], source: str) -> Iterator[Record]:
    read = set()
    for pair in sorted(pairs, key=lambda pair: not pair.time.endswith(".time")):
        rivals = [other.time for other in pairs if other.name == pair.name and pair.rank <= 3]
        if role(pair.time).endpoint is None:  # These may be no endpoint at all, and are then only named.
            with suppress(InputError):
                yield _record(table, pair.name, Declared(pair.time, pair.statuses[0]), source)
        elif len(rivals) > 1:
            readings = {
                f"'{time}', {table[time].count()} values": {pair.name: Declared(time, pair.statuses[0]).settings()}
                for time in rivals
            }
            raise OpenDecision(f"{source} has several times that could go with '{pair.statuses[0]}'.", readings)
        else:
            with suppress(*[OpenDecision] * (pair.name in read)):  # A second account is only a check on the first.
                yield _record(table, pair.name, Declared(pair.time, _one_status(table, pair, source)), source)
            read.add(pair.name)


def _one_status(table: pd.DataFrame, pair: Pair, source: str) -> str:
    """Return the first of the statuses that fit a time, unless they tell different stories."""
    events = {}
    for status in pair.statuses if len(pair.statuses) > 1 else ():
        with suppress(OpenDecision):
            yes, no, _ = read_coding(table[status], role(pair.time).endpoint or role(status).endpoint)
            events[status] = Outcome(status, yes, no, pair.time).events(table, source)
    at_odds = [(one + other == 1).sum() for one in events.values() for other in events.values()]
    if max(at_odds, default=0) > max(1, _MOST_AT_ODDS * len(table)):
        readings = {
            f"'{status}': {np.nansum(one):.0f} events of {table[status].count()}": {
                endpoint_name(table, pair.time, status): Declared(pair.time, status).settings()
            }
            for status, one in events.items()
        }
        raise OpenDecision(f"{source} has several statuses that could go with '{pair.time}'.", readings)
    # Among names that only might be the status, one that cannot be read is asked about, lest it be the true one.
    return min(pair.statuses, key=lambda status: (status in events) != (pair.rank > 2))


def _record(table: pd.DataFrame, name: str, declared: Declared, source: str) -> Record:
    named = filter(None, (declared.event, declared.start, declared.time))
    event, *time = columns = [require_column(table, column, source=source) for column in named]
    if declared.last_contact:
        columns.append(require_column(table, declared.last_contact, source=source))
        table, event = _with_contact(table, event, time[-1], columns[-1], source)
    try:
        outcome = define_outcome(
            table,
            event,
            time,
            endpoint=role(name).endpoint,
            positive=declared.positive,
            competing=declared.competing,
            unit=declared.unit,
            source=source,
        )
        events = outcome.events(table, source)
        days = outcome.days(table, events, source)
        entry = _entry(table, outcome, days, declared.entry, source)
    except OpenDecision as decision:
        raise _for_endpoint(decision, name, declared.settings()) from None
    events[outcome.competes(table)] = COMPETING
    if column := find_column(table, f"{event}.competing"):  # As `Cohort.with_outcomes` writes it.
        events[parse_numbers(table[column]) == 1] = COMPETING
    reading = outcome.reading(table, is_unit_given=bool(declared.unit), is_event_given=bool(declared.positive))
    times, statuses = pd.Series(days, table.index), pd.Series(events, table.index)
    reading += f"; without that time, '{columns[-1]}'" * bool(declared.last_contact)
    return Record(name, source, (*time[::-1], *columns), reading, times, statuses, entry)


def _with_contact(table: pd.DataFrame, event: str, time: str, contact: str, source: str) -> tuple[pd.DataFrame, str]:
    """Fill the gaps in a time with the last contact. Return the table and its status, which the gaps may make."""
    if len({stated_unit(table, time), stated_unit(table, contact)} - {None}) > 1:
        raise InputError(f"{source}: '{time}' and '{contact}' are in different units. Convert one of them.")
    has_time = table[time].notna() & ~table[time].astype(str).map(is_gap)
    filled = {time: table[time].where(has_time, table[contact])}
    if event == time:
        event = f"has {time}"
        filled[event] = has_time.map({True: "event", False: "censored"})
    return table.drop(columns=contact).assign(**filled), event


def _for_endpoint(decision: OpenDecision, name: str, known: Settings) -> OpenDecision:
    return decision.settled_by(lambda one: {name: {**known, **{key.removeprefix("time_"): one[key] for key in one}}})


def _entry(
    table: pd.DataFrame, outcome: Outcome, days: np.ndarray, stated: str | None, source: str
) -> pd.Series | None:
    """Return the days of delayed entry: from the stated column, or the one that is so named and precedes the times."""
    time, stated = outcome.time_columns[-1], stated or find_column(table, f"{outcome.column}.entry")
    if stated == NO_ENTRY or not (
        columns := named_columns(table, [stated], source) if stated else entry_columns(table, time)
    ):
        return None
    if outcome.dates and stated:
        return days_since(table, outcome.dates[0], columns, source)[0].rename(columns[0])
    entries = {
        name: require_numbers(table[name], source) * DAYS[stated_unit(table, name) or cast(Unit, outcome.unit)]
        for name in columns
    }
    late = {name: int((entry > days).sum()) for name, entry in entries.items()}
    if stated or (len(columns) == 1 and "entry" in role(columns[0]).topic and late[columns[0]] <= len(table) / 50):
        return pd.Series(entries[columns[0]], table.index, name=columns[0]).clip(lower=0)
    readings = {
        f"observed only from '{name}'; {count} patients end before it": {"entry": name} for name, count in late.items()
    }
    problem = f"{source}, column '{columns[0]}' may be the time at which patients came under observation."
    raise OpenDecision(problem, readings | {f"all are observed from the start of '{time}'": {"entry": NO_ENTRY}})


def _spread_records(
    table: pd.DataFrame, records: list[Record], taken: set[str], source: str, findings: Findings
) -> list[Record]:
    """Read survival from several columns, if no pair holds it."""
    if survival := next((record for record in records if record.endpoint == "OS"), None):
        _compare_vital_status(table, survival, findings)
    if survival or "os" in taken:
        return []
    status = next((name for name in own_statuses(table, "survival time") if role(name).endpoint is not None), None)
    try:
        records = [
            one for one in follow_up_records(table, status, source, findings) if one.endpoint.casefold() not in taken
        ]
        if not records or records[0].entry is not None:
            return records
        time = records[0].columns[0]
        outcome = Outcome("", [], [], time, unit=role(time).unit or "days")
        entry = _entry(table, outcome, records[0].time.to_numpy(), None, source)
    except OpenDecision as decision:
        raise _for_endpoint(decision, "OS", spread_settings(table, status)) from None
    return [record._replace(entry=entry) for record in records]


def _compare_vital_status(table: pd.DataFrame, survival: Record, findings: Findings) -> None:
    if column := find_column(table, "vital_status", "donor_vital_status"):
        status = table[column].astype(str).str.casefold().map({"alive": 0, "living": 0, "dead": 1, "deceased": 1})
        differs = (status.to_numpy(float) + survival.event.to_numpy()) == 1
        findings.conflict(table.index[differs].unique(), "OS", f"its status contradicts {column}; OS is used")
