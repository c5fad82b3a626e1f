"""The config, the sheet and the plan, without Snakemake."""

import json
import re
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest
import yaml
from hypothesis import given, strategies as st

from omics.errors import InputError
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.prognosis.settings import RunSettings
from pipelines.workflow import TEMPLATE
from pipelines.workflow.checks import check_plan
from pipelines.workflow.job import failure
from pipelines.workflow.plan import Plan
from pipelines.workflow.settings import Analysis, Settings, check_settings
from pipelines.workflow.sheet import Tumour, read_sheet

SHEET = "patient\tnormal\ttumor\nSIM-0001\tn1.bam\tt1.bam\nSIM-0002\tn2.bam\tt2.bam\n"
CONFIG = {"cohort": "cohort", "samples": "samples.tsv", "reference": "reference.fa", "genes": "genes.gtf"}
STEPS = ("call", "copy_number", "prevalence", "annotate")


@pytest.fixture
def folder(tmp_path):
    write_cohort(simulate_cohort(20, features={"mrna": 30}), tmp_path / "cohort")
    for name in ("n1.bam", "t1.bam", "n2.bam", "t2.bam", "a.vcf", "reference.fa", "genes.gtf", "other.gtf"):
        (tmp_path / name).write_text(name)
    (tmp_path / "samples.tsv").write_text(SHEET)
    return tmp_path


def checked(folder, *, apptainer=False, **changes):
    plan = Plan.of(check_settings(CONFIG | changes, folder / "config.yaml"))
    check_plan(plan, folder / "config.yaml", apptainer=apptainer)
    return plan


def test_init_writes_every_key_at_its_default_and_replaces_nothing(cli, folder):
    assert cli("init", folder).code == 0
    written = yaml.safe_load((folder / "config.yaml").read_text())
    assert check_settings(written, folder / "config.yaml") == check_settings(CONFIG, folder / "config.yaml")
    assert set(written) == set(Settings.model_fields)
    for name in (*STEPS, "analysis"):
        assert set(written[name]) == set(Settings.model_fields[name].annotation.model_fields)
    (folder / "config.yaml").write_text("mine")
    assert cli("init", folder / "config.yaml").code == 2
    assert (folder / "config.yaml").read_text() == "mine" != TEMPLATE.read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"refrence": "x"}, "no key 'refrence'. Write 'reference'"),
        ({"call": {"engine": "mutect"}}, "call.engine: 'mutect' is not allowed.*'builtin' or 'varscan'"),
        ({"call": "varscan"}, "call: 'varscan' is not a section"),
        ({"call": {"regions": 0}}, "call.regions: '0'"),
        ({"cohort": None}, "cohort: this key needs a value"),
        ({"genes": "gone.gtf", "targets": "gone.bed"}, "(?s)gone.bed does not exist.*gone.gtf does not exist"),
        ({"reference": None}, "reference: BAM files need this key"),
        ({"out": "a.vcf"}, "is a file"),
        ({"out": "cohort"}, "the cohort's own folder"),
        ({"out": "run{1}"}, "brace"),
        ({"samples": None, "prevalence": {"engine": "pyclone"}}, "prevalence.engine: .* 'samples'"),
        ({"analysis": {"endpoints": "OS, PFI"}}, "no endpoint 'PFI'"),
        ({"analysis": {"covariates": ["age", "weight"]}}, "weight"),
        ({"apptainer": True}, "container: running with Apptainer needs this key"),
    ],
)
def test_bad_config_is_refused_with_its_cause(folder, changes, message):
    with pytest.raises(InputError, match=message):
        checked(folder, **changes)


@pytest.mark.parametrize("text", ["cohort: [a\n", "just words\n"])
def test_unreadable_config_ends_with_code_2(cli, tmp_path, text):
    pytest.importorskip("snakemake")
    (tmp_path / "config.yaml").write_text(text)
    outcome = cli("workflow", tmp_path / "config.yaml")
    assert outcome.code == 2 and "config.yaml is not" in outcome.err


