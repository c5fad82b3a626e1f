"""What each program is: its leading features, what it follows, its hazard ratio, and whether other cohorts have it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import beta

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.expression.enrichment import MAX_SET_SIZE, GeneSets, enriched_sets, measured_members
from omics.expression.signatures import MIN_GENES, gene_set_scores, tissue_scores
from omics.preprocessing.identifiers import gene_identifiers
from omics.preprocessing.pooling import source_cohorts
from omics.stats.screen import screen_features
from omics.subtyping.artefacts import SET_ASIDE_EFFECT, STRONG_EFFECT, basis, nuisance_factors
from omics.subtyping.components import LEADING_LAYER, layer_weights
from omics.subtyping.features import JointFeatures, Scores
from omics.subtyping.guidance import patient_outcomes
from omics.subtyping.programs import closest_programs, correlations
from omics.subtyping.spaces import learn_programs
from omics.subtyping.subtyper import Subtyper
from omics.subtyping.tables import Layers, as_cohort

LEADING_FEATURES = 50
FEATURE_COLUMNS = ["program", "layer", "feature", "weight", "correlation"]
REPLICATION = 0.4
"""The correlation of weights from which a program that one cohort gives alone counts as the same."""

_RESEMBLANCE = 0.7
_SHRINKAGE = 5  # In patients. A layer may have fewer patients than there are programs.


@dataclass(frozen=True)
class ProgramSummary:
    """What the programs of a cohort are.

    Attributes
    ----------
    table
        By program: its ``name``, the ``share_LAYER`` of each layer's variance that it explains, the tissue that it
        ``resembles``, the nuisances that it ``follows``, whether it is largely ``set_aside``, its ``hazard_ratio`` per
        SD with ``adjusted_p`` (Bonferroni) and, of several cohorts, those it is ``found_in`` and if it ``replicates``.
    features
        The leading features of each program in each layer, by ``weight`` (the change per SD) times ``correlation``.
    associations
        The ``effect`` and ``p_value`` of each nuisance on each program.
    enrichment
        Each program against each gene set: over-representation in its leading genes, and ``correlation`` of scores.
    """

    table: pd.DataFrame
    features: pd.DataFrame
    associations: pd.DataFrame
    enrichment: pd.DataFrame


def describe_programs(subtyper: Subtyper, cohort: Layers, gene_sets: GeneSets | None = None) -> ProgramSummary:
    """Describe the programs of a fitted Subtyper in its training cohort. `measure_stability` gives their stability.

    Parameters
    ----------
    subtyper, cohort
        A fitted Subtyper that has programs, and what it was fitted on.
    gene_sets
        Sets to put beside the programs.

    Returns
    -------
    ProgramSummary

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> table = describe_programs(Subtyper(method="pca").fit(cohort), cohort).table
    >>> table["adjusted_p"].idxmin()
    'program_1'
    """
    cohort, scores = as_cohort(cohort), subtyper.program_scores_.rename_axis(columns="program")
    if scores.empty or not isinstance(subtyper.features_, JointFeatures):
        raise InputError("There are no programs to describe: noise and the paper's preset have none.")
    layers = subtyper.features_.scores(cohort)
    weights = _weights(layers, scores)
    features = _leading_features(layers, scores, weights)
    shares = pd.DataFrame({name: _share(layer, scores) for name, layer in layers.items()})
    main_layer = (shares * pd.Series(layer_weights(layers)) ** 2).idxmax(axis=1)
    naming = features[features["layer"] == features["program"].map(main_layer)]
    naming = naming.sort_values("weight", key=np.signbit, kind="stable").groupby("program").head(3)
    table = shares.add_prefix("share_")
    table.insert(0, "name", naming.groupby("program")["feature"].agg(lambda names: ", ".join(_symbols(names))))
    likeness = correlations(scores, tissue_scores(cohort)).rename_axis(columns="kind").stack().rename("r").reset_index()
    table["resembles"] = likeness[likeness["r"] >= _RESEMBLANCE].groupby("program")["kind"].agg(", ".join)
    found = _associations(scores, nuisance_factors(cohort))
    strong = found[_is_strong(found)]
    table["follows"] = strong.sort_values("effect", ascending=False).groupby("program")["factor"].agg(", ".join)
    removed = found[found["factor"].isin(subtyper.set_aside_) & (found["effect"] >= SET_ASIDE_EFFECT)]
    table["set_aside"] = table.index.isin(removed["program"])
    if subtyper.endpoint_ is not None and patient_outcomes(cohort, subtyper.endpoint_, scores.index).event.any():
        ratios = screen_features(scores, cohort.outcome(subtyper.endpoint_), strata=source_cohorts(cohort))
        table = table.join(ratios.set_index("feature")[["hazard_ratio", "lower", "upper", "p_value"]])
        table["adjusted_p"] = (table["p_value"] * len(table)).clip(upper=1)
    if source_cohorts(cohort).nunique() > 1:
        table = table.join(_replication(subtyper, cohort, weights))
    if gene_sets is None or LEADING_LAYER not in layers:
        return ProgramSummary(table, features, found, pd.DataFrame())
    set_scores = gene_set_scores(cohort.layers[LEADING_LAYER], gene_sets)
    return ProgramSummary(
        table, features, found, _enrichment(weights.loc[LEADING_LAYER], gene_sets, scores, set_scores)
    )


def describe_split(subtypes: pd.Series, scores: pd.DataFrame) -> pd.DataFrame:
    """Return the scores that differ strongly between subtypes, strongest first: ``effect`` and ``highest_in``."""
    scores = scores[scores.index.isin(subtypes.index)]
    effects = _associations(scores, subtypes.astype(object).to_frame()).set_index("program")
    table = effects[_is_strong(effects)].sort_values("effect", ascending=False)[["effect"]]
    return table.assign(highest_in=scores[table.index].groupby(subtypes).mean().idxmax() if len(table) else [])


def _symbols(features: pd.Series) -> list[str]:
    """Return the features' gene symbols, or their whole names where they hold none."""
    found = gene_identifiers(pd.Index(features))["symbol"]
    return [str(symbol if "|" in str(name) and symbol else name) for name, symbol in found.items()]


