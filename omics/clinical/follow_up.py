"""Endpoints that are spread over several columns: by GDC, TCGA's Biotab files and ICGC, or as dates."""

from itertools import chain

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since, holds_dates
from omics.clinical.findings import Findings
from omics.clinical.labels import Outcome
from omics.clinical.names import CONTACT, DEATH, RELAPSE, role
from omics.clinical.outcomes import Record
from omics.clinical.status import check_coding, read_coding, senses
from omics.clinical.times import read_days, time_unit
from omics.clinical.values import category_key, require_numbers
from omics.core.cells import is_gap
from omics.core.columns import find_column

_ENTRY = r"randomi[sz]ation|enrol+ment|inclusion|(study )?entry"
# What the date from which time counts is called. The first that is found is used.
_STARTS = (
    r"(initial |first |primary )?(pathologic(al)? )?(diagnosis|diag|dx)",
    r"(primary )?(surgery|operation|resection|op)",
    rf"{_ENTRY}|baseline|(treatment )?start",
)
_ENDS = (f"{DEATH}|dod", CONTACT, RELAPSE)


def spread_columns(table: pd.DataFrame) -> list[str]:
    """Return the times to death and to the last contact, if there are several, so that each is only a part."""
    parts = _times(table, DEATH) + _times(table, CONTACT)
    return parts if len(parts) > 1 else []


def follow_up_records(table: pd.DataFrame, status: str | None, source: str, findings: Findings) -> list[Record]:
    """Derive endpoints from a vital status and the times or dates of death, last contact and relapse."""
    if find_column(table, "donor_vital_status"):
        return _icgc(table, source, findings)
    ends, name, entry = [_times(table, end) for end in _ENDS], "PFS", None
    ended = [*chain(*ends)]
    if status and (ends[0] or ends[1]):
        days = [read_days(table[end], time_unit(table, end, source), source) for end in ended]
        reading = ", ".join(map(repr, ended))
    else:
        start = _start(table)
        ends = [_dates(table, end) for end in _ENDS]
        if start is None or not ends[1] or not (status or ends[0]):
            return []
        ended, name = [*chain(*ends)], "PFS" if any(role(end).endpoint == "PFS" for end in ends[2]) else "DFS"
        entered = [column for column in _dates(table, _ENTRY) if column != start][:1]
        days = days_since(table, start, ended + entered, source)
        entry = pd.Series(days.pop(), name=entered[0]).clip(lower=0) if entered else None
        reading = f"the days from '{start}' to {', '.join(map(repr, ended))}"
    spans = pd.DataFrame(np.column_stack(days), table.index, ended)
    death, contact = spans[ends[0]].max(axis=1), spans[ends[1] + ends[2]].max(axis=1)
    has_died = table[ends[0]].map(lambda cell: pd.notna(cell) and not is_gap(str(cell))).any(axis=1)
    event = _events(table, status, source).mask(lambda event: event.isna() & has_died, 1) if status else has_died * 1.0
    time = _survival(event, death if ends[0] else contact, contact, findings)
    reading += f"; event '{status}'" if status else "; event: a date of death"
    columns = (*ended, status or ended[0])
    revived = (event == 0) & death.notna()
    findings.conflict(death.index[revived], "OS", "alive, yet with a day of death; left out")
    survival = Record("OS", source, columns, reading, time, event.mask(revived), entry)
    if (relapse := spans[ends[2]].min(axis=1)).isna().all():
        return [survival]
    flags = table[[flag for flag in table if role(flag).is_about(f"{RELAPSE}( or recurrence)?") and flag not in ended]]
    is_undated = relapse.isna() & flags.map(_affirms_relapse).any(axis=1)
    time = relapse.fillna(survival.time).mask(is_undated)
    reading = f"the first of {', '.join(map(repr, ends[2]))} and death"
    return [survival, Record(name, source, columns, reading, time, survival.event.mask(relapse.notna(), 1), entry)]


def spread_settings(table: pd.DataFrame, status: str | None) -> dict[str, str]:
    """Return the keys that declare the overall survival which `follow_up_records` reads."""
    is_timed = status and (_times(table, DEATH) or _times(table, CONTACT))
    ends = [(_times if is_timed else _dates)(table, end) for end in _ENDS[:2]]
    fullest = [max(own, key=lambda name: table[name].count()) for own in ends if own]
    if not fullest:
        fullest = [
            name
            for end in ("survival_time", "interval_of_last_followup")
            if (name := find_column(table, f"donor_{end}"))
        ]
    keys = dict(zip(("time", "last_contact"), fullest, strict=False)) | {"event": status or fullest[0]}
    return keys | ({"start": start} if not is_timed and (start := _start(table)) else {})


def _start(table: pd.DataFrame) -> str | None:
    return next((name for pattern in _STARTS for name in _dates(table, pattern)), None)


def _times(table: pd.DataFrame, topic: str) -> list[str]:
    return [
        name for name in table if role(name).is_about(topic) and role(name).is_time and role(name).endpoint is not None
    ]


def _dates(table: pd.DataFrame, topic: str) -> list[str]:
    return [name for name in table if role(name).is_about(topic) and (role(name).is_date or holds_dates(table[name]))]


def _affirms_relapse(cell: object) -> bool:
    return category_key(cell) == "1" or bool(senses(category_key(cell)) & {"yes", "relapse"})


def _icgc(table: pd.DataFrame, source: str, findings: Findings) -> list[Record]:
    def column(name: str) -> pd.Series:
        return table.get(find_column(table, name), pd.Series(np.nan, table.index))

    lived, followed, relapse = (
        pd.Series(require_numbers(column(f"donor_{name}"), source), table.index)
        for name in ("survival_time", "interval_of_last_followup", "relapse_interval")
    )
    event = _events(table, str(find_column(table, "donor_vital_status")), source)
    time = _survival(event, lived, np.fmax(lived, followed), findings)
    survival = Record("OS", source, ("donor_survival_time",), "ICGC's survival time and vital status", time, event)
    if relapse.isna().all():
        return [survival]
    status = column("disease_status_last_followup").astype(str).str.casefold()
    relapsed = relapse.notna() | column("donor_relapse_type").notna() | status.str.contains("relapse|progr")
    is_free = ~relapsed & status.str.contains("remission|no evidence|stable")
    event = relapsed.astype(float).where(relapsed | is_free)
    time = relapse.mask(is_free, np.fmin(followed, survival.time))
    return [survival, Record("DFS", source, ("donor_relapse_interval",), "ICGC's relapse interval", time, event)]


def _events(table: pd.DataFrame, status: str, source: str) -> pd.Series:
    yes, no, _ = coding = read_coding(table[status], "OS", source=source)
    check_coding(table, status, coding, "OS", source, next(iter(_times(table, CONTACT)), None))
    return pd.Series(Outcome(status, yes, no, time="its times").events(table, source), table.index)


def _survival(event: pd.Series, death: pd.Series, contact: pd.Series, findings: Findings) -> pd.Series:
    is_dead = event == 1
    is_late, is_undated = is_dead & (contact > death), is_dead & death.isna() & contact.notna()
    findings.conflict(event.index[is_late], "OS", "followed up after death; the day of death is used")
    findings.conflict(event.index[is_undated], "OS", "dead, with no day of death; the last follow-up is used")
    return death.where(is_dead).fillna(contact)
