import re
import shutil

import pandas as pd
import pysam
import pytest
from hypothesis import given, strategies as st

from benchmarks.toy_genes import csq_annotations, write_genes, write_variants
from omics.clonality import annotate_variants, read_gene_model
from omics.clonality.variants import minimal_edits, read_variants, tidy_variants
from omics.errors import InputError
from omics.io.formats.consequences import NON_SILENT
from omics.io.formats.maf import read_mutations
from wrappers.annovar import read_multianno, to_avinput

RECORDED = ["intervar_example", "cancervar_fda", "cancervar_test", "cancervar_civic"]
# The gene model is older than the outputs: it has RAD51D's former name, and lacks HIF1A-AS2.
NEWER_GENES = {"RAD51D", "HIF1A-AS2"}


def variants(*rows):
    return pd.DataFrame(rows, columns=["chrom", "pos", "ref", "alt"])


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_variants(folder / "variants.vcf", write_genes(folder, 12), 15_000)
    return folder


@pytest.fixture(scope="module")
def annotated(toy):
    return annotate_variants(read_variants(toy / "variants.vcf"), read_gene_model(toy / "genes.gff3"), toy / "ref.fa")


@pytest.fixture(scope="module")
def hg19(shared):
    return read_gene_model(shared / "tools/annovar/refFlat_hg19.txt.gz")


@pytest.mark.parametrize("name", RECORDED)
def test_genes_and_regions_are_annovars(shared, hg19, name):
    path = shared / f"tools/annovar/{name}.hg19_multianno.txt"
    ours, theirs = annotate_variants(read_variants(path), hg19).variants, read_multianno(path)
    compared = theirs["problem"].isna() & ~theirs["gene"].isin(NEWER_GENES)
    assert compared.mean() > 0.96
    assert ours["region"][compared].tolist() == theirs["region"][compared].tolist()
    assert ours["genes"][compared].fillna("").tolist() == theirs["genes"][compared].fillna("").tolist()
    indels = theirs["consequence"].isin(["frameshift_variant", "inframe_insertion", "inframe_deletion"])
    indels &= theirs["Ref"] != "0"
    assert ours["consequence"][indels].tolist() == theirs["consequence"][indels].tolist()


def test_annovars_worked_example(cli, shared, tmp_path):
    folder = shared / "tools/annovar"
    done = cli(
        "annotate", folder / "docs_ex1.avinput", "--genes", folder / "refFlat_hg19.txt.gz", "--out", tmp_path / "o"
    )
    ours = pd.read_csv(tmp_path / "o", sep="\t")
    theirs = pd.read_csv(folder / "docs_ex1.variant_function", sep="\t", header=None)
    assert ours["region"].tolist() == theirs[0].tolist()
    genes = [re.sub(r"\(.*?\)", "", names) for names in theirs[1].mask(theirs[0] == "intergenic", "")]
    assert ours["genes"].fillna("").tolist() == genes
    assert ours["coding_position"].iloc[[8, 10, 13]].tolist() == [1142, 2104, 35]
    assert "4 coding substitution(s) need a reference" in done.err


def test_consequences_are_bcftools(needs, toy, annotated):
    needs(shutil.which("bcftools"), "bcftools")
    ours, theirs = annotated.variants, csq_annotations(toy)
    in_gene = ~ours["region"].isin(["upstream", "downstream", "intergenic"])
    assert ours["gene"].where(in_gene).fillna("").tolist() == theirs["gene"].fillna("").tolist()
    compared = in_gene & (theirs["consequence"] != "splice_region_variant")  # ANNOVAR has no such region.
    substitution = ours["ref"].str.len() == ours["alt"].str.len()
    same = ours["consequence"] == theirs["consequence"]
    assert same[compared & substitution].all()
    assert same[compared & ~substitution].mean() > 0.97
    assert (ours["consequence"].isin(NON_SILENT) == theirs["consequence"].isin(NON_SILENT)).mean() > 0.999
    assert ours["consequence"][compared].nunique() >= 13


