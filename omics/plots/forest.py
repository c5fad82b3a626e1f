"""Hazard ratios: as a forest plot, which is a table with its intervals drawn, and along a marker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import offset_copy

from omics.errors import InputError
from omics.plots.style import GREY, axes, color, literal, ratio_axis
from omics.plots.words import format_p, format_ratio, in_words
from omics.stats.markers import Spline

_GAP = 12
_INDENT = "\N{NO-BREAK SPACE}" * 4  # An SVG would lose plain spaces.
_WIDEST_RATIO = 100


def plot_forest(ratios: pd.DataFrame, *, measure: str = "Hazard ratio", ax: Axes | None = None) -> Axes:
    """Draw each term's hazard ratio with its 95% interval, counts, unit or reference level, and p-value.

    Parameters
    ----------
    ratios
        The result of `cox_table`, `fine_gray`, `subgroup_table` or `hazard_ratios`.
    measure
        What the ratios are.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> from omics.stats import cox_table
    >>> cohort = simulate_cohort(100)
    >>> ax = plot_forest(cox_table(cohort.clinical[["age", "sex"]], cohort.outcome("OS")))
    """
    needed = ["term", "hazard_ratio", "lower", "upper", "p_value"]
    if not isinstance(ratios, pd.DataFrame) or ratios.empty or not set(needed) <= set(ratios):
        raise InputError(f"A forest plot takes the result of cox_table: rows with {', '.join(needed)}.")
    lines = _lines(ratios)
    columns = {"": lines["label"], "Patients": lines["patients"], "Events": lines["events"]}
    columns |= {
        f"{measure} (95% CI)": lines["ratio"],
        "Interaction p" if "interaction_p" in ratios else "p": lines["p"],
    }
    widths = [_width([heading, *cells]) + _GAP for heading, cells in columns.items()]
    ax = axes(ax, (2.5 + sum(widths) / 72, 0.85 + 0.22 * len(lines)))
    _draw_intervals(ax, lines)
    ax.set_yticks(lines.index, lines["label"], ha="left", fontsize="small")
    ax.tick_params("y", length=0, pad=sum(widths[:3]))
    ax.spines["left"].set_visible(False)
    ax.set(xlabel=measure, ylim=(len(lines) - 0.4, -0.6))
    shifts = [-_GAP - widths[2], -_GAP, _GAP, _GAP + widths[3]]
    figure: Any = ax.figure.figure  # Past any subfigure.
    for shift, (heading, cells) in zip(shifts, [*columns.items()][1:], strict=True):
        place = offset_copy(ax.get_yaxis_transform(), figure, shift, 0, "points")
        style: dict[str, Any] = {"ha": "left" if shift > 0 else "right", "va": "center", "size": "small"}
        for row, text in enumerate([heading, *cells], -1):
            ax.text(
                shift > 0, row - 0.1 * (row < 0), text, transform=place, weight="bold" if row < 0 else None, **style
            )
    return ax


def plot_spline(spline: Spline, name: str = "Marker", *, ax: Axes | None = None) -> Axes:
    """Draw the hazard ratio along a marker against its median, with a 95% band.

    Parameters
    ----------
    spline
        The result of `spline_effect`.
    name
        The label of the marker's axis.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> from omics.stats import spline_effect
    >>> cohort = simulate_cohort(100)
    >>> ax = plot_spline(spline_effect(cohort.clinical["age"], cohort.outcome("OS")), "Age (years)")
    """
    ax, values = axes(ax, (5.0, 3.7)), spline.curve["value"]
    curve = spline.curve.clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
    ax.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
    ax.fill_between(values, curve["lower"], curve["upper"], color=color(1), alpha=0.15, linewidth=0)
    ax.plot(values, curve["hazard_ratio"], color=color(1))
    ax.set(yscale="log", xlabel=literal(name), ylabel="Hazard ratio against the median", xmargin=0)
    ax.set_title(
        f"Any effect {format_p(spline.p_value)}; not linear {format_p(spline.p_nonlinear)}", size="small", loc="left"
    )
    ratio_axis(ax.yaxis)
    return ax


def _lines(ratios: pd.DataFrame) -> pd.DataFrame:
    """Return the text and the estimate of each line. A variable with several levels gets a line of its own above."""
    lines, heading = [], None
    for row in ratios.to_dict("records"):
        label = literal(in_words(row.get("variable", row["term"])), 40)
        if "level" in row and (ratios["variable"] == row["variable"]).sum() > 1:
            if heading != row["variable"]:
                heading = row["variable"]
                lines.append({"label": label, "p": _p(row.get("interaction_p", np.nan))})
            label = _INDENT + literal(row["level"], 36)
        elif row.get("level"):
            label += f", {literal(row['level'], 30)}"
        estimate = {name: row[name] for name in ("hazard_ratio", "lower", "upper")}
        text = {name: f"{row[name]:,.0f}" if name in row else "" for name in ("patients", "events")}
        text["ratio"] = "reference" if row.get("is_reference") else format_ratio(*estimate.values())
        lines.append({"label": label, "p": "" if "interaction_p" in row else _p(row["p_value"]), **text, **estimate})
    return pd.DataFrame(lines).fillna(dict.fromkeys(["patients", "events", "ratio"], ""))


def _draw_intervals(ax: Axes, lines: pd.DataFrame) -> None:
    ax.axvline(1, color=GREY, linewidth=0.8, linestyle="--")
    drawn = lines[["hazard_ratio", "lower", "upper"]].clip(1 / _WIDEST_RATIO, _WIDEST_RATIO)
    ax.hlines(lines.index, drawn["lower"], drawn["upper"], color=color(1))
    for chosen, shade in ((lines["ratio"] != "reference", color(1)), (lines["ratio"] == "reference", GREY)):
        ax.plot(drawn["hazard_ratio"][chosen], lines.index[chosen], "s", color=shade, markersize=4.5)
    for side, arrow in (("lower", "<"), ("upper", ">")):
        is_cut = lines[side].notna() & (drawn[side] != lines[side])
        ax.plot(drawn[side][is_cut], lines.index[is_cut], arrow, color=color(1), markersize=4)
    ax.set(xscale="log", xlim=(np.nanmin([0.8, *drawn["lower"]]) / 1.15, np.nanmax([1.25, *drawn["upper"]]) * 1.15))
    ratio_axis(ax.xaxis)


def _p(value: float) -> str:
    return "" if np.isnan(value) else format_p(value).removeprefix("p ").removeprefix("= ")


def _width(texts: Sequence[str]) -> float:
    """Return the width in points of a column, whose first text is its heading."""
    fonts = [FontProperties(size="small", weight="bold"), *[FontProperties(size="small")] * (len(texts) - 1)]
    sizes = (text_to_path.get_text_width_height_descent(*pair, False) for pair in zip(texts, fonts, strict=True))
    return max(size[0] for size in sizes)
