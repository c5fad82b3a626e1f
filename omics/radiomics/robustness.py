"""How far a detection model's results hold: within kinds of scan, and without each of its features."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import mannwhitneyu

from omics.classification.study import Evaluation, Study, score_task
from omics.classification.task import Task
from omics.classification.training import fit_classifier
from omics.core.progress import track
from omics.expression.clinical import clinical_associations
from omics.radiomics.selection import strata
from omics.stats.binary import auc
from omics.stats.delong import delong_test

_MAX_STRATA = 30


def subgroup_scores(study: Study, evaluation: Evaluation, columns: pd.DataFrame) -> pd.DataFrame:
    """Score the chosen model within each stratum of each column, such as site, vendor and slice thickness."""
    task, risk = evaluation.task, evaluation.predictions[study.best]
    tables, threshold = {}, study.model.threshold
    for name, column in columns.loc[task.features.index].items():
        groups = _groups(column)
        for level in np.unique(groups):
            rows = groups == level
            risks = {str(study.best): risk[:, rows]}
            tables[name, level] = score_task(task.subset(rows), risks, threshold=threshold, seed=study.recipe.seed)
    return pd.concat(tables).droplevel(-1).reset_index(names=["column", "stratum"]) if tables else pd.DataFrame()


def subgroup_tests(study: Study, evaluation: Evaluation, columns: pd.DataFrame) -> pd.DataFrame:
    """Test whether the chosen model is right as often in all strata of each column. A patient's first scan counts."""
    task, risk = evaluation.task, evaluation.predictions[study.best][0]
    is_right = pd.Series((risk >= study.model.threshold) == task.y)
    groups = pd.DataFrame({name: _groups(column) for name, column in columns.loc[task.features.index].items()})
    tables = {
        score: clinical_associations(groups.where(groups != "unknown"), is_right[rows & _firsts(task)])
        for score, rows in (("accuracy", True), ("sensitivity", task.y == 1), ("specificity", task.y == 0))
    }
    table = pd.concat(tables).droplevel(-1).reset_index(names="score").rename(columns={"variable": "column"})
    return table[["column", "score", "patients", "test", "p_value"]].sort_values("column", kind="stable")


def volume_comparison(task: Task, volumes: pd.Series, columns: pd.DataFrame) -> pd.DataFrame:
    """Compare the volumes of cases and controls, in all and within strata: mean, SD, AUC and Mann-Whitney's test."""
    values = volumes[task.features.index].to_numpy(float)
    subsets = {("all", "all"): np.ones(len(task), dtype=bool)}
    for name, column in columns.loc[task.features.index].items():
        subsets |= {(name, level): groups == level for groups in [_groups(column)] for level in np.unique(groups)}
    rows = []
    for (name, level), subset in subsets.items():
        known = subset & _firsts(task) & ~np.isnan(values)
        sides = {
            "cases": pd.Series(values[known & (task.y == 1)]),
            "controls": pd.Series(values[known & (task.y == 0)]),
        }
        row: dict[str, object] = {"column": name, "stratum": level}
        for side, sizes in sides.items():
            row |= {side: len(sizes), f"{side}_mean_ml": sizes.mean(), f"{side}_sd_ml": sizes.std()}
        p_value = mannwhitneyu(*sides.values()).pvalue if all(map(len, sides.values())) else np.nan
        rows.append(row | {"auc": auc(task.y[known], values[known]), "p_value": p_value})
    return pd.DataFrame(rows)


def _groups(column: pd.Series) -> np.ndarray:
    groups = strata(column).fillna("unknown")
    return groups.where(groups.isin(groups.value_counts().index[:_MAX_STRATA]), "all others").to_numpy()


def _firsts(task: Task) -> np.ndarray:
    return ~pd.Index(range(len(task)) if task.patients is None else task.patients).duplicated()


def ablation(study: Study) -> pd.DataFrame:
    """Refit the chosen model in every fold without each of its features in turn, and return what is lost.

    Hyperparameters stay as they were tuned. A fold that did not select the feature keeps its predictions.
    """
    task, names = study.validation.task, list(dict.fromkeys(study.model.sources))
    intact, without = np.empty(len(task)), np.empty((len(names), len(task)))
    selections = np.zeros(len(names), dtype=int)
    for fold in track(study.folds, "Ablation"):
        model = fold.models[study.best]
        X, sources, train = model.encode(task.features), model.sources, task.subset(fold.train).completed()
        seen = model.encode(train.features)
        without[:, fold.test] = intact[fold.test] = expit(model.log_odds(X[fold.test]))
        for position in np.flatnonzero(np.isin(names, sources)):
            selections[position] += 1
            if (rest := sources != names[position]).any():
                refit = fit_classifier(model.classifier, seen[:, rest], train.y, train.chances, train.groups)
                without[position, fold.test] = expit(refit.decision_function(X[fold.test][:, rest]) + model.shift)
            else:
                without[position, fold.test] = task.prevalence
    losses = pd.DataFrame(
        [asdict(delong_test(task.y, intact, risk, groups=task.groups, weights=task.weights)) for risk in without]
    )
    changed = (intact >= study.model.threshold).astype(int) - (without >= study.model.threshold)
    table = pd.DataFrame(
        {
            "feature": names,
            "folds_selected": selections,
            "sensitivity_loss": changed[:, task.y == 1].mean(axis=1),
            "specificity_loss": -changed[:, task.y == 0].mean(axis=1),
            "auc_loss": losses["difference"],
            "auc_loss_lower": losses["low"],
            "auc_loss_upper": losses["high"],
        }
    )
    return table.sort_values("auc_loss", ascending=False, kind="stable", ignore_index=True)
