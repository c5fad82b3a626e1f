"""Tables of mixed columns as matrices of numbers, and back. Categories become codes and missing values NaN."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from omics.core.storage import State
from omics.errors import InputError

MAX_COLUMNS = 500
MAX_CATEGORIES = 5000
_FEW_VALUES = 12
_MOST_CODES = 300
_MAX_DECIMALS = 10

ColumnType = Literal["category", "ordered", "number"]
"""Labels; numbers that take only the values seen; or numbers that may take any value in their range."""


@dataclass(frozen=True, eq=False)
class Column:
    """What one column may hold.

    Attributes
    ----------
    categories
        The labels that the codes 0, 1, ... stand for; None for numbers and dates.
    steps
        The only values that a number with few of them, such as a grade or a histology code, may take.
    low, high, decimals
        The range and precision of the encoded values.
    """

    name: Any
    dtype: Any
    categories: pd.Index | None
    steps: np.ndarray | None
    low: float
    high: float
    decimals: int | None
    holds_codes: bool = False

    @classmethod
    def infer(cls, series: pd.Series, kind: ColumnType | None = None) -> "Column":
        """Describe a column of real values, as being of the stated kind or of the one that they show."""
        if kind == "category" or (kind is None and series.dtype.kind not in "iufM"):
            labels = pd.Index(sorted(series.dropna().unique(), key=str), dtype=object)
            return cls(series.name, series.dtype, labels, None, 0, max(len(labels) - 1, 0), 0)
        numbers = _numbers(series)
        values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        codes = kind is None and series.dtype.kind != "M" and _are_codes(values, counts)
        is_listed = kind == "ordered" or (kind is None and len(values) <= min(_FEW_VALUES, len(series) / 2))
        steps = values if len(values) and (codes or is_listed) else None
        decimals = next((d for d in range(_MAX_DECIMALS + 1) if np.array_equal(values.round(d), values)), None)
        low, high = (values[0], values[-1]) if len(values) else (0.0, 0.0)
        dtype = series.dtype if series.dtype.kind in "iufM" else np.dtype(float)
        return cls(series.name, dtype, None, steps, low, high, decimals, codes)

    @property
    def discrete(self) -> bool:
        """Whether the column has a short list of possible values."""
        return self.categories is not None or self.steps is not None

    def encode(self, series: pd.Series) -> np.ndarray:
        """Return a column as numbers. Each label that is new gets a code of its own, past the known ones."""
        if self.categories is None:
            return _numbers(series)
        positions, labels = pd.factorize(series)
        codes = self.categories.get_indexer(pd.Index(labels, dtype=object)).astype(float)
        codes[codes < 0] = len(self.categories) + np.arange((codes < 0).sum())
        return np.append(codes, np.nan)[positions]

    def conform(self, values: np.ndarray) -> np.ndarray:
        """Move numbers to the nearest that the column may hold."""
        if self.steps is not None:
            nearest = self.steps[np.searchsorted((self.steps[1:] + self.steps[:-1]) / 2, values)]
            return np.where(np.isnan(values), np.nan, nearest)
        return np.clip(values if self.decimals is None else values.round(self.decimals), self.low, self.high) + 0.0

    def decode(self, values: np.ndarray) -> pd.Series:
        """Return encoded values as a column of the original type."""
        if self.categories is not None:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            return pd.Series(pd.Categorical.from_codes(codes, self.categories)).astype(self.dtype)
        if self.dtype.kind == "M":
            dates = pd.Series(pd.to_datetime((values * 86_400).round(), unit="s", utc=True))
            return dates.dt.tz_convert(getattr(self.dtype, "tz", None)).astype(self.dtype)
        return pd.Series(values).astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of a table."""

    columns: tuple[Column, ...]

    @classmethod
    def infer(
        cls, table: pd.DataFrame, types: Mapping[Any, ColumnType] | None = None, *, most: float = MAX_CATEGORIES
    ) -> "Schema":
        """Describe a table. ``types`` states what some of its columns are.

        A column may have at ``most`` so many categories, since pairs of columns are cross-tabulated.
        """
        if not 0 < table.shape[1] <= MAX_COLUMNS:
            raise InputError(f"The table has {table.shape[1]:,} columns, and this takes 1 to {MAX_COLUMNS}.")
        if table.columns.has_duplicates:
            raise InputError(f"Two columns are named '{table.columns[table.columns.duplicated()][0]}'. Rename one.")
        for name, kind in (types := types or {}).items():
            if name not in table or kind not in get_args(ColumnType):
                raise InputError(f"'{name}' must be a column, and its type one of: {', '.join(get_args(ColumnType))}.")
        columns = tuple(Column.infer(table[name], types.get(name)) for name in table.columns)
        for column in columns:
            if column.categories is not None and len(column.categories) > most:
                raise InputError(
                    f"Column '{column.name}' has {len(column.categories):,} categories, and this takes at most "
                    f"{most:,}. Drop the column, or group its values."
                )
        return cls(columns)

    @property
    def names(self) -> list[Any]:
        """The names of the columns, in order."""
        return [column.name for column in self.columns]

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """Return a table's columns, found by name, as a matrix."""
        values = np.empty((len(table), len(self.columns)), order="F")
        for position, column in enumerate(self.columns):
            if column.name not in table:
                raise InputError(f"The table has no column '{column.name}', which the training table had.")
            values[:, position] = column.encode(table[column.name])
        return values

    def conform(self, values: np.ndarray) -> np.ndarray:
        """Move every number of a matrix to the nearest that its column may hold."""
        return np.stack([column.conform(values[:, j]) for j, column in enumerate(self.columns)]).T

    def decode(self, values: np.ndarray) -> pd.DataFrame:
        """Return a matrix as a table with the original types."""
        return pd.DataFrame({column.name: column.decode(values[:, j]) for j, column in enumerate(self.columns)})