def test_all_faults_of_a_sheet_are_named_at_once(folder):
    rows = {
        "A,n1.bam,t1.bam,,,": None,
        "a,n2.bam,t2.bam,,,": "also in row 1",
        "B,n2.bam,t1.bam,,,": "also the tumour of row 1",
        "C,n2.bam,n2.bam,,,": "the same file",
        "D,n2.bam,gone.bam,,,": "column 'tumor': .*gone.bam does not exist",
        "E,n2.bam,,,,": "it has 'normal'. Give",
        "F,n2.bam,t2.bam,a.vcf,,": "it has 'normal' and 'tumor' and 'variants'",
        "G,,,a.vcf,60,": "'purity' holds '60'",
        "I,,,a.vcf,high,": "neither a number nor a file",
        "H,,,a.vcf,,1": "'sex' holds '1'",
        ",,,a.vcf,,": "'patient' is empty",
    }
    (folder / "samples.csv").write_text("\n".join(["patient,normal,tumor,variants,purity,sex", *rows]))
    with pytest.raises(InputError) as refusal:
        read_sheet(folder / "samples.csv")
    expected = [f"Row {number} .*{message}" for number, message in enumerate(rows.values(), 1) if message]
    for line, pattern in zip(str(refusal.value).splitlines()[1:], expected, strict=True):
        assert re.search(pattern, line)


def test_sheet_as_a_spreadsheet_saves_it(folder):
    text = "My samples\r\n\r\nPatient ID;Normal BAM;Tumour BAM;VCF;Purity;Gender\r\n"
    text += "007; n1.bam ;t1.bam;;0,6;F\r\n;;;;;\r\n008;NA;-;a.vcf;45 %;Male\r\n"
    (folder / "samples.csv").write_text(text, encoding="utf-8-sig")
    assert read_sheet(folder / "samples.csv") == [
        Tumour("007", folder / "n1.bam", folder / "t1.bam", purity=0.6, sex="female"),
        Tumour("008", variants=(folder / "a.vcf",), purity=0.45, sex="male"),
    ]


def test_sheet_of_other_patients_is_refused(folder):
    (folder / "samples.tsv").write_text(SHEET.replace("SIM-", "P"))
    with pytest.raises(InputError, match=r"no shared patients.*'P0001'.*'SIM-0001'"):
        checked(folder)


def test_a_misspelt_patient_is_pointed_out(folder, caplog):
    (folder / "samples.tsv").write_text(SHEET.replace("SIM-0002", "SIN-0002").replace("SIM-0001", "sim.0001"))
    checked(folder)
    assert "1 patient(s) of the sheet, the first being 'SIN-0002'" in caplog.text


def test_config_sheet_and_cohort_can_share_a_folder(folder):
    for file in (folder / "cohort").glob("*.tsv"):
        file.rename(folder / file.name)
    (folder / "genes.gtf").unlink()
    assert len(checked(folder, cohort=".", genes="other.gtf").patients) == 2


def test_excluded_patient_needs_no_files(folder):
    (folder / "t2.bam").unlink()
    (folder / "out.txt").write_text("SIM-0002\n")
    assert list(checked(folder, exclude="out.txt").patients) == ["SIM-0001"]


@given(st.lists(st.text(min_size=1, max_size=80), min_size=2, max_size=2, unique=True))
def test_any_name_gets_a_safe_folder_of_its_own(names):
    first, second = (Tumour(name).folder for name in names)
    assert first != second
    assert re.fullmatch(r"\w[\w.-]{0,68}", first, re.ASCII)


def tasks(plan):
    jobs = {(step, name): plan.task(step)({"patient": name}) for step in STEPS for name in plan.patients}
    return jobs | {(step, None): plan.task(step)({}) for step in ("gather", "analyse")}


