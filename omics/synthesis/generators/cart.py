"""Sequential trees, the default generator (Reiter 2005, Journal of Official Statistics 21:441)."""

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import chdtri
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from omics.core.parallel import count_cores, in_threads
from omics.synthesis.generator import ClassByClass, Draw, Patients
from omics.synthesis.marginals import blur, draw_donors, level_codes, to_normal

_MOST_CATEGORIES = 24
_MOST_LEAVES = 500
_CHANCE = 0.1

Tree: TypeAlias = DecisionTreeClassifier | DecisionTreeRegressor


@dataclass(kw_only=True, eq=False, repr=False)
class SequentialTrees(ClassByClass):
    """Draw each column from the real patients who resemble the new one in the columns drawn so far.

    A decision tree for each class and column decides who those patients are. It splits only where chance is an
    unlikely cause of the gain, since other splits would memorise the patients.

    Parameters
    ----------
    leaf_size
        The fewest real patients that a value is drawn from. Larger is more private, and weakens associations.
        By default it grows with the class, from 5 to 30, and further past 15,000 patients.
    rules, types, adjust, allow_copies, random_state
        As in `Generator`, except that ``adjust`` is on.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> generator = SequentialTrees().fit(simulate_cohort().clinical, outcome="sex")
    >>> generator.sample(50, class_ratio=1).value_counts("sex").tolist()
    [25, 25]
    """

    leaf_size: int | None = None
    adjust: bool = True

    def learn_class(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Grow a tree for every column on the columns before it, from the fewest distinct values to the most."""
        values, columns = patients.values, patients.schema.columns
        ranks = np.stack([level_codes(column) for column in values.T]).T.astype(np.float32)
        order = np.argsort(ranks.max(axis=0), kind="stable")
        ranks = np.asfortranarray(np.column_stack([np.zeros(len(values), np.float32), ranks[:, order]]))
        leaf_size = self.leaf_size or max(int(np.clip(1.5 * len(values) ** 0.5, 5, 30)), len(values) // _MOST_LEAVES)
        streams = rng.spawn(len(order))

        def grow(step: int) -> Tree:
            categorical = columns[order[step]].categories is not None
            return _grow(ranks[:, : step + 1], values[:, order[step]], categorical, leaf_size, streams[step])

        trees = list(in_threads(grow, range(len(order)), count_cores()))
        leaves = [tree.apply(ranks[:, : step + 1], check_input=False) for step, tree in enumerate(trees)]
        return partial(_draw, patients, ranks, list(zip(order, trees, leaves, strict=True)))


def _draw(
    patients: Patients,
    ranks: np.ndarray,
    steps: list[tuple[int, Tree, np.ndarray]],
    rows: int,
    _: int,
    rng: np.random.Generator,
) -> np.ndarray:
    drawn, known = np.empty((rows, len(steps)), order="F"), np.zeros((rows, len(steps) + 1), np.float32)
    for step, (j, tree, leaves) in enumerate(steps):
        donors = draw_donors(leaves, tree.apply(known[:, : step + 1], check_input=False), rng)
        known[:, step + 1], column = ranks[donors, step + 1], patients.values[:, j]
        drawn[:, j] = column[donors] if patients.schema.columns[j].discrete else blur(column[donors], column, rng)
    return drawn


def _grow(earlier: np.ndarray, column: np.ndarray, categorical: bool, leaf_size: int, rng: np.random.Generator) -> Tree:
    if categorical:
        target = level_codes(column, _MOST_CATEGORIES)
        purity = ((np.bincount(target) / len(target)) ** 2).sum()
        kind, impurity, freedom = DecisionTreeClassifier, 1 - purity, max(1 / purity - 1, 1)
    else:
        codes, missing = level_codes(column), np.isnan(column)
        tied = (np.bincount(codes, np.nan_to_num(to_normal(column, rng))) / np.bincount(codes))[codes]
        target = np.column_stack([tied, 2.0 * missing]) if missing.any() else tied
        kind, impurity, freedom = DecisionTreeRegressor, target.var(axis=0).mean(), 1
    # By chance, a split gains about a chi-squared multiple of one patient's impurity, and each column has a try.
    gain = impurity * chdtri(freedom, _CHANCE / earlier.shape[1]) / freedom / len(target)
    tree = kind(min_samples_leaf=leaf_size, min_impurity_decrease=max(gain, 0), random_state=int(rng.integers(2**31)))
    return tree.fit(earlier, target)
