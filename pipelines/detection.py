"""The detection model of ``radiomics train``, and its use on new scans."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from omics.classification.cohorts import TaskOptions, prepare_task
from omics.classification.model import TableModel
from omics.classification.study import Study, run_study, score_task
from omics.classification.task import Task
from omics.classification.training import Recipe
from omics.clinical.names import named_columns
from omics.clinical.tables import table_cohort
from omics.clinical.times import follow_up_columns
from omics.core.cells import as_numbers
from omics.core.columns import find_column, require_column
from omics.core.outputs import check_not_input, output_file, output_folder, write_table, write_tables
from omics.core.presets import check_preset
from omics.core.resampling import assign_folds
from omics.core.storage import model_kind
from omics.errors import InputError
from omics.radiomics.readers import agreement, reader_comparisons, reader_scores
from omics.radiomics.robustness import ablation, subgroup_scores, subgroup_tests, volume_comparison
from omics.radiomics.selection import FeatureSelector, confounding
from omics.radiomics.stability import feature_stability, unstable_features
from omics.radiomics.tables import (
    acquisition_columns,
    add_radiomics,
    feature_columns,
    named_features,
    recorded_extraction,
    volumes,
)
from pipelines import radiomics
from pipelines.classification import check_alike, model_names, predict_rows, write_study
from pipelines.cohorts import load_cohort, load_table

logger = logging.getLogger(__name__)
MODELS = ("knn", "svm", "random_forest", "xgboost")
_SEARCH = {"default": (6, 3), "paper": (20, 5)}
"""Hyperparameter settings to try, and folds to judge them on."""


def train_detector(
    table: str | Path,
    out: str | Path,
    *,
    outcome: str | None = None,
    confounders: Sequence[str] | None = None,
    by: Sequence[str] | None = None,
    readers: Sequence[str] | None = None,
    reader_threshold: float | None = None,
    harmonize: str | None = None,
    stability: str | Path | None = None,
    test: str | Path | None = None,
    controls: Sequence[str | Path] = (),
    models: Sequence[str] | None = None,
    trials: int | None = None,
    preset: str = "default",
    seed: int = 0,
    validation: dict[str, Any] | None = None,
    **options: Unpack[TaskOptions],
) -> Study:
    """Select features, tune and compare classifiers, and write their scores, a report and the best model.

    Parameters
    ----------
    table, out, outcome
        The file of features, the folder for the results, and the column of labels.
    confounders
        Columns that features must not predict. By default, slice thickness.
    by
        Columns to give results within. By default site, vendor, slice thickness and the confounders.
    readers, reader_threshold
        Columns of readers' ratings, in the test table if there is one, and the lowest rating that is a call.
    harmonize
        A column of scanners or sites, whose effects on the features are learnt and removed in each training fold.
    stability
        A table that `write_stability` made. Features that it finds unstable are left out.
    test, controls
        A table of other cases, and tables of other controls. Without ``test``, the paper's preset holds out 30%.
    models, trials, preset
        The classifiers, the number of settings to try for each, and "default" or "paper".
    validation, options
        Further arguments of `run_study` and of `prepare_task`.

    Returns
    -------
    Study

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["mean", "entropy", "contrast"])
    >>> table.assign(cancer=table.sum(axis=1) > 0).to_csv(path := Path(mkdtemp(), "features.csv"), index=False)
    >>> study = train_detector(path, mkdtemp(), outcome="cancer", models=["logistic"], trials=1)
    """
    from pipelines.report.radiomics import write_report

    check_preset(preset)
    rows = load_table(table)
    found, details = acquisition_columns(rows), {"extraction": recorded_extraction(rows, table)}
    confounders = named_columns(rows, confounders, table) or [found[kind] for kind in found if kind == "thickness"]
    batch = harmonize and require_column(rows, harmonize, source=table)
    unstable = unstable_features(rows, load_table(stability), stability) if stability else []
    options["keep"] = [*(options.get("keep") or ()), *filter(None, [batch])]
    task = _task(rows.drop(columns=unstable), outcome, [*confounders, *(by or ()), *(readers or ())], options, table)
    task = replace(task, dropped=task.dropped | dict.fromkeys(unstable, "is not stable across segmentations"))
    whole, scored, held_out = task, rows, None
    if test is not None:
        scored = check_alike(load_table(test), details, test)
        held_out = task.check_unseen(task.like(scored, source=test), test)
    elif preset == "paper":
        is_test = assign_folds(task.y, folds=10, groups=task.groups, seed=seed)[0] < 3
        task, held_out = task.subset(~is_test), replace(task.subset(is_test), left_out=task.left_out[:0])
    default_by = [*acquisition_columns(scored).values(), *(name for name in confounders if name in scored)]
    strata = scored[named_columns(scored, by, test or table) or list(dict.fromkeys(default_by))].dropna(
        axis=1, how="all"
    )
    ratings = _ratings(scored, readers, held_out or task, test or table)
    healthy = {str(path): _controls(task, check_alike(load_table(path), details, path), path) for path in controls}
    selector = FeatureSelector(rows[confounders], lasso_first=preset == "paper", seed=seed)
    search: dict[str, Any] = {"trials": trials or _SEARCH[preset][0], "inner_folds": _SEARCH[preset][1]}
    recipe = Recipe(
        model_names(models, MODELS), select=selector, unskew=preset != "paper", seed=seed, batch=batch, **search
    )
    with output_folder(out, "radiomics train") as folder:
        study = run_study(task, recipe, test=held_out, **(validation or {}))
        study = replace(study, model=replace(study.model, details=details))
        tables = _examine(study, selector, healthy) | _reader_study(study, ratings, reader_threshold)
        tables |= {"subgroups": subgroup_scores(study, study.evaluations[-1], strata), "ablation": ablation(study)}
        tables["subgroup_tests"] = subgroup_tests(study, study.evaluations[-1], strata)
        if (sizes := volumes(rows)) is not None:
            tables["volumes"] = volume_comparison(whole, sizes, rows.filter(strata.columns))
        tables = {name: result for name, result in tables.items() if len(result)}
        write_study(
            study, folder, {"preset": preset, "confounders": confounders, "harmonize": batch, **(validation or {})}
        )
        write_tables(tables, folder)
        report = write_report(study, tables, confounders, ratings, folder, Path(table).name)
    report.log_answers()
    return study


def predict_scans(
    model: str | Path,
    path: str | Path,
    out: str | Path,
    *,
    mask: str | Path | None = None,
    label: radiomics.Label = None,
    align_mask: bool = False,
    cores: int | None = None,
) -> pd.DataFrame:
    """Apply a detection or survival model to a feature table, a sheet of cases, or one scan with its ``mask``.

    Scans are extracted with the settings of the training table.
    """
    check_not_input(out, path, mask)
    fitted = None if model_kind(model) == "prognosis" else TableModel.load(model)
    if fitted is None:
        from pipelines import radiomic_survival
    extraction = fitted.details.get("extraction") if fitted else radiomic_survival.model_extraction(model)
    rows = None if mask else load_table(radiomics.not_a_scan(path))
    is_measured = rows is not None and bool(find_column(rows, *fitted.sources) if fitted else named_features(rows))
    if rows is None or (find_column(rows, "mask", "mask_path", "mask_file") and not is_measured):
        if not extraction:
            raise InputError(
                f"The model in {model} was trained on features that 'radiomics extract' did not make, so their "
                "settings are unknown. Give it a table of features that were made in the same way."
            )
        settings = radiomics.Settings.parse(extraction)
        if mask:
            regions = radiomics.extract_regions(path, mask, settings, label=label, align_mask=align_mask)
            rows = pd.DataFrame([{"case": radiomics.case_name(path)} | row for row in regions])
        else:
            features = Path(out).with_suffix(".features.tsv")
            radiomics.extract_sheet(path, features, settings, label=label, align_mask=align_mask, cores=cores)
            rows = load_table(features)
    if fitted:
        predictions = predict_rows(fitted, table_cohort(rows, str(path)))
        if (batch := fitted.encoder.batch) in fitted.encoder.levels_ and (
            unknown := fitted.encoder.select(rows)[batch].isna().sum()
        ):
            logger.warning("%d scans have no '%s', so they are not harmonised. Give it in a sheet.", unknown, batch)
    else:
        predictions = radiomic_survival.predict_survival(model, rows, path)
    with output_file(out) as path:
        write_table(predictions, path)
    return predictions


def join_cohort(cohort: str | Path, table: str | Path, out: str | Path) -> None:
    """Write a copy of a cohort that has a table's features as the layer "radiomics"."""
    from omics.io.folder import write_cohort

    check_not_input(out, cohort)
    write_cohort(add_radiomics(load_cohort(cohort, keep_flagged=True), load_table(table)), out)


