"""The cells of a clinical table, read as numbers or as categories."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from omics.clinical.names import words
from omics.core.cells import as_numbers
from omics.core.columns import find_column
from omics.errors import InputError

FEWEST_SHARING = 3
"""A value that fewer patients have may identify them."""
RARE = "(rare)"
_SHORT = {"male": "m", "female": "f", "yes": "y", "no": "n", "positive": "pos", "negative": "neg"}
_CODE = re.compile(r"\b(id|code)$")
_TRIMMINGS = re.compile(r"^[<>≤≥]=?\s*|\s?%$")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_WITH_COMMA = re.compile(r"[+-]?\d[\d.]*,[\d.,]+", re.ASCII)
_RANGE = re.compile(r"[\[(]?(\d+(?:\.\d*)?)\s*(?:-|–|to)\s*(\d+(?:\.\d*)?)[\])]?", re.ASCII)


def as_table(X: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return an estimator's input as a table. Given the training ``names``, nameless columns are taken in order."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise InputError("Give a table or a dense matrix, with a row for each patient.")
        X = pd.DataFrame(X).infer_objects()
    table = X if X.columns.inferred_type == "string" else X.rename(columns=str)
    if names is None or not (is_positional(table.columns) or is_positional(names)):
        return table
    if table.shape[1] != len(names):
        raise InputError(f"The rows have {table.shape[1]} columns, and the training rows had {len(names)}.")
    return table.set_axis(list(names), axis=1)


def is_positional(names: Sequence[str]) -> bool:
    """Tell whether columns are only numbered from 0, as those of a matrix are."""
    return len(names) > 0 and all(name == str(position) for position, name in enumerate(names))


def select_columns(table: pd.DataFrame, names: Sequence[str], source: object = "The table") -> pd.DataFrame:
    """Return the predictors of a new table, under the names that they had in training."""
    found = {name: name if name in table.columns else find_column(table, name) for name in names}
    if absent := [name for name, column in found.items() if column is None]:
        raise InputError(
            f"{source} lacks {len(absent)} of the predictors: {', '.join(absent[:10])}. "
            "Add them, with empty cells where the value is unknown."
        )
    return table[list(found.values())].set_axis(list(found), axis=1)


def holds_ranges(column: pd.Series) -> bool:
    """Tell whether a column of text holds four or more bands of one number, such as "30-39" and "[40-50)"."""
    distinct = [str(value).strip() for value in column.dropna().unique()]
    bands = sum(bool(_RANGE.fullmatch(text)) for text in distinct)
    return 4 <= len(distinct) <= 2 * bands and bool(np.isfinite(_read(distinct)).all())


def parse_numbers(column: pd.Series, *, bands: bool = True) -> np.ndarray:
    """Return a column as floats. "<0.5" is its bound, "20%" is 20 and "30-39" its middle; other text is NaN."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(column)
        numbers = np.append(_read([str(value).strip() for value in distinct], bands), np.nan)[codes]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _read(texts: list[str], bands: bool = True) -> np.ndarray:
    texts = [{"True": "1", "False": "0"}.get(text) or _TRIMMINGS.sub("", text) for text in texts]
    numbers = np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in texts])
    for position in np.flatnonzero(np.isnan(numbers) & bands):
        if (ends := _RANGE.fullmatch(texts[position])) and float(ends[1]) < float(ends[2]):
            numbers[position] = (float(ends[1]) + float(ends[2])) / 2
    if any(map(_WITH_COMMA.fullmatch, texts)):
        written = [at for at, text in enumerate(texts) if _NUMBER.fullmatch(text) or _WITH_COMMA.fullmatch(text)]
        with suppress(InputError):  # Where the comma could mean two things, its cells stay unread.
            numbers[written] = as_numbers(pd.Series(texts).iloc[written])
    return numbers


