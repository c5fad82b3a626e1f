"""K-means by R's ``stats::kmeans``, which the paper used."""

import numpy as np

from wrappers.r.session import r_call

_KMEANS = """function(points, k, starts, seed) {
  set.seed(seed)
  I(unname(kmeans(points, k, iter.max = 100, nstart = starts)$cluster) - 1L)
}"""


def kmeans(points: np.ndarray, k: int, *, starts: int = 60, seed: int = 0) -> np.ndarray:
    """Cluster points by the best of many Hartigan-Wong runs.

    Parameters
    ----------
    points, k, starts
        Points by features, and the numbers of groups and of runs.

    Returns
    -------
    numpy.ndarray
        Each point's group, from 0 to k - 1.

    Examples
    --------
    >>> sorted(np.bincount(kmeans(np.array([[0], [1], [2], [50]]), 2)).tolist())
    [1, 3]
    """
    return r_call(_KMEANS, np.asarray(points, dtype=float), k, starts, seed)
