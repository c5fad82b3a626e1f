"""Which variants are somatic: the rules of Koboldt et al. (Genome Research 2012), and stricter ones by default."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from omics.core.presets import check_preset
from omics.errors import InputError

MIN_VARIANT_READS = 2
HOMOZYGOUS = 0.75
PASS = "PASS"
# The counts at a site. The first four and ``total`` (all alleles) are the tumour's. Depths include the reads that
# have a deletion there, or a base of middling quality.
SITE_COUNTS = (
    *("ref_forward", "ref_reverse", "alt_forward", "alt_reverse", "normal_ref_counts", "normal_alt_counts"),
    *("total", "depth", "normal_depth"),
)
REASONS = {
    "unknown_reference": "The reference base is not A, C, G or T",
    "germline": "The normal has the variant too",
    "low_depth": "Too few reads in the normal or the tumour",
    "in_normal": "Too large a share of the normal's reads show the variant",
    "low_frequency": "Too small a share of the tumour's reads show the variant",
    "not_significant": "Fisher's test does not tell the tumour from the normal",
    "few_reads": "Too few of the tumour's reads show the variant",
    "strand_bias": "The variant's reads lie on one strand, unlike the reference's",
}
# Variants that fail only for these reasons are listed; the rest are far more numerous, and only counted.
NEAR_MISSES = ("few_reads", "strand_bias")
_MIN_NORMAL_REFERENCE_READS = 3
_FAINT = 0.08


@dataclass(frozen=True)
class CallSettings:
    """Thresholds of the somatic caller, for either engine. `preset` gives the paper's.

    Attributes
    ----------
    min_variant_frequency
        The share of a sample's reads from which it holds a variant.
    min_tumor_frequency, max_normal_frequency
        The variant's share of the reads in a high-confidence call.
    somatic_p, confident_p
        The largest p-value of a call, and of a call with no variant read in the normal.
    min_alt_reads, min_faint_alt_reads
        The variant's least number of reads in the tumour, and that of one with under 8% of the reads.
    strand_filter
        Whether to drop calls with over 90% of their reads on one strand, if Fisher's test against the reference
        reads gives p < 0.05.
    """

    min_mapping_quality: int = 20
    min_base_quality: int = 15
    min_normal_depth: int = 8
    min_tumor_depth: int = 6
    min_variant_frequency: float = 0.05
    min_tumor_frequency: float = 0.05
    max_normal_frequency: float = 0.05
    somatic_p: float = 0.05
    confident_p: float = 0.07
    min_alt_reads: int = 4
    min_faint_alt_reads: int = 10
    strand_filter: bool = True

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            low, high = (0, 1) if name.endswith(("frequency", "_p")) else (0, 255 if "quality" in name else np.inf)
            low = 13 if name == "min_base_quality" else low  # samtools shows no base below that.
            if not low <= value <= high:
                raise InputError(f"{name} is {value}. It must lie between {low} and {high}.")

    @classmethod
    def preset(cls, name: str = "default", **changes: float) -> Self:
        """Return the settings called ``default`` or ``paper``, with any changes.

        A lower ``min_tumor_frequency`` takes ``min_variant_frequency`` down with it, or it would find nothing more.
        """
        paper: dict[str, Any] = {
            "min_mapping_quality": 1,
            "min_normal_depth": 3,
            "min_tumor_depth": 3,
            "min_tumor_frequency": 0.08,
            "min_alt_reads": 2,
            "min_faint_alt_reads": 2,
            "strand_filter": False,
        }
        check_preset(name)
        lowest = {"min_variant_frequency": min(cls.min_variant_frequency, changes.get("min_tumor_frequency", 1))}
        values: dict[str, Any] = (paper if name == "paper" else {}) | lowest | changes
        return cls(**values)

    def is_variant(self, reads: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Tell whether so many reads of a total make a variant."""
        return (reads >= MIN_VARIANT_READS) & (reads / np.maximum(total, 1) >= self.min_variant_frequency)


