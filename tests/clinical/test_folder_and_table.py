"""A cohort's folder and its clinical table are read by the same rules."""

import numpy as np
import pandas as pd
import pytest

from omics import Cohort, InputError, assemble_cohort
from omics.classification import cohort_task, prepare_task


@pytest.fixture(scope="module")
def patients():
    rng, rows = np.random.default_rng(0), 120
    stage, status = rng.choice(["IA", "IIB", "III"], rows), rng.choice(["Dead", "Alive", "Lost to follow-up"], rows)
    return pd.DataFrame(
        {
            "patient": [f"P{number}" for number in rng.permutation(rows)],
            "age": rng.integers(40, 80, rows),
            "stage": [f"Stage {one}" if rng.random() < 0.5 else one for one in stage],
            "cea": ["<2" if value < 2 else f"{value:.1f}" for value in rng.lognormal(1.5, 1, rows)],
            "cause_of_death": np.where(status == "Dead", rng.choice(["cancer", "other"], rows), None),
            "OS_STATUS": status,
            "OS_MONTHS": rng.exponential(20, rows).round(1) + 0.1,
        }
    )


@pytest.mark.parametrize("outcome", ["OS", "OS_STATUS"])
@pytest.mark.parametrize("covariates", [None, ["stage", "cea"]])
def test_a_cohort_and_its_table_give_one_task(patients, outcome, covariates):
    from lifelines import KaplanMeierFitter

    options = {"horizon": 365, "covariates": covariates}
    table = prepare_task(patients, outcome, **options)
    cohort = cohort_task(assemble_cohort(patients), outcome, **options)
    curve = KaplanMeierFitter().fit(patients["OS_MONTHS"] * 30.4375, patients["OS_STATUS"] == "Dead")
    assert table.prevalence == pytest.approx(cohort.prevalence)
    assert table.prevalence == pytest.approx(1 - curve.predict(365), abs=0.01)
    by_patient = table.features.set_axis(pd.Index(table.identifiers, name="patient")).sort_index()
    pd.testing.assert_frame_equal(by_patient, cohort.features)
    assert list(table.features) == (covariates or ["age", "stage", "cea"])
    assert table.features["cea"].min() == 2


def test_both_refuse_the_same(patients):
    coded = patients.assign(OS_STATUS=1 + (patients["OS_STATUS"] == "Dead"))
    for read in (assemble_cohort, lambda table: prepare_task(table, "OS_STATUS", horizon=365)):
        with pytest.raises(InputError, match="2: 35 events of 120"):
            read(coded)
    with pytest.raises(InputError, match="is an outcome"):
        cohort_task(assemble_cohort(patients), "OS", horizon=365, covariates=["cause_of_death"])


@pytest.mark.parametrize(
    ("command", "options", "result"),
    [
        ("classify", ["--models", "logistic", "--repeats", 1], "predictions.tsv"),
        ("synthesize", ["--no-holdout"], "synthetic.tsv"),
        ("twins", ["--twins", 300, "--no-learning-curve"], "predictions.tsv"),
    ],
)
def test_commands_write_the_same_for_both(patients, write, cli, tmp_path, command, options, result):
    table = write("cohort/clinical.csv", patients.to_csv(index=False))
    for name, path in {"table": table, "folder": table.parent}.items():
        ran = cli(command, path, "--outcome", "OS_STATUS", "--horizon", 365, *options, "--out", tmp_path / name)
        assert ran.code == 0, ran.err
        if command == "classify":
            assert cli("predict", tmp_path / "table", path, "--out", tmp_path / f"{name}.tsv").code == 0
            assert (tmp_path / f"{name}.tsv").read_text() == (tmp_path / "table.tsv").read_text()
    assert (tmp_path / "table" / result).read_text() == (tmp_path / "folder" / result).read_text()


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"clinical": pd.DataFrame(index=["A", "A"])}, "two rows for 'A'"),
        (
            {"layers": {"mrna": pd.DataFrame({"g": [1.0]}, ["Z"])}, "scales": {"mrna": "log"}},
            "'Z', which is no patient",
        ),
        ({"layers": {"mrna": pd.DataFrame({"g": [1.0]}, ["A"])}}, "needs one of these scales"),
        ({"endpoints": {"OS": pd.DataFrame({"time": [5.0], "event": [2]}, ["A"])}}, "'event' .bool."),
        ({"endpoints": {"OS": pd.DataFrame({"time": [np.nan], "event": [True]}, ["A"])}}, "without gaps"),
    ],
)
def test_a_cohort_is_checked_when_it_is_made(parts, cause):
    with pytest.raises(InputError, match=cause):
        Cohort(**{"clinical": pd.DataFrame(index=["A", "B"])} | parts)
