"""The report's answers and sections on driver genes."""

from collections.abc import Sequence

import pandas as pd

from omics.clonality.drivers.comparison import SELECTED, DriverAnalysis
from omics.clonality.drivers.ranking import PASSENGER, RARE, RECURRENT
from omics.clonality.prevalence.cohort import NOTE_PREFIX
from omics.clonality.prevalence.counted_calls import mutations_of
from omics.io.formats.consequences import UNTRANSLATED
from omics.plots.drivers import plot_gene_prevalence, plot_oncoprint, plot_purity
from omics.plots.survival import plot_survival
from omics.plots.words import driver_groups, format_p
from pipelines.report.document import Report, Section, with_interval

_LEVEL = 0.05
_MOST_DRAWN = 25
_TRACKS = {"tmb": "Calls per Mb", "fraction_genome_altered": "Genome altered", "purity": "Purity"}


def add_drivers(
    report: Report, analysis: DriverAnalysis, endpoints: Sequence[str] | None = None, subtypes: pd.Series | None = None
) -> None:
    """Answer which genes drive and how their patients fare. By default, for every endpoint analysed."""
    comparison, sweep = analysis.comparison, analysis.sweep
    if endpoints is not None:
        wanted = [name.casefold() for name in endpoints]
        comparison, sweep = (table[table["endpoint"].map(str.casefold).isin(wanted)] for table in (comparison, sweep))
    tested = comparison[comparison["gene_set"] == SELECTED].dropna(subset="logrank_p")
    report.answer("Which genes are clonal drivers?", _genes_answer(analysis), figure="oncoprint")
    _add_methods(report, analysis)
    _add_genes(report.section("Driver genes"), analysis, subtypes)
    if analysis.selector.genes_ and len(comparison):
        figure = "".join(f"driver_survival_{endpoint}" for endpoint in tested["endpoint"][:1])
        report.answer("Do patients with a driver mutation fare worse?", _survival_answer(tested), figure)
        _add_survival(report.section("Survival by driver mutation"), analysis, tested, comparison, sweep)


def _add_methods(report: Report, analysis: DriverAnalysis) -> None:
    if mutations_of(analysis.cohort)["prevalence"].notna().any():
        text = "Each mutation's cellular prevalence was estimated from its reads, purity and copy number."
        report.method(text, "Roth A et al. Nat Methods 2014;11:396")
    shrunk = "" if analysis.selector.preset == "paper" else ", shrunk by the share of patients that chance explains"
    report.method(f"Driver genes were ranked, without outcomes, by their mean prevalence{shrunk}.")


def _genes_answer(analysis: DriverAnalysis) -> str:
    selector, mutated = analysis.selector, analysis.patients["driver_mutated"]
    if mutations_of(analysis.cohort)["gene"].isna().all():
        return "This cannot be told: no call names a gene. Annotate the calls first."
    if not selector.genes_:
        return "None qualifies: every mutated gene is too rare, or may be a passenger."
    chosen = selector.ranking_[selector.ranking_["selected"]]
    basis = "the highest mean cellular prevalence" + ("" if selector.preset == "paper" else ", shrunk by its evidence")
    if chosen["mean_prevalence"].isna().all():
        basis = "the most patients (without read counts there is no prevalence to rank by)"
    answer = (
        f"{', '.join(selector.genes_)}: the genes that qualify with {basis}. At least one is altered in "
        f"{mutated.sum()} of {mutated.count()} sequenced patients."
    )
    if selector.genes is None and len(selector.genes_) < selector.n_genes:
        answer += f" Up to {selector.n_genes} were sought, but no other gene qualifies."
    if selector.preset != "paper" and len(doubtful := chosen["gene"][chosen["status"] != RECURRENT]):
        answer += f" Not shown to be mutated more often than chance would give: {', '.join(doubtful)}."
    return answer


def _survival_answer(tested: pd.DataFrame) -> str:
    if tested.empty:
        return "This cannot be tested: it needs patients with and without one, and at least five events."
    clear = tested[tested["logrank_p"] * len(tested) < _LEVEL]
    worse = clear[~(clear["hazard_ratio"] < 1)]
    verdict = "No difference is shown."
    if len(worse):
        verdict = f"Yes, in {', '.join(worse['endpoint'])}."
        if (worse["adjusted_p"] >= _LEVEL).all():
            verdict = f"In {', '.join(worse['endpoint'])} they do, but this is not shown once purity is allowed for."
    elif len(clear):
        verdict = f"No: they fare better in {', '.join(clear['endpoint'])}."
    elif (tested["logrank_p"] < _LEVEL).any():
        verdict = f"No difference is shown once the {len(tested)} endpoints tested are allowed for."
    first = (clear if len(clear) else tested).iloc[0]
    answer = f"{verdict} {first['endpoint']}: hazard ratio {_ratio(first)}, log-rank {format_p(first['logrank_p'])}"
    if pd.isna(first["adjusted_hazard_ratio"]):
        return f"{answer}. It could not be adjusted for purity."
    count = first["adjusted_patients"]
    return f"{answer}; adjusted for purity {_ratio(first, 'adjusted_')}, in the {count:.0f} whose purity is known."


