"""The settings of a prognosis run, and the engines and estimators that they choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from omics.core.cohort import Cohort
from omics.core.presets import check_preset
from omics.errors import InputError
from omics.stats import BUILTIN, Engine
from omics.subtyping import Subtyper
from omics.subtyping.features import with_layers
from omics.survival.cohorts import Cohorts, as_cohorts, by_site
from omics.survival.model import PrognosisModel
from pipelines.engines import check_engine

_LIMITS = {"folds": (2, 20), "repeats": (1, 200), "resamples": (1, 1000)}


class ModelOptions(TypedDict, total=False):
    """The keywords of `train`: the fields of `RunSettings` that define a model."""

    endpoints: Sequence[str] | None
    covariates: Sequence[str] | None
    layers: Sequence[str] | None
    k: int | None
    preset: str
    guided: bool
    batch: str | None
    site: str | None
    seed: int
    cores: int | None


class RunOptions(ModelOptions, total=False):
    """The keywords of `run`."""

    folds: int
    repeats: int
    resamples: int | None
    horizon: float | None
    gene_sets: str | Path | None
    compare: str | Path | None
    signatures: str | Path | None
    scores: Sequence[str] | None
    known: Sequence[str] | None
    engine: str
    cross_check: bool


@dataclass(frozen=True)
class RunSettings:
    """The settings of `run`. Each is the command's option of the same name."""

    endpoints: Sequence[str] | None = None
    covariates: Sequence[str] | None = None
    layers: Sequence[str] | None = None
    k: int | None = None
    preset: str = "default"
    guided: bool = False
    batch: str | None = None
    site: str | None = None
    folds: int = 5
    repeats: int = 5
    resamples: int | None = None
    horizon: float | None = None
    gene_sets: str | Path | None = None
    compare: str | Path | None = None
    signatures: str | Path | None = None
    scores: Sequence[str] | None = None
    known: Sequence[str] | None = None
    engine: str = "builtin"
    cross_check: bool = False
    seed: int = 0
    cores: int | None = None

    def __post_init__(self) -> None:
        check_preset(self.preset)
        check_engine(self.engine, ("r",))
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high:,}, not {value}.")

    def narrowed(self, cohorts: Cohorts) -> list[Cohort]:
        """Return the cohorts, or their sites, with the chosen layers. Each of those must be in some cohort."""
        listed = with_layers(as_cohorts(cohorts), self.layers)
        return by_site(listed, self.site) if self.site else listed

    @property
    def statistics(self) -> Engine:
        """What computes survival statistics."""
        if self.engine == "builtin":
            return BUILTIN
        from wrappers.r.survival import REngine

        return REngine()

    def model(self) -> PrognosisModel:
        """Return the unfitted model that these settings describe."""
        subtyper = Subtyper(self.k, preset=self.preset, guided=self.guided, batch=self.batch, random_state=self.seed)
        if self.endpoints:
            subtyper.endpoint = self.endpoints[0].partition("=")[0].strip()
        if self.engine == "r":
            from wrappers.r.cluster import kmeans

            subtyper.kmeans = kmeans
        return PrognosisModel(
            self.endpoints, self.covariates, subtyper=subtyper, preset=self.preset, random_state=self.seed
        )
