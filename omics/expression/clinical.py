"""Whether subtypes differ in clinical variables."""

import numpy as np
import pandas as pd
from scipy import stats

_SHUFFLES = 9999
_CATEGORIES_SHOWN = 3


def clinical_associations(variables: pd.DataFrame, subtypes: pd.Series, *, seed: int = 0) -> pd.DataFrame:
    """Test each variable against the subtypes, in the patients who have both, matched by identifier.

    Numbers get the Kruskal-Wallis test. Categories, and numbers with only two values, get Fisher's exact test in a
    two-by-two table, and otherwise a chi-square test with a simulated p-value, which holds for rare categories too.

    Returns
    -------
    pandas.DataFrame
        ``variable``, ``patients``, a summary for each subtype (median and quartiles, or the most common categories),
        ``test``, ``p_value`` and ``adjusted_p``. A variable that is constant, or known in one subtype, has no row.
    """
    subtypes = subtypes.dropna()
    headings = {label: f"subtype {label}" for label in sorted(subtypes.unique())}
    rows = []
    for name, column in variables.items():
        values = column[column.index.isin(subtypes.index)].dropna()
        groups = subtypes[values.index].astype(object)
        if values.nunique() < 2 or groups.nunique() < 2:
            continue
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > 2:
            summaries, test, p_value = _compare_numbers(values, groups)
        else:
            summaries, test, p_value = _compare_categories(values, groups, seed)
        rows.append([name, len(values), *summaries.reindex(headings), test, p_value])
    table = pd.DataFrame(rows, columns=["variable", "patients", *headings.values(), "test", "p_value"])
    return table.assign(adjusted_p=stats.false_discovery_control(table["p_value"].astype(float)))


def _compare_numbers(values: pd.Series, groups: pd.Series) -> tuple[pd.Series, str, float]:
    parts = {label: part.to_numpy(float) for label, part in values.groupby(groups)}
    summaries = {
        label: "{:.4g} ({:.4g} to {:.4g})".format(*np.quantile(part, [0.5, 0.25, 0.75]).round(2))
        for label, part in parts.items()
    }
    return pd.Series(summaries), "Kruskal-Wallis", float(stats.kruskal(*parts.values()).pvalue)


def _compare_categories(values: pd.Series, groups: pd.Series, seed: int) -> tuple[pd.Series, str, float]:
    table = pd.crosstab(groups.to_numpy(), values.astype(str).str.removesuffix(".0").to_numpy())
    shares = table.div(table.sum(axis=1), axis=0)[table.sum().nlargest(_CATEGORIES_SHOWN).index]
    summaries = shares.apply(lambda row: ", ".join(f"{name}: {share:.0%}" for name, share in row.items()), axis=1)
    counts = table.to_numpy()
    if counts.shape == (2, 2):
        return summaries, "Fisher's exact", float(stats.fisher_exact(counts).pvalue)
    expected = stats.contingency.expected_freq(counts)
    shuffled = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=seed).rvs(_SHUFFLES)
    observed, simulated = (((drawn - expected) ** 2 / expected).sum(axis=(-2, -1)) for drawn in (counts, shuffled))
    return summaries, "chi-square, simulated", (1 + np.sum(simulated >= observed * (1 - 1e-9))) / (1 + _SHUFFLES)
