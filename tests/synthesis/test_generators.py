import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from imblearn.pipeline import make_pipeline
from sklearn.model_selection import GridSearchCV, cross_val_score

from omics import InputError
from omics.classification import make_classifier
from omics.clinical.encoding.encoder import TableEncoder
from omics.stats.binary import auc
from omics.synthesis import (
    CTGAN,
    ConditionalVAE,
    DivideAndConquer,
    MultinomialMixture,
    SequentialTrees,
    load_generator,
    make_generator,
    make_sampler,
)
from omics.synthesis.generator import Networks, Patients
from omics.synthesis.generators.network_codec import NetworkCodec
from omics.synthesis.marginals import draw_donors
from omics.synthesis.quality import membership
from omics.synthesis.schema import Schema
from omics.synthesis.scores import fidelity
from omics.synthesis.sizes import apportion


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("cart", {}),
        ("mpom", {}),
        ("mpom", {"preset": "paper"}),
        ("smote", {}),
        ("cart", {"strategy": "divide"}),
        ("mpom", {"strategy": "conditional"}),
        ("vae", {"epochs": 200}),
        ("vae", {"epochs": 40, "preset": "paper"}),
        ("ctgan", {"epochs": 60}),
        ("copulagan", {"epochs": 30}),
    ],
)
def test_output_keeps_types_ranges_rules_and_signal(lung, method, settings):
    generator = make_generator(method, **settings).fit(lung, "died")
    synthetic = pickle.loads(pickle.dumps(generator)).sample(1500)
    assert synthetic.equals(generator.sample(1500))
    assert len(synthetic) == 1500
    assert synthetic.dtypes.equals(lung.dtypes)
    for name in ("age", "pack_years", "marker", "examined"):
        assert synthetic[name].dropna().between(lung[name].nsmallest(3).max(), lung[name].nlargest(3).min()).all()
    for name in ("smoker", "stage", "site"):
        assert set(synthetic[name].dropna()) <= set(lung[name].dropna())
    assert synthetic["marker"].equals(synthetic["marker"].round(2))
    assert ((synthetic["smoker"] == "no") == (synthetic["pack_years"] == 0)).all()
    assert ((synthetic["stage"] == 4) == (synthetic["spread"] == "distant")).all()
    assert (synthetic["positive"] <= synthetic["examined"]).all()
    assert synthetic.merge(lung).empty
    assert (synthetic["died"] == "dead").mean() == pytest.approx((lung["died"] == "dead").mean(), abs=0.001)
    assert auc(synthetic["died"] == "dead", synthetic["stage"]) > 0.6
    if settings.get("preset") != "paper":
        assert synthetic.isna().mean().to_numpy() == pytest.approx(lung.isna().mean().to_numpy(), abs=0.1)


@pytest.mark.parametrize(("method", "correlation"), [("cart", 0.75), ("mpom", 0.5)])
def test_associations_survive(lung, method, correlation):
    own, floor = (make_generator(name).fit(lung, "died").sample() for name in (method, "independent"))
    assert own["examined"].corr(own["positive"]) > correlation
    assert 1 - fidelity(lung, own).score < (1 - fidelity(lung, floor).score) / 2


