"""Competing risks: cumulative incidence, Gray's test, and absolute risk from two hazards.

lifelines' Aalen-Johansen estimator moves tied times at random, so it is not used.
"""

import numpy as np
import pandas as pd

from omics.errors import InputError
from omics.stats.inputs import grouped
from omics.stats.nonparametric import Z_95, LogRank, counts_by_group, kaplan_meier

CAUSES = ("event", "competing")


def cumulative_incidence(outcome: pd.DataFrame, groups: pd.Series | None = None) -> pd.DataFrame:
    """Estimate the probability of each kind of event by each time, by the method of Aalen and Johansen.

    Parameters
    ----------
    outcome
        ``time``, ``event``, and where known ``competing`` and ``entry``, indexed by patient.
    groups
        Each patient's group.

    Returns
    -------
    DataFrame
        ``cause`` ("event" or "competing"), ``days``, ``incidence``, its 95% interval (``lower``, ``upper``) and
        ``group``, at every distinct time.

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": [1, 2, 3, 4], "event": [1, 0, 1, 0], "competing": [0, 1, 0, 0]})
    >>> cumulative_incidence(outcome).groupby("cause")["incidence"].max().to_dict()
    {'competing': 0.25, 'event': 0.5}
    """
    tables, data = [], grouped(groups, outcome)
    causes = data.filter(CAUSES)
    for group, part in data.groupby("group", observed=True):
        free = kaplan_meier(part["time"], part[causes.columns].any(axis=1), entry=part.get("entry"))
        at_risk, before = free.at_risk.astype(float), np.r_[1, free.survival[:-1]]
        greenwood = free.events / at_risk / np.maximum(at_risk - free.events, 1)
        for cause in causes:
            events = np.bincount(np.searchsorted(free.time, part["time"]), part[cause])
            incidence = np.cumsum(steps := before * events / at_risk)
            # The delta method's sum over earlier times, expanded in powers of the incidence at the later one.
            own = steps * before * (at_risk - events) / at_risk**2 + incidence * (
                incidence * greenwood + 2 * steps / at_risk
            )
            mixed = np.cumsum(incidence * greenwood + steps / at_risk)
            variance = np.cumsum(own) - 2 * incidence * mixed + incidence**2 * np.cumsum(greenwood)
            spread = np.exp(Z_95 * np.sqrt(variance.clip(0)) / np.maximum(incidence, 1e-300))
            band = {"lower": incidence / spread, "upper": np.minimum(incidence * spread, 1)}
            tables.append(
                pd.DataFrame({"cause": cause, "days": free.time, "incidence": incidence, **band, "group": group})
            )
    return pd.concat(tables, ignore_index=True)


def gray_test(outcome: pd.DataFrame, groups: pd.Series, *, strata: pd.Series | None = None) -> LogRank:
    """Test whether groups differ in the cumulative incidence of the event, by Gray's method.

    Parameters
    ----------
    outcome
        ``time``, ``event`` and ``competing``, indexed by patient.
    groups, strata
        Each patient's group, and the strata within which groups are compared.

    Returns
    -------
    LogRank

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": range(1, 7), "event": [1, 1, 0, 0, 1, 0], "competing": [0, 0, 1, 1, 0, 0]})
    >>> gray_test(outcome, pd.Series(list("aaabbb"))).df
    1
    """
    data = check_competing(grouped(groups, outcome, strata), "Gray's test")
    if (count := data["group"].nunique()) < 2:
        raise InputError("Gray's test needs at least two groups.")
    parts = [
        _gray_scores(part, count) for _, part in data.groupby(data.get("stratum", data["time"] * 0), observed=True)
    ]
    excess, covariance = (np.sum(one, axis=0) for one in zip(*parts, strict=True))
    return LogRank.from_scores(excess[:-1], covariance[:-1, :-1])


def _gray_scores(data: pd.DataFrame, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's excess events and their covariance (Gray 1988, equations 2.5 and 2.10)."""
    time, group, causes = data["time"].to_numpy(), data["group"].cat.codes.to_numpy(), data[[*CAUSES]].to_numpy().T
    at_risk, events, others = counts_by_group(time, np.full(len(time), -np.inf), group, groups, *causes)
    free = np.cumprod(1 - _ratio(events + others, at_risk), axis=0)
    before = np.vstack([np.ones(groups), free])[:-1]
    followed, steps = _ratio(at_risk, before), before * _ratio(events, at_risk)
    exposed = followed * (1 - steps.cumsum(axis=0) + steps)
    ended, total = events.sum(axis=1, keepdims=True), followed.sum(axis=1, keepdims=True)
    excess = (events - ended * _ratio(exposed, exposed.sum(axis=1, keepdims=True))).sum(axis=0)

    pooled = ended / total
    spared = 1 - pooled.cumsum(axis=0)
    covariance = np.zeros((groups, groups))
    event_variance = _ratio(pooled, followed) * (1 - _ratio((ended - 1).clip(0), total * before - 1))
    other_variance = _ratio(others, followed**2) * (1 - _ratio((others - 1).clip(0), at_risk - 1))
    for one, odds in enumerate(_ratio(spared, free).T):
        now = followed[:, [one]] * (np.eye(groups)[one] - followed / total)
        hazards = now * _ratio(pooled, spared + pooled)
        later = hazards.sum(axis=0) - hazards.cumsum(axis=0)
        for effect, variance in (
            (now + (1 - odds[:, None]) * later, event_variance),
            (odds[:, None] * later, other_variance),
        ):
            covariance += (effect * variance[:, [one]]).T @ effect
    return excess, covariance


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.inf)


def check_competing(outcome: pd.DataFrame, method: str) -> pd.DataFrame:
    """Return the outcome, if it suits a method that keeps patients at risk after a competing event."""
    if "competing" not in outcome:
        raise InputError(f"{method} needs an outcome with a competing event. Name it with `competing`.")
    if "entry" in outcome:
        raise InputError(
            f"{method} cannot allow for delayed entry or changing covariates. The Cox model of each cause can."
        )
    return outcome


def absolute_risk(survival: np.ndarray, competing_survival: np.ndarray) -> np.ndarray:
    """Return the probability of having had the event, given the survival curves of a model of each cause.

    Between two times the causes share the events in proportion to their hazards. Without a competing hazard the result
    is therefore one less survival.

    Parameters
    ----------
    survival, competing_survival
        Patients by ascending times, each from a model that takes the other cause as a censoring.

    Returns
    -------
    numpy.ndarray
        Of the same shape.

    Examples
    --------
    >>> absolute_risk(np.array([[0.5]]), np.array([[0.5]]))
    array([[0.375]])
    """
    own, other = (np.diff(-np.log(np.maximum(one, 1e-300)), prepend=0) for one in (survival, competing_survival))
    return np.cumsum(-np.diff(survival * competing_survival, prepend=1) * _ratio(own, own + other), axis=-1)
