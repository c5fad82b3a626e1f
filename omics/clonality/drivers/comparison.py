"""The driver analysis of a cohort: the selected genes, and how their group fares beside other choices of genes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omics.clonality.drivers.features import clonal_features
from omics.clonality.drivers.known import known_drivers
from omics.clonality.drivers.ranking import RARE, hypermutated_patients
from omics.clonality.drivers.selection import DriverSelector, any_mutated
from omics.clonality.prevalence.cohort import with_prevalence
from omics.clonality.prevalence.counted_calls import count_calls, is_counted, mutations_of, sequenced_patients
from omics.core.cohort import Cohort
from omics.core.display import Displayed
from omics.stats import BUILTIN, Engine
from omics.stats.engine import engine_for, logrank_with

logger = logging.getLogger(__name__)

SELECTED = "highest prevalence"
MUTATED, UNMUTATED, UNKNOWN = "driver mutated", "no driver call", "unknown"
_SWEEP = (1, 3, 5, 7, 10, 20, 50, 100)
_FEWEST_EVENTS = 5
_RATIO = ["hazard_ratio", "lower", "upper", "p_value", "patients"]
_SURVIVAL_COLUMNS = [
    *("gene_set", "genes", "endpoint", "patients", "mutated", "events", "logrank_p"),
    *("hazard_ratio", "lower", "upper", "cox_p"),
    *("adjusted_hazard_ratio", "adjusted_lower", "adjusted_upper", "adjusted_p", "adjusted_patients"),
]


@dataclass(frozen=True)
class DriverAnalysis(Displayed):
    """What `analyse_drivers` found.

    Attributes
    ----------
    cohort
        With the prevalence of its mutations.
    selector
        Fitted on all patients, without their outcomes.
    patients
        For every patient: ``group`` ("driver mutated", "no driver call" or "unknown"), ``driver_mutated``, a column
        for each gene under one-hot encoding, ``calls`` (counted), ``hypermutated``, ``clones``, ``purity``,
        ``purity_source`` and ``copy_number_source``.
    features
        The patients' `clonal_features`.
    calls
        How many calls were counted, and how many not, for each reason.
    comparison, sweep
        One row for each set of genes and endpoint: the log-rank test and hazard ratio of mutated against other
        patients, and the hazard ratio adjusted for measured purity. The sweep varies the number of genes.
    """

    cohort: Cohort
    selector: DriverSelector
    patients: pd.DataFrame
    features: pd.DataFrame
    calls: pd.DataFrame
    comparison: pd.DataFrame
    sweep: pd.DataFrame
    seed: int = 0


def analyse_drivers(
    cohort: Cohort,
    selector: DriverSelector | None = None,
    *,
    preset: str = "default",
    endpoints: Sequence[str] | None = None,
    known: str | Sequence[str] | None = None,
    seed: int = 0,
    statistics: Engine = BUILTIN,
) -> DriverAnalysis:
    """Select driver genes, and compare the patients who have one mutated with the others, as for other sets of genes.

    Parameters
    ----------
    cohort, preset
        A cohort with mutations, and "default" or "paper".
    selector
        It is fitted here. By default, a `DriverSelector` with ``preset``.
    endpoints
        By default all of the cohort's. It may have none.
    known
        Genes to compare with, or a cancer's TCGA code. By default, those of the cohort's cancer: see `known_drivers`.
    statistics
        What gives ``logrank_test`` and ``hazard_ratios``.

    Returns
    -------
    DriverAnalysis
        Its ``patients`` has each one's group, and its ``comparison`` the survival of each set of genes.

    Examples
    --------
    >>> from omics import assemble_cohort
    >>> from omics.io.formats.maf import tidy_mutations
    >>> calls = {"sample": ["P1", "P2", "P3"], "gene": ["KRAS", "KRAS", "TP53"], "t_ref_count": 70, "t_alt_count": 30}
    >>> cohort = assemble_cohort(mutations=tidy_mutations(pd.DataFrame(calls)))
    >>> analyse_drivers(cohort).selector.genes_
    ['KRAS']
    """
    selector = selector or DriverSelector(preset=preset)
    cohort = with_prevalence(cohort, preset=selector.preset)
    logger.info("Driver genes: %s.", ", ".join(selector.fit(cohort).genes_) or "none qualifies")
    outcomes = {name: cohort.outcome(name) for name in (cohort.endpoints if endpoints is None else endpoints)}
    compared, swept = _gene_sets(selector, known_drivers(cohort, known, selector.preset))
    genes = sorted({gene for chosen in (*compared.values(), *swept.values()) for gene in chosen})
    status, purity = selector.status(cohort, genes), _measured_purity(cohort)
    tested: dict[tuple[frozenset[str], str], dict[str, float]] = {}

    def survival(sets: dict[str, list[str]]) -> pd.DataFrame:
        rows = []
        for endpoint, outcome in outcomes.items():
            for name, chosen in sets.items():
                if (key := (frozenset(chosen), endpoint)) not in tested:
                    tested[key] = _test(any_mutated(status[chosen]), purity, outcome, statistics, seed)
                rows.append({"gene_set": name, "genes": ", ".join(chosen), "endpoint": endpoint, **tested[key]})
        return pd.DataFrame(rows, columns=_SURVIVAL_COLUMNS)

    patients, features = _patients(cohort, selector), clonal_features(cohort, selector)
    calls = count_calls(mutations_of(cohort), selector.preset)
    return DriverAnalysis(cohort, selector, patients, features, calls, survival(compared), survival(swept), seed)


def _gene_sets(selector: DriverSelector, known: Sequence[str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    ranking, size = selector.ranking_, selector.n_genes
    common = ranking[ranking["status"] != RARE]
    others = common[~common["selected"]].dropna(subset="mean_prevalence")
    compared = {
        SELECTED: selector.genes_,
        "most frequent": common.nlargest(size, "patients")["gene"].tolist(),
        "lowest prevalence": others.nsmallest(size, "mean_prevalence")["gene"].tolist(),
        "known drivers": list(known),
    }
    if selector.encoding == "one-hot":
        compared |= {f"{gene} alone": [gene] for gene in selector.genes_}
    ranked = ranking.dropna(subset="rank")["gene"].tolist()
    sizes = sorted({min(count, len(ranked)) for count in (*_SWEEP, size)} - {0})
    return {name: genes for name, genes in compared.items() if genes}, {f"top {n}": ranked[:n] for n in sizes}


def _measured_purity(cohort: Cohort) -> pd.Series:
    """Return the purities that do not rest on the calls: one estimated from them is absent where they are."""
    mutations = mutations_of(cohort)
    measured = mutations[mutations["purity_source"] == "measured"].groupby("patient")["tumour_content"].first()
    if cohort.purity is not None:
        measured = cohort.purity.set_index("patient")["purity"].dropna().combine_first(measured.astype(float))
    return measured.reindex(cohort.patients).astype(float)


def _test(
    mutated: pd.Series, purity: pd.Series, outcome: pd.DataFrame, statistics: Engine, seed: int
) -> dict[str, float]:
    data = outcome.join(pd.DataFrame({"mutated": mutated, "purity": purity}), how="inner").dropna(subset="mutated")
    row: dict[str, float] = {
        "patients": len(data),
        "mutated": int(data["mutated"].sum()),
        "events": int(data["event"].sum()),
    }
    if data["mutated"].nunique() < 2 or row["events"] < _FEWEST_EVENTS:
        return row
    statistics = engine_for(outcome, statistics)
    row["logrank_p"] = logrank_with(statistics, data, data["mutated"], seed=seed).p_value
    ratio = statistics.hazard_ratios(data[["mutated"]], outcome).iloc[0]
    row |= dict(zip(("hazard_ratio", "lower", "upper", "cox_p"), ratio[_RATIO], strict=False))
    data = data.dropna(subset="purity")
    if data[["mutated", "purity"]].nunique().min() > 1 and data["event"].sum() >= _FEWEST_EVENTS:
        ratio = statistics.hazard_ratios(data[["mutated", "purity"]], outcome).iloc[0]
        row |= dict(zip(_SURVIVAL_COLUMNS[-5:], ratio[_RATIO], strict=True))
    return row


def _patients(cohort: Cohort, selector: DriverSelector) -> pd.DataFrame:
    mutations, feature = mutations_of(cohort), selector.transform(cohort)
    sequenced = cohort.patients.isin(sequenced_patients(mutations))
    counted = mutations[is_counted(mutations, selector.preset)]
    mutated = any_mutated(feature).where(sequenced)
    table = feature.assign(driver_mutated=mutated).astype("Int64").rename_axis("patient")
    table.insert(0, "group", np.select([mutated == 1, mutated == 0], [MUTATED, UNMUTATED], UNKNOWN).astype(object))
    tumours = mutations.groupby("patient")
    measured = _measured_purity(cohort)
    return table.assign(
        calls=counted["patient"].value_counts().reindex(cohort.patients, fill_value=0).where(sequenced).astype("Int64"),
        hypermutated=cohort.patients.isin(hypermutated_patients(counted)),
        clones=tumours["cluster_id"].nunique().astype("Int64"),
        purity=measured.fillna(tumours["tumour_content"].first().astype(float)),
        purity_source=tumours["purity_source"].first().reindex(cohort.patients).mask(measured.notna(), "measured"),
        copy_number_source=tumours["copy_number_source"].first(),
    )
