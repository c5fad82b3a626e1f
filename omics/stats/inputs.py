"""What the statistics accept: checked outcomes, and values that are matched to them by patient identifier."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omics.errors import InputError

MAX_GROUPS = 20


class Outcome(NamedTuple):
    """Each patient's time and event and, where they are known, their cohort and the time at which they entered it."""

    time: np.ndarray
    event: np.ndarray
    stratum: np.ndarray | None = None
    entry: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Outcome":
        """Return these patients' outcomes."""
        return Outcome._make(None if values is None else values[rows] for values in self)

    def structured(self) -> np.ndarray:
        """Return the times and events as scikit-survival takes them."""
        return np.rec.fromarrays([self.event, self.time], dtype=[("event", bool), ("time", float)]).view(np.ndarray)


def check_outcome(time: ArrayLike, event: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return times as floats and events as booleans, or say why they are not survival data."""
    if getattr(getattr(time, "dtype", None), "kind", "") in ("m", "M", "b"):
        raise InputError("Survival times must be numbers, such as days since diagnosis, and come before the events.")
    event = in_order_of(time, event, "event")
    try:
        time, event = np.asarray(time, dtype=float), np.asarray(event)
    except (TypeError, ValueError) as error:
        raise InputError(f"Survival times must be numbers: {error}.") from None
    if time.ndim != 1 or time.shape != event.shape or not len(time):
        raise InputError(f"Give one time and one event for each patient, not {time.size} and {event.size}.")
    if not (np.isfinite(time) & (time >= 0)).all():
        raise InputError("Survival times must be known and not negative.")
    if event.dtype != bool and len(others := event[~np.isin(np.where(pd.isna(event), -1, event), (0, 1))]):
        raise InputError(f"Events must be 1 (observed) or 0 (censored), not '{others[0]}'.")
    return time, event.astype(bool)


def as_numbers(values: ArrayLike, what: str, *, ranked: bool = False) -> np.ndarray:
    """Return the values as floats, if all are numbers. Those that are only ``ranked`` may be infinite."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers: {error}.") from None
    if np.isnan(numbers).any() or not (ranked or np.isfinite(numbers).all()):
        raise InputError(f"{what} cannot be missing. Impute them, or leave those patients out.")
    return numbers


def check_entry(time: ArrayLike, entry: ArrayLike | None) -> np.ndarray:
    """Return the times after which patients are at risk. Without any, they are at risk from the start."""
    if entry is None:
        return np.full(np.shape(time), -np.inf)
    entry = np.asarray(pd.to_numeric(np.asarray(in_order_of(time, entry, "entry time")), errors="coerce"), dtype=float)
    entry = np.where(entry == 0, -np.inf, entry)  # Who enters at the start can have an event on that day.
    if wrong := np.count_nonzero(~(entry < np.asarray(time, dtype=float))):
        raise InputError(f"An entry time must be a number below the patient's last time, and {wrong} are not.")
    return entry


def in_order_of(time: Any, values: Any, what: str) -> Any:
    """Return one value for each of the times. Where both carry identifiers, those decide the order."""
    if isinstance(time, pd.Series) and isinstance(values, pd.Series | pd.DataFrame):
        ours, theirs = time.index, values.index
        is_numbered = len(ours) == len(theirs) and any(one.equals(pd.RangeIndex(len(one))) for one in (ours, theirs))
        if not ours.equals(theirs) and theirs.is_unique and ours.isin(theirs).all():
            if is_numbered:
                raise InputError(f"Each {what} could go by its index or by its position. Reindex, or give an array.")
            return values.loc[ours]
        if not ours.equals(theirs) and not is_numbered:
            raise InputError(f"Some patients have no {what}. Index both by patient identifier.")
    if np.shape(values)[:1] != np.shape(time)[:1]:
        raise InputError(f"Give one {what} for each of the {np.size(time)} patients, not {np.size(values)}.")
    return values


def check_labels(y: ArrayLike) -> np.ndarray:
    """Return a yes-or-no outcome as booleans. Any other coding would have to be guessed."""
    labels = np.asarray(y)
    if labels.ndim != 1 or (labels.dtype != bool and not np.isin(np.where(pd.isna(labels), -1, labels), (0, 1)).all()):
        raise InputError("The outcome must be 1 or 0 for each patient. Compare it with its value, as in y == 'Dead'.")
    return labels.astype(bool)


