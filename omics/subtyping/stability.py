"""Whether subtypes return when the patients are resampled, and whether they are clusters or cuts in a continuum."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from omics.core.cohort import Cohort
from omics.core.progress import track
from omics.errors import InputError
from omics.subtyping.features import JointFeatures
from omics.subtyping.kmeans import costs, kmeans, smallest_allowed
from omics.subtyping.subtyper import Subtyper
from omics.subtyping.tables import Layers, as_cohort

SUBSAMPLE = 0.8
MAX_RESAMPLES = 1000
MAX_PATIENTS = 20_000
"""The consensus matrix has a cell for each pair of patients."""
STABLE_AGREEMENT = 0.6
"""The mean adjusted Rand index across subsamples from which subtypes are called stable."""

_REFIT_MEMBERS = 2
_NULL_SAMPLES = 99
_ISOLATES = "splitting only isolates a few outliers"


@dataclass(frozen=True)
class Stability:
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
        How often a single Gaussian cloud splits as cleanly. A small value is evidence of separate clusters.
    problem
        Why the subtypes cannot be trusted, or None if they are stable.
    """

    agreements: np.ndarray
    consensus: pd.DataFrame
    jaccard: pd.Series
    p_continuum: float
    problem: str | None

    @property
    def stable(self) -> bool:
        """Whether the subtypes can be trusted to return in another sample of patients."""
        return self.problem is None


def measure_stability(subtyper: Subtyper, cohort: Layers, *, resamples: int = 20, seed: int = 0) -> Stability:
    """Refit every step of a fitted Subtyper on subsamples of its training cohort, with the same number of subtypes.

    Each refit trains two autoencoders, which is quicker than the whole consensus and errs on the unstable side.
    """
    labels, k = subtyper.labels_, subtyper.n_subtypes_
    cohort = as_cohort(cohort)
    check_size(cohort, resamples)
    noise = None if _has_signal(subtyper, cohort) else "no layer holds more structure than noise would"
    if k == 1:
        return Stability(np.array([]), pd.DataFrame(), pd.Series(dtype=float), np.nan, noise or _ISOLATES)
    rng = np.random.default_rng(seed)
    refits = np.zeros((resamples, len(labels)), int)  # 0 marks a patient who was left out.
    for refit in track(refits, "Resampling patients"):
        kept = rng.permutation(labels.index.sort_values())[: round(SUBSAMPLE * len(labels))]
        model = clone(subtyper).set_params(
            n_subtypes=k, n_members=_REFIT_MEMBERS, random_state=int(rng.integers(2**31))
        )
        try:
            found = model.fit_predict(cohort.subset(kept))
        except InputError:  # A subsample without an allowed split counts as one that disagrees.
            found = pd.Series(1, index=kept)
        refit[:] = found.reindex(labels.index, fill_value=0)
    agreements = np.array([adjusted_rand_score(labels[refit > 0], refit[refit > 0]) for refit in refits])
    problem = noise
    if problem is None and labels.value_counts().min() < smallest_allowed(len(labels) - len(subtyper.outliers_), k):
        problem = _ISOLATES
    if problem is None and agreements.mean() < STABLE_AGREEMENT:
        problem = "they change when the patients are resampled"
    core = subtyper.latent_.drop(subtyper.outliers_).sort_index().to_numpy()
    return Stability(
        agreements,
        pd.DataFrame(_together(refits), labels.index, labels.index),
        pd.concat([_jaccard(labels[refit > 0], refit[refit > 0]) for refit in refits], axis=1).mean(axis=1),
        _continuum_test(core, k, rng),
        problem,
    )


def check_size(cohort: Cohort, resamples: int) -> None:
    """Refuse more patients or resamples than stability can be measured with."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"Stability takes 1 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    if (patients := max(map(len, cohort.layers.values()), default=0)) > MAX_PATIENTS:
        raise InputError(f"Stability takes {MAX_PATIENTS:,} patients at most, not {patients:,}. Use a random subset.")


def _has_signal(subtyper: Subtyper, cohort: Cohort) -> bool:
    features = subtyper.features_
    if not isinstance(features, JointFeatures):
        layers = {name: cohort.layers[name] for name in features.features}
        features, _ = JointFeatures.fit_transform(replace(cohort, layers=layers), subtyper.max_features, None)
    return any(features.components.signals.values())


def _together(refits: np.ndarray) -> np.ndarray:
    drawn = (refits > 0).astype(np.float32)
    members = np.vstack([refits == group for group in range(1, refits.max() + 1)]).astype(np.float32)
    both = drawn.T @ drawn
    return np.divide(members.T @ members, both, out=np.full_like(both, np.nan), where=both > 0)


def _jaccard(labels: pd.Series, refit: np.ndarray) -> pd.Series:
    both = pd.crosstab(labels.to_numpy(), refit)
    return (both / (np.add.outer(both.sum(axis=1).to_numpy(), both.sum().to_numpy()) - both)).max(axis=1)


def _continuum_test(latent: np.ndarray, k: int, rng: np.random.Generator) -> float:
    """The test of SigClust (Liu et al., JASA 2008), on latent vectors and for k groups."""

    def within_share(points: np.ndarray) -> float:
        points = points - points.mean(0)
        return float(1 + costs(points, kmeans(points, k, restarts=5)).min(0).sum() / np.square(points).sum())

    spreads = np.linalg.svd(latent - latent.mean(0), compute_uv=False)
    null = [within_share(rng.standard_normal((len(latent), len(spreads))) * spreads) for _ in range(_NULL_SAMPLES)]
    return float((1 + (np.array(null) <= within_share(latent)).sum()) / (1 + _NULL_SAMPLES))
