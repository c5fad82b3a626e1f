"""Which columns a model relies on: SHAP values, and permutation importances on held-out patients."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import expit

from omics.classification.model import TableModel
from omics.classification.task import Task
from omics.classification.training import Variant
from omics.classification.validation import Fold
from omics.stats.delong import delong_test

_SHAP_PREDICTIONS = 150_000
_SHAP_CELLS = 100_000_000
_IMPORTANCE_ROWS = 15_000


def shap_values(model: TableModel, rows: np.ndarray, background: np.ndarray, *, seed: int = 0) -> pd.DataFrame:
    """Return each column's share of each encoded row's log-odds, and the ``base_value`` that the shares add to.

    A linear model's values are exact. For others, a row is reached from random background rows by changing one column
    at a time, in random orders and in their reverse; a row's values and base add up exactly to its log-odds.
    """
    codes, names = pd.factorize(model.sources)
    predictor = getattr(model.classifier, "predictor_", {})
    if predictor.get("form") == "linear":
        centre = background.mean(axis=0)
        shares = pd.DataFrame((rows - centre) * predictor["coefficients"]).T.groupby(codes).sum().T
        return shares.set_axis(names, axis=1).assign(base_value=model.log_odds(centre[None])[0])
    budget = min(_SHAP_PREDICTIONS, _SHAP_CELLS // (rows.shape[1] + len(predictor.get("rows", ()))))
    walks = int(np.clip(budget // (2 * len(rows) * len(names)), 2, 200))
    rng = np.random.default_rng(seed)
    values, base = np.zeros((len(rows), len(names))), np.zeros(len(rows))
    for _ in range(walks):
        start, order = background[rng.integers(len(background), size=len(rows))], rng.permutation(len(names))
        first = model.log_odds(start)
        base += first / walks
        for path in (order, order[::-1]):
            current, before = start.copy(), first
            for column in path:
                current[:, codes == column] = rows[:, codes == column]
                after = model.log_odds(current)
                values[:, column] += (after - before) / (2 * walks)
                before = after
    return pd.DataFrame(values, columns=names).assign(base_value=base)


def permutation_importances(
    task: Task, folds: Sequence[Fold], variant: Variant, columns: Sequence[str], *, seed: int = 0
) -> pd.DataFrame:
    """Return the held-out AUC that is lost when each column is shuffled, with DeLong's interval over patients."""
    rng = np.random.default_rng(seed)
    shuffles = int(np.clip(_IMPORTANCE_ROWS // len(task), 1, 5))
    intact, shuffled = np.empty(len(task)), np.empty((len(columns), shuffles, len(task)))
    used = np.zeros(len(task), dtype=bool)
    for label in (0, 1):  # An AUC does not depend on the sizes of the classes, so each is sampled on its own.
        used[rng.permutation(np.flatnonzero(task.y == label))[: _IMPORTANCE_ROWS // 2]] = True
    for fold in folds:
        model, test = fold.models[variant], fold.test[used[fold.test]]
        inputs, sources = model.encode(task.features.iloc[test], task.cohort), model.sources
        intact[test] = expit(model.log_odds(inputs))
        for name, result in zip(columns, shuffled, strict=True):
            own, copies = sources == name, np.tile(inputs, (shuffles, 1))
            copies[:, own] = np.vstack([rng.permutation(inputs[:, own]) for _ in range(shuffles)])
            result[:, test] = expit(model.log_odds(copies)).reshape(shuffles, -1)
    y, groups = task.y[used], None if task.groups is None else task.groups[used]
    tests = (delong_test(y, intact[used], one[:, used], groups=groups, weights=task.weights[used]) for one in shuffled)
    losses = pd.DataFrame(map(asdict, tests))
    losses = losses.drop(columns="p_value").set_axis(["auc_loss", "auc_loss_lower", "auc_loss_upper"], axis=1)
    losses.insert(0, "feature", list(columns))
    return losses.sort_values("auc_loss", ascending=False, kind="stable", ignore_index=True)
