"""GEO's text format, SOFT: lines of metadata, then a table between two marks. Series matrices and platforms use it."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from omics.core import limits
from omics.core.cells import clean_text
from omics.errors import InputError
from omics.io.tables.layout import TextTable
from omics.io.tables.records import (
    UNIT,
    file_kind,
    first_bytes,
    open_text,
    read_line,
    take_lead,
    text_records,
    workbook_records,
)

_MOST_METADATA = 2_000_000  # A platform lists all its samples.
_BEGIN = re.compile(r"!(series_matrix|platform)_table_begin")


def is_platform(path: Path) -> bool:
    """Say whether a file is a platform's table or annotation, or a series' family file, which begins with one."""
    return bool(re.match(rb'"?(\^[A-Z]|!(Platform|Annotation)|#ID = )', first_bytes(path)))


def read_soft(path: Path) -> tuple[list[tuple[str, list[str]]], TextTable]:
    """Return each line of metadata as its key and its values, and the table."""
    records, metadata, closing = _records(path), [], ""
    for above, record in enumerate(records, 1):
        limits.check_size(path, above, _MOST_METADATA, "lines above its table")
        if begin := _BEGIN.match(record):
            closing = f"!{begin[1]}_table_end"
        elif record.startswith(("!", "^", "#")) and not closing:
            key, *values = record.split(UNIT) if UNIT in record else record.split(" = ", 1)
            metadata.append((key[1:].strip(), [*map(clean_text, values)]))
        elif closing or (metadata and record.split(UNIT)[0] in ("ID", "ID_REF")):
            break
    else:
        raise InputError(f"{path} ends before its table, so it is cut off. Download it again.")
    header, skipped = record, above

    def rows() -> Iterator[str]:
        last = None
        for row in islice(_records(path), skipped, None):  # The last row of a file that is cut off is not handed on.
            yield from () if last is None else [last]
            if closing and row.startswith(closing):
                return
            last = row
        if closing:
            raise InputError(f"{path} is cut off: its table does not end with '{closing}'. Download it again.")
        yield from () if last is None else [last]

    lead = [row.split(UNIT) for row in take_lead(rows(), path)]
    return metadata, TextTable(path, [*map(clean_text, header.split(UNIT))], [], lead, header, rows, closing)


def _records(path: Path) -> Iterator[str]:
    """Yield the records. As GEO writes them, quotation marks within a value are not doubled, so all are dropped."""
    if file_kind(path) == "workbook":
        yield from workbook_records(path)
    elif re.search(rb'(?m)^"?!\w+"? ?[,;|]', first_bytes(path)):  # Saved again, with another separator.
        yield from text_records(path)
    else:
        with open_text(path) as stream:
            lines = iter(lambda: read_line(stream, path), "")
            yield from (line.rstrip("\n").replace('"', "").replace("\t", UNIT) for line in lines if not line.isspace())
