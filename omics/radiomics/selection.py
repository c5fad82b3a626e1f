"""Choice of features: the LASSO, and removal of those that reveal how the scan was made."""

from dataclasses import dataclass, field
from threading import Lock

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.linear_model import LogisticRegression

from omics.classification.task import Task
from omics.classification.tuning import inner_splits
from omics.clinical.names import words
from omics.clinical.values import categories, parse_numbers, require_numbers
from omics.errors import InputError
from omics.stats.binary import auc

THICK_SLICE_MM = 3.0
_MIN_STRATUM = 10
_PENALTY_STEPS = np.geomspace(1.2, 40, 8)
# liblinear has one random generator for the whole process, so fits in parallel threads would not be repeatable.
_LIBLINEAR = Lock()


def strata(column: pd.Series) -> pd.Series:
    """Return a confounder as categories: thickness is split at 3 mm if it can be, and other numbers at their median."""
    is_thickness = "thick" in words(column.name) and column.astype(str).str.contains(r"\d").any()
    values = require_numbers(column) if is_thickness else parse_numbers(column)
    known = values[~np.isnan(values)]
    if len(known) < column.count() or len(np.unique(known)) <= (1 if is_thickness else 10):
        spellings = column.astype(object).groupby(categories(column), observed=True).transform("first")
        return spellings.map(str, na_action="ignore")
    if is_thickness and known.min() < THICK_SLICE_MM <= known.max():
        cut = THICK_SLICE_MM
    else:
        cut = max(float(np.median(known)), np.unique(known)[1])
    return pd.Series(np.where(values >= cut, f"≥ {cut:g}", f"< {cut:g}"), column.index).where(~np.isnan(values))


def confounding(X: np.ndarray, confounders: pd.DataFrame) -> np.ndarray:
    """Return each feature's highest AUC, in either direction, for one stratum of a confounder against the others."""
    highest = np.full(X.shape[1], 0.5)
    for _, column in confounders.items():
        groups = strata(column)
        for level, count in groups.value_counts().items():
            if min(count, others := groups.count() - count) >= _MIN_STRATUM:
                wins = mannwhitneyu(X[groups == level], X[groups.notna() & (groups != level)]).statistic
                highest = np.maximum(highest, 0.5 + np.abs(wins / (count * others) - 0.5))
    return highest


@dataclass(frozen=True, eq=False)
class FeatureSelector:
    """Selects features within a training set. Pass it to a `Recipe` as ``select``.

    Attributes
    ----------
    confounders
        Columns such as slice thickness, under the task's index. Only the training rows are looked at.
    max_auc
        A feature that predicts a confounder better than this is removed.
    lasso_first
        Run the LASSO before the removal, as the paper does. By default it comes after, so that a feature which is
        going to be removed cannot crowd out a sound one.
    """

    confounders: pd.DataFrame = field(default_factory=pd.DataFrame)
    max_auc: float = 0.8
    lasso_first: bool = False
    seed: int = 0

    def __call__(self, X: np.ndarray, task: Task) -> np.ndarray:
        """Return the positions of the columns of ``X`` to use."""
        sound = np.flatnonzero(confounding(X, self.confounders.reindex(task.features.index)) <= self.max_auc)
        if not len(sound):
            raise InputError(
                f"Every feature predicts {' or '.join(self.confounders)} with an AUC above {self.max_auc:g}. "
                "Resample the scans to one voxel size, or train within one kind of scan."
            )
        if self.lasso_first and len(chosen := np.intersect1d(lasso(X, task, self.seed), sound)):
            return chosen
        return sound[lasso(X[:, sound], task, self.seed)]


def lasso(X: np.ndarray, task: Task, seed: int = 0) -> np.ndarray:
    """Return the columns, at least one, that the LASSO keeps at the penalty with the best five-fold AUC."""
    pull = np.abs(X.T @ (task.y - task.y.mean()))

    def coefficients(rows: np.ndarray, step: float) -> np.ndarray:
        # At a step of 1, the penalty is just strong enough to keep every feature out. It is set through the
        # weights, as scikit-learn's name for it depends on the version.
        strength = step * len(X) / (max(pull.max(), 1e-12) * rows.sum())
        model = LogisticRegression(
            l1_ratio=1, solver="liblinear", intercept_scaling=10, tol=1e-3, max_iter=1000, random_state=seed
        )
        with _LIBLINEAR:
            return model.fit(X[rows], task.y[rows], sample_weight=np.full(rows.sum(), strength)).coef_[0]

    splits = inner_splits(task, 5, seed)
    scores = [
        sum(auc(task.y[test], X[test] @ coefficients(train, step)) for train, test in splits) for step in _PENALTY_STEPS
    ]
    kept = np.flatnonzero(coefficients(np.ones(len(X), dtype=bool), _PENALTY_STEPS[np.argmax(scores)]))
    return kept if len(kept) else pull.argmax(keepdims=True)
