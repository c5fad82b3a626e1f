"""Figures of what separates subtypes: a volcano plot, a heat map of markers, and enriched gene sets."""

import re
import textwrap
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from omics.expression.differential import FDR, Differences
from omics.plots.style import axes, color, literal
from omics.stats.inputs import groups_of

_SMALLEST_P = 1e-300
_Z_LIMIT = 2.5


def short_name(feature: object) -> str:
    """Drop the identifier from a name such as ``KRAS|ENSG00000133703.13``."""
    return re.sub(r"(?<=\w)\|(ENS[A-Z]*)?[\d.]+", "", str(feature))


def plot_volcano(
    differences: Differences, pair: tuple[Hashable, Hashable] | None = None, *, labels: int = 5, ax: Axes | None = None
) -> Axes:
    """Plot each feature's effect against its p-value.

    Parameters
    ----------
    differences
        From `differential_expression`.
    pair
        The ``group`` and ``reference`` to show. By default, the first group and the last.
    labels
        How many of the most significant features to name on each side.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.expression import differential_expression
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> ax = plot_volcano(differential_expression(cohort.layers["mrna"], cohort.clinical["true_subtype"], "log"))
    """
    ax = axes(ax)
    table = differences.table
    order = [*pd.unique(table[["group", "reference"]].drop_duplicates().to_numpy().ravel())]
    group, reference = pair or (order[0], order[-1])
    table = table[(table["group"] == group) & (table["reference"] == reference)].dropna()
    table = table.assign(height=-np.log10(table["p_value"].clip(_SMALLEST_P)))
    found = table["adjusted_p"] <= FDR
    kind = "" if isinstance(group, str) else "subtype "
    dots: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 3, "markeredgewidth": 0, "rasterized": True}
    ax.plot("effect", "height", data=table[~found], color="#BBBBBB", label="_other", **dots)
    top = 1.08 * max(table["height"].max(), 1)
    for name, sign in ((group, 1), (reference, -1)):
        side = table[found & (sign * table["statistic"] > 0)]
        label = literal(f"higher in {kind}{name} ({len(side):,})")
        ax.plot("effect", "height", data=side, color=color(order.index(name)), label=label, **dots)
        _name_points(ax, side.nlargest(labels, "height"), sign, top)
    reach = 1.5 * (table["effect"].abs().max() or 1)
    ax.set(xlim=(-reach, reach), ylim=(0, top), ylabel="−log10 p")
    ax.set_xlabel(literal(f"{differences.effect}, {kind}{group} against {reference}", 80))
    ax.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, markerscale=2, reverse=True, fontsize=8
    )
    return ax


def _name_points(ax: Axes, points: pd.DataFrame, sign: int, top: float) -> None:
    """Name points, highest first, in a column at the edge of the plot."""
    level = 1.0
    for point in points.itertuples():
        level = max(min(level - 0.05, point.height / top), 0)
        ax.annotate(
            literal(short_name(point.feature)),
            (point.effect, point.height),
            (0.5 + sign * 0.49, level),
            textcoords="axes fraction",
            ha="right" if sign > 0 else "left",
            va="center",
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": "#999999", "linewidth": 0.4, "relpos": (sign < 0, 0.5)},
        )


def plot_markers(values: pd.DataFrame, subtypes: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw a heat map of markers, standardised, with the patients in order of subtype.

    Parameters
    ----------
    values, subtypes
        Patients by features, and each one's subtype.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> ax = plot_markers(cohort.layers["mrna"].iloc[:, :10], cohort.clinical["true_subtype"])
    """
    ax = axes(ax, (5.5, max(3.0, 1 + 0.105 * values.shape[1])))
    subtypes = groups_of(subtypes, values.index).sort_values(kind="stable")
    values = values.loc[subtypes.index]
    values = values.clip(values.quantile(0.05), values.quantile(0.95), axis=1)
    scores = ((values - values.mean()) / values.std()).T
    image = ax.imshow(scores, aspect="auto", cmap="RdBu_r", vmin=-_Z_LIMIT, vmax=_Z_LIMIT, interpolation="none")
    ax.set_facecolor("#BBBBBB")
    sizes = subtypes.value_counts(sort=False)
    ends = sizes.cumsum() - 0.5
    ax.vlines(ends.iloc[:-1], -0.5, len(scores) - 0.5, color="black", linewidth=1)
    names = [f"{literal(name, 20)}\n(n = {size})" for name, size in sizes.items()]
    ax.set_xticks(ends - sizes / 2, names, fontsize=8)
    ax.set_yticks(range(len(scores)), [literal(short_name(name)) for name in scores.index], fontsize=6)
    ax.set_xlabel("Patients by subtype")
    ax.tick_params(length=0)
    ax.figure.colorbar(image, ax=ax, label="standard deviations from the mean", shrink=0.5)
    return ax


def plot_enrichment(enrichment: pd.DataFrame, *, sets: int = 16, ax: Axes | None = None) -> Axes:
    """Plot the most enriched gene sets of each ``subtype``. Bars that are not significant are pale.

    Parameters
    ----------
    enrichment, sets
        Tables of `over_representation` with a column ``subtype``, and how many sets to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.expression import over_representation
    >>> genes = [f"GENE{n}" for n in range(100)]
    >>> ax = plot_enrichment(over_representation(genes[:10], genes, {"first": genes[:20]}).assign(subtype=1))
    """
    groups = enrichment.groupby("subtype")
    shown = groups.head(max(sets // groups.ngroups, 1)).sort_values(["subtype", "p_value"], ignore_index=True)
    ax = axes(ax, (6.5, max(2.5, 1 + 0.26 * len(shown))))
    for position, (name, part) in enumerate(shown.groupby("subtype")):
        lengths = -np.log10(part["adjusted_p"].clip(_SMALLEST_P))
        bars = ax.barh(part.index, lengths, color=color(position), label=literal(f"subtype {name}"))
        ax.bar_label(bars, [f"{row.overlap}/{row.set_size}" for row in part.itertuples()], padding=2, fontsize=7)
        for bar, adjusted_p in zip(bars, part["adjusted_p"], strict=True):
            bar.set_alpha(1 if adjusted_p <= FDR else 0.35)
    ax.axvline(-np.log10(FDR), color="black", linestyle=":", linewidth=1)
    names = [textwrap.wrap(name, 48, max_lines=2, placeholder="…") for name in shown["gene_set"]]
    ax.set_yticks(shown.index, ["\n".join(map(literal, lines)) for lines in names], fontsize=7)
    ax.set(xlabel="−log10 adjusted p", ylim=(len(shown) - 0.4, -0.6))
    ax.margins(x=0.15)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize=8)
    return ax
