import numpy as np
import pytest
from scipy.stats import rankdata

from omics.stats.ranks import doubled_ranks


@pytest.mark.parametrize("seed", range(5))
def test_ranks_with_ties_signs_and_gaps_are_scipys(seed):
    rng = np.random.default_rng(seed)
    cells = np.float32([0.0, -0.0, np.nan, np.inf, -np.inf, 1e-42, -1e-42, 3e38, -3e38, *rng.normal(size=20)])
    values = np.asarray(rng.choice(cells, (40, 5000 if seed else 7)), order="CF"[seed % 2])
    expected = rankdata(np.where(np.isfinite(values), values, np.nan), axis=1, nan_policy="omit")
    np.testing.assert_array_equal(doubled_ranks(values), np.nan_to_num(2 * expected - 2, nan=-1))