def _weights(layers: Scores, scores: pd.DataFrame) -> pd.DataFrame:
    """Regress every feature on all programs. The rows are (layer, feature)."""
    parts = {}
    for name, layer in layers.items():
        own = scores.loc[layer.index].to_numpy()
        solved = np.linalg.solve(own.T @ own + _SHRINKAGE * np.eye(own.shape[1]), own.T @ layer.to_numpy())
        parts[name] = pd.DataFrame(solved.T, layer.columns, scores.columns)
    return pd.concat(parts, names=["layer", "feature"])


def _leading_features(layers: Scores, scores: pd.DataFrame, weights: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for name, layer in layers.items():
        agreement, own = correlations(layer, scores), weights.loc[name]
        for program in scores:
            top = (own[program] * agreement[program]).nlargest(LEADING_FEATURES).index
            found = program, name, top, own[program][top], agreement[program][top]
            tables.append(pd.DataFrame(dict(zip(FEATURE_COLUMNS, found, strict=True))))
    return pd.concat(tables).sort_values("program", key=scores.columns.get_indexer, kind="stable", ignore_index=True)


def _share(layer: pd.DataFrame, scores: pd.DataFrame) -> pd.Series:
    """Return the share of a layer's variance that each program explains alone, less what chance would."""
    explained, chance = correlations(scores, layer) ** 2 @ layer.var() / layer.var().sum(), 1 / (len(layer) - 1)
    return ((explained - chance) / (1 - chance)).clip(0)


def _associations(scores: pd.DataFrame, factors: pd.DataFrame) -> pd.DataFrame:
    """Analyse the variance of each program's ranks by each factor. The effect is the root of adjusted R squared."""
    rows: list[tuple[str, str, float, float]] = []
    for name, values in factors.reindex(scores.index).items():
        values = values.dropna()
        if values.nunique() > 1 and (levels := basis(values)).shape[1] < len(values) - 2:
            ranks, used, left = scores.loc[values.index].rank(), levels.shape[1], len(values) - 1 - levels.shape[1]
            explained = (np.square(levels.T @ ranks).sum() / (ranks.var() * (len(values) - 1))).fillna(0)
            effects = np.sqrt((explained - (1 - explained) * used / left).clip(0))
            rows += zip(scores, [name] * len(effects), effects, beta.sf(explained, used / 2, left / 2), strict=True)
    return pd.DataFrame(rows, columns=["program", "factor", "effect", "p_value"])


def _is_strong(found: pd.DataFrame) -> pd.Series:
    return (found["effect"] >= STRONG_EFFECT) & (found["p_value"] * len(found) < 0.05)


def _replication(subtyper: Subtyper, cohort: Cohort, weights: pd.DataFrame) -> pd.DataFrame:
    """Learn programs in each cohort alone. One replicates if two cohorts, and half of all, have its like."""
    found = {}
    for name, patients in cohort.patients.groupby(source_cohorts(cohort)).items():
        found[name] = pd.Series(False, weights.columns)
        with suppress(InputError):  # The cohort is too small.
            _, layers, inputs, programs = learn_programs(cohort.subset(patients), subtyper)
            own = _weights(layers, pd.DataFrame(inputs.values @ programs, inputs.patients))
            found[name] = closest_programs(weights, own)["correlation"] >= REPLICATION
    table = pd.DataFrame(found)
    names = table.apply(lambda row: ", ".join(row.index[row]), axis=1)
    return pd.DataFrame({"found_in": names, "replicates": table.sum(axis=1) >= max(2, len(found) / 2)})


def _enrichment(
    weights: pd.DataFrame, gene_sets: GeneSets, scores: pd.DataFrame, set_scores: pd.DataFrame
) -> pd.DataFrame:
    agreement, tables = correlations(set_scores, scores), {}
    try:
        members = measured_members(gene_sets, weights.index)
    except InputError:  # None of their genes varies enough to be among the programs'.
        return pd.DataFrame()
    for program, column in weights.items():
        leading = column.rank(ascending=False) <= min(2 * LEADING_FEATURES, len(column) // 10)
        table = enriched_sets(members, leading.to_numpy(), (MIN_GENES, MAX_SET_SIZE))
        tables[program] = table.assign(correlation=table["gene_set"].map(agreement[program]))
    return pd.concat(tables, names=["program"]).reset_index(0).reset_index(drop=True)
