"""What every generator shares: checks on the way in; types, rules, privacy and class sizes on the way out."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from omics.core.neural import Weights
from omics.core.presets import check_preset
from omics.core.storage import State, save_state
from omics.errors import InputError
from omics.synthesis.adjustment import Adjustment
from omics.synthesis.discovery import discover_rules
from omics.synthesis.effects import Roles
from omics.synthesis.privacy import identifying_rows, rare_rules, refuse_free_text, without_extremes
from omics.synthesis.rules import parse_rule, repair, violations
from omics.synthesis.schema import ColumnType, Schema, row_keys, table_state
from omics.synthesis.sizes import apportion, check_size, class_shares

logger = logging.getLogger(__name__)

KIND = "generator"
MAX_CLASSES = 50
MIN_CLASS_SIZE = 3
_CHUNK = 100_000
_PATIENCE = 30

Draw = Callable[[int, int, np.random.Generator], np.ndarray]
"""``draw(rows, label, rng)`` returns up to that many rows of one class, encoded like `Patients.values`.

It is a partial of a module's function, so that a fitted generator can be pickled."""


@dataclass
class Networks:
    """The weights of each network that a fit trained, in order. A fit that is given them trains none."""

    weights: list[Weights] = field(default_factory=list)
    used: int = 0

    def next(self, train: Callable[[np.random.Generator], Weights], rng: np.random.Generator) -> Weights:
        """Return the next network's weights. Either way, ``rng`` goes on alike."""
        [stream] = rng.spawn(1)
        if self.used == len(self.weights):
            self.weights.append(train(stream))
        self.used += 1
        return self.weights[self.used - 1]


@dataclass(frozen=True, eq=False)
class Patients:
    """Training data: encoded columns other than the outcome, their schema, and each row's class, from 0."""

    values: np.ndarray
    schema: Schema
    labels: np.ndarray
    networks: Networks

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, rows: np.ndarray) -> "Patients":
        """Return these rows as a single class."""
        return replace(self, values=self.values[rows], labels=np.zeros_like(self.labels[rows]))


