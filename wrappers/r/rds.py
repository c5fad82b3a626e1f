"""R's ``.rds`` files: data frames, matrices, SummarizedExperiments and exported cohorts. Bioconductor is not needed."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.core.outputs import atomic_file
from omics.errors import InputError
from omics.io import matrices
from omics.io.assemble import Parts, assemble, table_in_memory
from omics.io.layers import layer_of_features
from omics.io.tables.records import open_bytes
from omics.preprocessing.identifiers import gene_identifiers
from wrappers.r.convert import as_matrix
from wrappers.r.scripts import call_script

FORMAT = "prognomics cohort"
FORMAT_VERSION = 1

_COUNT_ASSAYS = ("unstranded", "counts", "htseq - counts", "raw_count", "raw_counts")
_SYMBOL_COLUMNS = ("gene_name", "external_gene_name", "symbol", "gene_symbol", "hgnc_symbol")


def read_rds(path: str | Path) -> pd.DataFrame | Cohort:
    """Read an ``.rds`` file.

    Returns
    -------
    pandas.DataFrame or Cohort
        A data frame or matrix as a table, with its row names as the index. A SummarizedExperiment, or a cohort that
        `write_rds` wrote, as a cohort; no patient is excluded by default here.
    """
    path = Path(path)
    kind, value = _read(path)
    if kind == "cohort":
        return _cohort_from_r(value, path)
    if kind == "experiment":
        return _experiment_cohort(value, path)
    if kind == "other":
        raise InputError(f"{path} holds an R {value}. Save a data frame, a matrix or a SummarizedExperiment.")
    return pd.DataFrame(value)


def write_rds(value: Any, path: str | Path, *, results: Mapping[str, pd.DataFrame] | None = None) -> None:
    """Write a table, a cohort with any ``results``, or another value that `wrappers.r.convert` describes.

    A cohort becomes a list of base R's matrices and data frames, named as its attributes are.
    """
    if isinstance(value, Cohort):
        value = _cohort_to_r(value) | {"results": dict(results or {})}
    with atomic_file(path) as partial:
        call_script("rds", "write_object", value, partial.absolute())


def _read(path: Path) -> tuple[str, Any]:
    with open_bytes(path) as stream:  # Refuses what is missing, damaged or past a limit before R starts.
        while stream.read(1 << 20):
            pass
    found = call_script("rds", "read_object", path.absolute(), _COUNT_ASSAYS)
    if found["kind"] == "unreadable":
        raise InputError(
            f"{path} is not a readable .rds file (R says: {found['value']}). Copy it again, or, if it came from "
            "save(), load() it in R and write the object with saveRDS()."
        )
    return found["kind"], found["value"]


def _experiment_cohort(experiment: dict[str, Any], path: Path) -> Cohort:
    values, features, samples = experiment["values"], pd.Index(experiment["features"]), experiment["sample_table"]
    if values is None:
        raise InputError(f"{path} holds no assay in memory. In R: assay(x) <- as.matrix(assay(x)), and save it again.")
    if not len(features) or pd.api.types.is_integer_dtype(samples.index):
        raise InputError(f"{path} does not name its features and samples. Set its rownames() and colnames() in R.")
    layer = layer_of_features(features) or "mrna"
    parts = Parts(path.stem, clinical=[table_in_memory(samples, path.name)], sources={layer: path.name})
    table = pd.DataFrame(values.T, samples.index.rename("sample"), features)
    parts.layers[layer] = matrices.as_matrix(table, path.name)
    if column := find_column(experiment["feature_table"], *_SYMBOL_COLUMNS):
        symbols = experiment["feature_table"][column].astype(object).set_axis(gene_identifiers(features)["ensembl"])
        parts.genes = symbols[symbols.index.notna() & symbols.notna() & (symbols != "")].to_dict()
    if experiment["assay"]:
        parts.findings.notes.append(f"{layer}: the assay '{experiment['assay']}' of {path.name} is used.")
    return assemble(parts)


def _cohort_to_r(cohort: Cohort) -> dict[str, Any]:
    saved = {field.name: getattr(cohort, field.name) for field in dataclasses.fields(cohort)}
    for name, value in saved.items():
        if name in ("layers", "normals"):
            saved[name] = {layer: as_matrix(table) for layer, table in value.items()}
        elif isinstance(value, pd.DataFrame) and name != "clinical":
            saved[name] = value.reset_index(drop=True)
    saved["noncoding_genes"] = np.array(sorted(cohort.noncoding_genes), dtype=object)
    return {"format": FORMAT, "format_version": FORMAT_VERSION, **saved}


def _cohort_from_r(saved: dict[str, Any], path: Path) -> Cohort:
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {saved['format_version']}, from a later release. Upgrade Prognomics.")

    def labelled(table: pd.DataFrame, label: str = "patient") -> pd.DataFrame:
        return table.set_axis(table.index.astype(object).rename(label))

    def layers(name: str, label: str) -> dict[str, pd.DataFrame]:
        return {layer: labelled(table, label).astype(np.float32) for layer, table in saved[name].items()}

    rebuilt = {
        "clinical": labelled(saved["clinical"]),
        "layers": layers("layers", "patient"),
        "normals": layers("normals", "sample"),
        "endpoints": {name: labelled(outcome) for name, outcome in saved["endpoints"].items()},
        "notes": tuple(np.atleast_1d(saved["notes"]).tolist()),
        "noncoding_genes": frozenset(np.atleast_1d(saved["noncoding_genes"]).tolist()),
    }
    known = {field.name: saved[field.name] for field in dataclasses.fields(Cohort) if field.name in saved}
    return Cohort(**known | rebuilt)
