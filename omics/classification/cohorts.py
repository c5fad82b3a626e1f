"""A Cohort or a plain table as a classification task, with latent features learnt from training patients."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from omics.classification.task import MIN_CLASS_ROWS, Task, label_rows, outcome_table
from omics.clinical.covariates import choose_covariates, covariate_table
from omics.clinical.dates import holds_dates
from omics.clinical.findings import OpenDecision
from omics.clinical.labels import define_outcome
from omics.clinical.names import RELAPSE, is_follow_up, named_columns, role
from omics.clinical.pairs import entry_columns, own_times
from omics.clinical.screening import screen_columns, unusable_columns
from omics.clinical.tables import table_cohort
from omics.clinical.times import follow_up_columns
from omics.clinical.values import has_fractions, holds_ranges, pool_rare, typed
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.errors import InputError

logger = logging.getLogger(__name__)


class TaskOptions(TypedDict, total=False):
    """The keyword arguments of `cohort_task`."""

    time: str | None
    horizon: float | None
    time_unit: str | None
    positive: Sequence[str] | None
    competing: Sequence[str] | None
    covariates: Sequence[str] | None
    drop: Sequence[str] | None
    keep: Sequence[str] | None
    group: str | None


def prepare_task(
    table: pd.DataFrame, outcome: str, *, source: object = "The table", **options: Unpack[TaskOptions]
) -> Task:
    """Derive a table's outcome, and choose its predictors.

    Parameters
    ----------
    table, source
        A row for each patient or visit, and the table's name in messages.
    outcome, **options
        As in `cohort_task`.

    Returns
    -------
    Task

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> list(prepare_task(simulate_cohort().clinical, "sex", positive=["male"], covariates=["age"]).features)
    ['age']
    """
    cohort = table_cohort(table, str(source))
    task = cohort_task(cohort, outcome, **options)
    return task.labelled_as(table, cohort)


def cohort_task(
    cohort: Cohort,
    outcome: str,
    *,
    time: str | None = None,
    horizon: float | None = None,
    time_unit: str | None = None,
    positive: Sequence[str] | None = None,
    competing: Sequence[str] | None = None,
    covariates: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    group: str | None = None,
    any_follow_up: bool = False,
    drop_doubtful: bool = False,
) -> Task:
    """Derive the outcome and choose the predictors.

    Parameters
    ----------
    cohort
        Its layers, if it has any, give latent features.
    outcome
        An endpoint such as OS, or the column of labels or events.
    time, horizon, time_unit
        The column of follow-up times, the horizon in days, and the column's unit where its name does not tell.
        Or ``time`` names columns of dates: "START,END", or "START,EVENT,LAST_CONTACT" if the event has its own.
        Patients censored by the horizon count by their chance of the event, never as negative.
    positive, competing
        The labels that mean yes, and those of an event that rules it out, where their wording does not tell.
    covariates
        The only clinical predictors. By default these are the baseline variables where there are omics layers, and
        otherwise all columns that are no identifiers or leaks.
    drop, keep
        Columns to leave out, and columns to use although they look like identifiers or leaks.
    group
        The column whose rows must stay on one side of every split. A patient column with repeats is found unasked.
    any_follow_up
        Without a horizon, take the status at the end of follow-up, however short that was. The time is not read.
    drop_doubtful
        Leave out the columns that may be leaks, and do not ask about them.

    Returns
    -------
    Task

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort_task(simulate_cohort(), "OS", horizon=365).endpoint
    'OS'
    """
    source, clinical = cohort.name, cohort.clinical
    if horizon is not None and not 0 < horizon < np.inf:
        raise InputError(f"The horizon is {horizon:g}. Give a positive number of days.")
    chosen, notes = choose_covariates(clinical, covariates) if covariates or cohort.layers else (None, [])
    endpoint = None if time or time_unit or positive or competing else _endpoint(cohort, outcome, horizon)
    if endpoint:
        outcome, time, time_unit = endpoint, f"{endpoint}.time", "days"
    table = outcome_table(cohort, endpoint)
    competing = ["2"] if endpoint and table[endpoint].eq(2).any() else competing
    [outcome] = named_columns(table, [outcome], source)
    times = named_columns(table, time.split(",") if time else (), source)
    chosen = chosen and [covariate for covariate in chosen if covariate.column != outcome]
    features = table if chosen is None else covariate_table(clinical, chosen)
    dropped = dict.fromkeys(
        named_columns(features if chosen is None else table.assign(**features), drop, source), "was dropped on request"
    )
    kept = named_columns(features, keep, source) if chosen is None else list(features)
    if outcome in times:
        raise InputError(
            f"'{outcome}' cannot be both the outcome and its time. Name the column of events in `outcome`."
        )
    visible = table.drop(columns=list({*dropped, *kept} - {outcome}), errors="ignore")
    is_unit_given = bool(time_unit)
    if any_follow_up and horizon is None:
        times, time_unit = times or own_times(visible, outcome)[:1], time_unit or "days"
    else:
        times = _follow_up(visible, outcome, times, horizon, chosen is None, source)
    definition = define_outcome(
        table,
        outcome,
        times,
        positive=positive or (),
        competing=competing or (),
        unit=time_unit,
        horizon=horizon,
        source=source,
    )
    task = label_rows(cohort, table, definition, group and named_columns(table, [group], source)[0])
    _check_classes(task, source)
    described = definition if horizon else replace(definition, time=None, dates=())
    reading = described.reading(table, is_unit_given=is_unit_given, is_event_given=bool(positive))
    within = "" if horizon is None else f" by day {horizon:g}"
    reading = f"Outcome: {reading}; {task.y.sum():,} of {len(task):,} rows{within}"
    for line in (reading, *task.notes):
        logger.info(line)
    asked = {"drop": list(dropped), "keep": kept}
    if task.group and task.group not in kept and not has_fractions(table[task.group]):
        dropped[task.group] = "groups the rows"
    task = replace(
        task, dropped=dropped, notes=(*task.notes, *notes), endpoint=endpoint, reading=(*cohort.reading, reading)
    )
    features = features.loc[task.everyone.index].drop(columns=[outcome, *times, *dropped], errors="ignore")
    task, doubts = _screened(task, features, kept, drop_doubtful)
    entries = (
        entry_columns(visible.filter([f"{endpoint}.entry"]) if endpoint else visible, times[-1]) if horizon else []
    )
    if entries or doubts:
        raise _doubt(entries, doubts, asked, source)
    if not task.features.shape[1] and not cohort.layers:
        why = "".join(f" '{name}' {reason}." for name, reason in list(task.dropped.items())[:8])
        raise InputError(f"{source} has no column left to predict from.{why} Name columns to use with `keep`.")
    return replace(task, covariates=tuple(one for one in chosen or () if one.name in task.features))


def fit_subtyper(cohort: Cohort | None, patients: pd.Index, seed: int = 0) -> Any:
    """Return a Subtyper fitted to these patients alone, or None if there are no omics layers."""
    if cohort is None or not cohort.layers:
        return None
    from omics.subtyping import Subtyper

    return Subtyper(n_subtypes=2, random_state=seed).fit(cohort.subset(patients))


def with_latent(features: pd.DataFrame, cohort: Cohort | None, subtyper: Any) -> pd.DataFrame:
    """Add a fitted Subtyper's latent features to a table indexed by patient; NaN for a patient with no layer."""
    if subtyper is None:
        return features
    if cohort is None or not cohort.layers:
        raise InputError("This model uses omics layers. Give it a cohort, not a lone table.")
    return features.join(subtyper.transform(cohort.subset(features.index)))


