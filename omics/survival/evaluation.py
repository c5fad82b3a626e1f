"""Scores of held-out predictions, with intervals that resample patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd

from omics.clinical.encoding.encoder import TableEncoder
from omics.clinical.labels import status_at
from omics.core.resampling import bootstrap_weights, percentile_interval
from omics.stats.competing import absolute_risk, cumulative_incidence
from omics.stats.cox import fit_outcome
from omics.stats.cox_tables import fine_gray
from omics.stats.groups import LANDMARKS
from omics.stats.horizon import known_weights
from omics.stats.metrics import Censoring, Pairs, time_average
from omics.stats.nonparametric import Z_95, kaplan_meier, step_function
from omics.stats.utility import net_benefit, roc_table
from omics.survival.context import adjusted_hazard_ratio
from omics.survival.estimators.base import SurvivalEstimator
from omics.survival.estimators.horizon import HorizonClassifier
from omics.survival.follow_up import FIVE_YEARS, FollowUp
from omics.survival.models import BASELINE, OMICS
from omics.survival.scores import RISK_GROUPS
from omics.survival.signature import Signature

RESAMPLES = 1000
_FEWER_RESAMPLES = 200  # Enough for a band.
_RANKINGS = ("c_index", "uno_c", "auc")


@dataclass(frozen=True)
class Prediction:
    """One model's risks, survival curves and probabilities of an event by the horizon."""

    risk: np.ndarray
    survival: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, estimator: SurvivalEstimator, X: np.ndarray, follow_up: FollowUp) -> Self:
        """Apply a fitted estimator."""
        risk, survival = estimator.predict(X), estimator.predict_survival_function(X, follow_up.times)
        is_probability = isinstance(estimator, HorizonClassifier)
        return cls(risk, survival, risk if is_probability else 1 - survival[:, follow_up.horizon_index])

    def beside(self, competing_survival: np.ndarray, follow_up: FollowUp) -> Self:
        """Return the prediction with absolute risks that allow for a competing event."""
        incidence = absolute_risk(self.survival, competing_survival)
        return replace(self, survival=1 - incidence, probability=incidence[:, follow_up.horizon_index])


@dataclass(frozen=True)
class Learnt:
    """What one fold's fit holds: the weights of each part, its signature, and the risks of random signatures."""

    weights: dict[str, pd.Series]
    signature: Signature | None = None
    random_risks: np.ndarray | None = None


@dataclass(frozen=True)
class HeldOut:
    """Every model's predictions for one set of test patients, who are rows of the outcome table.

    ``groups`` are their risk groups, by the cut-offs of the training patients.
    """

    rows: np.ndarray
    censoring: Censoring
    predictions: dict[str, Prediction]
    selected: Sequence[str] = ()
    groups: np.ndarray | None = None
    learnt: Learnt | None = None


