"""The patients that are left out before an analysis: by default, and at the user's request."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from omics.clinical.outcomes import UNTIMED
from omics.clinical.patients import PATIENT_COLUMNS, SAMPLE_COLUMNS
from omics.clinical.samples import Registry
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.errors import InputError
from omics.io.tables.reader import open_table, read_table
from omics.io.tables.records import file_kind
from omics.io.tables.stored import Readers, StoredTable

logger = logging.getLogger(__name__)

Exclude = str | Path | Iterable[str] | None

# The Cancer Genome Atlas Research Network (2017), "Integrated genomic characterization of pancreatic ductal
# adenocarcinoma", Cancer Cell 32, Supplementary Table 1.
_PAAD_REVIEW = {
    "neuroendocrine tumour": "2L-AAQM 3A-A9IJ 3A-A9IL 3A-A9IN 3A-A9IO 3A-A9IR 3A-A9IS 3A-A9IV",
    "under 1% neoplastic cells": "H8-A6C1 US-A77J",
    "pseudo-normal tissue": "F2-6880 F2-7273 F2-7276 HZ-7920 HZ-7923 HZ-7924 IB-AAUV IB-AAUW RL-AAAS",
    "did not arise in the pancreas": "FB-A7DR HZ-7289 HZ-8638",
    "intraductal papillary mucinous neoplasm": "FB-AAPP HV-A7OP",
    "acinar cell carcinoma": "HZ-7918",
    "adenosquamous carcinoma": "L1-A7W4",
    "undifferentiated carcinoma": "2J-AABP",
    "systemic treatment of an earlier cancer": "IB-7654",
}
PAAD_SET_ASIDE = {
    f"TCGA-{patient}": reason for reason, patients in _PAAD_REVIEW.items() for patient in patients.split()
}
"""The 28 TCGA-PAAD patients that TCGA's own review set aside, with its reasons."""
ON_REQUEST = "on the list of patients to exclude"
_SAME_DAY = 0.5


def apply_exclusions(
    cohort: Cohort, exclude: Exclude = None, keep_flagged: bool = False, *, allow_empty: bool = False
) -> Cohort:
    """Leave out, and list, the patients that an analysis should not use.

    These are the patients in ``exclude`` (identifiers, or a file of them); unless ``keep_flagged`` is set, those
    that TCGA redacted or set aside; and, from each endpoint, those censored on day 0. An event on day 0 is kept,
    as half a day. An endpoint in which most of the censored, or most events, have no time is left out whole.
    Leaving no patient is an error, unless ``allow_empty`` is set.
    """
    reasons = {} if keep_flagged else flagged_patients(cohort)
    if reasons:
        note = f"Patients left out because TCGA set them aside or redacted them: {len(reasons)} (see `keep_flagged`)."
        logger.info(note)
        cohort = replace(cohort, notes=(*cohort.notes, note))
    if exclude is not None:
        reasons |= dict.fromkeys(named_patients(cohort, exclude), ON_REQUEST)
    if reasons:
        kept = cohort.subset(cohort.patients[~cohort.patients.isin(list(reasons))])
        if not len(kept) and not allow_empty:
            reason = next(iter(reasons.values()))
            raise InputError(f"No patient of {cohort.name} is left ({reason}). See `keep_flagged` and `exclude`.")
        cohort = kept.listing(sorted(reasons), [reasons[patient] for patient in sorted(reasons)], "cohort")
    return _without_zero_times(_without_biased_endpoints(cohort))


def flagged_patients(cohort: Cohort) -> dict[str, str]:
    """Return the patients that TCGA redacted or set aside, with the reasons."""
    reasons = {}
    if column := find_column(cohort.clinical, "Redaction"):
        is_redacted = cohort.clinical[column].astype(str).str.casefold() == "redacted"
        reasons = dict.fromkeys(cohort.patients[is_redacted], "redacted by TCGA")
    for patient in cohort.patients.intersection(list(PAAD_SET_ASIDE)):
        reasons[patient] = f"set aside by TCGA's review: {PAAD_SET_ASIDE[patient]}"
    return reasons


def named_patients(cohort: Cohort, exclude: str | Path | Iterable[str]) -> list[str]:
    """Return the patients whom these identifiers, or those in this file, name in any spelling."""
    names = read_identifiers(Path(exclude)) if isinstance(exclude, str | Path) else [str(name) for name in exclude]
    registry = Registry()
    for patient in cohort.patients:
        registry.add_patient(patient)
    for sample, patient in zip(cohort.samples["sample"], cohort.samples["patient"], strict=True):
        registry.add_sample(sample, patient)
    patients = {sample.patient for sample in registry.identify(names)}
    unknown = patients - {*cohort.patients, *cohort.exclusions["patient"]}
    if unknown:
        logger.warning("%d of the %d identifiers to exclude are not in the cohort.", len(unknown), len(patients))
    return [patient for patient in cohort.patients if patient in patients]


def read_identifiers(path: Path, readers: Readers | None = None) -> list[str]:
    """Read a list of identifiers, with or without a header, or the patient column of a table."""
    if file_kind(path) == "text" and all(
        line.startswith(b"#") or not line.strip() for line in path.read_bytes().splitlines()
    ):
        return []
    names = (*PATIENT_COLUMNS, *SAMPLE_COLUMNS, "id")
    opened = open_table(path, readers)
    has_header = isinstance(opened, StoredTable) or find_column(pd.DataFrame(columns=opened.names), *names) is not None
    table = read_table(opened if has_header else path, text=True, header=has_header, allow_empty=True)
    if len(table) == 1 and not has_header:
        return table.iloc[0].dropna().tolist()
    return table[find_column(table, *names) or table.columns[0]].dropna().tolist()


def _without_biased_endpoints(cohort: Cohort) -> Cohort:
    listed = cohort.exclusions[cohort.exclusions["patient"].isin(cohort.patients)]
    for name, outcome in cohort.endpoints.items():
        for event, who, look in ((False, "censored patients", "worse"), (True, "patients with an event", "better")):
            untimed, timed = (listed["reason"] == UNTIMED[event].format(name)).sum(), (outcome["event"] == event).sum()
            if untimed > max(timed, 1) and name in cohort.endpoints:
                note = (
                    f"{name} is left out: {untimed} of its {untimed + timed} {who} have no time, so survival would "
                    f"look far {look} than it is. Add their times, or name them in `exclude` to go on without."
                )
                logger.warning(note)
                others = {other: table for other, table in cohort.endpoints.items() if other != name}
                cohort = replace(cohort, endpoints=others, notes=(*cohort.notes, note))
                cohort = cohort.listing(outcome.index, f"{name} is left out: most {who} have no time", name)
    return cohort


def _without_zero_times(cohort: Cohort) -> Cohort:
    endpoints = {}
    for name, outcome in cohort.endpoints.items():
        is_zero = outcome["time"] == 0
        is_unseen = is_zero & ~outcome["event"]
        cohort = cohort.listing(outcome.index[is_unseen], f"no follow-up: censored on day 0 in {name}", name)
        endpoints[name] = outcome.assign(time=outcome["time"].mask(is_zero, _SAME_DAY))[~is_unseen]
    return replace(cohort, endpoints=endpoints)
