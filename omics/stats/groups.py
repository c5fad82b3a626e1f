"""Tables that describe and compare the survival of groups."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.errors import InputError
from omics.stats.competing import gray_test
from omics.stats.inputs import grouped, level_name
from omics.stats.nonparametric import Z_95, LogRank, kaplan_meier, logrank_test, step_function

LANDMARKS = (365.25, 1095.75, 1826.25)
"""One, three and five years."""

_AMPLE_EVENTS = 500
_WEIGHTS: dict[str, dict[str, object]] = {
    "Gehan-Breslow": {"weightings": "wilcoxon"},
    "Tarone-Ware": {"weightings": "tarone-ware"},
    "Peto-Peto (early)": {"weightings": "fleming-harrington", "p": 1, "q": 0},
    "Fleming-Harrington (late)": {"weightings": "fleming-harrington", "p": 0, "q": 1},
}


def survival_table(
    outcome: pd.DataFrame, groups: pd.Series | None = None, *, landmarks: Sequence[float] = LANDMARKS
) -> pd.DataFrame:
    """Give each group's median survival, median follow-up and survival at landmarks, by Kaplan-Meier.

    Parameters
    ----------
    outcome
        ``time`` (days), ``event`` and where known ``entry``, indexed by patient.
    groups
        Each patient's group. A table gives a group for each combination of its columns.
    landmarks
        In days.

    Returns
    -------
    DataFrame
        ``group``, ``patients``, ``events``, ``median_days`` with ``median_lower`` and ``median_upper`` (95%),
        ``follow_up_days`` (by reverse Kaplan-Meier), and for each landmark a column such as ``survival_365d`` with
        its interval. A median that is not reached is missing, as is survival beyond the group's follow-up.

    Examples
    --------
    >>> survival_table(pd.DataFrame({"time": [100, 400, 500, 900], "event": [1, 0, 1, 0]}))["median_days"].item()
    500.0
    """
    if not (np.asarray(landmarks) >= 0).all():
        raise InputError("`landmarks` are days from the start, and cannot be negative.")
    rows = []
    for group, part in grouped(groups, outcome).groupby("group", observed=True):
        curve = kaplan_meier(part["time"], part["event"], entry=part.get("entry"))
        is_last = part["time"] == part.groupby("patient")["time"].transform("max")
        is_lost = is_last & ~part.filter(["event", "competing"]).any(axis=1)
        row = {"group": group, "patients": part["patient"].nunique(), "events": part["event"].sum()}
        row |= dict(
            zip(("median_days", "median_lower", "median_upper"), (curve.median, *curve.median_interval), strict=True)
        )
        row["follow_up_days"] = kaplan_meier(part["time"], is_lost, entry=part.get("entry")).median
        for day in np.atleast_1d(landmarks):
            is_known = day <= curve.time[-1] or curve.survival[-1] == 0
            for suffix, values in {"": curve.survival, "_lower": curve.lower, "_upper": curve.upper}.items():
                row[f"survival_{day:.0f}d{suffix}"] = (
                    float(step_function(curve.time, values, day, 1)) if is_known else np.nan
                )
        rows.append(row)
    return pd.DataFrame(rows)


def restricted_means(
    outcome: pd.DataFrame, groups: pd.Series | None = None, *, until: float | None = None
) -> pd.DataFrame:
    """Compare the groups' mean time without an event, which needs no proportional hazards.

    Parameters
    ----------
    outcome, groups
        As for `survival_table`.
    until
        The day up to which time counts. By default the last on which every group's survival is known.

    Returns
    -------
    DataFrame
        ``group``, ``until_days``, ``mean_days``, ``standard_error``, and the ``difference`` from the first group with
        its 95% interval (``lower``, ``upper``) and ``p_value``.

    Examples
    --------
    >>> restricted_means(pd.DataFrame({"time": [100, 300], "event": [1, 1]}))["mean_days"].item()
    200.0
    """
    data = grouped(groups, outcome)
    parts = data.groupby("group", observed=True)
    curves = {group: kaplan_meier(part["time"], part["event"], entry=part.get("entry")) for group, part in parts}
    known = min((curve.time[-1] for curve in curves.values() if curve.survival[-1] > 0), default=data["time"].max())
    if until is not None and not 0 < until <= known:
        raise InputError(f"Every group's survival is known for {known:g} days, so `until` cannot be {until:g}.")
    mean, error = np.transpose([curve.restricted_mean(until or known) for curve in curves.values()])
    difference, spread = np.r_[np.nan, mean[1:] - mean[0]], np.hypot(error, error[0])
    table = pd.DataFrame({"group": [*curves], "until_days": until or known, "mean_days": mean, "standard_error": error})
    p_value = chdtrc(1, (difference / np.where(spread > 0, spread, np.nan)) ** 2)
    return table.assign(
        difference=difference, lower=difference - Z_95 * spread, upper=difference + Z_95 * spread, p_value=p_value
    )


def overall_test(data: pd.DataFrame, seed: int = 0) -> LogRank:
    """Run the log-rank test on a `grouped` outcome. Permutations are spared where every group has ample events."""
    is_ample = data.groupby("group", observed=True)["event"].sum().min() >= _AMPLE_EVENTS
    return _logrank(data, permutations=0 if is_ample else 9999, seed=seed)


def compare_groups(
    outcome: pd.DataFrame, groups: pd.Series, *, strata: pd.Series | None = None, weighted: bool = False, seed: int = 0
) -> pd.DataFrame:
    """Test whether groups differ in survival, by each test that suits the data.

    These are the log-rank test; the test for trend, if three or more groups are numbers or ordered categories; each
    pair of three or more groups; and Gray's test, if the outcome has a competing event.

    Parameters
    ----------
    outcome, groups
        As for `survival_table`.
    strata
        Patients are compared only within these.
    weighted
        Add lifelines' tests that stress early or late differences. They take no strata and no delayed entry.

    Returns
    -------
    DataFrame
        ``test``, ``groups``, ``statistic``, ``df``, ``p_chi2`` and ``p_value``, which is from ``permutations`` if any
        were run. For pairs it is adjusted by Holm's method.

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": range(1, 10), "event": 1})
    >>> list(compare_groups(outcome, outcome["time"] % 3)["test"].unique())
    ['Log-rank', 'Trend', 'Pairwise log-rank']
    """
    data = grouped(groups, outcome, strata)
    labels = data["group"].cat.categories
    tests = {"Log-rank": overall_test(data, seed)}
    if len(labels) > 2 and (data["group"].cat.ordered or labels.dtype.kind in "iuf"):
        tests["Trend"] = _logrank(data, trend=True)
    if "competing" in data and "entry" not in data:
        tests["Gray"] = gray_test(data, data["group"])
    if weighted:
        tests |= _weighted_tests(data)
    rows = [{"test": name, "groups": "all", **asdict(test)} for name, test in tests.items()]
    pairs = {pair: _logrank(data[data["group"].isin(pair)]) for pair in combinations(labels, 2) if len(labels) > 2}
    p_values = pd.Series([test.p_chi2 for test in pairs.values()], dtype=float).sort_values()
    holm = (p_values * np.arange(len(pairs), 0, -1)).cummax().clip(upper=1)
    for position, (pair, test) in enumerate(pairs.items()):
        names = " vs ".join(map(level_name, pair))
        rows.append({"test": "Pairwise log-rank", "groups": names, **asdict(test), "p_value": holm[position]})
    return pd.DataFrame(rows)


def _logrank(data: pd.DataFrame, *, trend: bool = False, permutations: int = 0, seed: int = 0) -> LogRank:
    time, event, group, strata, entry = map(data.get, ("time", "event", "group", "stratum", "entry"))
    return logrank_test(
        time, event, group, strata=strata, entry=entry, trend=trend, permutations=permutations, seed=seed
    )


def _weighted_tests(data: pd.DataFrame) -> dict[str, LogRank]:
    from lifelines.statistics import multivariate_logrank_test

    if "stratum" in data or "entry" in data:
        raise InputError("The weighted tests take no strata and no delayed entry. Leave out `weighted`.")
    tests = {}
    for name, weights in _WEIGHTS.items():
        test = multivariate_logrank_test(data["time"], data["group"].cat.codes, data["event"], **weights)
        tests[name] = LogRank(test.test_statistic, test.degrees_of_freedom, test.p_value, test.p_value)
    return tests
