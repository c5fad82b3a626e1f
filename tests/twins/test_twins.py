import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from benchmarks.clinical_tables import load
from omics import InputError
from omics.core.resampling import assign_folds
from omics.plots.twins import plot_network
from omics.stats.binary import auc
from omics.synthesis import SequentialTrees
from omics.synthesis.gower import distances
from omics.twins import TwinClassifier, study_twins
from omics.twins.network import build_network, sigmoid_threshold
from omics.twins.voting import Population, design_votes, select_twins

ONES = np.ones(2, np.float32)


@pytest.fixture(scope="module")
def model(patients):
    return TwinClassifier(n_twins=6000).fit(patients.head(600).drop(columns="died"), patients["died"].head(600))


def blobs(count, size, seed=0):
    centres = np.stack(np.divmod(np.arange(count), 3), axis=1) / 3
    return (np.repeat(centres, size, axis=0) + np.random.default_rng(seed).normal(0, 0.01, (count * size, 2))).astype(
        "f4"
    )


def test_network_finds_planted_communities_with_their_centres():
    points = blobs(9, 12)
    network = build_network(points, ONES)
    assert sorted(members.tolist() for members in network.members) == np.arange(108).reshape(9, 12).tolist()
    for members, centre, radius in zip(network.members, network.centres, network.radii, strict=True):
        block = distances(points[members], points[members])
        assert centre == members[block.sum(axis=1).argmin()]
        assert radius == block[block.sum(axis=1).argmin()].max()


def test_a_network_of_many_communities_is_drawn():
    points = np.repeat(np.random.default_rng(0).random((600, 2), np.float32), 10, axis=0)
    network = build_network(points, ONES)
    assert len(network) == 600
    ax = plot_network(network, Population(points, np.arange(6000) % 2), ONES, highlight=599)
    dots, ringed = (collection.get_offsets() for collection in ax.collections[-2:])
    assert (len(dots), len(ringed)) == (500, 10)
    assert np.isfinite(dots).all()
    plt.close(ax.figure)


def test_threshold_is_the_middle_of_symmetric_distances():
    points = np.random.default_rng(0).random((300, 60), np.float32)
    assert sigmoid_threshold(points, np.ones(60)) == pytest.approx(1 / 3, abs=0.005)


def test_identical_patients_share_a_community():
    network = build_network(np.repeat(blobs(3, 1), [50, 10, 2], axis=0), ONES)
    assert len(set(network.community[:50])) == len(set(network.community[50:60])) == 1
    assert build_network(np.zeros((40, 2), "f4"), ONES).community.tolist() == [0] * 40


def test_designs_equal_their_definitions():
    rng = np.random.default_rng(0)
    real, synthetic = (Population(blobs(4, size, size), rng.integers(2, size=4 * size)) for size in (12, 80))
    network = build_network(real.points, ONES)
    votes, chosen = design_votes(network, real, synthetic, ONES), set()
    to_twins = distances(real.points, synthetic.points)
    for patient, community in enumerate(network.community):
        others = real.y[np.setdiff1d(network.members[community], patient)]
        twins = np.flatnonzero(to_twins[network.centres[community]] <= network.radii[community])
        closest = synthetic.y[twins[to_twins[patient, twins].argsort()[: len(others)]]]
        voters = [others, synthetic.y[twins], [*others, *synthetic.y[twins]], closest, [*others, *closest]]
        assert votes.loc[patient, list("ABCDE")].tolist() == pytest.approx([np.mean(group) for group in voters])
        chosen |= set(twins)
    assert select_twins(network, real.points, synthetic.points, ONES).tolist() == sorted(chosen)
    alone = Population(real.points, (network.community == 0).astype(int))
    assert (design_votes(network, alone, synthetic, ONES).query("community == 0")["F"] == 0).all()


def test_weights_find_the_columns_that_matter(model, patients):
    weights = pd.Series(model.metric_.weights[:-1], model.feature_names_in_)
    assert set(weights.nlargest(2).index) == {"stage", "age"}
    assert auc(patients["died"].tail(300), model.predict_proba(patients.tail(300))[:, 1]) > 0.75


