"""The paper's 500-100-500 autoencoder."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from omics.core.neural import Loss, Weights, backend, train
from omics.core.progress import track
from omics.subtyping.autoencoder import Encoders

LATENT = 100

_HIDDEN = (500, LATENT, 500)
_EPOCHS = 100
_PATIENCE = 5
_BATCH = 32
_DROPOUT = 0.5
_L1_WEIGHTS = 1e-3
_L2_ACTIVITY = 1e-4


def train_paper_network(values: np.ndarray, rng: np.random.Generator) -> Encoders:
    """Train on 80% of the rows, which lie between 0 and 1, until the loss on the rest has not fallen for 5 epochs."""
    held_out, training = np.split(rng.permutation(values.astype(np.float32)), [len(values) // 5])
    batches = math.ceil(len(training) / _BATCH)
    schedule = [np.resize(rng.permutation(len(training)), (batches, _BATCH)) for _ in range(_EPOCHS)]
    start = []
    for inputs, outputs in pairwise((values.shape[1], *_HIDDEN, values.shape[1])):
        limit = math.sqrt(6 / (inputs + outputs))
        start += [(2 * rng.random((inputs, outputs), np.float32) - 1) * limit, np.zeros(outputs)]
    # Starting at the features' means: otherwise early stopping often ends training before anything else is learnt.
    start[-1] = logit(training.mean(0).clip(0.001, 0.999))
    epochs = train(
        [_loss(values.shape[1])],
        [start],
        [training, np.concatenate(schedule)],
        steps=batches * _EPOCHS,
        every=batches,
        seed=int(rng.integers(2**31)),
        xla=values.shape[1] > 5000,
    )
    losses = []
    for [weights] in track(epochs, "Training the paper's network", _EPOCHS):
        losses.append(_held_out_loss(weights, held_out))
        if len(losses) - 1 - np.argmin(losses) >= _PATIENCE:
            break
    return _first_layers(weights, [True, True])


def _first_layers(weights: Weights, tanh: list[bool]) -> Encoders:
    kept = weights[: 2 * len(tanh)]
    return Encoders([kernel[None] for kernel in kept[::2]], [bias[None, None] for bias in kept[1::2]], tanh)


def _held_out_loss(weights: Weights, values: np.ndarray) -> float:
    logits = _first_layers(weights, [True, True, True, False])(values)
    penalty = _L1_WEIGHTS * sum(np.abs(kernel).sum() for kernel in weights[:-2:2])
    return float((np.logaddexp(0, logits) - logits * values).sum(dtype=float) / len(values) + penalty)


@lru_cache(maxsize=2)
def _loss(width: int) -> Loss:
    keras, tf = backend()
    layers = [keras.layers.Dense(units, "tanh", kernel_initializer="zeros") for units in _HIDDEN]
    layers.append(keras.layers.Dense(width, kernel_initializer="zeros"))
    keras.Sequential([keras.Input((width,)), *layers])

    def loss(networks: list[list[Any]], data: tuple[Any, ...], step: Any, seed: Any) -> Any:
        weights, batch = networks[0], tf.gather(data[0], data[1][step])
        values, penalty = batch, 0.0
        for depth, key in enumerate(tf.unstack(tf.random.split(seed, len(_HIDDEN)))):
            values, _ = layers[depth].stateless_call(weights[2 * depth : 2 * depth + 2], [], values)
            penalty += _L1_WEIGHTS * tf.reduce_sum(tf.abs(weights[2 * depth]))
            penalty += _L2_ACTIVITY * tf.reduce_sum(tf.square(values)) / _BATCH
            values = tf.nn.experimental.stateless_dropout(values, _DROPOUT, key)
        logits, _ = layers[-1].stateless_call(weights[-2:], [], values)
        # Summed over features. Keras's own loss is their mean, beside which the penalties drive every weight to zero.
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(batch, logits)) / _BATCH + penalty

    return loss
