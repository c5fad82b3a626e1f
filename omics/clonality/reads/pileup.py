"""One pass over both samples' reads in a region: the alleles at variant sites, and the depth in bins."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omics.clonality.copy_number.seqz import BIN, BIN_SUMS, MIN_NORMAL_DEPTH
from omics.clonality.reads.alignments import OpenPair
from omics.clonality.reads.artefacts import MARKS, find_marks
from omics.clonality.reads.bam_kernels import (
    BASES,
    DEPTH,
    FLANK,
    OTHER,
    PLACE,
    REFERENCE,
    ROWS,
    UNKNOWN_BASE,
    count_alleles,
)
from omics.clonality.reads.calls import SomaticCalls
from omics.clonality.reads.pairing import check_reference
from omics.clonality.reads.read_stream import ReadStream
from omics.clonality.reads.regions import Region
from omics.clonality.reads.somatic import MIN_VARIANT_READS, SITE_COUNTS, CallSettings, judge_sites
from omics.core.kernels import kernel
from omics.errors import InputError

_WINDOW = 2**15
_LETTERS = "=ACMGRSVTWYHKDBN"
_CODES = np.array(
    [_LETTERS.find(c) if c in "ACGT" else UNKNOWN_BASE for c in (chr(i).upper() for i in range(256))], "u1"
)
_BASE_NAMES = np.array([*_LETTERS], object)
_FROM_HEX = str.maketrans("0123456789abcdef", "NACNGNNNTNNNNNNN")
_NORMAL, _TUMOR = 0, 1
# The alleles weighed at a site, in the order that breaks ties: the normal's main indel, the tumour's, and the bases.
_ALLELES = np.array(["", "", "A", "C", "G", "T"], object)
_IS_OWN = np.array([[1, 0, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1]])[:, :, None]

Indel = tuple[int, str]  # The number of bases deleted, and the bases inserted.


@dataclass(frozen=True)
class _Window:
    start: int
    reference: np.ndarray
    counts: np.ndarray
    indels: list[np.ndarray]
    streams: list[ReadStream]


def call_region(files: OpenPair, region: Region, settings: CallSettings) -> SomaticCalls:
    """Count the alleles and the depth of both samples on a region's targets, and judge the tumour's variants."""
    sums = np.zeros(((region.end - region.start) // BIN + 1, len(BIN_SUMS)), np.int64)
    bases, tally = np.zeros(3, np.int64), Counter[str]()
    found = [(np.empty((1 + len(SITE_COUNTS) + len(MARKS), 0), np.int64), np.empty((2, 0), object))]
    for window in _windows(files, region, settings, tally):
        places = _scan(
            window.counts,
            window.reference,
            window.start,
            region.start,
            region.targets,
            settings.min_variant_frequency,
            sums,
            bases,
        )
        if len(places):
            found.append(_describe_sites(window, places, files, region, settings))
    numbers, alleles = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
    columns = dict(zip(("pos", "ref", "alt", *SITE_COUNTS, *MARKS), (numbers[0], *alleles, *numbers[1:]), strict=True))
    tally.update(dict(zip(("bases", "mismatches", "unknown_bases"), bases.tolist(), strict=True)))
    check_reference(tally, os.fsdecode(files.reference.filename))
    sites = pd.DataFrame({"chrom": region.contig.name, **columns})
    bins = pd.DataFrame(sums[sums[:, 0] > 0], columns=BIN_SUMS).assign(chrom=region.contig.name)
    return SomaticCalls.from_sites(sites, judge_sites(sites, settings), bins, tally, settings)


def _windows(files: OpenPair, region: Region, settings: CallSettings, tally: Counter[str]) -> Iterator[_Window]:
    samples = ((files.normal, region.contig.normal_name), (files.tumor, region.contig.tumor_name))
    for position, end in region.spans():
        streams = [ReadStream(files, file, name, position, end, settings) for file, name in samples]
        while position < end:
            start = min(stream.advance(position) for stream in streams)
            position = min(start + _WINDOW, *(stream.frontier for stream in streams))
            reads, ends = zip(*(stream.overlapping(start, position) for stream in streams), strict=True)
            width = min(position, max(ends)) - start
            if width > 0:
                reference = _codes(_fetch(files, region, start, start + width))
                counts = np.zeros((2, ROWS, width), np.int32)
                indels = [
                    count_alleles(stream.data, rows, start, reference, settings.min_base_quality, sample)
                    for stream, rows, sample in zip(streams, reads, counts, strict=True)
                ]
                yield _Window(start, reference, counts, indels, streams)
        for stream, name in zip(streams, ("normal", "tumor"), strict=True):
            tally.update({f"{name}_reads": stream.mapped, "thinned_reads": stream.thinned})


def _codes(bases: str) -> np.ndarray:
    return _CODES[np.frombuffer(bases.encode(), np.uint8)]


def _fetch(files: OpenPair, region: Region, start: int, end: int) -> str:
    try:
        bases = files.reference.fetch(region.contig.name, start, end)
    except (OSError, ValueError):
        bases = ""
    if len(bases) != min(end, region.contig.length) - start or not bases.isascii():
        raise InputError(
            f"{os.fsdecode(files.reference.filename)} cannot be read at {region.contig.name}:{start + 1:,}. "
            "It is truncated, or its index is out of date: run `samtools faidx`."
        )
    return bases


@kernel()
def _scan(
    counts: np.ndarray,
    reference: np.ndarray,
    start: int,
    origin: int,
    targets: np.ndarray,
    min_frequency: float,
    sums: np.ndarray,
    bases: np.ndarray,
) -> np.ndarray:
    """Add a window's targets to the sums of the bins and of the bases, and return the places that may be variant."""
    places, found = np.empty(len(reference), np.int64), 0
    for target in range(np.searchsorted(targets[:, 1], start), len(targets)):
        if targets[target, 0] >= start + len(reference):
            break
        for i in range(max(targets[target, 0] - start, 0), min(targets[target, 1] - start, len(reference))):
            normal_other, tumor_other = counts[_NORMAL, OTHER, i], counts[_TUMOR, OTHER, i]
            normal = normal_other + counts[_NORMAL, REFERENCE, i] + counts[_NORMAL, REFERENCE + 1, i]
            tumor = tumor_other + counts[_TUMOR, REFERENCE, i] + counts[_TUMOR, REFERENCE + 1, i]
            if (normal_other >= MIN_VARIANT_READS and normal_other / normal >= min_frequency) or (
                tumor_other >= MIN_VARIANT_READS and tumor_other / tumor >= min_frequency
            ):
                places[found] = i
                found += 1
            if reference[i] == UNKNOWN_BASE:
                bases[2] += normal + tumor
                continue
            bases[0] += normal + tumor
            bases[1] += normal_other + tumor_other
            if normal >= MIN_NORMAL_DEPTH:
                row = (start + i - origin) // BIN
                for column, value in enumerate((1, start + i + 1, normal, tumor, np.int64(reference[i] & 6 != 0))):
                    sums[row, column] += value
    return places[:found]


