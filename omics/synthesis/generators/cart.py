"""Sequential trees, the default generator (Reiter 2005, Journal of Official Statistics 21:441)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtri

from omics.classification.trees import Tree
from omics.core.parallel import count_cores, in_threads
from omics.synthesis.generator import ClassByClass, Draw, Patients
from omics.synthesis.growing import grow_tree, leaves
from omics.synthesis.marginals import blur, draw_donors, level_codes, quantile_codes, to_normal

_MOST_CATEGORIES = 24
_MOST_LEAVES = 500
_THREADED_CELLS = 50_000
_CHANCE = 0.1
_MOST_BINS = 2000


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
        codes = [level_codes(column) for column in values.T]
        order = np.argsort([own.max() for own in codes], kind="stable")
        bins = (codes[j] if codes[j].max() < _MOST_BINS else quantile_codes(values[:, j], _MOST_BINS) for j in order)
        ranks = np.array([np.zeros(len(values)), *bins], np.uint16).T
        leaf_size = self.leaf_size or max(int(np.clip(1.5 * len(values) ** 0.5, 5, 30)), len(values) // _MOST_LEAVES)
        streams = rng.spawn(len(order))

        def grow(step: int) -> tuple[int, Tree, np.ndarray]:
            j, earlier = order[step], ranks[:, : step + 1]
            tree = _grow(earlier, values[:, j], columns[j].categories is not None, leaf_size, streams[step])
            return j, tree, leaves(tree, earlier)

        threads = count_cores() if values.size > _THREADED_CELLS else 1
        return partial(_draw, patients, ranks, list(in_threads(grow, range(len(order)), threads)))


def _draw(
    patients: Patients,
    ranks: np.ndarray,
    steps: list[tuple[int, Tree, np.ndarray]],
    rows: int,
    _: int,
    rng: np.random.Generator,
) -> np.ndarray:
    drawn, known = np.empty((rows, len(steps)), order="F"), np.zeros((rows, len(steps) + 1), np.float32)
    for step, (j, tree, reached) in enumerate(steps):
        donors = draw_donors(reached, leaves(tree, known[:, : step + 1]), rng)
        known[:, step + 1], column = ranks[donors, step + 1], patients.values[:, j]
        drawn[:, j] = column[donors] if patients.schema.columns[j].discrete else blur(column[donors], column, rng)
    return drawn


def _grow(earlier: np.ndarray, column: np.ndarray, categorical: bool, leaf_size: int, rng: np.random.Generator) -> Tree:
    if categorical:
        output, value = level_codes(column, _MOST_CATEGORIES), np.ones(len(column))
    else:
        codes, output = level_codes(column), np.isnan(column).astype(int)
        value = (np.bincount(codes, np.nan_to_num(to_normal(column, rng), nan=2)) / np.bincount(codes))[codes]
    squared_means = np.square(np.bincount(output, value) / len(value)).sum()
    impurity, freedom = np.square(value).mean() - squared_means, max(1 / squared_means - 1, 1) if categorical else 1
    # By chance, a split gains about a chi-squared multiple of one patient's impurity, and each column has a try.
    gain = impurity * chdtri(freedom, _CHANCE / earlier.shape[1]) / freedom
    return grow_tree(earlier, output, value, leaf_size, max(float(gain), 0.0), rng)
