"""Case listings exported from SEER*Stat: a text file, often with a ``.dic`` dictionary beside it."""

import configparser
import re
from pathlib import Path

import pandas as pd

from omics.errors import InputError
from omics.io.tables.reader import open_table, read_table, tidy_table
from omics.io.tables.stored import Readers

_SEER_COLUMN = re.compile(r"vital status recode|^(age|race|site) recode|^seer |^rx summ", re.IGNORECASE)
_AGE = r"(?i)^<?(\d+)(?:-(\d+))?\+?(?: years?)?$"
_CODED = re.compile(
    r"^primary site$|^histolog(ic type|y icd)|^rx summ--surg prim|^cs (extension|mets|lymph|site-specific)|eval \("
    r"|^eod (10 - (extent|nodes)|primary tumor|regional nodes|mets)|^(derived summary )?grade .*\(2018",
    re.IGNORECASE,
)
_NOT_KNOWN = ["Blank(s)", ".", "Dead (missing/unknown COD)", "N/A not first tumor", "N/A not seq 0-59"]
_SIZE = r"^(cs )?tumor size(?!/)|^eod 10 - size"
# For measurements, the first of the codes that stand for "unknown" or for a finding that is not a size or a count.
# SEER's own recode of tumour size takes anything above 400 mm for an error.
_FIRST_CODE = {r"^regional nodes (positive|examined)": 95, _SIZE: 401, r"^survival months$": 9999}
_FIRST_CODE |= {r"^(time|months) from diagnosis to treatment": 999, r"^age at diagnosis$": 999}
# A microscopic focus, and sizes that were described as under 1, 2, 3, 4 and 5 cm.
_DESCRIBED_SIZES = {990: 0.5, 991: 5, 992: 15, 993: 25, 994: 35, 995: 45}
_MEASUREMENT = r"^(\d+(?:\.\d+)?)(?:\+ ?days| \(.*\))?$"
_MAX_DICTIONARY_BYTES = 20_000_000


def read_case_listing(path: Path, readers: Readers | None = None) -> pd.DataFrame:
    """Read a table; if it is from SEER*Stat, with its dictionary's names and labels and with tidy values.

    The path may name the data or the dictionary. Other tables come back as they are.
    """
    stem = Path(path.name.removesuffix(".gz")).stem
    dictionary_path = path if path.suffix.casefold() == ".dic" else path.parent / f"{stem}.dic"
    if not dictionary_path.is_file():
        table = read_table(open_table(path, readers))
        return tidy_seer(table, path) if any(_SEER_COLUMN.search(str(name)) for name in table.columns) else table
    if path == dictionary_path:
        found = [path.with_suffix(suffix) for suffix in (".txt", ".csv", ".tsv", ".txt.gz", ".csv.gz", ".gz")]
        path = next((candidate for candidate in found if candidate.is_file()), found[0])
    sections = _read_dictionary(dictionary_path)
    entries = {key: value for section in sections.values() for key, value in section.items()}
    has_header, is_coded = entries.get("variable names included") == "true", entries.get("variable format") == "numeric"
    if has_header and not is_coded:
        return tidy_seer(read_table(path), path)
    names = [value for key, value in entries.items() if re.fullmatch(r"var\d+name", key)]
    table = read_table(path, text=True, header=has_header)
    if len(set(names)) != len(names) or len(names) != table.shape[1]:
        raise InputError(
            f"{dictionary_path} names {len(set(names))} columns, and {path} has {table.shape[1]}. Export both again."
        )
    table.columns = pd.Index(names)
    for name in names if is_coded else ():
        labels = {code.lstrip("0"): label.strip('"') for code, label in sections.get(f"Format={name}", {}).items()}
        table[name] = [labels.get(str(code).lstrip("0"), code) for code in table[name]]
    return tidy_seer(tidy_table(table.mask(table == ".")), path)


def tidy_seer(table: pd.DataFrame, source: object = "The table") -> pd.DataFrame:
    """Make SEER's blanks and unknowns missing, ages and measurements numbers, and other codes labels."""
    table = table.mask(table.isin(_NOT_KNOWN))
    for name, column in table.items():
        if re.match(r"age( recode| at diagnosis|$)", str(name), re.IGNORECASE) and column.dtype == object:
            table[name] = _ages(column, source)
        if _CODED.search(str(name)):
            codes = pd.to_numeric(column, errors="coerce")
            table[name] = column.astype(object).where(codes.isna(), codes.map("code {:g}".format))
        if re.match(r"vital status recode", str(name), re.IGNORECASE) and column.dtype != object and column.count():
            raise InputError(
                f"{source}: column '{name}' holds codes, whose meaning differs between SEER releases. "
                "Export it with its labels (the display type 'Formatted')."
            )
        for pattern, first in _FIRST_CODE.items():
            if re.search(pattern, str(name), re.IGNORECASE):
                table[name] = _measured(table[name], first, _DESCRIBED_SIZES if pattern == _SIZE else {})
    return table


def _read_dictionary(path: Path) -> dict[str, dict[str, str]]:
    problem = InputError(f"{path} is not a SEER*Stat dictionary. Export it again, or move it.")
    if path.stat().st_size > _MAX_DICTIONARY_BYTES:
        raise problem
    parser = configparser.ConfigParser(interpolation=None, delimiters=["="], strict=False, allow_no_value=True)
    try:
        parser.read_file(line.strip() for line in path.read_text("latin-1").removeprefix("ï»¿").splitlines())
    except configparser.Error as error:
        raise problem from error
    return {name: {key: value or "" for key, value in section.items()} for name, section in parser.items()}


def _measured(column: pd.Series, first_code: int, described: dict[int, float]) -> pd.Series:
    """Return "025" and "000 (no evidence of primary tumor)" as numbers. The user's own groups stay as they are."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct, dtype=str)
    numbers = text.str.extract(_MEASUREMENT)[0].astype(float)
    if numbers.count() < (numbers.isna() & ~text.str.match("(?i)unknown|unable")).sum():
        return column
    numbers = numbers.replace(described)
    return numbers.where(numbers < first_code).reindex(codes).set_axis(column.index)


def _ages(column: pd.Series, source: object) -> pd.Series:
    """Return "65 years" as 65 and "65-69 years" as 67. A column of the user's own groups stays as it is."""
    ages = column.astype(str).str.extract(_AGE).astype(float).mean(axis=1)
    stray = column[ages.isna() & (column.astype(str).str.casefold() != "unknown")].dropna()
    if ages.count() <= len(stray):
        return column
    if len(stray):
        raise InputError(f"{source}: column '{column.name}' has {stray.iloc[0]!r}, which is not an age. Correct it.")
    return ages
