"""Other people's signatures and the user's own scores, as models beside ours."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from omics.clinical.values import parse_numbers
from omics.core.cohort import Cohort
from omics.core.columns import find_column, require_column
from omics.errors import InputError
from omics.preprocessing.depth import comparable_layer
from omics.preprocessing.identifiers import match_features
from omics.survival.signature import Signature

logger = logging.getLogger(__name__)

MAX_SCORES = 50


def given_scores(
    cohorts: Sequence[Cohort], signatures: pd.DataFrame | None, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Return each patient's published scores and named clinical ones, standardised within each cohort.

    Parameters
    ----------
    signatures
        A row for each ``feature`` of each ``signature``, with a ``weight`` (by default 1) and a ``layer`` (mrna). A
        score is the weighted sum of the log values that the cohort has. With a ``centre``, it is one of our own.
    columns
        Clinical columns of numbers.
    """
    named = {} if signatures is None else _by_signature(signatures)
    if len(named) + len(columns) > MAX_SCORES:
        raise InputError(
            f"At most {MAX_SCORES} signatures and scores can be compared, not {len(named) + len(columns)}."
        )
    tables = []
    for cohort in cohorts:
        layers = {layer for own in named.values() for layer in own["layer"]} & cohort.layers.keys()
        logs = {name: comparable_layer(cohort, name) for name in layers}
        own = {name: _score(name, rows, cohort, logs) for name, rows in named.items()}
        for name in columns:
            column = find_column(cohort.clinical, name)
            own[name] = pd.Series(parse_numbers(cohort.clinical[column]) if column else np.nan, cohort.patients)
        table = pd.DataFrame(own, cohort.patients, dtype=float)
        tables.append((table - table.mean()) / table.std())
    scores = pd.concat(tables)
    if len(empty := scores.columns[scores.isna().all()]):
        raise InputError(
            f"The score '{empty[0]}' is unknown or the same for every patient. Check its name or features."
        )
    return scores.rename(columns=lambda name: name.replace(":", " "))


def _by_signature(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    feature = require_column(
        table, "feature", "gene", "symbol", "gene_symbol", "probe", source="The table of signatures"
    )
    aliases = {
        "signature": ("set", "gene_set", "name"),
        "weight": ("coefficient", "coef", "beta"),
        "layer": (),
        "centre": (),
    }
    found = {name: table[column] for name, others in aliases.items() if (column := find_column(table, name, *others))}
    if "weight" not in found and len(numbers := table.drop(columns=feature).select_dtypes("number").columns):
        raise InputError(
            f"The table of signatures has numbers under '{numbers[0]}'. Name that column 'weight', or drop it."
        )
    rows = pd.DataFrame({"signature": "published", "weight": 1.0, "layer": "mrna", "feature": table[feature]} | found)
    rows = rows.dropna(subset="feature").astype({"signature": str, "feature": str})
    if len(unread := rows[np.isnan(weights := parse_numbers(rows["weight"]))]):
        raise InputError(f"The weight of {unread['feature'].iloc[0]} is '{unread['weight'].iloc[0]}', not a number.")
    return dict(list(rows.assign(weight=weights, layer=rows["layer"].str.casefold()).groupby("signature", sort=False)))


def _score(name: str, rows: pd.DataFrame, cohort: Cohort, logs: dict[str, pd.DataFrame]) -> pd.Series:
    if "centre" in rows:
        arrays = (rows[column].to_numpy(float) for column in ("weight", "centre"))
        return Signature(rows["layer"].iloc[0], pd.Index(rows["feature"]), *arrays).predict(cohort)
    total, found = pd.Series(0.0, cohort.patients), 0
    for layer, own in rows[rows["layer"].isin(logs)].groupby("layer"):
        places = match_features(pd.Index(own["feature"]), cohort.layers[layer].columns)
        values = logs[layer].iloc[:, places[places >= 0]]
        total += (values - values.mean()).fillna(0) @ own["weight"].to_numpy()[places >= 0]
        found += int((places >= 0).sum())
    if found < len(rows):
        logger.warning("%s has %d of the %d features of %s.", cohort.name, found, len(rows), name)
    return total
