"""Cross-validation: each row is predicted by models that never saw its patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from omics.classification.model import TableModel
from omics.classification.task import Task
from omics.classification.training import Recipe, Variant, fit_models
from omics.core.cross_validation import CrossValidation
from omics.core.display import Displayed
from omics.core.resampling import group_numbers
from omics.errors import InputError

_LEAST_KEPT_SHARE = 0.04  # Folds that test fewer of the rows are too many to keep their models.


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions of training and test rows, the test rows' probabilities, and the models that gave them."""

    train: np.ndarray
    test: np.ndarray
    predictions: dict[Variant, np.ndarray]
    models: dict[Variant, TableModel]


@dataclass(frozen=True, eq=False)
class Validation(Displayed):
    """Held-out predictions for a task.

    Attributes
    ----------
    predictions
        Each variant's probabilities, shape (repeats, rows).
    assignment
        The test fold of each row, shape (repeats, rows).
    folds
        The first repeat's folds, unless there are very many.
    """

    task: Task
    predictions: dict[Variant, np.ndarray]
    assignment: np.ndarray
    folds: list[Fold]


@dataclass(frozen=True, eq=False)
class ClassificationProblem:
    """A task for the cross-validation. Encoding, selection, search and sampling are redone in each fold."""

    task: Task
    recipe: Recipe
    variants: Sequence[Variant]
    leave_one_out: bool = False

    @property
    def strata(self) -> np.ndarray:
        """The classes."""
        return self.task.y

    @property
    def groups(self) -> np.ndarray | None:
        """The task's groups."""
        return self.task.groups

    def test(self, estimators: Mapping[str, BaseEstimator], is_test: np.ndarray) -> Fold:
        """Fit every variant without these rows, and predict them."""
        train = _evened(self.task, is_test, self.recipe.seed) if self.leave_one_out else np.flatnonzero(~is_test)
        if len(set(self.task.y[train])) < 2:
            raise InputError("One group holds every patient of a class, so no model can be tested on it. Regroup them.")
        models = fit_models(self.task.subset(train), replace(self.recipe, models=estimators), self.variants)
        predictions = predict_all(models, self.task.subset(is_test))
        return Fold(train, np.flatnonzero(is_test), predictions, models if is_test.mean() >= _LEAST_KEPT_SHARE else {})

    def evaluate(self, tests: Sequence[Fold], assignment: np.ndarray) -> Validation:
        """Put the folds' predictions in the order of the rows."""
        count = len(tests) // len(assignment)
        predictions = {variant: np.empty(assignment.shape) for variant in self.variants}
        for number, fold in enumerate(tests):
            for variant, probability in fold.predictions.items():
                predictions[variant][number // count, fold.test] = probability
        first = list(tests[:count])
        return Validation(self.task, predictions, assignment, first if all(fold.models for fold in first) else [])


def validate_recipe(
    task: Task,
    recipe: Recipe | None = None,
    *,
    folds: int = 5,
    repeats: int = 1,
    leave_one_out: bool = False,
    variants: Sequence[Variant] | None = None,
    cores: int | None = None,
) -> Validation:
    """Fit a recipe within stratified folds that keep each patient whole, or leaving out each patient in turn."""
    recipe = recipe or Recipe()
    problem = ClassificationProblem(task, recipe, variants or recipe.variants, leave_one_out)
    plan = CrossValidation(
        recipe.estimators, problem, folds=folds, repeats=repeats, leave_one_out=leave_one_out, seed=recipe.seed
    )
    # TensorFlow spreads its own work over the cores.
    return plan.run(1 if recipe.sampler is not None or task.cohort is not None or "network" in recipe.models else cores)


def predict_all(models: dict[Variant, TableModel], task: Task) -> dict[Variant, np.ndarray]:
    """Return the probabilities of models that `fit_models` fitted together, encoding the rows once."""
    inputs = next(iter(models.values())).encode(task.features, task.cohort)
    return {variant: expit(model.log_odds(inputs)) for variant, model in models.items()}


def _evened(task: Task, is_test: np.ndarray, seed: int) -> np.ndarray:
    """Return the other units' rows, less a few at random, so that every training set has the same class counts.

    Otherwise leaving out a case lowers the risk that the model learns, and the pooled AUC is biased downwards.
    """
    units = group_numbers(len(task), task.groups)
    unit = units[is_test][0]
    rng, train = np.random.default_rng([seed, unit]), units != unit
    counts = np.array([np.bincount(units, task.y == label) for label in (0, 1)], dtype=int)
    if (counts.max(axis=1) <= counts.sum(axis=1) / 5).all():
        for label, surplus in enumerate(counts.max(axis=1) - counts[:, unit]):
            train[rng.choice(np.flatnonzero(train & (task.y == label)), surplus, replace=False)] = False
    return np.flatnonzero(train)
