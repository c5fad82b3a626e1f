import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score as rand

from omics import InputError
from omics.core.storage import load_model, save_state
from omics.preprocessing.layer import ScaleMismatchError
from omics.simulation import simulate_cohort
from omics.subtyping import Subtyper, paper_network
from omics.subtyping.autoencoder import Encoders


@pytest.fixture(scope="module")
def paper(cohort):
    return Subtyper(preset="paper").fit(cohort)


@pytest.fixture(params=["fitted", "paper"])
def model(request):
    return request.getfixturevalue(request.param)


def test_planted_subtypes_are_found_with_the_worst_first(cohort, model):
    assert model.labels_.index.equals(cohort.patients)
    assert (model.labels_ == cohort.clinical["true_subtype"]).mean() >= 0.98
    assert model.confidence_.between(0, 1).all()
    assert model.confidence_.mean() > 0.9
    pd.testing.assert_series_equal(model.predict(cohort), model.labels_)
    pd.testing.assert_frame_equal(model.transform(cohort), model.latent_, atol=1e-5)


@pytest.mark.parametrize("k", [3, 5])
def test_the_number_of_subtypes_is_found(k):
    cohort = simulate_cohort(130, subtypes=k, seed=k)
    model = Subtyper().fit(cohort)
    assert model.n_subtypes_ == k
    assert rand(model.labels_, cohort.clinical["true_subtype"]) > 0.95


def test_outcomes_only_number_the_subtypes(cohort, fitted):
    reversed_times = {"OS": cohort.outcome("OS").assign(time=lambda o: 1e6 / o["time"], event=True)}
    assert (Subtyper().fit_predict(replace(cohort, endpoints=reversed_times)) == 3 - fitted.labels_).all()
    uneven = replace(cohort, endpoints={}).subset(cohort.clinical.sort_values("true_subtype").index[20:])
    assert Subtyper().fit_predict(uneven).value_counts().to_dict() == {1: 50, 2: 30}


def test_the_order_of_patients_and_layers_changes_nothing(cohort, fitted):
    shuffled = cohort.subset(cohort.patients[::-1])
    other = clone(fitted).fit(replace(shuffled, layers=dict(reversed(shuffled.layers.items()))))
    pd.testing.assert_frame_equal(other.latent_.iloc[::-1], fitted.latent_, check_exact=True)


def test_a_wide_layer_does_not_drown_the_others(shifted):
    cohort = simulate_cohort(80, features={"mrna": 100, "mirna": 100, "methylation": 4000}, separation=0)
    cohort = replace(cohort, scales=dict.fromkeys(cohort.layers, "log"))
    narrow, wide = np.arange(80) % 2, np.arange(80) // 40
    cohort = shifted(shifted(cohort, narrow, 1.0), wide, 0.1, ["methylation"])
    assert rand(Subtyper(2).fit_predict(cohort), narrow) == 1
    assert rand(Subtyper(2, layers=["methylation"]).fit_predict(cohort), wide) == 1


def test_new_patients_get_the_same_result_alone_as_in_a_batch(cohort, model):
    new = replace(cohort, layers=cohort.layers | {"mrna": cohort.layers["mrna"].iloc[2:]})
    together = model.assign(new).join(model.transform(new))
    for patient in cohort.patients[:4]:
        alone = new.subset([patient])
        pd.testing.assert_frame_equal(model.assign(alone).join(model.transform(alone)), together.loc[[patient]])


def test_unseen_patients_are_assigned(cohort):
    model = Subtyper(2).fit(cohort.subset(cohort.patients[:60]))
    unseen = cohort.subset(cohort.patients[60:])
    assert rand(model.predict(replace(unseen, endpoints={})), unseen.clinical["true_subtype"]) == 1


def test_missing_layers_and_features_are_coped_with(cohort, model):
    mrna = cohort.layers["mrna"]
    for layer in (mrna, mrna.iloc[:, ::-1].iloc[:, :140]):
        assert (model.predict(replace(cohort, layers={"mrna": layer})) == model.labels_).mean() > 0.9
    blank = replace(cohort, layers=cohort.layers | {"mrna": mrna.mask(np.arange(100)[:, None] + 0 * mrna.values < 5)})
    absent = replace(cohort, layers=cohort.layers | {"mrna": mrna.iloc[5:]})
    pd.testing.assert_frame_equal(model.assign(blank), model.assign(absent))


def test_confidence_is_lower_on_an_uninformative_layer(cohort, noise):
    mixed = replace(cohort, layers=cohort.layers | {"mirna": noise.layers["mirna"]})
    model = Subtyper().fit(mixed)
    assert model.confidence_.mean() > 0.98
    assert model.assign(replace(mixed, layers={"mirna": mixed.layers["mirna"]}))["confidence"].mean() < 0.7


