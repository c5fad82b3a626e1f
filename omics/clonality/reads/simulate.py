"""Simulated tumour/normal BAM pairs, with known purity, copy number, clones and variants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pysam

from omics.clonality.reads.simulate_bam import READ_LENGTH, write_bam
from omics.errors import InputError

_LETTERS = np.frombuffer(b"ACGT", np.uint8)
_FLANK = 600
_SLOT = 12  # Variants lie at least this far apart, and on the middle base of a codon.
_CELLS = 10**6
_STATES = {(1, 1): 0.45, (1, 0): 0.2, (2, 1): 0.15, (2, 0): 0.1, (2, 2): 0.05, (3, 1): 0.05}


@dataclass(frozen=True)
class SimulatedGenome:
    """A reference that is ``N`` except around its targets. Each target is one gene's coding sequence.

    Attributes
    ----------
    reference, targets, gene_model
        The FASTA, BED and refFlat files.
    table
        One row a target: gene, chrom, start and end (as in BED), arm, gc and capture efficiency.
    bases
        Each chromosome's sequence, coded 0 to 3.
    """

    reference: Path
    targets: Path
    gene_model: Path
    table: pd.DataFrame
    bases: dict[str, np.ndarray]

    @property
    def genes(self) -> list[str]:
        """The genes' names, in genome order."""
        return self.table["gene"].tolist()


@dataclass(frozen=True)
class SimulatedPair:
    """Two BAM files and the truth behind them.

    Attributes
    ----------
    variants
        The somatic variants: chrom, pos, ref, alt, gene, prevalence, multiplicity, major_cn, minor_cn and driver.
    segments
        One row a chromosome arm: chrom, start, end, major_cn, minor_cn and normal_cn.
    """

    normal: Path
    tumor: Path
    variants: pd.DataFrame
    segments: pd.DataFrame
    purity: float
    ploidy: float


def simulate_genome(
    folder: str | Path,
    *,
    chromosomes: int | Sequence[str] = 6,
    targets: int = 40,
    target_length: int = 600,
    spacing: int = 200_000,
    seed: int = 0,
) -> SimulatedGenome:
    """Write ``ref.fa`` with its index, ``targets.bed`` and ``genes.refFlat``.

    Parameters
    ----------
    folder, target_length
        Where to write, and the bases of each target.
    chromosomes
        Their number, or their names.
    targets
        How many each chromosome has; half lie on each arm.
    spacing
        Bases from one target's start to the next one's.

    Returns
    -------
    SimulatedGenome
        The files, for `simulate_pair`.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> simulate_genome(mkdtemp(), chromosomes=1, targets=4).reference.name
    'ref.fa'
    """
    if target_length < 5 * _SLOT or spacing < target_length + 2 * _FLANK or targets < 2:
        raise InputError(f"Simulate at least 2 targets of {5 * _SLOT} bases, with {2 * _FLANK} bases between them.")
    folder, rng = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"chr{i + 1}" for i in range(chromosomes)] if isinstance(chromosomes, int) else list(chromosomes)
    index = np.tile(np.arange(targets), len(names))
    table = pd.DataFrame({"chrom": np.repeat(names, targets), "start": index * spacing + _FLANK})
    table = table.assign(
        end=table["start"] + target_length // 3 * 3,
        gene=[f"GENE{i + 1}" for i in range(len(table))],
        arm=np.arange(len(table)) // targets * 2 + (index >= targets // 2),
        gc=rng.uniform(0.35, 0.65, len(table)),
        efficiency=rng.gamma(25, 1 / 25, len(table)),
    )
    bases = {name: np.zeros(targets * spacing, np.uint8) for name in names}
    genome = SimulatedGenome(folder / "ref.fa", folder / "targets.bed", folder / "genes.refFlat", table, bases)
    with genome.reference.open("wb") as fasta:
        for name, rows in table.groupby("chrom", sort=False):
            letters = np.full(targets * spacing, ord("N"), np.uint8)
            for start, end, gc in zip(rows["start"], rows["end"], rows["gc"], strict=True):
                around = slice(start - _FLANK, end + _FLANK)
                bases[name][around] = _gene_with_flanks(end - start, gc, rng)
                letters[around] = _LETTERS[bases[name][around]]
            text = letters.tobytes()
            fasta.write(f">{name}\n".encode() + b"".join(text[i : i + 100] + b"\n" for i in range(0, len(text), 100)))
    pysam.faidx(str(genome.reference.absolute()))
    table[["chrom", "start", "end", "gene"]].to_csv(genome.targets, sep="\t", header=False, index=False)
    line = "{0.gene}\tTX_{0.gene}\t{0.chrom}\t+\t{0.start}\t{0.end}\t{0.start}\t{0.end}\t1\t{0.start},\t{0.end},\n"
    genome.gene_model.write_text("".join(map(line.format, table.itertuples())))
    return genome


