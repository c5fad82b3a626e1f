"""Regression tables for a paper: Cox and Fine-Gray models with counts and reference levels, and subgroups."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.errors import InputError
from omics.stats.competing import check_competing
from omics.stats.cox import complete_design, fit_outcome, hazard_ratio_table, hazard_ratios, independent_columns
from omics.stats.inputs import MAX_GROUPS, level_name, matched
from omics.stats.likelihood import SubdistributionLikelihood, inverse

_ESTIMATES = ["hazard_ratio", "lower", "upper", "p_value"]


def cox_table(
    covariates: pd.DataFrame | pd.Series,
    outcome: pd.DataFrame,
    *,
    strata: pd.Series | None = None,
    univariable: bool = False,
) -> pd.DataFrame:
    """Fit a Cox model, with Efron's handling of ties, on the patients who have every covariate.

    A competing event ends follow-up, so the model is that of the cause-specific hazard.

    Parameters
    ----------
    covariates
        Indexed by patient. Text and categories are compared with their first level.
    outcome
        ``time``, ``event`` and where known ``entry``. For covariates that change with time, see `split_follow_up`.
    strata
        Each has a baseline hazard of its own.
    univariable
        Fit each covariate alone, on all the patients who have it.

    Returns
    -------
    DataFrame
        A row for each number and each level: ``term``, ``variable``, ``level``, ``is_reference``, ``patients``,
        ``events``, ``hazard_ratio``, ``lower``, ``upper`` (95%) and ``p_value``. What the data cannot estimate, such as
        a level without events, is missing.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort(100)
    >>> list(cox_table(cohort.clinical[["age", "sex"]], cohort.outcome("OS"))["level"])
    ['per unit', 'female', 'male']
    """
    covariates = pd.DataFrame(covariates)
    if univariable:
        return pd.concat(
            [cox_table(covariates[name], outcome, strata=strata) for name in covariates], ignore_index=True
        )
    covariates, outcome = matched(covariates, outcome, strata)
    return with_levels(hazard_ratios(covariates, outcome), covariates, outcome)


def fine_gray(covariates: pd.DataFrame | pd.Series, outcome: pd.DataFrame) -> pd.DataFrame:
    """Fit the Fine-Gray model, whose ratios tell how covariates change the cumulative incidence of the event.

    Parameters
    ----------
    covariates
        As for `cox_table`.
    outcome
        ``time``, ``event`` and ``competing``, indexed by patient.

    Returns
    -------
    DataFrame
        As from `cox_table`. ``hazard_ratio`` is the ratio of subdistribution hazards.

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": range(1, 7), "event": [1, 1, 0, 0, 1, 0], "competing": [0, 0, 1, 1, 0, 0]})
    >>> list(fine_gray(pd.DataFrame({"arm": list("ababab")}), outcome)["events"])
    [2, 1]
    """
    covariates, outcome = matched(pd.DataFrame(covariates), outcome)
    X = complete_design(covariates, check_competing(outcome, "The Fine-Gray model"))[0]
    if not outcome["event"].any():
        raise InputError("The Fine-Gray model needs at least one event.")
    likelihood = SubdistributionLikelihood((X - X.mean()).to_numpy() * independent_columns(X.to_numpy()), outcome)
    coef, information = likelihood.maximise(np.zeros(X.shape[1]))
    # Where a level has no events the sandwich stays small, so the model's own variance tells what is estimable.
    is_estimable = hazard_ratio_table(X, outcome, coef, inverse(information))["hazard_ratio"].notna()
    ratios = hazard_ratio_table(X, outcome, np.where(is_estimable, coef, np.nan), likelihood.covariance(coef))
    return with_levels(ratios, covariates, outcome)


def with_levels(ratios: pd.DataFrame, covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Turn the table of `hazard_ratios` into that of `cox_table`."""
    covariates, outcome = matched(covariates, outcome)
    estimates, rows = iter(ratios.to_dict("records")), []
    for name, values in covariates.items():
        is_number = values.dtype.kind in "iufb"
        if is_number and not (values.nunique() == 2 and np.ptp(values.astype(float)) == 1):
            levels = {"per unit": values.notna()}
        else:
            levels = {level_name(level): values == level for level in values.drop_duplicates().sort_values()}
        for position, (level, members) in enumerate(levels.items()):
            is_reference = not position and (len(levels) > 1 or not is_number)
            row = {"term": f"{name}: {level}", "hazard_ratio": 1.0} if is_reference else next(estimates)
            row |= {"variable": name, "level": level, "is_reference": is_reference}
            rows.append(
                row | {"patients": outcome["patient"][members].nunique(), "events": outcome["event"][members].sum()}
            )
    return pd.DataFrame(rows, columns=["term", "variable", "level", "is_reference", "patients", "events", *_ESTIMATES])


