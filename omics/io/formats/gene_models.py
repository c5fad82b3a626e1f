"""Gene models from UCSC's refGene, refFlat and genePred tables, and from GTF and GFF3."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.core.builds import choose_build, genome_build, plain_chromosome
from omics.errors import InputError
from omics.io.formats.calls import LAST_POSITION
from omics.io.formats.gene_features import read_features
from omics.io.tables.fields import recode
from omics.io.tables.strict_tsv import cast_numbers, read_batches, read_lead

APART = 2**32
"""Chromosomes, or transcripts, are laid end to end this far apart, so that one search serves them all."""
# GENCODE's files for GRCh37 name the build that they were mapped from, too.
_STATED_BUILD = (r"^#+description.*mapped to (\w+)", r"^#+description.*genome \((\w+)", r"^#!genome-build (.*)")


@dataclass(frozen=True)
class GeneModel:
    """Transcripts and their exons. Positions count from 0, and ends are exclusive.

    Attributes
    ----------
    transcripts
        ``gene``, ``gene_id``, ``transcript``, ``chrom``, ``strand``, ``start``, ``end``, ``cds_start``, ``cds_end``
        (equal if it codes for nothing), ``phase`` (bases before the first whole codon, or -1 if the file does not
        say) and ``canonical``.
    exons
        ``owner`` (the transcript's row), ``start`` and ``end``, in that order.
    build
        The genome build, if the file's name or header gives it, or the genes fit into only one.
    """

    transcripts: pd.DataFrame
    exons: pd.DataFrame
    build: str | None = None


def read_gene_model(path: str | Path) -> GeneModel:
    """Read a gene model, plain or gzipped.

    Parameters
    ----------
    path
        A refGene, refFlat, genePred, GTF or GFF3 file. The format is found from the contents.

    Returns
    -------
    GeneModel
        Its transcripts and exons, for `annotate_variants`.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=4)
    >>> genes = read_gene_model(f"{folder}/genes.refFlat")
    """
    comments, first = read_lead(path)
    strand = next((column for column, cell in enumerate(first) if cell in ("+", "-")), None)
    if len(first) == 9 and first[3].isdigit() and first[4].isdigit():
        transcripts, exons = read_features(path, is_gtf=re.match(r" ?\w+ ", first[8]) is not None)
    elif strand in (2, 3) and strand + 8 <= len(first) < 100:
        transcripts, exons = _read_gene_prediction(path, len(first), strand)
    else:
        raise InputError(f"{path} is not a gene model. Give a refGene, refFlat, GTF or GFF3 file.")
    for table, start, end in (
        (exons, "start", "end"),
        (transcripts, "start", "end"),
        (transcripts, "cds_start", "cds_end"),
    ):
        if len(wrong := table[(table[start] < 0) | (table[end] < table[start]) | (table[end] > LAST_POSITION)]):
            span = f"{wrong[start].iloc[0]} to {wrong[end].iloc[0]}"
            raise InputError(f"{path} is damaged: no gene can reach from {span}. Download it again.")
    transcripts["chrom"] = recode(transcripts["chrom"], plain_chromosome)
    stated = [found[1] for pattern in _STATED_BUILD for line in comments if (found := re.match(pattern, line))]
    build = genome_build(f" {[*stated, Path(path).name][0]}")
    if build is None and (fitting := choose_build(transcripts.groupby("chrom")["end"].max().to_dict())):
        build = genome_build(fitting.name)
    return GeneModel(transcripts, _disjoint(exons), build)


def _disjoint(exons: pd.DataFrame) -> pd.DataFrame:
    """Sort the exons, and join those of a transcript that overlap."""
    start, end = (exons["owner"].to_numpy(np.int64) * APART + exons[name].to_numpy() for name in ("start", "end"))
    order = np.argsort(start, kind="stable")
    start, end = start[order], np.maximum.accumulate(end[order])
    first = np.append(True, start[1:] >= end[:-1])
    start, end = start[first], end[np.roll(first, -1)]
    return pd.DataFrame({"owner": start // APART, "start": start % APART, "end": end % APART}, copy=False)


def _read_gene_prediction(path: str | Path, width: int, strand: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = [pa.concat_arrays(parts) for parts in zip(*read_batches(path, width), strict=True)]
    # refGene has the symbol after the exons and the score; refFlat has it first.
    symbol = strand + 9 if width > strand + 10 else 0
    columns = {"gene": symbol, "transcript": strand - 2, "chrom": strand - 1, "strand": strand}
    transcripts = pa.table({name: table[column] for name, column in columns.items()}).to_pandas()
    for offset, name in enumerate(["start", "end", "cds_start", "cds_end"], 1):
        transcripts[name] = cast_numbers(table[strand + offset], pa.int64(), path, "a position").to_numpy()
    starts, ends = (pc.split_pattern(pc.utf8_rtrim(table[strand + offset], ","), ",") for offset in (6, 7))
    if not pc.list_value_length(starts).equals(pc.list_value_length(ends)):
        raise InputError(f"{path} is damaged: a transcript has unequal numbers of exon starts and ends.")
    exons = pd.DataFrame({"owner": pc.list_parent_indices(starts).to_numpy()})
    for name, cells in (("start", starts), ("end", ends)):
        exons[name] = cast_numbers(cells.values, pa.int64(), path, "a list of exons").to_numpy()
    phase = _phases(table[strand + 12], transcripts["strand"] == "-") if width > strand + 12 else -1
    return transcripts.assign(gene_id=None, phase=phase, canonical=False), exons


def _phases(frames: pa.Array, reverse: pd.Series) -> np.ndarray:
    """Read ``exonFrames``: where in a codon each exon begins, or -1 for one that codes for nothing."""
    first, last = (pc.extract_regex(frames, end) for end in (r"^(?:-1,)*(?P<f>[012])", r"(?P<f>[012])(?:,-1)*,?$"))
    frame = pc.struct_field(pc.if_else(reverse.to_numpy(), last, first), "f")
    return pc.index_in(frame, pa.array(list("021"))).fill_null(-1).to_numpy()
