import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, strategies as st
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from omics.classification import Classifier, make_classifier, trees
from omics.classification.classifiers import CLASSIFIERS
from omics.classification.predictors import log_odds
from omics.clinical.encoding.encoder import TableEncoder
from omics.core.storage import load_model, save_state
from omics.errors import InputError
from omics.stats.binary import auc

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 5)).round(1)  # Rounded, so that new rows fall exactly on thresholds.
Y = (RNG.random(600) < expit(2 * X[:, 0] - X[:, 1] - 1)).astype(int)
TRAIN, NEW = slice(300), slice(300, None)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_learns_repeats_saves_and_heeds_weights(name, tmp_path):
    model = make_classifier(name).fit(X[TRAIN], Y[TRAIN])
    risk = model.predict_proba(X[NEW])[:, 1]
    assert auc(Y[NEW], risk) > 0.8
    assert risk.mean() == pytest.approx(Y.mean(), abs=0.07)
    assert np.array_equal(risk, make_classifier(name).fit(X[TRAIN], Y[TRAIN]).predict_proba(X[NEW])[:, 1])
    save_state(tmp_path, "test", model.to_state())
    state = load_model(tmp_path, "test", dict)
    assert np.array_equal(risk, Classifier.from_state(state).predict_proba(X[NEW])[:, 1])
    assert state["holds_patient_rows"] == (name in ("svm", "knn"))
    weighted = make_classifier(name).fit(X[TRAIN], Y[TRAIN], sample_weight=1 + 5 * Y[TRAIN])
    assert weighted.predict_proba(X[NEW])[:, 1].mean() > risk.mean() + 0.05


def test_our_trees_predict_as_their_libraries_do():
    def ours(name, **settings):
        return make_classifier(name, **settings).fit(X[TRAIN], Y[TRAIN]).predict_proba(X[NEW])[:, 1]

    shared = {"n_estimators": 20, "min_samples_leaf": 5, "max_features": "sqrt"}
    forest = RandomForestClassifier(300, min_samples_leaf=5, random_state=0).fit(X[TRAIN], Y[TRAIN])
    theirs = forest.predict_proba(X[NEW])[:, 1]
    predictor = trees.ensemble(map(trees.from_sklearn, forest.estimators_), None)
    assert expit(log_odds(predictor, X[NEW])) == pytest.approx(theirs, abs=1.1e-3)
    assert np.abs(ours("random_forest", n_estimators=300, min_samples_leaf=5) - theirs).mean() < 0.02
    shared |= {"max_depth": 3, "learning_rate": 0.1, "subsample": 1.0}
    boosted = GradientBoostingClassifier(random_state=0, **shared).fit(X[TRAIN], Y[TRAIN])
    fitted = make_classifier("gradient_boosting", **shared).fit(X[TRAIN], Y[TRAIN])
    assert fitted.predict_proba(X[TRAIN]) == pytest.approx(boosted.predict_proba(X[TRAIN]))
    model = xgboost.XGBClassifier(n_estimators=20, base_score=0.3, n_jobs=1).fit(X[TRAIN], Y[TRAIN])
    predictor = trees.ensemble(trees.from_xgboost(model.get_booster()), logit(0.3))
    assert log_odds(predictor, X[NEW]) == pytest.approx(model.predict(X[NEW], output_margin=True), abs=1e-5)
    rows, settings = X.astype(np.float32), {"objective": "binary", "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows[TRAIN], Y[TRAIN]), 20)
    predictor = trees.ensemble(trees.from_lightgbm(booster), 0.0)
    assert log_odds(predictor, X[NEW]) == pytest.approx(booster.predict(rows[NEW], raw_score=True))


def test_svm_scores_are_a_rising_line_of_libsvm_margins():
    ours = make_classifier("svm").fit(X, Y).decision_function(X)
    theirs = SVC(gamma=1 / X.var(axis=0).sum(), class_weight="balanced").fit(X, Y).decision_function(X)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.9999


def test_tuned_ridge_does_not_overfit_noise():
    noise = np.random.default_rng(1).normal(size=(200, 300))
    tuned, plain = (make_classifier(name).fit(noise[:100], Y[:100]) for name in ("l2_logistic", "logistic"))
    assert tuned.decision_function(noise[100:]).std() < plain.decision_function(noise[100:]).std() / 3


def test_bad_requests_are_named():
    with pytest.raises(InputError, match="no classifier 'forest'"):
        make_classifier("forest")
    with pytest.raises(InputError, match="two classes"):
        make_classifier("svm").fit(X, np.zeros(600))


def test_encoder_and_classifier_work_in_a_pipeline(clinic):
    table = clinic()
    pipeline = make_pipeline(TableEncoder(), make_classifier("logistic"))
    assert cross_val_score(pipeline, table[["marker", "stage"]], table["sick"], scoring="roc_auc").mean() > 0.75


def test_chained_equations_impute_as_well_as_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(800, 2)) @ rng.normal(size=(2, 6)) + 0.3 * rng.normal(size=(800, 6))
    gaps = rng.random(truth.shape) < 0.15
    gaps[:400, 0] = False  # A column that is complete in training can still be filled later.
    holed = np.where(gaps, np.nan, truth)
    encoder = TableEncoder().fit(holed[:400])
    ours = encoder.transform(holed[400:]) * encoder.scales_ + encoder.means_
    theirs = IterativeImputer(tol=0.1).fit(holed[:400]).transform(holed[400:])
    errors = [np.sqrt(((filled - truth[400:])[gaps[400:]] ** 2).mean()) for filled in (ours, theirs, 0)]
    assert errors[0] < 1.1 * errors[1]
    assert errors[0] < 0.6 * errors[2]


