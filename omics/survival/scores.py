"""What a saved model keeps of a Cox fit: a weight for each feature, and a baseline that shows no patient's day."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from omics.core.units import DAYS
from omics.stats.cox import survival_from_risk
from omics.stats.inputs import Outcome
from omics.stats.likelihood import PartialLikelihood

_EVENT_DAYS_IN_PIECE = 8
_MOST_PIECES = 24


@dataclass(frozen=True)
class Hazard:
    """A cumulative hazard that runs straight between ``values`` at ``times``, the last of which ends the follow-up."""

    times: np.ndarray
    values: np.ndarray

    @classmethod
    def of_steps(cls, times: np.ndarray, values: np.ndarray, end: float) -> Self:
        """Return the hazard that jumps to these values at these times."""
        before = np.c_[np.nextafter(times, -1), times].ravel()
        return cls(np.r_[before, end], np.repeat(np.r_[0, values], 2)[1:])

    @classmethod
    def of(cls, risk: np.ndarray, y: Outcome) -> Self:
        """Return the coarse baseline of patients with these log hazard ratios, all cohorts together."""
        steps = PartialLikelihood(risk[:, None], y.time, y.event, entry=y.entry).baseline(np.ones(1))
        coarse = cls.of_steps(*steps, y.time.max()).coarse()
        if len(coarse.times) < 3:
            return coarse
        # The last steps rest on very few patients, so the last piece takes its slope from events over time at risk.
        start, end = coarse.times[-2:]
        exposure = np.exp(risk) @ (y.time - np.maximum(start, 0 if y.entry is None else y.entry)).clip(0)
        rise = y.event[y.time > start].sum() / exposure * (end - start)
        return replace(coarse, values=np.r_[coarse.values[:-1], coarse.values[-2] + rise])

    def at(self, times: ArrayLike) -> np.ndarray:
        """Return the cumulative hazard at these times."""
        return np.interp(np.asarray(times, dtype=float), self.times, self.values)

    def coarse(self) -> Self:
        """Return the hazard in a few pieces of whole months, each with some eight events, so that no day shows."""
        jumps, end = self.times[1:][np.diff(self.values) > 0], self.times[-1]
        unit = DAYS["months"] * 2.0 ** min(np.floor(np.log2(max(end, 1e-6) / DAYS["months"] / 8)), 0)
        pieces = int(np.clip(len(jumps) // _EVENT_DAYS_IN_PIECE, 1, _MOST_PIECES))
        inner = np.quantile(jumps, np.arange(1, pieces) / pieces) if len(jumps) else []
        times = np.unique(np.floor(np.r_[0, inner, end] / unit)) * unit
        return type(self)(times, self.at(times) * (times > 0))


@dataclass(frozen=True)
class RiskScore:
    """A linear score of a patient's inputs.

    Attributes
    ----------
    weights
        For "clinical", each layer, "driver genes" or "signature", a weight for each of its standardised columns.
    """

    weights: dict[str, np.ndarray]
    offset: float
    hazard: Hazard

    def risk(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the log hazard ratio against the average training patient."""
        start = np.full(len(inputs["clinical"]), self.offset)
        return sum((inputs[name] @ weights for name, weights in self.weights.items() if name in inputs), start)

    def survival(self, risk: np.ndarray, times: ArrayLike) -> np.ndarray:
        """Return the survival of patients with these risks, shape (patients, times)."""
        return survival_from_risk(risk, self.hazard.at(times))

    def recalibrated(self, inputs: Mapping[str, np.ndarray], y: Outcome) -> Self:
        """Return the score with the slope, average patient and baseline of other patients. Their order stays."""
        risk = self.risk(inputs)
        likelihood, slope = PartialLikelihood((risk - risk.mean())[:, None], *y), np.ones(1)
        for _ in range(10):  # Newton's steps under a normal prior about 1, with a standard deviation of a half.
            score, information = likelihood.derivatives(slope)
            slope = (slope + (score - 4 * (slope - 1)) / (information[0] + 4)).clip(0.05, 5)
        weights = {name: weights * slope for name, weights in self.weights.items()}
        offset, hazard = float(slope[0] * (self.offset - risk.mean())), Hazard.of(slope * (risk - risk.mean()), y)
        return replace(self, weights=weights, offset=offset, hazard=hazard)


def cutoffs(risk: np.ndarray) -> np.ndarray:
    """Return the thirds of training patients' risks, rounded so that they are no patient's own."""
    return np.quantile(risk, [1 / 3, 2 / 3]).round(3)


RISK_GROUPS = ("low", "intermediate", "high")


def risk_groups(risk: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return positions in `RISK_GROUPS`."""
    return np.searchsorted(cuts, risk)
