"""Columns that must not be predictors: identifiers, free text, and whatever gives the outcome away."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from omics.clinical.dates import holds_dates
from omics.clinical.names import is_follow_up, is_identifier, is_known_later, words
from omics.clinical.patients import PATIENT
from omics.clinical.values import RARE, categories, has_fractions, parse_numbers, pool_rare
from omics.core.units import DAYS
from omics.stats.binary import auc

# The AUC of a column alone from which it is a copy of the outcome, too good to be true, or so if no other comes near.
_COPY, _IMPLAUSIBLE, _DOUBTFUL, _FAR_AHEAD = 0.999, 0.98, 0.95, 0.1
_DOUBTFUL_TIME, _WEAKEST_TIME = 0.7, 0.57
_WITH_CENSORING = 0.6
_MOST_PAIRED, _MOST_RANKED = 200, 5000
_ROW_NAMES = re.compile(r"column 1|x|v1|1|unnamed 0|row ?names?")
_NOTHING = re.compile(r"none|no|n/?a|not applicable|nil|-|0")
_PERSONAL = re.compile(
    r"\b(sur|fore|first|last|given|family|full|middle|maiden) ?names?\b|\b(post|postal|zip) ?code\b|^(zip|tel|mobile)$"
    r"|\b(initials|address|street|e ?mail|phone|telephone|ssn|passport|next of kin)\b"
    r"|\b(hospital|hosp|nhs|chart|record|case|file|insurance|security|pathology|specimen|tel|mobile) ?(no|nr|number)$"
)
_REMARK = re.compile(r"\b(comments?|notes?|remarks?|free ?text)$")
_DATED = re.compile(r"\b(date|dob|dod|born|birth ?da(te|y))\b")


def unusable_columns(table: pd.DataFrame, patients: np.ndarray | None = None) -> dict[str, str]:
    """Return the columns of identifiers, personal details, dates and free text, each with the reason.

    ``table`` is as `typed` gives it, and ``patients`` codes each row's patient where some have several rows.
    """
    reasons = {str(name): _unusable(column, patients) for name, column in table.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def screen_columns(
    table: pd.DataFrame, outcomes: Sequence[np.ndarray], days: np.ndarray | None = None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the columns that are constant or plainly leaks, and those that may be leaks, each with the reason.

    A column counts as plainly a leak only on grounds that any training fold would show too, so that leaving it out
    cannot bias a score. One that merely predicts too well is the user's to judge.

    Parameters
    ----------
    table
        Candidate predictors, as `typed` gives them.
    outcomes
        Boolean outcomes of the rows: the one to predict, and at a horizon the event at any time.
    days
        The rows' follow-up, if there is a horizon.
    """
    outcomes = [y for y in outcomes if 0 < y.sum() < len(y)]
    reasons = {name: _constant(column) or _known_later(column, days is not None) for name, column in table.items()}
    rest = table[[name for name, reason in reasons.items() if not reason]]
    strengths = {name: max((_strength(rest[name], y, table.shape[1]) for y in outcomes), default=0.5) for name in rest}
    for name, column in rest.items():
        if strengths[name] >= _COPY:
            reasons[name] = f"gives the outcome away: alone, it has an AUC of {strengths[name]:.3f}"
        elif any(_is_filled_for_one(column, y) for y in outcomes):
            reasons[name] = "gives the outcome away: it is filled in for one class only"
    doubts: dict[str, str] = {}
    if days is not None:
        others, doubts = _other_endpoints(table, days, outcomes[-1])
        reasons |= {name: reason for name, reason in (_ends(table, days) | others).items() if not reasons[name]}
    strengths = {name: strength for name, strength in strengths.items() if not reasons[name]}
    times = _like_follow_up(table, outcomes[0], strengths) if days is None and outcomes else []
    if days is not None and outcomes:
        doubts |= _along_censoring(table[list(strengths)], days, ~outcomes[-1])
    for name, strength in strengths.items():
        if name in times:
            doubts[name] = f"is short for those with the outcome, as a follow-up time is (AUC {strength:.2f} alone)"
        elif strength >= _IMPLAUSIBLE or (strength >= _DOUBTFUL and _is_far_ahead(table, name, strengths)):
            doubts[name] = f"alone has an AUC of {strength:.2f}, which is hard to believe"
        elif any(_varies_in_one(table[name], y) for y in outcomes):
            doubts[name] = "has one value throughout a class, as if it did not apply there"
    doubts = {name: reason for name, reason in doubts.items() if not reasons[name]}
    return {str(name): reason for name, reason in reasons.items() if reason}, doubts


def _constant(column: pd.Series) -> str | None:
    distinct = pd.notna(column.unique()).sum()
    if distinct <= 1 and (column.count() in (0, len(column)) or pd.api.types.is_numeric_dtype(column)):
        return "has one value" if distinct else "is empty"
    return None


