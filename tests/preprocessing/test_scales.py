import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import adjusted_rand_score as rand

from omics import InputError, read_cohort
from omics.expression import differential_expression
from omics.preprocessing.depth import comparable_values
from omics.preprocessing.scales import settle_scale
from omics.subtyping import Subtyper, nuisance_factors
from omics.subtyping.tables import as_cohort

GROUP, DEEP = np.arange(40) % 2, np.arange(40) // 2 % 2
FORMS = {
    "whole": lambda counts: counts,
    "fractional": lambda counts: counts * np.random.default_rng(0).uniform(0.98, 1, counts.shape),
    "logged": lambda counts: np.log2(counts + 1).round(3),
    "natural log": lambda counts: np.log1p(counts * 0.99),
}


def counts(seed=0, depth=4):
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(5, 1, 200) + rng.normal(0, 0.2, (40, 200)) + np.outer(GROUP, np.arange(200) < 20))
    return pd.DataFrame(rng.poisson(means * depth ** DEEP[:, None]), dtype=np.float32).add_prefix("G")


@given(st.integers(0, 100), st.sampled_from([-40, -0.2, 0.5, 1.02, 999, 1e6]))
def test_one_cell_decides_no_scale(seed, stray):
    whole = counts(seed)
    beta = whole / (whole + 200)
    cases = {("mrna", "counts"): whole, ("mrna", "linear"): whole * 0.37, ("mrna", "log"): np.log2(whole + 1)}
    cases |= {("mrna", "zscore"): (whole - whole.mean()) / whole.std(), ("methylation", "beta"): beta}
    cases |= {("methylation", "mvalue"): np.log2(beta / (1 - beta)), ("protein", "linear"): whole.copy()}
    cases |= {("cnv", "log"): beta - 0.5, ("cnv", "other"): (4 * beta - 2).round(), ("cnv", "linear"): 4 * beta}
    for (name, scale), values in cases.items():
        values.iloc[seed % 40, seed] = np.float32(stray)
        assert settle_scale(name, values) == scale


def test_small_values_that_spread_as_linear_ones_are_asked_about():
    rng = np.random.default_rng(0)
    small = pd.DataFrame(np.exp(rng.uniform(-2, 2, 100) + rng.normal(0, 0.5, (40, 100))))
    with pytest.raises(InputError, match="mrna: linear"):
        settle_scale("mrna", small)
    assert settle_scale("mrna", small, "linear") == "linear"
    assert settle_scale("mrna", np.log2(30 * small + 1)) == "log"
    assert settle_scale("mirna", small + 3) == "log"


@pytest.mark.parametrize("form", FORMS)
def test_depth_is_corrected_and_checked_for_counts_in_any_form(form):
    cohort = as_cohort(FORMS[form](counts()))
    assert rand(Subtyper(method="pca").fit_predict(cohort), GROUP) == 1
    assert np.corrcoef(nuisance_factors(cohort)["depth (mrna)"], DEEP)[0, 1] > 0.9
    by_depth = differential_expression(cohort.layers["mrna"], pd.Series(DEEP), cohort.scales["mrna"])
    assert len(by_depth.markers()) <= 2


def test_normalised_values_in_which_many_genes_rise_together_are_left_alone():
    values = np.random.default_rng(0).normal(8, 0.3, (40, 100)) + np.outer(GROUP, np.arange(100) < 35)
    assert np.array_equal(comparable_values(values, "log"), values)


def test_xenas_logged_counts_give_the_subtypes_of_the_whole_ones(shared):
    whole, xena = (read_cohort(shared.parent / "cases/scales/depth" / name) for name in ("whole", "xena"))
    assert rand(Subtyper().fit_predict(whole), Subtyper().fit_predict(xena)) == 1
