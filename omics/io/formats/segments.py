"""Copy number segments, total or allele-specific, as the usual callers and portals write them."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from omics.core.builds import genome_build, name_by_lengths, plain_chromosomes
from omics.errors import InputError
from omics.io.formats.calls import LAST_POSITION
from omics.io.tables.fields import CHROMOSOME, PATIENT, SAMPLE, Fields, named, recode
from omics.io.tables.reader import read_table
from omics.io.tables.records import open_bytes, open_text

_START = (
    *("start", "loc.start", "start.pos", "chromosome_start", "Start_Position", "chr_start"),
    *("Start.bp", "Start_Position.bp"),
)
_END = ("end", "loc.end", "end.pos", "chromosome_end", "End_Position", "chr_stop", "End.bp", "End_Position.bp")
_LOG_RATIO = (
    *("log2_ratio", "seg.mean", "Segment_Mean", "log2", "cnlr.median", "LogR", "Median_logR"),
    *("LOG2_COPY_RATIO_POSTERIOR_50", "MEAN_LOG2_COPY_RATIO"),
)
_TOTAL = (
    *("total_cn", "Corrected_Copy_Number", "Copy_Number", "CNt", "tcn.em", "Modal_Total_CN", "modal_cn"),
    *("Tumour TCN", "cn"),
)
_MAJOR = (
    *("Corrected_MajorCN", "major_cn", "Major_Copy_Number", "nMajor", "nMaj1_A", "majorAlleleCopyNumber"),
    *("majorAllelePloidy", "Modal_HSCN_2", "modal.a2", "cn1", "A"),
)
_MINOR = (
    *("Corrected_MinorCN", "minor_cn", "Minor_Copy_Number", "nMinor", "nMin1_A", "minorAlleleCopyNumber"),
    *("minorAllelePloidy", "Modal_HSCN_1", "modal.a1", "cn2", "lcn.em", "Tumour BCN", "B"),
)
_HEADERLESS = "copynumber.caveman.csv"
_CAVEMAN = ("segment", "chrom", "start", "end", "Normal TCN", "Normal BCN", "Tumour TCN", "Tumour BCN")


def is_segments(header: Iterable[str]) -> bool:
    """Tell by a table's columns whether it holds segments."""
    names = list(header)
    return all(any(map(named(*kind), names)) for kind in (_START, _END, (*_LOG_RATIO, *_TOTAL, *_MAJOR, "value")))


def read_segments(path: str | Path, *, allow_empty: bool = False) -> pd.DataFrame:
    """Read a table of copy number segments. See `tidy_segments`."""
    if Path(path).name.endswith(_HEADERLESS):
        table = read_table(path, header=False)
        return tidy_segments(table.rename(columns=dict(zip(table, _CAVEMAN, strict=False))), path)
    if is_told_by_its_file(path):
        return _read_gatk(path)
    table = read_table(path, text=named(*SAMPLE, "ID", *PATIENT), allow_empty=allow_empty)
    return tidy_segments(table, path) if len(table) else table


def is_told_by_its_file(path: str | Path) -> bool:
    """Tell the segments whose first line names no columns: GATK's, with a SAM header, and ascatNgs's, with none."""
    with open_bytes(path) as stream:
        return stream.read(4) in (b"@HD\t", b"@SQ\t", b"@RG\t") or Path(path).name.endswith(_HEADERLESS)


def _read_gatk(path: str | Path) -> pd.DataFrame:
    with open_text(path) as stream:
        lines = stream.read().splitlines()
    meta = "\n".join(filter(lambda line: line[:1] == "@", lines))
    rows = [n.split("\t") for n in lines if n[:1] not in "@"]
    if not rows or len(set(map(len, rows))) > 1:
        raise InputError(f"{path} is damaged or cut short: its rows differ in length. Copy it again.")
    build = name_by_lengths((name, int(size)) for name, size in re.findall(r"SN:(\S+)\tLN:(\d{1,10})", meta))
    table = pd.DataFrame(rows[1:], columns=rows[0]).assign(build=build)
    sample = re.search(r"\tSM:([^\t\n]+)", meta)
    return tidy_segments(table.assign(sample=sample[1]) if sample else table, path)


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
    chrom = plain_chromosomes(fields.text(*CHROMOSOME, required=True))
    start, end = (fields.number(*names, required=True, count=True) for names in (_START, _END))
    fields.refuse(end > LAST_POSITION, _END, f"The limit is {LAST_POSITION:,}")
    fields.refuse(end < start, _END, "A segment cannot end before it starts")
    if not fields.has(*_LOG_RATIO, *_TOTAL, *_MAJOR):
        fields = _with_xenas_value(fields)
    if not fields.has(*_LOG_RATIO, *_TOTAL, *_MAJOR):
        raise InputError(
            f"{source} holds no copy number: it needs 'seg.mean', 'total_cn', or 'major_cn' and 'minor_cn'. "
            f"Its columns: {', '.join(map(str, table.columns[:30]))}"
        )
    if fields.has("bafCount"):  # PURPLE's are averages over the tumour's cells, and can fall below 0.
        total, first, second = (fields.number(*names).round().clip(0) for names in (_TOTAL, _MAJOR, _MINOR))
    else:
        total, first, second = (fields.number(*names, count=True) for names in (_TOTAL, _MAJOR, _MINOR))
    if (other := fields.number("frac2_A") > 0.5).any():  # Of Battenberg's two states, that of most cells counts.
        first, second = first.mask(other, fields.number("nMaj2_A")), second.mask(other, fields.number("nMin2_A"))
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
        normal_cn=fields.number("normal_cn", "Normal TCN", count=True),
        build=build.where(build.notna(), genome_build(f" {Path(source).name}") or np.nan),
    )


def _with_xenas_value(fields: Fields) -> Fields:
    """Name Xena's column ``value``, which holds copy numbers in some files and log ratios in others."""
    values = fields.number("value").dropna()
    kind = "total_cn" if ((values >= 0) & (values % 1 == 0)).all() and values.any() else "log2_ratio"
    return Fields(fields.table.assign(**{kind: values}), fields.source) if len(values) else fields
