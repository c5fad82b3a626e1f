"""Gives a synthetic table the real one's regression coefficients, by swapping values within columns.

A drawn table has sampling error of its own, as large as a study's, and lacks every association that was too weak for
its generator. Swaps remove both, and leave each column's distribution as it is.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from omics.synthesis.effects import Response, Terms
from omics.synthesis.schema import Schema
from omics.synthesis.submodels import Models, Rows, choose_swaps, fit, statistics, time_ranks

_SWEEPS = 40
_SWEPT_CELLS = 60_000_000  # A very large table gets fewer sweeps.
_PROPOSALS = 8  # For each column and sweep, times the root of the rows.
_CLOSE = 0.7  # In standard errors; half of it for the models on all columns.
_STALLED = 0.95  # The share of the squared gaps that four sweeps leave.
_SKEWED = 0.98  # A term's correlation with its normal scores.
_SIZES = (3, 4, 5, 3, 4, 6, 2, 3, 5, 8)
_EFFORT = 60_000  # Random models times rows: a generator that saw more rows needs less help.
_FEWEST_EVENTS = 10
_MOST_CELLS = 5_000_000
"""Rows times terms. A larger table is left as drawn."""

Allowed = Callable[[np.ndarray], np.ndarray]
Move = tuple[int, ...]
"""Columns that two rows exchange together."""


class _Model(NamedTuple):
    terms: np.ndarray
    coefficients: np.ndarray
    errors: np.ndarray
    is_main: bool


class Adjustment:
    """Holds a table to several regressions: on all columns, on each alone, and on random sets of them.

    The first takes every row, and the others those without gaps, as most programs do. Each is fitted to the values,
    and where they are skewed to their normal scores and logarithms. Correlations between terms are kept too.
    """

    def __init__(self, real: np.ndarray, schema: Schema, response: Response, rng: np.random.Generator) -> None:
        self._terms, self._response, self._size = Terms(real, schema, response), response, len(real)
        self._is_cox, self._models = response.time is not None, list[_Model]()
        if not self._is_small(real):
            return
        X, self._curves = self._terms(real), list[tuple[int, np.ndarray, np.ndarray]]()
        self._forms = np.tile(np.arange(X.shape[1]), (3, 1))
        for term in np.flatnonzero(self._terms.is_number):
            levels, curves = _curves(X[:, term], real[:, self._terms.columns[term]])
            for form, curve in enumerate(curves, 1):
                self._forms[form:, term] = X.shape[1] + len(self._curves)
                self._curves.append((int(term), levels, curve))
        self._scored, bent = self._forms[1], [term for term, *_ in self._curves]
        self._columns = np.append(self._terms.columns, self._terms.columns[bent])
        self._gapped = np.flatnonzero(np.isnan(real).any(axis=0)[self._columns])
        self._columns = np.r_[self._columns, self._columns[self._gapped], -1]
        rows = self._rows(real)
        self._products = rows.X[self._scored] @ rows.X[self._scored].T
        self._models = [*self._fitted(rows, rng)]
        if self._models:
            self._oddest = np.quantile(self._oddness(rows.X.T), 0.99)

    def apply(self, values: np.ndarray, allowed: Allowed, rng: np.random.Generator) -> None:
        """Swap cells in place. ``allowed`` tells which rows may be published."""
        if not (self._models and self._is_small(values)):
            return
        time, outcome = self._response.time, self._response.outcome
        moves: list[Move] = [(column,) for column in np.unique(self._terms.columns)]
        moves += [] if time is None else [(time,), (time, outcome)]
        rows, share, least_gains = self._rows(values), self._size / len(values), dict.fromkeys(moves, 0.3)
        product_gaps = (share * rows.X[self._scored] @ rows.X[self._scored].T - self._products) / self._size**0.5
        is_main, errors = np.concatenate([[model.is_main] * len(model.terms) for model in self._models]), []
        for sweep in range(min(_SWEEPS, _SWEPT_CELLS // (len(values) * len(self._scored)))):
            # Without the real extremes not every model can be met, so those on all columns count for more and more.
            weights = np.where(is_main, 1.5 + sweep / 10, 1)
            models, gaps = self._linearised(rows, weights)
            errors.append(np.square(gaps / weights).sum())
            is_close = (np.abs(gaps / weights) * (1 + is_main) < _CLOSE).all()
            if is_close or (sweep > 8 and errors[-1] > _STALLED * errors[-5]):
                return
            for move in moves:
                pairs, swaps = self._proposed(values, rows, move, allowed, rng)
                is_moved = np.isin(self._columns, move)
                touched = np.logical_or.reduceat(is_moved[models.terms] | (time in move), models.starts[:-1])
                moved, Z = is_moved[self._scored], swaps.X[:, :, self._scored]
                products = (Z[:, 0] - Z[:, 2])[:, moved, None] * (Z[:, 2] - Z[:, 3])[:, None, ~moved]
                own = product_gaps[cells := np.ix_(moved, ~moved)].copy(order="C")
                products = np.ascontiguousarray(products.reshape(len(pairs), own.size) * (share / self._size**0.5))
                taken, least_gains[move] = choose_swaps(
                    swaps, models, touched, self._is_cox, gaps, products, own.ravel(), least_gains[move]
                )
                product_gaps[cells] = product_gaps.T[cells] = own
                pairs = pairs[taken]
                values[pairs[..., None], move] = values[pairs[:, ::-1, None], move]
                rows.X.T[pairs], rows.events[pairs], rows.times[pairs] = (part[taken, :2] for part in swaps)

    def _is_small(self, values: np.ndarray) -> bool:
        return 0 < len(values) * len(self._terms.columns) <= _MOST_CELLS

    def _rows(self, values: np.ndarray) -> Rows:
        """Return the terms, the curves of skewed ones, those that have gaps again with NaN, and ones."""
        X, events, time = self._terms(values).T, self._response.events(values), self._response.time
        X = np.vstack([X, *(np.interp(X[term], levels, curve) for term, levels, curve in self._curves)])
        gapped = np.where(np.isnan(values.T[self._columns[self._gapped]]), np.nan, X[self._gapped])
        times = np.zeros(len(values), int) if time is None else time_ranks(values[:, time], events)
        return Rows(np.ascontiguousarray(np.vstack([X, gapped, np.ones(len(values))])), events * 1.0, times)

    def _fitted(self, rows: Rows, rng: np.random.Generator) -> Iterator[_Model]:
        columns, complete = np.unique(self._terms.columns), np.arange(len(rows.X))
        complete[self._gapped] = len(rows.X) - 1 - len(self._gapped) + np.arange(len(self._gapped))
        sizes = np.resize(_SIZES, min(max(_EFFORT // self._size, 20), 7 * len(columns)))
        subsets = [*columns[:, None], *(rng.permutation(columns)[:size] for size in sizes)]
        seen, intercept = set(), [] if self._is_cox else [len(rows.X) - 1]
        for number, subset in enumerate([columns, columns, *subsets]):
            own = np.flatnonzero(np.isin(self._terms.columns, subset) & ~(self._terms.is_gap & (number > 0)))
            for form, terms in enumerate(self._forms[:, own]):
                terms = np.array([*(complete[terms] if number else terms), *intercept], int)
                is_used = ~np.isnan(rows.X[terms]).any(axis=0)
                if len(own) and tuple(terms) not in seen and rows.events[is_used].sum() >= _FEWEST_EVENTS:
                    seen.add(tuple(terms))
                    yield _Model(terms, *fit(rows, terms, self._is_cox), number < 2 and not form)

    def _linearised(self, rows: Rows, weights: np.ndarray) -> tuple[Models, np.ndarray]:
        """Return the models in a table, and the weighted gaps of their coefficients, in real standard errors."""
        sizes = [len(model.terms) for model in self._models]
        starts, scaling, gaps = np.cumsum([0, *sizes]), np.zeros((sum(sizes), max(sizes))), np.empty(sum(sizes))
        by_time = []
        for model, start, end in zip(self._models, starts, starts[1:], strict=False):
            score, covariance, *own = statistics(rows, model.terms, model.coefficients, self._is_cox)
            scaling[start:end, : len(score)] = block = covariance * (weights[start] / model.errors)[:, None]
            gaps[start:end] = block @ score
            by_time.append(own)
        terms, coefficients, *_ = zip(*self._models, strict=True)
        stacked = map(np.column_stack, zip(*by_time, strict=True))
        return Models(starts, np.concatenate(terms), np.concatenate(coefficients), scaling, *stacked), gaps

    def _proposed(
        self, values: np.ndarray, rows: Rows, move: Move, allowed: Allowed, rng: np.random.Generator
    ) -> tuple[np.ndarray, Rows]:
        """Return pairs of rows that may swap some columns, and each pair after the swap and before it."""
        count = min(int(_PROPOSALS * len(values) ** 0.5), len(values) // 2)
        pairs = rng.choice(len(values), (count, 2), replace=False)
        pairs = pairs[(values[pairs[:, :1], move] != values[pairs[:, 1:], move]).any(axis=1)]
        if move == (self._response.time,):  # Only within a class, which keeps the Kaplan-Meier curve.
            pairs = pairs[np.equal(*values[pairs.T, self._response.outcome])]
        after = values[pairs]
        after[..., move] = after[:, ::-1, move]
        pairs = pairs[allowed(after.reshape(-1, values.shape[1])).reshape(-1, 2).all(axis=1)]
        stay, swapped, is_moved = np.tile(pairs, 2), np.c_[pairs[:, ::-1], pairs], np.isin(self._columns, move)
        X = rows.X.T[stay]
        X[:, :2, is_moved] = X[:, 3:1:-1, is_moved]
        # Extreme values would gather in a few rows, whose outcome is then so certain that they weigh nothing.
        odd = self._oddness(X)
        fine = (odd[:, :2] <= np.maximum(odd[:, 2:], self._oddest)).all(axis=1)
        source = (swapped if self._response.time in move else stay)[fine]
        return pairs[fine], Rows(*map(np.ascontiguousarray, (X[fine], rows.events[source], rows.times[source])))

    def _oddness(self, X: np.ndarray) -> np.ndarray:
        """Return how far each row's risk in the first model is from the average."""
        own = slice(None if self._is_cox else -1)
        return np.abs(X[..., self._models[0].terms[own]] @ self._models[0].coefficients[own])


def _curves(term: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a term's levels, and if it is skewed their normal scores and, where those differ again, logarithms."""
    levels, first, codes, counts = np.unique(term, return_index=True, return_inverse=True, return_counts=True)
    curves = [levels, ndtri((counts.cumsum() - counts / 2) / len(term))]
    if np.nanmin(column) >= 0:
        values = np.nan_to_num(column[first], nan=np.nanmean(column))
        logarithms = np.log(values + values[values > 0].min() * (values.min() == 0))
        curves.append((logarithms - logarithms[codes].mean()) / logarithms[codes].std())
    likeness = np.corrcoef(np.array(curves)[:, codes]).diagonal(1)
    return levels, curves[1 : 1 + np.cumprod(likeness < _SKEWED).sum()]
