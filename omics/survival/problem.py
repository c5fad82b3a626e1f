"""Survival as a problem for the cross-validation. Every step that learns is refitted inside the training fold."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.stats.engine import BUILTIN, Engine
from omics.stats.horizon import weighted_rows
from omics.stats.inputs import Outcome
from omics.stats.metrics import Censoring
from omics.survival.context import known_without_omics
from omics.survival.estimators.adapter import Adapter
from omics.survival.estimators.base import SurvivalEstimator, split_outcome
from omics.survival.estimators.horizon import HorizonClassifier, horizon_chances
from omics.survival.evaluation import Evaluation, HeldOut, Learnt, Prediction
from omics.survival.explanation import named_weights
from omics.survival.features import FeatureBuilder, Features
from omics.survival.fitting import EndpointFit, competing_fit
from omics.survival.follow_up import MIN_EVENTS, FollowUp
from omics.survival.models import BASELINE, DEFAULT, OMICS, Model
from omics.survival.scores import cutoffs, risk_groups
from omics.survival.signature import omics_score, random_risks

MAX_PREDICTIONS = 500_000
"""The most patients times repeats times endpoints. Each holds a survival curve from every model, some 5 kB."""

Estimators = Mapping[str, BaseEstimator | Model]
Tests = dict[tuple[str, str], HeldOut]
Results = dict[str, dict[str, Evaluation]]
"""By endpoint, then by cohort."""


def check_size(patients: int, endpoints: int, repeats: int) -> None:
    """Refuse a cross-validation whose held-out predictions would not fit in memory."""
    if patients * endpoints * repeats > MAX_PREDICTIONS:
        raise InputError(
            f"Patients × endpoints × repeats can be at most {MAX_PREDICTIONS:,}, and here are {patients:,} × "
            f"{endpoints} × {repeats:,}. Use fewer `repeats`, or name an `endpoint`."
        )


@dataclass(frozen=True)
class SurvivalProblem:
    """One cohort, whose folds are balanced on the first endpoint's events, or several, which are the groups.

    Attributes
    ----------
    builder
        One copy is fitted in each fold, and serves all endpoints. Without it, the clinical table is the design matrix.
    outcomes
        Each endpoint's, for all cohorts together.
    scores
        Further blocks of one column, by patient, such as published signatures.
    paper
        Label patients at the horizon as the paper does.
    engine
        Chooses the clinical terms of the block "stepwise".
    """

    cohorts: Sequence[Cohort]
    builder: FeatureBuilder | None
    outcomes: Mapping[str, pd.DataFrame]
    horizon: float | None = None
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    baseline: str = BASELINE
    paper: bool = False
    engine: Engine = BUILTIN
    seed: int = 0

    def __post_init__(self) -> None:
        if not any(endpoint == next(iter(self.outcomes)) for endpoint, _ in self.tested):
            raise InputError(
                f"No cohort can be left out: that needs {MIN_EVENTS} events of {next(iter(self.outcomes))} in it, and "
                f"{MIN_EVENTS} in the others. Join an endpoint's different names as in `endpoint=RFS=PFI`."
            )

    @cached_property
    def patients(self) -> pd.Index:
        """The patients of all cohorts."""
        return self.cohorts[0].patients.append([cohort.patients for cohort in self.cohorts[1:]])

    @cached_property
    def tested(self) -> dict[tuple[str, str], tuple[pd.DataFrame, FollowUp]]:
        """The outcomes and times on which each endpoint is scored in each cohort that has enough events."""
        found = {}
        for endpoint, outcome in self.outcomes.items():
            for cohort in self.cohorts:
                is_own = outcome.index.isin(cohort.patients)
                if (
                    len(self.cohorts) == 1
                    or min(outcome["event"][rows].sum() for rows in (is_own, ~is_own)) >= MIN_EVENTS
                ):
                    own = outcome[is_own].drop(columns="stratum", errors="ignore")
                    until = outcome["time"][~is_own].max() if len(self.cohorts) > 1 else np.inf
                    found[endpoint, cohort.name] = own, FollowUp.of(own, self.horizon, until=until)
        return found

    @property
    def strata(self) -> np.ndarray:
        """1 for an event of the first endpoint, 0 for none, and -1 where it is unknown."""
        return next(iter(self.outcomes.values()))["event"].astype(int).reindex(self.patients, fill_value=-1).to_numpy()

    @property
    def groups(self) -> np.ndarray | None:
        """Each patient's cohort, if there are several."""
        return np.repeat(range(len(self.cohorts)), [*map(len, self.cohorts)]) if len(self.cohorts) > 1 else None

    def test(self, estimators: Estimators, is_test: np.ndarray) -> Tests:
        """Fit everything without these patients, and predict them for each endpoint that has some on both sides."""
        held = self.patients[is_test]
        if len(self.cohorts) == 1:
            training, new = [self.cohorts[0][~is_test]], self.cohorts[0][is_test]
        else:
            new = next(cohort for cohort in self.cohorts if held[0] in cohort.patients)
            training = [cohort for cohort in self.cohorts if cohort is not new]
        if not (endpoints := [endpoint for endpoint, cohort in self.tested if cohort == new.name]):
            return {}
        builder, tests = copy.copy(self.builder), {}
        if builder is None:
            features = Features(self.patients, {"clinical": self.cohorts[0].clinical.to_numpy(float)})
        else:
            features = builder.fit_transform(training, [new])
        for name, values in self.scores.items():
            features = features.with_block(
                f"score {name}", values.reindex(features.patients).fillna(0).to_numpy()[:, None]
            )
        for endpoint in endpoints:
            outcome = self.outcomes[endpoint]
            if (is_new := outcome.index.isin(held)).any() and outcome["event"][~is_new].any():
                own = features.take(features.patients.get_indexer(outcome.index))
                tests[endpoint, new.name] = self._test(estimators, builder, (endpoint, new.name), own, is_new)
        return tests

    def evaluate(self, tests: Sequence[Tests], assignment: np.ndarray) -> Results:
        """Return the held-out predictions and scores."""
        results: Results = {}
        covariates, batch = (self.builder.covariates, self.builder.batch) if self.builder else ([], None)
        known = {
            one.name: known_without_omics(one, covariates, batch) if self.builder else one.clinical
            for one in self.cohorts
        }
        for (endpoint, cohort), (outcome, follow_up) in self.tested.items():
            own = [fold[endpoint, cohort] for fold in tests if (endpoint, cohort) in fold]
            evaluation = Evaluation(outcome, follow_up, own, self.paper, self.seed, self.baseline, known[cohort])
            results.setdefault(endpoint, {})[cohort] = evaluation
        return results

    def _test(
        self,
        estimators: Estimators,
        builder: FeatureBuilder | None,
        key: tuple[str, str],
        features: Features,
        is_test: np.ndarray,
    ) -> HeldOut:
        (outcome, follow_up), y = self.tested[key], split_outcome(self.outcomes[key[0]][~is_test])
        models = {name: _as_model(estimator, follow_up.horizon) for name, estimator in estimators.items()}
        # Another cohort's patients are censored in their own way, and a part of the patients may leave gaps in entry.
        training = self.outcomes[key[0]][~is_test]
        censoring = Censoring.of(outcome if len(self.cohorts) > 1 or "entry" in outcome else training)
        selected = []
        if features.terms.get("clinical") and any("stepwise" in model.blocks for model in models.values()):
            selected = self._stepwise(features.take(~is_test), y, follow_up.horizon)
            columns = [column for term in selected for column in features.terms["clinical"][term]]
            features = features.with_block("stepwise", features.blocks["clinical"][:, columns])
        fit = EndpointFit.of(models, features, y, ~is_test)
        test = fit.features.take(is_test)
        predictions = {
            name: Prediction.of(one.estimator, test.design(one.blocks), follow_up) for name, one in fit.models.items()
        }
        if "competing" in outcome and (rival := competing_fit(features, training, ~is_test)):
            free = {
                name: Prediction.of(one.estimator, rival.features.take(is_test).design(one.blocks), follow_up).survival
                for name, one in rival.models.items()
            }
            predictions = {
                name: one.beside(free.get(name, free[BASELINE]), follow_up) for name, one in predictions.items()
            }
        held_out = HeldOut(outcome.index.get_indexer(test.patients), censoring, predictions, selected)
        if builder is None or DEFAULT not in fit.models:
            return held_out
        coefs = fit.models[DEFAULT].coefs(test)  # The groups are those of a saved model, which knows no site.
        risk = np.sum([part @ coefs[name] for name, part in test.parts(["clinical", "omics"])], axis=0)
        held_out = replace(held_out, groups=risk_groups(risk, cutoffs(fit.training_risk(DEFAULT))))
        return replace(held_out, learnt=self._learnt(fit, builder)) if key[0] == next(iter(self.outcomes)) else held_out

    def _stepwise(self, train: Features, y: Outcome, horizon: float) -> list[str]:
        X = train.blocks["clinical"]
        rows, label, weight = weighted_rows(chances := horizon_chances(X, y, horizon, paper=self.paper))
        evidence = np.mean(chances % 1 == 0)  # A guessed status must not make a term look better supported.
        return self.engine.stepwise_logistic(X[rows], label == 1, train.terms["clinical"], weight * evidence)

    def _learnt(self, fit: EndpointFit, builder: FeatureBuilder) -> Learnt:
        weights = named_weights(builder, fit.weights(DEFAULT))
        if fit.signature is None:
            return Learnt(weights)
        target = omics_score(fit.features, fit.models[OMICS].coefs(fit.features))[fit.is_training]
        random = random_risks(fit.signature, fit.features, target, ~fit.is_training, fit.y.stratum, self.seed)
        return Learnt(weights, fit.signature, random)


def _as_model(given: BaseEstimator | Model, horizon: float) -> Model:
    """Bring any estimator under the contract, and give a classifier the endpoint's horizon."""
    model = given if isinstance(given, Model) else Model(given)
    estimator = model.estimator
    if not isinstance(estimator, SurvivalEstimator):
        is_binary = isinstance(estimator, BaseEstimator) and is_classifier(estimator)
        estimator = HorizonClassifier(estimator) if is_binary else Adapter(estimator)
    if isinstance(estimator, HorizonClassifier):
        estimator = copy.copy(estimator)
        estimator.horizon = estimator.horizon or horizon
    return replace(model, estimator=estimator)
