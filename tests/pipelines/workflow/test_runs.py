"""Real runs of the workflow, and the faults that they must survive."""

import csv
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pysam
import pytest

from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.workflow import SNAKEFILE
from pipelines.workflow.example import simulate_reads, write_example_config
from tests.waiting import wait_for

psutil = pytest.importorskip("psutil")
pytest.importorskip("snakemake")

PROGNOMICS = [sys.executable, "-m", "pipelines", "workflow"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", SNAKEFILE, "--configfile"]
TO_GATHER = ["--until", "gather"]
QUICK = {"endpoints": "OS", "k": 2, "folds": 2, "repeats": 1, "resamples": 1}


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    """Two patients' reads, under a name that shells and parsers dislike."""
    folder = tmp_path_factory.mktemp("workflow") / 'Zoë\'s "first" run; $(echo) & more'
    cohort = simulate_cohort(40, features={"mrna": 60}, separation=2)
    write_cohort(cohort, folder / "cohort")
    simulate_reads(cohort, folder, patients=2, targets=20, passenger_share=0.5)
    return folder


@pytest.fixture(scope="module")
def clean(reads):
    """The results of an undisturbed run on one core."""
    finished = run(configure(reads, reads / "clean"), "--cores", "1", *TO_GATHER)
    assert finished.returncode == 0, finished.stdout
    return reads / "clean"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "résultats d'été"


def configure(reads, out, **settings):
    return write_example_config(reads, {"cohort": "cohort", "out": str(out), "analysis": QUICK, **settings})


def start(config, *options, command=PROGNOMICS, **process):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*command, config, *options], start_new_session=True, **pipes, **process)


def run(config, *options, **process):
    with start(config, *options, **process) as started:
        printed = started.communicate(timeout=600)[0]
    return subprocess.CompletedProcess(started.args, started.returncode, printed)


def tables(folder):
    files = [*folder.glob("patients/*/*/[!.]*.tsv"), *folder.glob("gathered/[!.]*.tsv")]
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def in_background():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def planned(config, *options):
    """The jobs of a dry run, as rules and their counts."""
    dry = run(config, "--dry-run", "--quiet", "rules", *options)
    assert dry.returncode == 0, dry.stdout
    return {rule: int(count) for rule, count in re.findall(r"^(?!total)(\w+) +(\d+)$", dry.stdout, re.MULTILINE)}


def test_the_planted_variants_purity_and_prevalence_come_out(reads, clean):
    truth = pd.read_csv(reads / "truth.tsv", sep="\t")
    found = pd.read_csv(clean / "gathered/mutations.tsv", sep="\t").merge(
        truth.assign(chrom=truth["chrom"].str[3:].astype(int)), on=["patient", "chrom", "pos"], suffixes=("", "_true")
    )
    assert len(found) >= 0.7 * len(truth)
    assert (found["gene"] == found["gene_true"]).all()
    assert (found["prevalence"] - found["prevalence_true"]).abs().mean() < 0.15
    purity = pd.read_csv(clean / "gathered/purity.tsv", sep="\t").set_index("sample")["purity"]
    assert purity.to_dict() == pytest.approx(truth.groupby("patient")["purity"].first().to_dict(), abs=0.1)


def test_plain_snakemake_on_two_cores_and_regions_gives_the_same_tables(reads, clean, out):
    finished = run(configure(reads, out, call={"regions": 2}), "--cores", "2", *TO_GATHER, command=SNAKEMAKE)
    assert finished.returncode == 0, finished.stdout
    assert len(list(out.glob("logs/patients/*/call_region_*.log"))) == 4
    assert tables(out) == tables(clean)


