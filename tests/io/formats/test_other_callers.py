import pandas as pd
import pytest

from omics import read_cohort
from omics.clonality import DriverSelector, with_prevalence
from omics.errors import InputError
from omics.io.formats.consequences import annovar_effect
from omics.io.formats.maf import read_mutations, tidy_mutations
from omics.io.formats.segments import read_segments, tidy_segments

VCF = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.replace(" ", "\t").replace(":\t", ": "))
    return folder


def status(cohort, gene):
    return DriverSelector().status(cohort, [gene])[gene].fillna(-1).tolist()


def test_every_callers_vcf_gives_the_reads_of_a_known_site(shared):
    for path in shared.glob("tumours/vcf/*"):
        calls = read_mutations(path)
        assert calls["sample"].nunique() == 1 and calls[["ref_counts", "alt_counts"]].notna().all(axis=None), path
        if "indel" not in path.name and (site := calls[calls["pos"] == 8450]).size:
            assert tuple(site[["ref_counts", "alt_counts"]].iloc[0]) == (0, 44), path


@pytest.mark.parametrize(
    "rest",
    [
        "\n1 5 . A C . . DP=99;AF=0.5;DP4=30,40,10,20",
        "\n1 5 . A C . . t_alt_count=30;t_ref_count=70",
        "\n1 5 . A C . . MAF=0.1;AF=0.3;DP=100",
        " FORMAT T\n1 5 . A C . . . DP4 30,40,10,20",
        " FORMAT T\n1 5 . A C . . . GT:AF:DP 0/1:0.3:100",
    ],
)
def test_counts_from_strands_or_from_a_fraction(tmp_path, rest):
    calls = read_mutations(write(tmp_path, {"a.vcf": VCF + rest + "\n"}) / "a.vcf")
    assert calls[["ref_counts", "alt_counts"]].to_numpy().tolist() == [[70, 30]]


@pytest.mark.parametrize("fractions", [[0.3, 0.005, 0.4], [30, 0.5, 40], ["30%", "0.5%", "40%"]])
def test_a_tables_fractions_and_depths_give_counts(fractions):
    calls = tidy_mutations(pd.DataFrame({"gene": list("ABC"), "VAF": fractions, "t_depth": [200, 200, -1]}))
    assert calls["alt_counts"].fillna(-1).tolist() == [60, 1, -1]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("absolute.segtab.txt", {"end": 14449771, "total_cn": 2}),
        ("ascatngs.tsv", {"sample": "PD9067a", "major_cn": 1, "minor_cn": 1, "normal_cn": 2}),
        ("Battenberg_test.tsv", {"major_cn": 10, "minor_cn": 2}),
        ("COLO829v003T.purple.cnv.somatic.tsv", {"sample": "COLO829v003T", "major_cn": 2, "minor_cn": 1}),
        ("gatk_modelfinal.seg.gz", {"sample": "Sample1", "log2_ratio": -0.004295, "build": "GRCh38"}),
        ("HCC2218_cnvkit-call.cns", {"total_cn": 3}),
        ("HCC2218_facets_cncf.tsv", {"major_cn": 1, "minor_cn": 0}),
        ("HCC2218_titan.segs.tsv", {"start": 909749, "major_cn": 2, "minor_cn": 0}),
        ("sarek_ascat.segments.txt", {"major_cn": 3, "minor_cn": 0}),
    ],
)
def test_each_callers_segments(shared, name, first):
    path = shared / "tumours/segments" / name
    assert read_segments(path).loc[0, list(first)].to_dict() == first
    assert len(read_cohort(path).segments) == len(read_segments(path))


def test_battenbergs_commoner_state_ascatngs_without_header_and_xenas_values(tmp_path):
    span = {"chr": "1", "start": [1, 5], "end": [4, 9]}
    states = {"nMaj1_A": 1, "nMin1_A": 0, "nMaj2_A": 2, "nMin2_A": 1, "frac2_A": [0.3, 0.7]}
    assert tidy_segments(pd.DataFrame(span | states))["total_cn"].tolist() == [1, 3]
    assert tidy_segments(pd.DataFrame(span | {"value": [2, 0]}))["total_cn"].tolist() == [2, 0]
    assert tidy_segments(pd.DataFrame(span | {"value": [0.1, 1]}))["log2_ratio"].tolist() == [0.1, 1]
    (path := tmp_path / "T.copynumber.caveman.csv").write_text("1,1,10,90,2,1,3,1\n2,X,10,90,1,0,2,0\n")
    assert read_segments(path)[["major_cn", "normal_cn"]].to_numpy().tolist() == [[2, 2], [2, 1]]


