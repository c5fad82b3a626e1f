"""The answers on prognosis, for cross-validation and outside cohorts alike. None credits omics with what was known."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from omics.plots.survival import plot_survival
from omics.plots.words import format_p, format_ratio, in_months
from omics.stats import hazard_ratios, logrank_test
from omics.survival.context import adjusted_hazard_ratio
from omics.survival.evaluation import Evaluation
from omics.survival.meta_analysis import POOLED, pooled_ratio, with_pooled
from omics.survival.models import BASELINE, DEFAULT, OMICS, WITH_CLONAL
from omics.survival.problem import Results
from pipelines.report.document import Report, Section, score_text

logger = logging.getLogger(__name__)

ByCohort = Mapping[str, Evaluation]
_FAIR_RATIO = (0.8, 1.25)


def summary(by_cohort: ByCohort) -> pd.DataFrame:
    """Return each model's scores in the one cohort, or pooled over several."""
    table = with_pooled({name: one.metrics for name, one in by_cohort.items()})
    return (table[table["cohort"] == POOLED] if len(by_cohort) > 1 else table).set_index("model")


def answer_gain(report: Report, results: Results, where: str, *, has_covariates: bool) -> bool:
    """Say whether omics improves on the clinical model for the first endpoint, and return whether it may take credit.

    Yes needs both a gain in C-index and a hazard ratio above 1 given all that is known without omics.
    """
    (first, by_cohort), *others = results.items()
    question, every = "Does omics add to clinical data?", summary(by_cohort)
    if OMICS not in every.index:
        c_index = every.loc[BASELINE, "c_index"]
        report.answer(
            question, f"The cohort has none. For {first}, {where}, clinical data give a C-index of {c_index:.3f}."
        )
        return False
    based = _with_baseline(by_cohort) if has_covariates else {}
    ratio = _one_ratio([one.adjusted(OMICS) for one in (based or by_cohort).values() if OMICS in one.models])
    known = dict.fromkeys(
        str(name) for one in (based or by_cohort).values() for name in getattr(one.known, "columns", ())
    )
    alone = (
        f"Omics alone give a C-index of {score_text(every.loc[OMICS], 'c_index')}, and a hazard ratio of "
        f"{_ratio_text(ratio)} for one standard deviation, adjusted for: {', '.join(known) or 'nothing'}."
    )
    figure = f"{'cohorts' if len(by_cohort) > 1 else 'model_comparison'}_{first}"
    if not based:
        lack = "There is no clinical baseline, so this cannot be told: omics may only repeat age or stage."
        report.answer(question, f"{lack} For {first}, {where}: {alone}", figure)
        return bool(ratio["lower"] > 1) or not known
    scores = summary(based)
    best, baseline = scores.loc[DEFAULT], scores.loc[BASELINE]
    adds = bool(best["c_index_gain_lower"] > 0 and ratio["lower"] > 1)
    verdict = "Yes" if adds else "No, it does worse" if best["c_index_gain_upper"] < 0 else "Not demonstrably"
    answer = (
        f"{verdict}. For {first}, {where}, the C-index is {best['c_index']:.3f} with omics and "
        f"{baseline['c_index']:.3f} with clinical data alone, a gain of {score_text(best, 'c_index_gain', '+.3f')}. "
        f"The integrated Brier score, where lower is better, is {best['ibs']:.3f} against {baseline['ibs']:.3f}. "
        f"{alone}"
    )
    if best["c_index_gain_lower"] > 0 and not adds:
        answer += " That ratio leaves open that the gain comes from what is known without omics."
    if WITH_CLONAL in scores.index:
        clonal = score_text(scores.loc[WITH_CLONAL], "c_index_gain", "+.3f")
        answer += f" The tumours' clonal features, without the other omics, give a gain of {clonal}."
    if without := [name for name in by_cohort if name not in based]:
        answer += f" Without a clinical baseline, and so left out of the gain: {', '.join(without)}."
    if others := [(name, own) for name, every_cohort in others if (own := _with_baseline(every_cohort))]:
        gains = "; ".join(
            f"{name} {score_text(summary(own).loc[DEFAULT], 'c_index_gain', '+.3f')}" for name, own in others
        )
        answer += f" Gains for the other endpoints, not corrected for their number: {gains}."
    report.answer(question, answer, figure)
    return adds


