"""Clinical tables: which column names the patient, and one row for each patient."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from omics.clinical.barcodes import parse_barcode, patient_id
from omics.clinical.endpoints import Declared, read_records
from omics.clinical.findings import Findings
from omics.clinical.names import words
from omics.clinical.outcomes import Record, settle_outcomes
from omics.clinical.samples import Registry, Sample, preference, sample_kind
from omics.core.cohort import Cohort
from omics.core.columns import column_key, find_column, require_column
from omics.errors import InputError

PATIENT_COLUMNS = (
    *("patient_id", "patient", "bcr_patient_barcode", "case_submitter_id", "submitter_id", "icgc_donor_id"),
    *("donor_id", "case_id", "case", "subject_id", "subject", "participant_id", "patient_barcode"),
)
SAMPLE_COLUMNS = (
    *("sample", "sample_id", "barcode", "sample_barcode", "tumor_sample_id", "xena_sample", "sample_submitter_id"),
    *("icgc_sample_id", "icgc_specimen_id", "submitted_sample_id", "submitted_specimen_id"),
)
_OTHER_IDENTIFIERS = ("id", "pid", "column_1")
_PATIENT = re.compile(
    r"^(id|pid|ptid|mrn|usubjid|subjid|name|patient|subject|participant|case|donor)$|\bpatient barcode$"
    r"|^(patient|subject|participant|person|case|donor|pat|pt)( submitter)? ?(id|nbr|no|num|number|name|code)$"
)
_ROW = "row"
_PATIENT_KEYS = frozenset(map(column_key, PATIENT_COLUMNS))
_IDENTIFIER_KEYS = frozenset(map(column_key, PATIENT_COLUMNS + SAMPLE_COLUMNS + _OTHER_IDENTIFIERS))
_KIND_COLUMNS = ("sample_type", "specimen_type", "tissue_type", "tumor_descriptor")
_ENTITIES = "cases|project|demographic|diagnoses|treatments|exposures|follow_ups|pathology_details|samples"
_GDC_ENTITY = re.compile(rf"^({_ENTITIES})\.|\.({_ENTITIES})$", re.IGNORECASE)


class ClinicalTable(NamedTuple):
    """A table as it was read, and how to name it in messages."""

    table: pd.DataFrame
    source: str


def may_identify(column: str, patient_column: str | None = None) -> bool:
    """Say whether a column of this name may hold identifiers, which a reader must keep as text."""
    return column_key(bare_name(column)) in _IDENTIFIER_KEYS | {column_key(patient_column or "")}


def bare_name(column: str) -> str:
    """Remove the name of GDC's entity from a column such as ``demographic.gender`` or ``gender.demographic``."""
    return _GDC_ENTITY.sub("", column)


def with_bare_names(table: pd.DataFrame) -> pd.DataFrame:
    """Give all columns their `bare_name`. Where two then share one, the first is kept."""
    table = table.rename(columns=bare_name)
    return table.loc[:, ~table.columns.duplicated()]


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
        table, samples = identify_rows(table, source, registry, findings, wanted)
        records += [] if declared is None else read_records(table, declared, source, findings)
        keyed.append(_one_row_each(table, samples, source))
    for name, columns in (declared or {}).items():
        if not any(record.endpoint == name for record in records):
            table, source = tables[0] if tables else (pd.DataFrame(), "The cohort has no clinical table, so it")
            require_column(table, columns.time, source=source)
    return keyed, records


def table_cohort(table: pd.DataFrame, name: str = "The table") -> Cohort:
    """Make a plain table a Cohort without layers, in the table's order and still without endpoints.

    Rows are labelled by patient if each has a patient of its own. Otherwise they keep their labels.
    """
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(f"{name} has two columns named '{table.columns[table.columns.duplicated()][0]}'. Rename one.")
    column = identifier_column(table)
    patients = pd.Index([patient_id(text) for text in _texts(table[column])] if column else [], name="patient")
    if not column or patients.has_duplicates or "" in patients:
        patients = (table.index if table.index.is_unique else pd.RangeIndex(len(table))).rename(_ROW)
    return Cohort(table.set_axis(patients), name=name)