def simulate_pair(
    genome: SimulatedGenome,
    folder: str | Path,
    *,
    purity: float = 0.7,
    depth: float = 80,
    clones: Sequence[float] = (1.0, 0.55, 0.25),
    mutations: int = 60,
    drivers: Mapping[str, float] | None = None,
    copy_number: Sequence[tuple[int, int]] | None = None,
    sex: Literal["female", "male"] = "female",
    heterozygosity: float = 0.003,
    seed: int = 0,
) -> SimulatedPair:
    """Write one patient's ``normal.bam`` and ``tumor.bam``, with their indexes.

    Parameters
    ----------
    genome, folder
        The result of `simulate_genome`, and where to write.
    purity, sex
        The share of tumour cells in the sample, and the patient's sex.
    depth
        Mean depth of each sample on the targets.
    clones
        Each clone's share of the tumour cells. Smaller clones descend from larger ones.
    mutations
        Passenger mutations, spread evenly over the clones. One in ten is an indel.
    drivers
        Genes that get a missense mutation, and its prevalence.
    copy_number
        Major and minor copy number of each arm, in genome order. By default they are drawn at random.
    heterozygosity
        Germline variants a base. They are private to the patient, and a fifth are homozygous.

    Returns
    -------
    SimulatedPair
        The files, and their true variants and segments.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=4)
    >>> simulate_pair(genome, folder, mutations=5).tumor.name
    'tumor.bam'
    """
    folder, rng = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    segments = _draw_segments(genome, copy_number, sex, rng)
    targets = genome.table.join(segments.drop(columns=["chrom", "start", "end"]), on="arm")
    variants = _draw_variants(genome, targets, clones, mutations, drivers or {}, heterozygosity, rng)
    lengths = {name: len(bases) for name, bases in genome.bases.items()}
    for name, share in (("normal", 0.0), ("tumor", purity)):
        contigs = _draw_contigs(genome, targets, variants, share, depth, rng)
        write_bam(folder / f"{name}.bam", lengths, contigs, int(rng.integers(2**31)))
    diploid = targets[targets["normal_cn"] == 2]
    return SimulatedPair(
        folder / "normal.bam",
        folder / "tumor.bam",
        _describe(variants[variants["somatic"]], genome),
        segments,
        purity,
        float((diploid["major_cn"] + diploid["minor_cn"]).mean()),
    )


def _gene_with_flanks(length: int, gc: float, rng: np.random.Generator) -> np.ndarray:
    bases = rng.choice(4, length + 2 * _FLANK, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8)
    codons = bases[_FLANK:-_FLANK].reshape(-1, 3)
    # Without TNA and TNG codons, no change of a middle base is silent or makes a stop.
    codons[(codons[:, 0] == 3) & (codons[:, 2] % 2 == 0), 0] = 0
    codons[0], codons[-1] = (0, 3, 2), (3, 0, 0)
    return bases


def _draw_segments(
    genome: SimulatedGenome, copy_number: Sequence[tuple[int, int]] | None, sex: str, rng: np.random.Generator
) -> pd.DataFrame:
    arms = genome.table.groupby("arm").agg(chrom=("chrom", "first"), start=("start", "min"), end=("end", "max"))
    if copy_number is None:
        # Even quantiles, so that a small genome also gets its share of each state.
        quantiles = (rng.permutation(len(arms)) + rng.random(len(arms))) / len(arms)
        copy_number = [list(_STATES)[i] for i in np.searchsorted(np.cumsum(list(_STATES.values())), quantiles)]
    if len(copy_number) != len(arms):
        raise InputError(f"copy_number has {len(copy_number)} entries. Give one for each of the {len(arms)} arms.")
    name = arms["chrom"].str.removeprefix("chr")
    normal = name.map({"X": 1, "Y": 1} if sex == "male" else {"Y": 0}).fillna(2).astype(int)
    major, minor = np.array(copy_number).T
    return arms.assign(
        start=arms["start"] + 1, major_cn=major * (normal > 0), minor_cn=minor * (normal > 1), normal_cn=normal
    ).reset_index(drop=True)


