"""ICGC's tables: donors, specimens, samples, and measurements with one row each."""

from pathlib import Path

import pandas as pd

from omics.clinical.patients import ClinicalTable
from omics.core.columns import column_key, find_column
from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.files import Patterns, files_below, match_roles
from omics.io.long_tables import read_long
from omics.io.sources.portal import Portal
from omics.io.tables.layout import TextTable

_FILES: Patterns = {
    "survival": (r"^donor\.",),
    "clinical": (r"^specimen\.",),
    "samples": (r"^sample\.",),
    "mrna": (r"^exp_seq\.", r"^exp_array\."),
    "mirna": (r"^mirna_seq\.",),
    "methylation": (r"^meth_array\.",),
    "mutations": (r"^simple_somatic_mutation\.", r"^ssm(_open)?\."),
}
_FEATURES = {"mirnaid": "mirna", "probeid": "methylation", "geneid": "mrna"}
_VALUES = ("rawreadcount", "normalizedreadcount", "normalizedexpressionvalue", "methylationvalue")
_OWNER = ("icgc_donor_id", "icgc_specimen_id", "icgc_sample_id", "analysis_id")


def _find_files(parts: Parts, path: Path) -> dict[str, Path] | None:
    return (match_roles(files_below(path, 0), _FILES) or None) if path.is_dir() else None


def _add_measurements(parts: Parts, table: TextTable, role: str | None) -> bool:
    """Read a layer. Raw counts are used if every sample has them."""
    columns = {column_key(name): position for position, name in enumerate(table.names[:100])}
    feature = next((key for key in _FEATURES if key in columns), None)
    values = [columns[key] for key in _VALUES if key in columns]
    if not (feature and values and "icgcdonorid" in columns):
        return False
    name, present = role or _FEATURES[feature], [column for column in _OWNER if column_key(column) in columns]
    # A miRNA has a row for each of its isoforms; other repeats are the same feature measured again.
    positions = [columns[column_key(column)] for column in present]
    owners, matrix = read_long(table, positions, columns[feature], values, "sum" if name == "mirna" else "mean")
    owners = (
        owners.set_axis(present, axis=1).where(lambda cells: cells != "").reindex(columns=_OWNER[:3]).astype(object)
    )
    if owners["icgc_donor_id"].isna().any():
        raise InputError(f"{table.path} has a row without a donor. Remove it, or fill in icgc_donor_id.")
    matrix.index = pd.Index([row.dropna().iloc[-1] for _, row in owners.iterrows()], name="sample")
    parts.add_layer(name, matrix, table.path.name)
    parts.samples.append(ClinicalTable(owners, table.path.name))
    return True


def _type_samples(parts: Parts) -> None:
    """Give each sample the type of its specimen. If none is known, a donor's several specimens cannot be told apart."""
    types: dict[str, str] = {}
    for table, _ in parts.clinical + parts.samples:
        specimen, kind = find_column(table, "icgc_specimen_id"), find_column(table, "specimen_type")
        if specimen and kind:
            types |= dict(table[[specimen, kind]].dropna().itertuples(index=False))
    for position, (table, source) in enumerate(parts.samples):
        specimen = find_column(table, "icgc_specimen_id")
        if specimen and not find_column(table, "specimen_type"):
            parts.samples[position] = ClinicalTable(table.assign(specimen_type=table[specimen].map(types)), source)
            for name in [name for name in parts.layers if parts.sources.get(name) == source]:
                _drop_untyped(parts, name, parts.samples[position].table)


def _drop_untyped(parts: Parts, name: str, owners: pd.DataFrame) -> None:
    specimens = owners.groupby("icgc_donor_id")["icgc_specimen_id"].transform("nunique")
    is_doubtful = owners["specimen_type"].isna() & (specimens > 1)
    for donor, specimen in owners.loc[is_doubtful, ["icgc_donor_id", "icgc_specimen_id"]].itertuples(index=False):
        parts.findings.exclude([donor], f"specimen {specimen} is one of several, and its type is unknown", name)
    if owners["specimen_type"].isna().any():
        parts.findings.warn(
            f"{name}: some specimens have no type. Add specimen.tsv, so that normals can be told apart."
        )
    if is_doubtful.any():
        parts.layers[name] = parts.layers[name][~is_doubtful.to_numpy()]


PORTAL = Portal("ICGC", _find_files, _add_measurements, finish=_type_samples)
