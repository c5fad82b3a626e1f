"""Carries a prognostic model to other patients: train, predict and validate."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd
from threadpoolctl import threadpool_limits

from omics.core.cohort import Cohort
from omics.core.outputs import check_not_input, output_file, output_folder, write_table
from omics.core.storage import load_model, model_kind, private_file, save_state
from omics.errors import InputError
from omics.preprocessing.pooling import distinct_cohorts
from omics.survival.cohorts import Cohorts, as_cohorts, by_site, resolve_aliases, with_omics, without_repeats
from omics.survival.model import PrognosisModel
from omics.survival.problem import Results
from omics.survival.saving import blurred
from pipelines.prognosis.scores import overview, write_scores
from pipelines.prognosis.settings import ModelOptions, RunSettings
from pipelines.provenance import write_provenance

logger = logging.getLogger(__name__)
_FEW_PATIENTS = 30  # A classifier does not say how many it had, so its quantiles are smoothed as for few.


def train(cohorts: Cohorts, out: str | Path, **options: Unpack[ModelOptions]) -> PrognosisModel:
    """Train the default model, and save it.

    Parameters
    ----------
    cohorts
        One, or several with any genes, platforms, layers and covariates.
    out
        The model's folder. Its private file is written beside it.
    **options
        Fields of `RunSettings`.

    Returns
    -------
    PrognosisModel

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> model = train(simulate_cohort(60, features={"mrna": 50}), f"{mkdtemp()}/model", endpoints=["OS"])
    """
    settings = RunSettings(**options)
    model = settings.model()
    with threadpool_limits(settings.cores):
        model.fit(plan := model.plan(settings.narrowed(cohorts)))
    covariates = ", ".join(covariate.column for covariate in model.features_.covariates) or "none"
    patients = sum(map(len, plan.cohorts))
    logger.info("Trained on %d patients for %s. Covariates: %s.", patients, ", ".join(model.endpoints_), covariates)
    _warn(model.notes_)
    model.save(out)
    logger.info("The model's folder names no patient. Keep %s to yourself: it does.", private_file(out).name)
    return model


def predict(
    model: PrognosisModel,
    cohort: Cohort,
    out: str | Path,
    *,
    endpoint: str | None = None,
    horizons: Sequence[float] | None = None,
    adapt: bool = False,
) -> pd.DataFrame:
    """Write each patient's predictions.

    Parameters
    ----------
    model, cohort, out
        A fitted model, the patients, and the file. Those left out are listed beside it, in ``*.exclusions.tsv``.
    endpoint, horizons, adapt
        As in `PrognosisModel.predict`.

    Returns
    -------
    pandas.DataFrame
        That method's table, with ``in_training``.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> from omics.survival import PrognosisModel
    >>> cohort = simulate_cohort(features={"mrna": 50})
    >>> len(predict(PrognosisModel(["OS"]).fit(cohort[:60]), cohort[60:], f"{mkdtemp()}/risk.tsv"))
    60
    """
    table, seen = model.predict(cohort, endpoint, horizons=horizons, adapt=adapt), model.training_patients(cohort)
    table.insert(table.columns.get_loc("layers") + 1, "in_training", None if seen is None else table.index.isin(seen))
    with output_file(out) as path:
        write_table(table.round(6), path, index=True)
        if len(left_out := cohort.left_out):
            write_table(left_out, listing := path.with_suffix(".exclusions.tsv"))
            logger.warning("Patients left out: %d. They are listed in %s.", len(left_out), listing.name)
    return table


def validate(
    model: PrognosisModel,
    cohorts: Cohorts,
    out: str | Path,
    *,
    endpoints: Sequence[str] | None = None,
    horizon: float | None = None,
    site: str | None = None,
    adapt: bool = False,
    recalibrate: str | Path | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> pd.DataFrame:
    """Score a model, its subtypes and its driver genes on the patients whom it was not trained on.

    Parameters
    ----------
    model, out
        A fitted model, and the folder for the results.
    cohorts, site
        One cohort or several, and a clinical column whose values count as cohorts.
    endpoints
        The model's; ``"PFI=RFS"`` tests its PFI on a cohort's RFS.
    horizon, adapt
        The day of the AUC and the calibration, and `PrognosisModel.predict`'s ``adapt``.
    recalibrate
        A folder for a copy of the model with this cohort's absolute risks.

    Returns
    -------
    pandas.DataFrame
        The table of ``metrics.tsv``: by cohort, and pooled if there are several.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> from omics.survival import PrognosisModel
    >>> cohort = simulate_cohort(features={"mrna": 50})
    >>> metrics = validate(PrognosisModel(["OS"]).fit(cohort[:60]), cohort[60:], mkdtemp())
    """
    from pipelines.report.validation import write_validation_report

    given, endpoints = resolve_aliases(as_cohorts(cohorts), endpoints)
    if recalibrate is not None and (len(given) > 1 or site):
        raise InputError("A model is recalibrated to one cohort. Give `recalibrate` that one, without `site`.")
    unseen = [_unseen(model, cohort, endpoints) for cohort in given]
    named = without_repeats([cohort for cohort, _ in unseen])
    listed, notes = distinct_cohorts(by_site(named, site) if site else named), list[str]()
    with output_folder(out, "validate") as folder, threadpool_limits(cores):
        matched = {cohort.name: model.matched(cohort, adapt=adapt, strict=False) for cohort in listed}
        found: Results = {name: {} for name in map(model.endpoint, endpoints or model.endpoints_)}
        for name, one in matched.items():
            notes += [f"{name}: {note}" if len(listed) > 1 else note for note in one.notes]
            try:
                for endpoint in model.common_endpoints(one.cohort, endpoints):
                    found[endpoint][name] = model.evaluate(one, endpoint, horizon=horizon, seed=seed)
            except InputError as error:
                if not site:
                    raise
                notes.append(f"{name} is not scored. {error}")
        _warn(notes)
        if not (results := {endpoint: by_cohort for endpoint, by_cohort in found.items() if by_cohort}):
            raise InputError(f"No value of '{site}' has enough events to be scored alone. Leave out `site`.")
        whole, overlap = overview(listed), None if model.marks_ is None else sum(count for _, count in unseen)
        subtypes = pd.concat([one.subtypes for one in matched.values()]).dropna(subset="subtype")
        write_table(subtypes.round(4), folder / "subtypes.tsv", index=True)
        write_table(whole.exclusions, folder / "exclusions.tsv")
        write_provenance(
            folder, whole, {"endpoints": [*results], "horizon": horizon, "site": site, "adapt": adapt, "seed": seed}
        )
        write_validation_report(folder, model, matched, whole, results, notes, overlap=overlap, seed=seed)
        metrics = write_scores(results, folder)
    if recalibrate is not None:  # As predict will read its patients, which is not as `adapt` did.
        model.recalibrated(listed[0]).save(recalibrate)
    return metrics


def rewrite(model: str | Path, out: str | Path) -> None:
    """Copy a prognostic model or a classifier of format 1 without its patients' marks, exact values and days."""
    from omics.classification.model import KIND, TableModel

    check_not_input(out, model, Path(model) / "model")
    if (kind := model_kind(model)) != KIND:
        return PrognosisModel.load(model).save(out)
    if (classifier := TableModel.load(model).classifier).holds_patient_rows:
        raise InputError(f"{model} holds patients' rows, which {classifier.name} needs. Publish another classifier.")
    return save_state(out, kind, blurred(load_model(model, kind, dict), _FEW_PATIENTS))


def _unseen(model: PrognosisModel, cohort: Cohort, endpoints: Sequence[str] | None) -> tuple[Cohort, int]:
    """Return a cohort without the model's training patients, and their number. Refuse one that cannot test it."""
    seen = model.training_patients(cohort)
    if seen is None:
        logger.warning(
            "The model came without its private file, so %s is not checked for training patients.", cohort.name
        )
        seen = cohort.patients[:0]
    elif len(seen):
        logger.warning("Left out of %s: %d patients whom the model was trained on.", cohort.name, len(seen))
        cohort = cohort.exclude(seen, "the model was trained on this patient")
    cohort = with_omics(cohort)
    try:
        model.common_endpoints(cohort, endpoints)
    except InputError as error:
        if not len(seen):
            raise
        overlap = f"The model was trained on {len(seen)} patients of {cohort.name}, which leaves {len(cohort)}."
        raise InputError(f"{overlap} Validate it on other patients.{f' {error}' if len(cohort) else ''}") from None
    return cohort, len(seen)


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        logger.warning(note)
