"""GDC's files of one sample each (STAR, HTSeq, miRNA, methylation), and a layer made of many."""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.core.cells import as_numbers, is_gap, looks_numeric
from omics.core.columns import column_key
from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.io.tables.arrow import IrregularError, regular_blocks
from omics.io.tables.layout import OpenTable, open_table
from omics.io.tables.reader import is_stored, read_header, read_table

# The layer, the columns that name a feature, and the column of values.
_HEADED = (
    ("mrna", ("genename", "geneid"), "unstranded"),
    ("mrna", ("geneid",), "unstranded"),
    ("mirna", ("mirnaid",), "readcount"),
    ("methylation", ("compositeelementref",), "betavalue"),
)
_HEADLESS = {"mrna": re.compile(r"ENSG\d{11}"), "methylation": re.compile(r"cg\d{8}")}
_MIN_SHARED_PROBES = 0.8


class Quantification(NamedTuple):
    """The values of one sample."""

    layer: str
    labels: pa.Table
    values: np.ndarray

    @property
    def features(self) -> pd.Index:
        """The features' names. A gene that has a symbol is ``SYMBOL|identifier``."""
        names = pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, self.labels.columns), "|")
        return pd.Index(pc.utf8_ltrim(names, "|").to_numpy(), name="feature")

    def as_matrix(self, sample: str) -> pd.DataFrame:
        """Return a matrix of this one sample."""
        return _matrix(self.values[None], [sample], self.features)


class _Format(NamedTuple):
    layer: str
    labels: list[int]
    values: int
    first_row: int
    has_header: bool


def read_quantification(path: Path) -> Quantification | None:
    """Read a file of one sample's counts or beta values. Return None if it is something else."""
    if is_stored(path):
        return None
    with open_table(path, header=False) as opened:
        layout = _find_format(opened.lead)
    if layout is None:
        return None
    with suppress(IrregularError):
        return _read_regular(replace(opened, lead=opened.lead[layout.first_row :]), layout)
    table = read_table(path, header=layout.has_header).iloc[0 if layout.has_header else layout.first_row :]
    if table.shape[1] <= max(*layout.labels, layout.values):
        raise InputError(f"{path} names features but has no column of values. Download it again.")
    values = as_numbers(table.iloc[:, layout.values], path).to_numpy(np.float32)
    labels = [table.iloc[:, position].astype(object).where(pd.notna, "").astype(str) for position in layout.labels]
    return Quantification(layout.layer, pa.table({str(n): pa.array(text) for n, text in enumerate(labels)}), values)


def noncoding_genes(path: Path) -> frozenset[str]:
    """Return the features of a STAR file whose type is not protein-coding. Other files give no types."""
    wanted = ("genename", "geneid", "genetype")
    if not set(wanted) <= set(map(column_key, read_header(path))):
        return frozenset()
    genes = read_table(path, text=True, columns=lambda name: column_key(name) in wanted).rename(columns=column_key)
    genes = genes[genes["genetype"].str.lower().fillna("protein_coding") != "protein_coding"]
    return frozenset((genes["genename"].fillna("") + "|" + genes["geneid"]).str.lstrip("|"))


def read_layer(paths: Sequence[Path], samples: Sequence[str]) -> tuple[pd.DataFrame, list[int]]:
    """Read many files of one kind in parallel.

    Returns
    -------
    matrix
        Samples by the features that most files have. Another methylation array that has most of those probes
        is put on them.
    left_out
        The positions of the files that measure other features.
    """
    layouts: list[Quantification] = []
    lock = threading.Lock()

    def read(path: Path) -> tuple[int, np.ndarray]:
        sample = read_quantification(path)
        if sample is None:
            raise InputError(f"{path} does not have the columns of GDC's files of that name. Download it again.")
        with lock:  # Only one copy of each list of features is kept.
            known = next((n for n, other in enumerate(layouts) if other.labels.equals(sample.labels)), len(layouts))
            if known == len(layouts):
                layouts.append(sample)
        return known, sample.values

    columns = list(in_threads(read, paths, description="Reading GDC files"))
    counts = Counter(known for known, _ in columns)
    usual = layouts[max(counts, key=lambda known: (counts[known], len(layouts[known].values)))]
    first_paths = {known: path for (known, _), path in zip(columns[::-1], paths[::-1], strict=True)}
    positions = {known: _positions(usual, layouts[known], path) for known, path in first_paths.items()}
    kept = [n for n, (known, _) in enumerate(columns) if positions[known] is not None]
    values = np.empty((len(kept), len(usual.values)), np.float32)
    for row, n in enumerate(kept):
        known, column = columns[n]
        values[row] = column if layouts[known] is usual else np.append(column, np.nan)[positions[known]]
        columns[n] = (known, values[row])
    return _matrix(values, [samples[n] for n in kept], usual.features), sorted({*range(len(paths))} - {*kept})


def _positions(usual: Quantification, other: Quantification, path: Path) -> np.ndarray | None:
    if other is usual:
        return np.arange(len(usual.values))
    wanted, present = usual.features, other.features
    if len(present) < len(wanted) and present[:-1].equals(wanted[: len(present) - 1]):
        raise InputError(
            f"{path} stops after {len(present):,} of {len(wanted):,} rows, so it is truncated. Download it again."
        )
    if not present.is_unique:
        return None
    positions = present.get_indexer(wanted)
    return positions if np.mean(positions >= 0) >= (_MIN_SHARED_PROBES if usual.layer == "methylation" else 1) else None


def _matrix(values: np.ndarray, samples: list[str], features: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(values, index=pd.Index(samples, name="sample", dtype=object), columns=features, copy=False)


def _find_format(rows: list[list[str]]) -> _Format | None:
    for number, row in enumerate(rows[:10]):
        keys = [column_key(cell) for cell in row[:30]]
        for layer, labels, values in _HEADED:
            if {*labels, values} <= {*keys} and "isoformcoords" not in keys:
                return _Format(layer, [keys.index(label) for label in labels], keys.index(values), number + 1, True)
    for number, row in enumerate(rows[:10]):
        is_value = len(row) > 1 and (looks_numeric(row[1]) or is_gap(row[1]))
        if "".join(row[2:]).strip() or (len(row) > 1 and not is_value):
            break
        for layer, pattern in _HEADLESS.items():
            if is_value and pattern.match(row[0].strip()):
                return _Format(layer, [0], 1, number, False)
    return None


def _read_regular(opened: OpenTable, layout: _Format) -> Quantification:
    types = dict.fromkeys(layout.labels, pa.string()) | {layout.values: pa.float32()}
    table = pa.Table.from_batches(regular_blocks(opened, types, layout.labels[-1], lambda batch: batch))
    values = table[-1].to_numpy()
    if layout.layer != "methylation" and np.any(values != np.floor(values)):
        raise IrregularError  # Counts are whole, so the points may separate thousands.
    labels = table.select(range(len(layout.labels))).rename_columns([*map(str, range(len(layout.labels)))])
    return Quantification(layout.layer, labels, values)
