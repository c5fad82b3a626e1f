"""Chooses driver genes by cellular prevalence, and turns them into a feature of each patient."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from omics.clonality.drivers.events import copy_number_events
from omics.clonality.drivers.ranking import rank_genes
from omics.clonality.prevalence.cohort import with_prevalence
from omics.clonality.prevalence.counted_calls import by_gene, covered, is_counted, mutations_of, sequenced_patients
from omics.core.cohort import Cohort
from omics.core.presets import check_preset
from omics.core.storage import State
from omics.errors import InputError

logger = logging.getLogger(__name__)


@dataclass
class DriverSelector:
    """Selects the genes whose mutations have the highest mean cellular prevalence. It uses no outcome.

    Parameters
    ----------
    n_genes
        How many genes to select. Fewer are selected where fewer qualify.
    preset
        By default, non-silent calls count, hypermutated patients have no say, and long genes that are mutated no
        more than their background are passed over. "paper" counts every single-base change in a gene.
    encoding
        "any" gives one column, ``driver_mutated``; "one-hot" gives a column ``driver_GENE`` for each gene.
    min_patients
        Genes mutated in fewer patients are dropped. By default it is 5% of those sequenced.
    genes
        Use these genes, such as the `known_drivers`, and select none.
    copy_number
        Whether a deep deletion or an amplification counts as a mutation of a selected gene. In "paper" none does.

    Attributes
    ----------
    genes_
        The selected genes, the best first.
    identifiers_
        The Ensembl genes and transcripts seen for each of them, which find it in a cohort without symbols.
    ranking_
        The table of `omics.clonality.drivers.ranking.rank_genes`, with ``selected``. It is not saved.

    Examples
    --------
    >>> from omics.io.assemble import assemble_cohort
    >>> from omics.io.formats.maf import tidy_mutations
    >>> calls = tidy_mutations(pd.DataFrame({"sample": ["P1", "P2", "P3"], "gene": ["KRAS", "KRAS", "TTN"]}))
    >>> DriverSelector().fit_transform(assemble_cohort(mutations=calls))["driver_mutated"].tolist()
    [1.0, 1.0, 0.0]
    """

    n_genes: int = 5
    preset: str = "default"
    encoding: Literal["any", "one-hot"] = "any"
    min_patients: int | None = None
    genes: Sequence[str] | None = None
    copy_number: bool = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, as scikit-learn's ``clone`` asks."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def fit(self, cohort: Cohort) -> Self:
        """Select genes. Call `with_prevalence` on the cohort first if it is to be fitted more than once."""
        check_preset(self.preset)
        if self.n_genes < 1 or self.encoding not in ("any", "one-hot"):
            raise InputError(f"{self} needs 1 gene or more, and the encoding 'any' or 'one-hot'.")
        if "scaled_prevalence" not in mutations_of(cohort):
            cohort = with_prevalence(cohort, preset=self.preset)
        mutations = mutations_of(cohort)
        self.ranking_ = rank_genes(mutations, preset=self.preset, min_patients=self.min_patients)
        best = self.ranking_.dropna(subset="rank")["gene"].head(self.n_genes)
        self.genes_: list[str] = list(best if self.genes is None else self.genes)
        self.ranking_.insert(3, "selected", self.ranking_["gene"].isin(self.genes_))
        self.identifiers_ = _identifiers(mutations, self.genes_)
        return self

    def transform(self, cohort: Cohort, *, gene_names: Mapping[str, str] | None = None) -> pd.DataFrame:
        """Return 1 where a patient has a selected gene mutated, 0 where not, and NaN where that is unknown.

        It is unknown for a patient who was not sequenced for a gene, and for a gene that cannot be matched to the
        cohort's identifiers. ``gene_names`` maps Ensembl genes to symbols, for a cohort that has neither alike.
        """
        status = self.status(cohort, self.genes_, gene_names=gene_names)
        if self.encoding == "one-hot":
            return status.add_prefix("driver_")
        mutated = any_mutated(status)
        if not self.genes_:  # No gene's status says who was sequenced.
            sequenced = [] if cohort.mutations is None else sequenced_patients(cohort.mutations)
            mutated = mutated.where(cohort.patients.isin(sequenced))
        return mutated.to_frame("driver_mutated")

    def status(
        self, cohort: Cohort, genes: Sequence[str], *, gene_names: Mapping[str, str] | None = None, values: str = ""
    ) -> pd.DataFrame:
        """Return a table of patients by any genes, with 1, 0 and NaN as in `transform`. It needs no fit.

        With ``values``, a gene's mutations give the greatest of that column in place of 1, or NaN if they have none.
        """
        status = pd.DataFrame(np.nan, index=cohort.patients, columns=list(genes))
        if cohort.mutations is None:
            return status
        mutations, sequenced = by_gene(cohort.mutations), cohort.patients.isin(sequenced_patients(cohort.mutations))
        identifiers = getattr(self, "identifiers_", {})
        names = _local_names(mutations, {gene: identifiers.get(gene, ()) for gene in genes}, gene_names or {})
        spellings = pd.Index([*names, *(name for found in names.values() for name in found)])
        calls = mutations[mutations["gene"].isin(spellings)]
        calls = calls[is_counted(calls, self.preset)]
        patient, local = cohort.patients.get_indexer(calls["patient"]), calls["gene"].to_numpy()
        value = calls[values].to_numpy(float) if values else np.ones(len(calls))
        (panel, holds), events = covered(mutations, cohort.patients, spellings), self.events(cohort, names)
        for gene, found in names.items():
            on_panel, carried = holds[:, spellings.isin([gene, *found])].any(axis=1), np.isin(local, list(found))
            column = np.where(on_panel[panel], 0.0, np.nan)
            column[patient[carried]] = np.nan
            np.fmax.at(column, patient[carried], value[carried])
            column[cohort.patients.isin(events["patient"][events["gene"] == gene])] = 1
            status[gene] = np.where(sequenced, column, np.nan)
        if unmatched := [gene for gene in genes if gene not in names]:
            logger.warning(
                "The mutations of %s name genes in another way than %s, whose status is therefore unknown. "
                "Give the mutation file both symbols and Ensembl identifiers.",
                *(cohort.name, ", ".join(unmatched)),
            )
        return status

    def events(self, cohort: Cohort, genes: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the `copy_number_events` that count under these settings."""
        return copy_number_events(cohort, genes if self.copy_number and self.preset != "paper" else ())

    def fit_transform(self, cohort: Cohort) -> pd.DataFrame:
        """Select genes, and return the feature of the same patients."""
        return self.fit(cohort).transform(cohort)

    def to_state(self) -> State:
        """Return the fitted state as plain data. It holds nothing about any patient."""
        return {"settings": self.get_params(), "genes": self.genes_, "identifiers": self.identifiers_}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted selector."""
        self = cls(**{"copy_number": False} | state["settings"])  # Models of format 1 count only mutations.
        self.genes_, self.identifiers_ = list(state["genes"]), state["identifiers"]
        return self


def any_mutated(status: pd.DataFrame) -> pd.Series:
    """Return 1 where any gene of a `DriverSelector.status` is mutated, 0 where none is, and otherwise NaN."""
    values = status.to_numpy(float)
    return pd.Series(np.where((values == 1).any(axis=1), 1.0, values.sum(axis=1)), status.index)


def _identifiers(mutations: pd.DataFrame, genes: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = {gene: set() for gene in genes}
    for gene, *listed in mutations.loc[mutations["gene"].isin(genes), ["gene", "gene_id", "transcripts"]].to_numpy():
        found[gene].update(name for names in listed if isinstance(names, str) for name in names.split(","))
    return {gene: sorted(names) for gene, names in found.items()}


def _local_names(
    mutations: pd.DataFrame, genes: Mapping[str, Sequence[str]], gene_names: Mapping[str, str]
) -> dict[str, set[str]]:
    """Find what a table calls each gene. A gene that shares no kind of identifier with the table is left out."""
    present = set(mutations["gene"].dropna().unique())
    if present.issuperset(genes):
        return {gene: {gene} for gene in genes}
    aliases: dict[str, set[str]] = {}
    for gene, *listed in (
        mutations[["gene", "gene_id", "transcripts"]].dropna(subset="gene").drop_duplicates().to_numpy()
    ):
        for alias in (gene, gene_names.get(gene), *listed):
            for name in alias.upper().split(",") if isinstance(alias, str) else ():
                aliases.setdefault(name, set()).add(gene)
    kinds = Counter(map(_kind, aliases))
    # A few symbols among Ensembl identifiers, or the reverse, are leftovers and not a way to look genes up.
    usable = {kind for kind, count in kinds.items() if count >= len(present) / 2}
    found = {}
    for gene, identifiers in genes.items():
        keys = [name.upper() for name in (gene, gene_names.get(gene, gene), *identifiers)]
        names = {gene} if gene in present else {name for key in keys for name in aliases.get(key, ())}
        if names or not present or usable.intersection(map(_kind, keys)):
            found[gene] = names
    return found


def _kind(name: str) -> str:
    return name[:4] if name.startswith(("ENSG0", "ENST0")) else "symbol"
