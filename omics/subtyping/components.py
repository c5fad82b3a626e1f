"""Centred layers, rotated into their row spaces and joined in a few components."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import eigh, qr

from omics.core.blocks import spans

WIDTH = 24
"""The number of joint components, and the most that one layer contributes."""

LEADING_LAYER = "mrna"
"""Expression names programs, and is often all that a new patient has, so it outweighs the other layers."""

_LEADING_SHARE = 0.8
_NOISE_KEPT = 0.05
_MOST_EXACT = 700  # Beyond this, the products of all pairs cost more than a search for the leading axes.
_KRYLOV_WIDTH, _KRYLOV_STEPS = 32, 4
# The Tracy-Widom quantile that the largest component of noise passes about once in 100 layers.
_NOISE_QUANTILE = 2.02


@dataclass(frozen=True)
class Inputs:
    """What the encoders receive.

    Attributes
    ----------
    patients, values
        The patients in sorted order, so that the order of a file changes nothing, and a row for each.
    unknown
        For each group that lacks the same layers, its rows, their expected values, and a square root of the
        covariance about those.
    """

    patients: pd.Index
    values: np.ndarray
    unknown: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]] = ()


@dataclass(frozen=True)
class Components:
    """A linear map from centred layers to joint components, the largest of which has variance 1.

    Attributes
    ----------
    loadings
        For each layer, features by the layer's own components.
    covariance
        Of the components of all layers, side by side.
    axes
        The joint components in terms of the layers' components.
    signals
        For each layer, how many of its components are larger than noise would make them.
    """

    loadings: dict[str, np.ndarray]
    covariance: np.ndarray
    axes: np.ndarray
    signals: dict[str, int]

    @classmethod
    def fit(cls, layers: Mapping[str, pd.DataFrame]) -> "Components":
        """Learn the map from layers that are centred and complete, each with the rows of the patients who have it."""
        loadings, signals = {}, {}
        for name, weight in layer_weights(layers).items():
            values = layers[name].to_numpy()
            own = _layer_loadings(values)
            loadings[name], signals[name] = own * np.float32(weight), _count_signals(values, values @ own)
        scores = _side_by_side(layers, loadings).to_numpy()
        known = np.nan_to_num(scores) / np.sqrt(np.isfinite(scores).sum(0))
        covariance = known.T @ known
        values, vectors = _leading(covariance)
        axes = np.pad(vectors / np.sqrt(values[0]), [(0, 0), (0, WIDTH - len(values))])
        return cls(loadings, covariance, axes, signals)

    @property
    def n_signals(self) -> int:
        """The number of directions above noise. One that several layers share counts once."""
        above = np.concatenate([np.arange(part.shape[1]) < self.signals[name] for name, part in self.loadings.items()])
        covariance = self.covariance[np.ix_(above, above)]
        spread = np.sqrt(np.diag(covariance))
        return int((np.linalg.eigvalsh(covariance / np.outer(spread, spread)) > 0.5).sum())

    def transform(self, layers: Mapping[str, pd.DataFrame]) -> Inputs:
        """Return the joint components of the patients in ``layers``.

        The components of a patient who lacks a layer are regressed on the other layers, then stretched to the spread
        of complete patients, so that those who lack a layer do not gather in the middle.
        """
        table = _side_by_side(layers, self.loadings)
        scores = table.to_numpy()
        joint = np.empty((len(scores), WIDTH))
        total = self.axes.T @ self.covariance @ self.axes
        unknown = []
        for rows, seen in patterns(np.isfinite(scores)):
            known, weights = scores[np.ix_(rows, seen)], self.axes
            if not seen.all():
                shared = self.covariance[seen] @ self.axes
                weights = np.linalg.pinv(self.covariance[np.ix_(seen, seen)], rcond=1e-6, hermitian=True) @ shared
                explained = shared.T @ weights
                values, vectors = np.linalg.eigh(total - explained)
                unknown.append((rows, known @ weights, vectors * np.sqrt(values.clip(0)) @ vectors.T))
                weights = weights * np.sqrt(np.trace(total) / max(np.trace(explained), 1e-12))
            joint[rows] = known @ weights
        return Inputs(table.index, joint, unknown)


def layer_weights(layers: Mapping[str, pd.DataFrame]) -> dict[str, float]:
    """Return what each layer is multiplied by once its total variance is 1."""
    others, most = max(len(layers) - 1, 1), max(map(len, layers.values()))
    shares = {name: _LEADING_SHARE if name == LEADING_LAYER else (1 - _LEADING_SHARE) / others for name in layers}
    # A layer that few patients have must not set the axes on which all are placed.
    return {name: float(np.sqrt(shares[name] * len(layer) / most)) for name, layer in layers.items()}


def _layer_loadings(values: np.ndarray) -> np.ndarray:
    """Find a layer's components, each scaled to the share of the layer's variance that it has beyond noise."""
    (sizes, loadings), variances = _principal_axes(values), _squares(values).astype(float)
    shares, (edge, _) = sizes / variances.sum(), _noise_edge(len(values), variances)
    kept = np.maximum(shares - edge, 0) + _NOISE_KEPT * shares
    return (loadings * np.sqrt(kept * len(values) / sizes)).astype(np.float32)


def _count_signals(values: np.ndarray, scores: np.ndarray) -> int:
    """Count the components above noise, on bounded features of equal spread, so that none makes a component alone."""
    units, parts = (scores / np.linalg.norm(scores, axis=0)).T, []
    for columns in spans(*values.T.shape):
        bounded = _standardised(values[:, columns]).clip(-2, 2)
        parts.append(units @ _standardised(bounded - bounded.mean(0)))
    within = np.hstack(parts)
    sizes, loadings = (part[..., : min(values.shape) // 2] for part in _principal_axes(within))
    explained = np.square(loadings) * sizes
    left = len(values) - explained.cumsum(1) + explained  # Each is tested against what the larger ones leave.
    edge, spread = _noise_edge(len(values) - np.arange(len(sizes)), left)
    return int(np.cumprod(sizes > (edge + _NOISE_QUANTILE * spread) * left.sum(0)).sum())


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)


def _standardised(centred: np.ndarray) -> np.ndarray:
    return centred * (1 / np.sqrt(_squares(centred) / len(centred)).clip(1e-12))


def _principal_axes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading sums of squares and their unit loadings, from the smaller of the two Gram matrices."""
    if min(values.shape) > _MOST_EXACT:
        values = _krylov_rows(values)
    if len(values) > values.shape[1]:
        return _leading(values.T @ values)
    sizes, vectors = _leading(values @ values.T)
    return sizes, values.T @ (vectors / np.sqrt(sizes)).astype(values.dtype)