def answer_calibration(report: Report, endpoint: str, by_cohort: ByCohort) -> None:
    """Say whether the predicted probabilities hold in cohorts that the model had not seen."""
    told, off = [], []
    for name, one in by_cohort.items():
        ratio, lower, upper = one.observed_to_expected(DEFAULT)
        told.append(f"{format_ratio(ratio, lower, upper)} in {name} by {in_months(one.follow_up.horizon)}")
        off += [name] if (lower > 1 or upper < 1) and not _FAIR_RATIO[0] <= ratio <= _FAIR_RATIO[1] else []
    answer = f"Observed against expected events of {endpoint}: {'; '.join(told)}."
    if off:
        remedy = "The order of patients may still hold. For absolute risks, validate can save a recalibrated model."
        logger.warning("Calibration is off in %s. %s", ", ".join(off), answer)
        answer = f"No: calibration is off in {', '.join(off)}. {answer} {remedy}"
    report.answer(
        "Can the predicted probabilities be used here?",
        answer if off else f"On average they are not clearly off by more than a fifth. {answer}",
        f"calibration_{endpoint}",
    )


def compare_groups(
    section: Section, kind: str, endpoint: str, by_cohort: ByCohort, groups: Mapping[str, pd.Series], seed: int
) -> pd.DataFrame:
    """Draw and test each cohort's groups, of which the first is expected to do worst and the last best."""
    rows = []
    for cohort, one in by_cohort.items():
        own = groups[cohort].reindex(one.outcome.index).dropna().astype("category").cat.remove_unused_categories()
        outcome, labels = one.outcome.loc[own.index], own.cat.categories
        if len(labels) < 2 or not outcome["event"].any():
            continue
        test = logrank_test(outcome["time"], outcome["event"], own.cat.codes, seed=seed, entry=outcome.get("entry"))
        ratio = hazard_ratios(own.cat.reorder_categories([labels[-1], *labels[:-1]]).to_frame("group"), outcome).iloc[0]
        ends = own[own.isin([labels[0], labels[-1]])] == labels[0]
        adjusted = adjusted_hazard_ratio(ends * 1.0, one.known, outcome)[["hazard_ratio", "lower", "upper"]]
        counted = ratio[["patients", "events", "hazard_ratio", "lower", "upper"]]
        rows.append(
            {
                "endpoint": endpoint,
                "groups": kind,
                **counted,
                "logrank_p": test.p_value,
                **adjusted.add_prefix("adjusted_"),
                "cohort": cohort,
            }
        )
        name = f"{kind.split()[0]}_{endpoint}{f'_{cohort}' if len(by_cohort) > 1 else ''}"
        plot = plot_survival(outcome, own, time_unit="days", unit="months", incidence="competing" in outcome, seed=seed)
        section.figure(
            plot, name, f"{endpoint} in {cohort}, by the {kind} of a model that had not seen these patients."
        )
    return pd.DataFrame(rows)


def answer_groups(report: Report, question: str, tests: pd.DataFrame, *, is_clinical: bool = False) -> None:
    """Say whether the groups of `compare_groups` differ, and whether clinical data account for that."""
    if tests.empty:
        report.answer(question, "This cannot be tested: the patients fall in fewer than two groups, or have no events.")
        return
    ratio = _one_ratio([row for _, row in tests.iterrows()])
    adjusted = tests.filter(regex="adjusted_|patients|events").rename(
        columns=lambda name: name.removeprefix("adjusted_")
    )
    given = _one_ratio([row for _, row in adjusted.iterrows()])
    p_value = tests["logrank_p"].iloc[0] if len(tests) == 1 else ratio["p_value"]
    if not p_value < 0.05:
        verdict = "Not demonstrably"
    elif ratio["hazard_ratio"] < 1:
        verdict = "They differ, but in the other direction"
    elif is_clinical or not given["lower"] > 1:
        verdict = "They differ, but it is not shown that this goes beyond clinical data, such as stage"
    else:
        verdict = "Yes"
    first = tests.iloc[0]
    report.answer(
        question,
        f"{verdict}: {'permutation log-rank' if len(tests) == 1 else 'over the cohorts,'} {format_p(p_value)}. The "
        f"hazard ratio of the first group against the last is {_ratio_text(ratio)}, and {_ratio_text(given)} given "
        f"what is known without omics. Tested in: {', '.join(tests['cohort'])}.",
        f"{first['groups'].split()[0]}_{first['endpoint']}",
    )


def _with_baseline(by_cohort: ByCohort) -> dict[str, Evaluation]:
    varies = {
        name: any(np.ptp(test.predictions[BASELINE].risk) for test in one.tests) for name, one in by_cohort.items()
    }
    return {name: one for name, one in by_cohort.items() if varies[name]}


def _one_ratio(ratios: list[pd.Series]) -> pd.Series:
    return ratios[0] if len(ratios) == 1 else pooled_ratio(pd.DataFrame(ratios))


def _ratio_text(ratio: pd.Series) -> str:
    return format_ratio(ratio["hazard_ratio"], ratio["lower"], ratio["upper"])
