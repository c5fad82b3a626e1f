"""What format version 2 saved must open in every later release. The files in v2/ are simulated: never remake them."""

from pathlib import Path

import pandas as pd

SAVED = Path(__file__).parent / "v2"


def test_a_prognostic_model_predicts_as_it_did(cli, tmp_path):
    assert cli("predict", SAVED / "prognosis", SAVED / "cohort", "--out", tmp_path / "now.tsv").code == 0
    then, now = (pd.read_csv(path, sep="\t") for path in (SAVED / "prognosis.tsv", tmp_path / "now.tsv"))
    assert then["in_training"].tolist() == [True] * 2 + [False] * 4
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)
