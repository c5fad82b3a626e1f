"""Imputation by chained equations."""

import numpy as np

from omics.core.storage import State

_ROUNDS = 5
_BLOCK = 400
_PREDICTORS = 20


def fit_equations(Z: np.ndarray) -> list[State]:
    """Learn to predict each column of ``Z``, which is centred and scaled and has NaN for gaps, from the others.

    Each column with gaps is regressed, with a ridge penalty, on the columns most correlated with it, in the rows where
    it is known; its gaps are refilled; and the chain goes round. Complete columns get an equation too, for gaps in
    later patients. A wide table is cut into blocks of neighbouring columns, so that cost grows in step with its width.
    """
    return [_fit_block(Z[:, start : start + _BLOCK].copy()) for start in range(0, Z.shape[1], _BLOCK)]


def impute(Z: np.ndarray, blocks: list[State]) -> None:
    """Fill the gaps of ``Z`` in place. Each row is filled from its own values alone."""
    for start, block in zip(np.cumsum([0] + [len(block["low"]) for block in blocks]), blocks, strict=False):
        part = Z[:, start : start + len(block["low"])]
        missing = np.isnan(part)
        part[missing] = 0
        for column in np.tile(np.flatnonzero(missing.any(axis=0)), _ROUNDS):
            _refill(part, missing[:, column], column, block)


def _fit_block(Z: np.ndarray) -> State:
    missing = np.isnan(Z)
    Z[missing] = 0
    ridge = np.eye(Z.shape[1]) * (Z.shape[1] + 0.01 * len(Z))
    gram = Z.T @ Z
    # The columns of a precision matrix are the ridge regressions of each variable on the rest.
    precision = np.linalg.inv(gram + ridge)
    slopes = -precision / np.diag(precision)[:, None]
    np.fill_diagonal(slopes, 0)
    # Limits are rounded towards the mean, so that a saved model holds no patient's extreme value.
    low, high = np.trunc(2 * Z.min(axis=0)) / 2, np.trunc(2 * Z.max(axis=0)) / 2
    block = {"slopes": slopes, "intercepts": np.zeros(len(slopes)), "low": low, "high": high}
    spread = np.sqrt(np.diag(gram)) + 1e-12
    closeness = np.abs(gram) / spread
    np.fill_diagonal(closeness, -1)
    incomplete, count = np.flatnonzero(missing.any(axis=0)), min(_PREDICTORS, Z.shape[1] - 1)
    slopes[incomplete] = 0
    chosen = np.argsort(-closeness[incomplete], axis=1, kind="stable")[:, :count]
    for column, others in list(zip(incomplete.tolist(), chosen, strict=True)) * _ROUNDS:
        gaps = missing[:, column]
        inputs, target = Z[:, others][~gaps], Z[~gaps, column]
        if not len(target):
            continue
        means = inputs.mean(axis=0)
        inputs -= means
        fitted = np.linalg.solve(inputs.T @ inputs + (count + 0.01 * len(Z)) * np.eye(count), target @ inputs)
        slopes[column, others], block["intercepts"][column] = fitted, -means @ fitted
        _refill(Z, gaps, column, block)
    return block


def _refill(Z: np.ndarray, gaps: np.ndarray, column: int, block: State) -> None:
    used = np.flatnonzero(block["slopes"][column])
    estimate = Z[np.ix_(gaps, used)] @ block["slopes"][column, used] + block["intercepts"][column]
    Z[gaps, column] = estimate.clip(block["low"][column], block["high"][column])
