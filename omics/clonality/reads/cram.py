"""Decodes CRAM in compiled code, with the htslib that pysam ships.

pysam makes a Python object of each read, which takes several times as long as decoding it, and holds Python's lock.
The layout of ``bam1_t`` is part of htslib's public interface, and is the same since version 1.10.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import llvmlite.binding
import numpy as np
import pysam
from numba import int64, types

from omics.clonality.reads.bam_kernels import LONGEST_READ
from omics.core.kernels import kernel

_PIECE = 2**19
_LARGEST_RECORD = 2**19  # Without tags: a name, 65,535 CIGAR operations and `LONGEST_READ` bases.
_OPTIONS = (b"required_fields=0x7ff", b"decode_md=0")  # All but the tags.
_END_OF_REGION = -1
_SIGNATURES: dict[str, tuple] = {
    "hts_open": (c_void_p, c_char_p, c_char_p),
    "hts_close": (c_int, c_void_p),
    "hts_opt_add": (c_int, c_void_p, c_char_p),
    "hts_opt_apply": (c_int, c_void_p, c_void_p),
    "hts_opt_free": (None, c_void_p),
    "sam_index_load": (c_void_p, c_void_p, c_char_p),
    "hts_idx_destroy": (None, c_void_p),
    "sam_itr_queryi": (c_void_p, c_void_p, c_int, c_int64, c_int64),
    "hts_itr_destroy": (None, c_void_p),
    "bam_init1": (c_void_p,),
    "bam_destroy1": (None, c_void_p),
}
_READ = np.dtype(
    [
        *[("start", "i8"), ("contig", "i4"), ("bin", "u2"), ("quality", "u1"), ("padding", "u1"), ("flag", "u2")],
        *[("name", "u2"), ("operations", "u4"), ("bases", "i4"), ("mate_contig", "i4"), ("mate_start", "i8")],
        *[("fragment", "i8"), ("id", "u8"), ("address", "i8")],
    ]
)

_htslib = ctypes.CDLL(pysam.libchtslib.__file__)
for _name, (_result, *_arguments) in _SIGNATURES.items():
    getattr(_htslib, _name).restype, getattr(_htslib, _name).argtypes = _result, _arguments
# Compiled code that calls a function by its name can be cached; by its address, it cannot.
llvmlite.binding.add_symbol("hts_itr_next", ctypes.cast(_htslib.hts_itr_next, c_void_p).value)
_next_read: Any = types.ExternalFunction("hts_itr_next", types.intc(*[types.intp] * 4))
_copy: Any = types.ExternalFunction("memmove", types.intp(*[types.intp] * 3))


class CramDecoder:
    """A CRAM file that pysam has checked, open until ``stack`` closes. One thread at a time may use it."""

    def __init__(self, path: bytes, reference: str | bytes, stack: ExitStack) -> None:
        self._file = _own(_htslib.hts_open(path, b"r"), "hts_close", stack)
        options = c_void_p()
        for option in (b"reference=" + os.fsencode(reference), *_OPTIONS):
            _htslib.hts_opt_add(byref(options), option)
        failed = _htslib.hts_opt_apply(self._file, options)
        _htslib.hts_opt_free(options)
        if failed:
            raise OSError("htslib cannot use the reference")
        self._index = _own(_htslib.sam_index_load(self._file, path), "hts_idx_destroy", stack)
        address = _own(_htslib.bam_init1(), "bam_destroy1", stack)
        self._read = np.frombuffer((ctypes.c_char * _READ.itemsize).from_address(address), _READ)

    def pieces(self, contig: int, start: int, end: int) -> Iterator[memoryview]:
        """Yield the reads that overlap a stretch, as BAM records without tags."""
        with ExitStack() as stack:
            reads, status = _own(_htslib.sam_itr_queryi(self._index, contig, start, end), "hts_itr_destroy", stack), 0
            while status >= 0:
                piece = np.empty(_PIECE + _LARGEST_RECORD, np.uint8)
                size, status = _decode(self._file, reads, self._read, piece)
                if status < _END_OF_REGION:
                    raise OSError("htslib cannot decode a read")
                yield piece[:size].data


def _own(address: int | None, free: str, stack: ExitStack) -> int:
    if not address:
        raise OSError("htslib cannot read the file")
    stack.callback(getattr(_htslib, free), address)
    return address


@kernel()
def _decode(file: int, reads: int, slot: np.ndarray, piece: np.ndarray) -> tuple[int, int]:
    """Fill a piece with records. Returns its size, and htslib's last status."""
    size, status, read, fixed = 0, 0, slot[0], np.zeros(9, np.int32)
    while size < _PIECE:
        status = _next_read(0, reads, int64(slot.ctypes.data), file)
        if status < 0:
            break
        name = min(int64(read.name) - int64(read.padding), 255)
        # Of a longer read, `index_records` needs only to see that it is too long.
        operations, bases = min(int64(read.operations), 0xFFFF), min(read.bases, LONGEST_READ + 1)
        rest = 4 * operations + (bases + 1) // 2 + bases
        fixed[0], fixed[1], fixed[2] = 32 + name + rest, read.contig, read.start
        fixed[3], fixed[4] = name | int64(read.quality) << 8, operations | int64(read.flag) << 16
        fixed[5], fixed[6], fixed[7] = bases, read.mate_contig, read.mate_start
        at = int64(piece.ctypes.data) + size
        _copy(at, int64(fixed.ctypes.data), 36)
        _copy(at + 36, read.address, name)
        _copy(at + 36 + name, read.address + read.name, rest)
        size += 36 + name + rest
    return size, status
