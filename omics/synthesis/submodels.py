"""Many small regressions of one response at once, and how a swap between two rows would move each of them.

A model has its real coefficients in a table if its score is zero there. A row's part in that score is
``(event - risk * hazard) * terms - event * means + risk * hazard_of_means``, where the last three belong to the row's
time. In a logistic model the hazard is 1, and the means are 0. So a swap is judged without a new fit.
"""

from typing import NamedTuple

import numpy as np

from omics.core.kernels import kernel
from omics.synthesis.effects import RIDGE

_MOST_TIMES = 250
_CAUTION = 1.5  # Many small moves are better than one odd patient.
_TAKEN = 0.15  # About this share of the proposals is taken, the best, so that the table changes little.
_FLAGS = {"nsz", "contract", "reassoc"}


class Rows(NamedTuple):
    """Terms by rows, with NaN where a row is no part of a model; who has the event; and the rank of each row's time."""

    X: np.ndarray
    events: np.ndarray
    times: np.ndarray


class Models(NamedTuple):
    """Models end to end, each from its place in ``starts``. ``scaling`` turns scores into gaps; the rest go by time."""

    starts: np.ndarray
    terms: np.ndarray
    coefficients: np.ndarray
    scaling: np.ndarray
    hazard: np.ndarray
    means: np.ndarray
    hazard_of_means: np.ndarray


