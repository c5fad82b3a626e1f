"""What outcomes decide: the numbering of subtypes and, in the guided mode, the direction along which they are split."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.preprocessing.pooling import source_cohorts
from omics.stats.cox import PartialLikelihood
from omics.subtyping.kmeans import KMeans, NoSplitError, Split, split

MIN_EVENTS = 5

_PRIOR_SD = 0.6  # Of the log hazard among patients, before their outcomes are seen.
_SCREEN_LEVEL = 0.05
_LIVE_SHARE = 0.1


class Outcome(NamedTuple):
    """Some patients' times (NaN if unknown), their events, and the cohorts within which their hazards are compared."""

    time: np.ndarray
    event: np.ndarray
    strata: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, endpoint: str | None, patients: pd.Index) -> "Outcome":
        """Take an endpoint from a cohort. Without one, no outcome is known."""
        known = pd.DataFrame(columns=["time", "event"]) if endpoint is None else cohort.outcome(endpoint)
        event = patients.isin(known.index[known["event"].astype(bool)])
        strata = pd.factorize(source_cohorts(cohort)[patients], sort=True)[0]
        return cls(known["time"].reindex(patients).to_numpy(float), event, strata)

    def take(self, rows: np.ndarray) -> "Outcome":
        """Return these patients' outcomes."""
        return Outcome(*(values[rows] for values in self))

    def derivatives(self, X: np.ndarray, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and information of a Cox model with a baseline for each cohort."""
        strata = [np.isfinite(self.time) & (self.strata == stratum) for stratum in np.unique(self.strata[self.event])]
        parts = [PartialLikelihood(X[rows], self.time[rows], self.event[rows]).derivatives(coef) for rows in strata]
        score, information = (np.sum(terms, axis=0) for terms in zip(*parts, strict=True))
        return score, information

    def cox(self, X: np.ndarray, penalty: float, steps: int = 25) -> tuple[np.ndarray, np.ndarray]:
        """Return that model's ridge estimates and their standard errors, by Newton steps of bounded length."""
        coef = np.zeros(X.shape[1])
        for _ in range(steps):
            score, information = self.derivatives(X, coef)
            covariance = np.linalg.inv(information + penalty * np.eye(len(coef)))
            step = covariance @ (score - penalty * coef)
            coef += step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-6:
                break
        return coef, np.sqrt(np.diag(covariance))

    def hazard_ratio(self, values: np.ndarray) -> dict[str, float]:
        """Return the ``hazard_ratio`` for one unit of a variable, with ``lower`` and ``upper`` and ``p_value``."""
        [coef], [error] = self.cox(values[:, None], 1e-3)
        ratio, lower, upper = np.exp(coef + np.array([0, -1, 1]) * ndtri(0.975) * error)
        return {"hazard_ratio": ratio, "lower": lower, "upper": upper, "p_value": chdtrc(1, (coef / error) ** 2)}


def worst_first(labels: np.ndarray, k: int, outcome: Outcome) -> np.ndarray:
    """Return the groups by falling hazard, or by falling size without events."""
    if k == 1 or not outcome.event.any():
        return np.argsort(-np.bincount(labels, minlength=k), kind="stable")
    return np.argsort(-outcome.cox(np.eye(k)[labels], 0.01)[0], kind="stable")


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
    live = np.eye(len(spread))[:, spread > _LIVE_SHARE * spread.max()]
    if screen:
        score, information = outcome.derivatives(latent @ live, np.zeros(live.shape[1]))
        p_values = chdtrc(1, score**2 / np.diag(information).clip(1e-12))
        axes = live[:, p_values <= max(_SCREEN_LEVEL, p_values.min())]
    else:
        axes = outcome.cox(latent, spread @ spread / _PRIOR_SD**2, steps=1)[0][:, None]
    with suppress(NoSplitError):
        return axes, split(latent @ axes, k, engine)
    return live, split(latent @ live, k, engine)
