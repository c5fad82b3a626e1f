import gzip
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from benchmarks.reads import same_state
from omics.clonality.copy_number.fit import fit_copy_number
from omics.clonality.copy_number.genome import survey_genome
from omics.clonality.copy_number.seqz import read_profile, write_seqz
from omics.core.builds import BUILDS
from omics.errors import InputError
from wrappers.sequenza import read_sequenza

STATES = [(1, 1), (2, 1), (1, 1), (1, 0), (1, 1), (2, 0), (1, 1), (1, 0), (3, 1), (1, 1)]
DOUBLED = [(2, 2), (2, 1), (2, 2), (2, 0), (2, 2), (3, 2), (2, 1), (2, 2), (4, 2), (2, 1)]


def profile_of(states, purity, *, seed=0, build="GRCh37", names=None, male=False, gc_effect=0.0, rows=300):
    """One state a chromosome. The first chromosomes are the richest in GC."""
    rng, tables = np.random.default_rng(seed), []
    for number, (major, minor) in enumerate(states):
        name = names[number] if names else str(number + 1)
        normal_cn = 1 if male and name in "XY" else 2
        copies = purity * (major + minor) + (1 - purity) * normal_cn
        gc = rng.normal(60 - 2 * number, 6, rows)
        normal, tumor = rng.poisson(50 * normal_cn, rows), rng.poisson(40 * copies * np.exp(gc_effect * (gc - 50)))
        reads = tumor * (np.arange(rows) % 2) * (normal_cn == 2)
        rarer = rng.binomial(reads, (purity * minor + 1 - purity) / copies)
        columns = {
            "chrom": name,
            "pos": np.linspace(3e6, BUILDS[build].lengths[name] - 5e5, rows).astype(int),
            "normal_depth": normal,
            "ratio": tumor / normal,
            "gc": gc,
            "reads": reads,
            "minor_reads": np.minimum(rarer, reads - rarer),
            "alleles": np.where(reads, "AC", "N"),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def fit(profile, **options):
    return fit_copy_number(survey_genome(profile), **options)


def states_of(result):
    return [*result.segments[["major_cn", "minor_cn"]].itertuples(index=False, name=None)]


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"chrom": str})


@pytest.fixture(scope="module")
def example(shared):
    return shared / "tools/sequenza/example"


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_agrees_with_sequenza_on_its_example(cli, example, tmp_path, preset):
    assert cli("copy-number", example / "example.seqz.txt.gz", "--out", tmp_path, "--preset", preset).code == 0
    ours, theirs = table(tmp_path / "purity.tsv").iloc[0], read_sequenza(example, "example")
    assert (theirs.purity, theirs.ploidy) == (0.9, 1.8)
    assert (ours["purity"], ours["ploidy"]) == (pytest.approx(0.9, abs=0.03), pytest.approx(1.8, abs=0.1))
    assert ours[["sample", "status", "sex", "build"]].tolist() == ["example", "fitted", "female", "hg19"]
    assert same_state(table(tmp_path / "segments.tsv"), theirs.segments) > 0.9
    assert table(tmp_path / "alternatives.tsv")["ploidy"][1] == pytest.approx(3.5, abs=0.2)


def test_real_balanced_chromosomes_give_no_purity(example):
    profile = read_profile(example / "example.seqz.txt.gz")
    balanced = read_sequenza(example, "example").segments.query("total_cn == 2 and baf > 0.45 and hets > 100")
    rows = [
        profile[(profile["chrom"] == s.chrom) & profile["pos"].between(s.start, s.end)] for s in balanced.itertuples()
    ]
    assert fit(pd.concat(rows)).status == "not_fitted"


@pytest.mark.parametrize("route", ["bam2seqz", "varscan"])
def test_finds_the_truth_of_the_recorded_chain(cli, shared, tmp_path, route):
    chain = shared / "tools/chain_simulated"
    source = {
        "bam2seqz": [chain / "sequenza_bam2seqz/sim.bin50.seqz.gz"],
        "varscan": ["--varscan", chain / "varscan/sim.snp", chain / "varscan/sim.copynumber.gz"],
    }
    assert cli("copy-number", *source[route], "--out", tmp_path).code == 0
    assert table(tmp_path / "purity.tsv").loc[0, ["purity", "ploidy"]].tolist() == pytest.approx([0.7, 2.25], abs=0.02)
    assert same_state(table(tmp_path / "segments.tsv"), table(chain / "truth_segments.tsv")) > 0.98


def test_varscans_somatic_part_is_refused(cli, shared, tmp_path):
    folder = shared / "tools/chain_simulated/varscan"
    result = cli(
        "copy-number", "--varscan", folder / "sim.snp.Somatic.hc", folder / "sim.copynumber.gz", "--out", tmp_path
    )
    assert (result.code, "whole .snp file" in result.err) == (2, True)