def _draw_variants(
    genome: SimulatedGenome,
    targets: pd.DataFrame,
    clones: Sequence[float],
    mutations: int,
    drivers: Mapping[str, float],
    heterozygosity: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    if unknown := sorted(set(drivers) - set(genome.genes)):
        raise InputError(f"The simulated genome has no gene {unknown[0]}. Its genes are GENE1 to {genome.genes[-1]}.")
    length = int(targets["end"].iloc[0] - targets["start"].iloc[0])
    slots = length // _SLOT - 1
    planted = np.array([genome.genes.index(gene) * slots + rng.integers(slots) for gene in drivers], int)
    free = np.setdiff1d(np.arange(len(targets) * slots), planted)
    count = mutations + round(heterozygosity * length * len(targets))
    if count > len(free):
        raise InputError(f"The simulated genome has room for {len(free)} variants, not {count}. Add targets.")
    chosen = np.concatenate([planted, rng.choice(free, count, replace=False)])
    table, rank = targets.iloc[chosen // slots].reset_index(drop=True), np.arange(len(chosen))
    somatic, driver = rank < len(planted) + mutations, rank < len(planted)
    prevalence = np.where(somatic, np.resize(clones, len(rank)), 1.0)
    prevalence[driver] = list(drivers.values())
    on_minor = (rng.random(len(rank)) < 0.5) & np.where(somatic, table["minor_cn"] > 0, table["normal_cn"] == 2)
    copies = np.where(on_minor, table["minor_cn"], table["major_cn"])
    early = (prevalence == 1) & (rng.random(len(rank)) < 0.5)
    table = table.assign(
        position=table["start"] + chosen % slots * _SLOT + 4,
        indel=rng.choice([-3, -2, -1, 1, 2, 4], len(rank)) * (~driver & (rng.random(len(rank)) < 0.1)),
        haplotype=np.where(~somatic & (rng.random(len(rank)) < 0.2), -1, on_minor),
        multiplicity=np.where(somatic, np.where(early, copies, np.minimum(copies, 1)), _CELLS),
        prevalence=prevalence,
        somatic=somatic,
        driver=driver,
    )
    reference = np.array([genome.bases[c][p] for c, p in zip(table["chrom"], table["position"], strict=True)], int)
    table["base"] = (reference + rng.integers(1, 4, len(rank))) % 4
    return table[table["multiplicity"] > 0].sort_values(["arm", "position"])


def _draw_contigs(
    genome: SimulatedGenome,
    targets: pd.DataFrame,
    variants: pd.DataFrame,
    purity: float,
    depth: float,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each chromosome's bases, fragments and variants, as `write_bam` takes them."""
    major, minor, normal = (targets[f"{name}_cn"].to_numpy() for name in ("major", "minor", "normal"))
    start, end = targets["start"].to_numpy() - 50, targets["end"].to_numpy() + 50
    copies = purity * (major + minor) + (1 - purity) * normal
    bias = targets["efficiency"].to_numpy() * np.exp(rng.normal(0, 0.7) * (targets["gc"].to_numpy() - 0.5))
    counts = rng.poisson(depth * (end - start) / (2 * READ_LENGTH) * bias * copies / copies.mean())
    columns = variants[["position", "base", "indel", "haplotype", "multiplicity"]].assign(
        cells=np.where(variants["somatic"], variants["prevalence"] * _CELLS, 2 * _CELLS)
    )
    for name, bases in genome.bases.items():
        target = np.repeat(np.arange(len(targets)), counts * (targets["chrom"] == name))
        length = rng.normal(260, 50, len(target)).clip(READ_LENGTH, 500).astype(int)
        cancerous = rng.random(len(target)) * copies[target] < purity * (major + minor)[target]
        copy = (rng.random(len(target)) * np.where(cancerous, (major + minor)[target], normal[target])).astype(int)
        first = np.where(cancerous, major[target], 1)
        cell = np.where(cancerous, rng.integers(0, _CELLS, len(target)), _CELLS)
        place = rng.integers(start[target], end[target]) - length // 2
        fragments = np.column_stack([place, length, copy >= first, copy - first * (copy >= first), cell])
        yield bases, fragments, np.ascontiguousarray(columns[variants["chrom"] == name].to_numpy(np.int64))


def _describe(variants: pd.DataFrame, genome: SimulatedGenome) -> pd.DataFrame:
    refs, alts = [], []
    for row in variants.itertuples():
        ref = _LETTERS[genome.bases[row.chrom][row.position : row.position + 1 + max(-row.indel, 0)]].tobytes().decode()
        refs.append(ref)
        alts.append(ref[0] + "ACGT"[row.base] * row.indel if row.indel else "ACGT"[row.base])
    columns = ["chrom", "pos", "ref", "alt", "gene", "prevalence", "multiplicity", "major_cn", "minor_cn", "driver"]
    return variants.assign(pos=variants["position"] + 1, ref=refs, alt=alts)[columns].reset_index(drop=True)
