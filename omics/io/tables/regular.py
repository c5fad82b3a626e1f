"""The quick way through a file that is as a program wrote it: Arrow reads the needed columns, on several cores."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from omics.core import limits
from omics.core.cells import MISSING
from omics.core.parallel import in_threads
from omics.io.tables.layout import TOTALS, TextTable
from omics.io.tables.records import file_kind, open_bytes, read_line

Block = tuple[list[pa.Array], np.ndarray]
"""Some rows of a table: their columns of text, and their numbers."""

_MOST_COLUMNS = 5000  # Beyond this, Arrow's work for each column outweighs its speed.
_MOST_LINES_ABOVE = 1000
_ROOM_FOR_A_LINE = 50_000
_MISSING = pa.array(sorted(MISSING))
BLOCK_BYTES = 1 << 20


class IrregularError(Exception):
    """The file needs `TextTable.blocks`, which mends or explains whatever is unusual in it."""


def regular_blocks(table: TextTable, texts: Sequence[int], numbers: Sequence[int] = ()) -> Iterator[Block]:
    """Yield blocks of the columns at these positions. Raise `IrregularError` at the first row that is unusual.

    The first of ``texts`` must be filled in every row.
    """
    width = len(table.names)
    is_matrix = len(numbers) >= 0.8 * width
    if not (table.lead and width > 1 and (is_matrix or width <= _MOST_COLUMNS)) or file_kind(table.path) == "workbook":
        raise IrregularError
    is_number = np.isin(np.arange(width), numbers)

    def parse(text: bytearray) -> Block:
        block = _cast_in_place(text, separator, texts, is_number) if is_matrix else None
        labels = (block := block or _parse_columns(text, separator, texts, is_number))[0][0]
        # Blanks and comments sort before "$". Files that were joined repeat the header.
        is_other = pc.or_(pc.less(labels, "$"), pc.equal(labels, table.names[texts[0]]))
        if len(labels) and (pc.any(is_other).as_py() or TOTALS.match(labels[-1].as_py())):
            raise IrregularError
        return block

    # Once glibc has freed a buffer this large, it keeps smaller ones for reuse. Fresh pages cost a third of the time.
    np.empty(30 << 20, np.uint8)
    with open_bytes(table.path) as stream:
        first, separator = _first_row(table, stream)
        yield from in_threads(
            parse, _texts(first, stream, table, BLOCK_BYTES if is_matrix else BLOCK_BYTES * max(2, width // 256))
        )


def _parse_columns(text: bytearray, separator: str, texts: Sequence[int], is_number: np.ndarray) -> Block:
    kinds = {str(n): pa.string() for n in texts} | {str(n): pa.float32() for n in np.flatnonzero(is_number)}
    conversion = csv.ConvertOptions(column_types=kinds, include_columns=list(kinds), null_values=sorted(MISSING))
    reading = csv.ReadOptions(column_names=[*map(str, range(len(is_number)))], block_size=len(text), use_threads=False)
    if len(is_number) > _MOST_COLUMNS:
        raise IrregularError
    try:
        rows = csv.read_csv(pa.BufferReader(text), reading, csv.ParseOptions(delimiter=separator), conversion)
    except pa.ArrowInvalid as error:
        raise IrregularError from error
    if b'"' in text and (len(rows) != text.count(b"\n") or text.count(b'"') % 2):
        raise IrregularError  # Arrow would join the rows between two stray quotation marks.
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in rows.columns]
    values = np.array([column.to_numpy(False) for column in columns[len(texts) :]], np.float32)
    return columns[: len(texts)], np.ascontiguousarray(values.T)


def _cast_in_place(text: bytearray, separator: str, texts: Sequence[int], is_number: np.ndarray) -> Block | None:
    """Convert all of a matrix's cells at once, where they lie in the text. It takes half the time of parsing columns.

    The text is viewed as an array in which cells alternate with separators. Return None if that does not fit.
    """
    width, codes = len(is_number), np.frombuffer(text, np.uint8)
    is_newline = codes == ord("\n")
    ends = np.flatnonzero(is_newline | (codes == ord(separator)))
    if len(ends) != width * np.count_nonzero(is_newline) or not is_newline[ends[width - 1 :: width]].all():
        return None
    offsets = np.zeros(2 * len(ends) + 1, np.int32)
    offsets[2::2] = ends + 1
    ends[width - 1 :: width] -= codes[ends[width - 1 :: width] - 1] == ord("\r")
    offsets[1::2] = ends
    buffers = pa.py_buffer(offsets), pa.py_buffer(text)
    cells = pa.StringArray.from_buffers(2 * len(ends), *buffers)
    is_value = np.tile(np.column_stack([is_number, np.zeros(width, bool)]).ravel(), len(ends) // width)
    words = 2 * np.flatnonzero(codes.take(ends - 1) - np.uint8(ord("0")) > 9)  # Cells that end in no digit.
    words = words[is_value[words]]
    is_value[words] = ~pc.is_in(cells.take(words), _MISSING).to_numpy(False)
    labels = [cells.take(np.arange(2 * position, len(cells), 2 * width)) for position in texts]
    try:
        valid = pa.py_buffer(np.packbits(is_value, bitorder="little"))
        values = pa.StringArray.from_buffers(len(cells), *buffers, valid).cast(pa.float32())
        for column in labels:
            column.validate(full=True)
    except pa.ArrowInvalid:
        return None
    if b'"' in text:
        labels = [pc.replace_substring_regex(column, '^"([^"]*)"$', r"\1") for column in labels]
        if any(pc.match_substring(column, '"').true_count for column in labels):
            return None
    numbers = np.require(np.frombuffer(values.buffers()[1], np.float32, len(cells)), requirements="W")
    numbers[words[~is_value[words]]] = np.nan
    return labels, numbers.reshape(-1, 2 * width).take(2 * np.flatnonzero(is_number), axis=1)


def _first_row(table: TextTable, stream: IO[bytes]) -> tuple[bytes, str]:
    """Read on to the first row of data. Return it and the separator."""
    spellings = {separator.join(table.lead[0]).encode(): separator for separator in ",;\t"}
    is_header = table.header is not None and table.lead[0] == table.names
    for _ in range(0 if is_header else _MOST_LINES_ABOVE):
        line = stream.readline(limits.LINE_CHARACTERS).removeprefix(BOM_UTF8)
        if separator := spellings.get(line.rstrip(b"\r\n").replace(b'"', b"")):
            return line, separator
    raise IrregularError


def _texts(line: bytes, stream: IO[bytes], table: TextTable, size: int) -> Iterator[bytearray]:
    """Yield blocks of whole lines. Each is filled in place, as copies would cost fresh pages of memory."""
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
        text += b"" if text.endswith(b"\n") else b"\n"
        yield text
