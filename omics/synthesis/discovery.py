"""Finding the rules that every real patient keeps, and that chance cannot explain."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from omics.synthesis.marginals import level_codes
from omics.synthesis.rules import Condition, Rule
from omics.synthesis.schema import Schema

_FALSE_RULES = 0.01
"""The number of rules, at most, that a table of independent columns is expected to give."""


def discover_rules(real: np.ndarray, schema: Schema, outcome: int | None = None) -> list[Rule]:
    """Return the rules of an encoded table.

    They are of four kinds: one column determines another; two values never meet; a category bounds a number; and one
    number never exceeds another. Being missing counts as a value. No rule prescribes the ``outcome`` column.
    """
    # A number with many values is only known or missing here.
    states = [
        real[:, j] if column.discrete else np.where(np.isnan(real[:, j]), np.nan, 0.0)
        for j, column in enumerate(schema.columns)
    ]
    codes = [level_codes(state) for state in states]
    facts = [
        [_fact(j, level, schema.columns[j].discrete) for level in np.unique(state)] for j, state in enumerate(states)
    ]
    limit = np.log(_FALSE_RULES) - 2 * np.log(sum(min(len(levels), 20) + 1 for levels in facts))
    varied = [j for j in range(len(facts)) if len(facts[j]) > 1]
    varied.sort(key=lambda j: (j != outcome, len(facts[j]), not schema.columns[j].discrete))
    rules: list[Rule] = []
    for first, second in combinations(varied, 2):
        counts = crosstab(codes[first], codes[second])
        if _determines(counts, limit):
            rules += _consequences(counts, facts[first], facts[second])
        elif first != outcome and _determines(counts.T, limit):
            rules += _consequences(counts.T, facts[second], facts[first])
        else:
            rules += _exclusions(counts, facts[first], facts[second], limit)
    numbers = [j for j, column in enumerate(schema.columns) if column.categories is None]
    measured = [j for j in numbers if not schema.columns[j].discrete]
    for j in measured:
        for by in varied:
            rules += _bounds(real[:, j], j, codes[by], facts[by], limit) if by != j else []
    rules += _orders(real, [j for j in numbers if j in measured or len(facts[j]) > 3], measured, limit)
    return sorted(rules, key=lambda rule: [(condition.column, condition.values) for condition in rule.when])


def crosstab(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the pairs of two columns of codes."""
    shape = first.max() + 1, second.max() + 1
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def cramers_v(counts: np.ndarray) -> float:
    """Return Cramér's V of a contingency table, or NaN if either column is constant."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return np.nan
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    return float(np.sqrt(max(phi_squared, 0) / (min(counts.shape) - 1)))


def _fact(column: int, level: float, discrete: bool) -> Condition:
    if np.isnan(level):
        return Condition(column, "is missing")
    return Condition(column, "==", (float(level),)) if discrete else Condition(column, "is known")


def _log_chance_apart(first: ArrayLike, second: ArrayLike, total: int) -> np.ndarray:
    """Return the log probability that random groups of these sizes share no patient."""
    first, second = np.asarray(first), np.asarray(second)
    outside = np.maximum(total - first - second, 0)
    return gammaln(total - first + 1) + gammaln(total - second + 1) - gammaln(total + 1) - gammaln(outside + 1)


def _determines(counts: np.ndarray, limit: float) -> bool:
    """Whether each row has one column, with too many patients a row for that to be chance."""
    if (np.count_nonzero(counts, axis=1) > 1).any():
        return False
    shares = counts.sum(axis=0) / counts.sum()
    sizes = counts.sum(axis=1)
    return bool(np.logaddexp.reduce(sizes[:, None] * np.log(shares), axis=1).sum() < limit)


def _consequences(counts: np.ndarray, causes: list[Condition], effects: list[Condition]) -> Iterator[Rule]:
    for cause, effect in zip(causes, counts.argmax(axis=1), strict=True):
        yield Rule((cause,), effects[effect])
        if effects[effect].operator == "==" and effects[-1].operator == "is missing":
            yield Rule((cause,), Condition(effects[effect].column, "is known"))


def _exclusions(counts: np.ndarray, causes: list[Condition], effects: list[Condition], limit: float) -> Iterator[Rule]:
    if counts.all():
        return
    total, column = counts.sum(), effects[0].column
    absent = (counts == 0) * counts.sum(axis=0)
    never = _log_chance_apart(counts.sum(axis=1, keepdims=True), absent, total) < limit
    # A cause with a single effect excludes the rare alternatives too.
    single = (np.count_nonzero(counts, axis=1) == 1) & (
        _log_chance_apart(counts.sum(axis=1), absent.sum(axis=1), total) < limit
    )
    for row in np.flatnonzero(single | never.any(axis=1)):
        if single[row]:
            yield from _consequences(counts[[row]], [causes[row]], effects)
            continue
        excluded = [effects[position] for position in np.flatnonzero(never[row])]
        if values := tuple(value for effect in excluded for value in effect.values):
            yield Rule((causes[row],), Condition(column, "not in" if len(values) > 1 else "!=", values))
        if excluded[-1].operator == "is missing":
            yield Rule((causes[row],), Condition(column, "is known"))


def _bounds(
    values: np.ndarray, column: int, groups: np.ndarray, causes: list[Condition], limit: float
) -> Iterator[Rule]:
    known = ~np.isnan(values)
    values, groups = values[known], groups[known]
    sizes, ordered = np.bincount(groups, minlength=len(causes)), np.sort(values)
    low, high = np.full(len(causes), np.inf), np.full(len(causes), -np.inf)
    np.minimum.at(low, groups, values)
    np.maximum.at(high, groups, values)
    floor = _log_chance_apart(sizes, np.searchsorted(ordered, low), len(values)) < limit
    ceiling = _log_chance_apart(sizes, len(values) - np.searchsorted(ordered, high, "right"), len(values)) < limit
    # Bands, such as those of age: the groups do not overlap, which holds for the small ones as for the large.
    order = np.argsort(low)[: np.count_nonzero(sizes)]
    chance = gammaln(len(order) + 1) + gammaln(sizes + 1).sum() - gammaln(len(values) + 1)
    if chance < limit and (high[order[:-1]] < low[order[1:]]).all():
        floor[order[1:]] = ceiling[order[:-1]] = True
    for group in np.flatnonzero(floor | ceiling):
        if low[group] == high[group]:
            yield Rule((causes[group],), Condition(column, "==", (low[group],)))
            continue
        for found, operator, bound in ((floor, ">=", low), (ceiling, "<=", high)):
            if found[group]:
                yield Rule((causes[group],), Condition(column, operator, (bound[group],)))


def _orders(real: np.ndarray, numbers: list[int], measured: list[int], limit: float) -> Iterator[Rule]:
    head = real[:200][:, numbers]
    for smaller in numbers:
        for larger in np.compress(~(real[:200, [smaller]] > head).any(axis=0), numbers).tolist():
            pair = real[:, [smaller, larger]]
            pair = pair[~np.isnan(pair).any(axis=1)]
            if smaller == larger or not {smaller, larger} & set(measured) or (pair[:, 0] > pair[:, 1]).any():
                continue
            chance = np.searchsorted(np.sort(pair[:, 0]), pair[:, 1], "right") / max(len(pair), 1)
            if np.log(chance).sum() < limit:
                yield Rule((), Condition(smaller, "<=", other=larger))