@pytest.mark.parametrize(
    ("changes", "reached"),
    [
        ({"seed": 1}, {"analyse"}),
        ({"analysis": {"k": 3}}, {"analyse"}),
        ({"genes": "other.gtf"}, {"annotate"}),
        ({"prevalence": {"engine": "pyclone"}}, {"prevalence"}),
        ({"copy_number": {"engine": "sequenza"}}, {"copy_number"}),
        ({"call": {"allow_unmatched": True}}, {"call"}),
        ({"call": {"launcher": "unused by the built-in engine"}}, set()),
    ],
)
def test_a_setting_reaches_only_the_steps_that_use_it(folder, changes, reached):
    before, after = tasks(checked(folder)), tasks(checked(folder, **changes))
    assert {step for step, name in before if before[step, name] != after[step, name]} == reached


def test_the_config_has_every_setting_of_run():
    assert {field.name for field in fields(RunSettings)} - set(Analysis.model_fields) == {"preset", "seed", "cores"}


@pytest.fixture
def job(folder, monkeypatch):
    """job(step, patient, table) runs a step as the plan says, and returns one of its tables."""
    monkeypatch.chdir(folder)

    def run(step, patient, table):
        plan = Plan.of(check_settings(CONFIG, folder / "config.yaml"))
        task = json.loads(plan.task(step)({"patient": patient}))
        resolve_name(task["run"])(**task["with"])
        return pd.read_csv(Path(task["with"]["out"], table), sep="\t")

    return run


def write_maf(path, *samples):
    rows = "".join(f"{sample}\t1\t{position}\tA\tC\n" for position, sample in enumerate(samples, 1))
    path.write_text("Tumor_Sample_Barcode\tchrom\tpos\tref\talt\n" + rows)


def test_one_tumours_calls_are_never_given_to_two_patients(folder, job):
    write_maf(folder / "a.maf", "A")
    (folder / "samples.tsv").write_text("patient\tmaf\nB\ta.maf\n")
    assert job("read_variants", "B", "somatic.tsv")["sample"].tolist() == ["B"]
    (folder / "samples.tsv").write_text("patient\tmaf\nA\ta.maf\nB\ta.maf\n")
    assert job("read_variants", "A", "somatic.tsv")["sample"].tolist() == ["A"]
    with pytest.raises(InputError, match="no sample of 'B'"):
        job("read_variants", "B", "somatic.tsv")


def test_a_cohorts_files_give_each_patient_the_primary_tumour_or_nothing(folder, job):
    write_maf(folder / "a.maf", "TCGA-AA-0001-06A", "TCGA-AA-0001-01A", "TCGA-AA-0002-01A")
    (folder / "p.tsv").write_text("sample\tpurity\nTCGA-AA-0001-01\t0.4\nTCGA-AA-0003-01\t0.5\n")
    rows = "TCGA-AA-0001-10\t1\t1\t900\t0\nTCGA-AA-0001-01\t1\t1\t500\t0.3\nTCGA-AA-0002-10\t1\t1\t900\t0\n"
    (folder / "s.seg").write_text("sample\tchrom\tstart\tend\tSegment_Mean\n" + rows)
    rows = "".join(f"TCGA-AA-000{number}\ta.maf\tp.tsv\ts.seg\n" for number in (1, 2))
    (folder / "samples.tsv").write_text("patient\tmaf\tpurity\tsegments\n" + rows)
    assert job("read_variants", "TCGA-AA-0001", "somatic.tsv")["pos"].tolist() == [2]
    assert job("copy_number", "TCGA-AA-0001", "purity.tsv")["purity"].tolist() == [0.4]
    assert job("copy_number", "TCGA-AA-0001", "segments.tsv")["end"].tolist() == [500]
    assert job("copy_number", "TCGA-AA-0002", "purity.tsv")["purity"].isna().tolist() == [True]
    assert job("copy_number", "TCGA-AA-0002", "segments.tsv").empty


