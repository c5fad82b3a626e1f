"""Finds what a name stands for: a clinical column, a feature of a layer, a mutation, or a column of another file."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from omics.clinical.covariates import choose_covariates
from omics.clinical.findings import OpenDecision
from omics.clinical.names import is_known_later
from omics.clinical.patients import identifier_column
from omics.clinical.tables import row_identifiers, table_cohort
from omics.clinical.times import stated_unit
from omics.clinical.values import require_numbers, spelt_alike
from omics.core.cohort import Cohort
from omics.core.columns import find_column, require_column
from omics.core.units import DAYS
from omics.errors import InputError
from omics.plots.words import in_words
from omics.preprocessing.depth import comparable_layer
from omics.preprocessing.identifiers import match_features
from pipelines.cohorts import load_table

MUTATION = "mutation"
_FEWEST_CARRIERS = 5
_MOST_CODES = 6
_NAMES_GROUPS = re.compile(r"subtype|cluster|group", re.IGNORECASE)


def find_variable(cohort: Cohort, name: str, endpoint: str, parameter: str, cautions: list[str]) -> pd.Series:
    """Return each patient's number or category, and add to ``cautions`` why it may flatter a result.

    ``name`` is a clinical column, a gene or probe, ``LAYER:FEATURE``, ``mutation:GENE`` or ``FILE:COLUMN``.
    ``parameter`` is the argument that gave it.
    """
    source, _, feature = name.partition(":")
    if not find_column(cohort.clinical, name):
        if feature and (source in cohort.layers or source == MUTATION):
            if (values := _feature(cohort, source, feature)) is None:
                raise InputError(f"{cohort.name} has no single '{feature}' in its {source} data.")
            return values
        if feature and Path(source).is_file():
            return _from_file(cohort, source, feature, endpoint, cautions)
        if (values := _only_feature(cohort, name, parameter)) is not None:
            return values
    try:
        covariates = choose_covariates(cohort.clinical, [name])[0]
    except InputError as error:
        if find_column(cohort.clinical, name):
            raise
        others = f"Nor is it a gene or probe. For a column of another file, write `{parameter}=FILE:{name}`."
        raise InputError(f"{error}. {others}") from None
    if not covariates:
        raise InputError(f"'{name}' is constant, so it cannot divide the patients.")
    [covariate] = covariates
    if is_known_later(covariate.column):
        cautions.append(
            f"'{name}' seems to be known only after baseline. Patients must survive to reach it, which flatters them. "
            "If its time is recorded, name that with `onset`."
        )
    raw, read = cohort.clinical[covariate.column], covariate.values(cohort.clinical).rename(name)
    if covariate.kind in ("number", "age") or raw.dtype.kind in "iuf":
        return read
    labels = spelt_alike(raw.where(read.notna())).rename(name)
    if covariate.kind in ("category", "sex"):
        return labels
    return labels.cat.set_categories(
        read.groupby(labels, observed=True).mean().sort_values(kind="stable").index, ordered=True
    )


def rejoined(cohort: Cohort, names: Sequence[str]) -> list[str]:
    """Join neighbours that were one column's name, with a comma in it."""
    for end in range(len(names), 1, -1):
        if "," in (column := find_column(cohort.clinical, ",".join(names[:end])) or ""):
            return [column, *rejoined(cohort, names[end:])]
    return [names[0], *rejoined(cohort, names[1:])] if names else []


def is_marker(values: pd.Series) -> bool:
    """Tell a measurement, which must be cut into groups, from the codes of groups."""
    is_named = bool(_NAMES_GROUPS.search(str(values.name))) and values.dtype.kind in "iuf" and not (values % 1).any()
    return values.dtype.kind in "iuf" and values.nunique() > _MOST_CODES and not is_named


