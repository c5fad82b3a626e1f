"""A seeded fuzz of the parsers: a damaged file gives a result or an `InputError`, and nothing else."""

import os
import random
import re

import pytest

from benchmarks.toy_genes import write_genes, write_variants
from omics.clonality import annotate_variants, infer_prevalence, read_gene_model
from omics.clonality.prevalence.inference import read_counts
from omics.clonality.variants import read_variants
from omics.errors import InputError
from omics.io.formats.maf import read_mutations
from omics.io.formats.purity import read_purity
from omics.io.formats.segments import read_segments

ROUNDS = int(os.environ.get("PROGNOMICS_FUZZ_ROUNDS", "25"))
TOKENS = [
    *(b"", b".", b"-", b"0", b"-1", b"1.5", b"9" * 10, b"9" * 19, b"9" * 400, b"1e300", b"nan", b"inf", b"N", b"*"),
    *(b"\t", b"\n", b"\r", b",", b";", b":", b"|", b'"', b"#", b"=", b"\0", b"\xff", "é²".encode(), b"<DEL>", b"+A"),
]
CALLS = """##fileformat=VCFv4.2
##contig=<ID=chr1,length=9000>
##INFO=<ID=CSQ,Description="Format: Allele|Consequence|SYMBOL|CDS_position">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT NORMAL TUMOR
chr1 2600 . C T,G . PASS CSQ=T|missense_variant|A|5/90,G|stop_gained|A|5/90 GT:AD 0/0:9,0,0 0/1/2:5,3,2
chr1 2700 . CA C . . SS=2;Func.refGene=exonic;Gene.refGene=B GT:RD:AD 0/0:9:0 0/1:5:3
chr1 2800 . C A . . . AU:CU:GU:TU 0,0:9,9:0,0:0,0 4,4:5,5:0,0:0,0
"""
TEXTS = {
    "calls.vcf": CALLS,
    "cohort.vcf": CALLS.replace("NORMAL", "B"),
    "calls.maf": "Hugo_Symbol Chromosome Start_Position End_Position Reference_Allele Tumor_Seq_Allele2 "
    "Variant_Classification sample t_ref_count t_alt_count HGVSc\nA 1 2600 2600 C T Silent s 5 3 c.5C>T\n"
    "A 1 2600 2600 C T Intron s 5 3 c.5C>T\nB 1 2700 2701 - AT Frame_Shift_Ins t 9 2 c.7insAT\n",
    "calls.avinput": "1 2600 2600 C T note\n1 2700 2750 0 -\n1 2800 2800 - AT\n",
    "counts.tsv": "mutation_id sample_id ref_counts alt_counts major_cn minor_cn normal_cn tumour_content\n"
    "a s 50 20 2 1 2 0.7\nb s 60 5 1 0 2 0.7\na t 50 0 1 1 2 0.5\nb t 60 30 1 1 2 0.5\n",
    "purity.tsv": "sample purity ploidy QC\na 0.5 2.1 Pass\nb 0.7 3 Pass\n",
    "segments.tsv": "sample chrom start end total_cn minor_cn seg.mean\na 1 1 900 3 1 0.2\na X 5 800 1 0 -1\n",
}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_variants(folder / "variants.vcf", write_genes(folder, 2), 300)
    for name, text in TEXTS.items():
        (folder / name).write_text(re.sub("(?m)^(?!##).*", lambda line: line[0].replace(" ", "\t"), text))
    return folder


def damaged(data, rng):
    pieces = re.split(rb'([\t\n,;:|=" ])', data)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(pieces))
        pieces[place] = rng.choice([rng.choice(TOKENS), rng.choice(TOKENS), rng.choice(pieces)])
    data = b"".join(pieces)
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def as_genes(path, toy):
    return annotate_variants(read_variants(toy / "variants.vcf"), read_gene_model(path), toy / "ref.fa").variants


def as_variants(path, toy):
    return annotate_variants(read_variants(path), read_gene_model(toy / "genes.refFlat")).variants


def as_mutations(path, _):
    return read_mutations(path)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        *((f"genes.{suffix}", as_genes) for suffix in ("gtf", "gff3", "refFlat")),
        *((name, as_variants) for name in ("calls.vcf", "cohort.vcf", "calls.maf", "calls.avinput")),
        *((name, as_mutations) for name in ("calls.vcf", "cohort.vcf", "calls.maf")),
        ("counts.tsv", lambda path, _: infer_prevalence(read_counts(path)).mutations),
        ("purity.tsv", lambda path, _: read_purity(path)),
        ("segments.tsv", lambda path, _: read_segments(path)),
    ],
)
def test_a_damaged_file_is_read_or_refused_by_name(toy, tmp_path, name, read):
    columns, rng = set(read(toy / name, toy)), random.Random(name)
    for _ in range(ROUNDS):
        (tmp_path / name).write_bytes(damaged((toy / name).read_bytes(), rng))
        try:
            assert len(columns & set(read(tmp_path / name, toy))) >= 4
        except InputError as error:
            assert re.search(rf"{name}|ref\.fa|gene model", str(error))
