import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pysam
import pytest
from hypothesis import given, strategies as st
from scipy.stats import fisher_exact

from omics.clonality.reads import pileup, read_stream, regions
from omics.clonality.reads.alignments import Pair
from omics.clonality.reads.artefacts import MARKS
from omics.clonality.reads.bam_kernels import BASES, DEPTH
from omics.clonality.reads.calling import call_somatic
from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.clonality.reads.somatic import SITE_COUNTS, CallSettings, fisher_tail, judge_sites
from omics.core.builds import BUILDS
from omics.errors import InputError
from pipelines import reads

SITE = ["chrom", "pos", "ref", "alt"]
REAL_PAIRS = {
    "varscan/hcc1954": ("ref.fa.gz", "paper/paper", 1),
    "varscan/demo20": ("ref.fa", "paper/paper", 18),
    "varscan/ceu21": ("ref.fa.gz", "paper/paper", 16),
    "chain_simulated/slice": ("ref.fa.gz", "paper", 13),
}


def real_files(shared, name):
    folder = shared / "tools" / name
    return {"normal": folder / "normal.bam", "tumor": folder / "tumor.bam", "reference": folder / REAL_PAIRS[name][0]}


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"chrom": str})


def recorded_calls(prefix):
    rows = pd.concat([table(f"{prefix}.{kind}") for kind in ("snp", "indel")])
    tumor, normal = (rows[f"{name}_var_freq"].str[:-1].astype(float) for name in ("tumor", "normal"))
    confident = (rows["somatic_status"] == "Somatic") & (rows["somatic_p_value"] <= 0.07) & (tumor >= 8) & (normal <= 5)
    return rows[confident].sort_values("position")


@pytest.mark.parametrize("name", REAL_PAIRS)
def test_paper_preset_gives_varscans_recorded_calls(call, shared, tmp_path, name):
    assert call("--preset", "paper", "--allow-unmatched", **real_files(shared, name)).code == 0
    ours, theirs = table(tmp_path / "out/somatic.tsv"), recorded_calls(shared / "tools" / name / REAL_PAIRS[name][1])
    assert len(ours) == REAL_PAIRS[name][2]
    columns = {
        "pos": "position",
        "ref_counts": "tumor_reads1",
        "alt_counts": "tumor_reads2",
        "normal_ref_counts": "normal_reads1",
        "normal_alt_counts": "normal_reads2",
        "alt_forward": "tumor_reads2_plus",
        "p_value": "somatic_p_value",
    }
    np.testing.assert_allclose(ours[[*columns]], theirs[[*columns.values()]], rtol=1e-8)
    changes = [
        f"+{alt[1:]}" if len(alt) > 1 else f"-{ref[1:]}" if len(ref) > 1 else alt
        for ref, alt in ours[["ref", "alt"]].values
    ]
    assert changes == theirs["var"].tolist()


@pytest.mark.parametrize("name", REAL_PAIRS)
def test_only_pairs_from_two_people_are_refused(call, shared, name):
    result = call(**real_files(shared, name))
    unrelated = name in ("varscan/demo20", "varscan/ceu21")
    assert (result.code, "different people" in result.err) == (2 * unrelated, unrelated)


def test_default_drops_the_real_strand_biased_call(call, shared, tmp_path):
    result = call(**real_files(shared, "varscan/hcc1954"))
    assert "no high-confidence somatic call" in result.err
    assert table(tmp_path / "out/somatic.tsv").empty
    assert table(tmp_path / "out/filtered.tsv")[["pos", "filter"]].values.tolist()[0] == [94975750, "strand_bias"]
    assert table(tmp_path / "out/dropped.tsv").set_index("reason")["variants"]["strand_bias"] == 1


def test_planted_variants_are_found_and_every_other_is_counted(call, patient, genome, tmp_path):
    assert call().code == 0
    calls = table(tmp_path / "out/somatic.tsv")
    found = patient.variants.merge(calls, on=SITE, how="left")
    assert found["vaf"].count() == len(calls)
    assert found.loc[found["prevalence"] == 1, "vaf"].notna().all()
    copies = patient.purity * (found["major_cn"] + found["minor_cn"]) + 2 * (1 - patient.purity)
    expected = patient.purity * found["prevalence"] * found["multiplicity"] / copies
    assert abs((found["vaf"] - expected)[found["prevalence"] == 1].mean()) < 0.03
    dropped = table(tmp_path / "out/dropped.tsv").set_index("reason")["variants"]
    assert dropped["germline"] == pytest.approx(0.003 * 600 * 120, abs=3)
    with pysam.VariantFile(tmp_path / "out/somatic.vcf") as vcf, pysam.FastaFile(genome.reference) as fasta:
        rows = [
            (r.chrom, r.pos, fasta.fetch(r.chrom, r.start, r.stop), r.alts[0], *r.samples["TUMOR"]["AD"]) for r in vcf
        ]
    assert rows == [*calls[[*SITE, "ref_counts", "alt_counts"]].itertuples(index=False, name=None)]


