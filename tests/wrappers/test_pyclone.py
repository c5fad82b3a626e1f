"""The real tools run where they are on the search path, or where the variables below give a launcher."""

import os
import sys

import pandas as pd
import pytest

from omics.clonality.prevalence.inference import KEY, check_counts, read_counts
from omics.errors import ToolError
from wrappers.pyclone import PyCloneSettings, PyCloneVISettings, run_pyclone, run_pyclone_vi

PYCLONE = PyCloneSettings(iterations=400, burn_in=100, launcher=os.environ.get("PROGNOMICS_PYCLONE", ""))
PYCLONE_VI = PyCloneVISettings(seed=1, launcher=os.environ.get("PROGNOMICS_PYCLONE_VI", ""))
ROW = {"ref_counts": 300, "alt_counts": 50, "major_cn": 1, "minor_cn": 1, "tumour_content": 0.5}
# One mutation in both samples, one that a sample lacks, one with no copy; and names that no file could have.
AWKWARD = pd.DataFrame(
    [
        ROW | {"mutation_id": "007", "sample_id": "left: a/b"},
        ROW | {"mutation_id": "007", "sample_id": "--yes", "ref_counts": 150},
        ROW | {"mutation_id": "private", "sample_id": "--yes"},
        ROW | {"mutation_id": "deleted", "sample_id": "--yes", "major_cn": 0, "minor_cn": 0},
    ]
)


def installed(needs, settings):
    try:
        settings.tool().version()
    except ToolError:
        needs(False, settings.tool().executable)
    return settings


def difference(result, recorded):
    both = result.mutations.merge(pd.read_csv(recorded, sep="\t"), on="mutation_id")
    assert len(both) == 115
    return (both["cellular_prevalence_x"] - both["cellular_prevalence_y"]).abs().mean()


def test_real_pyclone_vi_gives_its_recorded_result(needs, shared, tmp_path):
    folder = shared / "tools/chain_simulated/pyclone"
    result = run_pyclone_vi(
        read_counts(folder / "pyclone_vi_input.tsv"), tmp_path / "log", installed(needs, PYCLONE_VI)
    )
    assert difference(result, folder / "pyclone_vi_results.tsv") < 0.005
    assert result.engine.startswith("PyClone-VI 0.")


def test_real_pyclone_gives_its_recorded_result(needs, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, log = shared / "tools/chain_simulated/pyclone", tmp_path.relative_to(tmp_path) / "a b" / "log"
    result = run_pyclone(read_counts(folder / "pyclone_input.tsv", purity=0.7), log, installed(needs, PYCLONE))
    assert difference(result, folder / "loci.tsv") < 0.05
    assert [path.name for path in log.parent.iterdir()] == ["log"]


@pytest.mark.parametrize(("run", "settings"), [(run_pyclone, PYCLONE), (run_pyclone_vi, PYCLONE_VI)])
def test_real_tools_survive_their_pitfalls(needs, tmp_path, run, settings):
    result = run(check_counts(AWKWARD), tmp_path / "log", installed(needs, settings))
    assert result.mutations[KEY].to_numpy().tolist() == [["007", "left: a/b"], ["007", "--yes"]]
    assert result.mutations["cellular_prevalence"].tolist() == pytest.approx([0.57, 0.9], abs=0.1)
    assert result.dropped["reason"].tolist() == ["major copy number 0", "not usable in every sample"]


def stand_in(folder, body):
    """Return a launcher for a script that answers as PyClone-VI's version and then does `body`."""
    script = folder / "stand_in.py"
    script.write_text(
        f"import sys, time\nif '--version' in sys.argv: print('pyclone-vi, version 0.1.6')\nelse: {body}\n"
    )
    return [sys.executable, str(script)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "left no readable results.tsv"),
        (
            r"'results' in sys.argv[-1] and open(sys.argv[-1], 'w').write('mutation_id\tsample_id\nm0\ts0')",
            "lacks some",
        ),
        ("sys.exit('out of memory')", "out of memory"),
        ("time.sleep(60)", "time limit"),
    ],
)
def test_a_tool_that_fails_or_stops_short_is_an_error(tmp_path, body, message):
    settings = PyCloneVISettings(launcher=stand_in(tmp_path, body), time_limit=1 if "sleep" in body else 60)
    with pytest.raises(ToolError, match=message):
        run_pyclone_vi(check_counts(AWKWARD), tmp_path / "log", settings)
    assert not list(tmp_path.glob(".pyclone*"))


@pytest.mark.parametrize("engine", ["pyclone", "pyclone-vi"])
def test_a_missing_tool_says_where_to_get_it(cli, tmp_path, monkeypatch, engine):
    monkeypatch.setenv("PATH", str(tmp_path))
    AWKWARD.to_csv(tmp_path / "in.csv", index=False)
    done = cli("prevalence", tmp_path / "in.csv", "--out", tmp_path / "out.tsv", "--engine", engine)
    assert done.code == 2
    assert f"Roth-Lab/{engine}" in done.err
    assert not (tmp_path / "out.tsv").exists()
