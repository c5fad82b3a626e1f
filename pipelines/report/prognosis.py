"""The report's sections on prognostic models."""

from collections import Counter
from collections.abc import Iterable, Mapping

import pandas as pd

from omics.clinical.covariates import covariate_table
from omics.core.cohort import Cohort
from omics.plots.evaluation import (
    plot_auc_over_time,
    plot_brier,
    plot_calibration,
    plot_cohorts,
    plot_decision_curves,
    plot_model_comparison,
    plot_roc_curves,
)
from omics.plots.forest import plot_forest
from omics.plots.nomogram import plot_nomogram
from omics.plots.words import at_time, format_p, in_months, in_words
from omics.survival.evaluation import RESAMPLES, Evaluation
from omics.survival.matching import Matched
from omics.survival.meta_analysis import POOLED, with_pooled
from omics.survival.model import PrognosisModel
from omics.survival.models import BASELINE, DEFAULT, OMICS, SIGNATURE
from omics.survival.problem import Results
from pipelines.report import references
from pipelines.report.document import Report, Section, score_text
from pipelines.report.verdicts import summary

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
    report.method(
        "Survival was described by Kaplan-Meier, compared by log-rank tests, and related to variables by Cox models.",
        *(references.KAPLAN_MEIER, references.LOG_RANK, references.COX),
    )
    report.method("ROC curves were weighted by the inverse probability of being followed.", references.ROC)
    report.method("Net benefit was shown by decision curves.", references.DECISION_CURVES)
    if is_pooled:
        report.method("The cohorts' scores were pooled with random effects, by DerSimonian and Laird's method.")


def add_scores(section: Section, endpoint: str, by_cohort: Mapping[str, Evaluation], *, figures: bool = True) -> None:
    """Show one endpoint's held-out scores in one cohort, or in several with their summary."""
    if len(by_cohort) == 1:
        return _add_evaluation(section, endpoint, *by_cohort.values(), figures=figures)
    metrics = with_pooled({name: one.metrics for name, one in by_cohort.items()})
    pooled = metrics[metrics["cohort"] == POOLED]
    main = metrics[metrics["model"].isin([BASELINE, DEFAULT, OMICS, SIGNATURE])]
    if not figures:
        return section.table(_scores(pooled), f"{endpoint}: all models, pooled", folded=True)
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
            _scores(own).join(calibration), f"{name}, with AUC at {in_months(own['horizon_days'].iloc[0])}", folded=True
        )
        _add_utility(section, f"{endpoint}_{name}", by_cohort[name], f" in {name}")
    return None


def endpoint_sections(report: Report, results: Results) -> dict[str, Section]:
    """Start a section for the first endpoint, and one for all the others, which begins with a line for each."""
    (first, _), *others = results.items()
    sections, rows = {first: report.section(f"Prognosis: {first}")}, []
    for endpoint, by_cohort in others:
        scores = summary(by_cohort)
        row = {"Endpoint": in_words(endpoint), **scores.loc[DEFAULT, ["patients", "events"]].astype(int)}
        row |= {in_words(name): score_text(scores.loc[name], "c_index") for name in (BASELINE, DEFAULT)}
        rows.append(row | {"Gain": score_text(scores.loc[DEFAULT], "c_index_gain", "+.3f")})
    if rows:
        report.section("Other endpoints").table(pd.DataFrame(rows), "Held-out C-index, with 95% intervals")
    return {endpoint: sections.get(endpoint, report.sections[-1]) for endpoint in results}


def add_nomogram(report: Report, model: PrognosisModel, cohorts: Iterable[Cohort | Matched], endpoint: str) -> None:
    """Draw the saved model as a nomogram, over the values of the cohort that has most of its covariates."""

    def fullness(cohort: Cohort | Matched) -> tuple[int, int]:
        clinical = (cohort.cohort if isinstance(cohort, Matched) else cohort).clinical
        return covariate_table(clinical, model.features_.covariates).notna().any().sum(), len(clinical)

    caption = (
        f"The saved model of {endpoint}. Add each term's points, and read the risks below the total. 'predict' gives "
        "each patient's omics contribution, and the exact risks."
    )
    if model.endpoints_[endpoint].competing:
        caption += " The competing event is taken as it is in the average patient."
        report.method(
            "Absolute risks allowed for the competing event, by a cause-specific Cox model of the covariates."
        )
    if len(marks := model.nomogram(max(cohorts, key=fullness), endpoint)):
        report.section("Nomogram").figure(plot_nomogram(marks), f"nomogram_{endpoint}", caption)


def _add_evaluation(section: Section, endpoint: str, evaluation: Evaluation, *, figures: bool) -> None:
    metrics, follow_up = evaluation.metrics, evaluation.follow_up
    is_feature_set = metrics["model"].str.contains(":")
    horizon = "five years, with the censored as event-free" if evaluation.paper else in_months(follow_up.horizon)
    if not figures:
        return section.table(_scores(metrics), f"{endpoint}: all models, with AUC at {horizon}", folded=True)
    section.text(
        f"{len(evaluation.outcome)} patients, {evaluation.outcome['event'].sum()} events. AUC and accuracy are at "
        f"{horizon}; the integrated Brier score (IBS) and Uno's C run to {in_months(follow_up.times[-1])}. Every score "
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
    _add_utility(section, endpoint, evaluation)
    return _add_figures(section, endpoint, evaluation, metrics[~is_feature_set])


def _add_utility(section: Section, name: str, evaluation: Evaluation, where: str = "") -> None:
    areas = evaluation.auc_curves([BASELINE, DEFAULT], evaluation.landmarks).dropna(subset="auc")
    own, baseline = (areas[areas["model"] == model].set_index("days") for model in (DEFAULT, BASELINE))
    curves = {
        f"{at_time(day)}: AUC {score_text(row, 'auc', '.2f')}": evaluation.roc_curve(DEFAULT, day)
        for day, row in own.iterrows()
    }
    if curves:
        others = "; ".join(f"{row['auc']:.2f} at {at_time(day)}" for day, row in baseline.iterrows())
        caption = f"{in_words(DEFAULT)}{where}, with 95% bands. {in_words(BASELINE)} has an AUC of {others}."
        section.figure(plot_roc_curves(curves), f"roc_{name}", caption)
    caption = f"The benefit{where} of acting on a predicted risk by {in_months(evaluation.follow_up.horizon)}."
    section.figure(plot_decision_curves(evaluation.decision_curves([BASELINE, DEFAULT])), f"decision_{name}", caption)


def add_hazards(section: Section, endpoint: str, ratios: pd.DataFrame, checks: pd.DataFrame, *, figure: bool) -> None:
    """Show the `cox_table` of one model on all patients, and the check of proportional hazards."""
    caption = f"{endpoint}: one Cox model on the patients with complete data, fitted and shown on the same patients."
    if figure:
        section.figure(plot_forest(ratios), f"forest_{endpoint}", caption)
    else:
        section.table(ratios.drop(columns=["term", "is_reference"]), caption, folded=True)
    doubtful = checks.loc[(checks["p_value"] < 0.05) & (checks["term"] != "GLOBAL"), "term"]
    overall = f"global test, {format_p(checks['p_value'].iloc[-1])}"
    if len(doubtful):
        (section.caution if figure else section.text)(
            f"{endpoint}: hazards may not be proportional for {', '.join(map(in_words, doubtful))} ({overall}). "
            "Read those hazard ratios as averages over the follow-up."
        )
    section.table(checks, f"{endpoint}: check of proportional hazards ({overall})", folded=True)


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
