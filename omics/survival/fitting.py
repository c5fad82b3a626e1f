"""Fits models to one endpoint, after the features that depend on its outcome. Folds and saved models share this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from omics.stats.inputs import Outcome
from omics.survival.context import informative_columns
from omics.survival.estimators.base import split_outcome
from omics.survival.features import Features
from omics.survival.models import BASELINE, NO_PREDICTORS, OMICS, SIGNATURE, Model, cox_models
from omics.survival.scores import Hazard, RiskScore
from omics.survival.signature import Signature


@dataclass(frozen=True)
class EndpointFit:
    """Fitted models, and the features of all patients with the blocks that they need.

    Attributes
    ----------
    models
        Those on omics alone are left out where there are no omics, and the signature's where no layer can give one.
    y, is_training
        The training patients' outcome, and their rows of ``features``.
    """

    models: dict[str, Model]
    features: Features
    signature: Signature | None
    y: Outcome
    is_training: np.ndarray

    @classmethod
    def of(cls, models: Mapping[str, Model], features: Features, y: Outcome, is_training: np.ndarray) -> Self:
        """Screen the context, distil the signature, and fit each model, all on the training patients alone."""
        if "context" in features.blocks:
            context = features.blocks["context"]
            kept = informative_columns(context[is_training], features.terms["context"], y)
            features = features.with_block("context", context[:, kept])
        fitted, signature = {}, None
        if OMICS in models and features.omics:
            train = features.take(is_training)
            fitted[OMICS] = models[OMICS].fitted(train, y)
            signature = Signature.distil(train, fitted[OMICS].coefs(train), y.stratum) if SIGNATURE in models else None
        if signature:
            values = features.layers[signature.layer].values(signature.features, features.patients)
            features = features.with_block(SIGNATURE, signature.score(values).fillna(0).to_numpy()[:, None])
        train, wanted = features.take(is_training), [name for name in models if name != SIGNATURE or signature]
        fitted |= {name: models[name].fitted(train, y) for name in wanted if name != OMICS}
        return cls({name: fitted[name] for name in wanted if name in fitted}, features, signature, y, is_training)

    def weights(self, name: str) -> dict[str, np.ndarray]:
        """Return a Cox model's weight for each input. Site and gaps are adjusted for, and have no part in it."""
        coefs, layers = self.models[name].coefs(self.features), self.features.layers
        coefs.pop("context", None)
        own = {
            part: layers[part].components.loadings @ coefs[part].astype(np.float32) for part in coefs if part in layers
        }
        return coefs | {part: weights.astype(float) for part, weights in own.items()}

    def training_risk(self, name: str) -> np.ndarray:
        """Return a Cox model's risks for the training patients, without site and gaps."""
        return sum(self.training_terms(name).values(), np.zeros(len(self.y.time)))

    def training_terms(self, name: str) -> dict[str, np.ndarray]:
        """Return each part's share of those risks."""
        coefs, parts = self.models[name].coefs(self.features), self.features.parts(self.models[name].blocks)
        return {block: part[self.is_training] @ coefs[block] for block, part in parts if block != "context"}

    def score(self, name: str) -> RiskScore:
        """Return what a saved model keeps of a Cox model, or of the curve that is alike for all."""
        if name == NO_PREDICTORS:
            return RiskScore({}, 0.0, Hazard.of(np.zeros(len(self.y.time)), self.y))
        risk = self.training_risk(name)
        return RiskScore(self.weights(name), -float(risk.mean()), Hazard.of(risk - risk.mean(), self.y))


def competing_fit(features: Features, outcome: pd.DataFrame, is_training: np.ndarray) -> EndpointFit | None:
    """Fit the hazard of the training patients' competing event, if they have any: alike for all, and by covariates."""
    if not np.any(outcome.get("competing", False)):
        return None
    models = {name: cox_models()[name] for name in (NO_PREDICTORS, BASELINE)}
    return EndpointFit.of(models, features, split_outcome(outcome.assign(event=outcome["competing"])), is_training)
