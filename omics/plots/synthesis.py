"""Figures that compare synthetic patients with real ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from omics.plots.style import GREY, axes, color, literal, named_rows, new_figure
from omics.stats.nonparametric import SurvivalCurve
from omics.synthesis.discovery import cramers_v, crosstab
from omics.synthesis.marginals import level_codes, quantile_codes
from omics.synthesis.schema import Schema

_MOST_BARS = 8
_GRID = 200


def plot_density(real: pd.Series, synthetic: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw one column's real and synthetic densities, or the shares of its commonest categories.

    Parameters
    ----------
    real, synthetic
        The column in each table.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_density(pd.Series(list("FFM"), name="sex"), pd.Series(list("FMM")))
    """
    ax = axes(ax)
    tables = {"real": real.dropna(), "synthetic": synthetic.dropna()}
    if real.dtype.kind in "iuf" and real.nunique() > _MOST_BARS:
        ordered = np.sort(tables["real"])  # The axis shows no single patient's extreme value.
        edges = np.linspace(ordered[2], min(ordered[-3], real.quantile(0.995)), _GRID + 1)
        step = max(np.diff(np.unique(tables["real"])).min(), tables["real"].std() * real.count() ** -0.2 / 2)
        for position, (name, values) in enumerate(tables.items()):
            counts = np.histogram(values, edges)[0] / max(len(values), 1)
            density = gaussian_filter1d(counts, min(step / max(edges[1] - edges[0], 1e-300), _GRID))
            ax.plot(edges[:-1], density, color=color(1 - position), label=name)
        ax.set_ylim(bottom=0)
        ax.set_yticks([])
        ax.locator_params("x", nbins=4)
    else:
        levels = sorted(tables["real"].value_counts().index[:_MOST_BARS], key=str)
        for position, (name, values) in enumerate(tables.items()):
            shares = values.value_counts(normalize=True).reindex(levels, fill_value=0)
            ax.barh(np.arange(len(levels)) + 0.4 * position - 0.2, shares, 0.4, color=color(1 - position), label=name)
        ax.set_yticks(range(len(levels)), [literal(level, 14) for level in levels])
        ax.invert_yaxis()
        ax.locator_params("x", nbins=3)
    ax.set_title(literal(real.name, 30), fontsize="medium", y=1)
    ax.tick_params(labelsize="small")
    return ax


def plot_densities(real: pd.DataFrame, synthetic: pd.DataFrame, columns: Sequence[str]) -> Figure:
    """Draw `plot_density` for several columns, three to a row.

    Parameters
    ----------
    real, synthetic, columns
        The two tables, and the columns to draw.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> figure = plot_densities(simulate_cohort().clinical, simulate_cohort(seed=1).clinical, ["age", "sex"])
    """
    rows = -(-len(columns) // 3)
    height = 2.1 * rows + 0.4
    figure = new_figure((9, height), layout=None)
    grid = figure.add_gridspec(rows, 3, left=0.12, right=0.98, bottom=0.35 / height, top=1 - 0.65 / height)
    grid.update(wspace=0.55, hspace=0.45)
    for position, name in enumerate(columns):
        ax = plot_density(real[name], synthetic[name], ax=figure.add_subplot(grid[position]))
        for axis in (ax.xaxis, ax.yaxis):  # They have no labels, whose places would be sought at each drawing.
            axis.set_label_coords(0, 0)
    figure.legend(*ax.get_legend_handles_labels(), loc="upper center", ncols=2, frameon=False)
    return figure


def plot_neighbour_distances(distances: Mapping[str, np.ndarray], *, ax: Axes | None = None) -> Axes:
    """Draw, for each kind of row, the cumulative distribution of its distance to the nearest training patient.

    Parameters
    ----------
    distances
        By kind of row.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_neighbour_distances({"synthetic": np.array([0.1, 0.2]), "held out": np.array([0.1, 0.3])})
    """
    ax = axes(ax)
    for position, (name, values) in enumerate(distances.items()):
        ax.ecdf(values, color=color(position), label=literal(name))
    ax.set(xlabel="Gower distance to the nearest training patient", ylabel="Share of rows")
    ax.set_xlim(0, max(max(np.quantile(values, 0.98) for values in distances.values()), 0.01))
    ax.legend(loc="lower right", frameon=False)
    return ax


def plot_effects(effects: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the ``gap`` of each ``term`` of `Quality.effects`, over a band of one standard error."""
    ax = named_rows(ax, effects["term"], "Synthetic less real coefficient (standard errors)", 0, 3.2)
    ax.axvspan(-1, 1, color=GREY, alpha=0.15, linewidth=0)
    ax.plot(effects["gap"], range(len(effects)), "o", color=color(0), markersize=5)
    return ax


def plot_curves(real: SurvivalCurve, synthetic: SurvivalCurve, time: str, *, ax: Axes | None = None) -> Axes:
    """Draw two Kaplan-Meier curves on a grid, so that no step gives a real patient's time."""
    ax, grid = axes(ax), np.linspace(0, real.time[real.at_risk >= min(5, real.at_risk[0])][-1], 60)
    lower, upper = (np.interp(grid, real.time, bound, left=1) for bound in (real.lower, real.upper))
    ax.fill_between(grid, lower, upper, color=color(1), alpha=0.15, linewidth=0)
    for position, (name, curve) in enumerate({"real": real, "synthetic": synthetic}.items()):
        ax.plot(grid, curve.at(grid), color=color(1 - position), label=name)
    ax.set(xlabel=literal(time), ylabel="Event-free", ylim=(0, 1.02))
    ax.legend(frameon=False)
    return ax


def plot_associations(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw Cramér's V of each pair of the first 30 columns. Numbers are cut into fifths."""
    schema = Schema.infer(table.iloc[:, :30])
    codes = [
        level_codes(values) if column.discrete else quantile_codes(values, 5)
        for column, values in zip(schema.columns, schema.encode(table).T, strict=True)
    ]
    ax, names = axes(ax), [literal(name, 20) for name in schema.names]
    image = ax.imshow([[cramers_v(crosstab(one, other)) for one in codes] for other in codes], vmin=0, vmax=1)
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize="x-small")
    ax.set_yticks(range(len(names)), names, fontsize="x-small")
    ax.figure.colorbar(image, ax=ax, label="Cramér's V")
    return ax
