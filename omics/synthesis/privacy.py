"""What of the real patients must not reappear: their rows, rare categories, extreme numbers and free text."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from omics.clinical.values import FEWEST_SHARING, RARE, pool_rare
from omics.errors import InputError
from omics.synthesis.rules import Condition, Rule
from omics.synthesis.schema import Column, Schema, row_keys

_STAGING = re.compile(r"((stage|grade|[cpy]{0,2}[TNMGR]) ?([0-4x]|is)|(stage |grade )?(I{1,3}|IV))[a-d]?[1-3]?", re.I)


def is_staging(label: object) -> bool:
    """Say whether a label is a stage or a grade, such as "Stage IV" or "pT4a", which is no secret however rare."""
    return bool(_STAGING.fullmatch(str(label).strip()))


def refuse_free_text(table: pd.DataFrame) -> None:
    """Refuse a column of text whose values could only be copied from single patients."""
    for name, column in table.items():
        distinct = column.nunique() if column.dtype.kind == "O" else 0
        if distinct > max(10, 0.6 * column.count()) or (distinct and (pool_rare(column) == RARE).all()):
            raise InputError(
                f"Column '{name}' holds free text or identifiers ({distinct:,} different values). "
                "A generator could only copy them. Drop the column, or group its values."
            )


def identifying_rows(values: np.ndarray) -> np.ndarray:
    """Return the keys of the real rows that must not reappear.

    That is all of them, unless the columns are so coarse that real patients often equal each other. Then only the
    rows of a single patient are protected, and none where most patients have a double.
    """
    keys, counts = np.unique(row_keys(values), return_counts=True)
    with_double = counts[counts > 1].sum() / len(values)
    return keys if with_double < 0.05 else keys[(counts == 1) & (with_double < 0.5)]


def rare_rules(real: np.ndarray, schema: Schema) -> list[Rule]:
    """Return rules against the categories, and the whole columns of numbers, that under three patients have.

    Categories that were pooled as "(rare)" count too, since that is none of the table's own.
    """
    rules = []
    for j, column in enumerate(schema.columns):
        known = real[~np.isnan(real[:, j]), j]
        if column.categories is not None:
            counts = np.bincount(known.astype(int), minlength=len(column.categories))
            is_secret = np.array([not is_staging(label) for label in column.categories], dtype=bool)
            rare = np.flatnonzero((counts < FEWEST_SHARING) & is_secret | (column.categories == RARE))
            rules += [Rule((), Condition(j, "not in", tuple(rare.astype(float))))] if len(rare) else []
        elif 0 < len(known) < FEWEST_SHARING:
            rules.append(Rule((), Condition(j, "is missing")))
    return rules


def without_extremes(real: np.ndarray, schema: Schema) -> Schema:
    """Return a schema whose numbers run only from the third smallest to the third largest real value."""
    return Schema(tuple(_narrowed(column, values) for column, values in zip(schema.columns, real.T, strict=True)))


def identifying_cells(values: np.ndarray, real: np.ndarray, schema: Schema) -> np.ndarray:
    """Return a mask of the cells that hold a rare category or an extreme number, or belong to a copied row."""
    limits = np.array([(column.low, column.high) for column in without_extremes(real, schema).columns])
    cells = (values < limits[:, 0]) | (values > limits[:, 1])
    for rule in rare_rules(real, schema):
        cells[:, rule.then.column] |= ~rule.then.holds(values, if_missing=True)
    return cells | np.isin(row_keys(values), identifying_rows(real))[:, None]


def _narrowed(column: Column, values: np.ndarray) -> Column:
    known = np.sort(values[~np.isnan(values)])
    if column.categories is not None or not len(known):
        return column
    if column.steps is not None:
        # A grade or a stage, on an even scale, is no secret because few have reached it.
        is_scale = len(set(np.diff(column.steps))) <= 1
        shared = known.searchsorted(column.steps, "right") - known.searchsorted(column.steps) >= FEWEST_SHARING
        if len(steps := column.steps[is_scale | shared]):
            return replace(column, low=steps[0], high=steps[-1], steps=steps)
    cut = min(FEWEST_SHARING - 1, (len(known) - 1) // 2)
    return replace(column, low=known[cut], high=known[-1 - cut], steps=None)
