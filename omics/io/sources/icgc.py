"""ICGC's tables: donors, specimens, samples, and measurements with one row each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.clinical.patients import ClinicalTable
from omics.core import limits
from omics.core.cells import as_numbers, clean_text, plain_numbers, typed_columns
from omics.core.columns import column_key, find_column
from omics.errors import InputError
from omics.io.assemble import Parts
from omics.io.files import Patterns
from omics.io.tables.arrow import IrregularError, regular_blocks
from omics.io.tables.layout import open_table
from omics.io.tables.records import UNIT

ICGC_FILES: Patterns = {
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
_OWNER = ("icgcdonorid", "icgcspecimenid", "icgcsampleid", "analysisid")

Totals = dict[tuple[str, ...], np.ndarray]
"""For each analysed sample and each column of values, the sum and the number of values of each feature."""
_ROWS_AT_ONCE = 500_000


class _Rows(NamedTuple):
    owners: pa.DictionaryArray
    features: pa.Array
    numbers: np.ndarray


def measured_layer(header: Sequence[str]) -> str | None:
    """Name the layer that a table with these columns holds, if it is one of ICGC's tables of measurements."""
    keys = {column_key(name) for name in header[:100]}
    if "icgcdonorid" in keys and keys.intersection(_VALUES):
        return next((layer for key, layer in _FEATURES.items() if key in keys), None)
    return None


def add_measurements(parts: Parts, name: str, path: Path) -> None:
    """Read a layer a block at a time. Raw counts are used if every sample has them."""
    features, sums = _read_totals(path)
    has_values = np.array([totals[:, 1].any(axis=1) for totals in sums.values()])
    column = int(has_values.sum(axis=0).argmax())
    owners = pd.DataFrame([*sums], columns=["icgc_donor_id", "icgc_specimen_id", "icgc_sample_id", "analysis"])
    values = np.full((len(sums), len(features)), np.nan, np.float32)
    for row, owner in enumerate(list(sums)):
        total, count = sums.pop(owner)[column, :, : len(features)]
        # A miRNA has a row for each of its isoforms; other repeats are the same feature measured again.
        np.divide(total, 1 if name == "mirna" else count, out=values[row, : len(total)], where=count > 0)
    labels = owners["icgc_sample_id"].where(owners["icgc_sample_id"] != "", owners["icgc_specimen_id"])
    labels = labels.where(labels != "", owners["icgc_donor_id"])
    parts.layers[name] = pd.DataFrame(values, index=pd.Index(labels, name="sample"), columns=features, copy=False)
    parts.samples.append(ClinicalTable(owners.drop(columns="analysis").where(owners != ""), path.name))


def type_samples(parts: Parts) -> None:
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


def _read_totals(path: Path) -> tuple[pd.Index, Totals]:
    with open_table(path) as opened:
        opened.require_rows()
        wanted = {name: n for n, name in enumerate(opened.names) if column_key(name) in (*_FEATURES, *_VALUES, *_OWNER)}
        donor = next(n for name, n in wanted.items() if column_key(name) == "icgcdonorid")
        with suppress(IrregularError):
            types = {n: pa.float32() if column_key(name) in _VALUES else pa.string() for name, n in wanted.items()}
            return _accumulate(
                regular_blocks(opened, types, donor, lambda batch: _rows(wanted, batch.columns, path)), path
            )
        return _accumulate((_rows(wanted, columns, path) for columns in opened.columns([*wanted.values()])), path)


def _rows(names: Collection[str], columns: list[pa.Array], path: Path) -> _Rows:
    cells = dict(zip(map(column_key, names), columns, strict=True))
    owners = pc.binary_join_element_wise(*(cells.get(key, "") for key in _OWNER), UNIT).dictionary_encode()
    numbers = _numbers({name: cells[key] for key in _VALUES for name in names if column_key(name) == key}, path)
    return _Rows(owners, next(cells[key] for key in _FEATURES if key in cells), np.array(numbers))


def _joined(blocks: Iterable[_Rows]) -> Iterator[_Rows]:
    """Join blocks until looking up their features is worth a pass over the known ones."""

    def join(held: list[_Rows]) -> _Rows:
        owners, features, numbers = zip(*held, strict=True)
        return _Rows(pa.concat_arrays(owners), pa.concat_arrays(features), np.hstack(numbers))

    held: list[_Rows] = []
    for block in blocks:
        held.append(block)
        if sum(len(rows.features) for rows in held) >= _ROWS_AT_ONCE:
            yield join(held)
            held = []
    if held:
        yield join(held)


def _accumulate(blocks: Iterable[_Rows], path: Path) -> tuple[pd.Index, Totals]:
    features = pa.array([], pa.string())
    sums: Totals = {}
    for owners, names, numbers in _joined(blocks):
        coded = pa.concat_arrays([features, names]).dictionary_encode()
        features, positions = coded.dictionary, coded.indices.to_numpy()[len(features) :]
        present = [tuple(map(clean_text, owner.split(UNIT))) for owner in owners.dictionary.to_pylist()]
        limits.check_size(path, len({*sums, *present}) * len(features), limits.MATRIX_VALUES, "values as a matrix")
        codes = owners.indices.to_numpy()
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        for owner, rows in zip(present, groups, strict=True):
            if not owner[0]:
                raise InputError(f"{path} has a row without a donor. Remove it, or fill in icgc_donor_id.")
            totals = sums.get(owner, np.zeros((len(numbers), 2, 0), np.float32))
            if totals.shape[2] < len(features):
                totals = np.pad(
                    totals, ((0, 0), (0, 0), (0, max(len(features), 2 * totals.shape[2]) - totals.shape[2]))
                )
            for (total, count), column in zip(totals, numbers, strict=True):
                known = rows[~np.isnan(column[rows])]
                np.add.at(total, positions[known], column[known])
                np.add.at(count, positions[known], np.float32(1))
            sums[owner] = totals
    if not sums:
        raise InputError(f"{path} has a header but no rows. Export or download it again.")
    return pd.Index(pc.utf8_trim_whitespace(features).to_numpy(False)), sums


def _numbers(columns: dict[str, pa.Array], path: Path) -> list[np.ndarray]:
    if all(cells.type == pa.float32() for cells in columns.values()):
        return [cells.to_numpy(zero_copy_only=False) for cells in columns.values()]
    plain = [numbers for cells in columns.values() if (numbers := plain_numbers(cells, pa.float32())) is not None]
    if len(plain) == len(columns):
        return plain
    typed = pd.DataFrame(typed_columns(columns, path))
    return [as_numbers(column, path).to_numpy(np.float32) for _, column in typed.items()]
