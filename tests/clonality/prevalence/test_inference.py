import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.special import comb
from scipy.stats import betabinom
from sklearn.metrics import adjusted_rand_score

from benchmarks.clonal_simulation import chain_truth, mean_error, simulate_counts
from omics.clonality.prevalence.genotypes import GRID, log_likelihoods
from omics.clonality.prevalence.inference import KEY, check_counts, infer_prevalence, read_counts
from omics.errors import InputError
from omics.plots.drivers import plot_clones

ROW = {"mutation_id": "a", "ref_counts": 150, "alt_counts": 50, "major_cn": 1, "minor_cn": 1, "tumour_content": 0.5}


def read(path):
    return pd.read_csv(path, sep="\t")


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 6), st.integers(0, 1), st.floats(0.05, 1))
def test_likelihood_is_the_mixture_over_genotypes(ref, alt, major, minor, purity):
    total = major + minor

    def density(copies, unmutated):
        cells = np.array([np.full_like(GRID, (1 - purity) * 2), purity * (1 - GRID) * unmutated, purity * GRID * total])
        fraction = np.array([0.001, 0.001, min(copies / total, 0.999)]) @ cells / cells.sum(axis=0)
        precision = np.maximum(200, 2 / np.minimum(fraction, 1 - fraction))
        return betabinom.pmf(alt, ref + alt, precision * fraction, precision * (1 - fraction))

    expected = (density(1, total) + np.mean([density(copies, 2) for copies in range(1, major + 1)], axis=0)) / 2
    values = (ref, alt, major, minor, 2, purity, 0.001)
    names = ("ref_counts", "alt_counts", "major_cn", "minor_cn", "normal_cn", "tumour_content", "error_rate")
    found = log_likelihoods({name: np.array([value]) for name, value in zip(names, values, strict=True)})[0]
    np.testing.assert_allclose(np.exp(found) * comb(ref + alt, alt), expected, rtol=1e-3, atol=1e-200)


def test_no_worse_than_pyclone_vi_on_the_simulated_chain(shared):
    folder = shared / "tools/chain_simulated"
    ours = infer_prevalence(read_counts(folder / "pyclone/pyclone_vi_input.tsv")).mutations
    truth = chain_truth(folder)
    assert mean_error(ours, truth) <= mean_error(read(folder / "pyclone/pyclone_vi_results.tsv"), truth) < 0.063


def test_four_samples_with_known_clones(shared):
    path = shared / "tools/pyclone-vi/synthetic.tsv"
    truth, ours = read(path).rename(columns={"ccf": "truth"}), infer_prevalence(read_counts(path)).mutations
    assert mean_error(ours, truth) <= mean_error(read(path.with_suffix(".results.tsv")), truth)
    assert adjusted_rand_score(truth["cluster"], ours["cluster_id"]) > 0.85


def test_agrees_with_pyclone_vi_on_a_real_patient(shared):
    result = infer_prevalence(read_counts(shared / "tools/pyclone-vi/tracerx.tsv"))
    both = result.mutations.merge(read(shared / "tools/pyclone-vi/tracerx.results.tsv"), on=KEY)
    assert len(result.mutations) + len(result.dropped) == 7356
    assert (both["cellular_prevalence_x"] - both["cellular_prevalence_y"]).abs().mean() < 0.04
    assert adjusted_rand_score(both["cluster_id_x"], both["cluster_id_y"]) > 0.9
    assert len(plot_clones(result.mutations).get_legend().get_texts()) == result.clones["cluster_id"].nunique()


def test_standard_deviations_cover_the_truth():
    covered = []
    for seed in range(100, 125):
        table = simulate_counts(seed)
        found = infer_prevalence(table).mutations.merge(table, on=KEY)
        error = (found["cellular_prevalence"] - found["truth"]).abs()
        covered.append((error <= 2 * found["cellular_prevalence_std"] + 0.01).mean())
    assert np.mean(covered) > 0.85


def test_many_mutations_are_assigned_to_the_clones_of_a_sample():
    table = simulate_counts(7, mutations=7000, samples=2)
    assert mean_error(infer_prevalence(table).mutations, table) < 0.06


