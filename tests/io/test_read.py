import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics import InputError, read_cohort
from omics.clinical.barcodes import parse_barcode, patient_id
from omics.io.assemble import assemble_cohort
from omics.io.description import named_files
from omics.preprocessing.identifiers import gene_identifiers, match_features
from omics.preprocessing.scales import settle_scale

VALUES = pd.DataFrame(
    {"KRAS": [1.5, 2.5, 3.5], "TP53": [4.25, np.nan, 6.5]}, pd.Index(["P1", "P2", "P3"], name="patient")
)


@pytest.mark.parametrize(
    "text",
    [
        "feature\tP3\tP1\tP2\nKRAS\t3.5\t1.5\t2.5\nTP53\t6.5\t4.25\t\n",
        "id\tKRAS\tTP53\nP2\t2.5\tNA\nP1\t1.5\t4.25\nP3\t3.5\t6.5\n",
        "P1\tP2\tP3\nKRAS\t1.5\t2.5\t3.5\nTP53\t4.25\tNA\t6.5\n",
        ",p1,p2,p3\nKRAS,1.5,2.5,3.5\nTP53,4.25,NA,6.5\n__no_feature,1,1,1\n",
        "P1;P2;P3;Entrez_Gene_Id;Hugo_Symbol\n1,5;2,5;3,5;3845;KRAS\n4,25;;6,5;7157;TP53\n",
    ],
)
def test_a_layer_is_matched_by_identifier_in_any_layout(folder, text):
    cohort = read_cohort(folder(mrna=text))
    pd.testing.assert_frame_equal(cohort.layers["mrna"], VALUES.astype(np.float32))
    assert list(cohort.patients) == ["P1", "P2", "P3", "P4"]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
@pytest.mark.parametrize("turn", [False, True])
def test_layers_in_workbooks_and_parquet(folder, suffix, turn):
    path = folder(mrna=None)
    getattr(VALUES.T if turn else VALUES, "to_excel" if suffix == "xlsx" else "to_parquet")(path / f"mrna.{suffix}")
    pd.testing.assert_frame_equal(read_cohort(path).layers["mrna"], VALUES.astype(np.float32))


def test_identifiers_that_r_and_spreadsheets_changed(folder):
    clinical = "patient\tage\n01CO-1\t1\n007\t2\n"
    layer = read_cohort(folder(clinical=clinical, mrna="gene\tX01CO.1\t7\nA\t1.5\t2.5\n")).layers["mrna"]
    assert layer["A"].to_dict() == {"007": 2.5, "01CO-1": 1.5}


def test_identifiers_are_found_in_a_column_of_any_name(folder):
    cohort = read_cohort(folder(clinical=",age,Tumour code\n1,50,P2\n2,60,P1\n3,70,P3\n"))
    assert cohort.clinical["age"].to_dict() == {"P1": 60, "P2": 50, "P3": 70}


def test_numbered_samples_are_not_taken_for_numbered_patients(folder):
    with pytest.raises(InputError, match="cannot be matched safely"):
        read_cohort(folder(clinical="patient\tsample\n1\t2\n2\t1\n", mrna="gene\t1\t2\nA\t1.5\t2.5\n"))