@pytest.mark.parametrize("generator", [SequentialTrees(), MultinomialMixture(sweeps=20), CTGAN(epochs=3)])
def test_same_seed_same_rows(lung, generator):
    first, again, other = (generator.set_params(random_state=seed).fit(lung, "died").sample(50) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_class_ratio_and_counts(lung):
    generator = SequentialTrees().fit(lung, "died")
    assert generator.sample(200, class_ratio=1)["died"].value_counts().to_dict() == {"alive": 100, "dead": 100}
    assert generator.sample(505, class_ratio=0.01)["died"].value_counts().to_dict() == {"alive": 500, "dead": 5}
    assert generator.sample({"dead": 7})["died"].tolist() == ["dead"] * 7


def test_dates_nullable_and_empty_columns_without_an_outcome(lung):
    table = lung[["age", "stage"]].assign(
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(lung["examined"] * 9, "D"),
        count=lung["positive"].astype("Int64").mask(lung["treated"]),
        nothing=np.nan,
        unsaid=None,
        same=3.5,
    )
    for method in ("cart", "mpom", "smote"):
        synthetic = make_generator(method).fit(table).sample()
        assert synthetic.dtypes.equals(table.dtypes)
        assert synthetic["seen"].between(table["seen"].min(), table["seen"].max()).all()
        assert synthetic["seen"].equals(synthetic["seen"].dt.normalize())
        assert synthetic[["nothing", "unsaid"]].isna().all(axis=None)
        assert (synthetic["same"] == 3.5).all()


def test_a_repeated_measurement_stays_equal(lung):
    table = lung.assign(again=lung["marker"] * np.pi, marker=lung["marker"] * np.pi)
    synthetic = MultinomialMixture(sweeps=20).fit(table, "died").sample()
    assert synthetic["again"].equals(synthetic["marker"])


def test_coarse_tables_keep_their_distribution(lung):
    table = lung[["smoker", "treated", "died"]]
    assert fidelity(table, SequentialTrees().fit(table, "died").sample()).shapes > 0.99


def test_division_follows_classes_and_cramers_v(lung):
    generator = DivideAndConquer().fit(lung, "died")
    assert sorted(generator.linked_) == ["smoker", "spread"]
    cells = lung.groupby(["died", "smoker", "spread"], observed=True).size()
    assert sorted(size for sizes in generator.subset_sizes_ for size in sizes) == sorted(cells)


def test_small_subsets_are_pooled_and_a_tiny_class_gets_trees(lung, caplog):
    table = pd.concat([lung[lung["died"] == "alive"].head(70), lung[lung["died"] == "dead"].head(8)])
    generator = DivideAndConquer(ConditionalVAE(epochs=2)).fit(table, "died")
    assert min(generator.subset_sizes_[0]) >= ConditionalVAE.min_rows
    assert generator.subset_sizes_[1] == [8]
    assert "too small for a network" in caplog.text
    assert (generator.sample(100, class_ratio=1)["died"] == "dead").sum() == 50


@pytest.mark.parametrize("scaling", ["zscore", "normal", "modes", "normal_modes"])
def test_network_vectors_decode_to_the_patients(lung, scaling):
    schema, rng = Schema.infer(lung), np.random.default_rng(0)
    values = schema.encode(lung)
    codec = NetworkCodec(Patients(values, schema, np.zeros(len(lung), int), Networks()), scaling, rng)
    decoded = schema.conform(codec.decode(codec.vectors.astype(float), rng))
    assert np.isclose(decoded, values, equal_nan=True).mean() > 0.995


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(died="dead"), "1 class"),
        (lambda table: table.assign(died=["dead"] * 2 + ["alive"] * 598), "Class 'dead' of 'died' has 2"),
        (lambda table: table.assign(died=table["died"].mask(table["treated"])), "is missing in"),
        (lambda table: table.assign(note=[f"seen on day {day}" for day in range(600)]), "'note' holds free text"),
        (
            lambda table: table.head(12).assign(died=[0, 1] * 6, note=list("aabbccddeeff"))[["note", "died"]],
            "'note' holds free text",
        ),
        (lambda table: pd.concat([table] * 20).assign(code=(np.arange(12_000) // 2).astype(str)), "6,000 categories"),
        (lambda table: table.assign(marker=np.inf), "'marker' must hold finite"),
        (lambda table: table.head(2), "at least 3 patients"),
    ],
)
def test_bad_tables_are_explained(lung, change, message):
    with pytest.raises(InputError, match=message):
        SequentialTrees().fit(change(lung), "died")


def test_sampler_balances_and_keeps_real_rows_first(lung):
    features, y = lung.drop(columns="died"), (lung["died"] == "dead").astype(int)
    table, labels = make_sampler().fit_resample(features, y)
    assert table.head(600).equals(features)
    assert labels.value_counts().to_dict() == {0: 600, 1: 600}
    matrix, labels = make_sampler("smote").fit_resample(lung[["age", "marker"]].to_numpy(), y.to_numpy())
    assert isinstance(matrix, np.ndarray)
    assert np.bincount(labels).tolist() == [(y == 0).sum()] * 2
    _, labels = make_sampler(preset="paper", keep_real=False).fit_resample(features, y)
    assert np.bincount(labels).tolist() == [300, 300]


def test_sampler_in_a_pipeline_finds_signal_and_invents_none(lung):
    pipeline = make_pipeline(make_sampler(), TableEncoder(), make_classifier("logistic"))
    features, y = lung.drop(columns="died"), (lung["died"] == "dead").to_numpy()
    assert cross_val_score(pipeline, features, y, cv=3, scoring="roc_auc").mean() > 0.7
    shuffled = np.random.default_rng(0).permutation(y)
    assert cross_val_score(pipeline, features, shuffled, cv=3, scoring="roc_auc").mean() < 0.58


@given(st.integers(0, 1000), st.lists(st.integers(1, 99), min_size=1, max_size=6))
def test_apportion_is_exact(total, weights):
    counts = apportion(total, np.array(weights))
    assert counts.sum() == total
    assert (np.abs(counts - total * np.array(weights) / sum(weights)) < 1).all()


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(1, 3))
def test_donors_take_turns_within_their_group(groups, copies):
    groups = np.array(groups)
    wanted = np.tile(groups, copies)
    donors = draw_donors(groups, wanted, np.random.default_rng(0))
    assert (groups[donors] == wanted).all()
    assert (np.bincount(donors) == copies).all()


