"""Columns of measurements in a text table, read a block at a time into float32."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from omics.core import limits
from omics.core.cells import choose_mark, decimal_marks, looks_numeric, plain_numbers, written_numbers
from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.io.tables.layout import TextTable
from omics.io.tables.regular import Block, IrregularError, regular_blocks

T = TypeVar("T")


def read_numbers(table: TextTable, texts: Sequence[int], numbers: Sequence[int]) -> Block:
    """Read the columns at these positions. The first of ``texts`` labels the rows."""

    def join(blocks: Iterator[Block]) -> Block:
        buffer = bytearray()  # It grows in place, where joining the blocks would need twice the memory.
        labels = []
        for cells, values in blocks:
            buffer += values.data
            labels.append(cells)
            limits.check_size(table.path, len(buffer) // values.itemsize, limits.MATRIX_VALUES, "values")
        columns = [pa.concat_arrays(chunks) for chunks in zip(*labels, strict=True)]
        return columns, np.frombuffer(buffer, np.float32).reshape(len(columns[0]), len(numbers))

    return collect_numbers(table, texts, numbers, join)


def collect_numbers(
    table: TextTable, texts: Sequence[int], numbers: Sequence[int], collect: Callable[[Iterator[Block]], T]
) -> T:
    """Hand ``collect`` the blocks of `read_numbers`. It starts afresh if the file proves irregular."""
    table.require_rows()
    mark = _decimal_mark(table, numbers)
    is_number = np.isin(np.arange(len(table.names)), numbers)

    def irregular(cells: pa.Array) -> Block:
        written = cells.filter(pa.array(np.tile(is_number, len(cells) // len(is_number))))
        values = plain_numbers(written, pa.float32()) if mark == "." else None
        if values is None:
            if wrong := [text for text in pc.unique(written).to_pylist() if mark not in decimal_marks([text])]:
                row, column = divmod(pc.index(written, wrong[0]).as_py(), len(numbers))
                raise InputError(
                    f"{table.path}, row '{table.column(cells, texts[0])[row]}', column "
                    f"'{table.names[numbers[column]]}' holds '{wrong[0]}', which is not a number like the others. "
                    "Correct it, or write NA if it is missing."
                )
            values = written_numbers(written, mark).astype(np.float32)
        labels = [table.column(cells, position) for position in texts]
        return labels, values.reshape(len(labels[0]), len(numbers))

    if mark == "." and numbers:
        with suppress(IrregularError):
            return collect(regular_blocks(table, texts, numbers))
    return collect(in_threads(irregular, table.blocks(pad=False)))


def _decimal_mark(table: TextTable, positions: Sequence[int]) -> str:
    lead = {row[position] for row in table.lead for position in positions[:20] if position < len(row)}
    others = decimal_marks(cell for row in table.lead[:10] for cell in row[1:10] if looks_numeric(cell))
    marks = others if others == {"."} else decimal_marks(lead)
    return choose_mark(marks, others if len(others) == 1 else set(), sorted(lead), str(table.path)) if marks else "."
