"""The report's section on what was read, assumed and left out."""

from collections.abc import Sequence

import pandas as pd

from omics.core.cohort import Cohort
from omics.io.summary import count_exclusions
from pipelines.report.document import Report


def describe(cohort: Cohort) -> str:
    """Return one line on a cohort, for the top of a report."""
    line = f"{len(cohort):,} patients; layers: {', '.join(cohort.layers) or 'none'}."
    return f"Simulated data: no real patients. {line}" if cohort.simulated else line


def add_cohort(
    report: Report, cohort: Cohort, covariates: Sequence[str] | None = None, notes: Sequence[str] = ()
) -> None:
    """Show the layers, endpoints, assumptions and exclusions, and the covariates of an analysis that has them."""
    section = report.section("Data")
    for line in cohort.reading:
        section.text(f"{line}.")
    layers = [
        (name, len(layer), layer.shape[1], cohort.scales[name], f"{1 - layer.count().sum() / max(layer.size, 1):.1%}")
        for name, layer in cohort.layers.items()
    ]
    if layers:
        section.table(pd.DataFrame(layers, columns=["Layer", "Patients", "Features", "Scale", "Missing"]), "Layers")
    endpoints = [(name, len(one), one["event"].sum(), one["time"].median()) for name, one in cohort.endpoints.items()]
    if endpoints:
        section.table(pd.DataFrame(endpoints, columns=["Endpoint", "Patients", "Events", "Median days"]), "Endpoints")
    if covariates is not None:
        section.text(
            f"Clinical covariates: {', '.join(covariates) or 'none, so clinical Cox is the same for everyone'}."
        )
    for note in notes:
        section.caution(note)
    if cohort.notes:
        section.table(pd.DataFrame({"Note": cohort.notes}), "What was assumed while reading", folded=True)
    if len(cohort.conflicts):
        section.table(cohort.conflicts, "Outcome records that contradict each other, and which was used")
    if len(cohort.exclusions):
        counts = count_exclusions(cohort.exclusions.to_dict("records"))
        reasons = pd.DataFrame(counts, columns=["Left out of", "Reason", "Number"])
        section.table(reasons, "Exclusions; exclusions.tsv names each patient")
