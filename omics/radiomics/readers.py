"""A reader study: agreement between readers, and their comparison with a model on the same cases."""

from dataclasses import asdict, dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from omics.core.display import Displayed
from omics.core.resampling import bootstrap_weights, percentile_interval
from omics.errors import InputError
from omics.stats.binary import auc
from omics.stats.delong import placements

_RESAMPLES = 2000


@dataclass(frozen=True)
class ReaderComparison(Displayed):
    """A difference in mean AUC, with its 95% interval, degrees of freedom and two-sided p-value."""

    auc_gain: float
    auc_gain_lower: float
    auc_gain_upper: float
    df: float
    p_value: float


def weighted_kappa(
    first: ArrayLike, second: ArrayLike, *, power: int = 1, counts: ArrayLike | None = None
) -> np.ndarray:
    """Return Cohen's kappa of two readers' ratings, with linear (``power`` 1) or quadratic (2) weights.

    With ``counts`` of the cases, shape (resamples, cases), it is computed for each resample.
    """
    ratings = np.array([first, second], dtype=float)
    shares = np.ones(ratings.shape[1]) if counts is None else np.asarray(counts, dtype=float)
    shares = shares / shares.sum(axis=-1, keepdims=True)
    scale = np.unique(ratings)
    one, other = (shares @ (reader[:, None] == scale) for reader in ratings)
    by_chance = ((one @ np.abs(scale[:, None] - scale) ** power) * other).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return 1 - shares @ np.abs(ratings[0] - ratings[1]) ** power / by_chance


def agreement(ratings: pd.DataFrame, *, groups: ArrayLike | None = None, seed: int = 0) -> pd.DataFrame:
    """Return both weighted kappas, with bootstrap intervals, for each pair of readers (columns)."""
    counts = bootstrap_weights(len(ratings), _RESAMPLES, groups=groups, seed=seed)
    rows = []
    for pair in combinations(ratings, 2):
        first, second = (ratings[reader] for reader in pair)
        for weights, power in (("linear", 1), ("quadratic", 2)):
            interval = percentile_interval(weighted_kappa(first, second, power=power, counts=counts))
            rows.append((*pair, weights, float(weighted_kappa(first, second, power=power)), *interval))
    return pd.DataFrame(rows, columns=["reader", "versus", "weights", "kappa", "kappa_lower", "kappa_upper"])


def reader_scores(y: np.ndarray, ratings: pd.DataFrame, threshold: float | None = None) -> pd.DataFrame:
    """Score each reader's calls, with Wilson's continuity-corrected intervals.

    A rating of ``threshold`` or more is a call. By default that is 4 on a scale of 1 to 5, and otherwise the first
    rating above the middle of those in use.
    """
    scale, is_case, rows = np.unique(ratings), np.asarray(y, dtype=bool), []
    if threshold is None:
        is_five_point = len(scale) > 2 and np.isin(scale, range(1, 6)).all()
        threshold = 4 if is_five_point else min(scale[scale > (scale[0] + scale[-1]) / 2], default=np.inf)
    for reader, rating in ratings.items():
        is_called, row = rating.to_numpy() >= threshold, {"reader": reader, "threshold": threshold}
        among = {"sensitivity": is_case, "specificity": ~is_case, "ppv": is_called, "npv": ~is_called, "accuracy": ...}
        for name, subset in among.items():
            if len(right := (is_called == is_case)[subset]):
                low, high = stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilsoncc")
            else:
                low = high = np.nan
            row |= {name: right.mean() if len(right) else np.nan, f"{name}_lower": low, f"{name}_upper": high}
        rows.append(row | {"auc": auc(is_case, rating)})
    return pd.DataFrame(rows)


def compare_with_readers(
    y: ArrayLike, scores: ArrayLike, ratings: ArrayLike, *, groups: ArrayLike | None = None
) -> ReaderComparison:
    """Return a model's AUC less the readers' mean, by the Obuchowski-Rockette method with Hillis' degrees of freedom.

    Readers and cases are both random, and covariances come from the jackknife of cases, or of ``groups`` of them.

    Parameters
    ----------
    scores
        The model's, shape (cases,); or the same readers' under another modality, shape (readers, cases).
    ratings
        Shape (readers, cases). Higher means more likely diseased.
    """
    labels, ratings = np.asarray(y, dtype=bool), np.atleast_2d(np.asarray(ratings, dtype=float))
    readers = len(ratings)
    if readers < 2 or min(labels.sum(), (~labels).sum()) < 2:
        raise InputError("A reader study needs two or more readers who all rated two cases and two controls.")
    pairs = zip(np.broadcast_to(np.asarray(scores, dtype=float), ratings.shape), ratings, strict=True)
    gains = np.array([placements(labels, one) - placements(labels, other) for one, other in pairs])
    differences = gains[:, labels].mean(axis=1)
    # How far each reader's difference moves when a case is left out.
    moves = (differences[:, None] - gains) / (np.where(labels, labels.sum(), (~labels).sum()) - 1)
    if groups is not None:
        moves = pd.DataFrame(moves.T).groupby(np.asarray(groups)).sum().to_numpy().T
    covariance = (moves.shape[1] - 1) * moves @ moves.T / moves.shape[1]
    shared = max(covariance[~np.eye(readers, dtype=bool)].mean(), 0)
    between = max(differences.var(ddof=1), 1e-30)
    df = (readers - 1) * (1 + readers * shared / between) ** 2
    gain, error = float(differences.mean()), np.sqrt(between / readers + shared)
    margin = float(stats.t.ppf(0.975, df) * error)
    return ReaderComparison(gain, gain - margin, gain + margin, float(df), float(2 * stats.t.sf(abs(gain) / error, df)))


def reader_comparisons(
    y: np.ndarray, predictions: dict[str, np.ndarray], ratings: pd.DataFrame, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """Return `compare_with_readers` for each model, beside its AUC and the readers' mean."""
    readers_auc = auc(y, ratings.to_numpy().T)
    return pd.DataFrame(
        {"model": name, "auc": auc(y, scores), "readers_auc": readers_auc}
        | asdict(compare_with_readers(y, scores, ratings.T, groups=groups))
        for name, scores in predictions.items()
    )