def test_a_run_that_is_killed_again_and_again_ends_with_the_same_tables(reads, clean, out):
    config, whole = configure(reads, out), tables(clean)
    points = [
        ("logs/patients/*/call.log", PROGNOMICS, signal.SIGKILL),
        ("patients/*/copy_number/*.tsv", SNAKEMAKE, signal.SIGKILL),
        ("logs/patients/*/prevalence.log", PROGNOMICS, signal.SIGTERM),
    ]
    for pattern, command, how in points:
        with start(config, "--cores", "1", *TO_GATHER, command=command, preexec_fn=in_background) as process:
            wait_for(lambda: any(out.glob(pattern)) or process.poll() is not None, 300)  # noqa: B023
            assert process.poll() is None, process.stdout.read()
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(how)
            process.communicate(timeout=300)
        assert process.returncode != 0
        wait_for(lambda: all(map(is_gone, children)), 300)  # noqa: B023
        assert tables(out).items() < whole.items() and not (out / "logs/gather.log").exists()

    # A file that a killed job had begun is marked as unfinished, whatever it holds.
    with start(config, "--cores", "1", *TO_GATHER) as process:
        wait_for((out / "logs/gather.log").exists, 300)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_for(lambda: all(map(is_gone, children)), 300)
    for name in ("mutations.tsv", "cohort.yaml"):
        (out / "gathered" / name).write_text("half")
    assert run(config, *TO_GATHER).returncode == 0
    assert tables(out) == whole


def test_a_full_disk_leaves_nothing_half_written(reads, clean, out):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    shutil.copytree(clean, out)
    seqz = out / "patients/SIM-0001/calls/sample.seqz.gz"
    limit = seqz.stat().st_size * 3 // 4
    shutil.rmtree(out / "patients/SIM-0001")
    shutil.rmtree(out / "gathered")
    stopped = run(config := configure(reads, out), *TO_GATHER, preexec_fn=little_room)
    assert stopped.returncode == 2
    assert re.search("SIM-0001, in step 'call': .*File too large", stopped.stdout), stopped.stdout
    assert not seqz.exists() and tables(out).items() < tables(clean).items()
    assert run(config, *TO_GATHER).returncode == 0
    assert tables(out) == tables(clean)
    assert not (out / "failed.tsv").exists()


def test_a_second_run_on_the_folder_is_refused(reads, clean, out):
    shutil.copytree(clean, out, ignore=shutil.ignore_patterns("gathered", "gather.log"))
    with start(config := configure(reads, out), *TO_GATHER, command=[*SNAKEMAKE[:-1], "-c1", "--configfile"]) as first:
        wait_for((out / "logs/gather.log").exists, 300)
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            second = run(config, *TO_GATHER)
        finally:
            os.killpg(first.pid, signal.SIGCONT)
        first.communicate(timeout=300)
    assert second.returncode == 2 and "Another run is writing" in second.stdout
    assert first.returncode == 0 and tables(out) == tables(clean)


def test_a_change_reruns_only_what_depends_on_it(reads, clean, out):
    shutil.copytree(clean, out)
    rest = {"gather": 1, "analyse": 1, "all": 1}
    assert planned(configure(reads, out)) == {"analyse": 1, "all": 1}
    assert planned(configure(reads, out, prevalence={"engine": "pyclone"})) == {"prevalence": 2, **rest}

    tumour = reads / "SIM-0002/tumor.bam"
    content, dates = tumour.read_bytes(), tumour.stat()
    try:
        tumour.write_bytes(content[:-100])
        os.utime(tumour, ns=(dates.st_atime_ns, dates.st_mtime_ns))
        assert planned(configure(reads, out)) == {"call": 1, "copy_number": 1, "prevalence": 1, "annotate": 1, **rest}
    finally:
        tumour.write_bytes(content)
        os.utime(tumour, ns=(dates.st_atime_ns, dates.st_mtime_ns))


def test_no_writable_home_is_needed(reads, out):
    homeless = os.environ | {"HOME": "/dev/null/home", "XDG_CACHE_HOME": ""}
    dry = run(configure(reads, out), "--dry-run", env=homeless)
    assert dry.returncode == 0, dry.stdout


def test_a_bad_config_stops_before_any_job(reads, out):
    stopped = run(configure(reads, out), "--config", "genes=gone.gtf")
    assert stopped.returncode == 2 and "gone.gtf does not exist" in stopped.stdout
    assert "Traceback" not in stopped.stdout and not (out / "logs").exists()


