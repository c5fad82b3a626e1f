"""Holds differential expression to R's DESeq2 and limma.

They are taken from the usual R if it has them, and otherwise from Debian's: r-bioc-deseq2, r-bioc-limma, python3-rpy2.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pydeseq2.default_inference import DefaultInference

from omics import read_cohort
from omics.errors import PrognomicsError
from omics.expression import counts as builtin, differential_expression
from omics.expression.two_groups import moderated_t_test
from wrappers.r import RSession
from wrappers.r.expression import deseq2


@pytest.fixture(scope="module")
def bioconductor(needs):
    for candidate in (RSession(), RSession("/usr/lib/R", python="/usr/bin/python3")):
        with candidate as session:
            try:
                found = session.version("DESeq2") and session.version("limma")
            except PrognomicsError:
                continue
            if found:
                yield session
                return
    needs(False, "DESeq2")


def assert_agreement(counts, groups, session, tolerance=0.02):
    ours, theirs = (
        differential_expression(counts, groups, "counts", count_test=test).table.set_index(
            ["feature", "group", "reference"]
        )
        for test in (None, partial(deseq2, session=session))
    )
    theirs = theirs.loc[ours.index]
    assert (ours["effect"] - theirs["effect"]).abs().quantile(0.99) < 0.01
    assert ((ours["statistic"] - theirs["statistic"]).abs() / theirs["statistic"].abs().clip(1)).quantile(
        0.99
    ) < tolerance
    assert (ours["p_value"].isna() == theirs["p_value"].isna()).mean() > 0.995
    calls = ours["adjusted_p"] <= 0.05, theirs["adjusted_p"] <= 0.05
    assert (calls[0] & calls[1]).sum() / (calls[0] | calls[1]).sum() > 1 - max(tolerance, 0.03)
    return ours


# With 10 outliers in each of two samples, R gives up its parametric dispersion trend for a local one, which PyDESeq2
# does not have.
@pytest.mark.parametrize(
    ("sizes", "outliers", "tolerance"), [([24, 4], 2, 0.02), ([12, 10, 8], 2, 0.02), ([20, 15], 10, 0.1)]
)
def test_simulated_counts_with_outliers_and_silent_genes(bioconductor, simulate_counts, sizes, outliers, tolerance):
    counts, groups, _ = simulate_counts(sizes, genes=500)
    counts.iloc[2, 100 : 100 + outliers] *= 200
    counts.iloc[-1, 110 : 110 + outliers] *= 200
    counts.loc[groups == 2, "GENE200":"GENE209"] = 0
    assert_agreement(counts, groups, bioconductor, tolerance)


def test_real_raw_counts(bioconductor, shared):
    cohort = read_cohort(shared / "cohorts" / "tcga_acc")
    died = cohort.outcome("OS")["event"]
    assert (assert_agreement(cohort.layers["mirna"], died, bioconductor)["adjusted_p"] <= 0.05).sum() > 10


def test_real_tumours_against_normals(bioconductor, shared):
    path = shared / "cohorts" / "paad_extras" / "mrna_normalised_counts_25_samples.tsv.gz"
    counts = pd.read_csv(path, sep="\t", index_col=0).iloc[::24].T
    is_normal = pd.Series(counts.index.str[13] == "1", counts.index)
    assert (assert_agreement(counts, is_normal, bioconductor)["adjusted_p"] <= 0.05).sum() > 10


def test_the_compiled_fits_give_what_pydeseq2_gives_unaided(simulate_counts, monkeypatch):
    counts, groups, _ = simulate_counts([10, 8], genes=150)
    arguments = counts.to_numpy(int), groups.to_numpy() - 1, [(0, 1)]
    [ours] = builtin.deseq2(*arguments)
    monkeypatch.setattr(builtin, "GroupInference", partial(DefaultInference, n_cpus=1))
    [theirs] = builtin.deseq2(*arguments)
    assert_allclose(ours[:, 0], theirs[:, 0], atol=0.001)
    # PyDESeq2's own optimiser now and then fails on a gene, and settles for a point of a grid.
    assert np.isclose(ours[:, 1], theirs[:, 1], rtol=0.001).mean() > 0.98


@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_moderated_t(bioconductor, spread):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 300)) * np.exp(rng.normal(0, spread, 300))
    values[0, :20] = np.nan
    code = """function(values, first) {
      fit <- limma::lmFit(t(values), cbind(1, first))
      # Later releases estimate the prior in another way where values are missing, unless they are asked not to.
      fit <- if ("legacy" %in% names(formals(limma::eBayes))) limma::eBayes(fit, legacy = TRUE) else limma::eBayes(fit)
      rbind(fit$t[, 2], fit$p.value[, 2])
    }"""
    expected = bioconductor.call(code, values, np.arange(12) < 8)
    assert_allclose(moderated_t_test(values[:8], values[8:]), expected, rtol=1e-6)
