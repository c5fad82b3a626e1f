"""A cohort's driver genes, with their tables and report."""

import logging
from pathlib import Path
from typing import Any

from omics.clonality.drivers import comparison
from omics.clonality.drivers.comparison import DriverAnalysis
from omics.clonality.drivers.ranking import RARE
from omics.clonality.drivers.selection import DriverSelector
from omics.clonality.prevalence.counted_calls import is_call, mutations_of
from omics.clonality.prevalence.patient_tables import with_whole_numbers
from omics.core.cohort import Cohort
from omics.core.outputs import output_folder, write_table
from omics.errors import InputError
from pipelines.provenance import write_provenance
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report
from pipelines.report.drivers import add_drivers

logger = logging.getLogger(__name__)


def analyse_drivers(cohort: Cohort, selector: DriverSelector | None = None, **options: Any) -> DriverAnalysis:
    """Run `omics.clonality.analyse_drivers`, and log what it assumed and found."""
    analysis = comparison.analyse_drivers(cohort, selector, **options)
    for note in analysis.cohort.notes:
        if note not in cohort.notes:
            logger.info(note)
    logger.info("Driver genes: %s.", ", ".join(analysis.selector.genes_) or "none qualifies")
    return analysis


def drivers(cohort: Cohort, out: str | Path, selector: DriverSelector | None = None, **options: Any) -> DriverAnalysis:
    """Run `analyse_drivers`, and write its tables, figures and report into a folder."""
    if mutations_of(cohort)["gene"].isna().all():
        raise InputError(f"No mutation of {cohort.name} names a gene. Add genes with 'prognomics annotate', or VEP.")
    with output_folder(out, "drivers") as folder:
        analysis = analyse_drivers(cohort, selector, **options)
        write_drivers(analysis, folder)
        write_table(analysis.cohort.exclusions, folder / "exclusions.tsv")
        write_provenance(folder, cohort, analysis.selector.get_params() | options)
        report = Report(f"Driver genes of {cohort.name}", folder, describe(cohort))
        add_drivers(report, analysis)
        add_cohort(report, analysis.cohort)
        report.write()
    return analysis


def write_drivers(analysis: DriverAnalysis, folder: Path) -> None:
    """Write ``drivers.tsv`` and the other tables of a driver analysis into a folder."""
    ranking, mutations = analysis.selector.ranking_, mutations_of(analysis.cohort)
    ranking = ranking.round({"mean_prevalence": 4, "expected_patients": 2})
    shown = ["patient", "gene", "chrom", "pos", "ref", "alt", "consequence", "filter", "ref_counts", "alt_counts"]
    shown += ["cluster_id", "prevalence", "prevalence_std", "scaled_prevalence"]
    tables = {
        "drivers": ranking[(ranking["status"] != RARE) | ranking["selected"]],
        "driver_all_genes": ranking,
        "driver_groups": analysis.patients.reset_index(),
        "driver_survival": analysis.comparison,
        "driver_sweep": analysis.sweep,
        "driver_calls": analysis.calls,
        "prevalence": with_whole_numbers(mutations.loc[is_call(mutations), shown]),
    }
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
