import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def test_identifiers_and_free_text_stay_out(lung, cli, tmp_path):
    table = lung.assign(
        patient_id=[f"P{number}" for number in range(600)],
        note=[f"Seen by doctor number {number}" for number in range(600)],
        died=lung["died"].mask(lung.index % 7 == 0, "<b>unknown</b>"),
        centre="one",
    )
    table.to_csv(tmp_path / "lung.csv", index=False, sep=";")
    options = ["--rows", 300, "--class-ratio", 1, "--rule", "age >= 50", "--out", tmp_path]
    result = cli("synthesize", tmp_path / "lung.csv", "--outcome", "died", *options)
    assert result.code == 0, result.err
    synthetic, report = read(tmp_path, "synthetic"), (tmp_path / "report.html").read_text()
    assert list(synthetic) == [*lung, "centre"]
    assert synthetic["died"].value_counts().tolist() == [100, 100, 100]
    assert synthetic["age"].min() >= 50
    assert "free text" in report
    assert "<b>unknown" not in report
    assert "doctor number" not in report


@pytest.mark.parametrize(
    ("file", "options", "event"),
    [
        ("rotterdam.csv", ["--outcome", "death", "--time", "dtime"], ("death", 1, 0.2565)),
        ("seer_breast_teng2019.csv", ["--outcome", "Status"], ("Status", "Dead", 0.1162)),
    ],
)
def test_default_generator_on_real_tables(shared, cli, tmp_path, file, options, event):
    """The shares of events are lifelines' Kaplan-Meier risks."""
    result = cli("synthesize", shared / "tabular" / file, *options, "--horizon", 1826, "--out", tmp_path)
    assert result.code == 0, result.err
    quality = read(tmp_path, "quality").set_index("measure")
    own = quality["synthetic"]
    assert own["quality_score"] > 0.95 > quality.at["quality_score", "independent_columns"]
    assert own["rule_violations"] == own["copied_rows"] == 0
    assert own["train_on_synthetic_auc_logistic"] > own["train_on_real_auc_logistic"] - 0.03
    assert own["membership_auc"] < 0.54
    column, label, share = event
    assert (read(tmp_path, "synthetic")[column] == label).mean() == pytest.approx(share, abs=0.005)


def test_a_small_table_is_synthesised_without_a_holdout(lung, cli, tmp_path):
    lung.groupby("died").head(8).to_csv(tmp_path / "small.csv", index=False)
    assert cli("synthesize", tmp_path / "small.csv", "--outcome", "died", "--out", tmp_path).code == 0
    assert len(read(tmp_path, "synthetic")) == 16
    assert "Not measured" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"died": "dead"}, [], "each class needs"),
        ({"died": range(600)}, [], "column of classes"),
        ({"time": range(600)}, [], "--horizon"),
        ({}, ["--method", "magic"], "no generator 'magic'"),
        ({}, ["--epochs", 3], "no number of epochs"),
        ({}, ["--class-ratio", 0], "must be above 0"),
        ({}, ["--rows", 10**9], "at most"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(lung, cli, tmp_path, change, options, message):
    lung.assign(**change).to_csv(tmp_path / "lung.csv", index=False)
    result = cli("synthesize", tmp_path / "lung.csv", "--outcome", "died", "--out", tmp_path / "out", *options)
    assert result.code == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()


def test_too_few_groups_to_hold_any_out(lung, cli, tmp_path):
    lung.assign(centre=lung.index % 3).to_csv(tmp_path / "lung.csv", index=False)
    result = cli("synthesize", tmp_path / "lung.csv", "--outcome", "died", "--group", "centre", "--out", tmp_path)
    assert result.code == 0, result.err
    assert len(read(tmp_path, "synthetic")) == len(lung)
    assert not (tmp_path / "utility.tsv").exists()


def test_many_rare_categories_give_way_to_the_real_common_ones(cli, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.integers(40, 90, 120), "size": rng.normal(3, 1, 120).round(2), "died": [0, 1] * 60}
    )
    table["histology"] = ["ductal", "lobular", "mixed", "ductal"] * 26 + [f"kind {n // 2}" for n in range(16)]
    table.to_csv(tmp_path / "table.csv", index=False)
    result = cli("synthesize", tmp_path / "table.csv", "--outcome", "died", "--rows", 500, "--out", tmp_path / "out")
    assert result.code == 0, result.err
    assert set(pd.read_csv(tmp_path / "out/synthetic.tsv", sep="\t")["histology"]) == {"ductal", "lobular", "mixed"}


