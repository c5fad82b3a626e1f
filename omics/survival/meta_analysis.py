"""Random-effects summaries of scores from several cohorts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.stats.nonparametric import Z_95

POOLED = "pooled"


def random_effects(estimates: np.ndarray, errors: np.ndarray) -> dict[str, float]:
    """Pool independent estimates with these standard errors, by DerSimonian and Laird's method.

    Returns
    -------
    dict
        ``estimate``, its 95% ``lower`` and ``upper`` limit, ``tau`` (the SD between cohorts), ``i2`` (the share of the
        variation that chance does not explain) and ``heterogeneity_p`` (Cochran's Q). Unknown estimates are left out.

    Examples
    --------
    >>> round(random_effects(np.array([0.6, 0.7]), np.array([0.02, 0.02]))["i2"], 2)
    0.92
    """
    known = np.isfinite(estimates + errors)
    # A score that cannot vary, as that of a baseline without covariates, would take all the weight.
    known &= (errors > 0) | ~(errors[known] > 0).any()
    estimates, weights, df = estimates[known], errors[known].clip(1e-9) ** -2.0, known.sum() - 1
    if df < 0:
        return dict.fromkeys(("estimate", "lower", "upper", "tau", "i2", "heterogeneity_p"), np.nan)
    q = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
    between = max(q - df, 0) / (weights.sum() - weights @ weights / weights.sum()) if df else 0.0
    weights = 1 / (1 / weights + between)
    estimate, margin = np.average(estimates, weights=weights), Z_95 / np.sqrt(weights.sum())
    spread = {"tau": np.sqrt(between), "i2": max(1 - df / q, 0) if q > 1e-9 else 0, "heterogeneity_p": chdtrc(df, q)}
    pooled = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin, **spread}
    return {name: float(value) if df or name not in spread else np.nan for name, value in pooled.items()}


def with_pooled(metrics: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack each cohort's `Evaluation.metrics` under ``cohort``. Several get "pooled" rows."""
    table = pd.concat([own.assign(cohort=name) for name, own in metrics.items()], ignore_index=True)
    rows = []
    for model, own in table.groupby("model", sort=False) if len(metrics) > 1 else ():
        row = {"model": model, "cohort": POOLED, **own[["patients", "events"]].sum()}
        for score in (name for name in table if f"{name}_lower" in table):
            errors = (own[f"{score}_upper"] - own[f"{score}_lower"]).to_numpy() / (2 * Z_95)
            pooled = random_effects(own[score].to_numpy(), errors)
            row |= {
                score: pooled.pop("estimate"),
                f"{score}_lower": pooled.pop("lower"),
                f"{score}_upper": pooled.pop("upper"),
            }
            row |= pooled if score == "c_index" else {}
        rows.append(row)
    return pd.concat([table, pd.DataFrame(rows)], ignore_index=True) if rows else table


def pooled_ratio(ratios: pd.DataFrame) -> pd.Series:
    """Pool rows of ``hazard_ratio``, ``lower`` and ``upper``, on the log scale."""
    logs = np.log(ratios[["hazard_ratio", "lower", "upper"]].to_numpy(float))
    pooled = random_effects(logs[:, 0], (logs[:, 2] - logs[:, 1]) / (2 * Z_95))
    estimate, lower, upper = (pooled[name] for name in ("estimate", "lower", "upper"))
    p_value = chdtrc(1, (estimate * 2 * Z_95 / (upper - lower)) ** 2)
    row = {"hazard_ratio": np.exp(estimate), "lower": np.exp(lower), "upper": np.exp(upper), "p_value": p_value}
    return pd.Series({**row, **ratios[["patients", "events"]].sum()})
