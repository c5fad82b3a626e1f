"""The conditional tabular GAN (Xu and others, NeurIPS 2019), and CopulaGAN, which gives it normal scores."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from omics.core.neural import Weights, backend, train
from omics.core.progress import track
from omics.errors import InputError
from omics.synthesis.generator import Draw, Generator, Patients
from omics.synthesis.generators.network_codec import Layout, NetworkCodec, Scaling, initial_weights, substream

_NOISE = 128
_HIDDEN = 256
_PAC = 10
_TEMPERATURE = 0.2
_PENALTY = 10.0
_EPOCHS = 300
_MOST_STEPS = 6000
_SNAPSHOT_EVERY = 10
_RATES = {"default": 4e-4, "paper": 2e-4}
_SAMPLING_BATCH = 10_000


@dataclass(kw_only=True, eq=False, repr=False)
class CTGAN(Generator):
    """A Wasserstein GAN with mode-specific normalisation, a conditional vector and training by sampling.

    Parameters
    ----------
    epochs
        Passes over the data. By default 300, but no more than 6,000 updates.
    batch_size
        Rows in an update; a multiple of 10, since the critic judges ten rows at a time.
    preset
        "paper" starts from random weights, learns at the rate of 0.0002 and keeps the last weights. By default the
        output layer starts at the real conditional frequencies, the rate is 0.0004, and the weights are averaged over
        the second half of training, which cancels their oscillation.
    rules, types, adjust, allow_copies, random_state
        As in `Generator`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(CTGAN(epochs=1).fit(simulate_cohort().clinical).sample(50))
    50
    """

    trains_network = True
    min_rows = 30
    scaling: ClassVar[Scaling] = "modes"

    epochs: int | None = None
    batch_size: int = 500
    preset: str = "default"

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Train the networks. Rows of a class are drawn under its condition, and kept if they have it."""
        if self.batch_size <= 0 or self.batch_size % _PAC or (self.epochs is not None and self.epochs < 1):
            raise InputError(f"CTGAN needs at least one epoch, and a batch size that is a multiple of {_PAC}.")
        codec = NetworkCodec(patients, self.scaling, rng, labels=True)
        gan = _networks(codec.layout, self.batch_size)
        # The conditions are the slots of the categorical columns; the classes are the last of them.
        codes = codec.codes[:, codec.layout.scalars :]
        counts = [np.bincount(column) for column in codes.T]
        chances = np.concatenate([np.log1p(count) / np.log1p(count).sum() for count in counts]) / len(counts)
        sizes = np.concatenate(counts)
        members = np.argsort(codes.T, axis=1, kind="stable").ravel()
        data = [codec.vectors, chances.cumsum()[:-1], sizes, sizes.cumsum() - sizes, members]
        weights = patients.networks.next(partial(self._train, gan, codec, data), rng)
        statistics = gan.generate(weights, rng.choice(len(chances), 4000, p=chances / chances.sum()), rng)[1]
        return partial(_draw, codec, self.batch_size, weights, [*map(np.asarray, statistics)])

    def _train(self, gan: "_Networks", codec: NetworkCodec, data: list[Any], rng: np.random.Generator) -> Weights:
        batches = max(len(codec.vectors) // self.batch_size, 1)
        steps = self.epochs * batches if self.epochs else min(_EPOCHS * batches, _MOST_STEPS)
        critic, generator = initial_weights(gan.critic, rng), initial_weights(gan.generator, rng)
        paper = self.preset == "paper"
        if not paper:
            generator[-1] = codec.marginal_output()
            generator[-2][_NOISE : _NOISE + gan.conditions, codec.layout.scalars :] = _log_lifts(codec, gan.conditions)
        rounds = train(
            [gan.critic_loss, gan.generator_loss],
            [critic, generator],
            data,
            steps=steps,
            every=_SNAPSHOT_EVERY,
            learning_rate=_RATES[self.preset],
            betas=(0.5, 0.9),
            weight_decay=1e-6,
            seed=int(rng.integers(2**31)),
        )
        snapshots = -(-steps // _SNAPSHOT_EVERY)
        first = snapshots - 1 if paper else snapshots // 2
        for number, (_, latest) in enumerate(track(rounds, "Training the GAN", snapshots)):
            share = 1 / max(number - first + 1, 1)
            generator = [mean + share * (new - mean) for mean, new in zip(generator, latest, strict=True)]
        return generator


def _draw(
    codec: NetworkCodec,
    batch: int,
    weights: Weights,
    statistics: Weights,
    rows: int,
    label: int,
    rng: np.random.Generator,
) -> np.ndarray:
    gan = _networks(codec.layout, batch)
    conditions = np.full(min(rows, _SAMPLING_BATCH), gan.conditions - codec.layout.blocks[-1] + label)
    drawn = codec.decode(gan.generate(weights, conditions, rng, statistics)[0], rng)
    return drawn[drawn[:, -1] == label, :-1]


def _log_lifts(codec: NetworkCodec, conditions: int) -> np.ndarray:
    """Return how much each condition changes the log frequency of each slot."""
    slots = codec.vectors[:, codec.layout.scalars :]
    given, overall = slots[:, -conditions:], slots.mean(axis=0)
    return np.log((given.T @ slots + overall) / (given.sum(axis=0)[:, None] + 1) / overall)


class CopulaGAN(CTGAN):
    """`CTGAN` on the normal scores of each number, which its empirical quantiles map back.

    Parameters
    ----------
    epochs, batch_size, preset, rules, types, adjust, allow_copies, random_state
        As in `CTGAN`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(CopulaGAN(epochs=1).fit(simulate_cohort().clinical).sample(50))
    50
    """

    scaling: ClassVar[Scaling] = "normal_modes"


class _Networks:
    """The generator and critic of one layout, with their losses. Weights are always passed in."""

    def __init__(self, layout: Layout, batch: int):
        keras, _ = backend()
        layers = keras.layers
        self.layout, self.batch = layout, batch
        self.conditions = sum(layout.blocks[layout.scalars :])
        hidden = source = keras.Input((_NOISE + self.conditions,))
        for _ in range(2):
            # Without momentum, one call leaves that batch's statistics, which sampling then uses.
            block = layers.BatchNormalization(momentum=0.0)(layers.Dense(_HIDDEN, use_bias=False)(hidden))
            hidden = layers.Concatenate()([hidden, layers.ReLU()(block)])
        self.generator = keras.Model(source, layers.Dense(layout.width)(hidden))
        self.unset = [variable.numpy() for variable in self.generator.non_trainable_variables]
        hidden = packed = keras.Input((_PAC * (layout.width + self.conditions),))
        masks = [keras.Input((_HIDDEN,)) for _ in range(2)]
        for mask in masks:
            hidden = layers.LeakyReLU(0.2)(layers.Dense(_HIDDEN)(hidden)) * mask
        self.critic = keras.Model([packed, *masks], layers.Dense(1)(hidden))

    def critic_loss(self, networks: list[list[Any]], data: tuple[Any, ...], _: Any, seed: Any) -> Any:
        """The Wasserstein loss with a gradient penalty, against real rows that meet the same conditions."""
        _, tf = backend()
        vectors, _, sizes, starts, members = data
        slots, condition, fake, _ = self._fake(networks[1], data, seed)
        pick = tf.random.stateless_uniform([self.batch], substream(seed, 3), 0, 2**40, tf.int64)
        rows = tf.gather(members, tf.gather(starts, slots) + pick % tf.gather(sizes, slots))
        real = tf.reshape(tf.concat([tf.gather(vectors, rows), condition], 1), [self.batch // _PAC, -1])
        fake = tf.stop_gradient(fake)
        between = real + tf.random.stateless_uniform([self.batch // _PAC, 1], substream(seed, 4)) * (fake - real)
        [slope] = tf.gradients(self._judge(networks[0], between, substream(seed, 5)), between)
        penalty = tf.reduce_mean(tf.square(tf.sqrt(tf.reduce_sum(tf.square(slope), 1) + 1e-12) - 1))
        on_fake, on_real = tf.split(self._judge(networks[0], tf.concat([fake, real], 0), substream(seed, 6)), 2)
        return tf.reduce_mean(on_fake - on_real) + _PENALTY * penalty

    def generator_loss(self, networks: list[list[Any]], data: tuple[Any, ...], _: Any, seed: Any) -> Any:
        """The critic's verdict, plus the cross-entropy of the condition."""
        _, tf = backend()
        _, condition, fake, chances = self._fake(networks[1], data, seed)
        obeyed = tf.reduce_sum(chances[:, -self.conditions :] * condition, 1)
        return -tf.reduce_mean(self._judge(networks[0], fake, substream(seed, 3))) - tf.reduce_mean(tf.math.log(obeyed))

    def generate(
        self, weights: Weights, conditions: np.ndarray, rng: np.random.Generator, statistics: Any = None
    ) -> tuple[np.ndarray, Any]:
        """Return scalars and Gumbel scores, and the normalisation statistics: those given, or else this batch's."""
        source = np.zeros((len(conditions), _NOISE + self.conditions), np.float32)
        source[:, :_NOISE] = rng.standard_normal((len(conditions), _NOISE), np.float32)
        source[np.arange(len(conditions)), _NOISE + conditions] = 1
        output, statistics = self.generator.stateless_call(
            weights, statistics or self.unset, source, training=statistics is None
        )
        scalars, logits = np.split(np.asarray(output), [self.layout.scalars], axis=1)
        return np.hstack([np.tanh(scalars), logits + rng.gumbel(size=logits.shape)]), statistics

    def _fake(self, weights: list[Any], data: tuple[Any, ...], seed: Any) -> tuple[Any, Any, Any, Any]:
        """Return a batch's conditions as numbers and one-hot, its packed rows, and the probabilities of its slots."""
        _, tf = backend()
        slots = tf.searchsorted(data[1], tf.random.stateless_uniform([self.batch], seed))
        condition = tf.one_hot(slots, self.conditions)
        source = tf.concat([tf.random.stateless_normal([self.batch, _NOISE], substream(seed, 1)), condition], 1)
        output, _ = self.generator.stateless_call(weights, self.unset, source, training=True)
        scalars, logits = tf.split(output, [self.layout.scalars, sum(self.layout.blocks)], 1)
        chances = self.layout.softmax(logits)
        # The Gumbel softmax, as a race of exponential clocks, needs no maximum within each block.
        clocks = -tf.math.log(tf.random.stateless_uniform(logits.shape, substream(seed, 2), 1e-7, 1 - 1e-6))
        relaxed = self.layout.normalise(tf.exp(tf.math.log(self.layout.normalise(chances / clocks)) / _TEMPERATURE))
        packed = tf.reshape(tf.concat([tf.tanh(scalars), relaxed, condition], 1), [self.batch // _PAC, -1])
        return slots, condition, packed, chances

    def _judge(self, weights: list[Any], packed: Any, seed: Any) -> Any:
        """Return the critic's scores, with half of its units dropped."""
        _, tf = backend()
        masks = 2 * tf.round(tf.random.stateless_uniform([2, packed.shape[0], _HIDDEN], seed))
        return self.critic.stateless_call(weights, [], [packed, *tf.unstack(masks)])[0]


_networks = lru_cache(maxsize=8)(_Networks)