@dataclass(kw_only=True, eq=False, repr=False)
class Generator(BaseEstimator, ABC):
    """Base of the generators of synthetic patients.

    Output has the real table's columns, types, categories, ranges and precision, and breaks none of its rules.
    A fitted generator, saved or not, holds the real rows, so it is as confidential as they are.

    Parameters
    ----------
    rules
        Rules to keep besides those found in the data, such as ``"if smoker == no then pack_years == 0"``.
    types
        "category", "ordered" or "number" for the columns whose values do not show what they are.
    adjust
        Swap values between rows until regressions on the outcome have their real coefficients. This applies to a
        sample in the real class proportions, at least half as large as the real table.
    allow_copies
        Let a synthetic row equal a real patient's, hold a category that under three patients have, or reach a column's
        two most extreme values. That does no harm where the rows are never shared.
    random_state
        Determines the fit, and the sequence of samples after it.

    Attributes
    ----------
    schema_
        The columns of the training table.
    rules_
        The stated rules, then the discovered ones.
    classes_
        The labels of the outcome.
    """

    trains_network = False
    discovers_rules = True
    holds_patient_rows = True
    min_rows = MIN_CLASS_SIZE

    rules: Sequence[str] = ()
    types: Mapping[Any, ColumnType] | None = None
    adjust: bool = False
    allow_copies: bool = False
    random_state: int | None = 0

    @abstractmethod
    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Fit the model, and return the function that draws from it."""

    def fit(self, table: Any, outcome: Any = None, *, time: Any = None, positive: Sequence[Any] = ()) -> Self:
        """Learn from real patients.

        Parameters
        ----------
        table
            One row for each patient.
        outcome
            The name of the column of classes. Or the classes themselves, which become the last column.
        time, positive
            The column of follow-up times, and the classes that are events where their words do not tell.
        """
        table, outcome = _with_outcome(pd.DataFrame(table), outcome)
        return self.fit_roles(table, Roles(outcome, time, list(positive)))

    def save(self, path: str | Path) -> None:
        """Write the generator to a folder, as plain data that holds the real rows. `load_generator` reads it."""
        check_is_fitted(self)
        table, roles = self._given
        state: State = {"generator": self._described(), "table": table_state(table), "roles": asdict(roles)}
        state |= {"networks": self._patients.networks.weights, "holds_patient_rows": self.holds_patient_rows}
        save_state(path, KIND, state)

    def _described(self) -> State:
        parameters = self.get_params(deep=False) | {"types": [*(self.types or {}).items()]}
        inner = parameters.pop("generator", None)
        return {"class": type(self).__name__, "parameters": parameters, "inner": inner and inner._described()}

    def fit_roles(self, table: pd.DataFrame, roles: Roles, weights: Sequence[Weights] = ()) -> Self:
        """Do `fit`. Given the ``weights`` of an earlier fit's networks, it trains none."""
        _check_table(table, outcome := roles.outcome)
        check_preset(getattr(self, "preset", "default"))
        self._given, networks = (table, roles), Networks([*weights])
        self.schema_ = roles.schema(table, self.types)
        self._outcome = None if outcome is None else self.schema_.names.index(outcome)
        self._real = self.schema_.encode(table)
        self._features = [j for j in range(table.shape[1]) if j != self._outcome]
        labels = np.zeros(len(table), int) if self._outcome is None else self._real[:, self._outcome].astype(int)
        self.classes_ = [None] if self._outcome is None else list(self.schema_.columns[self._outcome].categories)  # type: ignore[arg-type]
        self._sizes = np.bincount(labels)
        response = roles.response(table, self.schema_)
        self._rng = np.random.default_rng(self.random_state)
        self._adjustment: Adjustment | partial[Adjustment] | None = None
        if self.adjust and response:  # Fitted when first needed: a small sample is not adjusted.
            self._adjustment = partial(Adjustment, self._real, self.schema_, response, *self._rng.spawn(1))
        stated = [parse_rule(text, self.schema_) for text in self.rules]
        for rule, rows in violations(stated, self._real):
            if len(rows):
                logger.warning("%d real rows break the rule '%s'.", len(rows), rule.describe(self.schema_))
        found = discover_rules(self._real, self.schema_, self._outcome) if self.discovers_rules else []
        self.rules_ = list(dict.fromkeys(stated + found))
        self._kept_rules, self._protected = self.rules_, np.empty(0, np.uint64)
        if not self.allow_copies:
            refuse_free_text(table)
            self._kept_rules = self.rules_ + rare_rules(self._real, self.schema_)
            self._protected = identifying_rows(self._real[:, self._features])
            self.schema_ = without_extremes(self._real, self.schema_)
            self._real = self.schema_.conform(self._real)
            self._protected = np.union1d(self._protected, identifying_rows(self._real[:, self._features]))
        schema = Schema(tuple(self.schema_.columns[j] for j in self._features))
        self._patients = Patients(self._real[:, self._features], schema, labels, networks)
        self._draw = self.learn(self._patients, self._rng)
        return self

    def sample(
        self,
        rows: int | Mapping[Any, int] | None = None,
        *,
        class_ratio: float | None = None,
        seed: int | None = None,
        preview: Callable[[pd.DataFrame], None] | None = None,
    ) -> pd.DataFrame:
        """Return synthetic patients, in random order.

        Parameters
        ----------
        rows
            How many, in all or for each class. By default, as many as were real.
        class_ratio
            Rows of each smaller class for one row of the largest: 1 is balanced. By default, the real proportions.
        seed
            Starts a new sequence of samples.
        preview
            Gets the table before its adjustment, when each column already has its final distribution.
        """
        check_is_fitted(self)
        self._rng = self._rng if seed is None else np.random.default_rng([seed, 1])
        if isinstance(rows, Mapping):
            if unknown := set(rows) - set(self.classes_):
                raise InputError(f"The outcome has no class '{unknown.pop()}'. It has: {self.classes_}.")
            counts = np.array([rows.get(label, 0) for label in self.classes_])
        else:
            total = check_size(len(self._real) if rows is None else rows, len(self.schema_.columns))
            counts = apportion(total, class_shares(self._sizes, class_ratio))
        check_size(min(counts.min(), 0) or counts.sum(), len(self.schema_.columns))
        values = np.empty((counts.sum(), len(self.schema_.columns)), order="F")
        places = np.split(self._rng.permutation(len(values)), np.cumsum(counts)[:-1])
        for label, free in enumerate(places):
            self._fill(values, free, label)
        if preview:
            preview(self.schema_.decode(values))
        is_like_real = class_ratio is None and not isinstance(rows, Mapping) and len(values) >= len(self._real) / 2
        if self._adjustment is not None and is_like_real:
            self._adjustment = self._adjustment() if isinstance(self._adjustment, partial) else self._adjustment
            self._adjustment.apply(values, self._is_allowed, self._rng)
        return self.schema_.decode(values)

    def _fill(self, values: np.ndarray, free: np.ndarray, label: int) -> None:
        """Draw rows of a class until acceptable ones have taken all the free places."""
        tried = kept = failures = 0
        while len(free):
            wanted = min(int(np.ceil(len(free) * (tried + 1) / (kept + 1))), _CHUNK)
            rows = self._acceptable(self._draw(wanted, label, self._rng), label)[: len(free)]
            values[free[: len(rows)]] = rows
            free, tried, kept = free[len(rows) :], tried + wanted, kept + len(rows)
            failures = failures + 1 if len(rows) <= wanted // 1000 else 0
            if failures > _PATIENCE or (tried > _CHUNK and kept < tried // 1000):
                which = "" if self._outcome is None else f" of class '{self.classes_[label]}'"
                raise InputError(
                    f"Almost no generated row{which} keeps the rules and differs from every real patient. "
                    "Check the stated rules, add patients or columns, train for longer, or allow copies."
                )

    def _acceptable(self, drawn: np.ndarray, label: int) -> np.ndarray:
        rows = np.full((len(drawn), len(self.schema_.columns)), float(label), order="F")
        rows[:, self._features] = self._patients.schema.conform(drawn)
        good = repair(self._kept_rules, rows, self._real, self.schema_, self._outcome, self._rng)
        return rows[good & self._is_new(rows)]

    def _is_new(self, rows: np.ndarray) -> np.ndarray:
        keys = row_keys(rows[:, self._features])
        return self._protected.searchsorted(keys) == self._protected.searchsorted(keys, "right")

    def _is_allowed(self, rows: np.ndarray) -> np.ndarray:
        good = self._is_new(rows)
        for _, broken in violations(self._kept_rules, rows):
            good[broken] = False
        return good


class ClassByClass(Generator):
    """Base of the generators that fit a separate model to each class."""

    @abstractmethod
    def learn_class(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Fit the model of one class."""

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Fit the model of every class."""
        classes = range(patients.labels.max() + 1)
        draws = [self.learn_class(patients.subset(patients.labels == label), rng) for label in classes]
        return partial(_draw_class, draws)


def _draw_class(draws: list[Draw], rows: int, label: int, rng: np.random.Generator) -> np.ndarray:
    return draws[label](rows, 0, rng)


def _with_outcome(table: pd.DataFrame, outcome: Any) -> tuple[pd.DataFrame, Any]:
    if not pd.api.types.is_list_like(outcome) or isinstance(outcome, tuple):
        return table, outcome
    if np.shape(outcome) != (len(table),):
        raise InputError(f"There are {len(table)} rows, but the outcome has the shape {np.shape(outcome)}.")
    name = str(getattr(outcome, "name", None) or "outcome")
    while name in table:
        name += "_"
    return table.assign(**{name: np.asarray(outcome)}), name


def _check_table(table: pd.DataFrame, outcome: Any) -> None:
    if len(table) < MIN_CLASS_SIZE:
        raise InputError(f"A generator needs at least {MIN_CLASS_SIZE} patients, and the table has {len(table)}.")
    if outcome is None:
        return
    if outcome not in table or table.shape[1] < 2:
        raise InputError(f"The table needs the outcome column '{outcome}' and at least one other.")
    if missing := table[outcome].isna().sum():
        raise InputError(f"The outcome '{outcome}' is missing in {missing} rows. Leave those rows out.")
    sizes = table[outcome].astype(object).value_counts()
    if not 2 <= len(sizes) <= MAX_CLASSES:
        raise InputError(f"The outcome '{outcome}' has {len(sizes)} class(es), and needs 2 to {MAX_CLASSES}.")
    if sizes.min() < MIN_CLASS_SIZE:
        raise InputError(
            f"Class '{sizes.idxmin()}' of '{outcome}' has {sizes.min()} patient(s). Fewer than {MIN_CLASS_SIZE} can "
            "only be copied. Merge the class with another, or leave it out."
        )
