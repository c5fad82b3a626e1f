"""Finds a table's columns by name, in any letter case and punctuation."""

import re
from functools import lru_cache
from pathlib import Path

import pandas as pd

from omics.errors import InputError


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """Return the column that has the first of these names, ignoring letter case and punctuation."""
    columns = {column_key(column): column for column in table.columns.tolist()[::-1]}
    for name in names:
        if name in table.columns or column_key(name) in columns:
            return name if name in table.columns else columns[column_key(name)]
    return None


def require_column(table: pd.DataFrame, *names: str, source: str | Path = "The table") -> str:
    """Like `find_column`, but a missing column is an error."""
    column = find_column(table, *names)
    if column is None:
        raise InputError(f"{source} has no column '{names[0]}'. Its columns: {', '.join(map(str, table.columns[:30]))}")
    return column


@lru_cache(maxsize=4096, typed=True)
def column_key(name: object) -> str:
    """Reduce a column's name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()
