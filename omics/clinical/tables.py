"""A plain table as a Cohort without layers: whose rows it holds, and its endpoints."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from omics.clinical.barcodes import patient_id
from omics.clinical.endpoints import NO_ENTRY, chosen_records
from omics.clinical.findings import Findings
from omics.clinical.names import is_identifier
from omics.clinical.outcomes import settle_outcomes
from omics.clinical.patients import as_texts, identifier_column, with_bare_names
from omics.clinical.values import has_fractions
from omics.core.cohort import Cohort
from omics.errors import InputError

_ROW = "row"
_MOST_COMPARED, _MOST_ROWS = 60, 20_000
_FEWEST_PATIENTS, _MOST_VISITS = 10, 50
_CHANCE = 1e-6


class EndpointOptions(TypedDict, total=False):
    """The keyword arguments of `with_endpoints`."""

    time: str | None
    event: str | None
    time_unit: str | None
    positive: Sequence[str] | None
    competing: Sequence[str] | None
    entry: str | None


def table_cohort(table: pd.DataFrame, name: str = "The table") -> Cohort:
    """Make a plain table a Cohort without layers, in the table's order and still without endpoints.

    Parameters
    ----------
    table
        A row for each patient or visit.
    name
        What messages call it.

    Returns
    -------
    Cohort
        Its rows are labelled by patient if each has a patient of its own. Otherwise they keep their labels.

    Examples
    --------
    >>> list(table_cohort(pd.DataFrame({"patient": ["B", "A"], "age": [61, 55]})).patients)
    ['B', 'A']
    """
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(f"{name} has two columns named '{table.columns[table.columns.duplicated()][0]}'. Rename one.")
    column = identifier_column(table)
    patients = pd.Index([patient_id(text) for text in as_texts(table[column])] if column else [], name="patient")
    if not column or patients.has_duplicates or "" in patients:
        patients = (table.index if table.index.is_unique else pd.RangeIndex(len(table))).rename(_ROW)
    known_by = f"'{column}' (evident)" if column else "no column is named for them"
    reading = f"Patients: {known_by}; {len(table):,} rows"
    return Cohort(table.set_axis(patients), name=name, reading=(reading,))


def with_endpoints(cohort: Cohort, endpoint: str | None = None, **stated: Unpack[EndpointOptions]) -> Cohort:
    """Read endpoints from a cohort's clinical table: all that it holds, or the one that the arguments describe.

    Parameters
    ----------
    cohort
        From `table_cohort` or `omics.read_cohort`.
    endpoint
        The only endpoint to read, such as "DFS".
    time, event
        Its columns, where their names do not tell. ``time`` may be "EVENT,LAST_CONTACT", or
        columns of dates as "START,END" or "START,EVENT,LAST_CONTACT".
    time_unit
        "days", "weeks", "months" or "years".
    positive, competing
        The values of ``event`` that mark the event, and those that mark a competing one.
    entry
        The column of the times from which patients were observed, or "none".

    Returns
    -------
    Cohort
        With these endpoints in place of its own, and with their ``reading``.

    Examples
    --------
    >>> table = pd.DataFrame({"months": [12, 24, 6], "cause": [1, 0, 2]})
    >>> cohort = with_endpoints(table_cohort(table), time="months", event="cause", positive=["1"], competing=["2"])
    >>> cohort.outcome("cause")["competing"].tolist()
    [False, False, True]
    """
    findings, table = Findings(), with_bare_names(cohort.clinical)
    is_repeated = (patients := row_identifiers(cohort).dropna()).duplicated().any()
    if is_repeated and stated.get("entry") in (None, NO_ENTRY):
        raise InputError(
            f"{cohort.name} has several rows for '{patients[patients.duplicated()].iloc[0]}' in the column "
            f"'{patients.name}'. An endpoint needs one row for each patient, or the start of each row in `entry`."
        )
    fields = {key.removeprefix("time_"): value for key, value in stated.items()}
    records = chosen_records(table, endpoint, fields, cohort.name, findings)
    endpoints = settle_outcomes(records, findings)
    endpoints = {name: one.assign(patient=patients) if is_repeated else one for name, one in endpoints.items()}
    listed = {"exclusions": findings.exclusions, "conflicts": findings.conflicts}
    tables = {
        name: pd.DataFrame([*getattr(cohort, name).to_numpy(), *rows], columns=getattr(cohort, name).columns)
        for name, rows in listed.items()
    }
    texts = {"notes": (*cohort.notes, *findings.notes), "reading": (*cohort.reading, *findings.reading)}
    return replace(cohort, endpoints=endpoints, **tables, **texts)  # type: ignore[arg-type]


def row_identifiers(cohort: Cohort) -> pd.Series:
    """Return each row's patient. Where a table names none, the result is its row numbers, and has no name."""
    if cohort.patients.name != _ROW:
        return cohort.patients.to_series(name="patient")
    column = identifier_column(cohort.clinical)
    if column is None:
        return pd.Series(range(1, len(cohort) + 1), cohort.patients)
    return cohort.clinical[column].map(lambda name: patient_id(name) if isinstance(name, str) else name)


