"""Two plain generators that the others must beat: independent columns, and SMOTE."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from omics.synthesis.generator import ClassByClass, Draw, Generator, Patients


class IndependentColumns(Generator):
    """Draw every column on its own, so that no association survives, not even with the outcome.

    As the floor for quality scores, it keeps only stated rules and none of the discovered ones.

    Parameters
    ----------
    rules, types, adjust, allow_copies, random_state
        As in `Generator`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(IndependentColumns().fit(simulate_cohort().clinical).sample(50))
    50
    """

    discovers_rules = False

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Remember the columns."""
        return partial(_draw_apart, patients.values)


def _draw_apart(values: np.ndarray, rows: int, _: int, rng: np.random.Generator) -> np.ndarray:
    return np.column_stack([rng.choice(column, rows) for column in values.T])


@dataclass(kw_only=True, eq=False, repr=False)
class SMOTE(ClassByClass):
    """Interpolate between a patient and one of the nearest of the same class (Chawla and others 2002).

    Neighbours are by Gower distance. Categories and missing values come from either of the two, the nearer more often.

    Parameters
    ----------
    neighbours
        How many of the nearest patients to choose from.
    rules, types, adjust, allow_copies, random_state
        As in `Generator`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> SMOTE().fit(simulate_cohort().clinical, outcome="sex").sample({"male": 3})["sex"].tolist()
    ['male', 'male', 'male']
    """

    neighbours: int = 5

    def learn_class(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Find each patient's neighbours."""
        from omics.synthesis.gower import Gower, nearest_others

        nearest, _ = nearest_others(Gower(patients.schema).scale(patients.values), self.neighbours)
        return partial(_draw_between, patients, nearest)


def _draw_between(patients: Patients, nearest: np.ndarray, rows: int, _: int, rng: np.random.Generator) -> np.ndarray:
    values, chosen = patients.values, rng.integers(len(patients), size=rows)
    start, end = values[chosen], values[nearest[chosen, rng.integers(nearest.shape[1], size=rows)]]
    step = rng.random((rows, 1))
    between, discrete = start + step * (end - start), np.array([column.discrete for column in patients.schema.columns])
    return np.where(discrete | np.isnan(between), np.where(rng.random(start.shape) < step, end, start), between)
