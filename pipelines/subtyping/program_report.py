"""The report's part on programs: their table and heat map, what the subtypes follow, and the other stable splits."""

import pandas as pd

from omics.expression.differential import FDR
from omics.expression.signatures import tissue_scores
from omics.plots.subtypes import plot_programs
from omics.plots.words import format_ratio
from omics.subtyping.artefacts import STRONG_EFFECT
from omics.subtyping.meaning import REPLICATION, ProgramSummary, describe_split
from omics.subtyping.stability import STABLE_AGREEMENT
from pipelines.report.document import Section
from pipelines.subtyping.analysis import SubtypeAnalysis

_STABLE_PROGRAM = 0.7
_SHOWN = 3


def meaning_answer(analysis: SubtypeAnalysis, programs: ProgramSummary) -> str:
    """Say which programs the subtypes follow and, where purity is not measured, which tissue their genes suggest."""
    found = describe_split(analysis.subtypes, analysis.subtyper.program_scores_).head(_SHOWN)
    parts = [
        f"{name.replace('_', ' ')} ({programs.table['name'][name]}), highest in subtype {subtype} (effect {effect:.2f})"
        for name, effect, subtype in found.itertuples()
    ]
    answer = f"Mostly {'; '.join(parts)}." if parts else "No program alone."
    if "purity" in analysis.factors:
        return answer
    tissues = tissue_scores(analysis.cohort)
    if not {"stroma", "immune cells"} & {*tissues}:
        return f"{answer} Neither purity nor marker genes of normal cells are measured, so the split may follow purity."
    found = describe_split(analysis.subtypes, tissues)
    parts = [f"{name} (highest in subtype {top}, effect {effect:.2f})" for name, effect, top in found.itertuples()]
    answer += f" Purity is not measured. By marker genes, the split follows {', '.join(parts) or 'no normal tissue'}."
    return answer + " It may therefore be a cut along purity." * bool({"stroma", "immune cells"} & {*found.index})


def add_programs(section: Section, analysis: SubtypeAnalysis) -> None:
    """Add the table of programs, their heat map, and the programs that give a stable split."""
    if (programs := analysis.programs) is None:
        if analysis.subtyper.preset != "paper":
            section.text("There are no programs: no layer holds more structure than noise would.")
        return
    table = programs.table.join(analysis.stability.programs).rename(index=lambda name: name.removeprefix("program_"))
    section.table(_overview(table, programs.enrichment), _caption(table, analysis.subtyper.endpoint_))
    names = [f"{number}  {name}" for number, name in table["name"].items()]
    tracks = analysis.factors.filter(regex="^(cohort|purity|depth|sex|batch)").join(
        analysis.references.iloc[:, -_SHOWN:], rsuffix=" "
    )
    if "sex" in tracks:
        tracks["sex"] = tracks["sex"].map({0: "female", 1: "male"})
    heat_map = plot_programs(analysis.subtyper.program_scores_.set_axis(names, axis=1), analysis.subtypes, tracks)
    section.figure(heat_map, "programs", "Each column is a patient. In the tracks, darker is higher and white unknown.")
    others = table[table["split_stability"] >= STABLE_AGREEMENT]
    if len(others):
        shown = others[["name", "split_stability", "follows"]].reset_index()
        section.table(
            shown.set_axis(["Program", "Leading features", "Agreement", "Follows"], axis=1),
            "Stable alternatives: each of these programs splits the patients in two in a way that returns in "
            "subsamples. To use one, run prognomics subtype --program N.",
        )
    if len(analysis.templates):
        clear = (analysis.templates["adjusted_p"] <= FDR).groupby(analysis.templates["template"])
        counts = clear.agg(["size", "sum"]).reset_index().set_axis(["Template", "Patients", "Of them clear"], axis=1)
        section.table(counts, f"Published subtypes by nearest template; clear at a false discovery rate of {FDR:.0%}.")


def _overview(table: pd.DataFrame, enrichment: pd.DataFrame) -> pd.DataFrame:
    shares = table.filter(like="share_").rename(columns=lambda name: name.removeprefix("share_"))
    shown = {
        "Leading features": table["name"] + (" (like " + table["resembles"].astype(object) + ")").fillna(""),
        "Share of layer": shares.apply(
            lambda row: ", ".join(f"{k} {v:.0%}" for k, v in row.nlargest(2).items()), axis=1
        ),
        "Stability": table["stability"].map(lambda value: f"{value:.2f}" + " (unstable)" * (value < _STABLE_PROGRAM)),
        "Follows": table["follows"].astype(object) + table["set_aside"].map({True: " (set aside)", False: ""}),
    }
    if len(enrichment):
        best = (
            enrichment[(enrichment["adjusted_p"] <= FDR) & (enrichment["correlation"] >= STRONG_EFFECT)]
            .groupby("program")
            .head(1)
        )
        sets = {
            row.program.removeprefix("program_"): f"{row.gene_set} (r = {row.correlation:.2f})"
            for row in best.itertuples()
        }
        shown["Gene set"] = pd.Series(sets, dtype=object)
    if "hazard_ratio" in table:
        shown["Hazard ratio"] = table.apply(lambda row: format_ratio(row.hazard_ratio, row.lower, row.upper), axis=1)
        shown["Adjusted p"] = table["adjusted_p"]
    if "replicates" in table:
        shown["Replicates"] = table["replicates"]
    return pd.DataFrame(shown, table.index).reset_index(names="Program")


def _caption(table: pd.DataFrame, endpoint: str | None) -> str:
    caption = "Programs. Stability is the correlation with the closest program of a subsample."
    if "hazard_ratio" in table:
        caption += f" Hazard ratios are for {endpoint}, per SD, with p adjusted for {len(table)} programs."
    if "replicates" in table:
        caption += (
            " A program replicates if at least two cohorts, and half of all, each give one alone whose weights "
            f"correlate with its own at {REPLICATION}."
        )
    return caption
