"""Carries a prognostic model to other patients: train, predict and validate."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd
from threadpoolctl import threadpool_limits

from omics.core.cohort import Cohort
from omics.core.outputs import output_folder, write_table
from omics.errors import InputError
from omics.survival.follow_up import MIN_EVENTS, choose_endpoints
from omics.survival.model import PrognosisModel, with_omics
from pipelines.prognosis.scores import write_scores
from pipelines.prognosis.settings import ModelOptions, RunSettings
from pipelines.provenance import write_provenance

logger = logging.getLogger(__name__)


def train(cohort: Cohort, out: str | Path, **options: Unpack[ModelOptions]) -> PrognosisModel:
    """Train the default model on a cohort and save it. ``options`` are fields of `RunSettings`."""
    settings = RunSettings(**options)
    cohort = settings.narrowed(cohort)
    with threadpool_limits(settings.cores):
        model = settings.model().fit(cohort)
    covariates = ", ".join(covariate.column for covariate in model.features_.covariates) or "none"
    logger.info("Trained on %d patients for %s. Covariates: %s.", len(cohort), ", ".join(model.fits_), covariates)
    _warn(model.notes_)
    model.save(out)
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
    """Write a model's predictions for a cohort. Patients left out are listed beside them, in ``*.exclusions.tsv``."""
    table = model.predict(cohort, endpoint, horizons=horizons, adapt=adapt)
    table["in_training"] = table.index.isin(model.training_patients(cohort))
    write_table(table.round(6), out, index=True)
    listing = Path(out).with_suffix(".exclusions.tsv")
    if len(left_out := cohort.exclusions[cohort.exclusions["scope"] == "cohort"]):
        write_table(left_out, listing)
        logger.warning("Patients left out: %d. They are listed in %s.", len(left_out), listing)
    else:
        listing.unlink(missing_ok=True)  # It belongs to the predictions that these replace.
    return table


def validate(
    model: PrognosisModel,
    cohort: Cohort,
    out: str | Path,
    *,
    endpoints: Sequence[str] | None = None,
    horizon: float | None = None,
    adapt: bool = False,
    seed: int = 0,
    cores: int | None = None,
) -> pd.DataFrame:
    """Score a model, its subtypes and its driver genes on the patients of a cohort that it was not trained on."""
    from pipelines.report.validation import write_validation_report

    seen = model.training_patients(cohort)
    cohort = with_omics(cohort.exclude(seen, "the model was trained on this patient"))
    if len(seen):
        logger.warning("Left out %d patients whom the model was trained on.", len(seen))
    try:
        usable = _common_endpoints(model, cohort, endpoints)
    except InputError as error:
        if not len(seen):
            raise
        overlap = f"The model was trained on {len(seen)} of these patients, which leaves {len(cohort)}."
        raise InputError(f"{overlap} Validate it on other patients.{f' {error}' if len(cohort) else ''}") from None
    model, cohort, notes = model.matched(cohort, adapt=adapt, strict=False)
    _warn(notes)
    with output_folder(out, "validate") as folder, threadpool_limits(cores):
        evaluations = {name: model.evaluate(cohort, name, horizon=horizon, seed=seed) for name in usable}
        subtypes = model.features_.subtypes(cohort).dropna()
        write_table(subtypes.round(4), folder / "subtypes.tsv", index=True)
        write_table(cohort.exclusions, folder / "exclusions.tsv")
        write_provenance(folder, cohort, {"endpoints": usable, "horizon": horizon, "adapt": adapt, "seed": seed})
        write_validation_report(
            folder, model, cohort, evaluations, subtypes["subtype"], notes, overlap=len(seen), seed=seed
        )
        return write_scores(evaluations, folder)


def _common_endpoints(model: PrognosisModel, cohort: Cohort, names: Sequence[str] | None) -> list[str]:
    usable, _ = choose_endpoints(cohort, [model.endpoint(name) for name in names or ()])
    common = [name for name in usable if name.casefold() in map(str.casefold, model.fits_)]
    if not common:
        raise InputError(
            f"The model predicts {', '.join(model.fits_)}, but {cohort.name} has {MIN_EVENTS} events or more only "
            f"for {', '.join(usable)}."
        )
    return common


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        logger.warning(note)