@dataclass(frozen=True)
class Evaluation:
    """All held-out predictions of one endpoint.

    Patients are only ranked against others of the same test set, since risks from different fits are not
    comparable. A bootstrap draws a patient with all their predictions, in every repeat and for every model.
    ``known`` holds what is known of each patient without omics. Scores of the status at one time let censoring depend
    on that and on the omics risk, as those of ``classify`` do on its predictors.
    """

    outcome: pd.DataFrame
    follow_up: FollowUp
    tests: Sequence[HeldOut]
    paper: bool = False
    seed: int = 0
    baseline: str = BASELINE
    known: pd.DataFrame | None = None

    @cached_property
    def models(self) -> list[str]:
        """The names of the models that every test has."""
        return [name for name in self.tests[0].predictions if all(name in test.predictions for test in self.tests)]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row for each model: its scores, their 95% intervals, and its paired gain over the baseline."""
        baseline, rows = self.replicates(self.baseline), []
        for model in self.models:
            own = self.replicates(model)
            scores = {name: own[name] for name in ("c_index", "ibs")}
            scores |= {"c_index_gain": own["c_index"] - baseline["c_index"], "ibs_gain": baseline["ibs"] - own["ibs"]}
            scores |= {name: own[name] for name in ("uno_c", "auc", "accuracy")}
            row = {"model": model, **_intervals(scores), **self._calibration_summary(model)}
            row |= {"horizon_days": self.follow_up.horizon, "ibs_until_days": self.follow_up.times[-1]}
            row |= {"patients": len(self.outcome), "events": int(self.outcome["event"].sum())}
            if OMICS in self.models:
                row |= _intervals({"c_index_over_omics": own["c_index"] - self.replicates(OMICS)["c_index"]})
            rows.append(row)
        return pd.DataFrame(rows)

    def _repr_html_(self) -> str:
        return self.metrics._repr_html_()

    def replicates(self, model: str) -> dict[str, np.ndarray]:
        """Return each score on the patients as they are, followed by its value in each bootstrap resample."""
        return dict(zip((*_RANKINGS, "ibs", "accuracy"), self._replicates[self.models.index(model)], strict=True))

    @cached_property
    def _replicates(self) -> np.ndarray:
        patients, times, models = len(self.outcome), self.follow_up.times, self.models
        draws = self._draws(RESAMPLES)
        counts, losses = np.zeros((len(models), len(_RANKINGS), 2, RESAMPLES + 1)), np.zeros((len(models), 4, patients))
        for test in self.tests:
            (time, event), (label, weight) = self._outcome_of(test), self._status(test, self.follow_up.horizon)
            if self.paper:
                label, weight = event & (time <= FIVE_YEARS), np.ones(len(time))
            own, (had, weights) = draws[test.rows], self._at(test, times)
            uno = replace(Pairs.uno(time, event, test.censoring, times[-1]), entry=self._entry(test))
            rankings = ((self._pairs(test), own), (uno, own), (Pairs.of_classes(label), own * weight[:, None]))
            for model, count, loss in zip(models, counts, losses, strict=True):
                prediction = test.predictions[model]
                count += [pairs.count(prediction.risk, drawn) for pairs, drawn in rankings]
                error = time_average(weights * (~had - prediction.survival) ** 2, times)
                loss[:, test.rows] += [
                    error,
                    np.ones(len(time)),
                    weight * ((prediction.probability >= 0.5) == label),
                    weight,
                ]
        totals = np.concatenate([counts, (losses @ draws).reshape(len(models), 2, 2, -1)], axis=1)
        with np.errstate(invalid="ignore"):
            return totals[:, :, 0] / totals[:, :, 1]

    def adjusted(self, model: str) -> pd.Series:
        """Return the hazard ratio for one SD of a model's held-out risk, given all that is ``known`` without omics."""
        risk = self.predictions(model)["risk"]
        return adjusted_hazard_ratio(risk / (risk.std() or 1), self.known, self.outcome)

    def observed_to_expected(self, model: str) -> tuple[float, float, float]:
        """Return the observed risk at the horizon over the mean predicted one, with its 95% interval."""
        probability = self.predictions(model)["probability"].clip(1e-6, 1 - 1e-6)
        ratio, lower, upper = self._observed(probability.index) / probability.mean()
        return ratio, lower, upper

    def risk_groups(self) -> pd.Series:
        """Return each patient's held-out risk group, the middle one of all repeats, from the highest to the lowest."""
        means = self._patient_means([np.asarray(test.groups)[:, None] for test in self.tests])[0]
        return pd.Series(pd.Categorical.from_codes(2 - means.round().astype(int), RISK_GROUPS[::-1]), means.index)

    def random_signatures(self) -> np.ndarray:
        """Return the C-index of each random signature, if the folds have them."""
        counts = []
        for test in self.tests:
            if test.learnt and test.learnt.random_risks is not None:
                pairs, once = self._pairs(test), np.ones((len(test.rows), 1))
                counts.append([pairs.count(risk, once)[:, 0] for risk in test.learnt.random_risks.T])
        return np.divide(*np.sum(counts, axis=0).T) if counts else np.zeros(0)

    def brier_curves(self, models: Sequence[str]) -> pd.DataFrame:
        """Return each ``model``'s ``brier`` score with its 95% interval, by ``days``."""
        times, rows = self.follow_up.times, []
        states = [self._at(test, times) for test in self.tests]
        for model in models:
            curves = (test.predictions[model].survival for test in self.tests)
            errors = [weights * (~had - curve) ** 2 for (had, weights), curve in zip(states, curves, strict=True)]
            means = self._patient_means(errors)
            margin = Z_95 * means.sem()
            band = {"brier": means.mean(), "brier_lower": means.mean() - margin, "brier_upper": means.mean() + margin}
            rows.append(pd.DataFrame({"model": model, "days": times, **band}))
        return pd.concat(rows, ignore_index=True)

    def auc_curves(self, models: Sequence[str], times: Sequence[float] | None = None) -> pd.DataFrame:
        """Return each ``model``'s time-dependent ``auc`` and its gain over the first, with intervals, by ``days``.

        By default that is at ten times across the follow-up. A patient with a competing event counts as a control.
        """
        draws, rows = self._draws(_FEWER_RESAMPLES if times is None else RESAMPLES), []
        for at in np.linspace(0, self.follow_up.times[-1], 11)[1:] if times is None else times:
            counts = np.zeros((len(models), 2, draws.shape[1]))
            for test in self.tests:
                label, weight = self._status(test, at)
                pairs, drawn = Pairs.of_classes(label), draws[test.rows] * weight[:, None]
                counts += [pairs.count(test.predictions[model].risk, drawn) for model in models]
            with np.errstate(invalid="ignore"):
                areas = dict(zip(models, counts[:, 0] / counts[:, 1], strict=True))
            for model, own in areas.items():
                rows.append(
                    {"model": model, "days": at, **_intervals({"auc": own, "auc_gain": own - areas[models[0]]})}
                )
        return pd.DataFrame(rows)

    @property
    def landmarks(self) -> list[float]:
        """Those of 1, 3 and 5 years that have five events before them and five patients beyond, or else the horizon."""
        time, event = self.outcome["time"], self.outcome["event"]
        supported = [at for at in LANDMARKS if min((time > at).sum(), event[time <= at].sum()) >= 5]
        return supported or [self.follow_up.horizon]

    def roc_curve(self, model: str, days: float) -> pd.DataFrame:
        """Return the `roc_table` of an event by this day, with each patient ranked within their test set."""
        ranks = [(pd.Series(test.predictions[model].risk).rank() - 0.5) / len(test.rows) for test in self.tests]
        label, weight, patient = self._stacked(days)
        return roc_table(label, np.concatenate(ranks), weights=weight, groups=patient, seed=self.seed)

    def decision_curves(self, models: Sequence[str]) -> pd.DataFrame:
        """Return the `net_benefit` of acting on each model's probability of an event by the horizon."""
        (label, weight, patient), at = self._stacked(self.follow_up.horizon), self.follow_up.horizon_index
        risks = {
            one: np.concatenate([1 - test.predictions[one].survival[:, at] for test in self.tests]) for one in models
        }
        return net_benefit(label, {name: own.clip(0, 1) for name, own in risks.items()}, weights=weight, groups=patient)

    def predictions(self, model: str) -> pd.DataFrame:
        """Return each patient's held-out ``risk`` and ``probability`` of an event by the horizon, over all repeats."""
        made = (test.predictions[model] for test in self.tests)
        values = [np.c_[one.risk, 1 - one.survival[:, self.follow_up.horizon_index]] for one in made]
        return self._patient_means(values).set_axis(["risk", "probability"], axis=1)

    def survival_curves(self, model: str) -> pd.DataFrame:
        """Return each patient's held-out survival (rows) over time (columns, days), averaged over all repeats."""
        curves = self._patient_means([test.predictions[model].survival for test in self.tests])
        return curves.set_axis(self.follow_up.times, axis=1)

    def _patient_means(self, values: list[np.ndarray]) -> pd.DataFrame:
        rows = np.concatenate([test.rows for test in self.tests])
        totals = np.zeros((len(self.outcome), values[0].shape[1]))
        counts = np.bincount(rows, minlength=len(self.outcome))
        np.add.at(totals, rows, np.vstack(values))
        return pd.DataFrame(totals[counts > 0] / counts[counts > 0, None], self.outcome.index[counts > 0])

    def calibration(self, model: str) -> pd.DataFrame:
        """Group patients by predicted probability: ``predicted`` beside the ``observed`` incidence and its band."""
        probability = self.predictions(model)["probability"]
        groups = pd.qcut(probability.rank(method="first"), int(np.clip(len(probability) // 30, 2, 6)), labels=False)
        rows = []
        for _, predicted in probability.groupby(groups):
            rows.append([predicted.mean(), *self._observed(predicted.index), len(predicted)])
        return pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper", "patients"])

    def _observed(self, patients: pd.Index) -> np.ndarray:
        """Return the cumulative incidence at the horizon, and its lower and upper limit."""
        outcome, horizon = self.outcome.loc[patients], self.follow_up.horizon
        if "competing" in outcome:
            curve = cumulative_incidence(outcome).query("cause == 'event'")
            return np.array(
                [step_function(curve["days"], curve[one], horizon, 0) for one in ("incidence", "lower", "upper")]
            )
        km = kaplan_meier(outcome["time"], outcome["event"], entry=outcome.get("entry"))
        return 1 - np.array([step_function(km.time, one, horizon, 1) for one in (km.survival, km.upper, km.lower)])

    def _calibration_summary(self, model: str) -> dict[str, object]:
        probability = self.predictions(model)["probability"].clip(1e-6, 1 - 1e-6)
        outcome = self.outcome.loc[probability.index]
        slope = np.nan
        if any(np.ptp(test.predictions[model].risk) > 0 for test in self.tests):
            linear = np.log(-np.log1p(-probability))
            if "competing" not in outcome:
                slope = fit_outcome(linear, outcome).coef[0]
            elif "entry" not in outcome:
                slope = np.log(fine_gray(linear, outcome)["hazard_ratio"].iloc[-1])
        return {"calibration_slope": slope, "observed_to_expected": self.observed_to_expected(model)[0]}

    def _outcome_of(self, test: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        return self.outcome["time"].to_numpy()[test.rows], self.outcome["event"].to_numpy()[test.rows]

    def _entry(self, test: HeldOut) -> np.ndarray | None:
        return self.outcome["entry"].to_numpy()[test.rows] if "entry" in self.outcome else None

    def _pairs(self, test: HeldOut) -> Pairs:
        return replace(Pairs.over_follow_up(*self._outcome_of(test)), entry=self._entry(test))

    def _at(self, test: HeldOut, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return who has had the event by each time, and the Kaplan-Meier weights that undo censoring."""
        time, event = self._outcome_of(test)
        ended = event | self.outcome["competing"].to_numpy()[test.rows] if "competing" in self.outcome else event
        had = event[:, None] & (time[:, None] <= times)
        return had, test.censoring.weights(time, ended, times, self._entry(test))

    def _status(self, test: HeldOut, days: float) -> tuple[np.ndarray, np.ndarray]:
        """Return who has had the event by this day, and their `known_weights`.

        Kaplan-Meier's serve where nothing is known of the patients, and under delayed entry.
        """
        had, weights = (values[:, 0] for values in self._at(test, np.array([days])))
        return had, weights if self.known is None or "entry" in self.outcome else self._weights(days)[test.rows]

    @cached_property
    def _weights(self) -> Callable[[float], np.ndarray]:
        table, time = pd.DataFrame(self.known).reindex(self.outcome.index), self.outcome["time"].to_numpy(float)
        if OMICS in self.models:
            table = table.assign(**{"omics risk": self.predictions(OMICS)["risk"]})
        X = TableEncoder().fit_transform(table) if table.shape[1] else np.empty((len(time), 0))
        event, competing = self.outcome["event"].to_numpy(float), np.asarray(self.outcome.get("competing", False), bool)
        return cache(lambda at: known_weights(X, time, np.where(competing, 0, status_at(time, event, at)), at))

    def _stacked(self, days: float) -> list[np.ndarray]:
        return [
            *map(np.concatenate, zip(*((*self._status(test, days), test.rows) for test in self.tests), strict=True))
        ]

    def _draws(self, resamples: int) -> np.ndarray:
        """Return how often each patient is drawn: once, and then in each resample."""
        drawn = bootstrap_weights(len(self.outcome), resamples, seed=self.seed)
        return np.c_[np.ones(len(self.outcome)), drawn.T].copy(order="C")


def _intervals(scores: dict[str, np.ndarray]) -> dict[str, float]:
    """Return each score, which leads its replicates, with its ``_lower`` and ``_upper`` limit."""
    limits = {name: (values[0], *percentile_interval(values[1:])) for name, values in scores.items()}
    return {
        name + end: value for name in limits for end, value in zip(("", "_lower", "_upper"), limits[name], strict=True)
    }
