"""A cohort's driver genes, with their tables and report."""

from collections.abc import Sequence
from pathlib import Path

from omics.clonality.drivers.comparison import DriverAnalysis, analyse_drivers
from omics.clonality.drivers.ranking import RARE
from omics.clonality.drivers.selection import DriverSelector
from omics.clonality.prevalence.counted_calls import is_call, mutations_of
from omics.clonality.prevalence.patient_tables import with_whole_numbers
from omics.core.cohort import Cohort
from omics.core.outputs import output_folder, write_table, write_tables
from omics.errors import InputError
from pipelines.provenance import write_provenance
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report
from pipelines.report.drivers import add_drivers


def drivers(
    cohort: Cohort,
    out: str | Path,
    selector: DriverSelector | None = None,
    *,
    preset: str = "default",
    endpoints: Sequence[str] | None = None,
    known: str | Sequence[str] | None = None,
    seed: int = 0,
) -> DriverAnalysis:
    """Run `omics.clonality.analyse_drivers`, and write its tables, figures and report into a folder."""
    if mutations_of(cohort)["gene"].isna().all():
        raise InputError(f"No mutation of {cohort.name} names a gene. Add genes with 'prognomics annotate', or VEP.")
    with output_folder(out, "drivers") as folder:
        analysis = analyse_drivers(cohort, selector, preset=preset, endpoints=endpoints, known=known, seed=seed)
        write_drivers(analysis, folder)
        write_table(analysis.cohort.exclusions, folder / "exclusions.tsv")
        write_provenance(
            folder, cohort, analysis.selector.get_params() | {"endpoints": endpoints, "known": known, "seed": seed}
        )
        report = Report(f"Driver genes of {cohort.name}", folder, describe(cohort))
        add_drivers(report, analysis)
        add_cohort(report, analysis.cohort)
        report.write()
    return analysis


def write_drivers(analysis: DriverAnalysis, folder: Path) -> None:
    """Write ``drivers.tsv`` and the other tables of a driver analysis into a folder."""
    ranking, mutations = analysis.selector.ranking_, mutations_of(analysis.cohort)
    ranking = ranking.round({"mean_prevalence": 4, "expected_patients": 2, "score": 4})
    shown = ["patient", "gene", "chrom", "pos", "ref", "alt", "consequence", "filter", "ref_counts", "alt_counts"]
    shown += ["cluster_id", "prevalence", "prevalence_std", "scaled_prevalence", *{"other_genes"} & {*mutations}]
    tables = {
        "drivers": ranking[(ranking["status"] != RARE) | ranking["selected"]],
        "driver_all_genes": ranking,
        "driver_groups": analysis.patients.reset_index(),
        "driver_survival": analysis.comparison,
        "driver_sweep": analysis.sweep,
        "driver_events": analysis.selector.events(analysis.cohort),
        "clonal_features": analysis.features.round(4).reset_index(),
        "driver_calls": analysis.calls,
        "prevalence": with_whole_numbers(mutations.loc[is_call(mutations), shown]),
    }
    write_tables(tables, folder)