def _endpoint(cohort: Cohort, outcome: str, horizon: float | None) -> str | None:
    """Return the endpoint that an outcome names, as OS and OS_STATUS both name OS, unless its column is to be read."""
    named = None if role(outcome).is_about(RELAPSE) else role(outcome).endpoint or None
    if read := [name for name in cohort.endpoints if name.casefold() == outcome.casefold() or name == named]:
        return read[0]
    column = find_column(cohort.clinical, outcome)
    is_whole = column and len(own_times(cohort.clinical, column)) == 1 and f"{column}.competing" not in cohort.clinical
    return named if column is None or (horizon and not is_whole) else None


def _follow_up(
    table: pd.DataFrame, outcome: str, times: list[str], horizon: float | None, any_counts: bool, source: str
) -> list[str]:
    """Return the columns of the outcome's follow-up. Follow-up without a horizon is refused."""
    others = follow_up_columns(table.drop(columns=outcome)) if any_counts else []
    dates = [name for name in table if any_counts and is_follow_up(name) and holds_dates(table[name])]
    if not times and not others and dates:
        raise InputError(
            f"{source} holds follow-up dates ('{dates[0]}'), so a patient without the event may only have been "
            "followed briefly. Give `horizon=DAYS`, and name the columns of dates in `time=START,EVENT,LAST_CONTACT`. "
            "If the outcome does not depend on the length of follow-up, name the follow-up dates in `drop`."
        )
    own = own_times(table, outcome) if not times and (horizon or role(outcome).endpoint is not None) else []
    listed = ", ".join((times or own or others)[:6])
    if horizon is None and listed:
        raise InputError(
            f"{source} holds follow-up times ({listed}), so a patient without the event may only have been followed "
            "briefly. Give `time=COLUMN` and `horizon=DAYS`. If the outcome does not depend on the length of "
            "follow-up, name those columns in `drop`."
        )
    if horizon and not times and len(own) != 1:
        choices = f" It may be one of: {listed}." if listed else ""
        raise InputError(f"A horizon needs the time of '{outcome}' in {source}. Name it with `time`.{choices}")
    return times or own


