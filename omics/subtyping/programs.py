"""Programs: the independent components of the joint latent space, each of which a few features lead."""

import threading
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.linalg import qr
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from omics.subtyping.components import WIDTH, Inputs, layer_weights

MAX_PROGRAMS = 20

_WARNINGS = threading.Lock()  # Folds run in threads, and Python's warning filters are shared by all.


def find_programs(layers: Mapping[str, pd.DataFrame], inputs: Inputs, count: int) -> np.ndarray:
    """Return the weights, joint components by programs, that give scores of variance 1.

    The leading components are turned until their loadings on the features are independent. No seed is involved.
    Programs come in order of the variance that they explain, and a high score means high leading features.
    """
    spread = inputs.values.std(0)
    count = min(count, MAX_PROGRAMS, len(inputs.patients) // 3, int((spread > 1e-3).sum()))
    weights = np.zeros((WIDTH, count))
    if not count:
        return weights
    scores = pd.DataFrame(inputs.values[:, :count] / spread[:count], inputs.patients, dtype=np.float32)
    parts = []
    for name, weight in layer_weights(layers).items():
        values = layers[name].to_numpy()
        size = np.linalg.norm(values) * np.sqrt(len(values))
        parts.append(values.T @ scores.loc[layers[name].index].to_numpy() * (weight / size))
    loadings = np.vstack(parts, dtype=float)
    # A short panel has no background of features to centre on, and centring it would cost a dimension.
    white, mixing = qr(loadings - loadings.mean(0) * (len(loadings) > 2 * WIDTH), mode="economic")
    analysis = FastICA(whiten=False, fun="exp", w_init=np.eye(count))  # The contrast for very long tails.
    with _WARNINGS, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # It shows as instability.
        sources = analysis.fit_transform((white * np.sqrt(len(white))).astype(np.float32))
    weights[:count] = mixing.T @ analysis.components_.T / spread[:count, None]
    weights *= np.copysign(1, (sources**3).sum(0))
    sizes = (inputs.values @ weights).std(0)
    return (weights / sizes)[:, np.argsort(-sizes, kind="stable")]


def closest_programs(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Return, for each of our columns, the closest of theirs (``match``) and their absolute ``correlation``."""
    if theirs.empty:
        return pd.DataFrame({"match": None, "correlation": 0.0}, ours.columns)
    agreement = correlations(ours, theirs).abs()
    return pd.DataFrame({"match": agreement.idxmax(axis=1), "correlation": agreement.max(axis=1)})


def correlations(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Return the correlation of each column of one complete table with each of another, in the rows that both have."""
    tables = (table.to_numpy(float) for table in first.align(second, join="inner", axis=0))
    centred = (values - values.sum(0) / max(len(values), 1) for values in tables)
    left, right = (values / np.linalg.norm(values, axis=0).clip(1e-12) for values in centred)
    return pd.DataFrame(left.T @ right, first.columns, second.columns)
