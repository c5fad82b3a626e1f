"""Checks a BAM file's index before htslib loads it: htslib can crash on one that is cut short or malformed.

The layouts are those of section 5.2 of the SAM specification (BAI), and of the CSI specification.
"""

import gzip
import struct
import zlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from omics.errors import InputError

_LARGEST_INDEX = 2**28  # That of a deep human genome has about 10 MB.


class Index(NamedTuple):
    """An index file, the number of sequences in it, and where in the BAM file its last block of reads starts."""

    path: Path
    sequences: int
    last_block: int


def find_index(bam: Path) -> Index | None:
    """Return the newest index that lies beside a BAM file, or None. One that is malformed is refused."""
    names = [name for suffix in (".csi", ".bai") for name in (Path(f"{bam}{suffix}"), bam.with_suffix(suffix))]
    path = max(filter(Path.is_file, names), key=lambda name: name.stat().st_mtime, default=None)
    if path is None:
        return None
    try:
        with gzip.open(path) if path.suffix == ".csi" else path.open("rb") as file:
            return Index(path, *_walk(file.read(_LARGEST_INDEX)))
    except (ValueError, EOFError, struct.error, zlib.error, gzip.BadGzipFile):
        raise InputError(f"The index {path} is truncated or damaged. Renew it with `samtools index`.") from None


@lru_cache(maxsize=2)  # Each thread opens both samples.
def _walk(data: bytes) -> tuple[int, int]:
    """Follow every count. They are read without their sign, so a negative one leads past the end as a huge one does."""
    if data[:4] == b"CSI\1":
        shift, depth, extra = struct.unpack_from("<3I", data, 4)
        at, bin_header, has_windows = 16 + extra, struct.Struct("<I8xI"), False
    else:
        shift, depth, at, bin_header, has_windows = 14, 5, 4, struct.Struct("<II"), True
    if data[:4] not in (b"BAI\1", b"CSI\1") or depth > 9 or shift + 3 * depth > 48:
        raise ValueError
    summary = (8 ** (depth + 1) - 1) // 7 + 1  # The bin that holds a sequence's span in the file, and its counts.
    (sequences,), at, last_block = struct.unpack_from("<I", data, at), at + 4, 0
    for _ in range(sequences):
        (bins,), at = struct.unpack_from("<I", data, at), at + 4
        for _ in range(bins):
            (number, chunks), at = bin_header.unpack_from(data, at), at + bin_header.size
            if number > summary or (number == summary and chunks != 2):
                raise ValueError
            if number == summary:
                last_block = max(last_block, struct.unpack_from("<8xQ", data, at)[0] >> 16)
            at += 16 * chunks
        if has_windows:
            at += 4 + 8 * struct.unpack_from("<I", data, at)[0]
    if at > len(data):
        raise ValueError
    return sequences, last_block
