"""Radiomic models of the time to an event: a table of features becomes a cohort, and goes through ``run``."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from omics.clinical.covariates import baseline_covariates
from omics.clinical.tables import row_identifiers, table_cohort, with_endpoints
from omics.core.cells import as_numbers
from omics.core.cohort import Cohort
from omics.core.columns import find_column, require_column
from omics.core.outputs import atomic_file
from omics.errors import InputError
from omics.radiomics.stability import unstable_features
from omics.radiomics.tables import named_features, recorded_extraction, volumes
from omics.survival.model import PrognosisModel
from pipelines import prognosis
from pipelines.classification import check_alike
from pipelines.cohorts import load_table
from pipelines.prognosis.saved_models import validate
from pipelines.prognosis.settings import RunOptions

_RECORD = "extraction.txt"


def train_survival(
    table: str | Path,
    out: str | Path,
    *,
    time: str,
    outcome: str | None = None,
    time_unit: str | None = None,
    positive: Sequence[str] | None = None,
    competing: Sequence[str] | None = None,
    drop: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    harmonize: str | None = None,
    stability: str | Path | None = None,
    test: str | Path | None = None,
    **options: Unpack[RunOptions],
) -> pd.DataFrame:
    """Cross-validate and save a prognostic model of a table's features, and return the table of ``metrics.tsv``.

    Its baseline is the region's volume, the clinical variables, and the columns in ``keep``. A ``test`` table is
    scored in ``out/test``. The other arguments are those of `train_detector`, and the options those of `run`.
    """
    rows = load_table(table)
    extraction, batch = recorded_extraction(rows, table), harmonize and require_column(rows, harmonize, source=table)
    left_out = [require_column(rows, name, source=table) for name in drop or ()]
    left_out += unstable_features(rows, load_table(stability), stability) if stability else []

    def read(rows: pd.DataFrame, source: str | Path) -> Cohort:
        cohort = _cohort(check_alike(rows, {"extraction": extraction}, source), source, left_out)
        return with_endpoints(
            cohort, time=time, event=outcome, time_unit=time_unit, positive=positive, competing=competing
        )

    cohort, held_out = read(rows, table), test and read(load_table(test), test)
    covariates = [*(one.column for one in baseline_covariates(cohort.clinical)), *(keep or ())]
    covariates += filter(None, [find_column(cohort.clinical, "volume_ml")])
    metrics = prognosis.run(cohort, out, **{"covariates": [*dict.fromkeys(covariates)], "batch": batch} | options)
    with atomic_file(Path(out, "model", _RECORD)) as path:
        path.write_text(extraction or "")
    if held_out:
        validate(PrognosisModel.load(out), held_out, Path(out, "test"), seed=options.get("seed", 0))
    return metrics


def model_extraction(model: str | Path) -> str | None:
    """Return the settings that a prognostic model's features were extracted with, if they are known."""
    records = [Path(model, _RECORD), Path(model, "model", _RECORD)]
    return next((path.read_text().strip() for path in records if path.is_file()), None)


def predict_survival(model: str | Path, rows: pd.DataFrame, source: str | Path) -> pd.DataFrame:
    """Return a prognostic model's predictions for each row of a table of features."""
    check_alike(rows, {"extraction": model_extraction(model)}, source)
    predictions = PrognosisModel.load(model).predict(_cohort(rows, source)).reset_index(drop=True)
    predictions.insert(0, "patient", row_identifiers(table_cohort(rows)).array)
    return predictions


def _cohort(rows: pd.DataFrame, source: str | Path, left_out: Sequence[str] = ()) -> Cohort:
    if not (features := named_features(rows)):
        raise InputError(
            f"{source} has no column with one of PyRadiomics' names, so its features cannot be told from its outcomes. "
            "Keep those in a cohort of their own, add the features with 'radiomics join', and use 'run'."
        )
    if (sizes := volumes(rows)) is not None:
        rows = rows.assign(volume_ml=sizes)
    cohort = table_cohort(rows.set_axis([str(row + 1) for row in range(len(rows))]), str(source))
    table = cohort.clinical.drop(columns=list(left_out), errors="ignore")
    layer = table.filter(features).apply(as_numbers, args=(source,)).astype(np.float32)
    clinical = table.drop(columns=layer.columns)
    return replace(cohort, clinical=clinical, layers={"radiomics": layer}, scales={"radiomics": "other"})
