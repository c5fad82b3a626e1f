"""Discrimination and accuracy of survival predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omics.core.kernels import kernel
from omics.errors import InputError
from omics.stats.inputs import as_numbers, check_entry, check_outcome, in_order_of
from omics.stats.nonparametric import count_at_risk, kaplan_meier, step_function

_TIED_RISK = 1e-8


class Censoring:
    """The probability of still being followed, by reverse Kaplan-Meier, and the weights that undo censoring.

    Parameters
    ----------
    time, event
        The training patients. Past their last time the estimate stays at its last value above zero, so that a
        test patient who outlasts them all has a finite weight.
    entry
        With delayed entry it is the probability of having entered, too.
    left_limit
        Weight an event by the estimate just before its time, as R's ``pec`` and ``survival`` do. scikit-survival
        takes it at that time. The two differ only where an event and a censoring are tied.

    Examples
    --------
    >>> Censoring([1, 2, 3, 4], [1, 1, 0, 1]).at([2, 3]).tolist()
    [1.0, 0.5]
    """

    def __init__(
        self, time: ArrayLike, event: ArrayLike, *, entry: ArrayLike | None = None, left_limit: bool = True
    ) -> None:
        curve, entered = kaplan_meier(time, event, entry=entry), check_entry(time, entry)
        times = np.union1d(curve.time, entered)
        observed = count_at_risk(time, entered, np.nextafter(times, np.inf)) / len(entered)
        is_known = observed * curve.at(times) > 0
        self._times, self._followed = times[is_known], observed[is_known] / curve.at(times[is_known])
        self._left_limit = left_limit

    @classmethod
    def of(cls, outcome: pd.DataFrame) -> "Censoring":
        """Estimate it from an outcome table, in which a competing event is no censoring."""
        return cls(outcome["time"], outcome.filter(["event", "competing"]).any(axis=1), entry=outcome.get("entry"))

    def at(self, times: ArrayLike) -> np.ndarray:
        """Return the probability of being followed beyond these times."""
        return step_function(self._times, self._followed, times, 1.0)

    def event_weights(self, time: np.ndarray, event: np.ndarray) -> np.ndarray:
        """Return each observed event's weight, and zero for the censored."""
        return event / self.at(np.nextafter(time, -1) if self._left_limit else time)

    def weights(
        self, time: np.ndarray, event: np.ndarray, times: ArrayLike, entry: ArrayLike | None = None
    ) -> np.ndarray:
        """Return each patient's weight at each time, shape (patients, times). It is zero while not followed."""
        times = np.atleast_1d(np.asarray(times, dtype=float))
        weights = np.where(time[:, None] > times, 1 / self.at(times), self.event_weights(time, event)[:, None])
        return weights if entry is None else weights * (np.asarray(entry)[:, None] <= times)


