"""Everything that learns from data, fitted to one set of training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from omics.classification.classifiers import Classifier, check_name, class_log_odds, make_classifier
from omics.classification.cohorts import fit_subtyper, with_latent
from omics.classification.model import TableModel
from omics.classification.task import Task
from omics.classification.trainers import prevalence_shift
from omics.classification.tuning import inner_splits, search_settings
from omics.clinical.encoding.encoder import TableEncoder
from omics.stats.horizon import weighted_rows

BASELINE = "logistic"
DEFAULT_MODELS = (BASELINE, "l2_logistic", "random_forest", "gradient_boosting")
PLAIN, WEIGHTED = "none", "class_weights"


class Variant(NamedTuple):
    """A classifier, and how its training rows are rebalanced: "none", "class_weights" or a sampler's name."""

    model: str
    augmentation: str = PLAIN

    def __str__(self) -> str:
        return self.model if self.augmentation == PLAIN else f"{self.model}+{self.augmentation}"


@dataclass(frozen=True)
class Recipe:
    """What to fit.

    Attributes
    ----------
    models
        Names of classifiers, or any scikit-learn classifiers by name. Plain logistic regression is always added, as
        the baseline.
    sampler, sampler_name
        An imbalanced-learn sampler for raw rows. With one, each classifier is fitted three ways: to the real rows,
        with class weights, and to the sampler's rows.
    select
        ``select(X, task)`` returns the positions of the encoded columns to use.
    trials, inner_folds
        The number of hyperparameter settings to try, and of folds to judge them on.
    unskew, batch
        As in `TableEncoder`.
    """

    models: Sequence[str] | Mapping[str, BaseEstimator] = DEFAULT_MODELS
    sampler: Any = None
    sampler_name: str = "synthetic"
    select: Callable[[np.ndarray, Task], np.ndarray] | None = None
    trials: int = 1
    inner_folds: int = 3
    unskew: bool = True
    seed: int = 0
    batch: str | None = None

    def __post_init__(self) -> None:
        for name in () if isinstance(self.models, Mapping) else self.models:
            check_name(name)

    @property
    def estimators(self) -> dict[str, BaseEstimator]:
        """The unfitted classifiers by name, the baseline first."""
        given = self.models if isinstance(self.models, Mapping) else {}
        return {
            name: given[name] if name in given else make_classifier(name, seed=self.seed)
            for name in [BASELINE, *self.models]
        }

    @property
    def variants(self) -> list[Variant]:
        """Each classifier with each kind of training rows, the baseline first."""
        kinds = [PLAIN] if self.sampler is None else [PLAIN, WEIGHTED, self.sampler_name]
        return [Variant(name, kind) for name in self.estimators for kind in kinds]


def fit_models(task: Task, recipe: Recipe, variants: Sequence[Variant] | None = None) -> dict[Variant, TableModel]:
    """Fit the recipe's variants, or the given ones, to all rows of a task. They share one encoder and selection."""
    variants = variants or recipe.variants
    subtyper = fit_subtyper(task.cohort, task.everyone.index, recipe.seed)
    features = with_latent(task.all_features, task.cohort, subtyper)
    encoder = TableEncoder(unskew=recipe.unskew, batch=recipe.batch).fit(features)
    X = encoder.transform(features)
    task, selected = task.completed(recipe.seed, X), np.arange(X.shape[1])
    if recipe.select:
        selected = recipe.select(X, task)
        X = X[:, selected]
    search = {"trials": recipe.trials, "folds": recipe.inner_folds, "seed": recipe.seed}
    wanted = {variant.model for variant in variants}
    tuned = {name: search_settings(one, X, task, **search) for name, one in recipe.estimators.items() if name in wanted}

    def fit(kind: str, rows: Any) -> dict[Variant, BaseEstimator]:
        inputs, y, groups = X[rows], task.y[rows], None if task.groups is None else task.groups[rows]
        chances = None if task.chances is None else task.chances[rows]
        if kind not in (PLAIN, WEIGHTED):
            table, y = _augmented(recipe, features.iloc[rows], y)
            inputs, groups, chances = encoder.transform(table)[:, selected], None, None
        return {
            one: fit_classifier(tuned[one.model], inputs, y, chances, groups, kind == WEIGHTED)
            for one in variants
            if one.augmentation == kind
        }

    models = {}
    for kind in dict.fromkeys(variant.augmentation for variant in variants):
        classifiers = fit(kind, slice(None))
        shifts = dict.fromkeys(classifiers, 0.0)
        if kind != PLAIN:
            # A forest follows a new class ratio far less than a regression does, so the ratio cannot be undone by
            # formula. Each kind of model shows on real rows that it has not seen how far it must be moved back.
            splits = inner_splits(task, 4, recipe.seed)
            probes, held = (fit(kind, splits[0][0]), splits[0][1]) if splits else (classifiers, slice(None))
            shifts = {
                variant: prevalence_shift(class_log_odds(probe, X[held]), task.y.mean())
                for variant, probe in probes.items()
            }
        for variant, classifier in classifiers.items():
            fitted = (encoder, selected, classifier, shifts[variant], task.outcome)
            models[variant] = TableModel(*fitted, subtyper=subtyper, covariates=task.covariates)
    return {variant: models[variant] for variant in variants}


def fit_classifier(
    estimator: BaseEstimator,
    X: np.ndarray,
    y: np.ndarray,
    chances: np.ndarray | None,
    groups: np.ndarray | None,
    balanced: bool = False,
) -> BaseEstimator:
    """Fit a copy: to the chances of censored patients if it takes weights, and otherwise to their drawn outcomes."""
    weights = np.ones(len(y)) if balanced else None
    if chances is not None and has_fit_parameter(estimator, "sample_weight"):
        rows, y, weights = weighted_rows(chances)
        X, groups = X[rows], rows if groups is None else groups[rows]
    elif chances is not None:  # The censored come last, and some models break ties by position.
        rows = np.random.default_rng(0).permutation(len(y))
        X, y = X[rows], y[rows]
    if balanced:
        weights = weights / np.bincount(y, weights)[y] * len(y) / 2
    extra = {"groups": groups} if isinstance(estimator, Classifier) else {}
    return clone(estimator).fit(X, y, **extra, **({} if weights is None else {"sample_weight": weights}))


def _augmented(recipe: Recipe, features: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    table, labels = clone(recipe.sampler).fit_resample(features, y)
    return table, np.asarray(labels, dtype=int)
