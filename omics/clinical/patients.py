"""Clinical tables: which column names the patient, and one row for each patient."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from omics.clinical.barcodes import parse_barcode, patient_id
from omics.clinical.endpoints import Declared, read_records
from omics.clinical.findings import Findings
from omics.clinical.names import is_identifier, is_outcome, words
from omics.clinical.outcomes import Record, settle_outcomes
from omics.clinical.samples import Registry, Sample, preference
from omics.clinical.times import without_units
from omics.clinical.tissues import described_samples
from omics.clinical.unused import name_unused
from omics.core.columns import column_key, find_column, require_column
from omics.errors import InputError

PATIENT_COLUMNS = (
    *("patient_id", "patient", "bcr_patient_barcode", "case_submitter_id", "submitter_id", "icgc_donor_id"),
    *("donor_id", "case_id", "case", "subject_id", "subject", "participant_id", "patient_barcode"),
)
SAMPLE_COLUMNS = (
    *(
        "sample",
        "sample_id",
        "barcode",
        "sample_barcode",
        "tumor_sample_id",
        "tumor_sample_barcode",
        "xena_sample",
        "sample_submitter_id",
    ),
    *("icgc_sample_id", "icgc_specimen_id", "submitted_sample_id", "submitted_specimen_id", "geo_accession"),
)
_OTHER_IDENTIFIERS = ("id", "pid", "column_1")
PATIENT = re.compile(
    r"^(id|pid|ptid|mrn|usubjid|subjid|name|patient|subject|participant|case|donor)$|\bpatient barcode$"
    r"|^(patient|subject|participant|person|case|donor|pat|pt)( submitter)? ?(id|nbr|no|num|number|name|code)$"
)
_VISIT = re.compile(r"^redcap |\bvisit\b")
_PATIENT_KEYS = frozenset(map(column_key, PATIENT_COLUMNS))
_IDENTIFIER_KEYS = frozenset(map(column_key, PATIENT_COLUMNS + SAMPLE_COLUMNS + _OTHER_IDENTIFIERS))
_ENTITIES = "cases|project|demographic|diagnoses|treatments|exposures|follow_ups|pathology_details|samples"
_GDC_ENTITY = re.compile(rf"^({_ENTITIES})\.|\.({_ENTITIES})$|[:.]ch1$", re.IGNORECASE)


class ClinicalTable(NamedTuple):
    """A table as it was read, and how to name it in messages."""

    table: pd.DataFrame
    source: str


def may_identify(column: str, patient_column: str | None = None) -> bool:
    """Say whether a column of this name may hold identifiers, which a reader must keep as text."""
    return column_key(bare_name(column)) in _IDENTIFIER_KEYS | {column_key(patient_column or "")}


def bare_name(column: str) -> str:
    """Remove what GDC and GEOquery add to a name: ``demographic.gender``, ``gender.demographic``, ``gender:ch1``."""
    return _GDC_ENTITY.sub("", column)


def with_bare_names(table: pd.DataFrame) -> pd.DataFrame:
    """Give all columns their `bare_name`, and times bare numbers. Where two then share one, the first is kept."""
    table = table.drop(columns=[name for name in table if f"{name}:ch1" in table]).rename(columns=bare_name)
    if {"_OS", "_OS_IND"} <= set(table.columns) and "OS.time" not in table:  # As Xena once named them.
        table = table.rename(columns={"_OS": "OS.time", "_OS_IND": "OS"})
    return without_units(table.loc[:, ~table.columns.duplicated()])


def build_clinical(
    tables: Sequence[ClinicalTable],
    patient_column: str | None,
    declared: Mapping[str, Declared] | None,
    registry: Registry,
    findings: Findings,
) -> tuple[list[pd.DataFrame], list[Record]]:
    """Return each table with one row a patient, and all their records of endpoints; fill the registry.

    If ``declared`` is None, no endpoint is read.
    """
    keyed: list[pd.DataFrame] = []
    records = []
    for table, source in tables:
        table = with_bare_names(table)
        is_first = not keyed
        wanted = patient_column if is_first or find_column(table, patient_column or "") else None
        column = wanted or _patient_column(table, source, registry.labels)
        table, samples = identify_rows(table, source, registry, findings, column)
        if is_first:
            findings.reading.append(
                f"Patients: '{column}' ({'stated' if wanted else 'evident'}); {table.index.nunique():,} in {source}"
            )
        records += [] if declared is None else read_records(table, declared, source, findings)
        # The rows of a later table with outcomes are visits. In the first, only follow-up may differ between them.
        has_visits = not is_first and any(map(is_outcome, table.columns))
        own = {
            find_column(table, name)
            for one in (declared or {}).values()
            for name in (one.time, one.event, one.last_contact)
            if name
        }
        changing = [
            name for name in table if has_visits or name in own or is_outcome(name) or _VISIT.search(words(name))
        ]
        keyed.append(_one_row_each(table, samples, changing, source))
    for table, (_, source) in zip(keyed, tables if declared is not None else (), strict=False):
        name_unused(table, records, source, findings)
    for name, columns in (declared or {}).items():
        if not any(record.endpoint == name for record in records):
            table, source = tables[0] if tables else (pd.DataFrame(), "The cohort has no clinical table, so it")
            require_column(table, columns.time, source=source)
    return keyed, records


def patient_column(table: pd.DataFrame) -> str | None:
    """Return the column that is named for the patient. Two repeated values are a flag, as in "case"."""
    fewest = max(min(len(table), 3), 1)
    named = [name for name in table.columns if PATIENT.search(words(name)) and table[name].nunique() >= fewest]
    return min(named, key=lambda name: (words(name) == "name", words(name) == "id"), default=None)


def identifier_column(table: pd.DataFrame, labels: Collection[str] = ()) -> str | None:
    """Find the identifiers: by the column's name, as TCGA barcodes, or as the ``labels`` that the layers use."""

    def is_barcodes(column: str) -> bool:
        return all(parse_barcode(str(value)) for value in table[column].dropna()[:5]) and table[column].notna().any()

    listed = [found for name in PATIENT_COLUMNS if (found := find_column(table, name))]
    listed = [name for name in listed if name != find_column(table, "case") or patient_column(table[[name]])]
    listed.sort(key=lambda name: not is_barcodes(name))
    if listed and not table[listed[0]][:1].astype(str).str.fullmatch(r"(?i)[\da-f]{8}-[\da-f-]{27}").any():
        return listed[0]
    sample = find_column(table, *SAMPLE_COLUMNS)
    unique = [
        name for name in table if labels and table[name].nunique() > 0.9 * len(table) and table[name].dtype != float
    ]
    shares = {name: len(set(as_texts(table[name])).intersection(labels)) for name in unique}
    labelling = max(shares, key=shares.__getitem__) if any(shares.values()) else None
    barcodes = next(filter(is_barcodes, [*filter(None, [sample]), *table.select_dtypes(object)]), None)
    return (
        barcodes
        or next(iter(listed), None)
        or labelling
        or (sample if labels else None)
        or patient_column(table)
        or sample
    )


