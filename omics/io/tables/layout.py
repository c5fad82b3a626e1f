"""Finds the table among a file's records, and hands out its cells a block of rows at a time."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omics.core import limits
from omics.core.cells import clean_text, is_gap, looks_numeric
from omics.errors import InputError
from omics.io.tables.records import UNIT, file_kind, take_lead, text_records, workbook_records

logger = logging.getLogger(__name__)

_BLOCK_CELLS = 300_000
_SAMPLED_COLUMNS = 300
TOTALS = re.compile(rf"((grand )?totals?|sum):? *({UNIT}|$)", re.IGNORECASE)


@dataclass
class TextTable:
    """A table in a text file or workbook, of which only the first rows have been read.

    Attributes
    ----------
    names
        Column names; empty for a column without one.
    units
        The cells of a second header row, where there is one.
    lead
        The first rows, to tell the columns' kinds from.
    header, records
        The record of the header, which files that were joined repeat, and a function that reads the records below it.
    closing
        The line that ends the table, in a format that has one.
    """

    path: Path
    names: list[str]
    units: list[str]
    lead: list[list[str]]
    header: str | None
    records: Callable[[], Iterator[str]]
    closing: str = ""

    def blocks(self, *, pad: bool = True, larger: int = 1) -> Iterator[pa.Array]:
        """Yield all cells row by row, in blocks of whole rows. Short rows are padded, or else refused."""
        count, records = 1 + larger * _BLOCK_CELLS // len(self.names), self.records()
        batches = iter(lambda: list(islice(records, count)), [])
        for batch, following in pairwise(chain(batches, [[]])):
            block = [row for row in batch if row != self.header and (row[0] != "#" or not _is_comment(row))]
            if block and not following and len(self.lead) > 1 and TOTALS.match(block[-1].lstrip()):
                logger.info("%s: the row of totals is left out.", self.path.name)
                block.pop()
            if block:
                yield self._cells(block, pad)

    def without_header(self) -> "TextTable":
        """Return the table with what was taken for its header as its first row."""
        first, names = self.header or "", [f"column_{n + 1}" for n in range(len(self.names))]
        return TextTable(
            self.path, names, [], [first.split(UNIT), *self.lead], None, lambda: chain([first], self.records())
        )

    def require_rows(self) -> None:
        """Refuse a table that has only a header."""
        if all(row == self.names for row in self.lead):
            raise InputError(f"{self.path} has a header but no rows. Export or download it again.")

    def column(self, cells: pa.Array, position: int) -> pa.Array:
        """Pick one column from a block."""
        return cells.take(np.arange(position, len(cells), len(self.names)))

    def columns(self, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield these columns, a block of rows at a time."""
        for cells in self.blocks(larger=1 + min(len(positions) // 500, 15)):
            starts = np.arange(0, len(cells), len(self.names))
            picked = cells.take(np.add.outer(np.array(positions, int), starts).ravel())
            yield [picked.slice(start, len(starts)) for start in range(0, len(picked), len(starts))]

    def _cells(self, records: list[str], pad: bool) -> pa.Array:
        rows = pc.split_pattern(pa.array(records, pa.string()), UNIT)
        uneven = np.flatnonzero(pc.list_value_length(rows).to_numpy() != len(self.names))
        if len(uneven):
            for position in uneven:
                records[position] = self._fitted(records[position], pad)
            rows = pc.split_pattern(pa.array(records, pa.string()), UNIT)
        return rows.flatten()

    def _fitted(self, record: str, pad: bool) -> str:
        width = len(self.names)
        cells = record.split(UNIT, width)
        if "".join(cells[width:]).strip() or width - len(cells) > (limits.ABSENT_FIELDS if pad else 0):
            raise InputError(
                f"{self.path}: the row that starts {cells[0][:30]!r} has {record.count(UNIT) + 1} fields, but the "
                f"header has {width}. Look for a lost field, or a separator in a value that needs quotation marks."
            )
        return UNIT.join(cells[:width] + [""] * (width - len(cells)))


def open_text_table(path: Path, *, header: bool = True) -> TextTable:
    """Find the table in a text file or workbook, passing over comments, titles and repeated headers."""
    sheet = workbook_records(path) if file_kind(path) == "workbook" else None
    taken = take_lead(text_records(path) if sheet is None else sheet, path)
    lead = _without_comments(taken, header)
    if not lead:
        raise InputError(f"{path} is empty: it has no rows. Export or download it again.")
    limits.check_size(path, max(record.count(UNIT) for record in lead) + 1, limits.MATRIX_COLUMNS, "columns")
    rows = [record.split(UNIT) for record in lead]
    start = _header_position(rows) if header else -1
    body = rows[start + 1 :]
    names = [clean_text(name) for name in rows[start]] if header else [""] * max(map(len, rows))
    if body and all(len(row) == len(names) + 1 for row in body) and any(row[-1].strip() for row in body):
        names.insert(0, "")  # R writes no name above the row names.
    if (
        header
        and (last := next((n for n, row in enumerate(body[:2]) if row[0].startswith("CDE_ID")), None)) is not None
    ):
        # TCGA's Biotab gives each column two names and a code. Where the first repeats, the second tells them apart.
        others = dict(enumerate(map(clean_text, body[0]))) if last else {}
        names = [others.get(n, name) if names.count(name) > 1 else name for n, name in enumerate(names)]
        del body[: last + 1]
    units = [clean_text(cell) for cell in body.pop(0)] if header and _starts_with_units(body) else []

    def records() -> Iterator[str]:
        rest = islice(text_records(path) if sheet is None else sheet, len(taken), None)
        return chain(lead[len(lead) - len(body) :], rest)

    return TextTable(path, names, units, body, lead[start] if header else None, records)


def _is_comment(record: str) -> bool:
    return record[0] == "#" and UNIT not in record.rstrip()


def _without_comments(lead: list[str], header: bool) -> list[str]:
    is_comment = [record.startswith("#") for record in lead] + [False, False]
    start = next((n for n in range(min(4, len(lead))) if is_comment[n] and is_comment[n + 1]), 0)
    count = is_comment.index(False, start)
    if start and (count == len(lead) or any(map(looks_numeric, lead[count].split(UNIT)))):
        count = is_comment.index(False)  # No header follows, so these are not comments below a title.
    if header and count:
        last = lead[count - 1].lstrip("#").split(UNIT)
        following = lead[count].split(UNIT) if count < len(lead) else None
        names_columns = len(last) > 1 and all(cell.strip() for cell in last[1:]) and not any(map(looks_numeric, last))
        if names_columns and (
            following is None or (len(following) == len(last) and any(map(looks_numeric, following)))
        ):
            return [UNIT.join(last), *lead[count:]]
    return [record for record in lead[count:] if not _is_comment(record)]


def _header_position(rows: list[list[str]]) -> int:
    """Find the first row that is about as full as the table, unless it only groups the names in the next row."""

    def fullness(row: list[str]) -> int:
        return sum(map(bool, map(str.strip, row[:_SAMPLED_COLUMNS]))) + (not row[0].strip())  # A blank corner counts.

    if fullness(rows[0]) >= min(max(map(len, rows)), _SAMPLED_COLUMNS):
        return 0
    filled = list(map(fullness, rows))
    enough = max(0.6 * max(filled), min(2, max(filled)))
    start = next(position for position, count in enumerate(filled) if count >= enough)
    for position in range(start, min(start + 5, len(rows) - 2)):
        following = rows[position + 1][:_SAMPLED_COLUMNS]
        if filled[position + 1] <= filled[position] or any(map(looks_numeric, following)):
            return position
    return start


def _starts_with_units(body: list[list[str]]) -> bool:
    """Say whether the first row has no number where the others have only numbers, and is not just a row of gaps."""
    if body and body[0][0].endswith(" REF"):  # MAGE-TAB names the kind of value there.
        return True
    if len(body) < 3 or any(map(looks_numeric, body[0][:_SAMPLED_COLUMNS])):
        return False
    above_numbers = []
    for position, cell in enumerate(body[0][:_SAMPLED_COLUMNS]):
        below = [row[position] for row in body[1:20] if position < len(row) and not is_gap(row[position])]
        if below and all(map(looks_numeric, below)):
            above_numbers.append(cell.strip())
    words = [cell for cell in above_numbers if not is_gap(cell) and not any(map(str.isdigit, cell))]
    only_there = sum(bool(cell.strip()) for cell in body[0][:_SAMPLED_COLUMNS]) == sum(map(bool, above_numbers))
    return len(words) >= 2 or (only_there and bool(words or "-" in above_numbers))
