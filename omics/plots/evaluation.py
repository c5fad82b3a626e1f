"""Figures that compare prognostic models."""

import pandas as pd
from matplotlib.axes import Axes

from omics.core.units import DAYS
from omics.plots.style import GREY, axes, color, literal, named_rows, unit_square
from omics.plots.words import in_words

_COLORS = {"integrated_cox": color(0), "clinical_cox": color(1), "kaplan_meier": GREY}
_LABELS = {"c_index": "C-index", "uno_c": "Uno's C-index", "ibs": "Integrated Brier score", "auc": "AUC"}


def plot_model_comparison(metrics: pd.DataFrame, score: str = "c_index", *, ax: Axes | None = None) -> Axes:
    """Draw one score of each model with its 95% interval, from one endpoint's rows of ``metrics.tsv``."""
    baseline = metrics.loc[metrics["model"] == "clinical_cox", score].mean()
    ax = named_rows(ax, metrics["model"], f"{_LABELS.get(score, score)} (95% interval)", baseline)
    rows, colours = range(len(metrics)), [_COLORS.get(model, "black") for model in metrics["model"]]
    ax.hlines(rows, metrics[f"{score}_lower"], metrics[f"{score}_upper"], colors=colours)
    ax.scatter(metrics[score], rows, c=colours, s=28, zorder=3)
    return ax


def plot_brier(curves: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw `Evaluation.brier_curves`: each model's prediction error over time."""
    ax = _over_time(curves, "Brier score (lower is better)", ax)
    ax.set_ylim(bottom=0)
    return ax


def plot_auc_over_time(curves: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw `Evaluation.auc_curves`: how well each model tells who has had the event by each time."""
    ax = _over_time(curves, "Time-dependent AUC", ax)
    ax.axhline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    return ax


def plot_calibration(tables: dict[str, pd.DataFrame], horizon: float, *, ax: Axes | None = None) -> Axes:
    """Draw each model's `Evaluation.calibration`: observed against predicted risk at a horizon in days."""
    across = f"Predicted probability of an event by {horizon / DAYS['months']:.0f} months"
    ax = unit_square(ax, across, "Observed (Kaplan-Meier, 95% interval)")
    for position, (model, table) in enumerate(tables.items()):
        colour = _COLORS.get(model, color(position + 2))
        ax.vlines(table["predicted"], table["lower"], table["upper"], color=colour, alpha=0.5)
        ax.plot(table["predicted"], table["observed"], "o-", color=colour, markersize=4, label=literal(in_words(model)))
    ax.legend(frameon=False, fontsize=9)
    return ax


def _over_time(curves: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    for position, (model, curve) in enumerate(curves.items()):
        colour = _COLORS.get(str(model), color(position + 2))
        ax.plot(curves.index / DAYS["months"], curve, color=colour, label=literal(in_words(model)))
    ax.set(xlabel="Time (months)", ylabel=label, xlim=(0, None))
    ax.legend(frameon=False, fontsize=9)
    return ax
