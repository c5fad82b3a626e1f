"""SynTwin as a scikit-learn classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from omics.classification.splits import split_rows
from omics.clinical.values import as_table, categories, holds_ranges, measurements, select_columns, spellings
from omics.errors import InputError
from omics.synthesis.generator import MIN_CLASS_SIZE, Generator
from omics.synthesis.generators.mpom import MultinomialMixture
from omics.synthesis.privacy import identifying_cells
from omics.synthesis.sizes import MAX_CELLS
from omics.twins.metric import Metric
from omics.twins.network import build_network
from omics.twins.voting import DESIGNS, Electorate, Population, assign, design_votes, select_twins

MAX_TWINS = 5_000_000
MAX_PATIENTS = 500_000
_TWINS_A_PATIENT = 10
_SMALL_COHORT = 2000
_LEAST_TRUST = 0.1
_DEFAULT_TWINS = (15_000, 1_000_000)
_CHUNK = 100_000
_OUTCOME = "\0outcome"


@dataclass(frozen=True, eq=False)
class Explanation:
    """The basis of one patient's prediction.

    Attributes
    ----------
    probability
        The weighted share of the twins who had the outcome, drawn towards the average by `TwinClassifier.trust_`.
    community
        The patient's community, or -1 if the network has none.
    members
        The real training patients of that community, with their ``outcome``.
    twins
        Every twin who voted, nearest first, with ``outcome``, ``distance`` and ``weight``. See `describe_twins`.
    """

    probability: float
    community: int
    members: pd.DataFrame
    twins: pd.DataFrame


@dataclass(eq=False, repr=False)
class TwinClassifier(ClassifierMixin, BaseEstimator):
    """Predict a yes-or-no outcome by a vote of the synthetic patients most like the new one.

    It takes raw tables, with text and missing values, and learns from training outcomes alone. Twins are the synthetic
    patients within the radius of a community of real ones, or all of them if that leaves under half. A fitted model
    holds the training rows.

    Parameters
    ----------
    generator
        Supplies the synthetic patients. By default, `MultinomialMixture`.
    n_twins
        How many to generate. By default ten for each patient, between 15,000 and a million.
    learn_metric
        Weight the columns by their effect on the outcome, and match on a risk score too. Otherwise, plain Gower.
    design
        "weighted" is the distance-weighted vote of the nearest twins. "A" to "F" are the paper's designs.
    calibrate
        A vote that was learnt from under 2,000 patients is too extreme. Give part of it to the training average.
    random_state
        The same seed gives the same result.

    Attributes
    ----------
    metric_, network_
        The distance, and the network of the training patients.
    real_, synthetic_
        The training and the synthetic patients, as points.
    twins_
        The positions of the synthetic patients who were selected as twins.
    trust_
        The twins' part of the weighted vote: the slope of outcome on vote, in a cross-validation of the training rows.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> table = simulate_cohort().clinical
    >>> TwinClassifier(n_twins=500).fit(table[["age", "stage"]], table["true_subtype"]).predict_proba(table[:3]).shape
    (3, 2)
    """

    generator: Generator | None = None
    _: KW_ONLY
    n_twins: int | None = None
    learn_metric: bool = True
    design: str = "weighted"
    calibrate: bool = True
    random_state: int = 0

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the distance, build the network, generate synthetic patients and select the twins.

        ``groups`` names each row's patient, where some have several rows.
        """
        if self.design not in ("weighted", *DESIGNS):
            raise InputError(f"There is no design '{self.design}'. Choose 'weighted' or one of {', '.join(DESIGNS)}.")
        self.fit_populations(X, y)
        real, weights = self.real_.points, self.metric_.weights
        self.network_ = build_network(real, weights, seed=self.random_state)
        self.twins_ = select_twins(self.network_, real, self.synthetic_.points, weights)
        if len(self.twins_) < len(self.synthetic_.y) / 2:
            self.twins_ = np.arange(len(self.synthetic_.y))
        self._twin_voters = self._electorate(self.synthetic_, self.twins_)
        is_calibrated = self.calibrate and self.design == "weighted" and len(real) < _SMALL_COHORT
        self.trust_ = self._trust(None if groups is None else np.asarray(groups)) if is_calibrated else 1.0
        return self

    def fit_populations(self, X: Any, y: ArrayLike) -> Self:
        """Learn the distance and generate the synthetic patients: all of `fit` that the paper's protocol needs."""
        table = as_table(X)
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        if len(self.classes_) != 2 or labels.shape != (len(table),):
            raise InputError(f"Twins need one outcome a row, of two classes; these have {len(self.classes_)}.")
        if len(table) > MAX_PATIENTS:
            raise InputError(f"Twins learn from at most {MAX_PATIENTS:,} patients, not {len(table):,}. Use a sample.")
        most = min(MAX_TWINS, MAX_CELLS // (table.shape[1] + 1))
        usual = min(int(np.clip(_TWINS_A_PATIENT * len(table), *_DEFAULT_TWINS)), most)
        count = usual if self.n_twins is None else self.n_twins
        if not 100 <= count <= most:
            raise InputError(f"The number of twins must be from 100 to {most:,} for this table, not {count:,}.")
        self.feature_names_in_, self.n_features_in_ = table.columns.to_numpy(object), table.shape[1]
        self._numeric = {name for name, column in table.items() if column.dtype.kind in "iufM" or holds_ranges(column)}
        self._labels = {name: spellings(column) for name, column in table.items() if name not in self._numeric}
        self._training, table = table, self._tidy(table)
        generator = MultinomialMixture() if self.generator is None else clone(self.generator)
        generator.set_params(random_state=self.random_state, adjust=False, allow_copies=True)
        # A band stands as its middle, and no value between two middles names a band.
        bands = {name: "ordered" for name in self._numeric if self._training[name].dtype.kind not in "iufM"}
        generator.set_params(types=bands | dict(generator.types or {}))
        generator.fit(table.assign(**{_OUTCOME: labels}), _OUTCOME)
        seed = self.random_state
        self.metric_ = Metric.learn(table, labels, seed=seed) if self.learn_metric else Metric.plain(table)
        chunks = (generator.sample(min(_CHUNK, count - start)) for start in range(0, count, _CHUNK))
        self._synthetic = pd.concat(chunks, ignore_index=True)
        self.real_ = Population(self.metric_.points(table), labels.astype(np.int8))
        self.synthetic_ = Population(self.metric_.points(self._synthetic), self._synthetic[_OUTCOME].to_numpy(np.int8))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the share of the vote for each class, shape (rows, 2)."""
        points = self.points(X)
        shares = self._vote(self._twin_voters, points) if self.design == "weighted" else self.designs(X)[self.design]
        return np.column_stack([1 - shares, shares])

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the majority of the vote."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def vote_without_twins(self, X: Any) -> np.ndarray:
        """Return the same weighted vote for the second class, cast by the real training patients."""
        return self._vote(self._electorate(self.real_), self.points(X))

    def designs(self, X: Any) -> pd.DataFrame:
        """Return each row's ``community`` and its vote under designs A to F. No voters give the training average."""
        populations = self.network_, self.real_, self.synthetic_
        votes = design_votes(*populations, self.metric_.weights, self.points(X), seed=self.random_state)
        return votes.fillna(self.real_.y.mean())

    def communities(self, X: Any) -> np.ndarray:
        """Return each row's community, or -1 if the network has none."""
        return assign(self.network_, self.real_.points, self.points(X), self.metric_.weights)

    def explain(self, patient: Any) -> Explanation:
        """Return the community and the voting twins of a table's first row."""
        patient = as_table(patient).head(1)
        point, community = self.points(patient), int(self.communities(patient)[0])
        positions, lengths, weights = (part[0] for part in self._twin_voters.voters(point))
        members = self.network_.members[community] if community >= 0 else np.arange(0)
        return Explanation(
            float(self._vote(self._twin_voters, point)[0]),
            community,
            _beside(self._training.iloc[members], outcome=self.classes_[self.real_.y[members]]),
            self.describe_twins(positions, distance=lengths, weight=weights),
        )

    def describe_twins(self, positions: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        """Return synthetic patients in the training table's spelling, after their outcomes and any other columns.

        What could identify a real patient is blank: a rare category, an extreme number, and a copy of a whole row.
        """
        twins, real = self._synthetic.iloc[positions].drop(columns=_OUTCOME), self._tidy(self._training)
        schema = self.metric_.gower.schema
        twins = twins.mask(identifying_cells(schema.encode(twins), schema.encode(real), schema)).reset_index(drop=True)
        for name in self._training.select_dtypes(exclude=["number", "datetime", "datetimetz"]):
            written = self._labels.get(name) or dict(zip(real[name], self._training[name], strict=True))
            twins[name] = twins[name].astype(object).map(lambda value, known=written: known.get(value, value))
        return _beside(twins, outcome=self.classes_[self.synthetic_.y[positions]], **columns)

    def points(self, X: Any) -> np.ndarray:
        """Return rows as points of the learnt distance. A category that training lacked differs from all others."""
        check_is_fitted(self)
        return self.metric_.points(self._tidy(as_table(X, self.feature_names_in_)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def _tidy(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the training columns, found by name, as numbers or as categories that ignore letter case."""
        columns = {}
        for name, column in select_columns(table, self.feature_names_in_).items():
            if name not in self._numeric:
                columns[name] = categories(column, self._labels[name])
            else:
                columns[name] = column.to_numpy() if column.dtype.kind == "M" else measurements(column)
        return pd.DataFrame(columns)

    def _vote(self, electorate: Electorate, points: np.ndarray) -> np.ndarray:
        return self.trust_ * electorate.vote(points) + (1 - self.trust_) * self.real_.y.mean()

    def _trust(self, groups: np.ndarray | None) -> float:
        y, votes = self.real_.y, np.full(len(self.real_.y), self.real_.y.mean())
        for train, test in split_rows(y, groups, 4, self.random_state):
            if np.bincount(y[train]).min() >= MIN_CLASS_SIZE:
                probe = clone(self).set_params(generator=MultinomialMixture(sweeps=60), n_twins=2000)
                probe.fit_populations(self._training[train], y[train])
                votes[test] = probe._electorate(probe.synthetic_).vote(probe.points(self._training[test]))
        lead = votes - y.mean()
        return float(np.clip(lead @ (y - y.mean()) / (lead @ lead), _LEAST_TRUST, 1)) if lead.any() else 1.0

    def _electorate(self, population: Population, eligible: np.ndarray | None = None) -> Electorate:
        eligible = np.arange(len(population.y)) if eligible is None else eligible
        # The neighbourhood holds about 5 * sqrt(n) real patients, whoever votes in it.
        share = min(5 / np.sqrt(len(self.real_.y)), 0.15)
        return Electorate(population, eligible, self.metric_.weights, share, self.learn_metric)


def _beside(table: pd.DataFrame, **columns: np.ndarray) -> pd.DataFrame:
    """Put columns in front of a table, whose own columns are renamed if their names are taken."""
    own = table.rename(columns={name: f"{name} (column)" for name in columns})
    return pd.concat([pd.DataFrame(columns, index=table.index), own], axis=1)