@pytest.mark.parametrize(("name", "event"), [("veteran", 1), ("pbc", 2), ("lung", 2), ("colon_os", 1)])
def test_hazard_ratios_and_curves_survive(shared, cli, tmp_path, name, event):
    path = shared / f"tabular/r_survival/{name}.csv"
    options = ["--outcome", "status", "--time", "time", "--positive", event, "--no-holdout", "--out", tmp_path]
    result = cli("synthesize", path, *options)
    assert result.code == 0, result.err
    real, synthetic = pd.read_csv(path, index_col=0).drop(columns="id", errors="ignore"), read(tmp_path, "synthetic")
    first, second = (
        CoxPHFitter().fit(
            pd.get_dummies(one.assign(status=one["status"] == event).dropna(), drop_first=True),
            "time",
            "status",
            fit_options={"step_size": 0.5},  # Full steps diverge on some resamples of the real pbc too.
        )
        for one in (real, synthetic[real.columns])
    )
    assert ((second.params_ - first.params_).abs() < first.standard_errors_).all()
    assert (len(synthetic), len(synthetic.merge(real))) == (len(real), 0)
    assert "find the same? Yes" in result.err


def test_the_verdict_notices_lost_hazard_ratios(shared, cli, tmp_path):
    options = ["--outcome", "status", "--time", "time", "--method", "independent", "--out", tmp_path]
    assert "find the same? No" in cli("synthesize", shared / "tabular/r_survival/veteran.csv", *options).err


def test_no_outcome_is_needed_and_a_saved_generator_draws_again(lung, cli, tmp_path):
    stage = ["Stage I", "Stage II"] * 299 + ["Stage IV"] * 2
    lung.assign(id=range(600), level=stage).to_csv(tmp_path / "lung.csv", index=False)
    result = cli("synthesize", tmp_path / "lung.csv", "--save", tmp_path / "saved", "--out", tmp_path / "first")
    assert (result.code, "holds the real rows" in result.err) == (0, True), result.err
    assert cli("synthesize", tmp_path / "saved", "--rows", 3000, "--out", tmp_path / "second").code == 0
    again = read(tmp_path / "second", "synthetic")
    assert (len(again), [*again], set(again["level"])) == (3000, [*lung, "level"], set(stage))


def test_the_papers_measures(lung, cli, tmp_path):
    lung.to_csv(tmp_path / "lung.csv", index=False)
    assert (
        cli("synthesize", tmp_path / "lung.csv", "--outcome", "died", "--preset", "paper", "--out", tmp_path).code == 0
    )
    scores = read(tmp_path, "utility").query("trained_on == 'real'").set_index("model")
    assert [*scores.index] == ["decision_tree", "random_forest", "xgboost", "lightgbm"]
    assert scores.at["random_forest", "auc_sd"] > 0 < scores["f1"].min()
    assert read(tmp_path, "characteristics").loc[0, ["training", "synthetic", "test"]].tolist() == ["480", "480", "120"]
    assert (tmp_path / "figures/cramers_v.png").is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="figures get a process only on Linux")
def test_a_fresh_process_writes_the_same_without_the_slow_imports(lung, cli, tmp_path):
    lung.to_csv(tmp_path / "lung.csv", index=False)
    command = ["synthesize", tmp_path / "lung.csv", "--outcome", "died", "--cores", "2", "--out"]
    code = """if True:
        import sys
        from pipelines.cli import main
        try:
            main()
        finally:
            print([name for name in ("scipy.stats", "sklearn.tree", "matplotlib") if name in sys.modules])
            from sklearn.neighbors import KNeighborsClassifier  # It needs scipy.stats after all.
            print(KNeighborsClassifier(1, algorithm="kd_tree").fit([[0], [1]], [5, 7]).predict([[1]]))"""
    fresh = subprocess.run([sys.executable, "-c", code, *command, tmp_path / "fresh"], capture_output=True, text=True)
    assert (fresh.returncode, fresh.stdout.splitlines()[1:]) == (0, ["[]", "[7]"]), fresh.stderr
    assert cli(*command, tmp_path / "here").code == 0
    for name in ("synthetic.tsv", "quality.tsv", "report.html", "figures/densities.svg", "figures/distances.png"):
        assert (tmp_path / "fresh" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()