def _krylov_rows(values: np.ndarray) -> np.ndarray:
    """Return a few orthogonal mixtures of the rows that keep their leading axes (block Krylov, Musco 2015)."""
    basis, rows = np.empty((len(values), 0), values.dtype), []
    block = values @ (np.random.default_rng(0).standard_normal((_KRYLOV_WIDTH, len(values)), np.float32) @ values).T
    for step in range(_KRYLOV_STEPS):
        basis = qr(np.hstack([basis, block]), mode="economic", check_finite=False)[0]
        rows.append(basis[:, -_KRYLOV_WIDTH:].T @ values)
        block = values @ rows[-1].T if step + 1 < _KRYLOV_STEPS else block
    return np.vstack(rows)


def _noise_edge(rows: ArrayLike, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and spread of the largest share of variance among independent features (Johnstone 2001)."""
    n, p = np.sqrt(np.subtract(rows, 1)), variances.sum(0) / np.linalg.norm(variances, axis=0)
    return ((n + p) / (n * p)) ** 2, (n + p) * (1 / n + 1 / p) ** (1 / 3) / (n * p) ** 2


def _leading(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest positive eigenvalues, and their vectors with the largest entry of each positive."""
    values, vectors = eigh(matrix, subset_by_index=(max(len(matrix) - WIDTH, 0), len(matrix) - 1))
    positive = values > 1e-5 * values[-1]
    values, vectors = values[positive][::-1].astype(float), vectors[:, positive][:, ::-1]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(len(values))])


def _side_by_side(layers: Mapping[str, pd.DataFrame], loadings: Mapping[str, np.ndarray]) -> pd.DataFrame:
    parts = [
        pd.DataFrame(_exact_product(layers[name].to_numpy(), loading), index=layers[name].index)
        if name in layers
        else pd.DataFrame(np.empty((0, loading.shape[1])), index=pd.Index([], dtype=object))
        for name, loading in loadings.items()
    ]
    return pd.concat(parts, axis=1).sort_index()


def _exact_product(values: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Multiply in double precision, so that a patient's result does not depend on the others'."""
    return np.add.reduce([values[:, part].astype(float) @ loadings[part] for part in spans(*values.T.shape)])


def patterns(seen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each distinct row of a boolean matrix, after the positions of the rows that equal it."""
    packed = np.ascontiguousarray(np.packbits(seen, axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    for number, row in enumerate(first):
        yield np.flatnonzero(which == number), seen[row]
