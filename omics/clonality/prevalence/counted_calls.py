"""Which calls and patients of a mutation table count, and why the others do not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.io.formats.calls import filtered_patients
from omics.io.formats.consequences import NON_SILENT, SILENT

_MOST_FILTERED = 0.1


def mutations_of(cohort: Cohort) -> pd.DataFrame:
    """Return a cohort's mutation table, which it must have."""
    if cohort.mutations is None:
        raise InputError(f"{cohort.name} has no mutations. Add a MAF, a VCF or an ICGC file as 'mutations.*'.")
    return cohort.mutations


def check_filters(mutations: pd.DataFrame) -> None:
    """Stop where filters leave many patients without a call, since a tag need not mean that the call is false."""
    lost, patients = filtered_patients(mutations), mutations["patient"].nunique()
    if len(lost) > max(2, _MOST_FILTERED * patients):
        filters = mutations["filter"][mutations["patient"].isin(lost)].value_counts()[:3]
        raise InputError(
            f"Every call of {len(lost)} of the {patients} sequenced patients failed a filter, mostly: "
            f"{', '.join(f'{name} ({count:,} calls)' for name, count in filters.items())}. To count such calls, set "
            f"`accept_filters={filters.index[0].replace(';', ',')}`; to go on with {patients - len(lost)} patients, "
            "`accept_filters=PASS`. In cohort.yaml the key is 'accept_filters'."
        )


def is_call(mutations: pd.DataFrame) -> pd.Series:
    """Tell calls from the rows that only say that a tumour was sequenced."""
    return mutations["pos"].notna() | mutations["gene"].notna()


def is_measured(mutations: pd.DataFrame) -> pd.Series:
    """Tell which calls passed the caller's filters and have read counts, and so can have a prevalence."""
    return (mutations["filter"] == "PASS") & (mutations["alt_counts"] > 0) & mutations["ref_counts"].notna()


def sequenced_patients(mutations: pd.DataFrame) -> pd.Index:
    """Return the patients for whom the lack of a call in a gene means something.

    A patient whose calls all failed a filter, or were never given genes, is not one of them.
    """
    informative = mutations["gene"].notna() | mutations["consequence"].notna() | mutations["pos"].isna()
    return pd.Index(mutations["patient"][informative & mutations["filter"].isin(["PASS"])].unique(), name="patient")


def panels(mutations: pd.DataFrame) -> pd.Series:
    """Return the comma-joined genes of each patient who was sequenced for only some."""
    if "panel_genes" not in mutations:
        return pd.Series(dtype=object)
    return mutations["panel_genes"].dropna().groupby(mutations["patient"]).first()


def covered(mutations: pd.DataFrame, patients: pd.Index, genes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each patient's panel as a number, and which genes each holds. The last, -1, is for all the others."""
    panel, lists = pd.factorize(panels(mutations).reindex(patients))
    names = pd.Index(genes)
    return panel, np.array([*(names.isin(text.split(",")) for text in lists), np.ones(len(names), bool)])


def by_gene(mutations: pd.DataFrame) -> pd.DataFrame:
    """Repeat each call for the ``other_genes`` that it alters."""
    if "other_genes" not in mutations or (rows := mutations.dropna(subset="other_genes")).empty:
        return mutations
    others = rows.assign(gene=rows["other_genes"].str.split(",")).explode("gene")
    unknown = ["gene_id", "transcripts", "coding_position", "coding_length"]
    return pd.concat([mutations, others.drop(columns=unknown)], ignore_index=True).drop(columns="other_genes")


def _rules(mutations: pd.DataFrame, preset: str) -> dict[str, pd.Series]:
    rules = {
        "failed a filter": ~mutations["filter"].isin(["PASS"]),
        "no variant read": mutations["alt_counts"] == 0,
        "no gene": mutations["gene"].isna(),
    }
    if preset == "paper":
        alleles = mutations[["ref", "alt"]]
        return rules | {"not a single-base change": ~alleles.isin([*"ACGT", np.nan]).all(axis=1)}
    return rules | {
        "silent or non-coding": mutations["consequence"].isin(SILENT),
        "consequence not recognised": ~mutations["consequence"].isin([*SILENT, *NON_SILENT, np.nan]),
    }


def is_counted(mutations: pd.DataFrame, preset: str = "default") -> np.ndarray:
    """Tell which calls make their gene mutated: non-silent PASS calls, or in the paper all single-base ones."""
    return ~np.any(list(_rules(mutations, preset).values()), axis=0)


def count_calls(mutations: pd.DataFrame, preset: str = "default") -> pd.DataFrame:
    """Count the calls by what became of them: ``outcome`` ("counted", or the reason why not) and ``calls``."""
    calls = mutations[is_call(mutations)]
    rules = _rules(calls, preset)
    outcome = pd.Series(np.select(list(rules.values()), list(rules), "counted"), index=calls.index, dtype=object)
    outcome = outcome.mask(outcome == "failed a filter", "filter: " + calls["filter"])
    return outcome.value_counts().rename_axis("outcome").reset_index(name="calls")
