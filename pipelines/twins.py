"""The ``twins`` analysis: predictions by digital twins, and how far to trust them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from omics.classification import Task
from omics.classification.cohorts import cohort_task, fit_subtyper, with_latent
from omics.classification.task import MIN_CLASS_ROWS
from omics.clinical.encoding.encoder import TableEncoder
from omics.clinical.tables import row_identifiers
from omics.core.cohort import Cohort
from omics.core.columns import find_column
from omics.core.extras import require
from omics.core.outputs import output_folder, write_tables
from omics.core.presets import check_preset
from omics.core.resampling import assign_folds
from omics.errors import InputError
from omics.synthesis import make_generator
from omics.twins.classifier import TwinClassifier
from omics.twins.network import LARGE, Network
from omics.twins.study import TwinResults, TwinStudy, paper_votes, study_twins
from pipelines.classification import TableOptions, load_task_cohort, warn_of_new_values
from pipelines.cohorts import load_rows
from pipelines.provenance import write_task_provenance
from pipelines.report.twins import write_report

logger = logging.getLogger(__name__)
_PAPER_TWINS = 1_000_000


@dataclass(frozen=True, eq=False)
class NewPatients:
    """The patients to predict: their predictors and identifiers, and their task if their outcomes can be scored."""

    features: pd.DataFrame
    identifiers: np.ndarray
    cohort: Cohort | None = None
    task: Task | None = None


def predict_by_twins(
    train: str | Path,
    outcome: str,
    out: str | Path,
    *,
    predict: str | Path | None = None,
    patient: str | None = None,
    method: str = "mpom",
    twins: int | None = None,
    epochs: int | None = None,
    sizes: Sequence[int] | None = None,
    preset: str = "default",
    seed: int = 0,
    cores: int | None = None,
    **options: Unpack[TableOptions],
) -> TwinResults:
    """Write a prediction for each row of ``predict``, and a report. Further options are those of `load_task`.

    Scores come from the predicted patients if they have outcomes, and otherwise from a third of the training patients,
    held out of a separate fit.
    """
    require("sknetwork", "twins")
    check_preset(preset)
    paper = preset == "paper"
    model = TwinClassifier(
        make_generator(method, preset=preset, epochs=epochs),
        n_twins=_PAPER_TWINS if paper and twins is None else twins,
        learn_metric=not paper,
        random_state=seed,
    )
    task = cohort_task(load_task_cohort(train, options), outcome, any_follow_up=paper, **options)  # type: ignore[misc]
    new = None if predict is None else _load_new(task, predict)
    fit_on, test = (task, new.task) if new and new.task else _split(task, seed)
    new = new or NewPatients(test.features, test.identifiers, test.cohort, test)
    shown = _row_of(patient, new.identifiers)
    with output_folder(out, "twins") as folder, threadpool_limits(cores), parallel_config(n_jobs=cores):
        subtyper = fit_subtyper(task.cohort, fit_on.everyone.index, seed)
        study = study_twins(_latent(fit_on, subtyper), _latent(test, subtyper), model, paper=paper, sizes=sizes)
        final, model = study.train, study.trial.model
        if new.task is None:
            subtyper = fit_subtyper(task.cohort, task.everyone.index, seed)
            final, model = _latent(task, subtyper), clone(model)
            if paper:
                model.fit_populations(final.features, final.y)
            else:
                final = final.completed(seed)
                model.fit(final.features, final.y, final.groups)
        if not paper and not len(model.network_):
            logger.warning("The network has no community of %d or more, so every synthetic patient may vote.", LARGE)
        features = with_latent(new.features, new.cohort, subtyper)
        if predict is not None:
            warn_of_new_values(TableEncoder(max_levels=500).fit(final.features.head(5000)), features, predict)
        predictions = _predict(model, features, study).set_axis(pd.Index(new.identifiers, name="patient"))
        explanation = None if paper else model.explain(features.iloc[[shown]])
        predictions = predictions.reset_index()
        who, risk = f"Patient {patient}" if patient else "The first patient", predictions.at[shown, "probability"]
        results = TwinResults(study, model, predictions, who, risk, explanation, fit_on is not task)
        _write_tables(results, task, folder)
        settings = {"method": method, "twins": twins, "epochs": epochs, "sizes": sizes, "preset": preset, "seed": seed}
        write_task_provenance(folder, task, settings)
        report = write_report(results, task, folder, Path(train).name)
    report.log_answers()
    return results


def community_table(network: Network, y: np.ndarray) -> pd.DataFrame:
    """Return each large community, numbered from 1, with its size, radius and share with the outcome."""
    return pd.DataFrame(
        {
            "community": np.arange(1, len(network) + 1),
            "patients": [len(members) for members in network.members],
            "radius": network.radii,
            "outcome_rate": [y[members].mean() for members in network.members],
        }
    )


def _load_new(task: Task, path: str | Path) -> NewPatients:
    cohort = load_rows(path, keep_flagged=True, outcomes=bool(task.endpoint))
    new = NewPatients(task.predictors(cohort), row_identifiers(cohort).to_numpy(), cohort)
    if not task.endpoint and not find_column(cohort.clinical, task.outcome.column):
        return new
    try:
        test = task.check_unseen(task.like(cohort), path)
    except InputError as error:
        logger.warning("The predictions cannot be scored, so a third of the training patients will be. %s", error)
        return new
    return replace(new, task=test) if np.bincount(test.y, minlength=2).min() >= MIN_CLASS_ROWS else new


def _split(task: Task, seed: int) -> tuple[Task, Task]:
    held = assign_folds(task.y, folds=3, groups=task.groups, seed=seed)[0] == 0
    return task.subset(~held), task.subset(held)


def _latent(task: Task, subtyper: Any) -> Task:
    return task if subtyper is None else task.with_features(with_latent(task.all_features, task.cohort, subtyper))


def _row_of(patient: str | None, identifiers: np.ndarray) -> int:
    matches = identifiers.astype(str) == patient
    if patient is not None and not matches.any():
        raise InputError(f"--patient {patient} is not among the {len(identifiers):,} patients who are predicted.")
    return int(matches.argmax())


def _predict(model: TwinClassifier, features: pd.DataFrame, study: TwinStudy) -> pd.DataFrame:
    """Return the probability and community of every row. No outcome of a predicted patient is used."""
    if model is study.trial.model and len(features) == len(study.test):
        probability, community = np.full(len(features), np.nan), study.trial.communities
        probability[study.trial.scored] = study.trial.predictions[study.lead]
    elif study.paper:
        _, votes = paper_votes(model, features)
        probability, community = votes["D"].to_numpy(), votes["community"].to_numpy()
    else:
        probability, community = model.predict_proba(features)[:, 1], model.communities(features)
    return pd.DataFrame(
        {"probability": probability, "community": pd.Series(community + 1, dtype="Int64").replace(0, None)}
    )


def _write_tables(results: TwinResults, task: Task, folder: Path) -> None:
    study = results.study
    network, y = (study.trial.network, study.test.y) if study.paper else (results.model.network_, results.model.real_.y)
    tables = {
        "predictions": results.predictions,
        "metrics": study.metrics.assign(protocol="paper" if study.paper else "default"),
        "learning_curve": study.curve,
        "communities": community_table(network, y),
        "exclusions": task.exclusions,
        "patient_twins": results.explanation and results.explanation.twins,
    }
    write_tables(tables, folder)