@pytest.mark.parametrize("suffix", ["gtf", "refFlat", "refGene"])
def test_formats_agree(toy, annotated, suffix):
    flat = pd.read_csv(toy / "genes.refFlat", sep="\t", header=None)
    flat.assign(score=0, name=flat[0], a="cmpl", b="cmpl", frames="0,").assign(bin=585)[
        ["bin", *range(1, 11), "score", "name", "a", "b", "frames"]
    ].to_csv(toy / "genes.refGene", sep="\t", header=False, index=False)
    found = annotate_variants(
        read_variants(toy / "variants.vcf"), read_gene_model(toy / f"genes.{suffix}"), toy / "ref.fa"
    )
    pd.testing.assert_frame_equal(*(one.variants.drop(columns="gene_id") for one in (found, annotated)))


def test_neither_order_nor_blocks_change_the_result(toy, annotated, monkeypatch):
    monkeypatch.setattr("omics.clonality.annotation.annotate._BLOCK", 1000)
    table = read_variants(toy / "variants.vcf").sample(frac=1, random_state=0)
    found = annotate_variants(table, read_gene_model(toy / "genes.gff3"), toy / "ref.fa").variants
    pd.testing.assert_frame_equal(found.set_axis(table.index).sort_index(), annotated.variants)


def test_a_partial_transcript_is_read_in_its_phase(tmp_path):
    (tmp_path / "ref.fa").write_text(">1\nCAAATGGTAA\n")
    (tmp_path / "g.gff3").write_text("1\t.\tCDS\t1\t10\t.\t+\t1\tParent=t1,t2\n##FASTA\n>1\nCAAATGGTAA\n")
    found = annotate_variants(
        variants(("chr1", 7, "G", "A")), read_gene_model(tmp_path / "g.gff3"), tmp_path / "ref.fa"
    )
    assert found.variants["consequence"].tolist() == ["stop_gained"]


def effect(folder, genes, *variant):
    """Annotate one variant on ATG GCT AAA GGT CTG TAA, which starts at position 4."""
    (folder / "ref.fa").write_text(">1\nCCCATGGCTAAAGGTCTGTAACCC\n")
    (folder / "genes").write_text(genes.replace(" ", "\t"))
    found = annotate_variants(variants(("1", *variant)), read_gene_model(folder / "genes"), folder / "ref.fa").variants
    return found.iloc[0].fillna("")


def test_an_incomplete_first_codon_leaves_a_silent_call_silent(tmp_path):
    both = "1 . CDS 4 21 . + 0 Parent=whole\n1 . CDS 8 21 . + 2 Parent=part\n"
    both += "".join(f"1 . mRNA 4 21 . + . ID={name};Parent=G\n" for name in ("whole", "part"))
    assert effect(tmp_path, both, 9, "T", "C")[["consequence", "transcript"]].tolist() == [
        "synonymous_variant",
        "whole",
    ]
    assert effect(tmp_path, both, 8, "C", "A")["consequence"] == "missense_variant"


@pytest.mark.parametrize(
    "genes",
    [
        "0 part 1 + 7 21 7 21 1 7, 21, 0 G incmpl cmpl 1,\n",
        "0 part 1 + 7 19 7 19 1 7, 19, 0 G incmpl incmpl 1,\n",
        "G part 1 + 7 21 7 21 1 7, 21,\n",
        "G part 1 + 7 19 7 19 1 7, 19,\nG whole 1 + 3 21 3 21 1 3, 21,\n",
    ],
)
def test_ucscs_partial_transcripts_are_read_in_frame(tmp_path, genes):
    assert effect(tmp_path, genes, 15, "T", "A")["consequence"] == "synonymous_variant"
    assert effect(tmp_path, genes, 10, "A", "T")["consequence"] == "stop_gained"


def test_ucscs_frames_on_the_reverse_strand(tmp_path):
    (tmp_path / "genes").write_text(
        "0 t 1 - 0 90 20 70 4 0,20,50,80, 10,30,70,90, 0 G a b -1,0,1,-1,\n".replace(" ", "\t")
    )
    assert read_gene_model(tmp_path / "genes").transcripts["phase"].tolist() == [2]