def time_ranks(time: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Return how many event times each row has reached. Where these are many, neighbours count as one."""
    steps = np.unique(time[events])
    return steps[:: -(-len(steps) // _MOST_TIMES) or 1].searchsorted(time, "right")


def statistics(rows: Rows, terms: np.ndarray, coefficients: np.ndarray, is_cox: bool) -> tuple[np.ndarray, ...]:
    """Return a model's score, the inverse of its information, and its three arrays by time."""
    score, information, *by_time = _statistics(*rows, terms, coefficients, is_cox)
    return score - RIDGE * coefficients, np.linalg.inv(information), *by_time


def fit(rows: Rows, terms: np.ndarray, is_cox: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a model's coefficients and their standard errors. Ties are treated as by Breslow."""
    coefficients, step, slope = np.zeros(len(terms)), np.zeros(len(terms)), np.inf
    for _ in range(40):
        score, covariance, *_ = statistics(rows, terms, coefficients + step, is_cox)
        if score @ step < -slope / 2:  # It went well past the top, as skewed terms make it do.
            step, slope = step / 2, slope / 2
            continue
        coefficients, step = coefficients + step, covariance @ score
        if (slope := score @ step) < 0.1:
            return coefficients + step, np.diag(covariance) ** 0.5
    return coefficients, np.diag(covariance) ** 0.5


@kernel(error_model="numpy", inline="always")
def _risk(linear: float, is_cox: bool) -> float:
    odds = np.exp(min(linear, 30.0))
    return odds if is_cox else odds / (1 + odds)


@kernel(fastmath=_FLAGS, error_model="numpy")
def _statistics(
    X: np.ndarray, events: np.ndarray, times: np.ndarray, terms: np.ndarray, coefficients: np.ndarray, is_cox: bool
) -> tuple[np.ndarray, ...]:
    size, count, steps = len(terms), len(events), times.max() + 1
    own, risk, seen = np.empty((size, count)), np.zeros(count), np.zeros(count)
    for j in range(size):
        for i in range(count):
            risk[i] += coefficients[j] * X[terms[j], i]
    for j in range(size):
        for i in range(count):
            own[j, i] = 0.0 if np.isnan(risk[i]) else X[terms[j], i]
    for i in range(count):
        seen[i], risk[i] = (0.0, 0.0) if np.isnan(risk[i]) else (events[i], _risk(risk[i], is_cox))
    score, information = np.zeros(size), np.zeros((size, size))
    hazard, means, hazard_of_means = np.ones(steps), np.zeros((steps, size)), np.zeros((steps, size))
    if is_cox:
        at_risk, ended = np.zeros(steps), np.zeros(steps)
        for i in range(count):
            at_risk[times[i]] += risk[i]
            ended[times[i]] += seen[i]
            for j in range(size):
                means[times[i], j] += risk[i] * own[j, i]
        for t in range(steps - 1, 0, -1):
            at_risk[t - 1] += at_risk[t]
            for j in range(size):
                means[t - 1, j] += means[t, j]
        for t in range(steps):
            rise = ended[t] / (at_risk[t] + 1e-300)
            hazard[t] = rise + (hazard[t - 1] if t else 0.0)
            for j in range(size):
                means[t, j] /= at_risk[t] + 1e-300
                hazard_of_means[t, j] = rise * means[t, j] + (hazard_of_means[t - 1, j] if t else 0.0)
                for k in range(j + 1):
                    information[j, k] -= ended[t] * means[t, j] * means[t, k]
    for i in range(count):
        seen[i] -= risk[i] * hazard[times[i]]
        risk[i] *= hazard[times[i]] if is_cox else 1 - risk[i]
    for j in range(size):
        total = 0.0
        for i in range(count):
            total += seen[i] * own[j, i]
        score[j] = total
        for k in range(j + 1):
            total = information[j, k] + RIDGE * (j == k)
            for i in range(count):
                total += risk[i] * own[j, i] * own[k, i]
            information[j, k] = information[k, j] = total
    return score, information, hazard, means, hazard_of_means


@kernel(fastmath=_FLAGS, error_model="numpy")
def choose_swaps(
    swaps: Rows,
    models: Models,
    touched: np.ndarray,
    is_cox: bool,
    gaps: np.ndarray,
    products: np.ndarray,
    product_gaps: np.ndarray,
    least_gain: float,
) -> tuple[np.ndarray, float]:
    """Return which swaps close the gaps, which are updated, and the gain to ask of the next.

    ``swaps`` has for each the two rows after it and the two before. ``products`` is what it does to ``product_gaps``.
    """
    starts, terms, coefficients, scaling, hazard, means, hazard_of_means = models
    taken, (change, score, own) = np.zeros(len(products), np.bool_), np.zeros((3, len(gaps)))
    touched_models = np.flatnonzero(touched)
    for swap in range(len(taken)):
        gain = 0.0
        for j in range(len(product_gaps)):
            gain -= products[swap, j] * (2 * product_gaps[j] + _CAUTION * products[swap, j])
        for model in touched_models:
            # Unsigned indices spare the test for negative ones, which would take half of the time.
            start, end = np.uint64(starts[model]), np.uint64(starts[model + 1])
            for j in range(start, end):
                score[j] = 0
            for row in range(4):
                linear, sign, t, x = 0.0, 1.0 if row < 2 else -1.0, swaps.times[swap, row], swaps.X[swap, row]
                for j in range(start, end):
                    own[j] = x[np.uint64(terms[j])]
                    linear += coefficients[j] * own[j]
                if not np.isnan(linear):
                    event, risk = sign * swaps.events[swap, row], sign * _risk(linear, is_cox)
                    for j in range(start, end):
                        score[j] += (event - risk * hazard[t, model]) * own[j]
                    for j in range(start, end if is_cox else start):
                        score[j] += risk * hazard_of_means[t, j] - event * means[t, j]
            for j in range(start, end):
                total = 0.0
                for k in range(end - start):
                    total += scaling[j, k] * score[start + k]
                change[j] = total
                gain -= total * (2 * gaps[j] + _CAUTION * total)
        taken[swap] = gain > least_gain
        least_gain = max(least_gain * np.exp(0.3 * (taken[swap] - _TAKEN)), 1e-4)
        if taken[swap]:
            for j in range(len(gaps)):
                gaps[j] += change[j]
            for j in range(len(product_gaps)):
                product_gaps[j] += products[swap, j]
    return taken, least_gain
