"""The report's answers and sections on subtypes."""

from collections.abc import Sequence

import pandas as pd

from omics.plots.subtypes import plot_consensus, plot_latent
from omics.plots.survival import plot_survival
from omics.plots.words import format_p, format_ratio
from omics.subtyping.artefacts import MIN_BATCH
from omics.subtyping.features import JointFeatures
from omics.subtyping.outcomes import LEVEL
from omics.subtyping.stability import STABLE_AGREEMENT
from pipelines.report.document import Report, Section
from pipelines.subtyping.analysis import SubtypeAnalysis
from pipelines.subtyping.program_report import add_programs, meaning_answer


def add_subtypes(report: Report, analysis: SubtypeAnalysis, endpoints: Sequence[str] | None = None) -> None:
    """Answer whether the subtypes are stable and differ in survival, and show why. By default, for every endpoint."""
    wanted = None if endpoints is None else {name.casefold() for name in endpoints}
    tested = [name for name in analysis.tests if wanted is None or name.casefold() in wanted]
    report.answer("Are the subtypes stable?", stability_answer(analysis), figure="consensus")
    report.answer(
        "Do they differ in survival?",
        survival_answer(analysis, tested),
        figure=f"survival_{tested[0]}" if tested else "",
    )
    if analysis.subtyper.n_subtypes_ > 1 and analysis.programs is not None:
        report.answer("What sets them apart?", meaning_answer(analysis, analysis.programs))
    _add_methods(report, analysis)
    section = report.section("Subtypes")
    add_programs(section, analysis)
    _add_structure(section, analysis)
    if tested:
        _add_survival(report.section("Survival by subtype"), analysis, tested)
    if analysis.subtyper.n_subtypes_ > 1:
        _add_artefacts(report.section("What else the subtypes follow"), analysis)


def stability_answer(analysis: SubtypeAnalysis) -> str:
    """Say in words whether the subtypes can be trusted."""
    stability, sizes = analysis.stability, analysis.subtypes.value_counts().sort_index()
    if analysis.subtyper.n_subtypes_ == 1:
        return f"No. There are no stable subtypes: {stability.problem}. Every patient is listed as subtype 1."
    evidence = (
        f"Refits on {len(stability.agreements)} random subsamples of 80% agree with the {len(sizes)} groups "
        f"({_listed(sizes)} patients) at an adjusted Rand index of {stability.agreements.mean():.2f}, where 1 is "
        f"identical, 0 is chance and {STABLE_AGREEMENT} is required."
    )
    if not stability.stable:
        return f"No. There are no stable subtypes: {stability.problem}. {evidence} Do not interpret these groups."
    answer = f"Yes. {evidence}"
    if stability.p_continuum >= LEVEL:
        answer += " They may be cuts in a continuum: there is no evidence of a gap between them."
    strong = analysis.associations.loc[analysis.associations["strong"], "factor"]
    return answer + (f" They follow {_listed(strong)} strongly, so they may be an artefact." if len(strong) else "")


def survival_answer(analysis: SubtypeAnalysis, endpoints: Sequence[str]) -> str:
    """Say in words whether the subtypes differ in these endpoints, allowing for their number."""
    if analysis.subtyper.n_subtypes_ == 1:
        return "There are no subtypes to compare."
    if not endpoints:
        return "This cannot be tested: no endpoint has events and patients of more than one subtype."
    p_values = {name: analysis.tests[name].p_value for name in endpoints}
    clear = [name for name, p in p_values.items() if p * len(endpoints) < LEVEL]
    weak = [name for name, p in p_values.items() if p < LEVEL]
    verdict = "No difference is shown."
    if clear:
        verdict = f"Yes, in {_listed(clear)}."
    elif weak:
        verdict = f"Perhaps in {_listed(weak)}, but not once the {len(endpoints)} endpoints tested are allowed for."
    kind = "Permutation" if analysis.out_of_fold is None else "Out-of-fold permutation"
    tests = "; ".join(f"{name} {format_p(analysis.tests[name])}" for name in endpoints)
    doubt = "" if analysis.stability.stable else " The groups are not stable, so this may not repeat."
    return f"{verdict} {kind} log-rank tests: {tests}.{_ratio(analysis, endpoints[0], ' ')}{doubt}"


