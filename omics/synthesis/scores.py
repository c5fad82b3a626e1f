"""Column shapes and pair trends, defined as in the quality report of SDMetrics 0.32."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc, kolmogorov, smirnov

from omics.synthesis.discovery import cramers_v, crosstab
from omics.synthesis.marginals import level_codes
from omics.synthesis.schema import Schema

_STRONG_CORRELATION = 0.5
_STRONG_ASSOCIATION = 0.3


@dataclass(frozen=True, eq=False)
class Fidelity:
    """How alike a real and a synthetic table look. Scores run from 0 to 1, and 1 is best.

    Attributes
    ----------
    columns
        For each column: its score, the test of equal distributions (Kolmogorov-Smirnov or chi-squared), its
        p-value, and the shares of missing values.
    pairs
        For each pair of columns: its score, its real strength (correlation or Cramér's V), and whether it is strong.
    """

    columns: pd.DataFrame
    pairs: pd.DataFrame

    @property
    def shapes(self) -> float:
        """The mean score of the columns."""
        return float(self.columns["score"].mean())

    @property
    def pair_trends(self) -> float:
        """The mean score of the strongly related pairs, NaN if there is none."""
        return float(self.pairs.loc[self.pairs["strong"], "score"].mean())

    @property
    def all_pair_trends(self) -> float:
        """The mean score of all pairs, as in earlier versions of SDMetrics and in the GAN paper."""
        return float(self.pairs["score"].mean())

    @property
    def score(self) -> float:
        """The mean of `shapes` and `pair_trends`."""
        return float(np.nanmean([self.shapes, self.pair_trends]))


def fidelity(real: pd.DataFrame, synthetic: pd.DataFrame, *, categorical: tuple[str, ...] = ()) -> Fidelity:
    """Score a synthetic table. Columns named in ``categorical`` are labels even if they hold numbers."""
    schema = Schema.infer(real, {name: "category" for name in categorical if name in real})
    names, numeric = schema.names, [column.categories is None for column in schema.columns]
    first, second = schema.encode(real), schema.encode(synthetic)
    codes = [
        level_codes(np.concatenate([_bins(table[:, j]) if numeric[j] else table[:, j] for table in (first, second)]))
        for j in range(len(names))
    ]
    correlations = [pd.DataFrame(table).loc[:, numeric].corr() for table in (first, second)]
    pairs = []
    for i, j in combinations(range(len(names)), 2):
        if numeric[i] and numeric[j]:
            strength, other = (table.at[i, j] for table in correlations)
            score, strong = 1 - abs(strength - other) / 2, abs(strength) > _STRONG_CORRELATION
        else:
            score, strength = _contingency(codes[i], codes[j], len(first))
            strong = strength > _STRONG_ASSOCIATION
        pairs.append((names[i], names[j], score, strength, strong))
    return Fidelity(
        column_shapes(first, second, schema),
        pd.DataFrame(pairs, columns=["column", "other", "score", "strength", "strong"]).astype({"strong": bool}),
    )


def column_shapes(real: np.ndarray, synthetic: np.ndarray, schema: Schema) -> pd.DataFrame:
    """Return `Fidelity.columns` of two encoded tables."""
    lines = [
        (one.name, *_shape(real[:, j], synthetic[:, j], one.categories is None)) for j, one in enumerate(schema.columns)
    ]
    shapes = pd.DataFrame(lines, columns=["column", "score", "test", "p_value"])
    return shapes.assign(missing_real=np.isnan(real).mean(axis=0), missing_synthetic=np.isnan(synthetic).mean(axis=0))


def _shape(real: np.ndarray, synthetic: np.ndarray, numeric: bool) -> tuple[float, str, float]:
    test = "Kolmogorov-Smirnov" if numeric else "chi-squared"
    real, synthetic = real[~np.isnan(real)], synthetic[~np.isnan(synthetic)]
    if not len(real) or not len(synthetic):
        return np.nan, test, np.nan
    counts = crosstab(np.repeat([0, 1], [len(real), len(synthetic)]), level_codes(np.concatenate([real, synthetic])))
    gap = counts[0] / len(real) - counts[1] / len(synthetic)
    if not numeric:
        expected, freedom = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum(), len(gap) - 1
        excess = np.maximum(np.abs(counts - expected) - 0.5 * (freedom == 1), 0)  # Yates's correction.
        return 1 - np.abs(gap).sum() / 2, test, chdtrc(max(freedom, 1), (excess**2 / expected).sum())
    statistic, size = np.abs(gap.cumsum()).max(), len(real) * len(synthetic) / (len(real) + len(synthetic))
    limit = statistic * size**0.5  # Vrbik's correction for small samples, and in the tail the exact one-sided test.
    p_value = kolmogorov(limit + 1 / (6 * size**0.5) + (limit - 1) / (4 * size))
    return 1 - statistic, test, p_value if p_value > 0.05 else 2 * smirnov(max(round(size), 1), statistic)


def _bins(column: np.ndarray) -> np.ndarray:
    """Cut a column into ten equal bins. As in SDMetrics, each table has its own edges."""
    return np.digitize(column, np.histogram_bin_edges(column[~np.isnan(column)]))


def _contingency(first: np.ndarray, second: np.ndarray, real_rows: int) -> tuple[float, float]:
    both = crosstab(first, second)
    real = np.zeros_like(both)
    counts = crosstab(first[:real_rows], second[:real_rows])
    real[: len(counts), : counts.shape[1]] = counts
    return 1 - np.abs(real / real_rows - (both - real) / (len(first) - real_rows)).sum() / 2, cramers_v(counts)
