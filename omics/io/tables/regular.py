"""The quick way through a file that is as a program wrote it: Arrow reads the needed columns, on several cores."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from typing import IO, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from omics.core import limits
from omics.core.cells import MISSING
from omics.core.parallel import in_threads
from omics.io.tables.layout import TOTALS, TextTable
from omics.io.tables.records import file_kind, open_bytes, read_line

T = TypeVar("T")

_MOST_COLUMNS = 5000  # Beyond this, Arrow's work for each column outweighs its speed.
_MOST_LINES_ABOVE = 1000
_ROOM_FOR_A_LINE = 50_000
BLOCK_BYTES, BYTES_A_COLUMN = 1 << 21, 4096


class IrregularError(Exception):
    """The file needs `TextTable.blocks`, which mends or explains whatever is unusual in it."""


def regular_blocks(
    table: TextTable, types: Mapping[int, pa.DataType], label: int, convert: Callable[[pa.RecordBatch], T]
) -> Iterator[T]:
    """Convert blocks of the columns at these positions. Raise `IrregularError` at the first row that is unusual.

    ``label`` is the position of a column of text that every row fills. It is read even if ``types`` lacks it.
    """
    if not (table.lead and 1 < len(table.names) <= _MOST_COLUMNS) or file_kind(table.path) == "workbook":
        raise IrregularError
    names = [str(position) for position in range(len(table.names))]
    kinds = {names[position]: kind for position, kind in {**types, label: pa.string()}.items()}
    conversion = csv.ConvertOptions(column_types=kinds, include_columns=list(kinds), null_values=sorted(MISSING))

    def parse(text: bytearray) -> list[T]:
        reading = csv.ReadOptions(column_names=names, block_size=len(text), use_threads=False)
        try:
            rows = csv.read_csv(pa.BufferReader(text), reading, csv.ParseOptions(delimiter=separator), conversion)
        except pa.ArrowInvalid as error:
            raise IrregularError from error
        labels = rows[names[label]]
        # Blanks and comments sort before "$". Files that were joined repeat the header.
        is_other = pc.or_(pc.less(labels, "$"), pc.equal(labels, table.names[label]))
        if len(labels) and (pc.any(is_other).as_py() or TOTALS.match(labels[-1].as_py())):
            raise IrregularError
        if b'"' in text and (len(rows) != text.count(b"\n") + (not text.endswith(b"\n")) or text.count(b'"') % 2):
            raise IrregularError  # Arrow would join the rows between two stray quotation marks.
        return [convert(batch) for batch in rows.to_batches()]

    with open_bytes(table.path) as stream:
        first, separator = _first_row(table, stream)
        for blocks in in_threads(parse, _texts(first, stream, table)):
            yield from blocks


def _first_row(table: TextTable, stream: IO[bytes]) -> tuple[bytes, str]:
    """Read on to the first row of data. Return it and the separator."""
    spellings = {separator.join(table.lead[0]).encode(): separator for separator in ",\t"}
    is_header = table.header is not None and table.lead[0] == table.names
    for _ in range(0 if is_header else _MOST_LINES_ABOVE):
        line = stream.readline(limits.LINE_CHARACTERS).removeprefix(BOM_UTF8)
        if separator := spellings.get(line.rstrip(b"\r\n").replace(b'"', b"")):
            return line, separator
    raise IrregularError


def _texts(line: bytes, stream: IO[bytes], table: TextTable) -> Iterator[bytearray]:
    """Yield blocks of whole lines. Each is filled in place, as copies would cost fresh pages of memory."""
    size = max(BLOCK_BYTES, BYTES_A_COLUMN * len(table.names))
    while line:
        text = bytearray(len(line) + size + _ROOM_FOR_A_LINE)
        text[: len(line)] = line
        end = len(line) + stream.readinto(memoryview(text)[len(line) : len(line) + size])  # type: ignore[attr-defined]
        text[end:] = read_line(stream, table.path)
        line = read_line(stream, table.path)
        if table.closing and line.startswith(table.closing.encode()):
            line = b""
        elif table.closing and not line:
            if not (closed := re.search(rb"\n%s\s*$" % table.closing.encode(), text[-100:])):
                raise IrregularError
            del text[1 - len(closed[0]) :]
        yield text
