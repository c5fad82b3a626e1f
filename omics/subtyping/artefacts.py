"""What subtypes might reflect other than biology, and how closely they follow it."""

import numpy as np
import pandas as pd
from scipy.linalg import orth

from omics.clinical.barcodes import parse_barcode
from omics.clinical.covariates import choose_covariates
from omics.core.cohort import Cohort
from omics.core.columns import find_column

STRONG_EFFECT = 0.3
"""An association of this size is called strong, if it is also significant."""

_PERMUTATIONS = 1999
_COLUMNS = {"site": ("tissue_source_site", "centre", "center"), "plate": ("plate_id",)}


def batch_labels(cohort: Cohort, batch: str, layer: str | None = None) -> pd.Series:
    """Return the known batches by patient: a clinical column, or else "site" or a layer's "plate" from barcodes."""
    column = find_column(cohort.clinical, batch, *_COLUMNS.get(batch.casefold(), ()))
    if column is not None:
        return cohort.clinical[column].dropna().astype(str).str.removesuffix(".0")
    part = batch.casefold()
    if part not in _COLUMNS:
        return pd.Series([], dtype=object)
    samples = cohort.samples[cohort.samples["layer"] == layer]
    names = dict(zip(samples["patient"], samples["sample"], strict=True)) if part == "plate" else {}
    labels = {
        patient: getattr(parse_barcode(str(names.get(patient, patient))), part, "") for patient in cohort.patients
    }
    return pd.Series(labels, dtype=object).loc[lambda known: known != ""]


def sex(cohort: Cohort) -> pd.Series:
    """Return 1 for men, 0 for women and NaN where unknown, or the clinical table's own two codes as 0 and 1."""
    column = find_column(cohort.clinical, "sex", "gender", "sex_at_birth", "donor_sex")
    found = [] if column is None else choose_covariates(cohort.clinical, [column])[0]
    values = found[0].values(cohort.clinical) if found else pd.Series(np.nan, cohort.patients)
    codes = values.value_counts().index[:2].sort_values()
    return values.map(dict(zip(codes, (0.0, 1.0), strict=False))).astype(float)


def purity(cohort: Cohort) -> pd.Series:
    """Return each patient's tumour purity, from the purity table or else a clinical column; NaN where unknown."""
    if cohort.purity is not None:
        return cohort.purity.groupby("patient")["purity"].first().astype(float).reindex(cohort.patients)
    column = find_column(cohort.clinical, "purity", "tumor_purity", "tumour_purity")
    values = pd.Series(np.nan, cohort.patients) if column is None else cohort.clinical[column]
    return pd.to_numeric(values, errors="coerce").astype(float)


def nuisance_factors(cohort: Cohort) -> pd.DataFrame:
    """Return each patient's plates, batch, site, purity, sex and missing layers, as far as the cohort records them."""
    plates = {f"plate ({layer})": batch_labels(cohort, "plate", layer) for layer in cohort.layers}
    factors = {"plate": batch_labels(cohort, "plate")}
    if factors["plate"].empty:
        factors = plates
    factors |= {name: batch_labels(cohort, name) for name in ("batch", "site")}
    factors |= {"purity": purity(cohort), "sex": sex(cohort).astype(object)}
    for name, layer in cohort.layers.items():
        factors[f"missing {name}"] = pd.Series(~cohort.patients.isin(layer.index), cohort.patients)
    table = pd.DataFrame({name: values.reindex(cohort.patients) for name, values in factors.items()})
    return table.loc[:, table.nunique() > 1]


def associations(subtypes: pd.Series, factors: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Test each factor against the subtypes, by permutation, in the patients who have both.

    Returns
    -------
    pandas.DataFrame
        ``factor``, ``patients``, ``effect``, ``p_value``, ``p_adjusted`` (Bonferroni) and ``strong``. The effect
        runs from 0 to 1. It is Cramér's V for categories and the correlation ratio of ranks for floating-point
        columns, both less what chance would give.
    """
    rows = []
    for name, values in factors.items():
        known = values[values.index.isin(subtypes.index)].dropna()
        groups = subtypes.loc[known.index]
        if known.nunique() > 1 and groups.nunique() > 1:
            rows.append((name, len(known), *_association(groups, known, np.random.default_rng(seed))))
    table = pd.DataFrame(rows, columns=["factor", "patients", "effect", "p_value"])
    table["p_adjusted"] = (table["p_value"] * len(table)).clip(upper=1)
    return table.assign(strong=(table["p_adjusted"] < 0.05) & (table["effect"] >= STRONG_EFFECT))


def _association(groups: pd.Series, values: pd.Series, rng: np.random.Generator) -> tuple[float, float]:
    """Pillai's trace, which is Pearson's chi-square over n for categories, and Kruskal-Wallis's H over n - 1."""
    columns = values.rank().to_frame() if pd.api.types.is_float_dtype(values) else pd.get_dummies(values)
    left, right = (orth(x - x.mean(0)) for x in (pd.get_dummies(groups).to_numpy(float), columns.to_numpy(float)))
    observed = np.square(left.T @ right).sum()
    chance = np.array([np.square(left[rng.permutation(len(left))].T @ right).sum() for _ in range(_PERMUTATIONS)])
    room = min(left.shape[1], right.shape[1]) - chance.mean()
    effect = np.sqrt(max(observed - chance.mean(), 0) / room) if room > 1e-9 else 0.0
    return float(effect), float((1 + (chance >= observed - 1e-12).sum()) / (1 + _PERMUTATIONS))
