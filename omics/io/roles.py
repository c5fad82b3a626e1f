"""Adds a table to a cohort's parts in a role: clinical, survival, samples, genes, a genomic table, or else a layer."""

from pathlib import Path

import pandas as pd

from omics.clinical.barcodes import parse_barcode
from omics.clinical.patients import (
    PATIENT_COLUMNS,
    SAMPLE_COLUMNS,
    ClinicalTable,
    bare_name,
    may_identify,
    patient_column,
)
from omics.core.cohort import GENOMIC
from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.formats.maf import read_mutations, tidy_mutations
from omics.io.formats.purity import read_purity, tidy_purity
from omics.io.formats.segments import is_segments, read_segments, tidy_segments
from omics.io.layers import LAYERS, is_radiomic, kind_of_layer, layer_of_features
from omics.io.matrices import long_columns, read_matrix
from omics.io.tables.layout import TextTable
from omics.io.tables.reader import Table, read_table
from omics.io.tables.stored import StoredTable

PATIENT_ROLES = ("clinical", "survival", "samples")
FILE_ROLES = (*GENOMIC, "genes")
"""The roles whose files need not be tables, as a VCF and a GTF are not."""
_READ = {"mutations": read_mutations, "purity": read_purity, "segments": read_segments}
_TIDY = {"mutations": tidy_mutations, "purity": tidy_purity, "segments": tidy_segments}
_TELLING_COLUMNS = {
    "mutations": "tumorsamplebarcode icgcmutationid referenceallele variantclassification altcounts funcrefgene dnavaf",
    "clinical": "os osstatus ostime osind vitalstatus icgcdonorid age sex gender sampletype",
    "purity": "purity absolutepurity cellularity",
}


def add_file(parts: Parts, path: Path, role: str) -> None:
    """Read a text file or workbook in one of `FILE_ROLES`."""
    if role == "genes":
        parts.genes.read(path)
    else:
        parts.genomic[role], parts.sources[role] = _READ[role](path), path.name


def add_table(parts: Parts, table: Table, role: str | None) -> None:
    """Add a table in a role. Without one, its columns tell what it holds."""
    role = role or role_of(table)
    if role in PATIENT_ROLES:
        rows = read_table(table, text=lambda name: may_identify(name, parts.patient_column))
        if role == "samples":
            parts.samples.insert(0, ClinicalTable(rows, table.path.name))
        else:
            parts.clinical.append(ClinicalTable(rows, table.path.name))
    elif role in FILE_ROLES and isinstance(table, TextTable):
        add_file(parts, table.path, role)
    elif role in GENOMIC:
        parts.genomic[role] = _TIDY[role](read_table(table, text=may_identify), table.path)
        parts.sources[role] = table.path.name
    elif role == "genes":
        parts.genes.add(table)
    elif len(table.names) < 2 and read_table(table).shape[1] < 2:
        raise InputError(f"{table.path} has a single column, so it is neither a clinical table nor a matrix.")
    else:
        add_matrix(parts, table, role)


def add_matrix(parts: Parts, table: Table, name: str | None) -> None:
    """Add a layer. Without a name, those of its file and its features tell its kind."""
    matrix = read_matrix(table if name in LAYERS else _radiomic_features(table))
    parts.add_layer(name or kind_of_layer(table.path.name, *matrix.axes) or "mrna", matrix, table.path.name)


def role_of(table: Table) -> str | None:
    """Tell a table's role from its columns. A matrix has none."""
    names, keys = table.names, {column_key(bare_name(name)) for name in table.names}
    if long_columns(names):
        return None
    if is_segments(names) and not keys.intersection(_TELLING_COLUMNS["mutations"].split()):
        return "segments"
    if {"purity", "ploidy"} <= keys:  # PURPLE and ASCAT also give the sex.
        keys -= {"sex", "gender"}
    if role := next((role for role, columns in _TELLING_COLUMNS.items() if keys.intersection(columns.split())), None):
        return role
    is_matrix = len(names) > 200 or any(map(parse_barcode, names)) or layer_of_features(pd.Index(names))
    if keys.intersection(map(column_key, (*PATIENT_COLUMNS, *SAMPLE_COLUMNS, "time"))) and not is_matrix:
        return "clinical"
    return None


def _radiomic_features(table: Table) -> Table:
    """Of a table of radiomics cases, keep the features, and not the outcomes and scan details that it carries."""
    if not (features := [*filter(is_radiomic, table.names)]):
        return table
    cases = read_table(table)
    if (patient := patient_column(cases)) is None:
        raise InputError(f"{table.path} does not say whose cases it holds. Add a column 'patient'.")
    return StoredTable(table.path, cases.set_index(patient)[features].select_dtypes("number").rename_axis("patient"))
