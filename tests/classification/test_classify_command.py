import numpy as np
import pandas as pd
import pytest

from omics.classification import Recipe, TableModel, prepare_task
from omics.classification.training import fit_models
from omics.clinical.tables import table_cohort
from omics.errors import InputError
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.classification import predict_rows, predict_table


def read(path):
    return pd.read_csv(path, sep="\t")


def test_classify_tests_saves_and_predicts(cli, clinic, tmp_path):
    clinic().rename(columns={"noise": "<b>$x$"}).to_csv(tmp_path / "train.csv", index=False)
    new = clinic(80, seed=1).rename(columns={"noise": "<b>$x$"})
    new.to_csv(tmp_path / "test.csv", index=False)
    out = tmp_path / "out"
    options = ["--outcome", "sick", "--models", "svm", "--test", tmp_path / "test.csv", "--out", out]
    result = cli("classify", tmp_path / "train.csv", *options)
    assert result.code == 0
    assert result.out == f"{out / 'report.html'}\n"
    assert "'patient' is not a predictor" in result.err
    metrics = read(out / "metrics.tsv")
    assert list(metrics["evaluation"]) == ["cross-validation"] * 2 + ["test"] * 2
    assert ((metrics["auc_lower"] < metrics["auc"]) & (metrics["auc"] > 0.7)).all()
    assert "<b>$x$" not in (out / "report.html").read_text()
    assert "P0-1" not in (out / "model/model.json").read_text()
    assert '"outcome": "sick = ' in (out / "provenance.json").read_text()

    new.drop(columns="sick").iloc[::-1, ::-1].to_csv(tmp_path / "new.tsv", sep="\t", index=False)
    assert cli("predict", out / "model", tmp_path / "new.tsv", "--out", tmp_path / "risk.tsv").code == 0
    tested, best = read(out / "predictions.tsv").tail(80)[::-1], TableModel.load(out).classifier.name
    assert list(read(tmp_path / "risk.tsv")["patient"]) == list(tested["patient"])
    assert read(tmp_path / "risk.tsv")["probability"].to_numpy() == pytest.approx(tested[best].to_numpy())

    new.assign(marker=new["marker"] * 100).to_csv(tmp_path / "units.csv", index=False)
    assert "'marker' is unlike" in cli("predict", out, tmp_path / "units.csv", "--out", tmp_path / "risk.tsv").err


def test_augment_is_set_beside_real_rows_and_class_weights(cli, shared, tmp_path):
    table = shared / "tabular/ljubljana_breast_cancer.csv"
    result = cli(
        "classify", table, "--outcome", "event", "--augment", "smote", "--models", "logistic", "--out", tmp_path
    )
    assert result.code == 0
    pairs = read(tmp_path / "comparisons.tsv").query("model == 'logistic+smote'")
    assert set(pairs["versus"]) == {"logistic", "logistic+class_weights"}
    assert (read(tmp_path / "metrics.tsv")["rows"] == 286).all()
    assert "Augmentation did not help" in (tmp_path / "report.html").read_text()


def test_a_cohorts_model_predicts_a_cohort(cli, tmp_path):
    cohort = simulate_cohort()
    write_cohort(cohort, tmp_path / "cohort")
    options = ["--outcome", "OS", "--models", "logistic", "--folds", 2, "--out", tmp_path / "out"]
    assert "--horizon" in cli("classify", tmp_path / "cohort", *options).err
    assert cli("classify", tmp_path / "cohort", "--horizon", 600, *options).code == 0
    predictions = predict_table(tmp_path / "out", tmp_path / "cohort", tmp_path / "risk.tsv")
    held_out = read(tmp_path / "out/predictions.tsv").merge(predictions, on="patient")
    assert len(predictions) == len(cohort)
    assert np.corrcoef(held_out["logistic"], held_out["probability"])[0, 1] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--models", "forest"], "no classifier 'forest'"),
        (["--augment", "magic"], "magic"),
        (["--folds", 500], "folds"),
        (["--folds", 50, "--repeats", 100], "must be 2 to 4,000"),
        (["--time", "sick", "--horizon", 5], "both the outcome and its time"),
        (["--threshold", 2], "between 0 and 1"),
        (["--test", "TABLE"], "repeats 240 rows"),
        (["--group", "sick"], "folds"),
    ],
)
def test_bad_options_leave_nothing(cli, clinic, tmp_path, options, message):
    table = tmp_path / "table.csv"
    clinic().to_csv(table, index=False)
    options = [table if option == "TABLE" else option for option in options]
    result = cli("classify", table, "--outcome", "sick", "--out", tmp_path / "out", *options)
    assert result.code == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()


def test_the_saved_model_is_one_that_was_asked_for(cli, tmp_path):
    """Logistic regression, which is always scored as the baseline, does better on these rows."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 4)), columns=list("abcd"))
    table.assign(y=(table.sum(axis=1) + rng.normal(size=150) > 0).astype(int)).to_csv(tmp_path / "t.csv", index=False)
    assert (
        cli("classify", tmp_path / "t.csv", "--outcome", "y", "--models", "decision_tree", "--out", tmp_path).code == 0
    )
    assert read(tmp_path / "metrics.tsv").set_index("model")["auc"].idxmax() == "logistic"
    assert TableModel.load(tmp_path).classifier.name == "decision_tree"


@pytest.mark.parametrize("rows", [1, 2])
def test_one_or_two_new_patients_keep_their_identifiers(clinic, tmp_path, rows):
    [model] = fit_models(prepare_task(clinic(), "sick"), Recipe(["logistic"])).values()
    new = clinic(rows, seed=1)
    assert list(predict_rows(model, table_cohort(new))["patient"]) == list(new["patient"])


def test_few_groups_bring_a_warning_and_a_lone_baseline_no_contest(cli, clinic, tmp_path):
    clinic().assign(centre=np.arange(240) % 6).to_csv(tmp_path / "t.csv", index=False)
    options = ["--outcome", "sick", "--group", "centre", "--models", "logistic", "--out", tmp_path / "out"]
    said = " ".join(cli("classify", tmp_path / "t.csv", *options).err.split())
    assert "only 6 groups, so the intervals may be far too narrow" in said
    assert "beat logistic" not in said


def test_augmentation_takes_the_generators_settings(cli, clinic, tmp_path):
    clinic().to_csv(tmp_path / "t.csv", index=False)
    command = ["classify", tmp_path / "t.csv", "--outcome", "sick", "--models", "logistic", "--out", tmp_path / "out"]
    scores = []
    for options in ([], ["--strategy", "divide", "--class-ratio", 1]):
        assert cli(*command, "--folds", 2, "--augment", "cart", *options).code == 0
        scores.append(read(tmp_path / "out/metrics.tsv").set_index("model")["brier"])
    assert (scores[0] != scores[1]).tolist() == [False, False, True]
    assert "takes no number of epochs" in cli(*command, "--augment", "cart", "--epochs", 2).err
    assert "--class-ratio is a setting of --augment" in cli(*command, "--class-ratio", 1).err


@pytest.mark.parametrize(("part", "value"), [("left", 0), ("right", 10**6), ("feature", 99), ("roots", -5)])
def test_a_model_whose_trees_point_astray_is_refused(clinic, tmp_path, part, value):
    *_, model = fit_models(prepare_task(clinic(), "sick"), Recipe(["decision_tree"])).values()
    model.classifier.predictor_[part][0] = value
    model.save(tmp_path)
    with pytest.raises(InputError, match="is damaged"):
        TableModel.load(tmp_path)
