"""Gives a synthetic table the real one's regression coefficients, by swapping values within columns.

A drawn table has sampling error of its own, as large as a study's, and lacks every association that was too weak for
its generator. Swaps remove both, and leave each column's distribution as it is.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, ndtri

from omics.synthesis.effects import Response, Terms, regress
from omics.synthesis.schema import Schema

_SWEEPS = 8
_PROPOSALS = 256
_CLOSE = 0.4  # Swapping stops when no coefficient is further off, in standard errors.
_MAIN_WEIGHT, _PAIR_WEIGHT = 3.0, 0.5
_CAUTION = 1.5  # Many small moves are better than one odd patient.
_SUBMODELS = (2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 8, 8, 10, 12)
_FEWEST_EVENTS = 10
MOST_CELLS = 400_000
"""Rows times terms. A larger table is left as drawn."""


class Adjustment:
    """Holds a table to several regressions: on all columns, on each alone, and on random sets of them.

    The first takes every row, and the others those without gaps, as most programs do. Each is fitted to the values,
    and to their normal scores, which stand for any transformation. A table has a model's real
    coefficients if its score is zero there, so nothing is refitted. Correlations between terms are kept too.
    """

    def __init__(self, real: np.ndarray, schema: Schema, response: Response, rng: np.random.Generator) -> None:
        self._terms, self._response, self._size = Terms(real, schema, response), response, len(real)
        X, columns, events = self._terms(real), np.unique(self._terms.columns), response.events(real)
        self._scores = {}
        for term in np.flatnonzero(self._terms.is_number):
            levels, counts = np.unique(X[:, term], return_counts=True)
            if len(levels) > 2:
                self._scores[term] = levels, ndtri((counts.cumsum() - counts / 2) / len(X))
        self._columns = np.append(self._terms.columns, self._terms.columns[[*self._scores]])
        plain, scored = np.arange(X.shape[1]), np.arange(X.shape[1])
        scored[[*self._scores]] = X.shape[1] + np.arange(len(self._scores))
        X = self._design(real)
        self._moves = [[column] for column in columns]
        self._moves += [] if response.time is None else [[response.time], [response.time, response.outcome]]
        self._pairs = tuple(scored[side] for side in np.triu_indices(len(scored), 1))
        self._products = X.T @ X
        self._needs, chosen, slopes, scalings = [], [], [], []
        subsets = [*columns[:, None], *(rng.permutation(columns)[:size] for size in _SUBMODELS if size < len(columns))]
        subsets += [columns] * int(np.isnan(real[:, columns]).any())
        for number, subset in enumerate([columns, *subsets] if len(X) * len(plain) <= MOST_CELLS else []):
            needs = np.isin(np.arange(real.shape[1]), subset) & (number > 0)
            own = np.flatnonzero(np.isin(self._terms.columns, subset) & ~(self._terms.is_gap & (number > 0)))
            rows = ~np.isnan(real[:, needs]).any(axis=1)
            is_fit = len(own) and events[rows].sum() >= _FEWEST_EVENTS
            for terms in dict.fromkeys(tuple(form[own]) for form in (plain, scored) if is_fit):
                fitted, covariance = regress(X[rows][:, terms], real[rows], response)
                chosen.append(np.append(terms, X.shape[1])[: len(fitted)])
                slopes.append(np.bincount(chosen[-1], fitted, X.shape[1] + 1))
                is_main = len(subset) == len(columns) and terms == tuple(own)
                scalings.append(covariance / np.diag(covariance) ** 0.5 * (_MAIN_WEIGHT if is_main else 1))
                self._needs.append(needs)
        if chosen:
            self._term, self._model = np.concatenate(chosen), np.repeat(range(len(chosen)), [*map(len, chosen)])
            self._slopes, self._scaling = np.transpose(slopes), block_diag(*scalings)

    def apply(self, values: np.ndarray, allowed: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> None:
        """Swap cells in place. ``allowed`` tells which rows may be published."""
        if not self._needs or len(values) * len(self._terms.columns) > MOST_CELLS:
            return
        share, count = self._size / len(values), min(_PROPOSALS, len(values) // 2)
        weight, first, second = _PAIR_WEIGHT / self._size**0.5, *self._pairs
        for _ in range(_SWEEPS):
            X, influence = self._design(values), self._influence(values)
            gap = share * influence(values, X).sum(axis=0)
            if np.abs(gap).max() < _CLOSE:
                break
            gap = np.append(gap, weight * (share * X.T @ X - self._products)[self._pairs])
            for move in self._moves:
                rows = rng.choice(len(values), (2, count), replace=False)
                before, after = values[rows], values[rows]
                after[:, :, move] = before[::-1, :, move]
                both = np.concatenate([*after, *before])
                X, moved = self._design(both), np.isin(self._columns, move)
                touched = np.append(np.ones(len(self._term), bool), pairs := moved[first] | moved[second])
                moments = np.hstack([influence(both, X), weight * X[:, first[pairs]] * X[:, second[pairs]]])
                changes = np.tensordot([share, share, -share, -share], moments.reshape(4, count, -1), 1)
                fine = np.flatnonzero(allowed(both[: 2 * count]).reshape(2, -1).all(axis=0))
                taken = fine[_closing(gap[touched], changes[fine])]
                values[rows[:, taken]] = after[:, taken]
                gap[touched] += changes[taken].sum(axis=0)

    def _design(self, values: np.ndarray) -> np.ndarray:
        X = self._terms(values)
        return np.column_stack([X, *(np.interp(X[:, term], *scores) for term, scores in self._scores.items())])

    def _influence(self, table: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Return the function that gives how far rows of a table move each coefficient, in standard errors."""
        time = self._response.time

        def parts(values: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Return each coefficient's term, and each model's events and expected events but for the baseline."""
            X, used = np.column_stack([X, np.ones(len(X))]), np.isnan(values) @ np.transpose(self._needs) == 0
            risks = (expit if time is None else np.exp)(np.minimum(X @ self._slopes, 30))
            return X[:, self._term], used * self._response.events(values)[:, None], used * risks

        def logistic(values: np.ndarray, X: np.ndarray) -> np.ndarray:
            terms, events, risks = parts(values, X)
            return terms * (events - risks)[:, self._model] @ self._scaling

        if time is None:
            return logistic
        table = table[np.argsort(table[:, time])]
        times, (terms, events, risks) = table[:, time], parts(table, self._design(table))
        at_risk, sums = (
            one[::-1].cumsum(axis=0)[::-1][times.searchsorted(times)] for one in (risks, terms * risks[:, self._model])
        )
        steps, means = (events / (at_risk + 1e-300))[:, self._model], sums / (at_risk + 1e-300)[:, self._model]
        hazard, hazard_of_means = steps.cumsum(axis=0), (steps * means).cumsum(axis=0)

        def cox(values: np.ndarray, X: np.ndarray) -> np.ndarray:
            (terms, events, risks), at = parts(values, X), times.searchsorted(values[:, time], "right") - 1
            expected = risks[:, self._model] * (terms * hazard[at] - hazard_of_means[at])
            return (events[:, self._model] * (terms - means[at]) - expected) @ self._scaling

        return cox


def _closing(gap: np.ndarray, changes: np.ndarray) -> list[int]:
    """Return the changes that close a gap, each being the best that is left."""
    gains, taken = -2 * changes @ gap - _CAUTION * np.square(changes).sum(axis=1), []
    while gains.max(initial=0) > 0:
        taken.append(best := int(gains.argmax()))
        gains -= 2 * changes @ changes[best]
        gains[best] = -np.inf
    return taken
