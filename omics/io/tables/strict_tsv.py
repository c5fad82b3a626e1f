"""The strictly tab-separated formats of genomics (VCF, GTF, GFF3, genePred), a block of rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from omics.core.limits import check_size
from omics.errors import InputError
from omics.io.tables.records import open_bytes, open_text, read_line

MOST_COMMENTS = 1_000_000
_BLOCK = 1 << 22


def read_lead(path: str | Path) -> tuple[list[str], list[str]]:
    """Return the comment lines that a file starts with, and the fields of its first record."""
    comments: list[str] = []
    with open_text(path) as stream:
        while (line := read_line(stream, Path(path))).startswith("#") or line.isspace():
            comments.append(line.rstrip("\n"))
            check_size(path, len(comments), MOST_COMMENTS, "lines before its first record")
    return comments, line.rstrip("\n").split("\t")


def read_batches(path: str | Path, width: int, *, sequences: bool = False) -> Iterator[list[pa.Array]]:
    """Yield columns of text, without comments. With ``sequences``, lines without a tab are passed over too."""
    names, uneven = [str(column) for column in range(width)], []

    def judge(row: csv.InvalidRow) -> str:
        if row.text.startswith("#") or row.text.isspace() or (sequences and row.actual_columns == 1):
            return "skip"
        uneven.append(f"the line that starts {row.text[:40]!r} has {row.actual_columns} of {width} fields")
        return "error"

    parse = csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=judge)
    convert = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK):
            block += read_line(stream, Path(path))
            if not block.isascii():
                block.decode()  # `open_bytes` reports what is not UTF-8.
            read = csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False)
            try:
                table = csv.read_csv(pa.BufferReader(block), read, parse, convert)
            except pa.ArrowInvalid as error:
                raise InputError(f"{path} is damaged or cut short: {[*uneven, error][0]}. Copy it again.") from error
            for batch in table.to_batches():
                comments = pc.starts_with(batch[0], "#")
                yield (batch.filter(pc.invert(comments)) if comments.true_count else batch).columns


def cast_numbers(cells: pa.Array, kind: pa.DataType, path: str | Path, field: str) -> pa.Array:
    """Convert a field's text to numbers, or name the value that is none."""
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid as error:
        value = str(error).partition("'")[2].rpartition("'")[0][:40]
        raise InputError(f"{path} is damaged: {field} holds '{value}', which is not a whole number.") from error
