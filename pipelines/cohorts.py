"""Loads the cohorts and tables that commands are given, routing R's files to R."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from omics.core.cohort import Cohort
from omics.io.containers import SeveralCohortsError
from omics.io.flagged import Exclude, apply_exclusions, read_identifiers
from omics.io.formats.seer import read_case_listing
from omics.io.read import read_as_recorded, read_cohort
from omics.io.summary import summarise
from omics.io.tables.stored import R_SUFFIXES, Contents


def load_cohort(
    path: str | Path, exclude: Exclude = None, keep_flagged: bool = False, *, outcomes: bool = True
) -> Cohort:
    """Read a cohort as `omics.read_cohort` does, and also from R's files."""
    return read_cohort(path, exclude, keep_flagged, outcomes=outcomes, readers=_READERS)


def load_cohorts(
    paths: Iterable[str | Path], exclude: Exclude = None, keep_flagged: bool = False, *, outcomes: bool = True
) -> list[Cohort]:
    """Read each cohort as `load_cohort` does. A file that holds a list of cohorts gives them all."""
    cohorts = []
    for path in paths:
        try:
            cohorts.append(load_cohort(path, exclude, keep_flagged, outcomes=outcomes))
        except SeveralCohortsError as several:
            if not all(name.startswith(str(Path(path).expanduser())) for name in several.paths):
                raise
            cohorts += load_cohorts(several.paths, exclude, keep_flagged, outcomes=outcomes)
    return cohorts


def load_table(path: str | Path) -> pd.DataFrame:
    """Read a table as `read_table` does, and also from one of R's files or a SEER*Stat export."""
    return read_case_listing(Path(path), _READERS)


def inspect_cohort(path: str | Path, exclude: Exclude = None, keep_flagged: bool = False) -> dict[str, Any]:
    """Say what a cohort holds before any default exclusion, and what an analysis would leave out."""
    recorded = read_as_recorded(path, readers=_READERS)
    names = read_identifiers(Path(exclude), _READERS) if isinstance(exclude, str | Path) else exclude
    return summarise(recorded, apply_exclusions(recorded, names, keep_flagged, allow_empty=True))


def _read_with_r(path: Path) -> Contents:
    from wrappers.r.rds import read_contents

    return read_contents(path)


_READERS = dict.fromkeys(R_SUFFIXES, _read_with_r)
