"""Whether subtypes return when the patients are resampled, and whether they are clusters or cuts in a continuum."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from omics.core.cohort import Cohort
from omics.core.display import Displayed
from omics.core.progress import track
from omics.errors import InputError
from omics.subtyping.features import JointFeatures
from omics.subtyping.kmeans import NoSplitError, costs, refine, smallest_allowed, split
from omics.subtyping.programs import closest_programs, correlations
from omics.subtyping.spaces import learn_programs
from omics.subtyping.subtyper import Subtyper
from omics.subtyping.tables import Layers, as_cohort

SUBSAMPLE = 0.8
MAX_RESAMPLES = 1000
MAX_PATIENTS = 20_000
"""The consensus matrix has a cell for each pair of patients."""
STABLE_AGREEMENT = 0.6
"""The mean adjusted Rand index across subsamples from which subtypes are called stable."""

_GAP_FOLDS = 5
_HALF_WINDOW = 0.2
_NOISE = "no layer holds more structure than noise would"
_ISOLATES = "splitting only isolates a few outliers"


@dataclass(frozen=True)
class Stability(Displayed):
    """How well subtypes survive refitting on random 80% of the patients.

    Attributes
    ----------
    agreements
        For each subsample, the adjusted Rand index of its subtypes against those of the whole cohort.
    consensus
        Patients by patients: of the subsamples that held both, the share that put them together.
    jaccard
        For each subtype, its mean Jaccard overlap with the closest subtype of a subsample.
    p_continuum
        Of the test for a gap between subtypes. A small value is evidence of separate clusters.
    problem
        Why the subtypes cannot be trusted, or None if they are stable.
    programs
        For each program, its mean correlation with the closest program of a subsample (``stability``), and the mean
        squared correlation of the two groups that each gives (``split_stability``), which is near their Rand index.
    """

    agreements: np.ndarray
    consensus: pd.DataFrame
    jaccard: pd.Series
    p_continuum: float
    problem: str | None
    programs: pd.DataFrame

    @property
    def stable(self) -> bool:
        """Whether the subtypes can be trusted to return in another sample of patients."""
        return self.problem is None


def measure_stability(subtyper: Subtyper, cohort: Layers, *, resamples: int = 20, seed: int = 0) -> Stability:
    """Refit every step on subsamples of the training cohort, with the same number of subtypes.

    Parameters
    ----------
    subtyper, cohort
        A fitted Subtyper and what it was fitted on. Chosen programs are replaced by the closest ones of a subsample.
    resamples, seed
        The number of random 80% of the patients, and their seed.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> measure_stability(Subtyper(method="pca").fit(cohort), cohort, resamples=2).stable
    True
    """
    labels, k, cohort = subtyper.labels_, subtyper.n_subtypes_, as_cohort(cohort)
    cohort = replace(cohort, layers={name: cohort.layers[name] for name in subtyper.features_.features})
    check_size(cohort, resamples)
    rng, rounds = np.random.default_rng(seed), []
    for _ in track(range(resamples if k > 1 or len(subtyper.program_scores_.columns) else 0), "Resampling patients"):
        kept = rng.permutation(labels.index.sort_values())[: round(SUBSAMPLE * len(labels))]
        rounds.append(_refit(subtyper, cohort.subset(np.sort(kept)), int(rng.integers(2**31))))
    programs = _program_stability(subtyper.program_scores_, [scores for _, scores in rounds])
    problem = (
        None if _has_signal(subtyper, cohort) else _NOISE + " once nuisances are set aside" * bool(subtyper.set_aside_)
    )
    if k == 1:
        return Stability(np.array([]), pd.DataFrame(), pd.Series(dtype=float), np.nan, problem or _ISOLATES, programs)
    refits = np.array([found.reindex(labels.index, fill_value=0) for found, _ in rounds])  # 0: left out.
    agreements = np.array([adjusted_rand_score(labels[refit > 0], refit[refit > 0]) for refit in refits])
    # Patients near a boundary may have crossed it since the first split, which had the smallest size allowed.
    if problem is None and labels.value_counts().min() < 0.8 * smallest_allowed(len(labels), k):
        problem = _ISOLATES
    if problem is None and agreements.mean() < STABLE_AGREEMENT:
        problem = "they change when the patients are resampled"
    core = subtyper.latent_.drop(subtyper.outliers_).sort_index().to_numpy() @ subtyper.consensus_.axes
    return Stability(
        agreements,
        pd.DataFrame(_together(refits), labels.index, labels.index),
        pd.concat([_jaccard(labels[refit > 0], refit[refit > 0]) for refit in refits], axis=1).mean(axis=1),
        gap_test(core, np.asarray(subtyper.consensus_.centres), rng),
        problem,
        programs,
    )


def _refit(subtyper: Subtyper, part: Cohort, seed: int) -> tuple[pd.Series, pd.DataFrame]:
    """Return a subsample's subtypes and programs. One without an allowed split counts as one that disagrees."""
    labels, scores, k = pd.Series(1, part.patients), pd.DataFrame(index=part.patients), subtyper.n_subtypes_
    with suppress(InputError):
        if k > 1 and not subtyper.programs:
            model = clone(subtyper).set_params(n_subtypes=k, random_state=seed).fit(part)
            return model.labels_, model.program_scores_
        _, _, inputs, weights = learn_programs(part, subtyper)
        scores = pd.DataFrame(inputs.values @ weights, inputs.patients)
        if subtyper.programs and not scores.empty:
            chosen = subtyper.program_scores_.iloc[:, np.unique(subtyper.programs) - 1]
            labels = pd.Series(
                split(scores[closest_programs(chosen, scores)["match"]].to_numpy(), k).labels + 1, scores.index
            )
    return labels, scores


