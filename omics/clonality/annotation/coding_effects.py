"""Reads coding sequences from the genome, checks that they fit the variants and genes, and translates the edits."""

from pathlib import Path
from string import ascii_letters
from threading import Lock

import numpy as np
import pandas as pd
import pyarrow as pa

from omics.clonality.annotation.overlaps import Hits, TranscriptIndex, spread
from omics.clonality.annotation.translation import MITOCHONDRIAL, NUCLEAR, protein_effect, reverse_complement, translate
from omics.core.builds import name_by_lengths, plain_chromosome
from omics.errors import InputError
from omics.io.formats.consequences import SEVERITY, UNTRANSLATED
from omics.io.formats.gene_models import APART

_MOST_DISAGREEMENTS = 0.2
_FRAMES_CHECKED, _LONGEST_CHECKED = 50, 3000
_TILE = 256  # Bases. Neighbouring tiles are read together.
_BLOCK = 50_000
_CAPITALS = np.array([ord(chr(code).upper() if chr(code) in ascii_letters else "N") for code in range(256)], np.uint8)
_COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGT", b"TGCA"), np.uint8)


class Reference:
    """A genome's FASTA, whose chromosomes are found with or without "chr"."""

    def __init__(self, path: str | Path, index: TranscriptIndex) -> None:
        from omics.clonality.reads.alignments import open_reference

        self.fasta = open_reference(Path(path))
        self.path, self.index = path, index
        self.contigs = list(zip(self.fasta.references, self.fasta.lengths, strict=True))
        self.numbers = {plain_chromosome(name): number for number, (name, _) in enumerate(self.contigs)}
        self.transcript_contigs = self._contigs(index.chromosomes)[index.chrom]
        self.mitochondrial = (index.chromosomes == "MT")[index.chrom]
        self.mapped, self.reading = _map_plain(Path(path)), Lock()

    def check_genes(self, build: str | None) -> None:
        """Refuse genes of another build. They are sampled evenly, since variants seldom hit genes of the wrong one."""
        own = name_by_lengths(self.contigs)
        if own and build and own != build:
            raise InputError(f"{self.path} is {own} and the genes are on {build}. Give genes on {own}.")
        coding = np.flatnonzero(self.index.codes & (self.transcript_contigs >= 0) & ~self.mitochondrial)
        owner = coding[:: len(coding) // _FRAMES_CHECKED + 1]
        count = self.index.coding_length[owner].clip(max=_LONGEST_CHECKED) // 3
        sample = self._codons(owner, -self._frames(owner)[0], count)
        broken = [translate(cds)[:-1].count("*") > 1 for cds in sample.to_pylist() if cds.strip("N")]
        if len(broken) >= 5 and np.mean(broken) > 0.5:
            raise InputError(
                f"Most genes have stop codons inside them in {self.path}. Give genes on the FASTA's build."
            )

    def disagreements(self, edits: pd.DataFrame) -> pd.Index:
        """Return the edits that remove other bases than the genome has. Many such mean another genome."""
        alleles, chrom = edits["removed"].cat, edits["chrom"].cat
        sizes = np.array([len(bases) for bases in alleles.categories], dtype=int)
        letters = np.frombuffer("".join(alleles.categories).encode(), np.uint8)
        first, lengths = (np.cumsum(sizes) - sizes)[alleles.codes], sizes[alleles.codes]
        contig, start = self._contigs(chrom.categories)[chrom.codes], edits["start"].to_numpy()
        differs = np.zeros(len(edits), bool)
        for block in range(0, len(edits), _BLOCK):
            row, step = spread(0 * lengths[block : block + _BLOCK], lengths[block : block + _BLOCK])
            row += block
            differs[row[self._bases(contig[row], start[row] + step) != letters[first[row] + step]]] = True
        if differs.sum() > max(_MOST_DISAGREEMENTS * (spelt := np.count_nonzero(lengths)), spelt > 1):
            raise InputError(
                f"The reference allele of {differs.sum():,} of {spelt:,} variants differs from {self.path}. "
                "Give the FASTA of the genome build that the variants were called on."
            )
        return edits.index[differs]

    def protein_effects(self, hits: Hits, inserted: pd.Categorical) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Translate hits within a coding sequence. Returns `SEVERITY`, protein change, and whether that is a guess."""
        owner, removed = hits["owner"], hits["coding_bases"]
        padding, guessed = self._frames(owner)
        codon, offset = np.divmod(hits["coding_offset"] + padding, 3)
        codons = self._codons(
            owner, 3 * codon - padding, np.maximum((offset + removed + 2) // 3, 1)
        ).dictionary_encode()
        edits = pd.DataFrame(
            {
                "codons": codons.indices.to_numpy(),
                "offset": offset,
                "removed": removed,
                "inserted": inserted.codes,
                "reverse": self.index.reverse[owner],
                "is_first": codon == 0,
                "mitochondrial": self.mitochondrial[owner],
            }
        )
        # Few edits are distinct, once their place in the protein is set aside.
        kinds = edits.groupby(list(edits), sort=False).ngroup().to_numpy()
        distinct = edits.iloc[np.unique(kinds, return_index=True)[1]].to_numpy(int).tolist()
        words, alleles, effects = codons.dictionary.to_pylist(), inserted.categories.to_numpy(), []
        for word, start, count, allele, reverse, is_first, mitochondrial in distinct:
            bases = reverse_complement(alleles[allele]) if reverse else alleles[allele]
            code = MITOCHONDRIAL if mitochondrial else NUCLEAR
            term, old, new = protein_effect(words[word], start, count, bases, code, is_first=is_first)
            effects.append((SEVERITY[term], f"p.{old}", new))
        severity, old, new = np.array(effects, dtype=object).reshape(-1, 3).T
        numbers, places = np.unique(codon + 1, return_inverse=True)
        severity = severity.astype(int)[kinds]
        guessed = (guessed & (severity != SEVERITY["frameshift_variant"])) | (severity == SEVERITY[UNTRANSLATED])
        return severity, old[kinds] + numbers.astype(str).astype(object)[places] + new[kinds], guessed

    def _frames(self, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many bases each transcript's first codon lacks, and whether that is a guess.

        Where the model does not say, a coding sequence without a start codon is taken to end on a whole codon.
        """
        distinct, row = np.unique(owner, return_inverse=True)
        phase = self.index.phase[distinct]
        guessed = phase < 0
        unstated = distinct[guessed]
        guessed[guessed] = self._codons(unstated, 0 * unstated, 0 * unstated + 1).to_numpy(False) != "ATG"
        guessed &= ~self.mitochondrial[distinct]  # These have other start codons, and may end within a codon.
        return (-np.where(guessed, self.index.coding_length[distinct], phase.clip(0)) % 3)[row], guessed[row]

    def _codons(self, owner: np.ndarray, first: np.ndarray, count: np.ndarray) -> pa.Array:
        """Return runs of codons from places in coding sequences. A codon that is incomplete is filled up with N."""
        row, offset = spread(first, 3 * count)
        bases = self._bases(self.transcript_contigs[owner[row]], self.index.coding_places(owner[row], offset))
        bases = np.where(self.index.reverse[owner[row]], _COMPLEMENT[bases], bases)
        ends = np.append(0, np.cumsum(3 * count))
        return pa.LargeStringArray.from_buffers(len(owner), pa.py_buffer(ends), pa.py_buffer(bases))

    def _contigs(self, chromosomes: pd.Index) -> np.ndarray:
        return np.array([self.numbers.get(name, -1) for name in chromosomes], dtype=int)

    def _bases(self, contig: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Return the capital letter at each place, and N where the FASTA has none."""
        if self.mapped is not None:
            letters, (length, offset, bases, width) = self.mapped[0], self.mapped[1][:, contig]
            lines, column = np.divmod(position, bases)
            inside = (contig >= 0) & (position >= 0) & (position < length)
            return np.where(inside, _CAPITALS[letters[(offset + lines * width + column) * inside]], _CAPITALS[0])
        place = np.where((contig < 0) | (position < 0), -APART, contig * APART + position)
        tile, tiles = pd.factorize(place // _TILE, sort=True)
        first = np.flatnonzero(np.diff(tiles, prepend=-APART) != 1)
        runs = zip((tiles[first] * _TILE).tolist(), (np.diff(first, append=len(tiles)) * _TILE).tolist(), strict=True)
        try:
            with self.reading:  # A compressed file has one position for all threads.
                text = "".join([self._fetch(start, size) for start, size in runs]).encode("ascii")
        except (OSError, ValueError) as error:
            raise _damaged(self.path) from error
        return np.frombuffer(text.upper(), np.uint8)[tile * _TILE + place % _TILE]

    def _fetch(self, place: int, size: int) -> str:
        contig, start = divmod(place, APART)
        name, length = self.contigs[contig] if contig >= 0 else ("", 0)
        return (self.fasta.fetch(name, start, min(start + size, length)) if start < length else "").ljust(size, "N")


def _map_plain(path: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """Map an uncompressed FASTA into memory, with the four numbers that its index has for each sequence."""
    letters = np.memmap(path, np.uint8, "r").view(np.ndarray)
    if letters[0] != ord(">"):
        return None
    layout = np.loadtxt(f"{path}.fai", np.int64, comments=None, delimiter="\t", usecols=(1, 2, 3, 4), ndmin=2).T
    length, offset, bases, width = layout
    bases[length == 0] = 1
    if (bases < 1).any() or (offset + (length - 1) // bases * width + (length - 1) % bases >= len(letters)).any():
        raise _damaged(path)
    return letters, layout


def _damaged(path: str | Path) -> InputError:
    return InputError(f"{path} is damaged, or its index is of another file. Copy both again.")
