"""The regression that people will run on synthetic patients: Cox's with a time, and otherwise the logistic one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from omics.clinical.labels import define_outcome
from omics.errors import InputError
from omics.stats.cox import fit_cox
from omics.synthesis.schema import Column, ColumnType, Schema

MOST_TERMS = 40
_FEWEST_A_TERM = 5
_RIDGE = 0.01  # On standardised terms: it only keeps collinear and separating ones finite.


@dataclass(frozen=True)
class Response:
    """The position of the outcome, its codes that are events, and the position of the follow-up time if any."""

    outcome: int
    positive: tuple[int, ...]
    time: int | None = None

    def events(self, values: np.ndarray) -> np.ndarray:
        """Return which encoded rows have the event."""
        return np.isin(values[:, self.outcome], self.positive)


class Terms:
    """Standardised terms of encoded rows: each number, each common category against the commonest, and each gap.

    Of more than `MOST_TERMS`, those that follow the response most closely are kept.
    """

    def __init__(self, real: np.ndarray, schema: Schema, response: Response | None) -> None:
        skipped = () if response is None else (response.outcome, response.time)
        used = [j for j in range(real.shape[1]) if j not in skipped]
        found = [(j, *term) for j in used for term in _terms(schema.columns[j], real[:, j])]
        table = pd.DataFrame(found, columns=["column", "level", "name"])
        self._choose(table, real)
        if len(table) > MOST_TERMS:
            events = np.zeros(len(real)) if response is None else response.events(real)
            strongest = np.argsort(-np.abs(events @ self(real)), kind="stable")[:MOST_TERMS]
            self._choose(table.iloc[np.sort(strongest)], real)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the terms of some rows. A missing number stands at the mean."""
        return np.nan_to_num((self._raw(values) - self._centre) / self.scale)

    def _choose(self, table: pd.DataFrame, real: np.ndarray) -> None:
        self.columns, self._levels = table["column"].to_numpy(int), table["level"].to_numpy(float)
        self.names = table["name"].to_numpy(object)
        self.is_number, self.is_gap = np.isinf(self._levels), np.isnan(self._levels)
        raw = self._raw(real)
        self._centre, self.scale = np.nanmean(raw, axis=0), np.nanstd(raw, axis=0)

    def _raw(self, values: np.ndarray) -> np.ndarray:
        cells = values[:, self.columns]
        return np.where(self.is_number, cells, np.where(self.is_gap, np.isnan(cells), cells == self._levels))


def _terms(column: Column, values: np.ndarray) -> list[tuple[float, str]]:
    """Return the level and name of each term of a column. The level is infinite for a number, and NaN for a gap."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    has_gaps = min(counts.sum(), len(values) - counts.sum()) >= _FEWEST_A_TERM
    gaps = [(np.nan, f"{column.name}: missing")] * int(has_gaps)
    if len(levels) < 2:
        return gaps
    if column.categories is None and not column.holds_codes:
        return [(np.inf, str(column.name)), *gaps]
    labels, first = column.decode(levels), counts.argmax()
    others = [i for i in np.flatnonzero(counts >= _FEWEST_A_TERM) if i != first]
    return [(levels[i], f"{column.name}: {labels[i]} vs {labels[first]}") for i in others] + gaps


def regress(X: np.ndarray, values: np.ndarray, response: Response) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of terms ``X`` of encoded rows, and their covariance. An intercept comes last."""
    events = response.events(values)
    if response.time is not None:
        fit = fit_cox(X, values[:, response.time], events, penalty=_RIDGE)
        return fit.coef, fit.covariance
    X = np.column_stack([X, np.ones(len(X))])
    coefficients = np.zeros(X.shape[1])
    for _ in range(50):
        risk = expit(X @ coefficients)
        covariance = np.linalg.inv((X.T * risk * (1 - risk)) @ X + _RIDGE * np.eye(X.shape[1]))
        step = covariance @ (X.T @ (events - risk) - _RIDGE * coefficients)
        coefficients += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-8:
            break
    return coefficients, covariance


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


def table_schema(table: pd.DataFrame, outcome: Any, time: Any, types: Mapping[Any, ColumnType] | None) -> Schema:
    """Describe a table whose outcome holds labels and whose time holds numbers."""
    roles: dict[Any, ColumnType] = {outcome: "category", time: "number"}
    return Schema.infer(table, {**(types or {}), **{name: kind for name, kind in roles.items() if name is not None}})


def find_response(
    table: pd.DataFrame, schema: Schema, outcome: Any, time: Any, positive: Sequence[Any]
) -> Response | None:
    """Return the response of a table that has an outcome."""
    if outcome is None:
        if time is not None:
            raise InputError(f"The time '{time}' needs its column of events. Name it in `outcome`.")
        return None
    position = schema.names.index(outcome)
    codes = schema.columns[position].encode(table[outcome]).astype(int)
    if unknown := [label for label in positive if not (table[outcome] == label).any()]:
        raise InputError(f"The outcome '{outcome}' has no class '{unknown[0]}'.")
    if len(positive):
        events = table[outcome].isin(positive).to_numpy()
    elif time is None:
        events = codes == np.bincount(codes).argmin()
    else:
        events = define_outcome(table, outcome, [time], unit="days").events(table, "The table") == 1
    if time is not None and not (table[time] >= 0).all():
        raise InputError(f"The time '{time}' is missing or negative in some rows. Leave those rows out.")
    return Response(
        position, tuple(np.unique(codes[events]).tolist()), None if time is None else schema.names.index(time)
    )
