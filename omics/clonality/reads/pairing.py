"""Checks, from the counts at variant sites, that the reads fit the reference and come from one person's two samples."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from omics.errors import InputError

_MIN_DEPTH = 10
_REGAINED_ON = "regained on "
_MOST_LOST_IN_A_NORMAL = 3  # Chromosomes. Cultured cells and the blood of old people lose some.


def compare_genotypes(sites: pd.DataFrame) -> Counter[str]:
    """Count the SNVs of one sequence that each sample carries, that it alone carries, and whose balance it has lost."""
    is_snv = sites["ref"].isin([*"ACGT"]).to_numpy() & sites["alt"].isin([*"ACGT"]).to_numpy()
    columns = ["normal_alt_counts", "alt_forward", "alt_reverse", "normal_ref_counts", "ref_forward", "ref_reverse"]
    counts = sites[columns].to_numpy(float)[is_snv].T
    alt, ref = np.array([counts[0], counts[1] + counts[2]]), np.array([counts[3], counts[4] + counts[5]])
    deep = (alt + ref).min(axis=0) >= _MIN_DEPTH
    alt, depth = alt[:, deep], (alt + ref)[:, deep]
    vaf, pooled = alt / depth, alt.sum(axis=0) / depth.sum(axis=0)
    differ = (vaf[0] - vaf[1]) ** 2 > 3**2 * pooled * (1 - pooled) * (1 / depth).sum(axis=0)
    carries, balanced = (alt >= 4) & (vaf >= 0.1), abs(vaf - 0.5) <= 0.15
    tally = Counter(homozygous=int((vaf[0] >= 0.95).sum()), regained=int(((vaf[0] >= 0.95) & (vaf[1] < 0.75)).sum()))
    if tally["regained"]:
        tally[f"{_REGAINED_ON}{sites['chrom'].iloc[0]}"] = tally["regained"]
    tally["made_homozygous"] = int((balanced[0] & (vaf[1] >= 0.95)).sum())
    for own, other, name in ((0, 1, "normal"), (1, 0, "tumor")):
        tally[f"{name}_carries"] = int(carries[own].sum())
        tally[f"{name}_alone"] = int((carries[own] & (vaf[other] < 0.02) & differ).sum())
        tally[f"{name}_skewed"] = int((balanced[other] & ~balanced[own] & (vaf[own] >= 0.02) & differ).sum())
    return tally


def check_reference(tally: Counter[str], reference: object, *, final: bool = False) -> None:
    """Raise if the bases counted so far do not fit the reference."""
    remedy = "Give the reference, of the same genome build, that the reads were aligned to."
    if tally["bases"] >= (100 if final else 20_000) and tally["mismatches"] > 0.25 * tally["bases"]:
        share = tally["mismatches"] / tally["bases"]
        raise InputError(f"{share:.0%} of the aligned bases differ from {reference}. {remedy}")
    if final and tally["unknown_bases"] > 9 * tally["bases"]:
        raise InputError(f"{reference} is N where most of the reads lie. {remedy}")
    if final and not tally["bases"]:
        raise InputError(
            "No usable read lies on the reference or the targets. Reads are left out if they are unmapped, "
            f"duplicates, of low mapping quality, or paired but not flagged as a proper pair. {remedy}"
        )


def describe_mismatch(tally: Counter[str]) -> str | None:
    """Say why the samples seem to be swapped or from two people, or return None if they seem to be a pair.

    A tumour keeps its normal's homozygous alleles, and gains variants and allelic imbalance of its own. Two people
    each carry many variants that the other lacks, on every chromosome.
    """
    normal_alone, tumor_alone = tally["normal_alone"], tally["tumor_alone"]
    normal_skewed, tumor_skewed = tally["normal_skewed"], tally["tumor_skewed"]
    # Loss of heterozygosity in a pure tumour hides a variant as often as it makes one homozygous.
    if _outnumbers(normal_alone - tumor_skewed, tumor_alone + tumor_skewed) or (
        _outnumbers(normal_skewed, tumor_skewed) and normal_skewed > 0.03 * tally["tumor_carries"]
    ):
        return (
            f"The tumour and the normal seem to be swapped: the normal has {normal_alone} variants of its own and "
            f"{normal_skewed} sites out of allelic balance, the tumour {tumor_alone} and {tumor_skewed}."
        )
    lost = normal_alone - 2 * tally["made_homozygous"] > 0.1 * tally["normal_carries"]
    gained = tumor_alone >= max(10, 0.15 * tally["tumor_carries"])
    # Where the normal has lost an allele, the tumour seems to regain one. Unless the normal also has variants that
    # the tumour's losses cannot explain, a few chromosomes are therefore no evidence.
    regained = sorted((count for key, count in tally.items() if key.startswith(_REGAINED_ON)), reverse=True)
    if normal_alone - tally["made_homozygous"] <= 0.1 * tally["normal_carries"]:
        regained = regained[_MOST_LOST_IN_A_NORMAL:]
    if (lost and gained) or sum(regained) >= max(5, 0.05 * tally["homozygous"]):
        return (
            f"The tumour and the normal seem to come from different people: {tumor_alone} of the tumour's "
            f"{tally['tumor_carries']} variants are absent from the normal, and {normal_alone} of the normal's "
            f"{tally['normal_carries']} from the tumour."
        )
    return None


def _outnumbers(many: int, few: int) -> bool:
    """Tell whether one count is at least four times another, and beyond chance."""
    return many >= 4 * few and many - few >= 2.8 * math.sqrt(max(many + few, 1))
