"""The copy number at each mutation, from allele-specific or total segments, or assumed where there are none."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from omics.clonality.prevalence.genotypes import DEFAULT_ERROR_RATE, GRID, log_likelihoods
from omics.clonality.prevalence.mixture import fit_clones, mutation_estimates
from omics.core.builds import BUILDS

Columns = Mapping[str, np.ndarray]
SEGMENT_VALUES = ("log2_ratio", "total_cn", "major_cn", "minor_cn", "normal_cn")
NOISE = 0.2
"""The log ratio up to which a segment counts as unchanged."""
_MOST_COPIES = 20
_LOWEST_PURITY = 0.05


def site_columns(
    mutations: pd.DataFrame, segments: pd.DataFrame | None, male: pd.Series | bool = False
) -> dict[str, np.ndarray]:
    """Return each mutation's read counts and `SEGMENT_VALUES`. Copy numbers in the mutation table come first."""
    by = (
        ["patient", "chrom"] if segments is not None and "patient" in segments and "patient" in mutations else ["chrom"]
    )
    values = _segment_values(mutations, segments, by)
    values.update(mutations.reindex(columns=["major_cn", "minor_cn"]).dropna())
    haploid = (mutations["chrom"] == "Y") | ((mutations["chrom"] == "X") & male)
    values["normal_cn"] = values["normal_cn"].where(values["normal_cn"] > 0, 2.0 - haploid)
    values[["ref_counts", "alt_counts"]] = mutations[["ref_counts", "alt_counts"]]
    return {name: column.to_numpy(float) for name, column in values.items()}


def _segment_values(mutations: pd.DataFrame, segments: pd.DataFrame | None, by: list[str]) -> pd.DataFrame:
    """Return the `SEGMENT_VALUES` of the segment that holds each mutation, among those that agree on ``by``."""
    if segments is None:
        return pd.DataFrame(np.nan, index=mutations.index, columns=SEGMENT_VALUES)
    sites = mutations[[*by, "pos"]].assign(row=np.arange(len(mutations))).dropna()
    kinds = dict.fromkeys(by, object)
    spans = segments.reindex(columns=[*by, "start", "end", *SEGMENT_VALUES]).astype(kinds | {"start": float})
    sites = sites.astype(kinds | {"pos": float}).sort_values("pos")
    found = pd.merge_asof(sites, spans.sort_values("start"), left_on="pos", right_on="start", by=by)
    found = found[found["pos"] <= found["end"]].set_index("row")[list(SEGMENT_VALUES)].astype(float)
    return found.reindex(range(len(mutations))).set_axis(mutations.index)


def possible_builds(table: pd.DataFrame) -> set[str]:
    """Return the genome builds that calls or segments state, or else those whose chromosomes are long enough."""
    if stated := {build for build in table["build"].unique() if pd.notna(build)}:
        return stated
    last = table["end" if "end" in table else "pos"].groupby(table["chrom"]).max().dropna()
    return {name for name, build in BUILDS.items() if all(at <= build.lengths.get(c, at) for c, at in last.items())}


def matching_segments(mutations: pd.DataFrame, segments: pd.DataFrame | None) -> tuple[pd.DataFrame | None, list[str]]:
    """Return the segments, unless they are on another genome build than the mutations, and a note if so or in doubt."""
    if segments is None:
        return None, []
    ours, theirs = possible_builds(mutations), possible_builds(segments)
    mixed = any(table["build"].nunique() > 1 for table in (mutations, segments))
    if mixed or (ours and theirs and ours.isdisjoint(theirs)):
        builds = f"{', '.join(sorted(theirs))} and the mutations on {', '.join(sorted(ours))}"
        return None, [f"the segments were not used, as they are on {builds}."]
    if len(ours) != 1 or len(theirs) != 1:
        doubtful = " or the ".join(name for name, b in (("mutations", ours), ("segments", theirs)) if len(b) != 1)
        return segments, [f"the genome build of the {doubtful} is not known, so the two are taken to agree."]
    return segments, []


def copy_number_source(sites: Columns) -> str:
    """Say what is known of one tumour's copy number: "allele-specific", "total" or "assumed"."""
    if np.isfinite(sites["major_cn"]).any():
        return "allele-specific"
    return "total" if np.isfinite(sites["total_cn"]).any() or np.isfinite(sites["log2_ratio"]).any() else "assumed"


