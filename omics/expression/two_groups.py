"""Tests of every feature at once between two groups, for values that are not counts. Missing values are left out."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, ndtr, polygamma, stdtr

from omics.stats.ranks import doubled_ranks


def rank_sum_test(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilcoxon's z and two-sided p-value of each column, corrected for ties and continuity."""
    doubled = doubled_ranks(np.hstack([first.T, second.T]))
    known = doubled >= 0
    size, own = known.sum(axis=1), known[:, : len(first)].sum(axis=1)
    centred = (doubled - (size[:, None] - 1.0)) * known
    excess, squares = centred[:, : len(first)].sum(axis=1) / 2, np.einsum("ij,ij->i", centred, centred) / 4
    pairs = np.where((own > 0) & (own < size), own * (size - own), np.nan)
    z = (excess - np.sign(excess) / 2) / np.sqrt(squares.clip(1e-12) * pairs / (size * (size - 1)))
    return z, 2 * ndtr(-np.abs(z))


def moderated_t_test(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's t and two-sided p-value, with its variance shrunk towards that of all (Smyth 2004)."""
    groups = [np.ma.masked_invalid(group.astype(float)) for group in (first, second)]
    sizes = np.array([group.count(axis=0) for group in groups])
    squares = np.ma.filled(sum(np.square(group.anom(axis=0)).sum(axis=0) for group in groups), np.nan)
    df = sizes.sum(axis=0) - 2.0
    usable = (df > 0) & (squares > 0)
    prior_df, prior_variance = _variance_prior(squares[usable] / df[usable], df[usable])
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (squares + prior_df * prior_variance) / (df + prior_df)
        difference = np.ma.filled(groups[0].mean(axis=0) - groups[1].mean(axis=0), np.nan)
        t = difference / np.sqrt(variance * (1 / sizes).sum(axis=0))
    return t, 2 * stdtr(np.minimum(df + prior_df, df[usable].sum()), -np.abs(t))


def _variance_prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Return the degrees of freedom and scale of the variances' prior, from the moments of their logarithms."""
    if len(variances) < 2:
        return 0.0, 0.0
    logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=1) - polygamma(1, df / 2).mean()
    if excess < 1e-8:  # The variances differ no more than chance has them differ.
        return 1e12, float(variances.mean())
    half = brentq(lambda x: polygamma(1, x) - excess, 1e-6, 1e9)
    return 2 * half, float(np.exp(logs.mean() + digamma(half) - np.log(half)))
