"""The rules that go beyond VarScan's: on real reads, and on reads that each show one thing."""

import random

import pandas as pd
import pysam
import pytest

from benchmarks.reads import real_calls
from omics.clonality import CallSettings, call_somatic
from omics.clonality.reads import pileup
from omics.errors import InputError

SEQUENCE = "".join(random.Random(0).choices("ACGT", k=1000))
SITE = 500
OTHER = dict(zip("ACGT", "CGTA", strict=True))


def reads(count, changes=(), quality=60, starts=range(420, 481, 3)):
    """Reads of 100 bases on alternating strands. Each is its start, changed positions, mapping quality and flag."""
    return [(starts[number % len(starts)], tuple(changes), quality, 16 * (number % 2)) for number in range(count)]


@pytest.fixture
def pair(tmp_path):
    def write(tumor, normal=None, names=("1",)):
        (tmp_path / "ref.fa").write_text("".join(f">{name}\n{SEQUENCE}\n" for name in names))
        for sample, rows in (("normal", normal or reads(40)), ("tumor", tumor)):
            path = tmp_path / f"{sample}.bam"
            with pysam.AlignmentFile(path, "wb", reference_names=names, reference_lengths=[1000] * len(names)) as file:
                for name in names:
                    for number, (start, changes, quality, flag) in enumerate(sorted(rows)):
                        bases = [OTHER[b] if at in changes else b for at, b in enumerate(SEQUENCE[start:][:100], start)]
                        fields = (
                            f"r{number}",
                            flag,
                            name,
                            start + 1,
                            quality,
                            "100M\t*\t0\t0",
                            "".join(bases),
                            "I" * 100,
                        )
                        file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), file.header))
            pysam.index(str(path))
        return {"normal": tmp_path / "normal.bam", "tumor": tmp_path / "tumor.bam", "reference": tmp_path / "ref.fa"}

    return write


def verdicts(files, **options):
    return call_somatic(**files, **options).candidates["filter"].tolist()


def test_real_reads(shared):
    found = {row["reads"]: row for row in real_calls(shared)}
    assert found["dream_negatives"]["other"] <= 2
    assert (found["dream_spiked"]["true"], found["dream_spiked"]["other"]) == (31, 0)
    assert found["tumour_in_normal"]["true"] >= 8


def test_a_true_pair_whose_normal_has_lost_an_arm_is_accepted(shared):
    folder = shared / "tumours/reads/hcc1395"
    calls = call_somatic(folder / "normal.bam", folder / "tumor.bam", folder / "ref.fa.gz")
    assert calls.tally["regained"] > calls.tally["homozygous"] / 2


@pytest.mark.parametrize(
    ("variant", "verdict"),
    [
        (reads(12, [SITE]), "PASS"),
        (reads(12, [SITE], quality=25), "mapping"),
        (reads(12, [SITE]) + reads(90, quality=0), "mapping"),
        (reads(12, [SITE], starts=[403, 405, 496, 497]), "read_position"),
        (reads(12, [SITE, SITE + 7, SITE - 9]), "clustered"),
        (reads(12, [SITE, SITE + 7]), "PASS"),
        (reads(12, [SITE]) + reads(12, [SITE + 7]) + reads(12, [SITE - 9]), "PASS"),
    ],
)
def test_artefacts(pair, variant, verdict, monkeypatch):
    files = pair(reads(30) + variant)
    assert set(verdicts(files)) == {verdict}
    assert set(verdicts(files, settings=CallSettings.preset("paper"))) == {"PASS"}
    monkeypatch.setattr(pileup, "_WINDOW", 3)
    assert set(verdicts(files)) == {verdict}


def test_inherited_neighbours_and_the_ends_of_amplicons_are_no_artefacts(pair):
    inherited = [SITE + 7, SITE - 9]
    assert verdicts(pair(reads(20) + reads(20, [SITE, *inherited]), reads(20) + reads(20, inherited))) == ["PASS"]
    assert verdicts(pair(reads(30, starts=[497]) + reads(12, [SITE], starts=[497]))) == ["PASS"]