CELLS = st.tuples(st.none() | st.floats(-1e6, 1e6), st.sampled_from(["a", "A ", "b", None]), st.floats(0, 1e3))


@given(st.lists(CELLS, min_size=2, max_size=25), st.booleans())
def test_a_row_is_encoded_alike_alone_and_among_others(cells, unskew):
    table = pd.DataFrame(cells, columns=["x", "kind", "z"]).astype({"x": float})
    encoder = TableEncoder(unskew=unskew).fit(table)
    encoded = encoder.transform(table)
    assert np.isfinite(encoded).all()
    assert encoder.transform(table.iloc[-1:, ::-1])[0] == pytest.approx(encoded[-1], abs=1e-9)


def test_encoder_reads_spellings_bands_and_limits():
    table = pd.DataFrame({"sex": ["F", "F", "M", "M"], "age": ["20-29", "30-39", "40-49", ">50"], "cea": [1, 2, 3, 6]})
    encoder = TableEncoder().fit(table)
    assert list(encoder.get_feature_names_out()) == ["age", "cea", "sex=f", "sex=m"]
    respelt = pd.DataFrame({"SEX": [" f", "other"], "Age": [24.5, 50], "CEA": ["<1", "6"]})
    expected = encoder.transform(table.iloc[[0, 3]].assign(sex=["F", None]))
    assert encoder.transform(respelt) == pytest.approx(expected)
    with pytest.raises(InputError, match=r"'cea'.*'high'"):
        encoder.transform(table.assign(cea="high"))
    with pytest.raises(InputError, match=r"lacks 1 .*: age"):
        encoder.transform(table.drop(columns="age"))


def test_abbreviations_join_their_words_and_other_letters_stay():
    table = pd.DataFrame({"sex": ["M", "male", "F", "F"], "size": ["S", "M", "M", "S"]})
    encoder = TableEncoder().fit(table)
    assert list(encoder.get_feature_names_out()) == ["sex=f", "sex=male", "size=m", "size=s"]
    assert encoder.transform(table.assign(sex=["m", "m", "Female", "f"])) == pytest.approx(encoder.transform(table))


def test_a_pipeline_is_tuned_pickled_and_takes_tables_or_matrices(clinic):
    table = clinic()
    features, pipeline = table[["marker", "stage"]], make_pipeline(TableEncoder(), Classifier())
    search = GridSearchCV(pipeline, {"classifier__settings": [{"C": 1e-6}, None]}, scoring="neg_log_loss", cv=2)
    best = pickle.loads(pickle.dumps(search.fit(features, table["sick"]).best_estimator_))
    assert best[-1].settings is None
    risk = best.predict_proba(features)
    assert np.array_equal(best.predict_proba(features.to_numpy()), risk)
    assert np.array_equal(clone(best).fit(features.to_numpy(), table["sick"]).predict_proba(features), risk)
    with pytest.raises(InputError, match="have 1 columns, and the training rows had 2"):
        best.predict(features.to_numpy()[:, :1])


def test_an_svm_is_calibrated_on_other_patients_rows():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(80), 5)
    rows, y = rng.normal(size=(80, 30))[patients], np.tile([0, 1], 40)[patients]
    leaky, grouped = (make_classifier("svm").fit(rows, y, groups=groups) for groups in (None, patients))
    strangers = rng.normal(size=(200, 30))
    assert grouped.decision_function(strangers).std() < leaky.decision_function(strangers).std() / 3


def test_too_many_cells_are_refused_before_they_are_made():
    labels = pd.Categorical.from_codes(np.arange(50_000) % 10_000, np.arange(10_000).astype(str))
    with pytest.raises(InputError, match="more than 400,000,000 cells"):
        TableEncoder(max_levels=10_000).fit(pd.DataFrame({"code": labels}))
