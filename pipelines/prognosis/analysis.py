"""The main job: from a cohort to subtypes, drivers, cross-validated prognosis, a saved model and a report."""

import copy
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

import pandas as pd
from threadpoolctl import threadpool_limits

from omics.clinical.covariates import covariate_table
from omics.clonality import with_prevalence
from omics.clonality.drivers import DriverSelector, known_drivers
from omics.core.cohort import Cohort
from omics.core.cross_validation import CrossValidation
from omics.core.neural import trains_like_a_new_process
from omics.core.outputs import output_folder, write_table
from omics.core.parallel import count_cores, in_processes
from omics.subtyping import Subtyper
from omics.survival.evaluation import Evaluation
from omics.survival.features import FeatureBuilder
from omics.survival.follow_up import MIN_EVENTS, FollowUp
from omics.survival.models import CLASSIFIERS, DEFAULT, classifier_models, cox_models
from omics.survival.problem import SurvivalProblem, check_size
from pipelines.biology import add_biology, analyse_biology, load_gene_sets, write_biology
from pipelines.cohorts import load_table
from pipelines.drivers import analyse_drivers, write_drivers
from pipelines.prognosis.scores import write_scores
from pipelines.prognosis.settings import RunOptions, RunSettings
from pipelines.provenance import write_provenance
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report, Section
from pipelines.report.drivers import add_drivers
from pipelines.report.prognosis import add_evaluation, add_hazards, answer_gain
from pipelines.subtyping import add_subtypes, analyse_subtypes, reference_labels, write_subtypes

logger = logging.getLogger(__name__)

_MIN_KNOWN = 0.8  # The descriptive Cox model needs complete rows, so a covariate known for fewer is left out of it.
_MAX_SVM_PATIENTS = 5000
_MAX_CORES = 4  # Each fold that is under way holds a copy of its training patients.
_MAX_COPIED_VALUES = 20_000_000
_MIN_SHARED_FOLDS = 10  # Fewer are done before another process has loaded its libraries.
_PAPER_CAUTION = (
    "The paper's preset counts censored patients as event-free at five years and, where it is recorded, uses the "
    "outcome of treatment as a predictor, though it is known only after baseline. Both flatter the scores. Use them "
    "to compare with the paper, and the default to judge a model."
)


def run(cohort: Cohort, out: str | Path, **options: Unpack[RunOptions]) -> pd.DataFrame:
    """Analyse a cohort, write the results into ``out``, and return the table of ``metrics.tsv``.

    ``options`` are the fields of `RunSettings`.
    """
    settings = RunSettings(**options)
    cohort, model = settings.narrowed(cohort), settings.model()
    endpoints, builder, notes = model.plan(cohort)
    check_size(cohort, endpoints, settings.repeats)
    if len(cohort) > _MAX_SVM_PATIENTS:
        notes.append(f"The SVM is left out: it would take too long on more than {_MAX_SVM_PATIENTS:,} patients.")
    for endpoint in endpoints:
        FollowUp.of(cohort.outcome(endpoint), settings.horizon)
    used: dict[str, object] = {"endpoints": endpoints, "covariates": [one.column for one in builder.covariates]}
    if settings.cross_check or settings.engine == "r":
        from wrappers.r.session import engine_versions

        used["r_versions"] = engine_versions()  # Without R, this fails now and not after the analysis.
    logger.info("Endpoints: %s.", ", ".join(endpoints))
    logger.info("Covariates: %s.", ", ".join(covariate.column for covariate in builder.covariates) or "none")
    for note in notes:
        logger.warning(note)

    # Folds run side by side, each on one thread, so that the number of cores cannot change a result.
    with output_folder(out, "run") as folder, threadpool_limits(1):
        cohort = with_prevalence(cohort, preset=settings.preset)
        report = Report(f"Prognosis in {cohort.name}", folder, describe(cohort))
        job = _Job(cohort, settings, endpoints, builder, report)
        folds = job.plan_folds()
        threads, processes = _share_cores(cohort, len(folds), settings)
        with in_processes(folds.test, len(folds), processes) as test:
            subtyper, groups = job.find_subtypes()
            job.find_drivers()
            job.explain_subtypes(subtyper)
            model.fit(cohort, fitted_subtyper=subtyper).save(folder / "model")
            evaluations = folds.run(threads, test)
        repeats = {f"repeat_{number}": row + 1 for number, row in enumerate(folds.assignment, 1)}
        write_table(pd.DataFrame(repeats, cohort.patients), folder / "folds.tsv", index=True)
        job.compare_models(evaluations, groups)
        report.extend(job.appendix)
        add_cohort(report, job.cohort, [covariate.column for covariate in builder.covariates], notes)
        write_table(job.cohort.exclusions, folder / "exclusions.tsv")
        write_provenance(folder, cohort, asdict(settings) | used)
        report.write()
        return write_scores(evaluations, folder)