def _add_structure(section: Section, analysis: SubtypeAnalysis) -> None:
    subtyper, stability = analysis.subtyper, analysis.stability
    for note in _safeguards(analysis):
        section.caution(note)
    caption = "Each point is a patient's latent vector, on its first two principal components."
    section.figure(plot_latent(subtyper.latent_, subtyper.labels_, subtyper.confidence_), "latent_map", caption)
    if subtyper.n_subtypes_ == 1:
        return
    caption = "How often two patients share a subtype when every step is refitted on a random 80% of the cohort."
    section.figure(plot_consensus(stability.consensus, subtyper.labels_), "consensus", caption)
    groups = subtyper.confidence_.groupby(subtyper.labels_)
    table = pd.DataFrame({"Patients": groups.size(), "Mean confidence": groups.mean(), "Jaccard": stability.jaccard})
    section.table(
        table.reset_index(names="Subtype"),
        "Confidence is the share of the consensus that agrees on a patient. Jaccard is a subtype's overlap with its "
        "counterpart in the subsamples.",
    )
    section.text(
        f"Against any flat or single-peaked gradient, the test for a gap gives {format_p(stability.p_continuum)}"
        f"{', which is evidence of separate clusters' if stability.p_continuum < LEVEL else ': no gap is shown'}."
    )
    if subtyper.silhouettes_:
        widths = pd.DataFrame(subtyper.silhouettes_.items(), columns=["Subtypes", "Silhouette width"])
        section.table(widths, "The number of subtypes has the widest silhouette, less 0.01 for each", folded=True)


def _add_methods(report: Report, analysis: SubtypeAnalysis) -> None:
    if analysis.programs is not None:
        report.method(
            "Programs were found by independent component analysis of the layers' joint principal components.",
            "Hyvärinen A. IEEE Trans Neural Netw 1999;10:626",
        )
    is_keras = analysis.subtyper.preset == "paper" and analysis.subtyper.method != "pca"
    report.method(_method(analysis), uses=["scikit-learn", *["keras"] * is_keras])
    if len(analysis.templates):
        report.method("Published subtypes were assigned by nearest template.", "Hoshida Y. PLoS One 2010;5:e15543")


def _method(analysis: SubtypeAnalysis) -> str:
    subtyper = analysis.subtyper
    space = f"the latent vectors of {subtyper.n_members} masked autoencoders"
    if subtyper.programs:
        space = f"the scores of program {_listed(subtyper.programs)}"
    elif subtyper.preset == "paper" and subtyper.method != "pca":
        space = "the latent vectors of the paper's 500-100-500 autoencoder"
    elif subtyper.method == "pca" or subtyper.guided:
        space = "principal components"
    layers = _listed([f"{name} ({len(kept):,} features)" for name, kept in subtyper.features_.features.items()])
    text = f"Subtypes were found by K-means on {space}, from {layers}."
    if subtyper.guided:
        return f"{text} It used only what a Cox model tied to {subtyper.endpoint_}."
    if subtyper.endpoint_ is None:
        return f"{text} Subtype 1 was the largest."
    return f"{text} Outcomes only numbered the subtypes: subtype 1 had the worst {subtyper.endpoint_}."


def _safeguards(analysis: SubtypeAnalysis) -> list[str]:
    subtyper, features, notes = analysis.subtyper, analysis.subtyper.features_, []
    if len(subtyper.outliers_):
        notes.append(
            f"{len(subtyper.outliers_)} patients would have made a subtype of their own, too small to count. They "
            "were left out of the split and then given the nearest subtype; subtypes.tsv marks them as outliers."
        )
    if not isinstance(features, JointFeatures):
        if "mrna" in features.features and "mrna" not in analysis.cohort.normals:
            notes.append("The cohort has no normal mRNA samples, so the paper's tumour-against-normal filter is off.")
        if "mrna" in features.features and not analysis.cohort.noncoding_genes:
            notes.append(
                "The paper kept only protein-coding genes. This cohort has no gene types, so all are candidates."
            )
        return [*notes, "The paper's preset trains one network, so another seed can give other subtypes."]
    if subtyper.set_aside_:
        notes.append(
            f"What follows {_listed(subtyper.set_aside_)} was set aside, so that it cannot define subtypes, along with "
            "any biology that goes with it."
        )
    if features.offsets:
        notes.append(
            f"The means of each '{features.batch}' batch of {MIN_BATCH} or more patients were removed from "
            f"{_listed([*features.offsets])}, along with any real difference between the batches."
        )
    return notes


