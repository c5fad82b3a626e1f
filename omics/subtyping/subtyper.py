"""The Subtyper: layers to latent vectors to subtypes, as a scikit-learn estimator."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from omics.core.cohort import Cohort
from omics.core.presets import check_preset
from omics.core.storage import State
from omics.errors import InputError
from omics.subtyping import autoencoder, paper_network
from omics.subtyping.components import Inputs
from omics.subtyping.consensus import Consensus
from omics.subtyping.features import MIN_PATIENTS, JointFeatures, chosen_layers
from omics.subtyping.guidance import MIN_EVENTS, check_events, guided_split, worst_first
from omics.subtyping.kmeans import KMeans, Split, group_means, plain_split, silhouettes, smallest_allowed, split
from omics.subtyping.paper_features import PaperFeatures
from omics.subtyping.tables import Layers, as_cohort

_thread_pools = cache(ThreadpoolController)
_LIMITS = {"n_subtypes": (2, 20), "n_members": (1, 500), "max_features": (1, 10**7)}


class Subtyper(TransformerMixin, BaseEstimator):
    """Finds molecular subtypes in a cohort's omics layers, and assigns new patients to them.

    Subtypes are numbered from 1, which has the worst prognosis, or is the largest if no outcome is known. Results
    cover the patients who have at least one usable layer. Whether the subtypes can be trusted is a separate
    question, which `omics.subtyping.measure_stability` answers.

    Parameters
    ----------
    n_subtypes
        By default the number is chosen from the data, from 2 to 6; it is 1 if the layers hold only noise.
        The paper's preset and the guided mode default to 2.
    preset
        "default" is a consensus of autoencoders. "paper" is the paper's filters, network and K-means.
    n_members
        The number of autoencoders in the default consensus.
    method
        "pca" puts principal components in the place of the autoencoders, as a baseline.
    layers
        The layers to use; by default all.
    guided
        Cluster only the latent features that a Cox model links to the endpoint. The training patients' survival
        then differs by construction: judge it with `omics.subtyping.out_of_fold`.
    endpoint
        The outcome that numbers the subtypes and guides them. By default OS, or else the cohort's first.
    batch
        Remove batch means first: a clinical column, or "site" or "plate" of TCGA barcodes. "purity" removes the
        direction along which each layer changes with tumour purity. Default preset only.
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
    labels_, confidence_, latent_
        The training patients' subtypes, confidence and latent vectors. They are not saved.
    outliers_
        Training patients who were assigned but shaped nothing, since a subtype would have isolated them. Not saved.
    silhouettes_
        The mean silhouette width of each number of subtypes, if that was chosen from the data.
    endpoint_
        The endpoint that numbered the subtypes, if any.
    """

    features_: JointFeatures | PaperFeatures
    consensus_: Consensus

    def __init__(
        self,
        n_subtypes: int | None = None,
        *,
        preset: str = "default",
        n_members: int = 20,
        method: Literal["autoencoder", "pca"] = "autoencoder",
        layers: Sequence[str] | None = None,
        guided: bool = False,
        endpoint: str | None = None,
        batch: str | None = None,
        max_features: int = 5000,
        kmeans: KMeans | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_subtypes = n_subtypes
        self.preset = preset
        self.n_members = n_members
        self.method = method
        self.layers = layers
        self.guided = guided
        self.endpoint = endpoint
        self.batch = batch
        self.max_features = max_features
        self.kmeans = kmeans
        self.random_state = random_state

    def fit(self, cohort: Layers, y: object = None) -> Self:
        """Learn the subtypes of a Cohort, of a table of patients by features, or of such tables by layer."""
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

    def outcome(self, cohort: Cohort, patients: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Return these patients' times (NaN if unknown) and events, for the endpoint that numbers the subtypes."""
        if self.endpoint_ is None:
            return np.full(len(patients), np.nan), np.zeros(len(patients), bool)
        known = cohort.outcome(self.endpoint_)
        return known["time"].reindex(patients).to_numpy(float), patients.isin(known.index[known["event"].astype(bool)])

    def to_state(self) -> State:
        """Return the fitted model as plain data, without any patient's identifier or row."""
        check_is_fitted(self)
        settings = self.get_params() | {"kmeans": None, "layers": None if self.layers is None else [*self.layers]}
        return {
            "settings": settings,
            "n_subtypes": self.n_subtypes_,
            "endpoint": self.endpoint_,
            "features": self.features_.to_state(),
            "encoders": dict(vars(self.encoders_)),
            "consensus": dict(vars(self.consensus_)),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted Subtyper. Using it does not load TensorFlow."""
        self = cls(**state["settings"])
        self.n_subtypes_, self.endpoint_ = state["n_subtypes"], state["endpoint"]
        self.features_ = (PaperFeatures if self.preset == "paper" else JointFeatures).from_state(state["features"])
        self.encoders_ = autoencoder.Encoders(**state["encoders"])
        self.consensus_ = Consensus(**state["consensus"])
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

    def _find_endpoint(self, cohort: Cohort) -> str | None:
        with_events = [name for name, outcome in cohort.endpoints.items() if outcome["event"].any()]
        endpoint = self.endpoint or ("OS" if "OS" in with_events else next(iter(with_events), None))
        endpoint = endpoint and cohort.endpoint_name(endpoint)
        return endpoint if endpoint in with_events else None

    def _fit(self, cohort: Cohort) -> Self:
        self.endpoint_ = self._find_endpoint(cohort)
        rng = np.random.default_rng(self.random_state)
        self.silhouettes_: dict[int, float] = {}
        self.outliers_ = cohort.patients[:0]
        inputs, start = self._fit_paper(cohort, rng) if self.preset == "paper" else self._fit_default(cohort, rng)
        self._fit_consensus(inputs, start, cohort, rng)
        if self.preset == "paper" or len(self.outliers_):
            inputs = self.features_.transform(cohort)
        labels, _ = self.consensus_.assign(self.encoders_, inputs)
        order = worst_first(labels, self.n_subtypes_, *self.outcome(cohort, inputs.patients))
        self.consensus_ = self.consensus_.renumbered(order)
        assigned = self._assign(inputs, cohort)
        self.labels_, self.confidence_ = assigned["subtype"], assigned["confidence"]
        self.latent_ = self._latent(inputs, cohort)
        return self

    def _fit_paper(self, cohort: Cohort, rng: np.random.Generator) -> tuple[Inputs, Split]:
        self.features_, inputs = PaperFeatures.fit_transform(cohort)
        self.n_subtypes_ = self.n_subtypes or 2
        if self.n_subtypes_ > len(inputs.patients) // 3:
            raise InputError(f"{len(inputs.patients)} patients are too few for {self.n_subtypes_} subtypes.")
        if self.method == "pca":
            self.encoders_ = autoencoder.principal_components(inputs.values, paper_network.LATENT)
        else:
            self.encoders_ = paper_network.train_paper_network(inputs.values, rng)
        return inputs, plain_split(self._codes(inputs)[0], self.n_subtypes_, self.kmeans)

    def _fit_default(self, cohort: Cohort, rng: np.random.Generator) -> tuple[Inputs, Split]:
        inputs, start = self._fit_components(cohort)
        if not start.core.all() and start.core.sum() >= MIN_PATIENTS:  # The outliers bent the components as well.
            self.outliers_ = inputs.patients[~start.core]
            inputs, start = self._fit_components(cohort.subset(inputs.patients[start.core]))
        self.outliers_ = self.outliers_.append(inputs.patients[~start.core])
        if self.method == "pca":
            self.encoders_ = autoencoder.principal_components(inputs.values[start.core], autoencoder.LATENT)
        else:
            self.encoders_ = autoencoder.train_ensemble(inputs.values[start.core], self.n_members, rng)
        return inputs, start

    def _fit_components(self, cohort: Cohort) -> tuple[Inputs, Split]:
        """Find the components, the number of subtypes and a first split. No seed changes any of them."""
        features, inputs = JointFeatures.fit_transform(cohort, self.max_features, self.batch)
        self.features_, self.n_subtypes_ = features, self.n_subtypes or 2
        if self.n_subtypes is None and not self.guided:
            self.silhouettes_ = silhouettes(inputs.values) if any(features.components.signals.values()) else {}
            self.n_subtypes_ = max(self.silhouettes_, key=self.silhouettes_.__getitem__, default=1)
        return inputs, split(inputs.values, self.n_subtypes_, self.kmeans)

    def _codes(self, inputs: Inputs) -> np.ndarray:
        codes = self.encoders_(inputs.values)
        autoencoder.check_not_collapsed(codes)
        return codes

    def _fit_consensus(self, inputs: Inputs, start: Split, cohort: Cohort, rng: np.random.Generator) -> None:
        codes, k = self._codes(inputs), self.n_subtypes_
        latent, used = codes.mean(0), np.arange(codes.shape[2])
        if self.guided:
            time, event = self.outcome(cohort, inputs.patients)
            check_events(event, MIN_EVENTS)
            used, start = guided_split(latent, k, time, event, self.kmeans)
        self.consensus_ = Consensus.fit(codes, used, start, rng)
        if self.guided or self.preset == "paper":
            self.consensus_ = replace(self.consensus_, centres=start.centres)
            return
        sizes = np.bincount(self.consensus_.assign(self.encoders_, inputs)[0], minlength=k)
        if sizes.min() < smallest_allowed(len(latent), k):  # The votes have drained a group that the split allowed.
            centres = group_means(latent[start.core], start.labels[start.core], k)
            self.consensus_ = replace(self.consensus_, centres=centres)

    def _assign(self, inputs: Inputs, cohort: Cohort) -> pd.DataFrame:
        labels, confidence = self.consensus_.assign(self.encoders_, inputs)
        return _in_order(pd.DataFrame({"subtype": labels + 1, "confidence": confidence}, inputs.patients), cohort)

    def _latent(self, inputs: Inputs, cohort: Cohort) -> pd.DataFrame:
        latent = pd.DataFrame(self.encoders_(inputs.values).mean(0), inputs.patients, self.get_feature_names_out())
        return _in_order(latent, cohort)


def _in_order(table: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    return table.loc[cohort.patients[cohort.patients.isin(table.index)]].rename_axis("patient")