def _share_cores(cohort: Cohort, folds: int, settings: RunSettings) -> tuple[int, int]:
    """Return the threads and further processes for the folds. A large cohort keeps threads busy in BLAS."""
    cores = min(count_cores(settings.cores), _MAX_CORES) if settings.engine == "builtin" else 1
    is_small = sum(layer.size for layer in cohort.layers.values()) <= _MAX_COPIED_VALUES
    return (1, cores - 1) if is_small and folds >= _MIN_SHARED_FOLDS and trains_like_a_new_process() else (cores, 0)


class _Job:
    """The stages of one run. Each writes its tables and adds its part of the report."""

    def __init__(
        self, cohort: Cohort, settings: RunSettings, endpoints: list[str], builder: FeatureBuilder, report: Report
    ) -> None:
        self.cohort, self.settings, self.endpoints = cohort, settings, endpoints
        self.builder, self.report, self.folder = builder, report, report.folder
        self.appendix = Report("", self.folder)  # What is found before the prognosis, and told after it.
        self.covariates = covariate_table(cohort.clinical, builder.covariates)
        self.gene_sets = None if settings.gene_sets is None else load_gene_sets(settings.gene_sets, cohort)

    def find_subtypes(self) -> tuple[Subtyper | None, pd.Series | None]:
        settings = self.settings
        if self.builder.subtyper is None:
            return None, None
        references = None
        if settings.compare is not None:
            references = reference_labels(load_table(settings.compare), self.cohort, settings.compare)
        analysis = analyse_subtypes(
            self.cohort,
            self.builder.subtyper,
            resamples=settings.resamples,
            references=references,
            statistics=settings.statistics,
        )
        write_subtypes(analysis, self.folder)
        add_subtypes(self.report, analysis, self.endpoints)
        self.cohort = analysis.cohort
        return analysis.subtyper, analysis.survival_groups

    def plan_folds(self) -> CrossValidation:
        settings, builder = self.settings, copy.copy(self.builder)
        feature_sets: list[tuple[str, ...]] = [()]
        if builder.drivers is not None:
            builder.known_drivers = DriverSelector(
                preset=settings.preset, genes=known_drivers(self.cohort, preset=settings.preset)
            )
            feature_sets += [("subtype",), ("drivers",), ("known_drivers",), ("subtype", "known_drivers")]
        classifiers = [name for name in CLASSIFIERS if name != "svm" or len(self.cohort) <= _MAX_SVM_PATIENTS]
        engine, paper, seed = settings.statistics, settings.preset == "paper", settings.seed
        models = cox_models(engine) | classifier_models(classifiers, feature_sets, paper=paper, seed=seed)
        problem = SurvivalProblem.of_cohort(self.cohort, builder, self.endpoints, horizon=settings.horizon, seed=seed)
        problem = replace(problem, paper=paper, engine=engine)
        return CrossValidation(models, problem, folds=settings.folds, repeats=settings.repeats, seed=seed)

    def compare_models(self, evaluations: dict[str, Evaluation], groups: pd.Series | None) -> None:
        settings = self.settings
        where = f"in {settings.repeats} × {settings.folds}-fold cross-validation"
        answer_gain(self.report, evaluations, where, self.cohort)
        if settings.preset == "paper":
            self.report.answer("Can these scores be taken at face value?", f"No. {_PAPER_CAUTION}")
        terms, hazards = self._terms(groups), []
        for endpoint, evaluation in evaluations.items():
            section = self.report.section(f"Prognosis: {endpoint}")
            add_evaluation(section, endpoint, evaluation, figures=endpoint == self.endpoints[0])
            hazards.append(self._add_hazards(section, endpoint, terms))
        if any(table is not None for table in hazards):
            write_table(pd.concat(hazards).round(6), self.folder / "hazard_ratios.tsv")
        if settings.cross_check:
            self._cross_check(evaluations, terms, groups)

    def find_drivers(self) -> None:
        settings = self.settings
        if self.builder.drivers is None:
            return
        analysis = analyse_drivers(
            self.cohort,
            preset=settings.preset,
            endpoints=self.endpoints,
            seed=settings.seed,
            statistics=settings.statistics,
        )
        write_drivers(analysis, self.folder)
        add_drivers(self.appendix, analysis, self.endpoints)

    def explain_subtypes(self, subtyper: Subtyper | None) -> None:
        if subtyper is None or subtyper.n_subtypes_ < 2:
            return
        biology = analyse_biology(
            self.cohort,
            subtyper.labels_,
            covariates=self.covariates,
            gene_sets=self.gene_sets,
            engine=self.settings.engine,
            seed=self.settings.seed,
        )
        write_biology(biology, self.folder)
        add_biology(self.appendix, biology)

    def _terms(self, groups: pd.Series | None) -> pd.DataFrame:
        """Return the covariates and subtype of the descriptive Cox model. The best subtype is the reference."""
        terms = self.covariates.loc[:, self.covariates.notna().mean() >= _MIN_KNOWN]
        if groups is None or groups.nunique() < 2:
            return terms
        best, *others = sorted(groups.unique(), reverse=True)
        subtype = groups.astype(pd.CategoricalDtype([best, *sorted(others)]))
        return terms.assign(omics_subtype=subtype.cat.rename_categories(lambda label: f"{label} vs {best}"))

    def _add_hazards(self, section: Section, endpoint: str, terms: pd.DataFrame) -> pd.DataFrame | None:
        outcome = self.cohort.outcome(endpoint)
        if not _is_estimable(terms, outcome):
            section.text("Too few events have complete covariates for hazard ratios or a check of proportionality.")
            return None
        ratios = self.settings.statistics.hazard_ratios(terms, outcome)
        checks = self.settings.statistics.proportional_hazards_test(terms, outcome)
        add_hazards(section, endpoint, ratios, checks, figure=endpoint == self.endpoints[0])
        table = ratios.assign(proportional_hazards_p=checks["p_value"][:-1])
        table.insert(0, "endpoint", endpoint)
        return table

    def _cross_check(self, evaluations: dict[str, Evaluation], terms: pd.DataFrame, groups: pd.Series | None) -> None:
        from pipelines.cross_check import cross_check

        tables = {}
        for name, evaluation in evaluations.items():
            usable = terms if _is_estimable(terms, evaluation.outcome) else terms[[]]
            risk, survival = evaluation.predictions(DEFAULT)["risk"], evaluation.survival_curves(DEFAULT)
            tables[name] = cross_check(self.cohort, name, usable, groups, risk, survival)
        table = pd.concat(tables, names=["endpoint"]).reset_index(0)
        write_table(table, self.folder / "cross_check.tsv")
        self.report.answer("Does R agree?", f"On {table['agrees'].sum()} of {len(table)} statistics, to within 1e-6.")
        section = self.report.section("Cross-check in R")
        section.text(
            "Both engines are given the same patients. The C-indices and Brier scores here pool each patient's mean "
            f"held-out prediction of {DEFAULT}, so they differ a little from the scores within folds above."
        )
        section.table(table)


def _is_estimable(terms: pd.DataFrame, outcome: pd.DataFrame) -> bool:
    complete = outcome.index.intersection(terms.dropna().index)
    return bool(len(terms.columns)) and outcome["event"][complete].sum() >= MIN_EVENTS
