"""Matrices of measurements, in either orientation, read a block at a time into float32."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from omics.clinical.barcodes import parse_barcode
from omics.core.cells import as_numbers, as_text, is_gap, looks_numeric
from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.long_tables import read_long
from omics.io.tables.numbers import read_numbers
from omics.io.tables.reader import Table, open_table
from omics.io.tables.stored import StoredTable

SAMPLE_LABELS = ("sample", "sampleid", "barcode", "patient", "patientid", "bcrpatientbarcode", "caseid", "case")
_FEATURE_LABELS = (
    *("feature", "featureid", "compositeelementref", "entitystableid", "probe", "probeid", "idref"),
    *("peptidetarget", "reporterref", "hybridizationref", "scanref"),
)
_SYMBOLS = ("hugosymbol", "hugogenesymbol", "genename", "genesymbol", "symbol", "gene")
_ENSEMBL = ("geneid", "ensemblid", "ensemblgeneid", "ensembl")
_ENTREZ = ("entrezgeneid", "entrezid", "entrez")
_LABELS = (*_FEATURE_LABELS, *SAMPLE_LABELS, *_ENSEMBL, *_SYMBOLS, *_ENTREZ, "mirnaid", "id", "name")
_LONG_FEATURES = (*_FEATURE_LABELS, *_ENSEMBL, *_SYMBOLS, *_ENTREZ, "mirnaid", "mirna", "protein")
_LONG_VALUES = re.compile(r"values?|expr(ession)?|(raw|read)?counts?|tpm|fpkm|beta(value)?|abundance|intensity")
_ANNOTATIONS = frozenset(
    (
        *_LABELS,
        *("description", "group", "genetype", "genebiotype", "transcriptid", "cytoband", "locusid"),
        *("chr", "chrom", "chromosome", "start", "end", "strand", "length", "genomiccoordinate"),
    )
)


def read_matrix(path: str | Path | Table) -> pd.DataFrame:
    r"""Read a matrix as the file lays it out, with text labels on both axes and float32 values.

    Columns of annotation, such as ``Entrez_Gene_Id`` or a description, are not values. Any other text is an error.
    A long table, with a row for each sample and feature, comes with the samples in rows.

    Parameters
    ----------
    path
        Any file that `read_table` reads.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "mrna.csv")).write_text("gene,P1,P2\nKRAS,10,7\nTP53,0,90\n")
    >>> read_matrix(path).loc["KRAS"].to_dict()
    {'P1': 10.0, 'P2': 7.0}
    """
    table = open_table(path)
    source, names = str(table.path), table.names
    if columns := long_columns(names):
        sample, feature, value = columns
        owners, matrix = read_long(table, [sample], feature, [value])
        return matrix.set_axis(pd.Index(owners.iloc[:, 0], name=names[sample]), copy=False)
    if isinstance(table, StoredTable):
        return as_matrix(table.frame, source)
    described = _described(names, [_is_text(table.lead, position) for position in range(len(names))], source)
    measured = sorted({n for n, name in enumerate(names) if name} - {*described})
    labels, values = read_numbers(table, described, measured)
    texts = [(names[position], as_text(cells)) for position, cells in zip(described, labels, strict=True)]
    for position, (name, text) in zip(described, texts, strict=True):
        if not name and position and any(map(looks_numeric, text[pd.notna(text)][:20])):
            raise InputError(f"{source}: column {position + 1} has values but no name. Name it or remove it.")
    return _labelled(values, texts, [names[position] for position in measured], source)


def as_matrix(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Give a table that is in memory the form that `read_matrix` returns."""
    names = [str(name).strip() for name in table.columns]
    is_number = [kind.kind in "fiub" for kind in table.dtypes]
    is_text = [
        not number and _is_text(table.iloc[:100, [position]].astype(str).to_numpy().tolist(), 0)
        for position, number in enumerate(is_number)
    ]
    has_index = table.index.name is not None or not isinstance(table.index, pd.RangeIndex)
    index_name = str(table.index.name or "")
    if has_index:
        described = [position - 1 for position in _described([index_name, *names], [True, *is_text], source)]
    else:
        described = _described(names, is_text, source)
    texts = [
        (names[n], _label_text(table.iloc[:, n])) if n >= 0 else (index_name, _label_text(table.index.to_series()))
        for n in described
    ]
    measured = np.setdiff1d(np.arange(len(names)), described)
    numbers = table if len(measured) == len(names) else table.iloc[:, measured]
    if not all(is_number[position] for position in measured):
        numbers = numbers.apply(as_numbers, source=source)
    return _labelled(numbers.to_numpy(np.float32), texts, [names[position] for position in measured], source)