def test_row_order_does_not_matter():
    table = simulate_counts(3, samples=2)
    first, second = (infer_prevalence(rows).mutations for rows in (table, table.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(*(result.sort_values(KEY, ignore_index=True) for result in (first, second)))


@pytest.mark.parametrize(
    ("change", "expected"),
    [({}, 1), ({"tumour_content": 1}, 0.5), ({"alt_counts": 0}, 0), ({"ref_counts": 10**7, "alt_counts": 10**6}, 0.36)],
)
def test_a_single_mutation(change, expected):
    result = infer_prevalence(pd.DataFrame([ROW | change]))
    assert result.mutations["cellular_prevalence"].item() == pytest.approx(expected, abs=0.04)


def test_every_dropped_row_has_its_reason(cli, tmp_path):
    changes = [{}, {}, {"mutation_id": "b", "major_cn": 0, "minor_cn": 0}, {"mutation_id": "c", "minor_cn": None}]
    changes += [{"mutation_id": "d", "alt_counts": None}, {"mutation_id": "e", "ref_counts": 0, "alt_counts": 0}]
    pd.DataFrame([ROW | change for change in changes]).to_csv(tmp_path / "in.csv", index=False)
    done = cli("prevalence", tmp_path / "in.csv", "--out", tmp_path / "out.tsv")
    assert (done.code, read(tmp_path / "out.tsv")["mutation_id"].tolist()) == (0, ["a"])
    assert "1 row(s) dropped: major copy number 0" in done.err
    assert dict(read(tmp_path / "out.dropped.tsv")[["mutation_id", "reason"]].to_numpy()) == {
        **{"a": "repeated row", "b": "major copy number 0", "c": "no copy number"},
        **{"d": "no read counts", "e": "no reads in any sample"},
    }


def test_a_tumour_with_no_calls_gives_an_empty_table(cli, tmp_path):
    (tmp_path / "in.tsv").write_text("\t".join(ROW) + "\n")
    assert cli("prevalence", tmp_path / "in.tsv", "--out", tmp_path / "out.tsv").code == 0
    assert read(tmp_path / "out.tsv").shape == (0, 7)


def test_purity_is_not_assumed_in_silence(cli, shared, tmp_path):
    arguments = (
        "prevalence",
        shared / "tools/chain_simulated/pyclone/pyclone_input.tsv",
        "--out",
        tmp_path / "out.tsv",
    )
    assert "No tumour content" in cli(*arguments).err
    assert "No tumour content" not in cli(*arguments, "--purity", 0.7).err
    assert read(tmp_path / "out.clones.tsv")["cellular_prevalence"][0] > 0.97


def test_calls_are_joined_to_their_segments_and_purity(cli, tmp_path):
    calls = pd.DataFrame({"sample": "A", "chrom": "chr1", "pos": range(1, 42), "ref": "C", "alt": "T"})
    calls = calls.assign(alt_counts=[100] * 20 + [50] * 21, filter=["PASS"] * 40 + ["weak"], depth=400)
    pd.concat([calls, calls.assign(sample="B")]).to_csv(tmp_path / "calls.csv", index=False)
    (tmp_path / "segments.csv").write_text("sample,chrom,start,end,major_cn,minor_cn\nA,1,21,30,3,3\nB,1,1,9,1,0\n")
    (tmp_path / "purity.csv").write_text("sample,purity\nA,0.5\nB,0.9\n")
    command = ("prevalence", tmp_path / "calls.csv", "--segments", tmp_path / "segments.csv", "--out", tmp_path / "o")
    assert cli(*command).code == 0 and read(tmp_path / "o")["sample_id"].value_counts().tolist() == [40, 40]
    for purity in (tmp_path / "purity.csv", 0.5):
        assert cli(*command, "--sample", "A", "--purity", purity).code == 0
        found = read(tmp_path / "o").set_index("mutation_id")["cellular_prevalence"]
        assert found[["1:1:C:T", "1:40:C:T"]].tolist() == pytest.approx([1, 0.5], abs=0.05)
        assert read(tmp_path / "o.dropped.tsv").to_numpy().tolist() == [["1:41:C:T", "A", "filter: weak"]]
    assert found["1:25:C:T"] > 0.9


def test_the_input_is_never_overwritten(cli, tmp_path):
    pd.DataFrame([ROW]).to_csv(tmp_path / "in.csv", index=False)
    assert cli("prevalence", tmp_path / "in.csv", "--out", tmp_path / "in.csv").code == 2
    assert pd.read_csv(tmp_path / "in.csv").columns.tolist() == list(ROW)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"tumour_content": 70}], "'tumour_content' holds '70' in row 1"),
        ([{"alt_counts": 2.5}], "whole number"),
        ([{"major_cn": 10**6}], "limit is 1000"),
        ([{}, {"alt_counts": 3}], "different rows for mutation 'a'"),
        ([{"sample_id": "P1"}, {"sample_id": "P2", "mutation_id": "b"}], "each patient alone"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(InputError, match=message):
        check_counts(pd.DataFrame([ROW | change for change in changes]))
