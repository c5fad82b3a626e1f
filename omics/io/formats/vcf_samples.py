"""The genotypes and read counts of a VCF's samples, which each caller stores in its own way."""

import re
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.io.tables.strict_tsv import cast_numbers

_BASES = pa.array(list("ACGT"))
_INFO_COUNTS = ("DP4", "t_ref_count", "t_alt_count", "DP", "VAF", "AF")


class SampleFields:
    """The ``FORMAT`` fields of some samples. Results have a row for each sample and a column for each allele.

    Parameters
    ----------
    layouts, samples
        The ``FORMAT`` column and the samples' columns.
    record, number
        Each allele's record, and its number there (from 1).
    """

    def __init__(
        self, layouts: pa.Array, samples: list[pa.Array], record: np.ndarray, number: np.ndarray, path: str | Path
    ) -> None:
        coded = pc.dictionary_encode(layouts)
        self.keys = [layout.split(":") for layout in coded.dictionary.to_pylist()]
        self.layout = np.tile(coded.indices.to_numpy(), len(samples))
        self.cells = pc.split_pattern(pa.concat_arrays(samples), ":")
        self.cell = np.arange(len(samples))[:, None] * len(layouts) + record
        self.number, self.path = number, path

    @classmethod
    def of_info(cls, info: pa.Array, record: np.ndarray, number: np.ndarray, path: str | Path) -> Self | None:
        """Take as one sample's fields the counts that a VCF without samples, such as LoFreq's, has in ``INFO``."""
        keys = [key for key in _INFO_COUNTS if pc.match_substring(info, f"{key}=").true_count]
        if not keys:
            return None
        found = [pc.struct_field(pc.extract_regex(info, f"(?:^|;){key}=(?P<v>[-0-9.,eE]*)"), 0) for key in keys]
        cells = pc.binary_join_element_wise(*(values.fill_null(".") for values in found), ":")
        return cls(pa.repeat(":".join(keys), len(info)), [cells], record, number, path)

    def genotypes(self) -> np.ndarray:
        """Return 1 where the genotype has the allele, 0 where it has not, and NaN where there is none."""
        coded = pc.dictionary_encode(self._field("GT").fill_null("."))
        called = [re.findall(r"\d+", genotype) for genotype in coded.dictionary.to_pylist()]
        size = self.number.max(initial=0) + 1
        codes, pairs = pd.factorize((coded.indices.to_numpy().astype(int)[self.cell] * size + self.number).ravel())
        found = [str(pair % size) in called[pair // size] if called[pair // size] else np.nan for pair in pairs]
        return np.array(found, dtype=float)[codes].reshape(self.cell.shape)

    def read_counts(self, ref: pa.Array, alt: pa.Array) -> np.ndarray:
        """Return the reads with the reference allele, and those with the variant."""
        bases = [pc.index_in(pc.utf8_upper(allele), _BASES).fill_null(-1).to_numpy() for allele in (ref, alt)]
        ways: list[list[tuple[str, np.ndarray | int]]] = [
            [("RD", 0), ("AD", self.number - 1)],  # VarScan
            [("RO", 0), ("AO", self.number - 1)],  # FreeBayes
            [("TAR", 0), ("TIR", 0)],  # Strelka's indels
            [("BCOUNT", bases[0]), ("BCOUNT", bases[1])],  # SomaticSniper
            [("t_ref_count", 0), ("t_alt_count", self.number - 1)],  # PCAWG's consensus
        ]
        counts = np.array([self._numbers("AD", 0), self._numbers("AD", self.number)])
        counts[0][np.isnan(counts[1])] = np.nan
        if (unstated := np.isnan(counts[0]) & (counts[1] >= 0)).any():
            counts[0][unstated] = np.maximum(self._numbers("DP", 0) - counts[1], 0)[unstated]
        for way in ways:
            if all(self._has(key) for key, _ in way):
                found = np.array([self._numbers(key, position) for key, position in way])
                counts = np.where(np.isnan(counts).any(axis=0) & ~np.isnan(found).any(axis=0), found, counts)
        if self._has("AU"):  # Strelka's substitutions
            reads = [*(self._numbers(f"{base}U", 0) for base in "ACGT"), np.full(self.cell.shape, np.nan)]
            counts = np.where(np.isnan(counts), [np.choose(base % 5, reads) for base in bases], counts)
        if self._has("DP4"):  # Both strands of each allele, but all variant alleles together
            strands = np.array([self._numbers("DP4", position) for position in range(4)])
            usable = np.isnan(counts).any(axis=0) & (self.number == 1) & ~np.isnan(strands).any(axis=0)
            counts = np.where(usable, strands[::2] + strands[1::2], counts)
        for key in filter(self._has, ("VAF", "AF", "FA")):
            if np.isnan(counts).any():
                depth, fraction = self._numbers("DP", 0), self._numbers(key, self.number - 1)
                seen = np.where(fraction <= 1, np.round(depth * fraction), np.nan)
                counts = np.where(np.isnan(counts).any(axis=0) & (seen >= 0), [depth - seen, seen], counts)
        return counts

    def _has(self, key: str) -> bool:
        return any(key in keys for keys in self.keys)

    def _field(self, key: str) -> pa.Array:
        positions = np.array([keys.index(key) if key in keys else -1 for keys in self.keys], dtype=int)
        return _elements(self.cells, np.arange(len(self.cells)), positions[self.layout])

    def _numbers(self, key: str, position: np.ndarray | int) -> np.ndarray:
        lists = pc.split_pattern(self._field(key), ",")
        cells = pc.utf8_trim_whitespace(
            _elements(lists, self.cell.ravel(), np.broadcast_to(position, self.cell.shape).ravel())
        )
        cells = pc.if_else(pc.is_in(cells, pa.array([".", ""])), None, cells)
        return cast_numbers(cells, pa.float64(), self.path, key).to_numpy(False).reshape(self.cell.shape)


def _elements(lists: pa.ListArray, row: np.ndarray, position: np.ndarray) -> pa.Array:
    """Pick one element from each of these lists, or null where it has no such position."""
    offsets = lists.offsets.to_numpy()
    place = offsets[row] + position
    return lists.values.take(pa.array(place, mask=(position < 0) | (place >= offsets[row + 1])))
