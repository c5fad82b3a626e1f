import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from omics.stats import fit_cox
from omics.synthesis import SequentialTrees, assess
from omics.synthesis.submodels import Rows, fit, time_ranks


def test_submodels_are_cox_s_and_logistic_regression_on_the_complete_rows():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=240), rng.lognormal(size=240)]
    time, event = rng.exponential(np.exp(-X[:, 0] - X[:, 1] / 3)), rng.random(240) < 1 / (1 + np.exp(-X[:, 0]))
    terms = np.r_[X.T, np.ones((1, 240))]
    terms[0, :40] = np.nan
    cox = fit_cox(X[40:], time[40:], event[40:])
    found = fit(Rows(terms, event * 1.0, time_ranks(time, event)), np.arange(2), True)
    np.testing.assert_allclose(found, [cox.coef, np.diag(cox.covariance) ** 0.5], atol=0.003)
    logistic = LogisticRegression(C=1e6).fit(X[40:], event[40:])
    found, _ = fit(Rows(terms, event * 1.0, np.zeros(240, int)), np.arange(3), False)
    np.testing.assert_allclose(found, [*logistic.coef_[0], *logistic.intercept_], atol=0.003)


def share_within_an_error(real, transform=lambda table: table):
    """Of Cox models on three random columns."""
    rng, within = np.random.default_rng(0), []
    for seed in range(2):
        synthetic = SequentialTrees(random_state=seed).fit(real, "status", time="time", positive=[1]).sample()
        assert synthetic.merge(real).empty
        for _ in range(30):
            columns = [*rng.choice(real.columns.drop(["time", "status"]), 3, replace=False)]
            tables = (one[[*columns, "time", "status"]].dropna() for one in (real, synthetic))
            first, second = (fit_cox(transform(one[columns]), one["time"], one["status"]) for one in tables)
            within.append((np.abs(second.coef - first.coef) < np.diag(first.covariance) ** 0.5).all())
    return np.mean(within)


def test_models_on_a_few_of_many_skewed_columns_survive(shared):
    real = pd.read_csv(shared / "tabular/r_survival/pbc.csv", index_col=0).drop(columns="id")
    assert share_within_an_error(real.assign(status=(real["status"] == 2) * 1, sex=(real["sex"] == "m") * 1)) > 0.8


@pytest.mark.parametrize("transform", [np.asarray, np.log])
def test_models_on_a_few_columns_survive_in_a_large_table(transform):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 8)) * 0.5 + rng.normal(size=(4000, 1)) * 0.4
    days, followed = rng.exponential(900 * np.exp(-X @ np.linspace(-0.3, 0.6, 8))), rng.uniform(0, 2000, 4000)
    real = pd.DataFrame(np.exp(X).round(3)).add_prefix("marker")
    real = real.assign(time=np.minimum(days, followed).round(), status=(days < followed) * 1)
    assert share_within_an_error(real, transform) > 0.9


def test_of_many_terms_those_that_follow_the_outcome_are_compared():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": [f"C{code}" for code in rng.integers(150, size=9000)], "age": rng.normal(size=9000)})
    table["died"] = rng.random(9000) < 0.2 + 0.5 * (table["code"] == "C77") + 0.2 * (table["age"] > 0)
    terms = assess(table, table, outcome="died").effects["term"]
    assert (len(terms), terms.str.match("age|code: C77 ").sum()) == (40, 2)


def test_a_preview_has_the_final_columns_in_other_rows(lung):
    previews = []
    final = SequentialTrees().fit(lung, "died").sample(preview=previews.append)
    assert final.equals(SequentialTrees().fit(lung, "died").sample())
    assert not final.equals(previews[0])
    for name, column in previews[0].items():
        assert (
            column.value_counts(dropna=False).sort_index().equals(final[name].value_counts(dropna=False).sort_index())
        )
