"""A prognostic model on disk: a folder that is safe to publish, and beside it a private file of training patients."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from omics.clinical.encoding.encoder import round_knees
from omics.core.storage import State
from omics.errors import InputError
from omics.preprocessing.layer import smooth_knots
from omics.stats.competing import absolute_risk
from omics.survival.features import DRIVERS
from omics.survival.matching import Matched
from omics.survival.models import BASELINE, DEFAULT, NO_PREDICTORS, OMICS, SIGNATURE
from omics.survival.scores import Hazard, RiskScore
from omics.survival.signature import Signature

logger = logging.getLogger(__name__)
KIND = "prognosis"
_STEPS_IN_SD = 32
_PROBED_FEATURES = 32
_KINDS_OF_SCORE = ("scores", "competing")


@dataclass(frozen=True)
class EndpointModel:
    """All that is kept for one endpoint.

    Attributes
    ----------
    scores
        By model: ``kaplan_meier``, ``clinical_cox``, ``integrated_cox`` and, with omics, ``omics_cox`` and
        ``signature``.
    cutoffs
        The risks of ``integrated_cox`` that part the risk groups.
    spreads
        The standard deviation in training of each part of that risk. It is not saved.
    competing
        Where another event competes, its ``kaplan_meier`` and ``clinical_cox``.
    """

    scores: dict[str, RiskScore]
    cutoffs: np.ndarray
    signature: Signature | None = None
    spreads: dict[str, float] = field(default_factory=dict)
    competing: dict[str, RiskScore] = field(default_factory=dict)

    @property
    def longest(self) -> float:
        """The day to which the training follow-up reaches."""
        return float(self.scores[DEFAULT].hazard.times[-1])

    def inputs(self, matched: Matched) -> dict[str, np.ndarray]:
        """Return the inputs of all the scores."""
        own = (
            {SIGNATURE: self.signature.predict(matched.cohort).fillna(0).to_numpy()[:, None]} if self.signature else {}
        )
        return matched.inputs | own

    def incidence(self, inputs: Mapping[str, np.ndarray], times: Sequence[float], model: str = DEFAULT) -> np.ndarray:
        """Return the probability of the event and that of a competing one, shape (2, patients, times)."""
        if not all(0 <= time <= self.longest for time in times):
            raise InputError(
                f"A horizon must lie between 0 and {self.longest // 1:g} days, the longest follow-up in training."
            )
        own, rival = self.scores[model], self.competing.get(model, self.competing.get(BASELINE))
        if rival is None:
            return np.multiply.outer([1, 0], 1 - own.survival(own.risk(inputs), times))
        knots = np.unique(np.r_[own.hazard.times, rival.hazard.times, times])  # Both hazards are steady between them.
        curves = [score.survival(score.risk(inputs), knots) for score in (own, rival)]
        return np.array([absolute_risk(*curves), absolute_risk(*curves[::-1])])[..., np.searchsorted(knots, times)]

    def to_state(self) -> State:
        """Return it as plain data."""
        scores = {kind: {name: asdict(one) for name, one in getattr(self, kind).items()} for kind in _KINDS_OF_SCORE}
        return {**scores, "cutoffs": self.cutoffs, "signature": self.signature and self.signature.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild it."""
        scores, competing = (
            {name: RiskScore(**one | {"hazard": Hazard(**one["hazard"])}) for name, one in state[kind].items()}
            for kind in _KINDS_OF_SCORE
        )
        signature = state["signature"] and Signature.from_state(state["signature"])
        return cls(scores, state["cutoffs"], signature, competing=competing)


def from_format_1(state: State) -> State:
    """Return a state of format 1 in today's layout, with its hashes under ``marks``. It predicts as it did."""
    layers, endpoints = state["features"]["layers"], {}
    sizes = {name: len(state["features"]["encoders"][name]["mean"]) for name in ("clinical", "drivers")}
    for endpoint, fits in state["fits"].items():
        times, survival = state["curves"][endpoint]["times"], state["curves"][endpoint]["survival"]
        scores = {NO_PREDICTORS: RiskScore({}, 0.0, Hazard.of_steps(times, -np.log(survival.clip(1e-12)), times[-1]))}
        for name in (BASELINE, DEFAULT):
            coef, centre = fits[name]["coef"], fits[name]["centre"]
            weights, rest = {"clinical": coef[: sizes["clinical"]]}, coef[sizes["clinical"] :]
            for layer, own in layers.items() if name == DEFAULT else ():
                weights[layer] = own["loadings"] @ rest[: own["loadings"].shape[1]]
                rest = rest[own["loadings"].shape[1] :]
            weights |= {DRIVERS: rest} if len(rest) else {}
            hazard = Hazard.of_steps(fits[name]["times"], fits[name]["cumulative_hazard"], times[-1])
            scores[name] = RiskScore(weights, -float(centre @ coef), hazard)
        if omics := {part: own for part, own in weights.items() if part != "clinical"}:
            scores[OMICS] = RiskScore(omics, 0.0, hazard)
        endpoints[endpoint] = EndpointModel(scores, np.zeros(2)).to_state()
    probed = {name: own["normalizer"]["features"][:_PROBED_FEATURES] for name, own in layers.items()}
    return state | {
        "endpoints": endpoints,
        "marks": [{"salt": state["salt"], "digests": state["fingerprints"], "features": probed}],
    }


def blurred(state: Any, patients: int) -> Any:
    """Return a model's state that came from format 1 without its exact days and values."""
    if not isinstance(state, dict):
        return state
    if state.keys() == {"times", "values"}:
        return asdict(Hazard(**state).coarse())
    return {
        name: _blurred_array(name, part, patients) if isinstance(part, np.ndarray) else blurred(part, patients)
        for name, part in state.items()
    } | ({"ranges": _round_ranges(state["ranges"])} if {"ranges", "basis"} <= state.keys() else {})


def _blurred_array(name: str, values: np.ndarray, patients: int) -> np.ndarray:
    if name == "threshold":  # Downwards, since XGBoost's lie just below a value that must go right.
        return np.floor(values * _STEPS_IN_SD) / _STEPS_IN_SD
    return smooth_knots(values, patients) if name == "knots" else round_knees(values) if name == "knees" else values


def _round_ranges(ranges: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    logger.warning("Each feature's rounded range still tells who cannot have been in training. Retrain to lose that.")
    steps = {name: np.exp2(np.ceil(np.log2((ends[1] - ends[0]) / 16))) for name, ends in ranges.items()}
    return {name: np.round(ends / steps[name]) * steps[name] for name, ends in ranges.items()}
