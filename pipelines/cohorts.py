"""Loads the cohorts and tables that commands are given, routing R's files to R."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from omics.clinical.tables import EndpointOptions, table_cohort, with_endpoints
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.io.archives import is_archive
from omics.io.containers import SeveralCohortsError
from omics.io.flagged import Exclude, apply_exclusions, read_identifiers
from omics.io.formats.seer import read_case_listing
from omics.io.read import read_as_recorded, read_cohort
from omics.io.summary import summarise
from omics.io.tables.records import split_part
from omics.io.tables.stored import R_SUFFIXES, Contents, only_element

logger = logging.getLogger(__name__)
_COHORT_FILE = re.compile(r"(?i)\.(h5mu|h5ad|ya?ml)$|series_matrix|\.sdrf\.")
_CLINICAL_TABLE = re.compile(r"(?i)clinical\.(tsv|csv|txt|xlsx|parquet)(\.gz)?")


def load_cohort(
    path: str | Path, exclude: Exclude = None, keep_flagged: bool = False, *, outcomes: bool = True
) -> Cohort:
    """Read a cohort as `omics.read_cohort` does, and also from R's files.

    Parameters
    ----------
    path, exclude, keep_flagged, outcomes
        As in `omics.read_cohort`.

    Returns
    -------
    Cohort

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.io.folder import write_cohort
    >>> from omics.simulation import simulate_cohort
    >>> write_cohort(simulate_cohort(20), folder := mkdtemp())
    >>> len(load_cohort(folder).patients)
    20
    """
    return read_cohort(path, exclude, keep_flagged, outcomes=outcomes, readers=_READERS)


def load_cohorts(
    paths: Iterable[str | Path], exclude: Exclude = None, keep_flagged: bool = False, *, outcomes: bool = True
) -> list[Cohort]:
    """Read each cohort as `load_cohort` does. A file that holds a list of cohorts gives them all."""
    cohorts, paths = [], list(paths)
    for path in paths:
        if len(paths) > 1:
            logger.info("Reading %s", path)
        try:
            cohorts.append(load_cohort(path, exclude, keep_flagged, outcomes=outcomes))
        except SeveralCohortsError as several:
            if not all(name.startswith(str(Path(path).expanduser())) for name in several.paths):
                raise
            cohorts += load_cohorts(several.paths, exclude, keep_flagged, outcomes=outcomes)
    return cohorts


def load_table(path: str | Path) -> pd.DataFrame:
    r"""Read a table as `read_table` does, and also from one of R's files or a SEER*Stat export.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "table.csv")).write_text("patient,age\nP1,71\nP2,58\n")
    >>> load_table(path)["age"].tolist()
    [71, 58]
    """
    if split_part(Path(path))[0].suffix.lower() not in R_SUFFIXES:
        return read_case_listing(Path(path))
    from wrappers.r.rds import read_rds

    return read_case_listing(Path(path), dict.fromkeys(R_SUFFIXES, read_rds))


def load_rows(
    path: str | Path, exclude: Path | None = None, keep_flagged: bool = False, *, outcomes: bool = False
) -> Cohort:
    """Read a cohort, or a plain table as a cohort without layers. A folder that holds only its table is that table."""
    if (table := _plain_table(Path(path))) is None:
        return load_cohort(path, exclude, keep_flagged, outcomes=outcomes)
    cohort = table_cohort(load_table(table), str(path))
    logger.info(*cohort.reading)
    if cohort.patients.name == "patient":
        return apply_exclusions(cohort, exclude and read_identifiers(exclude, _READERS), keep_flagged)
    if exclude:
        raise InputError(f"`exclude` needs a column that gives each row its own patient, and {path} has none.")
    return cohort


def load_outcomes(
    path: str | Path,
    exclude: Path | None = None,
    keep_flagged: bool = False,
    endpoint: str | None = None,
    **stated: Unpack[EndpointOptions],
) -> Cohort:
    """Read a cohort or a plain table with its endpoints, or with the one that is ``stated``; see `with_endpoints`."""
    if not any(stated.values()) and _plain_table(Path(path)) is None:
        return load_cohort(path, exclude, keep_flagged)
    rows = load_rows(path, exclude, keep_flagged)
    cohort = with_endpoints(rows, endpoint, **stated)
    for line in cohort.reading[len(rows.reading) :]:
        logger.info(line)
    return apply_exclusions(cohort, keep_flagged=True)


def _plain_table(path: Path) -> Path | None:
    if split_part(path)[0].suffix.lower() in R_SUFFIXES:
        return path if isinstance(only_element(_read_with_r(path)), pd.DataFrame) else None
    if not path.is_dir():
        return None if _COHORT_FILE.search(path.name) or is_archive(path) else path
    files = [file for file in path.iterdir() if not file.name.startswith(".")]
    return files[0] if len(files) == 1 and _CLINICAL_TABLE.fullmatch(files[0].name) else None


def inspect_cohort(path: str | Path, exclude: Exclude = None, keep_flagged: bool = False) -> dict[str, Any]:
    """Say what a cohort holds before any default exclusion, and what an analysis would leave out."""
    recorded = read_as_recorded(path, readers=_READERS)
    names = read_identifiers(Path(exclude), _READERS) if isinstance(exclude, str | Path) else exclude
    return summarise(recorded, apply_exclusions(recorded, names, keep_flagged, allow_empty=True))


def _read_with_r(path: Path) -> Contents:
    from wrappers.r.rds import read_contents

    return read_contents(path)


_READERS = dict.fromkeys(R_SUFFIXES, _read_with_r)
