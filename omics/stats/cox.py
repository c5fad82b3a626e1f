"""Cox regression with Efron's handling of ties and a ridge penalty for each term."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from omics.errors import InputError
from omics.stats.nonparametric import check_outcome, kaplan_meier, step_function


class PartialLikelihood:
    """The Cox partial likelihood of one design matrix and outcome, with its derivatives."""

    def __init__(self, X: np.ndarray, time: np.ndarray, event: np.ndarray) -> None:
        order = np.lexsort((event, -time))  # Latest first; within a tie, the events come last.
        self.X, time = X[order], time[order]
        self.events = np.flatnonzero(event[order])
        self.event_times = time[self.events]
        first = np.searchsorted(-self.event_times, -self.event_times, side="left")
        last = np.searchsorted(-self.event_times, -self.event_times, side="right") - 1
        self._start, self._stop = self.events[first], self.events[last] + 1
        self._removed = (np.arange(len(first)) - first) / (last - first + 1)

    def _risk_set_sums(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=totals[1:])
        removed = self._removed.reshape(-1, *[1] * (values.ndim - 1))
        return (1 - removed) * totals[self._stop] + removed * totals[self._start]

    def _hazards(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        relative = np.exp(np.clip(self.X @ coef, -200, 200))
        return relative, 1 / self._risk_set_sums(relative)

    def value(self, coef: np.ndarray) -> float:
        """Return the log likelihood."""
        relative, increments = self._hazards(coef)
        return float(np.log(relative[self.events] * increments).sum())

    def derivatives(self, coef: np.ndarray, weight: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the information matrix, with each event's contribution times ``weight``."""
        relative, increments = self._hazards(coef)
        means = self._risk_set_sums(relative[:, None] * self.X) * increments[:, None]
        size, weighted = len(relative) + 1, weight * increments
        steps = np.bincount(self._stop, weighted * (1 - self._removed), size)
        steps += np.bincount(self._start, weighted * self._removed, size)
        expected = relative * steps[::-1].cumsum()[::-1][1:]
        column = np.reshape(weight, (-1, 1))
        score = (column * (self.X[self.events] - means)).sum(axis=0)
        return score, (self.X * expected[:, None]).T @ self.X - (column * means).T @ means

    def maximise(self, penalty: np.ndarray, tolerance: float = 1e-12) -> tuple[np.ndarray, np.ndarray]:
        """Return the penalised estimate and its information matrix, by Newton's method with step halving."""
        coef = np.zeros(self.X.shape[1])
        best = self.value(coef)
        for _ in range(50):
            score, information = self.derivatives(coef)
            score, information = score - penalty * coef, information + np.diag(penalty)
            step = np.linalg.solve(_invertible(information), score)
            if step @ score < tolerance:
                return coef + step, information
            for _ in range(30):
                value = self.value(coef + step) - penalty @ (coef + step) ** 2 / 2
                if value >= best - 1e-10:
                    break
                step /= 2
            coef, best = coef + step, value
        return coef, information

    def baseline(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct event times and the cumulative hazard there of a patient whose terms are zero."""
        times, position = np.unique(self.event_times, return_inverse=True)
        return times, np.bincount(position, self._hazards(coef)[1]).cumsum()


def _invertible(information: np.ndarray) -> np.ndarray:
    return information + np.diag(1e-12 * (1 + np.abs(np.diag(information))))


@dataclass(frozen=True)
class CoxFit:
    """A fitted Cox model. ``cumulative_hazard`` at ``times`` is that of a patient whose terms are ``centre``."""

    coef: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    centre: np.ndarray
    times: np.ndarray
    cumulative_hazard: np.ndarray

    def risk(self, X: ArrayLike) -> np.ndarray:
        """Return each patient's log hazard ratio against the average training patient."""
        return (np.asarray(X, dtype=float) - self.centre) @ self.coef

    def survival(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Return survival probabilities, shape (patients, times)."""
        return survival_from_risk(self.risk(X), step_function(self.times, self.cumulative_hazard, times, 0.0))


def survival_from_risk(risk: np.ndarray, baseline_hazard: np.ndarray) -> np.ndarray:
    """Return survival under proportional hazards, shape (patients, times)."""
    return np.exp(-np.outer(np.exp(np.minimum(risk, 200)), baseline_hazard))


def fit_cox(X: ArrayLike, time: ArrayLike, event: ArrayLike, *, penalty: ArrayLike = 0.0) -> CoxFit:
    """Fit a Cox model. ``penalty`` is the precision of a normal prior on each coefficient, or one for all.

    As in R, an unpenalised term that is constant, or that earlier ones determine, gets zero with a vast variance.
    """
    time, event = check_outcome(time, event)
    X = np.asarray(X, dtype=float)
    X = X[:, None] if X.ndim == 1 else X
    if not event.any():
        raise InputError("A Cox model needs at least one event, and every patient is censored.")
    if not np.isfinite(X).all():
        raise InputError("A Cox model's terms cannot be missing. Impute them, or leave those patients out.")
    centre = X.mean(axis=0)
    penalty = np.zeros(X.shape[1]) + np.asarray(penalty)
    design = X - centre
    design[:, penalty == 0] *= _is_independent(X[:, penalty == 0])
    likelihood = PartialLikelihood(design, time, event)
    coef, information = likelihood.maximise(penalty)
    covariance = np.linalg.inv(_invertible(information))
    return CoxFit(coef, covariance, likelihood.value(coef), centre, *likelihood.baseline(coef))


def _is_independent(X: np.ndarray) -> np.ndarray:
    """Tell for each column whether it varies in a way that the columns before it do not."""
    residuals = X - X[0]
    sizes = np.linalg.norm(residuals, axis=0)
    is_new = np.zeros(X.shape[1], dtype=bool)
    for position, column in enumerate(residuals.T):
        if (size := np.linalg.norm(column)) > 1e-7 * sizes[position]:
            is_new[position] = True
            residuals -= np.outer(column / size, column / size @ residuals)
    return is_new


def hazard_ratios(covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Fit one Cox model on all covariates, for the patients who have them all and an outcome.

    A column that is not numeric is compared with its first category. Returns one row for each term: ``term``,
    ``hazard_ratio``, ``lower``, ``upper`` (95%), ``p_value``, ``patients`` and ``events``. A term that the data
    cannot estimate, such as a group without events, has missing values.
    """
    X, outcome = complete_design(covariates, outcome)
    fit = fit_cox(X, outcome["time"], outcome["event"])
    return hazard_ratio_table(X, outcome, fit)


def hazard_ratio_table(X: pd.DataFrame, outcome: pd.DataFrame, fit: CoxFit) -> pd.DataFrame:
    """Summarise a fit as `hazard_ratios` does."""
    error = np.sqrt(np.abs(np.diag(fit.covariance)))
    coef = np.where(_is_independent(X.to_numpy(float)) & (error * X.std().to_numpy() < 50), fit.coef, np.nan)
    margin = ndtri(0.975) * error
    return pd.DataFrame(
        {
            "term": X.columns,
            "hazard_ratio": np.exp(coef),
            "lower": np.exp(coef - margin),
            "upper": np.exp(coef + margin),
            "p_value": chdtrc(1, (coef / error) ** 2),
            "patients": len(X),
            "events": int(outcome["event"].sum()),
        }
    )


def complete_design(covariates: pd.DataFrame, outcome: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the numeric design matrix and the outcome of the patients who have both, matched by identifier."""
    known = covariates[covariates.index.isin(outcome.index)].dropna()
    if known.empty:
        raise InputError(f"No patient has an outcome and all of: {', '.join(map(str, covariates.columns))}.")
    for name in known.select_dtypes("category"):
        known = known.assign(**{name: known[name].cat.remove_unused_categories()})
    return pd.get_dummies(known, prefix_sep=": ", drop_first=True).astype(float), outcome.loc[known.index]


def proportional_hazards_test(covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Test whether each term's effect changes with time, as R's ``cox.zph`` does with its default time scale.

    Returns ``term``, ``statistic``, ``df`` and ``p_value``; the last row, GLOBAL, tests all terms together.
    """
    X, outcome = complete_design(covariates, outcome)
    time, event = check_outcome(outcome["time"], outcome["event"])
    fit = fit_cox(X, time, event)
    is_fitted = _is_independent(X.to_numpy())
    likelihood = PartialLikelihood((X.to_numpy() - fit.centre) * is_fitted, time, event)
    clock = 1 - kaplan_meier(time, event).at(np.nextafter(likelihood.event_times, -1))
    clock -= clock.mean()
    score, mixed = likelihood.derivatives(fit.coef, clock)
    variance = likelihood.derivatives(fit.coef, clock**2)[1] - mixed @ fit.covariance @ mixed
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.r_[score**2 / np.diag(variance), score @ np.linalg.pinv(variance, hermitian=True) @ score]
    df = np.r_[is_fitted, is_fitted.sum()]
    return pd.DataFrame({"term": [*X, "GLOBAL"], "statistic": statistic, "df": df, "p_value": chdtrc(df, statistic)})