def test_xenas_row_for_a_tumour_without_calls(tmp_path):
    text = "sample gene chrom start end ref alt Tumor_Sample_Barcode effect dna_vaf\n"
    text += "TCGA-AA-0001-01A G chr1 5 5 A C TCGA-AA-0001-01A-11D missense_variant 0.3\nTCGA-AA-0002-01A   -1 -1     \n"
    assert status(read_cohort(write(tmp_path, {"m.tsv": text}) / "m.tsv"), "G") == [1, 0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("exonic", "A;B", "nonsynonymous SNV"), ("A", "missense_variant", "B")),
        (("exonic", "A,B", "synonymous SNV"), ("A", "synonymous_variant", None)),
        (("ncRNA_exonic;splicing", "LINC;B", "."), ("B", "splice_site_variant", None)),
        (("exonic;splicing", "A,B;B(NM_1:exon2:c.5+1G>A)", "stopgain"), ("A", "stop_gained", "B")),
    ],
)
def test_annovars_lists(cells, expected):
    assert annovar_effect(*cells) == expected


def test_annovars_table_counts_both_genes_and_the_call_once(tmp_path):
    text = "Chr Start Ref Alt Func.refGene Gene.refGene ExonicFunc.refGene sample\n"
    text += "1 5 A C exonic A;B stopgain P\n1 90 A C intergenic A;B . Q\n"
    cohort = with_prevalence(read_cohort(write(tmp_path, {"m.tsv": text}) / "m.tsv"))
    assert len(cohort.mutations) == 2 and status(cohort, "A") == status(cohort, "B") == [1, 0]
    assert DriverSelector(min_patients=1).fit(cohort).genes_ == ["A", "B"]


def test_only_terts_own_promoter_counts():
    calls = {"gene": ["TERT"] * 3 + ["G"], "pos": [1295228, 1295113, 1299000, 1295250], "consequence": "5'Flank"}
    assert (tidy_mutations(pd.DataFrame(calls))["consequence"] == "promoter_variant").tolist() == [1, 1, 0, 0]


def test_mc3s_amplified_tumours_are_kept(shared):
    calls = read_cohort(shared / "tumours/mutations/tcga_ov").mutations
    assert not calls["filter"].str.contains("wga").any() and {"oxog", "common_in_exac"} < set(calls["filter"])
    assert calls["patient"][calls["filter"] == "PASS"].nunique() == 409


def test_filters_that_remove_many_patients_need_a_decision(cli, tmp_path):
    rows = "".join(f"P{n} G {'PASS' if n < 6 else 'odd;wga' if n < 9 else 'bad'}\n" for n in range(10))
    write(tmp_path, {"c/mutations.tsv": "sample gene FILTER\n" + rows})
    refused = cli("drivers", tmp_path / "c", "--out", tmp_path / "out")
    assert refused.code == 2 and "4 of the 10" in refused.err and "--accept-filters odd" in refused.err
    with pytest.raises(InputError):
        DriverSelector().fit(read_cohort(tmp_path / "c"))
    for accepted, kept in {"PASS": 6, "odd": 9, "[odd, bad]": 10}.items():
        (tmp_path / "a.yaml").write_text(f"base: c\naccept_filters: {accepted}\n")
        cohort = with_prevalence(read_cohort(tmp_path / "a.yaml"))
        assert status(cohort, "G") == [1] * kept + [-1] * (10 - kept) and len(cohort.exclusions) == 10 - kept


PANELS = {"data_gene_panel_1.txt": "stable_id: BIG\ngene_list: A B\n", "p/panel.txt": "stable_id: ONE\ngene_list: A\n"}
MATRIX = {"data_gene_panel_matrix.txt": "SAMPLE_ID mutations\nS1 BIG\nS2 ONE\nS3 BIG\nS4 NA\n"}
CALLS = "Hugo_Symbol Tumor_Sample_Barcode\nB S1\nA S2\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, [1, 0, -1, -1]),
        ({"data_mutations.txt": "#sequenced_samples: S1 S2 S4\n" + CALLS}, [1, 0, -1, 0]),
        ({"case_lists/x.txt": "stable_id: s_sequenced\ncase_list_ids: S3\n"}, [1, 0, 0, -1]),
        (MATRIX | PANELS, [1, -1, 0, -1]),
        (MATRIX | {"case_lists/cases_sequenced.txt": "case_list_ids: S4\n"}, [1, -1, 0, 0]),
        (PANELS | {"meta_mutations.txt": "data_filename: data_mutations.txt\ngene_panel: ONE\n"}, [1, -1, -1, -1]),
    ],
)
def test_each_way_that_cbioportal_says_who_was_sequenced_for_what(tmp_path, files, expected):
    samples = "PATIENT_ID SAMPLE_ID\n" + "".join(f"P{n} S{n}\n" for n in range(1, 5))
    cohort = read_cohort(write(tmp_path, {"data_clinical_sample.txt": samples, "data_mutations.txt": CALLS} | files))
    assert status(cohort, "B") == expected
