"""Compiled loops over decompressed BAM records, as laid out in section 4.2 of the SAM specification.

Compiled code checks no bounds. `index_records` is the gate: it checks every size in a record against the bytes at
hand, and the other functions visit only the records that it has passed.
"""

import numba
import numpy as np
from numba import int64, uint64

from omics.core.kernels import kernel

MORE, FINISHED, DAMAGED, UNSORTED, TOO_LONG = range(5)
# Columns of the index of records. OPEN is 1 while a read may still have an overlapping mate to merge with.
# USED is 0 for a read that is poorly mapped or not properly paired: it is not counted, but tells of its place.
OFFSET, START, END, OPEN, USED = range(5)
INDEX_COLUMNS = 5
# Rows of a window's counts. DEPTH counts what samtools shows, and OTHER all alleles but the reference. REFERENCE
# has a row for each strand, and BASES those two rows for each of A, C, G and T.
DEPTH, OTHER, REFERENCE, BASES, ROWS = 0, 1, 2, 4, 12
# Columns of the list of indels. An insertion's bases are numbered in half bytes of the records.
PLACE, STRAND, QUALITY, DELETED, INSERTED, FIRST_BASE = range(6)
# What `inspect_sites` tells apart: the reads with the variant and the rest, and for each, these kinds of read.
OTHER_READS, VARIANT_READS = range(2)
ALL, DOUBTFUL, COUNTED, NEAR_END = range(4)
FLANK = 100
_SURE_MAPPING, _END_BASES = 30, 10

UNKNOWN_BASE = 15
# Also the longest deletion that counts as one. Only longer reads can keep their CIGAR in a tag, which is not read.
LONGEST_READ = 30_000
_SHOWN_QUALITY = 13
_LARGEST_RECORD = 2**25
_LONGEST_OVERLAP = 2**16
_PAIRED, _PROPER, _UNMAPPED, _REVERSE = 1, 2, 4, 16
_UNUSABLE = _UNMAPPED | 256 | 512 | 1024  # Or secondary, failed quality control, duplicate.
# CIGAR operations, and those that use up bases of the read and of the reference, as sets of bits.
_INSERTION, _DELETION = 1, 2
_USES_READ, _USES_REFERENCE = 0b110010011, 0b110001101
_BASE_ROW = np.array([-1, 0, 2, -1, 4, -1, -1, -1, 6, -1, -1, -1, -1, -1, -1, -1])


@kernel()
def _int16(data: np.ndarray, at: int) -> int:
    return int64(data[uint64(at)]) | int64(data[uint64(at + 1)]) << 8


@kernel()
def _int32(data: np.ndarray, at: int) -> int:
    return _int16(data, at) | (_int16(data, at + 2) ^ 0x8000) - 0x8000 << 16


