"""Format 2's generators, classifiers and exports. The files in v2/ are simulated: never remake them."""

import importlib.util
from pathlib import Path

import pandas as pd
import pytest

from omics.synthesis import load_generator
from pipelines.cohorts import load_cohort

SAVED = Path(__file__).parent / "v2"


@pytest.mark.parametrize("name", ["trees", "vae"])
def test_a_generator_draws_patients_like_its_own(name):
    real, drawn = pd.read_csv(SAVED / "patients.tsv", sep="\t"), load_generator(SAVED / name).sample(600)
    assert [*drawn] == ["age", "stage", "status", "days"]
    assert (drawn["status"].value_counts() / 10).to_dict() == real["status"].value_counts().to_dict()
    assert drawn["age"].median() == pytest.approx(real["age"].median(), abs=4)


def test_a_classifier_with_a_competing_event_predicts_as_it_did(cli, tmp_path):
    assert cli("predict", SAVED / "classifier", SAVED / "patients.tsv", "--out", tmp_path / "now.tsv").code == 0
    then, now = (pd.read_csv(path, sep="\t") for path in (SAVED / "classifier.tsv", tmp_path / "now.tsv"))
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)


@pytest.mark.parametrize("suffix", ["h5mu", "rds"])
def test_an_export_keeps_competing_events_entry_and_the_new_layers(needs, suffix):
    needs(suffix != "rds" or importlib.util.find_spec("rpy2"), "R")
    exported, source = load_cohort(SAVED / f"competing.{suffix}"), load_cohort(SAVED / "competing")
    assert {*exported.outcome("relapse")} == {"time", "event", "competing", "entry"}
    for name, table in {**source.layers, **source.endpoints}.items():
        pd.testing.assert_frame_equal({**exported.layers, **exported.endpoints}[name], table, check_dtype=False)
    assert (exported.scales, {*exported.layers}) == (source.scales, {"cnv", "protein"})
