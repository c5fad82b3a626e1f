"""Cellular prevalence for a whole cohort without BAMs: from read counts, and purity and segments where they exist."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from omics.clinical.covariates import baseline_covariates
from omics.clonality.prevalence.copy_states import (
    copy_number_source,
    estimate_purity,
    fit_tumour,
    founder_prevalence,
    matching_segments,
    site_columns,
)
from omics.clonality.prevalence.counted_calls import check_filters, is_call, is_measured, mutations_of
from omics.core.cohort import Cohort
from omics.core.progress import track

logger = logging.getLogger(__name__)

NOTE_PREFIX = "Cellular prevalence: "
_FITTED = ["prevalence", "prevalence_std", "cluster_id", "tumour_content"]
_ASSUMPTIONS = {
    ("purity_source", "estimated"): "purity was estimated from the allele fractions, as none was measured",
    ("copy_number_source", "total"): "only total copy number is known, so its split between the alleles was assumed",
    ("copy_number_source", "assumed"): "normal copy number was assumed, as no segment covers any mutation",
}


def with_prevalence(cohort: Cohort, *, preset: str = "default") -> Cohort:
    """Return the cohort with the cellular prevalence of its mutations, and notes on what was assumed.

    Each patient is fitted alone and without outcomes, so this may be done once, before cross-validation. A patient
    whose mutations have a ``prevalence`` already keeps it. A cohort without mutations is returned as it is.

    Parameters
    ----------
    cohort, preset
        The cohort, and "default" or "paper", which differ in the founder clone.

    Returns
    -------
    Cohort
        Its mutations gain ``prevalence``, ``prevalence_std``, ``cluster_id``, ``scaled_prevalence`` (relative to the
        patient's founder clone, at most 1), ``tumour_content``, ``purity_source`` and ``copy_number_source``.

    Examples
    --------
    >>> from omics import assemble_cohort
    >>> from omics.io.formats.maf import tidy_mutations
    >>> calls = {"sample": ["P1", "P2", "P3"], "gene": ["KRAS", "KRAS", "TP53"], "t_ref_count": 70, "t_alt_count": 30}
    >>> cohort = assemble_cohort(mutations=tidy_mutations(pd.DataFrame(calls)))
    >>> with_prevalence(cohort).mutations["scaled_prevalence"].round().tolist()
    [1.0, 1.0, 1.0]
    """
    if cohort.mutations is None:
        return cohort
    mutations = mutations_of(cohort).reset_index(drop=True)
    check_filters(mutations)
    added = [*_FITTED, "purity_source", "copy_number_source"]
    mutations = mutations.assign(**{name: np.nan for name in added if name not in mutations})
    mutations = mutations.astype({"purity_source": object, "copy_number_source": object})
    segments, notes = matching_segments(mutations, cohort.segments)
    given = mutations["patient"].isin(mutations["patient"][mutations["prevalence"].notna()].unique())
    if (wanted := is_measured(mutations) & ~given).any():
        fitted = _fit_patients(mutations[wanted], segments, cohort)
        mutations.loc[wanted, list(fitted)] = fitted
    mutations["scaled_prevalence"] = _scaled(mutations, share=0 if preset == "paper" else 0.1)
    others = [note for note in cohort.notes if not note.startswith(NOTE_PREFIX)]
    notes = [NOTE_PREFIX + note for note in (*notes, *_assumptions(mutations))]
    for note in notes:
        if note not in cohort.notes:
            logger.info(note)
    return replace(cohort, mutations=mutations, notes=(*others, *notes))


def _fit_patients(mutations: pd.DataFrame, segments: pd.DataFrame | None, cohort: Cohort) -> pd.DataFrame:
    sites = site_columns(mutations, segments, mutations["patient"].isin(_men(cohort)))
    measured = (
        {} if cohort.purity is None else cohort.purity.set_index("patient")[["purity", "ploidy"]].T.to_dict("list")
    )
    numbers, sources = np.empty((len(mutations), len(_FITTED))), np.empty((len(mutations), 2), dtype=object)
    for patient, rows in track(mutations.groupby("patient").indices.items(), "Fitting clones"):
        own = {name: column[rows] for name, column in sites.items()}
        purity, ploidy = measured.get(patient, (np.nan, np.nan))
        sources[rows] = "measured" if purity > 0 else "estimated", copy_number_source(own)
        purity = purity if purity > 0 else estimate_purity(own)
        numbers[rows] = np.column_stack([*fit_tumour(own, purity, ploidy), np.full(len(rows), purity)])
    fitted = pd.DataFrame(numbers.round(4), index=mutations.index, columns=_FITTED)
    return fitted.assign(purity_source=sources[:, 0], copy_number_source=sources[:, 1])


def _men(cohort: Cohort) -> pd.Index:
    sex = next((covariate for covariate in baseline_covariates(cohort.clinical) if covariate.kind == "sex"), None)
    return cohort.patients[:0] if sex is None else cohort.patients[sex.values(cohort.clinical) == 1]


def _scaled(mutations: pd.DataFrame, *, share: float) -> pd.Series:
    known = mutations[mutations["prevalence"].notna()]
    prevalence = known["prevalence"].to_numpy(float)
    clone = known["cluster_id"].fillna(known["prevalence"]).to_numpy(float)  # Without clones, each value is its own.
    founder = np.ones(len(known))
    for rows in known.groupby("patient").indices.values():
        founder[rows] = founder_prevalence(prevalence[rows], clone[rows], share=share)
    return pd.Series(np.minimum(prevalence / founder, 1).round(4), index=known.index)


def _assumptions(mutations: pd.DataFrame) -> list[str]:
    patients = mutations["patient"]
    notes = [
        f"for {count} of {patients.nunique()} patients, {assumption}."
        for (column, source), assumption in _ASSUMPTIONS.items()
        if (count := patients[mutations[column] == source].nunique())
    ]
    if unknown := (is_call(mutations) & (mutations["filter"] == "PASS") & mutations["prevalence"].isna()).sum():
        notes.append(f"{unknown:,} PASS calls have none, for lack of read counts or of a usable copy number.")
    return notes