def test_other_features_or_scales_are_refused_or_adapted_to(cohort, model):
    with pytest.raises(InputError, match="most of the model's features"):
        model.predict(replace(cohort, layers={"mrna": cohort.layers["mrna"].add_prefix("x")}))
    rescaled = replace(cohort, layers=cohort.layers | {"mrna": 3 * cohort.layers["mrna"] + 50})
    with pytest.raises(ScaleMismatchError, match="mrna"):
        model.predict(rescaled)
    pd.testing.assert_series_equal(model.adapted(rescaled).predict(rescaled), model.labels_)


def test_a_saved_model_assigns_the_same_and_names_no_patient(cohort, model, tmp_path):
    save_state(tmp_path, "subtyper", model.to_state())
    loaded = Subtyper.from_state(load_model(tmp_path, "subtyper", dict))
    pd.testing.assert_frame_equal(loaded.assign(cohort), model.assign(cohort))
    pd.testing.assert_frame_equal(loaded.program_scores(cohort), model.program_scores_, atol=1e-4)
    assert "SIM-" not in json.dumps(model.to_state(), default=lambda array: array.ravel()[:5].tolist())


def test_fitting_and_assigning_do_not_load_tensorflow(fitted, tmp_path):
    save_state(tmp_path, "subtyper", fitted.to_state())
    code = """
import sys
from omics.simulation import simulate_cohort
from omics.core.storage import load_model
from omics.subtyping import Subtyper
cohort = simulate_cohort(100, features={"mrna": 200})
assert len(Subtyper.from_state(load_model(sys.argv[1], "subtyper", dict)).predict(cohort)) == 100
assert Subtyper().fit(cohort).n_subtypes_ == 2
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_the_paper_preset_filters_as_the_paper_does(cohort):
    mirna = cohort.layers["mirna"].copy()
    mirna.iloc[:21, 0] = mirna.iloc[:20, 1] = 0
    model = Subtyper(preset="paper", method="pca").fit(replace(cohort, layers=cohort.layers | {"mirna": mirna}))
    assert model.features_.features["mirna"].equals(mirna.columns[1:])
    assert set(model.features_.features["methylation"]) == set(cohort.layers["methylation"].std().nlargest(10).index)


def test_the_paper_preset_keeps_genes_that_differ_from_normal_tissue(cohort):
    normals = cohort.layers["mrna"].copy()
    normals.iloc[:, :30] -= 3
    model = Subtyper(preset="paper", method="pca").fit(replace(cohort, normals={"mrna": normals}))
    assert set(model.features_.features["mrna"]) == set(normals.columns[:30])


def test_the_paper_network_trains(paper):
    assert [kernel.shape[1:] for kernel in paper.encoders_.kernels] == [(290, 500), (500, 100)]
    assert paper.latent_.std().mean() > 0.05


def test_a_collapsed_code_gives_no_subtypes(cohort, monkeypatch):
    def collapsed(values, rng):
        return Encoders([rng.normal(0, 1e-6, (1, values.shape[1], 100))], [np.zeros((1, 1, 100))], [True])

    monkeypatch.setattr(paper_network, "train_paper_network", collapsed)
    with pytest.raises(InputError, match="collapsed"):
        Subtyper(preset="paper").fit(cohort)


def test_another_engine_can_do_the_kmeans(cohort):
    def halves(points, k, seed):
        return (points[:, 0] > np.quantile(points[:, 0], 0.2)).astype(int)

    model = Subtyper(preset="paper", method="pca", kmeans=halves).fit(cohort)
    assert model.to_state()["settings"]["kmeans"] is None
    assert sorted(abs(model.consensus_.centres[:, 0]).round(3)) != sorted(
        abs(Subtyper(preset="paper", method="pca").fit(cohort).consensus_.centres[:, 0]).round(3)
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_subtypes": 1}, "from 2 to 20"),
        ({"n_subtypes": 2.5}, "whole number"),
        ({"preset": "Paper"}, "'default' or 'paper'"),
        ({"layers": ["protein"]}, "no layer 'protein'"),
        ({"endpoint": "PFI"}, "no endpoint 'PFI'"),
        ({"programs": [0]}, "no program 0"),
        ({"programs": [1], "guided": True}, "neither `guided`"),
        ({"batch": "plate"}, "no two batches"),
        ({"batch": "sex", "preset": "paper"}, "no batch correction"),
    ],
)
def test_bad_settings_are_named(cohort, settings, message):
    with pytest.raises(InputError, match=message):
        Subtyper(**settings).fit(cohort)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_unusable_cohorts_are_refused(cohort, preset):
    constant = replace(cohort, layers={"mrna": 0 * cohort.layers["mrna"] + 1})
    for unusable in (replace(cohort, layers={}), cohort.subset(cohort.patients[:9]), constant):
        with pytest.raises(InputError, match="needs an omics layer"):
            Subtyper(preset=preset).fit(unusable)
    with pytest.raises(InputError, match="12 patients"):
        Subtyper(5, preset=preset).fit(cohort.subset(cohort.patients[:12]))
    with pytest.raises(NotFittedError):
        Subtyper(preset=preset).predict(cohort)
