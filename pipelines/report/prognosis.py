"""The report's sections on prognostic models."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from omics.core.cohort import Cohort
from omics.core.units import DAYS
from omics.plots.evaluation import plot_auc_over_time, plot_brier, plot_calibration, plot_model_comparison
from omics.plots.forest import plot_forest
from omics.plots.words import format_p
from omics.survival.evaluation import Evaluation
from omics.survival.models import BASELINE, DEFAULT
from pipelines.report.document import Report, Section, with_interval

_SHOWN = {
    "c_index": "C-index",
    "c_index_gain": "Gain over clinical Cox",
    "ibs": "IBS",
    "uno_c": "Uno's C",
    "auc": "AUC",
    "accuracy": "Accuracy",
}


def answer_gain(report: Report, evaluations: Mapping[str, Evaluation], where: str, cohort: Cohort) -> None:
    """Say in words whether omics improves on the clinical model, judged on the first endpoint."""
    (first, scores), *others = ((name, one.metrics.set_index("model")) for name, one in evaluations.items())
    best, baseline = scores.loc[DEFAULT], scores.loc[BASELINE]
    answer = (
        f"{_verdict(best).capitalize()}. For {first}, {where}, the C-index is {best['c_index']:.3f} with omics and "
        f"{baseline['c_index']:.3f} with clinical data alone, a gain of {_gain(best, 'c_index_gain')}. The integrated "
        f"Brier score, where lower is better, is {best['ibs']:.3f} against {baseline['ibs']:.3f}."
    )
    if not cohort.layers and cohort.mutations is None:
        answer = (
            f"The cohort has none. For {first}, {where}, clinical data give a C-index of {baseline['c_index']:.3f}."
        )
    elif others:
        gains = "; ".join(f"{name} {_gain(table.loc[DEFAULT], 'c_index_gain')}" for name, table in others)
        answer += f" Gains for the other endpoints, not corrected for their number: {gains}."
    report.answer("Does omics add to clinical data?", answer)


def add_evaluation(section: Section, endpoint: str, evaluation: Evaluation, *, figures: bool = True) -> None:
    """Show one endpoint's held-out scores."""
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


def _verdict(scores: pd.Series) -> str:
    if scores["c_index_gain_lower"] > 0:
        return "yes"
    return "no, it does worse" if scores["c_index_gain_upper"] < 0 else "not demonstrably"


def _gain(scores: pd.Series, name: str) -> str:
    return with_interval(scores[name], scores[f"{name}_lower"], scores[f"{name}_upper"], "+.3f")


def _scores(metrics: pd.DataFrame) -> pd.DataFrame:
    def cell(row: pd.Series, name: str) -> str:
        if pd.isna(row[name]) or (name.endswith("gain") and row["model"] == BASELINE):
            return "–"
        if name.endswith("gain"):
            return _gain(row, name)
        return f"{row[name]:.3f} ({row[f'{name}_lower']:.2f}–{row[f'{name}_upper']:.2f})"

    return pd.DataFrame(
        {"Model": row["model"], **{label: cell(row, name) for name, label in _SHOWN.items()}}
        for _, row in metrics.iterrows()
    )


def _months(days: float) -> str:
    return f"{days / DAYS['months']:.0f} months"
