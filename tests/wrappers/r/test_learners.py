import numpy as np
import pandas as pd
import pytest

from omics import cross_validate
from omics.survival import CoxModel
from wrappers.r.learners import RLearner, glmnet, ranger
from wrappers.r.session import r_available


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    return X, pd.DataFrame({"time": 1000 * rng.exponential(np.exp(-X[:, 0])), "event": rng.random(200) < 0.8})


def test_r_s_own_cox_model_equals_ours(patients):
    X, y = patients
    theirs = RLearner("function(x, y) { b <- survival::coxph(y ~ x)$coef; function(new) new %*% b }").fit(X, y)
    curves = [model.predict_survival_function(X[:1], [100, 900]) for model in (theirs, CoxModel(0).fit(X, y))]
    np.testing.assert_allclose(*curves, rtol=1e-5)


def test_glmnet_and_ranger_run_in_our_folds(patients, needs):
    needs(r_available("glmnet", "ranger"), "R")
    models = {"cox": CoxModel(), "lasso": glmnet(nfolds=3), "forest": ranger(**{"num.trees": 50})}
    scores = cross_validate(models, *patients, folds=2).metrics.set_index("model")
    assert (scores["c_index"] > 0.65).all()
    assert scores["ibs"].max() < scores.at["cox", "ibs"] + 0.03
