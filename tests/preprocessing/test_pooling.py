from dataclasses import replace

import numpy as np
import pytest

from omics import InputError
from omics.preprocessing import match_cohorts, pool_cohorts
from omics.preprocessing.pooling import source_cohorts
from omics.simulation import simulate_cohort

FIRST = simulate_cohort(30, features={"mrna": 60, "methylation": 20}, seed=0)
SECOND = simulate_cohort(20, features={"mrna": 60}, seed=1)


def with_mrna(cohort, values, scale="log"):
    return replace(cohort, layers={"mrna": values}, scales={"mrna": scale})


def test_features_are_matched_by_gene_and_clashing_patients_renamed():
    other = with_mrna(SECOND, SECOND.layers["mrna"].iloc[:, :9:-1].rename(columns=lambda gene: f"{gene.lower()}|?"))
    first, second = match_cohorts([FIRST, other])
    assert first.layers["mrna"].columns.equals(second.layers["mrna"].columns)
    assert np.array_equal(second.layers["mrna"], SECOND.layers["mrna"].iloc[:, 10:])
    assert first.patients.intersection(second.patients).empty
    assert second.outcome("OS").index.equals(second.patients)


def test_a_platforms_scale_and_offsets_do_not_reach_the_pool():
    offsets = np.random.default_rng(0).uniform(4, 8, 60).astype(np.float32)
    linear = with_mrna(SECOND, 2 ** (SECOND.layers["mrna"] + offsets) - 1, "linear")
    pooled = pool_cohorts([FIRST, linear])
    assert pooled.layers["mrna"].to_numpy() == pytest.approx(pool_cohorts([FIRST, SECOND]).layers["mrna"], abs=1e-3)
    assert source_cohorts(pooled).value_counts().tolist() == [30, 20]
    assert len(pooled.layers["methylation"]) == 30


def test_the_same_patients_twice_or_no_shared_genes_are_refused():
    with pytest.raises(InputError, match="share 12 patients"):
        match_cohorts([FIRST, FIRST.subset(FIRST.patients[:12])])
    with pytest.raises(InputError, match="share 0 mrna features"):
        match_cohorts([FIRST, with_mrna(SECOND, SECOND.layers["mrna"].add_prefix("x"))])


def test_competing_events_survive_pooling():
    outcome = FIRST.outcome("OS")
    competing = replace(FIRST, endpoints={"OS": outcome.assign(competing=~outcome["event"])})
    pooled = pool_cohorts([competing, SECOND]).outcome("OS")
    assert pooled["competing"].dtype == bool
    assert pooled["competing"].tolist() == [*~outcome["event"], *[False] * len(SECOND.outcome("OS"))]
