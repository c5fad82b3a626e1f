"""A signature: a few features that stand in for the whole omics score, and need no other to be measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.storage import State
from omics.survival.features import Features
from omics.survival.layers.ranks import Ranks

SIZE = 30
FEWEST_MEASURED = 5
RANDOM_SIGNATURES = 50
_CANDIDATES = 200
_RIDGE, _SELECTION_RIDGE = 0.2, 5.0  # A heavy one keeps some redundancy, for platforms that lack features.


@dataclass(frozen=True, eq=False)
class Signature:
    """The score ``sum(weight * (rank / (n + 1) - centre))`` over the ``n`` features that a patient has.

    Ranks are taken among those features, within the patient, and ties get their mean rank.
    """

    layer: str
    features: pd.Index
    weight: np.ndarray
    centre: np.ndarray

    @classmethod
    def distil(cls, train: Features, coefs: dict[str, np.ndarray], strata: np.ndarray | None) -> Self | None:
        """Choose features of the layer that carries most of a score, and fit their weights to the score.

        ``coefs`` are the score's coefficients for each part of the block "omics". The candidates are the features,
        at each end, that add most to the score's variance, of those that the most cohorts have.
        """
        carried = {
            name: one.components.variances @ coefs[name] ** 2 for name, one in train.layers.items() if one.has_order
        }
        if not carried:
            return None
        name = max(carried, key=carried.__getitem__)
        layer = train.layers[name]
        loadings, variances = layer.components.loadings, layer.components.variances
        weight, covariance = (loadings @ np.c_[coefs[name], variances * coefs[name]].astype(np.float32)).T
        common = np.flatnonzero(layer.scaler.is_common)
        share = np.sign(weight[common]) * (weight * covariance)[common].clip(0) / layer.scaler.emphasis[common] ** 2
        ordered = common[np.argsort(-share, kind="stable")]
        if len(ordered) < FEWEST_MEASURED:
            return None
        half = min(_CANDIDATES, len(ordered)) // 2
        values = layer.values(
            layer.scaler.features[np.r_[ordered[:half], ordered[half:][-half - len(ordered) % 2 :]]], train.patients
        )
        target = omics_score(train, coefs)
        X = _within_cohorts(Ranks.of(values, values.columns).fractions(), strata)
        features = values.columns[_forward_selection(X, target)]
        return cls(name, features, *_fit_weights(Ranks.of(values, features).fractions(), target, strata))

    def score(self, layer: pd.DataFrame) -> pd.Series:
        """Return each patient's score, or NaN for one with under five of the features."""
        fractions = Ranks.of(layer, self.features).fractions()
        is_enough = np.isfinite(fractions).sum(axis=1) >= FEWEST_MEASURED
        return pd.Series(np.nan_to_num(fractions - self.centre) @ self.weight, layer.index).where(is_enough)

    def predict(self, cohort: Cohort) -> pd.Series:
        """Return the score of every patient of a cohort, as far as it is known."""
        return self.score(cohort.layers.get(self.layer, pd.DataFrame())).reindex(cohort.patients)

    def table(self) -> pd.DataFrame:
        """Return ``layer``, ``feature``, ``weight`` and ``centre``."""
        return pd.DataFrame(
            {"layer": self.layer, "feature": self.features, "weight": self.weight, "centre": self.centre}
        )

    def to_state(self) -> State:
        """Return the signature as plain data."""
        return vars(self) | {"features": self.features.to_numpy(str)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a signature."""
        return cls(**state | {"features": pd.Index(state["features"])})


def omics_score(features: Features, coefs: dict[str, np.ndarray]) -> np.ndarray:
    """Return the score that these coefficients give the parts of the block "omics"."""
    return np.sum([part @ coefs[name] for name, part in features.omics.items()], axis=0)


def random_risks(
    signature: Signature,
    features: Features,
    target: np.ndarray,
    is_test: np.ndarray,
    strata: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    """Return the test patients' scores under random signatures of the same size, fitted to the same training target."""
    layer, size, rng = features.layers[signature.layer], len(signature.features), np.random.default_rng(seed)
    common = layer.scaler.features[layer.scaler.is_common]
    drawn = np.array([rng.choice(len(common), size, replace=False) for _ in range(RANDOM_SIGNATURES)])
    used, places = np.unique(drawn, return_inverse=True)
    values = layer.values(common[used], features.patients).to_numpy()[:, places.reshape(drawn.shape)]
    sets = pd.DataFrame(values.reshape(-1, size))
    risks = []
    for fractions in Ranks.of(sets, sets.columns).fractions().reshape(values.shape).swapaxes(0, 1):
        weight, centre = _fit_weights(fractions[~is_test], target, strata)
        risks.append(np.nan_to_num(fractions[is_test] - centre) @ weight)
    return np.transpose(risks)


def _forward_selection(X: np.ndarray, target: np.ndarray) -> list[int]:
    """Add, from each half of the columns in turn, the one that most improves a heavy ridge regression."""
    gram, pull, chosen = _with_ridge(X.T @ X, _SELECTION_RIDGE), X.T @ target, list[int]()
    is_second = np.arange(X.shape[1]) >= X.shape[1] // 2
    for step in range(min(SIZE, X.shape[1])):
        gain = np.where(is_second == step % 2, -1, pull**2 / gram.diagonal().clip(1e-12))
        gain[chosen] = -2
        chosen.append(best := int(gain.argmax()))
        slopes = gram[best] / gram[best, best]
        pull, gram = pull - slopes * pull[best], gram - np.outer(slopes, gram[best])
    return sorted(chosen)


def _fit_weights(fractions: np.ndarray, target: np.ndarray, strata: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a ridge regression's weights, fitted within cohorts, and the mean of each feature."""
    X = _within_cohorts(fractions, strata)
    return np.linalg.solve(_with_ridge(X.T @ X, _RIDGE), X.T @ target).round(6), _means(fractions).round(6)


def _with_ridge(gram: np.ndarray, ridge: float) -> np.ndarray:
    return gram + (ridge * gram.trace() / len(gram) + 1e-9) * np.eye(len(gram))


def _within_cohorts(fractions: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    X = fractions.copy()
    for rows in [slice(None)] if strata is None else (strata == stratum for stratum in np.unique(strata)):
        X[rows] -= _means(X[rows])
    return np.where(np.isnan(X), 0, X)


def _means(fractions: np.ndarray) -> np.ndarray:
    if not np.isnan(sums := np.ones(len(fractions)) @ fractions).any():
        return sums / max(len(fractions), 1)
    known = ~np.isnan(fractions)
    return np.where(known, fractions, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