def layer_values(cohort: Cohort, name: str) -> pd.DataFrame:
    """Return a layer on the scale on which its values are compared."""
    if name not in cohort.layers:
        raise InputError(f"{cohort.name} has no layer '{name}'. It has: {', '.join(cohort.layers) or 'none'}.")
    return comparable_layer(cohort, name)


def read_onsets(cohort: Cohort, names: Sequence[str], unit: str | None) -> pd.DataFrame:
    """Return the changes that `split_follow_up` takes, from columns of the time at which something began.

    ``unit`` is that of a column which states none.
    """
    changes = []
    for name in names:
        column = require_column(cohort.clinical, name, source=cohort.name)
        if (own := stated_unit(cohort.clinical, column) or unit) not in DAYS:
            raise InputError(f"'{column}' states no unit of time. Give it with `time_unit`.")
        days = require_numbers(cohort.clinical[column], cohort.name) * DAYS[own]
        changes.append(pd.DataFrame({"time": days, f"After {column}": 1}, cohort.patients))
    return pd.concat(changes)


def _only_feature(cohort: Cohort, name: str, parameter: str) -> pd.Series | None:
    found = {source: _feature(cohort, source, name) for source in (*cohort.layers, MUTATION)}
    known = {source: values for source, values in found.items() if values is not None}
    if len(known) > 1 and MUTATION in known and (known[MUTATION] == "Mutated").sum() < _FEWEST_CARRIERS:
        del known[MUTATION]
    if len(known) > 1:
        readings = {
            f"{source}, {one.count()} patients": {parameter: f"{source}:{name}"} for source, one in known.items()
        }
        raise OpenDecision(f"{cohort.name} has '{name}' in several kinds of data.", readings)
    return next(iter(known.values()), None)


def _feature(cohort: Cohort, source: str, name: str) -> pd.Series | None:
    if source == MUTATION:
        if cohort.mutations is None or not len(genes := cohort.mutations["gene"].dropna().unique()):
            return None
        from omics.clonality.drivers.selection import DriverSelector

        if (position := match_features(pd.Index([name]), pd.Index(genes))[0]) < 0:
            return None
        status = DriverSelector(copy_number=False).status(cohort, [genes[position]]).iloc[:, 0]
        labels = pd.Categorical.from_codes(status.fillna(-1).astype(int), ["Wild type", "Mutated"])
        return pd.Series(labels, status.index, name=f"{name} mutation")
    if (position := match_features(pd.Index([name]), cohort.layers[source].columns)[0]) < 0:
        return None
    scale = ", log2" if cohort.scales[source] in ("counts", "linear") else ""
    return layer_values(cohort, source).iloc[:, position].astype(float).rename(f"{name} ({in_words(source)}{scale})")


def _from_file(cohort: Cohort, path: str, column: str, endpoint: str, cautions: list[str]) -> pd.Series:
    table = _by_patient(cohort, Path(path))
    if "endpoint" in table:
        table = table[table["endpoint"] == endpoint]
    values = table[require_column(table, column, source=path)].dropna()
    if (values.groupby(level=0).nunique() > 1).any():
        raise InputError(f"{path} gives some patients several values of '{column}'. Keep one row for each patient.")
    if seen := table.get("in_training", pd.Series()).astype(str).str.casefold().isin(["true", "1"]).sum():
        cautions.append(f"The model behind '{column}' was trained on {seen} of these patients, which flatters it.")
    values = values.groupby(level=0).first()
    return values if values.dtype.kind in "iuf" else spelt_alike(values)


def _by_patient(cohort: Cohort, path: Path) -> pd.DataFrame:
    table = load_table(path)
    patients = row_identifiers(table_cohort(table, str(path))).astype(str)
    column = identifier_column(table)
    if column is None or not patients.isin(cohort.patients).any():
        raise InputError(f"{path} names no patient of {cohort.name}. Give both a column of patient identifiers.")
    return table.drop(columns=column).set_axis(patients.to_numpy())[patients.isin(cohort.patients).to_numpy()]
