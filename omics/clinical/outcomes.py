"""One outcome for each patient and endpoint, from records that may repeat or contradict each other."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from omics.clinical.findings import Findings

UNTIMED = {False: "{} is censored but has no time", True: "{} has an event but no time"}
"""Why a patient is left out of an endpoint, by whether they had the event."""
# Months are rounded and have 30 to 30.44 days, so times this close are the same time.
_SAME_DAYS, _SAME_SHARE = 2.0, 0.015


class Record(NamedTuple):
    """One account of an endpoint: ``time`` (days) and ``event`` (0 or 1) for each row of a table, NaN if unknown."""

    endpoint: str
    origin: str
    time: pd.Series
    event: pd.Series


def settle_outcomes(records: Sequence[Record], findings: Findings) -> dict[str, pd.DataFrame]:
    """Return ``time`` and ``event`` by patient for each endpoint.

    An endpoint's first record counts; later ones fill its gaps, and are listed where they differ from it.
    """
    endpoints = {}
    for name in dict.fromkeys(record.endpoint for record in records):
        outcome = _settle([record for record in records if record.endpoint == name], findings)
        if len(outcome):
            endpoints[name] = outcome
    if "OS" in endpoints:
        for name, outcome in endpoints.items():
            _check_against_survival(name, outcome, endpoints["OS"], findings)
    return dict(sorted(endpoints.items(), key=lambda item: (item[0] != "OS", item[0])))


def _settle(records: list[Record], findings: Findings) -> pd.DataFrame:
    name = records[0].endpoint
    settled = pd.DataFrame({"time": [], "event": []}, index=pd.Index([], dtype=object))
    reasons: dict[str, str] = {}
    for record in records:
        outcome = _complete(record, reasons, findings)
        both = settled.join(outcome, how="inner", rsuffix="_other")
        differs = (both["event"] != both["event_other"]) | _apart(both["time"], both["time_other"])
        for patient, time, event, other_time, other_event in both[differs].itertuples():
            detail = f"{_said(time, event)} is used; {record.origin} has {_said(other_time, other_event)}"
            findings.conflict([patient], name, detail)
        settled = pd.concat([settled, outcome[~outcome.index.isin(settled.index)]])
    lost = [patient for patient in reasons if patient not in settled.index]
    for patient in lost:
        findings.exclude([patient], reasons[patient], name)
    if len(settled) and settled["event"].all() and UNTIMED[False].format(name) in map(reasons.get, lost):
        findings.exclude(settled.index, f"{name} is not read: only events have a time", name)
        findings.warn(
            f"{name} is not read: no censored patient has a time, and the events alone would mislead. Add the time "
            "of the last follow-up. GDC has it in follow_up.tsv, which belongs beside clinical.tsv."
        )
        settled = settled.iloc[:0]
    elif len(lost) > len(settled) / 10:
        findings.warn(f"{name}: {len(lost)} patients have no usable record and {len(settled)} do, so it may be biased.")
    return settled.astype({"time": float, "event": bool}).rename_axis("patient").sort_index()


def _complete(record: Record, reasons: dict[str, str], findings: Findings) -> pd.DataFrame:
    """Return the usable rows of a record, one a patient, and add to ``reasons`` why the others are not."""
    name = record.endpoint
    rows = pd.DataFrame({"time": record.time.to_numpy(), "event": record.event.to_numpy()}, index=record.time.index)
    known = rows.dropna().rename_axis("patient").reset_index().drop_duplicates().set_index("patient")
    is_repeated, is_negative = known.index.duplicated(keep=False), known["time"] < 0
    faults = {
        UNTIMED[True].format(name): rows.index[rows["time"].isna() & (rows["event"] == 1)],
        UNTIMED[False].format(name): rows.index[rows["time"].isna() & (rows["event"] == 0)],
        f"{name} has a time but no usable status": rows.index[rows["time"].notna() & rows["event"].isna()],
        f"{name} has a negative time": known.index[is_negative],
        f"{name} differs between the patient's rows": known.index[is_repeated],
    }
    for reason, patients in faults.items():
        reasons.update(dict.fromkeys(patients, reason))
    findings.conflict(known.index[is_repeated].unique(), name, "differs between the patient's rows; left out")
    if is_negative.any():
        findings.warn(f"{name}: {is_negative.sum()} patients with a negative time in {record.origin} are left out.")
    return known[~is_repeated & ~is_negative]


def _check_against_survival(name: str, outcome: pd.DataFrame, survival: pd.DataFrame, findings: Findings) -> None:
    both = outcome.join(survival, how="inner", rsuffix="_os")
    is_later = (both["time"] > both["time_os"]) & _apart(both["time"], both["time_os"])
    findings.conflict(both.index[is_later], name, "ends later than overall survival; both are used as given")
    if name == "DSS":
        survivors = both.index[both["event"] & ~both["event_os"]]
        findings.conflict(survivors, name, "died of the disease, yet is alive in OS; both are used as given")


def _apart(time: pd.Series, other: pd.Series) -> pd.Series:
    return (time - other).abs() > _SAME_DAYS + _SAME_SHARE * time


def _said(time: float, event: float) -> str:
    return f"{'an event' if event else 'censoring'} on day {time:.0f}"
