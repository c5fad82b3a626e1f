import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from omics.stats import delong_test, score_predictions
from omics.stats.binary import auc
from omics.stats.patients import characteristics
from wrappers.r import r_call
from wrappers.r.session import r_available

RNG = np.random.default_rng(3)
SIGNAL = RNG.normal(size=120)
Y = (RNG.random(120) < expit(1.5 * SIGNAL - 0.7)).astype(int)
FIRST, SECOND = (expit(SIGNAL + RNG.normal(0, noise, 120)).round(2).clip(0.01, 0.99) for noise in (0.3, 1.5))


def scores(y=Y, risk=FIRST, **options):
    return score_predictions(y, {"model": risk}, **options).iloc[0]


def test_estimates_equal_scikit_learns():
    weights = np.where(Y, 0.6, 1.3)
    row, calls = scores(weights=weights), FIRST >= 0.5
    expected = {
        "auc": metrics.roc_auc_score(Y, FIRST, sample_weight=weights),
        "accuracy": metrics.accuracy_score(Y, calls, sample_weight=weights),
        "sensitivity": metrics.recall_score(Y, calls),
        "specificity": metrics.recall_score(Y, calls, pos_label=0),
        "precision": metrics.precision_score(Y, calls, sample_weight=weights),
        "f1": metrics.f1_score(Y, calls, sample_weight=weights),
        "brier": metrics.brier_score_loss(Y, FIRST, sample_weight=weights),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)


def test_bca_interval_equals_scipys():
    def statistic(y, risk):
        return stats.mannwhitneyu(risk[y == 1], risk[y == 0]).statistic / (y.sum() * (1 - y).sum())

    rng = np.random.default_rng(0)
    theirs = stats.bootstrap((Y, FIRST), statistic, paired=True, vectorized=False, n_resamples=3000, rng=rng)
    assert list(scores(resamples=8000)[["auc_lower", "auc_upper"]]) == pytest.approx(
        theirs.confidence_interval, abs=0.008
    )


def test_delong_and_calibration_equal_rs(needs):
    needs(r_available("pROC"), "R")
    code = """function(y, a, b) {
        curve <- function(p) pROC::roc(y, p, levels = c(0, 1), direction = "<")
        test <- pROC::roc.test(curve(a), curve(b), method = "delong")
        slope <- coef(glm(y ~ qlogis(a), family = binomial))[2]
        unname(c(test$conf.int, test$p.value, slope, coef(glm(y ~ offset(qlogis(a)), family = binomial))))
    }"""
    test, row = delong_test(Y, FIRST, SECOND), scores()
    ours = [test.low, test.high, test.p_value, row["calibration_slope"], row["calibration_intercept"]]
    assert ours == pytest.approx(list(r_call(code, Y, FIRST, SECOND)), rel=1e-6)


def test_repeats_and_copies_of_a_patient_add_no_certainty():
    single, patients = delong_test(Y, FIRST, SECOND), np.tile(np.arange(120), 4)
    assert delong_test(Y, [FIRST] * 3, [SECOND] * 3).p_value == pytest.approx(single.p_value)
    copied = delong_test(Y[patients], FIRST[patients], SECOND[patients], groups=patients)
    assert copied.low == pytest.approx(single.low, abs=0.003)
    assert scores(Y[patients], FIRST[patients], groups=patients)["auc_lower"] == pytest.approx(scores()["auc_lower"])


def test_one_class_and_perfect_calls_have_honest_intervals():
    row = scores(np.zeros(20), np.linspace(0.1, 0.2, 20))
    assert np.isnan(row[["auc", "sensitivity", "calibration_slope"]].astype(float)).all()
    assert row["specificity_lower"] == pytest.approx(stats.binomtest(20, 20).proportion_ci().low)
    two_calls = scores(Y, np.where(Y & (Y.cumsum() <= 2), 0.9, 0.1))
    assert two_calls["precision_lower"] == pytest.approx(stats.binomtest(2, 2).proportion_ci().low)
    assert delong_test(Y, FIRST, FIRST).p_value == 1


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_auc_counts_ties_as_half(pairs):
    y, values = np.array([(True, 2), (False, 3), *pairs]).T
    assert auc(y, values) == pytest.approx(metrics.roc_auc_score(y, values))


def test_the_characteristics_pick_each_test():
    rng = np.random.default_rng(1)
    features = pd.DataFrame(
        {"age": rng.normal(60, 9, 120), "cea": rng.lognormal(size=120), "sex": rng.choice(["F", "M"], 120)}
    ).assign(rare=np.arange(120) < 4)
    table = characteristics(features, pd.Series(Y), tests=True).dropna(subset="p_value").set_index("characteristic")
    assert list(table["test"]) == ["Welch", "Mann-Whitney", "chi-square", "Fisher"]
    assert table.loc["rare", "p_value"] == pytest.approx(stats.fisher_exact(pd.crosstab(features["rare"], Y)).pvalue)
    assert table.loc["cea", "1"].startswith(f"{features['cea'][Y == 1].median():.4g} (")
