"""Gene symbols in files: those that a spreadsheet turned into dates, and tables that name Ensembl identifiers."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from omics.core.columns import require_column
from omics.errors import InputError
from omics.io.tables.reader import Table, open_table, read_table
from omics.io.tables.records import open_text
from omics.io.tables.stored import StoredTable
from omics.preprocessing.identifiers import ENSEMBL

_GTF_GENE = re.compile(r'gene_id "([^"]+)".*?gene_name "([^"]+)"')
# What spreadsheets make of SEPT2, MARCH5 and DEC1: 2-Sep, Sep-02, 02. Sep, X2.Sep (after R), 2019-09-02.
_AS_DATE = re.compile(
    r"(?:X?(?P<day>\d\d?)[-. ]+(?P<month>Mar|Sep|Dec)(?:-\d\d)?|(?P<month2>Mar|Sep|Dec)[-. ](?P<day2>\d\d?)"
    r"|20\d\d-(?P<month3>03|09|12)-(?P<day3>\d\d)(?: 00:00:00)?)(?P<rest>\|.*)?"
)
_FAMILIES = {"Mar": "MARCH", "03": "MARCH", "Sep": "SEPT", "09": "SEPT", "Dec": "DEC", "12": "DEC"}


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
    if not Path(path).name.lower().endswith((".gtf", ".gtf.gz")):
        return gene_names(open_table(path))
    with open_text(path) as lines:
        pairs = [match.groups() for line in lines if (match := _GTF_GENE.search(line))]
    return gene_names(StoredTable(Path(path), pd.DataFrame(pairs, columns=["gene_id", "gene_name"]).drop_duplicates()))


def gene_names(opened: Table) -> dict[str, str]:
    """Like `read_gene_names`, for a table that is open."""
    table, path = read_table(opened, text=True, allow_empty=True), opened.path
    identifier = require_column(table, "gene_id", "ensembl_gene_id", "Gene stable ID", "ensembl", "id", source=path)
    symbol = require_column(table, "gene_name", "symbol", "hgnc_symbol", "Hugo_Symbol", "gene", source=path)
    pairs = table[[identifier, symbol]].dropna().itertuples(index=False)
    names = {match[1].upper(): symbol for identifier, symbol in pairs if (match := ENSEMBL.fullmatch(identifier))}
    if not names:
        raise InputError(f"{path} pairs no Ensembl gene identifier with a symbol. Give a GTF or a GDC STAR file.")
    return names


def with_symbols(features: pd.Index, names: Mapping[str, str]) -> pd.Index:
    """Rename bare Ensembl identifiers to ``SYMBOL|identifier``, which matches either kind of name."""

    def rename(feature: str) -> str:
        match = ENSEMBL.fullmatch(feature)
        return f"{names[match[1].upper()]}|{feature}" if match and match[1].upper() in names else feature

    return features.map(rename)
