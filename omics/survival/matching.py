"""Checks a new cohort's layers and covariates against those that a model was trained on."""

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.preprocessing.layer import MIN_FEATURE_SHARE, LayerNormalizer, ScaleMismatchError, usable_rows
from omics.survival.features import FeatureBuilder

_LARGE_SHIFT = 0.5


def usable_layers(features: FeatureBuilder, cohort: Cohort, notes: list[str]) -> dict[str, pd.DataFrame]:
    """Return the layers, and their patients, that have enough of the model's features. Say what is not used."""
    usable = {}
    for name, components in features.layers_.items():
        layer, wanted = cohort.layers.get(name, pd.DataFrame()), components.normalizer.features_
        if layer.empty:
            notes.append(f"The cohort lacks the model's {name} layer.")
            continue
        share = components.normalizer.coverage(layer)
        has = f"The cohort has {np.floor(share * 100):.0f}% of the model's {name} features"
        if share < MIN_FEATURE_SHARE:
            examples = f"The model has names like '{wanted[0]}', the cohort like '{layer.columns[0]}'."
            if examples.count("ENSG") == 1:
                examples += " To give Ensembl identifiers their symbols, name a table under 'genes' in cohort.yaml."
            notes.append(f"{has}, so the layer is not used. {examples}")
            continue
        if share < 1:
            notes.append(f"{has}, so the rest count as average.")
        rows = usable_rows(layer, wanted)
        if len(rows) < len(layer):
            notes.append(f"Patients who lack most {name} values, and so the layer: {len(layer) - len(rows)}.")
        if len(rows):
            usable[name] = rows
    return usable


def has_training_scale(normalizer: LayerNormalizer, cohort: Cohort, notes: list[str], *, strict: bool) -> bool:
    """Tell whether a layer is on the training scale. With ``strict``, another scale is an error."""
    layer, scale = cohort.layers[normalizer.name], cohort.scales[normalizer.name]
    try:
        normalizer.check_scale(layer, scale)
    except ScaleMismatchError as error:
        if not strict:
            return False
        remedy = "Process them as the training data were, or rank them within this cohort with `adapt`."
        raise ScaleMismatchError(f"{error} {remedy}") from None
    if (shift := normalizer.shift(layer, scale)) > _LARGE_SHIFT:
        notes.append(
            f"The {normalizer.name} features lie typically {shift:.1f} SD from their training means. Unless these "
            "patients are of another kind, that is a shift between laboratories, which `adapt` removes."
        )
    return True


def readable_clinical(features: FeatureBuilder, cohort: Cohort, notes: list[str], *, strict: bool) -> pd.DataFrame:
    """Return the clinical table with NaN for the values that the model cannot use, and say which those are.

    With ``strict``, a covariate whose column is absent, or mostly unreadable, is an error.
    """
    clinical, unknown = cohort.clinical.copy(), []
    for covariate in features.covariates:
        seen = features.encoders_["clinical"].seen_.get(covariate.name, ())
        if not strict and covariate.find(clinical) is None:
            clinical[covariate.column] = np.nan
        # Where no value of a column is left, another column may hold the variable.
        while (column := covariate.find(clinical)) and len(cells := covariate.unreadable(clinical[column], seen)):
            fault = f"The clinical column '{column}' holds '{cells.iloc[0]}', not {covariate.expected(seen)}."
            if strict and len(cells) > clinical[column].count() / 2:
                raise InputError(f"{fault} Write it so, or as NA if it is unknown.")
            notes.append(f"{fault} Such values count as unknown, and so as average: {len(cells)}.")
            clinical[column] = clinical[column].mask(clinical.index.isin(cells.index))
        if covariate.values(clinical).isna().all():
            unknown.append(covariate.name)
    if unknown:
        notes.append(f"Not recorded in this cohort, so average for everyone: {', '.join(unknown)}.")
    return clinical
