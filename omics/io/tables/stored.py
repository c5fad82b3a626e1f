"""Tables in formats that keep the types of their columns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa

from omics.core import limits
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.io.tables.records import file_kind

Contents: TypeAlias = pd.DataFrame | Cohort
Readers = Mapping[str, Callable[[Path], Contents]]
"""For suffixes such as ``.rds``, the function that reads such a file."""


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
    suffix = path.suffix.lower()
    if suffix in readers:
        return readers[suffix](path)
    if suffix == ".rds":
        raise InputError(f"{path} needs R. Read it with the command line, or with pipelines.cohorts.load_cohort.")
    return _read_parquet(path) if file_kind(path) == "parquet" else None


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        claimed = parquet.read_metadata(path)
        if claimed.num_rows * claimed.num_columns <= limits.MATRIX_VALUES:
            return pd.read_parquet(path)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is a truncated or damaged Parquet file. Download or copy it again.") from error
    raise limits.too_large(path, limits.MATRIX_VALUES, "values")
