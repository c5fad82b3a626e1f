"""A GEO series matrix, with the platform's annotation and the supplementary tables that lie beside it."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.files import files_below
from omics.io.layers import LAYERS, layer_of_features
from omics.io.matrices import holds_matrix, read_matrix
from omics.io.roles import PATIENT_ROLES, add_matrix
from omics.io.sources.characteristics import add_characteristics, name_samples
from omics.io.sources.portal import Portal
from omics.io.tables.layout import TextTable
from omics.io.tables.reader import open_table
from omics.io.tables.records import first_bytes
from omics.io.tables.soft import is_platform, read_soft

_LAYERS = {"Expression": "mrna", "Non-coding": "mirna", "Methylation": "methylation", "Protein": "protein"}
_LAYERS |= {"Genome variation": "cnv"}
_LABELLING = "^(title|description|source_name_ch.)$"
_OWN_FIELD = (
    r".*[_:.]ch\d|.*_protocol|(contact|library|supplementary|instrument|platform|data|channel|geo)_"
    r"|(title|status|type|description|relation|submission_date|last_update_date)(\.\d+)?$"
)
_PAIR = re.compile(r"\s*([^:=]*[^\W\d][^:=]*?)\s*[:=]\s*(.*)")


class Series(NamedTuple):
    """A series matrix. ``fields`` has a column for each line about the samples, without its ``!Sample_``."""

    accession: str
    platform: str
    types: list[str]
    fields: pd.DataFrame
    values: TextTable


def read_series(path: Path) -> Series:
    """Read what a series matrix says of its samples, and open its table."""
    metadata, values = read_soft(path)
    samples = pd.Index([name for name in values.names[1:] if name], name="sample")
    lines = [(key.removeprefix("Sample_"), cells) for key, cells in metadata if key.startswith("Sample_")]
    for key, cells in lines:
        if any(cells[len(samples) :]) or (key == "geo_accession" and cells[: len(samples)] != [*samples]):
            raise InputError(f"{path}: the line !Sample_{key} does not fit its table's samples. Download it again.")
    fields = pd.DataFrame([cells for _, cells in lines], [key for key, _ in lines], dtype=object)
    fields = fields.reindex(columns=range(len(samples))).fillna("").T.set_axis(samples)
    platforms = sorted({*fields.filter(regex="^platform_id$").to_numpy().ravel()} - {""})
    if len(platforms) > 1 or not all(re.fullmatch(r"GPL\d+", name) for name in platforms):
        raise InputError(f"{path} holds several platforms ({', '.join(platforms)}). Use GEO's file for one of them.")
    accession = next((cells[0] for key, cells in metadata if key == "Series_geo_accession" and cells), "")
    types = [cells[0] for key, cells in metadata if key == "Series_type" and cells]
    return Series(accession, "".join(platforms), types, fields, values)


def is_supplementary_table(name: str) -> bool:
    """Say whether a series' file of this name may be a table that its submitters added."""
    is_own = re.search(r"series_matrix|family|readme|filelist", name, re.IGNORECASE)
    return not is_own and bool(re.search(r"\.(txt|tsv|csv|tab|xlsx?)(\.gz)?$", name, re.IGNORECASE))


def add_geoquery_table(parts: Parts, table: pd.DataFrame, source: str) -> bool:
    """Read the table of samples that GEOquery made of a series matrix, if this is one. Columns added to it stay."""
    if not {"geo_accession", "characteristics_ch1"} <= {*table}:
        return False
    fields = table.astype(object).where(table.notna(), "").astype(str)
    fields.columns = fields.columns.str.replace(r"\.\d+$", "", regex=True)
    characteristics, added = _characteristics(fields), table.loc[:, ~table.columns.str.match(_OWN_FIELD)]
    known = characteristics.drop(columns=added.columns, errors="ignore").join(added)
    add_characteristics(parts, known, fields.filter(regex=_LABELLING), source)
    return True


def _is_series(path: Path) -> bool:
    return "series_matrix" in path.name or bool(
        re.search(rb'(?m)^"?!(Series|Sample)_\w+"? ?[\t,;|]', first_bytes(path))
    )


def _add_download(parts: Parts, path: Path) -> dict[str, Path] | None:
    found = [file for file in files_below(path, 0) if "series_matrix" in file.name] if path.is_dir() else []
    if len(found) > 1:
        raise InputError(
            f"{path} holds several series or platforms, whose values cannot stand in one matrix: "
            f"{', '.join(file.name for file in found)}. Name one of these files as the cohort."
        )
    return {} if found and _add_series(parts, found[0], None) else None


