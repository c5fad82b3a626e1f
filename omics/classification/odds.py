"""Odds ratios of a task's predictors, each alone and adjusted for the others."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from omics.classification.task import Task
from omics.clinical.values import categories, spellings
from omics.core.resampling import group_numbers
from omics.stats.binary import logistic_fit

_MOST_TERMS = 60
_FEWEST_A_CLASS = 3
_EVENTS_A_TERM = 5
_HIDDEN = "\0"  # Begins the name of a term that is fitted but not shown. No level's name does.
_ENDS = {"": 0.5, "_lower": 0.025, "_upper": 0.975}


def odds_ratios(task: Task, columns: list[str]) -> pd.DataFrame:
    """Return odds ratios of the leading ``columns``: numbers by the unit, and categories against the commonest.

    A gap is a term of its own, which is not shown, and so are the categories that nearly lack a class, together. The
    adjusted model takes as many columns as leave five events for each term. Censored patients count by their chance of
    the event, and add no precision.

    Returns
    -------
    pandas.DataFrame
        ``column``, ``term``, and ``odds_ratio`` with its 95% interval and ``p_value``, then the same ``adjusted``.
    """
    whole = task.completed()
    y = whole.y if whole.chances is None else whole.chances
    blocks = {name: _terms(whole.features[name], task.y) for name in columns if name in task.features}
    sizes = np.cumsum([block.shape[1] for block in blocks.values()])
    blocks = {name: block for (name, block), size in zip(blocks.items(), sizes, strict=True) if size <= _MOST_TERMS}
    if not any(block.shape[1] for block in blocks.values()):
        return pd.DataFrame(columns=["column", "term", "odds_ratio"])
    alone = pd.concat({name: _fit(block, y, task) for name, block in blocks.items()})
    joint = [*blocks][: max((sizes * _EVENTS_A_TERM <= np.bincount(task.y).min()).sum(), 1)]
    adjusted = _fit(pd.concat({name: blocks[name] for name in joint}, axis=1), y, task)
    table = alone.join(adjusted.add_prefix("adjusted_")).rename_axis(["column", "term"]).reset_index()
    return table[~table["term"].str.startswith(_HIDDEN)].reset_index(drop=True)


def _terms(column: pd.Series, y: np.ndarray) -> pd.DataFrame:
    if pd.api.types.is_numeric_dtype(column):
        values = column.astype(float)
        terms = {"per unit": values.fillna(values.mean())}
    else:
        levels, written = pd.Series(categories(column), column.index), spellings(column)
        counts = pd.crosstab(levels.to_numpy()[: len(y)], y)
        first, *others = counts.sum(axis=1).sort_values(ascending=False, kind="stable").index
        shown = [level for level in others if counts.loc[level].min() >= _FEWEST_A_CLASS]
        terms = {f"{written[level]} vs {written[first]}": levels == level for level in shown}
        terms[_HIDDEN + "others"] = levels.notna() & ~levels.isin([first, *shown])
    table = pd.DataFrame(terms | {_HIDDEN + "missing": column.isna()}).astype(float)
    return table.loc[:, table.std() > 0]


def _fit(terms: pd.DataFrame, y: np.ndarray, task: Task) -> pd.DataFrame:
    scale = terms.std().to_numpy()
    design = np.column_stack([(terms - terms.mean()) / scale, np.ones(len(terms))])
    # Gaps often coincide, and may fall in one class. Rows of even odds keep those hidden terms finite.
    is_hidden = np.append(terms.columns.get_level_values(-1).str.startswith(_HIDDEN), False)
    prior = np.eye(len(is_hidden))[is_hidden]
    rows = np.vstack([design, prior])
    slopes, risk = logistic_fit(rows, np.append(y, [0.5] * len(prior)))
    errors = np.full(len(slopes), np.nan)
    if np.isfinite(slopes).all():
        known, risk = design[: len(task)], risk[: len(task)]
        covariance = np.linalg.pinv((known.T * risk * (1 - risk)) @ known + prior.T @ prior / 4)
        if task.groups is not None:
            scores = pd.DataFrame(known * (task.y - risk)[:, None]).groupby(group_numbers(len(task), task.groups)).sum()
            covariance = covariance @ (scores.T @ scores).to_numpy() @ covariance
        errors = np.sqrt(np.diag(covariance))
    slopes, errors = slopes[:-1] / scale, errors[:-1] / scale
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        ends = {f"odds_ratio{end}": np.exp(slopes + ndtri(at) * errors) for end, at in _ENDS.items()}
        return pd.DataFrame(ends | {"p_value": 2 * ndtr(-np.abs(slopes / errors))}, terms.columns)
