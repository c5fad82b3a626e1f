"""Tables in formats that keep the types of their columns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa

from omics.core import limits
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.io.tables.records import file_kind, split_part

Contents: TypeAlias = pd.DataFrame | Cohort | dict[str, "Contents"]
Readers = Mapping[str, Callable[[Path], Contents]]
"""For suffixes such as ``.rds``, the function that reads such a file."""
R_SUFFIXES = (".rds", ".rda", ".rdata")
_STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


class StoredTable(NamedTuple):
    """A table that is in memory, and the file that it came from."""

    path: Path
    frame: pd.DataFrame

    @property
    def names(self) -> list[str]:
        """The names of the columns, beginning with that of the row labels if they have one."""
        return [str(name) for name in (self.frame.index.name, *self.frame.columns) if name is not None]


def read_stored(path: Path, readers: Readers) -> Contents | None:
    """Read a file of such a format. Return None for text and workbooks."""
    suffix = split_part(path)[0].suffix.lower()
    if suffix in readers:
        return readers[suffix](path)
    if suffix in R_SUFFIXES:
        raise InputError(f"{path} needs R. Read it with the command line, or with pipelines.cohorts.load_cohort.")
    if file_kind(path) == "parquet":
        return _read_parquet(path)
    return _read_statistical(path) if suffix in _STATISTICAL else None


def only_element(contents: Contents) -> Contents:
    """Return what a list of one element holds, at any depth; anything else as it is."""
    while isinstance(contents, dict) and len(contents) == 1:
        [contents] = contents.values()
    return contents


def _read_statistical(path: Path) -> pd.DataFrame:
    """Read a table of Stata, SPSS or SAS, with the labels of its values in place of their codes."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{_STATISTICAL[path.suffix.lower()]}")
    try:
        claimed = read(path, metadataonly=True)[1]
        limits.check_size(path, (claimed.number_rows or 0) * claimed.number_columns, limits.TABLE_CELLS, "cells")
        table, about = read(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy or export it again.") from error
    return pyreadstat.set_value_labels(table, about, formats_as_category=False)


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        claimed = parquet.read_metadata(path)
        if claimed.num_rows * claimed.num_columns <= limits.MATRIX_VALUES:
            return pd.read_parquet(path)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is a truncated or damaged Parquet file. Download or copy it again.") from error
    raise limits.too_large(path, limits.MATRIX_VALUES, "values")
