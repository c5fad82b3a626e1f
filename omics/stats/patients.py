"""The table of patient characteristics."""

import numpy as np
import pandas as pd

from omics.errors import InputError
from omics.stats.inputs import combine_groups, level_name

_MAX_LEVELS = 12
_NORMALITY_ROWS = 5000


def characteristics(table: pd.DataFrame, groups: pd.Series | None = None, *, tests: bool = False) -> pd.DataFrame:
    """Describe each column, by group: numbers by median and quartiles, and categories by count and share.

    Parameters
    ----------
    table, groups
        Indexed by patient.
    tests
        Compare two groups. Numbers that pass the Shapiro-Wilk test in both get mean, SD and Welch's t-test, and others
        the Mann-Whitney test. Categories get the chi-square test or, where a two-by-two table expects fewer than five
        in a cell, Fisher's exact test.

    Returns
    -------
    DataFrame
        ``characteristic``, ``level``, a column for each group, ``missing``, and with tests ``p_value`` and ``test``.

    Examples
    --------
    >>> list(characteristics(pd.DataFrame({"age": [50, 60, 70], "sex": ["F", "F", "M"]}))["All patients"])
    ['3', '60 (55 to 65)', '2 (66.7%)', '1 (33.3%)']
    """
    groups = pd.Series("All patients", table.index) if groups is None else combine_groups(pd.DataFrame(groups))
    members = table.groupby(groups, observed=True).indices
    if tests and len(members) != 2:
        raise InputError(f"The tests compare two groups, and there are {len(members)}.")
    rows: list[tuple] = [("rows", "", *(f"{len(one):,}" for one in members.values()), None, None, "")]
    for name, column in table.items():
        sides = [column.iloc[one].dropna() for one in members.values()]
        describe = _numbers if column.dtype.kind in "iuf" and column.nunique() > 2 else _categories
        lines, p_value, test = describe(sides, tests)
        first = (sum(map(len, members.values())) - sum(map(len, sides)), p_value, test)
        rows += [(name, *line, *((None, None, "") if position else first)) for position, line in enumerate(lines)]
    header = ["characteristic", "level", *map(level_name, members), "missing", "p_value", "test"]
    described = pd.DataFrame(rows, columns=header).astype({"missing": "Int64", "p_value": float})
    return described if tests else described.iloc[:, :-2]


def _numbers(sides: list[pd.Series], tests: bool) -> tuple[list[tuple], float, str]:
    form, values = "{:.4g} ({:.4g} to {:.4g})", [side.to_numpy(float) for side in sides]
    medians = [
        ("median (IQR)", *(form.format(*np.quantile(one, [0.5, 0.25, 0.75])) if len(one) else "" for one in values))
    ]
    if not tests or not all(map(len, values)):
        return medians, np.nan, ""
    from scipy import stats

    samples = (one[:: 1 + len(one) // _NORMALITY_ROWS] for one in values)
    if not all(len(one) > 2 and np.ptp(one) > 0 and stats.shapiro(one).pvalue > 0.05 for one in samples):
        return medians, stats.mannwhitneyu(*values).pvalue, "Mann-Whitney"
    means = ("mean (SD)", *(f"{one.mean():.4g} ({one.std(ddof=1):.3g})" for one in values))
    return [means], stats.ttest_ind(*values, equal_var=False).pvalue, "Welch"


def _categories(sides: list[pd.Series], tests: bool) -> tuple[list[tuple], float, str]:
    counts = pd.DataFrame(dict(enumerate(side.value_counts(sort=False) for side in sides))).fillna(0).astype(int)
    counts = counts[counts.any(axis=1)].sort_index()
    if len(counts) > _MAX_LEVELS:
        common = counts.index.isin(counts.sum(axis=1).nlargest(_MAX_LEVELS - 1).index)
        counts = pd.concat([counts[common], counts[~common].sum().to_frame("all others").T])
    totals = counts.sum().clip(lower=1)
    lines = [(level_name(level), *map("{:,} ({:.1%})".format, row, row / totals)) for level, row in counts.iterrows()]
    if not (tests and len(counts) > 1 and counts.sum().all()):
        return lines, np.nan, ""
    from scipy import stats

    result = stats.chi2_contingency(counts, correction=False)
    if len(counts) == 2 and result.expected_freq.min() < 5:
        return lines, stats.fisher_exact(counts).pvalue, "Fisher"
    return lines, result.pvalue, "chi-square"
