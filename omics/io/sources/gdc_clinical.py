"""GDC's clinical export: clinical.tsv of any generation, with the follow-ups and other tables of its archive."""

import re
from pathlib import Path

import pandas as pd

from omics.clinical.findings import Findings
from omics.clinical.patients import ClinicalTable, bare_name, with_bare_names
from omics.core.cells import as_numbers
from omics.core.columns import column_key, find_column, require_column
from omics.errors import InputError
from omics.io.files import files_below
from omics.io.tables.layout import TextTable
from omics.io.tables.reader import read_table

_CASE = ("cases.submitter_id", "case_submitter_id", "submitter_id")
_LATEST = ("days_to_death", "days_to_last_follow_up", "days_to_follow_up", "days_to_last_known_disease_status")
_EARLIEST = ("days_to_progression", "days_to_recurrence")
_SUPPLEMENTS = ("exposure", "pathology_detail")
_NOT_ABOUT_THE_CASE = re.compile(r"^treatment|(case|submitter|diagnosis|demographic|detail|exposure)id$|datetime$")


def is_gdc_clinical(table: TextTable) -> bool:
    """Say whether a table is GDC's clinical.tsv."""
    keys = {column_key(bare_name(name)) for name in table.names}
    return (
        {"caseid", "vitalstatus"} <= keys and bool(keys & {"submitterid", "casesubmitterid"}) and "sample" not in keys
    )


def read_gdc_clinical(path: Path, findings: Findings) -> ClinicalTable:
    """Return one row a case: its primary diagnosis, and the latest follow-up that any table records."""
    rows = _read(path)
    cases = _primary_diagnoses(rows)
    beside = {file.name.split(".")[0].lower(): file for file in files_below(path.parent, 0)}
    for supplement in filter(None, map(beside.get, _SUPPLEMENTS)):
        added = _read(supplement, allow_empty=True).groupby(level=0).first()
        cases = cases.join(added[added.columns.difference(cases.columns, sort=False)])
    visits = [rows, *([_read(beside["follow_up"], allow_empty=True)] if "follow_up" in beside else [])]
    cases = _with_outcomes(cases, visits, path.name, findings)
    kept = [name for name in cases if cases[name].notna().any() and not _NOT_ABOUT_THE_CASE.search(column_key(name))]
    return ClinicalTable(cases[kept].where(cases[kept].notna()).reset_index(), path.name)


def _read(path: Path, *, allow_empty: bool = False) -> pd.DataFrame:
    """Read one of the export's tables, labelled by case, without the columns that describe treatments."""
    table = read_table(
        path,
        text=lambda name: column_key(name).endswith("submitterid"),
        columns=lambda name: not name.lower().startswith("treatments."),
        allow_repeats=True,
        allow_empty=allow_empty,
    )
    names = table[require_column(table.dropna(axis=1, how="all") if len(table) else table, *_CASE, source=path)]
    if names.isna().any():
        raise InputError(
            f"{path}, column '{names.name}' is empty in row {names.isna().argmax() + 1}. Restore or remove it."
        )
    cases = names.astype(str).str.replace(r"_(demographic|diagnosis|treatment)\w*$", "", regex=True)
    return with_bare_names(table).set_axis(pd.Index(cases, name="patient"))


def _primary_diagnoses(rows: pd.DataFrame) -> pd.DataFrame:
    """Collapse a case's rows, which repeat for each treatment of each diagnosis, recurrence and earlier cancer."""
    rows = rows.dropna(axis=1, how="all")
    is_primary = pd.Series(True, index=rows.index)
    if column := find_column(rows, "diagnosis_is_primary_disease"):
        is_primary = rows[column].astype(str).str.casefold() != "false"
    elif column := find_column(rows, "classification_of_tumor"):
        is_primary = ~rows[column].astype(str).str.contains("prior|subsequent|recurr|progress|metasta", case=False)
    of_case = rows.groupby(level=0).nunique(dropna=False).max() == 1
    primary = rows[is_primary.to_numpy()].groupby(level=0)
    of_diagnosis = ~of_case & ((primary.nunique() > 1).mean() < 0.1)
    cases = rows.loc[~rows.index.duplicated(), of_case]
    return cases.join(primary.first().loc[:, of_diagnosis])


def _with_outcomes(cases: pd.DataFrame, visits: list[pd.DataFrame], source: str, findings: Findings) -> pd.DataFrame:
    def replace(name: str, values: pd.Series) -> pd.DataFrame:
        return cases.drop(columns=find_column(cases, name) or []).assign(**{name: values})

    for name in _LATEST + _EARLIEST:
        columns = [as_numbers(table[found], source) for table in visits if (found := find_column(table, name))]
        if columns := [column for column in columns if len(column)]:
            days = pd.concat(columns).groupby(level=0)
            cases = replace(name, days.min() if name in _EARLIEST else days.max())
    if len(visits) > 1 and (found := find_column(visits[1], "progression_or_recurrence")):
        has_progressed = visits[1][found].astype(str).str.casefold() == "yes"
        cases = replace("progression_or_recurrence", pd.Series("Yes", visits[1].index[has_progressed].unique()))
    statuses = visits[0][require_column(visits[0], "vital_status", source=source)].groupby(level=0)
    is_clear = statuses.nunique() <= 1
    findings.conflict(is_clear.index[~is_clear], "OS", "vital status differs between the patient's rows; left out")
    return replace("vital_status", statuses.first().where(is_clear))
