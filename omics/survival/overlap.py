"""Finds the same patient in two cohorts, also under another name and with rounded values."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from omics.clinical.covariates import baseline_covariates, covariate_table
from omics.core.cohort import Cohort
from omics.core.storage import State
from omics.preprocessing.depth import working_scale
from omics.preprocessing.layer import select_features

_CONSORTIUM_ID = re.compile(r"TCGA-\w\w-\w{4}|TARGET-\w\w-\w+|C3[LN]-\d+|DO\d{3,}|GSM\d{4,}")
_PROBES, _FEWEST_PROBES, _FEWEST_PATIENTS = 1500, 15, 10
_SHARED_PATTERNS = 10
# A correlation, and how many of its standard errors: to be the same patient, and to confirm a shared local name.
_SAME, _CONFIRMS = (0.8, 7.0), (0.35, 5.0)


@dataclass(frozen=True)
class Marks:
    """What recognises a cohort's patients. It is patient data.

    Attributes
    ----------
    traits
        Age in whole years, sex and each endpoint's day, by patient.
    probes
        For each layer, the values of some of its features.
    """

    traits: pd.DataFrame
    probes: dict[str, pd.DataFrame]

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """Mark a cohort's patients."""
        probes = {}
        for name, layer in _layers(cohort).items():
            spread = np.nan_to_num(working_scale(layer.to_numpy()[:50], cohort.scales[name]).std(axis=0))
            varied = np.flatnonzero(spread >= np.quantile(spread, 0.5 * (len(spread) > 2 * _PROBES)))
            probes[name] = _values(cohort, name, layer.columns[varied[:: -(-len(varied) // _PROBES)]].astype(str))
        return cls(_traits(cohort), probes)

    def find(self, cohort: Cohort) -> pd.Index:
        """Return the patients of a cohort who are among these.

        A consortium's identifier is enough, and so are a layer's values. A local identifier, such as P1, needs the
        same day of follow-up, or values that agree, or where no values can be compared the same age.
        """
        ours, theirs = self.traits.align(_traits(cohort), join="inner")
        days = ours.columns.difference(["age", "sex"])
        is_equal, differs = ours == theirs, (ours - theirs).abs() > 0
        is_other = differs.drop(columns=days).any(axis=1)
        is_same = (is_equal[days] & (ours[days] > 0)).any(axis=1) & ~is_other
        by_age = is_equal.get("age", False) & ~differs.any(axis=1)
        found = {*ours.index[is_same], *filter(_CONSORTIUM_ID.fullmatch, ours.index)}
        for name in self.probes.keys() & _layers(cohort).keys():
            known, new = self.probes[name], _values(cohort, name, self.probes[name].columns)
            named = known.index.get_indexer(new.index)
            for likeness, freedom in _likenesses(known.to_numpy(), new.to_numpy()):
                found.update(new.index[_passes(likeness.max(axis=1), freedom, _SAME)])
                found.update(new.index[(named >= 0) & _passes(likeness[range(len(new)), named], freedom, _CONFIRMS)])
                by_age &= ~ours.index.isin(new.index[named >= 0])
        return cohort.patients[cohort.patients.isin([*found, *ours.index[by_age]])]

    def to_state(self) -> State:
        """Return the marks as plain data."""
        return {"traits": _plain(self.traits), "probes": {name: _plain(table) for name, table in self.probes.items()}}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the marks."""
        return cls(pd.DataFrame(*state["traits"]), {name: pd.DataFrame(*one) for name, one in state["probes"].items()})


@dataclass(frozen=True)
class Hashes:
    """Format 1's marks: hashes of each identifier, a local one with age and sex, and of 32 values of each layer."""

    salt: str
    digests: np.ndarray
    features: Mapping[str, np.ndarray]

    def find(self, cohort: Cohort) -> pd.Index:
        """Return the patients of a cohort who are among these."""
        traits = _traits(cohort).filter(["age", "sex"]).to_numpy().tolist()
        messages = [
            (
                patient,
                repr(
                    [patient] if _CONSORTIUM_ID.fullmatch(patient) and patient[0] != "G" else [patient, *own]
                ).encode(),
            )
            for patient, own in zip(cohort.patients, traits, strict=True)
        ]
        for name in self.features.keys() & cohort.layers.keys():
            values = np.nan_to_num(select_features(cohort.layers[name], pd.Index(self.features[name])))
            messages += zip(cohort.layers[name].index, (row.astype("<f4").tobytes() for row in values), strict=True)
        key, digests = bytes.fromhex(self.salt), set(self.digests)
        found = [who for who, text in messages if hashlib.blake2b(text, key=key, digest_size=8).hexdigest() in digests]
        return cohort.patients[cohort.patients.isin(found)]

    def to_state(self) -> State:
        """Return the marks as plain data."""
        return dict(vars(self))


def _layers(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Return the layers that tell patients apart. Copy number is alike over long stretches, and in quiet genomes."""
    return {name: layer for name, layer in cohort.layers.items() if name != "cnv" and layer.size}


def _traits(cohort: Cohort) -> pd.DataFrame:
    covariates = [one for one in baseline_covariates(cohort.clinical) if one.kind in ("age", "sex")]
    days = {f"{name.upper()} day": outcome["time"].round() for name, outcome in cohort.endpoints.items()}
    return np.floor(covariate_table(cohort.clinical, covariates).assign(**days).astype(float)).rename(index=str)


def _values(cohort: Cohort, name: str, features: pd.Index) -> pd.DataFrame:
    layer = cohort.layers[name]
    return pd.DataFrame(working_scale(select_features(layer, features), cohort.scales[name]), layer.index, features)


def _plain(table: pd.DataFrame) -> list[np.ndarray]:
    return [table.to_numpy(np.float32), table.index.to_numpy(str), table.columns.to_numpy(str)]


def _likenesses(known: np.ndarray, new: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Correlate each new patient with each known one, in what is left after the patterns that patients share.

    The new values are taken on the known ones' scale and, if there are enough patients, on their own too.
    """
    usable = (np.isfinite(known).mean(axis=0) > 0.8) & np.isfinite(new).any(axis=0)
    known, new = pd.DataFrame(known[:, usable]), pd.DataFrame(new[:, usable])
    spread = known.std().to_numpy()
    if len(known) < _FEWEST_PATIENTS or (spread > 0).sum() < _FEWEST_PROBES:
        return []
    floor = np.median(spread[spread > 0]) / 2  # Without it, rounding would swamp the features that hardly vary.

    def standard(values: pd.DataFrame, by: pd.DataFrame, floor: float) -> np.ndarray:
        scores = ((values - by.mean()) / np.maximum(by.std(), floor)).to_numpy(np.float32)
        return np.nan_to_num(scores).clip(-3, 3)

    reference = standard(known, known, floor)
    count = min(_SHARED_PATTERNS, len(known) // 8, known.shape[1] // 8)
    patterns = np.linalg.qr(np.c_[np.ones(known.shape[1]), randomized_svd(reference, count, random_state=0)[2].T])[0]

    def own_part(scores: np.ndarray) -> np.ndarray:
        rest = scores - scores @ patterns @ patterns.T
        return (rest / np.linalg.norm(rest, axis=1, keepdims=True).clip(1e-6)).astype(np.float32)

    views = [standard(new, known, floor)]
    views += [standard(new, new, new.std().median() / 2 + 1e-9)] if len(new) >= _FEWEST_PATIENTS else []
    return [(own_part(view) @ own_part(reference).T, int((spread > 0).sum()) - count - 4) for view in views]


def _passes(correlation: np.ndarray, freedom: int, limits: tuple[float, float]) -> np.ndarray:
    return correlation > max(limits[0], np.tanh(limits[1] / np.sqrt(freedom)))
