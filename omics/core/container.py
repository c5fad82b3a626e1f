"""Tables as MuData, in a form that HDF5 can hold. `Cohort.to_mudata` says what goes in."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import anndata
import mudata
import numpy as np
import pandas as pd

KEY = "prognomics"
"""Where ``uns`` keeps all that MuData has no place for."""
VERSION = 1


def as_mudata(
    clinical: pd.DataFrame,
    layers: Mapping[str, pd.DataFrame],
    normals: Mapping[str, pd.DataFrame],
    tables: Mapping[str, pd.DataFrame],
    about: Mapping[str, object],
) -> mudata.MuData:
    """Make a modality of each layer. An empty one, ``clinical``, keeps the patients who lack all layers."""
    keys = dict(zip(layers, storable_names(["clinical", *layers])[1:], strict=True))
    with quietly():
        modalities = {keys[name]: _annotated(layer) for name, layer in layers.items()}
        data = mudata.MuData(modalities | {"clinical": _annotated(clinical[[]])})
        data.obs = storable(clinical).reindex(data.obs_names).rename_axis("patient")
    names = {
        "layers": {key: name for name, key in keys.items()},
        "columns": dict(zip(data.obs.columns, map(str, clinical.columns), strict=True)),
    }
    data.uns[KEY] = {
        "about": json.dumps({"version": VERSION, **about, **names}),
        "tables": {name: storable(table.reset_index(drop=True)) for name, table in tables.items()},
        "normals": {
            keys[name]: {
                "samples": table.index.to_numpy(object),
                "features": table.columns.to_numpy(object),
                "values": table.to_numpy(),
            }
            for name, table in normals.items()
            if name in layers
        },
    }
    return data


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """Make text categorical and outcomes floats, which HDF5 can hold with their missing values."""

    def convert(column: pd.Series) -> pd.Series:
        if column.isna().all() or column.dtype == "Int8":
            return column.astype(float)
        return column.map(str, na_action="ignore").astype("category") if column.dtype == object else column

    keys = storable_names(["_index", *table.columns])[1:]
    return pd.DataFrame({key: convert(table.iloc[:, n]) for n, key in enumerate(keys)}, table.index)


def storable_names(names: Iterable[object]) -> list[str]:
    """Make names fit for HDF5, which takes them for paths, and keep them distinct."""
    keys: dict[str, None] = {}
    for name in names:
        key = re.sub(r"[/\0]|^\.*$", "_", str(name))
        while key in keys:
            key += "_"
        keys[key] = None
    return [*keys]


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the warnings that MuData and AnnData give about their own future."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mudata|anndata")
        yield


def _annotated(layer: pd.DataFrame) -> anndata.AnnData:
    obs, var = pd.DataFrame(index=layer.index.astype(str)), pd.DataFrame(index=layer.columns.astype(str))
    return anndata.AnnData(layer.to_numpy(np.float32), obs=obs, var=var)
