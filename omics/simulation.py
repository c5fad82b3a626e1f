"""A simulated cohort with known subtypes, for demonstrations and tests."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from omics.core.cohort import Cohort, Scale

_SCALES: dict[str, Scale] = {"mrna": "log", "mirna": "log", "methylation": "beta"}
_PREFIXES = {"mrna": "SIMGENE", "mirna": "sim-mir-", "methylation": "simcg"}
_PROGRAMS = 6


def simulate_cohort(
    patients: int = 120,
    *,
    features: Mapping[str, int] | None = None,
    subtypes: int = 2,
    separation: float = 1.0,
    hazard_ratio: float = 3.0,
    seed: int = 0,
) -> Cohort:
    """Simulate omics layers, clinical variables, OS and DFS.

    The clinical column ``true_subtype`` holds the planted subtype; subtype 1 has the worst prognosis.

    Parameters
    ----------
    patients, subtypes
        How many of each.
    features
        The number of features in each of ``mrna``, ``mirna`` and ``methylation``.
    separation
        The typical shift between subtypes, in noise standard deviations, of the fifth of features that differ.
    hazard_ratio
        Of the worst subtype against the best.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> list(simulate_cohort(50, features={"mrna": 100}).layers["mrna"].shape)
    [50, 100]
    """
    rng = np.random.default_rng(seed)
    index = pd.Index([f"SIM-{number:04d}" for number in range(1, patients + 1)], name="patient")
    subtype = rng.permutation(np.arange(patients) % subtypes)
    programs = rng.standard_normal((patients, _PROGRAMS), dtype=np.float32)
    layers = {}
    for name, width in (features or {"mrna": 600, "mirna": 150, "methylation": 900}).items():
        shifts = separation * rng.standard_normal((subtypes, width)) * (rng.random(width) < 0.2)
        values = rng.standard_normal((patients, width), dtype=np.float32)
        values += shifts.astype(np.float32)[subtype]
        values += programs @ rng.normal(0, 0.1, (_PROGRAMS, width)).astype(np.float32)
        level = rng.standard_normal(width, dtype=np.float32)
        values = expit(0.6 * values + 1.5 * level) if _SCALES[name] == "beta" else values + 1.5 * level + 9
        layers[name] = pd.DataFrame(values, index=index, columns=[f"{_PREFIXES[name]}{i}" for i in range(width)])

    age, stage = rng.normal(64, 10, patients).round(), rng.choice(4, patients, p=[0.25, 0.4, 0.25, 0.1])
    clinical = pd.DataFrame(
        {
            "age": age,
            "sex": rng.choice(["female", "male"], patients),
            "stage": np.array(["I", "II", "III", "IV"])[stage],
            "true_subtype": subtype + 1,
        },
        index=index,
    )
    risk = 0.02 * (age - 64) + 0.3 * (stage - 1) + np.log(hazard_ratio) * (0.5 - subtype / max(subtypes - 1, 1))
    death = rng.exponential(900 / np.exp(risk))
    relapse = np.minimum(death, rng.exponential(1200 / np.exp(risk)))
    follow_up = rng.uniform(300, 2600, patients)
    endpoints = {
        name: pd.DataFrame({"time": np.ceil(np.minimum(time, follow_up)), "event": time <= follow_up}, index=index)
        for name, time in (("OS", death), ("DFS", relapse))
    }
    scales = {name: _SCALES[name] for name in layers}
    return Cohort(clinical, layers, scales, endpoints, name="simulated cohort", simulated=True)
