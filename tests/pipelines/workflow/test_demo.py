import json

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from pipelines.workflow.example import DRIVERS, LATE_GENES


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_the_whole_chain_recovers_the_planted_drivers_and_subtypes(cli, tmp_path):
    pytest.importorskip("snakemake")
    assert cli("demo", "--reads", "--tiny", "--out", tmp_path, "--cores", 2).code == 0

    drivers = read(tmp_path / "drivers.tsv")
    assert set(drivers.index[drivers["selected"]]) == set(DRIVERS)
    assert drivers["mean_prevalence"][list(LATE_GENES)].max() < 0.7 < drivers["mean_prevalence"][list(DRIVERS)].min()
    found, planted = read(tmp_path / "subtypes.tsv")["subtype"], read(tmp_path / "cohort/clinical.tsv")["true_subtype"]
    assert adjusted_rand_score(planted, found[planted.index]) >= 0.9
    assert (found[planted.index] == planted).mean() >= 0.9  # Subtype 1 is the worst in both.
    assert json.loads((tmp_path / "provenance.json").read_text())["simulated"]

    # The analysis on one core gives the tables of that on two.
    tables = {file.name: file.read_text() for file in tmp_path.glob("*.tsv")}
    (tmp_path / "report.html").unlink()
    assert cli("workflow", tmp_path / "reads/config.yaml", "--cores", 1).code == 0
    assert json.loads((tmp_path / "provenance.json").read_text())["settings"]["cores"] == 1
    assert {file.name: file.read_text() for file in tmp_path.glob("*.tsv")} == tables


def test_the_plain_demo_writes_a_labelled_cohort_and_its_report(cli, tmp_path):
    assert cli("demo", "--tiny", "--out", tmp_path).code == 0
    assert "simulated" in (tmp_path / "report.html").read_text().lower()
    assert json.loads(cli("inspect", tmp_path / "cohort", "--json").out)["patients"] == 60
    assert "integrated_cox" in set(read(tmp_path / "metrics.tsv")["model"])


def test_the_demo_replaces_no_real_cohort(cli, tmp_path):
    (tmp_path / "cohort").mkdir()
    (tmp_path / "cohort/clinical.tsv").write_text("real")
    outcome = cli("demo", "--out", tmp_path)
    assert outcome.code == 2 and "not from a demo" in outcome.err
    assert (tmp_path / "cohort/clinical.tsv").read_text() == "real"
