"""The fit of subtypes, its checks, and their tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from omics.clinical.barcodes import patient_id
from omics.core.cohort import Cohort
from omics.core.display import Displayed
from omics.core.outputs import write_table, write_tables
from omics.errors import InputError
from omics.expression.enrichment import GeneSets
from omics.expression.signatures import gene_set_scores, nearest_templates
from omics.preprocessing.pooling import SOURCE
from omics.stats import BUILTIN, Engine, LogRank
from omics.subtyping import Subtyper
from omics.subtyping.artefacts import associations, nuisance_factors
from omics.subtyping.meaning import FEATURE_COLUMNS, ProgramSummary, describe_programs
from omics.subtyping.outcomes import OutOfFold, compare_methods, contrasts, out_of_fold, survival_test
from omics.subtyping.stability import Stability, check_size, measure_stability
from omics.subtyping.tables import as_cohort

logger = logging.getLogger(__name__)

_MAX_LABELS = 12


@dataclass(frozen=True)
class SubtypeAnalysis(Displayed):
    """A fitted Subtyper and what its checks found.

    Attributes
    ----------
    cohort
        Its exclusions list the patients who have no subtype.
    tests
        The log-rank test of `survival_groups` for each endpoint.
    associations
        With plate, site, purity, depth, sex and missing layers.
    methods
        Significant splits over repeated fits, beside the baselines.
    references, reference_agreement
        Other labels of the same patients, and how each agrees with the subtypes.
    factors, hazard_ratios
        Each patient's nuisances; the first of `survival_groups` against the last.
    programs
        What the programs are, if there are any.
    gene_set_scores, templates
        Each patient's score for the gene sets that were given, and nearest template.
    """

    cohort: Cohort
    subtyper: Subtyper
    stability: Stability
    out_of_fold: OutOfFold | None
    tests: dict[str, LogRank]
    associations: pd.DataFrame
    methods: pd.DataFrame
    references: pd.DataFrame
    reference_agreement: pd.DataFrame
    factors: pd.DataFrame
    hazard_ratios: pd.DataFrame
    programs: ProgramSummary | None
    gene_set_scores: pd.DataFrame
    templates: pd.DataFrame

    @property
    def subtypes(self) -> pd.Series:
        """Each patient's subtype."""
        return self.subtyper.labels_

    @property
    def survival_groups(self) -> pd.Series:
        """The subtypes that may be compared in survival: for the guided mode, those assigned out of fold."""
        return self.subtypes if self.out_of_fold is None else self.out_of_fold.labels


def analyse_subtypes(
    cohort: Cohort | Sequence[Cohort],
    subtyper: Subtyper | None = None,
    *,
    resamples: int | None = None,
    fits: int = 1,
    references: pd.DataFrame | None = None,
    gene_sets: GeneSets | None = None,
    templates: Sequence[str] | None = None,
    statistics: Engine = BUILTIN,
) -> SubtypeAnalysis:
    """Fit programs and subtypes, and check their stability, their artefacts and their survival.

    Parameters
    ----------
    cohort
        One, or several to learn from together.
    subtyper
        The settings, as an unfitted Subtyper. Its ``random_state`` seeds the checks too.
    resamples
        Subsamples for stability. By default 20, or 5 for the paper's slower network.
    fits
        Fits of each method in the comparison with the baselines; 0 leaves it out.
    references
        Other labels to compare the subtypes with, as `reference_labels` returns them.
    gene_sets, templates
        Sets to score and to put beside the programs, and the names of those that mark published subtypes.
    statistics
        The engine whose ``logrank_test`` is used.

    Returns
    -------
    SubtypeAnalysis

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> analyse_subtypes(simulate_cohort(), Subtyper(method="pca"), resamples=2, fits=0).stability.stable
    True
    """
    cohort, subtyper = as_cohort(cohort), clone(subtyper or Subtyper())
    resamples = (5 if subtyper.preset == "paper" else 20) if resamples is None else resamples
    check_size(cohort, resamples)
    seed = subtyper.random_state or 0
    set_scores, nearest = _published(cohort, gene_sets, templates, seed)
    labels, factors = subtyper.fit(cohort).labels_, nuisance_factors(cohort)
    stability = measure_stability(subtyper, cohort, resamples=resamples, seed=seed)
    if stability.stable:
        logger.info("Found %d stable subtypes in %d patients.", subtyper.n_subtypes_, len(labels))
    else:
        logger.warning("Found no stable subtypes: %s.", stability.problem)
    held_out = out_of_fold(subtyper, cohort, seed=seed) if subtyper.guided else None
    if held_out is None:
        found = {name: survival_test(cohort, name, labels, engine=statistics, seed=seed) for name in cohort.endpoints}
        tests = {name: test for name, test in found.items() if test is not None}
    else:
        tests = held_out.tests
    references = pd.DataFrame() if references is None else references
    if len(nearest):
        references = pd.concat([references, nearest["template"].rename("nearest template")], axis=1)
    return SubtypeAnalysis(
        cohort.listing(cohort.patients[~cohort.patients.isin(labels.index)], "no usable omics layer", "subtypes"),
        subtyper,
        stability,
        held_out,
        tests,
        associations(labels, factors, seed=seed),
        compare_methods(subtyper, cohort, fits=fits if tests else 0),
        references,
        _agreement(labels, references, seed),
        factors,
        contrasts(cohort, labels if held_out is None else held_out.labels),
        None if subtyper.program_scores_.empty else describe_programs(subtyper, cohort, gene_sets),
        set_scores,
        nearest,
    )


