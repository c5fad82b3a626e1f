from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import shap
from imblearn.over_sampling import RandomOverSampler

from omics.classification import Recipe, cohort_task, prepare_task, run_study
from omics.classification.explanation import shap_values
from omics.classification.training import Variant, fit_models
from omics.classification.validation import validate_recipe
from omics.simulation import simulate_cohort
from omics.stats.binary import auc


def test_a_patients_rows_stay_together_unasked(clinic):
    table = clinic(100).assign(sick=np.random.default_rng(0).permutation(["yes", "no"] * 50))
    task = prepare_task(pd.concat([table] * 4), "sick")
    validation = validate_recipe(task, Recipe(["random_forest"]))
    assert (pd.Series(validation.assignment[0]).groupby(task.identifiers).nunique() == 1).all()
    assert auc(task.y, validation.predictions[Variant("random_forest")]) < 0.65


def test_a_test_fold_shapes_nothing(clinic):
    table = clinic()
    before = validate_recipe(prepare_task(table, "sick"), Recipe(["knn"], trials=3))
    moved, *others = before.folds[0].test
    table.loc[moved, ["marker", "noise", "stage"]] = [1e6, np.nan, "IV"]
    after = validate_recipe(prepare_task(table, "sick"), Recipe(["knn"], trials=3), cores=1)
    for variant, risk in before.predictions.items():
        assert after.predictions[variant][0, others] == pytest.approx(risk[0, others])


def test_leaving_one_out_does_not_reveal_the_label_through_the_class_ratio():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=40), "y": [1] * 10 + [0] * 30})
    task = prepare_task(table, "y")
    task.features["x"] = 1.0
    [risk] = validate_recipe(task, Recipe(["logistic"]), leave_one_out=True).predictions.values()
    assert risk == pytest.approx(9 / 38, abs=1e-3)


class Spy(RandomOverSampler):
    seen: ClassVar[list] = []

    def fit_resample(self, X, y):
        self.seen.append(set(X.index))
        return super().fit_resample(X, y)


def test_augmentation_sees_training_rows_only_and_keeps_calibration(clinic):
    task = prepare_task(clinic(600, intercept=-2.8), "sick")
    validation = validate_recipe(task, Recipe(["random_forest"], Spy(random_state=0), "copies"), folds=3)
    assert len(Spy.seen) == 6
    for fold, seen in zip(np.repeat(validation.folds, 2), Spy.seen, strict=True):
        assert not seen & set(fold.test)
    assert len(validation.predictions) == 6
    for risk in validation.predictions.values():
        assert risk.mean() == pytest.approx(task.y.mean(), abs=0.025)


def test_latent_features_are_learnt_within_each_fold(monkeypatch):
    from omics.subtyping import Subtyper

    fit, seen = Subtyper.fit, []
    monkeypatch.setattr(Subtyper, "fit", lambda self, cohort: seen.append(set(cohort.patients)) or fit(self, cohort))
    task = cohort_task(simulate_cohort(), "OS", horizon=600)
    validation = validate_recipe(task, Recipe(["l2_logistic"]), folds=2)
    assert seen == [set(task.subset(fold.train).everyone) for fold in validation.folds]
    assert len(validation.folds[0].models[Variant("logistic")].encoder.columns_) > task.features.shape[1]


@pytest.mark.parametrize(("name", "tolerance"), [("logistic", 1e-9), ("gradient_boosting", 0.08)])
def test_shap_values_add_up_and_equal_the_shap_packages(clinic, name, tolerance):
    task = prepare_task(clinic(), "sick", drop=["stage"])
    model = fit_models(task, Recipe([name]))[Variant(name)]
    rows = model.encode(task.features)
    ours = shap_values(model, rows[:20], rows[:60])
    assert ours.sum(axis=1).to_numpy() == pytest.approx(model.log_odds(rows[:20]))
    theirs = shap.KernelExplainer(model.log_odds, rows[:60]).shap_values(rows[:20], silent=True)
    assert np.abs(ours[["marker", "noise"]].to_numpy() - theirs).mean() < tolerance


def test_importances_tell_signal_from_noise(clinic):
    importances = run_study(prepare_task(clinic(), "sick"), Recipe(["logistic"])).importances.set_index("feature")
    assert importances.index[0] == "marker"
    assert importances.loc["marker", "auc_loss_lower"] > 0.1
    assert importances.loc["noise", "auc_loss_lower"] < 0.005
