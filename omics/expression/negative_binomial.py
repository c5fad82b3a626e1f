"""Compiled fits of the negative binomial model that DESeq2 uses (Love et al. 2014), for samples in groups.

With one mean for each group, the groups' fits are independent and the Cox-Reid determinant is a product, so no gene
needs a matrix or a general optimiser. Arrays are genes by samples.
"""

import math

import numpy as np

from omics.core.kernels import kernel

_STEPS = 100
_TOLERANCE = 1e-6


@kernel()
def fit_log_means(
    counts: np.ndarray, depth: np.ndarray, group: np.ndarray, dispersions: np.ndarray, min_mean: float
) -> np.ndarray:
    """Return each gene's log mean in each group, by iteratively reweighted least squares."""
    fitted = np.empty((len(counts), group.max() + 1))
    for level in range(fitted.shape[1]):
        members = np.flatnonzero(group == level)
        for gene in range(len(counts)):
            total = 0.0
            for i in members:
                total += counts[gene, i] / depth[i]
            log_mean = math.log(total / len(members) + 0.1)
            for _ in range(_STEPS):
                mean, weights, pull = math.exp(log_mean), 0.0, 0.0
                for i in members:
                    expected = max(mean * depth[i], min_mean)
                    weight = expected / (1 + dispersions[gene] * expected)
                    lift = math.log(min_mean / (mean * depth[i])) if expected == min_mean else 0.0
                    weights += weight
                    pull += weight * (lift + counts[gene, i] / expected - 1)
                log_mean += pull / weights
                if abs(pull / weights) < _TOLERANCE:
                    break
            fitted[gene, level] = log_mean
    return fitted


@kernel()
def fit_dispersions(
    counts: np.ndarray,
    means: np.ndarray,
    group: np.ndarray,
    starts: np.ndarray,
    bounds: tuple[float, float],
    precision: float,
) -> np.ndarray:
    """Return the log dispersions that maximise the Cox-Reid likelihood, times a normal prior around ``starts``.

    ``starts`` and ``bounds`` are logarithms too, and a ``precision`` of zero means no prior.
    """
    fitted = np.empty(len(counts))
    sums = np.empty((2, group.max() + 1))
    for gene in range(len(counts)):
        # The likelihood is flat near a dispersion of zero, so the search starts away from there.
        at = max(starts[gene], -7.0)
        slope = _slope(counts[gene], means[gene], group, at, sums) - precision * (at - starts[gene])
        last, last_slope, stride = at, slope, math.copysign(0.25, slope)
        while slope * last_slope > 0 and (at < bounds[1] if slope > 0 else at > bounds[0]):
            last, last_slope = at, slope
            at, stride = min(max(at + stride, bounds[0]), bounds[1]), 2 * stride
            slope = _slope(counts[gene], means[gene], group, at, sums) - precision * (at - starts[gene])
        for _ in range(_STEPS):  # The Illinois method, between two points where the slope has opposite signs.
            if slope * last_slope >= 0:
                break
            step = slope * (last - at) / (slope - last_slope)
            if abs(step) < _TOLERANCE:
                break
            new = _slope(counts[gene], means[gene], group, at + step, sums) - precision * (at + step - starts[gene])
            last, last_slope = (at, slope) if new * slope < 0 else (last, last_slope / 2)
            at, slope = at + step, new
        fitted[gene] = at
    return fitted


@kernel(error_model="numpy")
def _slope(counts: np.ndarray, means: np.ndarray, group: np.ndarray, log_dispersion: float, sums: np.ndarray) -> float:
    """The derivative of one gene's adjusted log likelihood by its log dispersion."""
    dispersion = math.exp(log_dispersion)
    size = 1 / dispersion
    shifted, remainder = _digamma_parts(size)
    score = 0.0
    sums[:] = 0
    for i in range(len(counts)):
        inflation = 1 + dispersion * means[i]
        high, high_remainder = _digamma_parts(counts[i] + size)
        score += math.log(inflation * shifted / high) + remainder - high_remainder
        score += dispersion * (counts[i] - means[i]) / inflation
        weight = means[i] / inflation
        sums[0, group[i]] += weight
        sums[1, group[i]] += weight * weight
    adjustment = 0.0
    for level in range(sums.shape[1]):
        adjustment += sums[1, level] / sums[0, level]
    return size * score + dispersion * adjustment / 2


@kernel(error_model="numpy", inline="always")
def _digamma_parts(x: float) -> tuple[float, float]:
    """Return a and b such that digamma(x) = log(a) + b, which lets the caller merge logarithms."""
    remainder = 0.0
    while x < 8:
        remainder -= 1 / x
        x += 1
    inverse = 1 / x
    square = inverse * inverse
    return x, remainder - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