@pytest.mark.parametrize("clinical", [None, "patient\tage\nP1\t50\n"])
def test_one_patient_without_outcomes_can_be_read(folder, clinical):
    cohort = read_cohort(folder(clinical=clinical, mrna="feature\tP1\nKRAS\t1.5\nTP53\t4.25\n"))
    assert cohort.layers["mrna"].to_dict("index") == {"P1": {"KRAS": 1.5, "TP53": 4.25}}
    assert not cohort.endpoints


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"mrna": "gene\tQ1\tQ2\nA\t1\t2\n"}, "no shared patients.*'Q1'.*'P1'"),
        ({"clinical": None, "mirna": "gene\tQ1\tQ2\nA\t1\t2\n"}, "no shared patients"),
        ({"mrna": "gene\tP1\tP1\nA\t1\t2\n"}, "duplicate identifier 'P1'"),
        ({"clinical": "patient\tage\nP1\t50\nP1\t60\n"}, "duplicate identifier 'P1'.*'age'"),
        ({"mrna": "gene\tP1\tP2\nA\t1\t2\nB\t3\tlow\n"}, "row 'B', column 'P2' holds 'low'"),
        ({"mrna": "gene\tP1\tP2\nA\t1\tfailed\nB\t3\tfailed\n"}, "text, not numbers"),
        ({"mrna": "gene\tP1\tP2\nA\t1\t2\nB\t3\nC\t1\t1\n"}, "'B' has 2 fields"),
        ({"clinical": "patient\tOS\tOS.time\nP1\t2\t5\n"}, "column 'OS' holds 2"),
        ({"clinical": "patient\tOS\tOS.time\nP1\t1\tlong\n"}, "column 'OS.time' holds 'long'"),
        ({"clinical": "age\tsize\n50\t1\n"}, "no column that identifies patients"),
        ({"mrna.old": "gene\tP1\nA\t1\n"}, "holds both"),
    ],
)
def test_bad_input_ends_with_its_cause(folder, cli, files, cause):
    path = folder(**files)
    with pytest.raises(InputError, match=cause):
        read_cohort(path)
    assert cli("inspect", path).code == 2


def test_one_sample_stands_for_each_patient_and_the_rest_are_listed(folder):
    names = ["0001-01B-11R-A9-07", "0001-01A-11R-A001-07", "0001-01A-11R-A002-07", "0001-11A", "0001-06A", "0002-02A"]
    names += ["0003-01A-11W-A009-07", "0003-01B-11D-A001-07", "0004-01A"]
    header = "\t".join(f"TCGA-ZZ-{name}" for name in names)
    cohort = read_cohort(folder(clinical=None, mrna=f"gene\t{header}\nA\t1\t2\t3\t4\t5\t6\t7\t8\tNA\n"))
    assert cohort.layers["mrna"]["A"].to_dict() == {"TCGA-ZZ-0001": 3, "TCGA-ZZ-0003": 8}
    assert cohort.normals["mrna"]["A"].tolist() == [4]
    gone = cohort.exclusions[cohort.exclusions["scope"] == "cohort"]
    assert sorted(gone["patient"]) == ["TCGA-ZZ-0002", "TCGA-ZZ-0004"]
    assert len(cohort.exclusions) == len(names) - 3


def test_a_cohort_of_metastases_keeps_them():
    layer = pd.DataFrame({"A": [1.5, 2.5, 3.5]}, ["TCGA-ZZ-0001-06", "TCGA-ZZ-0002-06", "TCGA-ZZ-0003-01"])
    assert len(assemble_cohort(layers={"mrna": layer}).layers["mrna"]) == 3


@given(
    st.lists(st.tuples(st.integers(1, 5), st.sampled_from(["01A", "01B", "02A", "06A", "11A"])), unique=True),
    st.randoms(),
)
def test_nobody_is_lost_and_order_does_not_matter(samples, random):
    names = [f"TCGA-ZZ-000{patient}-{kind}" for patient, kind in [(0, "01A"), *samples]]
    layer = pd.DataFrame({"A": np.arange(len(names)) + 0.5}, names)
    cohort = assemble_cohort(layers={"mrna": layer})
    gone = cohort.exclusions.loc[cohort.exclusions["scope"] == "cohort", "patient"]
    assert sorted([*cohort.patients, *set(gone)]) == sorted({name[:12] for name in names})
    shuffled = assemble_cohort(layers={"mrna": layer.loc[random.sample(names, len(names))].T})
    pd.testing.assert_frame_equal(shuffled.layers["mrna"], cohort.layers["mrna"])


def test_a_sample_table_says_whose_samples_are_whose(folder):
    samples = "sample\tpatient\tsample_type\na\tP1\tNormal\nb\tP1\tTumour\nc\tP2\tAbnormal tissue\n"
    cohort = read_cohort(folder(samples=samples, mrna="gene\ta\tb\tc\nA\t1\t2\t3\n"))
    assert cohort.layers["mrna"]["A"].to_dict() == {"P1": 2, "P2": 3}
    assert list(cohort.normals["mrna"].index) == ["a"]


