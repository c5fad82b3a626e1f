"""Joins the parts that a source supplies into a Cohort, matching them by patient identifier."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from omics.clinical.endpoints import Declared
from omics.clinical.findings import Findings
from omics.clinical.patients import ClinicalTable, build_clinical, identify_rows, outcomes_of
from omics.clinical.samples import Registry, choose_samples, some
from omics.core.cohort import GENOMIC, Cohort, Scale
from omics.core.columns import column_key, find_column
from omics.errors import InputError
from omics.io.flagged import ON_REQUEST, named_patients
from omics.io.genes import Genes, restore_symbols
from omics.io.layers import LAYERS, Layer, build_layer
from omics.io.matrices import as_matrix
from omics.io.tables.reader import tidy_table
from omics.io.tables.stored import Readers

_PROJECT_COLUMNS = ("type", "project_id", "project_code", "cancer_type_acronym")


@dataclass
class Parts:
    """What a source holds, as it was read and before anything is matched.

    Attributes
    ----------
    clinical
        Tables of patients or samples. The first one's patients are in the cohort; later ones add columns.
    samples
        Tables that only say whose sample an identifier names, and of what kind.
    layers
        Matrices as `read_matrix` returns them.
    genomic
        The tables ``mutations``, ``purity`` and ``segments``, each with a ``sample`` column.
    sources
        The file of each layer or genomic table, for messages.
    other_names
        For samples that a portal names, other texts by which a matrix may label them.
    lacking
        Why a layer that the source leads one to expect is absent.
    excluded
        Patients that the source itself asks to leave out.
    accepted_filters
        The callers' filters that do not set a call aside.
    outcomes
        Whether endpoints are wanted.
    readers, files, unused
        The readers of further formats, the files that have been read, and those passed over, with their likely roles.
    """

    name: str = "cohort"
    clinical: list[ClinicalTable] = field(default_factory=list)
    samples: list[ClinicalTable] = field(default_factory=list)
    layers: dict[str, pd.DataFrame] = field(default_factory=dict)
    scales: dict[str, Scale] = field(default_factory=dict)
    genomic: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    patient_column: str | None = None
    endpoints: dict[str, Declared] = field(default_factory=dict)
    genes: Genes = field(default_factory=Genes)
    other_names: list[pd.DataFrame] = field(default_factory=list)
    lacking: dict[str, str] = field(default_factory=dict)
    use_samples: list[str] = field(default_factory=list)
    noncoding_genes: frozenset[str] = frozenset()
    excluded: list[str] = field(default_factory=list)
    accepted_filters: list[str] = field(default_factory=list)
    simulated: bool = False
    outcomes: bool = True
    findings: Findings = field(default_factory=Findings)
    readers: Readers = field(default_factory=dict)
    files: set[Path] = field(default_factory=set)
    unused: dict[Path, str | None] = field(default_factory=dict)

    def add_layer(self, name: str, matrix: pd.DataFrame, source: str, scale: Scale | None = None) -> None:
        """Add a layer, in place of any of that name. Without a scale, it is detected."""
        self.layers[name], self.sources[name] = matrix, source
        self.scales.pop(name, None)
        self.scales |= {name: scale} if scale else {}

    def has(self, role: str) -> bool:
        """Say whether there is a layer or a table for a role."""
        return bool(self.clinical) if role == "clinical" else role in self.layers or role in self.genomic


def assemble_cohort(
    clinical: pd.DataFrame | None = None,
    layers: Mapping[str, pd.DataFrame] | None = None,
    *,
    scales: Mapping[str, Scale] | None = None,
    sample_table: pd.DataFrame | None = None,
    mutations: pd.DataFrame | None = None,
    purity: pd.DataFrame | None = None,
    segments: pd.DataFrame | None = None,
    name: str = "cohort",
    simulated: bool = False,
) -> Cohort:
    """Make a cohort from tables in memory, by the rules for files. No patient is excluded by default here.

    Parameters
    ----------
    clinical
        A row for each patient or sample, with the identifiers in a column or in the index.
    layers
        Matrices in either orientation, with the labels in the index or in the first column.
    scales
        The layers' scales, where they are known. Others are detected.
    sample_table
        Whose samples the layers hold: ``sample`` (or the index), ``patient`` and, optionally, ``sample_type``.
    mutations, purity, segments
        Tables as `read_mutations`, `read_purity` and `read_segments` return them.
    name, simulated
        The cohort's attributes.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> clinical = pd.DataFrame({"patient": ["P1", "P2"], "OS": [1, 0], "OS_days": [300, 1200]})
    >>> assemble_cohort(clinical, {"mrna": pd.DataFrame({"P1": [10, 0], "P2": [7, 90]}, ["KRAS", "TP53"])}).scales
    {'mrna': 'counts'}
    """
    genomic = {
        key: table for key, table in zip(GENOMIC, (mutations, purity, segments), strict=True) if table is not None
    }
    parts = Parts(name, scales=dict(scales or {}), genomic=genomic, simulated=simulated)
    parts.layers = {key: as_matrix(layer, f"The layer '{key}'") for key, layer in (layers or {}).items()}
    if clinical is not None:
        parts.clinical.append(table_in_memory(clinical, "the clinical table"))
    if sample_table is not None:
        parts.samples.append(table_in_memory(sample_table, "the sample table"))
    return assemble(parts)


def table_in_memory(table: pd.DataFrame, source: str) -> ClinicalTable:
    """Tidy a table of patients or samples. Row labels without a name count as the names of samples."""
    has_labels = table.index.name is None and not pd.api.types.is_integer_dtype(table.index)
    if has_labels:
        table = table.drop(columns="sample", errors="ignore").rename_axis("sample")
    tidy = tidy_table(table, text=lambda column: column == table.index.name)
    tidy.attrs = table.attrs
    return ClinicalTable(tidy, source)


def assemble(parts: Parts) -> Cohort:
    """Match the parts by patient. Everyone in the first clinical table, a layer or a genomic table is kept."""
    findings = parts.findings
    labels = (label for matrix in parts.layers.values() for axis in matrix.axes for label in axis[:5000])
    registry = Registry(labels, parts.use_samples)
    for table, source in parts.samples:
        identify_rows(table, source, registry, findings)
    declared = parts.endpoints if parts.outcomes else None
    tables, records = build_clinical(parts.clinical, parts.patient_column, declared, registry, findings)
    layers: dict[str, Layer] = {}
    for name in sorted(parts.layers, key=lambda name: (*LAYERS, name).index(name)):
        source = parts.sources.get(name, f"The layer '{name}'")
        layer = build_layer(
            name, parts.layers.pop(name), parts.scales.get(name), source, parts.genes, registry, findings
        )
        layers[name] = layer
        basis, normals = "stated" if name in parts.scales else "evident", len(layer.normals)
        findings.reading.append(
            f"{name}: scale {layer.scale} ({basis}); {len(layer.tumours):,} patients"
            + f", {normals:,} normal samples" * bool(normals)
        )
        for patient in layer.tumours.index:
            registry.add_patient(patient)
    genomic = {name: _one_sample_each(name, parts, registry) for name in GENOMIC if name in parts.genomic}
    measured = {name: layer.tumours.index for name, layer in layers.items()}
    measured |= {name: pd.Index(table["patient"].unique()) for name, table in genomic.items()}
    clinical = _joined(tables, _patients(tables, measured, parts))
    endpoints = outcomes_of(records, clinical.index, findings)
    samples = [
        (p, name, s) for name, layer in layers.items() for p, s in zip(layer.tumours.index, layer.samples, strict=True)
    ]
    findings.conflicts = findings.conflicts if parts.outcomes else []
    exclusions, conflicts = _listed(findings, clinical.index)
    cohort = Cohort(
        clinical=clinical,
        layers={name: layer.tumours for name, layer in layers.items() if len(layer.tumours)},
        scales={name: layer.scale for name, layer in layers.items()},
        endpoints=endpoints,
        mutations=genomic.get("mutations"),
        purity=genomic.get("purity"),
        segments=genomic.get("segments"),
        normals={name: layer.normals for name, layer in layers.items() if len(layer.normals)},
        samples=pd.DataFrame(samples, columns=["patient", "layer", "sample"]),
        exclusions=exclusions,
        conflicts=conflicts,
        noncoding_genes=parts.noncoding_genes,
        notes=tuple(dict.fromkeys(findings.notes)),
        reading=tuple(dict.fromkeys(findings.reading)),
        name=parts.name,
        simulated=parts.simulated,
    )
    return cohort.exclude(named_patients(cohort, parts.excluded), ON_REQUEST) if parts.excluded else cohort


def _one_sample_each(name: str, parts: Parts, registry: Registry) -> pd.DataFrame:
    table = parts.genomic[name]
    if "sample" not in table:
        table = table.assign(sample=table["patient"])
    if "patient" in table:
        pairs = table[["sample", "patient"]].dropna().drop_duplicates("sample").astype(str)
        owners = registry.identify(list(pairs["patient"]), are_patients=True)
        for sample, owner in zip(pairs["sample"], owners, strict=True):
            registry.add_sample(sample, owner.patient)
    names = table["sample"].astype(str)
    distinct = list(names.unique())
    source = parts.sources.get(name, f"The table of {name}")
    chosen = choose_samples(registry.identify(distinct), name, source, parts.findings)
    patients = names.map({distinct[position]: patient for patient, position in chosen.items()})
    table = table.drop(columns="patient", errors="ignore")
    table.insert(0, "patient", patients)
    if "gene" in table and (restored := restore_symbols(table["gene"].dropna().unique())):
        table["gene"] = table["gene"].map(restored).fillna(table["gene"])
    if "gene" in table and (symbols := parts.genes.successors | parts.genes.symbols):
        table["gene"] = table["gene"].map(symbols).fillna(table["gene"])
    return table[patients.notna()].reset_index(drop=True)


def _patients(tables: list[pd.DataFrame], measured: dict[str, pd.Index], parts: Parts) -> pd.Index:
    groups = {parts.sources.get(name, f"'{name}'"): patients for name, patients in measured.items() if len(patients)}
    assayed = pd.Index([patient for patients in groups.values() for patient in patients], dtype=object).unique()
    if tables:
        for table, (_, source) in zip(tables[1:], parts.clinical[1:], strict=True):
            groups[source] = table.index
        groups = {parts.clinical[0].source: tables[0].index, **groups}
    if not groups:
        reason = (
            f" The first that was left out: {parts.findings.exclusions[0][1]}." if parts.findings.exclusions else ""
        )
        raise InputError(f"{parts.name} holds no patient with clinical data or a tumour sample.{reason}")
    (anchor, anchored), *others = groups.items()
    for source, patients in others:
        if not patients.isin(anchored).any() and (tables or len(patients) == len(assayed) - len(anchored)):
            raise InputError(
                f"{source} and {anchor} have no shared patients: one has identifiers like {some(patients)}, the other "
                f"like {some(anchored)}. If those are samples, say whose they are in samples.tsv (columns: sample, "
                "patient), or add the portal's sample sheet."
            )
    listed = _in_assayed_projects(tables[0], assayed, parts.findings) if tables else assayed
    for table, (_, source) in zip(tables[1:], parts.clinical[1:], strict=True):
        if strangers := len(table.index.difference(listed.union(assayed))):
            parts.findings.notes.append(f"Patients who are only in {source}, and so not in the cohort: {strangers}.")
    if tables and (unlisted := len(assayed.difference([patient for table in tables for patient in table.index]))):
        parts.findings.notes.append(f"Patients who have molecular data but no clinical row: {unlisted}.")
    return listed.union(assayed).sort_values().rename("patient")


def _in_assayed_projects(table: pd.DataFrame, assayed: pd.Index, findings: Findings) -> pd.Index:
    """Leave out the other projects of a table that covers many, as TCGA-CDR does."""
    column = find_column(table, *_PROJECT_COLUMNS)
    is_portal = column != "type" or find_column(table, "Redaction", "initial_pathologic_dx_year")
    if column is None or not len(assayed) or not is_portal:
        return table.index
    is_other = table[column].notna() & ~table[column].isin(table.loc[table.index.isin(assayed), column])
    findings.exclude(table.index[is_other], "belongs to a project that has no molecular data here", "cohort")
    return table.index[~is_other]


def _joined(tables: list[pd.DataFrame], patients: pd.Index) -> pd.DataFrame:
    """Put the tables side by side. A column that an earlier table has is filled only for the patients it lacks."""
    columns: dict[str, pd.Series] = {}
    for table in tables:
        earlier = {column_key(name): name for name in columns}
        for name, column in table.items():
            if known := earlier.get(column_key(name)):
                if (added := column[~column.index.isin(columns[known].index)].dropna()).size:
                    columns[known] = pd.concat([columns[known].dropna(), added]) if columns[known].count() else added
            else:
                columns[name] = column
    return pd.DataFrame({name: column.reindex(patients) for name, column in columns.items()}, index=patients)


def _listed(findings: Findings, patients: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    exclusions = pd.DataFrame(findings.exclusions, columns=["patient", "reason", "scope"])
    whole = exclusions["scope"] == "cohort"
    explained = exclusions["patient"].isin(exclusions.loc[whole, "patient"])  # A layer's reason would count them twice.
    exclusions = exclusions[whole | ~explained].copy()
    exclusions.loc[~exclusions["patient"].isin(patients), "scope"] = "cohort"
    conflicts = pd.DataFrame(findings.conflicts, columns=["patient", "endpoint", "detail"]).drop_duplicates()
    conflicts = conflicts[conflicts["patient"].isin(patients)].reset_index(drop=True)
    if count := conflicts["patient"].nunique():
        findings.warn(
            f"Patients whose outcome records contradict each other: {count}. 'prognomics inspect' lists them."
        )
    return exclusions.drop_duplicates(ignore_index=True), conflicts