def _published(
    cohort: Cohort, gene_sets: GeneSets | None, templates: Sequence[str] | None, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if gene_sets is None:
        if templates:
            raise InputError("`templates` names gene sets. Give their file as `gene_sets`.")
        return pd.DataFrame(), pd.DataFrame()
    if "mrna" not in cohort.layers:
        raise InputError(f"Gene sets need an 'mrna' layer, and {cohort.name} has none.")
    layer, scale = cohort.layers["mrna"], cohort.scales["mrna"]
    nearest = nearest_templates(layer, scale, gene_sets, templates, seed=seed) if templates else pd.DataFrame()
    return gene_set_scores(layer, gene_sets), nearest


def reference_labels(table: pd.DataFrame, cohort: Cohort, source: str | Path = "The table") -> pd.DataFrame:
    """Return a table's columns of 2 to 12 labels, indexed by the column that names the cohort's patients or samples."""
    names = table.astype(str).map(patient_id)
    known = names.isin(set(cohort.patients))
    if not known.any(axis=None):
        raise InputError(f"{source} names no patient of {cohort.name}. Give it a column of patient identifiers.")
    column = names[known].nunique().idxmax()
    labels = table.drop(columns=column).set_axis(names[column])[known[column].to_numpy()]
    labels = labels.loc[:, labels.nunique().between(2, _MAX_LABELS)]
    if labels.columns.empty:
        raise InputError(f"{source} has no column of 2 to {_MAX_LABELS} different labels to compare subtypes with.")
    labels = labels.astype(object).map(lambda value: str(value).removesuffix(".0"), na_action="ignore")
    conflicts = labels.groupby(level=0).nunique().stack().loc[lambda count: count > 1]
    if len(conflicts):
        patient, column = conflicts.index[0]
        raise InputError(f"{source} gives {patient} several labels in '{column}'. Keep one row for each patient.")
    return labels.groupby(level=0).first().astype(object)


def _agreement(labels: pd.Series, references: pd.DataFrame, seed: int) -> pd.DataFrame:
    table = associations(labels, references, seed=seed)[["factor", "patients", "effect", "p_value"]]
    rand = [adjusted_rand_score(*labels.align(references[name].dropna(), join="inner")) for name in table["factor"]]
    return table.rename(columns={"factor": "labels", "effect": "cramers_v"}).assign(adjusted_rand=rand)


def write_subtypes(analysis: SubtypeAnalysis, folder: Path) -> None:
    """Write ``subtypes.tsv``, ``latent.tsv``, ``programs.tsv`` and the tables of the checks into a folder."""
    subtyper, stability = analysis.subtyper, analysis.stability
    table = pd.DataFrame({"subtype": subtyper.labels_, "confidence": subtyper.confidence_.round(4)})
    table = table.assign(stable=stability.stable, outlier=table.index.isin(subtyper.outliers_))
    if analysis.out_of_fold is not None:
        table["out_of_fold_subtype"] = analysis.out_of_fold.labels
    if SOURCE in analysis.cohort.clinical:
        table["cohort"] = analysis.cohort.clinical[SOURCE]
    write_table(table, folder / "subtypes.tsv", index=True)
    write_table(subtyper.latent_.round(5) + 0.0, folder / "latent.tsv", index=True)
    tests = [(name, test.statistic, test.df, test.p_value) for name, test in analysis.tests.items()]
    checks = {
        "stability": pd.DataFrame(enumerate(stability.agreements, 1), columns=["subsample", "adjusted_rand"]),
        "survival": pd.DataFrame(tests, columns=["endpoint", "logrank", "df", "p_value"]),
        "hazard_ratios": analysis.hazard_ratios,
        "associations": analysis.associations,
        "methods": analysis.methods,
        "references": analysis.reference_agreement,
    }
    write_tables({f"subtype_{name}": check.round(6) for name, check in checks.items() if len(check)}, folder)
    for name, table in {"gene_set_scores": analysis.gene_set_scores, "templates": analysis.templates}.items():
        if not table.empty:
            write_table(table.round(5).rename_axis(index="patient"), folder / f"{name}.tsv", index=True)
    _write_programs(analysis, folder)


def _write_programs(analysis: SubtypeAnalysis, folder: Path) -> None:
    write_table(analysis.subtyper.program_scores_.round(5) + 0.0, folder / "programs.tsv", index=True)
    if (programs := analysis.programs) is None:
        write_table(pd.DataFrame(columns=FEATURE_COLUMNS), folder / "program_features.tsv")
        return
    write_table(programs.features.round(5), folder / "program_features.tsv")
    write_table(programs.table.join(analysis.stability.programs).reset_index(), folder / "program_summary.tsv")
    for name, table in {"associations": programs.associations, "gene_sets": programs.enrichment}.items():
        if len(table):
            write_table(table, folder / f"program_{name}.tsv")
