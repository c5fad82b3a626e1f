"""Columns of follow-up times: which they are, their unit, and the values that cannot be times."""

import logging
import re
from contextlib import suppress
from itertools import permutations

import numpy as np
import pandas as pd

from omics.clinical.covariates import Covariate
from omics.clinical.dates import days_since, holds_dates
from omics.clinical.findings import OpenDecision
from omics.clinical.names import ANY, DEATH, is_follow_up, is_outcome, role, words
from omics.clinical.values import parse_numbers, require_numbers
from omics.core.columns import column_key
from omics.core.units import DAYS, Unit
from omics.errors import InputError

logger = logging.getLogger(__name__)
# Read as months, these would be 33 and 15 years, which few cohorts reach.
_LONGEST_MONTHS, _MEDIAN_MONTHS = 400, 180
_LONGEST_WHOLE_MONTHS = 240  # Days are whole numbers, and months seldom are.
_LONGEST_WEEKS = 730  # 14 years.
_LENGTHS = (("weeks", 7), *(("months", days) for days in (30, 30.4, 365 / 12, 30.4375, 30.44)))
_FEWEST_TO_DOUBT, _FEWEST_FRACTIONS, _CHANCE = 10, 4, 1e-3
# Years: what nobody is followed for or lives to, and what a tenth of a cohort passes seldom, and never in weeks.
_IMPOSSIBLE, _OLDEST, _UNLIKELY, _UNLIKELY_IN_WEEKS = 100, 120, 40, 20
_MOST_SLIPS, _MOST_DATES = 0.02, 4
_CODE = re.compile(r"(9{2,}8?|8{3,}|7{3,})(\.9+)?")
_ROUNDING = np.sqrt(np.finfo(float).eps)


def follow_up_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns whose names and values are those of a follow-up time."""
    named = [name for name in table.columns if is_follow_up(name)]
    varied = [name for name in named if np.isfinite(np.unique(parse_numbers(table[name]))).sum() > 5]
    return [name for name in varied if not holds_dates(table[name])]


def without_units(table: pd.DataFrame) -> pd.DataFrame:
    """Turn times that are all written like "8 months" into numbers, and keep their unit as a row of units would."""
    for name in filter(is_follow_up, table.select_dtypes(object)):
        cells = table[name].astype(str).str.extract(r"^([\d.,]+) ?([A-Za-z]+)$")
        units = {role(f"time {unit}").unit for unit in cells[1].dropna().unique()}
        if len(units) == 1 and None not in units and cells[0].count() == table[name].count():
            stated = {**table.attrs.get("units", {}), name: units.pop()}
            table = table.assign(**{name: parse_numbers(cells[0])})
            table.attrs["units"] = stated
    return table


def stated_unit(table: pd.DataFrame, column: str) -> Unit | None:
    """Return the unit that a column's name gives, the row of units below it, or a column of units beside it."""
    below = column_key(table.attrs.get("units", {}).get(column, ""))
    for name in table.columns[table.columns.str.contains("unit", case=False)]:  # Such as os_unit beside os_time.
        if (own := re.fullmatch(r"(.*?) ?units?", words(name))) and own[1] in (
            "time",
            role(column).topic,
            words(column),
        ):
            units = {role(str(cell)).unit for cell in table.loc[table[column].notna(), name].dropna().unique()} - {None}
            if len(units) > 1:
                raise InputError(f"'{name}' gives the times in '{column}' several units. Convert them to one.")
            below = next(iter(units), None) or below
    return role(column).unit or next((unit for unit in DAYS if below and unit.startswith(below)), role(below).unit)


def needs_unit(days: pd.Series) -> bool:
    """Say whether these days would not be taken for days on the strength of a name such as ``OS.time``."""
    return _may_be_months(days) or bool(_against_days(days))


def _against_days(times: pd.Series) -> str | None:
    """Say what speaks against days. They are whole numbers, unless they were worked out from a longer unit."""
    if times.count() >= _FEWEST_TO_DOUBT and times.dropna().isin(range(1950, 2100)).all() and times.nunique() > 1:
        return "looks like calendar years"
    parts = np.unique(times[times % 1 > 0])
    if len(np.unique((parts % 1).round(6))) < _FEWEST_FRACTIONS or (times % 1 > 0).sum() < times.count() / 2:
        return None
    digits = next((digits for digits in range(1, 4) if np.allclose(parts.round(digits), parts, 0, 1e-6)), 4)
    for unit, length in _LENGTHS:
        slack = length * 10.0**-digits / 2  # Twice this share of any numbers would pass.
        is_exact = (abs(parts * length - np.round(parts * length)) <= slack + 1e-9).all()
        if is_exact and min(2 * slack, 1) ** len(parts) < _CHANCE:
            return f"its fractions are those of whole days counted in {unit}"
    is_short = times.quantile(1 - _MOST_SLIPS, "higher") < _LONGEST_WEEKS and times.median() < _MEDIAN_MONTHS
    return "is short and has fractions, as weeks and months do" if is_short else None


