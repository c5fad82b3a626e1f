"""Recomputes a report's statistics in R, and sets them beside Python's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.units import DAYS
from omics.stats import BUILTIN, Engine
from wrappers.r.survival import REngine

TOLERANCE = 1e-6
"""The difference, relative to R's value or to 1 if that is smaller, up to which the two are said to agree."""

Statistics = Iterator[tuple[str, float]]


def cross_check(
    cohort: Cohort,
    endpoint: str,
    covariates: pd.DataFrame,
    groups: pd.Series | None = None,
    risk: pd.Series | None = None,
    survival: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Compute survival statistics with both engines, from the same patients and predictions.

    Parameters
    ----------
    cohort, endpoint
        Whose outcomes to use, and which.
    covariates
        The terms of the Cox model, by patient.
    groups
        Each patient's subtype or other group.
    risk, survival
        A model's predictions: risk by patient, and survival probabilities, patients by ascending times in days.

    Returns
    -------
    pandas.DataFrame
        ``statistic``, ``python``, ``r``, ``difference`` and ``agrees``.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> cross_check(cohort, "OS", cohort.clinical[["age"]], cohort.clinical["sex"])["agrees"].all().item()
    True
    """
    outcome = cohort.outcome(endpoint)[["time", "event"]]  # The R engine takes no entry, and both must do one job.

    def compute(engine: Engine) -> pd.Series:
        values = [*_curves(engine, outcome, groups), *_cox(engine, outcome, covariates)]
        return pd.Series(dict([*values, *_scores(engine, outcome, risk, survival)]), dtype=float)

    table = pd.DataFrame({"python": compute(BUILTIN), "r": compute(REngine())}).dropna(how="all")
    table["difference"] = table["python"] - table["r"]
    table["agrees"] = table["difference"].abs() <= TOLERANCE * table["r"].abs().clip(lower=1)
    return table.rename_axis("statistic").reset_index()


def _matched(outcome: pd.DataFrame, values: pd.Series | pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = values[values.index.isin(outcome.index)].dropna()
    return outcome["time"][known.index].to_numpy(), outcome["event"][known.index].to_numpy(), known.to_numpy()


def _curves(engine: Engine, outcome: pd.DataFrame, groups: pd.Series | None) -> Statistics:
    yield "Median survival in days, all patients", engine.kaplan_meier(outcome["time"], outcome["event"]).median
    if groups is None:
        return
    time, event, group = _matched(outcome, groups)
    labels = np.unique(group)
    if len(labels) < 2:
        return
    for label in labels:
        curve = engine.kaplan_meier(time[group == label], event[group == label])
        yield f"Median survival in days, group {label}", curve.median
        yield f"Survival at one year, group {label}", float(curve.at(DAYS["years"]))
    test = engine.logrank_test(time, event, group, permutations=0)
    yield "Log-rank chi-square", test.statistic
    yield "Log-rank p, from the chi-square", test.p_chi2


def _cox(engine: Engine, outcome: pd.DataFrame, covariates: pd.DataFrame) -> Statistics:
    if covariates.empty:
        return
    for row in engine.hazard_ratios(covariates, outcome).itertuples():
        yield f"Hazard ratio, {row.term}", row.hazard_ratio
        yield f"Hazard ratio's lower limit, {row.term}", row.lower
        yield f"Hazard ratio's upper limit, {row.term}", row.upper
        yield f"Hazard ratio's p, {row.term}", row.p_value
    for row in engine.proportional_hazards_test(covariates, outcome).itertuples():
        yield f"Proportional hazards p, {row.term}", row.p_value


def _scores(engine: Engine, outcome: pd.DataFrame, risk: pd.Series | None, survival: pd.DataFrame | None) -> Statistics:
    tau = np.inf if survival is None else float(survival.columns[-1])
    if risk is not None:
        yield "Harrell's C", engine.harrell_c(*_matched(outcome, risk))
        yield "Uno's C", engine.uno_c(*_matched(outcome, risk), tau=tau)
    if survival is not None:
        time, event, values = _matched(outcome, survival)
        times = survival.columns.to_numpy(float)
        within = times < time.max()  # pec has no weights past the end of follow-up.
        yield "Integrated Brier score", engine.integrated_brier_score(time, event, values[:, within], times[within])
