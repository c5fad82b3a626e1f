"""What the text of a cell means: nothing, a number or a word."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.errors import InputError

_MARKERS = (
    *("", "NA", "N/A", "<NA>", "NaN", "null", "?", "--", "'--"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]", "[Unknown]"),
    *("[Discrepancy]", "[Pending]", "[Completed]"),
)
MISSING = frozenset(spelling for marker in _MARKERS for spelling in (marker, marker.lower(), marker.upper()))
# Among words these are values ("-" is an allele); among numbers they can only be gaps.
_GAPS = frozenset({"-", "–", "—", ".", "unknown", "not reported", "not available", "missing", "n.a.", "nd", "n.d."})
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)
_DIGITS_AND_MARKS = re.compile(r"[+-]?\d[\d., ]*(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_WRITTEN = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}([, ]\d{3})+|\d*)(\.\d*)?(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}([. ]\d{3})+|\d+)(,\d+)?(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE),
}
_ESCAPED_FORMULA = re.compile(r"^'(?='*[=@+\-\t\r])")
_IDENTIFIER = r"^\s*(0\d+|\d{16,}|\d+E\d+)\s*$"
_AS_PROGRAMS_WRITE = r"^-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]?\d+)?$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_MOST_LABELS = 50
_SHORT_COLUMN, _COLUMNS_AT_ONCE = 3000, 500
_MISSING_ARRAY = pa.array(sorted(MISSING))


def looks_numeric(cell: str) -> bool:
    """Say whether a cell holds a number, in any spelling."""
    cell = _plain(cell)
    return bool(_NUMBER.fullmatch(cell) or _DIGITS_AND_MARKS.fullmatch(cell))


def is_gap(cell: str) -> bool:
    """Say whether a cell, if it stood among numbers, would be a missing value."""
    cell = cell.replace("\xa0", " ").strip()
    return cell in MISSING or cell.casefold() in _GAPS


def clean_text(cell: str) -> str:
    """Remove what editors and spreadsheets add to a text."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\ufeff", "")
    cell = cell.strip().strip("\0")
    return _ESCAPED_FORMULA.sub("", cell) if cell.startswith("'") else cell


def blank_missing(cells: pa.Array) -> pa.Array:
    """Turn the markers of missing values into nulls."""
    return pc.if_else(pc.is_in(cells, _MISSING_ARRAY), pa.scalar(None, cells.type), cells)


def as_text(cells: pa.Array) -> np.ndarray:
    """Return clean strings, and NaN where a value is missing."""
    coded = pc.dictionary_encode(cells.fill_null(""))
    distinct = coded.dictionary
    words = distinct.to_numpy(zero_copy_only=False)
    tests = [pc.invert(pc.ascii_is_printable(distinct)), pc.starts_with(distinct, "'"), pc.starts_with(distinct, " ")]
    tests += [pc.ends_with(distinct, " "), pc.is_in(distinct, _MISSING_ARRAY)]
    for position in np.flatnonzero(reduce(pc.or_, tests).to_numpy(False)):
        word = clean_text(words[position])
        words[position] = np.nan if word in MISSING else word
    return words[coded.indices.to_numpy()]


