"""Allele-specific copy number, purity and ploidy, from a profile of depth ratios and allele counts."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from omics.clonality.copy_number.genome import Genome, number_arms
from omics.clonality.copy_number.purity_model import (
    FREQUENCIES,
    RATIO_TOLERANCES,
    Evidence,
    best_states,
    frequency_evidence,
    frequency_log_likelihood,
    score_grid,
)
from omics.clonality.copy_number.segmentation import correct_gc, segment
from omics.clonality.copy_number.seqz import BIN

SEGMENT_COLUMNS = [
    "chrom",
    "start",
    "end",
    "major_cn",
    "minor_cn",
    "total_cn",
    "normal_cn",
    "depth_ratio",
    "baf",
    "hets",
]
LOWEST_PURITY = 0.1
_PURITIES = np.arange(100 * LOWEST_PURITY, 101) / 100
_PLOIDIES = np.geomspace(1, 7, 160)
_MIN_HETS, _MIN_HETS_A_SEGMENT = 50, 3
_MOST_SEGMENTS_FITTED = 300
_INDEPENDENT_SEGMENTS = 40  # About one a chromosome arm.
_MIN_ALTERED = 0.02
_AMBIGUOUS = 0.1
_SHARED_ERROR = 0.02  # In purity, from biases that all segments share and that more reads would not average out.
_FLAT = "Almost no copy number change shifts the alleles' balance. There is none, or there are few tumour cells."


@dataclass(frozen=True)
class CopyNumber:
    """A tumour's copy number, whichever engine estimated it.

    Attributes
    ----------
    status
        ``fitted``; ``ambiguous`` if another solution is nearly as likely; or ``not_fitted``, with no segments, and
        purity and ploidy NaN. ``note`` gives the reason.
    ploidy
        The mean copy number of the tumour cells, weighted by length.
    purity_interval
        The 95% interval within the best solution. The built-in engine widens it for errors of its model.
    segments
        `SEGMENT_COLUMNS`, with positions from 1 and both ends included.
    alternatives
        The purity, ploidy and probability of each solution, the best first.
    ratios, measured, surface, peaks
        What the built-in engine saw, for figures, even if the fit failed: each row's corrected depth ratio; the
        segments before they got a state; the log likelihood by purity and ploidy; and the solutions' places on it.
    """

    status: Literal["fitted", "ambiguous", "not_fitted"]
    note: str = ""
    purity: float = np.nan
    ploidy: float = np.nan
    purity_interval: tuple[float, float] = (np.nan, np.nan)
    segments: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=SEGMENT_COLUMNS))
    alternatives: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["purity", "ploidy", "probability"])
    )
    ratios: np.ndarray | None = None
    measured: pd.DataFrame | None = None
    surface: pd.DataFrame | None = None
    peaks: pd.DataFrame | None = None

    @classmethod
    def from_solutions(
        cls, alternatives: pd.DataFrame, segments: pd.DataFrame, interval: tuple[float, float]
    ) -> "CopyNumber":
        """Make the result for the first of some solutions, unless its segments give no hold on purity."""
        length = (segments["end"] - segments["start"]) * (segments["normal_cn"] == 2)
        states = length.groupby([segments["major_cn"], segments["minor_cn"]]).sum()
        purity, ploidy = alternatives[["purity", "ploidy"]].iloc[0]
        if states.max() > (1 - _MIN_ALTERED) * states.sum():
            return cls("not_fitted", _FLAT)
        if purity <= LOWEST_PURITY:
            return cls("not_fitted", f"The best fit lies at the lowest purity that can be measured, {LOWEST_PURITY}.")
        rival = alternatives.iloc[1:][alternatives["probability"].iloc[1:] > _AMBIGUOUS].head(1)
        note = "".join(
            f"Purity {r.purity:.2f} with ploidy {r.ploidy:.1f} fits nearly as well." for r in rival.itertuples()
        )
        return cls("ambiguous" if note else "fitted", note, purity, ploidy, interval, segments, alternatives)


def too_small(genome: Genome) -> CopyNumber | None:
    """Return the result for a profile with too few sites to fit, or None if it has enough."""
    hets = int((genome.profile["reads"] > 0).sum())
    if hets >= _MIN_HETS:
        return None
    return CopyNumber("not_fitted", f"There are {hets} heterozygous sites, and a fit needs at least {_MIN_HETS}.")


def fit_copy_number(
    genome: Genome, *, preset: str = "default", purity: float | None = None, ploidy: float | None = None
) -> CopyNumber:
    """Estimate purity, ploidy and allele-specific segments.

    Parameters
    ----------
    genome
        A profile, as `survey_genome` returns it.
    preset
        With ``paper``, ploidy is Sequenza's: the copy number at the mean depth ratio of the measured positions.
    purity, ploidy
        Choose the solution nearest to these in place of the most likely one.

    Returns
    -------
    CopyNumber
        Its ``status`` says whether the purity could be measured.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import call_somatic, simulate_genome, simulate_pair, survey_genome
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=3, targets=30, spacing=2000)
    >>> pair = simulate_pair(genome, folder, purity=0.7, copy_number=[(1, 1), (1, 0), (2, 1)] * 2)
    >>> fit = fit_copy_number(survey_genome(call_somatic(pair.normal, pair.tumor, genome.reference).profile))
    >>> print(f"{fit.purity:.1f}")
    0.7
    """
    if unfitted := too_small(genome):
        return unfitted
    arm = number_arms(genome)
    ratios = correct_gc(genome.profile, arm)
    table, evidence = _measure_segments(genome.profile, arm, ratios)
    length, informative = table["length"].to_numpy(), table[table["hets"] >= _MIN_HETS_A_SEGMENT]
    fitted = informative.nlargest(_MOST_SEGMENTS_FITTED, "length").index.to_numpy()
    flat = CopyNumber("not_fitted", _FLAT, ratios=ratios, measured=table.rename(columns={"ratio": "depth_ratio"}))
    if not len(fitted):
        return flat
    # The gap around a centromere, or many markers in one gene, must not let a few doubtful sites outweigh an arm.
    span, markers = (table["last"] - table["first"] + 1).to_numpy()[fitted], table["markers"].to_numpy()[fitted]
    support = np.minimum(span / span.sum(), markers / markers.sum())
    evidence, scores = _score_with_best_drift(evidence, fitted, support)
    peaks = _find_solutions(scores)
    chosen, result = 0, flat
    if _is_altered(evidence[fitted], support):
        states = [best_states(evidence, row.purity, row.ploidy) for row in peaks.itertuples()]
        diploid = length * (evidence.normal_cn == 2)
        mean_copies = [np.average(major + minor, weights=diploid) for major, minor, _ in states]
        solutions = peaks if preset == "paper" else peaks.assign(ploidy=mean_copies)
        chosen = _nearest_solution(solutions, purity, ploidy)
        result = _describe(_put_first(solutions, chosen).round(3), table, *states[chosen])
    surface = pd.DataFrame(scores, _PURITIES, _PLOIDIES)
    return replace(result, ratios=ratios, measured=flat.measured, surface=surface, peaks=_put_first(peaks, chosen))


def _score_with_best_drift(evidence: Evidence, fitted: np.ndarray, share: np.ndarray) -> tuple[Evidence, np.ndarray]:
    """Widen the depth ratios' errors while that fits better. Otherwise drift passes for changes at a low purity."""
    weights, best = share / share.sum() * min(_INDEPENDENT_SEGMENTS, len(fitted)), (evidence, np.array(-np.inf))
    for widened in map(evidence.drifting, RATIO_TOLERANCES):
        scores = score_grid(widened[fitted], weights, _PURITIES, _PLOIDIES)
        if scores.max() <= best[1].max():
            break
        best = widened, scores
    return best


