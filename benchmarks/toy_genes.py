"""A random genome with spliced genes on both strands, in three formats, and what ``bcftools csq`` says about it."""

import re
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.annotation.translation import NUCLEAR, reverse_complement
from omics.io.formats.consequences import consequence_term

_SENSE = [codon for codon, letter in NUCLEAR.items() if letter != "*"]


def write_genes(folder: Path, genes: int, seed: int = 0) -> str:
    """Write ref.fa, genes.gff3, genes.gtf and genes.refFlat, and return the sequence of the one chromosome."""
    rng = np.random.default_rng(seed)

    def bases(count: int) -> str:
        return rng.choice(np.frombuffer(b"ACGT", np.uint8), count).tobytes().decode()

    pieces, start, lines = [], 0, {"gff3": ["##gff-version 3"], "gtf": ["#!comment"], "refFlat": []}
    for number in range(genes):
        cds = "ATG" + "".join(rng.choice(_SENSE, rng.integers(60, 400))) + "TAA"
        mrna = bases(40) + cds + bases(60)
        cuts = [0, *np.sort(rng.choice(np.arange(20, len(mrna) - 20, 23), 4, replace=False)).tolist(), len(mrna)]
        gene, places = "", []
        for first, last in pairwise(cuts):
            places += range(len(gene), len(gene) + last - first)
            gene += mrna[first:last] + ("GT" + bases(60) + "AG") * (last < len(mrna))
        strand, start = "+-"[number % 2], start + 2500
        places = start + (np.array(places) if strand == "+" else len(gene) - 1 - np.array(places))
        pieces += [bases(2500), gene if strand == "+" else reverse_complement(gene)]
        _describe(lines, number, strand, places, len(cds))
        start += len(gene)
    genome = "".join(pieces) + bases(2500)
    (folder / "ref.fa").write_text(">chr1\n" + re.sub("(.{60})", "\\1\n", genome).rstrip() + "\n")
    for suffix, text in lines.items():
        (folder / f"genes.{suffix}").write_text("\n".join(text) + "\n")
    return genome


def _runs(places: np.ndarray) -> list[tuple[int, int, int]]:
    """Return the start, end and phase of each unbroken run of a transcript's positions."""
    firsts = [0, *(np.flatnonzero(np.abs(np.diff(places)) > 1) + 1)]
    runs = zip(firsts, np.split(places, firsts[1:]), strict=True)
    return sorted((run.min(), run.max() + 1, -first % 3) for first, run in runs)


def _describe(lines: dict[str, list[str]], number: int, strand: str, places: np.ndarray, length: int) -> None:
    def row(kind: str, start: int, end: int, phase: object, attributes: str) -> str:
        return f"chr1\ttoy\t{kind}\t{start + 1}\t{end}\t.\t{strand}\t{phase}\t{attributes}"

    name, gene, transcript = f"GENE{number}", f"ENSG{number:011}", f"ENST{number:011}"
    exons, cds, span = _runs(places), places[40 : 40 + length], (places.min(), places.max() + 1)
    lines["gff3"] += [
        row("gene", *span, ".", f"ID=gene:{gene};Name={name};biotype=protein_coding"),
        row("mRNA", *span, ".", f"ID=transcript:{transcript};Parent=gene:{gene};biotype=protein_coding"),
    ]
    gff = {"exon": places, "CDS": cds, "five_prime_UTR": places[:40], "three_prime_UTR": places[40 + length :]}
    gtf = {"exon": places, "CDS": cds[:-3], "stop_codon": cds[-3:]}
    named = f'gene_id "{gene}"; transcript_id "{transcript}"; gene_name "{name}";'
    for suffix, parts, attributes in (("gff3", gff, f"Parent=transcript:{transcript}"), ("gtf", gtf, named)):
        for kind, part in parts.items():
            lines[suffix] += [
                row(kind, a, b, phase if kind == "CDS" else ".", attributes) for a, b, phase in _runs(part)
            ]
    edges = ("".join(f"{exon[side]}," for exon in exons) for side in (0, 1))
    cells = (name, transcript, "chr1", strand, *span, cds.min(), cds.max() + 1, len(exons), *edges)
    lines["refFlat"].append("\t".join(map(str, cells)))


def write_variants(path: Path, genome: str, count: int, seed: int = 0) -> None:
    """Write a VCF of random variants, a tenth of them short insertions and a tenth deletions."""
    rng = np.random.default_rng(seed)
    lines = ["##fileformat=VCFv4.2", f"##contig=<ID=chr1,length={len(genome)}>"]
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
    for start in np.sort(rng.choice(len(genome) - 20, count, replace=False)):
        ref, kind, size = genome[start], rng.random(), rng.integers(1, 7)
        alt = "ACGT".replace(ref, "")[rng.integers(3)]
        if kind < 0.2:
            ref, alt = (genome[start : start + size + 1], ref) if kind < 0.1 else (ref, ref + genome[-size:])
        lines.append(f"chr1\t{start + 1}\t.\t{ref}\t{alt}\t.\tPASS\t.")
    path.write_text("\n".join(lines) + "\n")


def csq_annotations(folder: Path) -> pd.DataFrame:
    """Return what bcftools says about ``variants.vcf``."""
    command = ["bcftools", "csq", "--local-csq", "-f", "ref.fa", "-g", "genes.gff3", "-o", "csq.vcf", "variants.vcf"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return read_csq(folder / "csq.vcf")


def read_csq(path: Path) -> pd.DataFrame:
    """Return the gene and most severe consequence of each variant, missing outside genes."""
    info = pd.read_csv(path, sep="\t", comment="#", header=None)[7].str.removeprefix("BCSQ=")
    entries = info[info != "."].str.split(",").explode().str.split("|")
    terms = entries.str[0].groupby(level=0).agg("&".join).map(consequence_term)
    return pd.DataFrame({"gene": entries.str[1].groupby(level=0).first(), "consequence": terms}).reindex(info.index)
