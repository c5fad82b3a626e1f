"""Two ways to keep classes and linked columns intact around any generator: divide and conquer, and filtering."""

import logging
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from omics.synthesis.discovery import cramers_v, crosstab
from omics.synthesis.generator import ClassByClass, Draw, Generator, Patients
from omics.synthesis.generators.cart import SequentialTrees
from omics.synthesis.marginals import level_codes
from omics.synthesis.schema import row_keys
from omics.synthesis.sizes import apportion

logger = logging.getLogger(__name__)
_MOST_LEVELS = 10
_FEWEST_A_LEVEL = 5
_FILTER_ROUNDS = 20


def linked_columns(patients: Patients) -> list[int]:
    """Return the columns to divide by: of each pair whose Cramér's V is 1, the categorical one with fewer values.

    A number with many values counts as its commonest value, another value, or missing.
    """
    columns, codes = patients.schema.columns, []
    for column, values in zip(columns, patients.values.T, strict=True):
        code = level_codes(values)
        codes.append(
            code if column.discrete else level_codes((code == np.bincount(code).argmax()) + np.isnan(values) * 2)
        )
    chosen: list[int] = []
    for first, second in combinations(sorted(range(len(codes)), key=lambda j: codes[j].max()), 2):
        divider = first if columns[first].discrete else second
        sizes = np.bincount(codes[divider])
        eligible = columns[divider].discrete and len(sizes) <= _MOST_LEVELS and np.median(sizes) >= _FEWEST_A_LEVEL
        if eligible and sizes.max() <= sizes.sum() - _FEWEST_A_LEVEL and not {first, second} & set(chosen):
            chosen += [divider] if cramers_v(crosstab(codes[first], codes[second])) > 1 - 1e-9 else []
    return chosen


@dataclass(eq=False, repr=False)
class _Wrapper(Generator):
    generator: Generator | None = None

    @property
    def trains_network(self) -> bool:  # type: ignore[override]
        return self._inner.trains_network

    @property
    def _inner(self) -> Generator:
        return self.generator or SequentialTrees()

    def _link(self, patients: Patients) -> None:
        self._linked = linked_columns(patients)
        self.linked_ = [patients.schema.names[j] for j in self._linked]


class DivideAndConquer(_Wrapper, ClassByClass):
    """Split the patients by class and by `linked_columns`, train a generator on each subset, and merge the output.

    Subsets too small for the generator are pooled within their class. If they are still too small they join the
    smallest other subset, and a whole class that is too small gets `SequentialTrees`.

    Parameters
    ----------
    generator
        Trained on every subset. By default, `SequentialTrees`.
    rules, types, adjust, allow_copies, random_state
        As in `Generator`; those of ``generator`` are not used.

    Attributes
    ----------
    linked_
        The columns that divide the classes.
    subset_sizes_
        For each class, the sizes of its subsets.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(DivideAndConquer().fit(simulate_cohort().clinical, outcome="sex").sample(50, class_ratio=1))
    50
    """

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Find the dividing columns, and learn each class."""
        self._link(patients)
        self.subset_sizes_: list[list[int]] = []
        return super().learn(patients, rng)

    def learn_class(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Train a generator on each subset of a class."""
        generator = self._inner
        if len(patients) < generator.min_rows:
            logger.warning("A class of %d is too small for a network, so sequential trees draw it.", len(patients))
            generator = SequentialTrees()
        subsets = _pool(
            level_codes(_cells(patients.values, self._linked)), max(generator.min_rows, 2 * _FEWEST_A_LEVEL)
        )
        sizes = np.bincount(subsets)
        self.subset_sizes_.append(sizes.tolist())
        draws = [generator.learn(patients.subset(subsets == subset), rng) for subset in range(len(sizes))]
        return partial(_draw_merged, draws, subsets)


class ConditionalSampling(_Wrapper):
    """The baseline of `DivideAndConquer`: one generator learns from everyone, and its rows are filtered.

    Rows are rejected until every class has the values of the `linked_columns` in their real proportions.

    Parameters
    ----------
    generator, rules, types, adjust, allow_copies, random_state
        As in `DivideAndConquer`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(ConditionalSampling().fit(simulate_cohort().clinical, outcome="sex").sample(50))
    50
    """

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Train the one generator."""
        self._link(patients)
        return partial(_draw_filtered, self._inner.learn(patients, rng), patients, self._linked)


def _cells(values: np.ndarray, linked: list[int]) -> np.ndarray:
    return row_keys(values[:, linked]) if linked else np.zeros(len(values), np.uint64)


def _draw_merged(draws: list[Draw], subsets: np.ndarray, rows: int, _: int, rng: np.random.Generator) -> np.ndarray:
    counts = np.bincount(rng.choice(subsets, rows), minlength=len(draws)).tolist()
    parts = [_exactly(part, count, rng) for part, count in zip(draws, counts, strict=True) if count]
    return rng.permutation(np.concatenate(parts))


def _draw_filtered(
    unfiltered: Draw, patients: Patients, linked: list[int], rows: int, label: int, rng: np.random.Generator
) -> np.ndarray:
    cells, sizes = np.unique(_cells(patients.values[patients.labels == label], linked), return_counts=True)
    wanted, kept = dict(zip(cells, apportion(rows, sizes), strict=True)), []
    for _ in range(_FILTER_ROUNDS):
        drawn = patients.schema.conform(unfiltered(max(rows, 500), label, rng))
        found = _cells(drawn, linked)
        for cell, count in wanted.items():
            kept.append(drawn[found == cell][:count])
            wanted[cell] -= len(kept[-1])
        if not any(wanted.values()):
            break
    return rng.permutation(np.concatenate(kept))


def _pool(cells: np.ndarray, fewest: int) -> np.ndarray:
    """Merge cells into subsets of at least ``fewest`` rows, or else into one."""
    sizes = np.bincount(cells)
    small = sizes[cells] < fewest
    if small.all():
        return np.zeros_like(cells)
    host = -1 if small.sum() >= fewest else np.where(sizes < fewest, len(cells) + 1, sizes).argmin()
    return level_codes(np.where(small, host, cells))


def _exactly(draw: Draw, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Call a generator that may return fewer rows than asked until there are enough."""
    parts = [draw(rows, 0, rng)]
    while missing := rows - sum(map(len, parts)):
        parts.append(draw(missing, 0, rng))
    return np.concatenate(parts)
