"""The contract that every estimator of the library keeps, and other libraries' estimators in its folds."""

import importlib
import inspect
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, WeibullAFTFitter
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv

import omics
from omics import InputError, cross_validate
from omics.classification import Classifier
from omics.simulation import simulate_cohort
from omics.stats.inputs import Outcome
from omics.subtyping import Subtyper
from omics.survival import Adapter, CoxModel, HorizonClassifier, IntegratedCox, KaplanMeier, PrognosisModel

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 3)), columns=list("abc"))
Y = pd.DataFrame({"time": RNG.exponential(500 * np.exp(-X["a"])), "event": RNG.random(150) < 0.7})
SURVIVAL = [KaplanMeier(), CoxModel(0.1), IntegratedCox(), HorizonClassifier(Classifier()), Adapter(CoxPHFitter())]


def every_estimator():
    root = Path(omics.__file__).parent
    for path in sorted(root.rglob("[a-z]*.py")):
        module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
        for name, kind in inspect.getmembers(module, inspect.isclass):
            is_own = kind.__module__ == module.__name__ and not name.startswith("_")
            if is_own and issubclass(kind, BaseEstimator) and not inspect.isabstract(kind):
                yield next((one for one in SURVIVAL[:-1] if type(one) is kind), None) or made(kind)


def made(kind):
    needed = [one for one in inspect.signature(kind).parameters.values() if one.default is one.empty]
    return kind(*[None] * len(needed))


def named(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("estimator", list(every_estimator()), ids=named)
def test_every_estimator_can_be_cloned_searched_and_pickled(estimator):
    for check in ("estimator_cloneable", "estimator_repr", "no_attributes_set_in_init", "get_params_invariance"):
        getattr(estimator_checks, f"check_{check}")(named(estimator), estimator)
    assert repr(pickle.loads(pickle.dumps(estimator))) == repr(estimator.set_params(**estimator.get_params()))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*SURVIVAL[:-1], Classifier()], ids=named)
def test_scikit_learns_checks(estimator, monkeypatch):
    """They give a y of one column, which is made into times with events here."""

    def as_outcome(y, X=None):
        if y is None:
            raise ValueError("requires y to be passed, but the target y is None")
        return Outcome(np.abs(np.asarray(y, dtype=float).ravel()) + 1, np.ones(len(np.asarray(y)), bool))

    monkeypatch.setattr("omics.survival.estimators.base.split_outcome", as_outcome)
    apart = {
        "check_estimators_empty_data_messages": "a baseline may have no covariate",
        "check_sample_weight_equivalence_on_dense_data": "only relative weights count",
    }
    estimator_checks.check_estimator(estimator, expected_failed_checks=apart)


@pytest.mark.parametrize("estimator", SURVIVAL, ids=named)
def test_survival_estimators_rank_and_give_curves(estimator):
    model = clone(estimator).fit(X, Y)
    risk, curves = model.predict(X), model.predict_survival_function(X, [0, 200, 900])
    assert model.score(X, Y) > 0.7 or isinstance(model, KaplanMeier)
    assert curves.shape == (150, 3) and curves.min() >= 0 and curves.max() <= 1
    assert (np.diff(curves) <= 0).all() and (np.diff(curves[np.argsort(risk), 1]) <= 1e-12).all()
    for y in (Y[::-1], Surv.from_arrays(Y["event"], Y["time"], "status", "days")):
        assert clone(estimator).fit(X, y).predict(X[:1]) == pytest.approx(risk[:1])
    with pytest.raises(InputError, match="'time' and 'event'"):
        clone(estimator).fit(X, Y["time"])


def test_other_libraries_models_get_paired_intervals_on_the_same_folds():
    models = {
        "ours": CoxModel(),
        "sksurv": make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(ties="efron")),
        "lifelines": CoxPHFitter(),
        "weibull": WeibullAFTFitter(),
        "no_curves": CoxnetSurvivalAnalysis(alphas=[0.01]),
        "classifier": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    metrics = cross_validate(models, X, Y, folds=3).metrics.set_index("model")
    assert (metrics["c_index"] > 0.7).all() and (metrics["ibs_gain"].abs() < 0.02).all()
    assert (
        metrics.loc[["sksurv", "lifelines"], ["c_index_gain_lower", "c_index_gain_upper"]].abs().max(axis=None) < 1e-3
    )
    with pytest.raises(InputError, match="knows no censoring"):
        cross_validate({"line": LinearRegression()}, X, Y)


def test_classifiers_go_through_the_same_function():
    metrics = cross_validate({"bayes": GaussianNB()}, X, Y["time"] < 300).metrics.set_index("model")
    assert metrics.loc["bayes", "auc"] > 0.7
    assert metrics.loc["bayes", "auc_gain_lower"] < 0 < metrics.loc["bayes", "auc_gain_upper"]


def test_a_cohort_goes_through_our_folds_and_scikit_learns():
    cohort = simulate_cohort(120, features={"mrna": 100}, hazard_ratio=4)
    metrics = cross_validate({"ridge": CoxPHSurvivalAnalysis(alpha=5)}, cohort, folds=3).metrics.set_index("model")
    assert metrics.loc["ridge", "c_index_gain"] > 0
    model = PrognosisModel(["OS"], subtyper=Subtyper(2, method="pca"))
    first = clone(model).fit(cohort.subset(cohort.patients[40:])).score(cohort.subset(cohort.patients[:40]))
    assert cross_val_score(model, cohort, cv=3)[0] == first
    search = GridSearchCV(model, {"covariates": [["age"], ["age", "stage"]]}, cv=2).fit(cohort)
    assert search.best_estimator_.predict_survival_function(cohort, [100, 200]).shape == (120, 2)
