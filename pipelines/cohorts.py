"""Loads the cohorts and tables that commands are given, routing R's files to R."""

from pathlib import Path
from typing import Any

import pandas as pd

from omics.core.cohort import Cohort
from omics.io.flagged import Exclude, apply_exclusions, read_identifiers
from omics.io.formats.seer import read_case_listing
from omics.io.read import read_as_recorded, read_cohort
from omics.io.summary import summarise


def load_cohort(
    path: str | Path, exclude: Exclude = None, keep_flagged: bool = False, *, outcomes: bool = True
) -> Cohort:
    """Read a cohort as `omics.read_cohort` does, and also from ``.rds`` files."""
    return read_cohort(path, exclude, keep_flagged, outcomes=outcomes, readers=_READERS)


def load_table(path: str | Path) -> pd.DataFrame:
    """Read a table as `read_table` does, and also from an ``.rds`` file or a SEER*Stat export."""
    return read_case_listing(Path(path), _READERS)


def inspect_cohort(path: str | Path, exclude: Exclude = None, keep_flagged: bool = False) -> dict[str, Any]:
    """Say what a cohort holds before any default exclusion, and what an analysis would leave out."""
    recorded = read_as_recorded(path, readers=_READERS)
    names = read_identifiers(Path(exclude), _READERS) if isinstance(exclude, str | Path) else exclude
    return summarise(recorded, apply_exclusions(recorded, names, keep_flagged, allow_empty=True))


def _read_rds(path: Path) -> pd.DataFrame | Cohort:
    from wrappers.r.rds import read_rds

    return read_rds(path)


_READERS = {".rds": _read_rds}