def test_other_genes_are_those_whose_protein_changes_too(tmp_path):
    genes = "1 . CDS 4 21 . + 0 Parent=A\n1 . CDS 5 19 . + 0 Parent=B\n"
    columns = ["gene", "genes", "other_genes"]
    assert effect(tmp_path, genes, 14, "G", "C")[columns].tolist() == ["A", "A,B", "B"]
    assert effect(tmp_path, genes, 15, "T", "A")[columns].tolist() == ["B", "B,A", ""]


def test_terts_promoter(hg19, tmp_path):
    hotspots = variants(("5", 1_295_228, "G", "A"), ("5", 1_295_250, "G", "A"), ("5", 1_295_900, "G", "A"))
    found = annotate_variants(hotspots, hg19).variants
    assert found["consequence"].tolist() == ["promoter_variant", "promoter_variant", "upstream_gene_variant"]
    genes = "TERT t 5 - 1000 2060 1000 2000 1 1000, 2060,\nLINC l 5 + 2100 3000 3000 3000 1 2100, 3000,\n"
    (tmp_path / "genes").write_text(genes.replace(" ", "\t"))
    overlapped = annotate_variants(variants(("5", 2124, "G", "A")), read_gene_model(tmp_path / "genes")).variants
    assert overlapped[["gene", "consequence"]].values.tolist() == [["TERT", "promoter_variant"]]


@pytest.mark.parametrize(("chromosomes", "genes"), [(["23", "X"], ["G23", "GX"]), (["22", "X"], ["GX", "GX"])])
def test_23_is_x_only_where_the_genome_has_no_23(tmp_path, chromosomes, genes):
    (tmp_path / "genes").write_text("".join(f"G{c}\tT\tchr{c}\t+\t0\t90\t0\t90\t1\t0,\t90,\n" for c in chromosomes))
    table = variants(("23", 5, "A", "C"), ("X", 5, "A", "C"))
    assert annotate_variants(table, read_gene_model(tmp_path / "genes")).variants["gene"].tolist() == genes


def test_a_compressed_or_cut_reference(toy, annotated, tmp_path):
    table, model = read_variants(toy / "variants.vcf"), read_gene_model(toy / "genes.gff3")
    pysam.tabix_compress(str(toy / "ref.fa"), str(tmp_path / "ref.fa.gz"))
    pd.testing.assert_frame_equal(annotate_variants(table, model, tmp_path / "ref.fa.gz").variants, annotated.variants)
    (tmp_path / "ref.fa").write_bytes((toy / "ref.fa").read_bytes()[:-500])
    shutil.copy(toy / "ref.fa.fai", tmp_path)
    with pytest.raises(InputError, match="damaged"):
        annotate_variants(table, model, tmp_path / "ref.fa")


def test_a_tumour_without_calls_stays_sequenced(call, cli, patient, genome, tmp_path):
    assert call("--sample", "P00", tumor=patient.normal).code == 0
    for name, sample in (("somatic.tsv", "P00"), ("somatic.vcf", "somatic")):
        assert cli("annotate", tmp_path / "out" / name, "--genes", genome.gene_model, "--out", tmp_path / "o").code == 0
        found = read_mutations(tmp_path / "o")
        assert (found["sample"].tolist(), found["pos"].count()) == ([sample], 0)


@given(st.text("ACGT", min_size=1, max_size=8), st.text("ACGT", min_size=1, max_size=8))
def test_a_minimal_edit_gives_the_same_sequence(ref, alt):
    edit = minimal_edits(variants(("1", 3, ref, alt))).iloc[0]
    genome = f"NN{ref}NN"
    assert pd.notna(edit["problem"]) == (ref == alt)
    assert ref == alt or genome[: edit["start"]] + edit["inserted"] + genome[edit["end"] :] == f"NN{alt}NN"


