"""Opens a tumour, its normal and their reference, and checks that the three files fit together."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pysam

from omics.clonality.reads.bam_index import find_index
from omics.core.builds import CHROMOSOMES, build_with_length, plain_chromosome
from omics.errors import InputError

if TYPE_CHECKING:
    from omics.clonality.reads.cram import CramDecoder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Contig:
    """A sequence that has reads, with its name in the reference, the normal and the tumour."""

    name: str
    normal_name: str
    tumor_name: str
    length: int


@dataclass(frozen=True)
class OpenPair:
    """The open files of a pair. One thread at a time may use them."""

    normal: pysam.AlignmentFile
    tumor: pysam.AlignmentFile
    reference: pysam.FastaFile
    stack: ExitStack
    decoders: dict[bytes, "CramDecoder"] = field(default_factory=dict)

    def decoder(self, cram: pysam.AlignmentFile) -> "CramDecoder":
        """Return the decoder of either sample's CRAM file."""
        from omics.clonality.reads.cram import CramDecoder

        if cram.filename not in self.decoders:
            self.decoders[cram.filename] = CramDecoder(cram.filename, self.reference.filename, self.stack)
        return self.decoders[cram.filename]


@dataclass(frozen=True)
class Pair:
    """Sorted, indexed BAM or CRAM files of a normal and a tumour, and the FASTA file that they were aligned to."""

    normal: Path
    tumor: Path
    reference: Path

    @classmethod
    def of(cls, normal: str | Path, tumor: str | Path, reference: str | Path) -> "Pair":
        """Name the files by absolute paths, which neither htslib nor a tool can take for an address or an option."""
        paths = [Path(path).absolute() for path in (normal, tumor, reference)]
        for path in paths:
            if not path.is_file():
                raise InputError(f"There is no file {path}.")
        return cls(*paths)

    @contextmanager
    def open(self) -> Iterator[OpenPair]:
        """Open the three files."""
        with ExitStack() as stack:
            # htslib's own messages would only repeat the errors raised here.
            stack.callback(pysam.set_verbosity, pysam.set_verbosity(0))
            reference = stack.enter_context(open_reference(self.reference))
            normal, tumor = (stack.enter_context(_open_reads(path, reference)) for path in (self.normal, self.tumor))
            yield OpenPair(normal, tumor, reference, stack)

    def contigs(self, *, warn: bool = True) -> list[Contig]:
        """Return the sequences to analyse, in the reference's order. ``chr1`` and ``1`` are the same sequence."""
        with self.open() as files:
            reference = _lengths(files.reference)
            normal, tumor = _lengths(files.normal), _lengths(files.tumor)
            with_reads = _with_reads(files.normal) & _with_reads(files.tumor)
        if not with_reads:
            raise InputError(f"{self.normal} and {self.tumor} have reads on no common sequence. Check both files.")
        contigs, shortened = [], []
        for key, (name, length) in reference.items():
            if (
                key not in with_reads
                or not length
                or (key == "MT" and len({length, normal[key][1], tumor[key][1]}) > 1)
            ):
                continue  # hg19 and GRCh37 differ in the mitochondrion alone.
            if normal[key][1] != tumor[key][1]:
                raise _other_build(name, self.normal, normal[key][1], self.tumor, tumor[key][1])
            if length != tumor[key][1]:
                if length > tumor[key][1] or build_with_length(key, length):
                    raise _other_build(name, self.tumor, tumor[key][1], self.reference, length)
                shortened.append(name)
            contigs.append(Contig(name, normal[key][0], tumor[key][0], length))
        left_out = sorted(with_reads - {plain_chromosome(contig.name) for contig in contigs})
        if not contigs:
            raise InputError(
                f"{self.reference} has none of the sequences that {self.tumor} has reads on, such as "
                f"'{tumor[left_out[0]][0]}'. Give the reference that the reads were aligned to."
            )
        if warn and left_out:
            names = ", ".join(tumor[key][0] for key in left_out[:5])
            logger.warning(
                "%d sequences with reads are not in the reference and are left out: %s", len(left_out), names
            )
        if warn and shortened:
            logger.warning("The reference holds only the start of %s. Reads past it are left out.", shortened[0])
        return contigs

    def indexed_reads(self) -> dict[str, int]:
        """Return how many mapped reads each sample's index promises on the sequences that are analysed whole."""
        contigs, promised = {(plain_chromosome(c.name), c.length) for c in chromosomes(self.contigs(warn=False))}, {}
        with self.open() as files:
            for sample, reads in (("normal", files.normal), ("tumor", files.tumor)):
                rows = zip(reads.get_index_statistics(), reads.lengths, strict=True)
                promised[sample] = sum(
                    row.mapped for row, size in rows if (plain_chromosome(row.contig), size) in contigs
                )
        return promised


