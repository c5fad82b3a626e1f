"""Fits a generator, and measures its table against the real one and against patients whom it did not see."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from omics.classification.cohorts import fit_subtyper, with_latent
from omics.clinical.values import categories
from omics.core.cohort import Cohort
from omics.core.display import Displayed
from omics.core.parallel import in_threads
from omics.core.resampling import assign_folds
from omics.errors import InputError
from omics.stats.delong import AucDifference
from omics.stats.patients import characteristics
from omics.synthesis.generator import MIN_CLASS_SIZE, Generator
from omics.synthesis.generators.baselines import IndependentColumns
from omics.synthesis.quality import MOST_TRAINING_ROWS, Quality, assess, membership, neighbour_distances, utility
from omics.synthesis.sizes import check_size, class_shares
from omics.synthesis.source import Source

BASELINE = "independent columns"
_FEWEST_FOR_HOLDOUT = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """The measures against held-out patients. Usefulness needs an outcome without a time."""

    distances: dict[str, np.ndarray]
    membership: AucDifference
    utility: pd.DataFrame | None
    characteristics: pd.DataFrame | None


@dataclass(frozen=True, eq=False)
class Synthesis(Displayed):
    """A synthetic table, the ``real`` rows that it was learnt from, and its ``quality`` beside independent columns."""

    source: Source
    generator: Generator
    real: pd.DataFrame
    synthetic: pd.DataFrame
    quality: dict[str, Quality]
    trial: Trial | None
    paper: bool


class Onlooker:
    """Hears of each part of a study as soon as it is ready, on any thread. This one does nothing."""

    def drawn(self, real: pd.DataFrame, synthetic: pd.DataFrame) -> None:
        """Take the real table, and one with the synthetic distribution of each column."""

    def assessed(self, quality: Quality) -> None:
        """Take the synthetic table's quality."""

    def measured(self, distances: dict[str, np.ndarray]) -> None:
        """Take `Trial.distances`."""


def study_generator(
    generator: Generator,
    source: Source,
    cohort: Cohort,
    rows: int | None = None,
    class_ratio: float | None = None,
    *,
    holdout: bool = True,
    paper: bool = False,
    onlooker: Onlooker | None = None,
) -> Synthesis:
    """Draw ``rows`` patients like a cohort's source, with latent features if it has layers, and measure them.

    A fifth of the patients are held out for the measures of privacy and usefulness. A quick generator is also fitted
    to everyone; a network is trained only once, and its table comes from the other four fifths. ``paper`` adds
    what the papers report.
    """
    check_size(rows or 1, source.table.shape[1] or 1)
    class_shares(np.ones(2), class_ratio)  # Refused now, not after training.
    seed, source = generator.random_state or 0, source if generator.allow_copies else source.without_rare()
    held = _held_out(source, seed) if holdout else np.zeros(len(source.table), dtype=bool)
    if subtyper := fit_subtyper(cohort, source.table.index[~held], seed):
        table = with_latent(source.table, cohort, subtyper)
        source = replace(source, table=table, roles=replace(source.roles, predictors=None))
    real, roles = source.table[~held] if generator.trains_network else source.table, source.roles
    fitted, rows, onlooker = clone(generator), rows or len(source.table), onlooker or Onlooker()
    settings: dict[str, Any] = {"rules": generator.rules, "types": generator.types, "seed": seed, **vars(roles)}

    def drawn() -> tuple[pd.DataFrame, Quality]:
        fitted.fit_roles(real, roles)
        synthetic = fitted.sample(rows, class_ratio=class_ratio, preview=partial(onlooker.drawn, real))
        onlooker.assessed(quality := assess(real, synthetic, **settings))
        return synthetic, quality

    def tried() -> Trial | None:
        if not held.any():
            return None
        blind = fitted if generator.trains_network else clone(generator).fit_roles(source.table[~held], roles)
        return _trial(source, held, blind, paper, onlooker)

    def baseline() -> Quality:
        return assess(real, _independent(real, source, generator, rows), **settings)

    steps: list[Callable[[], Any]] = [drawn, tried, baseline]
    # A network's trial waits for its one fit, and TensorFlow spreads that over the cores.
    done = map(call, steps) if generator.trains_network else in_threads(call, steps)
    (synthetic, quality), trial, floor = done
    return Synthesis(source, fitted, real, synthetic, {"synthetic": quality, BASELINE: floor}, trial, paper)


