"""Facts about the two human genome builds.

Lengths and the boundaries between arms are those of the UCSC Genome Browser's cytoBand tables for hg19 and hg38.
The pseudoautosomal regions are the Genome Reference Consortium's.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from omics.errors import InputError

CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y")
_NUMBERED = {"23": "X", "24": "Y"}
_MENTIONS = {"GRCh36": "grch36|ncbi36|hg18|^36", "GRCh37": "grch37|hg19|b37|hs37|^37", "GRCh38": "grch38|hg38|^38"}


@dataclass(frozen=True)
class Build:
    """A genome build. ``x_only`` is the part of X between the pseudoautosomal regions."""

    name: str
    lengths: Mapping[str, int]
    centromeres: Mapping[str, int]
    x_only: tuple[int, int]


def _build(name: str, lengths: str, centromeres_mb: str, x_only: tuple[int, int]) -> Build:
    centromeres = (round(float(mb) * 1e6) for mb in centromeres_mb.split())
    return Build(
        name,
        dict(zip(CHROMOSOMES, map(int, lengths.split()), strict=True)),
        dict(zip(CHROMOSOMES, centromeres, strict=True)),
        x_only,
    )


BUILDS = {
    "GRCh37": _build(
        "hg19",
        "249250621 243199373 198022430 191154276 180915260 171115067 159138663 146364022 141213431 135534747 "
        "135006516 133851895 115169878 107349540 102531392 90354753 81195210 78077248 59128983 63025520 48129895 "
        "51304566 155270560 59373566",
        "125 93.3 91 50.4 48.4 61 59.9 45.6 49 40.2 53.7 35.8 17.9 17.6 19 36.6 24 17.2 26.5 27.5 13.2 14.7 60.6 12.5",
        (2_699_520, 154_931_044),
    ),
    "GRCh38": _build(
        "hg38",
        "248956422 242193529 198295559 190214555 181538259 170805979 159345973 145138636 138394717 133797422 "
        "135086622 133275309 114364328 107043718 101991189 90338345 83257441 80373285 58617616 64444167 46709983 "
        "50818468 156040895 57227415",
        "123.4 93.9 90.9 50 48.8 59.8 60.1 45.2 43 39.8 53.4 35.5 17.7 17.2 19 36.8 25.1 18.5 26.2 28.1 12 15 61 10.4",
        (2_781_479, 155_701_383),
    ),
}


def plain_chromosome(name: object) -> str:
    """Spell a chromosome as Ensembl does: ``chr1`` and the human ``NC_000001.11`` are ``1``, and ``chrM`` is ``MT``."""
    plain = re.sub(r"^(?:chr|NC_0000(?=\d\d\.)0?)?(?:(\d\d?)\.\d+$)?", r"\1", str(name), count=1, flags=re.IGNORECASE)
    aliases = {"X": "X", "Y": "Y", "M": "MT", "MT": "MT", "NC_012920.1": "MT"}
    return (aliases | _NUMBERED if str(name).upper().startswith("NC_") else aliases).get(plain.upper(), plain)


def plain_chromosomes(names: pd.Series, genome: Iterable[str] | None = None) -> pd.Series:
    """Spell a column of chromosomes as `plain_chromosome` does, with a human 23 and 24 as X and Y.

    The numbers stay if they are autosomes: those of ``genome``, or without it, of a column that also has X or a
    higher number, as a dog's or a cow's does.
    """
    plain = {name: plain_chromosome(name) for name in names.dropna().unique()}
    if genome is None:
        are_autosomes = any(name == "X" or (name.isdecimal() and int(name) > 24) for name in plain.values())
    else:
        are_autosomes = "23" in genome
    return names.map(plain if are_autosomes else {name: _NUMBERED.get(own, own) for name, own in plain.items()})


def genome_build(text: str) -> str | None:
    """Return the GRC name of the genome build that a value or file name mentions."""
    return next((build for build, pattern in _MENTIONS.items() if re.search(pattern, text, re.IGNORECASE)), None)


def build_with_length(chrom: str, length: int) -> Build | None:
    """Return the build in which a chromosome has this length."""
    return next((build for build in BUILDS.values() if build.lengths.get(plain_chromosome(chrom)) == length), None)


def name_by_lengths(lengths: Iterable[tuple[str, int]]) -> str | None:
    """Return the GRC name of the build that has a chromosome of one of these names and lengths."""
    return next((genome_build(build.name) for pair in lengths if (build := build_with_length(*pair))), None)


def choose_build(last_positions: Mapping[str, int], name: str | None = None) -> Build | None:
    """Return the named build after checking it, or else the only build whose chromosomes hold these positions."""

    def overrun(build: Build) -> str | None:
        return next(
            (c for c, last in last_positions.items() if last > build.lengths.get(plain_chromosome(c), last)), None
        )

    if name is None:
        possible = [build for build in BUILDS.values() if overrun(build) is None]
        return possible[0] if len(possible) == 1 else None
    build = BUILDS.get(genome_build(name) or "")
    if build is None:
        raise InputError(f"The genome build '{name}' is not known. Name hg19 or hg38, or none.")
    if chrom := overrun(build):
        raise InputError(
            f"Position {last_positions[chrom]:,} lies past the end of chromosome {chrom} in {build.name}. "
            "The data are of another genome build."
        )
    return build