def test_vcf_maf_and_varscan_indels_become_annovars():
    deletions = variants(("chr1", 10, "ACG", "A"), ("1", 11, "CG", "-"), ("1", 10, "A", "-CG"))
    insertions = variants(("chr1", 10, "A", "ATT"), ("1", 10, "-", "TT"), ("1", 10, "A", "+TT"))
    deletions, insertions = tidy_variants(deletions), tidy_variants(insertions)
    assert [table.loc[2, ["ref", "alt"]].tolist() for table in (deletions, insertions)] == [["ACG", "A"], ["A", "ATT"]]
    assert to_avinput(deletions).iloc[:, :5].to_numpy().tolist() == [["1", "11", "12", "CG", "-"]] * 3
    assert to_avinput(insertions).iloc[:, :5].to_numpy().tolist() == [["1", "10", "10", "-", "TT"]] * 3


def test_unusable_rows_stay_with_their_reason(toy):
    table = variants(("1", 2600, "A", "<DEL>"), ("1", 5, "N", "A"), ("1", 2600, "0", "-")).assign(end=[2600, 9, None])
    found = annotate_variants(table, read_gene_model(toy / "genes.gtf")).variants
    assert found["problem"].tolist() == ["alleles not understood", *["span does not fit the alleles"] * 2]
    assert found["region"].isna().all()


def test_another_genome_is_refused(toy, hg19, tmp_path):
    table, model = read_variants(toy / "variants.vcf"), read_gene_model(toy / "genes.gtf")
    write_genes(tmp_path, 12, seed=1)
    with pytest.raises(InputError, match=r"reference allele of .* differs"):
        annotate_variants(table, model, tmp_path / "ref.fa")
    with pytest.raises(InputError, match="stop codons inside"):
        annotate_variants(table, read_gene_model(tmp_path / "genes.gtf"), toy / "ref.fa")
    with pytest.raises(InputError, match="No variant lies on a chromosome"):
        annotate_variants(table.assign(chrom="scaffold"), model)
    with pytest.raises(InputError, match="on GRCh38 and the genes on GRCh37"):
        annotate_variants(table.assign(build="GRCh38"), hg19)


def test_genes_of_another_genome_are_refused_though_no_variant_hits_them(toy, tmp_path):
    write_genes(tmp_path, 12, seed=1)
    with pytest.raises(InputError, match="stop codons inside"):
        annotate_variants(variants(("1", 5, "-", "A")), read_gene_model(tmp_path / "genes.gtf"), toy / "ref.fa")


def test_builds_are_told_by_chromosome_lengths(cli, shared, tmp_path):
    shutil.copy(shared / "tools/annovar/refFlat_hg19.txt.gz", tmp_path / "refFlat.txt.gz")
    for length, code in ((133_275_309, 2), (133_851_895, 0)):
        (tmp_path / "calls.vcf").write_text(
            f"##fileformat=VCFv4.2\n##reference=/runs/4b37a/genome.fa\n##contig=<ID=chr12,length={length}>\n"
            "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\nchr12\t25398284\t.\tC\tT\t.\tPASS\t.\n"
        )
        result = cli(
            "annotate", tmp_path / "calls.vcf", "--genes", tmp_path / "refFlat.txt.gz", "--out", tmp_path / "o"
        )
        assert result.code == code
    assert read_mutations(tmp_path / "o")["gene"].tolist() == ["KRAS"]


