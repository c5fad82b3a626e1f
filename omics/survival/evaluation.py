"""Scores of held-out predictions, with intervals that resample patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from omics.core.resampling import bootstrap_weights, percentile_interval
from omics.stats.cox import fit_cox
from omics.stats.metrics import Censoring, Pairs, brier_losses, time_average
from omics.stats.nonparametric import kaplan_meier
from omics.survival.context import adjusted_hazard_ratio
from omics.survival.estimators.base import SurvivalEstimator
from omics.survival.estimators.horizon import HorizonClassifier, horizon_labels
from omics.survival.follow_up import FollowUp
from omics.survival.models import BASELINE, OMICS
from omics.survival.scores import RISK_GROUPS
from omics.survival.signature import Signature

RESAMPLES = 1000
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
    ``known`` holds what is known of each patient without omics.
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

    def replicates(self, model: str) -> dict[str, np.ndarray]:
        """Return each score on the patients as they are, followed by its value in each bootstrap resample."""
        return dict(zip((*_RANKINGS, "ibs", "accuracy"), self._replicates[self.models.index(model)], strict=True))

    @cached_property
    def _replicates(self) -> np.ndarray:
        patients, times, models = len(self.outcome), self.follow_up.times, self.models
        draws = np.c_[np.ones(patients), bootstrap_weights(patients, RESAMPLES, seed=self.seed).T].copy(order="C")
        counts, losses = np.zeros((len(models), len(_RANKINGS), 2, RESAMPLES + 1)), np.zeros((len(models), 4, patients))
        for test in self.tests:
            time, event = self._outcome_of(test)
            label, weight = horizon_labels(time, event, test.censoring, self.follow_up.horizon, paper=self.paper)
            rankings = (
                Pairs.over_follow_up(time, event),
                Pairs.uno(time, event, test.censoring, times[-1]),
                Pairs(label * weight, np.zeros(len(time)), (~label & (weight > 0)).astype(float)),
            )
            own, alive, weights = draws[test.rows], time[:, None] > times, test.censoring.weights(time, event, times)
            for model, count, loss in zip(models, counts, losses, strict=True):
                prediction = test.predictions[model]
                count += [pairs.count(prediction.risk, own) for pairs in rankings]
                error = time_average(weights * (alive - prediction.survival) ** 2, times)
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
        """Return the Kaplan-Meier risk at the horizon over the mean predicted one, with its 95% interval."""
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
                pairs, once = Pairs.over_follow_up(*self._outcome_of(test)), np.ones((len(test.rows), 1))
                counts.append([pairs.count(risk, once)[:, 0] for risk in test.learnt.random_risks.T])
        return np.divide(*np.sum(counts, axis=0).T) if counts else np.zeros(0)

    def brier_curves(self, models: Sequence[str]) -> pd.DataFrame:
        """Return the Brier score of each model (columns) over time (index, days)."""
        curves = {
            model: np.vstack([self._brier_losses(test, model) for test in self.tests]).mean(0) for model in models
        }
        return pd.DataFrame(curves, index=self.follow_up.times)

    def auc_curves(self, models: Sequence[str]) -> pd.DataFrame:
        """Return the time-dependent AUC of each model (columns) over time (index, days)."""
        times = np.linspace(0, self.follow_up.times[-1], 11)[1:]
        counts = np.zeros((len(times), len(models), 2))
        for test in self.tests:
            once = np.ones((len(test.rows), 1))
            for at, count in zip(times, counts, strict=True):
                pairs = Pairs.at_horizon(*self._outcome_of(test), test.censoring, at)
                count += [pairs.count(test.predictions[model].risk, once)[:, 0] for model in models]
        with np.errstate(invalid="ignore"):
            return pd.DataFrame(counts[..., 0] / counts[..., 1], index=times, columns=list(models))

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
        totals, counts = (
            np.zeros((len(self.outcome), values[0].shape[1])),
            np.bincount(rows, minlength=len(self.outcome)),
        )
        np.add.at(totals, rows, np.vstack(values))
        return pd.DataFrame(totals[counts > 0] / counts[counts > 0, None], self.outcome.index[counts > 0])

    def calibration(self, model: str) -> pd.DataFrame:
        """Group patients by predicted probability: ``predicted`` beside Kaplan-Meier's ``observed`` and its band."""
        probability = self.predictions(model)["probability"]
        groups = pd.qcut(probability.rank(method="first"), int(np.clip(len(probability) // 30, 2, 6)), labels=False)
        rows = []
        for _, predicted in probability.groupby(groups):
            rows.append([predicted.mean(), *self._observed(predicted.index), len(predicted)])
        return pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper", "patients"])

    def _observed(self, patients: pd.Index) -> np.ndarray:
        """Return Kaplan-Meier's risk at the horizon, and its lower and upper limit."""
        outcome = self.outcome.loc[patients]
        curve = kaplan_meier(outcome["time"], outcome["event"])
        last = np.searchsorted(curve.time, self.follow_up.horizon, side="right")
        return 1 - np.array([np.r_[1, values][last] for values in (curve.survival, curve.upper, curve.lower)])

    def _calibration_summary(self, model: str) -> dict[str, object]:
        probability = self.predictions(model)["probability"].clip(1e-6, 1 - 1e-6)
        outcome = self.outcome.loc[probability.index]
        slope = np.nan
        if any(np.ptp(test.predictions[model].risk) > 0 for test in self.tests):
            slope = fit_cox(np.log(-np.log1p(-probability)), outcome["time"], outcome["event"]).coef[0]
        return {"calibration_slope": slope, "observed_to_expected": self.observed_to_expected(model)[0]}

    def _outcome_of(self, test: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        return self.outcome["time"].to_numpy()[test.rows], self.outcome["event"].to_numpy()[test.rows]

    def _brier_losses(self, test: HeldOut, model: str) -> np.ndarray:
        survival = test.predictions[model].survival
        return brier_losses(*self._outcome_of(test), survival, test.censoring, self.follow_up.times)


def _intervals(scores: dict[str, np.ndarray]) -> dict[str, float]:
    """Return each score, which leads its replicates, with its ``_lower`` and ``_upper`` limit."""
    limits = {name: (values[0], *percentile_interval(values[1:])) for name, values in scores.items()}
    return {
        name + end: value for name in limits for end, value in zip(("", "_lower", "_upper"), limits[name], strict=True)
    }