def test_the_prediction_is_the_vote_of_the_listed_twins(model, patients):
    explanation = model.explain(patients.tail(1))
    twins = explanation.twins
    assert explanation.probability == model.predict_proba(patients.tail(1))[0, 1]
    vote, average = np.average(twins["outcome"], weights=twins["weight"]), patients["died"].head(600).mean()
    assert explanation.probability == pytest.approx(model.trust_ * vote + (1 - model.trust_) * average, abs=0.005)
    assert twins["distance"].is_monotonic_increasing
    assert twins["stage"].iloc[0] == patients["stage"].iloc[-1]
    assert len(explanation.members) >= 10


def test_a_prediction_depends_on_that_row_alone(model, patients):
    rows = patients.tail(40)
    changed = rows.assign(stage=rows["stage"].str.lower(), died=0).iloc[::-2, ::-1]
    assert np.array_equal(model.predict_proba(changed), model.predict_proba(rows)[::-2])


def test_unseen_categories_and_empty_rows_get_middling_risks(model, patients):
    row = patients.tail(1).assign(age=65)
    low, high, unseen = (model.predict_proba(row.assign(stage=stage))[0, 1] for stage in ("I", "IV", "X"))
    assert low < unseen < high
    assert low < model.predict_proba(row.map(lambda _: np.nan))[0, 1] < high


def test_identical_patients_get_the_average():
    table = pd.DataFrame({"age": [60] * 40, "sex": "f"})
    model = TwinClassifier().fit(table, ["alive"] * 30 + ["dead"] * 10)
    assert model.predict_proba(table)[:, 1] == pytest.approx(0.25, abs=0.03)
    assert set(model.predict(table)) == {"alive"}


def test_without_a_large_community_all_twins_vote():
    model = TwinClassifier().fit(np.array([[0, 1, 2, 3, 7, 8, 9, 10.0]]).T, [0, 0, 0, 0, 1, 1, 1, 1])
    assert len(model.network_) == 0
    assert model.predict([[1], [9]]).tolist() == [0, 1]
    assert model.communities([[1]]).tolist() == [-1]


def test_other_generators_and_designs_in_cross_validation(patients):
    model = TwinClassifier(SequentialTrees(), n_twins=2000, design="E", learn_metric=False)
    assert cross_val_score(model, patients[["stage", "age"]], patients["died"], cv=2, scoring="roc_auc").mean() > 0.7


def test_bad_input_is_explained(model, patients):
    with pytest.raises(InputError, match="two classes"):
        clone(model).fit(patients, np.zeros(900))
    with pytest.raises(InputError, match="lacks 1 of the predictors: age"):
        model.predict(patients.drop(columns="age"))
    with pytest.raises(InputError, match="'age' holds 'old'"):
        model.predict(patients.assign(age="old"))


@pytest.mark.parametrize("name", ["rotterdam", "seer", "tcga_cdr"])
def test_twins_beat_neighbours_and_match_logistic_regression(shared, name):
    task = load(name)
    held = assign_folds(task.y, folds=3, seed=2)[0] == 0
    study = study_twins(task.subset(~held), task.subset(held), TwinClassifier(), sizes=[])
    scores = study.metrics.set_index("model")["auc"]
    assert scores["twins"] > max(scores["real_neighbours"], scores["logistic"] - 0.01)
    assert scores["shuffled_labels"] == pytest.approx(0.5, abs=0.08)


def test_a_pickled_model_takes_a_matrix_for_a_table(model, patients):
    rows = patients.tail(20).drop(columns="died")
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(rows.to_numpy()), model.predict_proba(rows))


def test_few_patients_without_signal_get_no_extreme_risks(model):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(420, 20)), np.tile([0, 1], 60)
    raw, drawn = (TwinClassifier(n_twins=2000, calibrate=one).fit(noise[:120], y) for one in (False, True))
    assert drawn.predict_proba(noise[120:])[:, 1].std() < 0.1 < raw.predict_proba(noise[120:])[:, 1].std()
    assert model.trust_ > 0.8


def test_bands_are_ordered_and_shown_as_written(patients):
    decade = patients["age"].fillna(65).clip(40, 89) // 10 * 10
    table = patients[["stage"]].assign(age=[f"{start:.0f}-{start + 9:.0f}" for start in decade])
    model = TwinClassifier(n_twins=2000, learn_metric=False, calibrate=False).fit(table, patients["died"])
    points = model.points(pd.DataFrame({"stage": "I", "age": ["40-49", "50-59", "80-89"]}))
    assert distances(points[:1], points)[0] == pytest.approx([0, 0.125, 0.5])
    assert set(model.explain(table).twins["age"].dropna()) <= set(table["age"])
