"""The status at a horizon under censoring that may depend on the predictors.

For fitting, a patient who is censored earlier counts by their chance of the event, given their predictors and their
follow-up so far. That also serves a group that is never followed to the horizon. For scoring, those chances would
reward a model for resembling the one behind them, so the patients of known status are weighted instead.
"""

import numpy as np

from omics.stats.cox import fit_cox
from omics.stats.nonparametric import step_function

_STEPS = 40
_MANY = 1000  # From so many patients, half teach enough.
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
    X, steps = _narrowed(X), np.quantile(np.minimum(time, horizon), np.linspace(0, 1, _STEPS))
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


def known_weights(X: np.ndarray, time: np.ndarray, status: np.ndarray, horizon: float) -> np.ndarray:
    """Return how many patients each one of known status stands for, and zero for the others.

    That is the inverse of their chance of being followed so long, given their predictors. It is learnt from the other
    folds, since a model that has seen a patient stay expects them to. Each class then adds up to its expected size, by
    `event_chances`, whose parameters these are.
    """
    if not (unknown := np.isnan(status)).any():
        return np.ones(len(time))
    chances = event_chances(X := _narrowed(X), time, status, horizon)
    time, weights, count = np.minimum(time, horizon), np.zeros(len(time)), 5 if len(time) < _MANY else 2
    folds = np.lexsort([X.sum(axis=1), time, unknown]).argsort() % count  # The order of the rows decides nothing.
    for fold in range(count):
        rows = (folds == fold) & ~unknown
        hazards = _hazards(X, time, unknown, rows, np.nextafter(time[rows, None], -1), folds != fold)
        weights[rows] = np.exp(np.minimum(hazards[:, 0], 50))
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


def _hazards(
    X: np.ndarray,
    time: np.ndarray,
    ended: np.ndarray,
    rows: np.ndarray,
    at: np.ndarray,
    training: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """Return the cumulative hazard of some rows, at times of their own."""
    if not ended[training].any():
        return np.zeros(at.shape)
    fit = fit_cox(X[training], time[training], ended[training], penalty=max(X.var(axis=0).sum(), 1.0))
    return np.exp(fit.risk(X[rows]))[:, None] * step_function(fit.times, fit.cumulative_hazard, at, 0.0)


def _narrowed(X: np.ndarray) -> np.ndarray:
    """A ridge fit is the same on the principal components, which are fewer where predictors outnumber patients."""
    return np.multiply(*np.linalg.svd(X, full_matrices=False)[:2]) if X.shape[1] > len(X) else X
