"""Endpoints that are spread over several columns: by GDC, TCGA's Biotab files and ICGC, or as dates."""

import re

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since
from omics.clinical.endpoints import CONTACT, DEATH, PROGRESSION, Record, read_days, read_events
from omics.clinical.findings import Findings
from omics.core.cells import is_gap
from omics.core.columns import column_key, find_column

# What a column of dates is called, once "date" and "of" are taken from its name. The first start found is used.
_STARTS = (
    r"(initial|first|primary)?(pathologic(al)?)?(diagnosis|diag|dx)",
    r"(primary)?(surgery|operation|resection|op)",
    r"randomi[sz]ation|enrol+ment|inclusion|(study)?entry|baseline|(treatment)?start",
)
_DEATH = r"death|died|deceased"
_CONTACT = (
    r"(deathor)?((last|latest)(contact|followup|fu|visit|seen|news|(known|seen)?alive)|followup|censor(ing)?)(ordeath)?"
)
_RELAPSE = r"(first|disease)?(relapse|recurrence|progression)"
_STATUSES = ("vital_status", "os_status", "os_event", "os", "survival_status", "dead", "death", "died", "deceased")


def follow_up_records(table: pd.DataFrame, source: str, findings: Findings) -> list[Record]:
    """Derive endpoints from vital status, the day of death and the last contact. Rows are labelled by patient."""
    if find_column(table, "donor_vital_status"):
        return _icgc(table, source, findings)
    if find_column(table, "vital_status") and find_column(table, *DEATH, *CONTACT):
        return _gdc(table, source, findings)
    return _dated(table, source, findings)


def _dated(table: pd.DataFrame, source: str, findings: Findings) -> list[Record]:
    keys = {name: column_key(name) for name in table.columns}
    topics = {name: re.sub(r"^(date|dt)(of)?|(date|dt)$", "", key) for name, key in keys.items()}

    def dates(pattern: str) -> list[str]:
        named = (name for name, topic in topics.items() if re.fullmatch(pattern, topic))
        return [name for name in named if topics[name] != keys[name] or _holds_dates(table[name])]

    start = next((name for pattern in _STARTS for name in dates(pattern)), None)
    ends = [dates(pattern) for pattern in (_DEATH, _CONTACT, _RELAPSE)]
    ended = [name for names in ends for name in names]
    rest = table.drop(columns=ended)
    status = find_column(rest, *_STATUSES, "status", "event")
    if start is None or not ends[1] or not (status or ends[0]):
        return []
    spans = pd.concat(days_since(table, start, ended, source), axis=1, keys=ended)
    death, contact, relapse = (
        spans[ends[0]].max(axis=1),
        spans[ends[1] + ends[2]].max(axis=1),
        spans[ends[2]].min(axis=1),
    )
    findings.notes.append(f"Times are the days from '{start}' to {', '.join(map(repr, ended))}.")
    has_died = table[ends[0]].map(lambda date: pd.notna(date) and not is_gap(str(date))).any(axis=1)
    event = (
        read_events(table[status], source).mask(lambda event: event.isna() & has_died, 1) if status else has_died * 1.0
    )
    survival = _survival(event, death if ends[0] else contact, contact, f"dates of {source}", findings)
    survival = _without_revived(survival, death, findings)
    flags = [name for name in rest if re.fullmatch(f"{_RELAPSE}d?(status|event)?", keys[name])]
    is_flagged = rest[flags].apply(read_events, source=source).eq(1).any(axis=1) if ends[2] else False
    name = "PFS" if any("progression" in keys[name] for name in ends[2]) else "DFS"
    return [survival, *_first_event(name, survival, relapse, is_flagged)]


def _holds_dates(column: pd.Series) -> bool:
    return bool(column.dropna().astype(str).str.match(r"\d+[./-]\w+[./-]\d+").mean() > 0.5)


def _gdc(table: pd.DataFrame, source: str, findings: Findings) -> list[Record]:
    death = _days(table, DEATH, source).max(axis=1)
    contact = _days(table, CONTACT + PROGRESSION, source).max(axis=1)
    survival = _survival(_status(table, "vital_status", source), death, contact, f"vital_status of {source}", findings)
    survival = _without_revived(survival, death, findings)
    progression = _days(table, PROGRESSION, source).min(axis=1)
    return [survival, *_first_event("PFS", survival, progression, _has_word(table, "progression_or_recurrence", "yes"))]


def _without_revived(survival: Record, death: pd.Series, findings: Findings) -> Record:
    revived = (survival.event == 0) & death.notna()
    findings.conflict(death.index[revived], "OS", "alive, yet with a day of death; left out")
    return survival._replace(event=survival.event.mask(revived))


def _first_event(name: str, survival: Record, relapse: pd.Series, has_relapsed: pd.Series | bool) -> list[Record]:
    """Make the endpoint of relapse or death, if any relapse has a day. One that has none is left out."""
    time = relapse.fillna(survival.time).mask(relapse.isna() & has_relapsed)
    return [Record(name, survival.origin, time, survival.event.mask(relapse.notna(), 1))] if relapse.count() else []


def _icgc(table: pd.DataFrame, source: str, findings: Findings) -> list[Record]:
    lived, followed, relapse = (
        _days(table, (f"donor_{name}",), source).max(axis=1)
        for name in ("survival_time", "interval_of_last_followup", "relapse_interval")
    )
    event = _status(table, "donor_vital_status", source)
    survival = _survival(event, lived, np.fmax(lived, followed), f"donor_vital_status of {source}", findings)
    if relapse.isna().all():
        return [survival]
    status = "disease_status_last_followup"
    relapsed = relapse.notna() | _has_word(table, "donor_relapse_type", ".") | _has_word(table, status, "relapse|progr")
    is_free = ~relapsed & _has_word(table, status, "remission|no evidence|stable")
    event = relapsed.astype(float).where(relapsed | is_free)
    time = relapse.mask(is_free, np.fmin(followed, survival.time))
    return [survival, Record("DFS", f"donor_relapse_interval of {source}", time, event)]


def _status(table: pd.DataFrame, name: str, source: str) -> pd.Series:
    return read_events(table[find_column(table, name)], source)


def _survival(event: pd.Series, death: pd.Series, contact: pd.Series, origin: str, findings: Findings) -> Record:
    is_dead = event == 1
    is_late, is_undated = is_dead & (contact > death), is_dead & death.isna() & contact.notna()
    findings.conflict(event.index[is_late], "OS", "followed up after death; the day of death is used")
    findings.conflict(event.index[is_undated], "OS", "dead, with no day of death; the last follow-up is used")
    return Record("OS", origin, death.where(is_dead).fillna(contact), event)


def _days(table: pd.DataFrame, names: tuple[str, ...], source: str) -> pd.DataFrame:
    columns = filter(None, (find_column(table, name) for name in names))
    days = [read_days(table[column], source).to_numpy() for column in columns] or [np.full(len(table), np.nan)]
    return pd.DataFrame(np.column_stack(days), index=table.index)


def _has_word(table: pd.DataFrame, name: str, pattern: str) -> pd.Series:
    column = find_column(table, name)
    if column is None:
        return pd.Series(False, index=table.index)
    return table[column].notna() & table[column].astype(str).str.contains(pattern, case=False)