def identify_rows(
    table: pd.DataFrame, source: str, registry: Registry, findings: Findings, patient_column: str | None = None
) -> tuple[pd.DataFrame, list[Sample]]:
    """Label a table's rows by patient, say which sample each row is about, and record both in the registry."""
    column = (
        require_column(table, patient_column, source=source)
        if patient_column
        else _patient_column(table, source, registry.labels)
    )
    is_nameless = table[column].isna()
    nameless = (f"row {position + 1} of {source}" for position in is_nameless.to_numpy().nonzero()[0])
    findings.exclude(nameless, "no patient identifier", "cohort")
    if is_nameless.all():
        raise InputError(f"{source}, column '{column}' is empty. It must hold the identifiers of the patients.")
    table = table[~is_nameless]
    are_patients = column_key(column) in _PATIENT_KEYS
    owners = registry.identify(as_texts(table[column]), are_patients=are_patients)
    columns = [found for name in SAMPLE_COLUMNS if (found := find_column(table, name)) and found != column]
    aliases = [as_texts(table[found]) for found in columns]
    described = described_samples(table.drop(columns=[column, *columns]), pd.Index([one.patient for one in owners]))
    tumours = {one.patient for one, kind in zip(owners, described[0], strict=True) if kind not in ("normal", "other")}
    # Among patients, a few rows may stand for cell lines or healthy donors.
    patients_listed = (
        tumours if len(tumours) > len({one.patient for one in owners}) / 2 else {one.patient for one in owners}
    )
    samples = []
    for position, (owner, kind, said) in enumerate(zip(owners, *described, strict=True)):
        names = [alias[position] for alias in aliases if alias[position]]
        barcode = parse_barcode(names[0]) if names else None
        coded = barcode.kind if barcode else None
        kind = coded or kind
        is_patient = names or (are_patients and owner.patient in patients_listed) or parse_barcode(owner.name)
        if not is_patient and (kind or owner.kind) in ("normal", "other"):
            registry.add_sample(owner.name, owner.patient, kind or owner.kind)
            continue
        registry.add_patient(owner.patient)
        for name in names:
            registry.add_sample(name, owner.patient, kind, source, said)
        is_named = owner.is_named or bool(coded or (names and patient_id(names[0]) != owner.patient))
        samples.append(
            (position, Sample(names[0] if names else owner.name, owner.patient, kind or owner.kind, is_named, said))
        )
    rows, kept = [position for position, _ in samples], [sample for _, sample in samples]
    findings.exclude(
        [owners[n].name for n in sorted(set(range(len(owners))) - set(rows))], "is normal tissue or a model", "cohort"
    )
    patients = pd.Index([sample.patient for sample in kept], name="patient")
    return table.iloc[rows].drop(columns=column).set_axis(patients), registry.as_wanted(kept)


