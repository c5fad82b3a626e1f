"""Which models a run compares, on which folds, and with how many cores."""

import copy
from dataclasses import replace

from omics.clonality.drivers import DriverSelector, known_drivers
from omics.core.cross_validation import CrossValidation
from omics.core.neural import trains_like_a_new_process
from omics.core.parallel import count_cores
from omics.errors import InputError
from omics.subtyping.subtyper import Splitter
from omics.survival.features import CLONAL
from omics.survival.follow_up import MIN_EVENTS
from omics.survival.models import CLASSIFIERS, DEFAULT, WITH_CLONAL, block_models, classifier_models, cox_models
from omics.survival.problem import SurvivalProblem
from omics.survival.published import given_scores
from omics.survival.training import Plan
from pipelines.cohorts import load_table
from pipelines.prognosis.settings import RunSettings

_MAX_SVM_PATIENTS = 5000
_MAX_CORES = 4  # Each fold that is under way holds a copy of its training patients.
_MAX_COPIED_VALUES = 20_000_000
_MIN_SHARED_FOLDS = 10  # Fewer are done before another process has loaded its libraries.


def plan_folds(plan: Plan, settings: RunSettings) -> CrossValidation:
    """Return the run's cross-validation. What it leaves out is added to the plan's notes."""
    [cohort, *others], paper, seed = plan.cohorts, settings.preset == "paper", settings.seed
    builder, models = copy.copy(plan.builder), cox_models(settings.statistics)
    if others:  # Subtypes do not travel with one patient, so neither do the models on them.
        builder.subtyper = None
        del models["subtype_cox"]
    else:
        if builder.subtyper and not paper:  # The autoencoders start from this split, and move few patients.
            builder.subtyper = Splitter.like(builder.subtyper, method="pca")
        feature_sets: list[tuple[str, ...]] = [(), ("subtype",), ("drivers",)] if builder.selectors else [()]
        if builder.selectors and (genes := known_drivers(cohort, settings.known, settings.preset)):
            builder.selectors = builder.selectors | {
                "known_drivers": DriverSelector(preset=settings.preset, genes=genes)
            }
            feature_sets += [("known_drivers",), ("subtype", "known_drivers")]
        if len(cohort) > _MAX_SVM_PATIENTS:
            plan.notes.append(
                f"The SVM is left out: it would take too long on more than {_MAX_SVM_PATIENTS:,} patients."
            )
        classifiers = [name for name in CLASSIFIERS if name != "svm" or len(cohort) <= _MAX_SVM_PATIENTS]
        if any("entry" in outcome for outcome in plan.outcomes.values()):
            plan.notes.append("The classifiers are left out: a status at a horizon cannot allow for delayed entry.")
        else:
            models |= classifier_models(classifiers, feature_sets, paper=paper, seed=seed)
    if builder.selectors and not paper:
        models[WITH_CLONAL] = replace(models[DEFAULT], blocks=["clinical", "context", CLONAL])
    scores = given_scores(
        plan.cohorts, None if settings.signatures is None else load_table(settings.signatures), settings.scores or ()
    )
    for name in scores:
        if name in models:
            raise InputError(f"'{name}' is the name of a built-in model. Give the signature or score another.")
        models |= block_models(name, f"score {name}")
    problem = SurvivalProblem(
        plan.cohorts,
        builder,
        plan.outcomes,
        settings.horizon,
        scores,
        paper=paper,
        engine=settings.statistics,
        seed=seed,
    )
    first = next(iter(plan.outcomes))
    if untested := [one.name for one in plan.cohorts if (first, one.name) not in problem.tested]:
        plan.notes.append(
            f"Trained on but not scored, for under {MIN_EVENTS} events of {first}: {', '.join(untested)}."
        )
    return CrossValidation(
        models, problem, folds=settings.folds, repeats=settings.repeats, leave_one_out=bool(others), seed=seed
    )


def share_cores(plan: Plan, folds: int, settings: RunSettings) -> tuple[int, int]:
    """Return the threads and further processes for the folds. A large cohort keeps threads busy in BLAS."""
    cores = min(count_cores(settings.cores), _MAX_CORES) if settings.engine == "builtin" else 1
    is_small = sum(layer.size for one in plan.cohorts for layer in one.layers.values()) <= _MAX_COPIED_VALUES
    return (
        (1, cores - 1)
        if is_small and folds >= _MIN_SHARED_FOLDS and (settings.preset != "paper" or trains_like_a_new_process())
        else (cores, 0)
    )
