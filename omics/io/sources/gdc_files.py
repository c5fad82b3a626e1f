"""GDC's files of one sample each (STAR, HTSeq, miRNA, methylation, copy number, RPPA), and a layer made of many."""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.core.cells import is_gap, looks_numeric
from omics.core.columns import column_key
from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.io.tables.layout import TextTable, open_text_table
from omics.io.tables.numbers import read_numbers
from omics.io.tables.reader import read_table

# The layer, the columns that name a feature, and the column of values.
_HEADED = (
    ("mrna", ("geneid", "genename"), "unstranded"),
    ("mrna", ("geneid",), "unstranded"),
    ("mirna", ("mirnaid",), "readcount"),
    ("methylation", ("compositeelementref",), "betavalue"),
    ("cnv", ("geneid", "genename"), "copynumber"),
    ("protein", ("peptidetarget",), "proteinexpression"),
)
_HEADLESS = {"mrna": re.compile(r"ENSG\d{11}"), "methylation": re.compile(r"cg\d{8}")}
_MIN_SHARED = {"methylation": 0.8, "protein": 0.4}  # Arrays and sets of antibodies grew over the years.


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


def read_quantification(table: TextTable) -> Quantification | None:
    """Read a file of one sample's measurements. Return None if it is something else."""
    keys = [column_key(name) for name in table.names[:30]]
    layouts = (layout for layout in _HEADED if {*layout[1], layout[2]} <= {*keys} and "isoformcoords" not in keys)
    if layout := next(layouts, None):
        layer, labels, values = layout[0], [keys.index(label) for label in layout[1]], keys.index(layout[2])
    else:
        layer = next((layer for layer, pattern in _HEADLESS.items() if pattern.match(table.names[0])), "")
        if not layer or any(keys[2:]) or not all(looks_numeric(cell) or is_gap(cell) for cell in table.names[1:]):
            return None
        table, labels, values = table.without_header(), [0], 1
        if not any(cell.strip() for row in table.lead for cell in row[1:]):
            raise InputError(f"{table.path} names features but has no column of values. Download it again.")
    texts, numbers = read_numbers(table, labels, [values])
    if layer in ("mrna", "mirna") and np.any(numbers > np.floor(numbers)) and layout:
        raise InputError(f"{table.path} has counts that are not whole. Save it without thousands separators.")
    return Quantification(layer, pa.table(texts[::-1], [*map(str, labels)]), numbers[:, 0])


def noncoding_genes(path: Path) -> frozenset[str]:
    """Return the features of a STAR file whose type is not protein-coding. Other files give no types."""
    wanted = ("genename", "geneid", "genetype")
    if not set(wanted) <= set(map(column_key, open_text_table(path).names)):
        return frozenset()
    genes = read_table(path, text=True, columns=lambda name: column_key(name) in wanted).rename(columns=column_key)
    genes = genes[genes["genetype"].str.lower().fillna("protein_coding") != "protein_coding"]
    return frozenset((genes["genename"].fillna("") + "|" + genes["geneid"]).str.lstrip("|"))


def read_layer(paths: Sequence[Path], samples: Sequence[str]) -> tuple[pd.DataFrame, list[int]]:
    """Read many files of one kind in parallel.

    Returns
    -------
    matrix
        Samples by the features that most files have. Another array that has enough of those is put on them.
    left_out
        The positions of the files that measure other features.
    """
    layouts: list[Quantification] = []
    lock = threading.Lock()

    def read(path: Path) -> tuple[int, np.ndarray]:
        sample = read_quantification(open_text_table(path))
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
    return positions if np.mean(positions >= 0) >= _MIN_SHARED.get(usual.layer, 1) else None


def _matrix(values: np.ndarray, samples: list[str], features: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(values, index=pd.Index(samples, name="sample", dtype=object), columns=features, copy=False)
