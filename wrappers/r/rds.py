"""R's ``.rds`` and ``.RData`` files: tables, Bioconductor's containers, lists of these, and exported cohorts."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.columns import column_key, find_column
from omics.core.outputs import atomic_file
from omics.errors import InputError
from omics.io.assemble import assemble_cohort
from omics.io.genes import SYMBOL_COLUMNS
from omics.io.layers import kind_of_layer
from omics.io.read import read_as_recorded
from omics.io.tables.records import open_bytes, split_part
from omics.io.tables.stored import Contents, only_element
from omics.preprocessing.identifiers import ENSEMBL
from wrappers.r.convert import as_matrix
from wrappers.r.scripts import call_script

logger = logging.getLogger(__name__)

FORMAT = "prognomics cohort"
FORMAT_VERSION = 1

_COUNT_ASSAYS = ("unstranded", "counts", "htseq - counts", "raw_count", "raw_counts")
_FIELDS = [field.name for field in dataclasses.fields(Cohort)]


def read_rds(path: str | Path) -> pd.DataFrame | Cohort:
    """Read an ``.rds`` or ``.RData`` file, or the element of it that ``file.rds#name`` names.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    pandas.DataFrame or Cohort
        A data frame or matrix as a table, with its row names as the index. A container of Bioconductor, a list of
        layers, or a cohort that `write_rds` wrote, as a cohort; no patient is excluded by default here.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> write_rds(pd.DataFrame({"age": [71, 58]}), path := f"{mkdtemp()}/table.rds")
    >>> read_rds(path)["age"].tolist()
    [71, 58]
    """
    contents, suffix = read_contents(Path(path)), split_part(Path(path))[0].suffix.lower()
    if isinstance(only := only_element(contents), dict):
        return read_as_recorded(path, readers={suffix: lambda _: contents})
    return only


def read_contents(path: Path) -> Contents:
    """Read a file as `omics.read_cohort` takes it from one of its ``readers``. Bioconductor is not needed."""
    file, part = split_part(path)
    with open_bytes(file) as stream:  # Refuses what is missing, damaged or past a limit before R starts.
        while stream.read(1 << 20):
            pass
    settings = {"assays": _COUNT_ASSAYS, "fields": ["format_version", *_FIELDS]}
    found = call_script("rds", "read_object", file.absolute(), part.split("#") if part else None, settings)
    if found["kind"] == "unreadable":
        raise InputError(f"{file} is not a readable {file.suffix} file (R says: {found['value']}). Copy it again.")
    if found["kind"] == "absent":
        raise InputError(f"{file} has no element '{part}'. It has: {found['value'] or 'none with a name'}.")
    if (contents := _contents(found, path)) is None:
        what = found["value"] if found["kind"] == "other" else "list without tables"
        raise InputError(
            f"{path} holds an R {what}. Save a data frame, a matrix, a SummarizedExperiment, an ExpressionSet, "
            "a MultiAssayExperiment, or a named list of these."
        )
    return contents


def write_rds(value: Any, path: str | Path, *, results: Mapping[str, pd.DataFrame] | None = None) -> None:
    """Write an ``.rds`` file.

    Parameters
    ----------
    value, path
        A table, a cohort or any argument of `r_call`, and the file. A cohort becomes a list of base R's matrices and
        data frames, named as its attributes are.
    results
        Tables to keep with a cohort, by name.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> write_rds(simulate_cohort(20), f"{mkdtemp()}/cohort.rds")
    """
    if isinstance(value, Cohort):
        value = _cohort_to_r(value) | {"results": dict(results or {})}
    with atomic_file(path) as partial:
        call_script("rds", "write_object", value, partial.absolute())


def _contents(found: dict[str, Any], path: Path) -> Contents | None:
    kind, value = found["kind"], found["value"]
    if kind == "list":
        items = {name: _contents(item, path) for name, item in value.items() if name}
        if others := [name for name, item in items.items() if item is None]:
            logger.info("%s: these hold no table, and are not read: %s.", path.name, ", ".join(others[:10]))
        return {name: item for name, item in items.items() if item is not None} or None
    if kind == "table":
        return pd.DataFrame(value)
    readers = {"cohort": _cohort_from_r, "experiment": _experiment, "experiments": _experiments}
    return readers[kind](value, path) if kind in readers else None


def _experiment(experiment: dict[str, Any], path: Path) -> Contents:
    """Take a SummarizedExperiment or an ExpressionSet apart."""
    values, features, samples = experiment["values"], pd.Index(experiment["features"]), experiment["sample_table"]
    if values is None:
        raise InputError(f"{path} holds no assay in memory. In R: assay(x) <- as.matrix(assay(x)), and save it again.")
    is_array = "platform" in experiment
    samples = _with_row_names(samples) if is_array else samples
    if not len(features) or pd.api.types.is_integer_dtype(samples.index):
        raise InputError(f"{path} does not name its features and samples. Set its rownames() and colnames() in R.")
    layer = kind_of_layer("", features) or "mrna"
    matrix = pd.DataFrame(values.T, samples.index.rename("sample"), features)
    if assay := experiment.get("assay"):
        matrix.attrs["note"] = f"the assay '{assay}' of {path.name} is used."
    parts: dict[str, Contents] = {"clinical": samples, layer: matrix}
    column = find_column(experiment["feature_table"], *SYMBOL_COLUMNS)
    if column and layer == "mrna" and (is_array or ENSEMBL.match(features[0])):
        symbols = experiment["feature_table"][column]
        if symbols.astype(str).str.contains("[A-Z]").any():
            parts["genes"] = pd.DataFrame({"feature": features, "symbol": symbols.to_numpy()})
    return parts


def _experiments(held: dict[str, Any], path: Path) -> Contents:
    """Take a MultiAssayExperiment apart. Its map says whose each sample is."""
    owners = held["samples"].rename(columns={"primary": "patient", "colname": "sample"})[["patient", "sample"]]
    patients = _with_row_names(held["patients"])
    patients = patients.drop(columns=[name for name in patients if column_key(name) in ("patient", "patientid")])
    parts: dict[str, Contents] = {"clinical": patients.rename_axis("patient"), "samples": owners.drop_duplicates()}
    for name, experiment in held["experiments"].items():
        if (contents := _contents(experiment, path)) is None:
            logger.warning("%s: %s is an R %s, which is not read.", path.name, name, experiment["value"])
        else:  # An experiment's own table is about its samples.
            parts[name] = (
                {k: v for k, v in contents.items() if k != "clinical"} if isinstance(contents, dict) else contents
            )
    return parts


def _with_row_names(table: pd.DataFrame) -> pd.DataFrame:
    """Label the rows as R shows them, also where it only numbers them."""
    return table.set_axis((table.index + 1 if isinstance(table.index, pd.RangeIndex) else table.index).astype(str))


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
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"{path}: its clinical data, layers and endpoints must be tables with row names.")
        if pd.api.types.is_integer_dtype(table.index) and (column := find_column(table, label, "Row.names")):
            table = table.set_index(column)  # As merge() leaves it.
        return table.set_axis(table.index.astype(str).astype(object).rename(label))

    def outcome(table: pd.DataFrame) -> pd.DataFrame:
        table = table.dropna(subset=table.columns.intersection(["time", "event"]))
        flags = [name for name in ("event", "competing") if name in table and table[name].isin([0, 1]).all()]
        return table[table.index.isin(clinical.index)].astype(dict.fromkeys(flags, bool))

    def named(name: str) -> dict[str, Any]:
        return dict(value) if (value := saved.get(name)) is not None and len(value) else {}

    # The user may have added layers, endpoints and columns in R, or removed patients.
    clinical, scales, layers = labelled(saved.get("clinical", ())), named("scales"), {}
    for name, layer in named("layers").items():
        if name in scales and labelled(layer).index.isin(clinical.index).any():
            layer = labelled(layer).astype(np.float32)
        else:
            added = assemble_cohort(clinical[[]], {name: pd.DataFrame(layer)}, scales=scales)
            layer, scales[name] = added.layers[name], added.scales[name]
        layers[name] = layer[layer.index.isin(clinical.index)]
    rebuilt = {
        "clinical": clinical,
        "layers": layers,
        "scales": scales,
        "normals": {name: labelled(table, "sample").astype(np.float32) for name, table in named("normals").items()},
        "endpoints": {name: outcome(labelled(table)) for name, table in named("endpoints").items()},
        **{name: tuple(np.atleast_1d(saved.get(name, [])).tolist()) for name in ("notes", "reading")},
        "noncoding_genes": frozenset(np.atleast_1d(saved.get("noncoding_genes", [])).tolist()),
    }
    return Cohort(**{name: saved[name] for name in _FIELDS if name in saved} | rebuilt)
