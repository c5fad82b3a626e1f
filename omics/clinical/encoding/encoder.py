"""From a table with text and gaps to the complete numeric matrix that classifiers take."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from omics.clinical.encoding.imputation import fit_equations, impute
from omics.clinical.values import RARE, as_table, categories, holds_ranges, measurements, parse_numbers, select_columns
from omics.core.storage import State
from omics.errors import InputError
from omics.stats.combat import fit_combat, remove_batches

_SKEWED = 2.0
_FEWEST_IN_REGRESSION = 5
_MOST_CLINICAL = 50
_FAR_OFF = 5.0
_MAX_CELLS = 400_000_000
_EQUATION_ROWS = 20_000
_LEARNED = ("numbers", "levels", "knees", "means", "scales", "equations")
_OPTIONAL = ("order", "batch_effects")


class TableEncoder(TransformerMixin, BaseEstimator):
    """Z-scores for numbers, indicators for categories, and chained-equation imputation.

    Bands such as "30-39" are numbers. A missing, rare or unseen category sets no indicator. Columns are matched by
    name, and others are ignored; those of a matrix are taken in order.

    Parameters
    ----------
    unskew
        Put right-skewed, non-negative numbers, such as tumour markers, on a log-like scale first.
    max_levels
        Indicators are made for this many of a column's commonest categories, if they occur at least twice.
    reference
        Make a regression's design matrix: columns keep the table's order and are all standardised, the commonest
        category is the reference, which those of under five rows join, and a gap is the mean.
    batch
        A column of scanners or other batches. It is not encoded: its effects on the numbers are removed, by ComBat.

    Examples
    --------
    >>> TableEncoder().fit_transform(pd.DataFrame({"age": [50, 70]})).tolist()
    [[-1.0], [1.0]]
    """

    def __init__(
        self, *, unskew: bool = False, max_levels: int = 40, reference: bool = False, batch: str | None = None
    ):
        self.unskew = unskew
        self.max_levels = max_levels
        self.reference = reference
        self.batch = batch

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn categories, scales and imputation equations from training rows."""
        table = as_table(X)
        self.feature_names_in_, self.n_features_in_ = table.columns.to_numpy(object), table.shape[1]
        present = table.columns[table.notna().any()]
        is_number = table.dtypes.map(pd.api.types.is_numeric_dtype).astype(bool)
        is_number |= table.columns.isin([name for name in table.columns[~is_number] if holds_ranges(table[name])])
        is_number &= table.columns != self.batch
        self.numbers_ = [name for name in present if is_number[name]]
        self.levels_ = {name: self._common(table[name]) for name in present if not is_number[name]}
        values = self._values(table)
        usable = ~np.isnan(values).all(axis=0)
        self.numbers_, values = np.array(self.numbers_)[usable].tolist(), values[:, usable]
        if not self.columns_ and not self.reference:
            raise InputError("No column has a value to learn from.")
        if len(table) * len(self._owners) > _MAX_CELLS:
            raise InputError(
                f"{len(table):,} rows of {len(self._owners):,} numbers and categories are more than {_MAX_CELLS:,} "
                "cells. Drop columns, or use a sample of the rows."
            )
        self.knees_ = _knees(values) if self.unskew else np.zeros(values.shape[1])
        values, indicators = self._unskewed(values), self._indicators(table)
        scaled = np.hstack([values, indicators]) if self.reference else values
        spread = np.nanstd(scaled, axis=0)
        self.means_ = np.concatenate([np.nanmean(values, axis=0), np.nanmean(indicators, axis=0)])
        self.scales_ = np.ones(len(self.means_))
        is_constant = spread <= 1e-12 * np.abs(self.means_[: len(spread)])
        self.scales_[: len(spread)] = np.where(is_constant, np.inf if self.reference else 1, spread)
        self.order_, self.equations_ = self._regression_order(table.columns) if self.reference else None, []
        if self.numbers_ and not self.reference:
            rows = slice(None, None, -(-len(table) // _EQUATION_ROWS))
            self.equations_ = fit_equations(self._scaled(values[rows], indicators[rows]))
        self.batch_effects_ = None
        if self.batch in self.levels_:
            self.order_ = np.flatnonzero(np.array(self._owners) != self.batch)
            self.batch_effects_ = fit_combat(self.transform(table)[:, : len(self.numbers_)], self._batches(indicators))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the encoded rows: numbers first, then indicators, unless there is a ``reference``."""
        check_is_fitted(self)
        table = self.select(X)
        Z = self._scaled(self._unskewed(self._values(table)), indicators := self._indicators(table))
        impute(Z, self.equations_)
        if self.batch_effects_ is not None:
            numbers = Z[:, : len(self.numbers_)]
            numbers[:] = remove_batches(numbers, self._batches(indicators), self.batch_effects_)
        return Z if self.order_ is None else np.nan_to_num(Z[:, self.order_])

    def select(self, X: Any, source: object = "The table") -> pd.DataFrame:
        """Return the columns that the encoder needs, under the names that they had in training."""
        return select_columns(as_table(X, getattr(self, "feature_names_in_", None)), self.columns_, source)

    def unfamiliar(self, table: pd.DataFrame) -> dict[str, float]:
        """Return the columns in which many values are unseen categories or far-off numbers, with that share."""
        present = [name for name in self.columns_ if name in table]
        table = table[present].reindex(columns=self.columns_)
        count = len(self.numbers_)
        Z = (self._unskewed(self._values(table)) - self.means_[:count]) / self.scales_[:count]
        odd = dict(zip(self.numbers_, (np.abs(Z) > _FAR_OFF).sum(axis=0), strict=True))
        listed = {name: seen for name, seen in self.levels_.items() if len(seen) < self.max_levels}
        odd |= {
            name: table[name].count() - categories(table[name], seen).isin(seen).sum() for name, seen in listed.items()
        }
        shares = pd.Series(odd) / table.count().clip(lower=1)
        return shares[shares > 0.3].to_dict()

    def miscoded(self, table: pd.DataFrame) -> list[str]:
        """Return the columns that must be in another unit or coding than in training, as a sex of 2 among 0 and 1."""
        present = table.reindex(columns=self.columns_)
        numbers = zip(
            self.numbers_, self._unskewed(self._values(present)).T, self.means_, self.scales_, self.knees_, strict=False
        )
        found = [
            name for name, values, mean, spread, knee in numbers if not knee and _is_miscoded(values, mean, spread)
        ]
        worded = [
            name for name, levels in self.levels_.items() if levels and np.isnan(parse_numbers(pd.Series(levels))).all()
        ]
        return found + [
            name for name in worded if present[name].count() and pd.api.types.is_numeric_dtype(present[name])
        ]

    def check_coding(self, table: pd.DataFrame, source: object) -> None:
        """Refuse a table with a `miscoded` column. Wide tables of omics or image features differ by platform anyway."""
        if len(self.numbers_) <= _MOST_CLINICAL and (names := self.miscoded(table)):
            value = table[names[0]].dropna().sort_values().iloc[table[names[0]].count() // 2]
            raise InputError(
                f"{source}: '{names[0]}' is unlike the training data, with values such as {value}. "
                "Give it the unit and coding that it had there, or leave its cells empty."
            )

    @property
    def columns_(self) -> list[str]:
        """The table's columns that are used."""
        return [*self.numbers_, *self.levels_]

    @property
    def sources_(self) -> np.ndarray:
        """For each encoded column, the table's column that it comes from."""
        return self._ordered(self._owners)

    @property
    def terms_(self) -> dict[str, list[int]]:
        """The encoded columns that belong to each of the table's."""
        return {name: np.flatnonzero(self.sources_ == name).tolist() for name in dict.fromkeys(self.sources_.tolist())}

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the encoded columns."""
        indicators = [f"{name}={level}" for name, levels in self.levels_.items() for level in levels]
        return self._ordered(self.numbers_ + indicators).astype(object)

    def to_state(self) -> State:
        """Return the fitted encoder as plain data."""
        return {"parameters": self.get_params()} | {name: getattr(self, f"{name}_") for name in _LEARNED + _OPTIONAL}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a fitted encoder."""
        if "parameters" not in state:  # Format 1 kept a regression's encoder in the table's order, with no reference.
            return cls(reference=True)._from_design(state)
        encoder = cls(**state["parameters"])
        for name in _LEARNED + _OPTIONAL:
            setattr(encoder, f"{name}_", state.get(name) if name in _OPTIONAL else state[name])
        return encoder

    def _from_design(self, state: State) -> Self:
        self.numbers_ = [name for name, levels in state["levels"].items() if levels is None]
        used = {name: [*state["seen"][name][:1], *own] for name, own in state["levels"].items() if own is not None}
        self.levels_ = {name: [*dict.fromkeys(own + state["seen"][name])] for name, own in used.items()}
        self.knees_, self.equations_, self.batch_effects_ = np.zeros(len(self.numbers_)), [], None
        is_used = [True] * len(self.numbers_) + [one in used[name] for name in used for one in self.levels_[name]]
        self.order_ = np.array([n for n in self._regression_order(pd.Index(state["levels"])) if is_used[n]], dtype=int)
        self.means_, self.scales_ = np.zeros(len(self._owners)), np.ones(len(self._owners))
        with np.errstate(divide="ignore"):
            self.means_[self.order_], self.scales_[self.order_] = state["mean"], 1 / state["weight"]
        return self

    @property
    def _owners(self) -> list[str]:
        return self.numbers_ + [name for name, levels in self.levels_.items() for _ in levels]

    def _batches(self, indicators: np.ndarray) -> np.ndarray:
        return indicators[:, np.array(self._owners[len(self.numbers_) :]) == self.batch]

    def _ordered(self, names: list[str]) -> np.ndarray:
        return np.array(names, dtype=str)[slice(None) if self.order_ is None else self.order_]

    def _regression_order(self, columns: pd.Index) -> np.ndarray:
        owners = pd.Index(self._owners, dtype=object)
        used = np.flatnonzero(owners.duplicated() | owners.isin(self.numbers_))
        return used[np.argsort(columns.get_indexer(owners[used]), kind="stable")]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _common(self, column: pd.Series) -> list[str]:
        labels = categories(column)
        counts = np.bincount(labels.codes.astype(int) + 1)[1:] * (labels.categories != RARE)
        order = np.argsort(-counts, kind="stable")[: self.max_levels]
        if self.reference:
            return list(labels.categories[order[counts[order] >= min(counts.max(), _FEWEST_IN_REGRESSION)]])
        return sorted(labels.categories[order[counts[order] >= np.clip(counts.max(), 1, 2)]])

    def _values(self, table: pd.DataFrame) -> np.ndarray:
        numbers = table[self.numbers_]
        if not all(map(pd.api.types.is_numeric_dtype, set(numbers.dtypes))):
            numbers = pd.DataFrame({name: measurements(column) for name, column in numbers.items()})
        values = numbers.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def _unskewed(self, values: np.ndarray) -> np.ndarray:
        skewed = self.knees_ > 0
        values[:, skewed] = np.arcsinh(values[:, skewed] / self.knees_[skewed])
        return values

    def _indicators(self, table: pd.DataFrame) -> np.ndarray:
        shape, start = (len(table), sum(map(len, self.levels_.values()))), 0
        indicators = np.zeros(shape, dtype=float if self.reference else bool)
        for name, levels in self.levels_.items():
            labels = categories(table[name], levels)
            places = np.append(pd.Index(levels, dtype=object).get_indexer(labels.categories), -1)[labels.codes]
            indicators[places >= 0, start + places[places >= 0]] = True
            if self.reference:
                indicators[labels.codes < 0, start : start + len(levels)] = np.nan
            start += len(levels)
        return indicators

    def _scaled(self, values: np.ndarray, indicators: np.ndarray) -> np.ndarray:
        Z = np.hstack([values, indicators])
        Z -= self.means_
        Z /= self.scales_
        return Z


def _is_miscoded(values: np.ndarray, mean: float, spread: float) -> bool:
    """Judge new values by the mean and spread of the training ones. A few patients prove less than many."""
    values, low = values[~np.isnan(values)], np.floor(mean)
    if not len(values) or not 0 < spread < np.inf:
        return False
    if np.isclose(spread**2, (mean - low) * (low + 1 - mean), rtol=1e-6):  # Only two codes have this variance.
        return bool(np.isin(values, [low, low + 1], invert=True).mean() > 0.2)
    is_few, shift = len(values) < 5, abs(values.mean() - mean) / spread
    # Another unit multiplies by 7, 10, 12 or more, and another cohort seldom does.
    is_rescaled = mean > spread * (2 if is_few else 0.8) and not 1 / 6 < values.mean() / mean < 6
    is_rescaled &= (values.any() or mean > 2 * spread) and shift * min(len(values), 9) ** 0.5 > 2.5
    return bool(is_rescaled or np.median(abs(values - mean)) > spread * (30 if is_few else 10))


def _knees(values: np.ndarray) -> np.ndarray:
    """For each right-skewed column, the value above which it is read as a logarithm; zero for the others."""
    centred = values - np.nanmean(values, axis=0)
    squares = centred * centred
    skewed = np.nanmean(squares * centred, axis=0) > _SKEWED * np.nanmean(squares, axis=0) ** 1.5
    knees = np.zeros(values.shape[1])
    for column in np.flatnonzero(skewed & (np.nanmin(values, axis=0) >= 0)):
        knees[column] = np.quantile(values[values[:, column] > 0, column], 0.25)
    return round_knees(knees)


def round_knees(knees: np.ndarray) -> np.ndarray:
    """Round to one of eight steps in each doubling, since a quantile may be a patient's value."""
    return np.exp2((np.floor(8 * np.log2(knees.clip(1e-300))) + 0.5) / 8) * (knees > 0)