def _add_survival(section: Section, analysis: SubtypeAnalysis, endpoints: Sequence[str]) -> None:
    guided, seed = analysis.out_of_fold is not None, analysis.subtyper.random_state or 0
    if analysis.out_of_fold is not None:
        unit = "cohort" if analysis.out_of_fold.by_cohort else "fold"
        section.caution(
            "Outcomes guided these subtypes, so their own patients would differ in survival by construction. The "
            f"curves show subtypes from fits without the patient's {unit}, and each permutation repeats the guidance."
        )
    last = analysis.survival_groups.max()
    for name in endpoints:
        ax = plot_survival(analysis.cohort, analysis.survival_groups, name, test=not guided, seed=seed)
        if guided:
            title = f"Out-of-fold permutation log-rank {format_p(analysis.tests[name])}" + _ratio(analysis, name, "\n")
            ax.set_title(title, fontsize="small", loc="left")
        caption = f"{name} of subtypes 1 to {last}, with 95% bands. Hazard ratios are against subtype {last}."
        if name == analysis.subtyper.endpoint_ and analysis.subtyper.n_subtypes_ > 2 and not guided:
            caption += " The reference is the subtype that did best, which inflates the hazard ratios but not p."
        section.figure(ax, f"survival_{name}", caption)
    if len(ratios := analysis.hazard_ratios) and ratios["cohort"].nunique() > 1:
        caption = f"Subtype 1 against subtype {last} in each cohort{', learnt on the others' * guided}, and stratified."
        section.table(ratios[ratios["endpoint"].isin(endpoints)], caption)
    methods = analysis.methods[analysis.methods["endpoint"].isin(endpoints)]
    if len(methods):
        rows: dict[str, dict[str, object]] = {}
        for fit in methods.itertuples():
            row = rows.setdefault(fit.method, {"Method": fit.method, "Adjusted Rand": fit.agreement})
            row[fit.endpoint] = f"{fit.significant} of {fit.fits} ({fit.mean_p:.2g})"
        section.table(
            pd.DataFrame(rows.values()),
            "Unguided fits beside PCA and each layer alone: agreement with the subtypes, and fits with p < 0.05 (mean "
            "p). Repeated fits use the same patients, so they are not independent evidence.",
        )


def _ratio(analysis: SubtypeAnalysis, endpoint: str, before: str) -> str:
    """Give the hazard ratio of the first subtype against the last, in all patients, if it can be estimated."""
    rows = [row for row in analysis.hazard_ratios.itertuples() if row.endpoint == endpoint]
    if not rows:
        return ""
    ratio = format_ratio(rows[-1].hazard_ratio, rows[-1].lower, rows[-1].upper)
    return f"{before}Hazard ratio for {endpoint}, subtype {rows[-1].subtypes}: {ratio}."


def _add_artefacts(section: Section, analysis: SubtypeAnalysis) -> None:
    found = analysis.associations
    if len(found):
        section.table(
            found.set_axis(["Factor", "Patients", "Effect", "p", "Adjusted p", "Strong"], axis=1),
            "Effects run from 0 to 1: Cramér's V, or for purity and depth the correlation ratio of ranks, less chance.",
        )
    unknown = [
        name
        for name in ("plate", "site", "purity", "depth", "sex")
        if not any(f.startswith(name) for f in found["factor"])
    ]
    if unknown:
        section.text(f"Not checked, being unrecorded or constant: {_listed(unknown)}.")
    for factor in found.loc[found["strong"], "factor"]:
        batch = factor.split()[0]
        remedy = f" To correct for it, use --batch {batch}." if batch in ("plate", "site", "batch", "purity") else ""
        section.caution(f"The subtypes follow {factor} strongly.{remedy if analysis.subtyper.batch is None else ''}")
    agreement = analysis.reference_agreement
    if len(agreement):
        header = ["Labels", "Patients", "Cramér's V", "p", "Adjusted Rand"]
        section.table(agreement.set_axis(header, axis=1), "Agreement with the other labels that were given.")
    for name in agreement["labels"]:
        counts = pd.crosstab(analysis.references[name], analysis.subtypes).add_prefix("Subtype ")
        section.table(counts.reset_index(names="Label"), str(name), folded=True)


def _listed(items: Sequence[object] | pd.Series) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
