from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score as rand

from omics import Cohort
from omics.core.storage import load_model, save_state
from omics.subtyping import Subtyper, associations, measure_stability, nuisance_factors
from omics.subtyping.kmeans import plain_split
from omics.subtyping.stability import gap_test

ROWS = np.arange(100)


def test_planted_subtypes_are_stable_clusters(cohort, fitted):
    stability = measure_stability(fitted, cohort, resamples=3)
    assert stability.stable
    assert stability.p_continuum < 0.05
    assert stability.agreements.min() == stability.jaccard.min() == 1
    same = fitted.labels_.to_numpy()[:, None] == fitted.labels_.to_numpy()
    assert np.nanmax(np.abs(stability.consensus.to_numpy() - same)) == 0


GRADIENTS = {
    "flat": lambda rng, n: rng.random((n, 1)),
    "flat square": lambda rng, n: rng.random((n, 2)),
    "flat cube": lambda rng, n: rng.random((n, 12)),
    "skewed": lambda rng, n: rng.exponential(size=(n, 2)) * [3, 1],
    "heavy tails": lambda rng, n: rng.standard_t(3, (n, 3)),
}


def gap(points, k, rng):
    return gap_test(points, plain_split(points, k).centres, rng)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("shape", GRADIENTS)
def test_the_gap_test_holds_its_level_on_any_gradient(shape, k):
    rng = np.random.default_rng(0)
    assert sum(gap(GRADIENTS[shape](rng, 150), k, rng) < 0.05 for _ in range(40)) <= 2


@pytest.mark.parametrize("sizes", [(60, 60), (130, 35), (50, 50, 50)])
def test_the_gap_test_finds_clusters(sizes):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(sum(sizes), 6)) + 4 * np.eye(6)[np.repeat(range(len(sizes)), sizes)]
    assert gap(points, len(sizes), rng) < 0.05


def test_purity_is_set_aside_for_new_patients_too_and_alone_gives_no_subtypes(cohort, noise, shifted):
    purity = np.random.default_rng(0).random(100)
    clinical = cohort.clinical.assign(Purity_ABSOLUTE=np.where(ROWS < 70, purity, np.nan))
    mixed = replace(shifted(cohort, purity, 6), clinical=clinical)
    model = Subtyper().fit(mixed.subset(cohort.patients[:70]))
    assert model.set_aside_ == ["purity"]
    assert rand(model.predict(mixed.subset(cohort.patients[70:])), clinical["true_subtype"][70:]) == 1
    assert Subtyper().fit(replace(shifted(noise, purity, 2), clinical=clinical)).n_subtypes_ == 1


def test_a_weak_link_with_a_nuisance_leaves_the_subtypes_whole(cohort):
    truth = cohort.clinical["true_subtype"]
    linked = cohort.clinical.assign(purity=0.1 * truth + np.random.default_rng(0).normal(0.4, 0.15, 100))
    assert rand(Subtyper().fit_predict(replace(cohort, clinical=linked)), truth) == 1


def test_a_gradient_is_stable_but_shows_no_gap(noise, shifted):
    cohort = shifted(noise, ROWS / 100, 3)
    stability = measure_stability(Subtyper().fit(cohort), cohort, resamples=3)
    assert stability.stable
    assert stability.p_continuum > 0.05


@pytest.mark.parametrize("settings", [{}, {"n_subtypes": 2}, {"preset": "paper", "method": "pca"}])
@pytest.mark.parametrize("outliers", [0, 5])
def test_noise_has_no_stable_subtypes(noise, shifted, settings, outliers):
    cohort = shifted(noise, outliers > ROWS, 6)
    model = Subtyper(**settings).fit(cohort)
    assert model.n_subtypes_ == (2 if settings else 1)
    assert not measure_stability(model, cohort, resamples=2).stable


@pytest.mark.parametrize("k", [None, 2])
def test_outliers_get_no_subtype_of_their_own(cohort, shifted, k):
    model = Subtyper(k).fit(shifted(cohort, ROWS < 6, 8))
    assert rand(model.labels_[6:], cohort.clinical["true_subtype"][6:]) == 1
    assert model.labels_.value_counts().min() > 40
    assert set(model.outliers_) <= set(cohort.patients[:6])


def test_subtypes_do_not_follow_a_missing_layer(cohort, shifted):
    lacks = ROWS < 40
    other_platform = shifted(cohort, lacks, 2)
    layers = other_platform.layers | {"methylation": cohort.layers["methylation"][~lacks]}
    model = Subtyper().fit(replace(cohort, layers=layers))
    assert rand(model.labels_, cohort.clinical["true_subtype"]) > 0.9
    assert model.set_aside_ == ["missing methylation"]


def test_subtypes_do_not_follow_sex(cohort, shifted):
    model = Subtyper().fit(shifted(cohort, cohort.clinical["sex"] == "male", 2))
    assert rand(model.labels_, cohort.clinical["true_subtype"]) > 0.9


def test_a_batch_is_set_aside_or_kept_or_removed(cohort, shifted, tmp_path):
    cohort = replace(shifted(cohort, ROWS % 2, 3), clinical=cohort.clinical.assign(Batch=ROWS % 2))
    assert rand(Subtyper(2).fit_predict(cohort), cohort.clinical["true_subtype"]) > 0.9
    found = associations(Subtyper(2, keep_nuisance=True).fit_predict(cohort), nuisance_factors(cohort)).set_index(
        "factor"
    )
    assert found["strong"].to_dict() == {"batch": True, "sex": False}
    model = Subtyper(2, batch="batch").fit(cohort)
    assert rand(model.labels_, cohort.clinical["true_subtype"]) > 0.9
    save_state(tmp_path, "subtyper", model.to_state())
    alone = Subtyper.from_state(load_model(tmp_path, "subtyper", dict)).transform(cohort.subset(cohort.patients[:1]))
    pd.testing.assert_frame_equal(alone, model.latent_[:1], atol=1e-5)


def test_plate_and_site_come_from_barcodes(cohort):
    patients = pd.Index(["TCGA-2J-AAB1", "TCGA-IB-7651"], name="patient")
    aliquots = ["TCGA-2J-AAB1-01A-11R-A41B-07", "TCGA.IB.7651.01A.11R.2156.07"]
    samples = pd.DataFrame({"patient": patients, "layer": "mrna", "sample": aliquots})
    layers = {"mrna": cohort.layers["mrna"][:2].set_axis(patients)}
    factors = nuisance_factors(Cohort(pd.DataFrame(index=patients), layers, {"mrna": "log"}, samples=samples))
    assert factors.to_dict("list") == {"plate (mrna)": ["A41B", "2156"], "site": ["2J", "IB"]}


def test_associations_agree_with_the_classical_tests():
    rng = np.random.default_rng(0)
    groups = pd.Series(rng.integers(3, size=600))
    factors = pd.DataFrame({"kind": (groups + rng.integers(3, size=600)) // 2, "level": rng.normal(0.1 * groups)})
    factors["unrelated"] = rng.choice(list("abcd"), 600)
    found = associations(groups, factors).set_index("factor")
    cramer = stats.contingency.association(pd.crosstab(groups, factors["kind"]))
    assert found.loc["kind", "effect"] == pytest.approx(cramer, abs=0.01)
    kruskal = stats.kruskal(*(part for _, part in factors["level"].groupby(groups)))
    pearson = stats.chi2_contingency(pd.crosstab(groups, factors["unrelated"]))
    assert list(found["p_value"][1:]) == pytest.approx([kruskal.pvalue, pearson.pvalue], abs=0.03)
