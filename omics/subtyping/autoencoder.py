"""Trained encoders, and the ensemble of masked autoencoders.

The ensemble is so small that NumPy trains it many times over before TensorFlow would have loaded.
"""

from dataclasses import dataclass
from itertools import cycle, pairwise

import numpy as np
from scipy.linalg import orthogonal_procrustes

from omics.core.kernels import kernel as compiled
from omics.errors import InputError
from omics.subtyping.components import WIDTH

LATENT = 12
MIN_LATENT_SD = 1e-3
"""A latent feature that varies less than this among patients has collapsed."""

_SIZES = (WIDTH, 24, LATENT, 24, WIDTH)
_INPUT_SD = 0.5
_WEIGHT_DECAY = 0.003
_AGREEMENT = 2.0
_BATCH = 512
_DECAYS = (0.9, 0.99)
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
    gain = _INPUT_SD / components.std(0).max()
    views = np.array([components] if np.array_equal(components, masked) else [components, masked]) * gain
    start = [rng.normal(0, 0.5 / np.sqrt(inputs), (members, inputs, outputs)) for inputs, outputs in pairwise(_SIZES)]
    batches = np.array_split(rng.permutation(len(components)), max(len(components) // _BATCH, 1))
    first, second, *_ = (layer.astype(float) for layer in descend(start, [views[:, rows] for rows in batches]))
    hidden_kernel, hidden_bias, kernel, bias = first[:, :-1], first[:, -1:], second[:, :-1], second[:, -1:]

    def encoders(kernel: np.ndarray, bias: np.ndarray) -> Encoders:
        return Encoders([hidden_kernel * gain, kernel], [hidden_bias, bias], [True, False])

    codes = encoders(kernel, bias)(components)
    means = codes.mean(1, keepdims=True)
    frame = np.linalg.eigh(components.T @ components)[1][:, : -LATENT - 1 : -1]
    turns = np.stack([orthogonal_procrustes(code, components @ frame)[0] for code in codes - means]) / gain
    return encoders(kernel @ turns, (bias - means) @ turns)


def descend(kernels: list[np.ndarray], batches: list[np.ndarray]) -> list[np.ndarray]:
    """Run Adam from these kernels and zero biases. Return each layer, with its biases as the last row of its kernels.

    A batch is views by patients by components, and its first view is what all must rebuild.
    """
    layers = [np.pad(kernel, [(0, 0), (0, 1), (0, 0)]).astype(np.float32) for kernel in kernels]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    passes = [_Pass(batch, len(layers[0])) for batch in batches]
    for step, (rate, batch) in enumerate(zip(_RATES, cycle(passes)), 1):
        size = float(rate * np.sqrt(1 - _DECAYS[1] ** step) / (1 - _DECAYS[0] ** step))
        for layer, gradient, (mean, square) in zip(layers, batch.gradients(layers), moments, strict=True):
            gradient += _WEIGHT_DECAY * layer
            mean += (1 - _DECAYS[0]) * (gradient - mean)
            square += (1 - _DECAYS[1]) * (gradient**2 - square)
            layer -= size * mean / (np.sqrt(square) + 1e-7)
    return layers


class _Pass:
    """One batch on its way through all members. Each layer's input has patients in columns, above a row of ones."""

    def __init__(self, batch: np.ndarray, members: int) -> None:
        self.views, rows = len(batch), batch.reshape(-1, WIDTH).T
        self.wanted = np.tile(batch[0].T, self.views).astype(np.float32, order="C")
        shapes = [(1, WIDTH), *((members, size) for size in _SIZES[1:-1])]
        self.inputs = [np.ones((count, size + 1, rows.shape[1]), np.float32) for count, size in shapes]
        self.inputs[0][0, :-1] = rows

    def gradients(self, layers: list[np.ndarray]) -> list[np.ndarray]:
        """Differentiate half the mean squared error of rebuilding, plus the penalty on the views' distance."""
        for number, layer in enumerate(layers[:-1]):
            output = np.matmul(layer.swapaxes(1, 2), self.inputs[number], out=self.inputs[number + 1][:, :-1])
            if number % 2 == 0:
                np.tanh(output, out=output)
        error, gradients = layers[-1].swapaxes(1, 2) @ self.inputs[-1], []
        error -= self.wanted
        for number in reversed(range(len(layers))):
            gradients.append(self.inputs[number] @ error.swapaxes(1, 2) / error.shape[2])
            if number:
                error = layers[number][:, :-1] @ error
                _pull_back(error, self.inputs[number], number % 2 == 1, self.views)
        return gradients[::-1]


@compiled()
def _pull_back(error: np.ndarray, outputs: np.ndarray, is_tanh: bool, views: int) -> None:
    """Carry the error through tanh, or at the code add the distance between two views."""
    half, one, weight = error.shape[2] // 2, np.float32(1), np.float32(_AGREEMENT)
    for member in range(len(error)):
        for unit in range(error.shape[1]):
            own, values = error[member, unit], outputs[member, unit]
            if is_tanh:
                for patient in range(len(own)):
                    own[patient] *= one - values[patient] * values[patient]
            elif views == 2:
                for patient in range(half):
                    apart = weight * (values[patient] - values[half + patient])
                    own[patient] += apart
                    own[half + patient] -= apart