def _describe_sites(
    window: _Window, places: np.ndarray, files: OpenPair, region: Region, settings: CallSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return each site's position, counts and marks, and its alleles: the tumour's variant, or else the normal's."""
    counts, sites = window.counts[:, :, places], np.arange(len(places))
    support = np.zeros((2, len(_ALLELES), 2, len(places)), np.int64)  # By sample, allele, strand and site.
    support[:, 2:] = counts[:, BASES:].reshape(2, 4, 2, -1)
    main = {}
    for site, seen in _indels_at(window, places).items():
        for sample in (_NORMAL, _TUMOR):
            tallies = ((indel, both[sample]) for indel, both in seen.items())
            ranked = [
                (-a - b, indel) for indel, (a, b, quality) in tallies if quality >= settings.min_base_quality * (a + b)
            ]
            if ranked:
                main[site, sample] = indel = min(ranked)[1]
                support[:, sample, :, site] = [numbers[:2] for numbers in seen[indel]]
    reads, reference_reads = support.sum(axis=2), counts[:, REFERENCE] + counts[:, REFERENCE + 1]
    totals = reference_reads + counts[:, OTHER]
    own = reads * _IS_OWN
    best = own.argmax(axis=1)
    chosen = np.where(settings.is_variant(own[_TUMOR].max(axis=0), totals[_TUMOR]), best[_TUMOR], best[_NORMAL])
    alleles = np.array([_BASE_NAMES[window.reference[places]], _ALLELES[chosen]])
    for (site, sample), (deleted, inserted) in main.items():
        if chosen[site] == sample:
            after = window.start + int(places[site]) + 1
            following = _fetch(files, region, after, after + deleted).upper() if deleted else ""
            alleles[:, site] = alleles[0, site] + following, alleles[0, site] + inserted
    numbers = [
        window.start + places + 1,
        *counts[_TUMOR, REFERENCE : REFERENCE + 2],
        *support[_TUMOR, chosen, :, sites].T,
        reference_reads[_NORMAL],
        reads[_NORMAL, chosen, sites],
        totals[_TUMOR],
        *counts[::-1, DEPTH],
    ]
    marks = np.zeros((len(MARKS), len(places)), bool)
    if settings.artefact_filters or settings.join_adjacent:
        normal_reads, tumor_reads = reads[:, chosen, sites]
        possible = settings.is_variant(tumor_reads, totals[_TUMOR]) & (3 * normal_reads < 2 * reference_reads[_NORMAL])
        if len(rows := np.flatnonzero(possible & (tumor_reads >= settings.min_alt_reads))):
            described = _for_inspection(window.start + places[rows], alleles[:, rows], files, region)
            marks[:, rows] = find_marks(window.streams, *described, settings.min_base_quality)
    return np.array([*numbers, *marks]), alleles


def _for_inspection(
    positions: np.ndarray, alleles: np.ndarray, files: OpenPair, region: Region
) -> tuple[np.ndarray, np.ndarray]:
    """Return the alleles and the flanks of sites, as `inspect_sites` takes them."""
    rows = [
        (position, _LETTERS.find(alt) if len(ref) == len(alt) else -1, len(ref) - 1, len(alt) - 1)
        for position, ref, alt in zip(positions, *alleles, strict=True)
    ]
    start, end = positions[0] - FLANK, positions[-1] + FLANK + 1
    bases = ("N" * -start + _fetch(files, region, max(start, 0), end)).ljust(end - start, "N")
    return np.array(rows), _codes(bases)[positions[:, None] - positions[0] + np.arange(2 * FLANK + 1)]


def _indels_at(window: _Window, places: np.ndarray) -> dict[int, dict[Indel, list[list[int]]]]:
    """Return the indels at each site, with each sample's forward reads, reverse reads and summed quality."""
    site_at = np.full(len(window.reference), -1)
    site_at[places] = np.arange(len(places))
    found: dict[int, dict[Indel, list[list[int]]]] = defaultdict(lambda: defaultdict(lambda: [[0, 0, 0], [0, 0, 0]]))
    for sample, (indels, stream) in enumerate(zip(window.indels, window.streams, strict=True)):
        indels[:, PLACE] = site_at[indels[:, PLACE]]
        data = stream.data.data
        for site, strand, quality, deleted, inserted, first in indels[indels[:, PLACE] >= 0].tolist():
            codes = data[first >> 1 : first + inserted + 1 >> 1].hex()[first & 1 :][:inserted] if inserted else ""
            numbers = found[site][deleted, codes.translate(_FROM_HEX)][sample]
            numbers[strand] += 1
            numbers[2] += quality
    return found
