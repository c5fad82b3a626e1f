import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from omics import Cohort, InputError
from omics.expression import differential, differential_expression, tumour_normal_genes
from omics.expression.two_groups import rank_sum_test


@given(st.integers(0, 1000), st.integers(5, 30), st.integers(0, 3))
def test_rank_sum_test_with_ties_and_gaps(seed, size, decimals):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0.5, 2, (size, 4)).round(decimals), rng.normal(0, 2, (12, 4)).round(decimals)
    first[0, 0] = second[:3, 1] = np.nan
    expected = stats.mannwhitneyu(first, second, method="asymptotic", nan_policy="omit")
    z, p_value = rank_sum_test(first, second)
    assert_allclose([p_value, 2 * stats.norm.sf(abs(z))], [expected.pvalue] * 2)
    assert (z * stats.ranksums(first, second, nan_policy="omit").statistic >= 0).all()


def test_planted_genes_are_found_in_counts_despite_unequal_depth(simulate_counts):
    counts, groups, lifted = simulate_counts([20, 20])
    counts[groups == 2] *= 3
    result = differential_expression(counts, groups, "counts")
    found = result.markers().query("group == 1")
    assert result.test == "DESeq2 Wald test"
    assert found["feature"].isin(lifted).mean() > 0.85
    assert lifted.isin(found["feature"]).mean() > 0.85
    assert found["effect"].median() == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize("scale", ["counts", "linear", "log", "zscore", "other"])
@pytest.mark.parametrize("sizes", [[30, 30], [25, 4]])
def test_p_values_are_calibrated_when_groups_do_not_differ(simulate_counts, scale, sizes):
    counts, groups, _ = simulate_counts(sizes, genes=1000, fold=1, depth=0)
    layer = counts if scale in ("counts", "linear") else np.log2(counts + 1)
    table = differential_expression(layer, groups, scale).table
    assert 0.02 < (table["p_value"] < 0.05).mean() < 0.085


def test_only_raw_counts_reach_deseq2(simulate_counts):
    counts, groups, _ = simulate_counts([12, 12])
    with_gap = counts.copy()
    with_gap.iloc[0, 0] = np.nan
    for layer, scale in ((np.log2(counts + 1), "counts"), (with_gap, "counts"), (counts, "linear")):
        assert differential_expression(layer, groups, scale).test == "Wilcoxon rank-sum test"


def test_counts_in_which_every_gene_has_a_zero_and_a_library_is_empty(simulate_counts):
    counts, groups, lifted = simulate_counts([15, 15])
    counts *= np.arange(30)[:, None] != np.arange(counts.shape[1]) % 30
    counts.iloc[3] = 0
    markers = differential_expression(counts, groups, "counts").markers()
    assert markers["feature"].head(10).isin(lifted).all()


def test_other_layers_do_not_import_pydeseq2():
    script = """
import sys
from omics.simulation import simulate_cohort
from pipelines.biology import analyse_biology
from omics import Cohort
cohort = simulate_cohort(40)
analyse_biology(cohort, cohort.clinical["true_subtype"])
sys.exit("pydeseq2" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_groups_are_matched_by_identifier(simulate_counts):
    counts, groups, _ = simulate_counts([12, 12])
    others = pd.Series({"stranger": 1, "another": 2})
    shuffled = pd.concat([groups, others]).sample(frac=1, random_state=0)
    tables = [differential_expression(counts, g, "linear").table.set_index("feature") for g in (groups, shuffled)]
    pd.testing.assert_frame_equal(*tables, check_like=True, atol=1e-5)


def test_a_marker_is_higher_than_in_each_other_group():
    groups = pd.Series(np.repeat(["a", "b", "c", "tiny"], [15, 15, 15, 2]))
    layer = pd.DataFrame(np.random.default_rng(0).normal(0, 0.1, (47, 3)), columns=["c only", "a and b", "ladder"])
    layer += np.column_stack([groups == "c", groups.isin(["a", "b"]), groups.map({"a": 1, "b": 3, "c": 2, "tiny": 9})])
    layer = layer.assign(constant=0.1, unmeasured=np.nan)
    result = differential_expression(layer, groups, "log")
    markers = result.markers()
    assert markers[["group", "feature"]].to_numpy().tolist() == [["b", "ladder"], ["c", "c only"]]
    assert_allclose(markers["effect"], 1, atol=0.1)
    assert sorted(result.features) == ["a and b", "c only", "ladder"]
    with pytest.raises(InputError, match="two groups of at least 3"):
        differential_expression(layer, groups[groups >= "c"], "log")


def test_a_wide_layer_keeps_its_most_variable_features(monkeypatch):
    monkeypatch.setattr(differential, "MAX_FEATURES", 3)
    monkeypatch.setattr(differential, "_BLOCK", 2)
    layer = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5)) * [1, 100, 1, 30, 10])
    assert sorted(differential_expression(layer, pd.Series(np.arange(40) % 2), "zscore").features) == [1, 3, 4]


@pytest.mark.parametrize("scale", ["counts", "log"])
def test_the_tumour_against_normal_filter(simulate_counts, scale):
    counts, groups, lifted = simulate_counts([40, 5], fold=8, depth=0)
    counts[lifted[:10]] = counts[lifted[:10]].mul(np.where(groups == 2, 64, 1), axis=0)  # Lower in tumours.
    layer = counts if scale == "counts" else np.log2(counts + 1)
    cohort = Cohort(
        pd.DataFrame(index=layer.index[groups == 1].rename("patient")),
        layers={"mrna": layer[groups == 1]},
        normals={"mrna": layer[groups == 2]},
        scales={"mrna": scale},
    )
    genes = tumour_normal_genes(cohort)
    assert lifted.isin(genes).mean() > 0.9
    assert lifted[:10].isin(genes).mean() >= 0.9
    assert genes.isin(lifted).mean() > 0.85
    assert len(tumour_normal_genes(cohort, fold_change=1000)) == 0
    assert tumour_normal_genes(replace(cohort, normals={"mrna": layer[-2:]})) is None
    assert tumour_normal_genes(replace(cohort, scales={"mrna": "zscore"})) is None
