"""What a cohort holds, as plain data."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from omics.core.cohort import GENOMIC, Cohort


def summarise(recorded: Cohort, used: Cohort) -> dict[str, Any]:
    """Count a cohort as it was recorded, and list what is left out of it as it is used."""
    layers = {
        name: {
            "patients": len(layer),
            "features": layer.shape[1],
            "scale": recorded.scales[name],
            "missing": np.count_nonzero(np.isnan(layer.to_numpy())) / max(layer.size, 1),
            "normals": len(recorded.normals.get(name, ())),
        }
        for name, layer in recorded.layers.items()
    }
    endpoints = {
        name: {
            "patients": len(outcome),
            "events": int(outcome["event"].sum()),
            "median_days": float(outcome["time"].median()),
        }
        for name, outcome in recorded.endpoints.items()
    }
    genomic = {
        name: {"patients": table["patient"].nunique(), "rows": len(table)}
        for name in GENOMIC
        if (table := getattr(recorded, name)) is not None
    }
    return {
        "name": recorded.name,
        "simulated": recorded.simulated,
        "patients": len(recorded),
        "patients_used": len(used),
        "reading": [*recorded.reading],
        "layers": layers,
        "endpoints": endpoints,
        **genomic,
        "clinical_columns": [*map(str, recorded.clinical.columns)],
        "exclusions": used.exclusions.to_dict("records"),
        "conflicts": recorded.conflicts.to_dict("records"),
        "notes": [*used.notes],
    }


def count_exclusions(exclusions: Iterable[Mapping[str, str]]) -> list[tuple[str, str, int]]:
    """Count exclusions by scope and kind of reason, without the names of samples and files."""

    def kind(reason: str) -> str:
        return re.sub(r"(the )?(sample|file|specimen) \S*[\d_]\S*", r"a \2", reason.partition("; ")[0])

    counts = Counter((row["scope"], kind(row["reason"])) for row in exclusions)
    return [(scope, reason, count) for (scope, reason), count in sorted(counts.items())]
