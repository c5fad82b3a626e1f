import re
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as rand

from omics import InputError, read_cohort
from omics.io.folder import write_cohort
from omics.io.tables.reader import read_table
from omics.plots.subtypes import plot_consensus, plot_latent
from omics.subtyping import Subtyper, associations, nuisance_factors
from pipelines.subtyping import subtype
from pipelines.subtyping.analysis import reference_labels

QUICK = ("--resamples", 2, "--fits", 0)


@pytest.fixture(scope="module")
def folder(cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("subtyping") / "cohort"
    write_cohort(replace(cohort, layers={name: layer[1:] for name, layer in cohort.layers.items()}), path)
    return path


def test_subtype_writes_tables_figures_and_answers(cli, cohort, folder, tmp_path):
    cohort.clinical["true_subtype"].rename("<b>truth</b>").to_csv(tmp_path / "labels.csv")
    out = tmp_path / "out"
    assert cli("subtype", folder, "--out", out, "--k", 2, "--compare", tmp_path / "labels.csv", *QUICK).code == 0
    table = pd.read_csv(out / "subtypes.tsv", sep="\t", index_col="patient")
    assert (table["subtype"] == cohort.clinical["true_subtype"][1:]).all()
    assert table["confidence"].min() > 0.9
    assert pd.read_csv(out / "latent.tsv", sep="\t", index_col="patient").index.equals(table.index)
    assert "SIM-0001\tno usable omics layer" in (out / "exclusions.tsv").read_text()
    assert "SIM-0001" not in (out / "report.html").read_text()
    assert pd.read_csv(out / "subtype_references.tsv", sep="\t")["adjusted_rand"].item() == 1
    assert {path.stem for path in out.glob("figures/*.svg")} == {
        "programs",
        "latent_map",
        "consensus",
        "survival_OS",
        "survival_DFS",
    }
    report = (out / "report.html").read_text()
    assert "Yes. Refits on 2 random" in report
    assert "Yes, in OS and DFS." in report
    assert "<b>truth" not in report

    before = (out / "subtypes.tsv").read_bytes()
    failed = cli("subtype", folder, "--out", out, "--batch", "ward")
    assert failed.code == 2
    assert "'ward'" in failed.err
    assert (out / "subtypes.tsv").read_bytes() == before


@pytest.mark.parametrize("k", [None, 2])
def test_noise_is_said_to_have_no_stable_subtypes(noise, tmp_path, caplog, k):
    subtype(replace(noise, endpoints={}), tmp_path, Subtyper(k), resamples=2)
    assert "no stable subtypes" in caplog.text
    assert list(pd.read_csv(tmp_path / "programs.tsv", sep="\t")) == ["patient"]
    assert "no stable subtypes" in (tmp_path / "report.html").read_text()
    assert not pd.read_csv(tmp_path / "subtypes.tsv", sep="\t")["stable"].any()


def test_guided_survival_is_reported_out_of_fold_only(cli, folder, tmp_path):
    assert cli("subtype", folder, "--out", tmp_path, "--guided", "--endpoint", "dfs", *QUICK).code == 0
    table = pd.read_csv(tmp_path / "subtypes.tsv", sep="\t")
    figure = (tmp_path / "figures" / "survival_DFS.svg").read_text()
    assert "Out-of-fold permutation log-rank" in figure
    texts = re.findall(r">([^<]+)</text>", figure)
    assert texts[texts.index("At risk") + 1 :][:2] == ["Subtype 1", str((table["out_of_fold_subtype"] == 1).sum())]
    assert pd.read_csv(tmp_path / "subtype_survival.tsv", sep="\t")["p_value"].min() >= 1 / 200


def test_several_cohorts_are_split_along_a_program_beside_gene_sets(cli, cohort, tmp_path):
    truth, mrna = cohort.clinical["true_subtype"], cohort.layers["mrna"]
    for name, rows, values, scale in (("a", slice(50), mrna, "log"), ("b", slice(50, None), 2**mrna, "linear")):
        part = replace(cohort, layers={"mrna": values}, scales={"mrna": scale}, name=name).subset(cohort.patients[rows])
        write_cohort(part, tmp_path / name)
    ranked = mrna.groupby(truth).mean().diff().iloc[1].sort_values().index
    sets = pd.DataFrame({"set": ["<i>one"] * 10 + ["two"] * 10, "gene": [*ranked[:10], *ranked[-10:]]})
    sets.to_csv(tmp_path / "sets.csv", index=False)
    command = ("subtype", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "out", *QUICK, "--program")
    assert cli(*command, 1, "--gene-sets", tmp_path / "sets.csv", "--templates", "<i>one,two").code == 0
    tables = {path.stem: pd.read_csv(path, sep="\t", index_col=0) for path in tmp_path.glob("out/*.tsv")}
    assert tables["subtypes"]["subtype"].equals(truth)
    assert tables["subtypes"]["cohort"].tolist() == ["a"] * 50 + ["b"] * 50
    assert tables["templates"]["template"].equals(truth.map({1: "<i>one", 2: "two"}))
    assert tables["programs"].columns.tolist() == tables["program_summary"].index.tolist()
    assert tables["program_summary"].loc["program_1", ["found_in", "replicates"]].tolist() == ["a, b", True]
    assert tables["program_gene_sets"].loc["program_1", "correlation"].abs().min() > 0.9
    assert tables["subtype_hazard_ratios"].loc["OS", "cohort"].tolist() == ["a", "b", "all"]
    assert "<i>one" not in (tmp_path / "out" / "report.html").read_text()
    assert "no program 19" in cli(*command, 19).err


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": ["A", "B"], "label": [1, 2]}, "names no patient"),
        ({"id": ["SIM-0001", "SIM-0002"], "label": [1, 1]}, "no column of 2 to 12"),
        ({"label": [1, 2], "id": ["SIM-0001", "SIM-0001"]}, "several labels in 'label'"),
    ],
)
def test_unusable_reference_labels_are_refused(cohort, table, message):
    with pytest.raises(InputError, match=message):
        reference_labels(pd.DataFrame(table), cohort)