def write_stability(tables: Sequence[str | Path], out: str | Path) -> pd.DataFrame:
    """Write each feature's agreement between the segmentations whose features are in these tables."""
    check_not_input(out, *tables)
    parts = [load_table(path) for path in tables]
    recorded_extraction(pd.concat(part.filter(["extraction"]) for part in parts), " with ".join(map(str, tables)))
    with output_file(out) as path:
        write_table(result := feature_stability(parts), path)
    cases, stable = result["cases"][0], result["stable"].sum()
    logger.info(
        "In the %d cases that have every segmentation, %d of %d features are stable.", cases, stable, len(result)
    )
    return result


def _task(
    rows: pd.DataFrame, outcome: str | None, context: list[str], options: TaskOptions, source: str | Path
) -> Task:
    """Return the task whose predictors are the features, and never a column that describes or rates the scan."""
    outcome = outcome or find_column(rows, "outcome", "target", "diagnosis", "class", "label")
    if outcome is None:
        raise InputError(f"Name the column of {source} that tells cases from controls, with --outcome.")
    outcome = require_column(rows, outcome, source=source)
    features = set(feature_columns(rows)) - {find_column(rows, name) for name in context}
    named = named_columns(rows, [*(options.get("keep") or ()), *filter(None, [options.get("time")])], source)
    used = {*features, outcome, *named, *follow_up_columns(rows)}  # With follow-up, so that a horizon is asked for.
    others = [name for name in rows.columns if name not in used]
    drop = [*(options.get("drop") or ()), *others]
    # A measurement of the image cannot have been copied from the outcome, however well it tells it.
    keep = [*(options.get("keep") or ()), *named_features(rows)]
    options = options | {"drop": drop, "keep": keep}
    task = prepare_task(rows, outcome, source=source, **options)
    return replace(task, dropped=task.dropped | dict.fromkeys(others, "is not an image feature"))


