"""The report of predictions by digital twins."""

from pathlib import Path

import pandas as pd

from omics.classification import Task
from omics.plots.classification import plot_reliability, plot_roc
from omics.plots.twins import plot_auc_variance, plot_learning_curve, plot_network
from omics.twins.network import LARGE
from omics.twins.study import TwinResults, TwinStudy
from omics.twins.voting import DESIGNS, Population
from pipelines.report.classification import add_task, interval_table, interval_warning, subtitle
from pipelines.report.document import Report, score_text, with_interval

_METHODS = {
    "twins": "Twins",
    "without_synthetic": "The same vote by real patients",
    "real_neighbours": "Nearest real neighbours (plain Gower)",
    "logistic": "Logistic regression",
    "shuffled_labels": "Twins with shuffled outcomes",
} | {f"design_{letter}": f"Design {letter}: {voters}" for letter, voters in DESIGNS.items()}
_SMALL_GAIN = 0.01
_SHOWN_TWINS = 10


def write_report(results: TwinResults, task: Task, folder: Path, source: str) -> Report:
    """Write ``report.html``, and return the report."""
    protocol = ", by the paper's protocol" if results.study.paper else ""
    report = Report(f"Digital twins{protocol}", folder, subtitle(task, source))
    _answer(report, results)
    report.method(
        "Outcomes were predicted by a vote of the most similar synthetic patients, and compared in held-out patients "
        "with votes of real patients and with logistic regression.",
        "Li et al. BioData Min 2025;18:30",
        uses=["scikit-learn", "scikit-network"],
    )
    _add_scores(report, results.study)
    _add_network(report, results)
    _add_patient(report, results)
    add_task(report, task)
    report.write()
    return report


def _answer(report: Report, results: TwinResults) -> None:
    study, scores = results.study, results.study.metrics.set_index("model")
    who = "held-out training rows" if results.held_out_of_training else "test rows"
    count, lead = study.trial.scored.sum(), scores.loc[study.lead]
    verdict = f"In {count:,} {who}, the twins' vote has an AUC of {score_text(lead, 'auc')}."
    if study.paper:
        verdict += (
            f" This is the paper's protocol (design D), which leaves the other {len(study.test) - count:,} unscored "
            "because they are in no large community."
        )
    if not lead["auc_lower"] > 0.5:
        verdict += " That is not clearly better than chance."
    verdict += interval_warning(study.test.subset(study.trial.scored))
    report.answer(f"How well is the outcome ({study.train.outcome}) predicted?", verdict, "roc")
    real = scores.loc["design_A" if study.paper else "without_synthetic"]
    report.answer(
        "Did the synthetic patients add anything?",
        f"{_gain_verdict(real, study.paper)} The gain in AUC over a vote of real patients alone is "
        f"{score_text(real, 'auc_gain')}.",
    )
    report.answer(
        "Do twins beat plain methods?",
        f"Their gain in AUC is {score_text(scores.loc['real_neighbours'], 'auc_gain')} over the nearest real "
        f"neighbours, and {score_text(scores.loc['logistic'], 'auc_gain')} over logistic regression.",
    )
    report.answer("Is the cohort large enough?", _size_verdict(study, lead), "learning_curve")


def _gain_verdict(line: pd.Series, paper: bool) -> str:
    if paper:
        return "This protocol cannot tell: leaving patients out of their own community biases design A low."
    if line["auc_gain_upper"] < 0:
        return "No, they did harm."
    return "Yes." if line["auc_gain_lower"] > 0 else "Not measurably."


def _size_verdict(study: TwinStudy, lead: pd.Series) -> str:
    width = lead["auc_upper"] - lead["auc_lower"]
    precision = f" The AUC is known only to within {width:.2f}: more test patients are needed." if width > 0.1 else ""
    gain, sizes = study.last_gain, study.curve["patients"].unique()
    if gain is None:
        return ("See the learning curve." if len(sizes) > 1 else "No learning curve was measured.") + precision
    if not lead["auc_lower"] > 0.5:
        verdict = "No: there are too few patients, or the columns say little about the outcome."
    elif gain.low > 0 and gain.difference >= _SMALL_GAIN:
        verdict = "No, the curve is still rising, so more patients should help."
    elif gain.high < 2 * _SMALL_GAIN and gain.difference < _SMALL_GAIN:
        verdict = "Yes, the curve has levelled off."
    else:
        verdict = "The data cannot tell."
    return (
        f"{verdict} From {sizes[-2]:,} to {sizes[-1]:,} training rows, the AUC changed by "
        f"{with_interval(gain.difference, gain.low, gain.high, '+.3f')}.{precision}"
    )


