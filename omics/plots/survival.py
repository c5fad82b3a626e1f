"""Kaplan-Meier curves, and cumulative incidence where another event competes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import Bbox, offset_copy

from omics.core.cohort import Cohort
from omics.core.units import DAYS, Unit
from omics.errors import InputError
from omics.plots.style import COLORS, GREY, axes, color, literal
from omics.plots.words import format_p, format_ratio, in_words
from omics.preprocessing.pooling import stratified_outcome
from omics.stats.competing import cumulative_incidence, gray_test
from omics.stats.cox import hazard_ratios
from omics.stats.groups import overall_test
from omics.stats.inputs import check_entry, combine_groups, grouped, level_name
from omics.stats.nonparametric import count_at_risk, kaplan_meier

Groups: TypeAlias = pd.Series | pd.DataFrame | Mapping[Any, Any] | Sequence[Any] | str | None

_LINE_STYLES = ("-", "--", ":")


def plot_survival(
    cohort: Cohort | pd.DataFrame,
    groups: Groups = None,
    endpoint: str = "OS",
    *,
    time: str = "time",
    event: str = "event",
    entry: str | None = None,
    time_unit: Unit | None = None,
    unit: Unit | None = None,
    until: float | None = None,
    labels: Mapping[Any, str] | Sequence[str] | None = None,
    colors: Mapping[Any, Any] | Sequence[Any] | None = None,
    reference: Any = None,
    bands: bool = True,
    at_risk: bool = True,
    test: bool | str = True,
    incidence: bool = False,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw Kaplan-Meier curves with 95% bands, censor marks and the numbers at risk.

    Text follows Matplotlib's ``font.size``. Set titles and axis labels on the Axes that is returned.

    Parameters
    ----------
    cohort
        A Cohort, or a table with a row for each patient.
    groups
        Each patient's group, indexed by patient, or the names of one or more columns. Patients without a group or an
        outcome are left out. A categorical Series keeps its order.
    endpoint
        Of a Cohort. If it was pooled, tests and hazard ratios compare patients within their own cohorts.
    time, event, entry, time_unit
        Of a table: its columns of times, of events (1, or 0 if censored) and of delayed entry, and the unit of its
        times. Beside ``time``, columns named ``entry`` and ``competing`` are used, as a Cohort's are.
    unit
        Of the time axis: "days", "weeks", "months" or "years". By default months, or a table's own unit.
    until
        Where the time axis ends, in its unit. The statistics use the whole follow-up.
    labels, colors
        The text and the colour of each group. Each may also be a list, in the groups' order.
    reference
        The group that hazard ratios refer to; by default the last.
    bands, at_risk, test
        Show the bands; the numbers at risk; the log-rank p-value and hazard ratios. Text takes the place of both.
    incidence
        Draw the cumulative incidence of the event, and dashed that of a competing one, with Gray's test.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> ax = plot_survival(simulate_cohort(100), ["sex", "true_subtype"], unit="years")
    """
    if isinstance(cohort, Cohort):
        if (time, event, entry, time_unit or "days") != ("time", "event", None, "days"):
            raise InputError(
                "A Cohort's outcome is chosen with `endpoint`. `time`, `event` and `time_unit` are for tables."
            )
        table, outcome = cohort.clinical, stratified_outcome(cohort, endpoint)
        time_unit, unit = "days", unit or "months"
        outcome_name = in_words(cohort.endpoint_name(endpoint))
    elif isinstance(cohort, pd.DataFrame) and endpoint == "OS":
        table = cohort if isinstance(groups, pd.Series | pd.DataFrame | Mapping) else cohort.reset_index(drop=True)
        columns = {name: name for name in ("entry", "competing") if name in table and time == "time"}
        columns |= {"time": time, "event": event} | ({"entry": entry} if entry else {})
        outcome = pd.DataFrame({role: _column(table, name) for role, name in columns.items()})
        outcome_name, unit = "Survival probability", unit or time_unit
    else:
        raise InputError(
            "Give a Cohort and its `endpoint`, or a table and the names of its `time` and `event` columns."
        )
    group = _groups(groups, table, is_table=not isinstance(cohort, Cohort))
    data = grouped(group, outcome)
    data[[*data.filter(["time", "entry"])]] *= _conversion(time_unit, unit)
    keys, parts = list(data["group"].cat.categories), [part for _, part in data.groupby("group", observed=True)]
    texts, chosen = (
        one if isinstance(one, Mapping) else dict(zip(keys, _listed(one), strict=False)) for one in (labels, colors)
    )
    names = [literal(texts.get(key, _label(key, group.name)), 40) for key in keys]
    colours = [chosen.get(key, color(position)) for position, key in enumerate(keys)]
    end = data["time"].max() if until is None else until
    if not 0 < end < math.inf:
        raise InputError(f"The time axis cannot end at {end}. It needs a time above zero.")
    if reference is not None and reference not in keys:
        raise InputError(f"There is no group {reference!r}. The groups are: {', '.join(map(repr, keys))}.")
    notes, heading = [""] * len(keys), literal(test, 80) if isinstance(test, str) else None
    if test and not heading and len(keys) > 1 and data["event"].any():
        if not incidence or "competing" not in data:
            notes, result = _ratios(data, keys[-1] if reference is None else reference), overall_test(data, seed)
            heading = f"{'Permutation log-rank' if result.permutations else 'Log-rank'} {format_p(result)}"
        elif "entry" not in data:
            heading = f"Gray's test {format_p(gray_test(data, data['group']))}"

    is_own, ax = ax is None, axes(ax, (4.8 + 0.07 * max(10, *map(len, names)), 3.7 + 0.2 * len(keys) * at_risk))
    for position, part in enumerate(parts):
        label = names[position] + ("" if at_risk else f" (n = {len(part)})") + notes[position]
        line = {"color": colours[position], "linestyle": "-" if chosen else _LINE_STYLES[position // len(COLORS)]}
        (_draw_incidence if incidence else _draw_survival)(ax, part, bands * min(0.13, 0.5 / len(keys)), label, line)
    if incidence and "competing" in data:
        ax.plot([], [], color=GREY, linestyle="--", linewidth=1, label="Competing event")
    ticks = _ticks(end, unit)
    ax.set(xlim=(0, end * 1.02), ylim=(0, 1.02), xticks=ticks, xlabel=f"Time ({unit})" if unit else literal(time))
    ax.set_ylabel("Cumulative incidence" if incidence else literal(outcome_name))
    if at_risk:
        _draw_at_risk(ax, parts, names, colours, ticks)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        _place_legend(ax, heading, widen=is_own)
    if isinstance(cohort, Cohort) and cohort.simulated:
        ax.set_title("Simulated", fontsize="small", color=GREY, loc="right")
    return ax


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table:
        raise InputError(f"The table has no column '{name}'. It has: {', '.join(map(str, table.columns[:30]))}.")
    return table[name]


def _groups(groups: Groups, table: pd.DataFrame, *, is_table: bool) -> pd.Series:
    """Return the patients' groups. Only a table's rows can be given theirs in order, without identifiers."""
    if groups is None:
        return pd.Series("All patients", table.index)
    if isinstance(groups, pd.Series | pd.DataFrame | Mapping):
        return combine_groups(groups) if isinstance(groups, pd.DataFrame) else pd.Series(groups)
    names = _listed(groups)
    if isinstance(groups, str) or len(names) != len(table) or set(names) <= set(table):
        return combine_groups(pd.DataFrame({name: _column(table, name) for name in names}))
    if not is_table:
        raise InputError("Groups without names could belong to any patient. Index them by patient identifier.")
    return pd.Series(groups, table.index)


def _listed(values: Any) -> list[Any]:
    return [] if values is None else list(values) if pd.api.types.is_list_like(values) else [values]


def _conversion(time_unit: Unit | None, unit: Unit | None) -> float:
    if unit is None:
        return 1.0
    if time_unit is None:
        raise InputError(f"To draw {unit}, say which unit the table's times are in, as in time_unit='days'.")
    for name in (time_unit, unit):
        if name not in DAYS:
            raise InputError(f"The unit '{name}' is not one of: {', '.join(DAYS)}.")
    return DAYS[time_unit] / DAYS[unit]


def _label(key: Any, column: Any) -> str:
    """A bare number or truth value says little, so it follows the name of its column."""
    if not isinstance(key, int | float | np.number | np.bool_):
        return str(key)
    return f"{in_words(column or 'group')} {level_name(key)}"


def _ticks(end: float, unit: Unit | None) -> np.ndarray:
    steps = [1.2, 2.4, 3.6, 6, 12] if unit == "months" and end > 24 else [1, 2, 5, 10]
    scale = 10.0 ** math.floor(math.log10(end / 8))
    step = next(step * scale for step in [*steps, 20] if end / (step * scale) < 8)
    return np.arange(0, end + step / 1e6, step).round(12)


def _draw_survival(ax: Axes, part: pd.DataFrame, band_alpha: float, label: str, line: dict[str, Any]) -> None:
    curve = kaplan_meier(part["time"], part["event"], entry=part.get("entry"))
    _draw_steps(ax, 1, np.c_[curve.time, curve.survival, curve.lower, curve.upper], band_alpha, line | {"label": label})
    marked = curve.censored > 0
    ax.plot(curve.time[marked], curve.survival[marked], "|", color=line["color"])


def _draw_incidence(ax: Axes, part: pd.DataFrame, band_alpha: float, label: str, line: dict[str, Any]) -> None:
    for cause, curve in cumulative_incidence(part).groupby("cause", sort=False):
        style = {"label": label} if cause == "event" else {"linestyle": "--", "linewidth": 1}
        _draw_steps(ax, 0, curve[["days", "incidence", "lower", "upper"]].to_numpy(), band_alpha, line | style)


def _draw_steps(ax: Axes, start: float, steps: np.ndarray, band_alpha: float, line: dict[str, Any]) -> None:
    # A curve that falls to zero has no interval there, yet its last step needs an end.
    time, estimate, lower, upper = np.nan_to_num(np.vstack([[0, start, start, start], steps])).T
    ax.step(time, estimate, where="post", **line)
    if band_alpha:
        ax.fill_between(time, lower, upper, step="post", color=line["color"], alpha=band_alpha, linewidth=0)


def _place_legend(ax: Axes, heading: str | None, *, widen: bool) -> None:
    """Put the legend in a corner that no curve crosses, or else beside the Axes."""
    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "alignment": "left", "handlelength": 1.4}
    legend = ax.legend(title=heading, frameon=False, loc="upper right", **style)
    box = legend.get_window_extent()
    width, height = np.divide(box.size, ax.bbox.size) * 1.12 + 0.02  # The layout has yet to make room for the labels.
    curves = [
        (ax.transData - ax.transAxes).transform_path(line.get_path())
        for line in ax.lines
        if line.get_linestyle() != "None"
    ]
    corners: Any = {"upper right": (1 - width, 1 - height), "lower left": (0, 0), "upper left": (0, 1 - height)}
    for name, (left, bottom) in corners.items() if max(width, height) < 1 else ():
        if not any(curve.intersects_bbox(Bbox.from_bounds(left, bottom, width, height), False) for curve in curves):
            return legend.set_loc(name)
    figure: Any = ax.figure.figure
    if widen:
        figure.set_figwidth(figure.get_figwidth() + box.width / figure.dpi)
    legend.set_bbox_to_anchor((1, 1))
    return legend.set_loc("upper left")


def _draw_at_risk(ax: Axes, parts: list[pd.DataFrame], names: list[str], colours: list[Any], ticks: np.ndarray) -> None:
    size = FontProperties(size="small").get_size_in_points()
    figure: Any = ax.figure.figure  # Past any subfigure.
    margin = 0.8 * size + 0.32 * size * len(str(max(map(len, parts))))

    def write(text: str, time: float, row: int, shift: float = 0, **style: Any) -> None:
        place = offset_copy(ax.get_xaxis_transform(), figure, shift, -8 - size * (4.4 + 1.4 * row), "points")
        ax.text(time, 0, text, transform=place, fontsize=size, **style)

    write("At risk", 0, 0, -margin, ha="right", weight="bold")
    for row, (part, name, colour) in enumerate(zip(parts, names, colours, strict=True), 1):
        write(name, 0, row, -margin, ha="right", color=colour)
        counts = count_at_risk(part["time"], check_entry(part["time"], part.get("entry")), ticks * (1 - 1e-12))
        for tick, count in zip(ticks, counts, strict=True):
            write(str(count), tick, row, ha="center")


def _ratios(data: pd.DataFrame, reference: Any) -> list[str]:
    """Return what follows each group's name: its hazard ratio against the reference, from one Cox model."""
    indicators = pd.get_dummies(data["group"]).drop(columns=[reference]).add_prefix("group ")
    notes = [f", HR {format_ratio(*row[2:5])}" for row in hazard_ratios(indicators, data).itertuples()]
    notes.insert(data["group"].cat.categories.get_loc(reference), ", reference")
    return notes
