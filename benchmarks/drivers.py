"""The accuracy of cellular prevalence, and the driver genes of real cohorts."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.clonal_simulation import chain_truth, mean_error, simulate_counts
from benchmarks.experiments import main
from benchmarks.timing import DATA
from omics import read_cohort
from omics.clonality import DriverSelector, analyse_drivers, infer_prevalence, with_prevalence
from omics.clonality.prevalence.copy_states import estimate_purity, site_columns
from omics.clonality.prevalence.counted_calls import sequenced_patients
from omics.clonality.prevalence.inference import KEY, check_counts, read_counts
from omics.core.cross_validation import CrossValidation
from omics.survival import PrognosisModel
from omics.survival.estimators.integrated import IntegratedCox
from omics.survival.features import CLONAL, DRIVERS
from omics.survival.models import BASELINE, Model, cox_models
from omics.survival.problem import SurvivalProblem
from pipelines.report.document import with_interval
from wrappers.pyclone import PyCloneVISettings, run_pyclone_vi

DESIGNED_ON = ("ACC", "GBM", "HNSC", "LAML", "LGG", "LIHC", "OV", "PAAD", "PRAD")
read = partial(pd.read_csv, sep="\t")


def recorded():
    """Errors against the truth, beside those of the tools' recorded results."""
    chain, synthetic = DATA / "tools/chain_simulated", DATA / "tools/pyclone-vi/synthetic.tsv"
    results = {"PyClone-VI": chain / "pyclone/pyclone_vi_results.tsv", "PyClone": chain / "pyclone/loci.tsv"}
    known = read(synthetic).rename(columns={"ccf": "truth"})
    for source, theirs, truth in (
        (chain / "pyclone/pyclone_vi_input.tsv", results, chain_truth(chain)),
        (synthetic, {"PyClone-VI": synthetic.with_suffix(".results.tsv")}, known),
    ):
        tables = {"builtin": infer_prevalence(read_counts(source)).mutations} | {k: read(v) for k, v in theirs.items()}
        yield {"data": source.name} | {name: f"{mean_error(table, truth):.4f}" for name, table in tables.items()}


def simulated():
    """Errors in twelve simulated tumours, beside PyClone-VI if it is there."""
    with tempfile.TemporaryDirectory() as folder:
        engines, rows = {"builtin": infer_prevalence}, []
        if peers.version("pyclone-vi"):
            settings = PyCloneVISettings(seed=1, launcher=peers.launcher("pyclone-vi"))
            engines["PyClone-VI"] = partial(run_pyclone_vi, log=Path(folder, "log"), settings=settings)
        for seed in range(1000, 1012):
            table = simulate_counts(seed, samples=3 if seed % 4 == 3 else 1)
            for name, engine in engines.items():
                found = engine(check_counts(table)).mutations.merge(table, on=KEY)
                error = (found["cellular_prevalence"] - found["truth"]).abs()
                covered = (error <= 2 * found["cellular_prevalence_std"] + 0.01).mean()
                rows.append({"seed": seed, "engine": name, "error": error.mean(), "within 2 SD": covered})
    scores = pd.DataFrame(rows)
    scores["best"] = scores["error"] == scores.groupby("seed")["error"].transform("min")
    yield from scores.drop(columns="seed").groupby("engine").mean().reset_index().to_dict("records")


def cohorts():
    """Gene sets and their hazard ratios, and the median error of purities that are estimated from the calls."""
    for name in ("tcga_paad", "tcga_lihc", "tcga_acc"):
        cohort = with_prevalence(read_cohort(DATA / "cohorts" / name))
        measured = cohort.mutations[cohort.mutations["purity_source"] == "measured"]
        errors = [
            abs(estimate_purity(site_columns(rows, cohort.segments)) - rows["tumour_content"].iloc[0])
            for _, rows in measured.groupby("patient")
        ]
        for preset in ("default", "paper"):
            table = analyse_drivers(cohort, preset=preset, endpoints=["OS"]).comparison
            for row in table.to_dict("records"):
                yield {"cohort": name, "purity error": np.median(errors), "preset": preset} | row


def published():
    """Genes against Table S1 of Bailey et al. 2018. $MC3 names a folder with it as bailey.xlsx, and MAFs as GBM.maf."""
    folder, rows = Path(os.environ["MC3"]), []
    listed = pd.read_excel(folder / "bailey.xlsx", "Table S1", header=3).replace({"Cancer": {"COADREAD": "READ"}})
    for path in sorted(folder.glob("*.maf")):
        truth = listed["Gene"][listed["Cancer"] == path.stem]
        ranking = DriverSelector().fit(read_cohort(path)).ranking_
        ranked, recurrent = ranking.dropna(subset="rank")["gene"], ranking["status"] == "recurrent"
        lists = {
            "selected": ranked[:5],
            "top 10": ranked[:10],
            "ranked": ranked,
            "recurrent": ranking["gene"][recurrent],
        }
        part = "designed on" if path.stem in DESIGNED_ON else "held out"
        rows += [(part, name, 1, genes.isin(truth).sum(), len(genes), len(truth)) for name, genes in lists.items()]
    sums = (
        pd.DataFrame(rows, columns=["part", "genes", "cohorts", "right", "named", "listed"])
        .groupby(["part", "genes"])
        .sum()
    )
    scores = sums.assign(precision=sums["right"] / sums["named"], recall=sums["right"] / sums["listed"])
    yield from scores.reset_index().to_dict("records")


def clonal():
    """The paired gain in C-index for OS from the clonal features, in 5 × 5 folds of each cohort with mutations."""
    for path in (*DATA.glob("cohorts/*/mutations.*"), *DATA.glob("tumours/mutations/*/mutations.*")):
        cohort = read_cohort(path.parent)
        sequenced = cohort.subset(sequenced_patients(cohort.mutations).sort_values())
        plan = PrognosisModel(["OS"]).plan(with_prevalence(sequenced))
        builder, clinical = plan.builder.sort_once(plan.cohorts), ["clinical", "context"]
        builder.subtyper, omics = None, [*clinical, *cohort.layers, DRIVERS]
        blocks = {"clinical": clinical, "+clonal": [*clinical, CLONAL], "omics": omics, "all": [*omics, CLONAL]}
        models = {name: Model(IntegratedCox(), own) for name, own in blocks.items()} | {
            BASELINE: cox_models()[BASELINE]
        }
        results = CrossValidation(models, SurvivalProblem(plan.cohorts, builder, plan.outcomes), repeats=5).run(1)
        [evaluation] = results["OS"].values()
        c_index = {name: evaluation.replicates(name)["c_index"] for name in models}
        row = {"cohort": cohort.name, "patients": len(evaluation.outcome), **{n: c[0] for n, c in c_index.items()}}
        for larger, smaller in (("+clonal", "clinical"), ("all", "omics")):
            gain = c_index[larger] - c_index[smaller]
            row[f"over {smaller}"] = with_interval(gain[0], *np.nanquantile(gain[1:], [0.025, 0.975]), "+.3f")
        yield row


if __name__ == "__main__":
    main(recorded, simulated, cohorts, published, clonal)
