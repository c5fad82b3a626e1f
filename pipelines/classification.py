"""The ``classify`` analysis, and predictions from its saved model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from omics.classification.baseline import baseline_table
from omics.classification.classifiers import CLASSIFIERS
from omics.classification.cohorts import cohort_features, cohort_like, cohort_task
from omics.classification.model import TableModel
from omics.classification.study import Study, run_study
from omics.classification.task import Task, prepare_task
from omics.classification.training import DEFAULT_MODELS, Recipe
from omics.clinical.encoder import TableEncoder
from omics.clinical.screening import row_identifiers
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.core.outputs import output_folder, write_table
from omics.core.presets import check_preset
from omics.errors import InputError
from pipelines.cohorts import load_cohort, load_table
from pipelines.provenance import write_task_provenance

logger = logging.getLogger(__name__)
_PAPER_MODELS = ("logistic", "random_forest", "gradient_boosting", "network")
_COHORT_SUFFIXES = (".h5mu", ".yaml", ".yml")


def load_task(
    path: str | Path,
    outcome: str,
    *,
    covariates: Sequence[str] | None = None,
    exclude: Path | None = None,
    keep_flagged: bool = False,
    **options: Any,
) -> Task:
    """Read a table or a cohort as a task. The options are those of `omics.classification.prepare_task`."""
    if is_cohort(path):
        return cohort_task(load_cohort(path, exclude, keep_flagged), outcome, covariates=covariates, **options)
    if covariates or exclude:
        raise InputError(f"--covariates and --exclude are for a cohort, and {path} is a table. See --drop.")
    return prepare_task(load_table(path), outcome, source=path, **options)


def load_test(task: Task, path: str | Path, group: str | None = None) -> Task:
    """Read a second table or cohort in the way of a task. Its patients must be other ones."""
    if task.cohort is not None:
        test = cohort_like(task, load_cohort(path))
    else:
        table = load_table(path)
        test = task.like(table, group=group and find_column(table, group), source=path)
    return task.check_unseen(test, path)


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
    preset: str = "default",
    seed: int = 0,
    cores: int | None = None,
    **options: Any,
) -> Study:
    """Compare classifiers on a table or a cohort, and write their scores, a report and the best model.

    ``augment`` names a generator of `omics.synthesis`, and ``augmentation`` holds further arguments of its
    `make_sampler`. Further options are those of `load_task`.
    """
    from pipelines.report.classification import add_study, add_task, subtitle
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
    held_out = None if test is None else load_test(task, test, options.get("group"))
    with output_folder(out, "classify") as folder:
        validation: dict[str, Any] = {"folds": folds, "repeats": repeats, "leave_one_out": leave_one_out}
        study = run_study(task, recipe, test=held_out, threshold=threshold, cores=cores, **validation)
        write_study(study, folder, {"preset": preset, "augment": augment, **(augmentation or {}), **validation})
        baseline = baseline_table(task.features, task.y)
        write_table(baseline, folder / "baseline.tsv")
        report = Report("Classification", folder, subtitle(task, Path(table).name))
        add_study(report, study)
        add_task(report, task, baseline)
        report.write()
    for question, answer in report.answers:
        logger.info("%s %s", question, answer)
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
    fitted = TableModel.load(model)
    if fitted.covariates or fitted.subtyper is not None:
        cohort = load_cohort(table, keep_flagged=True)
        rows = cohort_features(cohort, fitted.covariates).assign(patient=cohort.patients)
        predictions = predict_rows(fitted, rows, table, cohort)
    else:
        predictions = predict_rows(fitted, load_table(table), table)
    write_table(predictions, out)
    return predictions


def predict_rows(model: TableModel, table: pd.DataFrame, source: object, cohort: Cohort | None = None) -> pd.DataFrame:
    """Return ``patient``, ``probability`` and ``prediction`` for each row, and warn of values new to the model."""
    check_alike(table, model.details, source)
    features = table if model.subtyper is not None else model.encoder.select(table, source)
    probability = model.probability(features, cohort)
    warn_of_new_values(model.encoder, features, source)
    called = (probability >= model.threshold).astype(int)
    return pd.DataFrame({"patient": row_identifiers(table), "probability": probability, "prediction": called})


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


def is_cohort(path: str | Path) -> bool:
    """Tell a cohort's path from a plain table's."""
    return Path(path).is_dir() or Path(path).suffix.casefold() in _COHORT_SUFFIXES
