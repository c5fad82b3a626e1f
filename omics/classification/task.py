"""A table made ready for classification: predictors, an outcome, and the account of all that was left out."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from omics.classification.censored import Censored, choose_hosts, never_followed
from omics.clinical.covariates import Covariate, covariate_table
from omics.clinical.encoding.encoder import TableEncoder
from omics.clinical.findings import OpenDecision
from omics.clinical.labels import Outcome, status_at
from omics.clinical.names import role
from omics.clinical.tables import repeated_patients, row_identifiers, table_cohort, with_endpoints
from omics.clinical.values import categories, has_fractions, measurements, select_columns
from omics.core.cohort import Cohort
from omics.core.columns import find_column, require_column
from omics.errors import InputError
from omics.stats.horizon import drawn_labels, event_chances, known_weights

logger = logging.getLogger(__name__)
MIN_CLASS_ROWS = 5


@dataclass(frozen=True, eq=False)
class Task:
    """The rows whose outcome is known, with their predictors.

    Attributes
    ----------
    features
        Predictors, with text and gaps, under the index of the table that they came from. A category that fewer than
        three patients have reads "(rare)", so that no model or report can give it away.
    y
        1 where the outcome occurred, otherwise 0.
    table, outcome, endpoint
        These rows with all their columns, how ``y`` was read from them, and the cohort's endpoint if it is one.
    weights
        How many patients each row stands for in a score; all 1 without censoring.
    days, censored
        At a horizon: these rows' follow-up, and the patients whose follow-up ended earlier.
    chances
        In a `completed` task, each row's chance of the outcome, from which ``y`` was drawn.
    identifiers, named
        Each row's patient if the table names them, or else its row number from 1.
    groups, group
        Codes of the rows that belong together, and their column; None if every row stands alone.
    dropped
        The reason for each column that is no predictor.
    withheld
        Those of them that no output may show: identifiers, dates, follow-up times, free text and what was dropped.
    left_out
        ``patient`` and ``reason`` of each row that is neither among these nor among the censored.
    reading, notes
        How the rows were read and what was assumed, in sentences.
    cohort, covariates
        The cohort whose layers give latent features, and the clinical variables where only those are predictors.
    """

    features: pd.DataFrame
    y: np.ndarray
    outcome: Outcome
    weights: np.ndarray
    identifiers: np.ndarray
    groups: np.ndarray | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    left_out: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["patient", "reason"]))
    notes: tuple[str, ...] = ()
    cohort: Cohort | None = None
    covariates: tuple[Covariate, ...] = ()
    named: bool = False
    withheld: tuple[str, ...] = ()
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    group: str | None = None
    endpoint: str | None = None
    simulated: bool = False
    reading: tuple[str, ...] = ()
    days: np.ndarray | None = None
    censored: Censored | None = None
    chances: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def patients(self) -> np.ndarray | None:
        """A code for each row's patient, or None if no patient is known to have several rows."""
        if not self.named or self.groups is None:
            return None
        return _group_codes(pd.Series(self.identifiers))

    @property
    def exclusions(self) -> pd.DataFrame:
        """``patient`` and ``reason`` of each row that was left out, or is only left out of the scores."""
        if not self.censored:
            return self.left_out
        reason = f"censored by day {self.outcome.horizon:g}: helps to fit, and is not scored"
        unscored = pd.DataFrame({"patient": self.censored.identifiers, "reason": reason}, dtype=object)
        return pd.concat([self.left_out, unscored], ignore_index=True)

    @property
    def prevalence(self) -> float:
        """The outcome's risk, among the censored too."""
        return float(np.average(self.y, weights=self.weights))

    def subset(self, rows: np.ndarray) -> "Task":
        """Return the task of the rows at these positions, or of those where a mask is true."""
        arrays = {name: getattr(self, name) for name in ("y", "weights", "identifiers", "groups", "days", "chances")}
        return replace(
            self,
            features=self.features.iloc[rows],
            table=self.table.iloc[rows],
            censored=self.censored and self.censored.beside(rows, len(self)),
            **{name: None if values is None else values[rows] for name, values in arrays.items()},  # type: ignore[arg-type]
        )

    def completed(self, seed: int = 0, X: np.ndarray | None = None) -> "Task":
        """Return the task to fit a model to: the censored come last, each with a drawn outcome and its chance.

        The chances are learnt from these rows alone: from their predictors, or from ``X`` if they are encoded already.
        """
        if not (censored := self.censored):
            return self
        X, days, status, horizon = self._follow_up(X)
        chances = event_chances(X, days, status, horizon)
        return replace(
            self,
            features=self.all_features,
            table=pd.concat([self.table, censored.table]),
            y=drawn_labels(chances, seed),
            chances=chances,
            weights=np.ones(len(days)),
            identifiers=self.everyone.to_numpy(),
            groups=None if self.groups is None else np.append(self.groups, self.groups[censored.hosts]),
            days=days,
            censored=None,
        )

    @property
    def all_features(self) -> pd.DataFrame:
        """The predictors of these rows, followed by those of the censored."""
        return (
            pd.concat([self.features, self.censored.features[self.features.columns]])
            if self.censored
            else self.features
        )

    @property
    def everyone(self) -> pd.Series:
        """The identifiers of these rows, followed by those of the censored, under their row labels."""
        parts: list[Any] = [self, self.censored] if self.censored else [self]
        return pd.concat([pd.Series(part.identifiers, part.table.index) for part in parts])

    def with_features(self, features: pd.DataFrame) -> "Task":
        """Give these rows and the censored their rows of a table."""
        censored = self.censored and replace(self.censored, features=features.loc[self.censored.table.index])
        return replace(self, features=features.loc[self.table.index], censored=censored)

    def with_predictors(self, predictors: pd.DataFrame) -> "Task":
        """Give every row its predictors, and the rows of known status the weights that make up for the censored."""
        task = self.with_features(predictors)
        if not self.censored:
            return task
        X, days, status, horizon = task._follow_up()
        weights = known_weights(X, days, status, horizon)[: len(self)]
        notes = self.notes
        if groups := never_followed(task.all_features, days >= horizon * (1 - 1e-3), np.isnan(status)):
            note = (
                f"Nobody is followed to day {horizon:g} where {', or where '.join(groups[:5])}. Their risk is carried "
                "on from their shorter follow-up, assuming proportional hazards, and no score can check it."
            )
            logger.warning(note)
            notes = (*notes, note)
        return replace(task, weights=weights / weights.mean(), notes=notes)

    def _follow_up(self, X: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Return the encoded predictors, days and status of these rows and the censored, and the horizon."""
        assert self.censored and self.days is not None and self.outcome.horizon
        if X is None:
            features = self.all_features
            X = TableEncoder().fit_transform(features) if features.shape[1] else np.empty((len(features), 0))
        status = np.append(self.y, np.full(len(self.censored), np.nan))
        return X, np.append(self.days, self.censored.days), status, self.outcome.horizon

    def check_unseen(self, test: "Task", source: object) -> "Task":
        """Refuse a test set that repeats these rows. One that only repeats their identifiers comes back with a note."""
        known, new = (part._fingerprints() for part in (self, test))
        shared = new.index.isin(known.index)
        # Tables without identifiers number their rows from 1, and two patients may look alike by chance.
        if (copied := pd.MultiIndex.from_arrays([new.index, new]).isin([*known.items()]).sum()) > shared.sum() / 2:
            raise InputError(f"{source} repeats {copied:,} rows of the training table. A test needs other patients.")
        if not shared.any() or not (self.named and test.named):
            return test
        note = (
            f"{shared.sum():,} test rows have the identifier of a training patient. "
            "If they are the same people, the test scores are too high."
        )
        logger.warning(note)
        return replace(test, notes=(*test.notes, note))

    def _fingerprints(self) -> pd.Series:
        cells = {
            name: column.astype(float) if pd.api.types.is_numeric_dtype(column) else categories(column)
            for name, column in self.features.items()
        }
        hashes = pd.util.hash_pandas_object(pd.DataFrame(cells | {None: self.y}), index=False)
        return hashes.set_axis(self.identifiers.astype(str))

    def like(self, other: Cohort | pd.DataFrame, *, source: object = "The test table") -> "Task":
        """Read another cohort's or table's outcome in the same way, with the same predictors. One class is enough."""
        cohort = other if isinstance(other, Cohort) else table_cohort(other, str(source))
        table = outcome_table(cohort, self.endpoint)
        needed = [self.outcome.column, *self.outcome.time_columns]
        table = table.rename(columns={require_column(table, name, source=cohort.name): name for name in needed})
        task = label_rows(cohort, table, self.outcome, self.group and find_column(table, self.group))
        if not len(task):
            raise InputError(f"{cohort.name} has no row whose outcome ({self.outcome}) is known.")
        if self.days is not None and task.days is not None and not (self.endpoint or self.outcome.dates):
            ratio = np.quantile(task.days, 0.9) / np.quantile(self.days, 0.9)
            if len(task) >= 2 * MIN_CLASS_ROWS and not 1 / 6 < ratio < 6 and not role(str(self.outcome.time)).unit:
                raise InputError(
                    f"{cohort.name}: '{self.outcome.time}' does not seem to be in {self.outcome.unit}. Convert it."
                )
        task = replace(task, covariates=self.covariates).with_predictors(self.predictors(cohort))
        return task if other is cohort else task.labelled_as(other, cohort)

    def labelled_as(self, table: pd.DataFrame, cohort: Cohort) -> "Task":
        """Return the task under the row labels of the table that its cohort was made from."""
        labels = table.index if table.index.is_unique else pd.RangeIndex(len(table))

        def relabelled(part: Any) -> Any:
            rows = labels[cohort.patients.isin(part.table.index)]
            return replace(part, features=part.features.set_axis(rows), table=part.table.set_axis(rows))

        return replace(relabelled(self), censored=self.censored and relabelled(self.censored))

    def predictors(self, cohort: Cohort) -> pd.DataFrame:
        """Return this task's predictors for every patient of another cohort."""
        if self.covariates:
            features = covariate_table(cohort.clinical, self.covariates)
        else:
            features = select_columns(cohort.clinical, self.features.columns, cohort.name)
            numbers = self.features.select_dtypes(["number", "bool"])
            features = features.assign(**{name: measurements(features[name], cohort.name) for name in numbers})
        TableEncoder(reference=True).fit(self.features.iloc[:5000, :100]).check_coding(features, cohort.name)
        return features


def outcome_table(cohort: Cohort, endpoint: str | None) -> pd.DataFrame:
    """Return the clinical table, with an endpoint in ``X`` (2 for a competing event), ``X.time`` and ``X.entry``."""
    if endpoint is None:
        return cohort.clinical
    try:
        outcome = (cohort if cohort.endpoints else with_endpoints(cohort, endpoint)).outcome(endpoint)
    except OpenDecision as decision:
        raise decision.settled_by(lambda one: {key.replace("event", "outcome"): one[key] for key in one}) from None
    status = (outcome["event"] + 2 * outcome.get("competing", 0)).astype("Int8")
    times = {f"{endpoint}.{name}": outcome[name] for name in ("time", "entry") if name in outcome}
    return cohort.clinical.assign(**{endpoint: status}, **times)


def label_rows(cohort: Cohort, table: pd.DataFrame, outcome: Outcome, group: str | None) -> Task:
    """Return the task of a cohort's rows with a known outcome, still without predictors."""
    status = events = outcome.events(table, cohort.name)
    reasons = np.full(len(table), f"{outcome.column} is missing or unknown", dtype=object)
    notes, days = [], None
    if outcome.horizon is not None:
        days = outcome.days(table, events, cohort.name)
        followed = ~np.isnan(events) & (days >= 0)
        status = status_at(np.where(followed, days, np.nan), events, outcome.horizon)
        status[followed & outcome.competes(table)] = 0
        reasons[~np.isnan(events)] = f"{outcome.time} is missing or negative"
        reasons[followed] = f"censored by day {outcome.horizon:g}"
    known, patients = ~np.isnan(status), row_identifiers(cohort)
    groups = _group_codes(table[group]) if group else np.arange(len(table))
    if group is None and not cohort.layers:
        if not patients.dropna().duplicated().any() and (found := repeated_patients(table)):
            patients = table[found]
        if patients.dropna().duplicated().any():
            group, groups = str(patients.name), _group_codes(patients)
            notes.append(f"Rows with the same '{group}' are one patient's, and stay together in every split.")
            patients = row_identifiers(cohort) if has_fractions(patients) else patients
    y, identifiers = status[known].astype(int), patients.to_numpy()
    earlier = cohort.left_out[["patient", "reason"]]
    censored, lost = None, ~known
    if days is not None and known.any() and (early := followed & ~known).any():
        hosts = choose_hosts(groups, known, early)
        censored = Censored(table[early], table.loc[early, []], identifiers[early], days[early], hosts)
        lost &= ~early
    exclusions = pd.DataFrame({"patient": identifiers[lost], "reason": reasons[lost]}, dtype=object)
    return Task(
        table.loc[known, []],
        y,
        outcome,
        weights=np.ones(len(y)),
        identifiers=identifiers[known],
        groups=groups[known] if group else None,
        left_out=pd.concat([earlier, exclusions], ignore_index=True),
        notes=tuple(notes),
        cohort=cohort if cohort.layers else None,
        named=patients.name is not None,
        table=table[known],
        group=group,
        simulated=cohort.simulated,
        days=None if days is None else days[known],
        censored=censored,
    )


def _group_codes(column: pd.Series) -> np.ndarray:
    codes = categories(column).codes.astype(np.int64)
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
