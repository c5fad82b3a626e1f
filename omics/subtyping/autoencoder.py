"""Trained encoders, which need only NumPy, and the ensemble of masked autoencoders that Keras trains as one model."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes

from omics.core.neural import Loss, backend, train
from omics.errors import InputError
from omics.subtyping.components import WIDTH

LATENT = 12
MIN_LATENT_SD = 1e-3
"""A latent feature that varies less than this among patients has collapsed."""

_SIZES = (WIDTH, 24, LATENT, 24, WIDTH)
_INPUT_SD = 0.5
_WEIGHT_DECAY = 0.003
_AGREEMENT = 2.0
_RATES = 0.04 * np.minimum(1, np.linspace(2, 0, 100))


@dataclass(frozen=True)
class Encoders:
    """The encoding halves of some autoencoders, as dense layers.

    Attributes
    ----------
    kernels, biases
        For each layer, arrays of members by inputs by outputs, and of members by 1 by outputs.
    tanh
        Whether each layer ends in tanh.
    """

    kernels: list[np.ndarray]
    biases: list[np.ndarray]
    tanh: list[bool]

    def after(self, matrix: np.ndarray) -> "Encoders":
        """Return the encoders whose inputs are first multiplied by a matrix."""
        return Encoders([matrix @ self.kernels[0], *self.kernels[1:]], self.biases, self.tanh)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the codes, members by patients by latent features."""
        for kernel, bias, tanh in zip(self.kernels, self.biases, self.tanh, strict=True):
            values = values @ kernel + bias
            values = np.tanh(values) if tanh else values
        return values


def linear(matrix: np.ndarray) -> Encoders:
    """Return one encoder that multiplies by a matrix."""
    return Encoders([matrix[None]], [np.zeros((1, 1, matrix.shape[1]))], [False])


def principal_components(values: np.ndarray, size: int) -> Encoders:
    """Return PCA, the linear baseline, as one encoder."""
    mean = values.mean(0)
    axes = np.linalg.svd(values - mean, full_matrices=False)[2][: min(size, len(values) - 1)].T
    return Encoders([axes[None]], [-(mean @ axes)[None, None]], [False])


def check_not_collapsed(codes: np.ndarray) -> None:
    """Refuse codes (members by patients by features) in which some member gives all patients the same vector."""
    spread = float(codes.std(1).max(1).min())
    if not spread >= MIN_LATENT_SD:
        raise InputError(
            f"The autoencoder collapsed (latent SD {spread:.1e}), so its code cannot define subtypes. "
            "Use the default preset, or more patients and features that vary among them."
        )


def train_ensemble(components: np.ndarray, masked: np.ndarray, members: int, rng: np.random.Generator) -> Encoders:
    """Train autoencoders from different random weights, and turn their codes into one frame.

    Each patient is seen twice, as ``components`` and ``masked`` down to one layer. Both codes must rebuild all layers,
    and lie close together, so that a patient with that layer alone gets the code of all.

    Weight decay on both halves fixes a code up to a rotation, and silences the directions that carry little.
    Rotating each code onto the leading components keeps its distances, and lets the codes be averaged.
    """
    start, gain = [], _INPUT_SD / components.std(0).max()
    for inputs, outputs in pairwise(_SIZES):
        start += [rng.normal(0, 0.5 / np.sqrt(inputs), (members, inputs, outputs)), np.zeros((members, 1, outputs))]
    [[weights]] = train(
        [_reconstruction_loss(members)],
        [start],
        [np.vstack([components, masked]) * gain],
        steps=len(_RATES),
        learning_rate=_RATES,
        betas=(0.9, 0.99),
        weight_decay=_WEIGHT_DECAY,
    )
    hidden_kernel, hidden_bias, kernel, bias = (array.astype(float) for array in weights[:4])

    def encoders(kernel: np.ndarray, bias: np.ndarray) -> Encoders:
        return Encoders([hidden_kernel * gain, kernel], [hidden_bias, bias], [True, False])

    codes = encoders(kernel, bias)(components)
    means = codes.mean(1, keepdims=True)
    frame = np.linalg.eigh(components.T @ components)[1][:, : -LATENT - 1 : -1]
    turns = np.stack([orthogonal_procrustes(code, components @ frame)[0] for code in codes - means]) / gain
    return encoders(kernel @ turns, (bias - means) @ turns)


@cache
def _reconstruction_loss(members: int) -> Loss:
    keras, tf = backend()

    class Ensemble(keras.Model):  # type: ignore[name-defined]
        """Dense autoencoders side by side: each matrix product serves all members."""

        def __init__(self) -> None:
            super().__init__()
            self.dense = [
                [self.add_weight((members, rows, outputs), "zeros") for rows in (inputs, 1)]
                for inputs, outputs in pairwise(_SIZES)
            ]
            self.built = True

        def call(self, values: Any) -> list[Any]:
            outputs = []  # The code, and what it rebuilds.
            for (first, first_bias), (second, second_bias) in (self.dense[:2], self.dense[2:]):
                values = tf.matmul(tf.tanh(tf.matmul(values, first) + first_bias), second) + second_bias
                outputs.append(values)
            return outputs

    model = Ensemble()

    def loss(networks: list[list[Any]], data: tuple[Any, ...], step: Any, seed: Any) -> Any:
        (codes, rebuilt), _ = model.stateless_call(networks[0], [], data[0])
        error = tf.nn.l2_loss(rebuilt - tf.tile(tf.split(data[0], 2)[0], [2, 1]))
        apart = tf.nn.l2_loss(tf.subtract(*tf.split(codes, 2, axis=1)))
        return (error + _AGREEMENT * apart) / tf.cast(tf.shape(data[0])[0], tf.float32)

    return loss
