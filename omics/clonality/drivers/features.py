"""What each tumour's clones and copy number look like, as a table and as a block of the prognostic model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from omics.clonality.drivers.events import DOUBLED_PLOIDY, copy_number_events, stated_purity
from omics.clonality.drivers.selection import DriverSelector
from omics.clonality.prevalence.cohort import with_prevalence
from omics.clonality.prevalence.copy_states import NOISE
from omics.clonality.prevalence.counted_calls import is_counted, is_measured, mutations_of, panels, sequenced_patients
from omics.core.cohort import Cohort
from omics.core.storage import State

_EXOME_MB, _GENE_MB = 38.0, 0.0026  # The customary size of an exome, and the mean of MSK-IMPACT's genes.
_FEWEST_CALLS = 3
_CLONAL = 0.8
_FARTHEST = 3.0  # Standard deviations


def clonal_features(cohort: Cohort, selector: DriverSelector | None = None) -> pd.DataFrame:
    """Describe each patient's tumour, from its own calls and segments alone.

    Parameters
    ----------
    cohort
        With mutations. Call `with_prevalence` on it first if it is described more than once.
    selector
        A fitted one adds ``prevalence_GENE`` for each of its genes: 0 without a mutation, 1 for a copy number event.

    Returns
    -------
    pandas.DataFrame
        By patient, and missing where unknown: ``tmb`` (non-silent calls per Mb), ``math``, ``subclonal_fraction``,
        ``clones``, ``clonal_diversity`` (Shannon's), ``fraction_genome_altered``, ``genome_doubled``,
        ``copy_number_drivers`` and ``purity``.

    Examples
    --------
    >>> from omics.io.assemble import assemble_cohort
    >>> from omics.io.formats.maf import tidy_mutations
    >>> calls = {"sample": "P1", "gene": list("ABCDEF"), "t_depth": 1000, "t_alt_count": [400] * 4 + [100] * 2}
    >>> cohort = assemble_cohort(mutations=tidy_mutations(pd.DataFrame(calls)))
    >>> clonal_features(cohort).loc["P1", ["clones", "subclonal_fraction"]].round(2).tolist()
    [2.0, 0.33]
    """
    if "scaled_prevalence" not in mutations_of(cohort):
        cohort = with_prevalence(cohort, preset=selector.preset if selector else "default")
    mutations, patients, stated = mutations_of(cohort), cohort.patients, stated_purity(cohort)
    patient, measured = patients.get_indexer(mutations["patient"]), is_measured(mutations).to_numpy()
    megabases = panels(mutations).map(lambda genes: _GENE_MB * (genes.count(",") + 1)).astype(float)
    burden = np.bincount(patient[is_counted(mutations)], minlength=len(patients))
    tmb = burden / megabases.reindex(patients, fill_value=_EXOME_MB)
    measured = measured & (np.bincount(patient[measured], minlength=len(patients)) >= _FEWEST_CALLS)[patient]
    calls = mutations[["ref_counts", "alt_counts", "scaled_prevalence", "cluster_id", "tumour_content"]]
    calls = calls.astype(float).set_axis(patient)
    estimated = calls["tumour_content"].groupby(level=0).first().reindex(range(len(patients))).set_axis(patients)
    parts = [
        tmb.where(patients.isin(sequenced_patients(mutations))).rename("tmb"),
        _heterogeneity(calls[measured]).reindex(range(len(patients))).set_axis(patients),
        _genome(cohort, stated),
        stated["purity"].fillna(estimated),
    ]
    if selector is not None:
        parts.append(selector.status(cohort, selector.genes_, values="scaled_prevalence").add_prefix("prevalence_"))
    return pd.concat(parts, axis=1).astype(float).rename_axis("patient")


def _heterogeneity(calls: pd.DataFrame) -> pd.DataFrame:
    """Summarise calls, indexed by tumour. MATH is Mroz and Rocco's (Oral Oncology 2013)."""
    fraction = calls["alt_counts"] / (calls["ref_counts"] + calls["alt_counts"])
    deviation = (fraction / fraction.groupby(level=0).transform("median") - 1).abs()
    sizes = calls.groupby([calls.index, "cluster_id"]).size()
    shares = sizes / sizes.groupby(level=0).transform("sum")
    return pd.DataFrame(
        {
            "math": 148.26 * deviation.groupby(level=0).median(),
            "subclonal_fraction": (calls["scaled_prevalence"].dropna() < _CLONAL).groupby(level=0).mean(),
            "clones": shares.groupby(level=0).size(),
            "clonal_diversity": (shares * np.log(1 / shares)).groupby(level=0).sum(),
        }
    )


def _genome(cohort: Cohort, stated: pd.DataFrame) -> pd.DataFrame:
    """Summarise the autosomes' copy number. Doubling is as stated, or by the major allele, or else by the ploidy."""
    altered, doubled = np.full((2, len(cohort)), np.nan)
    if (segments := cohort.segments) is not None:
        patient = cohort.patients.get_indexer(segments["patient"])
        length = ((segments["end"] - segments["start"] + 1) * ~segments["chrom"].isin(["X", "Y", "MT"])).to_numpy(float)

        def mean(values: np.ndarray) -> np.ndarray:
            sums = [np.bincount(patient, length * v, len(cohort)) for v in (np.nan_to_num(values), ~np.isnan(values))]
            return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)

        total, ratio, major = segments[["total_cn", "log2_ratio", "major_cn"]].to_numpy(float).T
        change = np.where(np.isnan(total), abs(ratio) - NOISE, abs(total - mean(total).round()[patient]))
        altered, doubled = mean(np.heaviside(change, 0)), np.heaviside(mean(np.heaviside(major - 1, 0)) - 0.5, 0)
    doubled = np.where(np.isnan(doubled), np.heaviside(stated["ploidy"] - DOUBLED_PLOIDY, 0), doubled)
    events = copy_number_events(cohort)["patient"].value_counts().reindex(cohort.patients, fill_value=0)
    profiled = ~np.isnan(altered) | cohort.patients.isin(cohort.layers["cnv"].index if "cnv" in cohort.layers else [])
    return pd.DataFrame(
        {
            "fraction_genome_altered": altered,
            "genome_doubled": stated["genome_doubled"].where(stated["genome_doubled"].notna(), doubled),
            "copy_number_drivers": events.where(profiled),
        }
    )


