"""How likely a mutation's read counts are at each cellular prevalence (Roth et al., Nature Methods 2014)."""

from collections.abc import Mapping

import numpy as np

GRID = np.linspace(0, 1, 101)
"""The prevalences at which likelihoods are worked out."""
DEFAULT_PRECISION = 200.0
DEFAULT_ERROR_RATE = 0.001
_LEAST_SHAPE = 2.0
_BLOCK = 256  # Genotypes at a time, so that the temporary arrays stay in the processor's cache.


def log_likelihoods(counts: Mapping[str, np.ndarray], precision: float = DEFAULT_PRECISION) -> np.ndarray:
    """Return each row's log likelihood at every point of `GRID`, without the binomial coefficient.

    The reads are beta-binomial, and two histories are equally likely: the mutation came after the change in copy
    number and is on one copy, or it came before and is on any of 1 to ``major_cn`` copies.

    Parameters
    ----------
    counts
        ``ref_counts``, ``alt_counts``, ``major_cn``, ``minor_cn``, ``normal_cn``, ``tumour_content`` and
        ``error_rate`` of each row.
    precision
        The sum of the beta distribution's parameters. The lower it is, the more the counts may scatter.
    """
    major, normal = counts["major_cn"].astype(int), counts["normal_cn"]
    total = major + counts["minor_cn"]
    genotypes = major + ((total != normal) | (major > 1))  # Otherwise both histories give the same genotype.
    ends = np.cumsum(genotypes)
    result = np.empty((len(major), len(GRID)))
    for rows in np.split(np.arange(len(major)), np.flatnonzero(np.diff(ends // _BLOCK)) + 1):
        row = np.repeat(rows, genotypes[rows])
        first = np.cumsum(genotypes[rows]) - genotypes[rows]
        copies = np.arange(len(row)) - np.repeat(first, genotypes[rows]) + 1
        late = copies > major[row]
        states = [np.where(late, 1, copies), total[row], np.where(late, total[row], normal[row]), normal[row]]
        states += [counts["tumour_content"][row], counts["error_rate"][row]]
        distinct: dict[tuple[float, ...], int] = {}  # A tumour has few genotypes, so each is worked out once.
        kind = [distinct.setdefault(key, len(distinct)) for key in zip(*(one.tolist() for one in states), strict=True)]
        fractions = _allele_fractions(*np.array([*distinct]).T)
        log_p = _beta_binomial(
            counts["alt_counts"][row, None], counts["ref_counts"][row, None], fractions, kind, precision
        )
        top = np.maximum.reduceat(log_p.max(axis=1), first)[:, None]
        weight = np.where(late, 1, 1 / major[row]) / np.where(genotypes[row] > 1, 2, 1)
        scaled = np.exp(np.maximum(log_p - top[row - rows[0]], -600)) * weight[:, None]
        result[rows] = np.log(np.add.reduceat(scaled, first)) + top
    return result


def _beta_binomial(
    alt: np.ndarray, ref: np.ndarray, fraction: np.ndarray, kind: list[int], precision: float
) -> np.ndarray:
    """Return each row's log likelihoods at the fractions of its ``kind``.

    The precision is raised where the beta distribution would pile up at 0 or 1, as its long tail would there explain
    a small clone's many reads as errors.
    """
    least = _LEAST_SHAPE / np.minimum(fraction, 1 - fraction)
    total, raised = np.maximum(least, precision), (least > precision)[kind]
    alpha, beta = total * fraction, total * (1 - fraction)
    depth = np.tile(_log_gamma(precision + alt + ref), len(GRID))
    depth[raised] = _log_gamma((total[kind] + alt + ref)[raised])
    prior = _log_gamma(total) - _log_gamma(alpha) - _log_gamma(beta)
    return _log_gamma(alpha[kind] + alt) + _log_gamma(beta[kind] + ref) - depth + prior[kind]


def _allele_fractions(
    mutant: np.ndarray,
    total: np.ndarray,
    unmutated: np.ndarray,
    normal: np.ndarray,
    purity: np.ndarray,
    error: np.ndarray,
) -> np.ndarray:
    """Return the expected share of variant reads among normal, unmutated tumour and mutated tumour cells."""
    carrying = (purity * total)[:, None] * GRID
    others = ((1 - purity) * normal)[:, None] + (purity * unmutated)[:, None] * (1 - GRID)
    excess = np.clip(mutant / total, error, 1 - error) - error
    return error[:, None] + excess[:, None] * carrying / (carrying + others)


def _log_gamma(x: np.ndarray) -> np.ndarray:
    """Return Stirling's series, good to 1e-5 from 2 on. Importing SciPy would take several times a usual fit."""
    inverse = 1 / (x * x)
    return (x - 0.5) * np.log(x) - x + np.log(2 * np.pi) / 2 + (1 / 12 - inverse * (1 / 360 - inverse / 1260)) / x