def test_repeated_features_are_merged_and_noted(folder):
    cohort = read_cohort(folder(mrna="gene\tP1\nA\t1\nA\t2\nB\t7\n", mirna="gene\tP1\nA\t1.5\nA\t2.5\n"))
    assert cohort.layers["mrna"].loc["P1"].to_dict() == {"A": 3, "B": 7}
    assert cohort.layers["mirna"].loc["P1", "A"] == 2
    assert sum("duplicate identifier" in note for note in cohort.notes) == 2


@pytest.mark.parametrize("text", ["P2\nP4\n", "patient\twhy\np2\tlate\nP4\tlate\n", "P2,P4\n", "# why\nP2\nP4\nP9"])
def test_patients_are_excluded_on_request(folder, write, text):
    cohort = read_cohort(folder(), exclude=write("exclude.txt", text))
    assert list(cohort.patients) == list(cohort.layers["mrna"].index) == ["P1", "P3"]
    assert list(cohort.exclusions["patient"]) == ["P2", "P4"]


def test_a_description_adds_layers_scales_and_endpoints(folder, write):
    folder(clinical="code\tweeks\tfell\nP1\t2\tyes\nP2\t3\tno\nP3\t4\tno\n", mrna="gene\tP1\nENSG00000133703.9\t5\n")
    write("scans.csv", "case,volume,skewness\nP1,4000,-0.5\nP2,900,0.25\n")
    write("genes.gtf", 'chr12\tx\tgene\t1\t2\t.\t+\t.\tgene_id "ENSG00000133703.13"; gene_name "KRAS";\n')
    write("gone.txt", "P3\n")
    path = write(
        "study.yaml",
        "base: cohort\npatient_column: code\nlayers:\n  radiomics: scans.csv\nscales: {mrna: linear}\n"
        "genes: genes.gtf\nendpoints:\n  falls: {time: weeks, event: fell, unit: weeks}\nexclude: gone.txt\n",
    )
    cohort = read_cohort(path)
    assert cohort.scales == {"mrna": "linear", "radiomics": "other"}
    assert cohort.layers["radiomics"]["skewness"].to_dict() == {"P1": -0.5, "P2": 0.25}
    assert list(cohort.layers["mrna"]) == ["KRAS|ENSG00000133703.9"]
    assert cohort.outcome("falls").to_dict("list") == {"time": [14, 21], "event": [True, False]}
    assert [file.name for file in named_files(path)] == ["cohort", "scans.csv", "genes.gtf", "gone.txt"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("clinicl: a.tsv", "key 'clinicl'"),
        ("base: [", "not valid YAML"),
        ("base: study.yaml", "its own base"),
        ("clinical: nothing.tsv", "does not exist"),
        ("base: cohort\nscales: {mrna: beta}", "declared as beta"),
        ("base: cohort\nendpoints: {OS: {time: t, event: e}}", "no column 't'"),
    ],
)
def test_a_bad_description_is_explained(folder, write, text, cause):
    folder()
    with pytest.raises(InputError, match=cause):
        read_cohort(write("study.yaml", text))


def test_inspect_counts_before_default_exclusions(folder, cli):
    clinical = "patient\tOS\tOS.time\tRedaction\nP1\t1\t0\t\nP2\t0\t0\t\nP3\t1\t40\tRedacted\nP4\t0\t100\t\n"
    path = folder(clinical=clinical)
    summary = json.loads(cli("inspect", path, "--json").out)
    assert (summary["patients"], summary["patients_used"]) == (4, 3)
    assert summary["endpoints"] == {"OS": {"patients": 4, "events": 2, "median_days": 20}}
    assert (summary["layers"]["mrna"]["patients"], summary["layers"]["mrna"]["features"]) == (3, 2)
    assert "redacted by TCGA" in cli("inspect", path).out
    assert read_cohort(path).outcome("OS")["time"].to_dict() == {"P1": 0.5, "P4": 100}
    assert "P3" in read_cohort(path, keep_flagged=True).patients


