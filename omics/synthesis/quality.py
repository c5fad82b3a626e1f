"""The quality of a synthetic table: likeness, logic, privacy and usefulness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from omics.classification import make_classifier
from omics.clinical.encoding.encoder import TableEncoder
from omics.core.display import Displayed
from omics.core.resampling import assign_folds
from omics.stats import delong_test
from omics.stats.binary import auc, logistic_fit
from omics.stats.delong import AucDifference
from omics.stats.nonparametric import SurvivalCurve, kaplan_meier
from omics.synthesis.discovery import discover_rules
from omics.synthesis.effects import Roles, compare_effects
from omics.synthesis.gower import Gower, nearest
from omics.synthesis.growing import forest_risks
from omics.synthesis.rules import parse_rule, violations
from omics.synthesis.schema import ColumnType, row_keys
from omics.synthesis.scores import Fidelity, fidelity

_MOST_PROBES = 2000
MOST_TRAINING_ROWS = 10_000
_MOST_NEWTON_TERMS = 100
_MODELS = ("logistic", "random_forest")
_PAPER_MODELS = ("decision_tree", "random_forest", "xgboost", "lightgbm")


@dataclass(frozen=True, eq=False)
class Quality(Displayed):
    """What `assess` measured.

    Attributes
    ----------
    fidelity
        Shapes of columns and trends of pairs.
    rules
        Each ``rule``, whether it was ``stated``, and the ``real`` and ``synthetic`` rows that break it.
    broken_rows, copied_rows
        Synthetic rows that break any rule, and that equal a real row.
    chance_copies
        The share of real rows that equal another real row: how often a new patient would match by chance.
    detector_auc
        How well a random forest tells synthetic rows from real ones. 0.5 is not at all.
    effects
        Where there is an outcome, `compare_effects`.
    curves
        Where there is a time, the Kaplan-Meier curves of the real and of the synthetic rows.
    """

    fidelity: Fidelity
    rules: pd.DataFrame
    broken_rows: int
    copied_rows: int
    chance_copies: float
    detector_auc: float
    effects: pd.DataFrame | None = None
    curves: tuple[SurvivalCurve, SurvivalCurve] | None = None

    @property
    def curve_gap(self) -> float:
        """The largest distance between the Kaplan-Meier curves, while ten real patients are at risk."""
        if self.curves is None:
            return np.nan
        real, synthetic = self.curves
        return float(np.abs(real.survival - synthetic.at(real.time))[real.at_risk >= 10].max(initial=0))


def assess(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    *,
    outcome: Any = None,
    rules: Sequence[str] = (),
    time: Any = None,
    positive: Sequence[Any] = (),
    predictors: Sequence[Any] | None = None,
    types: Mapping[Any, ColumnType] | None = None,
    seed: int = 0,
) -> Quality:
    """Compare a synthetic table, from any generator, with the real one that it was learnt from.

    Parameters
    ----------
    real, synthetic
        Tables with the same columns.
    outcome, time, positive, types
        As in `Generator` and its ``fit``.
    rules
        Rules to check besides those that are discovered.
    predictors
        The columns of the regression on the outcome. By default, all others.

    Returns
    -------
    Quality

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> table = simulate_cohort().clinical
    >>> assess(table, table).copied_rows
    120
    """
    roles = Roles(outcome, time, positive, predictors)
    schema = roles.schema(real, types)
    first, second = schema.encode(real), schema.encode(synthetic)
    stated = [parse_rule(text, schema) for text in rules]
    found = discover_rules(first, schema, None if outcome is None else schema.names.index(outcome))
    checked, broken, lines = list(dict.fromkeys(stated + found)), np.zeros(len(second), dtype=bool), []
    for (rule, real_rows), (_, rows) in zip(violations(checked, first), violations(checked, second), strict=True):
        lines.append((rule.describe(schema), rule in stated, len(real_rows), len(rows)))
        broken[rows] = True
    keys, binary = row_keys(first), [name for name, column in real.items() if column.nunique() <= 2]
    labels = [name for name, kind in (types or {}).items() if kind == "category"]
    response, curves = roles.response(real, schema), None
    if response and response.time is not None:
        one, other = (kaplan_meier(rows[:, response.time], response.events(rows)) for rows in (first, second))
        curves = one, other
    return Quality(
        fidelity(real, synthetic, categorical=(outcome, *binary, *labels)),
        pd.DataFrame(lines, columns=["rule", "stated", "real", "synthetic"]),
        broken_rows=int(broken.sum()),
        copied_rows=int(np.isin(row_keys(second), keys).sum()),
        chance_copies=float(pd.Series(keys).duplicated(keep=False).mean()),
        detector_auc=_detect(first, second, seed),
        effects=response and compare_effects(first, second, schema, response),
        curves=curves,
    )


def neighbour_distances(
    train: pd.DataFrame, tables: dict[str, pd.DataFrame], *, seed: int = 0
) -> dict[str, np.ndarray]:
    """Return Gower distances to the nearest training patient, from up to 2,000 rows of each table.

    Give a synthetic table and real, held-out patients. Synthetic rows lie closer than those strangers if they follow
    single patients, but also if they only lack unusual values; `membership` tells the two apart.
    """
    gower = Gower.fit(train)
    points = gower.transform(train)
    probes = {name: gower.transform(_at_most(table, _MOST_PROBES, seed)) for name, table in tables.items()}
    return {name: nearest(queries, points, 1)[1][:, 0] for name, queries in probes.items()}


def membership(
    synthetic: pd.DataFrame, train: pd.DataFrame, strangers: pd.DataFrame, *, seed: int = 0
) -> AucDifference:
    """Return how well the distance to the nearest synthetic row tells training patients from strangers.

    The result is the AUC less 0.5, with DeLong's interval. At 0, the table does not show who it was learnt from.
    """
    inside, outside = neighbour_distances(synthetic, {"train": train, "strangers": strangers}, seed=seed).values()
    is_stranger = np.repeat([False, True], [len(inside), len(outside)])
    return delong_test(is_stranger, np.concatenate([inside, outside]), np.zeros(len(is_stranger)))


def utility(
    training_sets: dict[str, tuple[pd.DataFrame, np.ndarray]],
    test: pd.DataFrame,
    y: np.ndarray,
    *,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    paper: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Train on each set of predictors and 0/1 outcomes, and test on real patients. The first set is the reference.

    With ``paper``, the models are the GAN paper's four kinds of tree, each fitted five times.

    Returns
    -------
    pandas.DataFrame
        ``model``, ``trained_on``, ``auc``, DeLong's paired ``difference`` from the reference, ``lower`` to ``upper``,
        ``f1``, and the standard deviations of the AUC and of F1 over the fits.
    """
    lines, models, seeds = [], _PAPER_MODELS if paper else _MODELS, range(seed, seed + (5 if paper else 1))
    fitted = {name: np.zeros((len(models), len(seeds), len(y))) for name in training_sets}
    for name, (features, labels) in training_sets.items():
        rows = _at_most(pd.DataFrame(index=range(len(labels))), MOST_TRAINING_ROWS, seed).index
        if len(set(labels[rows])) > 1:
            X = (encoder := TableEncoder()).fit_transform(features.iloc[rows])
            new = encoder.transform(test)
            fitted[name][:] = [[_risks(model, X, labels[rows], new, one, paper) for one in seeds] for model in models]
    for position, model in enumerate(models):
        risks = {name: own[position] for name, own in fitted.items()}
        for name in risks:
            gap = delong_test(y, risks[name], next(iter(risks.values())), groups=groups, weights=weights)
            areas = pd.Series([auc(y, risk, weights) for risk in risks[name]])
            f1 = pd.Series([_f1(y, risk >= 0.5, weights) for risk in risks[name]])
            lines.append(
                (model, name, areas.mean(), gap.difference, gap.low, gap.high, f1.mean(), areas.std(), f1.std())
            )
    return pd.DataFrame(
        lines, columns=["model", "trained_on", "auc", "difference", "lower", "upper", "f1", "auc_sd", "f1_sd"]
    )


