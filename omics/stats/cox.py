"""Cox regression with Efron's handling of ties, strata, delayed entry, and a ridge penalty for each term."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from omics.core.display import Displayed
from omics.errors import InputError
from omics.stats.inputs import as_numbers, check_outcome, in_order_of, matched
from omics.stats.likelihood import PartialLikelihood, inverse
from omics.stats.nonparametric import Z_95, group_codes, kaplan_meier, step_function

_MAX_LEVELS = 100


@dataclass(frozen=True)
class CoxFit(Displayed):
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


def fit_cox(
    X: ArrayLike,
    time: ArrayLike,
    event: ArrayLike,
    *,
    penalty: ArrayLike = 0.0,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> CoxFit:
    """Fit a Cox model.

    As in R, an unpenalised term that is constant, or that earlier ones determine, gets zero with a vast variance.

    Parameters
    ----------
    X
        Numbers, patients by terms.
    time, event, entry
        As for `kaplan_meier`.
    penalty
        The precision of a normal prior on each coefficient, or one for all.
    strata
        Patients are compared only within these. The fit's baseline hazard is that of all strata together.

    Returns
    -------
    CoxFit

    Examples
    --------
    >>> fit_cox([1, 0, 1, 0], [1, 2, 3, 4], [1, 1, 1, 0]).coef.round(2)
    array([0.94])
    """
    strata = None if strata is None else group_codes(time, strata, "stratum")
    X, entry = in_order_of(time, X, "row of terms"), None if entry is None else in_order_of(time, entry, "entry time")
    (time, event), X = check_outcome(time, event), as_numbers(X, "A Cox model's terms")
    X = X[:, None] if X.ndim == 1 else X
    if not event.any():
        raise InputError("A Cox model needs at least one event, and every patient is censored.")
    centre = X.mean(axis=0)
    penalty = np.zeros(X.shape[1]) + np.asarray(penalty)
    design = X - centre
    design[:, penalty == 0] *= independent_columns(X[:, penalty == 0], strata)
    likelihood = PartialLikelihood(design, time, event, strata, entry)
    coef, information = likelihood.maximise(penalty)
    pooled = likelihood if strata is None else PartialLikelihood(design, time, event, entry=entry)
    return CoxFit(coef, inverse(information), likelihood.value(coef), centre, *pooled.baseline(coef))


def fit_outcome(X: ArrayLike, outcome: pd.DataFrame) -> CoxFit:
    """Fit a Cox model to an outcome table, with its ``entry`` and ``stratum`` where it has them."""
    return fit_cox(X, outcome["time"], outcome["event"], strata=outcome.get("stratum"), entry=outcome.get("entry"))


def independent_columns(X: np.ndarray, strata: ArrayLike | None = None) -> np.ndarray:
    """Tell for each column whether it varies, within strata, in a way that the columns before it do not."""
    residuals = X - (X[0] if strata is None else pd.DataFrame(X).groupby(np.asarray(strata)).transform("first").values)
    sizes = np.linalg.norm(residuals, axis=0)
    is_new = np.zeros(X.shape[1], dtype=bool)
    for position, column in enumerate(residuals.T):
        if (size := np.linalg.norm(column)) > 1e-7 * sizes[position]:
            is_new[position] = True
            residuals -= np.outer(column / size, column / size @ residuals)
    return is_new


def hazard_ratios(covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Fit one Cox model on all covariates, for the patients who have them all and an outcome.

    Parameters
    ----------
    covariates, outcome
        Tables indexed by patient; the second has ``time`` and ``event``. A column that is not numeric is compared with
        its first category.

    Returns
    -------
    pandas.DataFrame
        ``term``, ``hazard_ratio``, ``lower``, ``upper`` (95%), ``p_value``, ``patients`` and ``events``. A term that
        the data cannot estimate, such as a group without events, has missing values.

    Examples
    --------
    >>> table = pd.DataFrame({"treated": [1, 0, 1, 0], "time": [1, 2, 3, 4], "event": [1, 1, 1, 0]})
    >>> hazard_ratios(table[["treated"]], table[["time", "event"]])["hazard_ratio"].round(2).tolist()
    [2.56]
    """
    X, outcome = complete_design(covariates, outcome)
    fit = fit_outcome(X, outcome)
    return hazard_ratio_table(X, outcome, fit.coef, fit.covariance)


def hazard_ratio_table(
    X: pd.DataFrame, outcome: pd.DataFrame, coef: np.ndarray, covariance: np.ndarray
) -> pd.DataFrame:
    """Summarise a fit as `hazard_ratios` does."""
    error = np.sqrt(np.abs(np.diag(covariance)))
    is_fitted = independent_columns(X.to_numpy(float), outcome.get("stratum"))
    coef = np.where(is_fitted & (error * X.std().to_numpy() < 50), coef, np.nan)
    margin = Z_95 * error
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
    known, outcome = matched(pd.DataFrame(covariates) if isinstance(covariates, pd.Series) else covariates, outcome)
    for name, values in known.items():
        if values.dtype.kind in "mM" or (
            values.dtype.kind == "O" and values.nunique() > min(_MAX_LEVELS, len(known) / 2 + 2)
        ):
            raise InputError(
                f"'{name}' holds dates, or {values.nunique()} different texts. Give numbers or a few categories."
            )
        if name in ("time", "event") and values.equals(outcome[name].astype(values.dtype)):
            raise InputError(f"'{name}' is the outcome, so it cannot be a covariate.")
    for name in known.select_dtypes("category"):
        known = known.assign(**{name: known[name].cat.remove_unused_categories()})
    columns = [pd.get_dummies(known[[name]], prefix_sep=": ", drop_first=True) for name in known]
    return pd.concat([known[[]], *columns], axis=1).astype(float), outcome


def proportional_hazards_test(covariates: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
    """Test whether each term's effect changes with time, as R's ``cox.zph`` does with its default time scale.

    Parameters
    ----------
    covariates, outcome
        As in `hazard_ratios`.

    Returns
    -------
    pandas.DataFrame
        ``term``, ``statistic``, ``df`` and ``p_value``; the last row, GLOBAL, tests all terms together.

    Examples
    --------
    >>> table = pd.DataFrame({"treated": [1, 0, 1, 0], "time": [1, 2, 3, 4], "event": [1, 1, 1, 0]})
    >>> proportional_hazards_test(table[["treated"]], table[["time", "event"]])["term"].tolist()
    ['treated', 'GLOBAL']
    """
    X, outcome = complete_design(covariates, outcome)
    time, event = check_outcome(outcome["time"], outcome["event"])
    fit, strata, entry = fit_outcome(X, outcome), outcome.get("stratum"), outcome.get("entry")
    is_fitted = independent_columns(X.to_numpy(), strata)
    likelihood = PartialLikelihood((X.to_numpy() - fit.centre) * is_fitted, time, event, strata, entry)
    clock = 1 - kaplan_meier(time, event, entry=entry).at(np.nextafter(likelihood.event_times, -1))
    clock -= clock.mean()
    score, mixed = likelihood.derivatives(fit.coef, clock)
    variance = likelihood.derivatives(fit.coef, clock**2)[1] - mixed @ fit.covariance @ mixed
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.r_[score**2 / np.diag(variance), score @ np.linalg.pinv(variance, hermitian=True) @ score]
    df = np.r_[is_fitted, is_fitted.sum()]
    return pd.DataFrame({"term": [*X, "GLOBAL"], "statistic": statistic, "df": df, "p_value": chdtrc(df, statistic)})
