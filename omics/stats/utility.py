"""What predictions of a yes-or-no outcome are worth: ROC curves and net benefit, with weights that undo censoring."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omics.core.resampling import bootstrap_weights, group_numbers
from omics.errors import InputError
from omics.stats.inputs import check_labels, scores_for
from omics.stats.nonparametric import Z_95

_POINTS = 200
_RESAMPLES = 200


def roc_table(
    y: ArrayLike, scores: ArrayLike, *, weights: ArrayLike | None = None, groups: ArrayLike | None = None, seed: int = 0
) -> pd.DataFrame:
    """Return a ROC curve, and a 95% band from resampling patients.

    Parameters
    ----------
    y
        1 for a patient with the outcome.
    scores
        Larger for a likelier outcome. Scores of shape (repeats, patients) are pooled.
    weights
        How many patients each stands for.
    groups
        Rows with the same value are one patient.

    Returns
    -------
    DataFrame
        ``sensitivity``, ``lower`` and ``upper`` at each ``false_positive_rate`` of an even grid.

    Examples
    --------
    >>> roc_table([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])["sensitivity"].iloc[[10, -10]].tolist()
    [0.5, 1.0]
    """
    y, repeats, weights = _checked(y, scores, weights)
    edges = np.unique(np.quantile(repeats, np.linspace(0, 1, _POINTS), method="lower"))
    cells = len(edges) - 1 - np.searchsorted(edges, repeats) + len(edges) * y
    grid, curves = np.linspace(0, 1, _POINTS + 1), []
    for drawn in (1, *bootstrap_weights(len(y), _RESAMPLES, groups=groups, seed=seed)):
        counts = np.bincount(cells.ravel(), np.tile(weights * drawn, len(repeats)), 2 * len(edges)).reshape(2, -1)
        if counts.sum(axis=1).all():
            curves.append(np.interp(grid, *np.c_[[0, 0], counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)]))
    if not curves:
        raise InputError("A ROC curve needs patients with and without the outcome.")
    lower, upper = np.quantile(curves, [0.025, 0.975], axis=0)
    return pd.DataFrame({"false_positive_rate": grid, "sensitivity": curves[0], "lower": lower, "upper": upper})


def net_benefit(
    y: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> pd.DataFrame:
    """Return decision curves: the benefit of acting on the patients whose predicted risk reaches a threshold.

    Net benefit is the share of true positives, less that of false positives times the odds of the threshold.

    Parameters
    ----------
    y, weights, groups
        As for `roc_table`.
    predictions
        Each model's probabilities of the outcome, of shape (patients) or (repeats, patients).

    Returns
    -------
    DataFrame
        ``model`` (the last is ``treat_all``), ``threshold``, ``net_benefit`` and its 95% interval (``lower``,
        ``upper``), which takes the weights as known.

    Examples
    --------
    >>> table = net_benefit([0, 0, 1, 1], {"model": [0.1, 0.6, 0.4, 0.9]})
    >>> table.query("threshold == 0.2")["net_benefit"].tolist()
    [0.4375, 0.375]
    """
    thresholds, tables = np.arange(1, 100) / 100, []
    for name, values in {**predictions, "treat_all": np.ones(np.size(y))}.items():
        labels, repeats, sizes = _checked(y, values, weights)
        if repeats.min() < 0 or repeats.max() > 1:
            raise InputError(f"Net benefit needs probabilities, and those of '{name}' are not between 0 and 1.")
        units, rows = group_numbers(len(labels), groups), []
        for threshold in thresholds:
            gains = (repeats >= threshold).mean(axis=0) * np.where(labels, 1, threshold / (threshold - 1))
            benefit = np.average(gains, weights=sizes)
            margin = Z_95 * np.linalg.norm(np.bincount(units, sizes * (gains - benefit))) / sizes.sum()
            rows.append((name, threshold, benefit, benefit - margin, benefit + margin))
        tables += rows
    return pd.DataFrame(tables, columns=["model", "threshold", "net_benefit", "lower", "upper"])


def _checked(y: ArrayLike, scores: ArrayLike, weights: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes = np.ones(np.size(y)) if weights is None else scores_for(y, weights)[0]
    return check_labels(y), scores_for(y, scores), sizes
