"""Writes a survival analysis: its tables, figures and report."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from omics.core.outputs import output_folder, write_table
from omics.core.units import DAYS, Unit
from omics.plots.forest import plot_forest, plot_spline
from omics.plots.style import literal
from omics.plots.survival import plot_survival
from omics.plots.words import at_time, format_p, format_ratio, in_words
from omics.stats.inputs import level_name
from omics.stats.nonparametric import LogRank, step_function
from pipelines.provenance import write_provenance
from pipelines.report import references
from pipelines.report.cohort import SURVIVAL_CAPTION, add_cohort, as_shown, describe, survival_summary
from pipelines.report.document import Report, with_interval
from pipelines.survival.analysis import SurvivalAnalysis

_LEVEL = 0.05
_MODELS = {
    "multivariable": "One Cox model of all variables, on the patients who have them all.",
    "univariable": "A Cox model of each variable alone.",
    "competing_event": "The Cox model of the competing event.",
    "fine_gray": "The Fine-Gray model: a ratio above 1 means that more patients have the event in the end.",
}


def write_survival(analysis: SurvivalAnalysis, out: str | Path, causes: Mapping[str, str] | None = None) -> Path:
    """Write the tables, figures and report of an analysis.

    Parameters
    ----------
    analysis, out
        The result of `analyse_survival`, and the folder.
    causes
        The names that "event" and "competing" have in ``incidence.tsv``.

    Returns
    -------
    pathlib.Path
        Of the report.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> from pipelines.survival import analyse_survival
    >>> write_survival(analyse_survival(simulate_cohort()), mkdtemp()).name
    'report.html'
    """
    cohort, tables = analysis.cohort, dict(analysis.tables)
    tables["incidence"] = tables["incidence"].assign(cause=tables["incidence"]["cause"].replace(causes or {}))
    if analysis.splines:
        curves = {name: spline.curve for name, spline in analysis.splines.items()}
        tables["spline"] = pd.concat(curves, names=["variable"]).reset_index(0)
    with output_folder(out, "survival") as folder:
        for name, table in (tables | {"exclusions": cohort.exclusions}).items():
            write_table(table.assign(**table.filter(["group"]).astype(object).map(level_name)), folder / f"{name}.tsv")
        write_provenance(folder, cohort, asdict(analysis.settings))
        report = Report(f"{_title(analysis)} in {Path(cohort.name).name}", folder, describe(cohort))
        for add in (_add_curves, _add_splines, _add_models, _add_proportionality, _add_subgroups, _add_screen):
            add(report, analysis)
        if "characteristics" in tables:
            report.section("Patients").table(as_shown(tables["characteristics"]), "Characteristics")
        add_cohort(report, replace(cohort, endpoints={analysis.endpoint: analysis.outcome}))
        report.write()
    return Path(out) / "report.html"


def _title(analysis: SurvivalAnalysis) -> str:
    return in_words(analysis.endpoint) if analysis.endpoint.isupper() else "Survival"


def _unit(analysis: SurvivalAnalysis) -> Unit:
    longest = analysis.outcome["time"].max()
    return "years" if longest > 10 * DAYS["years"] else "months" if longest > 6 * DAYS["months"] else "days"


def _add_curves(report: Report, analysis: SurvivalAnalysis) -> None:
    outcome, settings, unit, tests = analysis.outcome, analysis.settings, _unit(analysis), analysis.tables.get("tests")
    section, summary = report.section("Survival", folded=False), survival_summary(analysis.tables["groups"], unit)
    for caution in dict.fromkeys(analysis.cautions):
        section.caution(caution)
    medians = "; ".join(f"{row.iloc[0]}, {row.iloc[3]}" for _, row in summary.iterrows())
    question, answer, heading = "How long do patients survive?", f"Median in {unit} (95% CI): {medians}.", ""
    if tests is not None and analysis.groups is not None:
        question = f"Does survival differ by {analysis.groups.name}?"
        answer = f"{_verdict(tests.iloc[0], analysis)} {answer}"
        heading = _test(tests.iloc[0], analysis) if analysis.best_cut or settings.strata else ""

    def curves(*, incidence: bool) -> None:
        ax = plot_survival(
            outcome,
            analysis.groups,
            time_unit="days",
            unit=unit,
            until=settings.until and settings.until / DAYS[unit],
            reference=analysis.reference,
            test=not analysis.best_cut if incidence else heading or True,
            incidence=incidence,
            seed=settings.seed,
        )
        ax.set_ylabel(ax.get_ylabel() if incidence else literal(_title(analysis)))
        if analysis.groups is not None and len(settings.by) == 1:
            ax.set_title(literal(in_words(analysis.groups.name)), fontsize="medium", loc="left")
        kind = "Cumulative incidence" if incidence else "Kaplan-Meier curves"
        section.figure(ax, "incidence" if incidence else "survival", f"{kind}, with 95% bands.")

    if "competing" in outcome:
        _add_incidence(report, analysis)
        curves(incidence=True)
        question = question.replace("survival", "the event's hazard").replace("survive", "stay free of the event")
        section.caution(
            "Kaplan-Meier's curves, medians and means treat the competing event as a censoring. They describe a world "
            "without it, and overstate the event's probability. For that, read the cumulative incidence."
        )
    report.answer(question, answer, "survival")
    curves(incidence=False)
    section.table(summary, SURVIVAL_CAPTION)
    entry = ", with patients at risk from their entry" if "entry" in outcome else ""
    report.method(f"Survival was estimated by Kaplan-Meier{entry}, with log-scale intervals.", references.KAPLAN_MEIER)
    if tests is not None:
        section.table(
            tests.rename(columns={"p_chi2": "Chi-square p"}), "Tests. Those of pairs are adjusted by Holm's method."
        )
        _describe_tests(report, analysis, tests)


def _add_incidence(report: Report, analysis: SurvivalAnalysis) -> None:
    rows, tests = [], analysis.tables.get("tests")
    for (group, cause), curve in analysis.tables["incidence"].groupby(["group", "cause"], sort=False):
        row = {"Group": level_name(group), "Cause": {"event": "The event", "competing": "The competing event"}[cause]}
        for day in sorted({*analysis.settings.landmarks}):
            share, low, high = (
                float(step_function(curve["days"], curve[name], day, 0)) for name in ("incidence", "lower", "upper")
            )
            row[at_time(day)] = with_interval(share, low, high, ".1%") if day <= curve["days"].max() else "–"
        rows.append(row)
    table = pd.DataFrame(rows)
    report.sections[-1].table(table, "Cumulative incidence, with 95% intervals.")
    last = next((name for name in table.columns[:1:-1] if (table[name] != "–").all()), table.columns[2])
    shown = "; ".join(f"{row['Group']}, {row[last]}" for _, row in table[table["Cause"] == "The event"].iterrows())
    gray = [] if tests is None else [f" {_test(row, analysis)}." for _, row in tests.query("test == 'Gray'").iterrows()]
    report.answer(
        "How many have the event?", f"By {last}, allowing for the competing event: {shown}.{''.join(gray)}", "incidence"
    )
    report.method("Cumulative incidence was estimated by the Aalen-Johansen method.", references.AALEN_JOHANSEN)


def _test(row: pd.Series, analysis: SurvivalAnalysis) -> str:
    name = {"Best cut": "best cut, corrected", "Gray": "Gray's test"}.get(row["test"], "log-rank")
    kind = (
        "stratified "
        if analysis.settings.strata
        else "permutation " * bool(row["permutations"] and not analysis.best_cut)
    )
    text = f"{kind}{name} {format_p(LogRank(0, 0, 0, row['p_value'], row['permutations']))}"
    return text[0].upper() + text[1:]


def _verdict(row: pd.Series, analysis: SurvivalAnalysis) -> str:
    return f"{'Yes' if row['p_value'] < _LEVEL else 'No difference is shown'}. {_test(row, analysis)}."


def _describe_tests(report: Report, analysis: SurvivalAnalysis, tests: pd.DataFrame) -> None:
    names, permutations = set(tests["test"]), tests["permutations"].iloc[0]
    how = f", stratified by {', '.join(analysis.settings.strata)}" if analysis.settings.strata else ""
    how += f", with a p-value from {permutations:,} permutations" if permutations else ""
    if analysis.best_cut:
        report.method(f"The marker was cut at the maximally selected log-rank statistic{how}.", references.BEST_CUT)
    else:
        report.method(f"Groups were compared by the log-rank test{how}.", references.LOG_RANK)
    if "Pairwise log-rank" in names:
        report.method("Tests of pairs were adjusted by Holm's method.", references.HOLM)
    if "Gray" in names:
        report.method("Cumulative incidences were compared by Gray's test.", references.GRAY)
    if "Gehan-Breslow" in names:
        report.method("Weighted log-rank tests were added.", references.LIFELINES, uses=["lifelines"])


def _add_splines(report: Report, analysis: SurvivalAnalysis) -> None:
    for name, spline in analysis.splines.items():
        shape = "It bends" if spline.p_nonlinear < _LEVEL else "No departure from a straight line is shown"
        effect = "It is related to the hazard" if spline.p_value < _LEVEL else "No effect is shown"
        answer = f"{effect} ({format_p(spline.p_value)}). {shape} ({format_p(spline.p_nonlinear)})."
        report.answer(f"What is the effect of {name}, without a cut?", answer, f"spline_{name}")
        caption = "A restricted cubic spline over the central 95% of values, with its 95% band."
        report.sections[0].figure(plot_spline(spline, in_words(name)), f"spline_{name}", caption)
        report.method("Markers were modelled by restricted cubic splines with up to four knots.", references.SPLINES)


def _add_models(report: Report, analysis: SurvivalAnalysis) -> None:
    if "cox" not in analysis.tables:
        return
    settings = analysis.settings
    section = report.section("Hazard ratios")
    models = analysis.tables["cox"].groupby("model")
    is_asked = "multivariable" in models.groups or bool(settings.covariates or settings.onset)
    for name in (name for name in _MODELS if name in models.groups):
        table = models.get_group(name)
        if is_asked:
            measure = "Subdistribution HR" if name == "fine_gray" else "Hazard ratio"
            section.figure(plot_forest(table, measure=measure), f"forest_{name}", _MODELS[name])
        else:
            ratios = ["reference" if row.is_reference else _ratio(row) for row in table.itertuples()]
            shown = table[["variable", "level", "patients", "events"]].assign(**{"Ratio (95% CI)": ratios})
            section.table(shown.join(table["p_value"]), _MODELS[name])
    if is_asked:
        name = "multivariable" if "multivariable" in models.groups else "univariable"
        table = models.get_group(name)
        clear = table[table["p_value"] < _LEVEL].sort_values("p_value").head(5)
        found = "; ".join(f"{row.variable} ({row.level}), {_ratio(row)}" for row in clear.itertuples())
        answer = f"The clearest hazard ratios: {found}." if found else "None is shown to matter."
        report.answer("Which variables matter, given the others?", answer, f"forest_{name}")
        events, terms = table.groupby("variable")["events"].sum().max(), (~table["is_reference"]).sum()
        if events < 10 * terms:
            section.caution(f"{events} events are few for {terms} terms, so the estimates are unsteady.")
    kind = "Cause-specific hazard" if "competing" in analysis.outcome else "Hazard"
    how = f", stratified by {', '.join(settings.strata)}" if settings.strata else ""
    how += ", with covariates that change over time" if settings.onset or "patient" in analysis.outcome else ""
    report.method(f"{kind} ratios are from Cox models of complete cases{how}, with Efron's ties.", references.COX)
    if "fine_gray" in models.groups:
        report.method("Subdistribution hazard ratios are from the Fine-Gray model.", references.FINE_GRAY)


def _ratio(row: Any) -> str:
    return format_ratio(row.hazard_ratio, row.lower, row.upper)


def _add_proportionality(report: Report, analysis: SurvivalAnalysis) -> None:
    unit = _unit(analysis)
    means = analysis.tables["restricted_means"]
    checks = analysis.tables.get("proportional_hazards")
    section, until = report.section("Restricted means"), f"{means['until_days'][0] / DAYS[unit]:.1f} {unit}"
    scaled = means[["mean_days", "difference", "lower", "upper"]] / DAYS[unit]
    table = pd.DataFrame({"Group": means["group"].map(level_name), f"Mean ({unit})": scaled["mean_days"].round(2)})
    if len(means) > 1 and not analysis.best_cut:
        differences = [with_interval(gain, low, high, "+.2f") for _, gain, low, high in scaled.to_numpy()]
        table = table.assign(**{"Difference (95% CI)": differences, "p": means["p_value"]})
    section.table(table, f"Mean time without the event in the first {until}, not adjusted or stratified.")
    report.method(f"Restricted mean survival was estimated up to {until}.", references.RESTRICTED_MEAN)
    if checks is None:
        return
    section.table(checks, "Check of proportional hazards")
    report.method(
        "Proportional hazards were checked by score tests on Schoenfeld residuals.", references.PROPORTIONALITY
    )
    if len(doubtful := checks["term"][:-1][checks["p_value"][:-1] < _LEVEL]):
        shown = "; ".join(f"{group}, {mean:.1f}" for group, mean in table.iloc[:, :2].to_numpy())
        answer = f"Not for {', '.join(doubtful)} (all terms together, {format_p(checks['p_value'].iloc[-1])})."
        answer += " Read those hazard ratios as averages over the follow-up."
        if len(means) > 1:
            answer += f" Restricted means need no such assumption. In the first {until}: {shown}."
            answer += (
                ""
                if analysis.settings.weighted
                else " For tests that stress early or late differences, add --weighted."
            )
        report.answer("Are the hazards proportional?", answer)
        section.folded = False


def _add_subgroups(report: Report, analysis: SurvivalAnalysis) -> None:
    if (table := analysis.tables.get("subgroups")) is None:
        return
    p_values = table.groupby("variable")["interaction_p"].first().dropna()
    clear = p_values[p_values * len(p_values) < _LEVEL]
    found = ", ".join(f"{name} ({format_p(p_value)})" for name, p_value in clear.items())
    verdict = f"Yes, by {found}" if found else "No interaction is shown"
    report.answer(
        "Does the effect differ between subgroups?", f"{verdict}, allowing for {len(p_values)} tests.", "subgroups"
    )
    against = "for each unit" if analysis.splines else f"against {level_name(analysis.reference)}"
    caption = f"The effect of {analysis.settings.by[0]}, {against}, within each subgroup."
    report.sections[0].figure(plot_forest(table), "subgroups", caption)
    report.method("Interactions were tested by likelihood ratio, with a baseline hazard for each subgroup.")


def _add_screen(report: Report, analysis: SurvivalAnalysis) -> None:
    if (table := analysis.tables.get("screen")) is None:
        return
    found, adjusters = table[table["q_value"] < _LEVEL], [*analysis.settings.by, *analysis.settings.covariates]
    how = f", adjusted for {', '.join(adjusters)}" if adjusters else ""
    first = f" The first are {', '.join(found['feature'].astype(str).head(5))}." if len(found) else ""
    answer = f"{len(found):,} of {table['p_value'].count():,} at a false discovery rate of 5%{how}.{first}"
    report.answer("Which features are related to survival?", answer)
    caption = "The leading features, for one standard deviation. Having been chosen, their ratios are too large."
    report.section("Screen").table(table.drop(columns="standard_deviation").head(25), caption)
    report.method(
        f"Each feature was tested in a Cox model{how}, with false discovery rates.", references.COX, references.FDR
    )
