"""Fitted classifiers as plain arrays, and the functions that turn them into log-odds.

A predictor is a dictionary whose ``form`` names its function. Validation and saved models go through the same
functions, so the model that is saved is the model that was scored.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from omics.classification.trees import sum_leaves
from omics.core.storage import State

_BLOCK_CELLS = 4_000_000
_SMALLEST_SHARE = 1e-3


def log_odds(predictor: State, X: np.ndarray) -> np.ndarray:
    """Return the log-odds of the positive class for each row of ``X``."""
    return _FORMS[predictor["form"]](predictor, X)


def _linear(predictor: State, X: np.ndarray) -> np.ndarray:
    return X @ predictor["coefficients"] + predictor["intercept"]


def _trees(predictor: State, X: np.ndarray) -> np.ndarray:
    nodes = (predictor[part] for part in ("roots", "feature", "threshold", "left", "right", "value"))
    total = sum_leaves(np.ascontiguousarray(X, dtype=np.float32), *nodes)
    if predictor["intercept"] is not None:
        return total + predictor["intercept"]
    return logit(np.clip(total / len(predictor["roots"]), _SMALLEST_SHARE, 1 - _SMALLEST_SHARE))


def _kernel(predictor: State, X: np.ndarray) -> np.ndarray:
    def margin(distances: np.ndarray) -> np.ndarray:
        return np.exp(-predictor["gamma"] * distances) @ predictor["coefficients"]

    return _by_distance(X, predictor["rows"], margin) + predictor["intercept"]


def _neighbours(predictor: State, X: np.ndarray) -> np.ndarray:
    k, weights, positive = predictor["k"], predictor["weights"], predictor["weights"] * predictor["labels"]

    def vote(distances: np.ndarray) -> np.ndarray:
        # Rows that tie with the k-th all vote, so that the order of the training rows cannot matter.
        near = distances <= np.partition(distances, k - 1, axis=1)[:, [k - 1]] * (1 + 1e-9) + 1e-9
        # One more vote, that of the average patient, keeps the probability off 0 and 1.
        return (near @ positive + positive.mean()) / (near @ weights + weights.mean())

    return logit(_by_distance(X, predictor["rows"], vote))


def _network(predictor: State, X: np.ndarray) -> np.ndarray:
    *hidden, (kernel, bias) = predictor["layers"]
    for weights, offsets in hidden:
        X = np.maximum(X @ weights + offsets, 0)
    return (X @ kernel + bias)[:, 0]


def _by_distance(X: np.ndarray, rows: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply ``reduce`` to the squared distances from ``X`` to ``rows``, one block at a time."""
    result, norms = np.empty(len(X)), (rows**2).sum(axis=1)
    step = max(1, _BLOCK_CELLS // len(rows))
    for start in range(0, len(X), step):
        block = X[start : start + step]
        result[start : start + step] = reduce((block**2).sum(axis=1)[:, None] - 2 * block @ rows.T + norms)
    return result


_FORMS = {"linear": _linear, "trees": _trees, "kernel": _kernel, "neighbours": _neighbours, "network": _network}