def subgroup_table(
    treatment: pd.Series, subgroups: pd.DataFrame, outcome: pd.DataFrame, *, strata: pd.Series | None = None
) -> pd.DataFrame:
    """Estimate one effect within each subgroup, and test whether it differs between them.

    Parameters
    ----------
    treatment
        Two groups, of which the first is the reference, or a number.
    subgroups
        Each column divides the patients.
    outcome, strata
        As for `cox_table`.

    Returns
    -------
    DataFrame
        As from `cox_table`, beginning with all patients. ``interaction_p`` is the likelihood ratio test of the
        interaction, in a model in which each subgroup has a baseline hazard of its own.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort(100)
    >>> table = subgroup_table(cohort.clinical["true_subtype"], cohort.clinical[["sex"]], cohort.outcome("OS"))
    >>> list(table["level"])
    ['', 'female', 'male']
    """
    design = complete_design(*matched(treatment.to_frame(), outcome, strata))[0]
    if design.shape[1] != 1:
        raise InputError(f"Subgroups show one effect, so '{treatment.name}' must be a number or form two groups.")
    rows = []
    for name, values in pd.DataFrame(subgroups).assign(**{"All patients": ""}).items():
        both, data = matched(pd.DataFrame({"effect": treatment, "level": values}), outcome, strata)
        X, levels = complete_design(both[["effect"]], data)[0], both.groupby("level", observed=True)
        if levels.ngroups > MAX_GROUPS:
            raise InputError(f"'{name}' has {levels.ngroups} values, which are too many subgroups. Cut it into a few.")
        found, apart = [], 0.0
        for level, members in levels.indices.items():
            part = data.iloc[members]
            row = {"term": f"{name}: {level}", "variable": name, "level": level_name(level)}
            if part["event"].any() and X.size:
                fit = fit_outcome(X.iloc[members], part)
                row |= hazard_ratio_table(X.iloc[members], part, fit.coef, fit.covariance).iloc[0][_ESTIMATES].to_dict()
                apart += fit.log_likelihood
            found.append(row | {"patients": part["patient"].nunique(), "events": part["event"].sum()})
        informative = sum(
            X.iloc[m].nunique().sum() > 1 and data["event"].iloc[m].any() for m in levels.indices.values()
        )
        p_value = np.nan
        if informative > 1:
            stratum = data.assign(level=both["level"]).groupby([*data.filter(["stratum"]), "level"], observed=True)
            shared = fit_outcome(X, data.assign(stratum=stratum.ngroup())).log_likelihood
            p_value = chdtrc(informative - 1, max(2 * (apart - shared), 0))
        rows += [row | {"interaction_p": p_value} for row in found]
    columns = ["term", "variable", "level", "patients", "events", *_ESTIMATES, "interaction_p"]
    return pd.DataFrame([rows[-1], *rows[:-1]], columns=columns)


def split_follow_up(
    covariates: pd.DataFrame, outcome: pd.DataFrame, changes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Cut follow-up into spells in which the covariates stay the same, for a Cox model of time-varying covariates.

    Parameters
    ----------
    covariates, outcome
        At baseline, indexed by patient.
    changes
        Indexed by patient, with a row for each change: its ``time`` and the new values, which hold from just after
        that time. A missing value leaves the last one in place.

    Returns
    -------
    covariates, outcome
        With a row for each spell, which runs from ``entry`` to ``time``.

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": [90], "event": [True]}, ["A"])
    >>> changes = pd.DataFrame({"time": [30], "transplant": [1]}, ["A"])
    >>> covariates, spells = split_follow_up(pd.DataFrame({"transplant": [0]}, ["A"]), outcome, changes)
    >>> list(covariates["transplant"]), list(spells["time"]), list(spells["event"])
    ([0, 1], [30.0, 90.0], [False, True])
    """
    if "time" not in changes or changes["time"].dtype.kind not in "iuf":
        raise InputError("Each change needs a number in the column 'time'.")
    start = outcome.get("entry", outcome["time"] * 0.0)
    changes = changes[changes["time"].to_numpy() < outcome["time"].reindex(changes.index).clip(1e-9).to_numpy()]
    rows = pd.concat([covariates.reindex(outcome.index).assign(time=-np.inf), changes]).sort_values(
        "time", kind="stable"
    )
    with pd.option_context("future.no_silent_downcasting", True):
        rows = rows.groupby(level=0).ffill()
    entry = np.maximum(rows.pop("time"), start.loc[rows.index].to_numpy())
    spells, following = outcome.loc[rows.index].assign(entry=entry), entry.groupby(level=0).shift(-1)
    spells["time"] = np.where(following.isna(), spells["time"], following)
    for cause in spells.filter(["event", "competing"]):
        spells[cause] = spells[cause].astype(bool) & following.isna()
    lasts = ~(following <= entry)
    return rows[lasts], spells[lasts]
