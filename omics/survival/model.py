"""The prognostic model that is trained once, saved, and carried to new patients."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from omics.core.cohort import Cohort
from omics.core.storage import State, load_model, load_private, save_state
from omics.core.units import DAYS
from omics.errors import InputError
from omics.stats.metrics import Censoring, harrell_c
from omics.subtyping import Subtyper
from omics.survival import explanation
from omics.survival.cohorts import (
    Cohorts,
    as_cohorts,
    choose_endpoints,
    resolve_aliases,
)
from omics.survival.context import known_without_omics
from omics.survival.estimators.base import split_outcome
from omics.survival.evaluation import Evaluation, HeldOut, Prediction
from omics.survival.features import FeatureBuilder
from omics.survival.fitting import EndpointFit, competing_fit
from omics.survival.follow_up import FollowUp
from omics.survival.matching import Matched, match
from omics.survival.models import BASELINE, DEFAULT, NO_PREDICTORS, OMICS, SIGNATURE, cox_models
from omics.survival.overlap import Hashes, Marks
from omics.survival.saving import KIND, EndpointModel, blurred, from_format_1
from omics.survival.scores import RISK_GROUPS, cutoffs, risk_groups
from omics.survival.training import Plan

logger = logging.getLogger(__name__)

_YEARS = (1, 2, 3, 5)


class PrognosisModel(BaseEstimator):
    """Predicts each endpoint from the covariates and omics of one cohort or several, for patients on any platform.

    Parameters
    ----------
    endpoints
        By default, all that have enough events, OS first. ``"RFS=PFI"`` joins the names that cohorts give one endpoint.
    covariates
        Clinical columns. By default, the baseline variables that are recognised.
    subtyper
        An unfitted `Subtyper`. By default, one with this preset and seed. Its ``batch`` is adjusted for.
    preset
        "default" or "paper", for the covariates, the subtypes and the driver genes.

    Attributes
    ----------
    features_
        The fitted `FeatureBuilder`.
    endpoints_
        For each endpoint, its scores, signature and cut-offs.
    marks_
        What recognises the training patients, or None for a model that was loaded without its private file.
    notes_
        Sentences on the endpoints and covariates that were left out or need care.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> model = PrognosisModel(["OS"]).fit([simulate_cohort(seed=0), simulate_cohort(seed=1)])
    >>> list(model.predict(simulate_cohort(1, seed=2))[["risk", "omics_risk", "risk_group"]].shape)
    [1, 3]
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

    def plan(self, cohorts: Cohorts) -> Plan:
        """Check the settings against the cohorts, and return what is to be fitted."""
        subtyper = self.subtyper or Subtyper(preset=self.preset, random_state=self.random_state)
        return Plan.of(cohorts, self.endpoints, self.covariates, subtyper, self.preset)

    def fit(self, cohorts: Cohorts | Plan, y: None = None, *, fitted_subtyper: Subtyper | None = None) -> Self:
        """Train on a cohort, or on several with a baseline hazard for each.

        ``fitted_subtyper`` spares a second fit where one exists for the same patients.
        """
        plan = cohorts if isinstance(cohorts, Plan) else self.plan(cohorts)
        self.features_, self.notes_ = copy.copy(plan.builder), list(plan.notes)
        self.features_.subtyper = None
        features = self.features_.fit_transform(plan.cohorts)
        self.features_.subtyper_, self.features_.ranks = fitted_subtyper or plan.fit_subtyper(self.notes_), {}
        models = {name: model for name, model in cox_models().items() if name in (BASELINE, DEFAULT, OMICS, SIGNATURE)}
        self.endpoints_: dict[str, EndpointModel] = {}
        for name, outcome in plan.outcomes.items():
            own, known = features.take(features.patients.get_indexer(outcome.index)), split_outcome(outcome)
            fit = EndpointFit.of(models, own, known, np.ones(len(outcome), bool))
            scores = {model: fit.score(model) for model in (NO_PREDICTORS, *fit.models)}
            rival = competing_fit(own, outcome, fit.is_training)
            competing = {model: rival.score(model) for model in rival.models} if rival else {}
            risk = fit.training_risk(DEFAULT)
            spreads = {part: float(term.std()) for part, term in fit.training_terms(DEFAULT).items()}
            self.endpoints_[name] = EndpointModel(
                scores, cutoffs(risk - risk.mean()), fit.signature, spreads, competing
            )
        self.marks_: list[Marks | Hashes] | None = [Marks.of(cohort) for cohort in plan.as_named]
        self.simulated_ = any(cohort.simulated for cohort in plan.cohorts)
        return self

    def matched(self, cohort: Cohort | Matched, *, adapt: bool = False, strict: bool = True) -> Matched:
        """Read a new cohort once, for any number of predictions and scores.

        Parameters
        ----------
        adapt
            Centre every layer within the new cohort, not on the training patients.
        strict
            Refuse a layer that cannot leave its scale, and a covariate that is mostly unreadable. Otherwise the layer
            is adapted, and the covariate is average for everyone.
        """
        check_is_fitted(self)
        if isinstance(cohort, Matched):
            return cohort
        if not isinstance(cohort, Cohort):
            raise InputError(f"Give one Cohort, not a {type(cohort).__name__}. See omics.assemble_cohort.")
        matched = match(self.features_, cohort, adapt=adapt, strict=strict)
        signed = (fit.signature.predict(cohort).count() for fit in self.endpoints_.values() if fit.signature)
        if self.features_.scalers_ and not (matched.has_omics.any() or any(signed)):
            raise InputError(
                f"{' '.join(matched.notes)} Give features that the model knows, or train on the common ones."
            )
        if self.simulated_:
            matched.notes.append("The model was trained on simulated data.")
        return matched

    def predict(
        self,
        cohort: Cohort | Matched,
        endpoint: str | None = None,
        *,
        horizons: Sequence[float] | None = None,
        adapt: bool = False,
    ) -> pd.DataFrame:
        """Predict for every patient of a cohort, which needs no outcomes. What `matched` notes is logged.

        Parameters
        ----------
        horizons
            Days at which to give survival. By default 1, 2, 3 and 5 years, as far as the training follow-up reaches.
        adapt
            As in `matched`. Without it, no patient's result depends on another's.

        Returns
        -------
        pandas.DataFrame
            By patient: ``risk`` (the log hazard ratio against the average training patient), ``subtype``,
            ``confidence``, survival (with a competing event, each cause's incidence too), the ``layers`` used,
            ``omics_risk``, the ``omics_contribution`` to ``risk``, ``signature_risk``, ``risk_group``,
            ``coverage``, ``top_covariates``, ``top_features``, ``remark`` and the programs' scores.
        """
        matched, fit = self.matched(cohort, adapt=adapt), self.endpoints_[self.endpoint(endpoint)]
        for note in matched.notes:
            logger.warning(note)
        columns = {f"survival_{years}y": days for years in _YEARS if (days := years * DAYS["years"]) <= fit.longest}
        if horizons is not None or not columns:
            columns = {f"survival_{time:g}d": time for time in ([fit.longest // 1] if horizons is None else horizons)}
        score, patients = fit.scores[DEFAULT], matched.cohort.patients
        risk = score.risk(matched.inputs)
        used = {name: matched.by_patient(name, "usable") for name in matched.scores}
        # Values that were used though they are unlike the training ones can be ranked, but give no absolute risk.
        is_sound = np.ones(len(risk), bool)
        for name, is_used in used.items():
            is_sound &= ~(is_used & matched.by_patient(name, "unlike"))
        event, competing = np.where(is_sound[:, None], fit.incidence(matched.inputs, [*columns.values()]), np.nan)
        survival = 1 - event
        table = pd.DataFrame(
            {"risk": risk, **matched.subtypes.iloc[:, :2], **dict(zip(columns, survival.T, strict=True))}, patients
        )
        for kind, values in {"incidence": event, "competing": competing}.items() if fit.competing else ():
            table[[name.replace("survival", kind) for name in columns]] = values
        table["layers"] = [",".join(name for name in used if used[name][row]) or "none" for row in range(len(risk))]
        omics = fit.scores[OMICS].risk(matched.inputs) if OMICS in fit.scores else np.nan
        table["omics_risk"] = np.where(matched.has_omics, omics, np.nan)
        table["omics_contribution"] = explanation.omics_contribution(matched, score)
        table["signature_risk"] = fit.signature.predict(matched.cohort) if fit.signature else np.nan
        table["risk_group"] = np.where(is_sound, np.array(RISK_GROUPS, object)[risk_groups(risk, fit.cutoffs)], None)
        table["coverage"] = explanation.coverage(matched, self.features_, score)
        table = table.assign(
            **explanation.leading_terms(matched, self.features_, score), remark=explanation.remarks(matched)
        )
        return table.join(matched.subtypes.iloc[:, 2:])

    def predict_survival_function(
        self, cohort: Cohort, times: Sequence[float], endpoint: str | None = None
    ) -> np.ndarray:
        """Return the probability of not having had the event at these days, shape (patients, times)."""
        return 1 - self.endpoints_[self.endpoint(endpoint)].incidence(self.matched(cohort).inputs, times)[0]

    def score(self, cohort: Cohorts, y: None = None) -> float:
        """Return Harrell's C-index on the first endpoint; of several cohorts, the mean."""
        scores = []
        for one in resolve_aliases(as_cohorts(cohort), self.endpoints)[0]:
            outcome, score = one.outcome(self.endpoint()), self.endpoints_[self.endpoint()].scores[DEFAULT]
            risk = pd.Series(score.risk(self.matched(one).inputs), one.patients)
            scores.append(harrell_c(outcome["time"], outcome["event"], risk[outcome.index]))
        return float(np.mean(scores))

    def evaluate(
        self, cohort: Cohort | Matched, endpoint: str | None = None, *, horizon: float | None = None, seed: int = 0
    ) -> Evaluation:
        """Score the model, its signature and its baselines, as they were trained, on a cohort of other patients."""
        matched, endpoint = self.matched(cohort), self.endpoint(endpoint)
        fit, outcome = self.endpoints_[endpoint], matched.cohort.outcome(endpoint)
        follow_up = FollowUp.of(outcome, horizon, until=fit.longest)
        rows = matched.cohort.patients.get_indexer(outcome.index)
        inputs, predictions = {part: values[rows] for part, values in fit.inputs(matched).items()}, {}
        fit = fit if "competing" in outcome else replace(fit, competing={})  # Such a cohort shows only the net risk.
        for name, score in fit.scores.items():
            survival = 1 - fit.incidence(inputs, [*follow_up.times], name)[0]
            predictions[name] = Prediction(score.risk(inputs), survival, 1 - survival[:, follow_up.horizon_index])
        censoring = Censoring.of(outcome)
        groups = risk_groups(predictions[DEFAULT].risk, fit.cutoffs)
        known = known_without_omics(matched.cohort, self.features_.covariates)
        return Evaluation(
            outcome,
            follow_up,
            [HeldOut(np.arange(len(rows)), censoring, predictions, groups=groups)],
            seed=seed,
            known=known,
        )

    def recalibrated(self, cohort: Cohort | Matched) -> Self:
        """Return a copy with the slope, baseline hazard and cut-offs of a local cohort, for the endpoints that it has.

        The order of patients stays. The copy's absolute risks have seen this cohort, and need another to test them.
        """
        matched, other = self.matched(cohort), copy.copy(self)
        other.endpoints_, cohort = {}, matched.cohort
        for name in self.common_endpoints(cohort):
            fit, outcome = self.endpoints_[name], cohort.outcome(name)
            rows = cohort.patients.get_indexer(outcome.index)
            inputs = {part: values[rows] for part, values in fit.inputs(matched).items()}
            scores = {model: score.recalibrated(inputs, split_outcome(outcome)) for model, score in fit.scores.items()}
            if "competing" in outcome:
                y = split_outcome(outcome.assign(event=outcome["competing"]))
                rivals = fit.competing or {BASELINE: scores[NO_PREDICTORS]}
                fit = replace(fit, competing={model: one.recalibrated(inputs, y) for model, one in rivals.items()})
            other.endpoints_[name] = replace(fit, scores=scores, cutoffs=cutoffs(scores[DEFAULT].risk(inputs)))
        other.notes_ = [*self.notes_, f"Recalibrated to {len(cohort)} patients of {cohort.name}."]
        other.marks_ = None if self.marks_ is None else [*self.marks_, Marks.of(cohort)]
        return other

    def feature_weights(self, endpoint: str | None = None) -> pd.DataFrame:
        """Return each ``layer`` and ``feature`` with its ``weight`` in ``risk`` and its ``omics_weight``.

        A weight is the log hazard ratio for one training standard deviation, with all other features held fixed.
        """
        scores, columns = self.endpoints_[self.endpoint(endpoint)].scores, {"weight": DEFAULT, "omics_weight": OMICS}
        named = {
            column: explanation.named_weights(self.features_, scores[name].weights if name in scores else {})
            for column, name in columns.items()
        }
        parts = {
            part: pd.DataFrame({"weight": own, "omics_weight": named["omics_weight"].get(part, np.nan)}, dtype=float)
            for part, own in named["weight"].items()
            if len(own)
        }
        return pd.concat(parts, names=["layer", "feature"]).reset_index()

    def nomogram(self, cohort: Cohort | Matched, endpoint: str | None = None) -> pd.DataFrame:
        """Return the marks that `omics.plots.plot_nomogram` draws, over the values that a cohort's patients have."""
        check_is_fitted(self)
        reader = copy.copy(self)
        reader.features_ = copy.copy(self.features_)
        reader.features_.subtyper_ = None  # Subtypes are no term, and would take longer than all the rest.
        return explanation.nomogram(reader.matched(cohort), self.features_, self.endpoints_[self.endpoint(endpoint)])

    def signature(self, endpoint: str | None = None) -> pd.DataFrame:
        """Return the table of ``signature.tsv``, which is empty for a model without a layer that can be ranked."""
        signature = self.endpoints_[self.endpoint(endpoint)].signature
        return signature.table() if signature else pd.DataFrame(columns=["layer", "feature", "weight", "centre"])

    def endpoint(self, name: str | None = None) -> str:
        """Return the model's endpoint of this name, in any letter case, or its first."""
        check_is_fitted(self)
        for known in self.endpoints_:
            if name is None or name.casefold() == known.casefold():
                return known
        raise InputError(f"The model was not trained for '{name}'. It predicts: {', '.join(self.endpoints_)}.")

    def common_endpoints(self, cohort: Cohort, names: Sequence[str] | None = None) -> list[str]:
        """Return the model's endpoints, or those named, on which a cohort has enough events to test it."""
        usable, _ = choose_endpoints([cohort], [self.endpoint(name) for name in names or ()])
        wanted = map(self.endpoint, names) if names else self.endpoints_
        if not (common := [name for name in wanted if name.casefold() in map(str.casefold, usable)]):
            raise InputError(
                f"The model predicts {', '.join(self.endpoints_)}, but {cohort.name} has enough events only for "
                f"{', '.join(usable)}. If two are the same, join them: `endpoint={self.endpoint()}={usable[0]}`."
            )
        return common

    def training_patients(self, cohort: Cohort) -> pd.Index | None:
        """Return the patients of a cohort whom the model was trained on, or None without the model's private file."""
        if self.marks_ is None:
            return None
        return cohort.patients[
            cohort.patients.isin([patient for marks in self.marks_ for patient in marks.find(cohort)])
        ]

    def save(self, path: str | Path) -> None:
        """Write the model to a folder that is safe to publish, and its training patients to ``FOLDER.private.npz``."""
        check_is_fitted(self)
        state: State = {
            "preset": self.preset,
            "random_state": self.random_state,
            "simulated": self.simulated_,
            "notes": self.notes_,
            "features": self.features_.to_state(),
            "endpoints": {name: fit.to_state() for name, fit in self.endpoints_.items()},
        }
        if self._exact_patients:
            state = blurred(state, self._exact_patients)
        private = None if self.marks_ is None else {"marks": [marks.to_state() for marks in self.marks_]}
        save_state(path, KIND, state, tables={"signature.tsv": self.signature()}, private=private)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save`, ``prognomics train`` or ``prognomics run`` wrote, with its private file if any."""
        return load_model(path, KIND, partial(cls._from_state, private=load_private(path)))

    _exact_patients = 0
    """For a model of format 1, which holds exact values and days, about how many patients it has."""

    @classmethod
    def _from_state(cls, state: State, private: State | None) -> Self:
        is_format_1 = "fits" in state
        state = from_format_1(state) if is_format_1 else state | (private or {})
        features = FeatureBuilder.from_state(state["features"])
        covariates = [covariate.column for covariate in features.covariates]
        self = cls(list(state["endpoints"]), covariates, preset=state["preset"], random_state=state["random_state"])
        self.features_, self.notes_, self.simulated_ = features, state["notes"], state["simulated"]
        self.endpoints_ = {name: EndpointModel.from_state(one) for name, one in state["endpoints"].items()}
        marks = [Hashes(**one) if "salt" in one else Marks.from_state(one) for one in state.get("marks", ())]
        self.marks_ = marks or None
        self._exact_patients = len(state["fingerprints"]) // (1 + len(features.scalers_)) if is_format_1 else 0
        self._check_parts()
        return self

    def _check_parts(self) -> None:
        """Fail unless the saved parts fit together."""
        inputs = {part: np.ones((1, len(names))) for part, names in explanation.input_names(self.features_).items()}
        inputs[SIGNATURE] = np.ones((1, 1))
        for fit in self.endpoints_.values():
            for name, score in fit.scores.items():
                if (
                    score.weights.keys() - inputs.keys()
                    or not np.isfinite(score.survival(score.risk(inputs), [1])).all()
                ):
                    raise ValueError(f"the weights of {name} do not fit the features")
