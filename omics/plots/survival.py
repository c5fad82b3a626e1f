"""Kaplan-Meier curves."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import offset_copy

from omics.core.cohort import Cohort
from omics.core.units import DAYS, Unit
from omics.errors import InputError
from omics.plots.style import COLORS, GREY, axes, color, literal
from omics.plots.words import format_p, format_ratio, in_words
from omics.stats.cox import hazard_ratios
from omics.stats.nonparametric import SurvivalCurve, check_outcome, kaplan_meier, logrank_test

Groups: TypeAlias = pd.Series | Mapping[Any, Any] | str | None

_MAX_GROUPS = 20
_MAX_GROUPS_INSIDE = 4
_LINE_STYLES = ("-", "--", ":")


def plot_survival(
    cohort: Cohort | pd.DataFrame,
    groups: Groups = None,
    endpoint: str = "OS",
    *,
    time: str = "time",
    event: str = "event",
    time_unit: Unit | None = None,
    unit: Unit | None = None,
    until: float | None = None,
    labels: Mapping[Any, str] | None = None,
    colors: Mapping[Any, Any] | Sequence[Any] | None = None,
    reference: Any = None,
    bands: bool = True,
    at_risk: bool = True,
    test: bool = True,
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
        Each patient's group, indexed by patient, or the name of a column. Patients without a group or an outcome
        are left out. A categorical Series keeps its order.
    endpoint
        Of a Cohort.
    time, event, time_unit
        Of a table: its columns of times and of events (1, or 0 if censored), and the unit that its times are in.
    unit
        Of the time axis: "days", "weeks", "months" or "years". By default months, or a table's own unit.
    until
        Where the time axis ends, in its unit. The statistics use the whole follow-up.
    labels, colors
        The text and the colour of each group. Colours may also be a list, in the groups' order.
    reference
        The group that hazard ratios refer to; by default the last.
    bands, at_risk, test
        Show the bands; the numbers at risk; the permutation log-rank p-value and hazard ratios.
    """
    if isinstance(cohort, Cohort):
        table, outcome, time_unit, unit = cohort.clinical, cohort.outcome(endpoint), "days", unit or "months"
        outcome_name = in_words(cohort.endpoint_name(endpoint))
    else:
        table = cohort.reset_index(drop=True) if isinstance(groups, str | None) else cohort
        outcome, unit = pd.DataFrame({"time": _column(table, time), "event": _column(table, event)}), unit or time_unit
        outcome_name = "Survival probability"
    group = _groups(_column(table, groups) if isinstance(groups, str) else groups, outcome.dropna().index)
    times, events = check_outcome(outcome["time"].loc[group.index], outcome["event"].loc[group.index])
    data = pd.DataFrame({"time": times * _conversion(time_unit, unit), "event": events, "group": group.array.codes})
    keys = list(group.cat.categories)
    names = [literal((labels or {}).get(key, _label(key, group.name)), 40) for key in keys]
    chosen = colors if isinstance(colors, Mapping) else dict(zip(keys, colors or (), strict=False))
    colours = [chosen.get(key, color(position)) for position, key in enumerate(keys)]
    curves = [kaplan_meier(part["time"], part["event"]) for _, part in data.groupby("group")]
    end = data["time"].max() if until is None else until
    if not 0 < end < math.inf:
        raise InputError(f"The time axis cannot end at {end}. It needs a time above zero.")
    if reference is not None and reference not in keys:
        raise InputError(f"There is no group {reference!r}. The groups are: {', '.join(map(repr, keys))}.")
    notes, heading = [""] * len(keys), None
    if test and len(keys) > 1 and data["event"].any():
        notes = _ratios(data, len(keys) - 1 if reference is None else keys.index(reference))
        heading = (
            f"Permutation log-rank {format_p(logrank_test(data['time'], data['event'], data['group'], seed=seed))}"
        )

    is_crowded = len(keys) > _MAX_GROUPS_INSIDE
    ax = axes(ax, (8.0 if is_crowded else 5.5, 3.7 + 0.2 * len(keys) * at_risk))
    for position, curve in enumerate(curves):
        label = names[position] + ("" if at_risk else f" (n = {curve.at_risk[0]})") + notes[position]
        style = "-" if colors else _LINE_STYLES[position // len(COLORS)]
        _draw_curve(ax, curve, colours[position], bands * min(0.13, 0.5 / len(keys)), label=label, linestyle=style)
    ticks = _ticks(end, unit)
    ax.set(xlim=(0, end * 1.02), ylim=(0, 1.02), xticks=ticks, ylabel=literal(outcome_name))
    ax.set_xlabel(f"Time ({unit})" if unit else literal(time))
    if at_risk:
        _draw_at_risk(ax, curves, names, colours, ticks)
    if len(keys) > 1:
        text: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "alignment": "left"}
        text |= {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_crowded else {"loc": "best"}
        ax.legend(title=heading, frameon=False, handlelength=1.4, **text)
    if isinstance(cohort, Cohort) and cohort.simulated:
        ax.set_title("Simulated", fontsize="small", color=GREY, loc="right")
    return ax


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table:
        raise InputError(f"The table has no column '{name}'. It has: {', '.join(map(str, table.columns[:30]))}.")
    return table[name]


def _groups(groups: Groups, patients: pd.Index) -> pd.Series:
    """Return the categorical groups of those patients who have one."""
    labels = pd.Series("All patients", index=patients) if groups is None else pd.Series(groups)
    if labels.index.has_duplicates or patients.has_duplicates:
        raise InputError("Some patients have more than one group or outcome. Give each patient once.")
    known = labels[labels.index.isin(patients)].dropna()
    if known.empty:
        raise InputError("No patient has both a group and an outcome. Index the groups by patient identifier.")
    if known.nunique() > _MAX_GROUPS:
        raise InputError(f"{known.nunique()} groups are too many to draw. Cut the values into {_MAX_GROUPS} or fewer.")
    return known.astype("category").cat.remove_unused_categories()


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
    name = str(column or "group")
    return f"{name.capitalize() if name.islower() else name} {str(key).removesuffix('.0')}"


def _ticks(end: float, unit: Unit | None) -> np.ndarray:
    steps = [1.2, 2.4, 3.6, 6, 12] if unit == "months" and end > 24 else [1, 2, 5, 10]
    scale = 10.0 ** math.floor(math.log10(end / 8))
    step = next(step * scale for step in [*steps, 20] if end / (step * scale) < 8)
    return np.arange(0, end + step / 1e6, step).round(12)


def _draw_curve(ax: Axes, curve: SurvivalCurve, colour: Any, band_alpha: float, **style: Any) -> None:
    time = np.r_[0, curve.time]
    ax.step(time, np.r_[1, curve.survival], where="post", color=colour, **style)
    if band_alpha:  # A curve that falls to zero has no interval there, yet its last step needs an end.
        lower, upper = (np.nan_to_num(np.r_[1, side]) for side in (curve.lower, curve.upper))
        ax.fill_between(time, lower, upper, step="post", color=colour, alpha=band_alpha, linewidth=0)
    marked = curve.censored > 0
    ax.plot(curve.time[marked], curve.survival[marked], "|", color=colour)


def _draw_at_risk(
    ax: Axes, curves: list[SurvivalCurve], names: list[str], colours: list[Any], ticks: np.ndarray
) -> None:
    size = FontProperties(size="small").get_size_in_points()
    figure: Any = ax.figure.figure  # Past any subfigure.
    margin = 0.8 * size + 0.32 * size * len(str(max(curve.at_risk[0] for curve in curves)))

    def write(text: str, time: float, row: int, shift: float = 0, **style: Any) -> None:
        place = offset_copy(ax.get_xaxis_transform(), figure, shift, -8 - size * (4.4 + 1.4 * row), "points")
        ax.text(time, 0, text, transform=place, fontsize=size, **style)

    write("At risk", 0, 0, -margin, ha="right", weight="bold")
    for row, (curve, name, colour) in enumerate(zip(curves, names, colours, strict=True), 1):
        write(name, 0, row, -margin, ha="right", color=colour)
        counts = np.r_[curve.at_risk, 0][np.searchsorted(curve.time, ticks * (1 - 1e-12))]
        for tick, count in zip(ticks, counts, strict=True):
            write(str(count), tick, row, ha="center")


def _ratios(data: pd.DataFrame, reference: int) -> list[str]:
    """Return what follows each group's name: its hazard ratio against the reference, from one Cox model."""
    indicators = pd.get_dummies(data["group"]).drop(columns=reference)
    notes = [f", HR {format_ratio(*row[2:5])}" for row in hazard_ratios(indicators, data).itertuples()]
    notes.insert(reference, ", reference")
    return notes
