"""The public clinical tables that benchmarks use, each with a yes-or-no outcome."""

from typing import Any

import pandas as pd

from benchmarks.timing import DATA
from omics.classification import Task, prepare_task
from omics.core.resampling import assign_folds
from omics.io.tables.reader import read_table

SYNTHESIS_TABLES = ("ljubljana", "rotterdam", "seer")
FIVE_YEARS = 1826
_CDR_PREDICTORS = ["type", "age_at_initial_pathologic_diagnosis", "gender", "race", "ajcc_pathologic_tumor_stage"]
_CDR_PREDICTORS += ["clinical_stage", "histological_grade"]
TABLES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "ljubljana": ("ljubljana_breast_cancer.csv", "event", {}),
    "rotterdam": ("rotterdam.csv", "death", {"time": "dtime", "horizon": FIVE_YEARS}),
    "seer": ("seer_breast_teng2019.csv", "Status", {"time": "Survival Months", "horizon": FIVE_YEARS}),
    "tcga_cdr": ("tcga_cdr.csv.gz", "OS", {"time": "OS.time", "horizon": 1096}),
    "gbsg": ("gbsg.csv", "status", {"time": "rfstime", "horizon": 1096}),
    "wpbc": ("wpbc.csv", "outcome", {"time": "time", "horizon": 730, "time_unit": "months", "positive": ["R"]}),
    "diabetes": ("diabetes130.csv.gz", "readmitted", {"positive": ["<30"]}),
}


def load(name: str) -> Task:
    file, outcome, options = TABLES[name]
    table = read_table(DATA / "tabular" / file)
    if name == "tcga_cdr":
        table = table[[*_CDR_PREDICTORS, "OS", "OS.time"]]
    return prepare_task(table, outcome, **options)


def split(name: str, fold: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return three quarters of a table and the rest, with the column ``outcome``."""
    task = load(name)
    table, held = task.features.assign(outcome=task.y), assign_folds(task.y, folds=4)[0] == fold
    return table[~held], table[held]
