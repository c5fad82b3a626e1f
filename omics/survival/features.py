"""The features of the prognostic models. All that they learn comes from the cohorts given to ``fit``."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from omics.clinical.covariates import Covariate, covariate_table
from omics.clinical.encoding.encoder import TableEncoder
from omics.clonality.drivers.features import ClonalBlock
from omics.clonality.drivers.selection import DriverSelector
from omics.core.cohort import Cohort
from omics.core.storage import State
from omics.preprocessing.layer import select_features
from omics.preprocessing.pooling import pool_cohorts
from omics.subtyping import Subtyper
from omics.survival.context import context_table
from omics.survival.layers.batches import BatchEffects
from omics.survival.layers.components import MIN_PATIENTS, Components, fit_scaler, is_ranked
from omics.survival.layers.quantiles import QuantileScaler
from omics.survival.layers.ranks import Ranks, RankScaler
from omics.survival.layers.scaler import Scaler, Scores
from omics.survival.subtypes import assign_subtypes

DRIVERS, CLONAL = "driver genes", "clonal features"
MUTATION_PARTS = {DRIVERS: "drivers", CLONAL: "clonal"}
"""The parts of the block "omics" that are no layer, and the block that each comes from."""


@dataclass(frozen=True)
class Layer:
    """What lies behind a layer's components, with each cohort's values as they were measured."""

    scaler: Scaler
    components: Components
    measured: Sequence[pd.DataFrame]
    has_order: bool

    def values(self, features: pd.Index, patients: pd.Index) -> pd.DataFrame:
        """Return some features as they were measured, with NaN for what is not known."""
        parts = [pd.DataFrame(select_features(layer, features), layer.index, features) for layer in self.measured]
        return pd.concat(parts).reindex(patients)


@dataclass(frozen=True)
class Features:
    """Centred design matrices with one row for each patient. What a patient lacks is zero, the training mean.

    Attributes
    ----------
    blocks
        Standardised columns: "clinical", "context", "subtype", "drivers" and others. An absent block has no columns.
    omics
        The parts of the block "omics", each with a total variance of about one: the layers, then the mutations'.
    terms
        For "clinical" and "context", the columns that belong to each variable.
    """

    patients: pd.Index
    blocks: dict[str, np.ndarray]
    omics: dict[str, np.ndarray] = field(default_factory=dict)
    terms: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> "Features":
        """Return these patients' rows."""
        blocks, omics = ({name: part[rows] for name, part in parts.items()} for parts in (self.blocks, self.omics))
        return replace(self, patients=self.patients[rows], blocks=blocks, omics=omics)

    def with_block(self, name: str, columns: np.ndarray) -> "Features":
        """Return the features with a block added or replaced."""
        return replace(self, blocks=self.blocks | {name: columns})

    def design(self, blocks: Sequence[str]) -> np.ndarray:
        """Return these blocks side by side."""
        return np.hstack([np.empty((len(self.patients), 0)), *(part for _, part in self.parts(blocks))])

    def owners(self, blocks: Sequence[str]) -> np.ndarray:
        """Number the columns of a `design`: 0 for standardised ones, and from 1 for each part of "omics"."""
        numbers = {name: number for number, name in enumerate(self.omics, 1)}
        return np.array([numbers.get(name, 0) for name, part in self.parts(blocks) for _ in part.T], dtype=int)

    def parts(self, blocks: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and columns of each part of a `design`."""
        for name in blocks:
            if name == "omics":
                yield from self.omics.items()
            elif name in self.blocks or name in self.omics:
                yield name, (self.omics | self.blocks)[name]


class FeatureBuilder:
    """Learns the clinical encoding, layer scores and components, subtypes and driver genes from training patients.

    Parameters
    ----------
    subtyper
        An unfitted estimator, which is cloned. None leaves the subtypes out.
    selectors
        By block, unfitted estimators that turn a cohort's mutations into a table. Only "drivers" is saved.
    batch
        A clinical column, or "site" or "plate" of TCGA barcodes, for the block "context". Layers on the scale
        "other", such as radiomic features, are also harmonised between its batches.
    paper
        Leave out the blocks that the paper lacks: that one, and "clonal".
    """

    def __init__(
        self,
        covariates: Sequence[Covariate],
        subtyper: Subtyper | None = None,
        selectors: dict[str, DriverSelector] | None = None,
        *,
        batch: str | None = None,
        paper: bool = False,
    ) -> None:
        self.covariates, self.subtyper, self.selectors = list(covariates), subtyper, selectors or {}
        self.batch, self.paper = batch, paper
        self.ranks: dict[str, Ranks] = {}
        self.batches_: dict[str, BatchEffects] = {}

    def sort_once(self, cohorts: Sequence[Cohort]) -> Self:
        """Return a copy for many fits within a lone cohort. A patient's ranks are the same in all of them."""
        other, [cohort, *others] = copy.copy(self), cohorts
        ranked = [name for name in cohort.layers if not others and is_ranked(name, [cohort])]
        other.ranks = {name: Ranks.of(cohort.layers[name], cohort.layers[name].columns) for name in ranked}
        return other

    def fit_transform(self, training: Sequence[Cohort], new: Sequence[Cohort] = ()) -> Features:
        """Learn from the ``training`` cohorts. Return their patients' features, followed by those of the ``new`` ones.

        Each training cohort's omics are centred on its own means, which no new patient's can be.
        """
        cohorts = [*training, *new]
        self.subtyper_ = None if self.subtyper is None else clone(self.subtyper).fit(training[0])
        self.selectors_, self.clonal_ = {}, None
        if self.selectors and any(one.mutations is not None for one in training):
            pooled = pool_cohorts([replace(one, layers={}) for one in training])
            self.selectors_ = {name: clone(selector).fit(pooled) for name, selector in self.selectors.items()}
            self.clonal_ = None if self.paper else ClonalBlock.fit(pooled, self.selectors_["drivers"])
        tables = [self.tables(cohort) for cohort in cohorts]
        joined = {name: pd.concat([own[name] for own in tables]) for name in tables[0]}
        patients, count = joined["clinical"].index, sum(map(len, training))
        if not self.paper:
            joined["context"] = pd.concat([context_table(one, self.covariates, self.batch) for one in cohorts])
        if self.subtyper_ is not None:
            labels = [
                self.subtyper_.labels_,
                *(assign_subtypes(self.subtyper_, one, programs=False)["subtype"] for one in new),
            ]
            joined["subtype"] = pd.concat(labels).dropna().map("subtype {}".format).reindex(patients).to_frame()
        self.encoders_ = {name: TableEncoder(reference=True).fit(table[:count]) for name, table in joined.items()}
        blocks = {name: self.encoders_[name].transform(table) for name, table in joined.items()}
        self.scalers_: dict[str, Scaler] = {}
        omics, layers, self.batches_ = {}, {}, {}
        for name in dict.fromkeys(name for cohort in training for name in cohort.layers):
            if found := self._fit_layer(name, training, new, patients):
                layers[name], omics[name] = found
        terms = {name: one.terms_ for name, one in self.encoders_.items() if name in ("clinical", "context")}
        return Features(patients, blocks, omics | mutation_parts(blocks), terms, layers)

    def _fit_layer(
        self, name: str, training: Sequence[Cohort], new: Sequence[Cohort], patients: pd.Index
    ) -> tuple[Layer, np.ndarray] | None:
        training, new = ([one for one in cohorts if len(one.layers.get(name, ()))] for cohorts in (training, new))
        if sum(len(one.layers[name]) for one in training) < MIN_PATIENTS:
            return None
        scaler, scores = fit_scaler(name, training, self.ranks.get(name))
        if sum(one.usable.sum() for one in scores) < MIN_PATIENTS or not scaler.spread.any():
            return None
        for number in range(len(scores) if len(scores) > 1 else 0):
            scores[number] = scores[number].centred()
        self.scalers_[name] = scaler
        if self.batch and training[0].scales[name] == "other":
            self.batches_[name] = BatchEffects.fit(self.batch, scores, training)
            scores = [self.harmonised(name, *pair) for pair in zip(scores, training, strict=True)]
        components = Components.fit(scores, scaler.emphasis)
        scores += [self.harmonised(name, self._scores(name, one), one) for one in new]
        design = np.sum([one.spread_over(one.values @ components.loadings, patients) for one in scores], 0, dtype=float)
        measured = [one.layers[name] for one in (*training, *new)]
        return Layer(scaler, components, measured, training[0].scales[name] != "other"), design

    def _scores(self, name: str, cohort: Cohort) -> Scores:
        scaler, layer = self.scalers_[name], (cohort.layers[name], cohort.scales[name])
        return scaler.scores(*layer, self.ranks.get(name)) if isinstance(scaler, RankScaler) else scaler.scores(*layer)

    def harmonised(self, name: str, scores: Scores, cohort: Cohort) -> Scores:
        """Return a layer's scores without the effects of batches, if any were learnt."""
        return self.batches_[name].removed(scores, cohort) if name in self.batches_ else scores

    def tables(self, cohort: Cohort) -> dict[str, pd.DataFrame]:
        """Return a cohort's covariates and features of mutations, not yet encoded."""
        selected = {name: selector.transform(cohort) for name, selector in self.selectors_.items()}
        if self.clonal_:
            selected["clonal"] = self.clonal_.transform(cohort, self.selectors_["drivers"])
        return {"clinical": covariate_table(cohort.clinical, self.covariates), **selected}

    @property
    def drivers_(self) -> DriverSelector | None:
        """The fitted selector of driver genes, if there is one."""
        return self.selectors_.get("drivers")

    def to_state(self) -> State:
        """Return as plain data what scoring a new patient needs."""
        return {
            "covariates": [asdict(covariate) for covariate in self.covariates],
            "encoders": {
                name: one.to_state()
                for name, one in self.encoders_.items()
                if name in ("clinical", *MUTATION_PARTS.values())
            },
            "layers": {name: scaler.to_state() for name, scaler in self.scalers_.items()},
            "batches": {name: asdict(one) for name, one in self.batches_.items()},
            "subtyper": None if self.subtyper_ is None else self.subtyper_.to_state(),
            "drivers": None if self.drivers_ is None else self.drivers_.to_state(),
            "clonal": self.clonal_ and self.clonal_.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted builder."""
        self = cls([Covariate(**covariate) for covariate in state["covariates"]])
        self.encoders_ = {name: TableEncoder.from_state(one) for name, one in state["encoders"].items()}
        self.scalers_ = {
            name: (QuantileScaler if "normalizer" in one else RankScaler).from_state(one)
            for name, one in state["layers"].items()
        }
        self.batches_ = {name: BatchEffects(**one) for name, one in state.get("batches", {}).items()}
        self.subtyper_ = state["subtyper"] and Subtyper.from_state(state["subtyper"])
        self.selectors_ = {"drivers": DriverSelector.from_state(state["drivers"])} if state["drivers"] else {}
        self.clonal_ = ClonalBlock(**state["clonal"]) if state.get("clonal") else None
        return self


def mutation_parts(blocks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the parts of the block "omics" that come from mutations, as far as there are any."""
    found = {part: blocks[name] for part, name in MUTATION_PARTS.items() if name in blocks and blocks[name].shape[1]}
    return {part: columns / np.sqrt(columns.shape[1]) / 2 for part, columns in found.items()}