def copies_of_ratio(log_ratio: np.ndarray, purity: np.ndarray | float, ploidy: np.ndarray | float) -> np.ndarray:
    """Return the whole number of copies in the tumour's cells that gives this log2 ratio."""
    normal = 2 * (1 - purity)
    return np.round((2 ** np.minimum(log_ratio, 10) * (purity * ploidy + normal) - normal) / purity)


def copy_states(sites: Columns, purity: float, ploidy: float) -> dict[str, np.ndarray]:
    """Complete ``major_cn`` and ``minor_cn`` from the `SEGMENT_VALUES` of one tumour's mutations.

    A log ratio gives the total, with the purity and ploidy. A total is split as evenly as it can be, unless the
    variant reads could only come from more copies than that. With neither, the tumour has the normal copies.
    """
    normal = sites["normal_cn"]
    # Platforms differ on whether one normal copy has the log ratio 0 or -1, so it is not used there.
    inferred = np.where(normal == 2, copies_of_ratio(sites["log2_ratio"], purity, ploidy if ploidy > 0 else 2), np.nan)
    total = np.where(np.isnan(sites["total_cn"]), inferred, sites["total_cn"])
    total = np.clip(np.where(np.isnan(total), normal, total), 1, _MOST_COPIES)  # A mutated site has a copy.
    fraction = sites["alt_counts"] / (sites["ref_counts"] + sites["alt_counts"])
    needed = np.round(fraction * (purity * total + (1 - purity) * normal) / purity)
    major = np.clip(needed, np.ceil(total / 2), total)
    known = sites["major_cn"] > 0
    return {
        "major_cn": np.where(known, np.minimum(sites["major_cn"], _MOST_COPIES), major),
        "minor_cn": np.where(known, np.minimum(sites["minor_cn"], _MOST_COPIES), total - major),
    }


def fit_tumour(sites: Columns, purity: float, ploidy: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean prevalence, its standard deviation and the clone of each of one tumour's `site_columns`."""
    constant = np.ones(len(sites["alt_counts"]))
    counts = {**sites, **copy_states(sites, purity, ploidy), "tumour_content": purity * constant}
    log_likelihood = log_likelihoods(counts | {"error_rate": DEFAULT_ERROR_RATE * constant})[:, None]
    clones = fit_clones(log_likelihood)
    estimates = mutation_estimates(log_likelihood, clones)
    return estimates.mean[:, 0], estimates.std[:, 0], clones.labels


def founder_prevalence(prevalence: np.ndarray, clone: np.ndarray, *, share: float = 0.1) -> float:
    """Return the prevalence of one tumour's founder: its most prevalent clone.

    Unless ``share`` is 0, the top clones are passed over until they hold that share of the mutations, and three: a
    few mutations with missed copy number changes would otherwise set the scale.
    """
    _, first, sizes = np.unique(np.sort(clone), return_index=True, return_counts=True)
    medians = prevalence[np.lexsort((prevalence, clone))][first + sizes // 2]
    order = np.argsort(-medians)
    needed = min(max(3, len(clone) * share), (len(clone) + 1) // 2) if share else 1
    return max(float(medians[order][np.argmax(np.cumsum(sizes[order]) >= needed)]), GRID[1])


def estimate_purity(sites: Columns) -> float:
    """Estimate purity as twice the founder clone's allele fraction, where copy number looks unchanged."""
    changed = (np.abs(sites["log2_ratio"]) > NOISE) | (sites["major_cn"] > 1) | (np.abs(sites["total_cn"] - 2) > 0)
    plain = ~changed & (sites["normal_cn"] == 2)
    rows = plain if plain.sum() >= 5 else np.ones(len(plain), bool)
    one = np.ones(rows.sum())
    counts = {name: sites[name][rows] for name in ("ref_counts", "alt_counts", "normal_cn")}
    counts |= {"major_cn": one, "minor_cn": counts["normal_cn"] - 1}
    counts |= {"tumour_content": one, "error_rate": DEFAULT_ERROR_RATE * one}
    clones = fit_clones(log_likelihoods(counts)[:, None])
    founder = founder_prevalence(clones.prevalence[clones.labels, 0], clones.labels, share=0.25)
    return max(round(founder, 3), _LOWEST_PURITY)
