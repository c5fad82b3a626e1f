from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.cluster import KMeans

from omics.subtyping.kmeans import NoSplitError, plain_split, smallest_allowed, split

CASES = {"seed": st.integers(0, 1000), "rows": st.integers(20, 80), "k": st.integers(2, 4)}


@given(**CASES)
def test_kmeans_matches_scikit_learn(seed, rows, k):
    points = np.random.default_rng(seed).normal(size=(rows, 3))
    found = plain_split(points, k)
    inertia = np.square(points - found.centres[found.labels]).sum()
    assert inertia <= 1.03 * KMeans(k, n_init=5, random_state=0).fit(points).inertia_


@given(**CASES)
def test_no_group_is_too_small_under_heavy_tails(seed, rows, k):
    points = np.random.default_rng(seed).standard_t(2, size=(rows, 2))
    with suppress(NoSplitError):
        assert np.bincount(split(points, k).labels, minlength=k).min() >= smallest_allowed(rows, k)


def test_identical_patients_have_no_split():
    with pytest.raises(NoSplitError, match="2 subtypes of at least 3"):
        split(np.ones((20, 2)), 2)