def is_matrix(table: Table) -> bool:
    """Say whether a table is a long one, or holds little but numbers for many features."""
    if long_columns(table.names):
        return True
    rows = table.frame[:20].to_numpy(str).tolist() if isinstance(table, StoredTable) else table.lead[:20]
    cells = [cell for row in rows for cell in row[1:200] if not is_gap(cell)]
    return len(cells) >= 30 and sum(map(looks_numeric, cells)) >= 0.8 * len(cells)


def holds_matrix(path: Path) -> bool:
    """Say whether a file can be opened, and `is_matrix`."""
    with suppress(InputError):
        return is_matrix(open_table(path))
    return False


def long_columns(names: list[str]) -> tuple[int, int, int] | None:
    """Return the positions of a long table's samples, features and values."""
    keys = {column_key(name): position for position, name in enumerate(names[:20]) if name}
    sample = next((keys[key] for key in (*SAMPLE_LABELS, "samplename", "colname") if key in keys), None)
    feature = next((keys[key] for key in (*_LONG_FEATURES, "rowname", "variable", "name") if key in keys), None)
    others = [n for key, n in keys.items() if n not in (sample, feature) and key not in _ANNOTATIONS]
    values = [n for key, n in keys.items() if _LONG_VALUES.fullmatch(key)]
    if len(keys) == 3 and len(values) == 1 and None in (sample, feature):  # The cohort will show which is which.
        feature, sample = sorted({*keys.values()} - {*values})
    elif not values and len(others) == 1 and {*keys} & {*_LONG_FEATURES}:
        values = others
    return None if sample is None or feature is None or not values else (sample, feature, values[0])


def _label_text(column: pd.Series) -> np.ndarray:
    words = column.convert_dtypes() if column.dtype.kind == "f" else column
    return as_text(pa.array(words.astype(str).to_numpy(), pa.string()))


def _is_text(rows: Sequence[Sequence[str]], position: int) -> bool:
    is_text = False
    for row in rows:
        if position < len(row) and row[position].replace(".", "").isdigit():  # The usual case, told quickly.
            return False
        if position < len(row) and not is_gap(row[position]):
            if looks_numeric(row[position]):
                return False
            is_text = True
    return is_text


def _described(names: list[str], is_text: list[bool], source: str) -> list[int]:
    """Return the positions of the columns that hold no measurements. The first is the one that labels the rows."""
    edges = {*range(min(len(names), 20)), *range(max(len(names) - 20, 0), len(names))}
    keys = {position: column_key(names[position]) for position in edges}
    found = sorted({n for n, key in keys.items() if key in _ANNOTATIONS or not names[n]} | {*np.flatnonzero(is_text)})
    named = sorted((_LABELS.index(keys[n]), n) for n in found if keys.get(n) in _LABELS)
    label = named[0][1] if named else next((n for n in found if is_text[n]), 0)
    if is_text[0] and not names[0]:
        label = 0
    for position in found:
        if position != label and parse_barcode(names[position]):
            raise InputError(f"{source}, column '{names[position]}' holds text, not numbers. Correct or remove it.")
    return [int(label), *(int(position) for position in found if position != label)]


def _labelled(values: np.ndarray, texts: list[tuple[str, np.ndarray]], names: list[str], source: str) -> pd.DataFrame:
    if not values.size:
        raise InputError(f"{source} has no rows or no columns of numbers. Is it the right file?")
    label, index = texts[0][0], pd.Series(texts[0][1], dtype=object)
    first = index[:50].dropna()
    if column_key(label) not in ("", *_LABELS) and first.str.fullmatch(r"-?\d+\.\d*[1-9]\d*").mean() > 0.5:
        raise InputError(
            f"{source} has no column that names its rows: '{label}' holds '{first.iloc[0]}'. "
            "Add one, and call it 'feature' or 'sample'."
        )
    if index.isna().all() and not texts[1:]:
        raise InputError(f"{source} has no names for its rows: the column '{label}' is empty. Fill it in.")
    others = {column_key(name): pd.Series(text, dtype=object) for name, text in texts[1:]}
    symbols = next((others[key] for key in _SYMBOLS if key in others), None)
    entrez = next((others[key] for key in _ENTREZ if key in others), None)
    if column_key(label) in _ENSEMBL and symbols is not None:
        index = (symbols + "|" + index).fillna(index)
    elif column_key(label) in _SYMBOLS and entrez is not None:
        index = index.mask(
            index.isna() | index.duplicated(keep=False), (index.fillna("?") + "|" + entrez).fillna(index)
        )
    matrix = pd.DataFrame(values, index=pd.Index(index.fillna(""), name=label), columns=names, copy=False)
    matrix.attrs["text_columns"] = [name for name, _ in texts[1:] if name and column_key(name) not in _ANNOTATIONS]
    return matrix
