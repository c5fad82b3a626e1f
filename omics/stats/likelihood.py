"""The partial likelihoods of the Cox and Fine-Gray models. Each costs a few passes over the patients."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omics.stats.inputs import check_entry
from omics.stats.nonparametric import kaplan_meier


class Likelihood(ABC):
    """A concave log likelihood of the coefficients of the design matrix ``X``."""

    X: np.ndarray

    @abstractmethod
    def value(self, coef: np.ndarray) -> float:
        """Return the log likelihood."""

    @abstractmethod
    def derivatives(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the information matrix."""

    def maximise(self, penalty: np.ndarray, tolerance: float = 1e-12) -> tuple[np.ndarray, np.ndarray]:
        """Return the penalised estimate and its information matrix, by Newton's method with step halving."""
        coef = np.zeros(self.X.shape[1])
        best = self.value(coef)
        for _ in range(50):
            score, information = self.derivatives(coef)
            score, information = score - penalty * coef, information + np.diag(penalty)
            step = np.linalg.solve(_invertible(information), score)
            if step @ score < tolerance:
                return coef + step, information
            for _ in range(30):
                value = self.value(coef + step) - penalty @ (coef + step) ** 2 / 2
                if value >= best - 1e-10:
                    break
                step /= 2
            coef, best = coef + step, value
        return coef, information


def inverse(information: np.ndarray) -> np.ndarray:
    """Return the covariance of the estimates. It is vast for a term on which the data say nothing."""
    return np.linalg.inv(_invertible(information))


def _invertible(information: np.ndarray) -> np.ndarray:
    return information + np.diag(1e-12 * (1 + np.abs(np.diag(information))))


class RiskSets:
    """Who is at risk at each event, with Efron's shares for tied events. Values are given in the rows' ``order``."""

    def __init__(
        self, time: np.ndarray, event: np.ndarray, strata: ArrayLike | None = None, entry: ArrayLike | None = None
    ) -> None:
        clock, entered = time, check_entry(time, entry)
        if strata is not None:  # Each stratum gets a stretch of the clock to itself.
            times, offset = np.unique(time), pd.factorize(np.asarray(strata))[0] * (len(time) + 1)
            clock, entered = (offset + np.searchsorted(times, one, side="right") for one in (time, entered))
        self.order = np.lexsort((event, -clock))  # Latest first; within a tie, the events come last.
        clock, entered = -clock[self.order], -entered[self.order]
        self.events = np.flatnonzero(event[self.order])
        ends = clock[self.events]
        self._first, self._end = np.searchsorted(ends, ends), np.searchsorted(ends, ends, side="right")
        self._start, self._stop = self.events[self._first], self.events[self._end - 1] + 1
        self._ties, self._tie = np.unique(self._first, return_inverse=True)
        self._gone = self.tied_shares(np.ones((len(self.events), 1)))
        self._since = np.searchsorted(ends, clock)
        self._until = np.searchsorted(ends, entered)
        self._late = np.argsort(entered)[: np.count_nonzero(self._until < len(self.events))]
        self._absent = np.searchsorted(entered[self._late], ends, side="right")

    def tied_shares(self, counted: np.ndarray) -> np.ndarray:
        """Return the share of its tied events that precede each event, among those ``counted`` in each column."""
        totals = _totals(counted)
        return (totals[:-1] - totals[self._first]) / np.maximum(totals[self._end] - totals[self._first], 1)

    def sums(self, values: np.ndarray, gone: np.ndarray | None = None) -> np.ndarray:
        """Sum each column of patients' values over the risk set of each event."""
        totals, gone = _totals(values), self._gone if gone is None else gone
        sums = (1 - gone) * totals[self._stop] + gone * totals[self._start]
        return sums - _totals(values[self._late])[self._absent] if len(self._late) else sums

    def exposure(self, values: np.ndarray, gone: np.ndarray | None = None) -> np.ndarray:
        """Sum each column of events' values over the risk sets that each patient is in."""
        onward = _totals(values[::-1])[::-1]
        exposure = onward[self._since] - onward[self._until] if len(self._late) else onward[self._since]
        if len(self._ties) < len(self.events):
            gone = np.add.reduceat(values * (self._gone if gone is None else gone), self._ties)
            exposure[self.events] -= gone[self._tie]
        return exposure


