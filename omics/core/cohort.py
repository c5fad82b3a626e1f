"""The Cohort: omics layers, a clinical table and survival endpoints, matched by patient identifier."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from omics.core.columns import column_key
from omics.core.display import as_html
from omics.errors import InputError

if TYPE_CHECKING:
    from mudata import MuData

Scale = Literal["counts", "linear", "log", "zscore", "beta", "mvalue", "other"]
GENOMIC = ("mutations", "purity", "segments")
LISTS = ("samples", "exclusions", "conflicts")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Everything known about a set of patients. Patients are in rows and time is in days.

    Attributes
    ----------
    clinical
        One row for every patient of the cohort, indexed by identifier.
    layers
        For each omics layer, a float32 table of patients by features, as it was measured. A patient who lacks
        the layer has no row; a missing value is NaN.
    scales
        The scale of each layer's values; "other" for features of mixed kinds, which are used as they are.
    endpoints
        For each endpoint, ``time`` (days) and ``event`` (bool) of the patients for whom it is known; and, where
        there are any, ``competing`` events (bool) and the days of delayed ``entry``.
    mutations, purity, segments
        Long tables with a ``patient`` column, where the cohort has them.
    normals
        Normal-tissue samples of each layer, samples by features.
    samples
        The sample that stands for each patient in each layer: ``patient``, ``layer``, ``sample``.
    exclusions
        What was left out: ``patient``, ``reason`` and ``scope`` ("cohort", or the layer or endpoint concerned).
    notes
        What was assumed while reading, in sentences that name no patient.
    conflicts
        Outcome records that contradict each other, and how each was settled: ``patient``, ``endpoint``, ``detail``.
    noncoding_genes
        The mRNA features that the source says are not protein-coding. GDC's STAR files do.
    reading
        How the patients, endpoints and layers were read, in a line each.

    Examples
    --------
    >>> outcome = pd.DataFrame({"time": [300.0, 1200.0], "event": [True, False]}, ["P1", "P2"])
    >>> cohort = Cohort(pd.DataFrame({"age": [71, 58]}, ["P1", "P2"]), endpoints={"OS": outcome})
    >>> cohort.subset(["P2"]).outcome("OS")["time"].tolist()
    [1200.0]
    """

    clinical: pd.DataFrame
    layers: dict[str, pd.DataFrame] = field(default_factory=dict)
    scales: dict[str, Scale] = field(default_factory=dict)
    endpoints: dict[str, pd.DataFrame] = field(default_factory=dict)
    mutations: pd.DataFrame | None = None
    purity: pd.DataFrame | None = None
    segments: pd.DataFrame | None = None
    normals: dict[str, pd.DataFrame] = field(default_factory=dict)
    samples: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["patient", "layer", "sample"]))
    exclusions: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["patient", "reason", "scope"]))
    notes: tuple[str, ...] = ()
    name: str = "cohort"
    simulated: bool = False
    conflicts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["patient", "endpoint", "detail"]))
    noncoding_genes: frozenset[str] = frozenset()
    reading: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        tables = {"clinical table": self.clinical} | {f"layer '{name}'": layer for name, layer in self.layers.items()}
        for name, outcome in self.endpoints.items():
            tables[f"endpoint '{name}'"] = outcome
            time, event = (np.asarray(outcome.get(column, np.nan)) for column in ("time", "event"))
            if len(outcome) and (
                event.dtype != bool or time.dtype.kind not in "fiu" or not np.all((time >= 0) & (time < np.inf))
            ):
                raise InputError(f"The endpoint '{name}' needs 'time' (days from 0) and 'event' (bool), without gaps.")
        for what, table in tables.items():
            if not table.index.is_unique:
                raise InputError(f"The {what} has two rows for '{table.index[table.index.duplicated()][0]}'.")
            if table is not self.clinical and len(strangers := table.index[self.patients.get_indexer(table.index) < 0]):
                raise InputError(f"The {what} has a row '{strangers[0]}', which is no patient of the clinical table.")
        if unscaled := [name for name in self.layers if self.scales.get(name) not in get_args(Scale)]:
            raise InputError(f"The layer '{unscaled[0]}' needs one of these scales: {', '.join(get_args(Scale))}.")

    @property
    def patients(self) -> pd.Index:
        """Identifiers of all patients."""
        return self.clinical.index

    @property
    def left_out(self) -> pd.DataFrame:
        """The exclusions from the whole cohort, and not only from one layer or endpoint."""
        return self.exclusions[self.exclusions["scope"] == "cohort"]

    def __len__(self) -> int:
        return len(self.clinical)

    @property
    def shape(self) -> tuple[int]:
        """The number of patients. With it and indexing by position, scikit-learn can split a cohort."""
        return (len(self),)

    def __getitem__(self, rows: Any) -> "Cohort":
        return self.subset(self.patients[rows[0] if isinstance(rows, tuple) else rows])

    def __repr__(self) -> str:
        return f"Cohort({self.name!r}, {len(self)} patients, layers={[*self.layers]}, endpoints={[*self.endpoints]})"

    def _repr_html_(self) -> str:
        """Show a notebook what the cohort holds, and no patient's data."""
        layers = {name: "{:,} patients × {:,} features".format(*one.shape) for name, one in self.layers.items()}
        parts = {f"Layer {name}": f"{size}, {self.scales[name]}" for name, size in layers.items()}
        for name, outcome in self.endpoints.items():
            parts[f"Endpoint {name}"] = f"{outcome['event'].sum():,} events in {len(outcome):,} patients"
        parts |= {name.title(): f"{len(rows):,} rows" for name in GENOMIC if (rows := getattr(self, name)) is not None}
        parts |= {"Clinical columns": ", ".join(map(str, self.clinical)), "Exclusions": f"{len(self.exclusions):,}"}
        return as_html(f"{self.name}: {len(self):,} {'simulated ' * self.simulated}patients", parts)

    def outcome(self, endpoint: str) -> pd.DataFrame:
        """Return ``time`` and ``event`` for an endpoint, named in any letter case."""
        return self.endpoints[self.endpoint_name(endpoint)]

    def endpoint_name(self, endpoint: str) -> str:
        """Return the cohort's own spelling of an endpoint."""
        for name in self.endpoints:
            if name.casefold() == endpoint.casefold():
                return name
        raise InputError(
            f"{self.name} has no endpoint '{endpoint}'. It has: {', '.join(self.endpoints) or 'none'}. Give the "
            f"clinical table the columns {endpoint} (1 for an event, 0 if censored) and {endpoint}.time (days), or "
            f"{endpoint}_STATUS and {endpoint}_MONTHS, or diagnosis_date, death_date and last_contact_date; or name "
            "its own under 'endpoints' in cohort.yaml."
        )

    def subset(self, patients: Iterable[str]) -> "Cohort":
        """Return the cohort of these patients, in this order."""
        kept = pd.Index(self._named(patients), name=self.patients.name or "patient")

        def rows(table: pd.DataFrame) -> pd.DataFrame:
            return table.loc[kept[kept.isin(table.index)]]

        def records(table: pd.DataFrame | None) -> pd.DataFrame | None:
            return None if table is None else table[table["patient"].isin(kept)]

        return replace(
            self,
            clinical=self.clinical.loc[kept],
            layers={name: rows(layer) for name, layer in self.layers.items()},
            endpoints={name: rows(outcome) for name, outcome in self.endpoints.items()},
            mutations=records(self.mutations),
            purity=records(self.purity),
            segments=records(self.segments),
            samples=records(self.samples),
            conflicts=records(self.conflicts),
        )

    def exclude(self, patients: Iterable[str], reason: str) -> "Cohort":
        """Return the cohort without these patients, who are added to its exclusions."""
        gone = self.patients.isin(self._named(patients))
        return self.subset(self.patients[~gone]).listing(self.patients[gone], reason, "cohort")

    def _named(self, patients: Iterable[str]) -> list[str]:
        """Return the identifiers of one patient, of several, or of those whom a Series marks as true."""
        if isinstance(patients, pd.Series) and patients.dtype.kind == "b":
            return list(patients.index[patients])
        return [patients] if isinstance(patients, str) else list(patients)

    def listing(self, patients: Iterable[str], reason: str | Sequence[str], scope: str) -> "Cohort":
        """Return the cohort with these patients added to its exclusions, for one reason or for one each."""
        listed = pd.DataFrame({"patient": list(patients), "reason": reason, "scope": scope}, dtype=object)
        return replace(self, exclusions=pd.concat([self.exclusions, listed], ignore_index=True))

    def with_outcomes(self) -> pd.DataFrame:
        """Return the clinical table with each endpoint in a pair of columns such as ``OS`` and ``OS.time``."""
        outcomes = {}
        for name, outcome in self.endpoints.items():
            outcomes[name] = outcome["event"].astype("Int8").reindex(self.patients)
            outcomes[f"{name}.time"] = outcome["time"].reindex(self.patients)
            for column, kind in {"competing": "Int8", "entry": "float"}.items():
                if column in outcome:
                    outcomes[f"{name}.{column}"] = outcome[column].astype(kind).reindex(self.patients)
        replaced = {"patient", *map(column_key, outcomes)}
        kept = [column for column in self.clinical if column_key(column) not in replaced]
        table = self.clinical[kept].assign(**outcomes).rename_axis("patient")
        table.attrs = {"units": {f"{name}.time": "days" for name in self.endpoints}}
        return table

    def to_mudata(self) -> "MuData":
        """Return the cohort as MuData: a modality for each layer, clinical data and outcomes in ``obs``."""
        from omics.core.container import as_mudata

        about = {name: getattr(self, name) for name in ("name", "simulated", "notes", "scales")}
        about |= {"noncoding_genes": sorted(self.noncoding_genes), "endpoints": [*self.endpoints]}
        tables = {name: table for name in GENOMIC + LISTS if (table := getattr(self, name)) is not None and len(table)}
        return as_mudata(self.with_outcomes(), self.layers, self.normals, tables, about)
