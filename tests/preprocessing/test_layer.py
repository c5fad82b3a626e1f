import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.special import logit
from scipy.stats import norm, rankdata

from omics.preprocessing.layer import LayerNormalizer, ScaleMismatchError


def layer(values):
    return pd.DataFrame(values, dtype=np.float32).add_prefix("gene")


@given(st.integers(0, 10**6))
def test_scores_are_normal_ranks_even_with_ties_and_outliers(seed):
    values = np.random.default_rng(seed).standard_cauchy((200, 4))
    values[:, 0] = np.maximum(values[:, 0], 0)
    scores = LayerNormalizer().fit(layer(values), "zscore").transform(layer(values), "zscore")
    expected = norm.ppf((rankdata(values, axis=0) - 0.5) / 200)
    assert np.abs(scores - (expected - expected.mean(0))).mean() < 0.05
    assert np.abs(scores).max() < 2.7


def test_sequencing_depth_does_not_matter():
    rng = np.random.default_rng(0)
    counts = layer(rng.poisson(np.exp(rng.normal(7, 0.5, (40, 60)))))
    normalizer = LayerNormalizer().fit(counts, "counts")
    assert normalizer.transform(counts * 7, "counts") == pytest.approx(normalizer.transform(counts, "counts"), abs=0.02)


def test_scales_are_converted_or_refused():
    beta = layer(np.random.default_rng(0).beta(2, 3, (40, 30)))
    normalizer = LayerNormalizer().fit(beta, "beta")
    as_m_values = normalizer.transform(logit(beta) / np.log(2), "mvalue")
    assert as_m_values == pytest.approx(normalizer.transform(beta, "beta"), abs=1e-3)

    log = beta * 5 + 8
    standardised = (log - log.mean()) / log.std()
    normalizer = LayerNormalizer().fit(log, "log")
    normalizer.check_scale(2**log - 1, "linear")
    with pytest.raises(ScaleMismatchError):
        normalizer.check_scale(standardised.iloc[:1], "log")
    adapted = normalizer.adapted(standardised, "zscore").transform(standardised, "zscore")
    assert adapted == pytest.approx(normalizer.transform(log, "log"), abs=1e-3)


def test_constant_and_mostly_missing_features_are_dropped():
    values = layer(np.random.default_rng(0).normal(size=(30, 4))).assign(gene0=1.0)
    values.loc[:10, "gene1"] = values.loc[:1, "gene2"] = np.nan
    normalizer = LayerNormalizer().fit(values, "log")
    assert list(normalizer.features_) == ["gene2", "gene3"]
    assert normalizer.transform(values, "log")[0, 0] == 0


def test_one_patients_z_scores_are_not_taken_for_m_values():
    rng = np.random.default_rng(0)
    m_values = layer(rng.normal(rng.normal(0, 2, 300), 1.5, (60, 300)))
    standardised = (m_values - m_values.mean()) / m_values.std()
    normalizer = LayerNormalizer().fit(1 / (1 + 2 ** -m_values[:50]), "beta")
    for row in range(50, 60):
        normalizer.check_scale(m_values.loc[[row]], "mvalue")
        with pytest.raises(ScaleMismatchError, match="z-scores"):
            normalizer.check_scale(standardised.loc[[row]], "mvalue")
    unusual = standardised.iloc[[50]] * 0.5 + 0.4 * m_values.mean()  # Follows the probes' levels, as M-values would.
    with pytest.raises(ScaleMismatchError, match="z-scores"):
        normalizer.check_scale(unusual, "mvalue")


def test_one_patients_m_values_are_not_taken_for_z_scores():
    rng = np.random.default_rng(0)
    normalizer = LayerNormalizer().fit(layer(rng.normal(0, 1, (50, 300))), "zscore")
    normalizer.check_scale(layer(rng.normal(0.5, 1.2, (1, 300))), "mvalue")
    with pytest.raises(ScaleMismatchError, match="as M-values do"):
        normalizer.check_scale(layer(rng.normal(0, 2, (1, 300))), "mvalue")


def test_raw_counts_do_not_pass_for_normalised_values():
    linear = layer(np.random.default_rng(0).lognormal(6, 1, (40, 60)))
    deeper = (linear * 2).round()
    normalizer = LayerNormalizer().fit(linear, "linear")
    with pytest.raises(ScaleMismatchError, match="cannot be converted"):
        normalizer.check_scale(deeper, "counts")
    normalizer.adapted(deeper, "counts").check_scale(deeper, "counts")


def test_m_values_of_a_subtype_near_zero_are_not_taken_for_z_scores():
    rng = np.random.default_rng(0)
    values = layer(rng.normal(size=(60, 200)) + np.outer(np.arange(60) % 2, rng.normal(0, 2, 200)))
    normalizer = LayerNormalizer().fit(values[:50], "mvalue")
    for row in range(50, 60):
        normalizer.check_scale(values.loc[[row]], "mvalue")


def test_a_patient_without_large_values_keeps_the_linear_scale_of_a_small_panel():
    values = layer(np.random.default_rng(0).lognormal(1, 1, (200, 30)))
    normalizer = LayerNormalizer().fit(values, "linear")
    alone = values[values.max(axis=1) < 50][:1]  # Its scale is detected as log.
    assert (normalizer.transform(alone, "log") == normalizer.transform(alone, "linear")).all()


def test_the_depth_of_low_counts_rests_on_more_than_one_feature():
    counts = layer(np.random.default_rng(0).poisson(5, (60, 200)))
    assert len(LayerNormalizer().fit(counts, "counts").reference_) == 200


@pytest.mark.parametrize("patients", [10, 33, 64, 129])
def test_the_saved_quantiles_hold_no_patients_value(patients):
    values = layer(np.random.default_rng(0).normal(size=(patients, 50)))
    knots = LayerNormalizer().fit(values, "zscore").to_state()["knots"]
    assert np.isclose(knots[:, :, None], values.to_numpy().T[:, None], rtol=0, atol=1e-7).mean() < 1e-4
    assert np.linalg.matrix_rank(knots, tol=1e-4) <= patients // 5
