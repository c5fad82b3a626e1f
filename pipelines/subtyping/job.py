"""The `subtype` command's job: from a cohort to a folder of tables, figures and a report."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from omics.core.cohort import Cohort
from omics.core.outputs import output_folder, write_table
from omics.expression.enrichment import GeneSets
from omics.subtyping import Subtyper
from pipelines.provenance import write_provenance
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report
from pipelines.subtyping.analysis import SubtypeAnalysis, analyse_subtypes, write_subtypes
from pipelines.subtyping.report import add_subtypes


def subtype(
    cohort: Cohort | Sequence[Cohort],
    out: str | Path,
    subtyper: Subtyper | None = None,
    *,
    resamples: int | None = None,
    fits: int = 1,
    references: pd.DataFrame | None = None,
    gene_sets: GeneSets | None = None,
    templates: Sequence[str] | None = None,
) -> SubtypeAnalysis:
    """Find and check subtypes, and write their tables, figures and report.

    Parameters
    ----------
    cohort, subtyper, resamples, fits, references, gene_sets, templates
        As in `analyse_subtypes`.
    out
        The folder for the results.

    Returns
    -------
    SubtypeAnalysis

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> from omics.subtyping import Subtyper
    >>> analysis = subtype(simulate_cohort(60), mkdtemp(), Subtyper(method="pca"), resamples=2, fits=0)
    """
    with output_folder(out, "subtype") as folder:
        analysis = analyse_subtypes(
            cohort,
            subtyper,
            resamples=resamples,
            fits=fits,
            references=references,
            gene_sets=gene_sets,
            templates=templates,
        )
        cohort, checks = analysis.cohort, {"resamples": resamples, "fits": fits, "templates": templates}
        write_subtypes(analysis, folder)
        write_table(cohort.exclusions, folder / "exclusions.tsv")
        write_provenance(folder, cohort, analysis.subtyper.get_params() | checks)
        report = Report(f"Subtypes of {cohort.name}", folder, describe(cohort))
        chosen = analysis.subtyper.endpoint
        add_subtypes(report, analysis, None if chosen is None else [chosen])
        add_cohort(report, cohort)
        report.write()
    return analysis
