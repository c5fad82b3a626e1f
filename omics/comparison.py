"""Anyone's estimators in the library's folds, with its paired intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from omics.classification import Recipe, Task, prepare_task, study
from omics.classification.validation import validate_recipe
from omics.core.cohort import Cohort
from omics.core.cross_validation import CrossValidation
from omics.errors import InputError
from omics.survival.estimators.base import is_survival, split_outcome
from omics.survival.evaluation import Evaluation
from omics.survival.model import PrognosisModel
from omics.survival.models import BASELINE, DEFAULT, cox_models
from omics.survival.problem import SurvivalProblem


def cross_validate(
    estimators: Mapping[str, BaseEstimator],
    X: Any,
    y: ArrayLike | None = None,
    *,
    endpoint: str | None = None,
    horizon: float | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cores: int | None = None,
) -> Evaluation | study.Evaluation | dict[str, Evaluation]:
    """Score estimators on the same folds, each beside a baseline with the paired difference and its interval.

    Parameters
    ----------
    estimators
        Unfitted models by name: this library's, scikit-survival's, lifelines' fitters, or scikit-learn's classifiers,
        which for survival predict an event by the horizon.
    X, y
        A Cohort: estimators get each fold's covariates and omics components, ``integrated_cox`` is added, and the
        baseline is ``clinical_cox``. A matrix with times and events: the baseline is the first estimator. A Task, or
        a table with two classes: estimators get each fold's encoded columns, and the baseline is ``logistic``.
    endpoint, horizon
        A Cohort's endpoint, by default OS, and the day at which survival models are scored as classifiers.
    folds, repeats
        Of the cross-validation.

    Returns
    -------
    Evaluation
        Its ``metrics`` has a row for each model. Of a list of cohorts, each is left out in turn, and has its own.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> from omics.survival import CoxModel
    >>> cross_validate({"ridge": CoxModel(penalty=5)}, simulate_cohort()).metrics["model"].tolist()
    ['clinical_cox', 'integrated_cox', 'ridge']
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise InputError("Give the estimators by name, as in {'forest': RandomSurvivalForest()}.")
    is_several = isinstance(X, list | tuple) and len(X) > 1 and isinstance(X[0], Cohort)
    if (y is None) != (is_several or isinstance(X, Cohort | Task)):
        raise InputError("Give a Cohort or a Task alone, or else a table of predictors with its outcome `y`.")
    if isinstance(X, Cohort) or is_several:
        plan = PrognosisModel([endpoint] if endpoint else None).plan(X)
        plan.builder.subtyper, [first, *_] = None, plan.outcomes
        problem = SurvivalProblem(
            plan.cohorts, plan.builder.sort_once(plan.cohorts), {first: plan.outcomes[first]}, horizon, seed=seed
        )
        builtin = {name: model for name, model in cox_models().items() if name in (BASELINE, DEFAULT)}
        estimators = {**builtin, **estimators}
    elif y is not None and not isinstance(X, Task) and is_survival(y):
        rows = Cohort(pd.DataFrame(np.asarray(X, dtype=float)))
        outcome = pd.DataFrame(split_outcome(y, X)._asdict()).dropna(axis=1)
        problem = SurvivalProblem([rows], None, {"y": outcome}, horizon, baseline=next(iter(estimators)), seed=seed)
    else:
        task = X if isinstance(X, Task) else _task(X, y)
        validation = validate_recipe(task, Recipe(estimators, seed=seed), folds=folds, repeats=repeats, cores=cores)
        return study.evaluate("cross-validation", task, validation.predictions, 0.5, seed)
    folded = CrossValidation(estimators, problem, folds=folds, repeats=repeats, leave_one_out=is_several, seed=seed)
    [by_cohort] = folded.run(cores).values()
    return by_cohort if is_several else next(iter(by_cohort.values()))


def _task(X: ArrayLike, y: ArrayLike | None) -> Task:
    table = pd.DataFrame(X).rename(columns=str)
    labels = y.reindex(table.index) if isinstance(y, pd.Series) and isinstance(X, pd.DataFrame) else np.asarray(y)
    return prepare_task(table.assign(**{"(y)": labels}), "(y)", keep=list(table))
