import pandas as pd
import pytest

from omics.classification import Recipe, prepare_task
from omics.classification.training import fit_models
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from omics.stats.binary import auc

QUICK = ["--twins", 3000, "--no-learning-curve"]


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


@pytest.fixture
def run(patients, cli, tmp_path):
    def twins(test, *options, train=None):
        (patients.head(600) if train is None else train).to_csv(tmp_path / "train.csv", index=False)
        test.to_csv(tmp_path / "test.csv", index=False)
        files = [tmp_path / "train.csv", "--predict", tmp_path / "test.csv", "--out", tmp_path / "out"]
        return cli("twins", *files, "--outcome", "died", *options)

    return twins


def test_every_row_is_predicted_in_order_whatever_its_outcome(patients, run, tmp_path):
    test, out = patients.tail(300).assign(patient=[f"P{number}" for number in range(300, 0, -1)]), tmp_path / "out"
    result = run(test.assign(died=test["died"].mask(test.index % 9 == 0)), "--twins", 3000, "--size", 200)
    assert result.code == 0, result.err
    labelled = read(out, "predictions")
    assert labelled["patient"].tolist() == test["patient"].tolist()
    assert auc(test["died"], labelled["probability"]) > 0.75
    assert set(read(out, "learning_curve")["patients"]) == {200, 600}
    assert "Did the synthetic patients add anything?" in (out / "report.html").read_text()
    assert run(test.drop(columns="died"), *QUICK, "--patient", "P7").code == 0
    assert read(out, "predictions").equals(labelled)
    assert "Patient P7 " in (out / "report.html").read_text()


def test_the_papers_protocol_is_labelled_and_scores_only_large_communities(patients, run, tmp_path):
    result = run(patients.tail(300), *QUICK, "--preset", "paper")
    assert result.code == 0, result.err
    predictions, metrics = read(tmp_path / "out", "predictions"), read(tmp_path / "out", "metrics")
    assert len(predictions) == 300
    assert predictions["probability"].isna().equals(predictions["community"].isna())
    assert {f"design_{letter}" for letter in "ABCDEF"} <= set(metrics["model"])
    assert "do not estimate the accuracy for a new patient" in (tmp_path / "out" / "report.html").read_text()


def test_bad_input_is_explained(patients, run, tmp_path):
    test = patients.tail(300)
    for result, message in [
        (run(test.drop(columns="stage")), "lacks 1 of the predictors: stage"),
        (run(test, "--patient", "nobody"), "--patient nobody"),
        (run(test, "--size", 5000), "learning curve cannot use"),
        (run(test, train=patients.assign(time=range(900))), "--horizon"),
        (run(test.head(3), *QUICK, "--preset", "paper", train=patients.head(24)), "no community of 10"),
    ]:
        assert result.code == 2
        assert message in result.err
    assert not (tmp_path / "out").exists()


def test_a_cohort_brings_latent_features(cli, tmp_path):
    cohort = simulate_cohort(patients=90)
    write_cohort(cohort, tmp_path / "cohort")
    task = [tmp_path / "cohort", "--outcome", "OS", "--horizon", cohort.outcome("OS")["time"].median()]
    for command, table, options in (("twins", "patient_twins", QUICK), ("synthesize", "synthetic", [])):
        result = cli(command, *task, *options, "--out", tmp_path / command)
        assert result.code == 0, result.err
        columns = read(tmp_path / command, table).columns
        assert "age" in columns
        assert columns.str.contains("latent").any()


def test_one_patient_is_predicted_from_a_tiny_table_with_plain_warnings(patients, run, tmp_path):
    new = patients.tail(1).drop(columns="died").assign(patient="P17")
    result = run(
        new,
        *QUICK,
        "--patient",
        "P17",
        train=patients.groupby("died").head(6)[["died"]].assign(site=["left", "right"] * 6),
    )
    assert result.code == 0, result.err
    assert read(tmp_path / "out", "predictions")["patient"].tolist() == ["P17"]
    said = " ".join(result.err.split())
    assert said.count("every synthetic patient may vote") == 1
    assert "far too narrow" in said


def test_the_logistic_baseline_is_that_of_classify(patients, run, tmp_path):
    train, test = prepare_task(patients.head(600), "died"), patients.tail(300)
    [model] = fit_models(train, Recipe(["logistic"])).values()
    assert run(test, *QUICK).code == 0
    reported = read(tmp_path / "out", "metrics").set_index("model").at["logistic", "auc"]
    assert reported == pytest.approx(auc(test["died"], model.probability(test)))