def _program_stability(scores: pd.DataFrame, refits: list[pd.DataFrame]) -> pd.DataFrame:
    halves, totals = _halves(scores), pd.DataFrame(0.0, scores.columns, ["stability", "split_stability"])
    for refit in refits:
        if not refit.empty:
            closest = closest_programs(scores, refit)
            alike = np.diag(correlations(halves, _halves(refit)[closest["match"]])) ** 2
            totals += np.column_stack([closest["correlation"], alike])
    return (totals / len(refits)).rename_axis("program")


def _halves(scores: pd.DataFrame) -> pd.DataFrame:
    halves = pd.DataFrame(0, scores.index, scores.columns)
    for name, values in scores.items():
        with suppress(NoSplitError):
            halves[name] = split(values.to_numpy()[:, None], 2).labels
    return halves


def gap_test(points: np.ndarray, centres: np.ndarray, rng: np.random.Generator) -> float:
    """Return the p-value of a gap between some two groups, whose null is any single-peaked or flat gradient.

    On the line between two centres, a window in the middle must hold fewer patients than an equal window at each
    centre, which a single peak cannot give. Each patient is placed by centres that were refitted without them.
    """
    folds, k = rng.permutation(len(points)) % _GAP_FOLDS, len(centres)
    counts = np.zeros((k, k, 3))
    for fold in range(_GAP_FOLDS):
        own, held_out = refine(points, centres, (folds != fold).astype(float)), points[folds == fold]
        first, second = np.sort(np.argsort(costs(held_out, own), axis=0)[:2], axis=0)
        line = own[second] - own[first]
        along = ((held_out - own[first]) * line).sum(1) / np.square(line).sum(1).clip(1e-12)
        np.add.at(counts, (first, second), np.abs(along[:, None] - [0, 0.5, 1]) < _HALF_WINDOW)
    left, middle, right = counts[np.triu_indices(k, 1)].T
    p_values = binom.cdf(middle, middle + np.minimum(left, right), 0.5)
    return float(min(p_values.min() * len(p_values), 1))


def check_size(cohort: Cohort, resamples: int) -> None:
    """Refuse more patients or resamples than stability can be measured with."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"Stability takes 1 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    if (patients := max(map(len, cohort.layers.values()), default=0)) > MAX_PATIENTS:
        raise InputError(f"Stability takes {MAX_PATIENTS:,} patients at most, not {patients:,}. Use a random subset.")


def _has_signal(subtyper: Subtyper, cohort: Cohort) -> bool:
    if subtyper.has_signal_ is not None:
        return subtyper.has_signal_
    return JointFeatures.fit_scores(cohort, subtyper.max_features, None)[0].components.n_signals > 0


def _together(refits: np.ndarray) -> np.ndarray:
    drawn = (refits > 0).astype(np.float32)
    members = np.vstack([refits == group for group in range(1, refits.max() + 1)]).astype(np.float32)
    both = drawn.T @ drawn
    return np.divide(members.T @ members, both, out=np.full_like(both, np.nan), where=both > 0)


def _jaccard(labels: pd.Series, refit: np.ndarray) -> pd.Series:
    both = pd.crosstab(labels.to_numpy(), refit)
    return (both / (np.add.outer(both.sum(axis=1).to_numpy(), both.sum().to_numpy()) - both)).max(axis=1)