def test_from_reads_directly_or_through_call(cli, call, patient, genome, tmp_path):
    files = ("--normal", patient.normal, "--tumor", patient.tumor, "--reference", genome.reference)
    assert cli("copy-number", *files, "--out", tmp_path / "direct", "--sample", "P").code == 0
    call()
    assert cli("copy-number", tmp_path / "out/sample.seqz.gz", "--out", tmp_path / "out", "--sample", "P").code == 0
    for name in ("purity.tsv", "segments.tsv"):
        assert (tmp_path / "direct" / name).read_text() == (tmp_path / "out" / name).read_text()
    assert table(tmp_path / "out/purity.tsv")["purity"].item() == pytest.approx(patient.purity, abs=0.03)
    assert same_state(table(tmp_path / "out/segments.tsv"), patient.segments) > 0.95


def test_reads_in_place_of_a_seqz_file(cli, patient, tmp_path):
    result = cli("copy-number", patient.tumor, "--out", tmp_path)
    assert (result.code, "is not a seqz file" in result.err) == (2, True)


@settings(max_examples=8)
@given(st.sampled_from([STATES, DOUBLED]), st.floats(0.3, 1), st.integers(0, 1000))
def test_recovers_purity_and_states(states, purity, seed):
    result = fit(profile_of(states, purity, seed=seed))
    assert result.purity == pytest.approx(purity, abs=0.03)
    assert states_of(result) == states


def test_slight_imbalance_of_an_impure_tumour_is_not_taken_for_reference_bias(example):
    """The real exome's depths and states, diluted, with allele counts that favour the reference."""
    genome, rng = survey_genome(read_profile(example / "example.seqz.txt.gz")), np.random.default_rng(0)
    whole, rows = fit_copy_number(genome), genome.profile
    major, minor = np.ones((2, len(rows)))
    for s in whole.segments.itertuples():
        inside = (rows["chrom"] == s.chrom) & rows["pos"].between(s.start, s.end)
        major[inside], minor[inside] = s.major_cn, s.minor_cn
    for purity in (0.16, 0.2):
        copies, before = (share * (major + minor) + 2 * (1 - share) for share in (purity, whole.purity))
        reads = np.rint(rows["reads"] * copies / before).astype(int)
        odds = ((purity * minor + 1 - purity) / (purity * major + 1 - purity)) ** rng.choice([-1, 1], len(rows)) * 0.92
        alt = rng.binomial(reads, odds / (1 + odds))
        diluted = rows.assign(
            ratio=rows["ratio"] * copies / before, reads=reads, minor_reads=np.minimum(alt, reads - alt)
        )
        result = fit(diluted)
        assert (result.purity, result.ploidy) == (
            pytest.approx(purity, abs=0.021),
            pytest.approx(whole.ploidy, abs=0.1),
        )
        assert result.purity_interval[0] < purity < result.purity_interval[1]


def test_gc_bias_is_removed_without_absorbing_gains():
    states = [(3, 1), (2, 1), (2, 1), (1, 1), (1, 1), (1, 1), (1, 1), (2, 0), (1, 0), (1, 0)]
    result = fit(profile_of(states, 0.6, gc_effect=0.03))
    assert (result.purity, states_of(result)) == (pytest.approx(0.6, abs=0.02), states)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("male", [False, True])
def test_sex_and_build_are_inferred(build, male):
    names = ["1", "2", "3", "4", "5", "9", "17", "18", "X", "Y"]
    profile = profile_of([*STATES[:8], (2, 0), (1, 0)], 0.6, names=names, male=male, build=build)
    genome = survey_genome(profile.assign(chrom="chr" + profile["chrom"]).sample(frac=1, random_state=0))
    assert (genome.sex, genome.build) == ("male" if male else "female", BUILDS[build])
    found = fit_copy_number(genome).segments[["chrom", "major_cn", "minor_cn", "normal_cn"]].values.tolist()
    assert found[8:] == ([["chrX", 2, 0, 1], ["chrY", 1, 0, 1]] if male else [["chrX", 2, 0, 2]])
    with pytest.raises(InputError, match="another genome build"):
        survey_genome(profile, build="hg38" if build == "GRCh37" else "hg19")


@pytest.mark.parametrize("seed", range(4))
def test_drifting_depth_is_not_taken_for_an_impure_tumour(seed):
    """A panel: few changes, and a depth that drifts by chromosome."""
    states = [(1, 0), (1, 1), (4, 1), *[(1, 1)] * 19]
    profile = profile_of(states, 0.85, seed=seed, rows=120)
    drift = np.exp(np.random.default_rng(seed).normal(0, 0.08, 22))
    result = fit(profile.assign(ratio=profile["ratio"] * np.repeat(drift, 120)))
    assert result.purity == pytest.approx(0.85, abs=0.04)


def test_all_chromosomes_of_a_dog_are_fitted():
    names = {"1": "chr23", "2": "chr24", "3": "chr38", "4": "chrUn_1", "5": "chr9"}
    profile = profile_of(STATES[:5], 0.6)
    genome = survey_genome(profile.assign(chrom=profile["chrom"].map(names)))
    found = fit_copy_number(genome).segments[["chrom", "normal_cn"]].values.tolist()
    assert (found, genome.build) == ([[name, 2] for name in ("chr9", "chr23", "chr24", "chr38")], None)