def with_endpoints(cohort: Cohort, declared: Mapping[str, Declared] | None = None) -> Cohort:
    """Return a cohort with the endpoints that its clinical table holds, and those that are declared."""
    findings = Findings()
    records = read_records(cohort.clinical, declared or {}, cohort.name, findings)
    return replace(cohort, endpoints=settle_outcomes(records, findings))


def row_identifiers(cohort: Cohort) -> pd.Series:
    """Return each row's patient. Where a table names none, the result is its row numbers, and has no name."""
    if cohort.patients.name != _ROW:
        return cohort.patients.to_series(name="patient")
    column = identifier_column(cohort.clinical)
    return cohort.clinical[column] if column else pd.Series(range(1, len(cohort) + 1), cohort.patients)


def patient_column(table: pd.DataFrame) -> str | None:
    """Return the column that is named for the patient. Two repeated values are a flag, as in "case"."""
    fewest = max(min(len(table), 3), 1)
    named = [name for name in table.columns if _PATIENT.search(words(name)) and table[name].nunique() >= fewest]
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
    shares = {name: len(set(_texts(table[name])).intersection(labels)) for name in unique}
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
    rows = (f"row {position + 1} of {source}" for position in is_nameless.to_numpy().nonzero()[0])
    findings.exclude(rows, "no patient identifier", "cohort")
    if is_nameless.all():
        raise InputError(f"{source}, column '{column}' is empty. It must hold the identifiers of the patients.")
    table = table[~is_nameless]
    owners = registry.identify(_texts(table[column]), are_patients=column_key(column) in _PATIENT_KEYS)
    columns = [found for name in SAMPLE_COLUMNS if (found := find_column(table, name)) and found != column]
    aliases = [_texts(table[found]) for found in columns]
    described = [_texts(table[found]) for name in _KIND_COLUMNS if (found := find_column(table, name))]
    samples = []
    for position, owner in enumerate(owners):
        names = [alias[position] for alias in aliases if alias[position]]
        barcode = parse_barcode(names[0]) if names else None
        coded = barcode.kind if barcode else None
        kind = coded or sample_kind(" ".join(texts[position] for texts in described).strip())
        registry.add_patient(owner.patient)
        for name in names:
            registry.add_sample(name, owner.patient, kind, source)
        is_named = owner.is_named or bool(coded or (names and patient_id(names[0]) != owner.patient))
        samples.append(Sample(names[0] if names else owner.name, owner.patient, kind or owner.kind, is_named))
    return table.drop(columns=column).set_axis(pd.Index([s.patient for s in samples], name="patient")), samples


def outcomes_of(records: Sequence[Record], patients: pd.Index, findings: Findings) -> dict[str, pd.DataFrame]:
    """Settle the endpoints of these patients."""

    def theirs(values: pd.Series) -> pd.Series:
        return values[values.index.isin(patients)]

    return settle_outcomes([r._replace(time=theirs(r.time), event=theirs(r.event)) for r in records], findings)


def _texts(column: pd.Series) -> list[str]:
    cells = column.convert_dtypes() if column.dtype.kind == "f" else column
    return cells.astype(str).where(column.notna(), "").tolist()


def _patient_column(table: pd.DataFrame, source: str, labels: set[str]) -> str:
    found = identifier_column(table, labels) or find_column(table, *_OTHER_IDENTIFIERS)
    unique = (name for name in table if table[name].nunique() > 0.9 * len(table) and table[name].dtype != float)
    if found := found or next(iter(table[list(unique)[:1]].select_dtypes(object)), None):
        return found
    raise InputError(
        f"{source} has no column that identifies patients. Name one 'patient'. "
        f"Its columns: {', '.join(table.columns[:30])}"
    )


def _one_row_each(table: pd.DataFrame, samples: list[Sample], source: str) -> pd.DataFrame:
    if table.index.has_duplicates:
        bare = table[[not sample.is_named for sample in samples]]
        distinct = bare[~bare.assign(**{"\0": bare.index}).duplicated().to_numpy()]
        if distinct.index.has_duplicates:
            patient = distinct.index[distinct.index.duplicated()][0]
            column = distinct.loc[patient].nunique(dropna=False).idxmax()
            raise InputError(
                f"{source} has the duplicate identifier '{patient}', in rows that differ in the column '{column}'. "
                "Keep one row for each patient."
            )
        table = table.iloc[preference(samples)]
    table = table[~table.index.duplicated()]
    table.attrs = {}
    return table
