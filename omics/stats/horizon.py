"""The status at a horizon under censoring that may depend on the predictors.

For fitting, a patient who is censored earlier counts by their chance of the event, given their predictors and their
follow-up so far. That also serves a group that is never followed to the horizon. For scoring, those chances would
reward a model for resembling the one behind them, so the patients of known status are weighted instead.
"""

import numpy as np

from omics.stats.cox import fit_cox
from omics.stats.nonparametric import step_function

_STEPS = 40
_LARGEST_WEIGHT = 10.0
"""Times the geometric mean of a class."""


def event_chances(X: np.ndarray, time: np.ndarray, status: np.ndarray, horizon: float) -> np.ndarray:
    """Return each patient's chance of the event by the horizon, from ridge Cox models of it and of its rivals.

    Parameters
    ----------
    X
        Complete predictors, on a like scale.
    time
        Follow-up.
    status
        1 for an event by the horizon and NaN for a patient censored by then. A 0 before the horizon is a competing
        event. Where the status is known, it is the chance.
    """
    unknown = np.isnan(status)
    if not unknown.any():
        return status
    steps = np.quantile(np.minimum(time, horizon), np.linspace(0, 1, _STEPS))
    steps = np.maximum(np.append(steps, horizon), time[unknown, None])
    own, rivals = (
        np.diff(_hazards(X, np.minimum(time, horizon), ended, unknown, steps))
        for ended in (status == 1, (status == 0) & (time < horizon * (1 - 1e-3)))
    )
    free = np.exp(-np.cumsum(own + rivals, axis=1))
    ended = -np.diff(free, prepend=1)
    chances = status.copy()
    chances[unknown] = (ended * own / np.maximum(own + rivals, 1e-300)).sum(axis=1)
    return chances


def known_weights(
    X: np.ndarray, time: np.ndarray, status: np.ndarray, chances: np.ndarray, horizon: float
) -> np.ndarray:
    """Return how many patients each one of known status stands for, and zero for the others.

    That is the inverse of their chance of being followed so long, given their predictors. Each class then adds up to
    its expected size, by ``chances``.
    """
    unknown, time = np.isnan(status), np.minimum(time, horizon)
    weights = np.zeros(len(time))
    hazards = _hazards(X, time, unknown, ~unknown, np.nextafter(time[~unknown, None], -1))
    weights[~unknown] = np.exp(np.minimum(hazards[:, 0], 50))
    for label, size in enumerate([(1 - chances).sum(), chances.sum()]):
        if len(own := weights[status == label]):
            own = np.minimum(own, _LARGEST_WEIGHT * np.exp(np.log(own).mean()))
            weights[status == label] = own * size / own.sum()
    return weights


def weighted_rows(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rows, labels and weights for fitting: a patient of unknown status stands once in each class."""
    rows, labels = np.nonzero(weights := np.column_stack([1 - chances, chances]))
    return rows, labels, weights[rows, labels]


def drawn_labels(chances: np.ndarray, seed: int) -> np.ndarray:
    """Return a label for each patient, for methods that take no weights. Like chances get their share of events."""
    rng, labels, unknown = np.random.default_rng(seed), chances.astype(int), np.flatnonzero(chances % 1)
    unknown = rng.permutation(unknown)
    unknown = unknown[np.argsort(chances[unknown], kind="stable")]
    labels[unknown] = np.diff(np.floor(rng.random() + chances[unknown].cumsum()), prepend=0)
    return labels


def _hazards(X: np.ndarray, time: np.ndarray, ended: np.ndarray, rows: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return the cumulative hazard of some rows, at times of their own."""
    if not ended.any():
        return np.zeros(at.shape)
    if X.shape[1] > len(X):  # A ridge fit is the same on the principal components, which are fewer.
        X = np.multiply(*np.linalg.svd(X, full_matrices=False)[:2])
    fit = fit_cox(X, time, ended, penalty=max(X.var(axis=0).sum(), 1.0))
    return np.exp(fit.risk(X[rows]))[:, None] * step_function(fit.times, fit.cumulative_hazard, at, 0.0)
