"""Subtypes for new patients, each judged alone. Unlike risks, they need the training platform or `Subtyper.adapted`."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.preprocessing.layer import usable_rows
from omics.subtyping import Subtyper

_MOST_OUTSIDE = 0.3


def assign_subtypes(subtyper: Subtyper | None, cohort: Cohort, *, programs: bool = True) -> pd.DataFrame:
    """Return ``subtype``, ``confidence`` and each program's score; missing for a patient whose values do not fit."""
    table = pd.DataFrame(columns=["subtype", "confidence"])
    if subtyper is not None:
        layers, count = dict(cohort.layers), 0 if subtyper.programs_ is None else subtyper.programs_.shape[1]
        table = table.assign(**{f"program_{n + 1}": np.zeros(0) for n in range(count * programs)})
        for name, normalizer in getattr(subtyper.features_, "normalizers", {}).items():
            if len(own := usable_rows(layers.pop(name, pd.DataFrame()), normalizer.features_)):
                layers[name] = own[normalizer.share_outside(own, cohort.scales[name]) <= _MOST_OUTSIDE]
        with suppress(InputError):
            table = subtyper.assign(fitting := replace(cohort, layers=layers))
            table = table.join(subtyper.program_scores(fitting)) if programs else table
    return table.reindex(cohort.patients).astype({"subtype": "Int64", "confidence": float})
