"""The regression that people will run on synthetic patients: Cox's with a time, and otherwise the logistic one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from omics.clinical.labels import define_outcome
from omics.errors import InputError
from omics.stats.binary import logistic_fit
from omics.stats.cox import fit_cox
from omics.synthesis.schema import Column, ColumnType, Schema

MOST_TERMS = 40
_FEWEST_A_TERM = 5
RIDGE = 0.01  # On standardised terms: it only keeps collinear and separating ones finite.


@dataclass(frozen=True)
class Response:
    """`Roles` in an encoded table: positions of columns, and the codes that are events."""

    outcome: int
    positive: tuple[int, ...]
    time: int | None
    predictors: tuple[int, ...]

    def events(self, values: np.ndarray) -> np.ndarray:
        """Return which encoded rows have the event."""
        return np.isin(values[:, self.outcome], self.positive)


@dataclass(frozen=True)
class Roles:
    """What a table's columns are for.

    Attributes
    ----------
    outcome, time
        The column of classes, and that of the follow-up times that go with it, in any unit.
    positive
        The classes that are events. With a time they are read from their words; without, it is the rarest class.
    predictors
        The columns of the regression. By default, all others.
    """

    outcome: Any = None
    time: Any = None
    positive: Sequence[Any] = ()
    predictors: Sequence[Any] | None = None

    def schema(self, table: pd.DataFrame, types: Mapping[Any, ColumnType] | None = None) -> Schema:
        """Describe a table whose outcome holds labels and whose time holds numbers."""
        own: dict[Any, ColumnType] = {self.outcome: "category", self.time: "number"}
        return Schema.infer(table, {**(types or {}), **{name: own[name] for name in own if name is not None}})

    def response(self, table: pd.DataFrame, schema: Schema) -> Response | None:
        """Return the response, if there is an outcome."""
        outcome, time, names = self.outcome, self.time, schema.names
        if outcome is None:
            if time is not None:
                raise InputError(f"The time '{time}' needs its column of events. Name it in `outcome`.")
            return None
        if unknown := [label for label in self.positive if not (table[outcome] == label).any()]:
            raise InputError(f"The outcome '{outcome}' has no class '{unknown[0]}'.")
        if time is not None and not (table[time] >= 0).all():
            raise InputError(f"The time '{time}' is missing or negative in some rows. Leave those rows out.")
        codes = schema.columns[names.index(outcome)].encode(table[outcome]).astype(int)
        if len(self.positive):
            events = table[outcome].isin(self.positive).to_numpy()
        elif time is None:
            events = codes == np.bincount(codes).argmin()
        else:
            events = define_outcome(table, outcome, [time], unit="days").events(table, "The table") == 1
        used = {*(names if self.predictors is None else self.predictors)} - {outcome, time}
        return Response(
            names.index(outcome),
            tuple(np.unique(codes[events]).tolist()),
            None if time is None else names.index(time),
            tuple(j for j, name in enumerate(names) if name in used),
        )


class Terms:
    """Standardised terms of encoded rows: each number, each common category against the commonest, and each gap.

    Of more than `MOST_TERMS`, those that follow the response most closely are kept.
    """

    def __init__(self, real: np.ndarray, schema: Schema, response: Response) -> None:
        events = response.events(real)
        found = [(j, *term) for j in response.predictors for term in _terms(schema.columns[j], real[:, j], events)]
        table = pd.DataFrame(found, columns=["column", "level", "name", "strength"])
        table = table.iloc[np.sort(np.argsort(-table["strength"].abs().to_numpy(), kind="stable")[:MOST_TERMS])]
        self.columns, self._levels = table["column"].to_numpy(int), table["level"].to_numpy(float)
        self.names = table["name"].to_numpy(object)
        self.is_number, self.is_gap = np.isinf(self._levels), np.isnan(self._levels)
        raw = self._raw(real)
        self._centre, self.scale = np.nanmean(raw, axis=0), np.nanstd(raw, axis=0)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the terms of some rows. A missing number stands at the mean."""
        return np.nan_to_num((self._raw(values) - self._centre) / self.scale)

    def _raw(self, values: np.ndarray) -> np.ndarray:
        cells = values[:, self.columns]
        return np.where(self.is_number, cells, np.where(self.is_gap, np.isnan(cells), cells == self._levels))


def _terms(column: Column, values: np.ndarray, events: np.ndarray) -> list[tuple[float, str, float]]:
    """Return each term of a column: its level, its name, and its sum over the events once it is standardised.

    The level is infinite for a number, and NaN for a gap.
    """
    is_known = ~np.isnan(values)
    levels, codes, counts = np.unique(values[is_known], return_inverse=True, return_counts=True)
    ended = np.bincount(codes, events[is_known])

    def strength(members: Any, their_events: float) -> float:
        share = members / len(values)
        return (their_events - share * events.sum()) / (share * (1 - share)) ** 0.5

    gaps = []
    if min(counts.sum(), missing := len(values) - counts.sum()) >= _FEWEST_A_TERM:
        gaps = [(np.nan, f"{column.name}: missing", strength(missing, events[~is_known].sum()))]
    if len(levels) < 2:
        return gaps
    if column.categories is None and not column.holds_codes:
        return [(np.inf, str(column.name), ended @ (levels - np.nanmean(values)) / np.nanstd(values)), *gaps]
    labels, first = column.decode(levels), counts.argmax()
    others = [i for i in np.flatnonzero(counts >= _FEWEST_A_TERM) if i != first]
    names = {i: f"{column.name}: {labels[i]} vs {labels[first]}" for i in others}
    return [(levels[i], name, strength(counts[i], ended[i])) for i, name in names.items()] + gaps


def regress(X: np.ndarray, values: np.ndarray, response: Response) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of terms ``X`` of encoded rows, and their covariance. An intercept comes last."""
    events = response.events(values)
    if response.time is not None:
        fit = fit_cox(X, values[:, response.time], events, penalty=RIDGE)
        return fit.coef, fit.covariance
    X = np.column_stack([X, np.ones(len(X))])
    coefficients, risk = logistic_fit(X, events, ridge=RIDGE)
    return coefficients, np.linalg.inv((X.T * risk * (1 - risk)) @ X + RIDGE * np.eye(X.shape[1]))


def compare_effects(real: np.ndarray, synthetic: np.ndarray, schema: Schema, response: Response) -> pd.DataFrame:
    """Fit the same regression to both tables.

    Returns
    -------
    pandas.DataFrame
        Each ``term``'s log hazard ratio or log odds ratio, in the ``real`` and the ``synthetic`` rows, the real
        ``standard_error``, and their ``gap`` in standard errors. Numbers are in their own units.
    """
    terms = Terms(real, schema, response)
    shown = np.flatnonzero(~terms.is_gap)
    effects = np.full((3, len(shown)), np.nan)
    if len(shown) and all(response.events(values).any() for values in (real, synthetic)):
        (first, covariance), (second, _) = (regress(terms(values), values, response) for values in (real, synthetic))
        effects = np.array([first, second, np.diag(covariance) ** 0.5])[:, shown] / terms.scale[shown]
    table = pd.DataFrame(effects.T, columns=["real", "synthetic", "standard_error"])
    table.insert(0, "term", terms.names[shown])
    return table.assign(gap=(table["synthetic"] - table["real"]) / table["standard_error"])
