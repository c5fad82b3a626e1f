"""The one reader of tables."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from omics.clinical.names import is_outcome
from omics.clinical.patients import may_identify
from omics.core import limits
from omics.core.cells import as_text, clean_text, typed_columns
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.io.tables.layout import TextTable, open_text_table
from omics.io.tables.regular import IrregularError, regular_blocks
from omics.io.tables.stored import Readers, StoredTable, only_element, read_stored

logger = logging.getLogger(__name__)

Table = TextTable | StoredTable
"""An opened file. Its ``path`` and the ``names`` of its columns can be looked at before it is read."""


def open_table(path: str | Path | Table, readers: Readers | None = None, *, header: bool = True) -> Table:
    """Open a table's file, unless it is open. Of a file that holds a whole cohort, this is the clinical table."""
    if not isinstance(path, str | Path):
        return path
    contents = read_stored(path := Path(path), readers or {})
    if contents is None:
        return open_text_table(path, header=header)
    if isinstance(contents := only_element(contents), dict):
        if not isinstance(clinical := contents.get("clinical"), pd.DataFrame):
            raise InputError(f"{path} holds several tables: {', '.join(contents)}. Name one, as '{path}#NAME'.")
        contents = clinical
    return StoredTable(path, contents.clinical if isinstance(contents, Cohort) else contents)


def read_table(
    path: str | Path | Table,
    *,
    text: bool | Callable[[str], bool] = False,
    columns: Callable[[str], bool] | None = None,
    header: bool = True,
    allow_empty: bool = False,
    allow_repeats: bool = False,
) -> pd.DataFrame:
    r"""Read a table from delimited text (plain or gzipped), a workbook, Parquet, Stata, SPSS or SAS.

    The separator and the header row are found from the contents. Comments, titles, empty rows and a last row of
    totals are passed over. Text is trimmed, and markers such as ``NA``, ``?`` and ``[Not Available]`` become NaN.
    A column becomes numeric if all its cells are numbers and none has a leading zero.

    Parameters
    ----------
    path
        The file. ``book.xlsx#Sheet`` names a sheet.
    text
        Keep as text all columns, or those for whose name this returns true.
    columns
        Read only the columns for whose name this returns true.
    header
        If false, the file has no header and columns are named ``column_1`` and so on, as nameless ones always are.
    allow_empty
        Accept a table without rows.
    allow_repeats
        Where columns share a name and differ, keep the first. Otherwise they are numbered (``note.1``, ``note.2``);
        if they are identifiers, outcomes or asked for by ``columns``, the table is refused.

    Returns
    -------
    pandas.DataFrame
        The table. If a row of units stood below the header, ``attrs["units"]`` maps columns to them.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "table.csv")).write_text("patient;ca199\n007;1,5\n008;?\n")
    >>> read_table(path).to_dict("list")
    {'patient': ['007', '008'], 'ca199': [1.5, nan]}
    """
    opened = open_table(path, header=header)
    is_text = text if callable(text) else lambda _: text
    if isinstance(opened, StoredTable):
        table = tidy_table(opened.frame, text=is_text)
        table = table[[name for name in table.columns if columns is None or columns(name)]]
    else:
        cells = _read_columns(opened, columns, allow_repeats)
        typed = typed_columns({name: column for name, column in cells.items() if not is_text(name)}, opened.path)
        table = pd.DataFrame({name: typed[name] if name in typed else as_text(cells[name]) for name in cells})
        if opened.units:
            table.attrs["units"] = dict(zip(opened.names, opened.units, strict=False))
    if not len(table) and not allow_empty:
        raise InputError(f"{opened.path} has a header but no rows. Export or download it again.")
    return table


def read_header(path: str | Path) -> list[str]:
    """Return a table's column names."""
    return open_table(path).names


def tidy_table(table: pd.DataFrame, *, text: Callable[[str], bool] = lambda _: False) -> pd.DataFrame:
    """Give a table that is in memory the form that `read_table` returns. Row labels become its first column."""
    if table.index.name is not None or not pd.api.types.is_integer_dtype(table.index):
        label = table.index.name or "column_1"
        table = table.reset_index(drop=True) if label in table.columns else table.rename_axis(label).reset_index()
    table = table.rename(columns=lambda name: clean_text(str(name))).reset_index(drop=True)
    if table.columns.has_duplicates:
        raise InputError(f"The table has two columns named '{table.columns[table.columns.duplicated()][0]}'.")
    tidy = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column) and not text(name):
            tidy[name] = column.astype(float) if column.hasnans else column.to_numpy()
            continue
        words = column.convert_dtypes() if pd.api.types.is_float_dtype(column) else column
        cells = pa.array(words.astype(str).where(column.notna(), "").tolist(), pa.string())
        tidy[name] = as_text(cells) if text(name) else typed_columns({name: cells}, "The table")[name]
    return pd.DataFrame(tidy, index=table.index)


def _read_columns(opened: TextTable, wanted: Callable[[str], bool] | None, allow_repeats: bool) -> dict[str, pa.Array]:
    names = [name or f"column_{position + 1}" for position, name in enumerate(opened.names)]
    positions = [n for n, name in enumerate(names) if wanted is None or wanted(name)]
    limits.check_size(opened.path, len(positions), limits.TABLE_COLUMNS, "columns")
    try:
        read = [*dict.fromkeys([0, *positions])]  # The first column shows whether each line is a row.
        blocks = (texts[len(read) - len(positions) :] for texts, _ in regular_blocks(opened, read))
        parts = _gather(opened, positions, blocks)
    except IrregularError:
        parts = _gather(opened, positions, opened.columns(positions))
    named: dict[str, list[pa.Array]] = {}
    for position in positions:
        cells = pa.concat_arrays(parts.pop(position) or [pa.array([], pa.string())])
        if opened.names[position] or pd.notna(as_text(cells)).any():
            named.setdefault(names[position], []).append(cells)
    columns: dict[str, pa.Array] = {}
    for name, (first, *others) in named.items():
        if allow_repeats or all(map(first.equals, others)):
            columns[name] = first
        elif wanted or may_identify(name) or is_outcome(name):
            raise InputError(f"{opened.path} has two different columns named '{name}'. Rename or remove one of them.")
        else:
            logger.warning("%s has several columns named '%s', which are numbered.", opened.path.name, name)
            columns |= {f"{name}.{number}": cells for number, cells in enumerate((first, *others), 1)}
    return columns


def _gather(opened: TextTable, positions: list[int], blocks: Iterable[list[pa.Array]]) -> dict[int, list[pa.Array]]:
    parts: dict[int, list[pa.Array]] = {position: [] for position in positions}
    count = 0
    for block in blocks:
        for chunks, cells in zip(parts.values(), block, strict=False):
            chunks.append(cells)
            count += len(cells)
        limits.check_size(opened.path, count, limits.TABLE_CELLS, "cells")
    return parts