def test_a_bad_patient_is_named_and_left_out_only_on_request(reads, clean, out, tmp_path):
    """The others give reads, a VCF with a purity, and a MAF without read counts."""
    shutil.copytree(clean, out, ignore=shutil.ignore_patterns("gathered"))
    whole = (reads / "SIM-0002/tumor.bam").read_bytes()
    (tmp_path / "cut.bam").write_bytes(whole[: len(whole) // 2])
    shutil.copy(reads / "SIM-0002/tumor.bam.bai", tmp_path / "cut.bam.bai")
    calls = pd.read_csv(clean / "patients/SIM-0002/calls/somatic.tsv", sep="\t")
    maf = calls[["chrom", "pos", "ref", "alt"]].assign(Tumor_Sample_Barcode="T4")
    pd.concat([maf, maf[:3].assign(Tumor_Sample_Barcode="T5")]).to_csv(tmp_path / "all.maf", sep="\t", index=False)
    rows = [
        {"patient": "SIM-0001", "normal": reads / "SIM-0001/normal.bam", "tumor": reads / "SIM-0001/tumor.bam"},
        {"patient": "SIM-0002", "normal": reads / "SIM-0002/normal.bam", "tumor": "cut.bam"},
        {"patient": "SIM-0003", "variants": clean / "patients/SIM-0002/calls/somatic.vcf", "purity": 0.75},
        {"patient": "SIM-0005", "variants": "all.maf", "sample": "T5"},
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "sheet.csv", index=False)
    config = configure(reads, out, samples=str(tmp_path / "sheet.csv"))

    stopped = run(config)
    assert stopped.returncode == 2
    assert re.search("1 of 4 patients failed:\n  SIM-0002, in step 'call': .*truncated", stopped.stdout), stopped.stdout
    assert len(list(out.glob("patients/SIM-000[135]/prevalence/prevalence.tsv"))) == 3
    assert not (out / "report.html").exists()

    finished = run(config, "--skip-failed")
    assert finished.returncode == 0, finished.stdout
    exclusions = pd.read_csv(out / "exclusions.tsv", sep="\t")
    assert exclusions["patient"].tolist() == ["SIM-0002"] and "step 'call'" in exclusions["reason"][0]
    assert len(pd.read_csv(out / "subtypes.tsv", sep="\t")) == 39
    mutations = pd.read_csv(out / "gathered/mutations.tsv", sep="\t").groupby("patient")
    assert mutations["gene"].count()[["SIM-0003", "SIM-0005"]].tolist() == [len(calls), 3]
    assert mutations["prevalence"].count()[["SIM-0003", "SIM-0005"]].tolist() == [len(calls), 0]
    assert mutations["tumour_content"].first()["SIM-0003"] == 0.75


def test_cram_gives_the_bams_tables_and_a_vcf_without_calls_is_no_failure(reads, clean, out, tmp_path):
    for name in ("normal", "tumor"):
        cram = str(tmp_path / f"{name}.cram")
        source = str(reads / f"SIM-0001/{name}.bam")
        pysam.view("-C", "-T", str(reads / "ref.fa"), "-o", cram, source, catch_stdout=False)
        pysam.index(cram)
    vcf = (clean / "patients/SIM-0002/calls/somatic.vcf").read_text()
    (tmp_path / "none.vcf").write_text(re.sub(r"(?m)^[^#].*\n", "", vcf))
    name = "../{Zoë} $(touch run) <b>'\\"
    (tmp_path / "sheet.csv").write_text(
        f"patient,normal,tumor,vcf\nSIM-0001,normal.cram,tumor.cram,\n{name},,,none.vcf\n"
    )
    (reference := tmp_path / "unindexed.fa").symlink_to(reads / "ref.fa")
    finished = run(configure(reads, out, samples=str(tmp_path / "sheet.csv"), reference=str(reference)), *TO_GATHER)
    assert finished.returncode == 0, finished.stdout
    found = tables(out)
    assert all(found[name] == text for name, text in tables(clean).items() if "SIM-0001" in name)
    mutations = pd.read_csv(out / "gathered/mutations.tsv", sep="\t", dtype=str).set_index("patient")
    assert pd.isna(mutations.loc[name, "pos"]) and mutations.loc["SIM-0001", "pos"].str.isdigit().all()
    assert not (out / "run").exists() and len([*out.glob("patients/*")]) == 2


def test_pyclone_vi_in_its_own_environment_gives_like_prevalences(needs, reads, clean, out):
    needs(launcher := os.environ.get("PROGNOMICS_PYCLONE_VI"), "PyClone-VI")
    shutil.copytree(clean, out)
    finished = run(configure(reads, out, prevalence={"engine": "pyclone-vi", "launcher": launcher}), *TO_GATHER)
    assert finished.returncode == 0, finished.stdout
    ours, theirs = (pd.read_csv(f / "gathered/mutations.tsv", sep="\t")["prevalence"] for f in (clean, out))
    assert theirs.notna().all() and 0 < (ours - theirs).abs().mean() < 0.1


def test_the_apptainer_profile_mounts_the_inputs_and_runs_jobs_in_the_image(reads, clean, tmp_path):
    """A script stands in for Apptainer: it notes how it was called, and runs the job on the host."""
    shutil.copytree(clean, out := tmp_path / "out")
    (image := tmp_path / "prognomics.sif").touch()
    script = (
        '#!/bin/bash\n[ "$1" = --version ] && echo "apptainer version 1.4.5" && exit\n'
        f'printf "%s\\n" "$@" > {tmp_path}/words; exec "${{@: -3}}"\n'
    )
    (tmp_path / "apptainer").write_text(script)
    (tmp_path / "apptainer").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), os.path.dirname(sys.executable), os.environ["PATH"]])
    target = "patients/SIM-0001/annotation/annotation.tsv"
    config = configure(reads, out, container=str(image))
    options = ["--profile", "apptainer", target, "--force", "--rerun-triggers", "mtime"]
    finished = run(config, *options, env=os.environ | {"PATH": path})
    assert finished.returncode == 0, finished.stdout
    words = (tmp_path / "words").read_text().splitlines()
    assert re.search(f"^exec .* {image} bash -c .*exec python -P -m pipelines", " ".join(words))
    assert next(csv.reader([words[words.index("--mount") + 1]])) == ["type=bind", f"src={reads}", f"dst={reads}"]
    assert tables(out) == tables(clean)


