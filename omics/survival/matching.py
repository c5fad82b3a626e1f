"""Checks a new cohort's layers against those that a model was trained on."""

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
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
