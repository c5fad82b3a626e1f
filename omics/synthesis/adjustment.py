"""Gives a synthetic table the real one's regression coefficients, by swapping values within columns.

A drawn table has sampling error of its own, as large as a study's, and lacks every association that was too weak for
its generator. Swaps remove both, and leave each column's distribution as it is.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, ndtri

from omics.synthesis.effects import Response, Terms, regress
from omics.synthesis.schema import Schema

_SWEEPS = 8
_PROPOSALS = 256
_CLOSE = 0.4  # Swapping stops when no coefficient is further off, in standard errors.
_PAIR_WEIGHT = 1.0
_CAUTION = 1.5  # Many small moves are better than one odd patient.
_SUBMODELS = (2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 8, 8, 10, 12)
_FEWEST_EVENTS = 10
_FEW_ROWS = 1500  # With more, a generator keeps the correlations, and the other models follow from the first.
MOST_CELLS = 3_000_000
"""Rows times the square of the terms. A larger table is left as drawn, since the work grows as that does."""


Allowed = Callable[[np.ndarray], np.ndarray]


class _Model(NamedTuple):
    """A regression on the rows that have no gap in the columns that it ``needs``."""

    needs: np.ndarray
    terms: list[int]
    coefficients: np.ndarray
    covariance: np.ndarray
    is_main: bool


class Adjustment:
    """Holds a table to several regressions: on all columns, on each alone, and on random sets of them.

    The first takes every row, and the others those without gaps, as most programs do. Each is fitted to the values,
    and to their normal scores, which stand for any transformation. A table has a model's real coefficients if its
    score is zero there, so a swap is judged without a new fit. Correlations between terms are kept too.
    """

    def __init__(self, real: np.ndarray, schema: Schema, response: Response, rng: np.random.Generator) -> None:
        self._terms, self._response, self._size = Terms(real, schema, response), response, len(real)
        X, columns = self._terms(real), np.unique(self._terms.columns)
        self._moves = [[column] for column in columns]
        self._moves += [] if response.time is None else [[response.time], [response.time, response.outcome]]
        self._scores = {}
        for term in np.flatnonzero(self._terms.is_number):
            levels, counts = np.unique(X[:, term], return_counts=True)
            if len(levels) > 2:
                self._scores[term] = levels, ndtri((counts.cumsum() - counts / 2) / len(X))
        self._columns = np.append(self._terms.columns, self._terms.columns[[*self._scores]])
        scored = np.arange(X.shape[1])
        scored[[*self._scores]] = X.shape[1] + np.arange(len(self._scores))
        self._pairs, X = scored[np.array(np.triu_indices(len(scored), 1))], self._design(real)
        self._products = X.T @ X
        self._models = [*self._fitted(real, X, scored, rng)] if self._is_small(real) else []
        if self._models:
            # A logistic model's last term is the intercept.
            terms = [[*model.terms, X.shape[1]][: len(model.coefficients)] for model in self._models]
            self._term, self._model = np.concatenate(terms), np.repeat(range(len(terms)), [*map(len, terms)])
            self._slopes = np.zeros((X.shape[1] + 1, len(terms)))
            self._slopes[self._term, self._model] = np.concatenate([model.coefficients for model in self._models])
            self._oddest = np.quantile(self._oddness(real), 0.99)
            self._needs = np.column_stack([model.needs for model in self._models]).astype(float)

    def apply(self, values: np.ndarray, allowed: Allowed, rng: np.random.Generator) -> None:
        """Swap cells in place. ``allowed`` tells which rows may be published."""
        for sweep in range(_SWEEPS if self._models and self._is_small(values) else 0):
            # Without the real extremes not every model can be met, so those on all columns count for more and more.
            weights = 1 + sweep / 2 * np.array([model.is_main for model in self._models])[self._model]
            scaling = weights * block_diag(*(self._scaling(model, values) for model in self._models))
            for move in self._moves:
                if (self._swap(values, move, scaling, allowed, rng) < _CLOSE * weights).all():
                    return

    def _is_small(self, values: np.ndarray) -> bool:
        return len(values) * len(self._terms.columns) ** 2 <= MOST_CELLS

    def _fitted(
        self, real: np.ndarray, X: np.ndarray, scored: np.ndarray, rng: np.random.Generator
    ) -> Iterator[_Model]:
        columns, missing = np.unique(self._terms.columns), np.isnan(real)
        subsets = [*columns[:, None], *(rng.permutation(columns)[:size] for size in _SUBMODELS if size < len(columns))]
        forms = [np.arange(len(scored)), scored]
        if len(real) > _FEW_ROWS:
            subsets, forms = [], forms[:1]
        for number, subset in enumerate([columns, *subsets, *[columns] * int(missing[:, columns].any())]):
            needs = np.isin(np.arange(real.shape[1]), subset) & (number > 0)
            own = np.flatnonzero(np.isin(self._terms.columns, subset) & ~(self._terms.is_gap & (number > 0)))
            rows = ~missing[:, needs].any(axis=1)
            if len(own) and self._response.events(real[rows]).sum() >= _FEWEST_EVENTS:
                for form, terms in enumerate(dict.fromkeys(tuple(one[own]) for one in forms)):
                    fit = regress(X[rows][:, terms], real[rows], self._response)
                    yield _Model(needs, [*terms], *fit, len(subset) == len(columns) and not form)

    def _scaling(self, model: _Model, values: np.ndarray) -> np.ndarray:
        """Return the matrix that turns a model's score into the gaps of its coefficients, in real standard errors."""
        covariance, rows = model.covariance, values[~np.isnan(values[:, model.needs]).any(axis=1)]
        if model.is_main and self._response.events(rows).sum() >= _FEWEST_EVENTS:
            covariance = regress(self._design(rows)[:, model.terms], rows, self._response)[1] * len(values) / self._size
        return covariance / np.diag(model.covariance) ** 0.5

    def _swap(
        self, values: np.ndarray, move: list[int], scaling: np.ndarray, allowed: Allowed, rng: np.random.Generator
    ) -> np.ndarray:
        """Propose swaps within some columns, make those that help, and return the gaps that are left."""
        share, count = self._size / len(values), min(_PROPOSALS, len(values) // 2)
        moved, weight = np.isin(self._columns, move), _PAIR_WEIGHT / self._size**0.5
        first, second = (side[moved[self._pairs].any(axis=0)] for side in self._pairs)
        X, scores = self._design(values), self._scorer(values)
        products = (share * X.T @ X - self._products)[first, second]
        gap = np.append(share * scores(values, X).sum(axis=0) @ scaling, weight * products)
        rows = rng.choice(len(values), (2, count), replace=False)
        after = values[rows]
        after[:, :, move] = after[::-1, :, move]
        # Extreme values would gather in a few rows, whose outcome is then so certain that they weigh nothing.
        odd = [self._oddness(np.concatenate(side)) for side in (after, values[rows])]
        fine = (
            (allowed(np.concatenate(after)) & (odd[0] <= np.maximum(odd[1], self._oddest))).reshape(2, -1).all(axis=0)
        )
        if move == [self._response.time]:  # Only within a class, which keeps the Kaplan-Meier curve.
            fine &= np.equal(*after[:, :, self._response.outcome])
        rows, after = rows[:, fine], after[:, fine]
        both = np.concatenate([*after, *values[rows]])
        X, signs = self._design(both), share * np.array([1, 1, -1, -1])
        moved, paired = (
            np.tensordot(signs, part.reshape(4, len(both) // 4, part.shape[1]), 1)
            for part in (scores(both, X), X[:, first] * X[:, second])
        )
        changes = np.hstack([moved @ scaling, weight * paired])
        taken = _closing(gap, changes)
        values[rows[:, taken]] = after[:, taken]
        return np.abs(gap + changes[taken].sum(axis=0))[: len(scaling)]

    def _oddness(self, values: np.ndarray) -> np.ndarray:
        """Return how far each row's risk in the first model is from the average."""
        return np.abs(self._design(values) @ self._slopes[:-1, 0])

    def _design(self, values: np.ndarray) -> np.ndarray:
        X = self._terms(values)
        return np.column_stack([X, *(np.interp(X[:, term], *scores) for term, scores in self._scores.items())])

    def _scorer(self, table: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Return the function that gives the part of a table's rows in each coefficient's score."""
        time = self._response.time

        def parts(values: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Return each coefficient's term, and each model's events and expected events but for the baseline."""
            X, used = np.column_stack([X, np.ones(len(X))]), np.isnan(values) @ self._needs == 0
            risks = (expit if time is None else np.exp)(np.minimum(X @ self._slopes, 30))
            return X[:, self._term], used * self._response.events(values)[:, None], used * risks

        def logistic(values: np.ndarray, X: np.ndarray) -> np.ndarray:
            terms, events, risks = parts(values, X)
            return terms * (events - risks)[:, self._model]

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
            return events[:, self._model] * (terms - means[at]) - expected

        return cox


def _closing(gap: np.ndarray, changes: np.ndarray) -> list[int]:
    """Return the changes that close a gap, each being the best that is left."""
    gains, taken = -2 * changes @ gap - _CAUTION * np.square(changes).sum(axis=1), []
    while gains.max(initial=0) > 0:
        taken.append(best := int(gains.argmax()))
        gains -= 2 * changes @ changes[best]
        gains[best] = -np.inf
    return taken