def test_an_annotated_maf_keeps_patients_silent_calls_and_tumours_without_calls(cli, tmp_path):
    (tmp_path / "genes").write_text("GENE\tT\t1\t+\t0\t900\t0\t900\t1\t0,\t900,\n")
    (tmp_path / "in.csv").write_text(
        "patient,sample,chrom,pos,ref,alt,Variant_Classification\n"
        "P1,S1,1,30,A,C,Silent\nP1,S1,1,40,A,C,Missense_Mutation\nP1,S1,1,50,A,C,Intron\nP2,S2,,,,,\n"
        "P1,S1,1,30,A,C,Intron\n"
    )
    assert cli("annotate", tmp_path / "in.csv", "--genes", tmp_path / "genes", "--out", tmp_path / "o").code == 0
    found = read_mutations(tmp_path / "o")
    assert found["patient"].tolist() == ["P1", "P1", "P1", "P2"]
    assert found["consequence"].fillna("").tolist() == [
        *("synonymous_variant", "missense_variant", "coding_sequence_variant", "")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "12 100 100 C T comments: KRAS, G12D\n17 200 200 - AA\n",
        "# A title\n12\t100\t100\tC\tT\r\n\r\n17\t200\t200\t-\tAA\tone\ttwo\r\n",
        "12  100  100  c  t\n17  200  200  -  AA",
    ],
)
def test_annovar_input_with_spaces_and_comments(tmp_path, text):
    (tmp_path / "in").write_text(text)
    assert read_variants(tmp_path / "in").to_numpy().tolist() == [
        ["12", 100, "C", "T", 100],
        ["17", 200, "-", "AA", 200],
    ]


def test_a_vcf_without_samples_keeps_its_filter_and_an_unknown_chromosome_is_named(toy, tmp_path):
    header = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO\n"
    (tmp_path / "in.vcf").write_text(f"{header}1 5 . A C . LowQual .\nMT 5 . A C . . .\n".replace(" ", "\t"))
    found = annotate_variants(read_variants(tmp_path / "in.vcf"), read_gene_model(toy / "genes.gtf")).variants
    assert found["filter"].tolist() == ["LowQual", "PASS"]
    assert found["problem"].fillna("").tolist() == ["", "chromosome not in the gene model"]


def test_a_variant_without_a_position_is_refused():
    with pytest.raises(InputError, match="column 'pos' holds nothing in row 2"):
        tidy_variants(variants(("1", 5, "A", "C"), ("1", None, "A", "C")))


def test_a_damaged_or_wrong_gene_model(toy, tmp_path):
    (tmp_path / "cut.gtf").write_text((toy / "genes.gtf").read_text() + "chr1\ttoy\texon")
    with pytest.raises(InputError, match="damaged"):
        read_gene_model(tmp_path / "cut.gtf")
    with pytest.raises(InputError, match="not a gene model"):
        read_gene_model(toy / "variants.vcf")


def test_an_annotated_vcf_is_a_table_of_mutations(cli, shared, tmp_path):
    source = shared / "tools/varscan/ceu21/paper/paper.snp.vcf"
    (tmp_path / "genes").write_text("GENE\tT\tchr21\t+\t0\t10500000\t0\t10500000\t1\t0,\t10500000,\n")
    assert cli("annotate", source, "--genes", tmp_path / "genes", "--out", tmp_path / "out.tsv").code == 0
    before, after = read_mutations(source), read_mutations(tmp_path / "out.tsv")
    kept = ["sample", "chrom", "pos", "ref", "alt", "ref_counts", "alt_counts", "filter"]
    pd.testing.assert_frame_equal(before[kept], after[kept])
    assert set(after["gene"]) == {"GENE"}


def test_no_input_is_written_over_and_no_launcher_is_ignored(cli, toy, tmp_path):
    genes = shutil.copy(toy / "genes.gtf", tmp_path)
    command = ("annotate", toy / "variants.vcf", "--genes", genes, "--out")
    assert cli(*command, genes).code == 2
    assert (tmp_path / "genes.gtf").read_text() == (toy / "genes.gtf").read_text()
    assert cli(*command, tmp_path / "out.tsv", "--launcher", "env").code == 2


def test_no_variants(cli, toy, tmp_path):
    (tmp_path / "none.tsv").write_text("chrom\tpos\tref\talt\n")
    assert cli("annotate", tmp_path / "none.tsv", "--genes", toy / "genes.gtf", "--out", tmp_path / "o").code == 0
    assert pd.read_csv(tmp_path / "o", sep="\t")[["gene", "region", "consequence"]].empty
