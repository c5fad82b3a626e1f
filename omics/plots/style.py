"""What all figures share: colours, axes, safe text and saving."""

import math
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from omics.plots.words import in_words

# The Okabe-Ito palette, which readers with colour blindness can tell apart.
COLORS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C00")
GREY = "#777777"
DPI = 300

# Text stays editable, in the TrueType fonts that journals ask for, and an SVG's identifiers are the same each time.
_VECTOR_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "prognomics", "pdf.fonttype": 42, "ps.fonttype": 42}
_BY_FORMAT: Any = {"png": {"pil_kwargs": {"compress_level": 1}}, "svg": {"metadata": {"Date": None}}}
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


def color(position: int) -> str:
    """Return the colour of the group at this position."""
    return COLORS[position % len(COLORS)]


def new_figure(size: tuple[float, float], layout: Any = "constrained") -> Figure:
    """Return a figure of this size in inches.

    At a prompt, in a notebook, or in a program that has imported pyplot, it is pyplot's, so that it can be shown.
    Elsewhere it needs no display and no backend.
    """
    if hasattr(sys, "ps1") or "matplotlib.pyplot" in sys.modules:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout=layout)
    return Figure(size, layout=layout)


def axes(ax: Axes | None = None, size: tuple[float, float] = (5.5, 4.0)) -> Axes:
    """Return ``ax``, or the Axes of a new figure of this size in inches, without its top and right spines."""
    ax = ax or new_figure(size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def unit_square(ax: Axes | None, across: str, up: str) -> Axes:
    """Return square Axes from 0 to 1 with these labels, and the diagonal."""
    ax = axes(ax, (5.0, 4.6))
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    ax.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    return ax


def named_rows(ax: Axes | None, names: Iterable[Any], across: str, mark: float, least_height: float = 0) -> Axes:
    """Return Axes with a row for each name, from the top down, and an upright line at ``mark``."""
    labels = [literal(in_words(name)) for name in names]
    ax = axes(ax, (4.6 + 0.075 * max(map(len, labels)), max(least_height, 1.0 + 0.3 * len(labels))))
    ax.axvline(mark, color=GREY, linewidth=0.8, linestyle="--")
    ax.locator_params("x", nbins=5)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlabel=across, ylim=(len(labels) - 0.4, -0.6))
    return ax


def ratio_axis(axis: Axis) -> None:
    """Give a logarithmic axis a few ticks, at round ratios that are written plainly."""
    low, high = axis.get_view_interval()
    powers = [10.0**power for power in range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)]
    choices = ((1, 1.5, 2, 3, 5, 7), (1, 2, 3, 5), (1, 2, 5), (1, 3), (1,))
    ticks = ([at for power in powers for step in steps if low <= (at := step * power) <= high] for steps in choices)
    chosen = next((some for some in ticks if len(some) <= 5), powers[1 : -1 : len(powers) // 6 + 1])
    axis.set_ticks(chosen if len(chosen) > 2 else MaxNLocator(4, prune="both").tick_values(low, high))
    axis.set_ticks([], minor=True)
    axis.set_major_formatter("{x:g}")


def literal(text: Any, width: int = 60) -> str:
    """Make users' text a label: one line of at most ``width`` characters, shown as it is written.

    Matplotlib would read dollar signs as mathematics, leave a leading underscore out of a legend, and write control
    characters into an SVG that then cannot be opened.
    """
    line = _UNPRINTABLE.sub(" ", str(text))
    if len(line) > width:
        line = f"{line[: (width - 1) // 2]}…{line[-(width // 2) :]}"
    escaped = line.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def save_figure(
    plot: Axes | Figure, path: str | Path | IO[bytes], *, dpi: float = DPI, format: str | None = None
) -> None:
    """Save a figure. In PDF, SVG and EPS its text stays editable.

    Parameters
    ----------
    plot, path
        What a plot function returned, and where to write it.
    dpi, format
        The resolution, and the format if not that of the path's suffix.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.plots import plot_survival
    >>> from omics.simulation import simulate_cohort
    >>> save_figure(plot_survival(simulate_cohort(), "sex"), f"{mkdtemp()}/survival.svg")
    """
    figure: Any = plot.figure
    format = format or Path(str(path)).suffix[1:].lower() or None
    with matplotlib.rc_context(_VECTOR_SETTINGS):
        figure.savefig(path, dpi=dpi, format=format, **_BY_FORMAT.get(format, {}))
