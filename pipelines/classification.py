"""The ``classify`` analysis, and predictions from its saved model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from omics.classification.classifiers import CLASSIFIERS
from omics.classification.cohorts import TaskOptions, cohort_task
from omics.classification.model import TableModel
from omics.classification.odds import odds_ratios
from omics.classification.study import Study, run_study
from omics.classification.task import Task
from omics.classification.training import DEFAULT_MODELS, Recipe
from omics.clinical.covariates import covariate_table, readable_clinical
from omics.clinical.encoding.encoder import TableEncoder
from omics.clinical.tables import row_identifiers
from omics.clinical.values import spelt_alike
from omics.core.cohort import Cohort
from omics.core.outputs import output_file, output_folder, write_table
from omics.core.presets import check_preset
from omics.errors import InputError
from omics.stats.patients import characteristics
from pipelines.cohorts import load_rows
from pipelines.provenance import write_task_provenance

logger = logging.getLogger(__name__)
_PAPER_MODELS = ("logistic", "random_forest", "gradient_boosting", "network")


class TableOptions(TaskOptions, total=False):
    """The keyword arguments of `load_task`: those of `cohort_task`, and who is left out."""

    exclude: Path | None
    keep_flagged: bool


def load_task_cohort(path: str | Path, options: TableOptions) -> Cohort:
    """Read the cohort of a task, and take from the options those that say who is left out."""
    is_stated = any(map(options.get, ("time", "time_unit", "positive", "competing")))
    return load_rows(path, options.pop("exclude", None), options.pop("keep_flagged", False), outcomes=not is_stated)


def load_task(path: str | Path, outcome: str, **options: Unpack[TableOptions]) -> Task:
    """Read a table or a cohort as a task."""
    return cohort_task(load_task_cohort(path, options), outcome, **options)  # type: ignore[misc]


def classify(
    table: str | Path,
    outcome: str,
    out: str | Path,
    *,
    models: Sequence[str] | None = None,
    augment: str | None = None,
    augmentation: dict[str, Any] | None = None,
    test: str | Path | None = None,
    folds: int = 5,
    repeats: int | None = None,
    leave_one_out: bool = False,
    trials: int = 1,
    threshold: float = 0.5,
    specificity: float = 0.9,
    preset: str = "default",
    seed: int = 0,
    cores: int | None = None,
    **options: Unpack[TableOptions],
) -> Study:
    """Compare classifiers on a table or a cohort, and write their scores, a report and the best model.

    ``augment`` names a generator of `omics.synthesis`, and ``augmentation`` holds further arguments of its
    `make_sampler`. Further options are those of `load_task`.
    """
    from pipelines.report.classification import add_odds_ratios, add_study, add_task, subtitle
    from pipelines.report.document import Report

    check_preset(preset)
    names = model_names(models, _PAPER_MODELS if preset == "paper" else DEFAULT_MODELS)
    recipe = Recipe(names, trials=trials, unskew=preset != "paper", seed=seed)
    if augment not in (None, "none"):
        from omics.synthesis import make_sampler

        sampler = make_sampler(augment, seed=seed, preset=preset, **(augmentation or {}))
        recipe = replace(recipe, sampler=sampler, sampler_name=augment)
    elif augmentation:
        raise InputError(
            f"--{min(augmentation).replace('_', '-')} is a setting of --augment. Name a generator with that."
        )
    task = load_task(table, outcome, **options)
    held_out = (
        None if test is None else task.check_unseen(task.like(load_rows(test, outcomes=bool(task.endpoint))), test)
    )
    with output_folder(out, "classify") as folder:
        validation: dict[str, Any] = {"folds": folds, "repeats": repeats, "leave_one_out": leave_one_out}
        study = run_study(
            task, recipe, test=held_out, threshold=threshold, specificity=specificity, cores=cores, **validation
        )
        write_study(study, folder, {"preset": preset, "augment": augment, **(augmentation or {}), **validation})
        sides = pd.Categorical.from_codes(task.y.astype(int), ["without_outcome", "with_outcome"])
        baseline = characteristics(task.features.apply(spelt_alike), pd.Series(sides, task.features.index), tests=True)
        write_table(baseline, folder / "baseline.tsv")
        write_table(ratios := odds_ratios(task, [*study.importances["feature"]]), folder / "odds_ratios.tsv")
        report = Report("Classification", folder, subtitle(task, Path(table).name))
        add_study(report, study)
        add_odds_ratios(report, ratios)
        add_task(report, task, baseline)
        report.write()
    report.log_answers()
    return study


def model_names(models: Sequence[str] | None, default: Sequence[str]) -> Sequence[str]:
    """Return the classifiers that ``--models`` asks for."""
    names = [name.casefold().replace("-", "_") for name in models or default]
    return CLASSIFIERS if names == ["all"] else names


def write_study(study: Study, folder: Path, settings: dict[str, Any]) -> None:
    """Write a study's tables, its model, and its provenance with these further settings."""
    recipe = {name: getattr(study.recipe, name) for name in ("models", "trials", "seed")}
    write_task_provenance(folder, study.validation.task, recipe | {"threshold": study.model.threshold} | settings)
    tables: dict[str, list[pd.DataFrame]] = {"metrics": [], "comparisons": [], "predictions": [], "exclusions": []}
    for evaluation in study.evaluations:
        task = evaluation.task
        risks = {str(variant): values.mean(axis=0) for variant, values in evaluation.predictions.items()}
        predictions = pd.DataFrame({"patient": task.identifiers, "outcome": task.y, **risks})
        parts = (evaluation.metrics, evaluation.comparisons, predictions, task.exclusions)
        for collected, part in zip(tables.values(), parts, strict=True):
            collected.append(part.assign(evaluation=evaluation.name))
    for name, collected in tables.items():
        write_table(pd.concat([part for part in collected if len(part)] or collected[:1]), folder / f"{name}.tsv")
    dropped = pd.DataFrame(study.validation.task.dropped.items(), columns=["column", "reason"])
    write_table(dropped, folder / "dropped_columns.tsv")
    write_table(study.importances, folder / "importances.tsv")
    write_table(study.shap.rename(columns={"patient": "patient_column"}), folder / "shap.tsv", index=True)
    study.model.save(folder / "model")


