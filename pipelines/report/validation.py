"""The report of a saved model on an outside cohort."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.core.outputs import write_table
from omics.plots.survival import format_p, plot_survival
from omics.stats import hazard_ratios, logrank_test
from omics.survival.evaluation import Evaluation
from omics.survival.model import PrognosisModel
from omics.survival.models import DEFAULT
from pipelines.report.cohort import add_cohort, describe
from pipelines.report.document import Report, with_interval
from pipelines.report.prognosis import add_evaluation, answer_gain

_RISK_GROUPS = ("Above-average risk", "Below-average risk")
_DRIVER_GROUPS = ("Driver mutated", "No driver call")


def write_validation_report(
    folder: Path,
    model: PrognosisModel,
    cohort: Cohort,
    evaluations: Mapping[str, Evaluation],
    subtypes: pd.Series,
    notes: Sequence[str],
    *,
    overlap: int,
    seed: int,
) -> None:
    """Write ``report.html``, its figures, and ``groups.tsv``, the survival tests of the model's groups."""
    report = Report(f"Validation on {cohort.name}", folder, describe(cohort))
    found = f"Yes. None of the {len(cohort)} was in the training cohort."
    if overlap:
        found = f"The {len(cohort)} who are scored are. Training patients who were found and left out: {overlap}."
    report.answer("Are these patients new to the model?", " ".join([found, *notes]))
    answer_gain(report, evaluations, "in this cohort", cohort)

    groupings = {"subtypes": subtypes.astype(int)}
    drivers = model.features_.drivers_
    if drivers is not None and cohort.mutations is not None:
        mutated = drivers.transform(cohort).max(axis=1).dropna()
        groupings[f"driver genes ({', '.join(drivers.genes_) or 'none'})"] = _two_groups(mutated > 0, _DRIVER_GROUPS)

    tests = []
    for position, (endpoint, evaluation) in enumerate(evaluations.items()):
        section = report.section(f"Prognosis: {endpoint}")
        add_evaluation(section, endpoint, evaluation)
        risk = {"risk groups": _two_groups(evaluation.predictions(DEFAULT)["risk"] > 0, _RISK_GROUPS)}
        for name, groups in (groupings | risk).items():
            answer, test = _compare(groups, evaluation.outcome, seed)
            if position == 0:
                report.answer(f"Do the model's {name} separate {endpoint} here?", answer)
            if test:
                tests.append({"endpoint": endpoint, "groups": name, **test})
                plot = plot_survival(cohort, groups, endpoint, seed=seed)
                section.figure(plot, f"{name.split()[0]}_{endpoint}", f"{endpoint} by the model's {name}.")
    if tests:
        write_table(pd.DataFrame(tests).round(6), folder / "groups.tsv")
    add_cohort(report, cohort, [covariate.column for covariate in model.features_.covariates], ())
    report.write()


def _two_groups(is_first: pd.Series, labels: tuple[str, str]) -> pd.Series:
    return pd.Series(pd.Categorical(np.where(is_first, *labels), categories=labels), index=is_first.index)


def _compare(groups: pd.Series, outcome: pd.DataFrame, seed: int) -> tuple[str, dict[str, float] | None]:
    """Test the groups, of which the first is expected to do worst and the last best."""
    groups = groups[groups.index.isin(outcome.index)].astype("category").cat.remove_unused_categories()
    outcome, labels = outcome.loc[groups.index], groups.cat.categories
    if len(labels) < 2 or not outcome["event"].any():
        return "This cannot be tested: the patients fall in fewer than two groups, or have no events.", None
    test = logrank_test(outcome["time"], outcome["event"], groups.cat.codes, seed=seed)
    ratio = hazard_ratios(groups.cat.reorder_categories([labels[-1], *labels[:-1]]).to_frame("group"), outcome).iloc[0]
    verdict = "Not demonstrably"
    if test.p_value < 0.05:
        verdict = "They differ, but in the other direction" if ratio["hazard_ratio"] < 1 else "Yes"
    answer = f"{verdict}: permutation log-rank {format_p(test)}."
    if pd.notna(ratio["hazard_ratio"]):
        answer += f" Hazard ratio {with_interval(ratio['hazard_ratio'], ratio['lower'], ratio['upper'], '.2f')}."
    return answer, {**ratio[["patients", "events", "hazard_ratio", "lower", "upper"]], "logrank_p": test.p_value}
