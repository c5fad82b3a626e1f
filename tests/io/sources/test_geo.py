import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics import InputError, read_cohort

SAMPLES = ["GSM1", "GSM2", "GSM3", "GSM4"]
TISSUES = ["tissue: tumor", "tissue: adjacent normal", "tissue: tumor", "tissue: tumor"]
OUTCOMES = [
    ["os_months: 12", "", "OS_event: 0", "os_months: 3"],
    ["os_event: 1", "", "os_months: 24", "os_event: 1"],
]
PROBES = {"1_at": [1, 9, 2, 3], "2_at": [3, 9, 4, 5], "3_at": [5.5, 9, 6, "null"], "4_at": [7, 9, 7, 7]}
GENES = {"KRAS": [2, 3, 4], "DDR1": [5.5, 6, 0]}
PLATFORM = (
    '^PLATFORM = GPL1\n!Platform_title = 5" chip\n#ID = \n!platform_table_begin\nID\tGene Symbol\tGENE_NAME\n'
    '1_at\tKRAS\ta "ras\n2_at\tKRAS\t\n3_at\tDDR1 /// MIR4640\t\n4_at\tHBA1 /// HBA2\t\n!platform_table_end\n'
)


def series(characteristics=(TISSUES, *OUTCOMES), probes=PROBES, platforms=("GPL1",) * 4):
    lines = [
        ("!Series_geo_accession", ["GSE1"]),
        ("!Series_summary", ['A 5" needle']),
        ("!Sample_title", ["liver T_1", "liver N_1", "liver T_2", "liver T_3"]),
        ("!Sample_geo_accession", SAMPLES),
        ("!Sample_type", ["RNA" if probes else "SRA"] * 4),
        *(("!Sample_characteristics_ch1", cells) for cells in characteristics),
        ("!Sample_platform_id", platforms),
        ("!series_matrix_table_begin", []),
        ('"ID_REF"', SAMPLES),
    ]
    text = "".join("\t".join([key, *(f'"{cell}"' for cell in cells)]) + "\n" for key, cells in lines)
    text += "".join("\t".join([f'"{probe}"', *map(str, values)]) + "\n" for probe, values in probes.items())
    return text + "!series_matrix_table_end\n"