def outcomes_of(records: Sequence[Record], patients: pd.Index, findings: Findings) -> dict[str, pd.DataFrame]:
    """Settle the endpoints of these patients."""
    theirs = []
    for record in records:
        rows = record.time.index.isin(patients)
        entry = None if record.entry is None else record.entry[rows]
        theirs.append(record._replace(time=record.time[rows], event=record.event[rows], entry=entry))
    return settle_outcomes(theirs, findings)


def as_texts(column: pd.Series) -> list[str]:
    """Return identifiers as text, and "" for a gap."""
    cells = column.convert_dtypes() if column.dtype.kind == "f" else column
    return cells.astype(str).where(column.notna(), "").tolist()


def _patient_column(table: pd.DataFrame, source: str, labels: set[str]) -> str:
    found = identifier_column(table, labels) or find_column(table, *_OTHER_IDENTIFIERS)
    unique = (name for name in table if table[name].nunique() > 0.9 * len(table) and table[name].dtype != float)
    if found := found or next(iter(table[list(unique)[:1]].select_dtypes(object)), None):
        return found
    if is_identifier(first := table.columns[0]):  # As REDCap's record_id, which a patient's visits repeat.
        return first
    raise InputError(
        f"{source} has no column that identifies patients. Name one 'patient'. "
        f"Its columns: {', '.join(table.columns[:30])}"
    )


def _one_row_each(table: pd.DataFrame, samples: list[Sample], changing: list[str], source: str) -> pd.DataFrame:
    """Keep the row of each patient's best sample. Of the ``changing`` columns, those that differ by visit are lost."""
    if table.index.has_duplicates:
        bare = table[[not sample.is_named for sample in samples]]
        by_visit = [name for name in changing if (bare[name].groupby(level=0).nunique(dropna=False) > 1).any()]
        table, bare = table.drop(columns=by_visit), bare.drop(columns=by_visit)
        if (differs := bare.groupby(level=0).nunique() > 1).any(axis=None):
            patient, column = differs.stack().idxmax()
            raise InputError(
                f"{source} has the duplicate identifier '{patient}', in rows that differ in the column '{column}'. "
                "Keep one row for each patient."
            )
        if len(bare) == len(table):  # A visit's row leaves empty what the baseline row holds.
            return table.groupby(level=0, sort=False).first().fillna(np.nan)
        table = table.iloc[preference(samples)]
    table = table[~table.index.duplicated()]
    return table
