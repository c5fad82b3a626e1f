"""A whole comparison of classifiers: validation, scores, the chosen model and its explanation."""

from dataclasses import asdict, dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from omics.classification.cohorts import with_latent
from omics.classification.explanation import permutation_importances, shap_values
from omics.classification.model import TableModel
from omics.classification.task import Task
from omics.classification.trainers import check_svm_size
from omics.classification.training import BASELINE, PLAIN, WEIGHTED, Recipe, Variant, fit_models
from omics.classification.validation import Fold, Validation, predict_all, validate_recipe
from omics.core.display import Displayed
from omics.errors import InputError
from omics.stats.binary import score_predictions
from omics.stats.delong import delong_test

_EXPLAINED_ROWS = 200
_RANKED_COLUMNS = 30
_SMALL_TABLE, _LARGE_TABLE = 500, 20_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Predictions for patients whom the models did not see, and their scores.

    Attributes
    ----------
    name
        "cross-validation" or "test".
    predictions
        Each variant's probabilities, shape (repeats, rows).
    metrics
        A row for each variant: the scores of `score_predictions`, and the paired ``auc_gain`` over logistic regression.
    comparisons
        DeLong's test of ``model`` against ``versus``: every pair of classifiers, and each kind of rebalancing.
    """

    name: str
    task: Task
    predictions: dict[Variant, np.ndarray]
    metrics: pd.DataFrame
    comparisons: pd.DataFrame

    def scores(self, variant: Variant) -> pd.Series:
        """Return one variant's row of ``metrics``."""
        return self.metrics.set_index("model").loc[str(variant)]

    def gain(self, variant: Variant, versus: Variant) -> pd.Series:
        """Return one row of ``comparisons``."""
        return self.comparisons.set_index(["model", "versus"]).loc[(str(variant), str(versus))]

    def helps(self, variant: Variant) -> bool:
        """Tell whether a sampler's variant clearly beats its classifier both on real rows and with class weights."""
        rivals = [Variant(variant.model, kind) for kind in (PLAIN, WEIGHTED)]
        return variant not in rivals and all(self.gain(variant, rival)["auc_gain_lower"] > 0 for rival in rivals)


@dataclass(frozen=True, eq=False)
class Study(Displayed):
    """The results of `run_study`.

    Attributes
    ----------
    evaluations
        Cross-validation, then the test table if there was one.
    best, model
        Of the recipe's models, the variant with the highest cross-validated AUC, and its fit to all training rows.
        A rebalanced variant competes only if it `Evaluation.helps`.
    folds
        Folds with their fitted models, ``best`` among them.
    shap, explained
        SHAP values of a sample of rows, and those rows' own values.
    """

    recipe: Recipe
    validation: Validation
    evaluations: list[Evaluation]
    best: Variant
    model: TableModel
    folds: list[Fold]
    importances: pd.DataFrame
    shap: pd.DataFrame
    explained: pd.DataFrame
    specificity: float


def run_study(
    task: Task,
    recipe: Recipe | None = None,
    *,
    test: Task | None = None,
    folds: int = 5,
    repeats: int | None = None,
    leave_one_out: bool = False,
    threshold: float = 0.5,
    specificity: float = 0.9,
    cores: int | None = None,
) -> Study:
    """Cross-validate a recipe, fit the best variant to all rows, and explain it.

    Parameters
    ----------
    task, recipe
        The rows, from `prepare_task`, and what to fit to them.
    test
        Other patients to score, from `Task.like`. They play no part in the choice.
    folds, repeats, leave_one_out
        Without ``repeats``, a small table is validated three times over, unless its recipe is a costly one.
    threshold, specificity
        As in `score_predictions`.

    Returns
    -------
    Study

    Examples
    --------
    >>> from omics.classification import Recipe, prepare_task
    >>> from omics.simulation import simulate_cohort
    >>> task = prepare_task(simulate_cohort().clinical, "sex", positive=["male"])
    >>> run_study(task, Recipe(["logistic"]), repeats=1).evaluations[0].metrics["model"].tolist()
    ['logistic']
    """
    recipe = recipe or Recipe()
    for name, share in {"threshold": threshold, "specificity": specificity}.items():
        if not 0 < share < 1:
            raise InputError(f"The {name} is {share:g}. Give a probability between 0 and 1.")
    if "svm" in recipe.models:
        check_svm_size(len(task) + 2 * len(task.censored or ()))
    is_costly = recipe.sampler is not None or recipe.trials > 1 or task.cohort is not None
    repeats = repeats or (3 if len(task) < _SMALL_TABLE and not is_costly else 1)
    validation = validate_recipe(task, recipe, folds=folds, repeats=repeats, leave_one_out=leave_one_out, cores=cores)
    evaluations = [evaluate("cross-validation", task, validation.predictions, threshold, recipe.seed, specificity)]
    best = _choose(evaluations[0], recipe)
    models = fit_models(task, recipe, [best] if test is None else None)
    if test is not None:
        predictions = {variant: values[None] for variant, values in predict_all(models, test).items()}
        evaluations.append(evaluate("test", test, predictions, threshold, recipe.seed, specificity))
    model = replace(models[best], threshold=threshold)
    kept = validation.folds or validate_recipe(task, recipe, variants=[best], cores=cores).folds
    shap, explained = _explain(model, task, recipe.seed)
    sizes = shap.drop(columns="base_value").abs().mean()
    ranked = list(sizes.nlargest(_RANKED_COLUMNS).index)
    importances = permutation_importances(task, kept, best, ranked, seed=recipe.seed)
    importances["mean_absolute_shap"] = importances["feature"].map(sizes)
    return Study(recipe, validation, evaluations, best, model, kept, importances, shap, explained, specificity)


