import gzip

import numpy as np
import pandas as pd
import pytest

from omics.core.builds import plain_chromosome
from omics.core.outputs import write_table
from omics.errors import InputError
from omics.io.formats.consequences import SEVERITY
from omics.io.formats.maf import read_mutations, tidy_mutations
from omics.io.formats.purity import read_purity
from omics.io.formats.segments import read_segments

VCF = "##fileformat=VCFv4.2\n{meta}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}\n{records}"


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def vcf(folder, records, samples="NORMAL TUMOR", meta=""):
    lines = "".join(record.replace(" ", "\t") + "\n" for record in records)
    return written(folder, "P1.vcf", VCF.format(meta=meta, samples=samples.replace(" ", "\t"), records=lines))


@pytest.mark.parametrize(
    "pattern",
    ["formats/gdc/masked_maf/*", "formats/cbioportal/other/*data_mutations*", "cohorts/tcga_acc/mutations.maf.gz"],
)
def test_real_mafs_keep_every_row_and_count(shared, pattern):
    paths = sorted(shared.glob(pattern))
    assert paths
    for path in paths:
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt") as lines:
            comments = sum(line.startswith("#") for line in lines)
        raw, table = pd.read_csv(path, sep="\t", skiprows=comments, low_memory=False), read_mutations(path)
        pairs = {
            "gene": "Hugo_Symbol",
            "pos": "Start_Position",
            "alt_counts": "t_alt_count",
            "ref_counts": "t_ref_count",
        }
        for ours, theirs in pairs.items():
            assert table[ours].tolist() == raw[theirs].tolist()
        assert table["consequence"].isin(list(SEVERITY)).all()


def test_icgc_transcript_rows_are_not_mutations(shared):
    table = read_mutations(next(shared.glob("formats/icgc/ESCA-CN/*")))
    assert (len(table), table["patient"].nunique()) == (72, 3)
    first = table.set_index("pos").loc[57640666]
    assert first[["gene", "consequence", "ref_counts", "alt_counts"]].tolist() == [
        *("ENSG00000131864", "missense_variant", 51, 9)
    ]


def test_a_file_without_rows_is_refused_unless_allowed(shared):
    path = shared / "formats/icgc/headers_only/ssm_open.tsv"
    with pytest.raises(InputError, match="no rows"):
        read_mutations(path)
    assert read_mutations(path, allow_empty=True)[["sample", "filter"]].to_numpy().tolist() == [["ssm_open", "PASS"]]


def test_written_table_reads_back_the_same(shared, tmp_path):
    table = read_mutations(next(shared.glob("formats/icgc/ESCA-CN/*")))
    write_table(table, tmp_path / "again.tsv")
    pd.testing.assert_frame_equal(read_mutations(tmp_path / "again.tsv"), table)


def test_old_maf_habits():
    table = tidy_mutations(
        pd.DataFrame(
            {
                **{"Hugo_Symbol": ["KRAS", "Unknown", "WASH7P"], "Tumor_Sample_Barcode": "007"},
                **{"Chromosome": [12, 23, 1], "Start_position": [1, 2, 3], "Reference_Allele": "C"},
                **{"Tumor_Seq_Allele1": ["T", "C", "C"], "Tumor_Seq_Allele2": ["C", "g", "A"]},
                "Variant_Classification": ["missense_mutation", "RNA", "IGR"],
                "Mutation_Status": ["Somatic", "Germline", None],
                "Protein_Change": ["p.G12D", None, None],
            }
        )
    )
    assert table["alt"].tolist() == ["T", "G", "A"]
    assert table["chrom"].tolist() == ["12", "X", "1"]
    assert table["gene"].isna().tolist() == [False, True, True]
    assert table["filter"].tolist() == ["PASS", "not somatic", "PASS"]
    assert table.loc[0, ["consequence", "coding_position"]].tolist() == ["missense_variant", 36]


@pytest.mark.parametrize(("value", "message"), [("-3", "t_alt_count.*'-3' in row 2"), ("many", "t_alt_count.*many")])
def test_bad_counts_are_named(tmp_path, value, message):
    path = written(tmp_path, "m.maf", f"Hugo_Symbol\tsample\tt_alt_count\nA\ts\t4\nB\ts\t{value}\n")
    with pytest.raises(InputError, match=message):
        read_mutations(path)


@pytest.mark.parametrize(
    ("name", "plain"),
    [("chr1", "1"), ("Chrx", "X"), ("chrM", "MT"), ("NC_000007.13", "7"), ("GL000192.1", "GL000192.1")],
)
def test_chromosome_names(name, plain):
    assert plain_chromosome(name) == plain


def test_varscan_and_strelka_vcfs_give_the_tumours_counts(shared):
    folder = shared / "tools/varscan"
    calls = read_mutations(folder / "ceu21/paper/paper.snp.vcf")
    recorded = pd.read_csv(folder / "ceu21/paper/paper.snp", sep="\t")
    assert calls[["ref_counts", "alt_counts"]].to_numpy().tolist() == recorded.iloc[:, 8:10].to_numpy().tolist()
    assert (calls["filter"] == "PASS").tolist() == (recorded["somatic_status"] == "Somatic").tolist()
    strelka = read_mutations(folder / "demo20/strelka_expected.snvs.vcf.gz")
    assert strelka["filter"].value_counts().to_dict() == {"PASS": 16, "LowEVS": 1}
    assert strelka.loc[1, ["pos", "ref_counts", "alt_counts"]].tolist() == [1271, 8, 10]


