"""Reads new patients as a trained model needs them, once, and says what it could not use."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from omics.clinical.covariates import readable_clinical
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.preprocessing.identifiers import match_features
from omics.preprocessing.layer import MIN_PATIENTS_TO_ADAPT, ScaleMismatchError
from omics.subtyping import Subtyper
from omics.survival.cohorts import with_covariates
from omics.survival.features import DRIVERS, FeatureBuilder, mutation_parts
from omics.survival.layers.quantiles import QuantileScaler
from omics.survival.layers.scaler import Scaler, Scores
from omics.survival.subtypes import assign_subtypes

_LARGE_SHIFT = 0.5
_MIN_PATIENTS_FOR_SHIFT = 10


@dataclass(frozen=True, eq=False)
class Matched:
    """A cohort as a model reads it.

    Attributes
    ----------
    inputs
        For "clinical", the parts from mutations and each layer that was read, a row for every patient.
    scores
        For those layers, which patients and features could be used.
    notes
        Sentences on what was missing, unreadable or adapted.
    """

    cohort: Cohort
    inputs: dict[str, np.ndarray]
    scores: dict[str, Scores]
    notes: list[str]
    subtyper: Subtyper | None

    def by_patient(self, layer: str, flag: str) -> np.ndarray:
        """Return a layer's ``usable`` or ``unlike`` for every patient."""
        return self.scores[layer].spread_over(getattr(self.scores[layer], flag), self.cohort.patients)

    @cached_property
    def has_omics(self) -> np.ndarray:
        """Whether each patient has a usable layer, or driver genes of known status."""
        sequenced = self.inputs.get(DRIVERS, np.zeros((len(self.cohort), 0))).any(axis=1)
        return np.any([sequenced, *(self.by_patient(name, "usable") for name in self.scores)], axis=0)

    @cached_property
    def subtypes(self) -> pd.DataFrame:
        """``subtype``, ``confidence`` and a score for each program; missing where they cannot be given."""
        return assign_subtypes(self.subtyper, self.cohort)


def match(builder: FeatureBuilder, cohort: Cohort, *, adapt: bool = False, strict: bool = True) -> Matched:
    """Score a cohort's layers and encode its covariates. The arguments are those of `PrognosisModel.matched`."""
    notes: list[str] = []
    scores = {}
    for name, scaler in builder.scalers_.items():
        if cohort.layers.get(name, pd.DataFrame()).empty:
            notes.append(f"The cohort lacks the model's {name} layer.")
        else:
            own = _scores(name, scaler, cohort, notes, adapt=adapt, strict=strict)
            scores[name] = builder.harmonised(name, own, cohort)
            if (batches := builder.batches_.get(name)) and (new := (~batches.members(own, cohort).any(axis=1)).sum()):
                notes.append(f"Patients whose {batches.column} is unknown or new, and who are not harmonised: {new}.")
    if builder.drivers_ is not None and cohort.mutations is None:
        notes.append("The cohort has no mutations, so the model's driver genes count as average.")
    if builder.scalers_ or not strict:  # Without omics, a misnamed covariate would leave too little.
        cohort = with_covariates(cohort, builder.covariates)
    clinical = readable_clinical(
        cohort.clinical, builder.covariates, builder.encoders_["clinical"], notes, strict=strict
    )
    cohort = replace(cohort, clinical=clinical)
    blocks = {name: builder.encoders_[name].transform(table) for name, table in builder.tables(cohort).items()}
    layers = {name: one.spread_over(one.values, cohort.patients) for name, one in scores.items()}
    inputs = {"clinical": blocks["clinical"], **layers, **mutation_parts(blocks)}
    matched = Matched(cohort, inputs, scores, notes, builder.subtyper_)
    if builder.subtyper_ is not None and (adapt or _lacks_subtypes(matched)):
        if strict and not adapt:
            note = "Subtypes and programs are missing, as the platform is another. `adapt` gives them for a cohort."
            notes += [note] * bool(matched.has_omics.any())
            return matched
        try:
            matched = replace(matched, subtyper=builder.subtyper_.adapted(cohort))
        except InputError:  # Too few patients or features: the subtypes stay missing.
            return matched
        notes += ["Subtypes and programs are relative to this cohort, as its platform is another."] * (not adapt)
    return matched


