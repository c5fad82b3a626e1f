"""How far features agree between several segmentations of the same scans."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from omics.core.columns import require_column
from omics.errors import InputError
from omics.radiomics.tables import feature_columns, layer_features

STABLE_ICC = 0.75
_FEWEST_CASES = 5


def feature_stability(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return each feature's intraclass correlation between segmentations: ICC(2,1), of absolute agreement.

    Parameters
    ----------
    tables
        Features with their cases' identifiers: a table for each segmentation, or one in which each case has several
        rows, in the same order of segmentations. Only cases that have every segmentation count.

    Returns
    -------
    pandas.DataFrame
        ``feature``, ``icc`` with its 95% interval, whether it is ``stable`` (0.75 or more), ``cases`` and
        ``segmentations``. A feature that is constant, or has gaps, has no ICC and is not stable.

    Examples
    --------
    >>> first = pd.DataFrame({"case": list("abcde"), "original_glcm_Contrast": [1, 2, 3, 4, 5]})
    >>> feature_stability([first, first.assign(original_glcm_Contrast=[2, 3, 4, 5, 6])])["icc"].round(2).item()
    0.83
    """
    rows = pd.concat([layer_features(table) for table in tables], join="inner")
    counts = rows.index.value_counts()
    raters = int(counts[counts > 1].mode().max()) if counts.max() > 1 else 2
    rows = rows[rows.index.map(counts) == raters].sort_index(kind="stable")
    if (cases := len(rows) // raters) < _FEWEST_CASES or rows.empty:
        raise InputError(
            f"Only {cases} cases have the same features in {raters} segmentations, and {_FEWEST_CASES} are needed. "
            "Give a case the same identifier in each."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        icc, lower, upper = _agreement(rows.to_numpy(float).reshape(cases, raters, -1))
    table = pd.DataFrame({"feature": rows.columns, "icc": icc, "icc_lower": lower, "icc_upper": upper})
    return table.assign(stable=icc >= STABLE_ICC, cases=cases, segmentations=raters)


def unstable_features(table: pd.DataFrame, stability: pd.DataFrame, source: str | Path) -> list[str]:
    """Return those of a table's features that a result of `feature_stability` lists, and does not find stable."""
    names, verdicts = (stability[require_column(stability, name, source=source)] for name in ("feature", "stable"))
    stable = set(names[verdicts.astype(str).str.casefold().isin(["true", "yes", "1"])])
    if stable.isdisjoint(features := feature_columns(table)):
        raise InputError(f"{source} finds none of the table's features stable. Check that they belong together.")
    return sorted((set(names) - stable).intersection(features))


def _agreement(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ICC of values by case, rater and feature, and its interval (McGraw and Wong 1996, case 2A)."""
    n, k, _ = values.shape
    values = values - values[0, 0]
    by_case, by_rater = values.mean(axis=1), values.mean(axis=0)
    cases, raters = k * by_case.var(axis=0, ddof=1), n * by_rater.var(axis=0, ddof=1)
    error = (values - by_case[:, None] - by_rater).var(axis=(0, 1)) * n * k / ((n - 1) * (k - 1))

    def icc(between: np.ndarray) -> np.ndarray:
        return (between - error) / (between + (k - 1) * error + k * (raters - error) / n)

    a, b = k * icc(cases) * raters, (n * (1 + (k - 1) * icc(cases)) - k * icc(cases)) * error
    df = np.nan_to_num((a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1))), nan=1)
    return icc(cases), icc(cases / stats.f.ppf(0.975, n - 1, df)), icc(cases * stats.f.ppf(0.975, df, n - 1))
