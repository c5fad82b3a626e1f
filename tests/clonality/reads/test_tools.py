import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.reads import same_state
from omics.clonality.copy_number.fit import survey_genome
from omics.clonality.copy_number.seqz import read_seqz
from omics.clonality.reads.calling import call_somatic
from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.clonality.reads.somatic import CallSettings
from omics.errors import InputError, ToolError
from wrappers import doctor
from wrappers.sequenza import SequenzaSettings, make_seqz, run_sequenza
from wrappers.varscan import VarScanSettings, run_varscan

COARSE = SequenzaSettings(purity_step=0.1, ploidy_step=0.2)


@pytest.fixture(scope="module")
def demo(shared):
    return [shared / "tools/varscan/demo20" / name for name in ("normal.bam", "tumor.bam", "ref.fa")]


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_both_engines_agree_on_awkward_reads(varscan, awkward_pair, tmp_path, preset):
    # VarScan misreads the qualities of a column in which an indel follows a mismatch, so those are left out.
    files = awkward_pair(tmp_path, 7, fragments=2500, clean_anchors=True)
    options = {"settings": CallSettings.preset(preset), "allow_unmatched": True}
    ours, theirs = call_somatic(*files, **options).somatic, run_varscan(*files, log=tmp_path / "log", **options).somatic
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
        run_varscan(*demo, log=tmp_path / "log", varscan=VarScanSettings(launcher=[str(script)]))
    assert "varscan somatic" in (tmp_path / "log").read_text()


def test_varscan_is_not_left_waiting_for_input(varscan, demo, tmp_path):
    (tmp_path / "t.bed").write_text("demo20\t1\t100\n")
    with pytest.raises(InputError, match="No usable read"):
        run_varscan(*demo, log=tmp_path / "log", targets=tmp_path / "t.bed", varscan=VarScanSettings(time_limit=60))
    assert "varscan somatic" not in (tmp_path / "log").read_text()


def test_missing_tool_and_stray_launcher(call):
    missing = call("--engine", "varscan", "--launcher", "env PATH=/nowhere")
    assert (missing.code, "non-free" in missing.err) == (2, True)
    stray = call("--launcher", "conda run -n varscan")
    assert (stray.code, "--engine varscan" in stray.err) == (2, True)


def test_doctor(cli, varscan):
    result = cli("doctor", "--launcher", "pyclone=env PATH=/nowhere", "--launcher", "sequenza=no-such-launcher")
    lines = {line.split()[0]: line.split()[1] for line in result.out.splitlines() if line[:1].isalpha()}
    assert (result.code, lines["varscan"][:2], lines["pyclone"]) == (0, "2.", "not")
    assert "Python 2.7" in result.out
    assert cli("doctor", "--launcher", "bwa=x").code == 2


def test_doctor_misses_an_extra_if_any_of_its_packages_is_missing(monkeypatch):
    def version(package):
        if package == "xgboost-cpu":
            raise doctor.PackageNotFoundError(package)

    monkeypatch.setattr(doctor, "version", version)
    monkeypatch.setattr(doctor, "_TOOLS", {})
    assert [finding.name for finding in doctor.examine() if not finding.version] == ["[classify]", "[radiomics]"]


def test_sequenza_utils_in_too_new_a_python_is_reported(tmp_path):
    script = tmp_path / "python3.11"
    script.write_text('#!/bin/sh\n[ "$2" = -h ] && echo "version 3.0.0" || echo "Traceback (most recent call last):"\n')
    script.chmod(0o755)
    with pytest.raises(ToolError, match=r"Python 3\.10 or older"):
        SequenzaSettings(utils_launcher=[str(script)]).utils_version()


def sequenza_on(seqz, launcher, folder, **survey):
    genome = survey_genome(read_seqz(seqz), **survey)
    return run_sequenza(seqz, genome, folder, log=folder / "log", settings=replace(COARSE, launcher=launcher), cores=1)


def test_sequenza_keeps_breakpoints_in_hg38_and_finds_a_mans_x(launcher_of, shared, tmp_path):
    launcher, chain = launcher_of("sequenza"), shared / "tools/chain_simulated"
    rows = pd.read_csv(chain / "sequenza_bam2seqz/sim.bin50.seqz.gz", sep="\t", dtype=str)
    x = rows[(rows["chromosome"] == "chr4") & (rows["zygosity.normal"] == "hom")].assign(chromosome="chrX")
    unplaced = [x.head(20).assign(chromosome=f"chrUn_{number}") for number in range(24)]
    pd.concat([*unplaced, rows, x]).to_csv(
        tmp_path / "a.seqz.gz", sep="\t", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    result, version = sequenza_on(tmp_path / "a.seqz.gz", launcher, tmp_path, build="hg38")
    assert (version, result.purity) == ("3.0.0", 0.7)
    truth = pd.read_csv(chain / "truth_segments.tsv", sep="\t")
    assert same_state(result.segments, truth) > 0.95
    assert result.segments.iloc[-1][["chrom", "major_cn", "minor_cn", "normal_cn"]].tolist() == ["chrX", 1, 0, 1]


def test_sequenza_says_when_segments_are_too_short(launcher_of, cli, patient, genome, tmp_path):
    files = ("--normal", patient.normal, "--tumor", patient.tumor, "--reference", genome.reference)
    launchers = ("--launcher", launcher_of("sequenza"), "--utils-launcher", launcher_of("sequenza-utils"))
    result = cli("copy-number", *files, "--engine", "sequenza", *launchers, "--out", tmp_path)
    assert (result.code, "segment of 3 Mb" in result.err) == (0, True)
    assert json.loads((tmp_path / "copy-number.json").read_text())["versions"] == {
        "sequenza-utils": "3.0.0",
        "sequenza": "3.0.0",
    }


def test_sequenza_from_varscans_output(launcher_of, varscan, cli, tmp_path):
    launcher = launcher_of("sequenza")
    genome = simulate_genome(tmp_path, chromosomes=4, targets=50, spacing=150_000)
    pair = simulate_pair(genome, tmp_path, copy_number=[(1, 1), (2, 1), (1, 0), (1, 1), (2, 0), (1, 1), (1, 1), (1, 0)])
    files = ("--normal", pair.normal, "--tumor", pair.tumor, "--reference", genome.reference)
    assert cli("call", *files, "--engine", "varscan", "--out", tmp_path / "calls").code == 0
    result, _ = sequenza_on(tmp_path / "calls/sample.seqz.gz", launcher, tmp_path)
    assert result.purity == pytest.approx(0.7, abs=0.11)


def test_sequenza_utils_gives_its_recorded_rows(launcher_of, shared, tmp_path):
    settings, folder = (
        SequenzaSettings(utils_launcher=launcher_of("sequenza-utils")),
        shared / "tools/chain_simulated/slice",
    )
    files = [folder / name for name in ("normal.bam", "tumor.bam", "ref.fa.gz")]
    make_seqz(files, tmp_path / "a.seqz.gz", log=tmp_path / "log", settings=settings)
    ours, recorded = (read_seqz(path).query("reads > 0") for path in (tmp_path / "a.seqz.gz", folder / "slice.seqz.gz"))
    assert len(ours) == 29
    assert (
        ours[["pos", "reads", "minor_reads"]].values.tolist()
        == recorded[["pos", "reads", "minor_reads"]].values.tolist()
    )
