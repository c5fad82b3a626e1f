import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, ks_2samp

from omics.synthesis import assess, make_generator
from omics.synthesis.quality import neighbour_distances
from omics.synthesis.scores import fidelity


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("seer_breast_teng2019.csv", (0.98325671, 0.952738117)),
        ("ljubljana_breast_cancer.csv", (0.926275399, 0.837062937)),
        ("wpbc.csv", (0.893188444, 0.942759568)),
    ],
)
def test_scores_equal_sdmetrics(shared, file, expected):
    """Recorded from the quality report of SDMetrics 0.32, for the odd rows against the even ones."""
    table = pd.read_csv(shared / "tabular" / file, na_values="?")
    scores = fidelity(table.iloc[::2], table.iloc[1::2])
    assert (scores.shapes, scores.pair_trends) == pytest.approx(expected, abs=1e-6)


def test_ks_test_equals_scipys(lung):
    first, second = lung[["marker"]].head(250), lung[["marker"]].tail(350) * 1.2
    expected = ks_2samp(first["marker"].dropna(), second["marker"].dropna(), method="asymp")
    line = fidelity(first, second).columns.iloc[0]
    assert (1 - line["score"], line["p_value"]) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("column", ["age", "marker", "smoker", "stage"])
def test_large_p_values_equal_scipys(lung, column):
    first, second = lung[column].head(40), lung[column].tail(40)
    if is_label := column in ("smoker", "stage"):
        expected = chi2_contingency(pd.crosstab(np.arange(80) < 40, pd.concat([first, second]).to_numpy()))
    else:
        expected = ks_2samp(first.dropna(), second.dropna(), method="asymp")
    [found] = fidelity(first.to_frame(), second.to_frame(), categorical=(column,) * is_label).columns["p_value"]
    assert found == pytest.approx(expected.pvalue, abs=1e-9 if is_label else 0.02)


def test_copies_broken_rules_and_fakes_are_caught(lung):
    train, strangers = lung.head(300), lung.tail(300)
    honest = assess(train, strangers, outcome="died")
    assert honest.copied_rows == 0
    assert honest.detector_auc == pytest.approx(0.5, abs=0.08)
    spoiled = train.assign(pack_years=train["pack_years"].mask(train.index < 50, 12.34))
    quality = assess(train, spoiled, rules=["age < 200"])
    assert quality.copied_rows == 250
    assert quality.broken_rows == (train.head(50)["smoker"] == "no").sum()
    assert quality.rules.iloc[0].tolist() == ["age < 200", True, 0, 0]
    fake = make_generator("independent").fit(train, "died").sample()
    assert assess(train, fake).detector_auc > 0.75
    distances = neighbour_distances(train, {"spoiled": spoiled, "strangers": strangers})
    assert np.median(distances["spoiled"]) == 0 < distances["strangers"].min()
