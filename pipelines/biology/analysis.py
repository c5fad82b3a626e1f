"""What the subtypes mean: their markers in each layer, enriched gene sets, and clinical variables."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from omics.clinical.covariates import choose_covariates, covariate_table
from omics.core.cohort import Cohort
from omics.core.display import Displayed
from omics.core.outputs import write_table
from omics.core.progress import track
from omics.errors import InputError
from omics.expression import Differences, differential_expression
from omics.expression.clinical import clinical_associations
from omics.expression.differential import MIN_GROUP, CountTest, comparable_groups
from omics.expression.enrichment import (
    MAX_SET_SIZE,
    MIN_SET_SIZE,
    GeneSets,
    measured_members,
    over_representation,
    read_gene_sets,
)
from omics.preprocessing.depth import SEQUENCED_LAYERS
from omics.subtyping.artefacts import purity
from pipelines.report.document import unused_path

logger = logging.getLogger(__name__)

GENE_LAYER = "mrna"


@dataclass(frozen=True)
class Biology(Displayed):
    """How the subtypes of a cohort differ.

    Attributes
    ----------
    differences
        For each layer, every pair of subtypes compared.
    markers
        By ``layer`` and ``subtype``, the features that are higher there than in each other subtype.
    enrichment
        By ``subtype``, the gene sets over-represented among its mRNA markers; None without gene sets.
    clinical
        Each clinical variable against the subtypes.
    notes
        What was left out, and why.
    """

    cohort: Cohort
    subtypes: pd.Series
    differences: dict[str, Differences]
    markers: pd.DataFrame
    enrichment: pd.DataFrame | None
    clinical: pd.DataFrame
    notes: list[str]


def load_gene_sets(path: str | Path, cohort: Cohort) -> GeneSets:
    """Read gene sets, and check before any long analysis that its genes are this cohort's."""
    if GENE_LAYER not in cohort.layers:
        raise InputError(f"Gene sets need an '{GENE_LAYER}' layer, and {cohort.name} has none. Leave out {path}.")
    gene_sets = read_gene_sets(path)
    measured_members(gene_sets, cohort.layers[GENE_LAYER].columns)
    return gene_sets


def analyse_biology(
    cohort: Cohort,
    subtypes: pd.Series,
    *,
    covariates: pd.DataFrame | None = None,
    gene_sets: GeneSets | None = None,
    engine: str = "builtin",
    seed: int = 0,
) -> Biology:
    """Compare the subtypes in every layer and clinical variable.

    Parameters
    ----------
    cohort
        Its layers and clinical variables are compared.
    subtypes
        Each patient's subtype.
    covariates
        A `covariate_table`. By default, the baseline variables that are recognised.
    gene_sets
        Sets to test for over-representation, from `load_gene_sets`.
    engine
        With "r", raw counts go to R's DESeq2 where it is installed.

    Returns
    -------
    Biology
        The tables ``markers``, ``enrichment`` and ``clinical``, and each layer's ``differences``.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> list(analyse_biology(cohort, cohort.clinical["true_subtype"]).differences)
    ['mrna', 'mirna', 'methylation']
    """
    notes: list[str] = []
    count_test = _r_count_test(notes) if engine == "r" and "counts" in cohort.scales.values() else None
    differences = {}
    for name, layer in track(cohort.layers.items(), "Comparing subtypes"):
        compared = comparable_groups(subtypes, layer, cohort.scales[name]).nunique()
        if compared < subtypes.nunique():
            notes.append(f"Subtypes with fewer than {MIN_GROUP} patients in the {name} layer are not compared in it.")
        if compared > 1:
            differences[name] = differential_expression(
                layer, subtypes, cohort.scales[name], sequenced=name in SEQUENCED_LAYERS, count_test=count_test
            )
    markers = _markers(differences)
    enrichment = None if gene_sets is None else _enrichment(markers, differences, gene_sets, notes)
    clinical = clinical_associations(_variables(cohort, covariates), subtypes, seed=seed)
    for note in notes:
        logger.info(note)
    return Biology(cohort, subtypes, differences, markers, enrichment, clinical, notes)


def write_biology(biology: Biology, folder: Path) -> None:
    """Write ``differential_LAYER.tsv``, ``markers.tsv``, ``subtype_clinical.tsv`` and any ``enrichment.tsv``."""
    for name, differences in biology.differences.items():
        table = differences.table.rename(columns={"group": "subtype"})
        write_table(table, unused_path(folder, f"differential_{name}", ".tsv"))
    write_table(biology.markers, folder / "markers.tsv")
    write_table(biology.clinical, folder / "subtype_clinical.tsv")
    if biology.enrichment is not None:
        write_table(biology.enrichment, folder / "enrichment.tsv")


def _r_count_test(notes: list[str]) -> CountTest | None:
    from wrappers.r import expression
    from wrappers.r.session import shared_session

    if shared_session().version("DESeq2"):
        return expression.deseq2
    notes.append("R has no DESeq2 package, so counts were tested with PyDESeq2.")
    return None


def _markers(differences: dict[str, Differences]) -> pd.DataFrame:
    columns = ["layer", "subtype", "feature", "effect", "statistic", "p_value", "adjusted_p"]
    tables = [found.markers().assign(layer=name) for name, found in differences.items()]
    if not tables:
        return pd.DataFrame(columns=columns)
    return pd.concat(tables, ignore_index=True).rename(columns={"group": "subtype"})[columns]


def _enrichment(
    markers: pd.DataFrame, differences: dict[str, Differences], gene_sets: GeneSets, notes: list[str]
) -> pd.DataFrame | None:
    tables = {
        subtype: over_representation(genes, differences[GENE_LAYER].features, gene_sets)
        for subtype, genes in markers[markers["layer"] == GENE_LAYER].groupby("subtype")["feature"]
    }
    if not tables:
        notes.append("Gene sets were not tested: no subtype has an mRNA marker.")
    elif all(table.empty for table in tables.values()):
        notes.append(f"Gene sets were not tested: none has {MIN_SET_SIZE} to {MAX_SET_SIZE} measured genes.")
    else:
        return pd.concat(tables, names=["subtype"]).reset_index(0).reset_index(drop=True)
    return None


def _variables(cohort: Cohort, covariates: pd.DataFrame | None) -> pd.DataFrame:
    """Return the covariates and tumour purity, which expression subtypes often follow."""
    if covariates is None:
        covariates = covariate_table(cohort.clinical, choose_covariates(cohort.clinical)[0])
    if "sex" in covariates:
        covariates = covariates.assign(sex=covariates["sex"].astype(object).replace({0: "female", 1: "male"}))
    return covariates if "purity" in covariates else covariates.assign(purity=purity(cohort))
