"""The main job: from a cohort to subtypes, drivers, cross-validated prognosis, a saved model and a report."""

import logging
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Unpack

import pandas as pd
from threadpoolctl import threadpool_limits

from omics.clinical.covariates import covariate_table
from omics.clonality import with_prevalence
from omics.core.outputs import output_folder, write_table
from omics.core.parallel import in_processes, in_threads
from omics.errors import InputError
from omics.preprocessing.pooling import pool_cohorts
from omics.stats.cox_tables import with_levels
from omics.stats.engine import engine_for
from omics.survival.cohorts import Cohorts
from omics.survival.follow_up import MIN_EVENTS
from omics.survival.models import DEFAULT
from omics.survival.problem import Results, check_size
from omics.survival.training import Plan
from pipelines.biology import analyse_biology
from pipelines.biology.analysis import load_gene_sets, write_biology
from pipelines.biology.report import add_biology
from pipelines.cohorts import load_table
from pipelines.drivers import analyse_drivers, write_drivers
from pipelines.prognosis.folds import plan_folds, share_cores
from pipelines.prognosis.learnt import add_learnt
from pipelines.prognosis.scores import overview, write_scores
from pipelines.prognosis.settings import RunOptions, RunSettings
from pipelines.provenance import write_provenance
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report, Section
from pipelines.report.drivers import add_drivers
from pipelines.report.prognosis import add_hazards, add_nomogram, add_scores, add_scoring_methods, endpoint_sections
from pipelines.report.verdicts import answer_calibration, answer_gain, answer_groups, compare_groups
from pipelines.subtyping import analyse_subtypes
from pipelines.subtyping.analysis import SubtypeAnalysis, reference_labels, write_subtypes
from pipelines.subtyping.report import add_subtypes

logger = logging.getLogger(__name__)

_MIN_KNOWN = 0.8  # The descriptive Cox model needs complete rows, so a covariate known for fewer is left out of it.
_UNITS = {"age": "year", "stage": "stage", "grade": "grade"}
_PAPER_CAUTION = (
    "The paper's preset counts censored patients as event-free at five years and, where it is recorded, uses the "
    "outcome of treatment as a predictor, though it is known only after baseline. Both flatter the scores. Use them "
    "to compare with the paper, and the default to judge a model."
)


def run(cohorts: Cohorts, out: str | Path, **options: Unpack[RunOptions]) -> pd.DataFrame:
    """Find subtypes and drivers, test prognostic models on held-out patients, and write a model and a report.

    Parameters
    ----------
    cohorts
        One, which is cross-validated, or several, of which each is left out in turn.
    out
        The folder for the results.
    **options
        The fields of `RunSettings`.

    Returns
    -------
    pandas.DataFrame
        The table of ``metrics.tsv``.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.simulation import simulate_cohort
    >>> metrics = run(simulate_cohort(60, features={"mrna": 50}), mkdtemp(), endpoints=["OS"], folds=2, repeats=1)
    >>> "integrated_cox" in metrics["model"].values
    True
    """
    settings = RunSettings(**options)
    model = settings.model()
    plan = model.plan(settings.narrowed(cohorts))
    covariates = [covariate.column for covariate in plan.builder.covariates]
    check_size(sum(map(len, plan.cohorts)), len(plan.outcomes), settings.repeats if len(plan.cohorts) == 1 else 1)
    used: dict[str, object] = {"endpoints": [*plan.outcomes], "covariates": covariates}
    if settings.cross_check or settings.engine == "r":
        from wrappers.r.session import engine_versions

        used["r_versions"] = engine_versions()  # Without R, this fails now and not after the analysis.
    logger.info("Endpoints: %s.", ", ".join(plan.outcomes))
    logger.info("Covariates: %s.", ", ".join(covariates) or "none")

    # Folds run side by side, each on one thread, so that the number of cores cannot change a result.
    with output_folder(out, "run") as folder, threadpool_limits(1):
        plan = replace(plan, cohorts=[with_prevalence(cohort, preset=settings.preset) for cohort in plan.cohorts])
        plan = replace(plan, builder=plan.builder.sort_once(plan.cohorts))
        job, folds = _Job(plan, settings, folder), plan_folds(plan, settings)
        for note in plan.notes:
            logger.warning(note)
        threads, processes = share_cores(plan, len(folds), settings)
        with in_processes(folds.test, len(folds), processes) as test:
            subtypes = job.find_subtypes()
            job.find_drivers(subtypes)
            job.explain_subtypes(subtypes)
            model.fit(plan, fitted_subtyper=subtypes.subtyper if subtypes else None).save(folder / "model")
            nomogram = Report("", folder)
            add_nomogram(nomogram, model, plan.cohorts, job.endpoints[0])
            results = folds.run(threads, test)
        scored = [one for by_cohort in results.values() for one in by_cohort.values()]
        list(in_threads(lambda one: one.metrics, scored, threads + processes))  # Each keeps its bootstrap.
        repeats = {f"repeat_{number}": row + 1 for number, row in enumerate(folds.assignment, 1)}
        write_table(pd.DataFrame(repeats, job.cohort.patients), folder / "folds.tsv", index=True)
        job.compare_models(results, subtypes and subtypes.survival_groups)
        job.report.extend(nomogram)
        add_learnt(job.report, model, next(iter(results.values())), job.gene_sets)
        job.report.extend(job.appendix)
        if isinstance(versions := used.get("r_versions"), dict):
            listed = ", ".join(f"{name} {number}" for name, number in versions.items())
            job.report.method(f"Statistics were {'computed' if settings.engine == 'r' else 'checked'} with {listed}.")
        add_cohort(job.report, job.cohort, covariates, model.notes_)
        write_table(job.cohort.exclusions, folder / "exclusions.tsv")
        write_provenance(folder, job.cohort, asdict(settings) | used)
        job.report.write()
        return write_scores(
            results, folder, [name for name in folds.estimators if f"clinical+{name}" in folds.estimators]
        )


