"""Figures that compare prognostic models."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from omics.core.units import DAYS
from omics.plots.style import COLORS, GREY, axes, color, literal, named_rows, unit_square
from omics.plots.words import in_months, in_words

_COLORS = {
    "integrated_cox": color(0),
    "clinical_cox": color(1),
    "omics_cox": color(2),
    "signature": color(3),
    "kaplan_meier": GREY,
    "treat_all": GREY,
}
_LABELS = {"c_index": "C-index", "uno_c": "Uno's C-index", "ibs": "Integrated Brier score", "auc": "AUC"}


def plot_model_comparison(metrics: pd.DataFrame, score: str = "c_index", *, ax: Axes | None = None) -> Axes:
    """Draw one score of each model with its 95% interval.

    Parameters
    ----------
    metrics, score
        One endpoint's rows of ``metrics.tsv``, and the column to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> scores = {"model": ["clinical_cox"], "auc": 0.7, "auc_lower": 0.6, "auc_upper": 0.8}
    >>> ax = plot_model_comparison(pd.DataFrame(scores), "auc")
    """
    baseline = metrics.loc[metrics["model"] == "clinical_cox", score].mean()
    ax = named_rows(ax, metrics["model"], f"{_LABELS.get(score, score)} (95% interval)", baseline)
    rows, colours = range(len(metrics)), [_COLORS.get(model, "black") for model in metrics["model"]]
    ax.hlines(rows, metrics[f"{score}_lower"], metrics[f"{score}_upper"], colors=colours)
    ax.scatter(metrics[score], rows, c=colours, s=28, zorder=3)
    return ax


def plot_cohorts(metrics: pd.DataFrame, score: str = "c_index", *, ax: Axes | None = None) -> Axes:
    """Draw a forest plot of each model's score by ``cohort``.

    Parameters
    ----------
    metrics, score
        One endpoint's rows of ``metrics.tsv``, and the column to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> scores = {"cohort": ["A", "B"], "model": "mine", "auc": 0.7, "auc_lower": 0.6, "auc_upper": 0.8}
    >>> ax = plot_cohorts(pd.DataFrame(scores).assign(patients=100, events=40), "auc")
    """
    cohorts, models = metrics.drop_duplicates("cohort").set_index("cohort"), metrics["model"].unique()
    names = [f"{name} ({row.patients:.0f}; {row.events:.0f} events)" for name, row in cohorts.iterrows()]
    across = f"{_LABELS.get(score, score)} (95% interval)"
    ax = named_rows(ax, names, across, 0.5, least_height=1.4 + 0.11 * (len(models) + 1) * len(names))
    for position, model in enumerate(models):
        own, colour = metrics[metrics["model"] == model], _COLORS.get(model, color(position + 4))
        rows = cohorts.index.get_indexer(own["cohort"]) + 0.7 * ((position + 0.5) / len(models) - 0.5)
        ax.hlines(rows, own[f"{score}_lower"], own[f"{score}_upper"], colors=colour)
        ax.plot(own[score], rows, "o", color=colour, markersize=4, label=literal(in_words(model)))
    if cohorts.index[-1] == "pooled":
        ax.axhspan(len(names) - 1.5, len(names) - 0.4, color=GREY, alpha=0.12, linewidth=0)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize="small")
    return ax


def plot_brier(curves: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each model's prediction error over time.

    Parameters
    ----------
    curves
        From `Evaluation.brier_curves`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curves = {"model": "mine", "days": [365, 730], "brier": 0.2, "brier_lower": 0.15, "brier_upper": 0.25}
    >>> ax = plot_brier(pd.DataFrame(curves))
    """
    ax = _over_time(curves, "brier", "Brier score (lower is better)", ax)
    ax.set_ylim(bottom=0)
    return ax


