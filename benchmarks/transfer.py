"""Prognosis in a cohort that was left out, beside the transfer yardstick; and the cost of training on many cohorts."""

import argparse
import logging
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import DATA, SHARED
from omics import Cohort, InputError, read_cohort
from omics.core.resampling import bootstrap_weights, percentile_interval
from omics.simulation import simulate_cohort
from omics.stats.metrics import Pairs
from omics.subtyping import Subtyper
from omics.survival import PrognosisModel

GLMNET = """d <- read.csv(commandArgs(TRUE)[1]); x <- as.matrix(d[, -(1:3)])
y <- glmnet::stratifySurv(survival::Surv(pmax(d$time, 0.5), d$event), d$cohort)
cat(system.time(glmnet::cv.glmnet(x, y, family = "cox"))[["elapsed"]])"""


def family(cancer: str) -> list[Cohort]:
    cohorts = [read_cohort(path) for path in sorted((DATA / "transfer" / cancer).iterdir())]
    return [replace(one, layers={"mrna": one.layers["mrna"]}).subset(one.outcome("OS").index) for one in cohorts]


def model() -> PrognosisModel:
    """Return the default model. Its subtypes, which no risk depends on, are found the quick way."""
    return PrognosisModel(["OS"], subtyper=Subtyper(2, method="pca"))


def plain(cohort: Cohort) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    outcome = cohort.outcome("OS")
    return cohort.layers["mrna"].dropna(axis=1), outcome["time"].to_numpy(), outcome["event"].to_numpy()


def c_indices(cohort: Cohort, risks: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return each risk's C-index (columns), as it is and in each resample of patients (rows)."""
    pairs = Pairs.over_follow_up(*plain(cohort)[1:])
    draws = np.c_[np.ones(len(cohort)), bootstrap_weights(len(cohort), 2000, seed=seed).T]
    return pd.DataFrame(
        {name: np.divide(*pairs.count(risk.fillna(0).to_numpy(), draws)) for name, risk in risks.items()}
    )


def accuracy() -> None:
    yardstick = runpy.run_path(str(SHARED / "transfer_yardstick.py"))["pooled_ranks"]
    means = {}
    for cancer in ("glioma", "lung", "pancreas"):
        cohorts, scores = family(cancer), []
        for new in cohorts:
            training = [one for one in cohorts if one is not new]
            risks = model().fit(training).predict(new)[["omics_risk", "signature_risk"]]
            risks["yardstick"] = yardstick([plain(one) for one in training], plain(new)[0])
            scores.append(c_indices(new, risks, seed=10 * len(means) + len(scores)))
        means[cancer] = sum(scores) / len(scores)
    means["mean"] = mean = sum(means.values()) / len(means)
    print(pd.DataFrame({name: table.loc[0] for name, table in means.items()}).round(4))
    for name in ("omics_risk", "signature_risk"):
        lead = mean[name] - mean["yardstick"]
        print(f"{name} - yardstick: {lead[0]:+.4f} (%+.4f to %+.4f)" % percentile_interval(lead[1:]))


def pairs() -> None:
    rows = []
    for cancer in ("glioma", "lung", "pancreas"):
        cohorts = family(cancer)
        models = {one.name: model().fit(one) for one in cohorts}
        for training, new in permutations(cohorts, 2):
            try:
                batch, alone = (models[training.name].predict(one) for one in (new, new[[3]]))
            except InputError as error:
                print(f"{training.name} to {new.name} is refused: {error}")
                continue
            scores = batch[["omics_risk", "signature_risk"]]
            row = {
                "cancer": cancer,
                **c_indices(new, scores, 0).loc[0],
                "signed": scores["signature_risk"].notna().all(),
            }
            numbers = batch.select_dtypes("number").astype(float).iloc[[3]].fillna(-9)
            row["difference"] = (
                (alone.reindex(columns=numbers.columns).astype(float).fillna(-9) - numbers).abs().max(axis=None)
            )
            rows.append(row | {"mistaken": len(models[training.name].training_patients(new))})
    table = pd.DataFrame(rows)
    print(
        f"{len(table)} pairs, {table['signed'].sum()} with a signature; strangers taken for training patients:",
        table["mistaken"].sum(),
    )
    print("Largest difference between a patient alone and in a batch:", table["difference"].max())
    print(table.groupby("cancer")[["omics_risk", "signature_risk"]].mean().mean().round(4))


def speed() -> None:
    """Time the whole command, from files, against cv.glmnet's call alone on the genes that all cohorts have."""
    cohorts = family("glioma")
    genes = sorted(set.intersection(*(set(one.layers["mrna"]) for one in cohorts)))
    parts = [
        one.outcome("OS")[["time", "event"]]
        .astype(float)
        .assign(cohort=number)
        .join(one.layers["mrna"][genes].rank(axis=1))
        for number, one in enumerate(cohorts)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        start, folders = time.perf_counter(), sorted((DATA / "transfer/glioma").iterdir())
        subprocess.run(
            [sys.executable, "-m", "pipelines", "train", *folders, "--out", Path(scratch, "model")], check=True
        )
        print(f"prognomics train: {time.perf_counter() - start:.1f} s", flush=True)
        pd.concat(parts).to_csv(table := Path(scratch, "ranks.csv"), index=False)
        seconds = subprocess.run(["Rscript", "-e", GLMNET, table], check=True, capture_output=True, text=True).stdout
        print(f"cv.glmnet on {len(genes):,} genes: {seconds} s")


def memory() -> None:
    cohorts = [simulate_cohort(500, features={"mrna": 20_000}, seed=seed) for seed in range(20)]
    start = time.process_time()
    PrognosisModel(["OS"]).fit(cohorts)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"20 cohorts of 500 by 20,000: {peak:.1f} GB, {time.process_time() - start:.0f} CPU s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, pairs, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    logging.disable(logging.WARNING)
    parts[parser.parse_args().part]()
