"""The quality of a synthetic table: likeness, logic, privacy and usefulness."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from omics.classification import make_classifier
from omics.clinical.encoder import TableEncoder
from omics.core.resampling import assign_folds
from omics.stats import auc, delong_test
from omics.stats.delong import AucDifference
from omics.synthesis.discovery import discover_rules
from omics.synthesis.effects import table_schema
from omics.synthesis.gower import Gower, nearest
from omics.synthesis.rules import parse_rule, violations
from omics.synthesis.schema import row_keys
from omics.synthesis.scores import Fidelity, fidelity

_MOST_PROBES = 2000
MOST_TRAINING_ROWS = 10_000
_MODELS: dict[str, dict[str, Any]] = {"logistic": {}, "random_forest": {"n_estimators": 100, "min_samples_leaf": 10}}


@dataclass(frozen=True, eq=False)
class Quality:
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
    """

    fidelity: Fidelity
    rules: pd.DataFrame
    broken_rows: int
    copied_rows: int
    chance_copies: float
    detector_auc: float


def assess(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    *,
    outcome: Any = None,
    rules: Sequence[str] = (),
    comparable: np.ndarray | None = None,
    seed: int = 0,
) -> Quality:
    """Compare a synthetic table, from any generator, with the real one that it was learnt from.

    ``rules`` are checked besides those that are discovered. See also `neighbour_distances` and `utility`, which need
    real patients whom the generator has not seen. Where the classes were given other proportions, ``comparable`` is a
    mask of real rows that have those proportions, and likeness is measured against them.
    """
    schema = table_schema(real, outcome, None, None)
    first, second = schema.encode(real), schema.encode(synthetic)
    stated = [parse_rule(text, schema) for text in rules]
    found = discover_rules(first, schema, None if outcome is None else schema.names.index(outcome))
    checked, broken, lines = list(dict.fromkeys(stated + found)), np.zeros(len(second), dtype=bool), []
    for (rule, real_rows), (_, rows) in zip(violations(checked, first), violations(checked, second), strict=True):
        lines.append((rule.describe(schema), rule in stated, len(real_rows), len(rows)))
        broken[rows] = True
    keys, binary = row_keys(first), [name for name, column in real.items() if column.nunique() <= 2]
    alike = slice(None) if comparable is None else comparable
    return Quality(
        fidelity(real[alike], synthetic, categorical=(outcome, *binary)),
        pd.DataFrame(lines, columns=["rule", "stated", "real", "synthetic"]),
        broken_rows=int(broken.sum()),
        copied_rows=int(np.isin(row_keys(second), keys).sum()),
        chance_copies=float(pd.Series(keys).duplicated(keep=False).mean()),
        detector_auc=_detect(first[alike], second, seed),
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
    seed: int = 0,
) -> pd.DataFrame:
    """Train on each set of predictors and 0/1 outcomes, and test on real patients. The first set is the reference.

    Returns
    -------
    pandas.DataFrame
        ``model``, ``trained_on``, ``auc``, and DeLong's paired ``difference`` from the reference, ``low`` to ``high``.
    """
    lines = []
    for model, settings in _MODELS.items():
        risks = {}
        for name, (features, labels) in training_sets.items():
            rows = _at_most(pd.DataFrame(index=range(len(labels))), MOST_TRAINING_ROWS, seed).index
            risks[name] = np.zeros(len(y))
            if len(set(labels[rows])) > 1:
                pipeline = make_pipeline(TableEncoder(), make_classifier(model, seed=seed, **settings))
                risks[name] = pipeline.fit(features.iloc[rows], labels[rows]).predict_proba(test)[:, 1]
            gap = delong_test(y, risks[name], next(iter(risks.values())), groups=groups)
            lines.append((model, name, auc(y, risks[name]), gap.difference, gap.low, gap.high))
    return pd.DataFrame(lines, columns=["model", "trained_on", "auc", "difference", "lower", "upper"])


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
        forest = make_classifier("random_forest", seed=seed, n_estimators=50, min_samples_leaf=5)
        scores[test] = forest.fit(ranks[~test], is_synthetic[~test]).decision_function(ranks[test])
    return auc(is_synthetic, scores)
