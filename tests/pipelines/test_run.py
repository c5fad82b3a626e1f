import json
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from omics import InputError
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.prognosis import run

QUICK = ("--repeats", 1, "--folds", 3, "--endpoint", "OS")


def read(path):
    return pd.read_csv(path, sep="\t")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_paad_from_folder_to_report(cli, shared, tmp_path):
    folder, out = shared / "cohorts/tcga_paad", tmp_path / "results"
    assert cli("run", folder, "--out", out, *QUICK).code == 0

    metrics = read(out / "metrics.tsv")
    assert {"kaplan_meier", "clinical_cox", "integrated_cox", "svm"} < set(metrics["model"])
    assert metrics[["c_index", "ibs", "c_index_lower", "ibs_upper", "c_index_gain"]].notna().all(axis=None)
    assert {"logistic:clinical+drivers", "logistic:clinical+known_drivers"} < set(
        read(out / "feature_sets.tsv")["model"]
    )
    assert {"KRAS", "TP53"} < set(read(out / "drivers.tsv").query("selected")["gene"])

    subtyped, excluded = (set(read(out / name)["patient"]) for name in ("subtypes.tsv", "exclusions.tsv"))
    reviewed = set(read(shared / "cohorts/paad_extras/excluded_by_tcga_2017.tsv.gz")["Patient"])
    assert set(read(folder / "clinical.tsv.gz")["PATIENT_ID"]) <= subtyped | excluded
    assert reviewed <= excluded - subtyped

    page = (out / "report.html").read_text()
    assert page.index("Does omics add to clinical data?") < page.index("<h2>Prognosis: OS")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert (out / "figures/survival_OS.svg").exists()
    assert json.loads((out / "provenance.json").read_text())["settings"]["covariates"][0] == "AGE"

    overlap = cli("validate", out / "model", shared / "cohorts/tcga_paad_81", "--out", tmp_path / "validation")
    assert overlap.code == 2
    assert "which leaves 0" in overlap.err


@pytest.fixture(scope="module")
def clinical_only():
    return replace(simulate_cohort(60), layers={}, scales={})


def test_users_text_stays_text_and_bad_input_keeps_earlier_results(cli, clinical_only, tmp_path):
    hostile = "<script>$x^{$"
    clinical = clinical_only.clinical.rename(columns={"true_subtype": hostile}).assign(centre="A")
    write_cohort(replace(clinical_only, clinical=clinical), tmp_path / "cohort")
    out = tmp_path / "out"
    assert cli("run", tmp_path / "cohort", "--out", out, "--covariates", f"age,centre,{hostile}", *QUICK).code == 0
    page = (out / "report.html").read_text()
    assert "<script>" not in page
    assert "is left out: it is constant" in page
    assert "Simulated data" in page
    assert "The cohort has none." in page

    before = contents(out)
    censored = {"OS": clinical_only.outcome("OS").assign(event=False)}
    write_cohort(replace(clinical_only, endpoints=censored), tmp_path / "censored")
    for cohort, options, message in [
        ("censored", [], "OS has 0 events"),
        ("cohort", ["--endpoint", "PFI"], "no endpoint 'PFI'"),
        ("cohort", ["--covariates", "height"], "no column 'height'"),
        ("cohort", ["--horizon", 99999], "does not support a horizon"),
    ]:
        outcome = cli("run", tmp_path / cohort, "--out", out, *options)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert contents(out) == before


def test_the_papers_preset_says_what_it_does(cli, clinical_only, tmp_path):
    write_cohort(clinical_only, tmp_path / "cohort")
    assert cli("run", tmp_path / "cohort", "--out", tmp_path / "out", "--preset", "paper", *QUICK).code == 0
    assert "counts censored patients as event-free" in (tmp_path / "out/report.html").read_text()


def test_sizes_past_the_limits_are_refused_before_any_work(tmp_path):
    cohort = simulate_cohort(20_001, features={"mrna": 2})
    for options, message in [
        ({"folds": 10_000}, "folds must be from 2 to 20"),
        ({"repeats": 200}, "at most 500,000"),
        ({}, "20,000 patients at most"),
    ]:
        with pytest.raises(InputError, match=message):
            run(cohort, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_new_process_gives_the_same_files_on_one_core_and_on_two(tmp_path):
    write_cohort(simulate_cohort(60, features={"mrna": 80, "methylation": 80}), tmp_path / "cohort")
    options = ["--endpoint", "OS", "--folds", "5", "--repeats", "2"]
    for cores in "12":
        command = [sys.executable, "-m", "pipelines", "run", "cohort", "--out", cores, "--cores", cores, *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for name in ("metrics.tsv", "predictions.tsv", "report.html"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_delayed_entry_leaves_the_classifiers_out(tmp_path):
    cohort = simulate_cohort(80, features={})
    outcome = cohort.outcome("OS")
    cohort = replace(cohort, endpoints={"OS": outcome.assign(entry=(outcome["time"] / 3).clip(upper=100))})
    models = set(run(cohort, tmp_path, folds=2, repeats=1)["model"])
    assert ("clinical_cox" in models, "logistic" in models) == (True, False)
    assert "cannot allow for delayed entry" in (tmp_path / "report.html").read_text()
