"""Patients as the vectors that networks read and write: a scalar for each number, then a one-hot block a column."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from omics.core.neural import Weights, backend
from omics.synthesis.generator import Patients
from omics.synthesis.marginals import draw_donors, from_normal, level_codes, to_normal

Scaling = Literal["zscore", "normal", "modes", "normal_modes"]
"""How numbers become scalars: as z-scores, as normal scores, or by mode-specific normalisation of either."""

_MOST_CATEGORIES = 40
_MOST_MODES = 10
_MIXTURE_POINTS = 500
_SPIKE_SHARE = 0.1


@dataclass(frozen=True)
class Layout:
    """The number of scalars and the size of each one-hot block. The blocks of the numbers come first."""

    scalars: int
    blocks: tuple[int, ...]

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.scalars + sum(self.blocks)

    def membership(self) -> np.ndarray:
        """Return the 0/1 matrix of slots by blocks, with which all blocks are summed in one product."""
        return np.repeat(np.eye(len(self.blocks), dtype=np.float32), self.blocks, axis=0)

    def normalise(self, mass: Any) -> Any:
        """Divide each slot of a tensor by the sum of its block."""
        membership = self.membership()
        return mass * ((1 / (mass @ membership)) @ membership.T)

    def softmax(self, logits: Any) -> Any:
        """Return the softmax within every block of a tensor."""
        _, tf = backend()
        return self.normalise(tf.exp(tf.clip_by_value(logits, -20.0, 20.0)))


class NetworkCodec:
    """Encodes training patients, and decodes a network's output.

    Attributes
    ----------
    codes
        Each patient's slot in each block: the mode of a number, or the category.
    vectors
        The encoded patients.
    """

    def __init__(self, patients: Patients, scaling: Scaling, rng: np.random.Generator, *, labels: bool = False):
        """With ``labels``, the class is the last block, and is decoded as a last column."""
        self._values = np.column_stack([patients.values, patients.labels]) if labels else patients.values
        discrete = [column.discrete for column in patients.schema.columns] + [True] * labels
        self._order = np.argsort(discrete, kind="stable")
        self._numbers = [_Number(self._values[:, j], scaling, rng) for j in self._order if not discrete[j]]
        levels = [level_codes(self._values[:, j], _MOST_CATEGORIES) for j in self._order if discrete[j]]
        self.codes = np.column_stack([number.codes for number in self._numbers] + levels)
        self.layout = Layout(len(self._numbers), tuple((self.codes.max(axis=0) + 1).tolist()))
        self._starts = self.layout.scalars + np.cumsum([0, *self.layout.blocks])
        self.vectors = np.zeros((len(patients), self.layout.width), np.float32)
        np.put_along_axis(self.vectors, self.codes + self._starts[:-1], 1, axis=1)
        for position, number in enumerate(self._numbers):
            self.vectors[:, position] = number.scalars

    def marginal_output(self) -> np.ndarray:
        """Return the output that ignores its input: zero scalars, and the log frequencies as logits."""
        return np.append(np.zeros(self.layout.scalars), np.log(self.vectors[:, self.layout.scalars :].mean(axis=0)))

    def decode(self, output: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the encoded columns for a network's scalars and scores. The best-scoring slot of a block wins."""
        drawn = np.empty((len(output), len(self._order)), order="F")
        for block, j in enumerate(self._order):
            codes = output[:, self._starts[block] : self._starts[block + 1]].argmax(axis=1)
            if block < len(self._numbers):
                drawn[:, j] = self._numbers[block].decode(codes, output[:, block])
            else:
                drawn[:, j] = self._values[draw_donors(self.codes[:, block], codes, rng), j]
        return drawn


class _Number:
    """A number as a mode and an offset within it. Being missing is a mode, whose centre is NaN."""

    def __init__(self, column: np.ndarray, scaling: Scaling, rng: np.random.Generator):
        self._quantiles = column if scaling.startswith("normal") else None
        values = to_normal(column, rng) if scaling.startswith("normal") else column
        known = ~np.isnan(values)
        centres, spreads, modes = np.array([np.nan]), np.zeros(1), np.zeros(len(values), dtype=int)
        if known.any():
            means, widths, found = (_mixture if scaling.endswith("modes") else _one_mode)(values[known], rng)
            centres, spreads, modes[known] = np.append(centres, means), np.append(spreads, widths), found + 1
        used, self.codes = np.unique(modes, return_inverse=True)
        self._centres, self._spreads = centres[used], spreads[used]
        self.scalars = np.nan_to_num(values - centres[modes]) / np.where(spreads > 0, spreads, 1)[modes]
        if scaling.endswith("modes"):
            self.scalars = self.scalars.clip(-0.99, 0.99)

    def decode(self, codes: np.ndarray, scalars: np.ndarray) -> np.ndarray:
        values = self._centres[codes] + scalars * self._spreads[codes]
        return values if self._quantiles is None else from_normal(values, self._quantiles)


def _one_mode(values: np.ndarray, _: np.random.Generator) -> tuple[Any, Any, np.ndarray]:
    return values.mean(), values.std(), np.zeros(len(values), dtype=int)


def _mixture(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centres and spreads (four standard deviations) of a variational mixture, and each value's mode.

    A value that many patients share, such as zero, is a mode of its own with no spread.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    levels, counts = np.unique(values, return_counts=True)
    spikes = levels if len(levels) <= _MOST_MODES else levels[counts >= _SPIKE_SHARE * len(values)]
    modes, smooth = np.searchsorted(spikes, values), ~np.isin(values, spikes)
    if not smooth.any():
        return spikes, np.zeros(len(spikes)), modes
    centre, scale = values.mean(), values.std()
    rest = (values[smooth, None] - centre) / scale
    points = np.quantile(rest, np.linspace(0, 1, min(max(len(rest), _MOST_MODES), _MIXTURE_POINTS)))[:, None]
    mixture = BayesianGaussianMixture(
        n_components=_MOST_MODES,
        covariance_type="spherical",
        weight_concentration_prior=1e-3,
        max_iter=40,
        init_params="k-means++",
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        chances = (mixture.fit(points).predict_proba(rest) + 1e-12) * (mixture.weights_ > 0.005)
    found = (np.log(chances + 1e-300) + rng.gumbel(size=chances.shape)).argmax(axis=1)
    modes[smooth] = len(spikes) + found
    centres = np.append(spikes, centre + scale * mixture.means_[:, 0])
    return centres, np.append(np.zeros(len(spikes)), 4 * scale * np.sqrt(mixture.covariances_)), modes


def initial_weights(model: Any, rng: np.random.Generator) -> Weights:
    """Return seeded starting values for a Keras model's trainable weights."""

    def start(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name == "kernel":
            return rng.uniform(-1, 1, shape) / np.sqrt(shape[0])
        return np.full(shape, float(name == "gamma"))

    return [start(variable.name, variable.shape).astype(np.float32) for variable in model.trainable_variables]


def substream(seed: Any, number: int) -> Any:
    """Return one of several independent seeds for ``tf.random.stateless_*`` within a training step."""
    return seed + np.array([number << 32, 0])
