"""Tumour purity and ploidy from ASCAT, ABSOLUTE, PURPLE, Sequenza, FACETS and plain tables."""

from pathlib import Path

import pandas as pd

from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.tables.fields import PATIENT, SAMPLE, Fields, named, recode
from omics.io.tables.reader import read_table

_SAMPLE = ("Tumor Sample ID", "array", "id", "name")
_PURITY = (
    *("purity", "tumour_purity", "tumor_purity", "ABSOLUTE Purity", "cellularity", "aberrant_cell_fraction"),
    *("tumour_content", "tumor_content", "CPE"),
)
_NOT_MEASURED = ("likelynormal", "nonaneuploid", "lowpurity", "failed", "notfitted", "notumor")
_DOUBLED = ("genome_doubled", "WGD", "Genome doublings", "wholeGenomeDuplication")


def read_purity(path: str | Path) -> pd.DataFrame:
    """Read a table of purities. See `tidy_purity`."""
    return tidy_purity(read_table(path, text=named(*SAMPLE, *_SAMPLE, *PATIENT)), path)


def tidy_purity(table: pd.DataFrame, source: str | Path = "The purity table") -> pd.DataFrame:
    """Return ``sample``, ``purity`` (0 to 1), ``ploidy`` and ``status``, and any ``patient`` and ``genome_doubled``.

    Where the tool found no tumour to measure, purity and ploidy are missing and ``status`` says why: ASCAT reports
    a purity of 1 for a sample that is "Likely normal", although it may hold very little tumour.
    """
    if table.empty:
        raise InputError(f"{source} has no rows, so it holds no purities.")
    fields = Fields(table.reset_index(drop=True), source)
    status = fields.text("QC", "status", "call status")
    purity = fields.fraction(*_PURITY, small_percentages=False)
    measured = ~status.map(column_key).isin(_NOT_MEASURED) & (purity > 0)
    ploidy = fields.number(*(names := ("ploidy", "tumour_ploidy", "tumor_ploidy", "ploidy.estimate")))
    fields.refuse(measured & (ploidy <= 0), names, "Ploidy must be above 0")
    tidy = fields.identifiers(*_SAMPLE).assign(
        purity=purity.where(measured), ploidy=ploidy.where(measured), status=status
    )
    if fields.has(*_DOUBLED):
        doubled = recode(fields.text(*_DOUBLED), lambda text: column_key(text) not in ("0", "00", "false", "no"))
        tidy["genome_doubled"] = doubled.astype(float).where(measured)
    if fields.has("ploidy.estimate") and len(tidy) == 3:  # Sequenza's lower bound, estimate and upper bound.
        tidy = tidy.iloc[[1]]
    elif fields.has("SLPP"):  # Sequenza's solutions, the best first.
        tidy = tidy.iloc[[0]]
    tidy = tidy.drop_duplicates(ignore_index=True)
    if (repeated := tidy["sample"].duplicated(keep=False)).any():
        raise InputError(
            f"{source} gives sample '{tidy['sample'][repeated].iloc[0]}' more than one purity. "
            "It needs a column 'sample' and one row for each."
        )
    return tidy


def checked_purity(purity: float) -> float:
    """Return a purity that the user gave, if it is possible."""
    if not 0 < purity <= 1:
        raise InputError(f"The purity must lie above 0 and at most at 1, not at {purity}.")
    return purity
