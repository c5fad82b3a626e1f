"""Checked columns of genomic tables, whose headers and spellings differ from tool to tool."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omics.core.cells import as_numbers
from omics.core.columns import column_key, find_column, require_column
from omics.errors import InputError

SAMPLE = ("Tumor_Sample_Barcode", "sample", "sample_id", "icgc_sample_id", "barcodeTumour", "GDC_Aliquot", "barcode")
PATIENT = ("patient", "patient_id", "icgc_donor_id", "bcr_patient_barcode")
CHROMOSOME = ("chrom", "chromosome", "chr", "seqnames", "contig")


@dataclass(frozen=True)
class Fields:
    """A table and the file that it came from. A column that the table lacks reads as missing throughout."""

    table: pd.DataFrame
    source: str | Path

    def has(self, *names: str) -> bool:
        """Tell whether any of these columns is present."""
        return find_column(self.table, *names) is not None

    def require(self, *names: str) -> str:
        """Return the name of the first of these columns. It is an error if none is present."""
        return require_column(self.table, *names, source=self.source)

    def text(self, *names: str, required: bool = False) -> pd.Series:
        """Return the first of these columns as text. A required column must be present and complete."""
        column = self._column(names, required)
        if column is None:
            return pd.Series(np.nan, index=self.table.index, dtype=object)
        values = recode(self.table[column], lambda value: None if value in ("", ".") else str(value))
        if required:
            self.refuse(values.isna(), [column], "Every row needs a value")
        return values

    def number(self, *names: str, required: bool = False, count: bool = False) -> pd.Series:
        """Return the first of these columns as floats. A count must be a whole number, zero or more."""
        column = self._column(names, required)
        if column is None:
            return pd.Series(np.nan, index=self.table.index)
        values = as_numbers(self.table[column], self.source)
        self.refuse(np.isinf(values) | (values.isna() & required), [column], "It must be a number")
        if count:
            self.refuse((values < 0) | (values % 1 > 0), [column], "It must be a whole number, zero or more")
        return values

    def fraction(self, *names: str, small_percentages: bool = True) -> pd.Series:
        """Return the first of these columns, which must be present, from 0 to 1. It may hold percentages."""
        cells = self.table[self.require(*names)]
        signed = cells.map(str).str.endswith("%")
        values = as_numbers(cells.str.rstrip(" %") if signed.any() else cells, self.source)
        in_percent = bool(signed.any() or 2 * (values > 1).sum() > values.count())
        shares = values / (100 if in_percent else 1)
        mixed = (values > 0) & (values < 1) & ~signed & in_percent & (not small_percentages)
        self.refuse((shares < 0) | (shares > 1) | mixed, names, "Give all from 0 to 1, or every one in percent")
        return shares

    def identifiers(self, *other_names: str) -> pd.DataFrame:
        """Return ``sample``, and ``patient`` if the table has one. Without either, the file's name is the sample."""
        names = (*SAMPLE, *other_names, *PATIENT)
        if self.has("sample") and self.text(*names).hasnans:  # Xena leaves out the barcode where there is no call.
            names = ("sample",)
        sample = self.text(*names, required=True) if self.has(*names) else sample_of_file(self.source)
        found = pd.DataFrame({"sample": sample}, index=self.table.index)
        return found.assign(patient=self.text(*PATIENT, required=True)) if self.has(*PATIENT) else found

    def refuse(self, wrong: pd.Series, names: Sequence[str], remedy: str) -> None:
        """Raise an error that names the first wrong row, if there is one."""
        if wrong.any():
            row, column = int(np.argmax(wrong.to_numpy())), find_column(self.table, *names)
            value = self.table[column].iloc[row]
            found = "nothing" if pd.isna(value) else f"'{value}'"
            raise InputError(f"{self.source}: column '{column}' holds {found} in row {row + 1}. {remedy}.")

    def _column(self, names: tuple[str, ...], required: bool) -> str | None:
        return self.require(*names) if required else find_column(self.table, *names)


def named(*names: str) -> Callable[[str], bool]:
    """Make a test for column names, to choose columns in `read_table`."""
    keys = set(map(column_key, names))
    return lambda name: column_key(name) in keys


def recode(values: pd.Series, convert: Callable[[Any], Any]) -> pd.Series:
    """Convert each distinct value once. Missing values stay missing, and None becomes missing."""
    codes, distinct = pd.factorize(values)
    converted = [np.nan if (result := convert(value)) is None else result for value in distinct]
    return pd.Series(np.array([*converted, np.nan], dtype=object)[codes], index=values.index)


def stem(path: str | Path) -> str:
    """Return a file's name without the suffixes of its format."""
    return re.sub(r"(\.(gz|bgz|bz2|xz|zip|vcf|maf|seg|tsv|csv|txt|xlsx))+$", "", Path(path).name, flags=re.IGNORECASE)


def sample_of_file(path: str | Path) -> str:
    """Name a file's one sample after it, without the words that tell its substitutions from its indels, or PURPLE's."""
    return re.sub(r"(?i)[._-](somatic[._-])?(snv|snp|indel)s?(?![^._-])|\.purple\..*", "", stem(path))
