"""The quality report of a synthetic table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from omics.synthesis.effects import Roles
from omics.synthesis.quality import Quality
from omics.synthesis.scores import column_shapes
from omics.synthesis.study import BASELINE, Onlooker, Synthesis, summary
from pipelines.report.document import Report, with_interval
from pipelines.report.easel import Easel

_PLOTTED_COLUMNS = 12
_NO_HOLDOUT = "Not measured: no patients were held out (that takes 10 of each class, and five groups)."


@dataclass(frozen=True)
class Figures(Onlooker):
    """Begins each figure of the report in ``folder`` as soon as its numbers are there."""

    easel: Easel
    folder: Path
    roles: Roles
    paper: bool

    def drawn(self, real: pd.DataFrame, synthetic: pd.DataFrame) -> None:
        """Begin the columns' distributions, least alike first."""
        schema = self.roles.schema(real)
        scores = column_shapes(schema.encode(real), schema.encode(synthetic), schema).dropna(subset="score")
        columns = [*scores.nsmallest(_PLOTTED_COLUMNS, "score")["column"]]
        self.easel.start(self.folder, "densities", "plot_densities", real[columns], synthetic[columns], columns)
        if self.paper:
            self.easel.start(self.folder, "cramers_v", "plot_associations", real)

    def assessed(self, quality: Quality) -> None:
        """Begin the coefficients and the Kaplan-Meier curves."""
        if len(effects := _effects(quality)):
            self.easel.start(self.folder, "effects", "plot_effects", effects)
            if quality.curves:
                self.easel.start(self.folder, "survival", "plot_curves", *quality.curves, str(self.roles.time))

    def measured(self, distances: dict[str, np.ndarray]) -> None:
        """Begin the distances."""
        self.easel.start(self.folder, "distances", "plot_neighbour_distances", distances)


def write_report(result: Synthesis, folder: Path, source: str, easel: Easel) -> Report:
    """Write ``report.html``, with what `Figures` began on this easel, and return the report."""
    report = Report("Synthetic patients", folder, source)
    report.method(f"Synthetic patients were drawn by {result.generator!r}, and compared with the real ones.")
    _add_effects(report, result, easel)
    _answer(report, result)
    section = report.section("Measures")
    section.table(
        summary(result).replace("_", " ", regex=True).rename(columns=lambda name: name.replace("_", " ")),
        "Independent columns, each drawn on its own, hold no information about any patient's outcome. A measure on "
        "which they do nearly as well proves little.",
    )
    if result.trial and result.trial.utility is not None:
        section.table(
            result.trial.utility.dropna(axis=1, how="all").rename(columns={"auc": "AUC", "f1": "F1"}),
            "Predicting the outcome in real, held-out patients; the difference from training on real patients has a "
            "95% interval.",
        )
    if result.trial and result.trial.characteristics is not None:
        section.table(result.trial.characteristics, "Synthetic and test rows beside the training rows", folded=True)
    _add_likeness(report, result, easel)
    _add_privacy(report, result, easel)
    _add_generator(report, result)
    report.write()
    return report


def _effects(quality: Quality) -> pd.DataFrame:
    return pd.DataFrame(quality.effects).dropna()


def _add_effects(report: Report, result: Synthesis, easel: Easel) -> None:
    quality, time = result.quality["synthetic"], result.source.roles.time
    if not len(effects := _effects(quality)):
        return
    model, unit = ("logistic regression", "odds") if time is None else ("Cox model", "hazard")
    far = effects[effects["gap"].abs() > 1].sort_values("gap", key=abs, ascending=False)
    verdict = f"Every coefficient of a {model} lies within one standard error of the real one."
    if len(far):
        verdict = (
            f"In a {model}, {len(far)} of {len(effects)} coefficients are more than one standard error from the real "
            f"one; the furthest is {far['term'].iloc[0]}, at {abs(far['gap'].iloc[0]):.1f}."
        )
    section, is_same = report.section("The same analysis of both tables"), not len(far)
    easel.place(section, "effects", "The distance of each synthetic coefficient from the real one.")
    if quality.curves:
        verdict += f" The Kaplan-Meier curves differ by at most {quality.curve_gap:.3f}."
        is_same &= quality.curve_gap < 1.36 / len(result.real) ** 0.5  # Kolmogorov's 5% point.
        easel.place(section, "survival", "Kaplan-Meier curves, with the real band.")
    section.table(effects, f"Log {unit} ratios in one model of all terms; the gap is in standard errors")
    if result.generator.adjust:
        section.text("The generator aims at these coefficients. Interactions and other curved effects may differ.")
    report.answer("Would an analysis of them find the same?", f"{'Yes' if is_same else 'No'}. {verdict}", "effects")


