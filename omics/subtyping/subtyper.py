"""The Subtyper: layers to latent vectors to subtypes, as a scikit-learn estimator."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from omics.core.cohort import Cohort
from omics.core.presets import check_preset
from omics.core.storage import State
from omics.errors import InputError
from omics.stats.inputs import Outcome
from omics.subtyping.autoencoder import Encoders, check_not_collapsed
from omics.subtyping.components import Inputs
from omics.subtyping.consensus import Consensus
from omics.subtyping.features import JointFeatures, chosen_layers
from omics.subtyping.guidance import MIN_EVENTS, check_events, guided_split, patient_outcomes, worst_first
from omics.subtyping.kmeans import KMeans, Split, group_means, nearest, plain_split, split
from omics.subtyping.paper_features import PaperFeatures
from omics.subtyping.spaces import Space, default_space, paper_space
from omics.subtyping.tables import Layers, as_cohort

_thread_pools = cache(ThreadpoolController)
_LIMITS = {"n_subtypes": (2, 20), "n_members": (1, 500), "max_features": (1, 10**7)}


class Subtyper(TransformerMixin, BaseEstimator):
    """Finds programs and molecular subtypes in omics layers, and places new patients on them.

    Subtypes are numbered from 1, which has the worst prognosis, or is the largest if no outcome is known. Results
    cover the patients who have at least one usable layer. Whether the subtypes can be trusted is a separate
    question, which `omics.subtyping.measure_stability` answers.

    Parameters
    ----------
    n_subtypes
        By default the number is chosen from the data, from 2 to 6; it is 1 if the layers hold only noise.
        The paper's preset, the guided mode and chosen programs default to 2.
    preset
        "default" is a consensus of masked autoencoders. "paper" is the paper's filters, network and K-means.
    n_members
        The number of autoencoders in the default consensus.
    method
        "pca" puts principal components in the place of the autoencoders, as a baseline.
    layers
        The layers to use; by default all.
    programs
        Split along these programs, numbered from 1, whatever they follow.
    guided
        Split along the direction that a Cox model links to the endpoint. The training patients' survival
        then differs by construction: judge it with `omics.subtyping.out_of_fold`.
    endpoint
        The outcome that numbers the subtypes and guides them. By default OS, or else the cohort's first.
    batch
        Remove batch means first: a clinical column, or "site" or "plate" of TCGA barcodes. "purity" sets aside
        what follows tumour purity, however weakly. Default preset only.
    keep_nuisance
        Let what follows purity, depth, site, plate, sex or a missing layer define subtypes too.
    max_features
        How many of each layer's most variable features the default preset uses.
    kmeans
        Another engine's ``kmeans(points, k, seed=seed)``, which returns labels from 0. It is not saved.
    random_state
        The same seed gives the same result.

    Attributes
    ----------
    n_subtypes_
        The number of subtypes.
    labels_, confidence_, latent_, program_scores_
        The training patients' subtypes, confidence, latent vectors and programs. They are not saved.
    set_aside_, has_signal_
        The nuisances whose directions cannot define subtypes, and whether more than noise is left. Not saved.
    outliers_
        Training patients who shaped no subtype, since a subtype would have isolated them. Not saved.
    silhouettes_
        The mean silhouette width of each number of subtypes, if that was chosen from the data.
    endpoint_
        The endpoint that numbered the subtypes, if any.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> Subtyper(method="pca").fit(simulate_cohort()).n_subtypes_
    2
    """

    features_: JointFeatures | PaperFeatures
    consensus_: Consensus
    finds_programs: ClassVar[bool] = True

    def __init__(
        self,
        n_subtypes: int | None = None,
        *,
        preset: str = "default",
        n_members: int = 6,
        method: Literal["autoencoder", "pca"] = "autoencoder",
        layers: Sequence[str] | None = None,
        programs: Sequence[int] | None = None,
        guided: bool = False,
        endpoint: str | None = None,
        batch: str | None = None,
        keep_nuisance: bool = False,
        max_features: int = 5000,
        kmeans: KMeans | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_subtypes = n_subtypes
        self.preset = preset
        self.n_members = n_members
        self.method = method
        self.layers = layers
        self.programs = programs
        self.guided = guided
        self.endpoint = endpoint
        self.batch = batch
        self.keep_nuisance = keep_nuisance
        self.max_features = max_features
        self.kmeans = kmeans
        self.random_state = random_state

    def fit(self, cohort: Layers, y: object = None) -> Self:
        """Learn the subtypes of a Cohort or several, of a table of patients by features, or of tables by layer."""
        self._check_settings()
        cohort = as_cohort(cohort)
        # The matrices are small: more threads are slower, and change the last digits of the result.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._fit(replace(cohort, layers=chosen_layers(cohort, self.layers)))

    def fit_predict(self, cohort: Layers, y: object = None) -> pd.Series:
        """Learn the subtypes, and return each patient's."""
        return self.fit(cohort).labels_.copy()

    def transform(self, cohort: Layers) -> pd.DataFrame:
        """Return each patient's latent vector: the mean of the members' codes."""
        cohort = self._new_cohort(cohort)
        return self._latent(self.features_.transform(cohort), cohort)

    def program_scores(self, cohort: Layers) -> pd.DataFrame:
        """Return each patient's score on each program, in training SDs. Noise and the paper's preset have none."""
        cohort = self._new_cohort(cohort)
        return self._programs(self.features_.transform(cohort), cohort)

    def predict(self, cohort: Layers) -> pd.Series:
        """Return each patient's subtype, which does not depend on the other patients."""
        return self.assign(cohort)["subtype"]

    def assign(self, cohort: Layers) -> pd.DataFrame:
        """Return each patient's ``subtype``, and as ``confidence`` the share of the consensus that agrees."""
        cohort = self._new_cohort(cohort)
        return self._assign(self.features_.transform(cohort), cohort)

    def adapted(self, cohort: Layers) -> Self:
        """Return a copy that scales features within another cohort, for one from another platform."""
        cohort, other = self._new_cohort(cohort), copy.copy(self)
        other.features_ = self.features_.adapted(cohort)
        return other

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return the names of the latent features."""
        check_is_fitted(self)
        return np.array([f"latent_{n + 1}" for n in range(self.encoders_.kernels[-1].shape[-1])], dtype=object)

    def to_state(self) -> State:
        """Return the fitted model as plain data, without any patient's identifier or row."""
        check_is_fitted(self)
        settings = self.get_params() | {"kmeans": None}
        settings |= {name: np.ravel(settings[name]).tolist() for name in ("layers", "programs") if settings[name]}
        return {
            "settings": settings,
            "n_subtypes": self.n_subtypes_,
            "endpoint": self.endpoint_,
            "features": self.features_.to_state(),
            "programs": self.programs_,
            "encoders": dict(vars(self.encoders_)),
            "consensus": dict(vars(self.consensus_)),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted Subtyper. Using it does not load TensorFlow."""
        self = cls(**state["settings"])
        self.n_subtypes_, self.endpoint_ = state["n_subtypes"], state["endpoint"]
        self.features_ = (PaperFeatures if self.preset == "paper" else JointFeatures).from_state(state["features"])
        self.encoders_ = Encoders(**state["encoders"])
        self.programs_, consensus = state.get("programs"), dict(state["consensus"])
        if "used" in consensus:  # Format 1 names the latent features by their positions.
            consensus["axes"] = np.eye(self.encoders_.kernels[-1].shape[-1])[:, consensus.pop("used")]
        self.consensus_ = Consensus(**consensus)
        return self

    def _new_cohort(self, data: Layers) -> Cohort:
        check_is_fitted(self)
        return as_cohort(data, self.features_.features)

    def _check_settings(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if (name, value) != ("n_subtypes", None) and not (
                isinstance(value, int | np.integer) and low <= value <= high
            ):
                raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
        check_preset(self.preset)
        if self.method not in ("autoencoder", "pca"):
            raise InputError(f"method must be 'autoencoder' or 'pca', not {self.method!r}.")
        if self.batch is not None and self.preset == "paper":
            raise InputError("The paper's preset has no batch correction. Use the default preset, or drop the batch.")
        if self.programs and (self.guided or self.preset == "paper"):
            raise InputError("`programs` goes with neither `guided` nor the paper's preset. Choose one of them.")

    def _find_endpoint(self, cohort: Cohort) -> str | None:
        with_events = [name for name, outcome in cohort.endpoints.items() if outcome["event"].any()]
        endpoint = self.endpoint or ("OS" if "OS" in with_events else next(iter(with_events), None))
        endpoint = endpoint and cohort.endpoint_name(endpoint)
        return endpoint if endpoint in with_events else None

    def _fit(self, cohort: Cohort) -> Self:
        self.endpoint_ = self._find_endpoint(cohort)
        rng = np.random.default_rng(self.random_state)
        space = (paper_space if self.preset == "paper" else default_space)(cohort, self, rng)
        self.features_, self.encoders_, self.programs_ = space.features, space.encoders, space.programs
        self.set_aside_, self.silhouettes_, self.has_signal_ = space.set_aside, space.silhouettes, space.has_signal
        axes, start = self._split(space, patient_outcomes(cohort, self.endpoint_, space.inputs.patients))
        self.consensus_ = Consensus.fit(space.encoders(space.inputs.values), axes, start, rng)
        self.outliers_, self.n_subtypes_ = space.inputs.patients[~start.core], space.k
        inputs = self.features_.transform(cohort) if self.preset == "paper" else space.inputs
        labels = nearest(self.encoders_(inputs.values).mean(0) @ axes, start.centres)
        order = worst_first(labels, space.k, patient_outcomes(cohort, self.endpoint_, inputs.patients))
        self.consensus_ = self.consensus_.renumbered(order)
        assigned = self._assign(inputs, cohort)
        self.labels_, self.confidence_ = assigned["subtype"], assigned["confidence"]
        self.latent_, self.program_scores_ = self._latent(inputs, cohort), self._programs(inputs, cohort)
        return self

    def _split(self, space: Space, outcome: Outcome) -> tuple[np.ndarray, Split]:
        """Return the axes of the latent space along which the patients are split, and the split."""
        codes, is_paper = space.encoders(space.inputs.values), self.preset == "paper"
        check_not_collapsed(codes)
        latent, axes = codes.mean(0), np.eye(codes.shape[2])
        if self.guided:
            check_events(outcome.event, MIN_EVENTS)
            return guided_split(latent, space.k, outcome, screen=is_paper, engine=self.kmeans)
        if (start := space.start) is not None:
            return axes, replace(start, centres=group_means(latent[start.core], start.labels[start.core], space.k))
        axes = axes[:, np.unique(self.programs) - 1] if self.programs else axes
        return axes, (plain_split if is_paper else split)(latent @ axes, space.k, self.kmeans)

    def _programs(self, inputs: Inputs, cohort: Cohort) -> pd.DataFrame:
        scores = None if self.programs_ is None else inputs.values @ self.programs_
        return _in_order(pd.DataFrame(scores, inputs.patients).rename(columns=lambda n: f"program_{n + 1}"), cohort)

    def _assign(self, inputs: Inputs, cohort: Cohort) -> pd.DataFrame:
        labels, confidence = self.consensus_.assign(self.encoders_, inputs)
        return _in_order(pd.DataFrame({"subtype": labels + 1, "confidence": confidence}, inputs.patients), cohort)

    def _latent(self, inputs: Inputs, cohort: Cohort) -> pd.DataFrame:
        latent = pd.DataFrame(self.encoders_(inputs.values).mean(0), inputs.patients, self.get_feature_names_out())
        return _in_order(latent, cohort)


class Splitter(Subtyper):
    """A Subtyper for refits of which only the subtypes are wanted. It spares the search for programs."""

    finds_programs = False

    @classmethod
    def like(cls, subtyper: Subtyper, **changes: Any) -> Self:
        """Return an unfitted one with the same settings, but for these."""
        return cls(**subtyper.get_params() | changes)


def _in_order(table: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    return table.loc[cohort.patients[cohort.patients.isin(table.index)]].rename_axis("patient")
