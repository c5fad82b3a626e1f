"""The report's section on what was read, assumed and left out."""

from collections.abc import Sequence

import pandas as pd

from omics.clinical.values import spelt_alike, typed
from omics.core.cohort import Cohort
from omics.core.units import DAYS, Unit
from omics.io.summary import count_exclusions
from omics.plots.words import at_time, in_words
from omics.stats.groups import survival_table
from omics.stats.inputs import level_name
from omics.stats.patients import characteristics
from pipelines.report.document import Report, with_interval

SURVIVAL_CAPTION = "Survival by Kaplan-Meier, with 95% intervals (NR: not reached), and follow-up by its reverse."


def describe(cohort: Cohort) -> str:
    """Return one line on a cohort, for the top of a report."""
    line = (
        f"{len(cohort):,} patients; layers: {', '.join(cohort.layers)}."
        if cohort.layers
        else f"{len(cohort):,} patients."
    )
    return f"Simulated data: no real patients. {line}" if cohort.simulated else line


def add_cohort(
    report: Report,
    cohort: Cohort,
    covariates: Sequence[str] | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Show the flow of patients, the layers, endpoints and assumptions, and the patients' ``covariates``."""
    section = report.section("Data")
    for line in cohort.reading:
        section.text(f"{line}.")
    section.flow(_flow(cohort, next(iter(cohort.endpoints), None)))
    layers = [
        (name, len(layer), layer.shape[1], cohort.scales[name], f"{1 - layer.count().sum() / max(layer.size, 1):.1%}")
        for name, layer in cohort.layers.items()
    ]
    if layers:
        section.table(pd.DataFrame(layers, columns=["Layer", "Patients", "Features", "Scale", "Missing"]), "Layers")
    if endpoints := [survival_table(one).assign(group=name) for name, one in cohort.endpoints.items() if len(one)]:
        summary = survival_summary(pd.concat(endpoints), "months").rename(columns={"Group": "Endpoint"})
        competing = any("competing" in one for one in cohort.endpoints.values())
        section.table(summary, SURVIVAL_CAPTION + " A competing event counts as a censoring here." * competing)
    if known := [name for name in covariates or () if name in cohort.clinical]:
        table = characteristics(cohort.clinical[known].apply(typed).apply(spelt_alike))
        section.table(as_shown(table), "Patient characteristics: the clinical covariates")
    elif covariates is not None:
        section.text("There are no clinical covariates, so clinical Cox is the same for everyone.")
    for note in notes:
        section.caution(note)
    if cohort.notes:
        section.table(pd.DataFrame({"Note": cohort.notes}), "What was assumed while reading", folded=True)
    if len(cohort.conflicts):
        section.table(cohort.conflicts, "Outcome records that contradict each other, and which was used")
    if len(cohort.exclusions):
        counts = count_exclusions(cohort.exclusions.to_dict("records"))
        reasons = pd.DataFrame(counts, columns=["Left out of", "Reason", "Number"])
        section.table(reasons, "Exclusions; exclusions.tsv names each patient", folded=True)


def survival_summary(table: pd.DataFrame, unit: Unit) -> pd.DataFrame:
    """Write a `survival_table` for a reader, with times in this unit."""

    def time(days: float) -> str:
        return "NR" if pd.isna(days) else f"{days / DAYS[unit]:,.{0 if unit == 'days' else 1}f}"

    rows = []
    for row in table.to_dict("records"):
        median, low, high = (time(row[f"median_{part}"]) for part in ("days", "lower", "upper"))
        shown = {"Group": level_name(row["group"]), "Patients": row["patients"], "Events": row["events"]}
        shown[f"Median survival ({unit})"] = f"{median} ({low} to {high})"
        for name in table.filter(regex=r"^survival_\d+d$"):
            shown[f"At {at_time(float(name[9:-1]))}"] = with_interval(
                row[name], row[f"{name}_lower"], row[f"{name}_upper"], ".0%"
            )
        rows.append(shown | {f"Median follow-up ({unit})": time(row["follow_up_days"])})
    return pd.DataFrame(rows)


def as_shown(table: pd.DataFrame) -> pd.DataFrame:
    """Write a table of `characteristics` for a reader: each name once, and in words."""
    names = table["characteristic"].replace("rows", "patients")
    missing = table["missing"].astype(object).where(table["missing"].notna(), "")
    return table.assign(characteristic=names.map(in_words).mask(names.duplicated(), ""), missing=missing)


def _flow(cohort: Cohort, endpoint: str | None) -> list[tuple[str, int, dict[str, int]]]:
    def reasons(listed: pd.DataFrame) -> dict[str, int]:
        return {reason: count for _, reason, count in count_exclusions(listed.to_dict("records"))}

    listed = cohort.exclusions.drop_duplicates(["patient", "scope"])
    gone = listed[(listed["scope"] == "cohort") & ~listed["patient"].isin(cohort.patients)]
    steps = [("patients in the input", len(cohort) + len(gone), dict[str, int]())]
    steps += [("in the cohort", len(cohort), reasons(gone))] if len(gone) else []
    if endpoint:
        outcome = cohort.outcome(endpoint)
        lost = reasons(
            listed[(listed["scope"] == endpoint) & listed["patient"].isin(cohort.patients.difference(outcome.index))]
        )
        unlisted = len(cohort) - len(outcome) - sum(lost.values())
        lost |= {f"no record of {endpoint}": unlisted} if unlisted else {}
        steps.append((f"analysed for {endpoint}, with {outcome['event'].sum():,} events", len(outcome), lost))
    return steps
