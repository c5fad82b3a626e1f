"""The paper's stepwise choice of clinical variables."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit


def stepwise_logistic(
    X: np.ndarray, y: np.ndarray, terms: Mapping[str, Sequence[int]], weights: np.ndarray | None = None
) -> list[str]:
    """Choose terms of a logistic regression by AIC, as ``MASS::stepAIC(direction = "both")`` from the full model.

    Parameters
    ----------
    X, y, weights
        Patients by columns, their outcomes, and how many patients each stands for.
    terms
        The columns of ``X`` that each term enters or leaves with.

    Returns
    -------
    list of str
        The chosen terms, in order.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> stepwise_logistic(X, X[:, 0] + X[:, 2] > 0, {"age": [0], "noise": [1]})
    ['age']
    """
    weights = np.ones(len(y)) if weights is None else weights
    known: dict[frozenset[str], float] = {}

    def aic(chosen: frozenset[str]) -> float:
        if chosen not in known:
            columns = [column for term in terms if term in chosen for column in terms[term]]
            design = np.column_stack([np.ones(len(y)), X[:, columns]])
            known[chosen] = _deviance(design, y, weights) + 2 * design.shape[1]
        return known[chosen]

    chosen = frozenset(terms)
    while (best := min([chosen, *(chosen ^ {term} for term in terms)], key=aic)) != chosen:
        chosen = best
    return [term for term in terms if term in chosen]


def _deviance(design: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    linear, best = np.zeros(len(y)), np.inf
    for _ in range(25):
        p = expit(linear)
        information = (design.T * (weights * p * (1 - p))) @ design + 1e-9 * np.eye(design.shape[1])
        linear = linear + design @ np.linalg.solve(information, design.T @ (weights * (y - p)))
        deviance = 2 * float(weights @ (np.logaddexp(0, linear) - y * linear))
        if deviance > best - 1e-7:
            break
        best = deviance
    return min(best, deviance)
