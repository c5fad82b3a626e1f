"""Copy number segments, total (SEG) or allele-specific (ASCAT, Sequenza, FACETS, CNVkit and our own)."""

from pathlib import Path

import numpy as np
import pandas as pd

from omics.core.builds import genome_build, plain_chromosome
from omics.errors import InputError
from omics.io.formats.maf import LAST_POSITION
from omics.io.tables.fields import CHROMOSOME, PATIENT, SAMPLE, Fields, named, recode
from omics.io.tables.reader import read_table

_START = ("start", "loc.start", "start.pos", "chromosome_start", "Start_Position", "chr_start")
_END = ("end", "loc.end", "end.pos", "chromosome_end", "End_Position", "chr_stop")
_LOG_RATIO = ("log2_ratio", "seg.mean", "Segment_Mean", "log2", "cnlr.median")
_TOTAL = ("total_cn", "Copy_Number", "CNt", "tcn.em", "Modal_Total_CN", "cn")
_MAJOR = ("major_cn", "Major_Copy_Number", "nMajor", "A", "Modal_HSCN_2", "cn1")
_MINOR = ("minor_cn", "Minor_Copy_Number", "nMinor", "B", "lcn.em", "Modal_HSCN_1", "cn2")


def read_segments(path: str | Path) -> pd.DataFrame:
    """Read a table of copy number segments. See `tidy_segments`."""
    return tidy_segments(read_table(path, text=named(*SAMPLE, "ID", *PATIENT)), path)


def tidy_segments(table: pd.DataFrame, source: str | Path = "The segment table") -> pd.DataFrame:
    """Bring a table of segments to the standard columns. What the table does not give is missing.

    Returns
    -------
    pandas.DataFrame
        ``sample``, ``chrom``, ``start``, ``end``, ``log2_ratio``, ``total_cn``, ``major_cn``, ``minor_cn``,
        ``normal_cn`` and ``build``, and ``patient`` if the table has it.
    """
    if table.empty:
        raise InputError(f"{source} has no rows, so it holds no segments.")
    fields = Fields(table.reset_index(drop=True), source)
    chrom = recode(fields.text(*CHROMOSOME, required=True), plain_chromosome)
    start, end = (fields.number(*names, required=True, count=True) for names in (_START, _END))
    fields.refuse(end > LAST_POSITION, _END, f"The limit is {LAST_POSITION:,}")
    fields.refuse(end < start, _END, "A segment cannot end before it starts")
    if not fields.has(*_LOG_RATIO, *_TOTAL, *_MAJOR):
        raise InputError(
            f"{source} holds no copy number: it needs 'seg.mean', 'total_cn', or 'major_cn' and 'minor_cn'. "
            f"Its columns: {', '.join(map(str, table.columns[:30]))}"
        )
    total, first, second = (fields.number(*names, count=True) for names in (_TOTAL, _MAJOR, _MINOR))
    first, second = first.fillna(total - second), second.fillna(total - first)
    fields.refuse((first < 0) | (second < 0), _TOTAL, "The total cannot be less than one allele's copy number")
    build = recode(fields.text("build", "assembly_version"), genome_build)
    return fields.identifiers("ID").assign(
        chrom=chrom,
        start=start.astype(np.int64),
        end=end.astype(np.int64),
        log2_ratio=fields.number(*_LOG_RATIO),
        total_cn=(first + second).fillna(total),
        major_cn=np.maximum(first, second),
        minor_cn=np.minimum(first, second),
        normal_cn=fields.number("normal_cn", count=True),
        build=build.where(build.notna(), genome_build(f" {Path(source).name}") or np.nan),
    )
