import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from omics import InputError
from omics.simulation import simulate_cohort
from pipelines.survival import SurvivalSettings, analyse_survival
from pipelines.survival.variables import find_variable

DAYS = ("--time-unit", "days")


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def analyse(cohort, **settings):
    return analyse_survival(cohort, SurvivalSettings(**settings))


@pytest.fixture(scope="module")
def cohort():
    cohort = simulate_cohort(80, features={"mrna": 12})
    genes = cohort.layers["mrna"].set_axis(["KRAS|3845", *(f"G{n}|{n}" for n in range(11))], axis=1)
    calls = {"patient": cohort.patients[:60], "gene": ["KRAS", "TTN", "TTN"] * 20, "chrom": "1", "pos": range(1, 61)}
    calls |= {
        "ref": "C",
        "alt": "T",
        "consequence": "missense_variant",
        "ref_counts": 30,
        "alt_counts": 20,
        "filter": "PASS",
    }
    return replace(cohort, layers={"mrna": genes}, mutations=pd.DataFrame(calls))


def test_veterans_groups_and_model_are_those_of_r(cli, shared, tmp_path):
    options = ["--by", "celltype", "--covariates", "karno,trt", "--reference-level", "Squamous", *DAYS]
    assert cli("survival", shared / "tabular/r_survival/veteran.csv", *options, "--out", tmp_path).code == 0
    groups = read(tmp_path, "groups").iloc[:, :4].to_numpy().tolist()
    assert groups == [
        ["adeno", 27, 26, 51],
        ["large", 27, 26, 156],
        ["smallcell", 48, 45, 51],
        ["squamous", 35, 31, 118],
    ]
    model = read(tmp_path, "cox").query("model == 'multivariable'").set_index("level")["hazard_ratio"]
    assert list(model[["smallcell", "adeno"]].round(3)) == [2.282, 3.171]
    page = html.unescape((tmp_path / "report.html").read_text())
    assert "Restricted means need no such assumption" in page
    assert "Kaplan EL" in page
    assert not any(absent in page for absent in ("Gray RJ", "lifelines", "nan%"))


def test_progression_of_mgus_allows_for_death(cli, shared, tmp_path):
    table = pd.read_csv(shared / "tabular/r_survival/mgus2.csv")
    cause = np.where(table["pstat"], "progression", np.where(table["death"], "death", "censored"))
    pd.DataFrame({"months": table["ptime"], "cause": cause}).to_csv(tmp_path / "mgus.csv", index=False)
    options = ["--time", "months", "--event", "cause", "--positive", "progression", "--competing", "death"]
    assert cli("survival", tmp_path / "mgus.csv", *options, "--out", tmp_path / "out").code == 0
    curve = read(tmp_path / "out", "incidence").query("cause == 'progression' and days <= 7305.001")
    assert round(curve["incidence"].iloc[-1], 4) == 0.0998


def test_an_onset_and_rows_of_spells_give_the_same_model(cli, shared, tmp_path):
    path = shared / "tabular/r_survival/myeloid.csv"
    table = pd.read_csv(path)[["id", "trt", "futime", "death", "txtime"]].assign(tstart=0, transplant=0)
    later = table["txtime"] < table["futime"]
    before = table[later].assign(futime=table["txtime"], death=0)
    spells = pd.concat([table[~later], before, table[later].assign(tstart=table["txtime"], transplant=1)])
    spells.drop(columns="txtime").to_csv(tmp_path / "spells.csv", index=False)
    options = ["--time", "futime", "--event", "death", "--by", "trt", *DAYS, "--out"]
    assert cli("survival", path, "--onset", "txtime", *options, tmp_path / "a").code == 0
    changing = ["--entry", "tstart", "--covariates", "transplant"]
    assert cli("survival", tmp_path / "spells.csv", *changing, *options, tmp_path / "b").code == 0
    for name in ("cox", "groups"):
        pd.testing.assert_frame_equal(*(read(tmp_path / out, name).select_dtypes("number") for out in "ab"))


def test_a_gene_is_asked_about_where_it_is_both_measured_and_mutated(cohort):
    with pytest.raises(InputError, match=r"(?s)by=mrna:kras.*by=mutation:kras"):
        analyse(cohort, by=["kras"])
    assert list(analyse(cohort, by=["G3"], cut="quartiles").tables["groups"]["patients"]) == [20] * 4
    mutated = analyse(cohort, by=["mutation:KRAS"])
    assert mutated.tables["groups"].set_index("group")["patients"].to_dict() == {"Wild type": 40, "Mutated": 20}
    assert list(mutated.cohort.exclusions["reason"]) == ["KRAS mutation is unknown"] * 20


def test_a_column_may_have_a_comma_in_its_name(cohort):
    renamed = replace(cohort, clinical=cohort.clinical.rename(columns={"true_subtype": "Arm, planned"}))
    assert analyse(renamed, by=["sex", "Arm", "planned"]).groups.name == "sex, Arm, planned"


def test_the_best_cut_gets_no_test_that_ignores_the_search(cohort):
    tables = analyse(cohort, by=["age"], cut="best").tables
    assert list(tables["tests"]["test"]) == ["Best cut"]
    assert tables["restricted_means"]["p_value"].isna().all()
    assert list(tables["cox"]["level"]) == ["per year"]


def test_a_column_of_another_file_is_matched_by_patient(cohort, tmp_path):
    labels = cohort.clinical[["true_subtype"]].assign(in_training=True)
    labels[::-1].to_csv(tmp_path / "labels.csv", index_label="patient")
    found = analyse(cohort, by=[f"{tmp_path}/labels.csv:true_subtype"])
    expected = analyse(cohort, by=["true_subtype"]).tables["groups"]
    pd.testing.assert_frame_equal(found.tables["groups"], expected, check_dtype=False)
    assert "trained on 80" in found.cautions[0]


def test_without_events_or_variation_the_result_is_defined_or_refused(cohort):
    quiet = replace(cohort, endpoints={"OS": cohort.outcome("OS").assign(event=False)})
    assert analyse(quiet, by=["sex"]).tables["groups"]["median_days"].isna().all()
    with pytest.raises(InputError, match="'flat' is constant"):
        analyse(replace(cohort, clinical=cohort.clinical.assign(flat=1.5)), by=["flat"])


def test_a_notebook_shows_text_as_text_and_none_of_a_cohorts_patients(cohort):
    named = replace(cohort, name="<script>")
    assert "&lt;script&gt;: 80 simulated patients" in named._repr_html_()
    assert cohort.patients[0] not in named._repr_html_()
    page = analyse(named, by=["sex"])._repr_html_()
    assert "median_days" in page
    assert "<script>" not in page


def test_a_doubled_genome_is_not_taken_for_sequencing_depth():
    cohort = simulate_cohort(40, features={"mrna": 30})
    ploidy = np.resize([2.0, 4.0], (40, 1))
    copies = ploidy + np.random.default_rng(0).integers(0, 2, (40, 30))
    layer = pd.DataFrame(copies, cohort.patients).add_prefix("GENE")
    cohort = replace(cohort, layers={"cnv": layer}, scales={"cnv": "linear"})
    assert find_variable(cohort, "cnv:GENE0", "OS", "by", []).to_numpy() == pytest.approx(np.log2(copies[:, 0] + 1))