def _unusable(column: pd.Series, patients: np.ndarray | None) -> str | None:
    if patients is not None:  # A value that a patient's rows repeat counts once.
        column = column[~pd.Series(pd.factorize(column)[0] * (patients.max() + 1) + patients).duplicated().to_numpy()]
    name, known = words(column.name), column.dropna() if column.hasnans else column
    distinct, is_text = len(known.unique()), not pd.api.types.is_numeric_dtype(column)
    is_named = bool(PATIENT.search(name) or _PERSONAL.search(name))
    is_named = distinct > 2 and (is_named or (is_identifier(name) and distinct > 0.3 * len(known)))
    if _ROW_NAMES.fullmatch(name) and distinct == len(column) and not has_fractions(known):
        return "names the rows"
    if name.startswith("record number") or (is_named and (name == "id" or not has_fractions(known))):
        return "is an identifier"
    if (_DATED.search(name) and distinct > 10) or holds_dates(known):
        return "holds dates"
    is_stage = name == "t" and is_text
    if is_follow_up(str(column.name)) and distinct > 5 and not is_stage:
        return "is a follow-up time"
    if not is_text:
        return _serial(known.to_numpy(float))
    is_varied = distinct > max(10, 0.5 * len(known)) or (distinct > 2 and _REMARK.search(name))
    return "is free text or an identifier" if is_varied or (distinct and (pool_rare(known) == RARE).all()) else None


def _serial(values: np.ndarray) -> str | None:
    """Tell row numbers, and record numbers: whole, all different, of one length of six digits or more, not rounded."""
    values = values[np.isfinite(values)]
    if len(values) <= 20:
        return None
    is_rising = (np.diff(values) <= 0).sum() <= 1 and not (values % 1).any()  # The censored may stand at the end.
    if is_rising or (np.diff(values) == 1).mean() > 0.9:
        return "numbers the rows"
    is_long = values.min() >= 1e5 and int(np.log10(values.min())) == int(np.log10(values.max()))
    is_exact = not (values % 1).any() and (values % 10).any()
    return "looks like an identifier" if is_long and is_exact and len(np.unique(values)) == len(values) else None


def _known_later(column: pd.Series, horizon: bool) -> str | None:
    name = words(column.name)
    if is_known_later(str(column.name)):
        return "is known only after follow-up"
    is_year = re.search(r"\byear\b|yr\b", name) and "birth" not in name and pd.api.types.is_numeric_dtype(column)
    if horizon and is_year and column.min() > 1900:
        return "reflects the length of follow-up: recent patients count only if they had the event"
    return None


def _is_too_few(observed: float, expected: float) -> bool:
    """Tell whether something that should be common all but never happens, as only the making of a table can cause."""
    return expected >= 10 and observed <= expected / 15


def _is_filled_for_one(column: pd.Series, y: np.ndarray) -> bool:
    is_filled = pd.notna(column.to_numpy())
    if column.dtype == object and len((labels := categories(column)).categories) > 2:
        is_filled = is_filled & ~labels.isin([label for label in labels.categories if _NOTHING.fullmatch(label)])
    return any(_is_too_few(own[is_filled].sum(), own.mean() * is_filled.sum()) for own in (y, ~y))


def _varies_in_one(column: pd.Series, y: np.ndarray) -> bool:
    """Tell whether one class all has the same value, as a code for "does not apply", where the other has several."""
    codes = pd.factorize(column.to_numpy())[0]
    if codes.max() < 2:
        return False
    return any(
        (codes[own] == codes[own][0]).all() and _is_too_few(0, own.mean() * (codes != codes[own][0]).sum() / 2)
        for own in (y, ~y)
    )


def _ends(table: pd.DataFrame, days: np.ndarray) -> dict[str, str]:
    """Find the columns that exceed another by the follow-up, as the age at the last contact does the age."""
    numbers = table.iloc[:, :_MOST_PAIRED].select_dtypes("number").astype(float)
    moments = numbers.assign(**{"\0": days}).cov(min_periods=20).to_numpy()
    variances, with_days = np.diag(moments)[:-1], moments[-1, :-1]
    spreads = (variances[:, None] + variances - 2 * moments[:-1, :-1]).clip(1e-12) * moments[-1, -1]
    found = {}
    for later, earlier in np.argwhere((with_days[:, None] - with_days) > 0.9 * np.sqrt(spreads)):
        gap = numbers.iloc[:, later] - numbers.iloc[:, earlier]
        if any((abs(gap * unit - days) <= unit + 1).sum() > 0.9 * gap.count() > 20 for unit in DAYS.values()):
            found[numbers.columns[later]] = f"is '{numbers.columns[earlier]}' plus the follow-up"
    return found


def _other_endpoints(
    table: pd.DataFrame, days: np.ndarray, events: np.ndarray
) -> tuple[dict[str, str], dict[str, str]]:
    """Find the times that always precede or always follow the patient's own, and the statuses that go with them."""
    found, doubts = {}, {}
    distinct = table.nunique()
    flags = {name: pd.factorize(table[name])[0] for name in table.columns[distinct == 2]}
    for name, column in table.loc[:, distinct > 5].select_dtypes("number").items():
        if (is_early := _early_rows(parse_numbers(column), days)) is None:
            continue
        found[name] = "is a follow-up time: it keeps in step with the outcome's"
        for flag, codes in flags.items():
            for is_level in (codes == 0, codes == 1):
                if _is_too_few((is_level & is_early).sum(), is_level.mean() * is_early.sum()):
                    found[flag] = f"is the status of another endpoint, whose time is '{name}'"
                elif _is_too_few((is_level & ~events).sum(), is_level.mean() * (~events).sum()):
                    doubts[flag] = f"has a value that only patients with the event have, like the status of '{name}'"
    return found, doubts


