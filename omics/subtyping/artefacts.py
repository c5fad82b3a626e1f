"""What subtypes might reflect other than biology, and how closely they follow it."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.linalg import orth

from omics.clinical.barcodes import parse_barcode
from omics.clinical.covariates import choose_covariates
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.preprocessing.depth import depth_table
from omics.preprocessing.pooling import SOURCE, source_cohorts

STRONG_EFFECT = 0.3
"""An association of this size is called strong, if it is also significant."""

SET_ASIDE_EFFECT = 0.5
"""A direction of the latent space that follows a nuisance this closely cannot define subtypes."""
MIN_BATCH = 5
"""The fewest patients that a batch needs to be corrected."""

_GROUP_EFFECT = 0.7  # Sites and sexes differ in their mix of real subtypes, which mostly vary within them.
_FEWEST_KNOWN = 10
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
    numbers = cohort.clinical.filter(regex=r"(?i)(?<!im)purity").apply(pd.to_numeric, errors="coerce").astype(float)
    return numbers[numbers.nunique().idxmax()] if len(numbers.columns) else pd.Series(np.nan, cohort.patients)


def nuisance_factors(cohort: Cohort, *, normalised: Collection[str] = ()) -> pd.DataFrame:
    """Return what subtypes might follow other than biology, as far as the cohort records it.

    Parameters
    ----------
    cohort
        Site and plate come from clinical columns of those names, or else from TCGA barcodes.
    normalised
        Layers that are known not to follow sequencing depth, which spares the search for it.

    Returns
    -------
    pandas.DataFrame
        By patient: plates, batch, site, own cohort, purity, depth, sex and missing layers, where they vary.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> list(nuisance_factors(simulate_cohort()))
    ['sex']
    """
    plates = {f"plate ({layer})": batch_labels(cohort, "plate", layer) for layer in cohort.layers}
    factors = {"plate": batch_labels(cohort, "plate")}
    if factors["plate"].empty:
        factors = plates
    factors |= {name: batch_labels(cohort, name) for name in ("batch", "site")}
    factors |= {"cohort": source_cohorts(cohort), "purity": purity(cohort), "sex": sex(cohort).astype(object)}
    is_pooled = SOURCE in cohort.clinical
    factors |= dict(cohort.clinical.filter(regex=r"^depth \(") if is_pooled else depth_table(cohort, normalised))
    for name, layer in cohort.layers.items():
        factors[f"missing {name}"] = pd.Series(~cohort.patients.isin(layer.index), cohort.patients)
    table = pd.DataFrame({name: values.reindex(cohort.patients) for name, values in factors.items()})
    return table.loc[:, table.nunique() > 1]


def associations(subtypes: pd.Series, factors: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Test each factor against the subtypes, by permutation, in the patients who have both.

    Parameters
    ----------
    subtypes, factors
        Indexed by patient. `nuisance_factors` gives the usual factors.

    Returns
    -------
    pandas.DataFrame
        ``factor``, ``patients``, ``effect``, ``p_value``, ``p_adjusted`` (Bonferroni) and ``strong``. The effect
        runs from 0 to 1. It is Cramér's V for categories and the correlation ratio of ranks for floating-point
        columns, both less what chance would give.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> table = simulate_cohort().clinical
    >>> associations(table["true_subtype"], table[["sex"]])["strong"].tolist()
    [False]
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


def set_aside(
    points: pd.DataFrame, factors: pd.DataFrame, always: Collection[str] = ()
) -> tuple[np.ndarray, list[str]]:
    """Return the matrix that takes out of the points what follows a nuisance, and the nuisances concerned.

    What is taken out is a direction of the points themselves, so a new patient's nuisances need not be known.
    """
    directions, names = [], []
    for name, values in factors.reindex(points.index).items():
        values, effect = values.dropna(), SET_ASIDE_EFFECT
        if not pd.api.types.is_float_dtype(values):
            effect = _GROUP_EFFECT
            values = values[values.map(values.value_counts()) >= MIN_BATCH]
        if len(values) < _FEWEST_KNOWN or values.nunique() < 2:
            continue
        known = points.loc[values.index].to_numpy()[:, : len(values) // 4]
        inverse, levels = np.linalg.pinv(known - known.mean(0), rcond=1e-4), basis(values)
        fitted = (known - known.mean(0)) @ inverse @ levels
        squares, turns = np.linalg.eigh(fitted.T @ fitted)
        # Wachter (1980): the largest squared canonical correlation that chance gives.
        ours, theirs = np.array([known.shape[1], levels.shape[1]]) / (len(values) - 1)
        chance = (np.sqrt(ours * (1 - theirs)) + np.sqrt(theirs * (1 - ours))) ** 2
        strong = (squares - chance >= effect**2 * (1 - chance)) | (name in always)
        if strong.any():
            names.append(str(name))
            directions.append(
                np.pad(inverse @ levels @ turns[:, strong], [(0, points.shape[1] - len(inverse)), (0, 0)])
            )
    if not names:
        return np.eye(points.shape[1]), names
    axes, centred = np.hstack(directions), (points - points.mean()).to_numpy()
    # Two nuisances that share a direction, as plates of two layers may, cost only that one.
    return np.eye(len(axes)) - axes @ np.linalg.lstsq(centred @ axes, centred, rcond=0.1)[0], names


def basis(values: pd.Series) -> np.ndarray:
    """Return centred, orthonormal columns for a factor: of its ranks if it is floating-point, else of its levels."""
    table = values.rank().to_frame() if pd.api.types.is_float_dtype(values) else pd.get_dummies(values)
    columns = table.to_numpy(float)
    return orth(columns - columns.mean(0), rcond=1e-8)


def _association(groups: pd.Series, values: pd.Series, rng: np.random.Generator) -> tuple[float, float]:
    """Pillai's trace, which is Pearson's chi-square over n for categories, and Kruskal-Wallis's H over n - 1."""
    left, right = basis(groups.astype(object)), basis(values)
    observed = np.square(left.T @ right).sum()
    chance = np.array([np.square(left[rng.permutation(len(left))].T @ right).sum() for _ in range(_PERMUTATIONS)])
    room = min(left.shape[1], right.shape[1]) - chance.mean()
    effect = np.sqrt(max(observed - chance.mean(), 0) / room) if room > 1e-9 else 0.0
    return float(effect), float((1 + (chance >= observed - 1e-12).sum()) / (1 + _PERMUTATIONS))
