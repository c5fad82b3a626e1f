"""Reports must not credit omics with what is known without it, and must cover several cohorts."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from omics import Cohort
from omics.io.folder import write_cohort
from omics.simulation import simulate_cohort
from pipelines.prognosis import run, train, validate

GAIN = "Does omics add to clinical data?"


def answer(folder, question):
    page = html.unescape(re.sub(r"<[^>]+>", " ", (folder / "report.html").read_text()))
    return " ".join(page[page.index(question) + len(question) :][:1500].split())


def marked(seed, clinical, name="P"):
    """Return a cohort in which a hidden trait sets the hazard and shifts some genes. ``clinical`` may reveal it."""
    rng, patients = np.random.default_rng(seed), pd.Index([f"{name}{n}" for n in range(200)], name="patient")
    trait = rng.random(200) < 0.35
    layer = pd.DataFrame(rng.normal(7, 1, (200, 60)) + np.outer(trait, np.arange(60) < 20), patients, dtype="f4")
    outcome = pd.DataFrame({"time": rng.exponential(900 / 4.0**trait), "event": rng.random(200) < 0.8}, patients)
    table = pd.DataFrame(clinical(trait, rng), patients)
    return Cohort(table, {"mrna": layer.add_prefix("G")}, {"mrna": "log"}, {"OS": outcome})


def ages(rng):
    return {"age": rng.integers(40, 80, 200)}


@pytest.mark.parametrize(
    ("clinical", "start"),
    [
        (lambda trait, rng: ages(rng), "Yes."),
        (lambda trait, rng: ages(rng) | {"Hospital ID": trait + 1}, "No"),
        (lambda trait, rng: ages(rng) | {"grade": np.where(trait, None, rng.choice(["G2", "G3"], 200))}, "No"),
        (lambda trait, rng: {}, "There is no clinical baseline"),
    ],
)
def test_omics_that_marks_a_site_or_a_gap_adds_nothing(clinical, start, tmp_path):
    metrics = run(marked(0, clinical), tmp_path, folds=3, repeats=1, resamples=1, k=2).set_index("model")
    assert answer(tmp_path, GAIN).startswith(start)
    assert (metrics.loc["integrated_cox", "c_index_gain_lower"] > 0) == (start != "No")


def test_validation_credits_stage_even_if_the_model_lacked_it(tmp_path):
    model = train(marked(1, lambda trait, rng: ages(rng)), tmp_path / "model", k=2)
    new = marked(2, lambda trait, rng: ages(rng) | {"stage": np.where(trait, "IV", "I")}, "Q")
    new = replace(new, endpoints={"RFS": new.outcome("OS").assign(time=new.outcome("OS")["time"] / 4)})
    validate(model, new, tmp_path, endpoints=["OS=RFS"])
    assert answer(tmp_path, GAIN).startswith("Not demonstrably")
    assert "beyond clinical data" in answer(tmp_path, "risk groups separate OS here?")[:100]
    assert answer(tmp_path, "probabilities be used here?").startswith("No: calibration is off")


def test_several_cohorts_from_the_command_line(cli, tmp_path):
    everyone = simulate_cohort(240, features={"mrna": 120}, hazard_ratio=5)
    everyone.clinical["mine"] = everyone.clinical["true_subtype"].astype(float)
    for number, name in enumerate("abc"):
        write_cohort(replace(everyone[slice(80 * number, 80 * number + 80)], name=name), tmp_path / name)
    folders, genes = [tmp_path / name for name in "abc"], everyone.layers["mrna"].columns
    pd.DataFrame({"set": "theirs", "gene": genes[:9]}).to_csv(tmp_path / "published.csv", index=False)
    options = ["--endpoint", "OS", "--signatures", tmp_path / "published.csv", "--scores", "mine"]
    assert cli("run", *folders, "--out", tmp_path / "out", *options).code == 0

    def read(name):
        return pd.read_csv(tmp_path / name, sep="\t")

    metrics = read("out/metrics.tsv").set_index(["model", "cohort"])
    assert metrics.loc["mine"].index.tolist() == ["a", "b", "c", "pooled"]
    assert metrics.loc[("mine", "pooled"), "c_index_lower"] > 0.6 and ("clinical+theirs", "a") in metrics.index
    assert len(read("out/model_predictions.tsv")) == 240 * len(metrics.index.unique("model"))
    weights = read("out/feature_weights.tsv")
    assert weights.loc[weights["weight"].abs().nlargest(10).index, "stability"].min() == 1
    assert len(read("out/programs.tsv")) == 240 and len(read("out/random_signatures.tsv")) == 51

    assert cli("train", folders[0], "--out", tmp_path / "model").code == 0
    assert cli("validate", tmp_path / "model", *folders[1:], "--out", tmp_path / "checked").code == 0
    assert set(read("checked/metrics.tsv")["cohort"]) == {"b", "c", "pooled"}