def evaluate(
    name: str, task: Task, predictions: dict[Variant, np.ndarray], threshold: float, seed: int, specificity: float = 0.9
) -> Evaluation:
    """Score held-out predictions, and compare them in pairs."""
    named = {str(variant): values for variant, values in predictions.items()}
    metrics = score_task(task, named, threshold=threshold, seed=seed, specificity=specificity)
    baseline = Variant(BASELINE)
    pairs = [
        (later, earlier)
        for earlier, later in combinations(predictions, 2)
        if earlier == baseline or earlier.model == later.model or earlier.augmentation == later.augmentation == PLAIN
    ]
    rows = [
        (
            str(one),
            str(other),
            *asdict(
                delong_test(task.y, predictions[one], predictions[other], groups=task.groups, weights=task.weights)
            ).values(),
        )
        for one, other in (pairs if 0 < task.y.sum() < len(task) else [])
    ]
    gains = ["auc_gain", "auc_gain_lower", "auc_gain_upper", "p_value"]
    comparisons = pd.DataFrame(rows, columns=["model", "versus", *gains])
    over_baseline = comparisons[comparisons["versus"] == BASELINE].drop(columns="versus")
    return Evaluation(name, task, predictions, metrics.merge(over_baseline, how="left", on="model"), comparisons)


def score_task(
    task: Task, predictions: dict[str, np.ndarray], *, threshold: float, seed: int, specificity: float = 0.9
) -> pd.DataFrame:
    """Return `score_predictions` for a task's rows, with their numbers."""
    resamples = 2000 if len(task) < _LARGE_TABLE else 500
    scores = score_predictions(
        task.y,
        predictions,
        groups=task.groups,
        weights=task.weights,
        threshold=threshold,
        specificity=specificity,
        resamples=resamples,
        seed=seed,
    )
    scores.insert(1, "rows", len(task))
    scores.insert(2, "positives", int(task.y.sum()))
    return scores


def _choose(evaluation: Evaluation, recipe: Recipe) -> Variant:
    wanted = [one for one in evaluation.predictions if one.model in (recipe.models or [BASELINE])]
    eligible = [one for one in wanted if one.augmentation == PLAIN or evaluation.helps(one)]
    return max(eligible, key=lambda variant: evaluation.scores(variant)["auc"])


def _explain(model: TableModel, task: Task, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    order = np.random.default_rng(seed).permutation(len(task))[: 10 * _EXPLAINED_ROWS]
    order[:_EXPLAINED_ROWS].sort()
    sample = task.subset(order)
    features = with_latent(sample.features, task.cohort, model.subtyper)
    inputs = model.encoder.transform(features)[:, model.selected]
    index = pd.Index(sample.identifiers[:_EXPLAINED_ROWS], name="patient")
    shap = shap_values(model, inputs[:_EXPLAINED_ROWS], inputs, seed=seed)
    return shap.set_axis(index), features.iloc[:_EXPLAINED_ROWS].set_axis(index)
