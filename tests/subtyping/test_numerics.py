"""The subtyper's own loops, against the libraries that do the same more slowly."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from omics.core.neural import backend
from omics.subtyping import autoencoder, components
from omics.subtyping.kmeans import Split, refine, silhouettes


@pytest.mark.parametrize("views", [1, 2])
def test_the_ensemble_learns_the_weights_that_keras_does(views):
    keras, tf = backend()
    rng, sizes = np.random.default_rng(views), [*pairwise(autoencoder._SIZES)]
    batch = rng.normal(size=(views, 40, 4)) @ rng.normal(size=(4, 24)) / 8
    start = [rng.normal(0, 0.1, (2, *shape)) for shape in sizes]
    ours = autoencoder.descend(start, [batch])

    kinds = ["tanh", None, "tanh", None]
    layers = [keras.layers.Dense(units, kind) for (_, units), kind in zip(sizes, kinds, strict=True)]
    model = keras.Sequential([keras.Input((24,)), *layers])
    model.set_weights([array for kernel in start for array in (kernel[1], np.zeros(kernel.shape[2]))])
    optimizer, rows = keras.optimizers.Adam(beta_2=0.99), tf.constant(np.vstack(batch), tf.float32)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            codes = layers[1](layers[0](rows))
            error = tf.nn.l2_loss(model(rows) - tf.tile(rows[:40], [views, 1]))
            loss = (error + 2 * tf.nn.l2_loss(codes[:40] - codes[-40:])) / (40 * views)
            loss += 0.003 * tf.add_n([tf.nn.l2_loss(weights) for weights in model.trainable_weights])
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    for rate in autoencoder._RATES:
        optimizer.learning_rate = rate
        step()
    for own, layer in zip(ours, layers, strict=True):
        np.testing.assert_allclose(own[1], np.vstack(layer.get_weights()), atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_lloyds_algorithm_ends_where_scikit_learns_does(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(200, 5)), rng.integers(0, 2, (3, 200))
    starts = points[rng.choice(200, (3, 4), replace=False)] / 2
    for found, start, own in zip(refine(points, starts, weights), starts, weights, strict=True):
        expected = KMeans(4, init=start, tol=0).fit(points[own > 0]).cluster_centers_
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_silhouettes_are_those_of_the_core():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 3))
    splits = [
        Split(np.zeros((k, 3)), points[:, 0].argsort().argsort() * k // 500, rng.random(500) < 0.9) for k in (2, 5)
    ]
    expected = [silhouette_score(points[one.core], one.labels[one.core]) for one in splits]
    np.testing.assert_allclose(silhouettes(points, splits), expected, atol=1e-7)


def test_a_large_layers_leading_axes_are_the_exact_ones():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(800, 200)) / np.arange(1, 201) ** 0.5) @ rng.normal(size=(200, 900))
    sizes, loadings = components._principal_axes(values.astype(np.float32))
    _, exact, axes = np.linalg.svd(values, full_matrices=False)
    np.testing.assert_allclose(sizes, exact[:24] ** 2, rtol=1e-3)
    assert np.abs(axes[:24] @ loadings).diagonal().min() > 0.999
