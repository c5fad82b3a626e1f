"""The features of the prognostic models. All that they learn comes from the cohort given to ``fit``."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.extmath import randomized_svd

from omics.clinical.covariates import Covariate, covariate_table
from omics.clinical.encoder import TableEncoder
from omics.clonality.drivers.selection import DriverSelector
from omics.core.cohort import Cohort, Scale
from omics.core.storage import State
from omics.preprocessing.layer import LayerNormalizer
from omics.subtyping import Subtyper


@dataclass(frozen=True)
class Features:
    """Centred design matrices with one row for each patient. What a patient lacks is zero, the training mean.

    Attributes
    ----------
    blocks
        Standardised columns: "clinical", "subtype", "drivers" and others. A block that is absent has no columns.
    omics
        The parts of the block "omics", each with a total variance of about one: the layers, then the driver group.
    terms
        The columns of "clinical" that belong to each covariate.
    """

    blocks: dict[str, np.ndarray]
    omics: dict[str, np.ndarray] = field(default_factory=dict)
    terms: dict[str, list[int]] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Features":
        """Return these patients' rows."""
        blocks, omics = ({name: part[rows] for name, part in parts.items()} for parts in (self.blocks, self.omics))
        return replace(self, blocks=blocks, omics=omics)

    def design(self, blocks: Sequence[str]) -> np.ndarray:
        """Return these blocks side by side."""
        return np.hstack([self.blocks["clinical"][:, :0], *(part for _, part in self._parts(blocks))])

    def owners(self, blocks: Sequence[str]) -> np.ndarray:
        """Number the columns of a `design`: 0 for standardised ones, and from 1 for each part of "omics"."""
        return np.array([number for number, part in self._parts(blocks) for _ in part.T], dtype=int)

    def _parts(self, blocks: Sequence[str]) -> Iterator[tuple[int, np.ndarray]]:
        for name in blocks:
            if name == "omics":
                yield from enumerate(self.omics.values(), 1)
            elif name in self.blocks:
                yield 0, self.blocks[name]