def plot_auc_over_time(curves: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how well each model tells who has had the event by each time.

    Parameters
    ----------
    curves
        From `Evaluation.auc_curves`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curves = {"model": "mine", "days": [365, 730], "auc": 0.7, "auc_lower": 0.6, "auc_upper": 0.8}
    >>> ax = plot_auc_over_time(pd.DataFrame(curves))
    """
    ax = _over_time(curves, "auc", "Time-dependent AUC", ax)
    ax.axhline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    return ax


def plot_calibration(tables: dict[str, pd.DataFrame], horizon: float, *, ax: Axes | None = None) -> Axes:
    """Draw observed against predicted risk.

    Parameters
    ----------
    tables, horizon
        Each model's `Evaluation.calibration`, and its day.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> table = pd.DataFrame({"predicted": [0.2, 0.6], "observed": [0.3, 0.5], "lower": 0.2, "upper": 0.6})
    >>> ax = plot_calibration({"mine": table}, 365)
    """
    across = f"Predicted probability of an event by {in_months(horizon)}"
    ax = unit_square(ax, across, "Observed (95% interval)")
    for position, (model, table) in enumerate(tables.items()):
        colour = _COLORS.get(model, color(position + 2))
        ax.vlines(table["predicted"], table["lower"], table["upper"], color=colour, alpha=0.5)
        ax.plot(table["predicted"], table["observed"], "o-", color=colour, markersize=4, label=literal(in_words(model)))
    ax.legend(frameon=False, fontsize=9)
    return ax


def plot_roc_curves(curves: Mapping[str, pd.DataFrame], *, ax: Axes | None = None) -> Axes:
    """Draw ROC curves. Of more than three, only the first has its band.

    Parameters
    ----------
    curves
        Tables from `roc_table`, by label.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.stats import roc_table
    >>> ax = plot_roc_curves({"mine": roc_table([0, 0, 1, 1] * 5, [0.1, 0.6, 0.4, 0.9] * 5)})
    """
    ax = unit_square(ax, "1 − specificity", "Sensitivity")
    for position, (label, curve) in enumerate(curves.items()):
        across, line = curve["false_positive_rate"], "-" if position < len(COLORS) else "--"
        ax.plot([0, *across], [0, *curve["sensitivity"]], line, color=color(position), label=literal(label))
        if len(curves) <= 3 or not position:
            ax.fill_between(across, curve["lower"], curve["upper"], color=color(position), alpha=0.12, linewidth=0)
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax


def plot_decision_curves(benefits: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw net benefit with its bands, as far as acting on some model does more good than harm.

    Parameters
    ----------
    benefits
        From `net_benefit`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.stats import net_benefit
    >>> ax = plot_decision_curves(net_benefit([0, 0, 1, 1] * 5, {"mine": [0.1, 0.6, 0.4, 0.9] * 5}))
    """
    ax = axes(ax, (5.0, 4.0))
    for position, (model, curve) in enumerate(benefits.groupby("model", sort=False)):
        colour = _COLORS.get(str(model), color(position))
        ax.plot(curve["threshold"], curve["net_benefit"], color=colour, label=literal(in_words(model)))
        if model != "treat_all":
            ax.fill_between(curve["threshold"], curve["lower"], curve["upper"], color=colour, alpha=0.12, linewidth=0)
    ax.axhline(0, color="black", linewidth=1, label="Treat none")
    top, reach = max(benefits["net_benefit"].max(), 0.01), max([0.1, *benefits.query("net_benefit > 0")["threshold"]])
    ax.set(
        xlim=(0, min(reach + 0.05, 1)), ylim=(-0.15 * top, 1.25 * top), xlabel="Risk threshold", ylabel="Net benefit"
    )
    ax.legend(loc="upper right", frameon=False, fontsize="small")
    return ax


def _over_time(curves: pd.DataFrame, score: str, label: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    for position, (model, curve) in enumerate(curves.groupby("model", sort=False)):
        colour, months = _COLORS.get(str(model), color(position + 2)), curve["days"] / DAYS["months"]
        ax.plot(months, curve[score], color=colour, label=literal(in_words(model)))
        if model != "kaplan_meier":
            ax.fill_between(months, curve[f"{score}_lower"], curve[f"{score}_upper"], color=colour, alpha=0.12, lw=0)
    ax.set(xlabel="Time (months)", ylabel=label, xlim=(0, None))
    ax.legend(frameon=False, fontsize=9)
    return ax
