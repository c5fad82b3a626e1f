"""VCFs and gene models laid out as their makers write them, with made-up values."""

import numpy as np
import pandas as pd
import pytest

from omics.clonality import annotate_variants, read_gene_model
from omics.clonality.variants import read_variants
from omics.errors import InputError
from omics.io.formats.maf import read_mutations

COUNTS = ["ref_counts", "alt_counts"]


def vcf(folder, samples, *records, meta=""):
    lines = "\n".join([f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}", *records]).replace(" ", "\t")
    (folder / "P1.vcf").write_text(f"##fileformat=VCFv4.2\n{meta}{lines}\n")
    return folder / "P1.vcf"


def model(folder, *rows, meta=""):
    """Write rows of chromosome, type, start, end and attributes."""
    cells = (row.split(" ", 4) for row in rows)
    lines = (f"{chrom}\t.\t{kind}\t{start}\t{end}\t.\t+\t0\t{rest}\n" for chrom, kind, start, end, rest in cells)
    (folder / "genes").write_text(meta + "".join(lines))
    return read_gene_model(folder / "genes")


def annotated(genes, *positions, chrom="1"):
    return annotate_variants(pd.DataFrame({"chrom": chrom, "pos": positions, "ref": "A", "alt": "C"}), genes).variants


@pytest.mark.parametrize(
    "fields",
    [
        "GT:AD:AF 0/0:50,0:0 0|1:30,10:0.25",  # Mutect2
        "GT:AD:DP 0/0:.,.:0 0/1:.,10:40",
        "GT:DP:RD:AD 0/0:50:50:0 0/1:40:30:10",  # VarScan
        "GT:RO:AO 0/0:50:0 0/0:30:10",  # FreeBayes
        "GT:AD:RD 0/0:50,0:25,25 0/1:30,10:16,14",  # VarDict
        "DP:AU:CU:GU:TU 50:0,0:50,50:0,0:0,0 40:0,1:30,31:0,0:10,12",  # Strelka
        "DP:TAR:TIR 50:50,50:0,0 40:30,31:10,12",
        "GT:DP4:BCOUNT 0/0:25,25,0,0:0,50,0,0 0/1:15,15,6,5:1,30,0,10",  # SomaticSniper
        "GT:AD:DP ./. ./1:30,10",
    ],
)
def test_each_callers_read_counts(tmp_path, fields):
    table = read_mutations(vcf(tmp_path, "NORMAL TUMOR", f"1 5 . C T . . . {fields}"))
    assert table[["sample", "filter", *COUNTS]].to_numpy().tolist() == [["P1", "PASS", 30, 10]]


def test_muses_tiers_pass_and_its_header_names_the_tumour(tmp_path):
    tiers = ["PASS", "Tier1", "Tier4", "Tier5"]
    records = (f"1 {n} . C T . {tier} SOMATIC GT:AD 0/1:9,2 0/0:21,0" for n, tier in enumerate(tiers, 1))
    table = read_mutations(vcf(tmp_path, "TUMOR NORMAL", *records, meta='##TUMOR="Sample=S-01,File=/t.bam"\n'))
    assert table["filter"].tolist() == ["PASS", "PASS", "PASS", "Tier5"]
    assert set(table["sample"]) == {"S-01"}


@pytest.mark.parametrize("read", [read_mutations, read_variants])
def test_what_is_no_somatic_small_variant_keeps_its_reason(tmp_path, read):
    records = {
        "1 1 . C T . . . GT:AD 0/1:20,20 0/1:20,20": ["not somatic"],
        "1 2 . C T . PASS STATUS=StrongLOH GT:AD .:. 1/1:2,38": ["not somatic"],
        "1 3 . C T . PASS SOMATIC GT:AD 0/1:40,2 0/1:20,20": ["PASS"],
        "1 4 . C T . . . GT 0/0 0/0": ["not in the tumour"],
        "1 5 . C A,*,T . . . GT:AD 0/0:9,0,0,0 0/3:9,1,0,9": ["not in the tumour", "PASS"],
        "1 6 . C <DEL>,]2:5]C,C. . PASS . GT 0/0 0/1": ["structural"] * 3,
        "1 7 . C <NON_REF> . . END=9 GT 0/0 0/0": [],
    }
    table = read(vcf(tmp_path, "NORMAL TUMOR", *records))
    assert table["filter"].tolist() == [reason for reasons in records.values() for reason in reasons]


@pytest.mark.parametrize(
    ("samples", "meta"),
    [("P7_N P7_T", ""), ("A P7_T", "##PEDIGREE=<Derived=P7_T,Original=A>\n"), ("A P7_T", "##normal_sample=A\n")],
)
def test_a_stray_read_in_the_normal_does_not_make_it_a_tumour(tmp_path, samples, meta):
    table = read_mutations(vcf(tmp_path, samples, "1 5 . C CT . PASS . TAR:TIR 50,50:1,1 30,30:10,10", meta=meta))
    assert table["sample"].tolist() == ["P7_T"]


def test_a_cohorts_vcf_is_annotated_for_each_carrier(cli, tmp_path):
    records = ["1 9 . C T,G . . . GT:AD 0/1:5,4,0 0/2:9,0,7 0/0:9,0,0", "1 20 . C T . . . GT:AD 0/1:6,3 0/1:7,2 ./."]
    (tmp_path / "genes").write_text("GENE\tT\t1\t+\t0\t900\t0\t900\t1\t0,\t900,\n")
    out = tmp_path / "out.tsv"
    assert cli("annotate", vcf(tmp_path, "A B C", *records), "--genes", tmp_path / "genes", "--out", out).code == 0
    assert read_mutations(out)[["sample", "gene", "alt", "alt_counts"]].astype(object).to_numpy().tolist()[:4] == [
        *(["A", "GENE", "T", 4], ["B", "GENE", "G", 7], ["A", "GENE", "T", 3], ["B", "GENE", "T", 2])
    ]
    assert read_mutations(out)["sample"].iloc[-1] == "C"


def test_veps_shortened_alleles_are_matched(tmp_path):
    meta = '##INFO=<ID=CSQ,Description="Format: Allele|Consequence|SYMBOL">\n'
    record = "1 5 . A AAAA,AAA . . CSQ=AAA|inframe_insertion|G,AA|frameshift_variant|G GT 1/2"
    table = read_mutations(vcf(tmp_path, "TUMOR", record, meta=meta))
    assert table["consequence"].tolist() == ["inframe_insertion", "frameshift_variant"]


@pytest.mark.parametrize(
    ("samples", "record", "message"),
    [
        ("T", "1 x . C T . . . AD 1,2", "POS holds 'x'"),
        ("T", "1 5 . C T . . . AD 1,many", "AD holds 'many'"),
        ("T", "1 5 . C T . . . AD 1,1e30", "limit is 2,147,483,647"),
        ("T", f"1 5 . C {'T,' * 100}G . . . AD 1,2", "limit is 100"),
        ("T T", "1 5 . C T . . . AD 1,2 1,2", "same name"),
    ],
    ids=range(5),
)
def test_bad_vcfs_are_refused(tmp_path, samples, record, message):
    with pytest.raises(InputError, match=message):
        read_mutations(vcf(tmp_path, samples, record))


@pytest.mark.parametrize("read", [read_variants, read_gene_model])
def test_endless_lines_and_headers_are_refused(tmp_path, monkeypatch, read):
    monkeypatch.setattr("omics.core.limits.LINE_CHARACTERS", 1000)
    monkeypatch.setattr("omics.io.tables.strict_tsv.MOST_COMMENTS", 10)
    for meta, message in (("#" * 2000, "characters in a line"), ("##\n" * 20, "lines before")):
        with pytest.raises(InputError, match=message):
            read(vcf(tmp_path, "TUMOR", meta=meta))


@pytest.mark.parametrize("hashes", ["#", "##"])
def test_gencode_mapped_back_to_grch37_is_grch37(tmp_path, hashes):
    meta = f"{hashes}description: annotation of the human genome (GRCh38), version 38, mapped to GRCh37 with backmap\n"
    assert model(tmp_path, '1 exon 1 90 gene_id "G"; transcript_id "T";', meta=meta).build == "GRCh37"


def test_the_canonical_transcript_is_preferred_and_decaying_ones_do_not_code(tmp_path):
    def rows(name, start, end, more):
        return [f'1 {kind} {start} {end} gene_id "G"; transcript_id "{name}"; {more};' for kind in ("exon", "CDS")]

    genes = model(
        tmp_path,
        *rows("long", 1, 300, 'tag "basic"'),
        *rows("mane", 31, 300, 'tag "basic"; tag "MANE_Select"'),
        *rows("decay", 1, 600, 'transcript_type "nonsense_mediated_decay"'),
    )
    found = annotated(genes, 10, 100, 500)
    assert found["transcript"].tolist() == ["long", "mane", "mane"]
    assert found["region"].tolist() == ["exonic", "exonic", "downstream"]
    assert found["coding_position"].tolist()[:2] == [10, 70]


def test_refseqs_genes_without_transcripts_stay_apart(tmp_path):
    rows = (
        f'MT CDS {start} {start + 89} gene_id "{gene}"; transcript_id "unknown_transcript_1"; gene "{gene}";'
        for gene, start in (("ND1", 1), ("ND2", 201))
    )
    found = annotated(model(tmp_path, *rows), 10, 210, chrom="chrM")
    assert found[["gene", "coding_position"]].to_numpy().tolist() == [["ND1", 10], ["ND2", 10]]


def test_refseqs_mature_microrna_belongs_to_its_gene(tmp_path):
    genes = model(
        tmp_path,
        "NC_000001.11 gene 1 70 ID=gene-MIR1;Name=MIR1",
        "NC_000001.11 primary_transcript 1 70 ID=rna-NR_1.1;Parent=gene-MIR1;Name=NR_1.1;gene=MIR1",
        "NC_000001.11 exon 1 70 ID=exon-1;Parent=rna-NR_1.1",
        "NC_000001.11 miRNA 5 26 ID=rna-MIR1;Parent=rna-NR_1.1;gene=MIR1",
        "NC_000001.11 exon 5 26 ID=exon-2;Parent=rna-MIR1",
    )
    assert annotated(genes, 10)[["genes", "region"]].to_numpy().tolist() == [["MIR1", "ncRNA_exonic"]]


def test_a_stop_codon_within_the_cds_and_a_repeated_exon_count_once(tmp_path):
    genes = model(tmp_path, "1 CDS 1 90 Parent=t", "1 stop_codon 88 90 Parent=t", "1 CDS 1 90 Parent=t")
    np.testing.assert_array_equal(annotated(genes, 89)[["coding_position", "coding_length"]].astype(int), [[89, 90]])