def test_large_pairs_are_scattered_by_region(folder):
    with (folder / "t1.bam").open("wb") as sparse:
        sparse.truncate(9 * 10**9)
    plan = checked(folder)
    assert plan.inputs("call")({"patient": "SIM-0001"}) == [f"patients/SIM-0001/regions/{n}.part" for n in range(3)]
    assert json.loads(plan.task("call_region")({"patient": "SIM-0001", "region": "2"}))["with"]["parts"] == 3
    assert str(folder / "t2.bam") in plan.inputs("call")({"patient": "SIM-0002"})


def test_results_inside_the_cohort_are_not_its_inputs(folder):
    (folder / "cohort/results").mkdir()
    (folder / "cohort/results/metrics.tsv").write_text("old")
    files = checked(folder, out="cohort/results").cohort_files
    assert [path.name for path in files] == ["clinical.tsv", "cohort.yaml", "mrna.tsv"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("A note\nDone: 1.00 s of CPU, at most 90 MB\n", None),
        ("A note\nError: varscan failed:\n  Error: no heap\n", "varscan failed: Error: no heap"),
        ("Traceback (most recent call last):\n  File x\nMemoryError\n", "It crashed with MemoryError"),
        ("", "It left no message: it may have run out of memory, time or disk space, or not have started."),
    ],
)
def test_a_log_says_why_its_job_failed(tmp_path, text, reason):
    (tmp_path / "log").write_text(text)
    assert failure(tmp_path / "log") == reason


def test_sareks_sheet_of_reads_pairs_each_tumour_with_its_normal(folder):
    header, rows = "patient,sex,status,sample,cram,crai", ["A,XY,1,relapse,t2.bam,x", "A,XY,0,blood,n1.bam,x"]
    (folder / "s.csv").write_text("\n".join([header, *rows, "A,XY,1,first,t1.bam,x", "B,NA,0,alone,n2.bam,x"]))
    found = [(t.folder, t.normal.name, t.tumor.name, t.sex) for t in read_sheet(folder / "s.csv")]
    assert found == [("A+first", "n1.bam", "t1.bam", "male"), ("A+relapse", "n1.bam", "t2.bam", "male")]
    for text in (f"{header}\n{rows[0]}", "patient,status,sample,lane,fastq_1\nA,1,T,1,t1.bam"):
        (folder / "s.csv").write_text(text)
        with pytest.raises(InputError, match=r"Row 1 .*recalibrated"):
            read_sheet(folder / "s.csv")


def test_sareks_sheet_of_calls_gives_one_callers_somatic_files(folder):
    rows = ["A,N,strelka,n1.bam", "A,T_vs_N,manta,n2.bam", "A,T_vs_N,strelka,t1.bam", "A,T_vs_N,strelka,t2.bam"]
    (folder / "s.csv").write_text(text := "\n".join(["patient,sample,variantcaller,vcf", *rows]))
    assert [(t.name, t.variants) for t in read_sheet(folder / "s.csv")] == [
        ("A", (folder / "t1.bam", folder / "t2.bam"))
    ]
    (folder / "s.csv").write_text(text + "\nA,T_vs_N,mutect2,a.vcf")
    with pytest.raises(InputError, match="by strelka, and this row by mutect2"):
        read_sheet(folder / "s.csv")


@pytest.mark.parametrize(
    ("listing", "file", "limit", "expected"),
    [
        ("0::/", "memory.max", "50000000", 50),
        ("0::/job/step", "job/memory.max", "50000000", 50),
        ("4:memory:/docker/hidden\n1:cpu:/", "memory/memory.limit_in_bytes", "70000000", 70),
        ("0::/", "memory.max", "max", None),
    ],
)
def test_the_local_profile_heeds_a_containers_memory(tmp_path, listing, file, limit, expected):
    psutil = pytest.importorskip("psutil")
    from pipelines.workflow.machine import memory_mb

    for name, text in {"proc/self/cgroup": listing, f"sys/fs/cgroup/{file}": limit}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_mb(tmp_path) == (expected or psutil.virtual_memory().total // 10**6)
