import json
import shutil

import pandas as pd
import pytest

from omics.clonality.reads.calling import call_somatic
from omics.clonality.reads.somatic import CallSettings
from omics.errors import InputError, ToolError
from wrappers.varscan import VarScan


@pytest.fixture(scope="module")
def demo(shared):
    return [shared / "tools/varscan/demo20" / name for name in ("normal.bam", "tumor.bam", "ref.fa")]


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_both_engines_agree_on_awkward_reads(varscan, awkward_pair, tmp_path, preset):
    # VarScan misreads the qualities of a column in which an indel follows a mismatch, so those are left out.
    files = awkward_pair(tmp_path, 7, fragments=2500, clean_anchors=True)
    settings = CallSettings.preset(preset, artefact_filters=False, join_adjacent=False, tumor_in_normal=0)
    options = {"settings": settings, "allow_unmatched": True}
    ours, theirs = (call_somatic(*files, engine=one, **options).somatic for one in (None, VarScan(tmp_path / "log")))
    assert len(theirs) > 100
    if preset == "default":  # VarScan does not print the depths that the default's limits apply to.
        ours, theirs = (
            calls.query("normal_ref_counts >= 8 and ref_counts + alt_counts >= 6") for calls in (ours, theirs)
        )
    assert ours.values.tolist() == theirs.values.tolist()


def test_varscan_through_the_command_with_odd_paths(varscan, call, demo, tmp_path):
    folder = shutil.copytree(demo[0].parent, tmp_path / "Zoë's reads; $HOME")
    files = {name: folder / path.name for name, path in zip(("normal", "tumor", "reference"), demo, strict=True)}
    (tmp_path / "t.bed").write_text("demo20\t990\t1148\ndemo20\t1706\t1744\n")
    options = ("--engine", "varscan", "--launcher", "env A=1", "--targets", tmp_path / "t.bed", "--preset", "paper")
    assert call(*options, out="o u t", **files).code == 0
    out = tmp_path / "o u t"
    calls = pd.read_csv(out / "somatic.tsv", sep="\t")[["pos", "ref", "alt", "ref_counts", "alt_counts"]]
    assert calls.values.tolist() == [[991, "C", "G", 5, 5], [1148, "C", "CTAT", 13, 7], [1744, "C", "T", 9, 12]]
    assert json.loads((out / "call.json").read_text())["versions"]["varscan"].startswith("2.")
    assert "$ env A=1 varscan somatic" in (out / "varscan.log").read_text()
    assert not [*out.glob(".varscan*")]


def test_varscans_early_stop_is_an_error(varscan, demo, tmp_path):
    script = tmp_path / "spoil"
    script.write_text('#!/bin/sh\n[ "$2" = somatic ] && sed -i "500s/.*/spoilt line/" pair.mpileup\nexec "$@"\n')
    script.chmod(0o755)
    with pytest.raises(ToolError, match="stopped early"):
        call_somatic(*demo, engine=VarScan(tmp_path / "log", [str(script)]))
    assert "varscan somatic" in (tmp_path / "log").read_text()


def test_varscan_is_not_left_waiting_for_input(varscan, demo, tmp_path):
    (tmp_path / "t.bed").write_text("demo20\t1\t100\n")
    with pytest.raises(InputError, match="No usable read"):
        call_somatic(*demo, targets=tmp_path / "t.bed", engine=VarScan(tmp_path / "log", time_limit=60))
    assert "varscan somatic" not in (tmp_path / "log").read_text()


def test_missing_tool_and_stray_launcher(call):
    missing = call("--engine", "varscan", "--launcher", "env PATH=/nowhere")
    assert (missing.code, "non-free" in missing.err) == (2, True)
    stray = call("--launcher", "conda run -n varscan")
    assert (stray.code, "--engine varscan" in stray.err) == (2, True)
