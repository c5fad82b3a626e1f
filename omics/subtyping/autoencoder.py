"""Trained encoders, which need only NumPy, and the ensemble of autoencoders that Keras trains as one model."""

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
_RATES = 0.04 * np.minimum(1, np.linspace(2, 0, 160))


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

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the codes, members by patients by latent features."""
        for kernel, bias, tanh in zip(self.kernels, self.biases, self.tanh, strict=True):
            values = values @ kernel + bias
            values = np.tanh(values) if tanh else values
        return values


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


def train_ensemble(components: np.ndarray, members: int, rng: np.random.Generator) -> Encoders:
    """Train autoencoders from different random weights, and turn their codes into one frame.

    Weight decay on both halves fixes a code up to a rotation, and silences the directions that carry little.
    Rotating each code onto the leading components keeps its distances, and lets the codes be averaged.
    """
    start = []
    for inputs, outputs in pairwise(_SIZES):
        start += [rng.normal(0, 0.5 / np.sqrt(inputs), (members, inputs, outputs)), np.zeros((members, 1, outputs))]
    [[weights]] = train(
        [_reconstruction_loss(members)],
        [start],
        [components * _INPUT_SD],
        steps=len(_RATES),
        learning_rate=_RATES,
        betas=(0.9, 0.99),
        weight_decay=_WEIGHT_DECAY,
    )
    hidden_kernel, hidden_bias, kernel, bias = (array.astype(float) for array in weights[:4])

    def encoders(kernel: np.ndarray, bias: np.ndarray) -> Encoders:
        return Encoders([hidden_kernel * _INPUT_SD, kernel], [hidden_bias, bias], [True, False])

    codes = encoders(kernel, bias)(components)
    means = codes.mean(1, keepdims=True)
    turns = np.stack([orthogonal_procrustes(code, components[:, :LATENT])[0] for code in codes - means]) / _INPUT_SD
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

        def call(self, values: Any) -> Any:
            for depth, (kernel, bias) in enumerate(self.dense):
                values = tf.matmul(values, kernel) + bias
                values = values if depth % 2 else tf.tanh(values)
            return values

    model = Ensemble()

    def loss(networks: list[list[Any]], data: tuple[Any, ...], step: Any, seed: Any) -> Any:
        rebuilt, _ = model.stateless_call(networks[0], [], data[0])
        return tf.nn.l2_loss(rebuilt - data[0]) / tf.cast(tf.shape(data[0])[0], tf.float32)

    return loss
