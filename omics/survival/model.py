"""The prognostic model that is trained once, saved, and carried to new patients."""

import copy
import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from omics.clinical.covariates import Covariate, choose_covariates, readable_clinical
from omics.clonality import DriverSelector
from omics.core.cohort import Cohort
from omics.core.storage import State, load_model, save_state
from omics.core.units import DAYS
from omics.errors import InputError
from omics.stats.cox import CoxFit
from omics.stats.metrics import Censoring, harrell_c
from omics.stats.nonparametric import kaplan_meier, step_function
from omics.subtyping import Subtyper
from omics.survival.estimators.base import outcome_array, split_outcome
from omics.survival.evaluation import Evaluation, HeldOut, Prediction
from omics.survival.features import FeatureBuilder
from omics.survival.fingerprints import fingerprints
from omics.survival.follow_up import MIN_EVENTS, FollowUp, choose_endpoints
from omics.survival.matching import has_training_scale, usable_layers
from omics.survival.models import BASELINE, DEFAULT, cox_models

logger = logging.getLogger(__name__)

KIND = "prognosis"
_MODELS = cox_models()
_YEARS = (1, 2, 3, 5)


def with_omics(cohort: Cohort) -> Cohort:
    """Exclude patients who have clinical data alone, unless all do: they say nothing on what omics adds."""
    measured = {patient for layer in cohort.layers.values() for patient in layer.index}
    if not measured:
        return cohort
    if cohort.mutations is not None:
        measured.update(cohort.mutations["patient"])
    without = cohort.patients.difference(list(measured))
    return cohort.exclude(without, "no omics data") if len(without) else cohort


def _check_not_outcome(covariate: Covariate, cohort: Cohort) -> None:
    """Refuse a column that is an endpoint's time or event, under whatever name, unit or coding."""
    values = covariate.values(cohort.clinical).dropna()
    for name, outcome in cohort.endpoints.items():
        both = outcome.join(values.rename("value"), how="inner")
        if len(both) < 2 * MIN_EVENTS or both["value"].nunique() < 2:
            continue
        is_event = len(both.drop_duplicates(["value", "event"])) == both["event"].nunique()
        is_time = covariate.kind == "number" and both["time"].nunique() > 1 and both["time"].corr(both["value"]) > 0.999
        if is_event or is_time:
            raise InputError(f"The clinical column '{covariate.column}' is the outcome {name}, so it is no covariate.")


