"""What a profile shows of its genome: the sex, the build, the arms, and the rows that a fit can use."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omics.core.builds import BUILDS, CHROMOSOMES, Build, choose_build, plain_chromosomes
from omics.errors import InputError

_CHROMOSOME = re.compile(r"\d\d?[A-Za-z]?|[A-F]\d|[XY]")  # A chimpanzee has 2A, and a cat A1.


@dataclass(frozen=True)
class Genome:
    """A profile's usable rows, in order, with their ``normal_cn``; and what was learnt of its genome."""

    profile: pd.DataFrame
    sex: str | None
    build: Build | None


def survey_genome(profile: pd.DataFrame, *, sex: str | None = None, build: str | None = None) -> Genome:
    """Find the sex and the genome build where they are not given, and keep the rows that a fit can use.

    Left out are unplaced sequences and the mitochondrion, a woman's Y, and a man's pseudoautosomal regions.

    Parameters
    ----------
    profile
        From `call_somatic` or `read_profile`.
    sex, build
        ``female`` or ``male``, and ``hg19`` or ``hg38``.

    Returns
    -------
    Genome
        The input of `fit_copy_number`.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import call_somatic, simulate_genome, simulate_pair
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> surveyed = survey_genome(call_somatic(pair.normal, pair.tumor, genome.reference).profile, sex="female")
    """
    if sex not in (None, "female", "male"):
        raise InputError(f"The sex '{sex}' is not known. Give female or male, or none to infer it from the normal.")
    names = plain_chromosomes(profile["chrom"])
    known = names.dropna().unique()
    placed = sorted(filter(_CHROMOSOME.fullmatch, known), key=lambda name: (name in "XY", len(name), name))
    rank = names.map({name: place for place, name in enumerate(placed or sorted(known))})
    order = np.lexsort((profile["pos"], rank))[: rank.count()]
    profile, names = profile.iloc[order], names.iloc[order]
    is_human = build or set(placed) <= set(CHROMOSOMES)
    found = choose_build(profile["pos"].groupby(names).max().to_dict(), build) if is_human else None
    first, last = found.x_only if found else np.sort([known.x_only for known in BUILDS.values()], axis=None)[1:3]
    on_x, on_y = (names == "X").to_numpy(), (names == "Y").to_numpy()
    # Simulated chromosomes can be shorter than the pseudoautosomal region itself.
    shared = on_x & ~profile["pos"].between(first, last).to_numpy() & (profile["pos"][on_x].max() > 10 * first)
    sex = sex or _infer_sex(profile[on_x & ~shared], profile[~on_x & ~on_y])
    single = (on_x | on_y) & (sex == "male")
    reads, minor_reads = (profile[name] * ~single for name in ("reads", "minor_reads"))
    profile = profile.assign(normal_cn=np.where(single, 1, 2).astype(np.int8), reads=reads, minor_reads=minor_reads)
    left_out = shared if sex == "male" else on_y
    return Genome(profile[~left_out].reset_index(drop=True), sex, found)


def _infer_sex(x: pd.DataFrame, autosomes: pd.DataFrame) -> str | None:
    """Tell the sex from how often the normal is heterozygous on X, or failing that from its depth there."""
    if x.empty or autosomes.empty:
        return None
    expected = len(x) * (autosomes["reads"] > 0).mean()
    if expected >= 20:
        return "male" if (x["reads"] > 0).sum() < 0.25 * expected else "female"
    return "male" if x["normal_depth"].median() < 0.7 * autosomes["normal_depth"].median() else "female"


def number_arms(genome: Genome) -> np.ndarray:
    """Return a number for the chromosome arm of each row."""
    chrom, names = pd.factorize(genome.profile["chrom"])
    centromeres = genome.build.centromeres if genome.build else {}
    boundary = np.array([centromeres.get(name, 0) for name in plain_chromosomes(names.to_series())])
    return pd.factorize(2 * chrom + (genome.profile["pos"].to_numpy() > boundary[chrom]))[0]
