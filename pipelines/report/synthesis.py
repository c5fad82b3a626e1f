"""The quality report of a synthetic table."""

from pathlib import Path

import numpy as np
import pandas as pd

from omics.plots.synthesis import plot_densities, plot_neighbour_distances
from omics.synthesis.study import BASELINE, Synthesis, summary
from pipelines.report.classification import add_task, subtitle
from pipelines.report.document import Report, with_interval

_PLOTTED_COLUMNS = 12
_NO_HOLDOUT = "Not measured: no patients were held out (that takes 10 of each class, and five groups)."


def write_report(result: Synthesis, folder: Path, source: str) -> list[tuple[str, str]]:
    """Write ``report.html``, and return its questions and answers."""
    report = Report("Synthetic patients", folder, subtitle(result.task, source))
    _answer(report, result)
    section = report.section("Measures")
    section.table(
        summary(result).replace("_", " ", regex=True).rename(columns=lambda name: name.replace("_", " ")),
        "Independent columns, each drawn on its own, hold no information about any patient's outcome. A measure on "
        "which they do nearly as well proves little.",
    )
    if result.utility is not None:
        section.table(
            result.utility.rename(columns={"trained_on": "trained on", "auc": "AUC"}),
            f"Predicting {result.task.outcome} in real, held-out patients; the difference from training on real "
            "patients has a 95% interval.",
        )
    _add_likeness(report, result)
    _add_privacy(report, result)
    _add_generator(report, result)
    add_task(report, result.task)
    report.write()
    return report.answers


def _answer(report: Report, result: Synthesis) -> None:
    own, floor = result.quality["synthetic"], result.quality[BASELINE]
    detector = f" A forest tells them from real rows with an AUC of {own.detector_auc:.2f} (0.5 is chance)."
    report.answer(
        "Do the synthetic patients look real?",
        f"Their quality score is {own.fidelity.score:.3f}; independent columns score {floor.fidelity.score:.3f}."
        + ("" if own.fidelity.score > floor.fidelity.score else " On this score the generator adds nothing.")
        + ("" if np.isnan(own.detector_auc) else detector),
    )
    report.answer("Can a model be trained on them?", _usefulness(result.utility))
    report.answer(
        "Do they keep the rules?",
        f"{own.broken_rows:,} of {len(result.synthetic):,} rows break any of the {len(own.rules)} stated or "
        "discovered rules."
        if len(own.rules)
        else "No rule was stated or discovered.",
    )
    chance = f" The columns are coarse: {own.chance_copies:.0%} of real rows equal another real row."
    report.answer(
        "Do they give real patients away?",
        f"{own.copied_rows:,} rows equal a real one.{chance if own.copied_rows else ''} {_closeness(result)}",
    )


def _usefulness(utility: pd.DataFrame | None) -> str:
    if utility is None:
        return _NO_HOLDOUT
    line = utility[utility["trained_on"] == "synthetic"].iloc[0]
    gap = with_interval(line["difference"], line["lower"], line["upper"], "+.3f")
    verdict = "That is clearly worse." if line["upper"] < 0 else "No loss is evident."
    if line["upper"] >= 0 and line["lower"] < -0.05:
        verdict = "The held-out patients are too few to rule out a real loss."
    return (
        f"Logistic regression trained on them has an AUC of {line['auc']:.3f} in real, held-out patients: "
        f"{gap} from training on real ones. {verdict}"
    )


def _closeness(result: Synthesis) -> str:
    if (lead := result.membership) is None:
        return "Their distance from real patients was not measured, since none were held out."
    verdict = "They reveal something of who was in the table." if lead.low > 0 else "That is not clearly above chance."
    return (
        "Nearness to a synthetic row tells training patients from held-out ones with an AUC of "
        f"{with_interval(0.5 + lead.difference, 0.5 + lead.low, 0.5 + lead.high, '.2f')}. {verdict}"
    )


def _add_likeness(report: Report, result: Synthesis) -> None:
    quality, section = result.quality["synthetic"], report.section("Columns, pairs and rules")
    columns = quality.fidelity.columns.sort_values("score").dropna(subset="score")
    section.figure(
        plot_densities(
            result.real[result.comparable], result.synthetic, list(columns["column"].head(_PLOTTED_COLUMNS))
        ),
        "densities",
        "Real and synthetic distributions, least alike first.",
    )
    section.table(
        columns.rename(columns=lambda name: name.replace("_", " ")),
        "Each column. A large p-value does not show that two distributions are equal",
        folded=True,
    )
    pairs = quality.fidelity.pairs
    section.table(pairs.nsmallest(20, "score"), "The least faithful pairs of columns", folded=True)
    if len(quality.rules):
        section.table(quality.rules, "Rules, and the real and synthetic rows that break each", folded=True)


def _add_privacy(report: Report, result: Synthesis) -> None:
    section = report.section("Privacy")
    section.caution(
        "No generator here gives a formal guarantee of privacy, and this report describes the real patients. "
        + (
            "Copies of real rows, rare categories and extreme numbers were allowed. "
            if result.generator.allow_copies
            else "Categories that under three patients have, and each column's two most extreme numbers, are withheld. "
        )
        + "Have the table reviewed before it is shared."
    )
    if result.distances is not None:
        section.figure(
            plot_neighbour_distances(result.distances),
            "distances",
            "A synthetic curve to the left of the hold-out's means rows nearer to training patients than strangers "
            "are. Withholding rare values also moves it there.",
        )


def _add_generator(report: Report, result: Synthesis) -> None:
    task, section = result.task, report.section("The generator")
    horizon = task.outcome.horizon
    section.text(f"{result.generator!r} learnt from {len(result.real):,} of {len(task):,} real rows.")
    if result.distances is not None and len(result.real) == len(task):
        section.text("Distances and usefulness are those of a second fit, which did not see a fifth of the patients.")
    if horizon is not None:
        section.text(
            f"In the synthetic table, '{task.outcome.column}' is the status at {horizon:g} days. Patients censored by "
            f"then are left out, so {task.y.mean():.1%} of the real rows have the event. Unless a class ratio was "
            f"given, the synthetic ones have the Kaplan-Meier risk, {task.prevalence:.1%}, and are compared with a "
            "sample of real rows that has it too."
        )
    if unused := [name for name in task.dropped if name in result.synthetic]:
        section.text(f"Synthesised, but not used to measure usefulness: {', '.join(unused)}.")
