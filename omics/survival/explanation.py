"""What a model has learnt, and what moved each patient's prediction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from omics.survival.features import MUTATION_PARTS, FeatureBuilder
from omics.survival.matching import Matched
from omics.survival.scores import RiskScore

_LEADING = {"top_covariates": 3, "top_features": 5}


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
