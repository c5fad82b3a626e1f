"""A Cohort to and from MuData and AnnData."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import anndata
import h5py
import mudata
import numpy as np
import pandas as pd
from scipy import sparse

from omics.clinical.endpoints import NO_ENTRY, Declared
from omics.core import limits
from omics.core.cohort import GENOMIC, LISTS, Cohort
from omics.core.container import KEY, VERSION, quietly, storable, storable_names
from omics.core.outputs import atomic_file
from omics.errors import InputError
from omics.io.assemble import Parts, assemble, table_in_memory
from omics.io.layers import LAYERS, layer_of_features
from omics.io.matrices import as_matrix
from omics.io.tables.records import file_kind

Container: TypeAlias = mudata.MuData | anndata.AnnData


def from_mudata(data: Container, name: str = "cohort", *, outcomes: bool = True) -> Cohort:
    """Make a cohort from MuData or AnnData: ``X`` of each modality is a layer, and ``obs`` is the clinical table."""
    parts = Parts(name, outcomes=outcomes)
    add_container(parts, data)
    cohort = assemble(parts)
    if KEY not in data.uns:
        return cohort
    stored = data.uns[KEY]
    names = json.loads(stored["about"])["layers"]
    lists = {name: _plain(stored["tables"][name]) for name in LISTS if name in stored["tables"]}
    normals = {
        names[key]: pd.DataFrame(table["values"], pd.Index(table["samples"], name="sample"), table["features"])
        for key, table in stored["normals"].items()
        if names[key] in cohort.layers
    }
    normals = {layer: table.reindex(columns=cohort.layers[layer].columns) for layer, table in normals.items()}
    notes = tuple(dict.fromkeys((*json.loads(stored["about"])["notes"], *cohort.notes)))
    return replace(cohort, normals=normals, notes=notes, **lists).subset(cohort.patients)


def write_h5mu(cohort: Cohort, path: str | Path, *, results: Mapping[str, pd.DataFrame] | None = None) -> None:
    """Write a cohort as ``.h5mu``. Results go in ``uns["results"]``, so they never come back as clinical data."""
    data = cohort.to_mudata()
    data.uns["results"] = dict(zip(storable_names(results or {}), map(storable, (results or {}).values()), strict=True))
    with atomic_file(path) as partial, quietly():
        data.write_h5mu(partial)


def read_container(path: Path) -> Container:
    """Read an ``.h5mu`` or ``.h5ad`` file."""
    file_kind(path)
    try:
        if _claimed_values(path) <= limits.MATRIX_VALUES:
            with quietly():
                return mudata.read_h5mu(path) if path.suffix.lower() == ".h5mu" else anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is truncated, or is not MuData or AnnData ({error}). Copy or save it again."
        ) from error
    raise limits.too_large(path, limits.MATRIX_VALUES, "values")


def _claimed_values(path: Path) -> int:
    """Count the values that a file says it holds, with the zeros of each sparse ``X``."""
    sizes = []

    def measure(name: str, node: h5py.Dataset | h5py.Group) -> None:
        if isinstance(node, h5py.Dataset):
            sizes.append(node.size or 0)
        elif name.rpartition("/")[2] == "X":
            sizes.append(math.prod(map(int, node.attrs.get("shape", [0]))))

    with h5py.File(path) as file:
        file.visititems(measure)
    return sum(sizes)


def add_container(parts: Parts, data: Container) -> None:
    """Add the layers, the clinical data and, if `to_mudata` made the container, the genomic tables."""
    modalities: dict[str, Any] = dict(data.mod) if isinstance(data, mudata.MuData) else {"": data}
    obs = pd.DataFrame(data.obs).rename(
        columns=lambda column: re.sub(rf"^({'|'.join(map(re.escape, modalities))}):", "", column)
    )
    about = json.loads(data.uns[KEY]["about"]) if KEY in data.uns else {}
    if about.get("version", VERSION) > VERSION:
        raise InputError(f"{parts.name} was written by a later release of Prognomics. Upgrade to read it.")
    obs = obs.loc[:, ~obs.columns.duplicated()].rename(columns=about.get("columns", {}))
    for modality in modalities.values():
        for column in modality.obs:  # A modality may know about samples that the others lack.
            values = modality.obs[column].astype(object)
            values = values[~values.index.duplicated()].reindex(obs.index)
            obs[column] = obs[column].astype(object).where(obs[column].notna(), values) if column in obs else values
    parts.clinical.append(table_in_memory(obs.rename_axis(None if obs.index.name != "patient" else "patient"), "obs"))
    for key, modality in modalities.items():
        if modality.n_vars and modality.n_obs and modality.X is not None:
            name = about.get("layers", {}).get(key) or _renamed(key)
            name = name or layer_of_features(modality.var_names) or "mrna"
            values = modality.X.toarray() if sparse.issparse(modality.X) else np.asarray(modality.X)
            table = pd.DataFrame(values, modality.obs_names.rename("sample"), modality.var_names)
            parts.layers[key if name in parts.layers else name] = as_matrix(table, f"The modality '{key or 'X'}'")
    if about:
        _add_own(parts, data.uns[KEY], about, obs)


def _add_own(parts: Parts, stored: dict[str, Any], about: dict[str, Any], obs: pd.DataFrame) -> None:
    parts.name, parts.simulated = about["name"], about["simulated"]
    parts.scales |= about["scales"]
    parts.noncoding_genes = frozenset(about["noncoding_genes"])
    parts.endpoints |= {
        name: Declared(f"{name}.time", name, "days", entry=None if f"{name}.entry" in obs else NO_ENTRY)
        for name in about["endpoints"]
        if f"{name}.time" in obs
    }
    for name in GENOMIC:
        if name in stored["tables"]:
            table = _plain(stored["tables"][name])
            parts.genomic[name] = table[table["patient"].isin(obs.index)]


def _renamed(key: str) -> str:
    """Give the three layers of the paper their usual names. Other modalities keep theirs, which saved models know."""
    return next(
        (name for name in ("mrna", "mirna", "methylation") if re.fullmatch(LAYERS[name].words, key.lower())), key
    )


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes("category"), object)).reset_index(drop=True)