def _answer(report: Report, result: Synthesis) -> None:
    own, floor = result.quality["synthetic"], result.quality[BASELINE]
    detector = f" A forest tells them from real rows with an AUC of {own.detector_auc:.2f} (0.5 is chance)."
    report.answer(
        "Do the synthetic patients look real?",
        f"Their quality score is {own.fidelity.score:.3f}; independent columns score {floor.fidelity.score:.3f}."
        + ("" if own.fidelity.score > floor.fidelity.score else " On this score the generator adds nothing.")
        + ("" if np.isnan(own.detector_auc) else detector),
        "densities",
    )
    if result.source.task and result.source.roles.time is None:
        report.answer("Can a model be trained on them?", _usefulness(result.trial and result.trial.utility))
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
        "distances",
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
    if result.trial is None:
        return "Their distance from real patients was not measured, since none were held out."
    lead = result.trial.membership
    verdict = "They reveal something of who was in the table." if lead.low > 0 else "That is not clearly above chance."
    return (
        "Nearness to a synthetic row tells training patients from held-out ones with an AUC of "
        f"{with_interval(0.5 + lead.difference, 0.5 + lead.low, 0.5 + lead.high, '.2f')}. {verdict}"
    )


def _add_likeness(report: Report, result: Synthesis, easel: Easel) -> None:
    quality, section = result.quality["synthetic"], report.section("Columns, pairs and rules")
    columns = quality.fidelity.columns.sort_values("score").dropna(subset="score")
    easel.place(section, "densities", "Real and synthetic distributions, least alike first.")
    section.table(
        columns.rename(columns=lambda name: name.replace("_", " ")),
        "Each column. A large p-value does not show that two distributions are equal",
        folded=True,
    )
    pairs = quality.fidelity.pairs
    section.table(pairs.nsmallest(20, "score"), "The least faithful pairs of columns", folded=True)
    if result.paper:
        easel.place(section, "cramers_v", "Cramér's V of the real columns, numbers in fifths.")
    if len(quality.rules):
        section.table(quality.rules, "Rules, and the real and synthetic rows that break each", folded=True)


def _add_privacy(report: Report, result: Synthesis, easel: Easel) -> None:
    section = report.section("Privacy")
    section.caution(
        "No generator here gives a formal guarantee of privacy, and this report describes the real patients. "
        + (
            "Copies of real rows, rare categories and extreme numbers were allowed. "
            if result.generator.allow_copies
            else "Categories of under three patients, but for stages, and each column's extreme numbers are withheld. "
        )
        + "Have the table reviewed before it is shared."
    )
    if result.trial:
        easel.place(
            section,
            "distances",
            "A synthetic curve to the left of the hold-out's means rows nearer to training patients than strangers "
            "are. Withholding rare values also moves it there.",
        )


def _add_generator(report: Report, result: Synthesis) -> None:
    source, section = result.source, report.section("The generator and its data")
    section.text(f"The generator learnt from {len(result.real):,} of {len(source.table):,} real rows.")
    if result.trial and len(result.real) == len(source.table):
        section.text("Distances and usefulness are those of a second fit, which did not see a fifth of the patients.")
    if source.notes:
        section.text(" ".join(source.notes))
    if (task := source.task) and task.outcome.horizon:
        section.text(
            f"In the synthetic table, '{task.outcome.column}' is the status at {task.outcome.horizon:g} days. For the "
            f"{len(task.censored or ()):,} patients censored by then, it was drawn from their chance of the event."
        )
    if task and (unused := [name for name in task.dropped if name in result.synthetic]):
        section.text(f"Synthesised, but in no model of the outcome: {', '.join(unused)}.")
    if len(source.exclusions):
        section.table(source.exclusions.value_counts("reason").reset_index(name="rows"), "Rows left out")
    if source.withheld:
        section.table(pd.DataFrame(source.withheld.items(), columns=["column", "reason"]), "Columns left out")
