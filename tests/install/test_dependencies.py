"""One use of each library that the product leans on. `make check-install` runs these at both ends of their bounds."""

import numpy as np
import pandas as pd
import pytest

from omics import read_cohort
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("table") / "table.csv"
    marker = rng.normal(size=150).round(2)
    columns = {"marker": marker, "age": rng.integers(40, 80, 150), "died": (rng.logistic(marker) > 0).astype(int)}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def test_help_and_a_wrong_option(cli):
    assert ("subtype" in cli("--help").out, "--out" in cli("run", "-h").out, cli("run", "--no").code) == (True, True, 2)


def test_a_cohort_goes_through_mudata(cli, tmp_path):
    cohort = simulate_cohort(30, features={"mrna": 20, "mirna": 10})
    write_cohort(cohort, tmp_path / "cohort")
    assert cli("export", tmp_path / "cohort", "--out", tmp_path / "cohort.h5mu").code == 0
    np.testing.assert_allclose(read_cohort(tmp_path / "cohort.h5mu").layers["mrna"], cohort.layers["mrna"], rtol=1e-5)


@pytest.mark.parametrize(
    "command",
    [
        "classify --models xgboost,lightgbm,gradient_boosting --repeats 1",
        "twins --twins 500 --no-learning-curve",
        "synthesize --method vae --epochs 2",
    ],
)
def test_a_command_on_a_table(command, table, cli, tmp_path):
    outcome = cli(*command.split(), table, "--outcome", "died", "--out", tmp_path / "out")
    assert (outcome.code, (tmp_path / "out/report.html").is_file()) == (0, True), outcome.err
