"""Streams the reads of one stretch of a BAM or CRAM file, as decompressed BAM records."""

import os
import struct
from collections.abc import Iterator

import deflate
import numpy as np
import pysam

from omics.clonality.reads import bam_kernels
from omics.clonality.reads.alignments import OpenPair, damaged, unsorted
from omics.clonality.reads.bam_kernels import END, INDEX_COLUMNS, LONGEST_READ, START, USED
from omics.clonality.reads.somatic import CallSettings
from omics.errors import InputError

# About 20,000 reads. With this, the most threads that are ever started stay within 2 GB.
MOST_BYTES_AT_A_POSITION = 8 * 2**20
_FIRST_LOAD, _FULL_LOAD = 2**17, 2**21
_BLOCK_START = b"\x1f\x8b\x08\x04"
_LARGEST_BLOCK = 2**16
_HALF_BYTES = str.maketrans("=ACMGRSVTWYHKDBN", "0123456789abcdef")


class ReadStream:
    """The usable reads around a position that moves forward.

    Attributes
    ----------
    data
        Records, with the qualities of overlapping mates merged.
    frontier
        Every read that starts before this position has been loaded.
    mapped, thinned
        How many mapped reads start in the stretch, and how many were left out because too many covered one position.
    """

    def __init__(
        self, files: OpenPair, file: pysam.AlignmentFile, contig: str, start: int, end: int, settings: CallSettings
    ) -> None:
        self.data = np.empty(0, np.uint8)
        self.frontier = -1
        self.mapped = self.thinned = 0
        self._path = os.fsdecode(file.filename)
        self._contig, self._start, self._end = file.get_tid(contig), start, end
        self._wanted = settings.min_mapping_quality, settings.artefact_filters
        self._pieces = _pieces(files, file, contig, start, end)
        self._reads = np.empty((0, INDEX_COLUMNS), np.int64)
        self._starts = self._reach = np.empty(0, np.int64)
        self._used, self._load_size = 0, _FIRST_LOAD

    def advance(self, position: int) -> int:
        """Load all reads that cover a position. Returns the first position from there on that a read may cover."""
        while self.frontier <= position:
            self._load(position)
        first = self._reach.searchsorted(position, "right")
        return max(position, int(self._starts[first])) if first < len(self._starts) else self.frontier

    def overlapping(self, start: int, end: int) -> tuple[np.ndarray, int]:
        """Return the index of the reads that overlap a window, and the position at which the last of them ends."""
        first, last = self._reach.searchsorted(start, "right"), self._starts.searchsorted(end)
        return self._reads[first:last], int(self._reach[last - 1]) if first < last else start

    def covering(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of reads, and for each position of the window, the span of its rows that may cover it."""
        spans = [ends.searchsorted(positions, "right") for ends in (self._reach, self._starts)]
        return self._reads, np.column_stack(spans)

    def _load(self, position: int) -> None:
        live = self._reads[self._reads[:, END] > position]
        kept, size = bam_kernels.pack_records(self.data, live, MOST_BYTES_AT_A_POSITION)
        self.thinned += int(live[kept:, USED].sum())
        pieces, wanted = [self.data[:size].data, self.data[self._used :].data], max(self._load_size, size // 2)
        while wanted > 0 and (piece := next(self._pieces, None)) is not None:
            pieces.append(piece)
            wanted -= len(piece)
        self.data = np.frombuffer(bytearray().join(pieces), np.uint8)
        self._load_size = min(2 * self._load_size, _FULL_LOAD)
        reads = np.empty((kept + (len(self.data) - size) // 36, INDEX_COLUMNS), np.int64)
        reads[:kept] = live[:kept]
        state, count, self._used, self.frontier, mapped = bam_kernels.index_records(
            self.data, size, self._contig, self._start, self._end, self.frontier, *self._wanted, reads[kept:]
        )
        self.mapped += mapped
        if state == bam_kernels.UNSORTED:
            raise unsorted(self._path)
        if state == bam_kernels.TOO_LONG:
            raise InputError(f"{self._path} has a read of over {LONGEST_READ:,} bases. This caller is for short reads.")
        if state == bam_kernels.DAMAGED or (state == bam_kernels.MORE and wanted > 0 and self._used < len(self.data)):
            raise damaged(self._path, "a read's record is malformed")
        if wanted > 0:
            self.frontier = self._end
        self._reads = reads[: kept + count]
        self._starts, self._reach = self._reads[:, START].copy(), np.maximum.accumulate(self._reads[:, END])
        bam_kernels.merge_mates(self.data, self._reads)


def _pieces(files: OpenPair, file: pysam.AlignmentFile, contig: str, start: int, end: int) -> Iterator[memoryview]:
    """Yield bytes of records. Of a BAM file, pysam finds the first read, and the rest are inflated from disk."""
    path = os.fsdecode(file.filename)
    try:
        if file.is_cram:
            yield from files.decoder(file).pieces(file.get_tid(contig), start, end)
        elif (first := next(file.fetch(contig, start, end), None)) is not None:
            yield memoryview(_encode(first))
            yield from _inflate(path, file.tell())
    except (OSError, ValueError, struct.error, deflate.DeflateError):
        cause = "or it was written with another reference" if file.is_cram else "a read cannot be decoded"
        raise damaged(path, cause) from None


def _inflate(path: str, virtual_offset: int) -> Iterator[memoryview]:
    skip = virtual_offset & 0xFFFF
    with open(path, "rb", buffering=4 * _LARGEST_BLOCK) as file:
        file.seek(virtual_offset >> 16)
        while header := file.read(18):
            block = header + file.read(max(int.from_bytes(header[16:], "little") - 17, 0))
            size = int.from_bytes(block[-4:], "little")
            if not header.startswith(_BLOCK_START) or size > _LARGEST_BLOCK:
                raise ValueError
            if size or block[18:20] != b"\3\0":
                yield memoryview(deflate.gzip_decompress(block))[skip:]
            skip = 0


def _encode(read: pysam.AlignedSegment) -> bytes:
    """Return a read as a BAM record without tags."""
    name, bases = (read.query_name or "").encode() + b"\0", read.query_sequence or ""
    cigar = [length << 4 | kind for kind, length in read.cigartuples or ()][:0xFFFF]  # More: see LONGEST_READ.
    qualities = read.query_qualities
    fixed = (read.reference_id, read.reference_start, len(name), read.mapping_quality, 0, len(cigar), read.flag)
    record = b"".join(
        [
            struct.pack("<iiBBHHHiiii", *fixed, len(bases), read.next_reference_id, read.next_reference_start, 0),
            name,
            struct.pack(f"<{len(cigar)}I", *cigar),
            bytes.fromhex(bases.translate(_HALF_BYTES) + "0" * (len(bases) % 2)),
            b"\xff" * len(bases) if qualities is None else bytes(qualities),
        ]
    )
    return struct.pack("<i", len(record)) + record