def _add_series(parts: Parts, path: Path, role: str | None) -> bool:
    """Read a series matrix: whole, or as only the clinical table or a layer."""
    if is_platform(path):
        raise InputError(
            f"{path} is a GEO platform's annotation or another SOFT file, not a series matrix. Put it beside the "
            "series matrix, or name it as 'genes' in a YAML description."
        )
    if not _is_series(path):
        return False
    series, beside = read_series(path), files_below(path.parent, 0)
    parts.files.add(path)
    add_characteristics(parts, _characteristics(series.fields), series.fields.filter(regex=_LABELLING), path.name)
    if role in PATIENT_ROLES:
        return True
    if series.values.lead:
        _add_values(parts, series, role)
    else:
        _add_supplement(parts, series, role, beside)
    pattern = rf"{series.platform}(?!\d)|.*\.gene_info" if series.platform and series.values.lead else r".*\.gene_info"
    for file in [file for file in beside if re.match(pattern, file.name)]:
        parts.files.add(file)
        parts.genes.read(file)
    return True


def _add_values(parts: Parts, series: Series, name: str | None) -> None:
    matrix = read_matrix(series.values)
    typed = {layer for start, layer in _LAYERS.items() for kind in series.types if kind.startswith(start)}
    name = name or layer_of_features(matrix.index) or (typed.pop() if len(typed) == 1 else "mrna")
    is_array = "SRA" not in series.fields.filter(regex="^type$").to_numpy()
    first = matrix[:1000].fillna(0).to_numpy()
    is_rounded = (
        is_array and name in LAYERS and first.min() >= 0 and first.max() > 1 and (first == np.floor(first)).all()
    )
    parts.add_layer(name, matrix.T, series.values.path.name, "linear" if is_rounded else None)  # Arrays do not count.
    if is_array and name == "mrna":
        parts.genes.array = series.platform


def _add_supplement(parts: Parts, series: Series, name: str | None, beside: list[Path]) -> None:
    """Read the supplementary table that holds a sequencing series' values. Counts go before normalised values."""
    own = [file for file in beside if re.match(rf"{re.escape(series.accession or 'GSE')}(?!\d)", file.name)]
    tables = [file for file in own if is_supplementary_table(file.name) and holds_matrix(file)]
    for words in (r"^(?!.*norm).*count", r"raw"):
        tables = [file for file in tables if re.search(words, file.name, re.IGNORECASE)] or tables
    if len(tables) == 1:
        parts.files.add(tables[0])
        add_matrix(parts, open_table(tables[0]), name)
        parts.findings.notes.append(f"The series' values are read from {tables[0].name}.")
    else:
        parts.lacking["mrna"] = f"{series.values.path.name} has no values, as is usual for sequencing. " + (
            f"Choose among {', '.join(file.name for file in tables)}, as 'mrna' in a YAML description."
            if tables
            else "Put the series' supplementary table of counts beside it."
        )


def _characteristics(fields: pd.DataFrame) -> pd.DataFrame:
    """Give each characteristic a column, wherever a sample lists it. Of two channels, one may be a common reference."""
    channels = [fields.filter(regex=f"^(characteristics|source_name)_ch{n}$") for n in (1, 2)]
    varied = [channel for channel in channels if len(channel.drop_duplicates()) > 1 and channel.size] or channels[:1]
    cells, spellings = pd.concat([fields.filter(regex="^title$"), *varied], axis=1), dict[str, str]()
    rows = []
    for row in cells.to_numpy():
        seen, values = Counter[str](), {}
        for field, cell in zip(cells.columns.str.replace(r"_ch\d$", "", regex=True), row, strict=True):
            for key, value in _pairs(cell) if field == "characteristics" else [(field, cell)]:
                key = spellings.setdefault(column_key(key), key)
                seen[key] += 1
                values[key if seen[key] == 1 else f"{key}.{seen[key]}"] = value
        rows.append(values)
    return pd.DataFrame(rows, fields.index, dtype=object)


def _pairs(cell: str) -> list[tuple[str, str]]:
    """Split "age: 61", or "age=61; sex=F" as older series have it."""
    for pieces in (cell.rstrip("; ").split(";"), cell.split(", "), [cell]):
        pairs = [(pair[1], pair[2]) for piece in pieces if (pair := _PAIR.fullmatch(piece))]
        is_cut = any(piece.count("(") != piece.count(")") for piece in pieces)  # As in "event (1: dead; 0: alive)".
        if len(pairs) == len(pieces) > 1 and not is_cut:
            return pairs
    key, colon, value = cell.rpartition("): ")
    if colon and ": " not in key.rpartition("(")[0]:
        return [(f"{key})", value)]
    key, colon, value = cell.partition(":")
    return [(key.strip(), value.strip())] if colon else pairs or [("characteristics", cell)] * bool(cell)


PORTAL = Portal("GEO", _add_download, add_file=_add_series, finish=name_samples)