@dataclass(frozen=True)
class Pairs:
    """The pairs of patients on which a ranking is judged.

    Patient ``i`` should have a larger risk than patient ``j`` if ``case[i] > 0`` and ``start[i] < end[j]``, and
    the pair then has the weight ``case[i]``. With ``entry``, patient ``j`` must have entered before ``start[i]``.
    """

    case: np.ndarray
    start: np.ndarray
    end: np.ndarray
    entry: np.ndarray | None = None

    @classmethod
    def over_follow_up(cls, time: np.ndarray, event: np.ndarray, weight: np.ndarray | float = 1.0) -> "Pairs":
        """Pair each event with everyone who outlasted it, or was censored at the same time."""
        return cls(event * weight, time, np.where(event, time, np.nextafter(time, np.inf)))

    @classmethod
    def uno(cls, time: np.ndarray, event: np.ndarray, censoring: Censoring, tau: float) -> "Pairs":
        """Pair the events before ``tau`` as `over_follow_up` does, weighted to undo censoring."""
        return cls.over_follow_up(time, event, censoring.event_weights(time, event) ** 2 * (time < tau))

    @classmethod
    def at_horizon(cls, time: np.ndarray, event: np.ndarray, censoring: Censoring, horizon: float) -> "Pairs":
        """Pair each event up to the horizon with everyone followed beyond it."""
        return cls(censoring.event_weights(time, event) * (time <= horizon), np.full(len(time), horizon), time)

    @classmethod
    def of_classes(cls, label: np.ndarray) -> "Pairs":
        """Pair each patient who has the label with each who has not."""
        return cls(label * 1.0, np.zeros(len(label)), ~label * 1.0)

    def count(self, risk: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Return the weight of concordant pairs and of all pairs, shape (2, resamples).

        ``draws``, shape (patients, resamples), says how often each patient is in each resample.
        """
        if self.entry is not None:
            absent = np.nextafter(check_entry(self.start, self.entry), np.inf)
            followed, waiting = (Pairs(self.case, self.start, end).count(risk, draws) for end in (self.end, absent))
            return followed - waiting
        cases = np.flatnonzero(self.case)
        cases, controls = cases[np.argsort(-self.start[cases])], np.argsort(-self.end)
        ordered = np.sort(risk)
        return _count_pairs(
            np.ascontiguousarray(draws, dtype=float),
            controls,
            np.searchsorted(ordered, risk[controls]),
            cases,
            self.case[cases].astype(float),
            np.searchsorted(-self.end[controls], -self.start[cases]),
            np.searchsorted(ordered, risk[cases] - _TIED_RISK),
            np.searchsorted(ordered, risk[cases] + _TIED_RISK, side="right"),
        )

    def concordance(self, risk: ArrayLike) -> float:
        """Return the share of pairs that are ranked right, or NaN if there is no pair."""
        concordant, total = self.count(np.asarray(risk, dtype=float), np.ones((len(self.case), 1)))[:, 0]
        return float(concordant / total) if total else np.nan


@kernel()
def _count_pairs(
    draws: np.ndarray,
    controls: np.ndarray,
    control_ranks: np.ndarray,
    cases: np.ndarray,
    weights: np.ndarray,
    outlasting: np.ndarray,
    below: np.ndarray,
    up_to: np.ndarray,
) -> np.ndarray:
    """Walk back in time, adding each case's ``outlasting`` controls to a Fenwick tree over the ranks of risk."""
    patients, resamples = draws.shape
    tree, added, totals = np.zeros((patients + 1, resamples)), np.zeros(resamples), np.zeros((2, resamples))
    done = 0
    for position, case in enumerate(cases):
        for control in range(done, outlasting[position]):
            drawn, node = draws[controls[control]], control_ranks[control] + 1
            added += drawn
            while node <= patients:
                for resample in range(resamples):
                    tree[node, resample] += drawn[resample]
                node += node & -node
        done, weight = outlasting[position], weights[position]
        for resample in range(resamples):
            totals[1, resample] += weight * draws[case, resample] * added[resample]
        for node in (below[position], up_to[position]):  # Half each, so that tied risks count half.
            while node > 0:
                for resample in range(resamples):
                    totals[0, resample] += weight / 2 * draws[case, resample] * tree[node, resample]
                node -= node & -node
    return totals


def _risks(time: ArrayLike, risk: ArrayLike) -> np.ndarray:
    risk = as_numbers(in_order_of(time, risk, "risk"), "Risks")
    if risk.size != len(risk):
        raise InputError(
            "Give one risk for each patient, not a table. Of a model's predictions, take the column 'risk'."
        )
    return risk.ravel()


def harrell_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Return Harrell's concordance index. Tied risks count half.

    Parameters
    ----------
    time, event, risk
        Each patient's follow-up, whether it ended in the event, and the prediction: larger is worse.

    Returns
    -------
    float

    Examples
    --------
    >>> harrell_c([1, 2, 3, 4], [1, 1, 1, 0], [9, 7, 5, 3])
    1.0
    """
    return Pairs.over_follow_up(*check_outcome(time, event)).concordance(_risks(time, risk))


def uno_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike, censoring: Censoring, *, tau: float = np.inf) -> float:
    """Return Uno's concordance index.

    Parameters
    ----------
    time, event, risk
        As in `harrell_c`.
    censoring, tau
        The training patients' `Censoring`, and the time before which events count.

    Returns
    -------
    float

    Examples
    --------
    >>> time, event = [1, 2, 3, 4], [1, 1, 1, 0]
    >>> uno_c(time, event, [9, 7, 5, 3], Censoring(time, event))
    1.0
    """
    return Pairs.uno(*check_outcome(time, event), censoring, tau).concordance(_risks(time, risk))


def time_dependent_auc(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, censoring: Censoring, times: ArrayLike
) -> np.ndarray:
    """Return the cumulative/dynamic AUC at each time.

    Parameters
    ----------
    time, event, risk, censoring
        As in `uno_c`.
    times
        In the unit of ``time``.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> time, event = [1, 2, 3, 4], [1, 1, 1, 0]
    >>> time_dependent_auc(time, event, [9, 5, 7, 3], Censoring(time, event), [1.5, 2.5]).tolist()
    [1.0, 0.75]
    """
    (time, event), risk = check_outcome(time, event), _risks(time, risk)
    return np.array([Pairs.at_horizon(time, event, censoring, at).concordance(risk) for at in np.atleast_1d(times)])


def brier_losses(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, censoring: Censoring, times: ArrayLike
) -> np.ndarray:
    """Return each patient's weighted squared error. It and ``survival`` have the shape (patients, times)."""
    (time, event), survival = check_outcome(time, event), np.asarray(in_order_of(time, survival, "survival curve"))
    if survival.shape != (len(time), np.size(times)) or survival.min() < -1e-6 or survival.max() > 1 + 1e-6:
        raise InputError("Give probabilities of survival, with a row for each patient and a column for each time.")
    alive = time[:, None] > np.asarray(times)
    return censoring.weights(time, event, times) * (alive - survival) ** 2


def brier_scores(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, censoring: Censoring, times: ArrayLike
) -> np.ndarray:
    """Return the Brier score at each time.

    Parameters
    ----------
    time, event, censoring
        As in `uno_c`.
    survival, times
        Predicted probabilities of being event-free, of shape (patients, times), and those times.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> time, event = [1, 2, 3, 4], [1, 1, 1, 0]
    >>> brier_scores(time, event, np.full((4, 2), 0.5), Censoring(time, event), [1.5, 2.5]).tolist()
    [0.25, 0.25]
    """
    return brier_losses(time, event, survival, censoring, times).mean(axis=0)


def time_average(values: np.ndarray, times: ArrayLike) -> np.ndarray:
    """Average over the last axis, which runs along ``times``, by the trapezoid rule."""
    times = np.asarray(times, dtype=float)
    if times.size < 2 or (np.diff(times) <= 0).any():
        raise InputError("An average over time needs two or more times, in ascending order.")
    return np.asarray(np.trapezoid(values, times) / (times[-1] - times[0]))


def integrated_brier_score(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, censoring: Censoring, times: ArrayLike
) -> float:
    """Return the Brier score averaged over ``times``.

    Parameters
    ----------
    time, event, survival, censoring, times
        As in `brier_scores`.

    Returns
    -------
    float

    Examples
    --------
    >>> time, event = [1, 2, 3, 4], [1, 1, 1, 0]
    >>> integrated_brier_score(time, event, np.full((4, 2), 0.5), Censoring(time, event), [1.5, 2.5])
    0.25
    """
    return float(time_average(brier_scores(time, event, survival, censoring, times), times))
