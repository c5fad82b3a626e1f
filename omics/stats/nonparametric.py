"""Kaplan-Meier curves and the log-rank test."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from omics.errors import InputError


def check_outcome(time: ArrayLike, event: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return times as floats and events as booleans, or say why they are not survival data."""
    try:
        time, event = np.asarray(time, dtype=float), np.asarray(event)
    except (TypeError, ValueError) as error:
        raise InputError(f"Survival times must be numbers: {error}.") from None
    if time.ndim != 1 or time.shape != event.shape or not len(time):
        raise InputError(f"Give one time and one event for each patient, not {time.size} and {event.size}.")
    if not (np.isfinite(time) & (time >= 0)).all():
        raise InputError("Survival times must be known and not negative.")
    if event.dtype != bool and len(others := event[~np.isin(event, (0, 1))]):
        raise InputError(f"Events must be 1 (observed) or 0 (censored), not '{others[0]}'.")
    return time, event.astype(bool)


def step_function(knots: np.ndarray, values: np.ndarray, at: ArrayLike, start: float) -> np.ndarray:
    """Evaluate a function that is ``start`` until the first knot and ``values[i]`` from knot ``i`` on."""
    return np.r_[start, values][np.searchsorted(knots, np.asarray(at, dtype=float), side="right")]


@dataclass(frozen=True)
class SurvivalCurve:
    """A Kaplan-Meier estimate at every distinct time, with a 95% band on the log scale, as R's ``survfit``."""

    time: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray

    def at(self, times: ArrayLike) -> np.ndarray:
        """Return the survival probability at these times."""
        return step_function(self.time, self.survival, times, 1.0)

    @property
    def median(self) -> float:
        """The median survival time, or NaN if the curve does not fall that far."""
        reached, passed = self.time[self.survival <= 0.5 + 1e-9], self.time[self.survival < 0.5 - 1e-9]
        if not len(reached):
            return np.nan
        return float(reached[0] + (passed[0] if len(passed) else reached[0])) / 2


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> SurvivalCurve:
    """Estimate the survival curve of one group."""
    time, event = check_outcome(time, event)
    times, position, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events = np.bincount(position, weights=event).astype(int)
    at_risk = leaving[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.exp(ndtri(0.975) * np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))))
        spread[survival == 0] = np.nan
    lower, upper = survival / spread, np.minimum(survival * spread, 1)
    return SurvivalCurve(times, survival, lower, upper, at_risk, events, leaving - events)


@dataclass(frozen=True)
class LogRank:
    """A log-rank test. ``p_value`` comes from permutations if any were run, and otherwise equals ``p_chi2``."""

    statistic: float
    df: int
    p_chi2: float
    p_value: float
    permutations: int = 0


def logrank_test(
    time: ArrayLike, event: ArrayLike, groups: ArrayLike, *, permutations: int = 9999, seed: int = 0
) -> LogRank:
    """Test whether groups differ in survival.

    The chi-square approximation is too optimistic for small groups, so by default the p-value is the share of
    permutations of the group labels whose log-rank scores are as far apart as those observed.
    """
    time, event = check_outcome(time, event)
    labels, group = np.unique(np.asarray(groups), return_inverse=True)
    if len(labels) < 2 or len(group) != len(time):
        raise InputError("The log-rank test needs a group for each patient, and at least two groups.")
    pooled = kaplan_meier(time, event)
    position = np.searchsorted(pooled.time, time)
    members = np.eye(len(labels))[group]
    scores = event - np.cumsum(pooled.events / pooled.at_risk)[position]

    leaving = np.zeros((len(pooled.time), len(labels)))
    np.add.at(leaving, position, members)
    share = leaving[::-1].cumsum(axis=0)[::-1] / pooled.at_risk[:, None]
    weight = pooled.events * (pooled.at_risk - pooled.events) / np.maximum(pooled.at_risk - 1, 1)
    covariance = np.diag(weight @ share) - (share * weight[:, None]).T @ share
    excess = scores @ members
    statistic = float(excess @ np.linalg.pinv(covariance, 1e-10, hermitian=True) @ excess)
    df = int(np.linalg.matrix_rank(covariance, rtol=1e-10, hermitian=True))
    p_chi2 = float(chdtrc(df, statistic)) if df else 1.0
    p_value = _permutation_p(scores, members, permutations, seed) if permutations else p_chi2
    return LogRank(statistic, df, p_chi2, p_value, permutations)


def _permutation_p(scores: np.ndarray, members: np.ndarray, permutations: int, seed: int) -> float:
    def separation(values: np.ndarray) -> np.ndarray:
        return np.square(values @ members) @ (1 / members.sum(axis=0))

    rng = np.random.default_rng(seed)
    observed, as_far = separation(scores) * (1 - 1e-9), 1
    for done in range(0, permutations, 500):
        shuffled = rng.permuted(np.tile(scores, (min(500, permutations - done), 1)), axis=1)
        as_far += int((separation(shuffled) >= observed).sum())
    return as_far / (permutations + 1)
