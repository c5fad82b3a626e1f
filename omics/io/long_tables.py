"""Tables with one row for each measurement, read a block at a time into a matrix."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.core import limits
from omics.core.cells import as_numbers, as_text, clean_text
from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.io.tables.numbers import collect_numbers
from omics.io.tables.reader import Table
from omics.io.tables.records import UNIT
from omics.io.tables.regular import Block
from omics.io.tables.stored import StoredTable

_BLOCKS_AT_ONCE = 30  # Enough to be worth a pass over the known features.


def read_long(
    table: Table,
    owners: Sequence[int],
    feature: int,
    values: Sequence[int],
    repeats: Literal["sum", "mean"] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the distinct rows of the columns ``owners``, and a matrix of those by features.

    Of the columns ``values``, the first that the most owners have is used. Repeated measurements are an error,
    unless ``repeats`` says how to merge them.
    """

    def encode(blocks: Iterator[Block]) -> tuple[list[pa.Array], list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
        known, coded, shrunk = [pa.array([], pa.string())] * 2, [], in_threads(_with_owners_joined, blocks)
        for group in iter(lambda: list(islice(shrunk, _BLOCKS_AT_ONCE)), []):
            whose, what = (pa.concat_arrays(chunks) for chunks in zip(*(texts for texts, _ in group), strict=True))
            codes = []
            for axis, names in enumerate((whose.dictionary, what)):
                encoded = pa.concat_arrays([known[axis], names]).dictionary_encode()
                codes.append(encoded.indices.to_numpy()[len(known[axis]) :])
                known[axis] = encoded.dictionary
            limits.check_size(table.path, len(known[0]) * len(known[1]), limits.MATRIX_VALUES, "values as a matrix")
            coded.append((codes[0][whose.indices.to_numpy()], codes[1], np.vstack([numbers for _, numbers in group])))
        return known, coded

    if isinstance(table, StoredTable):
        frame = table.frame.reset_index(drop=table.frame.index.name is None)
        texts = [pa.array(frame.iloc[:, n].convert_dtypes().astype(str), pa.string()) for n in (*owners, feature)]
        stored = frame.iloc[:, sorted(values)].apply(as_numbers, source=table.path).to_numpy(np.float32)
        (names, features), coded = encode(iter([(texts, stored)]))
    else:
        (names, features), coded = collect_numbers(table, [*owners, feature], sorted(values), encode)
    has_values = np.zeros((len(values), len(names)), bool)
    for rows, _, numbers in coded:
        for has, column in zip(has_values, numbers.T, strict=True):
            has[rows[~np.isnan(column)]] = True
    used = max((sorted(values).index(position) for position in values), key=lambda n: has_values[n].sum())
    total, count = (np.zeros(len(names) * len(features), np.float32) for _ in range(2))
    while coded:
        rows, columns, numbers = coded.pop()
        is_known = ~np.isnan(numbers[:, used])
        cells = (rows.astype(int) * len(features) + columns)[is_known]
        np.add.at(total, cells, numbers[is_known, used])
        np.add.at(count, cells, np.float32(1))
    if repeats is None and count.max() > 1:
        row, column = divmod(int(count.argmax()), len(features))
        raise InputError(
            f"{table.path} has several values for '{names[row]}' and '{features[column]}'. Keep one row for each."
        )
    if repeats == "mean":
        total /= np.maximum(count, 1)
    total[count == 0] = np.nan
    described = [[*map(clean_text, name.split(UNIT))] for name in names.to_pylist()]
    return (
        pd.DataFrame(described, columns=[table.names[position] for position in owners]),
        pd.DataFrame(total.reshape(len(names), -1), columns=pd.Index(as_text(features)).fillna(""), copy=False),
    )


def _with_owners_joined(block: Block) -> Block:
    *owners, features = block[0]
    return [pc.binary_join_element_wise(*owners, UNIT).dictionary_encode(), features], block[1]
