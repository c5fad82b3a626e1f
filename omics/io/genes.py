"""Gene identifiers across cohorts: Ensembl with or without version, Entrez, symbols, and ``SYMBOL|identifier``."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from omics.core.columns import require_column
from omics.errors import InputError
from omics.io.tables.reader import read_table
from omics.io.tables.records import open_text

_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{11})(\.\d+)?(_PAR_Y)?", re.IGNORECASE)
_DOTTED = re.compile(r"(?=[^A-Za-z]*[A-Za-z]|\?)(.+)[._](\d+)")
_GTF_GENE = re.compile(r'gene_id "([^"]+)".*?gene_name "([^"]+)"')
# What spreadsheets make of SEPT2, MARCH5 and DEC1: 2-Sep, Sep-02, 02. Sep, X2.Sep (after R), 2019-09-02.
_AS_DATE = re.compile(
    r"(?:X?(?P<day>\d\d?)[-. ]+(?P<month>Mar|Sep|Dec)(?:-\d\d)?|(?P<month2>Mar|Sep|Dec)[-. ](?P<day2>\d\d?)"
    r"|20\d\d-(?P<month3>03|09|12)-(?P<day3>\d\d)(?: 00:00:00)?)(?P<rest>\|.*)?"
)
_FAMILIES = {"Mar": "MARCH", "03": "MARCH", "Sep": "SEPT", "09": "SEPT", "Dec": "DEC", "12": "DEC"}
_RENAMED = re.compile(r"^(?:(SEPT)IN|(MARCH)F|MT(ARC))(?=\d+$)")  # HGNC renamed these in 2020, for that reason.


def gene_identifiers(features: pd.Index) -> pd.DataFrame:
    """Return the ``ensembl`` (without version), ``entrez`` and ``symbol`` in each feature's name; None if absent."""
    names = [str(feature) for feature in features]
    # R turns SYMBOL|1234 into SYMBOL.1234. A few such names are ordinary symbols, as AC000061.1 is.
    dotted = [None if _ENSEMBL.match(name) or "|" in name else _DOTTED.fullmatch(name) for name in names]
    is_dotted = sum(map(bool, dotted)) > 0.8 * len(names)
    rows = []
    for name, match in zip(names, dotted, strict=True):
        row: dict[str, str] = {}
        for part in match.groups() if is_dotted and match else name.split("|"):
            if ensembl := _ENSEMBL.fullmatch(part):
                row["ensembl"] = (ensembl[1] + (ensembl[3] or "")).upper()
            elif part not in ("", "?"):
                row["entrez" if part.isdigit() else "symbol"] = part
        symbol = None if name.endswith("_PAR_Y") else row.get("symbol")  # It belongs to the gene's copy on X.
        rows.append((row.get("ensembl"), row.get("entrez"), symbol))
    return pd.DataFrame(rows, index=features, columns=["ensembl", "entrez", "symbol"], dtype=object)


def match_features(wanted: pd.Index, available: pd.Index) -> np.ndarray:
    """Return the position in ``available`` of each wanted feature, and -1 where it is absent or ambiguous.

    Equal names match first, then Ensembl identifiers, Entrez identifiers and symbols (in any letter case).
    """
    if wanted.equals(available):
        return np.arange(len(wanted))
    as_text = (names if names.inferred_type == "string" else names.astype(str) for names in (wanted, available))
    positions = _positions(*as_text)
    absent = np.flatnonzero(positions < 0)
    if not len(absent) or all(str(name).startswith(("cg", "ch.", "rs")) for name in wanted[absent]):
        return positions
    ours, theirs = gene_identifiers(wanted), gene_identifiers(available)
    for kind in ours.columns:
        keys = [pd.Index(table[kind].map(_folded, na_action="ignore"), dtype=object) for table in (ours, theirs)]
        found = _positions(*keys)
        is_new = (positions < 0) & ~np.isin(found, positions)
        positions[is_new] = found[is_new]
    return positions


def restore_symbols(names: Iterable[object]) -> dict[str, str | None]:
    """Map the names that a spreadsheet turned into dates to their symbols, or to None if several genes fit."""
    restored: dict[str, str | None] = {}
    for match in filter(None, map(_AS_DATE.fullmatch, map(str, names))):
        month = match["month"] or match["month2"] or match["month3"]
        number = int(match["day"] or match["day2"] or match["day3"])
        symbol = "SEP15" if (_FAMILIES[month], number) == ("SEPT", 15) else f"{_FAMILIES[month]}{number}"
        # MARC1 and MARC2 become the same dates. A first of the month may be any number, taken for the year.
        is_clear = symbol not in ("MARCH1", "MARCH2") and not (match["day3"] and number == 1)
        rest = match["rest"] or ""
        restored[match[0]] = symbol + rest if is_clear else f"?{rest}" if rest else None
    return restored


def read_gene_names(path: str | Path) -> dict[str, str]:
    """Map Ensembl identifiers to symbols, from a GTF or a table that has both (such as any GDC STAR file)."""
    if Path(path).name.lower().endswith((".gtf", ".gtf.gz")):
        with open_text(path) as lines:
            pairs = [match.groups() for line in lines if (match := _GTF_GENE.search(line))]
    else:
        table = read_table(path, text=True)
        identifier = require_column(table, "gene_id", "ensembl_gene_id", "Gene stable ID", "ensembl", "id", source=path)
        symbol = require_column(table, "gene_name", "symbol", "hgnc_symbol", "Hugo_Symbol", "gene", source=path)
        pairs = list(table[[identifier, symbol]].dropna().itertuples(index=False))
    names = {match[1].upper(): symbol for identifier, symbol in pairs if (match := _ENSEMBL.fullmatch(identifier))}
    if not names:
        raise InputError(f"{path} pairs no Ensembl gene identifier with a symbol. Give a GTF or a GDC STAR file.")
    return names


def with_symbols(features: pd.Index, names: Mapping[str, str]) -> pd.Index:
    """Rename bare Ensembl identifiers to ``SYMBOL|identifier``, which matches either kind of name."""

    def rename(feature: str) -> str:
        match = _ENSEMBL.fullmatch(feature)
        return f"{names[match[1].upper()]}|{feature}" if match and match[1].upper() in names else feature

    return features.map(rename)


def _folded(identifier: str) -> str:
    return _RENAMED.sub(lambda match: match[1] or match[2] or "MARC", identifier.upper()).replace(".", "-")


def _positions(wanted: pd.Index, available: pd.Index) -> np.ndarray:
    if available.is_unique and not available.hasnans:  # An index keeps its hash table from call to call.
        return available.get_indexer(wanted)
    usable = np.flatnonzero(available.notna() & ~available.duplicated(keep=False))
    return np.append(usable, -1)[available[usable].get_indexer(wanted)]