def _controls(task: Task, rows: pd.DataFrame, source: str | Path) -> Task:
    outcome = replace(task.outcome, time=None, horizon=None)
    column = find_column(rows, outcome.column) or outcome.column
    labels = rows.get(column, pd.Series(index=rows.index, dtype=object)).astype(object)
    rows = rows.assign(**{column: labels.where(labels.notna(), outcome.negative[0])})
    controls = replace(task, outcome=outcome, endpoint=None).like(rows, source=source)
    if controls.y.any():
        raise InputError(
            f"{source} has {controls.y.sum()} cases ({outcome}). --controls takes controls only; see --test."
        )
    return task.check_unseen(controls, source)


def _ratings(rows: pd.DataFrame, readers: Sequence[str] | None, task: Task, source: str | Path) -> pd.DataFrame:
    """Return the readers' ratings of the task's rows that all of them rated."""
    if not readers:
        return pd.DataFrame()
    ratings = pd.DataFrame({name: as_numbers(rows[name], source) for name in named_columns(rows, readers, source)})
    ratings = ratings.loc[task.features.index].dropna()
    if ratings.shape[1] < 2 or np.bincount(task.y[task.features.index.isin(ratings.index)], minlength=2).min() < 2:
        raise InputError(
            f"--readers needs two or more columns of {source} that all rate at least two cases and controls."
        )
    return ratings


def _examine(study: Study, selector: FeatureSelector, healthy: dict[str, Task]) -> dict[str, pd.DataFrame]:
    """Return the saved model's ``features``, and its specificity on other ``controls``."""
    model, task, seed = study.model, study.validation.task, study.recipe.seed
    features = pd.DataFrame({"feature": model.encoder.get_feature_names_out()})
    features["selected"] = features.index.isin(model.selected)
    if selector.confounders.shape[1]:
        confounders = selector.confounders.loc[task.features.index]
        features["confounder_auc"] = confounding(model.encoder.transform(task.features), confounders)
    scores = [
        score_task(controls, {name: model.probability(controls.features)}, threshold=model.threshold, seed=seed)
        for name, controls in healthy.items()
    ]
    controls = pd.concat(scores or [pd.DataFrame()]).rename(columns={"model": "table"})
    return {"features": features, "controls": controls.filter(regex="^(table|rows|specificity)")}


def _reader_study(study: Study, ratings: pd.DataFrame, threshold: float | None) -> dict[str, pd.DataFrame]:
    """Return the readers' ``agreement`` and ``reader_scores``, and each model's comparison with the ``readers``."""
    if ratings.empty:
        return {}
    final = study.evaluations[-1]
    is_rated = final.task.features.index.isin(ratings.index)
    rated = final.task.subset(is_rated)
    risks = {str(variant): values[0, is_rated] for variant, values in final.predictions.items()}
    kappas = agreement(ratings, groups=rated.groups, seed=study.recipe.seed)
    comparisons = reader_comparisons(rated.y, risks, ratings, rated.groups)
    return {"agreement": kappas, "reader_scores": reader_scores(rated.y, ratings, threshold), "readers": comparisons}
