import json
from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.reads import same_state
from omics.clonality.copy_number.genome import survey_genome
from omics.clonality.copy_number.seqz import read_profile
from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.errors import ToolError
from wrappers.sequenza import SequenzaSettings, make_seqz, run_sequenza

COARSE = SequenzaSettings(purity_step=0.1, ploidy_step=0.2)


def test_sequenza_utils_in_too_new_a_python_is_reported(tmp_path):
    script = tmp_path / "python3.11"
    script.write_text('#!/bin/sh\n[ "$2" = -h ] && echo "version 3.0.0" || echo "Traceback (most recent call last):"\n')
    script.chmod(0o755)
    with pytest.raises(ToolError, match=r"Python 3\.10 or older"):
        SequenzaSettings(utils_launcher=[str(script)]).utils_version()


def sequenza_on(seqz, launcher, folder, **survey):
    genome = survey_genome(read_profile(seqz), **survey)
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
    ours, recorded = (
        read_profile(path).query("reads > 0") for path in (tmp_path / "a.seqz.gz", folder / "slice.seqz.gz")
    )
    assert len(ours) == 29
    assert (
        ours[["pos", "reads", "minor_reads"]].values.tolist()
        == recorded[["pos", "reads", "minor_reads"]].values.tolist()
    )
