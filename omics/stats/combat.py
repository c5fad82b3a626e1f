"""ComBat: each batch's shift and scale of each feature, shrunk towards those of its other features.

Johnson, Li and Rabinovic, Biostatistics 8:118 (2007), with parametric priors and without covariates.
"""

import numpy as np

MIN_BATCH_ROWS = 5
_ROUNDS = 30


def fit_combat(X: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return the shifts and log scales, shape (2, batches, features), from complete rows and their batches' indicators.

    A batch of under five rows gets none. No outcome is given, so none can leak into the corrected rows.
    """
    members = members.astype(bool)
    effects, used = np.zeros((2, members.shape[1], X.shape[1])), np.flatnonzero(members.sum(axis=0) >= MIN_BATCH_ROWS)
    if len(used) < 2:
        return effects
    parts = [X[members[:, batch]] for batch in used]
    sizes = np.array([[len(part)] for part in parts])
    means, variances = np.array([[part.mean(axis=0), part.var(axis=0, ddof=1)] for part in parts]).swapaxes(0, 1)
    centre, pooled = (sizes * means).sum(axis=0) / sizes.sum(), ((sizes - 1) * variances).sum(axis=0) / sizes.sum()
    if not (varies := pooled > 1e-20).any():
        return effects
    centre, spread = centre[varies], np.sqrt(pooled[varies])
    shifts, scales = _shrunk((means[:, varies] - centre) / spread, variances[:, varies] / spread**2, sizes)
    effects[np.ix_([0, 1], used, varies)] = centre * (1 - scales) + shifts * spread, np.log(scales)
    return effects


def remove_batches(X: np.ndarray, members: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Return rows without the effects of `fit_combat`. A row of no known batch stays as it is."""
    return (X - members @ effects[0]) / np.exp(members @ effects[1])


def _shrunk(means: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return posterior means and deviations under a normal and an inverse gamma prior, both fitted by moments."""
    if means.shape[1] < 2:
        return means, np.sqrt(variances.clip(1e-6))
    prior_mean, prior_variance = means.mean(axis=1, keepdims=True), means.var(axis=1, ddof=1, keepdims=True)
    typical = variances.mean(axis=1, keepdims=True).clip(1e-6)
    shape = 2 + typical**2 / variances.var(axis=1, ddof=1, keepdims=True).clip(1e-12)
    shifts, squares = means, variances.clip(1e-6)
    for _ in range(_ROUNDS):
        shifts = (sizes * prior_variance * means + squares * prior_mean) / (sizes * prior_variance + squares)
        residuals = (sizes - 1) * variances + sizes * (means - shifts) ** 2
        squares = (typical * (shape - 1) + residuals / 2) / (sizes / 2 + shape - 1)
    return shifts, np.sqrt(squares)