@pytest.mark.parametrize(
    "spelling",
    ["TCGA-2J-AAB1", "tcga.2j.aab1.01a", "TCGA_2J_AAB1_01", " TCGA-2J-AAB1-01A-11R-A41B-07", "TCGA.2J.AAB1.1"],
)
def test_barcodes_in_any_spelling(spelling):
    assert patient_id(spelling) == "TCGA-2J-AAB1"
    assert parse_barcode(spelling).kind in ("primary", None)


def test_genes_match_across_naming_schemes():
    gdc = pd.Index(
        ["KRAS|ENSG00000133703.13", "HLA-A|ENSG00000206503.1", "Y_RNA|ENSG00000000001.1", "Y_RNA|ENSG00000000002.1"]
    )
    assert match_features(pd.Index(["ENSG00000206503", "ENSG00000133703.9"]), gdc).tolist() == [1, 0]
    assert match_features(pd.Index(["hla.a", "KRAS|3845", "Y_RNA", "TP53"]), gdc).tolist() == [1, 0, -1, -1]
    assert match_features(pd.Index(["KRAS.3845", "OLD.7157"]), pd.Index(["TP53|7157", "KRAS"])).tolist() == [1, 0]
    found = gene_identifiers(pd.Index(["AC000061.1", "KRAS|3845", "ENSG00000000001"]))
    assert found["symbol"].tolist() == ["AC000061.1", "KRAS", None]


@pytest.mark.parametrize("patients", [1, 40])
def test_scales_are_told_from_values(patients):
    generator = np.random.default_rng(0)
    counts = generator.poisson(np.exp(generator.normal(5, 2, 300)), (patients, 300))
    beta = generator.beta(0.5, 0.5, counts.shape).clip(0.01, 0.99)
    cases = {"counts": counts, "linear": counts * 0.37, "log": np.log2(counts + 1), "beta": beta}
    cases |= {"mvalue": np.log2(beta / (1 - beta)), "zscore": generator.normal(size=counts.shape)}
    for scale, values in cases.items():
        assert settle_scale("methylation" if scale in ("beta", "mvalue") else "mrna", pd.DataFrame(values)) == scale


def test_a_file_nearly_named_for_a_role_is_pointed_out(write, caplog):
    write("mrna_counts.csv", "gene,A,B\nKRAS,1,2\n")
    read_cohort(write("clinical.csv", "patient,age\nA,50\nB,60\n").parent)
    assert "rename it to mrna.csv" in caplog.text


def test_a_failed_library_is_left_out_of_its_layer(write):
    rows = "".join(f"G{n},{n},0,{n % 2}\n" for n in range(60))
    write("mrna.csv", f"gene,A,B,C\n{rows}")
    cohort = read_cohort(write("clinical.csv", "patient,age\nA,50\nB,60\nC,70\n").parent)
    assert list(cohort.layers["mrna"].index) == ["A", "C"]
    assert cohort.exclusions.to_numpy().tolist() == [["B", "sample B has only zeros", "mrna"]]


@pytest.mark.parametrize("described", [False, True])
def test_an_extracted_tables_outcome_is_no_feature(tmp_path, described):
    patients = ["P1", "P2", "P3"]
    features = {"original_firstorder_Mean": [1.5, 2.5, 3.5], "original_glcm_Contrast": [7.0, 8.0, 9.0]}
    cases = pd.DataFrame({"patient": patients, "image": "ct.nii", "died": [0, 1, 1], "voxels": 900, **features})
    pd.DataFrame({"patient": patients, "age": 60}).to_csv(tmp_path / "clinical.csv", index=False)
    cases[::-1].to_csv(tmp_path / ("ct.csv" if described else "radiomics.csv"), index=False)
    if described:
        (tmp_path / "cohort.yaml").write_text("clinical: clinical.csv\nlayers: {ct: ct.csv}\n")
    [layer] = read_cohort(tmp_path).layers.values()
    assert layer.loc[patients].to_dict("list") == features


def test_a_normal_sample_is_left_out_once():
    clinical = pd.DataFrame({"sample": VALUES.index, "sample_type": ["tumor", "tumor", "normal"]})
    exclusions = assemble_cohort(clinical, {"mrna": VALUES}).exclusions
    assert exclusions[["patient", "scope"]].to_numpy().tolist() == [["P3", "cohort"]]
