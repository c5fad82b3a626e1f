"""Kaplan-Meier curves and the log-rank test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from omics.errors import InputError
from omics.stats.inputs import check_entry, check_outcome, in_order_of

Z_95 = float(ndtri(0.975))
_SHUFFLED_CELLS, _KEPT_CELLS = 200_000, 20_000_000


def step_function(knots: np.ndarray, values: np.ndarray, at: ArrayLike, start: float) -> np.ndarray:
    """Evaluate a function that is ``start`` until the first knot and ``values[i]`` from knot ``i`` on."""
    return np.r_[start, values][np.searchsorted(knots, np.asarray(at, dtype=float), side="right")]


def count_at_risk(time: ArrayLike, entry: ArrayLike, at: ArrayLike) -> np.ndarray:
    """Count the patients who have entered before each of the times ``at``, and are followed until it."""
    return np.searchsorted(np.sort(entry), at) - np.searchsorted(np.sort(time), at)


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
        return self._time_at_half(self.survival)

    @property
    def median_interval(self) -> tuple[float, float]:
        """The times at which the band falls to a half: the median's 95% interval."""
        return self._time_at_half(self.lower), self._time_at_half(self.upper)

    def restricted_mean(self, until: float) -> tuple[float, float]:
        """Return the mean time without an event up to ``until``, and its standard error."""
        areas = np.diff(np.minimum(np.r_[0, self.time, np.inf], until)) * np.r_[1, self.survival]
        later, left = areas[::-1].cumsum()[::-1], self.at_risk - self.events
        return float(later[0]), float(np.sqrt(later[1:] ** 2 @ (self.events / self.at_risk / np.maximum(left, 1))))

    def _repr_html_(self) -> str:
        return pd.DataFrame(vars(self))._repr_html_()

    def _time_at_half(self, curve: np.ndarray) -> float:
        reached, passed = self.time[curve <= 0.5 + 1e-9], self.time[curve < 0.5 - 1e-9]
        if not len(reached):
            return np.nan
        return float(reached[0] + (passed[0] if len(passed) else reached[0])) / 2


def kaplan_meier(time: ArrayLike, event: ArrayLike, *, entry: ArrayLike | None = None) -> SurvivalCurve:
    """Estimate the survival curve of one group.

    Parameters
    ----------
    time, event
        Each patient's last time, and whether it is that of the event.
    entry
        When each came under observation, if that was after time zero.

    Returns
    -------
    SurvivalCurve

    Examples
    --------
    >>> kaplan_meier([3, 5, 8, 9], [1, 0, 1, 1]).median
    8.0
    """
    (time, event), entry = check_outcome(time, event), check_entry(time, entry)
    times, position, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events = np.bincount(position, weights=event).astype(int)
    at_risk = count_at_risk(time, entry, times)
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.exp(Z_95 * np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))))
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

    @classmethod
    def from_scores(cls, excess: np.ndarray, covariance: np.ndarray) -> "LogRank":
        """Test the groups' excess events against their covariance. A group that is never at risk does not count."""
        statistic = float(excess @ np.linalg.pinv(covariance, 1e-10, hermitian=True) @ excess)
        df = int(np.linalg.matrix_rank(covariance, rtol=1e-10, hermitian=True))
        p_value = float(chdtrc(df, statistic)) if df else 1.0
        return cls(statistic, df, p_value, p_value)


