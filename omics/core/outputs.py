"""Outputs that appear whole or not at all."""

import fcntl
import json
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from io import BufferedIOBase
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from omics.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

logger = logging.getLogger(__name__)

_STAGING = ".prognomics-partial"
_MANIFEST = ".prognomics-outputs.json"
_FORMULA = re.compile(r"'*([=@\t\r]|[+-](?![\d.]+([eE][+-]?\d+)?$).)|'+[+-]", re.DOTALL)
_QUOTED = re.compile(r'["\t\r\n]')
_NOT_PLAIN = r"^['=@+-]|" + _QUOTED.pattern
_BLOCK_CELLS = 4_000_000


def check_not_input(out: str | Path, *inputs: str | Path | None) -> None:
    """Refuse to write over an input."""
    if os.path.exists(out) and any(path and os.path.exists(path) and os.path.samefile(out, path) for path in inputs):
        raise InputError(f"{out} is an input, and the results would replace it. Name another with `out`.")


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, with the same suffixes, which replaces ``path`` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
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
    did not, are removed. Any other file that is in the way moves to a folder such as ``replaced-1``. A second run on
    the same folder is refused while the first one lasts.
    """
    path = Path(path)
    if path.is_file():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    staging = path / _STAGING
    with _locked(path):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            _publish(staging, path, command)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    path.rmdir()


def write_table(table: "pd.DataFrame", path: str | Path, *, index: bool = False) -> None:
    """Write a tab-separated table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import pyarrow as pa
    import pyarrow.compute as pc

    table = table.reset_index() if index else table
    rows = 1 + _BLOCK_CELLS // max(table.shape[1], 1)
    with _table_file(path, table.columns) as file:
        for start in range(0, len(table) if table.size else 0, rows):
            columns = [_cells(column) for _, column in table.iloc[start : start + rows].items()]
            lines = pc.binary_join_element_wise(*columns, "\t", null_handling="replace", null_replacement="NA")
            file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")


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


def _cells(column: "pd.Series") -> "pa.Array":
    """Spell a column as `_cell` would, with nulls for missing values."""
    import pyarrow as pa
    import pyarrow.compute as pc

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


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
        except OSError:  # Some cluster file systems have no locks.
            pass
        yield
    finally:
        os.close(descriptor)


def _publish(staging: Path, folder: Path, command: str) -> None:
    def files(root: Path) -> set[str]:
        return {str(file.relative_to(root)) for file in root.rglob("*") if file.is_file()}

    manifest = folder / _MANIFEST
    owners = {}
    with suppress(FileNotFoundError, ValueError, TypeError):
        owners = dict(json.loads(manifest.read_bytes()))
    written = files(staging)
    _set_aside([name for name in sorted(written) if owners.get(name) != command and (folder / name).exists()], folder)
    (staging / _MANIFEST).write_text(json.dumps(owners | dict.fromkeys(sorted(written), command), indent=1))
    # Old files go before new ones come, so that an interruption never leaves a mixture of two runs.
    for name, owner in owners.items():
        if owner == command and (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    for name in [*sorted(written - {_MANIFEST}), _MANIFEST]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)


def _set_aside(names: list[str], folder: Path) -> None:
    """Move files that the user or another command wrote out of the way."""
    if names:
        aside = next(path for number in count(1) if not (path := folder / f"replaced-{number}").exists())
        for name in names:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(aside / name)
        logger.warning("%d files that were in the way, such as %s, are now in %s.", len(names), names[0], aside)
