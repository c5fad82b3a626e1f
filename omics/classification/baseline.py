"""The table of baseline characteristics."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from omics.clinical.values import categories, parse_numbers, spellings

_MAX_LEVELS = 12
_NORMALITY_ROWS = 5000


def baseline_table(features: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """Describe each column among rows without and with the outcome.

    Numbers that pass the Shapiro-Wilk test in both classes get mean, SD and Welch's t-test; other numbers get median,
    quartiles and the Mann-Whitney test. Categories get counts and the chi-square test or, where a two-by-two table
    expects fewer than five in a cell, Fisher's exact test.
    """
    positive = np.asarray(y, dtype=bool)
    rows: list[tuple] = [("rows", "", f"{(~positive).sum():,}", f"{positive.sum():,}", None, None, "")]
    for name, column in features.items():
        is_measured = pd.api.types.is_numeric_dtype(column) and column.nunique() > 2
        describe = _numbers if is_measured else _categories
        for position, (level, no, yes, p_value, test) in enumerate(describe(column, positive)):
            first = (column.isna().sum(), p_value, test) if position == 0 else (None, None, "")
            rows.append((name, level, no, yes, *first))
    header = ["characteristic", "level", "without_outcome", "with_outcome", "missing", "p_value", "test"]
    return pd.DataFrame(rows, columns=header).astype({"missing": "Int64", "p_value": float})


def _numbers(column: pd.Series, positive: np.ndarray) -> Iterator[tuple[str, str, str, float, str]]:
    values = parse_numbers(column)
    no, yes = sides = [values[side & ~np.isnan(values)] for side in (~positive, positive)]
    if all(len(side) > 2 and _is_normal(side) for side in sides):
        means = [f"{side.mean():.4g} ({side.std(ddof=1):.3g})" for side in sides]
        yield "mean (SD)", means[0], means[1], stats.ttest_ind(no, yes, equal_var=False).pvalue, "Welch"
    else:
        form = "{:.4g} ({:.4g} to {:.4g})"
        medians = [form.format(*np.quantile(side, [0.5, 0.25, 0.75])) if len(side) else "" for side in sides]
        p_value = stats.mannwhitneyu(no, yes).pvalue if len(no) and len(yes) else np.nan
        yield "median (IQR)", medians[0], medians[1], p_value, "Mann-Whitney"


def _is_normal(values: np.ndarray) -> bool:
    sample = values[:: 1 + len(values) // _NORMALITY_ROWS]
    return bool(np.ptp(sample) > 0 and stats.shapiro(sample).pvalue > 0.05)


def _categories(column: pd.Series, positive: np.ndarray) -> Iterator[tuple[str, str, str, float, str]]:
    levels, written = categories(column), spellings(column)
    counts = pd.DataFrame({side: levels[positive == side].value_counts() for side in (False, True)})
    if len(counts) > _MAX_LEVELS:
        common = counts.index.isin(counts.sum(axis=1).nlargest(_MAX_LEVELS - 1).index)
        counts = pd.concat([counts[common], counts[~common].sum().to_frame("all others").T])
    p_value, test = np.nan, ""
    if len(counts) > 1 and counts.sum().all():
        result = stats.chi2_contingency(counts, correction=False)
        is_sparse = len(counts) == 2 and result.expected_freq.min() < 5
        p_value, test = (stats.fisher_exact(counts).pvalue, "Fisher") if is_sparse else (result.pvalue, "chi-square")
    totals = counts.sum().clip(lower=1).to_numpy()
    for level, row in zip(counts.index, counts.to_numpy(), strict=True):
        no, yes = (f"{count:,} ({count / total:.1%})" for count, total in zip(row, totals, strict=True))
        yield str(written.get(level, level)).removesuffix(".0"), no, yes, p_value, test