def logrank_test(
    time: ArrayLike,
    event: ArrayLike,
    groups: ArrayLike,
    *,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    trend: bool = False,
    permutations: int = 9999,
    seed: int = 0,
) -> LogRank:
    """Test whether groups differ in survival.

    The chi-square approximation is too optimistic for small groups, so by default the p-value is the share of
    permutations of the group labels whose log-rank scores are as far apart as those observed.

    Parameters
    ----------
    time, event, entry
        As for `kaplan_meier`.
    groups
        Each patient's group.
    strata
        Patients are compared only within these.
    trend
        Test for a steady change from the first group to the last, in their order.
    permutations
        With ``strata``, ``entry`` or ``trend`` none are run.

    Returns
    -------
    LogRank

    Examples
    --------
    >>> round(logrank_test([1, 2, 3, 4, 5, 6], [1] * 6, list("aaabbb")).p_chi2, 4)
    0.0246
    """
    group, stratum = group_codes(time, groups), 0 if strata is None else group_codes(time, strata, "stratum")
    permutations *= strata is None and entry is None and not trend
    (time, event), entry = check_outcome(time, event), check_entry(time, entry)
    count = group.max() + 1
    if count < 2 or count > max(len(time) / 2, 20):
        raise InputError(f"The log-rank test compares two or more groups of patients, and {len(time)} form {count}.")
    excess, covariance = np.zeros(count), np.zeros((count, count))
    for rows in pd.Series(time).groupby(stratum + np.zeros(len(time))).indices.values():
        at_risk, events = counts_by_group(time[rows], entry[rows], group[rows], count, event[rows])
        total, ended = at_risk.sum(axis=1), events.sum(axis=1)
        share, weight = at_risk / total[:, None], ended * (total - ended) / np.maximum(total - 1, 1)
        excess += events.sum(axis=0) - ended @ share
        covariance += np.diag(weight @ share) - (share * weight[:, None]).T @ share
    contrast = np.arange(count)[None] if trend else np.eye(count)
    test = LogRank.from_scores(contrast @ excess, contrast @ covariance @ contrast.T)
    if not permutations:
        return test
    members = np.eye(count)[group] / np.sqrt(np.bincount(group))
    p_value = permutation_p(
        logrank_scores(time, event), lambda scores: np.square(scores @ members).sum(axis=-1), permutations, seed
    )
    return LogRank(test.statistic, test.df, test.p_chi2, p_value, permutations)


def group_codes(time: ArrayLike, groups: ArrayLike, what: str = "group") -> np.ndarray:
    """Number each patient's group from zero, in the groups' order."""
    groups = in_order_of(time, groups, what)
    if np.ndim(groups) != 1 or (codes := pd.factorize(pd.Series(groups), sort=True)[0]).min(initial=0) < 0:
        raise InputError(f"Each patient needs one {what}. Leave out those who have none.")
    return codes


def counts_by_group(
    time: np.ndarray, entry: np.ndarray, group: np.ndarray, groups: int, *kinds: np.ndarray
) -> list[np.ndarray]:
    """Count those at risk, and then each kind of event, at the times of events. Each has the shape (times, groups)."""
    times = np.unique(time[np.any(kinds, axis=0)])
    counts = [np.column_stack([count_at_risk(time[group == g], entry[group == g], times) for g in range(groups)])]
    for kind in kinds:
        counts.append(np.zeros((len(times), groups)))
        np.add.at(counts[-1], (np.searchsorted(times, time[kind]), group[kind]), 1)
    return counts


def logrank_scores(time: np.ndarray, event: np.ndarray, entry: ArrayLike | None = None) -> np.ndarray:
    """Return each patient's observed less expected events, if all had the same hazard."""
    curve = kaplan_meier(time, event, entry=entry)
    expected = step_function(curve.time, np.cumsum(curve.events / curve.at_risk), [time, check_entry(time, entry)], 0)
    return event - (expected[0] - expected[1])


def _shuffles(count: int, permutations: int, seed: int) -> Iterator[np.ndarray]:
    rng, block = np.random.default_rng(seed), min(500, _SHUFFLED_CELLS // count + 1)
    for done in range(0, permutations, block):
        orders = np.tile(np.arange(count), (min(block, permutations - done), 1))
        yield rng.permuted(orders, axis=1, out=orders).astype(np.min_scalar_type(count))


@lru_cache(maxsize=2)
def _kept_shuffles(count: int, permutations: int, seed: int) -> list[np.ndarray]:
    """A report tests the same patients many times, and drawing the shuffles is most of a test's cost."""
    return [*_shuffles(count, permutations, seed)]


def permutation_p(
    scores: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray], permutations: int, seed: int
) -> float:
    """Return the share of shuffles of the scores whose statistic, over the last axis, reaches the observed one."""
    observed, as_far = statistic(scores) * (1 - 1e-9), 1
    shuffles = _kept_shuffles if len(scores) * permutations <= _KEPT_CELLS else _shuffles
    for orders in shuffles(len(scores), permutations, seed):
        as_far += int((statistic(scores.take(orders)) >= observed).sum())
    return as_far / (permutations + 1)
