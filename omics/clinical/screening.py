"""Columns that must not be predictors: identifiers, free text, and whatever gives the outcome away."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from omics.clinical.dates import holds_dates
from omics.clinical.names import is_follow_up, is_known_later, words
from omics.clinical.patients import patient_column
from omics.clinical.values import RARE, categories, has_fractions, parse_numbers, pool_rare

LEAK_AUC = 0.98
_IDENTIFIER = re.compile(
    r"\b(id|uid|uuid|barcode|accession|nbr|identifier)$|^(sample|index|row|record|unnamed)( \d+)?$"
)
_PERSONAL = re.compile(
    r"\b(sur|fore|first|last|given|family|full|middle|maiden) ?names?\b|\b(post|postal|zip) ?code\b|^(zip|tel|mobile)$"
    r"|\b(initials|address|street|e ?mail|phone|telephone|ssn|passport|next of kin)\b"
    r"|\b(hospital|hosp|nhs|chart|record|case|file|insurance|security|pathology|specimen|tel|mobile) ?(no|nr|number)$"
)
_REMARK = re.compile(r"\b(comments?|notes?|remarks?|free ?text)$")
_DATED = re.compile(r"\b(date|dob|dod|born|birth ?da(te|y))\b")


def unusable_columns(table: pd.DataFrame, patients: np.ndarray | None = None) -> dict[str, str]:
    """Return the columns of identifiers, personal details, dates and free text, each with the reason.

    ``table`` is as `typed` gives it, and ``patients`` codes each row's patient where some have several rows.
    """
    reasons = {str(name): _unusable(column, patients) for name, column in table.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def screen_columns(
    table: pd.DataFrame, outcomes: Sequence[np.ndarray] = (), *, horizon: bool = False
) -> dict[str, str]:
    """Return the columns that are constant or give the outcome away, each with the reason.

    Parameters
    ----------
    table
        Candidate predictors, as `typed` gives them.
    outcomes
        Boolean outcomes of the rows. A column that all but determines one of them is a leak.
    horizon
        Whether patients censored before a horizon are left out, which makes the calendar year a leak.
    """
    reasons = {
        name: _constant(column) or _known_later(column, horizon) or _gives_away(column, outcomes, table.shape[1])
        for name, column in table.items()
    }
    return {str(name): reason for name, reason in reasons.items() if reason}


def _constant(column: pd.Series) -> str | None:
    distinct = column.nunique()
    if distinct <= 1 and (column.count() in (0, len(column)) or pd.api.types.is_numeric_dtype(column)):
        return "has one value" if distinct else "is empty"
    return None


def _unusable(column: pd.Series, patients: np.ndarray | None) -> str | None:
    if patients is not None:  # A value that a patient's rows repeat counts once.
        column = column[~pd.Series(pd.factorize(column)[0] * (patients.max() + 1) + patients).duplicated().to_numpy()]
    name, known = words(column.name), column.dropna()
    distinct, is_text = known.nunique(), not pd.api.types.is_numeric_dtype(column)
    is_named = patient_column(known.to_frame()) or _PERSONAL.search(name)
    is_named = distinct > 2 and (is_named or (_IDENTIFIER.search(name) and distinct > 0.3 * len(known)))
    if name.startswith("record number") or (is_named and (name == "id" or not has_fractions(known))):
        return "is an identifier"
    if (_DATED.search(name) and distinct > 10) or holds_dates(known):
        return "holds dates"
    if (
        is_follow_up(str(column.name)) and distinct > 5 and not (name == "t" and is_text)
    ):  # As text, T is the tumour's stage.
        return "is a follow-up time"
    if not is_text:
        return _serial(known.to_numpy(float))
    is_varied = distinct > max(10, 0.5 * len(known)) or (distinct > 2 and _REMARK.search(name))
    return "is free text or an identifier" if is_varied or (distinct and (pool_rare(known) == RARE).all()) else None


def _serial(values: np.ndarray) -> str | None:
    """Tell row numbers, and record numbers: whole, all different, of one length of six digits or more, not rounded."""
    values = values[np.isfinite(values)]
    if len(values) <= 20:
        return None
    if (np.diff(values) == 1).mean() > 0.9:
        return "numbers the rows"
    is_long = values.min() >= 1e5 and int(np.log10(values.min())) == int(np.log10(values.max()))
    is_exact = not (values % 1).any() and (values % 10).any()
    return "looks like an identifier" if is_long and is_exact and len(np.unique(values)) == len(values) else None


def _known_later(column: pd.Series, horizon: bool) -> str | None:
    name = words(column.name)
    if is_known_later(str(column.name)):
        return "is known only after follow-up"
    is_year = re.search(r"\b(year|yr)\b", name) and "birth" not in name and pd.api.types.is_numeric_dtype(column)
    if horizon and is_year and column.min() > 1900:
        return "reflects the length of follow-up: recent patients count only if they had the event"
    return None


def _gives_away(column: pd.Series, outcomes: Sequence[np.ndarray], columns: int) -> str | None:
    for y in outcomes:
        cases, controls = int(y.sum()), int((~y).sum())
        if not cases or not controls:
            continue
        strength = _strength(column, y)
        chance = 2 * columns * ndtr((0.5 - strength) / np.sqrt((len(y) + 1) / (12 * cases * controls)))
        if strength >= LEAK_AUC and chance < 0.01:
            return f"gives the outcome away: alone, it has an AUC of {strength:.3f}"
    return None


def _strength(column: pd.Series, y: np.ndarray) -> float:
    """Return the AUC of a column by itself: of its values, its gaps, or its categories' rates in other rows."""
    from omics.stats.binary import auc  # It brings scikit-learn, which a search for names does not need.

    if not pd.api.types.is_numeric_dtype(column):
        codes = categories(column).codes.astype(int) + 1
        others = np.bincount(codes)[codes] - 1
        return auc(y, (np.bincount(codes, y)[codes] - y + y.mean()) / (others + 1))
    values = parse_numbers(column)
    fills = (-np.inf, np.inf) if np.isnan(values).any() else (0,)
    return 0.5 + max(abs(auc(y, np.where(np.isnan(values), fill, values)) - 0.5) for fill in fills)
