"""From a cohort to the inputs of the default ensemble."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.storage import State
from omics.errors import InputError
from omics.preprocessing.identifiers import match_features
from omics.preprocessing.layer import MIN_FEATURE_SHARE, LayerNormalizer, usable_rows
from omics.subtyping.artefacts import MIN_BATCH, batch_labels
from omics.subtyping.components import Components, Inputs

logger = logging.getLogger(__name__)

Scores = dict[str, pd.DataFrame]
"""For each layer, the centred scores of the patients who have it."""

MIN_PATIENTS = 10
"""The fewest patients that a layer needs to be used."""

_FEWEST_TO_ADAPT = 200  # This many of a model's features place a patient, whatever share of them they are.


@dataclass(frozen=True)
class JointFeatures:
    """Each layer's most variable features, less batch means, as joint components.

    Attributes
    ----------
    offsets
        With batch correction, for each layer the mean scores of its batches.
    """

    normalizers: dict[str, LayerNormalizer]
    batch: str | None
    offsets: dict[str, pd.DataFrame]
    components: Components

    @classmethod
    def fit_scores(cls, cohort: Cohort, max_features: int, batch: str | None) -> tuple["JointFeatures", Scores]:
        """Learn from a cohort, and return its layers' scores too."""
        normalizers, layers = {}, {}
        for name, layer in sorted(cohort.layers.items()):
            layer = measured(layer)
            if len(layer) >= MIN_PATIENTS:
                normalizer = LayerNormalizer(name, max_features, ranks=cohort.scales[name] == "other")
                scores = normalizer.fit_transform(layer, cohort.scales[name])
                if len(normalizer.features_):
                    normalizers[name] = normalizer
                    layers[name] = pd.DataFrame(scores, layer.index, normalizer.features_)
        if not layers:
            raise no_layer_error(cohort)
        offsets = {} if batch is None else _batch_means(layers, cohort, batch)
        if batch is not None and not offsets:
            raise InputError(
                f"{cohort.name} has no two batches of {MIN_BATCH} patients under '{batch}'. Name a clinical column, "
                "or 'site' or 'plate' if the samples have TCGA barcodes that show them."
            )
        corrected = _corrected(layers, offsets, cohort, batch)
        layers |= {name: corrected[name] - corrected[name].mean() for name in offsets}
        return cls(normalizers, batch, offsets, Components.fit(layers)), layers

    @property
    def features(self) -> dict[str, pd.Index]:
        """The features that are used, by layer."""
        return {name: normalizer.features_ for name, normalizer in self.normalizers.items()}

    def transform(self, cohort: Cohort) -> Inputs:
        """Return the inputs of the patients who have a usable layer."""
        return self.components.transform(self.scores(cohort))

    def scores(self, cohort: Cohort) -> Scores:
        """Return the scores of the features, for each usable layer."""
        layers = {}
        for name, layer in usable_layers(cohort, self.features).items():
            self.normalizers[name].check_scale(layer, cohort.scales[name])
            layers[name] = _scores(self.normalizers[name], layer, cohort)
        return _corrected(layers, self.offsets, cohort, self.batch)

    def adapted(self, cohort: Cohort) -> "JointFeatures":
        """Return a copy that centres features, and corrects batches, within another cohort."""
        normalizers, loadings = dict(self.normalizers), dict(self.components.loadings)
        for name in normalizers.keys() & cohort.layers.keys():
            present = match_features(normalizers[name].features_, cohort.layers[name].columns) >= 0
            if present.mean() < MIN_FEATURE_SHARE and present.sum() >= _FEWEST_TO_ADAPT:
                normalizers[name] = normalizers[name].subset(present)
                loadings[name] = loadings[name][present] / present.mean()
        usable = usable_layers(cohort, {name: normalizer.features_ for name, normalizer in normalizers.items()})
        normalizers |= {name: normalizers[name].adapted(usable[name], cohort.scales[name]) for name in usable}
        layers = {name: _scores(normalizers[name], layer, cohort) for name, layer in usable.items()}
        offsets = {} if self.batch is None else _batch_means(layers, cohort, self.batch)
        kept = {name: means for name, means in self.offsets.items() if name not in usable}
        return JointFeatures(normalizers, self.batch, kept | offsets, replace(self.components, loadings=loadings))

    def to_state(self) -> State:
        """Return the fitted state as plain data."""
        return {
            "normalizers": {name: normalizer.to_state() for name, normalizer in self.normalizers.items()},
            "batch": self.batch,
            "offsets": {name: [[*means.index], means.to_numpy()] for name, means in self.offsets.items()},
            "components": asdict(self.components),
        }

    @classmethod
    def from_state(cls, state: State) -> "JointFeatures":
        """Rebuild fitted features."""
        return cls(
            {name: LayerNormalizer.from_state(saved) for name, saved in state["normalizers"].items()},
            state["batch"],
            {name: pd.DataFrame(means, index=batches) for name, (batches, means) in state["offsets"].items()},
            Components(*(state["components"][field.name] for field in fields(Components))),
        )