@dataclass(frozen=True)
class ClonalBlock:
    """The `clonal_features` as predictors: standardised, less what purity explains of each. No outcome is used.

    In an impure sample fewer mutations are called and fewer segments stand out, so the raw features would partly
    measure the stroma.

    Attributes
    ----------
    terms
        For each feature that varies: its mean, the mean purity, its slope on purity and the residuals' spread.
    """

    terms: dict[str, list[float]]

    @classmethod
    def fit(cls, cohort: Cohort, selector: DriverSelector | None = None) -> Self:
        """Learn from the training patients, with the selector that was fitted to them."""
        table, terms = _predictors(cohort, selector), {}
        purities = table.pop("purity").to_numpy()
        for name, column in table.items():
            values, purity = column.dropna().to_numpy(), purities[column.notna()]
            if len(values) >= 10 and values.std() > 1e-9:
                centre = 0.0 if np.isnan(purity).all() else np.nanmean(purity)
                purity, centred = np.nan_to_num(purity - centre), values - values.mean()
                slope = centred @ purity / max(purity @ purity, 1e-9)
                spread = max((centred - slope * purity).std(), 0.1 * values.std())
                terms[str(name)] = [float(number) for number in (values.mean(), centre, slope, spread)]
        return cls(terms)

    def transform(self, cohort: Cohort, selector: DriverSelector | None = None) -> pd.DataFrame:
        """Return the predictors of each patient. What is unknown is 0, the training mean."""
        if cohort.mutations is None or not self.terms:
            return pd.DataFrame(0.0, cohort.patients, list(self.terms))
        table = _predictors(cohort, selector)
        mean, centre, slope, spread = np.array(list(self.terms.values())).T
        explained = mean + slope * np.nan_to_num(table[["purity"]].to_numpy() - centre)
        return ((table[list(self.terms)] - explained) / spread).clip(-_FARTHEST, _FARTHEST).fillna(0)

    def to_state(self) -> State:
        """Return the fitted state as plain data, which the constructor takes back."""
        return {"terms": self.terms}


def _predictors(cohort: Cohort, selector: DriverSelector | None) -> pd.DataFrame:
    table = clonal_features(cohort, selector)
    return table.assign(tmb=np.log(table["tmb"] + 0.1))