def table_state(table: pd.DataFrame) -> State:
    """Return a table as plain data."""
    schema = Schema.infer(table)
    columns = [
        (one.name, str(one.dtype), None if one.categories is None else [*one.categories]) for one in schema.columns
    ]
    return {"columns": columns, "values": schema.encode(table)}


def table_from_state(state: State) -> pd.DataFrame:
    """Undo `table_state`."""
    columns = [
        Column(
            name, pd.api.types.pandas_dtype(dtype), None if labels is None else pd.Index(labels, object), None, 0, 0, 0
        )
        for name, dtype, labels in state["columns"]
    ]
    return Schema(tuple(columns)).decode(state["values"])


def row_keys(values: np.ndarray) -> np.ndarray:
    """Return a hash of each row of a matrix. Equal rows have equal keys, and missing equals missing."""
    keys = np.zeros(len(values), np.uint64)
    for column in (np.nan_to_num(values, nan=np.inf) + 0.0).T:
        keys = pd.util.hash_array((keys + np.uint64(1)) ^ column.astype(float).view(np.uint64))
    return keys


def _are_codes(values: np.ndarray, counts: np.ndarray) -> bool:
    """Say whether whole numbers repeat, yet leave most values between them unused, as no measurement would."""
    if not 2 < len(values) <= min(_MOST_CODES, (counts.sum() - counts.max(initial=0)) / 3) or (values % 1).any():
        return False
    shares = counts.cumsum() / counts.sum()
    core = values[shares.searchsorted(0.05) : shares.searchsorted(0.95) + 1]
    return len(core) > 2 and len(core) < (np.ptp(core) / np.gcd.reduce(np.diff(core).astype(np.int64)) + 1) / 4


def _numbers(series: pd.Series) -> np.ndarray:
    if series.dtype.kind == "M":
        return (series - pd.Timestamp(0, tz=series.dt.tz)).dt.total_seconds().to_numpy(float) / 86_400
    numbers = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~np.isfinite(numbers) & series.notna().to_numpy()
    if wrong.any():
        raise InputError(
            f"Column '{series.name}' must hold finite numbers, but has '{series[wrong].iloc[0]}'. Correct or empty it."
        )
    return numbers
