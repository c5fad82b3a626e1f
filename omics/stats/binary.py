"""Scores of predicted probabilities, with bias-corrected and accelerated (BCa) bootstrap intervals.

Every score is written for a matrix of row weights, one column for each resample, so that the estimate, the bootstrap
and the jackknife share one formula.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr, ndtri

from omics.core.resampling import bootstrap_weights, group_numbers
from omics.stats.delong import placements
from omics.stats.inputs import check_labels, scores_for

METRICS = (
    *("auc", "accuracy", "sensitivity", "specificity", "precision", "f1"),
    *("brier", "calibration_slope", "calibration_intercept", "npv", "sensitivity_at_specificity"),
)
_BLOCK_CELLS = 4_000_000
_JACKKNIFE_PARTS = 200


def auc(y: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the area under the ROC curve, or its mean over repeats of shape (repeats, rows). NaN for one class."""
    labels, scores = check_labels(y), scores_for(y, scores)
    if not 0 < labels.sum() < len(labels):
        return np.nan
    sizes = None if weights is None else np.asarray(weights)[labels]
    return float(np.average(placements(labels, scores, weights)[labels], weights=sizes))


def score_predictions(
    y: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    *,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    threshold: float = 0.5,
    specificity: float = 0.9,
    resamples: int = 2000,
    seed: int = 0,
) -> pd.DataFrame:
    """Score several models on the same rows and the same resamples of patients.

    Parameters
    ----------
    y
        True where the outcome occurred.
    predictions
        Each model's probabilities, of shape (rows,) or (repeats, rows). Scores are averaged over repeats.
    groups
        Each row's patient, who is resampled whole.
    weights
        How many patients each row stands for, as in `Task.weights`.
    threshold
        A probability at or above it is a positive call.
    specificity
        The least specificity at which ``sensitivity_at_specificity`` is read from the ROC curve.
    resamples
        Of the bootstrap.

    Returns
    -------
    pandas.DataFrame
        One row for each ``model``: each of ``METRICS``, with its 95% interval as ``NAME_lower`` and ``NAME_upper``.
        A score that is not defined, such as the AUC of one class, is NaN.

    Examples
    --------
    >>> score_predictions([0, 0, 1, 1] * 5, {"mine": [0.1, 0.6, 0.4, 0.9] * 5})["auc"].round(2).tolist()
    [0.75]
    """
    labels, predictions = check_labels(y), {name: scores_for(y, values) for name, values in predictions.items()}
    base = np.ones(len(labels)) if weights is None else np.asarray(weights, dtype=float)
    scorers = [
        [_Scorer(labels, repeat, base, threshold, specificity) for repeat in np.asarray(values)]
        for values in predictions.values()
    ]

    def score(counts: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array([np.mean([scorer(counts) for scorer in repeats], axis=0) for repeats in scorers])

    estimates = score(np.ones((len(labels), 1), dtype=np.float32))[..., 0]
    replicates = np.concatenate([score(block) for block in _resamples(len(labels), resamples, groups, seed)], axis=2)
    jackknife = np.concatenate([score(block) for block in _jackknife(len(labels), groups, seed)], axis=2)
    rows = []
    for name, *results in zip(predictions, estimates, replicates, jackknife, strict=True):
        row: dict[str, object] = {"model": name}
        for metric, estimate, *samples in zip(METRICS, *results, strict=True):
            low, high = bca_interval(estimate, *samples)
            row |= {metric: estimate, f"{metric}_lower": low, f"{metric}_upper": high}
        called = np.atleast_2d(np.asarray(predictions[name]) >= threshold).mean(axis=0) >= 0.5
        rows.append(row | _exact_bounds(row, labels, called, groups))
    return pd.DataFrame(rows)


def _exact_bounds(
    row: Mapping[str, object], labels: np.ndarray, called: np.ndarray, groups: ArrayLike | None
) -> dict[str, float]:
    """Return Clopper and Pearson's bounds for shares of 0 or 1, which resampling never varies."""
    patients = group_numbers(len(labels), groups)
    trials = {"accuracy": np.ones_like(labels), "sensitivity": labels, "specificity": ~labels, "precision": called}
    trials |= {"npv": ~called, "sensitivity_at_specificity": labels}
    bounds: dict[str, float] = {}
    for metric, counted in trials.items():
        if row[metric] in (0, 1):
            bound = 0.025 ** (1 / max(len(np.unique(patients[counted])), 1))
            bounds |= {f"{metric}_lower": bound} if row[metric] else {f"{metric}_upper": 1 - bound}
    return bounds


def bca_interval(estimate: float, replicates: np.ndarray, jackknife: np.ndarray) -> tuple[float, float]:
    """Return Efron's 95% BCa interval from a statistic's bootstrap and jackknife values."""
    replicates, jackknife = replicates[np.isfinite(replicates)], jackknife[np.isfinite(jackknife)]
    if not (np.isfinite(estimate) and len(replicates) and len(jackknife)):
        return np.nan, np.nan
    below = (np.mean(replicates < estimate - 1e-9) + np.mean(replicates <= estimate + 1e-9)) / 2
    bias = ndtri(np.clip(below, 0.01, 0.99))
    influence = jackknife.mean() - jackknife
    acceleration = (influence**3).sum() / max(6 * (influence**2).sum() ** 1.5, 1e-30)
    shifted = bias + ndtri([0.025, 0.975])
    low, high = np.quantile(replicates, ndtr(bias + shifted / (1 - acceleration * shifted)))
    return float(low), float(high)


class _Scorer:
    """Scores one set of probabilities under any counts of its rows, shape (rows, resamples)."""

    def __init__(self, labels: np.ndarray, risk: np.ndarray, weights: np.ndarray, threshold: float, specificity: float):
        self.specificity = specificity
        called, margin = risk >= threshold, logit(np.clip(risk, 1e-6, 1 - 1e-6))
        self.weights = weights.astype(np.float32)[:, None]
        self.cases = np.flatnonzero(labels)
        self.controls = np.flatnonzero(~labels)[np.argsort(risk[~labels])]
        self.ranks = [risk[self.controls].searchsorted(risk[labels], side) for side in ("left", "right")]
        ones = np.ones_like(margin)
        self.line, sloped = logistic_fit(np.column_stack([ones, margin]), labels, weights)
        self.shift, shifted = logistic_fit(ones[:, None], labels, weights, offset=margin)
        curvature = sloped * (1 - sloped)
        self.terms = weights * np.array(
            [
                *(labels & called, ~labels & called, labels & ~called, ~labels & ~called, (risk - labels) ** 2),
                *(labels - sloped, (labels - sloped) * margin, curvature, curvature * margin, curvature * margin**2),
                *(labels - shifted, shifted * (1 - shifted)),
            ]
        )

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        tp, fp, fn, tn, squares, g0, g1, h00, h01, h11, gradient, hessian = self.terms @ counts
        total = tp + fp + fn + tn
        # In a resample, the calibration fits take one Newton step from the fit to all rows.
        slope = self.line[1] + (h00 * g1 - h01 * g0) / (h00 * h11 - h01**2)
        rates = [(tp + tn) / total, tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), 2 * tp / (2 * tp + fp + fn)]
        area, found = self._roc(counts)
        intercept = self.shift[0] + gradient / hessian
        return np.array([area, *rates, squares / total, slope, intercept, tn / (tn + fn), found])

    def _roc(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the area under the curve, and its height at the fixed specificity."""
        cases = counts[self.cases] * self.weights[self.cases]
        beaten = np.zeros((len(self.controls) + 1, counts.shape[1]), dtype=np.float32)
        np.cumsum(counts[self.controls] * self.weights[self.controls], axis=0, out=beaten[1:])
        below, size = beaten[self.ranks[0]], cases.sum(axis=0, dtype=float)
        pairs = np.einsum("ij,ij->j", cases, below + beaten[self.ranks[1]], dtype=float)
        found = cases.sum(axis=0, dtype=float, where=below / beaten[-1] >= self.specificity - 1e-6)
        return pairs / (2 * size * beaten[-1]), np.where(beaten[-1] > 0, found / size, np.nan)


def logistic_fit(
    design: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | float = 1.0,
    *,
    offset: np.ndarray | float = 0.0,
    ridge: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return maximum-likelihood coefficients and fitted probabilities; NaN where there is no finite solution."""
    beta = np.zeros(design.shape[1])
    for _ in range(60):
        fitted = expit(design @ beta + offset)
        hessian = (design.T * (weights * fitted * (1 - fitted))) @ design + ridge * np.eye(len(beta))
        if np.linalg.matrix_rank(hessian, tol=1e-10 * len(labels)) < len(beta):
            break
        step = np.linalg.solve(hessian, design.T @ (weights * (labels - fitted)) - ridge * beta)
        if np.abs(step).max() < 1e-8:
            return beta, fitted
        beta += step / max(1, np.abs(design @ step).mean() / 2)
    return beta * np.nan, fitted * np.nan


def _resamples(rows: int, resamples: int, groups: ArrayLike | None, seed: int) -> Iterator[np.ndarray]:
    step = max(1, _BLOCK_CELLS // rows)
    for start in range(0, resamples, step):
        block = bootstrap_weights(rows, min(step, resamples - start), groups=groups, seed=seed * resamples + start)
        yield np.ascontiguousarray(block.T)


def _jackknife(rows: int, groups: ArrayLike | None, seed: int) -> Iterator[np.ndarray]:
    """Leave out each patient in turn or, among many patients, each of a few hundred random parts."""
    unit = group_numbers(rows, groups)
    part = (np.random.default_rng(seed).permutation(unit.max() + 1) % _JACKKNIFE_PARTS)[unit]
    step = max(1, _BLOCK_CELLS // rows)
    for start in range(0, part.max() + 1, step):
        yield (part[:, None] != np.arange(start, min(start + step, part.max() + 1))).astype(np.float32)