def test_a_pileup_for_facets_with_and_without_the_reference(cli, tmp_path):
    profile = profile_of(STATES, 0.6, gc_effect=0.04).assign(pos=np.tile(np.arange(300) * 1000 + 500, 10))
    with (tmp_path / "ref.fa").open("w") as fasta:
        for name, rows in profile.groupby("chrom"):
            fasta.write(f">chr{name}\n" + "".join(f"{'G' * round(gc * 10):A<1000}\n" for gc in rows["gc"]))
    depth, tumor = profile["normal_depth"], (profile["ratio"] * profile["normal_depth"]).round().astype(int)
    normal_alt, alt = depth // 2 * (profile["reads"] > 0), profile["minor_reads"]
    columns = {"Chromosome": profile["chrom"], "Position": profile["pos"], "Ref": ".", "Alt": "."}
    columns |= {"File1R": depth - normal_alt, "File1A": normal_alt, "File2R": tumor - alt, "File2A": alt}
    pd.DataFrame(columns).to_csv(tmp_path / "P1.csv.gz", index=False)
    assert "no GC content" in cli("copy-number", tmp_path / "P1.csv.gz", "--out", tmp_path / "plain").err
    assert cli("copy-number", tmp_path / "P1.csv.gz", "--reference", tmp_path / "ref.fa", "--out", tmp_path).code == 0
    assert table(tmp_path / "purity.tsv").loc[0, ["sample", "purity"]].tolist() == ["P1", pytest.approx(0.6, abs=0.02)]
    assert table(tmp_path / "segments.tsv")[["major_cn", "minor_cn"]].values.tolist() == [*map(list, STATES)]


def test_another_solution_can_be_chosen():
    result = fit(profile_of(STATES, 0.6), ploidy=4)
    assert states_of(result) == [(2 * major, 2 * minor) for major, minor in STATES]
    assert result.purity == pytest.approx(0.6 / 1.4, abs=0.02)


@pytest.mark.parametrize(
    ("profile", "reason"),
    [
        (profile_of([(1, 1)] * 10, 0.8), "no copy number change"),
        (profile_of(STATES, 0.03), "no copy number change"),
        (profile_of(STATES, 0.7, rows=6), "30 heterozygous sites"),
    ],
)
def test_purity_is_never_guessed(cli, tmp_path, profile, reason):
    write_seqz(profile, tmp_path / "a.seqz.gz")
    result = cli("--quiet", "copy-number", tmp_path / "a.seqz.gz", "--out", tmp_path / "out")
    assert reason in result.err
    row = table(tmp_path / "out/purity.tsv").iloc[0]
    assert (np.isnan(row["purity"]), row["status"]) == (True, "not_fitted")
    assert table(tmp_path / "out/segments.tsv").empty
    assert {path.name for path in tmp_path.glob("out/*.png")} == {"genome.png", "purity_ploidy.png"}


def test_seqz_keeps_the_profile(tmp_path):
    profile = profile_of(STATES, 0.5)
    write_seqz(profile, tmp_path / "a.seqz.gz")
    again = read_profile(tmp_path / "a.seqz.gz")
    pd.testing.assert_frame_equal(again, profile.round({"gc": 0}), check_dtype=False, atol=1e-3)


def test_spoilt_seqz_gives_a_result_or_a_message(tmp_path):
    write_seqz(profile_of(STATES[:4], 0.6, rows=40), tmp_path / "a.seqz.gz")
    lines, rng = gzip.decompress((tmp_path / "a.seqz.gz").read_bytes()).decode().splitlines(), random.Random(0)
    words, refused = ["0", "1", "-1", "2147483647", "1e9", "1e400", "1e-300", "nan", "", "x", '"', "Y", "hom"], 0
    for _ in range(40):
        rows, column, word = [line.split("\t") for line in lines], rng.randrange(11), rng.choice(words)
        for row in rng.sample(rows[1:], rng.choice([1, 80, 160])):
            row[column] = word
        (tmp_path / "b.seqz").write_text("\n".join(map("\t".join, rows)))
        try:
            result = fit(read_profile(tmp_path / "b.seqz"))
            assert result.status == "not_fitted" or 0.1 < result.purity <= 1
        except InputError:
            refused += 1
    assert 5 < refused < 35


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="Bf"), "no column 'Bf'"),
        (lambda rows: rows.assign(Af=7), "column 'Af' holds '7"),
        (lambda rows: rows.assign(position="x"), "'position'"),
        (lambda rows: rows.head(0), "no rows"),
    ],
)
def test_bad_seqz(cli, tmp_path, change, message):
    write_seqz(profile_of(STATES, 0.5, rows=5), tmp_path / "a.seqz.gz")
    change(table(tmp_path / "a.seqz.gz")).to_csv(tmp_path / "b.seqz", sep="\t", index=False)
    result = cli("copy-number", tmp_path / "b.seqz", "--out", tmp_path / "out")
    assert (result.code, message in result.err) == (2, True)