def _add_scores(report: Report, study: TwinStudy) -> None:
    section, test = report.section("Accuracy"), study.test.subset(study.trial.scored)
    if study.paper:
        section.caution(
            "The paper's protocol builds the network on the hold-out patients. Designs A, C, E and F vote with other "
            "hold-out patients' outcomes, which are unknown when a real prediction is made, and only patients in "
            "large communities are scored. These figures do not estimate the accuracy for a new patient."
        )
    if study.paper and study.train.outcome.time and study.train.outcome.horizon is None:
        section.caution("The outcome is the plain vital status, as in the paper: a short follow-up counts as survival.")
    for note in set(study.test.notes) - set(study.train.notes):
        section.caution(note)
    metrics = study.metrics.assign(method=study.metrics["model"].map(_METHODS))
    section.table(
        interval_table(metrics, ["method"], ["auc", "auc_gain", "brier", "calibration_slope"]),
        "Every method on the same patients, with 95% intervals from 1,000 bootstrap samples. The gain is the twins' "
        "paired lead over that method, with DeLong's interval.",
    )
    names = [f"design_{letter}" for letter in DESIGNS] if study.paper else list(_METHODS)[:4]
    names.sort(key=lambda name: name != study.lead)
    shown = {name.replace("_", " "): study.trial.predictions[name] for name in names}
    section.figure(plot_roc(test.y, shown, weights=test.weights, groups=test.groups), "roc", "ROC curves.")
    if not study.paper:
        section.figure(
            plot_reliability(test.y, {name: shown[name] for name in ("twins", "logistic")}, weights=test.weights),
            "calibration",
            "Observed against predicted risk.",
        )
    if study.curve["patients"].nunique() > 1:
        section.figure(
            plot_learning_curve(study.curve, names),
            "learning_curve",
            "Everything is refitted at each size. The band is the 95% interval of the twins' AUC.",
        )
    if study.paper and study.curve["patients"].nunique() > 1:
        section.figure(plot_auc_variance(study.curve, names), "variance", "DeLong's variance of each design's AUC.")


def _add_network(report: Report, results: TwinResults) -> None:
    study, model, section = results.study, results.model, report.section("The network")
    if study.paper:
        network, patients = study.trial.network, Population(model.points(study.test.features), study.test.y)
    else:
        network, patients = model.network_, model.real_
    if not len(network):
        section.caution(f"The network has no community of {LARGE} or more, so every synthetic patient may vote.")
        return
    selected = "" if study.paper else f", and {len(model.twins_):,} of them may vote"
    section.text(
        f"{len(patients.y):,} {'hold-out' if study.paper else 'training'} patients are joined by {network.edges:,} "
        f"edges, at distances up to {network.threshold:.3f}. At resolution {network.resolution:.3g}, "
        f"{(network.community >= 0).mean():.0%} of them are in {len(network):,} communities of {LARGE} or more. "
        f"{len(model.synthetic_.y):,} synthetic patients were generated{selected}."
    )
    highlight = -1 if results.explanation is None else results.explanation.community
    section.figure(
        plot_network(network, patients, model.metric_.weights, highlight=highlight),
        "network",
        "Up to 500 patients, in whole communities; larger dots are central patients."
        + ("" if highlight < 0 else " The community of the patient below is ringed."),
    )
    if model.learn_metric:
        weights = pd.DataFrame({"column": model.feature_names_in_, "weight": model.metric_.weights[:-1]})
        section.table(
            weights.sort_values("weight", ascending=False),
            "Column weights, learnt from training outcomes. A risk score from the same columns weighs as much again",
            folded=True,
        )


def _add_patient(report: Report, results: TwinResults) -> None:
    if (explanation := results.explanation) is None:
        return
    section, twins, members = report.section("One patient's twins"), explanation.twins, explanation.members
    trust = results.model.trust_
    drawn = f" With so few training patients, {1 - trust:.0%} of the vote goes to their average." * (trust < 0.995)
    community = (
        f" Their community, number {explanation.community + 1}, has {len(members)} real patients, of whom "
        f"{members['outcome'].sum()} had the outcome."
    )
    section.text(
        f"{results.patient} has a predicted probability of {results.probability:.2f}. "
        f"{len(twins):,} twins voted, and {twins['outcome'].mean():.0%} of them had the outcome; the probability "
        f"weights them by distance and allows for any censoring.{drawn}{community if len(members) else ''}"
    )
    section.table(
        twins.head(_SHOWN_TWINS),
        "The nearest twins, who are synthetic. What could identify a real patient is blank. "
        "--patient shows another patient's.",
    )
