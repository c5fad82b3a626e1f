"""Which transcripts each variant touches, and how much of their exons, coding sequence and splice sites."""

import numpy as np
import pandas as pd

from omics.io.formats.gene_models import APART, GeneModel

FLANK = 1000
"""How far upstream and downstream of a transcript a variant still belongs to it."""
REGIONS = {
    **{"exonic": 0, "splicing": 0, "ncRNA_exonic": 1, "ncRNA_splicing": 1, "ncRNA_intronic": 2},
    **{"UTR5": 3, "UTR3": 3, "intronic": 4, "upstream": 5, "downstream": 5},
}
"""ANNOVAR's regions, with their precedence."""
_SPLICE_SITE = 2

Hits = dict[str, np.ndarray]


class _Intervals:
    """Sorted, disjoint intervals. A base's rank is the number of their bases before it."""

    def __init__(self, start: np.ndarray, end: np.ndarray) -> None:
        self.start, self.length = np.append(-APART, start), np.append(0, end - start)
        self.earlier = np.cumsum(self.length) - self.length

    def rank(self, point: np.ndarray) -> np.ndarray:
        last = np.searchsorted(self.start, point, side="right") - 1
        return self.earlier[last] + np.minimum(point - self.start[last], self.length[last])

    def point(self, rank: np.ndarray) -> np.ndarray:
        last = np.searchsorted(self.earlier, rank, side="right") - 1
        return self.start[last] + rank - self.earlier[last]

    def between(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return self.rank(end) - self.rank(start)


class TranscriptIndex:
    """Finds overlaps with a gene model. A gene's non-coding transcripts are ignored if it has a coding one."""

    def __init__(self, model: GeneModel) -> None:
        self.transcripts = table = model.transcripts
        self.start, self.end, self.cds_start, self.cds_end = (
            table[name].to_numpy() for name in ("start", "end", "cds_start", "cds_end")
        )
        self.reverse, self.codes = (table["strand"] == "-").to_numpy(), self.cds_end > self.cds_start
        self.phase = table["phase"].to_numpy()
        self.chrom, self.chromosomes = pd.factorize(table["chrom"])
        self.gene, self.genes = pd.factorize(table["gene"])
        locus = pd.factorize(self.gene * len(self.chromosomes) + self.chrom)[0]
        used = np.flatnonzero(self.codes | (np.bincount(locus, self.codes) == 0)[locus])
        self.used = used[np.argsort((self.chrom * APART + self.start)[used], kind="stable")]
        self.low = (self.chrom * APART + self.start - FLANK)[self.used]
        self.high = (self.chrom * APART + self.end + FLANK)[self.used]
        owner = model.exons["owner"].to_numpy()
        start, end = (owner * APART + model.exons[name].to_numpy() for name in ("start", "end"))
        self.exons = _Intervals(start, end)
        intron = np.flatnonzero((owner[1:] == owner[:-1]) & (start[1:] - end[:-1] >= _SPLICE_SITE))
        self.left_sites = _Intervals(end[intron], end[intron] + _SPLICE_SITE)
        self.right_sites = _Intervals(start[intron + 1] - _SPLICE_SITE, start[intron + 1])
        origin = np.arange(len(table)) * APART
        self.cds_low, self.cds_high = self.exons.rank(origin + self.cds_start), self.exons.rank(origin + self.cds_end)
        self.coding_length = self.cds_high - self.cds_low

    def count(self, chrom: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return about how many transcripts `overlaps` will pair each edit with."""
        begun = np.searchsorted(self.low, chrom * APART + end)
        return begun - np.searchsorted(np.sort(self.high), chrom * APART + start)

    def overlaps(self, chrom: np.ndarray, start: np.ndarray, end: np.ndarray) -> Hits:
        """Pair sorted edits with the transcripts within `FLANK` of them. ``chrom`` is a place in ``chromosomes``.

        Returns ``variant`` (the edit's place), ``owner`` (the transcript's row), ``region`` (a place in `REGIONS`),
        ``donor`` and ``acceptor`` (whether that splice site is hit), ``coding_bases`` (removed) and ``coding_offset``.
        """
        holders, held = _within(chrom * APART + start, self.low, self.high)
        spanning, spanned = _within(self.low, chrom * APART + start + 1, chrom * APART + end)
        variant, owner = np.concatenate([held, spanning]), self.used[np.concatenate([holders, spanned])]
        start, end = start[variant], end[variant]
        first, cds_start = self.start[owner], self.cds_start[owner]
        cds_low, cds_high = self.cds_low[owner], self.cds_high[owner]
        reverse, codes, origin = self.reverse[owner], self.codes[owner], owner * APART
        inside = (end > first) & (start < self.end[owner])
        # An insertion touches the base on each side. It is exonic if either is, and breaks a splice site if both are.
        inserts = start == end
        low, high = origin + start - inserts, origin + end + inserts
        before, through = self.exons.rank(low), self.exons.rank(high)
        exonic = (through > before) & inside
        left, right = (sites.between(low, high) > inserts for sites in (self.left_sites, self.right_sites))
        before[inserts] = through[inserts] = self.exons.rank((origin + start)[inserts])
        before, through = before.clip(cds_low, cds_high), through.clip(cds_low, cds_high)
        regions = [
            np.where(inserts, exonic & (start > cds_start) & (start < self.cds_end[owner]), through > before),
            codes & (left | right),
            ~codes & exonic,
            left | right,
            ~codes & inside,
            exonic & ((start <= cds_start) != reverse),
            exonic,
            inside,
            (end <= first) != reverse,
        ]
        return {
            "variant": variant,
            "owner": owner,
            "region": np.select(regions, np.arange(len(regions), dtype=np.int8), np.int8(len(regions))),
            "donor": np.where(reverse, right, left),
            "acceptor": np.where(reverse, left, right),
            "coding_bases": through - before,
            "coding_offset": np.where(reverse, cds_high - through, before - cds_low),
        }

    def coding_places(self, owner: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Return where on its chromosome each base of a coding sequence lies, or -1 if there is no such base."""
        rank = np.where(self.reverse[owner], self.cds_high[owner] - 1 - offset, self.cds_low[owner] + offset)
        return np.where((offset >= 0) & (offset < self.coding_length[owner]), self.exons.point(rank) % APART, -1)


def spread(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spell out ranges of whole numbers: return each number's range, and the number."""
    ranges = np.repeat(np.arange(len(first)), counts)
    return ranges, np.arange(len(ranges)) + (first - np.cumsum(counts) + counts)[ranges]


def _within(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each range with each of the sorted points that it holds."""
    first = np.searchsorted(points, low)
    return spread(first, np.maximum(np.searchsorted(points, high) - first, 0))
