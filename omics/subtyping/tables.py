"""Plain tables as the input of a Subtyper."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.io.layers import layer_of_features
from omics.preprocessing.pooling import pool_cohorts
from omics.preprocessing.scales import settle_scale

Layers: TypeAlias = Cohort | Sequence[Cohort] | pd.DataFrame | np.ndarray | Mapping[str, pd.DataFrame]
"""A cohort or several, one table of patients by features, or such tables by the name of their layer."""


def as_cohort(data: Layers, known: Collection[str] = ()) -> Cohort:
    """Make a cohort without clinical data, in which the patients keep their labels and their order.

    A lone table is the model's layer where ``known`` names only one, and else expression unless its columns tell.
    """
    if isinstance(data, Cohort):
        return data
    if isinstance(data, list | tuple) and all(isinstance(one, Cohort) for one in data):
        return pool_cohorts(data)
    if isinstance(data, pd.DataFrame | np.ndarray):
        table = pd.DataFrame(data)
        if len(known) > 1:
            raise InputError(f"The model has several layers. Say which this is, as in {{'{min(known)}': table}}.")
        data = {next(iter(known), layer_of_features(table.columns) or "mrna"): table}
    if not isinstance(data, Mapping) or not data:
        raise InputError(f"Give a Cohort, a table of patients by features or a dict of them, not {data!r:.60}.")
    layers = {name: _as_layer(name, pd.DataFrame(table)) for name, table in data.items()}
    first, *others = (layer.index for layer in layers.values())
    scales = {name: settle_scale(name, layer) for name, layer in layers.items()}
    return Cohort(pd.DataFrame(index=first.append(others).unique()), layers, scales, name="the input")


def _as_layer(name: str, table: pd.DataFrame) -> pd.DataFrame:
    if layer_of_features(table.index):
        raise InputError(f"The {name} table has features such as '{table.index[0]}' in its rows. Transpose it.")
    for labels in table.axes:
        if labels.has_duplicates:
            raise InputError(f"The {name} table has '{labels[labels.duplicated()][0]}' twice. Keep one.")
    if len(text := table.select_dtypes(exclude=["number", "bool"]).columns):
        raise InputError(f"The {name} table's column '{text[0]}' is not numeric. Put identifiers in the index.")
    values = table.to_numpy(np.float32, na_value=np.nan)
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), table.index, table.columns.astype(str))