class PrognosisModel(BaseEstimator):
    """``integrated_cox`` for each endpoint of a cohort, with the subtypes and driver genes of the same patients.

    Parameters
    ----------
    endpoints
        By default, all that have enough events, OS first.
    covariates
        Clinical columns. By default, the baseline variables that are recognised.
    subtyper
        An unfitted `Subtyper`. By default, one with this preset and seed.

    Attributes
    ----------
    features_
        The fitted `FeatureBuilder`.
    fits_
        For each endpoint, the `CoxFit` of ``integrated_cox`` and of ``clinical_cox``.
    notes_
        Sentences on the endpoints and covariates that were left out or need care.
    """

    def __init__(
        self,
        endpoints: Sequence[str] | None = None,
        covariates: Sequence[str] | None = None,
        *,
        subtyper: Subtyper | None = None,
        preset: str = "default",
        random_state: int = 0,
    ) -> None:
        self.endpoints = endpoints
        self.covariates = covariates
        self.subtyper = subtyper
        self.preset = preset
        self.random_state = random_state

    def plan(self, cohort: Cohort) -> tuple[list[str], FeatureBuilder, list[str]]:
        """Check the settings against a cohort. Return the endpoints, an unfitted builder of features, and notes."""
        endpoints, notes = choose_endpoints(cohort, list(self.endpoints or []))
        covariates, covariate_notes = choose_covariates(cohort.clinical, self.covariates, preset=self.preset)
        if not covariates and not cohort.layers and cohort.mutations is None:
            raise InputError(f"{cohort.name} has no omics layer and no covariate. Name some in `covariates`.")
        for covariate in covariates:
            _check_not_outcome(covariate, cohort)
        builder = FeatureBuilder(covariates)
        if cohort.layers:
            builder.subtyper = self.subtyper or Subtyper(preset=self.preset, random_state=self.random_state)
        if cohort.mutations is not None:
            builder.drivers = DriverSelector(preset=self.preset)
        return endpoints, builder, notes + covariate_notes

    def fit(self, cohort: Cohort, y: None = None, *, fitted_subtyper: Subtyper | None = None) -> Self:
        """Train on a cohort. ``fitted_subtyper`` spares a second fit where one exists for the same patients."""
        if not isinstance(cohort, Cohort):
            raise InputError(f"The model takes a Cohort, not a {type(cohort).__name__}. See omics.assemble_cohort.")
        cohort = with_omics(cohort)
        endpoints, builder, self.notes_ = self.plan(cohort)
        self.features_ = builder.fit(cohort, fitted_subtyper=fitted_subtyper)
        features = self.features_.transform(cohort)
        self.fits_: dict[str, dict[str, CoxFit]] = {}
        self.curves_: dict[str, dict[str, np.ndarray]] = {}
        for name in endpoints:
            outcome = cohort.outcome(name)
            time, event = split_outcome(outcome)
            train = features.take(cohort.patients.get_indexer(outcome.index)), outcome_array(time, event)
            self.fits_[name] = {model: _MODELS[model].fitted(*train).estimator.fit_ for model in (BASELINE, DEFAULT)}
            times = np.union1d(time[event], [time.max()])
            self.curves_[name] = {"times": times, "survival": kaplan_meier(time, event).at(times)}
        self.salt_ = hashlib.sha256(self.fits_[endpoints[0]][DEFAULT].coef.tobytes()).hexdigest()
        self.fingerprints_ = np.unique(self._fingerprints(cohort).to_numpy(str))
        self.simulated_ = cohort.simulated
        return self

    def matched(self, cohort: Cohort, *, adapt: bool = False, strict: bool = True) -> tuple[Self, Cohort, list[str]]:
        """Check a new cohort against the training one. Return the model and cohort to use, and notes.

        Parameters
        ----------
        adapt
            Rank every layer within the new cohort, not against the training patients.
        strict
            Refuse a layer on another scale, and a covariate that is absent or mostly unreadable. Otherwise the
            layer is adapted, and the covariate is average for everyone.
        """
        check_is_fitted(self)
        features, notes = self.features_, list[str]()
        cohort = replace(cohort, layers=usable_layers(features, cohort, notes))
        if features.layers_ and not cohort.layers and (features.drivers_ is None or cohort.mutations is None):
            raise InputError(f"{' '.join(notes)} Give the features that the model knows, or train on the common ones.")
        if features.drivers_ is not None and cohort.mutations is None:
            notes.append("The cohort has no mutations, so the model's driver genes count as average.")
        cohort = replace(
            cohort,
            clinical=readable_clinical(
                cohort.clinical, features.covariates, features.encoders_["clinical"], notes, strict=strict
            ),
        )
        model, ranked = copy.copy(self), {}
        for name, layer in cohort.layers.items():
            if adapt or not has_training_scale(features.layers_[name].normalizer, cohort, notes, strict=strict):
                ranked[name] = layer
        if ranked:
            model.features_ = features.adapted(replace(cohort, layers=ranked))
            notes.append(f"Ranked within this cohort, which presumes a like mix of patients: {', '.join(ranked)}.")
        if self.simulated_:
            notes.append("The model was trained on simulated data.")
        return model, cohort, notes

    def predict(
        self,
        cohort: Cohort,
        endpoint: str | None = None,
        *,
        horizons: Sequence[float] | None = None,
        adapt: bool = False,
    ) -> pd.DataFrame:
        """Predict for every patient of a cohort, which needs no outcomes. What `matched` notes is logged.

        Returns ``risk`` (the log hazard ratio against the average training patient), ``subtype``, ``confidence``,
        the survival probability at each of ``horizons`` (days; by default 1, 2, 3 and 5 years, as far as the
        training follow-up reaches), and the ``layers`` that the patient's prediction rests on. Without ``adapt``, no
        patient's result depends on another's.
        """
        model, cohort, notes = self.matched(cohort, adapt=adapt)
        for note in notes:
            logger.warning(note)
        endpoint = self.endpoint(endpoint)
        longest = self.curves_[endpoint]["times"][-1]
        columns = {f"survival_{years}y": days for years in _YEARS if (days := years * DAYS["years"]) <= longest}
        if horizons is not None or not columns:
            columns = {f"survival_{time:g}d": time for time in ([longest] if horizons is None else horizons)}
        if not all(0 <= time <= longest for time in columns.values()):
            raise InputError(f"A horizon must lie between 0 and {longest:g} days, the longest follow-up in training.")
        fit, design = self.fits_[endpoint][DEFAULT], model.features_.transform(cohort).design(_MODELS[DEFAULT].blocks)
        table = model.features_.subtypes(cohort)
        table.insert(0, "risk", fit.risk(design))
        table[list(columns)] = fit.survival(design, list(columns.values()))
        table["layers"] = [
            ",".join(name for name, layer in cohort.layers.items() if patient in layer.index) or "none"
            for patient in cohort.patients
        ]
        return table

    def predict_survival_function(
        self, cohort: Cohort, times: Sequence[float], endpoint: str | None = None
    ) -> np.ndarray:
        """Return the probability of being event-free at these days, shape (patients, times)."""
        return self.predict(cohort, endpoint, horizons=times)[[f"survival_{time:g}d" for time in times]].to_numpy()

    def score(self, cohort: Cohort, y: None = None) -> float:
        """Return Harrell's C-index on the first endpoint."""
        outcome = cohort.outcome(self.endpoint())
        return harrell_c(outcome["time"], outcome["event"], self.predict(cohort).loc[outcome.index, "risk"])

    def evaluate(
        self, cohort: Cohort, endpoint: str | None = None, *, horizon: float | None = None, seed: int = 0
    ) -> Evaluation:
        """Score the model and its baselines, as they were trained, on a cohort of other patients."""
        _, cohort, _ = self.matched(cohort)
        endpoint = self.endpoint(endpoint)
        outcome, curve = cohort.outcome(endpoint), self.curves_[endpoint]
        follow_up = FollowUp.of(outcome, horizon, until=curve["times"][-1])
        features = self.features_.transform(cohort).take(cohort.patients.get_indexer(outcome.index))
        pooled = step_function(curve["times"], curve["survival"], follow_up.times, 1.0)
        curves = {"kaplan_meier": (np.zeros(len(outcome)), np.tile(pooled, (len(outcome), 1)))}
        for name, fit in self.fits_[endpoint].items():
            design = features.design(_MODELS[name].blocks)
            curves[name] = fit.risk(design), fit.survival(design, follow_up.times)
        predictions = {name: Prediction(*one, 1 - one[1][:, follow_up.horizon_index]) for name, one in curves.items()}
        test = HeldOut(np.arange(len(outcome)), Censoring(outcome["time"], outcome["event"]), predictions)
        return Evaluation(outcome, follow_up, [test], seed=seed)

    def endpoint(self, name: str | None = None) -> str:
        """Return the model's endpoint of this name, in any letter case, or its first."""
        for known in self.fits_:
            if name is None or name.casefold() == known.casefold():
                return known
        raise InputError(f"The model was not trained for '{name}'. It predicts: {', '.join(self.fits_)}.")

    def training_patients(self, cohort: Cohort) -> pd.Index:
        """Return the patients of a cohort whom the model was trained on."""
        marks = self._fingerprints(cohort)
        return marks.index[marks.isin(self.fingerprints_)].unique()

    def _fingerprints(self, cohort: Cohort) -> pd.Series:
        features = {name: components.normalizer.features_ for name, components in self.features_.layers_.items()}
        return fingerprints(cohort, features, bytes.fromhex(self.salt_))

    def save(self, path: str | Path) -> None:
        """Write the model to a folder, as data."""
        check_is_fitted(self)
        state: State = {
            "preset": self.preset,
            "random_state": self.random_state,
            "simulated": self.simulated_,
            "notes": self.notes_,
            "features": self.features_.to_state(),
            "fits": {name: {model: asdict(fit) for model, fit in fits.items()} for name, fits in self.fits_.items()},
            "curves": self.curves_,
            "salt": self.salt_,
            "fingerprints": self.fingerprints_,
        }
        save_state(path, KIND, state)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save`, ``prognomics train`` or ``prognomics run`` wrote."""
        return load_model(path, KIND, cls._from_state)

    @classmethod
    def _from_state(cls, state: State) -> Self:
        features = FeatureBuilder.from_state(state["features"])
        covariates = [covariate.column for covariate in features.covariates]
        self = cls(list(state["fits"]), covariates, preset=state["preset"], random_state=state["random_state"])
        self.features_, self.notes_, self.simulated_ = features, state["notes"], state["simulated"]
        self.fits_ = {
            name: {model: CoxFit(**fit) for model, fit in fits.items()} for name, fits in state["fits"].items()
        }
        self.curves_, self.salt_, self.fingerprints_ = state["curves"], state["salt"], state["fingerprints"]
        self._check_parts()
        return self

    def _check_parts(self) -> None:
        """Predict for a patient of whom nothing is known, which fails unless the saved parts fit together."""
        blank = Cohort(pd.DataFrame(np.nan, ["blank"], list(dict.fromkeys(self.covariates or ()))))
        features = self.features_.transform(blank)
        self.training_patients(blank)
        for name, fits in self.fits_.items():
            for model in (BASELINE, DEFAULT):
                if not np.isfinite(
                    fits[model].survival(features.design(_MODELS[model].blocks), self.curves_[name]["times"])
                ).all():
                    raise ValueError(f"{model} has coefficients that are not numbers")
