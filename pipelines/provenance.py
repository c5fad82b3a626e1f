"""The record of how results were made."""

import hashlib
import json
import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort

if TYPE_CHECKING:
    from omics.classification.task import Task

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "keras")


def write_provenance(folder: Path, cohort: Cohort, settings: Mapping[str, object]) -> None:
    """Write ``provenance.json``: versions, settings, and the size and digest of each table that was analysed."""
    tables = {"clinical": cohort.clinical, **cohort.layers, **cohort.endpoints, "mutations": cohort.mutations}
    facts = {"cohort": cohort.name, "simulated": cohort.simulated, "patients": len(cohort), "scales": cohort.scales}
    _write(folder, settings, facts | {"reading": cohort.reading, "notes": cohort.notes}, tables)


def write_task_provenance(folder: Path, task: "Task", settings: Mapping[str, object]) -> None:
    """Write the same for an analysis of a table's rows and outcome."""
    facts = {"outcome": str(task.outcome), "rows": len(task), "reading": task.reading, "notes": task.notes}
    _write(folder, settings, facts, {"predictors": task.features, "outcome": pd.DataFrame({"y": task.y})})


def _write(
    folder: Path, settings: Mapping[str, object], facts: Mapping[str, object], tables: Mapping[str, pd.DataFrame | None]
) -> None:
    record = {
        "prognomics": version("prognomics"),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in _LIBRARIES},
        "settings": dict(settings),
        **facts,
        "tables": {name: _summary(table) for name, table in tables.items() if table is not None},
    }
    (folder / "provenance.json").write_text(json.dumps(record, indent=2, default=str) + "\n")


def _summary(table: pd.DataFrame) -> dict[str, object]:
    digest = hashlib.sha256(json.dumps([*map(str, table.index), *map(str, table.columns)]).encode())
    values = table.to_numpy()
    if values.dtype == object:
        values = pd.util.hash_pandas_object(table).to_numpy()
    for block in np.array_split(values, values.size // 10**7 + 1):
        digest.update(block.tobytes())
    return {"rows": len(table), "columns": table.shape[1], "sha256": digest.hexdigest()}