def _early_rows(values: np.ndarray, days: np.ndarray) -> np.ndarray | None:
    """Return the rows in which a column is an earlier time than ``days``, or None if it is no time of the patients'."""
    known = ~np.isnan(values)
    own, ordered, everyone = days[known], np.sort(days[known]), np.sort(days)
    found = {}
    for length in DAYS.values() if known.any() else ():
        times, slack = values[known] * length, length * (1 if (values[known] % 1 == 0).all() else 0.1) + 1
        # Those who did not live to a time, such as that of a response, have none, so they count too.
        later = (times > own + slack).sum(), np.searchsorted(everyone, times - slack).mean() * known.mean()
        earlier = (times < own - slack).sum(), (len(own) - np.searchsorted(ordered, times + slack, "right")).mean()
        if _is_too_few(*later) or _is_too_few(*earlier):
            found[(abs(times - own) <= slack).sum(), min(later[1], earlier[1])] = values * length < days - slack
    return found[max(found)] if found else None  # In the unit in which the two agree best.


def _along_censoring(table: pd.DataFrame, days: np.ndarray, is_censored: np.ndarray) -> dict[str, str]:
    """Find what keeps pace with the follow-up of those without the event, as a count of visits or a calendar does."""
    numbers = table.iloc[is_censored, :_MOST_PAIRED].select_dtypes("number").iloc[:_MOST_RANKED]
    ranks = numbers.loc[:, numbers.nunique() > 5].rank()
    own = pd.Series(days[is_censored][:_MOST_RANKED], ranks.index).rank()
    if own.nunique() <= 5:
        return {}
    links = ranks.corrwith(own)
    is_close = (links.abs() >= _WITH_CENSORING) & (links**2 * ranks.count() > 16)
    return {
        str(name): f"keeps pace with the follow-up of those without the event (rank correlation {link:.2f})"
        for name, link in links[is_close].items()
    }


def _like_follow_up(table: pd.DataFrame, y: np.ndarray, strengths: dict[str, float]) -> list[str]:
    """Return the one or two columns that start near zero for cases, and are longer and even for the rest.

    The best predictors need that shape only roughly. A table with more such columns is one of measurements.
    """
    ranked = sorted((name for name in strengths if strengths[name] >= _WEAKEST_TIME), key=lambda name: -strengths[name])
    shaped, found = list[str](), list[str]()
    for place, name in enumerate(ranked[:_MOST_PAIRED]):
        column = pd.Series(parse_numbers(table[name]))
        cases, others = column[y], column[~y]
        is_short = cases.median() < others.median() and (start := cases.quantile(0.05) / others.median()) < 1 / 4
        is_spread = is_short and column.nunique() >= 25 and (column <= 0).mean() <= 0.05
        if not (is_spread and others.clip(upper=others.quantile(0.95)).skew() < 1.5):
            continue
        shaped.append(name)
        is_best = place == len(found) and strengths[name] >= _DOUBTFUL_TIME
        # Follow-up thins out towards its end, where a share or a serial number is spread evenly.
        is_even = (column.rank(pct=True) - column / column.max()).abs().max() < 1.6 / np.sqrt(column.count())
        if is_best or (start < 1 / 6 and others.skew() < 0.9 and not is_even):
            found.append(name)
    near = [name for name in shaped if found and strengths[name] > strengths[found[0]] - _FAR_AHEAD]
    return found if len(near) < 3 else []


def _is_far_ahead(table: pd.DataFrame, name: str, strengths: dict[str, float]) -> bool:
    """Tell whether no other column comes near this one's strength, unless it is all but the same column."""
    near = [other for other in strengths if other != name and strengths[other] > strengths[name] - _FAR_AHEAD]
    own = pd.Series(parse_numbers(table[name]))
    return all(abs(own.corr(pd.Series(parse_numbers(table[other])), "spearman")) > 0.98 for other in near)


def _strength(column: pd.Series, y: np.ndarray, columns: int) -> float:
    """Return the AUC of a column by itself: of its values, its gaps, or its categories' rates in other rows.

    It is a half if chance could give as much to one of so many ``columns``.
    """
    if pd.api.types.is_numeric_dtype(column):
        values = parse_numbers(column)
        fills = (-np.inf, np.inf) if np.isnan(values).any() else (0,)
        strength = 0.5 + max(abs(auc(y, np.where(np.isnan(values), fill, values)) - 0.5) for fill in fills)
    else:
        codes = categories(column).codes.astype(int) + 1
        strength = auc(y, (np.bincount(codes, y)[codes] - y + y.mean()) / np.bincount(codes)[codes])
    chance = 2 * columns * ndtr((0.5 - strength) / np.sqrt((len(y) + 1) / (12 * y.sum() * (~y).sum())))
    return strength if chance < 0.01 else 0.5