@kernel()
def _layout(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """Return where a record's CIGAR, bases and qualities begin."""
    cigar = at + 36 + int64(data[uint64(at + 12)])
    bases = cigar + 4 * _int16(data, at + 16)
    return cigar, bases, bases + (_int32(data, at + 20) + 1 >> 1)


@kernel()
def _operation(data: np.ndarray, at: int) -> tuple[int, int]:
    word = _int32(data, at) & 0xFFFFFFFF
    return word & 15, word >> 4


@kernel()
def _base(data: np.ndarray, number: int) -> int:
    return int64(data[uint64(number >> 1)]) >> 4 * (~number & 1) & 15


@kernel()
def index_records(
    data: np.ndarray,
    at: int,
    contig: int,
    begin: int,
    stop: int,
    last: int,
    min_mapping_quality: int,
    keep_unused: bool,
    reads: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Check the records from byte ``at`` on, and list the usable ones in ``reads``, which needs a row for 36 bytes.

    Returns the state, the rows filled, the first byte not used, the last start seen, and the number of mapped reads
    that start from ``begin`` and before ``stop``.
    """
    count, mapped = 0, 0
    while at + 36 <= len(data):
        size, sequence, start = _int32(data, at), _int32(data, at + 4), _int32(data, at + 8)
        flag, length = _int16(data, at + 18), _int32(data, at + 20)
        cigar, bases, qualities = _layout(data, at)
        if size > _LARGEST_RECORD or length < 0 or qualities + length > at + 4 + size or sequence < -1:
            return DAMAGED, count, at, last, mapped
        if length > LONGEST_READ:
            return TOO_LONG, count, at, last, mapped
        if 0 <= sequence < contig or (sequence == contig and start < last):
            return UNSORTED, count, at, last, mapped
        if sequence != contig or start >= stop:
            return FINISHED, count, at, stop, mapped
        if at + 4 + size > len(data):
            break
        last, mapped = start, mapped + (start >= begin and not flag & _UNMAPPED)
        is_used = flag & (_PAIRED | _PROPER) != _PAIRED and data[at + 13] >= min_mapping_quality
        if not flag & _UNUSABLE and (is_used or keep_unused):
            end, used = start, 0
            for word in range(cigar, bases, 4):
                kind, span = _operation(data, word)
                if kind > 8:
                    return DAMAGED, count, at, last, mapped
                end += span * (_USES_REFERENCE >> kind & 1)
                used += span * (_USES_READ >> kind & 1)
            if length and end > start:
                if used != length:
                    return DAMAGED, count, at, last, mapped
                reads[count, OFFSET], reads[count, START], reads[count, END] = at, start, end
                reads[count, OPEN] = is_used and flag & _PROPER != 0 and _int32(data, at + 24) == contig
                reads[count, USED] = is_used
                count += 1
        at += 4 + size
    return MORE, count, at, last, mapped


@kernel()
def pack_records(data: np.ndarray, reads: np.ndarray, limit: int) -> tuple[int, int]:
    """Move the first of these records to the front, up to a limit in bytes. Returns their number and size."""
    size = 0
    for read in range(len(reads)):
        at = reads[read, OFFSET]
        length = 4 + _int32(data, at)
        if size + length > limit:
            return read, size
        for byte in range(length if at > size else 0):
            data[uint64(size + byte)] = data[uint64(at + byte)]
        reads[read, OFFSET] = size
        size += length
    return len(reads), size


@kernel()
def merge_mates(data: np.ndarray, reads: np.ndarray) -> None:
    """Change base qualities so that a fragment counts once where its mates overlap, by samtools' rules."""
    slots = 64
    while slots < 2 * len(reads):
        slots *= 2
    waiting, maps = np.zeros(slots, np.int64), np.empty((2, _LONGEST_OVERLAP), np.int64)
    farthest = -1
    for read in range(len(reads)):
        at, start = reads[read, OFFSET], reads[read, START]
        mate = _int32(data, at + 28)
        comes_first = start <= mate < reads[read, END]
        if not (reads[read, OPEN] and (comes_first or mate <= start <= farthest)):
            continue
        code = _hash_name(data, at)
        slot = code >> 1 & slots - 1
        while waiting[slot] and not _same_name(data, at, reads[waiting[slot] - 1, OFFSET]):
            slot = slot + 1 & slots - 1
        first = waiting[slot] - 1
        if first >= 0 and reads[first, OPEN]:
            reads[first, OPEN] = reads[read, OPEN] = 0
            overlap = min(reads[first, END], reads[read, END], start + _LONGEST_OVERLAP) - start
            _map_bases(data, reads[first, OFFSET], start, overlap, maps, 0)
            _map_bases(data, at, start, overlap, maps, 1)
            _merge_qualities(data, reads[first, OFFSET], at, overlap, maps, code & 1)
        elif comes_first:
            waiting[slot], farthest = read + 1, max(farthest, mate)


@kernel()
def _hash_name(data: np.ndarray, at: int) -> int:
    """Hash a read's name as samtools does to pick a mate: base 31, then Thomas Wang's 32-bit mix."""
    code, bits = 0, 0xFFFFFFFF
    for letter in range(at + 36, at + 35 + int64(data[at + 12])):
        code = code * 31 + int64(data[uint64(letter)]) & bits
    code = code + ~(code << 15) & bits
    code = (code ^ code >> 10) * 9 & bits
    code ^= code >> 6
    code = code + ~(code << 11) & bits
    return code ^ code >> 16


@kernel()
def _same_name(data: np.ndarray, first: int, second: int) -> bool:
    difference = int64(data[first + 12] ^ data[second + 12])
    for letter in range(36, 36 + int64(min(data[first + 12], data[second + 12]))):
        difference |= int64(data[uint64(first + letter)] ^ data[uint64(second + letter)])
    return difference == 0


@kernel()
def _map_bases(data: np.ndarray, at: int, start: int, length: int, maps: np.ndarray, row: int) -> None:
    """Note which base of a read lies at each of some positions: -1 where they are deleted, -2 where skipped."""
    cigar, bases, _ = _layout(data, at)
    place, used = _int32(data, at + 8) - start, 0
    for word in range(cigar, bases, 4):
        kind, span = _operation(data, word)
        uses_read = _USES_READ >> kind & 1
        if _USES_REFERENCE >> kind & 1:
            for i in range(max(place, 0), min(place + span, length)):
                maps[row, uint64(i)] = used + i - place if uses_read else -1 - (kind != _DELETION)
            place += span
        used += span * uses_read


@kernel()
def _merge_qualities(data: np.ndarray, first: int, second: int, length: int, maps: np.ndarray, keep_first: int) -> None:
    _, bases_a, qualities_a = _layout(data, first)
    _, bases_b, qualities_b = _layout(data, second)
    for i in range(length):
        a, b = maps[0, i], maps[1, i]
        if a >= 0 and b >= 0:
            quality_a, quality_b = int64(data[qualities_a + a]), int64(data[qualities_b + b])
            if _base(data, 2 * bases_a + a) == _base(data, 2 * bases_b + b):
                quality, to_first = min(quality_a + quality_b, 200), keep_first
            else:
                quality = max(quality_a, quality_b) * 4 // 5
                to_first = keep_first if quality_a == quality_b else int64(quality_a > quality_b)
            data[qualities_a + a], data[qualities_b + b] = quality * to_first, quality * (1 - to_first)
        elif a >= 0 and b == -1:
            data[qualities_a + a] = int64(data[qualities_a + a]) * 4 // 5 * keep_first
        elif b >= 0 and a == -1:
            data[qualities_b + b] = int64(data[qualities_b + b]) * 4 // 5 * (1 - keep_first)


@kernel()
def count_alleles(
    data: np.ndarray, reads: np.ndarray, start: int, reference: np.ndarray, min_quality: int, counts: np.ndarray
) -> np.ndarray:
    """Add the reads to the counts of the window that ``reference`` spans, and return the indels seen in it."""
    operations, longest = 0, 0
    for read in range(len(reads)):
        operations += _int16(data, reads[read, OFFSET] + 16) - 1
        longest = max(longest, _int32(data, reads[read, OFFSET] + 20))
    indels, found = np.empty((operations, 6), np.int64), 0
    letters, width = np.empty(longest + 1, np.uint8), len(reference)
    for read in range(len(reads)):
        if not reads[read, USED]:
            continue
        at = reads[read, OFFSET]
        cigar, bases, qualities = _layout(data, at)
        for pair in range(qualities - bases):
            letters[uint64(2 * pair)] = data[uint64(bases + pair)] >> 4
            letters[uint64(2 * pair + 1)] = data[uint64(bases + pair)] & 15
        strand = 1 if _int16(data, at + 18) & _REVERSE else 0
        place, used, anchored = reads[read, START] - start, 0, False
        for word in range(cigar, bases, 4):
            kind, span = _operation(data, word)
            uses_read, uses_reference = _USES_READ >> kind & 1, _USES_REFERENCE >> kind & 1
            low, high = max(place, 0), min(place + span, width)
            if anchored and 0 < span <= LONGEST_READ and _INSERTION <= kind <= _DELETION:
                # The base before an indel counts for the indel, and no longer for the reference.
                letter, quality = letters[used - 1], data[qualities + used - 1]
                if quality >= min_quality and (letter == reference[place - 1] or letter == 0):
                    counts[REFERENCE + strand, place - 1] -= 1
                counts[OTHER, place - 1] += 1
                indels[found, PLACE], indels[found, STRAND], indels[found, QUALITY] = place - 1, strand, quality
                indels[found, DELETED], indels[found, INSERTED] = span * uses_reference, span * uses_read
                indels[found, FIRST_BASE] = 2 * bases + used
                found += 1
            anchored = False
            if uses_read and uses_reference and low < high:
                _count_run(data, qualities, letters, used - place, low, high, reference, min_quality, strand, counts)
                anchored = high == place + span and data[qualities + used + span - 1] >= _SHOWN_QUALITY
            elif uses_reference and used < _int32(data, at + 20) and data[qualities + used] >= _SHOWN_QUALITY:
                for i in range(low, high):
                    counts[DEPTH, i] += 1
            place, used = place + span * uses_reference, used + span * uses_read
    return indels[:found]


@numba.njit(inline="always")
def _count_run(
    data: np.ndarray,
    qualities: int,
    letters: np.ndarray,
    shift: int,
    low: int,
    high: int,
    reference: np.ndarray,
    min_quality: int,
    strand: int,
    counts: np.ndarray,
) -> None:
    """Count aligned bases. The first loop has no branch, so it is vectorised; most reads need no more."""
    differing, threshold, row = np.uint8(0), np.uint8(min_quality), uint64(REFERENCE + strand)
    for i in range(high - low):
        place, quality = uint64(low + i), data[uint64(qualities + shift + low + i)]
        good, same = quality >= threshold, letters[uint64(shift + low + i)] == reference[place]
        counts[DEPTH, place] += quality >= np.uint8(_SHOWN_QUALITY)
        counts[row, place] += good & same
        differing = np.uint8(differing | np.uint8(good & ~same))
    if differing:
        for i in range(low, high):
            letter = letters[uint64(shift + i)]
            if letter != reference[uint64(i)] and data[uint64(qualities + shift + i)] >= threshold:
                if letter == 0:  # Stands for the reference base.
                    counts[row, i] += 1
                elif _BASE_ROW[letter] >= 0:
                    counts[OTHER, i] += 1
                    counts[BASES + _BASE_ROW[letter] + strand, i] += 1


@kernel()
def inspect_sites(
    data: np.ndarray, reads: np.ndarray, spans: np.ndarray, alleles: np.ndarray, flanks: np.ndarray, min_quality: int
) -> tuple[np.ndarray, np.ndarray]:
    """Describe the reads at some sites.

    Each site has a span of rows of ``reads``; a row of ``alleles``: position, base (-1 for an indel), and the numbers
    of bases deleted and inserted; and the reference from `FLANK` bases before it to as many after.

    Returns, for each site and group of reads, the count of each kind of read; and along the flanks, how many counted
    reads cover each position, and how many differ from the reference there.
    """
    width = 2 * FLANK + 1
    kinds, nearby = np.zeros((len(alleles), 2, 4), np.int64), np.zeros((len(alleles), 2, 2, width), np.int32)
    changed = np.empty(width, np.uint8)
    for site in range(len(alleles)):
        position, origin = alleles[site, 0], alleles[site, 0] - FLANK
        for read in range(spans[site, 0], spans[site, 1]):
            at, start, end = reads[read, OFFSET], reads[read, START], reads[read, END]
            if end <= position:
                continue
            cigar, bases, qualities = _layout(data, at)
            place, used, quality, group = start - origin, 0, -1, OTHER_READS
            changed[:] = 0
            for word in range(cigar, bases, 4):
                kind, span = _operation(data, word)
                uses_read, uses_reference = _USES_READ >> kind & 1, _USES_REFERENCE >> kind & 1
                if uses_read and uses_reference:
                    for i in range(max(place, 0), min(place + span, width)):
                        letter, expected = _base(data, 2 * bases + used + i - place), flanks[site, uint64(i)]
                        changed[uint64(i)] = (
                            (letter != expected) & (_BASE_ROW[letter] >= 0) & (expected != UNKNOWN_BASE)
                        )
                    if place <= FLANK < place + span:
                        quality = int64(data[qualities + used + FLANK - place])
                        group = int64(_base(data, 2 * bases + used + FLANK - place) == alleles[site, 1])
                elif _INSERTION <= kind <= _DELETION and 0 < place <= width:
                    changed[place - 1] = 1
                    if place - 1 == FLANK and span > 0 and span == alleles[site, 2 + uses_read]:
                        group = VARIANT_READS
                place, used = place + span * uses_reference, used + span * uses_read
            # Of two overlapping mates, one has lost its quality. So a fragment is seen once, as in the counts.
            if quality < min_quality:
                continue
            kinds[site, group, ALL] += 1
            kinds[site, group, DOUBTFUL] += not reads[read, USED] or data[at + 13] < _SURE_MAPPING
            if reads[read, USED]:
                kinds[site, group, COUNTED] += 1
                kinds[site, group, NEAR_END] += min(position - start, end - 1 - position) < _END_BASES
                for i in range(max(start - origin, 0), min(end - origin, width)):
                    nearby[site, group, 0, uint64(i)] += 1
                    nearby[site, group, 1, uint64(i)] += changed[uint64(i)]
    return kinds, nearby
