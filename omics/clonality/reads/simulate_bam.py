"""Turns simulated fragments into an indexed BAM file. Reads are placed where they belong, not aligned."""

import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pysam

from omics.core.kernels import kernel

READ_LENGTH = 100
# Columns of the tables of fragments and of variants. A fragment carries a variant if it comes from the variant's
# haplotype (-1: both), from one of its mutated copies, and from a cell that ranks below its prevalence.
START, LENGTH, HAPLOTYPE, COPY, CELL = range(5)
POSITION, BASE, INDEL, CARRIER, COPIES, PREVALENCE = range(6)

_NAME_LENGTH = 12
_MOST_OPERATIONS = 64
_READS_A_BATCH = 100_000
_QUALITIES = np.repeat([40, 39, 38, 37, 36, 35, 34, 32, 30, 27, 22, 14, 8], [9, 9, 9, 8, 7, 6, 5, 3, 3, 2, 1, 1, 1])
_ERRORS = (10 ** (_QUALITIES / -10) * 2**24).astype(np.int64)


def write_bam(
    path: Path, lengths: Mapping[str, int], contigs: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], seed: int
) -> None:
    """Write and index a BAM file, from each contig's bases (0 to 3), fragments and variants."""
    text = "@HD\tVN:1.6\tSO:coordinate\n" + "".join(f"@SQ\tSN:{name}\tLN:{size}\n" for name, size in lengths.items())
    text += "@CO\tSimulated by Prognomics\n"
    header = b"BAM\1" + struct.pack("<i", len(text)) + text.encode() + struct.pack("<i", len(lengths))
    for name, size in lengths.items():
        header += struct.pack("<i", len(name) + 1) + name.encode() + struct.pack("<xi", size)
    with pysam.BGZFile(str(path), "wb1", None) as file:  # type: ignore[arg-type]  # Level 1.
        file.write(header)
        file.flush()
        for contig, (bases, fragments, variants) in enumerate(contigs):
            mates = fragments[:, START] + fragments[:, LENGTH] - READ_LENGTH
            order = np.argsort(np.column_stack([fragments[:, START], mates]).ravel(), kind="stable")
            for first in range(0, len(order), _READS_A_BATCH):
                reads = order[first : first + _READS_A_BATCH]
                records = np.empty(len(reads) * (36 + _NAME_LENGTH + 4 * _MOST_OPERATIONS + 2 * READ_LENGTH), np.uint8)
                state = hash((seed, contig, first))
                size = _write_records(records, contig, bases, fragments, variants, reads, state)
                file.write(records[:size].tobytes())
    pysam.index(str(path.absolute()))


@kernel()
def _write_records(
    out: np.ndarray,
    contig: int,
    reference: np.ndarray,
    fragments: np.ndarray,
    variants: np.ndarray,
    reads: np.ndarray,
    state: int,
) -> int:
    """Encode reads, numbered twice their fragment's row plus one for the reverse mate. Returns the bytes used."""
    bases, words = np.empty(READ_LENGTH, np.uint8), np.empty(_MOST_OPERATIONS, np.int64)
    at = 0
    for read in reads:
        fragment, reverse = fragments[read >> 1], read & 1
        gap = fragment[LENGTH] - READ_LENGTH
        start, mate = fragment[START] + gap * reverse, fragment[START] + gap * (1 - reverse)
        operations = _copy_template(reference, variants, fragment, start, bases, words)
        size = 32 + _NAME_LENGTH + 4 * operations + READ_LENGTH * 3 // 2
        named = (4681 + (start >> 14)) << 16 | 60 << 8 | _NAME_LENGTH
        flagged = (147 if reverse else 99) << 16 | operations
        for field in (
            size,
            contig,
            start,
            named,
            flagged,
            READ_LENGTH,
            contig,
            mate,
            fragment[LENGTH] * (1 - 2 * reverse),
        ):
            at = _put(out, at, field)
        name = contig << 32 | read >> 1
        for digit in range(_NAME_LENGTH - 1):
            out[at + digit] = 65 + (name >> 4 * digit & 15)
        out[at + _NAME_LENGTH - 1] = 0
        at += _NAME_LENGTH
        for operation in range(operations):
            at = _put(out, at, words[operation])
        for i in range(READ_LENGTH):
            state = state * 6364136223846793005 + 1442695040888963407
            level = state >> 58 & 63
            out[at + READ_LENGTH // 2 + i] = _QUALITIES[level]
            if state >> 34 & 0xFFFFFF < _ERRORS[level]:
                bases[i] = bases[i] + 1 + (state >> 20 & 0x3FFF) % 3 & 3
        for i in range(READ_LENGTH // 2):
            out[at + i] = 16 << bases[2 * i] | 1 << bases[2 * i + 1]
        at += READ_LENGTH * 3 // 2
    return at


@kernel()
def _copy_template(
    reference: np.ndarray, variants: np.ndarray, fragment: np.ndarray, start: int, bases: np.ndarray, cigar: np.ndarray
) -> int:
    """Fill in a read's bases and CIGAR from the reference and its variants. Returns the CIGAR's size."""
    row = np.searchsorted(variants[:, POSITION], start)
    position, filled, matched, operations = start, 0, 0, 0
    while filled < READ_LENGTH:
        run = min(READ_LENGTH - filled, variants[row, POSITION] + 1 - position if row < len(variants) else READ_LENGTH)
        for i in range(run):
            bases[filled + i] = reference[position + i]
        position, filled, matched = position + run, filled + run, matched + run
        if row == len(variants) or variants[row, POSITION] != position - 1:
            break
        variant = variants[row]
        row += 1
        on_haplotype = variant[CARRIER] < 0 or variant[CARRIER] == fragment[HAPLOTYPE]
        if not (on_haplotype and fragment[COPY] < variant[COPIES] and fragment[CELL] < variant[PREVALENCE]):
            continue
        if variant[INDEL] == 0:
            bases[filled - 1] = variant[BASE]
        elif filled + max(variant[INDEL], 0) < READ_LENGTH:
            cigar[operations] = matched << 4
            cigar[operations + 1] = abs(variant[INDEL]) << 4 | (1 if variant[INDEL] > 0 else 2)
            operations, matched = operations + 2, 0
            position += max(-variant[INDEL], 0)
            for _ in range(variant[INDEL]):
                bases[filled] = variant[BASE]
                filled += 1
    cigar[operations] = matched << 4
    return operations + 1


@kernel()
def _put(out: np.ndarray, at: int, value: int) -> int:
    for byte in range(4):
        out[at + byte] = value >> 8 * byte & 255
    return at + 4
