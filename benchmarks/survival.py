"""Survival statistics: the level of the best cut's test, and the speed of the screen and of a first figure."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.experiments import main
from omics import stats

_LOOP = """library(survival); x <- matrix(readBin("genes", "double", 1e7), 500); d <- read.csv("outcome.csv")
y <- Surv(d$time, d$event); n <- 1000
t <- system.time(z <- sapply(1:n, function(j) coef(summary(coxph(y ~ x[, j])))[5]))
cat(t[["elapsed"]] * ncol(x) / n, z)"""
_READ = "import pandas as pd; table = pd.read_csv('table.csv')\n"
_OURS = f"""{_READ}from omics.plots import plot_survival, save_figure
save_figure(plot_survival(table, 'arm'), 'ours.png')"""
_LIFELINES = f"""{_READ}import matplotlib.pyplot as plt
from lifelines import KaplanMeierFitter, plotting, statistics
fits = [KaplanMeierFitter().fit(one.time, one.event, label=name) for name, one in table.groupby('arm')]
ax = [fit.plot_survival_function(show_censors=True) for fit in fits][0]; plotting.add_at_risk_counts(*fits, ax=ax)
ax.set_title(statistics.multivariate_logrank_test(table.time, table.arm, table.event).p_value)
plt.tight_layout(); plt.savefig('peer.png', dpi=300)"""


def _outcome(rng: np.random.Generator, patients: int) -> pd.DataFrame:
    death, loss = np.ceil(rng.exponential([[700], [1200]], (2, patients)))
    return pd.DataFrame({"time": np.minimum(death, loss), "event": (death <= loss).astype(int)})


def best_cut():
    """Share of 2,000 null cohorts with p < 0.05."""
    for patients in (40, 200):
        rng, found = np.random.default_rng(patients), []
        for seed in range(2000):
            marker, outcome = pd.Series(rng.normal(size=patients)), _outcome(rng, patients)
            best = stats.best_cut(marker, outcome, permutations=399, seed=seed)
            naive = stats.logrank_test(outcome["time"], outcome["event"], marker > best.cut, permutations=0)
            found.append([best.p_value <= 0.05, naive.p_value <= 0.05])
        yield dict(zip(["Patients", "Best cut's test", "Plain log-rank"], [patients, *np.mean(found, 0)], strict=True))


def screen():
    """20,000 genes in 500 patients, beside R's loop on the first 1,000, scaled up."""
    rng = np.random.default_rng(0)
    genes, outcome = pd.DataFrame(rng.normal(size=(500, 20_000))), _outcome(rng, 500)
    start = time.perf_counter()
    table = stats.screen_features(genes, outcome)
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        genes.T.to_numpy().tofile(Path(folder, "genes"))
        outcome.to_csv(Path(folder, "outcome.csv"))
        theirs, *p_values = map(float, subprocess.check_output(["Rscript", "-e", _LOOP], cwd=folder).split())
    gap = np.abs(table.set_index("feature")["p_value"][range(len(p_values))] - p_values).max()
    yield {"Ours (s)": seconds, "coxph (s)": theirs, "Ratio": theirs / seconds, "Largest gap in p": f"{gap:.0e}"}


def first_figure():
    """Curves of two arms of 250 patients, in a new process; the median of five."""
    options = ["table.csv", "--by", "arm", "--time", "time", "--time-unit", "days", "--event", "event", "--out", "out"]
    commands = {
        "plot_survival": ["-c", _OURS],
        "prognomics survival": ["-m", "pipelines", "-q", "survival", *options],
        "lifelines": ["-c", _LIFELINES],
    }
    seconds = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        _outcome(np.random.default_rng(0), 500).assign(arm=["A", "B"] * 250).to_csv(
            Path(folder, "table.csv"), index=False
        )
        for name in [*commands] * 5:
            start = time.perf_counter()
            subprocess.run([sys.executable, *commands[name]], cwd=folder, check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - start)
    yield {name: float(np.median(times)) for name, times in seconds.items()}


if __name__ == "__main__":
    main(best_cut, screen, first_figure)