@pytest.mark.parametrize("method", ["cart", "mpom", "smote", "independent"])
def test_what_under_three_patients_have_is_withheld_unless_copies_are_allowed(lung, method):
    table = lung.assign(
        site=["apex", "apex", *lung["site"][2:]], phone=[5550123, *[np.nan] * 599], note=["rang twice", *[None] * 599]
    )
    private, copied = (
        make_generator(method, allow_copies=one).fit(table, "died").sample(3000) for one in (False, True)
    )
    assert "apex" in set(copied["site"]) - set(private["site"])
    assert private[["phone", "note"]].isna().all(axis=None)


def test_trees_do_not_memorise_unrelated_columns_as_smote_does():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abcd"), (1200, 12)))
    train, strangers = table.head(400), table.tail(800)
    trees, smote = (membership(make_generator(one).fit(train).sample(), train, strangers) for one in ("cart", "smote"))
    assert trees.difference < 0.05 < 0.1 < smote.low


def test_a_generator_takes_a_matrix_with_its_outcomes(lung):
    synthetic = SequentialTrees().fit(lung[["age", "marker"]].to_numpy(), lung["died"]).sample({"dead": 5})
    assert list(synthetic) == [0, 1, "died"]


def test_a_pipeline_with_a_sampler_is_tuned_and_pickled(lung):
    pipeline, features = make_pipeline(make_sampler(), TableEncoder(), make_classifier("logistic")), lung.iloc[:, :4]
    search = GridSearchCV(pipeline, {"syntheticsampler__generator__leaf_size": [7]}, cv=2).fit(features, lung["died"])
    again = pickle.loads(pickle.dumps(search.best_estimator_))
    assert again[0].generator_.leaf_size == 7
    assert np.array_equal(again.predict_proba(features), search.predict_proba(features))


@pytest.mark.parametrize("rows", [0, -1, 10**30, {"dead": -1, "alive": 5}])
def test_impossible_sizes_are_refused(lung, rows):
    with pytest.raises(InputError, match="Cannot generate"):
        SequentialTrees().fit(lung, "died").sample(rows)


@pytest.mark.parametrize("method", ["cart", "mpom", "smote", "ctgan"])
def test_codes_are_never_invented_and_a_saved_generator_draws_the_same(method, tmp_path):
    rng = np.random.default_rng(0)
    codes = [8010, 8041, 8046, 8070, 8083, 8140, 8246, 8250, 8255, 8260, 8480, 8481, 8550, 8560, 8980]
    table = pd.DataFrame({"age": rng.integers(30, 90, 400), "histology": rng.choice(codes, 400), "died": [0, 1] * 200})
    table["band"], table["size"] = (table["age"] // 5 * 5).astype(str) + "+", rng.normal(3, 1, 400).round(2)
    generator = make_generator(method, epochs=2 if method == "ctgan" else None).fit(table, "died")
    generator.save(tmp_path)
    synthetic = generator.sample(300)
    assert set(synthetic["histology"]) <= set(codes)
    assert ((synthetic["age"] // 5 * 5).astype(str) + "+" == synthetic["band"]).all()
    pd.testing.assert_frame_equal(load_generator(tmp_path).sample(300), synthetic)
