"""Words for the identifiers that tables hold, and the way that figures and reports write estimates."""

import math
import re

import pandas as pd

from omics.core.units import DAYS, Unit
from omics.stats.nonparametric import LogRank

_WORDS = {
    "OS": "Overall survival",
    "DFS": "Disease-free survival",
    "DFI": "Disease-free interval",
    "DSS": "Disease-specific survival",
    "PFI": "Progression-free interval",
    "PFS": "Progression-free survival",
    "RFS": "Relapse-free survival",
    "kaplan_meier": "Same risk for all",
    "clinical_cox": "Clinical Cox",
    "integrated_cox": "Clinical + omics Cox",
    "clinical+clonal": "Clinical + clonal features",
    "omics_cox": "Omics Cox",
    "subtype_cox": "Clinical + subtype Cox",
    "i2": "I²",
    "sd_of_log_hazard": "SD of the log hazard",
    "logistic": "Logistic regression",
    "l2_logistic": "Ridge logistic regression",
    "network": "Neural network",
    "knn": "Nearest neighbours",
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "mrna": "mRNA",
    "mirna": "miRNA",
    "cnv": "Copy number",
    "c_index": "C-index",
    "uno_c": "Uno's C",
    "p_value": "p",
    "q_value": "q",
    "p": "p",
    "q": "q",
    "df": "df",
    "logrank_p": "Log-rank p",
    "GLOBAL": "All terms",
}
_CAPITALS = {"auc", "ibs", "svm", "pca", "tmb", "math", "ctgan", "vae", "cart", "fdr", "id", "ajcc", "ecog", "bmi"}
_IDENTIFIER = re.compile(r"[a-z]+(_[a-z0-9]+)*")
_LONG_UNITS: tuple[Unit, ...] = ("years", "months")


def in_words(identifier: object) -> str:
    """Write an identifier as a reader would. Other text, such as a gene's name, stays as it is.

    Examples
    --------
    >>> [in_words(name) for name in ("integrated_cox", "svm:subtype+known_drivers", "omics_subtype", "KRAS")]
    ['Clinical + omics Cox', 'SVM: Subtype + Known drivers', 'Omics subtype', 'KRAS']
    """
    text = str(identifier)
    if text in _WORDS:
        return _WORDS[text]
    if _IDENTIFIER.fullmatch(text):
        words = " ".join(word.upper() if word in _CAPITALS else word for word in text.split("_"))
        return words[0].upper() + words[1:]
    head, colon, parts = text.partition(":")
    if colon and _IDENTIFIER.fullmatch(head):
        return f"{in_words(head)}: {' + '.join(map(in_words, parts.strip().split('+')))}"
    return text


def format_p(result: LogRank | float) -> str:
    """Write a p-value. The smallest that its permutations could give is written as a bound."""
    if isinstance(result, LogRank):
        at_floor = result.permutations and result.p_value * (result.permutations + 1) < 1.5
        return f"p ≤ {result.p_value:.2g}" if at_floor else format_p(result.p_value)
    return "p < 1e-300" if result < 1e-300 else f"p = {result:.2g}"


def format_ratio(ratio: float, lower: float, upper: float) -> str:
    """Write a ratio and its interval, with more digits where two would show only 1.00."""
    if math.isnan(ratio):
        return "not estimable"
    digits = min(max(2, -math.floor(math.log10(upper - lower))), 6) if 0 < upper - lower < math.inf else 2
    ratio_text, low, high = (f"{one:.{digits}f}" if one < 1000 else f"{one:.2g}" for one in (ratio, lower, upper))
    return f"{ratio_text} ({low}–{high})"


def at_time(days: float) -> str:
    """Write a landmark in whole years or months where it is within a day of one, and otherwise in days."""
    unit: Unit = next(
        (one for one in _LONG_UNITS if days > 1 and abs(days - round(days / DAYS[one]) * DAYS[one]) <= 1), "days"
    )
    count = round(days / DAYS[unit])
    return f"{count} {unit.removesuffix('s') if count == 1 else unit}"


def in_months(days: float) -> str:
    """Write a horizon in whole months."""
    return f"{days / DAYS['months']:.0f} months"


def driver_groups(mutated: pd.Series) -> pd.Series:
    """Name the groups of the patients whose driver status, 1 or 0, is known. The mutated come first."""
    names = {1: "Driver mutated", 0: "No driver call"}
    return mutated.dropna().map(names).astype(pd.CategoricalDtype([*names.values()]))