def _lacks_subtypes(matched: Matched) -> bool:
    """Tell whether most patients who have a layer get no subtype from their values as they are."""
    has_layer = np.any([matched.cohort.patients.isin(layer.index) for layer in matched.cohort.layers.values()], axis=0)
    return bool(np.any(has_layer) and matched.subtypes["subtype"][has_layer].isna().mean() > 0.5)


def _scores(name: str, scaler: Scaler, cohort: Cohort, notes: list[str], *, adapt: bool, strict: bool) -> Scores:
    layer, scale = cohort.layers[name], cohort.scales[name]
    if isinstance(scaler, QuantileScaler):
        try:
            scaler.normalizer.check_scale(layer, scale)
        except ScaleMismatchError as error:
            if strict and not (adapt or scaler.travels):
                remedy = "Process them as the training data were, or rank them within this cohort with `adapt`."
                raise ScaleMismatchError(f"{error} {remedy}") from None
            adapt |= not strict and len(layer) >= MIN_PATIENTS_TO_ADAPT
        if adapt:
            scaler = replace(scaler, normalizer=scaler.normalizer.adapted(layer, scale))
    elif adapt and len(layer) < MIN_PATIENTS_TO_ADAPT:
        raise InputError(f"`adapt` needs {MIN_PATIENTS_TO_ADAPT} patients with {name}, and there are {len(layer)}.")
    scores = scaler.scores(layer, scale)
    present, size = int(scores.known.any(axis=0).sum()), len(scaler.features)
    if not scores.usable.any() and not scores.unlike.any():
        present = int((match_features(scaler.features, layer.columns) >= 0).sum())
        notes.append(
            f"{cohort.name} has too few of the model's {name} features to use the layer: {present:,} of {size:,}, "
            f"where each patient needs values of {scaler.fewest:,}."
        )
        if present < min(size, layer.shape[1]) / 2:
            notes[-1] += f" The model has names like '{scaler.features[0]}', the cohort like '{layer.columns[0]}'."
        if notes[-1].count("ENSG") == 1:
            notes[-1] += " To give Ensembl identifiers their symbols, name a table under 'genes' in cohort.yaml."
        return scores
    if present < size:
        notes.append(
            f"The cohort has {present:,} of the model's {size:,} {name} features, and those stand for the rest."
        )
    if lacking := (~scores.usable & ~scores.unlike).sum():
        notes.append(f"Patients who lack most {name} values, and so the layer: {lacking}.")
    if scores.unlike.any():
        notes.append(f"Patients whose {name} values are unlike those in training: {scores.unlike.sum()}.")
    if adapt:
        notes.append(f"Centred within this cohort, which presumes a like mix of patients: {name}.")
        return scores if isinstance(scaler, QuantileScaler) else scores.centred()
    if (shift := _shift(scores)) > _LARGE_SHIFT:
        notes.append(
            f"The {name} features lie typically {shift:.1f} SD from their training means. Unless these patients are of "
            "another kind, that is a shift between platforms: their order holds, but their absolute risks and risk "
            "groups may all be too high or too low. `adapt` removes it."
        )
    return scores


def _shift(scores: Scores) -> float:
    """Return how far a cohort's feature means lie from those in training, beyond chance, in its own SDs."""
    if (count := scores.usable.sum()) < _MIN_PATIENTS_FOR_SHIFT:
        return 0.0
    means = np.square(scores.values.sum(axis=0) / count).sum()
    variance = np.vdot(scores.values, scores.values) / count - means
    return float(np.sqrt(max(means / max(variance, 1e-9) - 1 / (count - 1), 0)))
