"""The ``synthesize`` analysis: a synthetic table, and how good it is."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from omics.classification import Task
from omics.classification.cohorts import cohort_task, fit_subtyper, with_latent
from omics.clinical.status import known_labels
from omics.clinical.values import categories, pool_rare, spellings, typed
from omics.core.columns import find_column
from omics.core.outputs import output_folder, write_table
from omics.core.resampling import assign_folds
from omics.errors import InputError
from omics.synthesis.baselines import IndependentColumns
from omics.synthesis.generator import MAX_CLASSES, MIN_CLASS_SIZE, Generator, apportion, check_size, class_shares
from omics.synthesis.quality import MOST_TRAINING_ROWS, assess, membership, neighbour_distances, utility
from omics.synthesis.study import BASELINE, Synthesis, summary
from pipelines.classification import TableOptions, load_task_cohort
from pipelines.provenance import write_task_provenance
from pipelines.report.synthesis import write_report

logger = logging.getLogger(__name__)

_FEWEST_FOR_HOLDOUT = 10


def synthesize(
    path: str | Path,
    outcome: str,
    out: str | Path,
    generator: Generator,
    *,
    rows: int | None = None,
    class_ratio: float | None = None,
    holdout: bool = True,
    cores: int | None = None,
    **options: Unpack[TableOptions],
) -> Synthesis:
    """Write ``synthetic.tsv`` and its quality report. Further options are those of ``load_task``.

    A fifth of the patients are held out for the measures of privacy and usefulness. A quick generator is then fitted
    again to everyone; a network is trained only once, and its table comes from the other four fifths.
    """
    task, real = _load(path, outcome, **options)
    check_size(rows or 1, real.shape[1])
    class_shares(np.ones(2), class_ratio)  # Refused now, not after training.
    if not generator.allow_copies:
        text = real.select_dtypes(exclude=["number", "bool"]).drop(columns=task.outcome.column, errors="ignore")
        real = real.assign(**{name: pool_rare(column, task.patients) for name, column in text.items()})
    seed, outcome = generator.random_state or 0, task.outcome.column
    held = _held_out(task, real[outcome], seed) if holdout else np.zeros(len(task), dtype=bool)
    with output_folder(out, "synthesize") as folder, threadpool_limits(cores), parallel_config(n_jobs=cores):
        if (subtyper := fit_subtyper(task.subset(~held), seed)) is not None:
            task = replace(task, features=with_latent(task.features, task.cohort, subtyper))
            real = task.features.assign(**{outcome: real[outcome]})
        fitted, trial = clone(generator).fit(real[~held], outcome), {}
        if held.any():
            trial = _trial(task, real, held, fitted, seed)
        if held.any() and not fitted.trains_network:
            fitted, held = clone(generator).fit(real, outcome), np.zeros_like(held)
        real, rows, alike = real[~held], rows or len(real), np.ones((~held).sum(), dtype=bool)
        if class_ratio is None and task.shift:
            counts, alike = _at_true_risk(real[outcome], task.weights[~held], rows, seed)
            synthetic = fitted.sample(counts)
        else:
            synthetic = fitted.sample(rows, class_ratio=class_ratio)
        tables = {"synthetic": synthetic, BASELINE: _independent(real[alike], outcome, rows, seed)}
        quality = {
            name: assess(real, table, outcome=outcome, rules=generator.rules, comparable=alike, seed=seed)
            for name, table in tables.items()
        }
        result = Synthesis(task, fitted, real, alike, synthetic, quality, **trial)
        _write_tables(result, folder)
        settings = {"rows": rows, "class_ratio": class_ratio, "holdout": holdout, "seed": seed}
        write_task_provenance(folder, task, {"generator": generator} | settings)
        answers = write_report(result, folder, Path(path).name)
    for question, answer in answers:
        logger.info("%s %s", question, answer)
    return result


def _load(path: str | Path, outcome: str, **options: Unpack[TableOptions]) -> tuple[Task, pd.DataFrame]:
    """Return the task that measures usefulness, and the table to imitate, which has the same rows."""
    cohort = load_task_cohort(path, options)
    if column := find_column(cohort.clinical, outcome):
        sizes = known_labels(cohort.clinical[column]).value_counts()
        if len(sizes) > MAX_CLASSES:
            raise InputError(f"{path}: the outcome '{column}' has {len(sizes):,} values. Name a column of classes.")
        if options.get("horizon") is None and not options.get("positive") and len(sizes):
            options["positive"] = [sizes.idxmin()]
    task = cohort_task(cohort, outcome, **options)  # type: ignore[misc]
    outcome, table = task.outcome.column, task.table
    if outcome in task.withheld:
        raise InputError(f"The outcome '{outcome}' cannot be in `drop` or `group`.")
    if task.cohort or task.covariates:
        return task, task.features.assign(**{outcome: task.y})
    real = table.drop(columns=[*task.withheld, *task.outcome.time_columns])
    real = pd.DataFrame({name: column if name == outcome else typed(column) for name, column in real.items()})
    real[outcome] = categories(real[outcome]).map(spellings(real[outcome]), na_action=None).astype(real[outcome].dtype)
    if task.outcome.horizon is not None:
        # An event after the horizon is no event here.
        no_event = table.loc[task.outcome.events(table, path) == 0, outcome].mode().iloc[0]
        real.loc[(task.y == 0) & (task.outcome.events(real, path) == 1), outcome] = no_event
    return task, real


def _held_out(task: Task, classes: pd.Series, seed: int) -> np.ndarray:
    """Choose a fifth of the patients, or none if that would leave too few of a class on either side."""
    codes = categories(classes).codes
    if np.bincount(task.y).min() >= _FEWEST_FOR_HOLDOUT:
        with suppress(InputError):  # There may be too few groups to split.
            held = assign_folds(codes, groups=task.groups, seed=seed)[0] == 0
            if len(set(task.y[held])) == 2 and np.bincount(codes, ~held).min() >= MIN_CLASS_SIZE:
                return held
    return np.zeros(len(task), dtype=bool)


def _at_true_risk(classes: pd.Series, weights: np.ndarray, rows: int, seed: int) -> tuple[dict[Any, int], np.ndarray]:
    """Return the sizes of the classes that undo the loss of censored patients, and real rows in those proportions."""
    members, rng = classes.reset_index(drop=True).groupby(classes.to_numpy()).indices, np.random.default_rng(seed)
    shares, alike = np.array([weights[own].sum() for own in members.values()]), np.zeros(len(classes), dtype=bool)
    for own, share in zip(members.values(), shares, strict=True):
        alike[rng.permutation(own)[: max(round(share / weights.max()), MIN_CLASS_SIZE)]] = True
    return dict(zip(members, apportion(rows, shares).tolist(), strict=True)), alike


def _independent(real: pd.DataFrame, outcome: str, rows: int, seed: int) -> pd.DataFrame:
    return IndependentColumns(allow_copies=True, random_state=seed).fit(real, outcome).sample(rows)


def _trial(task: Task, real: pd.DataFrame, held: np.ndarray, generator: Generator, seed: int) -> dict[str, Any]:
    """Measure a generator that was fitted without the held-out patients against them."""
    train, test, outcome = real[~held], task.subset(held), task.outcome
    rows = min(len(train), MOST_TRAINING_ROWS)
    tables = {"synthetic": generator.sample(rows), BASELINE: _independent(train, outcome.column, rows, seed)}
    sets = {
        name: (table[task.features.columns], outcome.events(table, name).astype(int)) for name, table in tables.items()
    }
    sets = {"real": (task.features[~held], task.y[~held]), **sets}
    return {
        "distances": neighbour_distances(train, tables | {"hold-out": real[held]}, seed=seed),
        "membership": membership(tables["synthetic"], train, real[held], seed=seed),
        "utility": utility(sets, test.features, test.y, groups=test.groups, seed=seed),
    }


def _write_tables(result: Synthesis, folder: Path) -> None:
    quality = result.quality["synthetic"]
    # Whole numbers with gaps are floats in memory, and are written without a decimal point.
    numbers = result.synthetic.select_dtypes(float).fillna(0)
    whole = numbers.columns[((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()]
    tables = {
        "synthetic": result.synthetic.astype(dict.fromkeys(whole, "Int64")),
        "quality": summary(result),
        "columns": quality.fidelity.columns,
        "pairs": quality.fidelity.pairs,
        "rules": quality.rules,
        "utility": result.utility,
        "exclusions": result.task.exclusions,
    }
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / f"{name}.tsv")