SAVED = {
    "as it comes": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
    "latin-1": lambda text: text.replace("needle", "µl").encode("latin-1"),
    "unquoted": lambda text: text.replace('"', ""),
    "semicolons": lambda text: text.replace('"', "").replace("\t", ";").replace("5.5", "5,5"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_series_gives_tumours_outcomes_and_genes(write, saved):
    write("GPL1.soft.gz", PLATFORM)
    path = write("GSE1_series_matrix.txt.gz", SAVED[saved](series()))
    for cohort in (read_cohort(path), read_cohort(path.parent)):
        assert cohort.layers["mrna"].fillna(0).to_dict("list") == GENES
        assert list(cohort.normals["mrna"].index) == ["GSM2"]
        assert (cohort.outcome("OS")["time"] / 30.4375).to_dict() == {"GSM1": 12, "GSM3": 24, "GSM4": 3}
        assert cohort.outcome("OS")["event"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    "genes",
    [
        PLATFORM,
        "^Annotation\n!platform_table_begin\nID\tGene title\tGene symbol\n1_at\t\tKRAS\n2_at\t\tKRAS\n3_at\t\tDDR1\n"
        "4_at\t\tHBA1///HBA2\n!platform_table_end\n",
        "#ID = x\nID\tgene_assignment\n1_at\tNM_1 // KRAS // a /// NM_2 // KRAS // b\n2_at\tNM_1 // KRAS // a\n"
        "3_at\tNM_3 // DDR1 // c\n4_at\t---\n",
        "affy,symbol\n1_at,KRAS\n2_at,KRAS\n3_at,DDR1\n4_at,HBA1\n4_at,HBA2\n",
    ],
)
def test_any_annotation_gives_the_same_genes(write, genes):
    write("a.txt", series()), write("b.txt", genes)
    cohort = read_cohort(write("c.yaml", "base: a.txt\ngenes: b.txt\n"))
    assert cohort.layers["mrna"].fillna(0).to_dict("list") == GENES


@given(st.lists(st.permutations(range(3)), min_size=4, max_size=4), st.sampled_from([None, "; ", ", "]))
def test_characteristics_in_any_order_keep_their_meaning(tmp_path_factory, orders, joint):
    cells = [[f"age: {50 + n}", f"grade: G{n}", f"note (1: a; 2: b): {n}"] for n in range(4)]
    cells = [[row[n] for n in order if n < 2 or not joint] for row, order in zip(cells, orders, strict=True)]
    path = tmp_path_factory.mktemp("g") / "s.txt"
    path.write_text(series([[joint.join(row) for row in cells]] if joint else [*zip(*cells, strict=True)]))
    clinical = read_cohort(path).clinical
    assert clinical[["age", "grade"]].to_numpy().tolist() == [[50 + n, f"G{n}"] for n in range(4)]
    assert joint or clinical["note (1: a; 2: b)"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "cells",
    [
        ["group: relapse", "group: no relapse", "group: relapse", "group: no relapse"],
        ["histology: Normal-like", "histology: Basal", "histology: LumA", "histology: LumB"],
        ["treatment: control", "treatment: drug", "treatment: drug", "treatment: control"],
        ["group: control", "group: case", "group: case", "group: control"],
        ["karyotype: normal", "karyotype: complex", "karyotype: normal", "karyotype: normal"],
        ["case: yes", "case: no", "case: yes", "case: no"],
    ],
)
def test_words_about_the_patient_set_no_tumour_aside(write, cells):
    assert list(read_cohort(write("s.txt", series([cells]))).layers["mrna"].index) == SAMPLES


def test_a_patients_samples_are_one_patient(write):
    patients = ["patient id: 07", "patient id: 07", "patient id: 08", "patient id: 09"]
    cohort = read_cohort(write("s.txt", series([TISSUES, patients])))
    assert cohort.layers["mrna"]["1_at"].to_dict() == {"07": 1, "08": 2, "09": 3}


def test_rounded_intensities_are_no_counts(write):
    assert read_cohort(write("s.txt", series(probes={"1_at": [100, 900, 200, 300]}))).scales == {"mrna": "linear"}


@pytest.mark.parametrize("labels", ["T_3 N_1 T_1 T_2", "GSM4_x GSM2_x GSM1_x GSM3_x", "T.3 N.1 T.1 T.2"])
def test_sequencing_takes_its_counts_from_the_supplement(write, labels):
    path = write("GSE1_series_matrix.txt", series(probes={}))
    assert any("supplementary table" in note for note in read_cohort(path).notes)
    rows = "".join(f"G{n} {n + 3} 9 {n + 1} {n + 2} 5\n" for n in range(20))
    write("GSE1_raw_counts.txt.gz", f"gene {labels} stranger\n{rows}".replace(" ", "\t"))
    write("GSE1_tpm.txt.gz", f"gene {labels} stranger\n{rows}".replace(" ", "\t"))
    cohort = read_cohort(path.parent)
    assert cohort.layers["mrna"]["G0"].to_dict() == {"GSM1": 1, "GSM3": 2, "GSM4": 3}
    assert cohort.scales == {"mrna": "counts"}


def test_every_cut_of_a_series_is_refused(write):
    text = series()
    for end in range(40, len(text) - 1, 7):
        with pytest.raises(InputError, match="cut off"):
            read_cohort(write("GSE1_series_matrix.txt", text[:end]))


def test_several_platforms_are_refused(write):
    with pytest.raises(InputError, match=r"several platforms \(GPL1, GPL2\)"):
        read_cohort(write("s.txt", series(platforms=["GPL1", "GPL1", "GPL2", "GPL2"])))
    write("two/GSE1-GPL1_series_matrix.txt", series())
    with pytest.raises(InputError, match="Name one of these files"):
        read_cohort(write("two/GSE1-GPL2_series_matrix.txt", series()).parent)


def test_numbered_probes_of_another_platform_are_not_matched(write):
    write("a.txt", series(probes={probe[0]: values for probe, values in PROBES.items()}))
    write("b.txt", PLATFORM.replace("_at", "").replace("GPL1", "GPL2"))
    with pytest.raises(InputError, match=r"another platform \(GPL2\)"):
        read_cohort(write("c.yaml", "base: a.txt\ngenes: b.txt\n"))


def test_real_series(shared, write):
    geo = shared / "downloads" / "geo"
    liver = geo / "GSE14520-GPL571_series_matrix.txt.gz"
    cohort = read_cohort(write("a.yaml", f"base: {liver}\ngenes: {geo / 'GPL96.txt.gz'}\n"))
    assert (len(cohort), len(cohort.layers["mrna"]), len(cohort.normals["mrna"])) == (22, 22, 21)
    theirs = pd.read_csv(liver, sep="\t", comment="!", index_col=0).loc[["201746_at", "211300_s_at"]].mean()
    np.testing.assert_allclose(cohort.layers["mrna"]["TP53"], theirs[cohort.samples["sample"]], rtol=1e-6)
    with pytest.raises(InputError, match=re.escape("another platform (GPL97)")):
        read_cohort(write("b.yaml", f"base: {liver}\ngenes: {geo / 'GPL97.annot.gz'}\n"))
    with pytest.raises(InputError, match="cell lines"):
        read_cohort(geo / "GSE42872_series_matrix.txt.gz")
    assert not read_cohort(geo / "GSE93326-GPL11154_series_matrix.txt.gz").layers
