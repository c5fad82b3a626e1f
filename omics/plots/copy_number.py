"""Figures of a copy number fit, to judge it by, or to see why there is none."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from omics.plots.style import COLORS, GREY, axes, literal, new_figure

if TYPE_CHECKING:
    from omics.clonality.copy_number.fit import CopyNumber
    from omics.clonality.copy_number.genome import Genome

_MOST_POINTS = 30_000
_MOST_COPIES = 8
_SHOWN_LOG_LIKELIHOOD = 60


def plot_genome(genome: "Genome", fit: "CopyNumber") -> Figure:
    """Draw depth ratios, allele frequencies and any fitted copy numbers along the genome.

    Parameters
    ----------
    genome, fit
        The results of `survey_genome` and `fit_copy_number`. The fit may have failed.

    Returns
    -------
    matplotlib.figure.Figure
        Points are the profile's rows, thinned evenly; lines are segments.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import call_somatic, fit_copy_number, simulate_genome, simulate_pair, survey_genome
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> surveyed = survey_genome(call_somatic(pair.normal, pair.tumor, genome.reference).profile)
    >>> figure = plot_genome(surveyed, fit_copy_number(surveyed))
    """
    rows, measured = genome.profile, fit.measured if fit.measured is not None else fit.segments
    rows = rows.assign(ratio=rows["ratio"] / max(rows["ratio"].mean(), 1e-9) if fit.ratios is None else fit.ratios)
    lengths = rows.groupby("chrom", sort=False)["pos"].max().astype(float)
    origins = lengths.cumsum() - lengths
    figure = new_figure((11, 6 if len(fit.segments) else 4.4))
    panels = [axes(ax) for ax in figure.subplots(3 if len(fit.segments) else 2, sharex=True)]

    def points(ax: Axes, table: pd.DataFrame, values: pd.Series) -> None:
        step = len(table) // _MOST_POINTS + 1
        across = (table["chrom"].map(origins) + table["pos"])[::step]
        size = np.clip(350 / np.sqrt(len(across) + 1), 2, 6)
        ax.plot(across, values[::step], ".", color=GREY, markersize=size, alpha=0.5, markeredgewidth=0, rasterized=True)

    def lines(ax: Axes, table: pd.DataFrame, values: pd.Series, color: str, label: str = "") -> None:
        origin = table["chrom"].map(origins)
        ax.hlines(values.astype(float), origin + table["start"], origin + table["end"], color, lw=2.5, label=label)

    hets = rows[rows["reads"] > 0]
    points(panels[0], rows, rows["ratio"])
    points(panels[1], hets, hets["minor_reads"] / hets["reads"])
    lines(panels[0], measured, measured["depth_ratio"], COLORS[0])
    lines(panels[1], measured, measured["baf"], COLORS[0])
    panels[0].set(ylabel="Depth ratio", ylim=(0, 3), title=_verdict(fit))
    panels[1].set(ylabel="Allele frequency", ylim=(-0.01, 0.51))
    if len(fit.segments):
        for name, shift, color in (("major", 0.12, COLORS[0]), ("minor", -0.12, COLORS[1])):
            copies = fit.segments[f"{name}_cn"].clip(upper=_MOST_COPIES)
            lines(panels[2], fit.segments, copies + shift, color, f"{name.title()} allele")
        panels[2].set(ylabel=f"Copies (up to {_MOST_COPIES})", ylim=(-0.5, None))
        panels[2].locator_params("y", integer=True)
        figure.legend(*panels[2].get_legend_handles_labels(), loc="outside lower right", ncols=2, frameon=False)
    for ax in panels:
        ax.vlines(origins[1:], 0, 1, "#DDDDDD", lw=0.6, transform=ax.get_xaxis_transform(), zorder=0)
        ax.tick_params("x", length=0, labelsize=7)
    panels[-1].set_xticks(origins + lengths / 2, [literal(name.removeprefix("chr"), 8) for name in lengths.index])
    panels[-1].set(xlabel="Chromosome", xlim=(0, max(lengths.sum(), 1)))
    return figure


def plot_purity_ploidy(fit: "CopyNumber", ax: Axes | None = None) -> Axes:
    """Draw how well each purity and ploidy fits, and mark the solutions.

    Parameters
    ----------
    fit
        The result of `fit_copy_number`, which may have failed.
    ax
        By default, a new figure's.

    Returns
    -------
    matplotlib.axes.Axes
        Without enough heterozygous sites there is no surface, and it holds only the reason.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import call_somatic, fit_copy_number, simulate_genome, simulate_pair, survey_genome
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> surveyed = survey_genome(call_somatic(pair.normal, pair.tumor, genome.reference).profile)
    >>> ax = plot_purity_ploidy(fit_copy_number(surveyed))
    """
    ax = axes(ax, (6.4, 4.8))
    ax.set(xlabel="Ploidy (copies at a depth ratio of 1)", ylabel="Purity", xlim=(1, 7), ylim=(0.09, 1.02))
    ax.set_title(_verdict(fit), wrap=True, fontsize="medium")
    if fit.surface is None or fit.peaks is None:
        return ax
    relative = np.maximum(fit.surface - fit.surface.max(axis=None), -_SHOWN_LOG_LIKELIHOOD)
    mesh = ax.pcolormesh(relative.columns, relative.index, relative, cmap="Blues", rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="Log likelihood, from the best")
    peaks = fit.peaks[np.log(fit.peaks["probability"].clip(1e-300)) > -_SHOWN_LOG_LIKELIHOOD]
    ax.plot(peaks["ploidy"], peaks["purity"], "o", color=COLORS[0], fillstyle="none", clip_on=False)
    if fit.status != "not_fitted":
        ax.plot(*fit.peaks[["ploidy", "purity"]].iloc[0], "o", color=COLORS[0], clip_on=False)
    return ax


def _verdict(fit: "CopyNumber") -> str:
    found = "Not fitted." if fit.status == "not_fitted" else f"Purity {fit.purity:.2f}, ploidy {fit.ploidy:.2f}."
    return f"{found} {fit.note}".strip()