def test_mutect_vcf_with_the_tumour_first_and_two_alleles(tmp_path):
    meta = (
        '##tumor_sample=A\n##reference=hg38.fa\n##INFO=<ID=CSQ,Description="VEP. Format: Allele|Consequence|SYMBOL">\n'
    )
    info = "CSQ=T|intron_variant|NEAR,T|missense_variant&splice_region_variant|KRAS,G|synonymous_variant|KRAS"
    record = f"chr12 5 . C T,G . PASS {info} GT:AD 0/1/2:30,10,4 0/0:50,0,0"
    table = read_mutations(vcf(tmp_path, [record], "A B", meta))
    assert table[["sample", "gene", "consequence", "ref_counts", "alt_counts", "build"]].to_numpy().tolist() == [
        ["A", "KRAS", "missense_variant", 30, 10, "GRCh38"],
        ["A", "KRAS", "synonymous_variant", 30, 4, "GRCh38"],
    ]


@pytest.mark.parametrize(
    ("meta", "info"),
    [
        (
            "##INFO=<ID=ANN,Description=\"Functional annotations: 'Allele | Annotation | Impact | Gene_Name' \">\n",
            "ANN=T|stop_gained|HIGH|TP53",
        ),
        ('##INFO=<ID=BCSQ,Description="csq. Format: Consequence|gene|transcript">\n', "BCSQ=stop_gained|TP53|x"),
        ("", r"Func.refGene=exonic;Gene.refGene=TP53\x3bWRAP53;ExonicFunc.refGene=stopgain"),
    ],
)
def test_annotated_vcfs(tmp_path, meta, info):
    table = read_mutations(vcf(tmp_path, [f"17 9 . C T . . {info} GT:AD 0/0:9,0 0/1:5,4"], meta=meta))
    assert table[["sample", "gene", "consequence", "filter"]].iloc[0].tolist() == ["P1", "TP53", "stop_gained", "PASS"]


def test_cohort_vcf_gives_each_carrier_and_keeps_a_sample_without_calls(tmp_path):
    table = read_mutations(vcf(tmp_path, ["1 9 . C T . . . GT:AD 0/1:5,4 0/0:9,1 ./.:."], "A B C"))
    assert table["sample"].tolist() == ["A", "B", "C"]
    assert table["pos"].notna().tolist() == [True, False, False]


def test_truncated_vcf(tmp_path):
    with pytest.raises(InputError, match=r"cut short.* has 5 of 11"):
        read_mutations(vcf(tmp_path, ["1 9 . C T"]))


def test_likely_normal_is_not_a_purity(shared):
    table = read_purity(shared / "cohorts/paad_extras/purity_ascat.tsv.gz")
    assert table["purity"].isna().tolist() == (table["status"] == "Likely normal").tolist()
    assert (table["purity"].isna().sum(), table["purity"].iloc[0]) == (43, 0.41)


@pytest.mark.parametrize("name", ["confints_CP", "alternative_solutions"])
def test_sequenza_purity_is_its_estimate(shared, name):
    table = read_purity(shared / f"tools/chain_simulated/sequenza_bam2seqz/sim_{name}.txt")
    assert table[["purity", "ploidy"]].to_numpy().tolist() == [[0.7, 2.4]]


@pytest.mark.parametrize("values", [("0.4", "0.85"), ("40", "85"), ("40%", "85 %"), ("0,4", "0,85")])
def test_purity_spellings(tmp_path, values):
    path = written(tmp_path, "p.tsv", "Sample\tPurity\n01\t{}\n02\t{}\n".format(*values))
    assert read_purity(path)[["sample", "purity"]].to_numpy().tolist() == [["01", 0.4], ["02", 0.85]]


@pytest.mark.parametrize("values", [(0.4, 0.5, 85), (0.4, 50, 85)])
def test_fractions_among_percentages_are_refused(tmp_path, values):
    with pytest.raises(InputError, match="every one in percent"):
        read_purity(written(tmp_path, "p.tsv", "sample\tpurity\na\t{}\nb\t{}\nc\t{}\n".format(*values)))


def test_real_segments(shared):
    total = read_segments(shared / "formats/cbioportal/paad_tcga/data_cna_hg19.seg")
    assert len(total) == 299
    assert total.iloc[0].dropna().tolist() == ["TCGA-2J-AAB1-01", "1", 3218610, 6670395, 0.0235, "GRCh37"]
    path = shared / "tools/sequenza/example/example_segments.txt"
    np.testing.assert_array_equal(
        read_segments(path)[["major_cn", "minor_cn"]], pd.read_csv(path, sep="\t")[["A", "B"]]
    )


@pytest.mark.parametrize(
    "text",
    [  # Built from the documentation of GDC and of ASCAT: the shared data hold no such file.
        "GDC_Aliquot Chromosome Start End Copy_Number Major_Copy_Number Minor_Copy_Number\nu chrX 10 90 3 2 1\n",
        "sample chr startpos endpos nMajor nMinor\nu 23 10 90 1 2\n",
        "ID chrom loc.start loc.end tcn.em lcn.em\nu X 10 90 3 1\n",
    ],
)
def test_allele_specific_segments(tmp_path, text):
    table = read_segments(written(tmp_path, "s.txt", text.replace(" ", "\t")))
    assert table.iloc[0].dropna().tolist() == ["u", "X", 10, 90, 3, 2, 1]
