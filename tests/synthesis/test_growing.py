import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from omics.classification import TableEncoder, make_classifier
from omics.stats.binary import auc
from omics.synthesis.growing import forest_risks, grow_tree, leaves
from omics.synthesis.quality import utility


@pytest.mark.parametrize("has_classes", [False, True])
def test_a_tree_has_the_leaves_of_scikit_learn_s(has_classes):
    rng = np.random.default_rng(0)
    X, new = rng.integers(0, [3, 50, 900], (2, 2000, 3))
    y = X @ [1, 0.05, 0.002] + rng.normal(size=2000)
    kind, output, value = DecisionTreeRegressor, np.zeros(2000, int), y
    if has_classes:
        y = np.digitize(y, [2, 3, 4])
        kind, output, value = DecisionTreeClassifier, y, np.ones(2000)
    theirs = kind(min_samples_leaf=20, min_impurity_decrease=3 / 2000).fit(X, y)
    assert theirs.get_n_leaves() > 10
    assert adjusted_rand_score(theirs.apply(new), leaves(grow_tree(X, output, value, 20, 3.0, rng), new)) == 1


def test_a_forest_predicts_as_well_as_scikit_learn_s():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(6000, 8)), rng.random(6000) < 0.012]
    y = (2 * X[:, 0] * X[:, 1] + X[:, 2] + 6 * X[:, 8] + rng.logistic(size=6000) > 0).astype(int)
    theirs = RandomForestClassifier(50, min_samples_leaf=5, random_state=0).fit(X[:4000], y[:4000])
    ours = forest_risks(X[:4000], y[:4000], X[4000:], 8, 0)
    assert auc(y[4000:], ours) == pytest.approx(auc(y[4000:], theirs.predict_proba(X[4000:])[:, 1]), abs=0.015)
    assert ours[X[4000:, 8] == 1].mean() > 0.7


def test_usefulness_is_that_of_classify_s_logistic_regression():
    rng = np.random.default_rng(0)
    table, weights = pd.DataFrame({"age": rng.normal(size=300), "site": rng.choice([*"abc"], 300)}), rng.random(200)
    y = (table["age"] + rng.logistic(size=300) > 0.5).to_numpy(int)
    line = utility({"real": (table[:100], y[:100])}, table[100:], y[100:], weights=weights).iloc[0]
    model = make_pipeline(TableEncoder(), make_classifier("logistic")).fit(table[:100], y[:100])
    risk = model.predict_proba(table[100:])[:, 1]
    expected = auc(y[100:], risk, weights), f1_score(y[100:], risk >= 0.5, sample_weight=weights)
    assert (line["auc"], line["f1"]) == pytest.approx(expected, abs=1e-4)
