"""The models that `run` compares: each is an estimator, and the blocks of features that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from omics.stats.engine import Engine
from omics.stats.inputs import Outcome
from omics.survival.estimators.base import SurvivalEstimator
from omics.survival.estimators.cox import CoxModel, FixedRisk
from omics.survival.estimators.horizon import HorizonClassifier
from omics.survival.estimators.integrated import IntegratedCox
from omics.survival.estimators.kaplan_meier import KaplanMeier
from omics.survival.features import Features

NO_PREDICTORS = "kaplan_meier"
BASELINE = "clinical_cox"
DEFAULT = "integrated_cox"
OMICS = "omics_cox"
SIGNATURE = "signature"
WITH_CLONAL = "clinical+clonal"
CLASSIFIERS = ("logistic", "l2_logistic", "svm", "random_forest")
_LIGHT_RIDGE = 0.5  # Keeps a fit finite when a category has no events; against tens of events it is negligible.
_TREES = 40  # On a handful of features, more trees cost time and rank no better.


@dataclass(frozen=True)
class Model:
    """An estimator on some blocks of a cohort's `Features`."""

    estimator: SurvivalEstimator
    blocks: Sequence[str] = ("clinical", "context", "omics")

    def fitted(self, features: Features, y: Outcome) -> Self:
        """Return a copy that is fitted to these patients."""
        extra = {"blocks": features.owners(self.blocks)} if has_fit_parameter(self.estimator, "blocks") else {}
        return type(self)(clone(self.estimator).fit(features.design(self.blocks), y, **extra), self.blocks)

    def coefs(self, features: Features) -> dict[str, np.ndarray]:
        """Return a fitted Cox model's coefficients for each part of its design."""
        widths = {name: part.shape[1] for name, part in features.parts(self.blocks)}
        return dict(zip(widths, np.split(self.estimator.coef_, np.cumsum([*widths.values()])[:-1]), strict=False))


def cox_models(engine: Engine | None = None) -> dict[str, Model]:
    """Return the models of time to the event. A new one takes a line here."""
    return {
        NO_PREDICTORS: Model(KaplanMeier(), ()),
        BASELINE: Model(CoxModel(_LIGHT_RIDGE, engine=engine), ["clinical", "context"]),
        "subtype_cox": Model(CoxModel(_LIGHT_RIDGE, engine=engine), ["clinical", "context", "subtype"]),
        DEFAULT: Model(IntegratedCox()),
        OMICS: Model(IntegratedCox(), ["omics"]),
        SIGNATURE: Model(FixedRisk(), [SIGNATURE]),
    }


def block_models(name: str, block: str) -> dict[str, Model]:
    """Return Cox models of one more block: alone, and as ``clinical+NAME`` with the baseline's terms."""
    alone, added = (Model(CoxModel(_LIGHT_RIDGE), [*others, block]) for others in ([], ["clinical", "context"]))
    return {name: alone, f"clinical+{name}": added}


def classifier_models(
    names: Sequence[str] = CLASSIFIERS,
    feature_sets: Sequence[Sequence[str]] = (),
    *,
    paper: bool = False,
    seed: int = 0,
) -> dict[str, Model]:
    """Return the paper's classifiers, on the stepwise clinical terms, the subtype and the driver group.

    The first, or under ``paper`` each, is also fitted on the clinical terms with each of the ``feature_sets``, under a
    name such as ``logistic:clinical+subtype``.
    """
    from omics.classification import make_classifier

    def model(name: str, blocks: Sequence[str]) -> Model:
        settings = {"n_estimators": _TREES} if name == "random_forest" and not paper else {}
        return Model(
            HorizonClassifier(make_classifier(name, seed=seed, **settings), paper=paper, random_state=seed),
            ["stepwise", *blocks],
        )

    return {name: model(name, ["subtype", "drivers"]) for name in names} | {
        f"{name}:{'+'.join(['clinical', *blocks])}": model(name, blocks)
        for name in (names if paper else names[:1])
        for blocks in feature_sets
    }