def _may_be_months(times: pd.Series) -> bool:
    is_whole = (times.dropna() % 1 > 0).mean() <= 0.05
    longest, fewest = (
        (_LONGEST_WHOLE_MONTHS, _FEWEST_TO_DOUBT) if is_whole else (_LONGEST_MONTHS, _FEWEST_TO_DOUBT // 2)
    )
    return (
        times.count() >= fewest
        and times.quantile(1 - _MOST_SLIPS, "higher") < longest
        and times.median() < _MEDIAN_MONTHS
    )


def time_unit(table: pd.DataFrame, column: str, source: object, given: str | None = None) -> Unit:
    """Return a column's unit: as it is ``given`` or stated, or the only one that its values and the table allow."""
    if given and given not in DAYS:
        raise InputError(f"The time unit is '{given}'. Choose from: {', '.join(DAYS)}.")
    times = pd.Series(require_numbers(table[column], source))
    times = times.mask(times.isin(unknown_codes(times)))
    stated = next((unit for unit in DAYS if unit == given), stated_unit(table, column))
    others = {} if given else _known_days(table, column)
    agreeing = None if given else _agreeing_unit(table, column, times, others)
    unit = stated or agreeing or _days_if_evident(table, column, times)
    if unit is None:
        problem = "states no unit"
    elif agreeing not in (None, unit):
        problem = f"is said to be in {unit}, but equals the patients' other times if it is in {agreeing}"
    elif not given and unit == "days" and not agreeing and (doubt := _against_days(times)):
        problem = f"should be in days, but {doubt}"
    elif later := _outlasting(column, times * DAYS[unit], others):
        problem = f"would end long before '{later}' in most patients if it were in {unit}"
    elif not stated and role(column).endpoint in ("OS", ANY) and (end := _age_outlasting(table, times * DAYS[unit])):
        problem = f"would end long before the ages in '{end}' if it were in {unit}"
    elif not _is_possible(table, times, unit, is_given=bool(given)):
        problem = f"would reach {times.max() * DAYS[unit] / DAYS['years']:.0f} years of follow-up if it were in {unit}"
    else:
        if not given and times.count() >= 2 * _FEWEST_TO_DOUBT and times.max() * DAYS[unit] < _LONGEST_WHOLE_MONTHS:
            logger.warning("%s, column '%s' ends by %g %s. Check that unit.", source, column, times.max(), unit)
        return unit
    readings = {
        f"median {times.median() * days / DAYS['years']:.3g} years, longest {times.max() * days / DAYS['years']:.3g}": {
            "time_unit": unit
        }
        for unit, days in DAYS.items()
        if _is_possible(table, times, unit, is_given=True)
    }
    raise OpenDecision(f"{source}, column '{column}' {problem}.", readings)


def read_days(column: pd.Series, unit: Unit, source: object) -> np.ndarray:
    """Return times in days. Codes for "unknown", and times that nobody lives to see, are NaN."""
    times = require_numbers(column, source)
    is_lost = np.isin(times, unknown_codes(pd.Series(times))) | (times * DAYS[unit] > _IMPOSSIBLE * DAYS["years"])
    if is_lost.any():
        message = "%s, column '%s': %d times such as %g are codes or slips, and count as unknown."
        logger.warning(message, source, column.name, is_lost.sum(), times[is_lost][0])
    return np.where(is_lost, np.nan, times * DAYS[unit])


def unknown_codes(times: pd.Series) -> list[float]:
    """Return the values such as 999 that stand far above all others, or that far more rows have than those near by."""
    counts = times[times > 0].value_counts()
    is_code = np.array([bool(_CODE.fullmatch(f"{value:.9g}")) for value in counts.index], dtype=bool)
    others, found = counts[~is_code], []
    for value, count in counts[is_code].items():
        is_apart = len(others) >= 5 and value > (1.1 if value > 100 else 3) * others.index.max()
        expected = others[abs(others.index - value) < value / 10].sum() / (value / 5)
        if is_apart or count > 2 + 10 * expected:
            found.append(value)
    return found


def tied(days: np.ndarray) -> np.ndarray:
    """Give times that differ only by rounding error the least of their values, as R's ``aeqSurv`` does."""
    distinct, places = np.unique(days, return_inverse=True)
    is_new = np.diff(distinct, prepend=-np.inf) > _ROUNDING * max(1, np.abs(distinct).sum() / max(len(distinct), 1))
    return distinct[is_new][np.cumsum(is_new) - 1][places]


def _days_if_evident(table: pd.DataFrame, column: str, times: pd.Series) -> Unit | None:
    """``X.time`` is in days by TCGA's convention. Other times are if they are too long for any other unit."""
    if not column.lower().endswith(".time"):
        return "days" if _upper_years(times, "weeks") > _UNLIKELY_IN_WEEKS or not times.count() else None
    alike = (
        pd.Series(parse_numbers(table[name])) for name in table if name != column and name.lower().endswith(".time")
    )
    return "days" if not _may_be_months(times) or any(one.quantile(0.9) >= _LONGEST_MONTHS for one in alike) else None


def _known_days(table: pd.DataFrame, column: str) -> dict[str, pd.Series]:
    """Return, in days, the table's other follow-up times whose unit is known."""
    others = {name: pd.Series(parse_numbers(table[name])) for name in follow_up_columns(table) if name != column}
    units = {name: stated_unit(table, name) or _days_if_evident(table, name, one) for name, one in others.items()}
    return {name: others[name] * DAYS[unit] for name, unit in units.items() if unit}


def _agreeing_unit(table: pd.DataFrame, column: str, times: pd.Series, others: dict[str, pd.Series]) -> Unit | None:
    """Return the unit in which a third of the times are also another time of the same patient, whose unit is known."""
    known = list(others.values())
    dated = [name for name in table if role(name).is_date and holds_dates(table[name])][:_MOST_DATES]
    for start, end in permutations(dated, 2):
        with suppress(InputError):
            known.append(days_since(table, start, [end], "")[0].reset_index(drop=True))
    for unit, length in DAYS.items():
        agree = [np.isclose(times * length, days, rtol=0.05) & (days > 0) for days in known]
        if np.sum(np.any(agree, axis=0)) > times.count() / 3:
            return unit
    return None


def _outlasting(column: str, days: pd.Series, others: dict[str, pd.Series]) -> str | None:
    """Return another endpoint's time that mostly ends far later than this time of survival, as none can."""
    if role(column).endpoint != "OS" or role(column).is_about(DEATH):
        return None
    ratios = {
        name: (one / days).dropna() for name, one in others.items() if role(name).endpoint not in ("OS", ANY, None)
    }
    return next((name for name, ratio in ratios.items() if len(ratio) >= 5 and ratio.median() > 1.5), None)


def _age_outlasting(table: pd.DataFrame, days: pd.Series) -> str | None:
    """Return the age at death or last contact, if patients aged by years, and by three times their follow-up."""
    age = Covariate("age", "age")
    for name in (name for name in table if "age" in words(name).split() and is_outcome(name) and age.find(table)):
        aged = (Covariate(name, "age").values(table[[name]]) - age.values(table)).to_numpy()
        is_known = ~np.isnan(aged + days.to_numpy())
        if is_known.sum() >= _FEWEST_TO_DOUBT and aged[is_known].mean() > max(
            1, 3 * days[is_known].mean() / DAYS["years"]
        ):
            return name
    return None


def _is_possible(table: pd.DataFrame, times: pd.Series, unit: Unit, *, is_given: bool) -> bool:
    """Tell whether follow-up in a unit fits a human life. The user's own word overrules what is only unlikely."""
    years, age = times * DAYS[unit] / DAYS["years"], Covariate("age", "age")
    slips = max(_MOST_SLIPS * times.count(), times.count() >= 20)
    if is_given or (years > _IMPOSSIBLE).sum() > slips:
        return bool((years > _IMPOSSIBLE).sum() <= slips)
    may_pass = (years > _OLDEST - _IMPOSSIBLE).sum() > max(slips, 1) and age.find(table)
    too_old = (age.values(table).to_numpy() + years > _OLDEST).sum() if may_pass else 0
    return not _upper_years(times, unit) > _UNLIKELY and too_old <= max(slips, 1)


def _upper_years(times: pd.Series, unit: Unit) -> float:
    return float(times.quantile(0.9, "lower") * DAYS[unit] / DAYS["years"])