def chosen_layers(cohort: Cohort, names: Sequence[str] | None) -> dict[str, pd.DataFrame]:
    """Return the layers of these names, in any letter case, or without names all."""
    if names is None:
        return cohort.layers
    known = {name.casefold(): name for name in cohort.layers} | {name: name for name in cohort.layers}
    chosen = {}
    for name in [names] if isinstance(names, str) else names:
        if (found := known.get(name, known.get(name.casefold()))) is None:
            raise InputError(f"{cohort.name} has no layer '{name}'. It has: {', '.join(cohort.layers) or 'none'}.")
        chosen[found] = cohort.layers[found]
    return chosen


def with_layers(cohorts: Sequence[Cohort], names: Sequence[str] | None) -> list[Cohort]:
    """Leave each cohort those of the `chosen_layers` that it has. Each of them must be in some cohort."""
    if names is None:
        return [*cohorts]
    wanted = {name.casefold() for name in names}
    kept = [{name: one.layers[name] for name in one.layers if name.casefold() in wanted} for one in cohorts]
    found = {name.casefold() for layers in kept for name in layers}
    chosen_layers(cohorts[0], [name for name in names if name.casefold() not in found])  # Refuses what none has.
    return [replace(one, layers=layers) for one, layers in zip(cohorts, kept, strict=True)]


def measured(layer: pd.DataFrame) -> pd.DataFrame:
    """Return, sorted, the rows that have enough of their values. The other patients count as lacking the layer."""
    if not layer.size or np.isnan(layer.to_numpy().max()):
        known = layer.notna().to_numpy()
        enough = known.sum(1) >= max(MIN_FEATURE_SHARE * known.any(0).sum(), 1)
        layer = layer if enough.all() else layer[enough]
    return layer if layer.index.is_monotonic_increasing else layer.sort_index()


def usable_layers(cohort: Cohort, features: dict[str, pd.Index]) -> dict[str, pd.DataFrame]:
    """Return the layers of a new cohort that have enough of a model's features."""
    usable = {}
    for name, wanted in features.items():
        if len(cohort.layers.get(name, ())):
            if len(layer := usable_rows(cohort.layers[name], wanted)):
                usable[name] = layer
            else:
                logger.warning("The %s layer is not used for subtypes: it lacks most of the model's features.", name)
    if not usable:
        raise InputError(
            f"Assigning subtypes needs a layer with most of the model's features ({', '.join(features)}), "
            f"and {cohort.name} has none. Check the names of its layers and features."
        )
    return usable


def no_layer_error(cohort: Cohort) -> InputError:
    """Return the error for a cohort with nothing to cluster."""
    return InputError(
        f"Subtyping needs an omics layer with {MIN_PATIENTS} patients and features that vary, and {cohort.name} "
        "has none. Add an mrna, mirna or methylation matrix."
    )


def _scores(normalizer: LayerNormalizer, layer: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    # Absent features score zero, which would draw every patient to the middle.
    scores = normalizer.transform(layer, cohort.scales[normalizer.name]) / normalizer.coverage(layer)
    return pd.DataFrame(scores, layer.index, normalizer.features_)


def _batch_means(layers: dict[str, pd.DataFrame], cohort: Cohort, batch: str) -> dict[str, pd.DataFrame]:
    offsets = {}
    for name, scores in layers.items():
        groups = scores.groupby(batch_labels(cohort, batch, name).reindex(scores.index))
        means = groups.mean()[groups.size() >= MIN_BATCH]
        if len(means) > 1:
            offsets[name] = means
    return offsets


def _corrected(
    layers: dict[str, pd.DataFrame], offsets: dict[str, pd.DataFrame], cohort: Cohort, batch: str | None
) -> dict[str, pd.DataFrame]:
    corrected = dict(layers)
    for name in layers.keys() & offsets.keys():
        labels = batch_labels(cohort, str(batch), name).reindex(layers[name].index)
        corrected[name] = layers[name] - offsets[name].reindex(labels, fill_value=0).to_numpy()
    return corrected