@pytest.mark.parametrize(
    ("tumor", "normal", "verdict"),
    [
        ((60, 40), (56, 4), ["PASS"]),  # A sixth of the tumour's frequency.
        ((170, 30), (186, 9), ["in_normal"]),  # An error that both samples share.
        ((5, 95), (13, 3), []),  # Could be inherited, with the other allele lost in the tumour.
        ((50, 50), (50, 50), []),
    ],
)
def test_tumour_in_the_normal(pair, tumor, normal, verdict):
    files = pair(*(reads(ref) + reads(alt, [SITE]) for ref, alt in (tumor, normal)))
    assert verdicts(files) == verdict
    assert normal[1] / sum(normal) < 0.05 or not verdicts(files, settings=CallSettings(tumor_in_normal=0))


def test_adjacent_changes_are_one_call_only_on_the_same_reads(pair):
    def alleles(tumor, **options):
        return call_somatic(**pair(reads(30) + tumor), **options).somatic[["pos", "ref", "alt"]].values.tolist()

    ref = SEQUENCE[SITE : SITE + 3]
    together = reads(12, [SITE, SITE + 1, SITE + 2])
    assert alleles(together) == [[SITE + 1, ref, "".join(map(OTHER.get, ref))]]
    assert len(alleles(together, settings=CallSettings.preset("paper"))) == 3
    assert len(alleles(reads(12, [SITE]) + reads(12, [SITE + 1]))) == 2
    assert len(alleles(reads(12, [SITE, SITE + 1]) + reads(12, [SITE + 1]))) == 2


@pytest.mark.parametrize("indexed", [False, True])
def test_panel_of_normals_and_population(call, pair, tmp_path, indexed):
    def vcf(name, *records):
        header = '##fileformat=VCFv4.2\n##INFO=<ID=AF,Number=A,Type=Float,Description="">\n##contig=<ID=chr1>\n'
        lines = [f"chr1\t{at + 1}\t.\t{ref}\t{alt}\t.\t.\t{info}\n" for at, ref, alt, info in records]
        (tmp_path / name).write_text(f"{header}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n{''.join(lines)}")
        return pysam.tabix_index(str(tmp_path / name), preset="vcf") if indexed else tmp_path / name

    sites = [485, 495, 505, 515]
    files = pair(reads(30) + [read for at in sites for read in reads(15, [at])])
    a, b, c, d = ((at, SEQUENCE[at], OTHER[SEQUENCE[at]]) for at in sites)
    panel = vcf("panel.vcf", (a[0], a[1] + "T", a[2] + "T", "."), (b[0], b[1], OTHER[b[2]], "."))
    common = vcf("af.vcf", (*b, "."), (c[0], c[1], f"{OTHER[c[2]]},{c[2]}", "AF=0.00001,0.2"), (*d, "AF=0.0001"))
    assert call("--panel-of-normals", panel, "--population", common, **files).code == 0
    somatic, filtered = (pd.read_csv(tmp_path / f"out/{name}.tsv", sep="\t") for name in ("somatic", "filtered"))
    assert somatic["pos"].tolist() == [496, 516]
    assert filtered[["pos", "filter"]].values.tolist() == [[486, "panel_of_normals"], [506, "common_variant"]]


def test_unusable_lists_are_refused_before_the_reads_are(shared, tmp_path):
    folder = shared / "tumours/reads/dream_negatives"
    files = folder / "normal.bam", folder / "tumor.bam", folder / "ref.fa.gz"
    (tmp_path / "a.vcf").write_text(
        "##fileformat=VCFv4.2\n##contig=<ID=chr20,length=64444167>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    )
    for options, message in (
        ({"panel_of_normals": tmp_path / "a.vcf"}, "builds differ"),
        ({"population": tmp_path / "a.vcf"}, "no INFO field AF"),
        ({"population": files[0]}, "cannot be read as a VCF"),
    ):
        with pytest.raises(InputError, match=message):
            call_somatic(*files, **options)


def test_a_shallow_normal_is_blamed(call, pair):
    result = call(**pair(reads(30) + reads(12, [SITE]), reads(4)))
    assert "The normal is too shallow" in result.err
    assert "tumour cells" not in result.err


def test_chromosomes_23_and_24_of_other_species(pair, tmp_path):
    names = ("chr23", "chr24", "chr25", "chrX", "chrY")
    files = pair(reads(30) + reads(12, [SITE]), names=names)
    assert call_somatic(**files).somatic["chrom"].tolist() == list(names)
    (tmp_path / "t.bed").write_text("23\t0\t1000\n")
    assert call_somatic(**files, targets=tmp_path / "t.bed").somatic["chrom"].tolist() == ["chr23"]
