"""The conditional variational autoencoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from omics.core.neural import Weights, backend, train
from omics.core.progress import track
from omics.errors import InputError
from omics.synthesis.generator import Draw, Generator, Patients
from omics.synthesis.generators.network_codec import Layout, NetworkCodec, initial_weights, substream

_HIDDEN = (64, 32)
_LATENT = 16
_BETA = 0.5
_EPOCHS = 1000
_PATIENCE = 100
_CHECK_EVERY = 10
_VALIDATION_SHARE = 0.2
_MOST_STEPS = 10_000


@dataclass(kw_only=True, eq=False, repr=False)
class ConditionalVAE(Generator):
    """A VAE with layers of 64 and 32 units and 16 latent dimensions, whose two halves both see the class.

    Classes are oversampled to equal sizes in training. A fifth of the patients decide when to stop: after 100 epochs
    without a relative gain of 0.0001.

    Parameters
    ----------
    epochs
        The most passes over the data. By default 1,000, and without the paper's preset at most 10,000 updates.
    preset
        "paper" minimises the squared error of z-scores plus half the KL divergence, in batches of 32, and outputs the
        decoder's mean, which narrows every distribution. The default has Gaussian likelihoods of normal scores and
        categorical ones with the whole KL divergence, uses batches of 128, and samples from them.
    rules, types, adjust, allow_copies, random_state
        As in `Generator`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(ConditionalVAE(epochs=1).fit(simulate_cohort().clinical, outcome="sex").sample(50))
    50
    """

    trains_network = True
    min_rows = 20

    epochs: int | None = None
    preset: str = "default"

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Train the autoencoder. New patients are decoded from the prior, with their class."""
        if self.epochs is not None and self.epochs < 1:
            raise InputError("The VAE needs at least one epoch.")
        paper = self.preset == "paper"
        codec = NetworkCodec(patients, "zscore" if paper else "normal", rng)
        classes = np.eye(patients.labels.max() + 1, dtype=np.float32)
        vae = _networks(codec.layout, len(classes), paper)
        weights = patients.networks.next(partial(self._train, vae, codec, classes[patients.labels]), rng)
        return partial(_draw, codec, classes, paper, weights)

    def _train(self, vae: "_Networks", codec: NetworkCodec, classes: np.ndarray, rng: np.random.Generator) -> Weights:
        members = [rng.permutation(np.flatnonzero(column)) for column in classes.T]
        held, used = zip(*(np.split(rows, [round(_VALIDATION_SHARE * len(rows))]) for rows in members), strict=True)
        balanced = np.concatenate([np.resize(rows, max(map(len, used))) for rows in used])
        validation = np.concatenate([np.resize(rows, 2000 // len(held)) for rows in held])
        batches = -(-len(balanced) // vae.batch)
        steps = (self.epochs or _EPOCHS) * batches
        steps = steps if self.epochs or vae.paper else min(steps, _MOST_STEPS)
        best = initial_weights(vae.encoder, rng) + initial_weights(vae.decoder, rng)
        if not vae.paper:
            best[-1] = codec.marginal_output()
            best.append(np.full(codec.layout.scalars, -0.5, np.float32))
        noise = rng.standard_normal((len(validation), _LATENT), np.float32)
        every, data = _CHECK_EVERY * batches, [codec.vectors, classes, balanced]
        rounds = train([vae.loss], [best], data, steps=steps, every=every, seed=int(rng.integers(2**31)))
        lowest, waited = 1e30, 0
        for [weights] in track(rounds, "Training the VAE", -(-steps // every)):
            loss = float(vae.objective(weights, codec.vectors[validation], classes[validation], noise))
            waited += _CHECK_EVERY
            if loss < lowest - 1e-4 * abs(lowest):
                best, lowest, waited = weights, loss, 0
            if waited >= _PATIENCE:
                break
        return best


def _draw(
    codec: NetworkCodec,
    classes: np.ndarray,
    paper: bool,
    weights: Weights,
    rows: int,
    label: int,
    rng: np.random.Generator,
) -> np.ndarray:
    vae, scalars = _networks(codec.layout, len(classes), paper), codec.layout.scalars
    output = np.array(
        vae.decode(weights, rng.standard_normal((rows, _LATENT), np.float32), classes[np.full(rows, label)])
    )
    if not paper:
        output[:, :scalars] += rng.normal(0, np.exp(weights[-1]), (rows, scalars))
        output[:, scalars:] += rng.gumbel(size=(rows, codec.layout.width - scalars))
    return codec.decode(output, rng)


class _Networks:
    """The encoder and decoder of one layout. Weights are passed in: theirs, then the scalars' log deviations."""

    def __init__(self, layout: Layout, classes: int, paper: bool):
        keras, _ = backend()

        def perceptron(inputs: int, hidden: Sequence[int], outputs: int) -> Any:
            layers = [keras.layers.Dense(units, "relu") for units in hidden]
            return keras.Sequential([keras.Input((inputs + classes,)), *layers, keras.layers.Dense(outputs)])

        self.layout, self.paper, self.batch = layout, paper, 32 if paper else 128
        self.encoder = perceptron(layout.width, _HIDDEN, 2 * _LATENT)
        self.decoder = perceptron(_LATENT, _HIDDEN[::-1], layout.width)
        self._size = len(self.encoder.weights)

    def decode(self, weights: list[Any], latent: Any, classes: Any) -> Any:
        """Return the decoder's output."""
        _, tf = backend()
        return self.decoder.stateless_call(weights[self._size : 2 * self._size], [], tf.concat([latent, classes], 1))[0]

    def loss(self, networks: list[list[Any]], data: tuple[Any, ...], _: Any, seed: Any) -> Any:
        """The objective on a random batch."""
        _, tf = backend()
        vectors, classes, balanced = data
        rows = tf.gather(balanced, tf.random.stateless_uniform([self.batch], seed, 0, tf.size(balanced), tf.int32))
        noise = tf.random.stateless_normal([self.batch, _LATENT], substream(seed, 1))
        return self.objective(networks[0], tf.gather(vectors, rows), tf.gather(classes, rows), noise)

    def objective(self, weights: list[Any], vectors: Any, classes: Any, noise: Any) -> Any:
        """Return the mean over patients of the reconstruction loss and the KL divergence."""
        _, tf = backend()
        code, _ = self.encoder.stateless_call(weights[: self._size], [], tf.concat([vectors, classes], 1))
        mean, log_variance = tf.split(code, 2, 1)
        divergence = tf.reduce_sum(tf.square(mean) + tf.exp(log_variance) - log_variance - 1, 1) / 2
        output = self.decode(weights, mean + tf.exp(log_variance / 2) * noise, classes)
        if self.paper:
            return tf.reduce_mean(tf.reduce_sum(tf.square(output - vectors), 1) + _BETA * divergence)
        split = self.layout.scalars
        gaussian = tf.square((output[:, :split] - vectors[:, :split]) * tf.exp(-weights[-1])) / 2 + weights[-1]
        categorical = -vectors[:, split:] * tf.math.log(self.layout.softmax(output[:, split:]))
        return tf.reduce_mean(tf.reduce_sum(gaussian, 1) + tf.reduce_sum(categorical, 1) + divergence)


_networks = lru_cache(maxsize=8)(_Networks)
