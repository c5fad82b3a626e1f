"""Looks calls up in a panel of normals, and in a population's allele frequencies."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pysam

from omics.clonality.reads.alignments import Contig
from omics.clonality.variants import minimal_edit
from omics.core.builds import build_with_length, plain_chromosome
from omics.errors import InputError

Change = tuple[str, int, str, str]


class KnownSites:
    """A VCF or BCF file of variants that are not somatic. With ``min_frequency``, only those with a higher ``AF``.

    A file with an index is read only at the calls.
    """

    def __init__(self, path: str | Path, contigs: list[Contig], min_frequency: float | None = None) -> None:
        self.path, self.min_frequency = Path(path).absolute(), min_frequency
        with self._open() as file:
            lengths = {plain_chromosome(name): contig.length for name, contig in file.header.contigs.items()}
            if min_frequency is not None and "AF" not in file.header.info:
                raise InputError(f"{path} has no INFO field AF. Give a VCF of allele frequencies, such as gnomAD's.")
        for contig in contigs:
            length = lengths.get(plain_chromosome(contig.name))
            if length and length != contig.length and build_with_length(contig.name, contig.length):
                raise InputError(
                    f"The genome builds differ: {contig.name} has {length:,} bases in {path} but {contig.length:,} in "
                    "the reference. Give a file of the reference's build."
                )

    def holds(self, calls: pd.DataFrame) -> np.ndarray:
        """Tell which of the calls the file lists, with the same alleles."""
        rows = [(plain_chromosome(call.chrom), call.pos, call.ref, call.alt) for call in calls.itertuples()]
        try:
            known = set(self._near({row[:2] for row in rows}))
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path} or its index is damaged ({error}). Download both again.") from None
        return np.array([known.issuperset(_changes(*row)) for row in rows], bool)

    def _near(self, places: set[tuple[str, int]]) -> Iterator[Change]:
        with self._open() as file:
            if file.index is None:
                records: Iterator[pysam.VariantRecord] = file
            else:
                names = {plain_chromosome(name): str(name) for name in file.index}
                spans = ((names[chrom], pos - 1, pos) for chrom, pos in sorted(places) if chrom in names)
                records = (record for span in spans for record in file.fetch(*span))
            positions = {pos for _, pos in places}
            for record in records:
                if not positions.isdisjoint(range(record.pos, record.pos + len(record.ref or ""))):
                    yield from self._listed(record)

    def _listed(self, record: pysam.VariantRecord) -> Iterator[Change]:
        alts = record.alts or ()
        if self.min_frequency is not None:
            frequencies = np.array(record.info.get("AF"), float, ndmin=1)
            alts = tuple(alt for alt, share in zip(alts, frequencies, strict=False) if share > self.min_frequency)
        for alt in alts:
            yield from _changes(plain_chromosome(record.chrom), record.pos, str(record.ref).upper(), alt.upper())

    def _open(self) -> pysam.VariantFile:
        verbosity = pysam.set_verbosity(0)
        try:
            return pysam.VariantFile(str(self.path), drop_samples=True)
        except (OSError, ValueError, NotImplementedError):
            raise InputError(
                f"{self.path} cannot be read as a VCF. It must be plain, BCF, or compressed with bgzip, not gzip."
            ) from None
        finally:
            pysam.set_verbosity(verbosity)


def _changes(chrom: str, pos: int, ref: str, alt: str) -> list[Change]:
    """Spell a variant without the bases that its alleles share. Adjacent substitutions are given one by one."""
    shift, removed, inserted, _ = minimal_edit(ref, alt)
    if len(removed) != len(inserted):
        return [(chrom, pos + shift, removed, inserted)]
    return [(chrom, pos + shift + step, *bases) for step, bases in enumerate(zip(removed, inserted, strict=True))]
