"""What a model has learnt, and what moved each patient's prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

from omics.core.units import DAYS
from omics.stats.groups import LANDMARKS
from omics.survival.features import MUTATION_PARTS, FeatureBuilder
from omics.survival.matching import Matched
from omics.survival.models import DEFAULT
from omics.survival.saving import EndpointModel
from omics.survival.scores import RiskScore

_LEADING = {"top_covariates": 3, "top_features": 5}
_MOST_MARKS = 15
_NOMOGRAM_RISKS = np.array([1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99]) / 100


def input_names(builder: FeatureBuilder) -> dict[str, pd.Index]:
    """Return the name of each column of a model's inputs."""
    encoded = {"clinical": "clinical", **MUTATION_PARTS}
    names = {
        part: builder.encoders_[one].get_feature_names_out()
        for part, one in encoded.items()
        if one in builder.encoders_
    }
    return {part: pd.Index(own) for part, own in names.items()} | {
        name: one.features for name, one in builder.scalers_.items()
    }


def named_weights(builder: FeatureBuilder, weights: dict[str, np.ndarray]) -> dict[str, pd.Series]:
    """Return, for each part, the log hazard ratio for one training SD of each feature, with the others held fixed."""
    names = input_names(builder)
    spreads = {name: scaler.spread for name, scaler in builder.scalers_.items()} | {"clinical": 1.0}
    spreads |= {part: 0.5 / np.sqrt(len(own)) for part, own in weights.items() if part in MUTATION_PARTS}
    return {part: pd.Series(own * spreads[part], names[part], np.float32) for part, own in weights.items()}


def coverage(matched: Matched, builder: FeatureBuilder, score: RiskScore) -> np.ndarray:
    """Return the share of the layers' weight that lies on the features which each patient has."""
    sizes = {name: np.abs(score.weights[name] * scaler.spread) for name, scaler in builder.scalers_.items()}
    had = (one.spread_over(one.known @ sizes[name], matched.cohort.patients) for name, one in matched.scores.items())
    return sum(had, np.zeros(len(matched.cohort))) / (sum(own.sum() for own in sizes.values()) or np.nan)


def leading_terms(matched: Matched, builder: FeatureBuilder, score: RiskScore) -> dict[str, list[str]]:
    """Return for each patient the covariates, and the omics features, that add most to or take most from the risk."""
    names, parts = input_names(builder), [part for part in score.weights if part in matched.inputs]
    kinds = {"top_covariates": ["clinical"], "top_features": [part for part in parts if part != "clinical"]}
    return {
        column: _leading(
            [matched.inputs[part] for part in own],
            np.concatenate([[], *(score.weights[part] for part in own)]),
            [name for part in own for name in names[part]],
            _LEADING[column],
        )
        or [""] * len(matched.cohort)
        for column, own in kinds.items()
    }


def _leading(inputs: Sequence[np.ndarray], weights: np.ndarray, names: Sequence[str], count: int) -> list[str]:
    texts, count = [], min(count, len(names))
    for rows in zip(*inputs, strict=True) if count else ():
        terms = np.concatenate(rows) * weights
        best = np.argpartition(-np.abs(terms), count - 1)[:count]
        best = best[np.argsort(-np.abs(terms[best]), kind="stable")]
        texts.append("; ".join(f"{names[one]} {terms[one]:+.2g}" for one in best if abs(terms[one]) > 1e-9))
    return texts


def remarks(matched: Matched) -> pd.Series:
    """Say for each patient what was wrong with their own values."""
    found = pd.DataFrame(index=matched.cohort.patients)
    for name, scores in matched.scores.items():
        usable, unlike = matched.by_patient(name, "usable"), matched.by_patient(name, "unlike")
        found[f"{name} values unlike those in training"] = unlike
        found[f"too few {name} features"] = found.index.isin(scores.patients) & ~usable & ~unlike
    return pd.Series(["; ".join(found.columns[row]) for row in found.to_numpy(bool)], found.index, dtype=object)


def omics_contribution(matched: Matched, score: RiskScore) -> np.ndarray:
    """Return the part of each patient's risk that is not from the covariates."""
    return score.risk(matched.inputs) - score.risk({"clinical": matched.inputs["clinical"]})


def nomogram(matched: Matched, builder: FeatureBuilder, fit: EndpointModel) -> pd.DataFrame:
    """Return each mark's ``axis``, ``label`` and ``points``, and whether those are the total of all terms' points.

    The widest term spans 100 points. Risks allow for a competing event as it is in the average patient.
    """
    score, inputs, terms = fit.scores[DEFAULT], matched.inputs["clinical"], {}
    for covariate in builder.covariates:
        columns = builder.encoders_["clinical"].terms_.get(covariate.name, [])
        effects = inputs[:, columns] @ score.weights["clinical"][columns]
        if covariate.find(matched.cohort.clinical) and len(
            marks := _marks(covariate.values(matched.cohort.clinical), effects)
        ):
            terms[covariate.name] = marks.rename(covariate.label)
    if np.ptp(omics := omics_contribution(matched, score)):
        terms["omics_contribution"] = _marks(pd.Series(omics), omics).rename("{:.3g}".format)
    point = max(map(np.ptp, terms.values()), default=0) / 100
    rows = [
        (name, label, (at - own.min()) / point, False)
        for name, own in terms.items()
        for label, at in own.items()
        if point
    ]
    totals, least = np.linspace(0, sum(map(np.ptp, terms.values())), 500), sum(one.min() for one in terms.values())
    rising = replace(score, weights={"total": np.ones(1)}, offset=score.offset + least)
    grid = {"total": totals[:, None], "clinical": np.zeros((len(totals), inputs.shape[1]))}
    days = [day for day in LANDMARKS if day <= fit.longest] or [fit.longest // 1]
    for day, risks in zip(days, replace(fit, scores={DEFAULT: rising}).incidence(grid, days)[0].T, strict=True):
        axis = f"{day / DAYS['years']:g}-year risk" if day in LANDMARKS else f"{day:g}-day risk"
        reached = _NOMOGRAM_RISKS[(risks[0] < _NOMOGRAM_RISKS) & (risks[-1] > _NOMOGRAM_RISKS)]
        rows += [(axis, f"{risk:.0%}", np.interp(risk, risks, totals) / point, True) for risk in reached]
    return pd.DataFrame(rows, columns=["axis", "label", "points", "is_total"])


def _marks(values: pd.Series, effects: np.ndarray) -> pd.Series:
    """Return the effect of each of a few values, or of round values across the range of many."""
    known = pd.Series(effects, values.index).groupby(values).first()
    if values.dtype.kind != "f" or len(known) <= _MOST_MARKS:
        return known
    span = known.index[-1] - known.index[0]
    step = next(step for step in np.array([1, 2, 5, 10, 20]) * 10 ** np.floor(np.log10(span / 8)) if span / step <= 8)
    ticks = (np.arange(np.floor(known.index[0] / step), np.ceil(known.index[-1] / step) + 1) * step).round(12) + 0.0
    return pd.Series(make_interp_spline(known.index, known, k=1)(ticks), ticks)