def plain_numbers(cells: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """Convert cells that are all missing or numbers as programs write them; else return None."""
    with suppress(pa.ArrowInvalid):
        blank_missing(cells[:50]).cast(kind)  # A failing cast is slow, so try it on a few cells first.
        return blank_missing(cells).cast(kind).to_numpy(zero_copy_only=False, writable=True)
    return None


def has_identifiers(cells: pa.Array) -> bool:
    """Say whether any cell would lose digits or letters as a number, as ``007`` and ``1E5`` would."""
    return bool(pc.any(pc.match_substring_regex(pc.unique(cells), _IDENTIFIER)).as_py())


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks under which every one of these cells is a number or a gap."""
    marks = set(_WRITTEN)
    for cell in cells:
        if not is_gap(cell):
            marks = {mark for mark in marks if looks_numeric(cell) and _WRITTEN[mark].fullmatch(_plain(cell))}
            if not marks:
                break
    return marks


def written_numbers(cells: pa.Array, mark: str) -> np.ndarray:
    """Convert numbers as people write them, with this decimal mark and perhaps grouped digits."""
    table = str.maketrans({" ": "", ",": ""} if mark == "." else {" ": "", ".": "", ",": "."})
    coded = pc.dictionary_encode(cells.fill_null(""))
    numbers = [
        np.nan if is_gap(cell) else float(_plain(cell).translate(table)) for cell in coded.dictionary.to_pylist()
    ]
    return np.array(numbers, dtype=float)[coded.indices.to_numpy()]


def typed_columns(columns: dict[str, pa.Array], source: str | Path) -> dict[str, np.ndarray]:
    """Convert each column of text to numbers if all its cells are numbers, and to clean text if not.

    Whether ``1,234`` is about one or about a thousand is settled by the table's other numbers, or else refused.
    """
    typed, evidence = _evident_numbers(columns)
    others = {name: cells for name, cells in columns.items() if name not in typed}
    distinct = {name: pc.unique(cells).drop_null() for name, cells in others.items()}
    plain = {name: plain_numbers(cells, pa.float64()) for name, cells in others.items()}
    marks = {name: _marks(distinct[name], is_plain=plain[name] is not None) for name in others}
    evidence |= {next(iter(found)) for found in marks.values() if len(found) == 1}
    for name, cells in others.items():
        numbers = plain[name]
        if not marks[name] or has_identifiers(distinct[name]):
            typed[name] = _one_spelling(as_text(cells))
            continue
        if numbers is None or ("," in marks[name] and evidence != {"."} and np.any(numbers > np.floor(numbers))):
            mark = choose_mark(marks[name], evidence, distinct[name].to_pylist(), f"{source}, column '{name}'")
            numbers = written_numbers(cells, mark)
        typed[name] = numbers.astype(np.int64) if _are_whole(numbers) else numbers
    return {name: typed[name] for name in columns}


def _evident_numbers(columns: dict[str, pa.Array]) -> tuple[dict[str, np.ndarray], set[str]]:
    """Convert together the short columns whose numbers leave no doubt. Return them and the decimal mark they show."""
    names = [name for name, cells in columns.items() if 0 < len(cells) <= _SHORT_COLUMN]
    typed: dict[str, np.ndarray] = {}
    marks = set()
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        group = names[start : start + _COLUMNS_AT_ONCE]
        cells = blank_missing(pa.concat_arrays([columns[name] for name in group]))
        is_number = pc.match_substring_regex(cells, _AS_PROGRAMS_WRITE).fill_null(True)
        tests = (is_number, pc.match_substring(cells, "."), pc.match_substring_regex(cells, _MAY_BE_THOUSANDS))
        plain, dotted, doubtful = (test.fill_null(False).to_numpy(False).reshape(len(group), -1) for test in tests)
        has_point = (dotted & ~doubtful).any(axis=1)
        is_evident = plain.all(axis=1) & (has_point | ~doubtful.any(axis=1))
        numbers = pc.if_else(is_number, cells, None).cast(pa.float64()).to_numpy(False, True).reshape(len(group), -1)
        is_whole = _are_whole(numbers)
        typed |= {group[n]: numbers[n].astype(np.int64 if is_whole[n] else float) for n in np.flatnonzero(is_evident)}
        marks |= {"."} if (has_point & is_evident).any() else set()
    return typed, marks


def _are_whole(numbers: np.ndarray) -> np.ndarray:
    return np.all((numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53), axis=-1)


def choose_mark(possible: set[str], evidence: set[str], cells: list[str], where: str) -> str:
    """Pick the decimal mark of some cells, from those that they allow and those that the rest of the table shows."""
    for marks in (possible, evidence):
        if len(marks) == 1:
            return next(iter(marks))
    doubtful = next((cell for cell in cells if "," in cell), None)
    if doubtful is None and ("," in evidence or any(len(cell) == 3 and cell.isdigit() for cell in cells)):
        doubtful = next((cell for cell in cells if "." in cell and looks_numeric(cell)), None)
    if doubtful is not None:
        raise InputError(
            f"{where}: the mark in '{doubtful}' could be a decimal mark or a thousands separator. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return "."


def as_numbers(column: pd.Series, source: str | Path = "The table") -> pd.Series:
    """Return a column as floats. Text in it is an error that names the value."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    where = f"{source}, column '{column.name}'"
    texts = column.astype(object).where(column.notna(), "").astype(str).tolist()
    marks = decimal_marks(set(texts))
    if not marks:
        value = next((text for text in texts if not decimal_marks([text])), None)
        problem = "mixes decimal points and commas" if value is None else f"holds '{value}', which is not a number"
        raise InputError(f"{where} {problem}. Correct it, or write NA for a missing value.")
    numbers = written_numbers(pa.array(texts, pa.string()), choose_mark(marks, set(), texts, where))
    return pd.Series(numbers, index=column.index, name=column.name)


def _one_spelling(words: np.ndarray) -> np.ndarray:
    """Give labels that differ only in letter case or a final full stop their commonest spelling."""
    codes, labels = pd.factorize(words)
    if len(labels) > min(_MOST_LABELS, 0.75 * len(words)):
        return words
    commonest: dict[str, str] = {}
    for word in labels[np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")]:
        key = _plain(word).casefold().removesuffix(".")
        is_genotype = len(key) <= 2 and key.isalpha() and key not in ("m", "f", "y", "n", "no")
        if not is_genotype and commonest.setdefault(key, word) != word:
            words[words == word] = commonest[key]
    return words


def _marks(distinct: pa.Array, *, is_plain: bool) -> set[str]:
    if is_plain:
        dotted = distinct.filter(pc.match_substring(distinct, "."))
        may_be_thousands = pc.match_substring_regex(dotted, _MAY_BE_THOUSANDS)
        return set(_WRITTEN) if pc.all(may_be_thousands, min_count=0).as_py() else {"."}
    if not decimal_marks(distinct[:20].to_pylist()):
        return set()
    cells = distinct.to_pylist()
    return decimal_marks(cells) if any(map(looks_numeric, cells)) else set()


def _plain(cell: str) -> str:
    return (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")).strip()
