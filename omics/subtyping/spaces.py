"""The latent space of each preset: from a cohort to features, programs and encoders. Outcomes play no part."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.subtyping import autoencoder, paper_network
from omics.subtyping.artefacts import nuisance_factors, purity, set_aside
from omics.subtyping.components import LEADING_LAYER, Inputs
from omics.subtyping.features import MIN_PATIENTS, JointFeatures, Scores
from omics.subtyping.kmeans import KMeans, NoSplitError, Split, best_split, split
from omics.subtyping.paper_features import PaperFeatures
from omics.subtyping.programs import find_programs


class Settings(Protocol):
    """The settings of a `Subtyper` that shape its latent space."""

    n_subtypes: int | None
    n_members: int
    method: Literal["autoencoder", "pca"]
    programs: Sequence[int] | None
    guided: bool
    batch: str | None
    keep_nuisance: bool
    max_features: int
    kmeans: KMeans | None
    finds_programs: ClassVar[bool]


@dataclass(frozen=True)
class Space:
    """A fitted latent space. Most of its fields become the `Subtyper`'s attributes of the same names.

    Attributes
    ----------
    inputs
        Of the patients who shaped it.
    programs
        The weights of `find_programs`.
    start
        A first split that no seed changes, where the encoders depend on one.
    """

    features: JointFeatures | PaperFeatures
    inputs: Inputs
    encoders: autoencoder.Encoders
    k: int
    programs: np.ndarray | None = None
    has_signal: bool | None = None
    set_aside: list[str] = field(default_factory=list)
    silhouettes: dict[int, float] = field(default_factory=dict)
    start: Split | None = None


def paper_space(cohort: Cohort, settings: Settings, rng: np.random.Generator) -> Space:
    """Fit the paper's filters and network."""
    features, inputs = PaperFeatures.fit_transform(cohort)
    k = settings.n_subtypes or 2
    if k > len(inputs.patients) // 3:
        raise InputError(f"{len(inputs.patients)} patients are too few for {k} subtypes.")
    if settings.method == "pca":
        encoders = autoencoder.principal_components(inputs.values, paper_network.LATENT)
    else:
        encoders = paper_network.train_paper_network(inputs.values, rng)
    return Space(features, inputs, encoders, k)


def default_space(cohort: Cohort, settings: Settings, rng: np.random.Generator) -> Space:
    """Find components and programs, set nuisances aside, and train on what is left."""
    features, layers, inputs, programs = learn_programs(cohort, settings)
    k, always = settings.n_subtypes or 2, _purity_if_asked(cohort, settings.batch)
    if settings.programs:
        _check_programs(settings.programs, programs.shape[1], cohort)
        return Space(features, inputs, autoencoder.linear(programs), k, programs, has_signal=True)
    normalised = [name for name, one in features.normalizers.items() if one.reference_.empty]
    factors = nuisance_factors(cohort, normalised=normalised)
    factors = factors.filter(always) if settings.keep_nuisance else factors
    kept, names = set_aside(pd.DataFrame(inputs.values, inputs.patients), factors, always)
    whole = inputs.values @ kept
    has_signal = _has_signal(whole, features.components.n_signals - round(len(kept) - np.trace(kept)))
    if settings.guided:
        return Space(features, inputs, autoencoder.linear(kept), k, programs, has_signal, names)
    masked = whole if settings.method == "pca" else _masked(features, layers, inputs) @ kept
    points = (whole + masked) / 2  # Near what the autoencoders will learn.
    if settings.n_subtypes is None and has_signal:
        start, widths = best_split(points, settings.kmeans)
    else:
        start, widths = split(points, settings.n_subtypes or 1, settings.kmeans), {}
    if settings.method == "pca":
        encoders = autoencoder.principal_components(whole[start.core], autoencoder.LATENT)
    else:
        encoders = autoencoder.train_ensemble(whole[start.core], masked[start.core], settings.n_members, rng)
    return Space(features, inputs, encoders.after(kept), len(start.centres), programs, has_signal, names, widths, start)


def learn_programs(cohort: Cohort, settings: Settings) -> tuple[JointFeatures, Scores, Inputs, np.ndarray]:
    """Return features, their scores, components and the programs' weights. Neither k nor a seed changes them."""
    batch = None if _purity_if_asked(cohort, settings.batch) else settings.batch
    features, layers = JointFeatures.fit_scores(cohort, settings.max_features, batch)
    inputs = features.components.transform(layers)
    count = features.components.n_signals if settings.finds_programs or settings.programs else 0
    return features, layers, inputs, find_programs(layers, inputs, count)


def _has_signal(points: np.ndarray, directions: int) -> bool:
    """Tell whether any of the directions above noise is more than a few outliers."""
    with suppress(NoSplitError):
        return directions > 1 or (directions == 1 and bool(split(points, 2).core.all()))
    return False


def _masked(features: JointFeatures, layers: Scores, inputs: Inputs) -> np.ndarray:
    """Return the components that expression alone gives each patient who has it."""
    values = inputs.values.copy()
    if features.components.signals.get(LEADING_LAYER):
        alone = features.components.transform({LEADING_LAYER: layers[LEADING_LAYER]})
        values[inputs.patients.get_indexer(alone.patients)] = alone.values
    return values


def _purity_if_asked(cohort: Cohort, batch: str | None) -> list[str]:
    if batch is None or batch.casefold() != "purity":
        return []
    if (known := purity(cohort)).count() < MIN_PATIENTS or known.nunique() < 2:
        raise InputError(
            f"Removing purity needs {MIN_PATIENTS} patients whose purity is known and varies. "
            f"Add a purity table to {cohort.name}."
        )
    return ["purity"]


def _check_programs(chosen: Sequence[int], count: int, cohort: Cohort) -> None:
    if wrong := [
        number for number in np.ravel(chosen).tolist() if not (isinstance(number, int) and 1 <= number <= count)
    ]:
        found = f"Its programs are numbered 1 to {count}" if count else "Its layers hold only noise, so it has none"
        raise InputError(f"{cohort.name} has no program {wrong[0]!r}. {found}.")
