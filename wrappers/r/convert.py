"""Python values to R objects and back. No converter is registered with rpy2, so nobody else's are disturbed.

=====================================  ===================================================
Python                                 R
=====================================  ===================================================
None                                   NULL
number, bool, str, Path                vector of length 1 (``I(x)`` in R keeps it an array)
array, list of numbers or of text      vector, matrix or array
Categorical                            factor, with its levels and their order
Series                                 named vector
DataFrame                              data frame, with its row names
`as_matrix` of a DataFrame             matrix with dimnames, which returns as a DataFrame
dict, other list                       named list, list
NaN, None, NA, NaT in a vector         NA
=====================================  ===================================================
"""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from omics.errors import InputError

_NA_INTEGER = np.iinfo(np.int32).min
_NA_DOUBLE_BITS = 0x7FF80000000007A2
_NUMBERS = {"double": np.float64, "integer": np.int32, "logical": np.int32, "raw": np.uint8}


class RObject(NamedTuple):
    """An R object as plain data: its type, its content, and its attributes, which are objects too."""

    kind: str
    data: Any
    attributes: dict[str, Any]


def to_r(value: Any) -> tuple[Any, ...]:
    """Encode a Python value as the plain tuple that the worker process reads."""
    if isinstance(value, RObject):
        return tuple(value)
    if value is None:
        return "NULL", None, {}
    if isinstance(value, pd.DataFrame):
        return _frame_to_r(value)
    if isinstance(value, pd.Series):
        return _with(_vector_to_r(value), {} if _is_default(value.index) else {"names": _text(value.index)})
    if isinstance(value, Mapping):
        return "list", [to_r(item) for item in value.values()], {"names": _text(value)}
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return _with(_vector_to_r(value.ravel(order="F")), {"dim": to_r(value.shape)})
    if isinstance(value, list | tuple) and (not value or not all(map(pd.api.types.is_scalar, value))):
        return "list", [to_r(item) for item in value], {}
    if isinstance(value, PathLike):
        value = fspath(value)
    return _vector_to_r(value if pd.api.types.is_list_like(value) else [np.asarray(value)[()]])


def as_matrix(table: pd.DataFrame) -> RObject:
    """Mark a table to become an R matrix with dimnames, not a data frame.

    Parameters
    ----------
    table
        Of values of one type.

    Returns
    -------
    RObject
        An argument for `r_call`.

    Examples
    --------
    >>> from wrappers.r import r_call
    >>> r_call("function(x) is.matrix(x)", as_matrix(pd.DataFrame({"KRAS": [1.5, 2.5]})))
    True
    """
    dimnames: tuple[Any, ...] = ("list", [_text(table.index), _text(table.columns)], {})
    return RObject(*_with(to_r(table.to_numpy()), {"dimnames": dimnames}))


def from_r(node: tuple[Any, ...]) -> Any:
    """Decode the worker's plain tuple as a Python value."""
    kind, data, attributes = node
    if kind == "NULL":
        return None
    classes, names = _strings(attributes.get("class")), _strings(attributes.get("names"))
    if "data.frame" in classes:
        return _frame_from_r(data, names, attributes["row.names"])
    if kind == "list":
        items = [from_r(item) for item in data]
        return dict(zip(names, items, strict=True)) if "names" in attributes else items
    values = _vector_from_r(node)
    if "dim" in attributes:
        return _array_from_r(values, attributes)
    if "names" in attributes:
        return pd.Series(values, index=names)
    if len(values) == 1 and "AsIs" not in classes:
        return values.tolist()[0]
    return values


def _with(node: tuple[Any, ...], attributes: dict[str, Any]) -> tuple[Any, ...]:
    return node[0], node[1], node[2] | attributes


