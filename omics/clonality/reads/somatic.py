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
    "mapping": "Half of the reads at the site, or most of the variant's, are poorly mapped",
    "read_position": "The variant lies at the ends of its reads, unlike the reference's base",
    "clustered": "The variant's reads share two more changes nearby that the normal lacks",
    "panel_of_normals": "The panel of normals lists the variant",
    "common_variant": "The variant is common in the population",
}
ARTEFACTS = ("mapping", "read_position", "clustered")
# What a variant that the published rules accept can still fail.
ADDED_RULES = ("few_reads", "strand_bias", *ARTEFACTS)
_MIN_NORMAL_REFERENCE_READS = 3
_FAINT = 0.08
# A person has some thousand times as many inherited variants as a tumour has somatic ones.
_ODDS_AGAINST_INHERITED = 1e4
_P_DESPITE_NORMAL = 0.01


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
    artefact_filters
        Whether to drop calls for `ARTEFACTS`. Only the built-in engine sees the reads that this takes.
    join_adjacent
        Whether adjacent substitutions on the same reads become one call, with the built-in engine.
    tumor_in_normal
        The largest ratio of a variant's frequency in the normal to that in the tumour which stray tumour cells
        explain. It judges variants with 2 or more reads in the normal; at 0, ``max_normal_frequency`` does.
    max_population_frequency
        The allele frequency above which a call is dropped, if a population's frequencies are given.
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
    artefact_filters: bool = True
    join_adjacent: bool = True
    tumor_in_normal: float = 0.15
    max_population_frequency: float = 0.001

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            low, high = (
                (0, 1)
                if name.endswith(("frequency", "_p", "_in_normal"))
                else (0, 255 if "quality" in name else np.inf)
            )
            low = 13 if name == "min_base_quality" else low  # samtools shows no base below that.
            if not low <= value <= high:
                raise InputError(f"`{name}` is {value}. It must lie between {low} and {high}.")

    @classmethod
    def preset(cls, name: str = "default", **changes: float) -> Self:
        """Return the settings called ``default`` or ``paper``, with any changes.

        A lower ``min_tumor_frequency`` takes ``min_variant_frequency`` down with it, or it would find nothing more.
        A ``max_normal_frequency`` holds for every call, unless ``tumor_in_normal`` is given too.
        """
        paper: dict[str, Any] = {
            "min_mapping_quality": 1,
            "min_normal_depth": 3,
            "min_tumor_depth": 3,
            "min_tumor_frequency": 0.08,
            "min_alt_reads": 2,
            "min_faint_alt_reads": 2,
            "strand_filter": False,
            "artefact_filters": False,
            "join_adjacent": False,
            "tumor_in_normal": 0,
        }
        check_preset(name)
        implied = {"min_variant_frequency": min(cls.min_variant_frequency, changes.get("min_tumor_frequency", 1))}
        implied |= {"tumor_in_normal": 0} if "max_normal_frequency" in changes else {}
        values: dict[str, Any] = (paper if name == "paper" else {}) | implied | changes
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
    # The published filter reads frequencies that were printed to a hundredth of a percent.
    in_normal = normal_vaf.round(4) > settings.max_normal_frequency
    stray = (settings.tumor_in_normal * vaf).clip(1e-6, 0.5)  # What tumour cells could leave in the normal.
    odds = normal_alt * np.log(2 * stray) + normal_ref * np.log(2 - 2 * stray)  # Against a heterozygous normal.
    not_inherited = (odds >= np.log(_ODDS_AGAINST_INHERITED)) & (settings.tumor_in_normal > 0)
    germline &= ~not_inherited
    p_value, biased = np.ones(len(sites)), np.zeros(len(sites), bool)
    p_value[~germline] = fisher_tail(*np.array([alt, ref, normal_alt, normal_ref])[:, ~germline])
    if settings.tumor_in_normal:
        expected = stray * (normal_ref + normal_alt)
        explained = not_inherited & (normal_alt <= expected + 2 * np.sqrt(expected)) & (p_value <= _P_DESPITE_NORMAL)
        in_normal = np.where(normal_alt >= MIN_VARIANT_READS, ~explained, in_normal)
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
        "in_normal": in_normal,
        "low_frequency": vaf.round(4) < settings.min_tumor_frequency,
        "not_significant": (p_value > settings.confident_p) | ((p_value > settings.somatic_p) & (normal_alt > 0)),
        "few_reads": (alt < settings.min_alt_reads) | ((vaf < _FAINT) & (alt < settings.min_faint_alt_reads)),
        "strand_bias": biased,
        **{name: sites[name].to_numpy(bool) for name in ARTEFACTS if settings.artefact_filters},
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
        joins_next=sites["joins_next"].astype(bool) if settings.join_adjacent else False,
    )


def join_adjacent(calls: pd.DataFrame) -> pd.DataFrame:
    """Make one call of adjacent substitutions that share their reads. It has the counts of the least supported."""
    is_snv = calls["ref"].map(len) + calls["alt"].map(len) == 2
    follows = (calls["chrom"] == calls["chrom"].shift()) & (calls["pos"].diff() == 1) & is_snv
    follows &= (is_snv & calls.get("joins_next", False)).shift(fill_value=False)
    if follows.any():
        runs = calls.groupby((~follows).cumsum())
        whole = runs.agg({"pos": "first", "ref": "sum", "alt": "sum"})
        calls = calls.loc[runs["alt_counts"].idxmin()].assign(**{name: whole[name].to_numpy() for name in whole})
    return calls.reset_index(drop=True)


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
