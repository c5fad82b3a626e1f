"""Report sections on a comparison of classifiers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from omics.classification.study import Evaluation, Study
from omics.classification.task import Task
from omics.classification.training import BASELINE, PLAIN, WEIGHTED, Variant
from omics.core.resampling import group_numbers
from omics.plots import plot_decision_curves
from omics.plots.classification import plot_intervals, plot_reliability, plot_roc, plot_shap
from omics.plots.words import in_words
from omics.stats import net_benefit
from pipelines.report.cohort import as_shown
from pipelines.report.document import Report, score_text

_FEW_EVENTS = 50
_FEWEST_FOR_INTERVAL = 10
_HEADINGS = {
    "auc": "AUC",
    "auc_gain": "AUC gain",
    "f1": "F1",
    "npv": "negative predictive value",
    "brier": "Brier score",
}


def subtitle(task: Task, source: str) -> str:
    """Return the name of the input, which says so if it is simulated."""
    return source + " (simulated)" * task.simulated


def interval_table(table: pd.DataFrame, labels: Sequence[str], scores: Sequence[str]) -> pd.DataFrame:
    """Return the ``labels`` columns, and each score with its interval in one cell. ``p_value`` may be a score."""
    cells = {
        _HEADINGS.get(name, name.replace("_", " ")): (
            [score_text(row, name) for _, row in table.iterrows()] if f"{name}_lower" in table else table[name]
        )
        for name in scores
    }
    return table[list(labels)].assign(**cells)


def interval_warning(task: Task) -> str:
    """Return a sentence to follow a score if too few patients or groups were resampled for it, and otherwise none."""
    units = group_numbers(len(task), task.groups)
    fewest = min(len(np.unique(units[task.y == label])) for label in np.unique(task.y))
    if fewest >= _FEWEST_FOR_INTERVAL:
        return ""
    kind = "patient" if task.groups is None else "group"
    return f" One class has only {fewest} {kind}{'s' * (fewest > 1)}, so the intervals may be far too narrow."


def add_study(report: Report, study: Study) -> None:
    """Add the answers, scores and explanation of a study."""
    _answer(report, study)
    report.method(
        "Classifiers were compared with logistic regression by stratified cross-validation, with all preprocessing "
        "inside the folds, bootstrap intervals, and DeLong's test.",
        "DeLong ER et al. Biometrics 1988;44:837",
        uses=["scikit-learn"],
    )
    for evaluation in study.evaluations:
        _add_scores(report, study, evaluation)
    if study.recipe.sampler is not None:
        _add_augmentation(report, study)
    section = report.section("What the model relies on")
    section.figure(
        plot_intervals(study.importances.head(15), "feature", "auc_loss", "AUC lost when shuffled"),
        "importances",
        f"Held-out AUC that {study.best} loses when one column is shuffled, with 95% intervals. Columns that carry the "
        "same information stand in for each other, so each may lose little.",
    )
    section.figure(
        plot_shap(study.shap, study.explained),
        "shap",
        f"SHAP values of the saved model for {len(study.shap)} of its own training rows. They describe the model, "
        "not causes.",
    )


def add_task(report: Report, task: Task, baseline: pd.DataFrame | None = None) -> None:
    """Add the account of rows and columns, and the baseline characteristics."""
    section = report.section("Data")
    for line in task.reading:
        section.text(f"{line}.")
    section.text(
        f"{len(task):,} rows, of which {task.y.sum():,} have the outcome: {task.outcome}. " + " ".join(task.notes)
    )
    if task.censored:
        section.text(
            f"{len(task.censored):,} more are censored by the horizon. In fitting, each counts by their chance of the "
            "outcome, from a Cox model of the training rows. Scores come from the others, weighted by their chance of "
            f"being followed, given their predictors. The risk of all is {task.prevalence:.1%}."
        )
    lost = task.exclusions["reason"].value_counts().to_dict()
    section.flow([("rows in the input", len(task) + len(task.exclusions), {}), ("scored", len(task), lost)])
    if task.dropped:
        dropped = pd.DataFrame(task.dropped.items(), columns=["column", "reason"])
        section.table(dropped, "Columns that are not predictors (--keep brings one back)")
    if baseline is not None:
        section.table(as_shown(baseline), "Baseline characteristics")


def add_odds_ratios(report: Report, ratios: pd.DataFrame) -> None:
    """Add the odds ratios of the leading columns."""
    if len(ratios):
        report.section("Odds ratios").table(
            interval_table(ratios, ["column", "term"], ["odds_ratio", "adjusted_odds_ratio", "adjusted_p_value"]),
            "Each column alone, and adjusted for the others that have an adjusted ratio. Columns are in the order of "
            "their importance, which was learnt from these rows, so the p-values of a long table flatter its top.",
        )


def _answer(report: Report, study: Study) -> None:
    final, best = study.evaluations[-1], study.best
    scores = final.scores(best)
    named = " with ".join(in_words(part) for part in str(best).split("+"))
    where = "In cross-validation" if final.name != "test" else "On the test table"
    if pd.isna(scores["auc"]):
        name = "sensitivity" if scores["positives"] else "specificity"
        verdict = f"{where}, which has one class only, {named} has a {name} of {score_text(scores, name)}."
    else:
        verdict = f"{where}, {named} has an AUC of {score_text(scores, 'auc')}."
        verdict += "" if scores["auc_lower"] > 0.5 else " That is not clearly better than chance."
    report.answer(
        f"How well is the outcome ({final.task.outcome}) predicted?",
        verdict + interval_warning(final.task),
        "roc_test" if final.name == "test" else "roc",
    )
    if pd.notna(scores["auc_gain"]):
        word = "Yes" if scores["auc_gain_lower"] > 0 else "No" if scores["auc_gain_upper"] < 0 else "Not clearly"
        gain = f"{word}. The paired gain in AUC of {named} is {score_text(scores, 'auc_gain')}."
        report.answer("Does any model beat logistic regression?", gain)
    elif best == Variant(BASELINE) and set(study.recipe.models) - {BASELINE}:
        report.answer("Does any model beat logistic regression?", "No: it had the highest cross-validated AUC.")
    saved = f"{named}, which had the highest cross-validated AUC of the chosen models, fitted to all training rows."
    if study.model.classifier.holds_patient_rows:
        saved += " It holds encoded patient rows (neighbours or support vectors): guard it as you do the table."
    report.answer("Which model is saved?", saved)


def _add_scores(report: Report, study: Study, evaluation: Evaluation) -> None:
    task, metrics, is_test = evaluation.task, evaluation.metrics, evaluation.name == "test"
    section = report.section("Test table" if is_test else "Cross-validation")
    if is_test:
        section.text(
            f"{len(task):,} rows that played no part in fitting or in the choice of model. " + " ".join(task.notes)
        )
    else:
        assignment = study.validation.assignment
        times = f", {len(assignment)} times over" if len(assignment) > 1 else ""
        section.text(
            f"{assignment.max() + 1} folds{times}. Imputation, scaling and all other "
            "learning happen within the training folds. Intervals (95%, BCa) resample patients. The best of several "
            "models looks a little better here than it will on new patients."
        )
    if 0 < (smaller := min(task.y.sum(), len(task) - task.y.sum())) < _FEW_EVENTS:
        section.caution(f"The smaller class has {smaller} rows, so every score is uncertain. Read the intervals.")
    ranking = ["auc", "auc_gain", "brier", "calibration_slope", "calibration_intercept"]
    section.table(
        interval_table(metrics, ["model"], ranking),
        "Ranking and calibration. The gain is over logistic regression; an ideal slope is 1 and an ideal intercept 0.",
    )
    calls = ["accuracy", "sensitivity", "specificity", "precision", "npv", "f1"]
    section.table(interval_table(metrics, ["model"], calls), f"Calls at a probability of {study.model.threshold:g}")
    if not smaller:
        return
    fixed = interval_table(metrics, ["model"], ["sensitivity_at_specificity"])
    section.table(fixed, f"Sensitivity at a specificity of {study.specificity:g}, with the cut chosen on these rows")
    shown = {
        str(variant): values
        for variant, values in evaluation.predictions.items()
        if variant.augmentation == PLAIN or variant == study.best
    }
    suffix, rows = "_test" if is_test else "", dict[str, Any](weights=task.weights, groups=task.groups)
    section.figure(plot_roc(task.y, shown, **rows), f"roc{suffix}", "ROC curves.")
    section.figure(
        plot_reliability(task.y, shown, weights=task.weights),
        f"calibration{suffix}",
        "A calibrated model follows the diagonal.",
    )
    chosen = {name: shown[name] for name in (str(study.best), BASELINE)}
    section.figure(
        plot_decision_curves(net_benefit(task.y, chosen, **rows)),
        f"decision{suffix}",
        "A model is of use at the thresholds where it lies above both acting on all and on none.",
    )
    if study.recipe.sampler is not None:
        for model in dict.fromkeys(variant.model for variant in evaluation.predictions):
            own = {str(one): values for one, values in evaluation.predictions.items() if one.model == model}
            section.figure(
                plot_roc(task.y, own, **rows), f"roc_{model}{suffix}", f"{model}, with and without augmentation."
            )
    if len(evaluation.comparisons):
        pairs = interval_table(evaluation.comparisons, ["model", "versus"], ["auc_gain", "p_value"])
        section.table(pairs, "DeLong's tests, not adjusted for their number", folded=True)


def _add_augmentation(report: Report, study: Study) -> None:
    method = study.recipe.sampler_name
    evaluation = [evaluation for evaluation in study.evaluations if len(evaluation.comparisons)][-1]
    augmented = [variant for variant in evaluation.predictions if variant.augmentation == method]
    plain, weighted = (
        pd.DataFrame([evaluation.gain(variant, Variant(variant.model, kind)) for variant in augmented]).set_axis(
            pd.Index([variant.model for variant in augmented], name="model")
        )
        for kind in (PLAIN, WEIGHTED)
    )
    helped = [variant.model for variant in augmented if evaluation.helps(variant)]
    harmed = plain.index[plain["auc_gain_upper"] < 0]
    if helped:
        verdict = (
            f"It helped {', '.join(helped)}: the AUC is clearly above that of real rows alone and of class weights."
        )
    else:
        verdict = "No. Augmentation did not help: no model clearly beats both real rows alone and class weights."
    verdict += f" It clearly lowered the AUC of {', '.join(harmed)}." if len(harmed) else ""
    report.answer(f"Does augmentation with {method} help?", verdict)
    section = report.section("Augmentation")
    section.text(
        "The generator was fitted within each training fold, and only real patients were scored. Probabilities of "
        "rebalanced models were moved back to the real risk, so that a gain in sensitivity is not a hidden change of "
        "threshold."
    )
    for name, gains in (("real rows alone", plain), ("class weights", weighted)):
        table = interval_table(gains.reset_index(), ["model"], ["auc_gain", "p_value"])
        section.table(table, f"Paired gain of {method} over {name} ({evaluation.name})")
