"""A Cox model for every feature of a layer, fitted side by side."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.errors import InputError
from omics.stats.cox import complete_design, fit_outcome, independent_columns
from omics.stats.inputs import matched
from omics.stats.likelihood import RiskSets
from omics.stats.nonparametric import Z_95

_BLOCK_CELLS = 15_000  # A block's arrays stay in the processor's cache, and need no fresh pages of memory.
_MIN_EVENTS = 5
_MAX_ERROR = 50


def screen_features(
    features: pd.DataFrame,
    outcome: pd.DataFrame,
    *,
    covariates: pd.DataFrame | None = None,
    strata: pd.Series | None = None,
) -> pd.DataFrame:
    """Test each feature against survival in a Cox model of its own, on the patients for whom it is known.

    Parameters
    ----------
    features
        Patients by features, on a scale on which a step means the same everywhere, such as logarithms of counts.
    outcome, covariates, strata
        As for `cox_table`. Every model is adjusted for the covariates.

    Returns
    -------
    DataFrame
        By ``p_value`` (Wald): ``feature``, ``patients``, ``hazard_ratio`` for one ``standard_deviation``, its 95%
        interval (``lower``, ``upper``), and ``q_value``, the false discovery rate of Benjamini and Hochberg. A feature
        that is constant, or known for fewer than five events, is not tested.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort(100, features={"mrna": 50})
    >>> len(screen_features(cohort.layers["mrna"], cohort.outcome("OS")))
    50
    """
    from scipy.stats import false_discovery_control

    if features.index.has_duplicates or any(kind.kind not in "iufb" for kind in set(features.dtypes)):
        raise InputError("The features must be numbers, with one row for each patient.")
    measured = outcome[outcome.index.isin(features.index)]
    design, outcome = complete_design(*matched(features[[]] if covariates is None else covariates, measured, strata))
    adjusters = (design - design.mean()).to_numpy()[:, independent_columns(design.to_numpy(), outcome.get("stratum"))]
    time, event = outcome["time"].to_numpy(), outcome["event"].to_numpy()
    sets = RiskSets(time, event, outcome.get("stratum"), outcome.get("entry"))
    start, adjusters = np.r_[fit_outcome(adjusters, outcome).coef, 0], adjusters[sets.order]
    values, rows = features.to_numpy(), features.index.get_indexer(outcome["patient"])[sets.order]
    is_first = ~outcome["patient"].iloc[sets.order].duplicated().to_numpy()
    width = _BLOCK_CELLS // len(rows) | 1  # Rows of an even length fall on the same lines of the cache.

    def fit_block(first: int) -> np.ndarray:
        block = values[rows, first : first + width].astype(float, order="C")
        known = np.isfinite(block)
        block = np.where(known, block, 0)
        block -= block[known.argmax(axis=0), range(block.shape[1])] * known  # A constant is then exactly zero.
        patients = known[is_first].sum(axis=0)
        block = (block - block[is_first].sum(axis=0) / np.maximum(patients, 1)) * known
        spread = np.linalg.norm(block[is_first], axis=0) / np.sqrt(np.maximum(patients - 1, 1))
        is_tested = (spread > 0) & (known[sets.events].sum(axis=0) >= _MIN_EVENTS)
        scores = block / np.where(is_tested, spread, 1)
        estimates = np.full((2, len(spread)), np.nan)
        estimates[:, is_tested] = _fit_all(sets, adjusters, scores[:, is_tested], known[:, is_tested], start)
        return np.vstack([estimates, spread, patients])

    coef, error, spread, patients = np.hstack([fit_block(first) for first in range(0, values.shape[1], width)])
    table = pd.DataFrame({"feature": features.columns, "patients": patients.astype(int), "standard_deviation": spread})
    table[["hazard_ratio", "lower", "upper"]] = np.exp([coef, coef - Z_95 * error, coef + Z_95 * error]).T
    table["p_value"] = chdtrc(1, (coef / error) ** 2)
    tested = table["p_value"].dropna()
    table["q_value"] = pd.Series(false_discovery_control(tested), tested.index, float)
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _fit_all(sets: RiskSets, adjusters: np.ndarray, x: np.ndarray, known: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return the coefficient and standard error of each column, by Newton's method with step halving."""
    x, known = np.ascontiguousarray(x), np.ascontiguousarray(known)
    results, active = np.full((2, x.shape[1]), np.nan), np.arange(x.shape[1])
    coef, best = np.tile(start, (len(active), 1)), np.full(len(active), -np.inf)
    step = np.zeros_like(coef)
    for _ in range(40):
        if not len(active):
            break
        value, score, information = _derivatives(sets, adjusters, x, known, coef + step)
        is_better = value >= best - 1e-9
        coef[is_better], best[is_better] = (coef + step)[is_better], value[is_better]
        covariance = np.linalg.inv(information + 1e-10 * np.eye(len(start)))
        step = np.where(is_better[:, None], np.einsum("gij,gj->gi", covariance, score), step / 2)
        error = np.sqrt(np.abs(covariance[:, -1, -1]))
        is_done = is_better & ((step * score).sum(axis=1) < 1e-9)
        is_found = is_done & (error < _MAX_ERROR)
        results[:, active[is_found]] = (coef + step)[is_found, -1], error[is_found]
        if is_done.any():
            active, coef, step, best = (one[~is_done] for one in (active, coef, step, best))
            x, known = x.compress(~is_done, 1), known.compress(~is_done, 1)
    return results


def _derivatives(
    sets: RiskSets, adjusters: np.ndarray, x: np.ndarray, known: np.ndarray, coef: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log likelihood, score and information of each column's model, whose last term is that column."""
    counted = known[sets.events]
    gone = None if counted.all() else sets.tied_shares(counted) * counted
    linear = np.clip(x * coef[:, -1] + adjusters @ coef[:, :-1].T, -200, 200)
    relative = np.exp(linear) * known
    total = np.maximum(sets.sums(relative, gone), 1e-100)
    increments = counted / total
    expected, terms = relative * sets.exposure(increments, gone), [*adjusters.T[..., None], x]
    means = np.array([sets.sums(relative * term, gone) * increments for term in terms])
    score = [(counted * term[sets.events] - mean).sum(axis=0) for term, mean in zip(terms, means, strict=True)]
    moments = [np.vstack([adjusters.T @ (weighted := expected * term), (weighted * x).sum(axis=0)]) for term in terms]
    information = np.transpose(moments) - np.einsum("ieg,jeg->gij", means, means)
    return (counted * (linear[sets.events] - np.log(total))).sum(axis=0), np.transpose(score), information