class PartialLikelihood(Likelihood):
    """The Cox partial likelihood of one design matrix and outcome, with its derivatives."""

    def __init__(
        self,
        X: np.ndarray,
        time: np.ndarray,
        event: np.ndarray,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> None:
        self._sets = RiskSets(time, event, strata, entry)
        self.X, self.events = X[self._sets.order], self._sets.events
        self.event_times = time[self._sets.order][self.events]

    def _hazards(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        relative = np.exp(np.clip(self.X @ coef, -200, 200))[:, None]
        return relative, 1 / np.maximum(self._sets.sums(relative), 1e-100)

    def value(self, coef: np.ndarray) -> float:
        """Return the log likelihood."""
        relative, increments = self._hazards(coef)
        return float(np.log(relative[self.events] * increments).sum())

    def derivatives(self, coef: np.ndarray, weight: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the information matrix, with each event's contribution times ``weight``."""
        relative, increments = self._hazards(coef)
        means, column = self._sets.sums(relative * self.X) * increments, np.reshape(weight, (-1, 1))
        expected = relative * self._sets.exposure(column * increments)
        score = (column * (self.X[self.events] - means)).sum(axis=0)
        return score, _gram(self.X, expected) - _gram(means, column)

    def baseline(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct event times and the cumulative hazard there of a patient whose terms are zero."""
        times, position = np.unique(self.event_times, return_inverse=True)
        return times, np.bincount(position, self._hazards(coef)[1][:, 0]).cumsum()


class SubdistributionLikelihood(Likelihood):
    """The weighted partial likelihood of Fine and Gray (1999), with Breslow's handling of ties.

    After a competing event a patient stays at risk, weighted by the chance that follow-up would have lasted.
    """

    def __init__(self, X: np.ndarray, outcome: pd.DataFrame) -> None:
        self.X, self.event, self.competing = X, outcome["event"].to_numpy(), outcome["competing"].to_numpy()
        self.censoring = kaplan_meier(outcome["time"], ~self.event & ~self.competing)
        self.position = np.searchsorted(self.censoring.time, outcome["time"])
        self.followed = np.r_[1, self.censoring.survival[:-1]][:, None]
        self.events = self._by_time(self.event[:, None])
        self.stays = self.competing[:, None] / self.followed[self.position]

    def value(self, coef: np.ndarray) -> float:
        """Return the log likelihood."""
        linear = np.clip(self.X @ coef, -200, 200)
        return float(linear[self.event].sum() - (self.events * np.log(self._at_risk(np.exp(linear)[:, None]))).sum())

    def derivatives(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the information matrix."""
        relative, hazard, means = self._risk_sets(coef)
        expected = relative * self._exposure(hazard)
        score = self.X[self.event].sum(axis=0) - (self.events * means).sum(axis=0)
        return score, _gram(self.X, expected) - _gram(means, self.events)

    def covariance(self, coef: np.ndarray) -> np.ndarray:
        """Return the sandwich estimate, which allows for the weights being estimated too."""
        relative, hazard, means = self._risk_sets(coef)
        influence = self.event[:, None] * (self.X - means[self.position])
        influence -= relative * (self.X * self._exposure(hazard) - self._exposure(hazard * means))
        stayed, stayed_terms = (_before(self._by_time(self.stays * relative * one)) for one in (1, self.X))
        pull = stayed_terms * _onward(self.followed * hazard) - stayed * _onward(self.followed * hazard * means)
        pull /= self.censoring.at_risk[:, None]
        lost = (pull * (self.censoring.events / self.censoring.at_risk)[:, None]).cumsum(axis=0)
        influence += (~self.event & ~self.competing)[:, None] * pull[self.position] - lost[self.position]
        influence = influence @ inverse(self.derivatives(coef)[1])
        return influence.T @ influence

    def _risk_sets(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        relative = np.exp(np.clip(self.X @ coef, -200, 200))[:, None]
        total = self._at_risk(relative)
        return relative, self.events / total, self._at_risk(relative * self.X) / total

    def _by_time(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(self.position, column) for column in values.T])

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum patients' values over the weighted risk set of each time."""
        return _onward(self._by_time(values)) + self.followed * _before(self._by_time(self.stays * values))

    def _exposure(self, values: np.ndarray) -> np.ndarray:
        """Sum the times' values over each patient's weighted time at risk."""
        later = _onward(self.followed * values) - self.followed * values
        return values.cumsum(axis=0)[self.position] + self.stays * later[self.position]


def _gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the rows' outer products. A product of a matrix with itself takes half the time."""
    if np.any(weights < 0):
        return (X * weights).T @ X
    scaled = X * np.sqrt(weights)
    return scaled.T @ scaled


def _onward(values: np.ndarray) -> np.ndarray:
    return values[::-1].cumsum(axis=0)[::-1]


def _before(values: np.ndarray) -> np.ndarray:
    return values.cumsum(axis=0) - values


def _totals(values: np.ndarray) -> np.ndarray:
    """Return the sums of the first 0, 1, 2, … rows."""
    totals = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals
