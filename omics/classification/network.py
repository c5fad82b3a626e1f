"""The dense Keras network: two hidden layers, dropout, and early stopping on held-out rows."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from omics.classification.predictors import log_odds
from omics.classification.splits import split_rows
from omics.core.neural import Loss, backend, train
from omics.core.storage import State

_HIDDEN = (64, 32)
_BATCH = 64
_DROPOUT = 0.2
_CHECKS, _PATIENCE = 60, 8


def train_network(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    seed: int,
    learning_rate: float = 2e-3,
    groups: np.ndarray | None = None,
) -> State:
    """Return the weights that did best on a fifth of each class, which training does not see."""
    rng = np.random.default_rng(seed)
    fitted, held = next(iter(split_rows(y, groups, 5, seed)), (y >= 0, y >= 0))
    # Folds differ by a few columns. Padded to one width, they share one traced training loop.
    padded = np.pad(X, ((0, 0), (0, -X.shape[1] % 32)))
    start = []
    for inputs, outputs in pairwise((padded.shape[1], *_HIDDEN, 1)):
        start += [rng.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)]
    start[-1] += logit(np.average(y, weights=weights))
    every = max(10, len(y) // (4 * _BATCH))
    data = [padded[fitted], y[fitted].astype(float), weights[fitted]]
    settings: dict[str, Any] = {"learning_rate": learning_rate, "weight_decay": 1e-3, "seed": seed}
    history: list[tuple[float, State]] = []
    for [arrays] in train([_loss(padded.shape[1])], [start], data, steps=every * _CHECKS, every=every, **settings):
        layers = [[kernel.copy(), bias.copy()] for kernel, bias in zip(arrays[::2], arrays[1::2], strict=True)]
        layers[0][0] = layers[0][0][: X.shape[1]]
        predictor = {"form": "network", "layers": layers}
        margins = log_odds(predictor, X[held]) * (2 * y[held] - 1)
        history.append((float(weights[held] @ np.logaddexp(0, -margins)), predictor))
        best = int(np.argmin([loss for loss, _ in history]))
        if len(history) - best > _PATIENCE:
            break
    return history[best][1]


@cache
def _loss(width: int) -> Loss:
    keras, tf = backend()
    hidden = [keras.layers.Dense(units, activation="relu") for units in _HIDDEN]
    inputs = [keras.Input((size,)) for size in (width, *_HIDDEN)]
    activations = inputs[0]
    for layer, kept in zip(hidden, inputs[1:], strict=True):
        activations = layer(activations) * kept
    model = keras.Model(inputs, keras.layers.Dense(1)(activations))

    def loss(networks: list[list[Any]], data: tuple[Any, ...], step: Any, seed: Any) -> Any:
        seeds = tf.random.split(seed, 2)
        batch = tf.random.stateless_uniform([_BATCH], seeds[0], 0, tf.shape(data[0])[0], tf.int32)
        X, y, weights = (tf.gather(part, batch) for part in data)
        kept = tf.cast(tf.random.stateless_uniform([_BATCH, sum(_HIDDEN)], seeds[1]) > _DROPOUT, tf.float32)
        scores, _ = model.stateless_call(networks[0], [], [X, *tf.split(kept / (1 - _DROPOUT), _HIDDEN, axis=1)])
        return tf.reduce_mean(weights * tf.nn.sigmoid_cross_entropy_with_logits(y, scores[:, 0]))

    return loss
