"""Outputs that appear whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING

from omics.core.publication import Publication, locked
from omics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_FORMULA = re.compile(r"'*([=@\t\r]|[+-](?![\d.]+([eE][+-]?\d+)?$).)|'+[+-]", re.DOTALL)
_QUOTED = re.compile(r'["\t\r\n]')
_NOT_PLAIN = r"^['=@+-]|" + _QUOTED.pattern
_BLOCK_CELLS, _BLOCK_ROWS = 4_000_000, 30_000


def check_not_input(out: str | Path, *inputs: str | Path | None) -> None:
    """Refuse to write over an input."""
    if os.path.exists(out) and any(path and os.path.exists(path) and os.path.samefile(out, path) for path in inputs):
        raise InputError(f"{out} is an input, and the results would replace it. Name another with `out`.")


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, with the same suffixes, which replaces ``path`` if the block succeeds."""
    path = _file_to_write(path)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_folder(path: str | Path, command: str) -> Iterator[Path]:
    """Yield a staging folder whose files move into ``path`` if the block succeeds.

    Until then, earlier results stay as they are. Files that an earlier run of the same command wrote, and this one
    did not, are removed. A file in the way that the user wrote or edited moves to a folder such as ``replaced-1``. A
    second run on the same folder is refused while the first one lasts.
    """
    path = Path(path)
    if path.is_file():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with locked(path), Publication(path, command).staged() as staging:
            yield staging
    finally:
        if is_new:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def output_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to. It, and whatever is written beside it, is published as by `output_folder`."""
    path = _file_to_write(path)
    (lock := path.with_name(f".{path.name}.prognomics-lock")).mkdir(exist_ok=True)
    with locked(lock, path):
        try:
            with Publication(path.parent, path.name, f".{path.name}").staged() as staging:
                yield staging / path.name
        finally:
            lock.rmdir()


def _file_to_write(path: str | Path) -> Path:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def write_table(table: "pd.DataFrame", path: str | Path, *, index: bool = False) -> None:
    """Write a tab-separated table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from omics.core.parallel import in_threads

    table = table.reset_index() if index else table
    rows = min(1 + _BLOCK_CELLS // max(table.shape[1], 1), _BLOCK_ROWS)
    columns = [column for _, column in table.items()]
    words = [_cells(one.cat.categories.to_series()) if one.dtype.name == "category" else None for one in columns]

    def block(start: int) -> "pa.Buffer":
        cells = [_cells(one.iloc[start : start + rows], own) for one, own in zip(columns, words, strict=True)]
        lines = pc.binary_join_element_wise(*cells, "\t", null_handling="replace", null_replacement="NA")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()

    starts = range(0, len(table) if table.size else 0, rows)
    with _table_file(path, table.columns) as file:
        for text in in_threads(block, iter(starts), 2) if len(starts) > 1 else map(block, starts):
            file.write(text)
            file.write(b"\n")


def write_tables(tables: Mapping[str, "pd.DataFrame | None"], folder: Path) -> None:
    """Write each table that there is as ``NAME.tsv``."""
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / f"{name}.tsv")


def write_records(rows: Sequence[Mapping[str, object]], path: str | Path) -> None:
    """Write a few rows as `write_table` would, without the time that it takes to import pandas."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with _table_file(path, columns) as file:
        for row in rows:
            file.write(_line("NA" if value is None or value != value else value for value in map(row.get, columns)))


@contextmanager
def _table_file(path: str | Path, columns: Iterable[object]) -> Iterator[BufferedIOBase]:
    from isal import igzip

    with atomic_file(path) as partial, partial.open("wb") as plain:
        is_gzip = partial.suffix.lower() == ".gz"
        with igzip.IGzipFile("", "wb", fileobj=plain, mtime=0) if is_gzip else nullcontext(plain) as file:
            file.write(_line(columns))
            yield file


def _line(values: Iterable[object]) -> bytes:
    return ("\t".join(map(_cell, values)) + "\n").encode()


def _cell(value: object) -> str:
    text = str(value)
    if not isinstance(value, float) and _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text


def _cells(column: "pd.Series", categories: "pa.Array | None" = None) -> "pa.Array":
    """Spell a column as `_cell` would, with nulls for missing values. A categorical one comes with its words."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if categories is not None:
        codes = column.array.codes
        return categories.take(pa.array(codes, mask=codes < 0))
    if column.dtype.kind in "iuf":
        cells = pa.array(column, from_pandas=True).cast(pa.string())
        if column.dtype.kind == "f":  # Beside a plain 729, 1.234 could be read as a thousand.
            is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))
            cells = pc.binary_join_element_wise(cells, pc.if_else(is_whole, ".0", ""), "")
        return cells
    try:
        cells = pa.array(column.to_numpy(object), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = pa.nulls(0)
    if cells.type != pa.string():
        cells = pa.array(column.astype(str).to_numpy(object), pa.string(), mask=column.isna().to_numpy())
    coded = cells.dictionary_encode()
    needs_care = pc.match_substring_regex(coded.dictionary, _NOT_PLAIN)
    if not needs_care.true_count:
        return cells
    spelt = pa.array(map(_cell, coded.dictionary.filter(needs_care).to_pylist()), pa.string())
    return pc.replace_with_mask(coded.dictionary, needs_care, spelt).take(coded.indices)
