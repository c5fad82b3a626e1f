"""One outcome for each patient and endpoint, from records that may repeat or contradict each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from omics.clinical.findings import Findings
from omics.clinical.times import tied
from omics.core.units import DAYS

COMPETING = 2
UNTIMED = {False: "{} is censored but has no time", True: "{} has an event but no time"}
"""Why a patient is left out of an endpoint, by whether they had the event."""
# Months are rounded and have 30 to 30.44 days, so times this close are the same time.
_SAME_DAYS, _SAME_SHARE = 2.0, 0.015


class Record(NamedTuple):
    """One account of an endpoint in a table, with the columns that it is read from and how.

    ``time`` and ``entry`` (days) and ``event`` (1, 0 or `COMPETING`) have a value for each row, NaN if unknown.
    """

    endpoint: str
    source: str
    columns: Sequence[str]
    reading: str
    time: pd.Series
    event: pd.Series
    entry: pd.Series | None = None


def settle_outcomes(records: Sequence[Record], findings: Findings) -> dict[str, pd.DataFrame]:
    """Return each endpoint by patient, as a `Cohort` holds it.

    An endpoint's first record counts. Others fill its gaps, carry on the follow-up of the censored if they are from
    another table, and are listed where they contradict it.
    """
    endpoints = {}
    for name in dict.fromkeys(record.endpoint for record in records):
        outcome = _settle([record for record in records if record.endpoint == name], findings)
        if len(outcome):
            endpoints[name] = outcome
    if "OS" in endpoints:
        for name, outcome in endpoints.items():
            _check_against_survival(name, outcome, endpoints["OS"], findings)
    endpoints = dict(sorted(endpoints.items(), key=lambda item: (item[0] != "OS", item[0])))
    for name, outcome in endpoints.items():
        first = next(record for record in records if record.endpoint == name)
        reading = first.reading + ("" if first.entry is None else f"; delayed entry '{first.entry.name}'")
        counts = f"{outcome['event'].sum():,} events in {len(outcome):,} patients"
        findings.reading.append(f"{name}: {reading}; {counts}, up to {outcome['time'].max() / DAYS['years']:.1f} years")
    return endpoints


def _settle(records: list[Record], findings: Findings) -> pd.DataFrame:
    name = records[0].endpoint
    settled = pd.DataFrame({"time": [], "event": [], "entry": []}, index=pd.Index([], dtype=object))
    reasons: dict[str, str] = {}
    for record in records:
        outcome = _complete(record, reasons, findings)
        both = settled.join(outcome, how="inner", rsuffix="_other")
        is_apart = _apart(both["time"], both["time_other"])
        is_later = is_apart & (both["time_other"] > both["time"]) & (both["event"] == 0)
        is_later &= record.source != records[0].source
        for patient, row in both[~is_later & (is_apart | (both["event"] != both["event_other"]))].iterrows():
            other = f"{record.columns[0]} of {record.source} has {_said(row['time_other'], row['event_other'])}"
            findings.conflict([patient], name, f"{_said(row['time'], row['event'])} is used; {other}")
        if is_later.any():
            findings.notes.append(f"{name}: {record.source} has a later follow-up of {is_later.sum()} patients.")
            settled.update(outcome.loc[both.index[is_later], ["time", "event"]])
        settled = pd.concat(
            [part for part in (settled, outcome[~outcome.index.isin(settled.index)]) if len(part)] or [settled]
        )
    lost = [patient for patient in reasons if patient not in settled.index]
    for patient in lost:
        findings.exclude([patient], reasons[patient], name)
    if len(settled) and settled["event"].all() and UNTIMED[False].format(name) in map(reasons.get, lost):
        findings.exclude(settled.index, f"{name} is not read: only events have a time", name)
        findings.warn(
            f"{name} is not read: no censored patient has a time, and the events alone would mislead. Add the time "
            "of the last follow-up. GDC has it in follow_up.tsv, which belongs beside clinical.tsv. If another column "
            "has everyone's time, add to cohort.yaml: endpoints: {NAME: {time: COLUMN, event: COLUMN, unit: UNIT}}"
        )
        settled = settled.iloc[:0]
    elif len(lost) > len(settled) / 10:
        findings.warn(f"{name}: {len(lost)} patients have no usable record and {len(settled)} do, so it may be biased.")
    outcome = pd.DataFrame({"time": tied(settled["time"].to_numpy(float)), "event": settled["event"] == 1})
    for column, values in {"competing": settled["event"] == COMPETING, "entry": settled["entry"].astype(float)}.items():
        outcome = outcome.assign(**{column: values}) if values.any() else outcome
    return outcome.rename_axis("patient").sort_index()


def _complete(record: Record, reasons: dict[str, str], findings: Findings) -> pd.DataFrame:
    """Return the usable rows of a record, one a patient, and add to ``reasons`` why the others are not."""
    name = record.endpoint
    rows = pd.DataFrame({"time": record.time.to_numpy(), "event": record.event.to_numpy()}, index=record.time.index)
    rows["entry"] = 0.0 if record.entry is None else record.entry.to_numpy()
    known = rows.dropna().rename_axis("patient").reset_index().drop_duplicates().set_index("patient")
    if known.index.has_duplicates:  # A censoring at an earlier visit is overtaken.
        known["entry"] = known["entry"].groupby(level=0).transform("min")
        end = known["time"].where(known["event"] > 0).groupby(level=0).transform("min").to_numpy()
        last = known["time"].groupby(level=0).transform("max").to_numpy()
        known = known[known["time"].to_numpy() >= np.fmin(end, last)]
    is_unseen = (known["entry"] > 0) & (known["entry"] >= known["time"])
    is_repeated, is_negative = known.index.duplicated(keep=False), known["time"] < 0
    faults = {
        UNTIMED[True].format(name): rows.index[rows["time"].isna() & (rows["event"] > 0)],
        UNTIMED[False].format(name): rows.index[rows["time"].isna() & (rows["event"] == 0)],
        f"{name} has a time but no usable status": rows.index[rows["time"].notna() & rows["event"].isna()],
        f"{name} has no entry time": rows.index[rows["entry"].isna()],
        f"{name} ends before the patient's entry": known.index[is_unseen],
        f"{name} has a negative time": known.index[is_negative],
        f"{name} differs between the patient's rows": known.index[is_repeated],
    }
    for reason, patients in faults.items():
        reasons.update(dict.fromkeys(patients, reason))
    findings.conflict(known.index[is_repeated].unique(), name, "differs between the patient's rows; left out")
    if is_negative.any():
        findings.warn(f"{name}: {is_negative.sum()} patients with a negative time in {record.source} are left out.")
    return known[~is_repeated & ~is_negative & ~is_unseen]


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
