"""How each classifier is fitted. A trainer takes rows, labels, weights and a seed, and returns a predictor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from omics.classification import trees
from omics.classification.network import train_network
from omics.classification.predictors import log_odds
from omics.classification.splits import split_rows
from omics.core.extras import require
from omics.core.storage import State
from omics.errors import InputError

MAX_SVM_ROWS = 20_000
_ROWS_PER_TREE = _CURVATURE_ROWS = 20_000
_LARGE_MATRIX = 2_000_000


def _logistic(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, C: float = 1.0) -> State:
    return _ridge_path(X, y, weights)(C)


def _ridge_path(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Callable[[float], State]:
    """Return a function that fits logistic regression with an inverse penalty, starting from its last fit."""
    from sklearn.linear_model import LogisticRegression

    solver = "newton-cholesky" if X.shape[1] <= min(300, len(X)) else "lbfgs"
    model = LogisticRegression(solver=solver, max_iter=1000, warm_start=True)
    rows = X.astype(np.float32) if X.size > _LARGE_MATRIX else X  # Single precision halves the time.

    def fit(C: float) -> State:
        if not 0 < C < np.inf:
            raise InputError(f"C must be a positive number, not {C}.")
        model.fit(rows, y, C * weights)  # The same as setting the penalty, whose name differs between releases.
        return {"form": "linear", "coefficients": model.coef_[0].astype(float), "intercept": float(model.intercept_[0])}

    return fit


def _l2_logistic(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, C: float | None = None) -> State:
    """Ridge logistic regression whose penalty maximises the marginal likelihood, by MacKay's fixed point."""
    fit = _ridge_path(X, y, weights)
    if C is not None:
        return fit(C)
    step = -(-len(X) // _CURVATURE_ROWS)
    sample, centred = X[::step], X[::step] - X.mean(axis=0)
    penalty = max(1.0, float(np.vdot(centred, centred)) / len(sample))
    for _ in range(8):
        predictor = fit(1 / penalty)
        risk = expit(log_odds(predictor, sample))
        root = centred * np.sqrt(len(X) / len(sample) * weights[::step] * risk * (1 - risk))[:, None]
        spectrum = np.linalg.eigvalsh(root.T @ root if len(root) > X.shape[1] else root @ root.T).clip(0)
        freedom, size = (spectrum / (spectrum + penalty)).sum(), (predictor["coefficients"] ** 2).sum()
        previous, penalty = penalty, float(np.clip(freedom / max(size, 1e-12), 0.01, 1e4))
        if abs(np.log(penalty / previous)) < 0.15:
            break
    return predictor


def _decision_tree(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **settings: Any) -> State:
    from sklearn.tree import DecisionTreeClassifier

    settings = {"max_depth": 5, "min_samples_leaf": max(3, len(y) // 25)} | settings
    model = DecisionTreeClassifier(random_state=seed, **settings).fit(X, y, weights)
    return trees.ensemble([trees.from_sklearn(model)], None)


def _random_forest(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **settings: Any) -> State:
    from sklearn.ensemble import RandomForestClassifier

    leaf, rows = int(np.clip(np.sqrt(len(y)) / 4, 1, 25)), _ROWS_PER_TREE if len(y) > _ROWS_PER_TREE else None
    model = RandomForestClassifier(random_state=seed, **{"min_samples_leaf": leaf, "max_samples": rows} | settings)
    return trees.ensemble(map(trees.from_sklearn, model.fit(X, y, weights).estimators_), None)


def _boosting_settings(rows: int) -> dict[str, Any]:
    """Small tables are fitted slowly, with shallow trees, since boosting overfits them."""
    return {"n_estimators": 100, "max_depth": 2 if rows < 500 else 3, "learning_rate": 0.05 if rows < 5000 else 0.15}


def _gradient_boosting(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **settings: Any) -> State:
    from sklearn.ensemble import GradientBoostingClassifier

    sampling = {"max_features": "sqrt", "min_samples_leaf": 5, "subsample": min(0.7, _ROWS_PER_TREE / len(y))}
    model = GradientBoostingClassifier(random_state=seed, **_boosting_settings(len(y)) | sampling | settings)
    stages = map(trees.from_sklearn, model.fit(X, y, weights).estimators_[:, 0])
    steps = [stage._replace(value=model.learning_rate * stage.value) for stage in stages]
    return trees.ensemble(steps, float(logit(np.average(y, weights=weights))))


def _xgboost(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **settings: Any) -> State:
    share = float(np.average(y, weights=weights))
    settings = _boosting_settings(len(y)) | {"subsample": 0.7, "colsample_bytree": 0.7, "max_bin": 64} | settings
    model = require("xgboost", "classify").XGBClassifier(random_state=seed, n_jobs=1, base_score=share, **settings)
    model.fit(X.astype(np.float32), y, sample_weight=weights)
    return trees.ensemble(trees.from_xgboost(model.get_booster()), float(logit(share)))


def _lightgbm(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, **settings: Any) -> State:
    lightgbm = require("lightgbm", "classify")
    fixed = {"objective": "binary", "seed": seed, "num_threads": 1, "force_col_wise": True, "verbosity": -1}
    leaves = {"min_child_samples": int(np.clip(len(y) // 20, 2, 20)), "colsample_bytree": 0.7}
    settings = _boosting_settings(len(y)) | leaves | fixed | settings
    rounds = settings.pop("n_estimators")
    booster = lightgbm.train(settings, lightgbm.Dataset(X.astype(np.float32), y, weight=weights), rounds)
    return trees.ensemble(trees.from_lightgbm(booster), 0.0)


def _svm(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    seed: int,
    C: float = 1.0,
    width: float = 1.0,
    groups: np.ndarray | None = None,
) -> State:
    """Fit a radial-kernel machine, with Platt's probabilities from the margins of held-out rows."""
    from sklearn.svm import SVC

    check_svm_size(len(y))
    gamma = 1 / (width * max(float(X.var(axis=0).sum()), 1e-12))
    # Unweighted, the margin of an unbalanced outcome collapses onto the larger class and ranks nobody.
    balanced = weights * weights.sum() / (2 * np.bincount(y, weights))[y]

    def machine(rows: np.ndarray) -> State:
        model = SVC(C=C, gamma=gamma).fit(X[rows], y[rows], balanced[rows])
        fitted = {"rows": model.support_vectors_, "coefficients": model.dual_coef_[0], "intercept": model.intercept_[0]}
        return {"form": "kernel", "gamma": gamma, **fitted}

    predictor = machine(np.arange(len(y)))
    splits = split_rows(y, groups, 3, seed)
    margins = np.empty(len(y)) if len(splits) == 3 else log_odds(predictor, X)
    for train, test in splits:
        margins[test] = log_odds(machine(train), X[test])
    # A slope at or below zero is noise, and would turn the ranking over.
    slope = max(float(_logistic(margins[:, None], y, weights, seed, C=10.0)["coefficients"][0]), 0.05)
    shift = prevalence_shift(slope * margins, float(np.average(y, weights=weights)), weights)
    coefficients, intercept = slope * predictor["coefficients"], float(slope * predictor["intercept"] + shift)
    return predictor | {"coefficients": coefficients, "intercept": intercept}


def _knn(X: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, k: int | None = None) -> State:
    k = min(len(y), k or round(len(y) ** 0.5))
    return {"form": "neighbours", "rows": X.copy(), "labels": y, "weights": weights, "k": int(k)}


def check_svm_size(rows: int) -> None:
    """Refuse more rows than an SVM, whose cost grows with their square, fits in minutes."""
    if rows > MAX_SVM_ROWS:
        raise InputError(f"An SVM takes at most {MAX_SVM_ROWS:,} rows, and this has {rows:,}. Use another model.")


def prevalence_shift(scores: np.ndarray, prevalence: float, weights: np.ndarray | None = None) -> float:
    """Return what to add to these log-odds so that their mean probability is ``prevalence``."""
    from scipy.optimize import brentq

    reach = float(np.abs(scores).max()) + 40
    return float(brentq(lambda shift: np.average(expit(scores + shift), weights=weights) - prevalence, -reach, reach))


TRAINERS: dict[str, Callable[..., State]] = {
    "logistic": _logistic,
    "l2_logistic": _l2_logistic,
    "decision_tree": _decision_tree,
    "random_forest": _random_forest,
    "gradient_boosting": _gradient_boosting,
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
    "svm": _svm,
    "knn": _knn,
    "network": train_network,
}
