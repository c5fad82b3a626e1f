"""The models that are compared on one endpoint: baselines, Cox models and the paper's classifiers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from omics.stats.cox import CoxFit, fit_cox
from omics.stats.metrics import Censoring
from omics.stats.nonparametric import kaplan_meier
from omics.stats.stepwise import stepwise_logistic
from omics.survival.follow_up import FIVE_YEARS, FollowUp
from omics.survival.integrated import fit_integrated_cox

if TYPE_CHECKING:
    from omics.survival.features import Features

CLASSIFIERS = ("logistic", "l2_logistic", "svm", "random_forest")
BASELINE = "clinical_cox"
DEFAULT = "integrated_cox"
_LIGHT_RIDGE = 0.5  # Keeps a fit finite when a category has no events; against tens of events it is negligible.


@dataclass(frozen=True)
class Prediction:
    """One model's risks, survival curves and probabilities of an event by the horizon."""

    risk: np.ndarray
    survival: np.ndarray
    probability: np.ndarray


@dataclass(frozen=True)
class Training:
    """The features and outcome of training patients."""

    features: "Features"
    time: np.ndarray
    event: np.ndarray


def cox_design(model: str, features: "Features") -> np.ndarray:
    """Return the terms of one of the Cox models."""
    extra = {BASELINE: [], "subtype_cox": [features.subtype], DEFAULT: features.omics_blocks}[model]
    return np.hstack([features.clinical, *extra])


def fit_cox_model(model: str, train: Training, engine: Any = None) -> CoxFit:
    """Fit ``clinical_cox``, ``subtype_cox`` or ``integrated_cox``."""
    if model == DEFAULT:
        return fit_integrated_cox(train.features.clinical, train.features.omics_blocks, train.time, train.event)
    design = cox_design(model, train.features)
    fit = engine.fit_cox if engine and design.shape[1] else fit_cox
    return fit(design, train.time, train.event, penalty=_LIGHT_RIDGE)


def predict_cox(model: str, fit: CoxFit, features: "Features", follow_up: FollowUp) -> Prediction:
    """Apply a fitted Cox model."""
    design = cox_design(model, features)
    survival = fit.survival(design, follow_up.times)
    return Prediction(fit.risk(design), survival, 1 - survival[:, follow_up.horizon_index])


def predict_alike(curve: np.ndarray, patients: int, follow_up: FollowUp) -> Prediction:
    """Give every patient the same survival curve."""
    survival = np.tile(curve, (patients, 1))
    return Prediction(np.zeros(patients), survival, 1 - survival[:, follow_up.horizon_index])


def horizon_labels(
    time: np.ndarray, event: np.ndarray, censoring: Censoring, horizon: float, *, paper: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return who has an event by the horizon, and weights that undo censoring.

    The paper instead counts every censored patient as event-free at five years.
    """
    if paper:
        return event & (time <= FIVE_YEARS), np.ones(len(time))
    return event & (time <= horizon), censoring.weights(time, event, horizon)[:, 0]


@dataclass(frozen=True)
class Comparison:
    """Fits every model on training patients and predicts for test patients.

    Attributes
    ----------
    classifiers
        Each is fitted on the stepwise clinical terms, the subtype and the driver group.
    feature_sets
        Smaller sets to compare: what each adds to the clinical terms, among "subtype", "drivers", "known_drivers".
    paper
        Label patients as the paper does, and compare feature sets for every classifier, not just the first.
    engine
        Supplies ``fit_cox`` and ``stepwise_logistic`` in place of the built-in ones.
    """

    classifiers: Sequence[str] = CLASSIFIERS
    feature_sets: Sequence[tuple[str, ...]] = ()
    paper: bool = False
    seed: int = 0
    engine: Any = None

    def predict(
        self, train: Training, test: "Features", follow_up: FollowUp
    ) -> tuple[dict[str, Prediction], list[str]]:
        """Return each model's predictions, and the clinical variables that stepwise selection kept.

        A classifier on a smaller feature set is named ``classifier:features``.
        """
        curve = kaplan_meier(train.time, train.event).at(follow_up.times)
        predictions = {"kaplan_meier": predict_alike(curve, len(test.clinical), follow_up)}
        for model in (BASELINE, "subtype_cox", DEFAULT):
            predictions[model] = predict_cox(model, fit_cox_model(model, train, self.engine), test, follow_up)
        if not self.classifiers:
            return predictions, []

        censoring = Censoring(train.time, train.event)
        label, weight = horizon_labels(train.time, train.event, censoring, follow_up.horizon, paper=self.paper)
        known = train.features.take(weight > 0)
        label, weight = label[weight > 0], weight[weight > 0] / weight[weight > 0].mean()
        select = self.engine.stepwise_logistic if self.engine and known.terms else stepwise_logistic
        chosen = select(known.clinical, label, known.terms, weight)
        columns = [column for term in chosen for column in known.terms[term]]
        for name, classifier, extras in self._classifier_runs():
            X, new = (
                np.hstack([part.clinical[:, columns], *(getattr(part, extra) for extra in extras)])
                for part in (known, test)
            )
            probability = self._probability(classifier, X, label, weight, new)
            predictions[name] = _with_curves(probability, np.average(label, weights=weight), curve)
        return predictions, chosen

    def _classifier_runs(self) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        for classifier in self.classifiers:
            yield classifier, classifier, ("subtype", "drivers")
        for classifier in self.classifiers if self.paper else self.classifiers[:1]:
            for extras in self.feature_sets:
                yield f"{classifier}:{'+'.join(['clinical', *extras])}", classifier, extras

    def _probability(self, name: str, X: np.ndarray, y: np.ndarray, weight: np.ndarray, new: np.ndarray) -> np.ndarray:
        from omics.classification import make_classifier

        if not X.any() or min(y.sum(), (~y).sum()) < 3:
            return np.full(len(new), np.average(y, weights=weight))
        return make_classifier(name, seed=self.seed).fit(X, y, sample_weight=weight).predict_proba(new)[:, 1]


def _with_curves(probability: np.ndarray, prevalence: float, curve: np.ndarray) -> Prediction:
    """Scale the training Kaplan-Meier curve's hazard by each patient's predicted hazard against the average one."""
    hazard, average = (-np.log1p(-np.clip(value, 1e-3, 1 - 1e-3)) for value in (probability, prevalence))
    return Prediction(probability, curve ** (hazard / average)[:, None], probability)
