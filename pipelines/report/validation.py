"""The report of a saved model on outside cohorts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from omics.core.cohort import Cohort
from omics.core.outputs import write_table
from omics.plots.words import driver_groups
from omics.survival.matching import Matched
from omics.survival.model import PrognosisModel
from omics.survival.problem import Results
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report
from pipelines.report.prognosis import add_nomogram, add_scores, add_scoring_methods, endpoint_sections
from pipelines.report.verdicts import answer_calibration, answer_gain, answer_groups, compare_groups


def write_validation_report(
    folder: Path,
    model: PrognosisModel,
    matched: Mapping[str, Matched],
    whole: Cohort,
    results: Results,
    notes: Sequence[str],
    *,
    overlap: int | None,
    seed: int,
) -> None:
    """Write ``report.html``, its figures, and ``groups.tsv``, the survival tests of the model's groups."""
    report = Report(f"Validation on {whole.name}", folder, describe(whole))
    found = {
        None: "This could not be checked, since the model came without its private file. Make sure of it yourself.",
        0: f"Yes. None of the {len(whole)} was in training.",
    }.get(overlap, f"The {len(whole)} who are scored are. Training patients who were found and left out: {overlap}.")
    report.answer("Are these patients new to the model?", found)
    where = "in this cohort" if len(matched) == 1 else "pooled over these cohorts"
    adds = answer_gain(report, results, where, has_covariates=bool(model.features_.covariates))
    answer_calibration(report, *next(iter(results.items())))
    report.method("A saved model was applied unchanged to patients who had no part in its training.")
    add_scoring_methods(report, is_pooled=len(matched) > 1)

    groupings = {"subtypes": {name: one.subtypes["subtype"].dropna().astype(int) for name, one in matched.items()}}
    if (drivers := model.features_.drivers_) and any(one.cohort.mutations is not None for one in matched.values()):
        groupings[f"driver genes ({', '.join(drivers.genes_) or 'none'})"] = {
            name: driver_groups(drivers.transform(one.cohort).max(axis=1)) for name, one in matched.items()
        }
    tests = []
    for position, (endpoint, section) in enumerate(endpoint_sections(report, results).items()):
        add_scores(section, endpoint, by_cohort := results[endpoint], figures=not position)
        risk = {"risk groups": {name: one.risk_groups() for name, one in by_cohort.items()}}
        for kind, groups in (groupings | risk).items():
            tests.append(compare_groups(section, kind, endpoint, by_cohort, groups, seed))
            if position == 0:
                question = f"Do the model's {kind} separate {endpoint} here?"
                answer_groups(report, question, tests[-1], is_clinical=kind in risk and not adds)
    if len(table := pd.concat(tests)):
        write_table(table.infer_objects().round(6), folder / "groups.tsv")
    add_nomogram(report, model, matched.values(), next(iter(results)))
    add_cohort(report, whole, [covariate.column for covariate in model.features_.covariates], notes)
    report.write()