@dataclass(frozen=True)
class LayerComponents:
    """A layer's leading principal components, scaled so that the whole layer has a variance of one."""

    normalizer: LayerNormalizer
    loadings: np.ndarray

    @classmethod
    def fit(cls, name: str, layer: pd.DataFrame, scale: Scale) -> Self | None:
        """Learn the components, or return None if the layer has no usable feature."""
        if len(layer) < 10:
            return None
        normalizer = LayerNormalizer(name)
        scores = normalizer.fit_transform(layer, scale)
        if normalizer.features_.empty:
            return None
        # Pareto scaling: a feature that varies more is less often noise. Quantiles keep outliers out of it.
        weights = np.sqrt(normalizer.knots_.std(axis=1))
        scores *= weights
        count = min(int(np.clip(len(layer) // 5, 40, 100)), len(layer) - 1, scores.shape[1])
        directions = randomized_svd(scores, count, n_iter=3, random_state=0)[2]
        spread = np.sqrt(np.square(scores).sum(dtype=float) / len(layer))
        return cls(normalizer, (directions * weights / spread).T.astype(np.float32))

    def transform(self, layer: pd.DataFrame, scale: Scale) -> np.ndarray:
        """Return the components, shape (patients, components)."""
        return self.normalizer.transform(layer, scale).astype(float) @ self.loadings


class FeatureBuilder:
    """Learns the clinical encoding, layer components, subtypes and driver genes from training patients.

    Parameters
    ----------
    subtyper, drivers, known_drivers
        Unfitted estimators, which are cloned. None leaves that feature out. The known drivers serve only in the
        comparison of feature sets, and are not saved.
    """

    def __init__(
        self,
        covariates: Sequence[Covariate],
        subtyper: Subtyper | None = None,
        drivers: DriverSelector | None = None,
        known_drivers: DriverSelector | None = None,
    ) -> None:
        self.covariates = list(covariates)
        self.subtyper = subtyper
        self.drivers = drivers
        self.known_drivers = known_drivers

    def fit(self, cohort: Cohort, *, fitted_subtyper: Subtyper | None = None) -> Self:
        """Learn from a cohort. ``fitted_subtyper`` spares a second fit where one exists for the same patients."""
        fits = {name: LayerComponents.fit(name, layer, cohort.scales[name]) for name, layer in cohort.layers.items()}
        self.layers_ = {name: components for name, components in fits.items() if components}
        self.subtyper_ = fitted_subtyper
        if self.subtyper_ is None and self.subtyper is not None:
            self.subtyper_ = clone(self.subtyper).fit(cohort)
        self.drivers_ = None if self.drivers is None else clone(self.drivers).fit(cohort)
        self.known_drivers_ = None if self.known_drivers is None else clone(self.known_drivers).fit(cohort)
        tables = self._tables(cohort, None if self.subtyper_ is None else self.subtyper_.labels_)
        self.encoders_ = {name: TableEncoder(reference=True).fit(table) for name, table in tables.items()}
        return self

    def transform(self, cohort: Cohort) -> Features:
        """Return the features of every patient of a cohort, in its order."""
        tables = self._tables(cohort, None if self.subtyper_ is None else self.subtypes(cohort)["subtype"])
        encoded = {name: self.encoders_[name].transform(table) for name, table in tables.items()}
        layers = {}
        for name, components in self.layers_.items():
            layers[name] = np.zeros((len(cohort), components.loadings.shape[1]))
            if name in cohort.layers and len(layer := cohort.layers[name]):
                layers[name][cohort.patients.get_indexer(layer.index)] = components.transform(
                    layer, cohort.scales[name]
                )
        if count := encoded["drivers"].shape[1]:
            layers["driver genes"] = encoded["drivers"] / np.sqrt(count) / 2
        return Features(encoded, layers, self.encoders_["clinical"].terms_)

    def _tables(self, cohort: Cohort, subtypes: pd.Series | None) -> dict[str, pd.DataFrame]:
        tables = dict.fromkeys(("subtype", "drivers", "known_drivers"), pd.DataFrame(index=cohort.patients))
        tables["clinical"] = covariate_table(cohort.clinical, self.covariates)
        if subtypes is not None:
            tables["subtype"] = subtypes.dropna().astype(str).reindex(cohort.patients).astype(object).to_frame()
        for name, selector in (("drivers", self.drivers_), ("known_drivers", self.known_drivers_)):
            if selector is not None:
                tables[name] = selector.transform(cohort)
        return tables

    def subtypes(self, cohort: Cohort) -> pd.DataFrame:
        """Return ``subtype`` and ``confidence`` for every patient; both are missing for one without omics."""
        assigned = pd.DataFrame(columns=["subtype", "confidence"])
        used = {} if self.subtyper_ is None else self.subtyper_.features_.features
        if self.subtyper_ is not None and any(len(cohort.layers.get(name, ())) for name in used):
            assigned = self.subtyper_.assign(cohort)
        return assigned.reindex(cohort.patients).astype({"subtype": "Int64", "confidence": float})

    def adapted(self, cohort: Cohort) -> Self:
        """Return a copy that ranks each layer's features within this cohort."""
        other = copy.copy(self)
        other.layers_ = dict(self.layers_)
        for name in self.layers_.keys() & cohort.layers.keys():
            normalizer = self.layers_[name].normalizer.adapted(cohort.layers[name], cohort.scales[name])
            other.layers_[name] = replace(self.layers_[name], normalizer=normalizer)
        if self.subtyper_ is not None and self.subtyper_.features_.features.keys() & cohort.layers.keys():
            other.subtyper_ = self.subtyper_.adapted(cohort)
        return other

    def to_state(self) -> State:
        """Return the fitted state as plain data."""
        return {
            "covariates": [asdict(covariate) for covariate in self.covariates],
            "encoders": {name: encoder.to_state() for name, encoder in self.encoders_.items()},
            "layers": {
                name: {"normalizer": components.normalizer.to_state(), "loadings": components.loadings}
                for name, components in self.layers_.items()
            },
            "subtyper": None if self.subtyper_ is None else self.subtyper_.to_state(),
            "drivers": None if self.drivers_ is None else self.drivers_.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted builder."""
        self = cls([Covariate(**covariate) for covariate in state["covariates"]])
        self.encoders_ = {name: TableEncoder.from_state(one) for name, one in state["encoders"].items()}
        self.layers_ = {
            name: LayerComponents(LayerNormalizer.from_state(one["normalizer"]), one["loadings"])
            for name, one in state["layers"].items()
        }
        self.subtyper_ = state["subtyper"] and Subtyper.from_state(state["subtyper"])
        self.drivers_ = state["drivers"] and DriverSelector.from_state(state["drivers"])
        self.known_drivers_ = None
        return self