def repeated_patients(table: pd.DataFrame) -> str | None:
    """Return the column, whatever its name, whose equal values mark the rows of one patient.

    It is named or written like an identifier, or else rows that share its value agree in most other columns.
    """
    table = table.iloc[:_MOST_ROWS, :_MOST_COMPARED].sample(frac=1, random_state=0)  # Sorted rows agree anyway.
    codes = {name: pd.factorize(column)[0] for name, column in table.items() if column.nunique() > 1}
    shares = {name: np.bincount(one + 1) / len(one) for name, one in codes.items()}
    measured = [name for name in codes if has_fractions(table[name])]
    ranks, found = table[measured].rank(), {}
    for name, own in codes.items():
        order = np.argsort(own, kind="stable")
        is_pair = (np.diff(own[order]) == 0) & (own[order][1:] >= 0)
        first, second, distinct = order[:-1][is_pair], order[1:][is_pair], own.max() + 1
        if not len(first) or distinct < max(_FEWEST_PATIENTS, (own >= 0).sum() / _MOST_VISITS):
            continue
        # Two rows agree in a column by chance as often as the sum of its values' squared shares.
        chances = {other: (shares[other] ** 2).sum() for other in codes if other != name}
        chances = {other: chance for other, chance in chances.items() if chance < 0.75}
        steady = [chances[other] for other in chances if (codes[other][first] == codes[other][second]).mean() >= 0.9]
        is_alike = len(steady) > max(1, len(chances) / 2) and bool(np.prod(steady) ** len(first) < _CHANCE)
        is_alike = is_alike or (distinct > 0.1 * len(own) and name not in measured and _are_near(ranks, table[name]))
        is_label = table[name].dtype == object and distinct > 0.1 * len(own) and (own >= 0).mean() > 0.9
        is_label = is_label and bool(table[name].dropna().astype(str).str.fullmatch(r"\D{0,12}\d[\w-]*").all())
        is_named = is_identifier(name) and not has_fractions(table[name])
        is_many = distinct > len(own) * (0.2 if is_named else 0.5)
        if is_alike or ((is_named or is_label) and (is_many or np.prod(steady) ** len(first) < _CHANCE)):
            found[name] = (is_named, not has_fractions(table[name]), len(steady), distinct)
    return max(found, key=found.__getitem__, default=None)


def _are_near(ranks: pd.DataFrame, column: pd.Series) -> bool:
    """Tell whether rows that share a value measure far more alike than rows with neighbouring values.

    That sets a patient's number apart from a quantity, such as age, with which the measurements merely go.
    """
    codes = pd.factorize(column.astype(str).where(column.notna()) if column.dtype == object else column, sort=True)[0]
    order = np.argsort(codes, kind="stable")[(codes < 0).sum() :]
    steps, is_same = ranks.iloc[order].diff().iloc[1:] ** 2, np.diff(codes[order]) == 0
    within, between = steps[is_same].mean(), steps[~is_same].mean()
    ratios = (within / between)[between > ranks.var() / 2]  # The others follow from the value itself.
    chance = np.sqrt(2 * (1 / is_same.sum() + 1 / (~is_same).sum()) / np.clip(len(ratios), 1, 4))
    return len(ratios) > max(1, ranks.shape[1] / 2) and ratios.median() < min(0.75, np.exp(-4 * chance))
