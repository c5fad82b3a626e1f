from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as rand

from omics import InputError
from omics.preprocessing import ScaleMismatchError, pool_cohorts
from omics.simulation import simulate_cohort
from omics.subtyping import Subtyper, out_of_fold
from omics.subtyping.outcomes import compare_methods, contrasts, survival_test


def test_guidance_finds_the_weaker_axis_that_matters_for_survival(cohort, shifted):
    irrelevant, truth = np.arange(100) % 2, cohort.clinical["true_subtype"]
    time = np.random.default_rng(0).exponential(np.where(truth == 1, 100, 800))
    outcome = pd.DataFrame({"time": time, "event": True}, cohort.patients)
    cohort = replace(shifted(cohort, irrelevant, 1.5), endpoints={"OS": outcome})
    assert rand(Subtyper(2).fit_predict(cohort), irrelevant) > 0.9
    guided = Subtyper(guided=True, n_members=4).fit(cohort)
    assert (guided.labels_ == truth).mean() > 0.9
    held_out = out_of_fold(guided, cohort, permutations=39)
    assert (held_out.labels == truth).mean() > 0.85
    assert held_out.tests["OS"].p_value == 1 / 40


def test_guided_noise_separates_in_its_own_patients_but_not_out_of_fold(noise):
    own, held_out = [], []
    for seed in range(4):
        outcome = noise.outcome("OS").sample(frac=1, random_state=seed).set_axis(noise.patients)
        cohort = replace(noise, endpoints={"OS": outcome})
        guided = Subtyper(guided=True, method="pca").fit(cohort)
        own.append(survival_test(cohort, "OS", guided.labels_).p_value)
        held_out.append(out_of_fold(guided, cohort, permutations=19).tests["OS"].p_value)
    assert min(own) < 0.05 < min(held_out)


def test_guidance_across_cohorts_is_judged_in_the_cohort_left_out():
    whole = simulate_cohort(180, features={"mrna": 500}, hazard_ratio=5)
    parts = [replace(whole.subset(whole.patients[n::3]), name=name) for n, name in enumerate("abc")]
    parts[1] = replace(parts[1], layers={"mrna": 2 ** parts[1].layers["mrna"]}, scales={"mrna": "linear"})
    held_out = out_of_fold(Subtyper(guided=True).fit(parts), parts, permutations=19)
    assert held_out.by_cohort
    assert held_out.tests["OS"].p_value == 0.05
    assert contrasts(pool_cohorts(parts), held_out.labels).query("endpoint == 'OS'")["lower"].min() > 1

    model, new = Subtyper(guided=True).fit(parts[:2]), {"mrna": parts[2].layers["mrna"].iloc[:, :220]}
    with pytest.raises(ScaleMismatchError):
        model.predict(parts[2])
    assert (model.adapted(new).predict(new) == parts[2].clinical["true_subtype"]).mean() > 0.9


def test_guidance_needs_events(cohort, fitted):
    with pytest.raises(InputError, match="needs 5 events"):
        Subtyper(guided=True).fit(replace(cohort, endpoints={"OS": cohort.outcome("OS").assign(event=False)}))
    with pytest.raises(InputError, match="Only guided"):
        out_of_fold(fitted, cohort)


def test_significant_splits_are_counted_for_each_method(cohort, noise):
    cohort = replace(cohort, layers={"mrna": cohort.layers["mrna"], "mirna": noise.layers["mirna"]})
    table = compare_methods(Subtyper(n_members=2).fit(cohort), cohort, fits=2)
    counts = table[table["endpoint"] == "OS"].set_index("method")
    assert counts["significant"].drop("mirna alone").to_dict() == {"autoencoder": 2, "PCA": 2, "mrna alone": 2}
    assert counts["mean_p"].idxmax() == "mirna alone"
    assert (counts["fits"] == 2).all()
    assert counts.loc["mirna alone", "agreement"] < 0.1 < 0.9 < counts.loc["PCA", "agreement"]
