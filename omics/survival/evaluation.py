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
from omics.survival.estimators.base import SurvivalEstimator
from omics.survival.estimators.horizon import HorizonClassifier, horizon_labels
from omics.survival.follow_up import FollowUp
from omics.survival.models import BASELINE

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
class HeldOut:
    """Every model's predictions for one set of test patients, who are rows of the outcome table."""

    rows: np.ndarray
    censoring: Censoring
    predictions: dict[str, Prediction]
    selected: Sequence[str] = ()


@dataclass(frozen=True)
class Evaluation:
    """All held-out predictions of one endpoint.

    Patients are only ranked against others of the same test set, since risks from different fits are not
    comparable. A bootstrap draws a patient with all their predictions, in every repeat and for every model.
    """

    outcome: pd.DataFrame
    follow_up: FollowUp
    tests: Sequence[HeldOut]
    paper: bool = False
    seed: int = 0
    baseline: str = BASELINE

    @property
    def models(self) -> list[str]:
        """The names of the models."""
        return list(self.tests[0].predictions)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row for each model: its scores, their 95% intervals, and its paired gain over the baseline."""
        baseline, rows = self.replicates(self.baseline), []
        for model in self.models:
            scores = self.replicates(model)
            scores["c_index_gain"] = scores["c_index"] - baseline["c_index"]
            scores["ibs_gain"] = baseline["ibs"] - scores["ibs"]
            row: dict[str, object] = {"model": model}
            for name in ("c_index", "ibs", "c_index_gain", "ibs_gain", "uno_c", "auc", "accuracy"):
                row[name] = scores[name][0]
                row[f"{name}_lower"], row[f"{name}_upper"] = percentile_interval(scores[name][1:])
            rows.append(row | self._calibration_summary(model))
        return pd.DataFrame(rows).assign(
            horizon_days=self.follow_up.horizon,
            ibs_until_days=self.follow_up.times[-1],
            patients=len(self.outcome),
            events=int(self.outcome["event"].sum()),
        )

    def replicates(self, model: str) -> dict[str, np.ndarray]:
        """Return each score on the patients as they are, followed by its value in each bootstrap resample."""
        counts = np.zeros((len(_RANKINGS), 2, RESAMPLES + 1))
        losses = np.zeros((4, len(self.outcome)))
        for test in self.tests:
            (time, event), prediction = self._outcome_of(test), test.predictions[model]
            label, weight = horizon_labels(time, event, test.censoring, self.follow_up.horizon, paper=self.paper)
            rankings = (
                Pairs.over_follow_up(time, event),
                Pairs.uno(time, event, test.censoring, self.follow_up.times[-1]),
                Pairs(label * weight, np.zeros(len(time)), (~label & (weight > 0)).astype(float)),
            )
            draws = self._draws[test.rows]
            counts += [pairs.count(prediction.risk, draws) for pairs in rankings]
            right = (prediction.probability >= 0.5) == label
            error = time_average(self._brier_losses(test, model), self.follow_up.times)
            losses[:, test.rows] += [error, np.ones(len(time)), weight * right, weight]
        totals = np.concatenate([counts, (losses @ self._draws).reshape(2, 2, -1)])
        with np.errstate(invalid="ignore"):
            return dict(zip((*_RANKINGS, "ibs", "accuracy"), totals[:, 0] / totals[:, 1], strict=True))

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
        return pd.DataFrame(np.vstack(values)).groupby(rows).mean().set_axis(self.outcome.index[np.unique(rows)])

    def calibration(self, model: str) -> pd.DataFrame:
        """Group patients by predicted probability: ``predicted`` beside Kaplan-Meier's ``observed`` and its band."""
        probability = self.predictions(model)["probability"]
        groups = pd.qcut(probability.rank(method="first"), int(np.clip(len(probability) // 30, 2, 6)), labels=False)
        rows = []
        for _, predicted in probability.groupby(groups):
            outcome = self.outcome.loc[predicted.index]
            curve = kaplan_meier(outcome["time"], outcome["event"])
            last = np.searchsorted(curve.time, self.follow_up.horizon, side="right")
            observed = [1 - np.r_[1, values][last] for values in (curve.survival, curve.upper, curve.lower)]
            rows.append([predicted.mean(), *observed, len(predicted)])
        return pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper", "patients"])

    def _calibration_summary(self, model: str) -> dict[str, object]:
        probability = self.predictions(model)["probability"].clip(1e-6, 1 - 1e-6)
        outcome = self.outcome.loc[probability.index]
        observed = 1 - float(kaplan_meier(outcome["time"], outcome["event"]).at(self.follow_up.horizon))
        slope = np.nan
        if any(np.ptp(test.predictions[model].risk) > 0 for test in self.tests):
            slope = fit_cox(np.log(-np.log1p(-probability)), outcome["time"], outcome["event"]).coef[0]
        return {"calibration_slope": slope, "observed_to_expected": observed / probability.mean()}

    @cached_property
    def _draws(self) -> np.ndarray:
        patients = len(self.outcome)
        return np.c_[np.ones(patients), bootstrap_weights(patients, RESAMPLES, seed=self.seed).T].copy(order="C")

    def _outcome_of(self, test: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        return self.outcome["time"].to_numpy()[test.rows], self.outcome["event"].to_numpy()[test.rows]

    def _brier_losses(self, test: HeldOut, model: str) -> np.ndarray:
        survival = test.predictions[model].survival
        return brier_losses(*self._outcome_of(test), survival, test.censoring, self.follow_up.times)
