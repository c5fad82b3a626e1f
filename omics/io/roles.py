"""Reads a file in the role that its name, a description or its columns give it."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from omics.clinical.barcodes import parse_barcode
from omics.clinical.patients import PATIENT_COLUMNS, SAMPLE_COLUMNS, ClinicalTable, bare_name, may_identify
from omics.core.cohort import GENOMIC, Cohort
from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.assemble import LAYERS, Parts, table_in_memory
from omics.io.folder import layer_by_sample
from omics.io.formats.maf import read_mutations
from omics.io.formats.purity import read_purity
from omics.io.formats.segments import read_segments
from omics.io.formats.vcf import is_vcf
from omics.io.genes import read_gene_names
from omics.io.layers import layer_of_features
from omics.io.matrices import as_matrix, read_matrix
from omics.io.sources.gdc_clinical import is_gdc_clinical, read_gdc_clinical
from omics.io.sources.gdc_files import read_quantification
from omics.io.sources.icgc import add_measurements, measured_layer
from omics.io.tables.reader import is_stored, read_header, read_object, read_table

GENOMIC_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "mutations": read_mutations,
    "purity": read_purity,
    "segments": read_segments,
}
_TELLING_COLUMNS = {
    "mutations": ("tumorsamplebarcode", "icgcmutationid", "referenceallele", "variantclassification", "altcounts"),
    "segments": ("segmean", "segmentmean", "majorcopynumber", "majorcn", "nmajor", "totalcn"),
    "clinical": (
        "os",
        "osstatus",
        "ostime",
        "osind",
        "vitalstatus",
        "icgcdonorid",
        "age",
        "sex",
        "gender",
        "sampletype",
    ),
    "purity": ("purity", "absolutepurity", "cellularity"),
}


def add_files(parts: Parts, role: str, paths: Sequence[Path]) -> None:
    """Read files as clinical or sample tables, gene names, mutations, purity, segments, or else a layer."""
    if role in ("clinical", "survival"):
        for path in paths:
            if is_gdc_clinical(path):
                parts.clinical.append(read_gdc_clinical(path, parts.findings))
            else:
                parts.clinical.append(read_clinical_table(path, parts.patient_column))
    elif role == "samples":
        parts.samples[:0] = [read_clinical_table(path) for path in paths]
    elif role == "genes":
        parts.genes |= read_gene_names(paths[0])
    elif role in GENOMIC_READERS:
        parts.genomic[role] = pd.concat([GENOMIC_READERS[role](path) for path in paths], ignore_index=True)
        parts.sources[role] = paths[0].name
    else:
        add_layer(parts, role, paths[0])


def read_clinical_table(path: Path, patient_column: str | None = None) -> ClinicalTable:
    """Read a table of patients or samples, keeping whatever may be an identifier as text."""
    return ClinicalTable(read_table(path, text=lambda name: may_identify(name, patient_column)), path.name)


def add_layer(parts: Parts, name: str, path: Path) -> None:
    """Read a layer from a matrix, or from ICGC's table with one row for each measurement."""
    parts.scales.pop(name, None)
    parts.sources[name] = path.name
    if (
        name not in LAYERS
        and not path.name.endswith((".h5ad", ".h5mu"))
        and (cases := _radiomic_cases(path)) is not None
    ):
        parts.layers[name] = as_matrix(cases, str(path))
    elif not is_stored(path):
        if measured_layer(read_header(path)):
            add_measurements(parts, name, path)
        else:
            parts.layers[name] = read_matrix(path)
    elif isinstance(stored := read_object(path), Cohort):
        if name not in stored.layers and len(stored.layers) != 1:
            raise InputError(f"{path} has no layer '{name}'. It has: {', '.join(stored.layers) or 'none'}.")
        add_cohort(parts, stored, path.name, {name if name in stored.layers else next(iter(stored.layers)): name})
    else:
        parts.layers[name] = as_matrix(stored, str(path))


def _radiomic_cases(path: Path) -> pd.DataFrame | None:
    """Return the features of a table of radiomics cases, without the outcomes and scan details that it carries."""
    from omics.radiomics.tables import layer_features, named_features

    return layer_features(read_table(path)) if named_features(pd.DataFrame(columns=read_header(path))) else None


def add_cohort(parts: Parts, cohort: Cohort, source: str, layers: Mapping[str, str]) -> None:
    """Add a cohort's clinical data, and some of its layers under new names."""
    parts.clinical.append(table_in_memory(cohort.with_outcomes(), source))
    for old, new in layers.items():
        parts.layers[new], samples = layer_by_sample(cohort, old)
        parts.samples.append(ClinicalTable(samples, source))
        parts.scales[new] = cohort.scales[old]
    parts.findings.exclusions += cohort.exclusions[["patient", "reason", "scope"]].itertuples(index=False)
    parts.findings.conflicts += cohort.conflicts.itertuples(index=False)
    parts.findings.notes += cohort.notes
    parts.simulated |= cohort.simulated


def add_lone_file(parts: Parts, path: Path) -> None:
    """Read a file that is given by itself, telling what it holds from its name and columns."""
    if is_stored(path) and isinstance(cohort := read_object(path), Cohort):
        parts.genomic |= {name: table for name in GENOMIC if (table := getattr(cohort, name)) is not None}
        return add_cohort(parts, cohort, path.name, {name: name for name in cohort.layers})
    stem = path.name.split(".")[0].lower()
    if stem in ("clinical", *LAYERS, *GENOMIC_READERS):
        return add_files(parts, stem, [path])
    if not is_stored(path) and is_vcf(path):
        return add_files(parts, "mutations", [path])
    header = read_header(path)
    if layer := measured_layer(header):
        return add_layer(parts, layer, path)
    if quantified := read_quantification(path):
        barcode = parse_barcode(path.name, anywhere=True)
        parts.layers[quantified.layer] = quantified.as_matrix(str(barcode) if barcode else stem)
        return None
    keys = {column_key(bare_name(name)) for name in header}
    if role := next((role for role, columns in _TELLING_COLUMNS.items() if keys.intersection(columns)), None):
        return add_files(parts, role, [path])
    is_matrix = len(header) > 200 or any(map(parse_barcode, header)) or layer_of_features(pd.Index(header))
    if keys.intersection(map(column_key, (*PATIENT_COLUMNS, *SAMPLE_COLUMNS, "time"))) and not is_matrix:
        return add_files(parts, "clinical", [path])
    return _add_lone_matrix(parts, path)


def _add_lone_matrix(parts: Parts, path: Path) -> None:
    if len(read_header(path)) < 2:
        read_table(path)
        raise InputError(f"{path} has a single column, so it is neither a clinical table nor a matrix.")
    matrix = read_matrix(path)
    named = re.search(r"mirna|methylation", path.name.lower())
    layer = named[0] if named else layer_of_features(matrix.index) or layer_of_features(matrix.columns) or "mrna"
    parts.layers[layer], parts.sources[layer] = matrix, path.name
