"""The mixture of products of multinomials (Dunson and Xing 2009), fitted by Gibbs sampling."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from omics.core.kernels import kernel
from omics.core.progress import track
from omics.errors import InputError
from omics.synthesis.generator import ClassByClass, Draw, Patients
from omics.synthesis.marginals import blur, draw_donors, level_codes, quantile_codes

_BINS = 12
_KEPT_DRAWS = 20
_SWEEPS = {"default": 200, "paper": 1000}


@dataclass(kw_only=True, eq=False, repr=False)
class MultinomialMixture(ClassByClass):
    """Within each of several hidden groups of patients, the columns are independent.

    A number is modelled by its quantile bin, then drawn from the real values in that bin.

    Parameters
    ----------
    components, concentration
        The number of groups, and the concentration of their stick-breaking prior.
    sweeps
        Gibbs sweeps; the first half is burn-in. By default 200, or 1,000 under the paper's preset.
    preset
        "paper" fits one mixture, in which the class is a column, and gives every value a prior count of 1. By default
        each class has its own mixture, and a column's prior count is 1 in all, shared in proportion to its values'
        frequencies, so that rare values stay rare.
    rules, types, adjust, allow_copies, random_state
        As in `Generator`.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(MultinomialMixture(sweeps=20).fit(simulate_cohort().clinical).sample(50))
    50
    """

    components: int = 30
    concentration: float = 10.0
    sweeps: int | None = None
    preset: str = "default"

    def learn(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Fit a mixture to each class or, under the paper's preset, one to all."""
        return self.learn_class(patients, rng) if self.preset == "paper" else super().learn(patients, rng)

    def learn_class(self, patients: Patients, rng: np.random.Generator) -> Draw:
        """Sample the posterior. New patients come from a mixture over its kept draws."""
        if self.components < 1 or self.concentration <= 0 or (self.sweeps is not None and self.sweeps < 1):
            raise InputError("The mixture needs at least one component and one sweep, and a concentration above 0.")
        values, columns = patients.values, patients.schema.columns
        codes = [
            level_codes(values[:, j]) if column.discrete else quantile_codes(values[:, j], _BINS)
            for j, column in enumerate(columns)
        ] + [patients.labels]
        starts = np.cumsum([0] + [code.max() + 1 for code in codes])
        weights, tables = self._posterior((np.column_stack(codes) + starts[:-1]).astype(np.int32), starts, rng)
        return partial(_draw, patients, codes, weights, np.split(tables, starts[1:-1]))

    def _posterior(self, cells: np.ndarray, starts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return the weights of the groups of all kept draws, and every value's probability in each of them."""
        prior = np.bincount(cells.ravel())[:, None] / len(cells)
        if self.preset == "paper":
            prior = np.ones_like(prior)
        sweeps = self.sweeps or _SWEEPS[self.preset]
        kept = set(np.linspace(sweeps // 2, sweeps - 1, _KEPT_DRAWS).astype(int))

        def normalise(counts: np.ndarray) -> np.ndarray:
            return counts / np.repeat(np.add.reduceat(counts, starts[:-1]), np.diff(starts), axis=0)

        log_weights, log_tables = np.zeros(self.components), np.zeros((starts[-1], self.components))
        draws = []
        for sweep in track(range(sweeps), "Gibbs sampling"):
            counts = _assign(cells, log_weights.astype("f4"), log_tables.astype("f4"), rng.random(len(cells)))
            sizes = counts[: starts[1]].sum(axis=0)
            sticks = np.append(rng.beta(1 + sizes, self.concentration + len(cells) - sizes.cumsum())[:-1], 1)
            log_weights = np.log(sticks * np.cumprod(np.append(1, 1 - sticks[:-1])) + 1e-30)
            log_tables = np.log(normalise(rng.gamma(counts + prior) + 1e-30))
            if sweep in kept:
                draws.append((sizes / len(cells) / len(kept), normalise(counts + prior)))
        return tuple(np.concatenate(part, axis=-1) for part in zip(*draws, strict=True))


def _draw(
    patients: Patients,
    codes: list[np.ndarray],
    weights: np.ndarray,
    tables: list[np.ndarray],
    rows: int,
    label: int,
    rng: np.random.Generator,
) -> np.ndarray:
    chances = weights * tables[-1][label]
    groups = rng.choice(len(weights), rows, p=chances / chances.sum())
    drawn = np.empty((rows, patients.values.shape[1]), order="F")
    for j, column in enumerate(patients.values.T):
        levels = _draw_levels(tables[j].T.cumsum(axis=1), groups, rng.random(rows))
        if patients.schema.columns[j].discrete:
            drawn[:, j] = np.unique(column)[levels]
        else:
            drawn[:, j] = blur(column[draw_donors(codes[j], levels, rng)], column, rng)
    return drawn


@kernel(fastmath=True)
def _assign(cells: np.ndarray, log_weights: np.ndarray, log_tables: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Draw every patient's group, and count each value in each group."""
    groups = len(log_weights)
    counts = np.zeros(log_tables.shape, np.int32)
    mass = np.empty(groups, np.float32)
    for patient in range(len(cells)):
        for group in range(groups):
            mass[group] = log_weights[group]
        for cell in cells[patient]:
            for group in range(groups):
                mass[group] += log_tables[cell, group]
        top, total = mass.max(), np.float32(0)
        for group in range(groups):
            if mass[group] - top > -16:
                total += np.exp(mass[group] - top)
            mass[group] = total
        chosen = min(np.searchsorted(mass, uniform[patient] * total, "right"), groups - 1)
        for cell in cells[patient]:
            counts[cell, chosen] += 1
    return counts


@kernel()
def _draw_levels(cumulative: np.ndarray, groups: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    levels = np.empty(len(groups), np.int64)
    for row, group in enumerate(groups):
        levels[row] = np.searchsorted(cumulative[group, :-1], uniform[row], "right")
    return levels
