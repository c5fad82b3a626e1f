"""The multi-omics paper's published results beside ours on TCGA-PAAD: the table of docs/paper-walkthrough.md.

python -m benchmarks.paper [--fits 10] [--repeats 2]
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import pandas as pd

from benchmarks.tables import markdown
from benchmarks.timing import DATA
from omics import Cohort, read_cohort
from omics.clonality.drivers.comparison import SELECTED, analyse_drivers
from omics.subtyping import Subtyper
from omics.subtyping.outcomes import compare_methods, survival_test
from pipelines.prognosis import run

ENDPOINTS = ("OS", "DFS")
GENES = ("CDKN2A", "TP53", "TTN", "KCNJ18", "KRAS")
PUBLISHED = {
    "Patients": "134",
    "Subtype sizes, worse first": "52, 82",
    "Subtypes: log-rank p": "0.03 / 0.0015",
    "Significant fits: autoencoder": "79% / 98%",
    "Significant fits: PCA": "no / no",
    "Significant fits: mrna alone": "no / no",
    "Significant fits: mirna alone": "no / no",
    "Significant fits: methylation alone": "62% / 67%",
    "Genes of highest prevalence": ", ".join(GENES),
    "Patients with one of them mutated": "88",
    "Their hazard ratio": "1.84 / 1.74",
    "Their log-rank p": "< 0.005 / < 0.005",
    "The same hazard ratio, adjusted for purity": "not given",
    "The paper's own five genes: hazard ratio": "1.84 / 1.74",
    "The paper's own five genes: log-rank p": "< 0.005 / < 0.005",
    "Most frequent genes": "MUC3A, KRAS, TP53, PRSS3, MUC6",
    "Most frequent genes: log-rank p": "not significant",
    "AUC: logistic": "0.769 / 0.795",
    "Accuracy: logistic": "0.776 / 0.762",
    "Accuracy gained over clinical variables": "0.030 / 0.031",
    "AUC for OS: L2 logistic, SVM, random forest": "0.707, 0.711, 0.760",
    "mRNA markers of each subtype": "789, 63",
    "Enriched gene sets of each subtype": "36, 1",
}
Rows = Iterator[tuple[str, object]]


def paper_patients(keep_flagged: bool) -> Cohort:
    """Return the patients who have all three layers and both endpoints, as the paper's had."""
    cohort = read_cohort(DATA / "cohorts" / "tcga_paad", keep_flagged=keep_flagged)
    tables = [*cohort.layers.values(), *map(cohort.outcome, ENDPOINTS)]
    return cohort.subset(reduce(pd.Index.intersection, (table.index for table in tables)))


def both(values: pd.Series, spec: str) -> str:
    return " / ".join(format(values[endpoint], spec) for endpoint in ENDPOINTS)


def subtype_rows(cohort: Cohort, preset: str, fits: int) -> Rows:
    subtyper = Subtyper(2, preset=preset, random_state=0).fit(cohort)
    yield "Subtype sizes, worse first", ", ".join(map(str, subtyper.labels_.value_counts().sort_index()))
    p_values = pd.Series({name: survival_test(cohort, name, subtyper.labels_).p_value for name in ENDPOINTS})
    yield "Subtypes: log-rank p", both(p_values, ".2g")
    for method, table in compare_methods(subtyper, cohort, fits=fits).set_index("endpoint").groupby("method"):
        yield f"Significant fits: {method}", both(table["significant"] / table["fits"], ".0%")


def driver_rows(cohort: Cohort, preset: str) -> Rows:
    comparison = analyse_drivers(cohort, preset=preset, endpoints=ENDPOINTS, known=GENES).comparison
    sets = comparison.set_index(["gene_set", "endpoint"])
    top, published, frequent = (sets.loc[name] for name in (SELECTED, "known drivers", "most frequent"))
    yield "Genes of highest prevalence", top["genes"]["OS"]
    yield "Patients with one of them mutated", top["mutated"]["OS"]
    yield "Their hazard ratio", both(top["hazard_ratio"], ".2f")
    yield "Their log-rank p", both(top["logrank_p"], ".2g")
    yield "The same hazard ratio, adjusted for purity", both(top["adjusted_hazard_ratio"], ".2f")
    yield "The paper's own five genes: hazard ratio", both(published["hazard_ratio"], ".2f")
    yield "The paper's own five genes: log-rank p", both(published["logrank_p"], ".2g")
    yield "Most frequent genes", frequent["genes"]["OS"]
    yield "Most frequent genes: log-rank p", both(frequent["logrank_p"], ".2g")


def run_rows(cohort: Cohort, preset: str, repeats: int) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        gene_sets = DATA / "genesets" / "ReactomePathways.gmt"
        run(cohort, folder, endpoints=ENDPOINTS, k=2, preset=preset, repeats=repeats, resamples=1, gene_sets=gene_sets)
        tables = {path.stem: pd.read_csv(path, sep="\t") for path in Path(folder).glob("*.tsv")}
    scores = pd.concat([tables["metrics"], tables["feature_sets"]]).set_index(["model", "endpoint"])
    auc, accuracy = scores["auc"], scores["accuracy"]
    yield "AUC: logistic", both(auc["logistic"], ".3f")
    yield "Accuracy: logistic", both(accuracy["logistic"], ".3f")
    yield "Accuracy gained over clinical variables", both(accuracy["logistic"] - accuracy["logistic:clinical"], ".3f")
    others = (f"{auc[model, 'OS']:.3f}" for model in ("l2_logistic", "svm", "random_forest"))
    yield "AUC for OS: L2 logistic, SVM, random forest", ", ".join(others)
    for model in ("clinical_cox", "integrated_cox"):
        yield f"C-index: {model}", both(scores["c_index"][model], ".3f")
    markers, sets = tables["markers"].query("layer == 'mrna'"), tables["enrichment"].query("adjusted_p <= 0.05")
    for name, table in {"mRNA markers": markers, "Enriched gene sets": sets}.items():
        yield f"{name} of each subtype", ", ".join(str(sum(table["subtype"] == subtype)) for subtype in (1, 2))


def column(keep_flagged: bool, preset: str, fits: int, repeats: int) -> dict[str, object]:
    cohort = paper_patients(keep_flagged)
    rows = [*subtype_rows(cohort, preset, fits), *driver_rows(cohort, preset), *run_rows(cohort, preset, repeats)]
    return {"Patients": len(cohort), **dict(rows)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=10, help="Fits of each subtyping method; the paper has 100.")
    parser.add_argument("--repeats", type=int, default=2, help="Repeats of the cross-validation; the paper has 100.")
    options = parser.parse_args()
    columns = {
        "Published": PUBLISHED,
        "Paper's preset": column(True, "paper", **vars(options)),
        "Paper's preset, reviewed patients": column(False, "paper", **vars(options)),
        "Defaults, reviewed patients": column(False, "default", **vars(options)),
    }
    table = pd.DataFrame(columns).fillna("–").reset_index(names="Result (OS / DFS)")
    print(markdown(table.columns, table.to_numpy()))
