"""Columns that must not be predictors: identifiers, free text, and whatever gives the outcome away."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from omics.clinical.values import RARE, categories, parse_numbers, pool_rare, require_numbers

LEAK_AUC = 0.98
_ENDPOINT = r"(os|dss|dfi|pfi|dfs|pfs|rfs|efs|mfs|dmfs|ttp|ttr)"
_EVENT = r"(death|died|dead|deceased|recur|recurrence|recurred|relapse|progression|event)"
_UNIT = r"(time|days?|weeks?|wks|months?|mos?|mths|years?|yrs?)"
_FOLLOW_UP = re.compile(
    rf"^(time|t|(d|r|s|fu|rfs|pfs|os|surv|event) ?time|{_UNIT} (fu|followed)|time (in )?(days|months|years))$"
    rf"|^{_ENDPOINT} (in )?{_UNIT}\b|\b(survival|surv|fu|{_EVENT}) (in )?{_UNIT}\b|\bfollow ?up\b|\blast contact\b"
    r"|^(date )?(of )?last (seen|visit|known alive)( date| on)?$|^(os|dfs|pfs|rfs|dss|(overall )?survival)$"
    rf"|^{_UNIT} (to|until) (last|{_EVENT}|new tumor)|\b(new tumor event|death)\b.* days to$"
)
_LATER = re.compile(
    rf"^({_ENDPOINT}|{_EVENT}|overall survival|(disease|progression|relapse|recurrence) free)( status| event| flag)?$"
    r"|^(status|outcome|censor|censored|cens|alive|survived|redaction)$|\b(vital|tumou?r|survival|cancer) status\b"
    r"|\b(cause|date|year|age) (of|at) death\b|\bdeath (cause|date|classification)\b|\bcod\b|\bnew tumou?r event\b"
    r"|^survival months flag$|^sequence number$|^total number of .*tumou?rs\b|\bfollow ?up recode\b"
    rf"|\b(treatment|therapy) outcome\b|^{_EVENT} (type|site|date)$"
)
_PATIENT = re.compile(
    r"^(id|pid|ptid|mrn|usubjid|subjid|name|patient|subject|participant|case|donor)$|\bpatient barcode$"
    r"|^(patient|subject|participant|person|case|donor|pat|pt)( submitter)? ?(id|nbr|no|num|number|name|code)$"
)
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
_CODE = re.compile(r"\b(id|code)$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\w{{1,3}}[-/.]\d{{2,4}}(\b|T)|(\d\d?(st|nd|rd|th)?[-\s])?{_MONTH}[-\s]+(\d\d?,? )?\d{{2,4}}\b"
    r"|(19|20)\d\d-?(0[1-9]|1[0-2])(-?(0[1-9]|[12]\d|3[01]))(\.0)?$",
    re.IGNORECASE,
)


def words(name: object) -> str:
    """Return a column's name as lower-case words: "OS.time" is "os time", and "PatientID" is "patient id"."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))).strip().casefold()


def follow_up_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns whose names and values are those of a follow-up time."""
    named = [name for name in table.columns if _FOLLOW_UP.search(words(name)) and not words(name).startswith("year of")]
    timed = [name for name in named if not holds_dates(table[name])]
    return [name for name in timed if pd.Series(parse_numbers(table[name])).nunique() > 5]


def follow_up_dates(table: pd.DataFrame) -> list[str]:
    """Return the columns that hold the date on which a patient was last seen."""
    return [name for name in table.columns if _FOLLOW_UP.search(words(name)) and holds_dates(table[name])]


def patient_column(table: pd.DataFrame) -> str | None:
    """Return the column that identifies patients, if one is named so. Two repeated values are a flag, as in "case"."""
    fewest = max(min(len(table), 3), 1)
    named = [name for name in table.columns if _PATIENT.search(words(name)) and table[name].nunique() >= fewest]
    return min(named, key=lambda name: (words(name) == "name", words(name) == "id"), default=None)


def row_identifiers(table: pd.DataFrame) -> np.ndarray:
    """Return each row's patient if the table names them, or else its number from 1."""
    patient = patient_column(table)
    return table[patient].to_numpy() if patient else np.arange(1, len(table) + 1)


def typed(column: pd.Series) -> pd.Series:
    """Return a column as numbers if it holds measurements, and as text if it holds categories or codes."""
    if pd.api.types.is_numeric_dtype(column):
        if column.dtype.kind == "f":  # Infinity, or the largest float, which some programs write for a gap.
            column = column.where(column.abs() < 1e100)
        is_code = _CODE.search(words(column.name)) and column.nunique() > 2 and not _has_fractions(column)
        return column.convert_dtypes().astype(object).where(column.notna(), np.nan) if is_code else column
    distinct = pd.Series(column.dropna().unique())
    plain = ~np.isnan(parse_numbers(distinct, bands=False))
    # Words among numbers ("pending") are gaps. Codes among them ("V57") show that the numbers are codes too.
    if plain.sum() > 10 and plain.mean() >= 0.7 and not distinct[~plain].astype(str).str.match(r"[A-Za-z]+\d").any():
        return pd.Series(parse_numbers(column), index=column.index, name=column.name)
    return column


def measurements(column: pd.Series, source: object = "The table") -> np.ndarray:
    """Read a new table's column that held numbers in training. Words are an error, or gaps as in `typed`."""
    numbers = parse_numbers(column)
    return numbers if np.isfinite(numbers).sum() == column.count() else require_numbers(typed(column), source)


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
    is_named = _PATIENT.search(name) or _PERSONAL.search(name)
    is_named = distinct > 2 and (is_named or (_IDENTIFIER.search(name) and distinct > 0.3 * len(known)))
    if name.startswith("record number") or (is_named and (name == "id" or not _has_fractions(known))):
        return "is an identifier"
    if (_DATED.search(name) and distinct > 10) or holds_dates(known):
        return "holds dates"
    if _FOLLOW_UP.search(name) and distinct > 5 and not (name == "t" and is_text):  # As text, T is the tumour's stage.
        return "is a follow-up time"
    if not is_text:
        return _serial(known.to_numpy(float))
    is_varied = distinct > max(10, 0.5 * len(known)) or (distinct > 2 and _REMARK.search(name))
    return "is free text or an identifier" if is_varied or (distinct and (pool_rare(known) == RARE).all()) else None


def holds_dates(column: pd.Series) -> bool:
    """Tell whether most values are dates, written as text or as numbers such as 20240131."""
    known = column.dropna()
    if not len(known) or (pd.api.types.is_numeric_dtype(known) and known.min() < 19_000_000):
        return False
    return bool(np.mean([bool(_DATE.match(str(value))) for value in known.head(200)]) > 0.8)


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


def _has_fractions(column: pd.Series) -> bool:
    """Tell a measurement, such as the texture feature "Id", from an identifier or a code."""
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def _known_later(column: pd.Series, horizon: bool) -> str | None:
    name = words(column.name)
    if _LATER.search(name):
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