def scores_for(y: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """Return scores of shape (patients) or (repeats, patients) in the second shape, and in the outcome's order."""
    is_labelled = isinstance(scores, pd.Series | pd.DataFrame)
    ordered = in_order_of(y, scores, "score").T if is_labelled else scores
    values = np.atleast_2d(as_numbers(ordered, "Scores", ranked=True))
    if values.shape[1:] != np.shape(y) or (is_labelled and len(values) > 1):
        raise InputError(f"Give one score for each of the {np.size(y)} patients: of two classes, that of the outcome.")
    return values


def matched(values: Any, outcome: pd.DataFrame, strata: pd.Series | None = None) -> tuple[Any, pd.DataFrame]:
    """Return the values and outcomes of the patients who have both, with their rows numbered alike.

    The outcome gains the column ``patient``, and with ``strata`` the column ``stratum``. A patient has one row,
    unless the outcome has ``entry`` and the rows are separate spells of follow-up.
    """
    if not isinstance(outcome, pd.DataFrame) or not {"time", "event"} <= set(outcome):
        raise InputError("The outcome must be a table with the columns time and event, as from cohort.outcome('OS').")
    if not isinstance(values, pd.Series | pd.DataFrame):
        raise InputError(f"Give a pandas Series or table indexed by patient, not a {type(values).__name__}.")
    outcome = outcome.filter(["patient", "time", "event", "competing", "entry", "stratum"])
    outcome = outcome if strata is None else outcome.assign(stratum=_rows_of(strata, outcome.index))
    values = _rows_of(values, outcome.index)
    is_known = outcome.notna().all(axis=1).to_numpy() & pd.DataFrame(values).notna().all(axis=1).to_numpy()
    if not is_known.any():
        names = ", ".join(map(str, pd.DataFrame(values).columns[:10])) if values.ndim > 1 or values.name else "a value"
        raise InputError(f"No patient has both an outcome and {names}. Index them by patient identifier.")
    outcome = outcome.assign(patient=outcome.get("patient", outcome.index.to_flat_index()))[is_known].reset_index(
        drop=True
    )
    outcome["time"], outcome["event"] = check_outcome(outcome["time"], outcome["event"])
    if "competing" in outcome:
        outcome["competing"] = check_outcome(outcome["time"], outcome["competing"])[1] & ~outcome["event"]
    if outcome["patient"].duplicated().any():
        spells = outcome.assign(entry=check_entry(outcome["time"], outcome.get("entry"))).sort_values("time")
        if (spells["entry"] < spells.groupby("patient")["time"].shift()).any():
            raise InputError("Some patients have more than one outcome for the same time. Give each patient once.")
    return values[is_known].reset_index(drop=True), outcome


def grouped(groups: pd.Series | None, outcome: pd.DataFrame, strata: pd.Series | None = None) -> pd.DataFrame:
    """Return the outcome as `matched` does, with the categorical column ``group``."""
    groups = pd.Series("All patients", outcome.index) if groups is None else groups
    if isinstance(groups, pd.DataFrame):
        groups = combine_groups(groups)
    groups, outcome = matched(groups, outcome, strata)
    return outcome.assign(group=groups_of(groups, groups.index).astype("category").cat.remove_unused_categories())


def groups_of(groups: pd.Series, patients: pd.Index) -> pd.Series:
    """Return the groups of those of the patients who have one."""
    known = groups[groups.index.isin(patients)].dropna() if isinstance(groups, pd.Series) else pd.Series()
    if known.empty:
        raise InputError("No row of this table has a group. Index both by patient identifier.")
    if known.nunique() > MAX_GROUPS:
        raise InputError(f"{known.nunique()} groups are too many. Cut the values into {MAX_GROUPS} or fewer.")
    return known


def combine_groups(columns: pd.DataFrame) -> pd.Series:
    """Return a group for each combination of the columns' values, such as ``sex=F, arm=A``.

    Examples
    --------
    >>> list(combine_groups(pd.DataFrame({"sex": ["F", "M"], "arm": [2.0, 1.0]})))
    ['sex=F, arm=2', 'sex=M, arm=1']
    """
    if columns.shape[1] == 1:
        return columns.iloc[:, 0]
    combinations = columns.groupby(list(columns), observed=True)
    names = [
        ", ".join(f"{name}={level_name(value)}" for name, value in zip(columns, values, strict=True))
        for values in combinations.size().index
    ]
    codes = combinations.ngroup().fillna(-1).astype(int)
    return pd.Series(pd.Categorical.from_codes(codes, names), columns.index, name=", ".join(map(str, columns)))


def level_name(value: object) -> str:
    """Write a group's value. A whole number has no decimals, even in a column with missing values."""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _rows_of(values: Any, patients: pd.Index) -> Any:
    if values.index.equals(patients):
        return values
    if values.index.has_duplicates:
        raise InputError("Some patients have more than one group or value. Give each patient once.")
    return values.reindex(patients).infer_objects()
