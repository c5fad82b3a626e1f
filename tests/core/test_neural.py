import numpy as np
import pytest

from omics.core.neural import backend, train

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3)).astype(np.float32)
Y = X @ np.float32([[1], [-2], [3]])
START = [np.zeros((3, 1)), np.zeros(1)]


def squared_error(networks, data, step, seed):
    _, tf = backend()
    kernel, bias = networks[0]
    return tf.reduce_mean((data[0] @ kernel + bias - data[1]) ** 2)


@pytest.mark.parametrize("xla", [False, True])
def test_updates_equal_those_of_keras(xla):
    keras, _ = backend()
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    for _ in range(20):
        model.train_on_batch(X, Y)
    [[weights]] = train([squared_error], [START], [X, Y], steps=20, learning_rate=0.1, xla=xla)
    for ours, theirs in zip(weights, model.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_pauses_do_not_change_the_result():
    [[whole]] = train([squared_error], [START], [X, Y], steps=10)
    stages = list(train([squared_error], [START], [X, Y], steps=10, every=4))
    assert len(stages) == 3
    assert not np.array_equal(stages[0][0][0], whole[0])
    np.testing.assert_array_equal(stages[-1][0][0], whole[0])


def test_other_rows_and_seeds_need_no_new_trace():
    traces = []

    def noisy(networks, data, step, seed):
        _, tf = backend()
        traces.append(step)
        return squared_error(networks, (data[0], data[1] + tf.random.stateless_normal([], seed)), step, seed)

    def fit(rows, seed):
        [[weights]] = train([noisy], [START], [X[:rows], Y[:rows]], steps=rows, seed=seed)
        return weights[1]

    assert fit(40, 0) == fit(40, 0) != fit(40, 1)
    fit(25, 0)
    assert len(traces) == 1


def test_each_loss_moves_its_own_network():
    def leader(networks, data, step, seed):
        return (networks[0][0] - data[0]) ** 2

    def follower(networks, data, step, seed):
        return (networks[1][0] + networks[0][0]) ** 2

    [[first, second]] = train(
        [leader, follower], [[np.zeros(())], [np.zeros(())]], [2.0], steps=400, learning_rate=0.05
    )
    assert [first[0], second[0]] == pytest.approx([2, -2], abs=1e-3)
