"""Splits a pair's genome into regions that can be analysed on their own."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.copy_number.seqz import BIN
from omics.clonality.reads.alignments import Contig, Pair, chromosomes
from omics.core.builds import plain_chromosome, plain_chromosomes
from omics.errors import InputError
from omics.io.tables.fields import recode
from omics.io.tables.reader import read_table

logger = logging.getLogger(__name__)

_BYTES_A_REGION = 32 * 2**20
_SHORTEST, _LONGEST = 100_000, 25_000_000
_GAP_WORTH_A_SEEK = 250_000


@dataclass(frozen=True)
class Region:
    """A stretch of one sequence, from 0 and without its end, and the targets in it as rows of start and end.

    ``size`` estimates its share of the two files, in bytes.
    """

    contig: Contig
    start: int
    end: int
    targets: np.ndarray
    size: float

    def spans(self) -> list[tuple[int, int]]:
        """Return the stretches to read: runs of targets with no long gap."""
        gaps = np.flatnonzero(self.targets[1:, 0] - self.targets[:-1, 1] > _GAP_WORTH_A_SEEK)
        return [(int(run[0, 0]), int(run[-1, 1])) for run in np.split(self.targets, gaps + 1)]


def plan_regions(pair: Pair, targets: str | Path | None = None, *, part: int = 0, parts: int = 1) -> list[Region]:
    """Return the regions of one of several parts. The split depends on the files alone, so parts never overlap."""
    if not 0 <= part < parts:
        raise InputError(f"There is no part {part} of {parts}. Parts are numbered from 0.")
    contigs = pair.contigs(warn=part == 0)
    if targets is None:
        intervals = {contig.name: np.array([[0, contig.length]]) for contig in chromosomes(contigs)}
        if part == 0 and (others := len(contigs) - len(intervals)):
            logger.info(
                "%d sequence(s) besides chromosomes 1 to 22, X and Y are left out. Targets can name them.", others
            )
    else:
        intervals = _match(targets, contigs)
    density = (pair.normal.stat().st_size + pair.tumor.stat().st_size) / sum(contig.length for contig in contigs)
    step = int(np.clip(_BYTES_A_REGION / density, _SHORTEST, _LONGEST)) // BIN * BIN
    regions = []
    for contig in contigs:
        for start in range(0, contig.length if contig.name in intervals else 0, step):
            end = min(start + step, contig.length)
            inside = intervals[contig.name].clip(start, end)
            inside = inside[inside[:, 0] < inside[:, 1]]
            if len(inside):
                regions.append(Region(contig, start, end, inside, density * (end - start)))
    return regions[part::parts]


def read_targets(path: str | Path) -> pd.DataFrame:
    """Read a BED file, with or without a header, as ``chrom`` (without ``chr``), ``start`` and ``end``.

    Picard's interval lists, known by their SAM header, are read too.
    """
    table = read_table(path, header=False, text=True)
    if table.shape[1] < 3:
        raise InputError(f"{path} is not a BED file. It needs three columns: chromosome, start and end.")
    table = table.iloc[:, :3].set_axis(["chrom", "start", "end"], axis=1)
    numbers = table[["start", "end"]].apply(pd.to_numeric, errors="coerce")
    is_header = numbers.isna().all(axis=1).cummin()
    numbers["start"] -= int(table["chrom"][is_header].isin(["@HD", "@SQ"]).any())  # Picard counts from 1.
    valid = (numbers["start"] >= 0) & (numbers["start"] <= numbers["end"]) & (numbers["end"] < 2**31)
    valid &= (numbers % 1 == 0).all(axis=1) & table["chrom"].notna()
    if (bad := ~valid & ~is_header).any() or not valid.any():
        row = " ".join(table[bad | ~valid.any()].iloc[0].map(str))
        raise InputError(f"{path} has the row '{row}'. A BED row is a chromosome, a start from 0, and a later end.")
    return numbers[valid].astype(np.int64).assign(chrom=recode(table["chrom"][valid], plain_chromosome))


def _match(path: str | Path, contigs: list[Contig]) -> dict[str, np.ndarray]:
    """Return each sequence's targets, sorted and merged."""
    known = {plain_chromosome(contig.name): contig for contig in contigs}
    targets, merged = read_targets(path), {}
    targets["chrom"] = plain_chromosomes(targets["chrom"], known)
    for chrom, rows in targets[targets["chrom"].isin(known)].sort_values("start").groupby("chrom"):
        contig, starts, ends = known[chrom], rows["start"].to_numpy(), rows["end"].cummax().to_numpy()
        if starts[-1] >= contig.length:
            raise InputError(
                f"{path} has a target at {contig.name}:{starts[-1]:,}, past that sequence's end at "
                f"{contig.length:,}. Give targets of the reference's genome build."
            )
        opens = np.append(True, starts[1:] > ends[:-1])
        merged[contig.name] = np.column_stack([starts[opens], ends[np.roll(opens, -1)]])
    if not merged:
        raise InputError(
            f"No target in {path} lies on a sequence with reads. It names '{targets['chrom'].iloc[0]}'; "
            f"the reads are on '{contigs[0].name}'."
        )
    if left_out := int((~targets["chrom"].isin(known)).sum()):
        logger.info("%d targets lie on sequences without reads.", left_out)
    return merged
