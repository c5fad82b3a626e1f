"""From a cohort to the inputs of the paper's network: its filters and min-max scaling."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.storage import State
from omics.errors import InputError
from omics.preprocessing.depth import working_scale
from omics.preprocessing.layer import MAX_MISSING, MIN_PATIENTS_TO_ADAPT, ScaleMismatchError, select_features
from omics.subtyping.components import Inputs, patterns
from omics.subtyping.features import MIN_PATIENTS, measured, no_layer_error, usable_layers

_MAX_ZEROS = 0.2
_PROBE_SHARE = 0.05
_FILL_COMPONENTS = 10
_EXTREMES = 5


@dataclass(frozen=True)
class PaperFeatures:
    """The paper's features, side by side and between 0 and 1.

    Attributes
    ----------
    ranges
        For each layer, the values of each feature that become 0 and 1: the means of its two to five least and greatest.
    mean, basis
        The mean and leading components of the training patients, from which missing values are filled.
    """

    features: dict[str, pd.Index]
    ranges: dict[str, np.ndarray]
    mean: np.ndarray
    basis: np.ndarray

    @classmethod
    def fit_transform(cls, cohort: Cohort) -> tuple["PaperFeatures", Inputs]:
        """Learn from a cohort, and return the inputs of its patients who have every layer."""
        layers = {name: measured(layer) for name, layer in sorted(cohort.layers.items())}
        features = {name: _filter(cohort, name, layer) for name, layer in layers.items() if len(layer) >= MIN_PATIENTS}
        features = {name: kept for name, kept in features.items() if len(kept)}
        if not features:
            raise no_layer_error(cohort)
        complete = sorted(set.intersection(*(set(layers[name].index) for name in features)))
        if len(complete) < MIN_PATIENTS:
            raise InputError(
                f"The paper's preset needs {MIN_PATIENTS} patients who have every layer, and {cohort.name} has "
                f"{len(complete)}. Use the default preset, or fewer layers."
            )
        ranges = {name: _range(cohort, name, layers[name], kept) for name, kept in features.items()}
        scaled = [_scaled(cohort, name, layers[name].loc[complete], features[name], ranges[name]) for name in features]
        table = pd.concat(scaled, axis=1, ignore_index=True)
        mean = table.mean().fillna(0.5).to_numpy()
        _, sizes, axes = np.linalg.svd(np.nan_to_num(table.to_numpy() - mean), full_matrices=False)
        self = cls(features, ranges, mean, (sizes[:, None] * axes)[:_FILL_COMPONENTS] / math.sqrt(len(table)))
        return self, self._filled(table)

    def transform(self, cohort: Cohort) -> Inputs:
        """Return the inputs of the patients who have a usable layer."""
        usable, parts = usable_layers(cohort, self.features), []
        for name, kept in self.features.items():
            if name not in usable:
                parts.append(pd.DataFrame(np.empty((0, len(kept))), index=cohort.patients[:0]))
                continue
            parts.append(_scaled(cohort, name, usable[name], kept, self.ranges[name]))
            if (((parts[-1] < 0) | (parts[-1] > 1)).sum(axis=1) / parts[-1].count(axis=1)).median() > 0.5:
                raise ScaleMismatchError(f"Most {name} values lie outside the range that the model was trained on.")
        return self._filled(pd.concat(parts, axis=1, ignore_index=True).sort_index())

    def adapted(self, cohort: Cohort) -> "PaperFeatures":
        """Return a copy that scales the same features within another cohort."""
        usable = usable_layers(cohort, self.features)
        if min(map(len, usable.values())) < MIN_PATIENTS_TO_ADAPT:
            raise InputError(f"Adapting to a cohort's scale needs {MIN_PATIENTS_TO_ADAPT} patients in each layer.")
        ranges = {name: _range(cohort, name, layer, self.features[name]) for name, layer in usable.items()}
        return replace(self, ranges=self.ranges | ranges)

    def to_state(self) -> State:
        """Return the fitted state as plain data."""
        return vars(self) | {"features": {name: kept.to_numpy(str) for name, kept in self.features.items()}}

    @classmethod
    def from_state(cls, state: State) -> "PaperFeatures":
        """Rebuild fitted features."""
        features = {name: pd.Index(kept) for name, kept in state["features"].items()}
        return cls(features, state["ranges"], state["mean"], state["basis"])

    def _filled(self, table: pd.DataFrame) -> Inputs:
        """Fill missing values with their expectation under probabilistic PCA, whose noise has an SD of 0.2."""
        values = table.to_numpy(float).clip(0, 1) - self.mean
        for rows, seen in patterns(np.isfinite(values)):
            basis = self.basis[:, seen].astype(float)
            scores = np.linalg.solve(basis @ basis.T + 0.04 * np.eye(len(basis)), basis @ values[np.ix_(rows, seen)].T)
            values[np.ix_(rows, ~seen)] = scores.T @ self.basis[:, ~seen]
        return Inputs(table.index, (values + self.mean).clip(0, 1))


def _is_methylation(cohort: Cohort, name: str) -> bool:
    return cohort.scales[name] in ("beta", "mvalue")


def _values(cohort: Cohort, name: str, layer: pd.DataFrame, features: pd.Index) -> np.ndarray:
    values = select_features(layer, features)
    return working_scale(values, cohort.scales[name]) if _is_methylation(cohort, name) else values


def _filter(cohort: Cohort, name: str, layer: pd.DataFrame) -> pd.Index:
    features = layer.columns.astype(str)
    values = pd.DataFrame(_values(cohort, name, layer, features), columns=features)
    spread = values.std()[values.isna().mean() <= MAX_MISSING].loc[lambda sd: sd > 0]
    if _is_methylation(cohort, name):
        return spread.nlargest(math.ceil(_PROBE_SHARE * len(spread))).index
    kept = spread.index[(values[spread.index] == 0).mean() <= _MAX_ZEROS]
    if name == "mrna":
        kept = kept[~kept.isin(cohort.noncoding_genes)]
    if name == "mrna" and name in cohort.normals:
        from omics.expression import tumour_normal_genes

        changed = tumour_normal_genes(cohort, name)
        kept = kept if changed is None else kept[kept.isin(changed)]
    return kept


def _range(cohort: Cohort, name: str, layer: pd.DataFrame, features: pd.Index) -> np.ndarray:
    if _is_methylation(cohort, name):
        return np.array([[0], [1]], np.float32)
    # The least and the greatest value would be patients' own, and only other patients could lie outside them.
    values = _values(cohort, name, layer, features)
    count = np.clip(len(values) // 10, 2, _EXTREMES)
    low, high = (sign * pd.DataFrame(np.sort(sign * values, 0)[:count]).mean().to_numpy() for sign in (1, -1))
    return np.stack([low, np.where(high > low, high, np.nan)])


def _scaled(cohort: Cohort, name: str, layer: pd.DataFrame, features: pd.Index, ends: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame((_values(cohort, name, layer, features) - ends[0]) / (ends[1] - ends[0]), index=layer.index)
