"""The patients of a task whose follow-up ends before the horizon."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

_FEWEST_NAMED = 10


@dataclass(frozen=True, eq=False)
class Censored:
    """Patients who help to fit a model, but cannot score one.

    Attributes
    ----------
    table, features, identifiers, days
        Their rows, predictors, names and follow-up.
    hosts
        For each, the position of a patient of known status, of the same group if there is one. They go wherever their
        host does, so every fold and sample has its share of them.
    """

    table: pd.DataFrame
    features: pd.DataFrame
    identifiers: np.ndarray
    days: np.ndarray
    hosts: np.ndarray

    def __len__(self) -> int:
        return len(self.days)

    def beside(self, rows: np.ndarray, count: int) -> "Censored":
        """Return those whose hosts are among these rows, of ``count`` in all."""
        places = np.full(count, -1)
        places[rows] = np.arange(len(places[rows]))
        kept = places[self.hosts] >= 0
        rest = {name: getattr(self, name)[kept] for name in ("table", "features", "identifiers", "days")}
        return replace(self, hosts=places[self.hosts][kept], **rest)


def choose_hosts(groups: np.ndarray, known: np.ndarray, censored: np.ndarray) -> np.ndarray:
    """Return `Censored.hosts`, from every row's group and the masks of both kinds of row."""
    hosts = np.resize(np.random.default_rng(0).permutation(known.sum()), groups.max() + 1)
    hosts[groups[known]] = np.arange(known.sum())
    return hosts[groups[censored]]


def never_followed(features: pd.DataFrame, reached: np.ndarray, censored: np.ndarray) -> list[str]:
    """Name the groups in which nobody reaches the horizon: categories, gaps, and the outer quarters of numbers."""
    names = []
    for name, column in features.items():
        groups = {"is missing": column.isna()}
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
            low, high = column.quantile([0.25, 0.75])
            groups |= {f"is {low:g} or less": column <= low, f"is {high:g} or more": column >= high}
        else:
            groups |= {f"is {level}": column == level for level in column[censored].value_counts().index[:20]}
        for words, members in groups.items():
            members = members.to_numpy(bool, na_value=False)
            if censored[members].sum() >= _FEWEST_NAMED and not reached[members].any():
                names.append(f"'{name}' {words}")
    return names
