import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics import InputError
from omics.synthesis.gower import Gower, distances, gower_distances, nearest, nearest_others


def test_ranges_come_from_the_reference_and_gaps_are_skipped():
    reference = pd.DataFrame({"age": [40, 60, np.nan], "sex": ["f", "m", None], "same": 1})
    table = pd.DataFrame({"sex": ["f", "new", None], "age": [45, 100, np.nan], "same": [1, np.nan, np.nan]})
    expected = [[0.25 / 3, 1.75 / 3, 0], [1, 1, 1], [1, 1, 1]]
    assert gower_distances(table, reference) == pytest.approx(np.array(expected))


@given(st.integers(0, 999), st.sampled_from([1, 7, 512, 1100]), st.sampled_from([0, 0.3]), st.integers(1, 40))
def test_tiles_equal_the_formula(seed, rows, gaps, count):
    rng = np.random.default_rng(seed)
    queries, points = ((rng.integers(0, 12, (size, 4)) / 8).astype(np.float32) for size in (9, rows))
    for matrix in (queries, points):
        matrix[rng.random(matrix.shape) < gaps] = np.nan
    weights = rng.integers(1, 4, 4)
    differences = np.minimum(np.abs(queries[:, None] - points), 1)
    shared = (~np.isnan(differences) * weights).sum(axis=2)
    expected = np.where(shared, np.nansum(differences * weights, axis=2) / np.maximum(shared, 1), 1)
    block = distances(queries, points, weights)
    assert np.allclose(block, expected, atol=1e-6)
    positions, lengths = nearest(queries, points, count, weights)
    assert np.array_equal(positions, np.argsort(block, axis=1, kind="stable")[:, :count])
    assert np.array_equal(lengths, np.sort(block, axis=1)[:, :count])


def test_windows_limit_the_search():
    points = np.random.default_rng(0).random((3000, 3), np.float32)
    among, windows = np.arange(3000)[::-2].copy(), np.array([[0, 40], [500, 1100], [1490, 1500]])
    positions, _ = nearest(points[:3], points, 5, among=among, windows=windows)
    for query, (start, stop) in enumerate(windows):
        allowed = among[start:stop]
        assert np.array_equal(positions[query], allowed[distances(points[[query]], points[allowed])[0].argsort()[:5]])


def test_no_one_is_their_own_neighbour_even_among_identical_patients():
    positions, lengths = nearest_others(np.zeros((20, 2), np.float32), 5)
    assert positions.shape == (20, 5)
    assert (positions != np.arange(20)[:, None]).all()
    assert not lengths.any()


def test_equals_the_gower_package(shared):
    """Recorded from gower 0.1.2."""
    matrix = gower_distances(pd.read_csv(shared / "tabular" / "seer_breast_teng2019.csv").head(300))
    assert matrix[0, 1:5] == pytest.approx([0.37967521, 0.45445311, 0.06643378, 0.20989047], abs=1e-6)
    assert (matrix.mean(dtype=float), matrix.max()) == pytest.approx((0.34636122, 0.8949961), abs=1e-6)


@given(st.integers(0, 999), st.integers(1, 70), st.sampled_from([0, 0.4]))
def test_looked_up_distances_equal_the_tiles(seed, rows, gaps):
    rng = np.random.default_rng(seed)
    table, reference = (
        pd.DataFrame({"a": rng.normal(size=size), "b": rng.choice(list("xyz"), size)}).mask(
            rng.random((size, 2)) < gaps
        )
        for size in (rows, 9)
    )
    gower, weights = Gower.fit(reference), rng.integers(3, size=2)
    expected = distances(gower.transform(table), gower.transform(reference), weights)
    assert np.allclose(gower_distances(table, reference, weights=weights), expected, atol=1e-6)


def test_a_matrix_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="Compare fewer rows"):
        gower_distances(pd.DataFrame({"a": np.zeros(60_000)}))
