from itertools import product

import numpy as np
import pandas as pd
import pytest

from omics.clonality.prevalence.tree import TOLERANCE, clone_tree, describe_tree
from omics.errors import InputError
from pipelines.clonality import estimate_prevalence


def tree_of(prevalence):
    wide = pd.DataFrame(prevalence).rename_axis(index="cluster_id", columns="sample_id")
    return clone_tree(wide.stack().reset_index(name="cellular_prevalence"))


def write_maf(path, **samples):
    rows = [(name, "1", at, "A", "C", 200 - alt, alt) for name, calls in samples.items() for at, alt in calls.items()]
    columns = ["sample", "chrom", "pos", "ref", "alt", "t_ref_count", "t_alt_count"]
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("seed", range(20))
def test_the_trees_are_all_those_that_obey_the_sum_rule(seed):
    rng = np.random.default_rng(seed)
    prevalence = rng.dirichlet(np.ones(5), 2).T
    for clone in range(4, 0, -1):
        prevalence[rng.integers(clone)] += prevalence[clone]
    prevalence = prevalence[np.argsort(-prevalence.mean(axis=1))]
    fitting = [
        parents
        for parents in product(*map(range, range(1, 5)))
        if all((prevalence[1:][np.equal(parents, p)].sum(axis=0) <= prevalence[p] + TOLERANCE).all() for p in range(5))
    ]
    tree = tree_of(prevalence)
    assert set(tree["trees"]) == {len(fitting)}
    assert {*zip(tree["cluster_id"][1:], tree["parent"][1:], strict=True)} == {
        edge for parents in fitting for edge in enumerate(parents, 1)
    }


def test_a_tree_says_how_far_it_is_settled():
    assert describe_tree(tree_of([[1, 1], [0.7, 0.1], [0.1, 0.6]])).startswith("One tree")
    assert "2 trees fit equally: the parent of clone(s) 2 " in describe_tree(tree_of([[1], [0.5], [0.2]]))
    assert describe_tree(tree_of([[1, 1], [0.9, 0.5], [0.5, 0.8]])).startswith("No tree")
    assert describe_tree(tree_of([[1]] + [[0.01]] * 39)).startswith("At least 5,000")


def test_the_small_clone_that_seeds_aml1s_relapse_is_found(shared, tmp_path):
    result = estimate_prevalence(shared / "tumours/aml1.tsv", tmp_path / "out.tsv")
    table = pd.read_csv(shared / "tumours/aml1.tsv", sep="\t").merge(result.mutations)
    assert table.groupby("published_cluster")["cluster_id"].agg(lambda c: c.mode()[0]).tolist() == [0, 1, 2, 3]
    assert table.query("published_cluster == 4 and sample_id == 'P'")["cellular_prevalence"].between(0.04, 0.08).all()
    assert pd.read_csv(tmp_path / "out.tree.tsv", sep="\t")["parent"].tolist()[1:] == [0, 1, 2]


def test_a_call_that_a_sample_lacks_is_absent_there(tmp_path):
    trunk = dict.fromkeys(range(1, 21), 80)
    maf = write_maf(tmp_path / "m.csv", A=trunk, B=trunk | dict.fromkeys(range(21, 61), 40))
    clones = estimate_prevalence(maf, tmp_path / "out.tsv").clones
    assert clones["mutations"].tolist() == [20, 20, 40, 40]
    assert clones["cellular_prevalence"].tolist() == pytest.approx([1, 1, 0, 0.5], abs=0.03)


def test_patients_who_share_a_hotspot_are_not_one_tumour(tmp_path):
    samples = {f"P{n}": dict.fromkeys([1, *range(10 * n, 10 * n + 3)], 80) for n in range(1, 9)}
    maf = write_maf(tmp_path / "m.csv", **samples)
    with pytest.raises(InputError, match="several patients"):
        estimate_prevalence(maf, tmp_path / "out.tsv")
    assert len(estimate_prevalence(maf, tmp_path / "out.tsv", sample=["P1", "P2"]).mutations) == 14
    with pytest.raises(InputError, match="no sample 'P9'"):
        estimate_prevalence(maf, tmp_path / "out.tsv", sample=["P1", "P9"])


def test_substitutions_and_indels_in_two_files_are_one_tumour(cli, shared, tmp_path):
    files = sorted(shared.glob("tumours/vcf/ss_strelka_*"))
    assert cli("prevalence", *files, "--purity", 1, "--accept-filters", "LowEVS", "--out", tmp_path / "o").code == 0
    assert pd.read_csv(tmp_path / "o", sep="\t")["sample_id"].value_counts().to_dict() == {"ss_strelka": 135}


def test_purples_files_are_joined_and_another_builds_are_not(shared, tmp_path, caplog):
    calls, folder = next(shared.glob("tumours/vcf/COLO829*")), shared / "tumours/segments"
    found = estimate_prevalence(calls, tmp_path / "o", segments=next(folder.glob("COLO829*")), purity=1.0).mutations
    assert (found["cellular_prevalence"] > 0.9).mean() > 0.9 and "genome build" not in caplog.text
    estimate_prevalence(
        calls, tmp_path / "o", segments=folder / "absolute.segtab.txt", purity=folder / "purple.purity.tsv"
    )
    assert "they are on GRCh37 and the mutations on GRCh38" in caplog.text