def _screened(task: Task, before: pd.DataFrame, kept: list[str], drop_doubtful: bool) -> tuple[Task, dict[str, str]]:
    """Give a task those of these columns that are no identifiers or leaks, or that are ``kept``. Return the doubts."""
    features = pd.DataFrame({name: typed(values) for name, values in before.items()}, index=before.index)
    patients = None if task.patients is None else pd.factorize(task.everyone.to_numpy(), use_na_sentinel=False)[0]
    outcomes = [task.y == 1] + ([task.outcome.events(task.table, "") == 1] if task.outcome.horizon else [])
    caught = unusable_columns(features.drop(columns=kept, errors="ignore"), patients)
    withheld, candidates = (*task.dropped, *caught), features.drop(columns=[*kept, *caught], errors="ignore")
    leaks, doubts = screen_columns(candidates.iloc[: len(task)], outcomes, task.days)
    caught |= leaks | (doubts if drop_doubtful else {})
    for name, reason in caught.items():
        logger.info("Column '%s' is not a predictor: it %s.", name, reason)
    features = features.drop(columns=list(caught))
    lost = features.isna().sum() - before[features.columns].isna().sum()
    unread = [
        f"{n} cells of '{name}' hold no usable number, and count as missing." for name, n in lost.items() if n > 0
    ]
    for note in unread:
        logger.warning(note)
    for name, values in features.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).items():
        features[name] = values if holds_ranges(values) else pool_rare(values, patients)
    task = replace(task, dropped=task.dropped | caught, withheld=withheld, notes=(*task.notes, *unread))
    return task.with_predictors(features), {} if drop_doubtful else doubts


def _doubt(entries: list[str], leaks: dict[str, str], asked: dict[str, list[str]], source: str) -> OpenDecision:
    """Ask about a delayed entry or else the possible leaks. The answers repeat what the user has ``asked`` so far."""
    if entries:
        return OpenDecision(
            f"{source}: '{entries[0]}' may be the time at which patients came under observation. Those who died before "
            "they could enter are then missing, and the risk by a horizon would come out too low. Count time from "
            "entry, or analyse survival itself.",
            {"all were observed from time zero": {"drop": asked["drop"] + entries}},
        )
    reasons = " ".join(f"'{name}' {reason}." for name, reason in leaks.items())
    return OpenDecision(
        f"{source}: {reasons} If that is the outcome's follow-up, give it as `time`, with a `horizon`.",
        {
            "known only later": {"drop": [*asked["drop"], *leaks]},
            "known at baseline": {"keep": [*asked["keep"], *leaks]},
        },
    )


def _check_classes(task: Task, source: str) -> None:
    cases, controls = int(task.y.sum()), int(len(task) - task.y.sum())
    if min(cases, controls) >= MIN_CLASS_ROWS:
        return
    outcome, remedy = task.outcome, "Add patients, or choose another outcome."
    if outcome.time and not outcome.dates:
        remedy = f"'{outcome.time}' is read in {outcome.unit}; the horizon is in days. Change `horizon` or `time_unit`."
    raise InputError(
        f"{source} has {cases} rows with the outcome ({outcome}) and {controls} without; "
        f"each class needs at least {MIN_CLASS_ROWS}. {remedy}"
    )