def _is_default(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _text(values: Iterable[Any]) -> tuple[Any, ...]:
    items = pd.Series(list(values), dtype=object)
    block = "".join(f"{item}\0" for item in items)
    if block.count("\0") != len(items):
        raise InputError("R cannot hold text with a NUL character. Remove it from the data.")
    return "character", (block.encode(errors="surrogateescape"), items.isna().to_numpy(np.int32).tobytes()), {}


def _doubles(values: np.ndarray) -> tuple[Any, ...]:
    numbers = values.astype(np.float64)
    numbers.view(np.uint64)[np.isnan(numbers)] = _NA_DOUBLE_BITS
    return "double", numbers.tobytes(), {}


def _vector_to_r(values: Any) -> tuple[Any, ...]:
    series = pd.Series(values, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy(np.int32)
        classes = _text(["ordered", "factor"] if series.cat.ordered else ["factor"])
        numbered = np.where(codes < 0, _NA_INTEGER, codes + 1).astype(np.int32)
        return "integer", numbered.tobytes(), {"levels": _text(series.cat.categories), "class": classes}
    if series.dtype == object and series.notna().any():
        series = series.convert_dtypes(convert_string=False)
    if series.dtype.kind == "M":
        seconds = (pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        return _with(_doubles(seconds.to_numpy()), {"class": _text(["POSIXct", "POSIXt"]), "tzone": _text(["UTC"])})
    if series.dtype.kind not in "biuf":
        return _text(series)
    numbers = series.to_numpy(na_value=np.nan, dtype=np.float64)
    if series.dtype.kind == "f" or (np.abs(numbers) >= 2**31).any():
        return _doubles(numbers)
    whole = np.nan_to_num(numbers, nan=_NA_INTEGER).astype(np.int32)
    return "logical" if series.dtype.kind == "b" else "integer", whole.tobytes(), {}


def _frame_to_r(table: pd.DataFrame) -> tuple[Any, ...]:
    rows: tuple[Any, ...]
    if _is_default(table.index):
        rows = "integer", np.array([_NA_INTEGER, -len(table)], np.int32).tobytes(), {}
    elif table.index.is_unique and not table.index.to_flat_index().hasnans:
        rows = _text(table.index)
    else:
        raise InputError("R needs row names that are unique and not missing. Call reset_index() on the table first.")
    columns = [_vector_to_r(column) for _, column in table.items()]
    return "list", columns, {"names": _text(table.columns), "class": _text(["data.frame"]), "row.names": rows}


def _strings(node: tuple[Any, ...] | None) -> list[Any]:
    return [] if node is None or node[0] == "NULL" else list(_vector_from_r(node))


def _vector_from_r(node: tuple[Any, ...]) -> Any:
    kind, data, attributes = node
    if kind == "list":
        return pd.Series([from_r(item) for item in data], dtype=object).to_numpy()
    if kind == "character":
        text = np.array(data[0].decode(errors="replace").split("\0")[:-1], dtype=object)
        text[np.frombuffer(data[1], np.int32) != 0] = np.nan
        return text
    values = np.frombuffer(data, _NUMBERS[kind])
    classes = _strings(attributes.get("class"))
    missing = np.isnan(values) if kind == "double" else values == _NA_INTEGER
    if "factor" in classes:
        # A level may itself be NA, as after addNA().
        levels = pd.Categorical(labels := _strings(attributes["levels"]), pd.Index(labels).dropna().unique())
        return levels.take(np.where(missing, 0, values) - 1, allow_fill=True).set_ordered("ordered" in classes)
    if "Date" in classes or "POSIXct" in classes:
        return pd.to_datetime(np.where(missing, np.nan, values), unit="D" if "Date" in classes else "s").array
    if "integer64" in classes:  # data.table keeps large integers as bits inside doubles.
        return pd.arrays.IntegerArray(values.view(np.int64).copy(), values.view(np.int64) == np.iinfo(np.int64).min)
    if kind == "double":
        return np.where(missing, np.nan, values)
    if kind == "logical":
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    return pd.arrays.IntegerArray(values.astype(np.int64), missing) if missing.any() else values.astype(np.int64)


def _array_from_r(values: Any, attributes: dict[str, Any]) -> Any:
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        values = values.to_numpy(np.float64, na_value=np.nan)
    array = np.asarray(values).reshape(_vector_from_r(attributes["dim"]), order="F")
    if "dimnames" not in attributes or array.ndim > 2:
        return array
    labels = [_strings(names) or None for names in attributes["dimnames"][1]]
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, *labels)


def _frame_from_r(columns: list[Any], names: list[str], row_names: tuple[Any, ...]) -> pd.DataFrame:
    index = pd.Index(_vector_from_r(row_names))
    if index.equals(pd.RangeIndex(1, len(index) + 1)):
        index = pd.RangeIndex(len(index))
    flat: list[tuple[str, Any]] = []
    for name, column in zip(names, columns, strict=True):
        if "dim" in column[2] or "row.names" in column[2]:  # A matrix or table in one column, such as Surv().
            parts = pd.DataFrame(from_r(column))
            flat += [(f"{name}.{key}" if parts.shape[1] > 1 else name, part.array) for key, part in parts.items()]
        else:
            flat.append((name, _vector_from_r(column)))
    table = pd.DataFrame(dict(enumerate(values for _, values in flat)), index=index)
    return table.set_axis([name for name, _ in flat], axis=1)
