"""Tables of radiomic features: which columns are features, and their use as a layer of a Cohort."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from omics.clinical.names import words
from omics.clinical.patients import patient_column
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.errors import InputError
from omics.io.assemble import assemble_cohort
from omics.io.layers import is_radiomic

_ACQUISITION = {
    "site": re.compile(r"(site|cent(er|re)|institution|hospital)( id| name)?"),
    "vendor": re.compile(r"vendor|manufacturer|scanner"),
    "thickness": re.compile(r"(slice ?)?thickness( mm)?"),
}
_BOOKKEEPING = re.compile(r"diagnostics .*|image|mask|mask label|mask name|label|voxels|volume ml|extraction")


def acquisition_columns(table: pd.DataFrame) -> dict[str, str]:
    """Return the table's columns for "site", "vendor" and "thickness", where it has them."""
    pairs = ((kind, name) for name in table.columns[::-1] for kind in _ACQUISITION)
    return {kind: name for kind, name in pairs if _ACQUISITION[kind].fullmatch(words(name))}


def named_features(table: pd.DataFrame) -> list[str]:
    """Return the columns that have PyRadiomics' names."""
    return [name for name in table.columns if is_radiomic(name)]


def feature_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns with PyRadiomics' names or, if there are none, all but those that describe the scan."""
    if named := named_features(table):
        return named
    others = {*acquisition_columns(table).values(), patient_column(table)}
    return [name for name in table.columns if name not in others and not _BOOKKEEPING.fullmatch(words(name))]


def volumes(table: pd.DataFrame) -> pd.Series | None:
    """Return each region's volume in millilitres, if the table has it and has not standardised it."""
    for name, per_ml in (("volume_ml", 1), ("original_shape_VoxelVolume", 1000), ("original_shape_MeshVolume", 1000)):
        if column := find_column(table, name):
            sizes = pd.to_numeric(table[column], errors="coerce") / per_ml
            return None if (sizes <= 0).any() else sizes
    return None


def recorded_extraction(table: pd.DataFrame, source: object) -> str | None:
    """Return the settings that all of a table's features were extracted with, if it records them."""
    settings = table["extraction"].dropna().unique() if "extraction" in table else []
    if len(settings) > 1:
        raise InputError(f"{source} mixes features made with '{settings[0]}' and '{settings[1]}'. Extract all alike.")
    return str(settings[0]) if len(settings) else None


def layer_features(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table's features alone, indexed by patient. Its identifiers are a column, or the index."""
    if patient := patient_column(table):
        table = table.set_index(patient)
    elif isinstance(table.index, pd.RangeIndex):
        raise InputError("The radiomics table does not say whose cases it holds. Add a column 'patient'.")
    return table[feature_columns(table)].select_dtypes("number").rename(index=str).rename_axis("patient")


def add_radiomics(cohort: Cohort, table: pd.DataFrame, *, name: str = "radiomics") -> Cohort:
    """Add a table's features to a cohort, as one more layer.

    Parameters
    ----------
    cohort, table
        Cases are matched by identifier. Columns that are no features stay out.
    name
        Of the layer.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> table = pd.DataFrame({"case": cohort.patients, "original_firstorder_Mean": range(120)})
    >>> add_radiomics(cohort, table).layers["radiomics"].shape
    (120, 1)
    """
    layer = assemble_cohort(layers={name: layer_features(table)}, scales={name: "other"}).layers[name]
    known = layer.index.isin(cohort.patients)
    if not known.any():
        raise InputError(
            f"No case of the {name} table is a patient of {cohort.name}. Use the same identifiers in both."
        )
    cohort = cohort.listing(layer.index[~known], "not in the cohort", name)
    layers = cohort.layers | {name: layer[known].astype(np.float32)}
    return replace(cohort, layers=layers, scales=cohort.scales | {name: "other"})
