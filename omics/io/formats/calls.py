"""What a row of a mutation table says about its call: the alleles, the reads and the caller's verdict."""

import re
from collections.abc import Collection
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.columns import column_key, find_column
from omics.io.tables.fields import Fields, recode

LAST_POSITION = 2**31 - 1
REFERENCE = ("Reference_Allele", "ref", "reference_genome_allele", "reference")
ALTERNATIVE = ("Tumor_Seq_Allele2", "alt", "mutated_to_allele", "Tumor_Seq_Allele", "var", "variantAllele")
_REF_COUNTS = (
    "t_ref_count",
    "ref_counts",
    "ref_count",
    "i_t_ref_count",
    "tumor_ref_count",
    "tumor_reads1",
    "tumorRefCount",
)
_ALT_COUNTS = (
    *("t_alt_count", "alt_counts", "alt_count", "mutant_allele_read_count", "var_counts"),
    *("i_t_alt_count", "tumor_alt_count", "tumor_reads2"),
)
_DEPTH = ("t_depth", "total_read_count", "tumor_depth", "tumour_depth", "depth", "DP")
# A bare "AF" is not among them: in a MAF it is the allele's frequency in the population.
_FRACTION = (
    *("t_vaf", "tumor_vaf", "tumour_vaf", "vaf", "dna_vaf", "tumor_f", "tumor_af", "t_af"),
    *("allele_fraction", "variant_allele_fraction", "variant_allele_frequency"),
)
_STATUS = ("Mutation_Status", "somatic_status")
COUNTS = (*_REF_COUNTS, *_ALT_COUNTS, *_DEPTH, *_FRACTION)
FILTERS = ("FILTER", *_STATUS)
# MuSE's authors, and GDC, keep its first four tiers. MC3 puts the other three on every call of some tumours: they say
# how those were processed, not that a call is in doubt.
_ACCEPTED = ("Tier1", "Tier2", "Tier3", "Tier4", "wga", "native_wga_mix", "gapfiller")


def read_alleles(fields: Fields) -> dict[str, pd.Series]:
    """Return the reference and the variant allele of each row, in capitals. VarScan's indels become VCF's."""
    spellings = (REFERENCE, ALTERNATIVE, ("Tumor_Seq_Allele1",))
    distinct, rows = _distinct(fields, *spellings)
    ref, alt, other = (recode(distinct.text(*names), str.upper) for names in spellings)
    alt = alt.where(alt.notna() & (alt != ref), other)  # Some centres put the variant first.
    if signed := [allele for allele in alt.dropna().unique() if re.fullmatch(r"[+-][ACGTN]+", allele)]:
        indel, longer = alt.isin(signed), ref + alt.str[1:]
        deletes = indel & (alt.str[0] == "-")
        ref, alt = ref.mask(deletes, longer), alt.mask(indel, longer).mask(deletes, ref)
    return {name: pd.Series(bases.to_numpy()[rows], fields.table.index) for name, bases in (("ref", ref), ("alt", alt))}


def _distinct(fields: Fields, *spellings: tuple[str, ...]) -> tuple[Fields, np.ndarray]:
    """Return the distinct rows of a few columns, which are quicker to work on, and each row's place among them."""
    columns = [column for names in spellings if (column := find_column(fields.table, *names))]
    rows = np.zeros(len(fields.table), int)
    for column in columns:
        codes, values = pd.factorize(fields.table[column])
        rows = pd.factorize(rows * (len(values) + 1) + codes + 1)[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(rows), prepend=-1))
    return Fields(fields.table[columns].iloc[first], fields.source), rows


def read_whole_numbers(fields: Fields, names: tuple[str, ...]) -> pd.Series:
    """Return positions or read counts. cBioPortal and Xena write -1 where there is none."""
    values = fields.number(*names).replace(-1, np.nan)
    fields.refuse((values < 0) | (values % 1 > 0), names, "It must be a whole number, zero or more")
    fields.refuse(values > LAST_POSITION, names, f"The limit is {LAST_POSITION:,}")
    return values


def read_depths(fields: Fields) -> dict[str, pd.Series]:
    """Return the tumour's reads with the reference and with the variant allele, from any two of four columns."""
    ref, alt, depth = (read_whole_numbers(fields, names) for names in (_REF_COUNTS, _ALT_COUNTS, _DEPTH))
    if fields.has(*_FRACTION) and fields.has(*_DEPTH) and not fields.has(*_ALT_COUNTS):
        alt = (fields.fraction(*_FRACTION) * depth).round()
    ref = ref.fillna(depth - alt)
    return {"ref_counts": ref.where(ref >= 0), "alt_counts": alt}  # A depth below the variant's count is unusable.


def read_filters(fields: Fields) -> pd.Series:
    """Return "PASS" for each row, or why it is not a somatic call to rely on."""
    filters = accepting(fields.text("FILTER").replace(np.nan, "PASS"))
    status = recode(fields.text(*_STATUS), str.casefold)
    return filters.mask(status.isin(["germline", "loh", "wildtype"]), "not somatic")


def accepting(filters: pd.Series, accepted: Collection[str] = _ACCEPTED) -> pd.Series:
    """Take the accepted tags out of each list of filters. A call that has no other is "PASS"."""
    keys = {"", "pass", *map(column_key, accepted)}

    def remaining(text: str) -> str:
        tags = [tag for tag in re.split("[,;]", text) if column_key(normalize("NFKC", tag)) not in keys]
        return ("," if "," in text else ";").join(tags) or "PASS"

    return recode(filters, remaining)


def accept_filters(cohort: Cohort, accepted: Collection[str]) -> Cohort:
    """Count the calls that failed only these filters. Patients who still have no usable call become unsequenced.

    Parameters
    ----------
    cohort
        A cohort with mutations.
    accepted
        Tags of the ``FILTER`` column, such as ``["oxog"]``. ``["PASS"]`` accepts no other.

    Returns
    -------
    Cohort
        Its ``exclusions`` list those patients.
    """
    if not accepted or cohort.mutations is None:
        return cohort
    mutations = cohort.mutations.assign(filter=accepting(cohort.mutations["filter"], accepted))
    lost = filtered_patients(mutations)
    cohort = replace(cohort, mutations=mutations[~mutations["patient"].isin(lost)])
    return cohort.listing(lost, "every call failed a filter", "mutations")


def filtered_patients(mutations: pd.DataFrame) -> pd.Index:
    """Return the patients all of whose calls failed a filter."""
    passed = mutations["patient"][mutations["filter"] == "PASS"].unique()
    return pd.Index(mutations["patient"].unique()).difference(passed)