def judge_sites(sites: pd.DataFrame, settings: CallSettings) -> pd.DataFrame:
    """Return the sites where the tumour has a variant, with ``filter``: `PASS`, or the first of `REASONS` to apply."""
    sites = sites[
        settings.is_variant((sites["alt_forward"] + sites["alt_reverse"]).to_numpy(), sites["total"].to_numpy())
    ]
    counts = sites[list(SITE_COUNTS)].to_numpy(np.int64).T
    ref_forward, ref_reverse, alt_forward, alt_reverse, normal_ref, normal_alt, _, depth, normal_depth = counts
    ref, alt = ref_forward + ref_reverse, alt_forward + alt_reverse
    vaf, normal_vaf = alt / (ref + alt), normal_alt / np.maximum(normal_ref + normal_alt, 1)
    germline = settings.is_variant(normal_alt, normal_ref + normal_alt)
    # A normal exactly at the threshold is overruled by a heterozygous tumour that differs from it widely.
    germline &= ~((normal_vaf == settings.min_variant_frequency) & (vaf - normal_vaf >= 0.3) & (vaf < HOMOZYGOUS))
    p_value, biased = np.ones(len(sites)), np.zeros(len(sites), bool)
    p_value[~germline] = fisher_tail(*np.array([alt, ref, normal_alt, normal_ref])[:, ~germline])
    if settings.strand_filter:
        by_strand = np.where(alt_forward > alt_reverse, counts[[2, 3, 0, 1]], counts[[3, 2, 1, 0]])
        one_sided = ~germline & (by_strand[0] > 0.9 * alt)
        biased[one_sided] = fisher_tail(*by_strand[:, one_sided]) < 0.05
    failed = {
        "unknown_reference": np.array([bases[0] not in "ACGT" for bases in sites["ref"]], bool),
        "germline": germline,
        "low_depth": (normal_depth < settings.min_normal_depth)
        | (depth < settings.min_tumor_depth)
        | (normal_ref < _MIN_NORMAL_REFERENCE_READS),
        # The published filter reads frequencies that were printed to a hundredth of a percent.
        "in_normal": normal_vaf.round(4) > settings.max_normal_frequency,
        "low_frequency": vaf.round(4) < settings.min_tumor_frequency,
        "not_significant": (p_value > settings.confident_p) | ((p_value > settings.somatic_p) & (normal_alt > 0)),
        "few_reads": (alt < settings.min_alt_reads) | ((vaf < _FAINT) & (alt < settings.min_faint_alt_reads)),
        "strand_bias": biased,
    }
    return sites[["chrom", "pos", "ref", "alt"]].assign(
        ref_counts=ref,
        alt_counts=alt,
        vaf=vaf.round(4),
        normal_ref_counts=normal_ref,
        normal_alt_counts=normal_alt,
        ref_forward=ref_forward,
        alt_forward=alt_forward,
        p_value=p_value,
        filter=np.select(list(failed.values()), list(failed), PASS),
    )


def fisher_tail(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Return Fisher's exact p-value, for each table ``[[a, b], [c, d]]``, that ``a`` is as large or larger."""
    total = a + b + c + d
    log_factorial = np.append(0, np.log(np.arange(1, total.max(initial=0) + 1)).cumsum())
    margins = log_factorial[[a + b, c + d, a + c, b + d]].sum(axis=0) - log_factorial[total]
    steps, p_value = np.minimum(b, c), np.zeros(len(a))
    rows = np.arange(len(a))
    for step in range(steps.max(initial=-1) + 1):
        rows = rows[steps[rows] >= step]
        cells = log_factorial[[a[rows] + step, b[rows] - step, c[rows] - step, d[rows] + step]]
        p_value[rows] += np.exp(margins[rows] - cells.sum(axis=0))
    return p_value.clip(max=1)