def chromosomes(contigs: list[Contig]) -> list[Contig]:
    """Keep chromosomes 1 to 22, X and Y of a human genome, and all sequences of any other.

    On decoys, viruses and unplaced sequences, differences are mostly misplaced reads. The mitochondrion has hundreds
    of copies, so its allele fractions say nothing of clones.
    """
    if not any(build_with_length(contig.name, contig.length) for contig in contigs):
        return contigs
    return [contig for contig in contigs if plain_chromosome(contig.name) in CHROMOSOMES]


def damaged(path: str | Path, cause: object) -> InputError:
    """Make the error for a file that cannot be read to its end."""
    return InputError(
        f"{path} is truncated or damaged, or its index belongs to another file ({cause}). "
        "Copy it again, or renew the index with `samtools index`."
    )


def unsorted(path: str | Path) -> InputError:
    """Make the error for a file whose reads are out of order."""
    return InputError(f"{path} is not sorted by coordinate. Run `samtools sort`, then `samtools index`.")


def open_reference(path: Path) -> pysam.FastaFile:
    """Open a FASTA file. If it has no index, one is written beside it."""
    try:
        return pysam.FastaFile(str(path))
    except (OSError, ValueError):
        raise InputError(
            f"{path} cannot be read as an indexed FASTA file. It must be plain or compressed with bgzip, not gzip. "
            "Index it with `samtools faidx`."
        ) from None


@contextmanager
def _open_reads(path: Path, reference: pysam.FastaFile) -> Iterator[pysam.AlignmentFile]:
    with path.open("rb") as file:
        start = file.read(4)
        file.seek(max(0, path.stat().st_size - 38))
        end = file.read()
    if start not in (b"\x1f\x8b\x08\x04", b"CRAM"):
        raise InputError(f"{path} is neither BAM nor CRAM. Convert it with `samtools sort`, then index it.")
    if start == b"CRAM" and b"EOF" not in end:
        raise damaged(path, "it has no end-of-file marker")
    index = None if start == b"CRAM" else find_index(path)
    try:
        reads = pysam.AlignmentFile(
            str(path), index_filename=index and str(index.path), reference_filename=os.fsdecode(reference.filename)
        )
    except (OSError, ValueError, NotImplementedError) as error:
        raise damaged(path, error) from None
    try:
        _check_reads(reads, path, reference)
        if index and (index.sequences < reads.nreferences or index.last_block > path.stat().st_size):
            raise damaged(path, f"{index.path.name} describes other sequences, or a longer file")
        yield reads
    finally:
        try:
            reads.close()
        except OSError as error:
            logger.debug("Closing %s: %s", path, error)  # Repeats a reading error, which has been raised.


def _check_reads(reads: pysam.AlignmentFile, path: Path, reference: pysam.FastaFile) -> None:
    try:
        first_line, names = str(reads.header).partition("\n")[0], reads.references
        reads.get_tid("")  # Makes htslib parse the header's text.
    except ValueError as error:
        raise damaged(path, error) from None
    if not (reads.is_bam or reads.is_cram):
        raise InputError(f"{path} is neither BAM nor CRAM. Convert it with `samtools sort`, then index it.")
    if "SO:queryname" in first_line or ("SO:coordinate" not in first_line and not reads.has_index()):
        raise unsorted(path)
    if not reads.has_index():
        raise InputError(f"{path} has no index that can be read. Run `samtools index` on it.")
    # htslib would look elsewhere, even on a remote host, for a sequence that the reference lacks.
    if reads.is_cram and (missing := sorted(set(names) - set(reference.references))):
        raise InputError(
            f"{path} needs the sequence '{missing[0]}', which {os.fsdecode(reference.filename)} lacks. "
            "A CRAM file can be read only with the reference that it was written with."
        )


def _lengths(file: pysam.AlignmentFile | pysam.FastaFile) -> dict[str, tuple[str, int]]:
    return {plain_chromosome(name): (name, size) for name, size in zip(file.references, file.lengths, strict=True)}


def _with_reads(reads: pysam.AlignmentFile) -> set[str]:
    """Return the sequences that have reads, or all of them if the index does not count reads."""
    counted = {plain_chromosome(row.contig) for row in reads.get_index_statistics() if row.mapped}
    if counted or (reads.is_bam and next(reads.head(1), None) is None):
        return counted
    return set(map(plain_chromosome, reads.references))


def _other_build(chrom: str, first: Path, first_length: int, second: Path, second_length: int) -> InputError:
    def describe(path: Path, length: int) -> str:
        build = build_with_length(chrom, length)
        return f"{length:,} bases in {path}" + (f" ({build.name})" if build else "")

    return InputError(
        f"The genome builds differ: {chrom} has {describe(first, first_length)} but {describe(second, second_length)}. "
        "Both samples must be aligned to the reference that is given."
    )
