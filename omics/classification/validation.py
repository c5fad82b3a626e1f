"""Cross-validation: each row is predicted by models that never saw its patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from omics.classification.model import TableModel
from omics.classification.task import Task
from omics.classification.training import Recipe, Variant, fit_models
from omics.core.parallel import in_threads
from omics.core.resampling import assign_folds, group_numbers
from omics.errors import InputError

MAX_FITS = 1000
_MAX_KEPT_FOLDS = 20


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions of training and test rows, and the models fitted to the training rows."""

    train: np.ndarray
    test: np.ndarray
    models: dict[Variant, TableModel]


@dataclass(frozen=True, eq=False)
class Validation:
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


def cross_validate(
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
    variants = variants or recipe.variants
    assignment = _assign(task, folds, repeats, leave_one_out, recipe.seed)
    jobs = [(repeat, fold) for repeat, row in enumerate(assignment) for fold in np.unique(row)]
    predictions = {variant: np.empty(assignment.shape) for variant in variants}

    def run(repeat: int, fold: int) -> Fold | None:
        held = assignment[repeat] == fold
        train = _evened(task, assignment[0], fold, recipe.seed) if leave_one_out else np.flatnonzero(~held)
        if len(set(task.y[train])) < 2:
            raise InputError("One group holds every patient of a class, so no model can be tested on it. Regroup them.")
        models = fit_models(task.subset(train), recipe, variants)
        for variant, probability in predict_all(models, task.subset(held)).items():
            predictions[variant][repeat, held] = probability
        is_kept = repeat == 0 and assignment.max() < _MAX_KEPT_FOLDS
        return Fold(train, np.flatnonzero(held), models) if is_kept else None

    # TensorFlow spreads its own work over the cores.
    neural = recipe.sampler is not None or task.cohort is not None or "network" in recipe.models
    with threadpool_limits(1):
        first = run(*jobs[0])  # Alone, since importing a library from two threads at once can fail.
        others = in_threads(lambda job: run(*job), jobs[1:], 1 if neural else cores, "Cross-validation")
        kept = [fold for fold in chain([first], others) if fold]
    return Validation(task, predictions, assignment, kept)


def predict_all(models: dict[Variant, TableModel], task: Task) -> dict[Variant, np.ndarray]:
    """Return the probabilities of models that `fit_models` fitted together, encoding the rows once."""
    inputs = next(iter(models.values())).encode(task.features, task.cohort)
    return {variant: expit(model.log_odds(inputs)) for variant, model in models.items()}


def _assign(task: Task, folds: int, repeats: int, leave_one_out: bool, seed: int) -> np.ndarray:
    if not leave_one_out:
        if not 0 < folds * repeats <= MAX_FITS:
            raise InputError(
                f"Folds times repeats must be 2 to {MAX_FITS:,}, not {folds * repeats:,}. Lower --folds or --repeats."
            )
        return assign_folds(task.y, folds=folds, repeats=repeats, groups=task.groups, seed=seed)
    units = group_numbers(len(task), task.groups)
    if units.max() >= MAX_FITS:
        raise InputError(f"Leave-one-out takes at most {MAX_FITS:,} patients, not {units.max() + 1:,}. Use --folds.")
    return units[None]


def _evened(task: Task, units: np.ndarray, unit: int, seed: int) -> np.ndarray:
    """Return the other units' rows, less a few at random, so that every training set has the same class counts.

    Otherwise leaving out a case lowers the risk that the model learns, and the pooled AUC is biased downwards.
    """
    rng, train = np.random.default_rng([seed, unit]), units != unit
    counts = np.array([np.bincount(units, task.y == label) for label in (0, 1)], dtype=int)
    if (counts.max(axis=1) <= counts.sum(axis=1) / 5).all():
        for label, surplus in enumerate(counts.max(axis=1) - counts[:, unit]):
            train[rng.choice(np.flatnonzero(train & (task.y == label)), surplus, replace=False)] = False
    return np.flatnonzero(train)
