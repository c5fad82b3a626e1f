"""Figures of classifiers: ROC curves, reliability, importances and SHAP values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from omics.plots.evaluation import plot_roc_curves
from omics.plots.style import GREY, color, literal, named_rows, unit_square
from omics.plots.words import in_words
from omics.stats.binary import auc
from omics.stats.inputs import check_labels, scores_for
from omics.stats.utility import roc_table


def plot_roc(
    y: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each model's `roc_table`, labelled with its AUC.

    Parameters
    ----------
    y, scores
        The outcomes, and each model's scores. Those of shape (repeats, rows) get their mean AUC.
    weights, groups
        As in `roc_table`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_roc([0, 0, 1, 1] * 5, {"mine": [0.1, 0.6, 0.4, 0.9] * 5})
    """
    curves = {}
    for name, values in scores.items():
        curve = roc_table(y, values, weights=weights, groups=groups)
        curves[f"{in_words(name)} (AUC {auc(y, values, weights):.2f})"] = curve
    return plot_roc_curves(curves, ax=ax)


def plot_reliability(
    y: ArrayLike, predictions: Mapping[str, ArrayLike], *, weights: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the observed against the predicted risk, in groups of equal size.

    Parameters
    ----------
    y, predictions, weights
        As in `score_predictions`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_reliability([0, 0, 1, 1], {"mine": [0.1, 0.6, 0.4, 0.9]})
    """
    ax = unit_square(ax, "Predicted risk", "Observed risk")
    labels = check_labels(y)
    sizes = np.ones(len(labels)) if weights is None else np.asarray(weights)
    for position, (name, values) in enumerate(predictions.items()):
        risk = scores_for(y, values).ravel()
        groups = np.array_split(np.argsort(risk, kind="stable"), int(np.clip(len(labels) // 40, 2, 10)))
        points = [
            np.average([risk[rows], labels[rows % len(labels)]], axis=1, weights=sizes[rows % len(labels)])
            for rows in groups
        ]
        ax.plot(*np.transpose(points), marker="o", markersize=4, color=color(position), label=literal(in_words(name)))
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    return ax


def plot_intervals(table: pd.DataFrame, name: str, value: str, label: str, *, ax: Axes | None = None) -> Axes:
    """Draw values with their intervals, beside zero.

    Parameters
    ----------
    table, name, value
        A table, its column of names, and its column of values, which has ``VALUE_lower`` and ``VALUE_upper``.
    label
        Of the axis.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> table = pd.DataFrame({"model": ["svm"], "gain": 0.02, "gain_lower": -0.01, "gain_upper": 0.05})
    >>> ax = plot_intervals(table, "model", "gain", "AUC gained")
    """
    ax = named_rows(ax, table[name], label, 0, 3.2)
    ax.hlines(range(len(table)), table[f"{value}_lower"], table[f"{value}_upper"], color=color(1))
    ax.plot(table[value], range(len(table)), "o", color=color(1), markersize=5)
    return ax


def plot_shap(shap: pd.DataFrame, features: pd.DataFrame, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """Draw each patient's SHAP value for the leading columns, coloured by the rank of the patient's own value.

    Parameters
    ----------
    shap, features, top
        A `Study`'s ``shap`` and ``explained``, and how many columns to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_shap(pd.DataFrame({"age": [-0.3, 0.4], "base_value": 0}), pd.DataFrame({"age": [50, 70]}))
    """
    names = list(shap.drop(columns="base_value").abs().mean().nlargest(top).index)
    ax = named_rows(ax, names, "SHAP value (log-odds)", 0, 3.2)
    ranks = features[names].select_dtypes(["number", "bool"]).rank(pct=True).reindex(columns=names).to_numpy().ravel()
    across = shap[names].to_numpy().ravel()
    down = np.tile(np.arange(len(names)), len(shap)) + np.random.default_rng(0).uniform(-0.25, 0.25, len(across))
    ranked = ~np.isnan(ranks)
    ax.scatter(across[~ranked], down[~ranked], s=7, color=GREY, linewidths=0)
    points = ax.scatter(across[ranked], down[ranked], s=7, c=ranks[ranked], vmin=0, vmax=1, linewidths=0)
    bar = ax.figure.colorbar(points, ax=ax, aspect=35, label="Value (grey: text or missing)")
    bar.set_ticks([0, 1], labels=["low", "high"])
    return ax
