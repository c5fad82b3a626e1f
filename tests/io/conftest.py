"""Small made-up cohorts. The GDC files follow GDC's pipeline pages: no real SeSAMe or ASCAT file is at hand."""

import gzip
from pathlib import Path

import pytest

CLINICAL = """patient	age	sex	OS	OS.time
P1	61	Male	1	300
P2	55.5	Female	0	1200
P3	70	Male	1	45
P4	48	Female	0	800
"""
MRNA = """feature	P1	P2	P3
KRAS	1.5	2.5	3.5
TP53	4.25	NA	6.5
"""
STAR_HEAD = (
    "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\tstranded_second\t"
    "tpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\nN_unmapped\t\t\t9\t9\t9\t\t\t\n"
)
MAF_HEAD = (
    "#version gdc-1.0.0\nHugo_Symbol\tChromosome\tStart_Position\tVariant_Classification\tReference_Allele\t"
    "Tumor_Seq_Allele2\tTumor_Sample_Barcode\tt_ref_count\tt_alt_count\n"
)


@pytest.fixture
def folder(write):
    """folder(mirna=text, clinical=None) makes a cohort folder; clinical and mrna have defaults."""

    def make(**files) -> Path:
        files = {"clinical": CLINICAL, "mrna": MRNA} | files
        paths = [write(f"cohort/{name}.tsv", text) for name, text in files.items() if text is not None]
        return paths[0].parent

    return make


@pytest.fixture
def gdc_files():
    """The files of a small project: identifier, name, data type, [(aliquot, sample type)], content."""

    def star(count):
        genes = (("ENSG00000133703.13", "KRAS", count), ("ENSG00000141510.18", "TP53", 2 * count))
        return STAR_HEAD + "".join(
            f"{gene}\t{name}\tprotein_coding\t{n}\t1\t2\t0.5\t0.5\t0.5\n" for gene, name, n in genes
        )

    def betas(value, probes=10):
        return "cg00000000\tNA\n" + "".join(f"cg{n:08d}\t{value}\n" for n in range(1, probes))

    def tumour(patient, rest="01A-11R-A001-07"):
        return (f"TCGA-ZZ-000{patient}-{rest}", "Primary Tumor")

    def blood(patient):
        return (f"TCGA-ZZ-000{patient}-10A-01D-A001-08", "Blood Derived Normal")

    counts = "x.rna_seq.augmented_star_gene_counts.tsv", "Gene Expression Quantification"
    sesame = "x.methylation_array.sesame.level3betas.txt", "Methylation Beta Value"
    maf = "x.wxs.aliquot_ensemble_masked.maf.gz", "Masked Somatic Mutation"
    mirna = "miRNA_ID\tread_count\treads_per_million_miRNA_mapped\tcross-mapped\nhsa-mir-21\t77\t1.5\tN\n"
    ascat = "GDC_Aliquot\tChromosome\tStart\tEnd\tCopy_Number\tMajor_Copy_Number\tMinor_Copy_Number\n"
    ascat += "ab-12\tchr12\t1\t900\t3\t2\t1\n"
    call = f"KRAS\tchr12\t500\tMissense_Mutation\tC\tT\t{tumour(1)[0]}\t60\t40\n"
    files = [
        (*counts, [tumour(1)], star(10)),
        (*counts, [tumour(1, "01B-11R-A002-07")], star(99)),
        (*counts, [("TCGA-ZZ-0001-11A-11R-A001-07", "Solid Tissue Normal")], star(5)),
        (*counts, [tumour(2)], star(20)),
        (*counts, [("TCGA-ZZ-0003-06A-11R-A001-07", "Metastatic")], star(30)),
        ("x.mirbase21.mirnas.quantification.txt", "miRNA Expression Quantification", [tumour(2)], mirna),
        (*sesame, [tumour(1)], betas(0.25)),
        (*sesame, [tumour(2)], betas(0.75)),
        (*sesame, [tumour(3)], "cg00000005\t0.5\ncg99999999\t0.5\n"),
        (*maf, [blood(1), tumour(1)], MAF_HEAD + call),
        (*maf, [tumour(2), blood(2)], MAF_HEAD),
        ("x.ascat3.allelic_specific.seg.txt", "Allele-specific Copy Number Segment", [blood(1), tumour(1)], ascat),
    ]
    return [
        (
            f"id-{n:02d}",
            f"{n}{name}",
            kind,
            samples,
            gzip.compress(text.encode()) if name.endswith(".gz") else text.encode(),
        )
        for n, (name, kind, samples, text) in enumerate(files)
    ]


@pytest.fixture
def check_gdc_cohort():
    """Asserts what the files of `gdc_files` hold."""

    def check(cohort):
        one, two, three = (f"TCGA-ZZ-000{n}" for n in (1, 2, 3))
        assert cohort.layers["mrna"].to_dict("index") == {
            one: {"KRAS|ENSG00000133703.13": 10, "TP53|ENSG00000141510.18": 20},
            two: {"KRAS|ENSG00000133703.13": 20, "TP53|ENSG00000141510.18": 40},
        }
        assert cohort.normals["mrna"].to_numpy().tolist() == [[5, 10]]
        assert cohort.layers["mirna"].to_dict("index") == {two: {"hsa-mir-21": 77}}
        assert cohort.layers["methylation"]["cg00000001"].to_dict() == {one: 0.25, two: 0.75}
        assert cohort.layers["methylation"].shape == (2, 10)
        assert cohort.scales == {"mrna": "counts", "mirna": "counts", "methylation": "beta"}
        assert cohort.mutations.groupby("patient")["gene"].count().to_dict() == {one: 1, two: 0}
        assert cohort.segments[["patient", "major_cn", "minor_cn"]].to_numpy().tolist() == [[one, 2, 1]]
        listed = sorted(zip(cohort.exclusions["patient"], cohort.exclusions["scope"], strict=True))
        assert listed == [(one, "mrna"), (three, "methylation"), (three, "mrna")]

    return check
