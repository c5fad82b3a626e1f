"""Endpoints that are spread over several columns: by GDC, TCGA's Biotab files and ICGC, or as dates."""

from itertools import chain

import numpy as np
import pandas as pd

from omics.clinical.dates import days_since, holds_dates
from omics.clinical.findings import Findings
from omics.clinical.labels import define_outcome
from omics.clinical.names import CONTACT, DEATH, RELAPSE, role
from omics.clinical.outcomes import Record
from omics.clinical.status import senses
from omics.clinical.times import time_unit
from omics.clinical.values import category_key, require_numbers
from omics.core.cells import is_gap
from omics.core.columns import find_column
from omics.core.units import DAYS

# What the date from which time counts is called. The first that is found is used.
_STARTS = (
    r"(initial |first |primary )?(pathologic(al)? )?(diagnosis|diag|dx)",
    r"(primary )?(surgery|operation|resection|op)",
    r"randomi[sz]ation|enrol+ment|inclusion|(study )?entry|baseline|(treatment )?start",
)
_ENDS = (DEATH, CONTACT, RELAPSE)


def spread_columns(table: pd.DataFrame) -> list[str]:
    """Return the times to death and to the last contact, if there are several, so that each is only a part."""
    parts = _times(table, DEATH) + _times(table, CONTACT)
    return parts if len(parts) > 1 else []


def follow_up_records(table: pd.DataFrame, status: str | None, source: str, findings: Findings) -> list[Record]:
    """Derive endpoints from a vital status and the times or dates of death, last contact and relapse."""
    if find_column(table, "donor_vital_status"):
        return _icgc(table, source, findings)
    ends, name = [_times(table, end) for end in _ENDS], "PFS"
    ended = [*chain(*ends)]
    if status and (ends[0] or ends[1]):
        days = [require_numbers(table[end], source) * DAYS[time_unit(table, end, source)] for end in ended]
    else:
        start = next((name for pattern in _STARTS for name in _dates(table, pattern)), None)
        ends = [_dates(table, end) for end in _ENDS]
        if start is None or not ends[1] or not (status or ends[0]):
            return []
        ended, name = [*chain(*ends)], "PFS" if any(role(end).endpoint == "PFS" for end in ends[2]) else "DFS"
        days = days_since(table, start, ended, source)
        findings.notes.append(f"Times are the days from '{start}' to {', '.join(map(repr, ended))}.")
    spans = pd.DataFrame(np.column_stack(days), table.index, ended)
    death, contact = spans[ends[0]].max(axis=1), spans[ends[1] + ends[2]].max(axis=1)
    has_died = table[ends[0]].map(lambda cell: pd.notna(cell) and not is_gap(str(cell))).any(axis=1)
    event = _events(table, status, source).mask(lambda event: event.isna() & has_died, 1) if status else has_died * 1.0
    survival = _survival(event, death if ends[0] else contact, contact, f"{status or 'dates'} of {source}", findings)
    revived = (event == 0) & death.notna()
    findings.conflict(death.index[revived], "OS", "alive, yet with a day of death; left out")
    survival = survival._replace(event=event.mask(revived))
    if (relapse := spans[ends[2]].min(axis=1)).isna().all():
        return [survival]
    flags = table[[flag for flag in table if role(flag).is_about(f"{RELAPSE}( or recurrence)?") and flag not in ended]]
    is_undated = relapse.isna() & flags.map(_affirms_relapse).any(axis=1)
    time = relapse.fillna(survival.time).mask(is_undated)
    return [survival, Record(name, survival.origin, time, survival.event.mask(relapse.notna(), 1))]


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
    survival = _survival(event, lived, np.fmax(lived, followed), f"donor_vital_status of {source}", findings)
    if relapse.isna().all():
        return [survival]
    status = column("disease_status_last_followup").astype(str).str.casefold()
    relapsed = relapse.notna() | column("donor_relapse_type").notna() | status.str.contains("relapse|progr")
    is_free = ~relapsed & status.str.contains("remission|no evidence|stable")
    event = relapsed.astype(float).where(relapsed | is_free)
    time = relapse.mask(is_free, np.fmin(followed, survival.time))
    return [survival, Record("DFS", f"donor_relapse_interval of {source}", time, event)]


def _events(table: pd.DataFrame, status: str, source: str) -> pd.Series:
    outcome = define_outcome(table, status, ["start", "end"], endpoint="OS", source=source)
    return pd.Series(outcome.events(table, source), table.index)


def _survival(event: pd.Series, death: pd.Series, contact: pd.Series, origin: str, findings: Findings) -> Record:
    is_dead = event == 1
    is_late, is_undated = is_dead & (contact > death), is_dead & death.isna() & contact.notna()
    findings.conflict(event.index[is_late], "OS", "followed up after death; the day of death is used")
    findings.conflict(event.index[is_undated], "OS", "dead, with no day of death; the last follow-up is used")
    return Record("OS", origin, death.where(is_dead).fillna(contact), event)
