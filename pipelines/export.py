"""Exports a cohort and its results for R and for MuData's tools."""

from pathlib import Path

import pandas as pd

from omics.core.cohort import Cohort
from omics.core.outputs import output_folder
from omics.errors import InputError, MissingExtraError
from omics.io.tables.reader import read_table

_SUFFIXES = (".rds", ".h5mu")
_NAME_COLUMNS = ("patient", "sample", "feature", "gene", "gene_set", "genes", "term", "variable")


def export(cohort: Cohort, out: str | Path, results: str | Path | None = None) -> list[Path]:
    """Write a cohort with the tables of a results folder, and return the files written.

    Parameters
    ----------
    out
        A file that ends in ``.rds`` or ``.h5mu``, or a folder for both ``cohort.rds`` and ``cohort.h5mu``.
    results
        The folder that ``run``, ``subtype``, ``drivers`` or ``validate`` wrote for this cohort.
    """
    out = Path(out)
    tables = {} if results is None else read_results(Path(results), cohort)
    if out.suffix.lower() in _SUFFIXES:
        _write(cohort, tables, out)
        return [out]
    with output_folder(out, "export") as folder:
        for suffix in _SUFFIXES:
            _write(cohort, tables, folder / f"cohort{suffix}")
    return [out / f"cohort{suffix}" for suffix in _SUFFIXES]


def read_results(folder: Path, cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Read the tables of a results folder, and check that its patients are the cohort's."""
    tables = {path.stem: _read_result(path) for path in sorted(folder.glob("[!.]*.tsv"))}
    if not tables:
        raise InputError(f"{folder} holds no results. Name the folder that 'prognomics run' wrote.")
    for name, table in tables.items():
        # These two also list patients who are not in the cohort.
        if name not in ("exclusions", "conflicts") and "patient" in table:
            strangers = table["patient"][~table["patient"].isin(cohort.patients)].nunique()
            if strangers:
                raise InputError(
                    f"{folder / name}.tsv has {strangers} patients who are not in {cohort.name}. Name the cohort that "
                    "was analysed, with the same --exclude and --keep-flagged."
                )
    return tables


def _read_result(path: Path) -> pd.DataFrame:
    table = read_table(path, text=lambda name: name in _NAME_COLUMNS, allow_empty=True)
    for name, column in table.select_dtypes(object).items():
        if name not in _NAME_COLUMNS and {*column.dropna()} <= {"True", "False"} and column.count():
            table[name] = column.map({"True": True, "False": False}).astype("boolean" if column.hasnans else bool)
    return table if len(table) else table.astype(object)


def _write(cohort: Cohort, results: dict[str, pd.DataFrame], path: Path) -> None:
    if path.suffix.lower() == ".rds":
        from wrappers.r.rds import write_rds

        try:
            write_rds(cohort, path, results=results)
        except MissingExtraError as error:
            raise MissingExtraError(f"An --out that ends in .h5mu needs no R, but .rds does. {error}") from None
    else:
        from omics.io.formats.h5mu import write_h5mu

        write_h5mu(cohort, path, results=results)