def require_numbers(column: pd.Series, source: object = "The table") -> np.ndarray:
    """Like `parse_numbers`, but text that is no number is an error."""
    numbers = parse_numbers(column)
    if not pd.api.types.is_numeric_dtype(column) and (unread := np.isnan(numbers) & column.notna().to_numpy()).any():
        numbers[unread] = as_numbers(column[unread], str(source))
    return numbers


def typed(column: pd.Series) -> pd.Series:
    """Return a column as numbers if it holds measurements, and as text if it holds categories or codes."""
    if pd.api.types.is_numeric_dtype(column):
        # Infinity, or the largest float, which some programs write for a gap.
        if column.dtype.kind == "f" and (abs(column.to_numpy(float, na_value=0)) >= 1e100).any():
            column = column.where(column.abs() < 1e100)
        is_code = _CODE.search(words(column.name)) and column.nunique() > 2 and not has_fractions(column)
        return column.convert_dtypes().astype(object).where(column.notna(), np.nan) if is_code else column
    distinct = pd.Series(column.dropna().unique())
    plain = ~np.isnan(parse_numbers(distinct, bands=False))
    # Words among numbers ("pending") are gaps. Codes among them ("V57") show that the numbers are codes too.
    if plain.sum() > 10 and plain.mean() >= 0.7 and not distinct[~plain].astype(str).str.match(r"[A-Za-z]+\d").any():
        return pd.Series(parse_numbers(column), index=column.index, name=column.name)
    return column


def measurements(column: pd.Series, source: object = "The table") -> np.ndarray:
    """Read a new table's column that held numbers in training. Words are an error, or gaps as in `typed`."""
    numbers = parse_numbers(column)
    return numbers if np.isfinite(numbers).sum() == column.count() else require_numbers(typed(column), source)


def has_fractions(column: pd.Series) -> bool:
    """Tell a measurement, such as the texture feature "Id", from an identifier or a code."""
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def categories(column: pd.Series, known: Collection[str] = ()) -> pd.Categorical:
    """Return a column as categories that ignore letter case, outer spaces and the spelling of numbers.

    "M" joins "male", and "IIB" "Stage IIB", where both occur. A label takes the form that is ``known``.
    """
    codes, distinct = pd.factorize(column)
    labels = [category_key(value) for value in distinct]
    forms = {_short(label): label for label in [*sorted(labels, key=len), *sorted(known, key=len)]}
    labels = [label if label in known else forms[_short(label)] for label in labels]
    keys, merged = np.unique(np.array(labels, dtype=object), return_inverse=True)
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], keys)


def _short(label: str) -> str:
    return _SHORT.get(label) or label.removeprefix("stage").removeprefix("grade").lstrip()


def pool_rare(column: pd.Series, patients: np.ndarray | None = None) -> pd.Series:
    """Return a column of text with `RARE` for each value that under three patients have. Rows may share a patient."""
    codes = categories(column).codes.astype(np.int64) + 1
    held = codes if patients is None else np.unique(codes * (patients.max() + 1) + patients) // (patients.max() + 1)
    rare = (np.bincount(held) < FEWEST_SHARING)[codes] & (codes > 0)
    return column.astype(object).mask(rare, RARE) if rare.any() else column


def spellings(column: pd.Series) -> dict[str, Any]:
    """Return the commonest spelling of each of a column's `categories`."""
    written = column.value_counts().loc[lambda counts: counts > 0].index.to_series()[::-1]
    return dict(zip(categories(written), written, strict=True))


def spelt_alike(column: pd.Series) -> pd.Series:
    """Return a column of text as its `categories`, each in its commonest spelling. Numbers stay as they are."""
    if column.dtype.kind in "iufb":
        return column
    written = {label: str(text).strip() for label, text in spellings(column).items()}
    return pd.Series(categories(column).rename_categories(written), column.index, name=column.name)


def category_key(value: object) -> str:
    """Return the one spelling of a category: "Male " is "male", and 1.0 is "1"."""
    text = str(value).strip().casefold()
    return text.removesuffix(".0") if text.replace(".", "", 1).lstrip("-").isdigit() else text
