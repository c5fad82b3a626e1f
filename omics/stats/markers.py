"""A continuous marker against survival: groups by quantile or by the best cut point, and its effect as a spline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.core.display import Displayed
from omics.errors import InputError
from omics.stats.cox import fit_outcome
from omics.stats.inputs import MAX_GROUPS, matched
from omics.stats.nonparametric import Z_95, logrank_scores, permutation_p

_KNOTS = (0.05, 0.35, 0.65, 0.95)
_MOST_SHUFFLED = 100_000_000


@dataclass(frozen=True)
class BestCut:
    """The ``cut`` that separates survival best: patients up to it against those above it.

    ``statistic`` is the standardised log-rank score there, and ``p_value`` allows for the search among ``candidates``.
    """

    cut: float
    statistic: float
    p_value: float
    permutations: int
    candidates: int


@dataclass(frozen=True)
class Spline(Displayed):
    """A marker's effect: ``curve`` has ``value``, ``hazard_ratio`` against the median, ``lower`` and ``upper``.

    ``p_value`` is the likelihood ratio test of any effect, and ``p_nonlinear`` that of a bend in it.
    """

    curve: pd.DataFrame
    knots: np.ndarray
    p_value: float
    p_nonlinear: float


def cut_marker(marker: pd.Series, groups: int = 2, *, at: Sequence[float] | None = None) -> pd.Series:
    """Group patients by a marker. A value that equals a cut point goes to the lower group.

    Parameters
    ----------
    marker
        Numbers, indexed by patient.
    groups
        The number of groups of equal size. Tied values can leave fewer.
    at
        The cut points, in place of those.

    Returns
    -------
    Series
        Ordered categories that name their range.

    Examples
    --------
    >>> list(cut_marker(pd.Series([1, 2, 3, 4])).cat.categories)
    ['Low (≤ 2.5)', 'High (> 2.5)']
    """
    marker = _varying(marker)
    if not 2 <= groups <= MAX_GROUPS:
        raise InputError(f"A marker is cut into 2 to {MAX_GROUPS} groups. To cut it at {groups:g}, give `at`.")
    if at is None:
        below_top = marker[marker < marker.max()].max()
        cuts = np.unique(marker.quantile(np.arange(1, groups) / groups).replace(marker.max(), below_top))
    else:
        cuts = np.unique(np.asarray(at, dtype=float))
    if not len(cuts) or not marker.min() <= cuts[0] <= cuts[-1] < marker.max():
        raise InputError(f"'{marker.name}' runs from {marker.min():g} to {marker.max():g}. Cut it within that range.")

    def divides_alike(digits: int) -> bool:
        written, ordered = [float(f"{cut:.{digits}g}") for cut in cuts], np.sort(marker.dropna())
        is_alike = np.searchsorted(ordered, written, "right") == np.searchsorted(ordered, cuts, "right")
        return len(set(written)) == len(cuts) and is_alike.all()

    digits = next(filter(divides_alike, range(4, 18)))
    texts = [np.format_float_positional(cut, digits, fractional=False, trim="-") for cut in cuts]
    labels = [f"Low (≤ {texts[0]})", *(f"{low} to {high}" for low, high in pairwise(texts)), f"High (> {texts[-1]})"]
    return pd.cut(marker, [-np.inf, *cuts, np.inf], labels=labels)


def best_cut(
    marker: pd.Series, outcome: pd.DataFrame, *, least: float = 0.1, permutations: int = 9999, seed: int = 0
) -> BestCut:
    """Find the cut point with the largest standardised log-rank score, and a p-value that allows for the search.

    The whole search is repeated on permutations of the patients. The hazard ratio at the best cut is still too large.

    Parameters
    ----------
    marker, outcome
        Indexed by patient.
    least
        The smallest share of the patients on either side of a cut.
    permutations
        A cohort of over 10,000 patients gets fewer, down to 999.

    Returns
    -------
    BestCut

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": [*range(11, 21), *range(1, 11)], "event": [0] * 10 + [1] * 10})
    >>> best_cut(pd.Series(range(20)), outcome).cut
    9.0
    """
    marker, outcome = matched(marker, outcome)
    marker = _varying(marker).sort_values()
    values, count = marker.to_numpy(), len(marker)
    below = np.flatnonzero(np.diff(values) > 0) + 1
    below = below[np.minimum(below, count - below) >= least * count - 1e-9]
    scores = logrank_scores(outcome["time"].to_numpy(), outcome["event"].to_numpy(), outcome.get("entry"))[marker.index]
    if not len(below) or not np.ptp(scores):
        raise InputError(f"A best cut of '{marker.name}' needs events, and {least:.0%} of the patients on either side.")
    scale = 1 / np.sqrt(below * (count - below) / count * scores.var(ddof=1))

    def standardised(scores: np.ndarray) -> np.ndarray:
        return np.abs(scores.cumsum(axis=-1)[..., below - 1]) * scale

    permutations = min(permutations, max(_MOST_SHUFFLED // count, 999))
    p_value = permutation_p(scores, lambda shuffled: standardised(shuffled).max(axis=-1), permutations, seed)
    found = standardised(scores)
    return BestCut(float(values[below[found.argmax()] - 1]), float(found.max()), p_value, permutations, len(below))


def spline_effect(marker: pd.Series, outcome: pd.DataFrame, *, strata: pd.Series | None = None) -> Spline:
    """Fit a Cox model on a restricted cubic spline of a marker, with knots at its 5th, 35th, 65th and 95th centiles.

    Parameters
    ----------
    marker, outcome, strata
        Indexed by patient.

    Returns
    -------
    Spline
        Its curve runs over the central 95% of the values.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort(100)
    >>> len(spline_effect(cohort.clinical["age"], cohort.outcome("OS")).knots)
    4
    """
    marker, outcome = matched(marker, outcome, strata)
    values = _varying(marker).to_numpy()
    knots = np.unique(np.quantile(values, _KNOTS))
    if len(knots) < 3:
        raise InputError(f"'{marker.name}' has too few different values for a spline.")
    terms = _spline_terms(values, knots)
    null, linear, fit = (fit_outcome(one, outcome) for one in (0 * terms[:, :1], terms[:, :1], terms))
    grid = np.linspace(np.quantile(values, 0.025), np.quantile(values, 0.975), 101)
    contrast = _spline_terms(grid, knots) - _spline_terms(np.median(values, keepdims=True), knots)
    effect, margin = contrast @ fit.coef, Z_95 * np.sqrt(np.abs((contrast @ fit.covariance * contrast).sum(axis=1)))
    ratios = np.exp(np.clip([effect, effect - margin, effect + margin], -200, 200))
    curve = pd.DataFrame(np.c_[grid, ratios.T], columns=["value", "hazard_ratio", "lower", "upper"])
    gains = 2 * np.clip([fit.log_likelihood - simpler.log_likelihood for simpler in (null, linear)], 0, None)
    return Spline(curve, knots, *chdtrc([len(knots) - 1, len(knots) - 2], gains))


def _spline_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the values, and cubic terms that are straight beyond the outer knots."""
    values, knots = ((one - knots[0]) / np.ptp(knots) for one in (values, knots))
    cubes = np.clip(values[:, None] - knots, 0, None) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.c_[values, bends[:, :-1] - bends[:, -1:]]


def _varying(marker: pd.Series) -> pd.Series:
    if marker.dtype.kind not in "iufb" or np.isinf(marker := marker.astype(float)).any():
        raise InputError(f"The marker '{marker.name}' must hold finite numbers.")
    if marker.nunique() < 2:
        raise InputError(f"'{marker.name}' is constant, so it cannot divide the patients.")
    return marker