def _put_first(table: pd.DataFrame, row: int) -> pd.DataFrame:
    return pd.concat([table.loc[[row]], table.drop(row)], ignore_index=True)


def _describe(
    solutions: pd.DataFrame, table: pd.DataFrame, major: np.ndarray, minor: np.ndarray, fits: np.ndarray
) -> CopyNumber:
    """Make the result for the first solution, from the segments' states under it."""
    if np.average(fits, weights=table["length"]) < 0.5:
        return CopyNumber("not_fitted", "The solution explains under half of the genome. The data may be too noisy.")
    interval = solutions.pop("low")[0], solutions.pop("high")[0]
    return CopyNumber.from_solutions(solutions, _join_equal(table.assign(major_cn=major, minor_cn=minor)), interval)


def _measure_segments(profile: pd.DataFrame, arm: np.ndarray, ratios: np.ndarray) -> tuple[pd.DataFrame, Evidence]:
    table, of_row = segment(profile, arm, ratios)
    het = profile["reads"].to_numpy() > 0
    minor, reads = (profile[name].to_numpy()[het] for name in ("minor_reads", "reads"))
    likelihood = frequency_log_likelihood(of_row[het], minor, reads, len(table))
    table = table.assign(
        normal_cn=profile["normal_cn"].groupby(of_row).first(),
        baf=np.where(table["hets"] > 0, FREQUENCIES[likelihood.argmax(axis=1)], np.nan),
        **_fill_gaps(table),
    )
    table["length"] = (table["end"] - table["start"] + 1).astype(float)
    ratio, error, length, normal_cn = (
        table[name].to_numpy() for name in ("ratio", "ratio_error", "length", "normal_cn")
    )
    return table, Evidence(ratio, error, frequency_evidence(likelihood, ratio, length), normal_cn)


