"""The report's sections on prognostic models."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from omics.core.units import DAYS
from omics.plots.evaluation import plot_auc_over_time, plot_brier, plot_calibration, plot_cohorts, plot_model_comparison
from omics.plots.forest import plot_forest
from omics.plots.words import format_p
from omics.survival.evaluation import RESAMPLES, Evaluation
from omics.survival.meta_analysis import POOLED, with_pooled
from omics.survival.models import BASELINE, DEFAULT, OMICS, SIGNATURE
from pipelines.report.document import Report, Section
from pipelines.report.verdicts import score_text

_SHOWN = {
    "c_index": "C-index",
    "c_index_gain": "Gain over clinical Cox",
    "ibs": "IBS",
    "uno_c": "Uno's C",
    "auc": "AUC",
    "accuracy": "Accuracy",
}


def add_scoring_methods(report: Report, *, is_pooled: bool) -> None:
    """Say how held-out predictions were scored."""
    report.method(
        "Predictions were scored by Harrell's and Uno's C-index and the integrated Brier score, with intervals from "
        f"{RESAMPLES:,} resamples of patients, and the omics score was adjusted in a Cox model for the baseline "
        "variables, their gaps and any site or batch."
    )
    if is_pooled:
        report.method("The cohorts' scores were pooled with random effects, by DerSimonian and Laird's method.")


def add_scores(section: Section, endpoint: str, by_cohort: Mapping[str, Evaluation], *, figures: bool = True) -> None:
    """Show one endpoint's held-out scores in one cohort, or in several with their summary."""
    if len(by_cohort) == 1:
        return _add_evaluation(section, endpoint, *by_cohort.values(), figures=figures)
    metrics = with_pooled({name: one.metrics for name, one in by_cohort.items()})
    pooled, main = (
        metrics[metrics["cohort"] == POOLED],
        metrics[metrics["model"].isin([BASELINE, DEFAULT, OMICS, SIGNATURE])],
    )
    section.text(
        "Every score is from a cohort that the model had not seen, at a horizon that it supports. Pooled scores "
        "allow for random differences between cohorts: I² is the share of the C-index's variation that chance does not "
        "explain, and tau its standard deviation between cohorts. With few cohorts, pooled intervals are too narrow."
    )
    section.figure(
        plot_cohorts(main), f"cohorts_{endpoint}", f"{endpoint}: each cohort with its patients, and all pooled."
    )
    section.table(_scores(pooled).join(pooled[["i2", "tau", "heterogeneity_p"]].reset_index(drop=True)), "Pooled")
    for name, own in metrics[metrics["cohort"] != POOLED].groupby("cohort", sort=False):
        calibration = own[["calibration_slope", "observed_to_expected"]].reset_index(drop=True)
        section.table(
            _scores(own).join(calibration), f"{name}, with AUC at {_months(own['horizon_days'].iloc[0])}", folded=True
        )
    return None


def _add_evaluation(section: Section, endpoint: str, evaluation: Evaluation, *, figures: bool) -> None:
    metrics, follow_up = evaluation.metrics, evaluation.follow_up
    is_feature_set = metrics["model"].str.contains(":")
    horizon = "five years, with the censored as event-free" if evaluation.paper else _months(follow_up.horizon)
    section.text(
        f"{len(evaluation.outcome)} patients, {evaluation.outcome['event'].sum()} events. AUC and accuracy are at "
        f"{horizon}; the integrated Brier score (IBS) and Uno's C run to {_months(follow_up.times[-1])}. Every score "
        "is from patients whom the model had not seen. Intervals are 95%, from resampling patients."
    )
    section.table(_scores(metrics[~is_feature_set]), f"Models of {endpoint}")
    if is_feature_set.any():
        caption = "Other feature sets (the classifiers above use clinical, subtype and any driver features)"
        section.table(_scores(metrics[is_feature_set]), caption, folded=True)
    if counts := Counter(term for test in evaluation.tests for term in test.selected):
        kept = pd.DataFrame(counts.most_common(), columns=["Variable", f"Folds of {len(evaluation.tests)}"])
        section.table(kept, "Clinical variables that stepwise selection kept for the classifiers", folded=True)
    calibration = metrics.loc[~is_feature_set, ["model", "calibration_slope", "observed_to_expected"]]
    section.table(calibration, "Calibration at the horizon: both are 1 for a calibrated model", folded=True)
    if figures:
        _add_figures(section, endpoint, evaluation, metrics[~is_feature_set])


def add_hazards(section: Section, endpoint: str, ratios: pd.DataFrame, checks: pd.DataFrame, *, figure: bool) -> None:
    """Show the hazard ratios of one Cox model on all patients, and the check of proportional hazards."""
    caption = (
        f"{endpoint}: one Cox model on the {ratios['patients'].iloc[0]} patients with complete data, for each unit "
        "of a variable (a year, a stage, a grade; men against women). Fitted and shown on the same patients."
    )
    if figure:
        section.figure(plot_forest(ratios), f"forest_{endpoint}", caption)
    else:
        section.table(ratios, caption, folded=True)
    doubtful = checks.loc[(checks["p_value"] < 0.05) & (checks["term"] != "GLOBAL"), "term"]
    overall = f"global test, {format_p(checks['p_value'].iloc[-1])}"
    if len(doubtful):
        section.caution(
            f"Hazards may not be proportional for {', '.join(doubtful)} ({overall}). Read those hazard ratios as "
            "averages over the follow-up."
        )
    section.table(checks, f"Check of proportional hazards ({overall})", folded=True)


def _add_figures(section: Section, name: str, evaluation: Evaluation, metrics: pd.DataFrame) -> None:
    compared = [BASELINE, DEFAULT]
    section.figure(plot_model_comparison(metrics), f"model_comparison_{name}", "The dashed line is clinical Cox.")
    brier = plot_brier(evaluation.brier_curves(["kaplan_meier", *compared]))
    section.figure(brier, f"brier_{name}", "Prediction error over time, weighted to undo censoring.")
    auc = plot_auc_over_time(evaluation.auc_curves(compared))
    section.figure(auc, f"auc_{name}", "How well each model tells who has had the event by each time.")
    tables = {model: evaluation.calibration(model) for model in compared}
    calibration = plot_calibration(tables, evaluation.follow_up.horizon)
    section.figure(calibration, f"calibration_{name}", "Patients in groups of similar predicted risk.")


def _scores(metrics: pd.DataFrame) -> pd.DataFrame:
    def cell(row: pd.Series, name: str) -> str:
        if pd.isna(row[name]) or (name.endswith("gain") and row["model"] == BASELINE):
            return "–"
        if name.endswith("gain"):
            return score_text(row, name, "+.3f")
        return f"{row[name]:.3f} ({row[f'{name}_lower']:.2f}–{row[f'{name}_upper']:.2f})"

    return pd.DataFrame(
        {"Model": row["model"], **{label: cell(row, name) for name, label in _SHOWN.items()}}
        for _, row in metrics.iterrows()
    )


def _months(days: float) -> str:
    return f"{days / DAYS['months']:.0f} months"
