"""The heat map of programs, the latent map and the consensus heat map."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from omics.plots.style import COLORS, GREY, axes, color, literal
from omics.stats.inputs import groups_of

UNSURE = 0.8
_MAX_DRAWN = 1500
_MARKERS = "os^Dvp"


def plot_programs(
    scores: pd.DataFrame, subtypes: pd.Series, tracks: pd.DataFrame | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a heat map of programs under annotation tracks, with the patients in order of subtype.

    Parameters
    ----------
    scores, subtypes
        Indexed by patient, as a `Subtyper` returns them.
    tracks
        Further columns to draw above the subtype: floating-point ones from light to dark, the others by colour.
    ax
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_programs(pd.DataFrame({"basal": [1, -1]}), pd.Series([1, 2]), pd.DataFrame({"age": [52.0, 70.0]}))
    """
    subtypes = groups_of(subtypes, scores.index)
    scores = scores.loc[subtypes.index]
    means = scores.groupby(subtypes).mean()
    along = scores @ (means.iloc[-1] - means.iloc[0]) if len(means) > 1 else scores.iloc[:, 0]
    order = scores.index[np.lexsort((along, pd.factorize(subtypes, sort=True)[0]))]
    tracks = pd.DataFrame(tracks).reindex(order).assign(subtype=subtypes.astype(object))
    ax = axes(ax, (9.0, 1.3 + 0.2 * (scores.shape[1] + tracks.shape[1])))
    draw = partial(ax.imshow, aspect="auto", interpolation="none")
    image = draw(
        scores.loc[order].T, "RdBu_r", vmin=-2.5, vmax=2.5, extent=(0, len(order), scores.shape[1] - 0.5, -0.5)
    )
    rows = np.arange(-tracks.shape[1], 0) - 0.4
    keys: list[Patch] = []
    for row, (name, values) in zip(rows, tracks.items(), strict=True):
        if pd.api.types.is_float_dtype(values):
            colours = colormaps["Purples"](0.15 + 0.85 * values.rank(pct=True).to_numpy())
        else:
            levels = sorted(values.value_counts().index[: len(COLORS)], key=str)
            first = 0 if name == "subtype" else len(keys) + len(means)
            palette = {level: color(first + position) for position, level in enumerate(levels)}
            colours = to_rgba_array([palette.get(value, "none") for value in values])
            keys += [Patch(color=shade, label=literal(f"{name}: {level}", 44)) for level, shade in palette.items()]
        draw(colours[None], extent=(0, len(order), row + 0.42, row - 0.42))
    ax.vlines(
        subtypes.groupby(subtypes).size().cumsum().iloc[:-1], -0.5, scores.shape[1] - 0.5, color="black", linewidth=1
    )
    ax.set_yticks([*rows, *range(scores.shape[1])], [literal(name, 44) for name in (*tracks, *scores)], fontsize=8)
    ax.set(xticks=[], xlim=(0, len(order)), ylim=(scores.shape[1] - 0.5, rows[0] - 0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.legend(handles=keys, frameon=False, fontsize=7, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    label = f"Score in SDs, of {len(order):,} patients"
    ax.figure.colorbar(image, ax=ax, location="bottom", fraction=0.04, shrink=0.3, pad=0.02, label=label)
    return ax


def plot_latent(
    latent: pd.DataFrame, subtypes: pd.Series, confidence: pd.Series | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw patients on the first two principal components of their latent vectors, coloured by subtype.

    Parameters
    ----------
    latent, subtypes, confidence
        Indexed by patient, as a `Subtyper` returns them. A patient with a confidence below 0.8 gets an open marker.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> ax = plot_latent(cohort.layers["mirna"], cohort.clinical["true_subtype"])
    """
    subtypes = groups_of(subtypes, latent.index)
    values = latent.loc[subtypes.index].to_numpy(float)
    scores, sizes, _ = np.linalg.svd(np.pad(values - values.mean(0), [(0, 1), (0, 1)]), full_matrices=False)
    points, shares = (scores * sizes)[:-1, :2], sizes**2 / max(np.square(sizes).sum(), 1e-300)
    unsure = np.zeros(len(points), bool) if confidence is None else confidence.reindex(subtypes.index) < UNSURE
    ax = axes(ax, (6.0, 4.2))
    handles = []
    for position, label in enumerate(np.unique(subtypes)):
        mine = (subtypes == label).to_numpy()
        style: dict[str, Any] = {
            "marker": _MARKERS[position % len(_MARKERS)],
            "color": color(position),
            "linestyle": "",
        }
        size = 4.5 if len(points) < 600 else 2.5
        name = f"Subtype {literal(label)} (n = {mine.sum()})"
        handles += ax.plot(*points[mine & ~unsure].T, markersize=size, alpha=0.8, mew=0, label=name, **style)
        ax.plot(*points[mine & unsure].T, markersize=size, fillstyle="none", **style)
    if unsure.any():
        handles.append(Line2D([], [], marker="o", fillstyle="none", color=GREY, ls="", label=f"Confidence < {UNSURE}"))
    ax.set(xlabel=f"Latent component 1 ({shares[0]:.0%})", ylabel=f"Latent component 2 ({shares[1]:.0%})")
    ax.legend(handles=handles, frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.1)
    return ax


def plot_consensus(consensus: pd.DataFrame, subtypes: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw how often each pair of patients shares a subtype, as in ``measure_stability(...).consensus``.

    Patients are ordered by subtype, and within it from the most typical to the least. A pair that no subsample
    held is grey. Of a large cohort, at most 1,500 patients are drawn, which is more than the figure has pixels.

    Parameters
    ----------
    consensus, subtypes
        Patients by patients, and each one's subtype.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_consensus(pd.DataFrame(np.kron(np.eye(2), np.ones((2, 2)))), pd.Series([1, 1, 2, 2]))
    """
    subtypes = groups_of(subtypes, consensus.index)
    subtypes = subtypes.iloc[:: len(subtypes) // (_MAX_DRAWN + 1) + 1]
    shares = consensus.loc[subtypes.index, subtypes.index].to_numpy()
    labels, group, sizes = np.unique(subtypes, return_inverse=True, return_counts=True)
    typical = np.nansum(np.where(group[:, None] == group, shares, 0), axis=1)
    typical /= ((group[:, None] == group) & np.isfinite(shares)).sum(1).clip(1)
    order = np.lexsort((-typical, group))
    total, edges = len(order), np.r_[0, sizes.cumsum()]
    ax = axes(ax, (5.4, 4.3))
    shares = shares[np.ix_(order, order)]
    image = ax.imshow(shares, "Blues", vmin=0, vmax=1, extent=(0, total, total, 0), interpolation="none")
    image.set_cmap(image.get_cmap().with_extremes(bad="0.85"))
    band = 0.025 * total
    for position, (start, size) in enumerate(zip(edges, sizes, strict=False)):
        for corner, width, height in (((start, -1.3 * band), size, band), ((-1.3 * band, start), band, size)):
            ax.add_patch(Rectangle(corner, width, height, color=color(position), linewidth=0))
    ax.set(xlim=(-1.3 * band, total), ylim=(total, -1.3 * band), ylabel="Subtype")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(edges[:-1] + sizes / 2, [literal(label) for label in labels])
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, ax=ax, shrink=0.75, label="Share of subsamples in the same subtype")
    return ax