def _risks(model: str, X: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int, paper: bool) -> np.ndarray:
    """Fit a model and apply it. The usual two do without scikit-learn, whose import takes longer than they do."""
    if model == "random_forest" and not paper:
        return forest_risks(X, y, new, 10, seed)
    if model == "logistic" and X.shape[1] <= _MOST_NEWTON_TERMS:
        beta, _ = logistic_fit(np.c_[X, np.ones(len(X))], y, ridge=np.r_[np.ones(X.shape[1]), 0])
        return expit(new @ beta[:-1] + beta[-1])
    return make_classifier(model, seed=seed).fit(X, y).predict_proba(new)[:, 1]


def _f1(y: np.ndarray, called: np.ndarray, weights: np.ndarray | None) -> float:
    return float(2 * np.average(y * called, weights=weights) / np.average(1.0 * y + called, weights=weights))


def _at_most(table: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    return table if len(table) <= rows else table.sample(rows, random_state=seed)


def _detect(real: np.ndarray, synthetic: np.ndarray, seed: int) -> float:
    """Return the cross-validated AUC of a forest on equally many rows of each kind. Missing is a value of its own."""
    size = min(len(real), len(synthetic), _MOST_PROBES)
    if size < 10:
        return np.nan
    rows = pd.concat([pd.DataFrame(table).sample(size, random_state=seed) for table in (real, synthetic)])
    ranks, is_synthetic = rows.rank(method="dense").fillna(0).to_numpy(), np.repeat([0, 1], size)
    folds, scores = assign_folds(is_synthetic, folds=2, seed=seed)[0], np.empty(2 * size)
    for test in (folds == 0, folds == 1):
        scores[test] = forest_risks(ranks[~test], is_synthetic[~test], ranks[test], 8, seed)
    return auc(is_synthetic, scores)