def test_a_patients_tumours_are_clustered_together_and_the_primary_is_analysed(reads, tmp_path):
    fields = ["0/1:100,100\t0/1:100,100"] * 20 + ["0/0:196,4\t0/1:100,100"] * 10
    info = "Func.refGene=splicing;Gene.refGene=G"
    records = [f"1\t{n}\t.\tA\tC\t.\tweak\t{info}\tGT:AD\t{cells}\n" for n, cells in enumerate(fields, 1)]
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tx\ta\n"
    (tmp_path / "both.vcf").write_text(header + "".join(records))
    rows = "SIM-0001,a,relapse,both.vcf,1\nSIM-0001,x,,both.vcf,1\n"
    (tmp_path / "samples.csv").write_text("patient,sample,sample_type,vcf,purity\n" + rows)
    config = {"cohort": str(reads / "cohort"), "samples": "samples.csv", "accept_filters": "weak"}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    finished = run(tmp_path / "config.yaml", "--resources", "mem_mb=500", *TO_GATHER)
    assert finished.returncode == 0, finished.stdout
    clones = pd.read_csv(tmp_path / "results/patients/SIM-0001/prevalence/prevalence.clones.tsv", sep="\t")
    assert clones["cellular_prevalence"].tolist() == pytest.approx([1, 1, 1, 0.04], abs=0.02)
    assert pd.read_csv(tmp_path / "results/gathered/mutations.tsv", sep="\t")["prevalence"].count() == 20
