"""Checks of the config and the sheet against each other and against the cohort, before any job starts."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from omics.clinical.covariates import choose_covariates
from omics.clinical.samples import Registry
from omics.errors import InputError, MissingExtraError, ToolError
from pipelines.cohorts import load_cohort
from pipelines.workflow.plan import Plan
from pipelines.workflow.settings import Settings, refusal

logger = logging.getLogger(__name__)

_COHORT_BYTES = 500 * 10**6  # A larger cohort is too much for a cluster's login node, and waits for its own job.


def check_plan(plan: Plan, config: Path, *, apptainer: bool) -> None:
    """Raise an `InputError` for what would otherwise stop the run only after hours of work."""
    problems = [*_missing(plan), *(_container_problems(plan.settings) if apptainer else [])]
    if plan.settings.cohort.resolve() == plan.settings.out.resolve():
        problems.append("out: this is the cohort's own folder. Name another for the results")
    if problems:
        raise refusal(config, problems)
    if sum(path.stat().st_size for path in plan.cohort_files) <= _COHORT_BYTES:
        with suppress(MissingExtraError, ToolError):  # R may be only where the jobs run.
            _check_cohort(plan)


def _missing(plan: Plan) -> list[str]:
    settings = plan.settings
    if settings.samples is None:
        steps = [name for name in ("call", "copy_number", "prevalence", "annotate") if _is_outside(settings, name)]
        return [f"{step}.engine: an outside tool runs for each row of a sheet. Name one as 'samples'" for step in steps]
    if not plan.patients:
        return [f"samples: every patient of {settings.samples} is excluded or has failed"]
    needed = ["reference", "genes"] if any(tumour.tumor for tumour in plan.tumours.values()) else []
    missing = [f"{key}: BAM files need this key" for key in needed if getattr(settings, key) is None]
    if _is_outside(settings, "annotate") and settings.genes is None:
        missing.append("genes: ANNOVAR needs the file of its gene database, such as humandb/hg38_refGene.txt")
    return missing


def _is_outside(settings: Settings, step: str) -> bool:
    return getattr(settings, step).engine != "builtin"


def _container_problems(settings: Settings) -> list[str]:
    if settings.container is None:
        return ["container: running with Apptainer needs this key, such as 'container: prognomics.sif'"]
    if not re.fullmatch(r"[\w@%+=:,./-]+", settings.container):
        return [f"container: Snakemake cannot use an image whose path has spaces or quotes: {settings.container}"]
    return []


def _check_cohort(plan: Plan) -> None:
    settings = plan.settings
    cohort = load_cohort(settings.cohort, keep_flagged=True)
    if not cohort.endpoints:
        raise InputError(f"{settings.cohort} has no survival endpoint. Add columns such as OS and OS.time.")
    for endpoint in settings.analysis.endpoints or ():
        cohort.outcome(endpoint)
    choose_covariates(cohort.clinical, settings.analysis.covariates)
    names = [tumours[0].patient for tumours in plan.patients.values()]
    registry, known = Registry(), {*cohort.patients, *cohort.exclusions["patient"]}
    for patient in known:
        registry.add_patient(patient)
    strangers = [
        name for name, found in zip(names, registry.identify(names), strict=True) if found.patient not in known
    ]
    if names and strangers == names:
        raise InputError(
            f"{settings.samples} and the cohort have no shared patients: one has names like '{names[0]}', the other "
            f"like '{cohort.patients[0]}'."
        )
    if strangers:
        logger.warning(
            "Warning: %d patient(s) of the sheet, the first being '%s', are not in the cohort and have no outcome.",
            len(strangers),
            strangers[0],
        )
