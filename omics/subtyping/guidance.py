"""What outcomes decide: the numbering of subtypes and, in the guided mode, the latent features that are clustered."""

from contextlib import suppress

import numpy as np
from scipy.special import chdtrc

from omics.errors import InputError
from omics.stats.cox import PartialLikelihood, fit_cox
from omics.subtyping.kmeans import KMeans, NoSplitError, Split, split

MIN_EVENTS = 5
SCREEN_LEVEL = 0.05
_LIVE_SHARE = 0.1


def worst_first(labels: np.ndarray, k: int, time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Return the groups by falling hazard, or by falling size without events. A missing time is an unknown outcome."""
    if k == 1 or not event.any():
        return np.argsort(-np.bincount(labels, minlength=k), kind="stable")
    known = np.isfinite(time)
    return np.argsort(-fit_cox(np.eye(k)[labels[known]], time[known], event[known], penalty=0.01).coef, kind="stable")


def check_events(event: np.ndarray, needed: int) -> None:
    """Refuse to be guided by too few events."""
    if event.sum() < needed:
        raise InputError(
            f"The guided mode needs {needed} events among the patients with omics, and there are {event.sum()}. "
            "Choose another endpoint, or leave the subtypes unguided."
        )


def guided_split(
    latent: np.ndarray, k: int, time: np.ndarray, event: np.ndarray, engine: KMeans | None = None
) -> tuple[np.ndarray, Split]:
    """Split on the latent features that each pass a Cox score test, and return their positions too.

    If none passes, the best one is used. If they only isolate outliers, all are used.
    """
    spread, known = latent.std(0), np.isfinite(time)
    live = np.flatnonzero(spread > _LIVE_SHARE * spread.max())
    likelihood = PartialLikelihood(latent[known][:, live], time[known], event[known])
    score, information = likelihood.derivatives(np.zeros(len(live)))
    p_values = chdtrc(1, score**2 / np.diag(information).clip(1e-12))
    used = live[p_values <= max(SCREEN_LEVEL, p_values.min())]
    with suppress(NoSplitError):
        return used, split(latent[:, used], k, engine)
    return live, split(latent[:, live], k, engine)