class _Job:
    """The stages of one run. Each writes its tables and adds its part of the report."""

    def __init__(self, plan: Plan, settings: RunSettings, folder: Path) -> None:
        self.plan, self.settings, self.folder = plan, settings, folder
        self.cohort, self.endpoints = overview(plan.cohorts), [*plan.outcomes]
        self.report = Report(f"Prognosis in {self.cohort.name}", folder, describe(self.cohort))
        self.appendix = Report("", folder)  # What is found before the prognosis, and told after it.
        self.covariates = pd.concat([covariate_table(one.clinical, plan.builder.covariates) for one in plan.cohorts])
        with_genes = next((one for one in plan.cohorts if "mrna" in one.layers), plan.cohorts[0])
        self.gene_sets = None if settings.gene_sets is None else load_gene_sets(settings.gene_sets, with_genes)

    def find_subtypes(self) -> SubtypeAnalysis | None:
        settings, cohorts = self.settings, self.plan.cohorts
        if self.plan.builder.subtyper is None:
            return None
        references = None
        if settings.compare is not None:
            references = reference_labels(load_table(settings.compare), self.cohort, settings.compare)
        try:
            pooled = pool_cohorts(cohorts)
        except InputError:  # No features are common to all, which the model notes. Prognosis does without them.
            return None
        analysis = analyse_subtypes(
            pooled,
            self.plan.builder.subtyper,
            resamples=settings.resamples,
            references=references,
            gene_sets=self.gene_sets,
            statistics=settings.statistics,
        )
        write_subtypes(analysis, self.folder)
        add_subtypes(self.report, analysis, self.endpoints)
        self.cohort = replace(self.cohort, exclusions=analysis.cohort.exclusions)
        return analysis

    def compare_models(self, results: Results, groups: pd.Series | None) -> None:
        settings, report, is_pooled = self.settings, self.report, len(self.plan.cohorts) > 1
        where = (
            "with each cohort left out in turn"
            if is_pooled
            else f"in {settings.repeats} × {settings.folds}-fold cross-validation"
        )
        adds = answer_gain(report, results, where, has_covariates=bool(self.plan.builder.covariates))
        if settings.preset == "paper":
            report.answer("Can these scores be taken at face value?", f"No. {_PAPER_CAUTION}")
        report.method(
            "The covariates and each layer's principal components entered a Cox model with a ridge penalty for each "
            f"block, averaged by marginal likelihood. It was tested {where}, with every step refitted.",
            uses=["scikit-learn"],
        )
        add_scoring_methods(report, is_pooled=is_pooled)
        terms, hazards = self._terms(groups), []
        for endpoint, section in endpoint_sections(report, results).items():
            by_cohort = results[endpoint]
            add_scores(section, endpoint, by_cohort, figures=endpoint == self.endpoints[0])
            if endpoint == self.endpoints[0]:
                held_out = {name: one.risk_groups() for name, one in by_cohort.items()}
                tests = compare_groups(section, "risk groups", endpoint, by_cohort, held_out, settings.seed)
                answer_groups(report, f"Do held-out risk groups separate {endpoint}?", tests, is_clinical=not adds)
                if len(tests):
                    write_table(tests.round(6), self.folder / "groups.tsv")
                if is_pooled:
                    answer_calibration(report, endpoint, by_cohort)
            hazards.append(self._add_hazards(section, endpoint, terms))
        if any(table is not None for table in hazards):
            write_table(pd.concat(hazards).round(6), self.folder / "hazard_ratios.tsv")
        if settings.cross_check:
            self._cross_check(results, terms, groups)

    def find_drivers(self, subtypes: SubtypeAnalysis | None) -> None:
        settings = self.settings
        if not self.plan.builder.selectors:
            return
        analysis = analyse_drivers(
            self.cohort,
            preset=settings.preset,
            endpoints=self.endpoints,
            known=settings.known,
            seed=settings.seed,
            statistics=settings.statistics,
        )
        write_drivers(analysis, self.folder)
        add_drivers(self.appendix, analysis, self.endpoints, subtypes and subtypes.subtypes)

    def explain_subtypes(self, subtypes: SubtypeAnalysis | None) -> None:
        if subtypes is None or subtypes.subtyper.n_subtypes_ < 2:
            return
        biology = analyse_biology(
            subtypes.cohort,
            subtypes.subtypes,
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
        outcome = self.plan.outcomes[endpoint]
        if not _is_estimable(terms, outcome):
            section.text("Too few events have complete covariates for hazard ratios or a check of proportionality.")
            return None
        engine = engine_for(outcome, self.settings.statistics)
        ratios = engine.hazard_ratios(terms, outcome)
        checks = engine.proportional_hazards_test(terms, outcome)
        add_hazards(
            section, endpoint, self._described(ratios, terms, outcome), checks, figure=endpoint == self.endpoints[0]
        )
        table = ratios.assign(proportional_hazards_p=checks["p_value"][:-1])
        table.insert(0, "endpoint", endpoint)
        return table

    def _described(self, ratios: pd.DataFrame, terms: pd.DataFrame, outcome: pd.DataFrame) -> pd.DataFrame:
        """Give hazard ratios their counts, their units, and their levels in words."""
        covariates = {one.name: one for one in self.plan.builder.covariates}
        table = with_levels(ratios, terms, outcome)
        for row in table.itertuples():
            if (covariate := covariates.get(row.variable)) is None:
                table.loc[row.Index, "level"] = row.level.partition(" vs ")[0]
            elif covariate.kind not in ("number", "category"):
                unit = f"per {_UNITS.get(covariate.kind, 'category')}"
                table.loc[row.Index, "level"] = unit if row.level == "per unit" else covariate.label(float(row.level))
        return table

    def _cross_check(self, results: Results, terms: pd.DataFrame, groups: pd.Series | None) -> None:
        from pipelines.cross_check import cross_check

        tables = []
        for name, cohort in product(results, self.plan.cohorts):
            if evaluation := results[name].get(cohort.name):
                own = terms.loc[cohort.patients].dropna(axis=1, how="all")
                usable = own if _is_estimable(own, evaluation.outcome) else own[[]]
                risk, survival = evaluation.predictions(DEFAULT)["risk"], evaluation.survival_curves(DEFAULT)
                tables.append(cross_check(cohort, name, usable, groups, risk, survival).assign(cohort=cohort.name))
                tables[-1].insert(0, "endpoint", name)
        table = pd.concat(tables)
        write_table(table, self.folder / "cross_check.tsv")
        self.report.answer("Does R agree?", f"On {table['agrees'].sum()} of {len(table)} statistics, to within 1e-6.")
        section = self.report.section("Cross-check in R")
        section.text(
            "Both engines are given the same patients. The C-indices and Brier scores here pool each patient's mean "
            "held-out prediction of the default model, so they differ a little from the scores within folds above."
        )
        section.table(table)


def _is_estimable(terms: pd.DataFrame, outcome: pd.DataFrame) -> bool:
    complete = outcome.index.intersection(terms.dropna().index)
    return bool(len(terms.columns)) and outcome["event"][complete].sum() >= MIN_EVENTS