def _nearest_solution(solutions: pd.DataFrame, purity: float | None, ploidy: float | None) -> int:
    """Return the row whose values differ least, in proportion, from those that are given: the first if none is."""
    wanted = pd.Series({"purity": purity, "ploidy": ploidy}, dtype=float)
    return int(np.log(solutions[wanted.index] / wanted).abs().sum(axis=1).argmin())


def _fill_gaps(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Return starts and ends that meet halfway between segments, so that every mutation lies in one."""
    by_chrom = table.groupby("chrom", sort=False)
    end = ((table["last"] + by_chrom["first"].shift(-1)) // 2).fillna(table["last"] + BIN)
    start = (end.groupby(table["chrom"]).shift() + 1).fillna((table["first"] - BIN).clip(lower=1))
    return {"start": start.astype(int), "end": end.astype(int)}


def _is_altered(evidence: Evidence, length: np.ndarray) -> bool:
    """Tell whether enough of the genome departs from its commonest allele frequency.

    Depth alone would not do: it drifts along the genome even in normal tissue.
    """
    relative = np.log(evidence.frequency / evidence.frequency.max(axis=1, keepdims=True))
    departs = relative[:, (length @ relative).argmax()] < -4.5
    return bool(np.average(departs, weights=length) >= _MIN_ALTERED)


def _find_solutions(scores: np.ndarray) -> pd.DataFrame:
    """Return the peaks along ploidy, the likeliest first, each with the probability and purity interval of its hill."""
    posterior = np.exp(scores - scores.max())
    ridge = np.log(posterior.sum(axis=0) + 1e-300)
    ridge = np.convolve(np.pad(ridge, 2, "edge"), [1, 2, 3, 2, 1], "valid")
    valleys = 1 + np.flatnonzero((ridge[1:-1] < ridge[:-2]) & (ridge[1:-1] <= ridge[2:]))
    rows = []
    for columns in np.split(np.arange(len(_PLOIDIES)), valleys):
        hill = posterior[:, columns]
        row, column = np.unravel_index(hill.argmax(), hill.shape)
        low, high = _PURITIES[np.searchsorted(hill.sum(axis=1).cumsum(), hill.sum() * np.array([0.025, 0.975]))]
        interval = low - _SHARED_ERROR, min(high + _SHARED_ERROR, 1)
        rows.append((_PURITIES[row], _PLOIDIES[columns[column]], hill.sum() / posterior.sum(), *interval))
    table = pd.DataFrame(rows, columns=["purity", "ploidy", "probability", "low", "high"])
    return table.nlargest(5, "probability").reset_index(drop=True)


def _join_equal(table: pd.DataFrame) -> pd.DataFrame:
    """Join neighbouring segments that have the same state."""
    state = table[["chrom", "major_cn", "minor_cn"]]
    table = table.assign(ratio=table["ratio"] * table["markers"], baf=table["baf"] * table["hets"])
    how = dict.fromkeys(["chrom", "start", "major_cn", "minor_cn", "normal_cn"], "first") | {"end": "last"}
    joined = table.groupby((state != state.shift()).any(axis=1).cumsum()).agg(
        how | dict.fromkeys(["ratio", "markers", "baf", "hets"], "sum")
    )
    joined = joined.assign(depth_ratio=joined["ratio"] / joined["markers"], baf=joined["baf"] / joined["hets"])
    joined["total_cn"] = joined["major_cn"] + joined["minor_cn"]
    return joined[SEGMENT_COLUMNS].round(3).reset_index(drop=True)
