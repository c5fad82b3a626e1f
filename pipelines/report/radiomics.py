"""The report on a radiomics detection model."""

from pathlib import Path

import pandas as pd

from omics.classification.study import Study
from omics.plots.classification import plot_roc
from pipelines.report.classification import add_study, add_task, interval_table
from pipelines.report.document import Report, score_text

Tables = dict[str, pd.DataFrame]


def write_report(
    study: Study, tables: Tables, confounders: list[str], ratings: pd.DataFrame, folder: Path, source: str
) -> Report:
    """Write ``report.html`` and its figures. ``tables`` are the command's further outputs, by name."""
    report = Report("Radiomics detection model", folder, source)
    add_study(report, study)
    _add_features(report, tables, confounders, study.recipe.batch)
    if "subgroups" in tables:
        scores = ["auc", "sensitivity", "specificity", "accuracy"]
        section = report.section("By kind of scan")
        section.table(
            interval_table(tables["subgroups"], ["column", "stratum", "rows", "positives"], scores),
            f"{study.best} ({study.evaluations[-1].name}). If cases and controls come from different scanners, "
            "trust the AUC within strata over the overall one.",
        )
        if "subgroup_tests" in tables:
            section.table(tables["subgroup_tests"], "Tests of whether the calls are right as often in all strata")
    if "volumes" in tables:
        sizes = tables["volumes"]
        cells = {
            f"Mean (SD) mL, {side}": [
                f"{row[f'{side}_mean_ml']:.3g} ({row[f'{side}_sd_ml']:.3g})".replace("nan", "–")
                for _, row in sizes.iterrows()
            ]
            for side in ("cases", "controls")
        }
        report.section("Volumes").table(
            sizes.filter(regex="(?<!_ml)$").assign(**cells),
            "The regions of cases and controls, with Mann-Whitney's test. The AUC is that of volume alone: a model "
            "that does no better may only measure size.",
        )
    if "controls" in tables:
        table = interval_table(tables["controls"], ["table", "rows"], ["specificity"])
        report.section("Other controls").table(table, "Share of controls that the saved model calls normal")
        report.answer("What is the specificity on other controls?", "; ".join(table["specificity"]) + ".")
    if len(ratings):
        _add_readers(report, study, tables, ratings)
    add_task(report, study.validation.task)
    report.write()
    return report


def _add_features(report: Report, tables: Tables, confounders: list[str], batch: str | None) -> None:
    section, features = report.section("Features"), tables["features"]
    section.text(
        f"The saved model uses {features['selected'].sum()} of {len(features)} features, chosen by the LASSO. In "
        "cross-validation, each fold makes its own choice."
    )
    report.method(
        "Features were selected by the LASSO within each training fold.", "Tibshirani R. J R Stat Soc B 1996;58:267"
    )
    if batch:
        report.method(
            f"The effects of {batch} were removed by ComBat, fitted to the training rows without their outcomes.",
            "Johnson WE et al. Biostatistics 2007;8:118",
        )
        section.text(f"The effects of {batch} are removed first, by ComBat, which each fold learns from its own rows.")
    if confounders:
        removed = features.loc[features["confounder_auc"] > 0.8, ["feature", "confounder_auc"]]
        section.text(f"{len(removed)} features predict {' or '.join(confounders)} with an AUC above 0.8.")
        if len(removed):
            section.table(removed.sort_values("confounder_auc", ascending=False), "Barred features", folded=True)
    else:
        section.caution("The table has no slice thickness, and no --confounder was named, so no feature was screened.")
    losses = ["sensitivity_loss", "specificity_loss", "auc_loss"]
    section.table(
        interval_table(tables["ablation"], ["feature", "folds_selected"], losses),
        "Ablation: what is lost in cross-validation when the model is refitted without one feature",
    )


def _add_readers(report: Report, study: Study, tables: Tables, ratings: pd.DataFrame) -> None:
    best, final = study.best, study.evaluations[-1]
    is_rated = final.task.features.index.isin(ratings.index)
    row = tables["readers"].set_index("model").loc[str(best)]
    word = "Yes" if row["auc_gain_lower"] > 0 else "No, it is worse" if row["auc_gain_upper"] < 0 else "Not clearly"
    report.answer(
        "Does the model beat the readers?",
        f"{word}. The AUC of {best} less the readers' mean is {score_text(row, 'auc_gain')}.",
        figure="roc_readers",
    )
    report.method(
        "The model was compared with the readers by the Obuchowski-Rockette method, with random readers and cases.",
        "Hillis SL. Stat Med 2007;26:596",
    )
    section = report.section("Reader study")
    section.text(f"{ratings.shape[1]} readers all rated {len(ratings)} of the {len(is_rated)} scored scans.")
    curves = {str(best): final.predictions[best][0, is_rated], **ratings.to_dict("series")}
    section.figure(plot_roc(final.task.y[is_rated], curves), "roc_readers", "ROC curves of the model and the readers.")
    scores = ["sensitivity", "specificity", "ppv", "npv", "accuracy", "auc"]
    section.table(
        interval_table(tables["reader_scores"], ["reader"], scores).rename(
            columns={"ppv": "positive predictive value"}
        ),
        f"Each reader's calls: ratings of {tables['reader_scores']['threshold'][0]:g} or more",
    )
    section.table(interval_table(tables["agreement"], ["reader", "versus", "weights"], ["kappa"]), "Weighted kappa")
    section.table(
        interval_table(tables["readers"], ["model"], ["auc", "readers_auc", "auc_gain", "df", "p_value"]),
        "Obuchowski-Rockette-Hillis comparison, with readers and cases both random",
    )