def test_figures_match_patients_by_identifier():
    subtypes = pd.Series({"a": 2, "b": 1, "c": 2, "d": 1})
    latent = pd.DataFrame({"x": {"d": 3.0, "b": 3.0, "c": -3.0, "a": -3.0}})
    first, second = (line.get_xdata() for line in plot_latent(latent, subtypes).lines[::2])
    assert abs(first - second).tolist() == pytest.approx([6, 6])
    together = (latent @ latent.T > 0).astype(float)
    assert plot_consensus(together, subtypes).images[0].get_array()[0].tolist() == [1, 1, 0, 0]
    with pytest.raises(InputError, match="No row of this table has a group"):
        plot_latent(latent.add_prefix("x", axis=0), subtypes)


@pytest.mark.parametrize("name", ["tcga_acc", "tcga_gbm", "tcga_paad_81"])
def test_real_subtypes_agree_across_seeds_and_ignore_missing_layers(shared, name):
    cohort = read_cohort(shared / "cohorts" / name)
    first, second = (Subtyper(random_state=seed).fit_predict(cohort) for seed in (0, 1))
    assert rand(first, second) >= 0.9
    found = associations(first, nuisance_factors(cohort).filter(like="missing"))
    assert not found["strong"].any()


def test_paad_is_not_split_by_its_neuroendocrine_tumours(shared):
    cohort = read_cohort(shared / "cohorts" / "tcga_paad", keep_flagged=True)
    assert Subtyper(2).fit_predict(cohort).value_counts().min() > 40


def test_paad_follows_purity_and_bailey_only_if_nuisances_are_kept(shared):
    cohort = read_cohort(shared / "cohorts" / "tcga_paad")
    published = reference_labels(read_table(shared / "cohorts/paad_extras/tcga_2017_samples.tsv.gz"), cohort)
    factors = nuisance_factors(cohort)[["purity"]].join(published.filter(like="Bailey"))
    assert associations(Subtyper(2, keep_nuisance=True).fit_predict(cohort), factors)["strong"].all()
    assert not associations(Subtyper(2).fit_predict(cohort), factors)["strong"][0]