def test_parts_cores_and_buffer_sizes_change_nothing(call, patient, genome, tmp_path, monkeypatch):
    assert call("--cores", 1).code == 0
    for module, name, value in (
        (regions, "_LONGEST", 31_000),
        (regions, "_SHORTEST", 31_000),
        (read_stream, "_FIRST_LOAD", 1),
        (pileup, "_WINDOW", 777),
    ):
        monkeypatch.setattr(module, name, value)
    parts = [tmp_path / f"{part}.part" for part in range(3)]
    for part, path in enumerate(parts):
        reads.call_part(patient.normal, patient.tumor, genome.reference, path, part=part, parts=3, cores=2)
    reads.gather_calls(parts[::-1], tmp_path / "gathered")
    for name in ("somatic.tsv", "somatic.vcf", "dropped.tsv"):
        assert (tmp_path / "gathered" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()
    pd.testing.assert_frame_equal(*(table(tmp_path / out / reads.SEQZ) for out in ("gathered", "out")))
    with pytest.raises(InputError, match="3 parts"):
        reads.gather_calls(parts[:2], tmp_path / "incomplete")


def test_parts_without_regions_can_be_gathered(shared, tmp_path):
    parts = [tmp_path / f"{part}.part" for part in range(3)]
    for part, path in enumerate(parts):
        reads.call_part(*real_files(shared, "varscan/demo20").values(), path, part=part, parts=3, preset="paper")
    assert len(reads.gather_calls(parts[::-1], tmp_path / "out", allow_unmatched=True).somatic) == 18


def test_targets_restrict_the_calls(call, tmp_path):
    call(out="all")
    everything = table(tmp_path / "all/somatic.tsv").query("chrom == 'chr2'")
    first, second, third = everything["pos"].iloc[:3]
    rows = [(second - 1, second), (first - 50, first - 1), (second - 5, second), (third, third + 1)]
    (tmp_path / "t.bed").write_text("track name=x\n" + "".join(f"2\t{start}\t{end}\n" for start, end in rows))
    assert call("--targets", tmp_path / "t.bed").code == 0
    assert table(tmp_path / "out/somatic.tsv").values.tolist() == everything.iloc[[1]].values.tolist()
    assert json.loads((tmp_path / "out/call.json").read_text())["targets"].endswith("t.bed")


@pytest.mark.parametrize(
    "text",
    [
        'browser position chr1:1-9\ntrack name="Covered" description="V6, r2"\nchr1\t10\t20\tA,B\nchr2\t30\t31\t-\n',
        "chr1 10 20\r\nchr2 30 31\r\n",
        "@HD\tVN:1.5\n@SQ\tSN:chr1\tLN:99\n@SQ\tSN:chr2\tLN:99\nchr1\t11\t20\t+\tA\nchr2\t31\t31\t+\tB\n",
    ],
)
def test_targets_as_vendors_and_picard_write_them(tmp_path, text):
    (tmp_path / "targets").write_text(text)
    found = regions.read_targets(tmp_path / "targets")
    assert found[["chrom", "start", "end"]].values.tolist() == [["1", 10, 20], ["2", 30, 31]]


def test_of_a_human_genome_only_the_chromosomes_are_called_unless_targets_say_otherwise(call, tmp_path, monkeypatch):
    names = ["chr21", "chrM", "chrUn_JTFH01000001v1_decoy", "HLA-A*01:01:01:01"]
    genome = simulate_genome(tmp_path, chromosomes=names, targets=4, spacing=2000)
    pair = simulate_pair(genome, tmp_path, clones=[1.0], mutations=40, copy_number=[(1, 1)] * 8)
    files = {"normal": pair.normal, "tumor": pair.tumor, "reference": genome.reference}
    monkeypatch.setitem(BUILDS["GRCh38"].lengths, "21", 8000)
    assert "3 sequence(s) besides" in call("--sample", "P1", **files).err
    assert table(tmp_path / "out/somatic.tsv")[["sample", "chrom"]].drop_duplicates().values.tolist() == [
        ["P1", "chr21"]
    ]
    assert call("--targets", genome.targets, **files).code == 0
    assert table(tmp_path / "out/somatic.tsv")["chrom"].unique().tolist() == names


def site(counts):
    numbers = dict(zip(SITE_COUNTS, counts, strict=True)) | dict.fromkeys(MARKS, False)
    return pd.DataFrame([{"chrom": "1", "pos": 1, "ref": "A", "alt": "C", **numbers}])


def test_a_lower_least_frequency_finds_fainter_variants():
    sites = site((485, 485, 15, 15, 500, 0, 1000, 1000, 500))
    assert judge_sites(sites, CallSettings()).empty
    assert judge_sites(sites, CallSettings.preset(min_tumor_frequency=0.02))["filter"].tolist() == ["PASS"]


def test_cram_gives_the_same_calls(awkward_pair, tmp_path):
    normal, tumor, reference = awkward_pair(tmp_path, 5)
    cram = tmp_path / "tumor.cram"
    pysam.view("-C", "-T", str(reference), "-o", str(cram), str(tumor), catch_stdout=False)
    pysam.index(str(cram))
    from_bam, from_cram = (call_somatic(normal, file, reference, allow_unmatched=True) for file in (tumor, cram))
    assert len(from_bam.candidates) > 50
    assert from_bam.tally == from_cram.tally
    pd.testing.assert_frame_equal(from_bam.candidates, from_cram.candidates)


def test_counts_equal_samtools_at_every_position(awkward_pair, needs, tmp_path):
    needs(shutil.which("samtools"), "VarScan")
    normal, tumor, reference = awkward_pair(tmp_path, 0)
    pair, ours = Pair.of(normal, tumor, reference), np.zeros((9, 6000), int)
    with pair.open() as files:
        settings = CallSettings.preset("paper", min_base_quality=13)
        for window in pileup._windows(files, regions.plan_regions(pair)[0], settings, pileup.Counter()):
            ours[:, window.start :][:, : len(window.reference)] = window.counts[1][[DEPTH, *range(BASES, BASES + 8)]]
    plain = ["--no-output-ins", "--no-output-del", "--no-output-ends"]
    command = ["samtools", "mpileup", "-B", "-q", "1", *plain, *plain[:2], "-f", reference, tumor]
    theirs, deleted = np.zeros_like(ours), np.zeros(6000, bool)
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        _, position, _, depth, bases, _ = line.split("\t")
        theirs[:, int(position) - 1] = int(depth), *map(bases.count, "AaCcGgTt")
        deleted[int(position) - 1 :][:2] |= "*" in bases
    assert theirs[1:, ~deleted].sum() > 2000
    # Where two mates disagree about a deletion, samtools may count both.
    np.testing.assert_array_equal(ours[:, ~deleted], theirs[:, ~deleted])


@pytest.mark.parametrize(
    ("counts", "default", "paper"),
    [
        ((20, 20, 10, 10, 40, 0), "PASS", "PASS"),
        ((20, 20, 10, 10, 20, 20), "germline", "germline"),
        ((2, 2, 10, 10, 5, 0), "low_depth", "PASS"),
        ((2, 2, 10, 10, 14, 1), "in_normal", "in_normal"),
        ((93, 93, 7, 7, 200, 0), "PASS", "low_frequency"),
        ((62, 62, 5, 4, 200, 0), "few_reads", "low_frequency"),
        ((20, 20, 2, 2, 12, 0), "not_significant", "not_significant"),
        ((8, 8, 2, 1, 90, 0), "few_reads", "PASS"),
        ((20, 20, 0, 12, 40, 0), "strand_bias", "PASS"),
        ((0, 40, 0, 12, 40, 0), "PASS", "PASS"),
        ((12, 12, 6, 7, 38, 2), "PASS", "PASS"),
    ],
)
def test_rules(counts, default, paper):
    sites = site((*counts, sum(counts[:4]), sum(counts[:4]), sum(counts[4:])))
    assert [judge_sites(sites, CallSettings.preset(name))["filter"].item() for name in ("default", "paper")] == [
        default,
        paper,
    ]


@given(st.lists(st.tuples(*[st.integers(0, 300)] * 4), min_size=1, max_size=4))
def test_fisher_equals_scipy(tables):
    expected = [fisher_exact([[a, b], [c, d]], "greater").pvalue for a, b, c, d in tables]
    np.testing.assert_allclose(fisher_tail(*np.array(tables).T), expected, rtol=1e-8)
