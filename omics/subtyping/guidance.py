"""What outcomes decide: the numbering of subtypes and, in the guided mode, the direction along which they are split."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.preprocessing.pooling import source_cohorts
from omics.stats.inputs import Outcome
from omics.stats.likelihood import PartialLikelihood
from omics.subtyping.kmeans import KMeans, NoSplitError, Split, split

MIN_EVENTS = 5

_PRIOR_SD = 0.6  # Of the log hazard among patients, before their outcomes are seen.
_SCREEN_LEVEL = 0.05
_LIVE_SHARE = 0.1


def patient_outcomes(cohort: Cohort, endpoint: str | None, patients: pd.Index) -> Outcome:
    """Return some patients' outcomes, with their own cohorts as strata. An unknown time is NaN."""
    known = pd.DataFrame(columns=["time", "event"]) if endpoint is None else cohort.outcome(endpoint)
    event = patients.isin(known.index[known["event"].astype(bool)])
    strata = pd.factorize(source_cohorts(cohort)[patients], sort=True)[0]
    entry = known["entry"].reindex(patients).to_numpy(float) if "entry" in known else None
    return Outcome(known["time"].reindex(patients).to_numpy(float), event, strata, entry)


def _likelihood(X: np.ndarray, outcome: Outcome) -> PartialLikelihood:
    known = np.isfinite(outcome.time)
    return PartialLikelihood(X[known], *outcome.take(known))


def worst_first(labels: np.ndarray, k: int, outcome: Outcome) -> np.ndarray:
    """Return the groups by falling hazard, or by falling size without events."""
    if k == 1 or not outcome.event.any():
        return np.argsort(-np.bincount(labels, minlength=k), kind="stable")
    return np.argsort(-_likelihood(np.eye(k)[labels], outcome).maximise(np.full(k, 0.01))[0], kind="stable")


def check_events(event: np.ndarray, needed: int) -> None:
    """Refuse to be guided by too few events."""
    if event.sum() < needed:
        raise InputError(
            f"The guided mode needs {needed} events among the patients with omics, and there are {event.sum()}. "
            "Choose another endpoint, or leave the subtypes unguided."
        )


def guided_split(
    latent: np.ndarray, k: int, outcome: Outcome, *, screen: bool = False, engine: KMeans | None = None
) -> tuple[np.ndarray, Split]:
    """Split along the direction of a ridge Cox model, and return its axes (latent features by dimensions) too.

    With ``screen``, the axes are the features that each pass a Cox score test, or else the best one. If the axes only
    isolate outliers, all features are used.
    """
    spread = latent.std(0)
    is_live = spread > _LIVE_SHARE * spread.max()
    score, information = _likelihood(latent, outcome).derivatives(np.zeros(len(spread)))
    if screen:
        p_values = np.where(is_live, chdtrc(1, score**2 / np.diag(information).clip(1e-12)), np.inf)
        axes = np.eye(len(spread))[:, p_values <= max(_SCREEN_LEVEL, p_values.min())]
    else:  # One Newton step is enough, since only the direction matters.
        axes = np.linalg.solve(information + np.eye(len(spread)) * (spread @ spread) / _PRIOR_SD**2, score)[:, None]
    with suppress(NoSplitError):
        return axes, split(latent @ axes, k, engine)
    return np.eye(len(spread))[:, is_live], split(latent[:, is_live], k, engine)
