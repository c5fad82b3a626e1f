"""Randomised search for hyperparameters, by cross-validation within the training rows."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from omics.classification.classifiers import Classifier
from omics.classification.splits import split_rows
from omics.classification.task import Task
from omics.stats.binary import auc


def _spaces() -> dict[str, dict[str, Any]]:
    from scipy.stats import loguniform, randint, uniform

    boosting = {"n_estimators": randint(50, 250), "max_depth": randint(1, 6), "learning_rate": loguniform(0.02, 0.2)}
    return {
        "decision_tree": {"max_depth": randint(2, 9), "min_samples_leaf": uniform(0.01, 0.1)},
        "random_forest": {"min_samples_leaf": randint(1, 12), "max_features": uniform(0.1, 0.5)},
        "gradient_boosting": boosting,
        "xgboost": boosting | {"min_child_weight": loguniform(0.5, 6), "subsample": uniform(0.5, 0.5)},
        "lightgbm": boosting,
        "svm": {"C": loguniform(0.1, 100), "width": loguniform(0.5, 30)},
        "knn": {"k": randint(3, 32)},
        "network": {"learning_rate": loguniform(3e-4, 1e-2)},
    }


def inner_splits(task: Task, folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return masks of training and held-out rows within a training set. Both classes are on both sides of each."""
    return split_rows(task.y, task.groups, folds, seed)


def search_settings(
    model: BaseEstimator, X: np.ndarray, task: Task, *, trials: int, folds: int, seed: int
) -> BaseEstimator:
    """Return a built-in classifier with the best, by AUC, of its default settings and ``trials - 1`` random ones."""
    from sklearn.model_selection import ParameterSampler

    space = _spaces().get(model.name) if isinstance(model, Classifier) else None
    if trials < 2 or not space or not (splits := inner_splits(task, folds, seed)):
        return model

    def score(one: Classifier) -> float:
        return sum(
            auc(task.y[test], one.fit(X[train], task.y[train]).decision_function(X[test])) for train, test in splits
        )

    tried = [model.settings, *ParameterSampler(space, trials - 1, random_state=seed)]
    return max((clone(model).set_params(settings=settings) for settings in tried), key=score)
