"""Keras and TensorFlow, loaded on first use, and the compiled loop that trains every network of the library."""

import gc
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import distributions
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_info

Weights = list[np.ndarray]
"""The arrays of one network, as ``keras.Model.get_weights`` returns them."""

Loss = Callable[[list[list[Any]], tuple[Any, ...], Any, Any], Any]
"""``loss(networks, data, step, seed)``: a scalar tensor from the weights of every network, the data, the number of
the step, and a pair of integers for ``tf.random.stateless_*`` that is new for every step and every loss. A Keras
model takes part through ``model.stateless_call(networks[0], [], inputs)``."""


@cache
def backend() -> tuple[Any, Any]:
    """Return the modules ``keras`` and ``tensorflow``, quiet and set to give the same result on every run.

    TensorFlow's threads cannot change once it runs. It gets as many as BLAS has at that time.
    """
    from unittest.mock import patch

    # Both read these while they load, and have no other way to be told.
    settings = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", **os.environ, "KERAS_BACKEND": "tensorflow"}
    threads = min((pool["num_threads"] for pool in threadpool_info()), default=0)
    was_collecting = gc.isenabled()
    gc.disable()  # Searching the new objects for garbage would take a quarter of the import's time.
    try:
        with patch.dict(os.environ, settings):
            import keras
            import tensorflow
    finally:
        if was_collecting:
            gc.enable()
    with suppress(RuntimeError):  # The user's own code has started it.
        tensorflow.config.threading.set_intra_op_parallelism_threads(threads)
        tensorflow.config.threading.set_inter_op_parallelism_threads(threads)
    tensorflow.config.experimental.enable_op_determinism()
    return keras, tensorflow


def trains_like_a_new_process() -> bool:
    """Tell whether a child would train the same networks: TensorFlow has no threads yet, and no GPU to share."""
    return "tensorflow" not in sys.modules and next(iter(distributions(name="tensorflow")), None) is None


def train(
    losses: Sequence[Loss],
    networks: Sequence[Weights],
    data: Sequence[ArrayLike],
    *,
    steps: int,
    every: int | None = None,
    learning_rate: ArrayLike = 1e-3,
    betas: tuple[float, float] = (0.9, 0.999),
    weight_decay: float = 0.0,
    seed: int = 0,
    xla: bool = False,
) -> Iterator[list[Weights]]:
    """Train networks with Adam in one TensorFlow loop, yielding their weights at intervals and at the end.

    The loop is traced once for each combination of loss functions, shapes of weights, and shapes of data past their
    first axis. Reuse the same function objects, and a refit on other rows starts at once.

    Parameters
    ----------
    losses, networks
        Each step minimises ``losses[i]`` over the initial weights ``networks[i]``, one network after the other.
    data
        Arrays or scalars for the losses, which draw their own batches. Floating-point values become float32.
    steps, every
        The number of updates, and the number between yields. To stop early, leave the iteration.
    learning_rate
        One rate, or one for each step.
    betas, weight_decay
        Adam's decay rates, and the multiple of the weights that is added to their gradient.
    seed
        Determines the seeds that the losses receive.
    xla
        Compile to machine code. Steps are quicker, but every new shape of the data costs about a second.

    Examples
    --------
    >>> [[weights]] = train([loss], [model.get_weights()], [features], steps=500)  # doctest: +SKIP
    """
    _, tf = backend()
    shapes = tuple(tuple(np.shape(array) for array in network) for network in networks)
    tensors = tuple(
        tf.constant(array, tf.float32 if array.dtype.kind == "f" else None) for array in map(np.asarray, data)
    )
    specs = tuple(tf.TensorSpec([None, *item.shape[1:]] if item.shape.rank else [], item.dtype) for item in tensors)
    flat = [np.concatenate([np.ravel(array) for array in network], dtype=np.float32) for network in networks]
    # One vector a network, with Adam's two moments, makes an update a single operation.
    slots = [
        [tf.Variable(start) for start in (vector, np.zeros_like(vector), np.zeros_like(vector))] for vector in flat
    ]
    advance = _loop(tuple(losses), shapes, specs, betas, weight_decay, xla)(slots)
    rates = tf.constant(np.broadcast_to(np.asarray(learning_rate), steps), tf.float32)
    for first in range(0, steps, every or steps):
        last = min(first + (every or steps), steps)
        advance(slots, tensors, rates, tf.constant(first), tf.constant(last), tf.constant(seed, tf.int64))
        yield [_unpack(slot[0].numpy(), shape) for slot, shape in zip(slots, shapes, strict=True)]


def _unpack(vector: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> Weights:
    parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


@lru_cache(maxsize=32)
def _loop(
    losses: tuple[Loss, ...],
    shapes: tuple[tuple[tuple[int, ...], ...], ...],
    specs: tuple[Any, ...],
    betas: tuple[float, float],
    weight_decay: float,
    xla: bool,
) -> Callable[[Any], Any]:
    _, tf = backend()

    def unpack(vector: Any, network: Sequence[tuple[int, ...]]) -> list[Any]:
        parts = tf.split(vector, [math.prod(shape) for shape in network])
        return [tf.reshape(part, shape) for part, shape in zip(parts, network, strict=True)]

    @tf.function(autograph=False, jit_compile=xla)
    def advance(slots: Any, data: Any, rates: Any, first: Any, last: Any, seed: Any) -> None:
        def update(step: Any) -> tuple[Any]:
            powers = [beta ** tf.cast(step + 1, tf.float32) for beta in betas]
            for turn, loss in enumerate(losses):
                vectors = [slot[0].read_value() for slot in slots]
                key = tf.stack([seed, tf.cast(step, tf.int64) * len(losses) + turn])
                value = loss([unpack(*pair) for pair in zip(vectors, shapes, strict=True)], data, step, key)
                [gradient] = tf.gradients(value, vectors[turn])
                if weight_decay:
                    gradient += weight_decay * vectors[turn]
                weights, mean, square = (variable.handle for variable in slots[turn])
                tf.raw_ops.ResourceApplyAdam(
                    var=weights,
                    m=mean,
                    v=square,
                    beta1_power=powers[0],
                    beta2_power=powers[1],
                    lr=rates[step],
                    beta1=betas[0],
                    beta2=betas[1],
                    epsilon=1e-7,
                    grad=gradient,
                )
            return (step + 1,)

        tf.while_loop(lambda step: step < last, update, (first,), parallel_iterations=1)

    counters = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int64)
    return lambda slots: advance.get_concrete_function(slots, specs, tf.TensorSpec([None], tf.float32), *counters)