def predict_table(model: str | Path, table: str | Path, out: str | Path) -> pd.DataFrame:
    """Apply a saved classifier to a table or a cohort, and write one row for each of its rows, in order."""
    predictions = predict_rows(TableModel.load(model), load_rows(table, keep_flagged=True))
    with output_file(out) as path:
        write_table(predictions, path)
    return predictions


def predict_rows(model: TableModel, cohort: Cohort) -> pd.DataFrame:
    """Return ``patient``, ``probability`` and ``prediction`` for each row, and warn of values new to the model."""
    features, notes = check_alike(cohort.clinical, model.details, cohort.name), list[str]()
    if model.covariates or model.subtyper is not None:
        features = readable_clinical(features, model.covariates, model.encoder, notes, strict=True)
        features = covariate_table(features, model.covariates)
    else:
        features = model.encoder.select(features, cohort.name)
        model.encoder.check_coding(features, cohort.name)
    for note in notes:
        logger.warning(note)
    probability = model.probability(features, cohort)
    warn_of_new_values(model.encoder, features, cohort.name)
    called = (probability >= model.threshold).astype(int)
    return pd.DataFrame({"patient": row_identifiers(cohort).array, "probability": probability, "prediction": called})


def warn_of_new_values(encoder: TableEncoder, features: pd.DataFrame, source: object) -> None:
    """Warn of each column in which many values are new categories or far-off numbers."""
    for name, share in encoder.unfamiliar(features).items():
        logger.warning(
            "%s: %.0f%% of '%s' is unlike the training data. Check its unit or spelling.", source, 100 * share, name
        )


def check_alike(table: pd.DataFrame, details: dict[str, Any], source: object) -> pd.DataFrame:
    """Return a table, unless one of its columns records that it was made otherwise than the training table."""
    for name, value in details.items():
        if value and name in table and (others := set(table[name].dropna()) - {value}):
            raise InputError(
                f"{source} has the {name} '{min(others)}', and the training table '{value}'. Make it alike."
            )
    return table