def summary(result: Synthesis) -> pd.DataFrame:
    """Return each ``measure`` of the synthetic table, beside the same for independent columns."""
    columns = {}
    for name, quality in result.quality.items():
        scores = quality.fidelity
        measures = {
            "quality_score": scores.score,
            "column_shapes": scores.shapes,
            "pair_trends": scores.pair_trends,
            "pair_trends_all_pairs": scores.all_pair_trends,
            "rule_violations": quality.broken_rows,
            "copied_rows": quality.copied_rows,
            "detector_auc": quality.detector_auc,
        }
        if quality.effects is not None:
            measures["largest_coefficient_gap"] = quality.effects["gap"].abs().max()
        if quality.curves is not None:
            measures["largest_kaplan_meier_gap"] = quality.curve_gap
        if trial := result.trial:
            measures["median_nearest_distance"] = np.median(trial.distances[name])
            measures["median_nearest_distance_of_holdout"] = np.median(trial.distances["hold-out"])
            for line in () if trial.utility is None else trial.utility.itertuples():
                if label := {name: "train_on_synthetic", "real": "train_on_real"}.get(line.trained_on):
                    measures[f"{label}_auc_{line.model}"] = line.auc
            if name != BASELINE:
                measures["membership_auc"] = 0.5 + trial.membership.difference
        columns[name.replace(" ", "_")] = measures
    return pd.DataFrame(columns).rename_axis("measure").reset_index()


def _held_out(source: Source, seed: int) -> np.ndarray:
    """Choose a fifth of the patients, or none if that would leave too few of a class on either side."""
    table, roles = source.table, source.roles
    codes = np.zeros(len(table), int) if roles.outcome is None else categories(table[roles.outcome]).codes
    is_scored = roles.outcome is not None and roles.time is None
    events = table[roles.outcome].isin(roles.positive).to_numpy() if is_scored else np.arange(len(table)) % 2
    if np.bincount(events).min() >= _FEWEST_FOR_HOLDOUT:
        with suppress(InputError):  # There may be too few groups to split.
            held = assign_folds(codes, groups=source.groups, seed=seed)[0] == 0
            if np.bincount(codes, ~held).min() >= MIN_CLASS_SIZE:
                return held
    return np.zeros(len(table), dtype=bool)


def _independent(real: pd.DataFrame, source: Source, like: Generator, rows: int) -> pd.DataFrame:
    """Return the baseline, which withholds the same rare and extreme values as the generator."""
    baseline = IndependentColumns(types=like.types, allow_copies=like.allow_copies, random_state=like.random_state)
    return baseline.fit_roles(real, source.roles).sample(rows)


def _trial(source: Source, held: np.ndarray, generator: Generator, paper: bool, onlooker: Onlooker) -> Trial:
    """Measure a generator that was fitted without the held-out patients against them."""
    train, strangers, roles, seed = source.table[~held], source.table[held], source.roles, generator.random_state or 0
    rows = min(len(train), MOST_TRAINING_ROWS)
    tables = {"synthetic": generator.sample(rows), BASELINE: _independent(train, source, generator, rows)}
    onlooker.measured(distances := neighbour_distances(train, tables | {"hold-out": strangers}, seed=seed))
    scores = None
    if source.task and roles.time is None:
        test = source.task.subset(source.task.table.index.isin(strangers.index))
        columns = [name for name in roles.predictors or train if name != roles.outcome]
        sets = {
            name: (table[columns], table[roles.outcome].isin(roles.positive).to_numpy(int))
            for name, table in {"real": train, **tables}.items()
        }
        if len(set(test.y)) == 2:
            features = strangers.loc[test.table.index, columns]
            scores = utility(sets, features, test.y, groups=test.groups, weights=test.weights, paper=paper, seed=seed)
    return Trial(
        distances,
        membership(tables["synthetic"], train, strangers, seed=seed),
        scores,
        _characteristics({"training": train, "synthetic": tables["synthetic"], "test": strangers}) if paper else None,
    )


def _characteristics(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(tables, names=["rows", None]).reset_index(level="rows").reset_index(drop=True)
    return characteristics(rows.drop(columns="rows"), rows["rows"])