def _ratio(row: pd.Series, prefix: str = "") -> str:
    return with_interval(row[f"{prefix}hazard_ratio"], row[f"{prefix}lower"], row[f"{prefix}upper"], ".2f")


def _add_genes(section: Section, analysis: DriverAnalysis, subtypes: pd.Series | None) -> None:
    cohort, selector, ranking = analysis.cohort, analysis.selector, analysis.selector.ranking_
    section.text(_method(analysis))
    assumed = [note.removeprefix(NOTE_PREFIX) for note in cohort.notes if note.startswith(NOTE_PREFIX)]
    if assumed:
        section.caution(" ".join(note[0].upper() + note[1:] for note in assumed))
    if selector.preset != "paper" and (doubtful := (mutations_of(cohort)["consequence"] == UNTRANSLATED).sum()):
        section.caution(
            f"{doubtful:,} coding calls may be silent, and are taken as non-silent. Annotate them with a reference "
            "FASTA to tell."
        )
    if selector.genes_:
        tracks = analysis.features[list(_TRACKS)].rename(columns=_TRACKS)
        if subtypes is not None:
            tracks["Subtype"] = subtypes.dropna().astype(str)
        plot = plot_oncoprint(cohort, selector.genes_[:_MOST_DRAWN], preset=selector.preset, tracks=tracks)
        section.figure(plot, "oncoprint", "The selected genes. Each column is a patient; what is not known is blank.")
    common = ranking[ranking["status"] != RARE]
    if common["mean_prevalence"].notna().any():
        point = "a mutation" if selector.preset == "paper" else "a patient who is not hypermutated"
        caption = f"Each point is {point}. The number of patients is in brackets."
        section.figure(plot_gene_prevalence(cohort, ranking, preset=selector.preset), "gene_prevalence", caption)
    if len(common):
        header = {"gene": "Gene", "patients": "Patients", "mean_prevalence": "Mean prevalence", "selected": "Selected"}
        header |= {"status": "Status", "expected_patients": "Expected by chance", "q_value": "q", "score": "Score"}
        table = common[list(header)].rename(columns=header).dropna(axis=1, how="all")
        section.table(table, "Genes that are not rare", folded=len(table) > 12)
    section.table(analysis.calls.set_axis(["Outcome", "Calls"], axis=1), "What became of each call", folded=True)


def _method(analysis: DriverAnalysis) -> str:
    patients, ranking = analysis.patients, analysis.selector.ranking_
    text = (
        "Prevalence is the share of tumour cells that carry a mutation, scaled to the patient's founder clone. "
        f"Genes are chosen without outcomes. {patients['calls'].isna().sum()} patients without usable sequencing are "
        f"unknown, not wild type. {(ranking['status'] == RARE).sum():,} rare genes were dropped."
    )
    if analysis.selector.preset == "paper":
        return f"{text} As in the paper, every single-base change counts, and long genes and hypermutated patients too."
    return (
        f"{text} Non-silent PASS calls and TERT's promoter count, and for a patient's group deep deletions and "
        f"amplifications too. {patients['hypermutated'].sum()} hypermutated patient(s) had no say in the ranking, and "
        f"{(ranking['status'] == PASSENGER).sum()} genes that chance may explain were passed over."
    )


def _add_survival(
    section: Section, analysis: DriverAnalysis, tested: pd.DataFrame, comparison: pd.DataFrame, sweep: pd.DataFrame
) -> None:
    patients, groups = analysis.patients, driver_groups(analysis.patients["driver_mutated"])
    for endpoint in tested["endpoint"]:
        plot = plot_survival(analysis.cohort, groups, endpoint, seed=analysis.seed)
        section.figure(plot, f"driver_survival_{endpoint}", f"{endpoint} with and without a selected gene mutated.")
    purity = patients["purity"][patients["purity_source"] == "measured"].groupby(groups, observed=True).median()
    if purity.count() == 2:
        section.caution(
            "In a sample with little tumour, mutations go uncalled, so having no driver call may only mean low purity. "
            f"Median purity is {purity.iloc[0]:.2f} with a driver call and {purity.iloc[1]:.2f} without."
        )
        section.figure(plot_purity(patients), "driver_purity", "Measured purity in the two groups, with medians.")
    else:
        section.caution("Having no driver call may only mean low purity, and too few purities are known to check this.")
    caption = "Patients with any gene of a set mutated, against the rest, with 95% intervals."
    if not (comparison["gene_set"] == "known drivers").any():
        caption += " The cancer is not named, so no known drivers are compared. Give its TCGA code or genes as --known."
    section.table(_survival_table(comparison), caption, folded=len(comparison) > 12)
    caption = "The number of genes varied. Choosing the best row here would overstate its effect."
    section.table(_survival_table(sweep).drop(columns="Genes"), caption, folded=True)


def _survival_table(table: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            *(row["endpoint"], row["gene_set"], row["genes"], f"{row['mutated']} of {row['patients']}"),
            *(row["logrank_p"], _ratio(row), _ratio(row, "adjusted_")),
        )
        for _, row in table.iterrows()
    ]
    header = ["Endpoint", "Set", "Genes", "Mutated", "Log-rank p", "Hazard ratio", "Adjusted for purity"]
    return pd.DataFrame(rows, columns=header)
