"""Several cohorts in one analysis: the same features, names that do not clash, and no shift between platforms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from omics.core.cohort import GENOMIC, LISTS, Cohort, Scale
from omics.errors import InputError
from omics.preprocessing.depth import comparable_layer, depth_table, working_scale
from omics.preprocessing.identifiers import match_features

SOURCE = "source_cohort"
"""The clinical column of a pooled cohort that names each patient's own cohort."""

_FEWEST_SHARED = 10


def distinct_cohorts(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """Give cohorts distinct names, and those whose identifiers clash ``COHORT:PATIENT``. Refuse shared patients."""
    times = Counter(cohort.name for cohort in cohorts)
    cohorts = [replace(c, name=f"{c.name} {n}") if times[c.name] > 1 else c for n, c in enumerate(cohorts, 1)]
    clashing = set()
    for first, second in combinations(cohorts, 2):
        if len(shared := first.patients.intersection(second.patients)):
            _check_are_others(first, second, shared)
            clashing |= {first.name, second.name}
    return [_prefixed(cohort) if cohort.name in clashing else cohort for cohort in cohorts]


def match_cohorts(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """Give cohorts distinct names, distinct patients and the same features, and leave their values as measured.

    Parameters
    ----------
    cohorts
        Independent cohorts. A layer keeps the features that all cohorts with that layer have, under the names of the
        first. A cohort whose identifiers clash with another's gets them as ``COHORT:PATIENT``.

    Returns
    -------
    list of Cohort
        In the same order.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> match_cohorts([simulate_cohort(seed=0), simulate_cohort(seed=1)])[1].patients[0]
    'simulated cohort 2:SIM-0001'
    """
    if len(cohorts) < 2:
        return [*cohorts]
    cohorts = distinct_cohorts(cohorts)
    layers: list[dict[str, pd.DataFrame]] = [{} for _ in cohorts]
    for name in dict.fromkeys(name for cohort in cohorts for name in cohort.layers):
        tables = {n: cohort.layers[name] for n, cohort in enumerate(cohorts) if name in cohort.layers}
        wanted = next(iter(tables.values())).columns
        positions = np.array([match_features(wanted, table.columns) for table in tables.values()])
        common = (positions >= 0).all(axis=0)
        if common.sum() < min(_FEWEST_SHARED, len(wanted)):
            examples = "; ".join(f"{cohorts[n].name} has '{table.columns[0]}'" for n, table in tables.items())
            raise InputError(
                f"The cohorts share {common.sum()} {name} features ({examples}). Name the features alike, with a "
                "table under 'genes' in cohort.yaml, or leave the layer out."
            )
        for (n, table), found in zip(tables.items(), positions, strict=True):
            layers[n][name] = table.iloc[:, found[common]].set_axis(wanted[common], axis=1)
    return [replace(cohort, layers=own, normals={}) for cohort, own in zip(cohorts, layers, strict=True)]


def pool_cohorts(cohorts: Sequence[Cohort]) -> Cohort:
    """Join cohorts into one, in which each feature is centred within each cohort.

    Parameters
    ----------
    cohorts
        Independent cohorts, on any platforms and scales. A lone cohort is returned as it is.

    Returns
    -------
    Cohort
        The patients of `match_cohorts`, with their own cohort in the clinical column ``source_cohort``. In each layer,
        depth is corrected and the cohorts have the same total variance. A real difference between cohorts is lost too.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> len(pool_cohorts([simulate_cohort(40, seed=0), simulate_cohort(30, seed=1)]))
    70
    """
    if not len(cohorts):
        raise InputError("Give at least one cohort.")
    if len(cohorts) == 1:
        return cohorts[0]
    cohorts = match_cohorts(cohorts)
    names = dict.fromkeys(name for cohort in cohorts for name in cohort.layers)
    pooled = {name: _pooled_layer(name, [c for c in cohorts if name in c.layers]) for name in names}
    endpoints = dict.fromkeys(name for cohort in cohorts for name in cohort.endpoints)
    records = {kind: [table for c in cohorts if (table := getattr(c, kind)) is not None] for kind in (*GENOMIC, *LISTS)}
    return replace(
        cohorts[0],
        clinical=pd.concat([c.clinical.assign(**{SOURCE: c.name}, **depth_table(c)) for c in cohorts]),
        layers={name: layer for name, (layer, _) in pooled.items()},
        scales={name: scale for name, (_, scale) in pooled.items()},
        endpoints={
            name: joined_outcomes([c.endpoints[name] for c in cohorts if name in c.endpoints]) for name in endpoints
        },
        notes=tuple(f"{cohort.name}: {note}" for cohort in cohorts for note in cohort.notes),
        reading=tuple(f"{cohort.name}: {line}" for cohort in cohorts for line in cohort.reading),
        name=", ".join(cohort.name for cohort in cohorts),
        simulated=any(cohort.simulated for cohort in cohorts),
        **{kind: pd.concat(tables, ignore_index=True) for kind, tables in records.items() if tables},
    )


def source_cohorts(cohort: Cohort) -> pd.Series:
    """Return the name of each patient's own cohort, whether or not this one was pooled."""
    return cohort.clinical.get(SOURCE, pd.Series(cohort.name, cohort.patients)).astype(str)


def joined_outcomes(outcomes: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack cohorts' outcomes. Where one records no competing event or no entry, its patients have none."""
    table = pd.concat(outcomes)
    return table.assign(**table.filter(["competing"]).eq(True)).fillna({"entry": 0.0})


def _pooled_layer(name: str, cohorts: list[Cohort]) -> tuple[pd.DataFrame, Scale]:
    parts, scales = [], {cohort.scales[name] for cohort in cohorts}
    for cohort in cohorts:
        part = comparable_layer(cohort, name)
        if cohort.scales[name] == "mvalue":
            part = pd.DataFrame(working_scale(part.to_numpy(), "mvalue"), part.index, part.columns)
        parts.append((part - part.mean()) / (part.std().replace(0, 1) if "other" in scales else 1))
    spreads = np.array([np.sqrt(part.var().mean()) for part in parts])
    common = np.nan_to_num(np.nanmedian(spreads) / np.where(spreads > 0, spreads, np.nan), nan=1)
    joined = pd.concat([part * gain for part, gain in zip(parts, common, strict=True)]).astype(np.float32)
    return joined, "log" if scales <= {"counts", "linear", "log"} else "zscore"


def _check_are_others(first: Cohort, second: Cohort, shared: pd.Index) -> None:
    """Refuse patients who are in both cohorts: two hospitals may both have a P01, but not with the same record."""
    records = [(first.endpoints[e][["time"]], second.endpoints[e]) for e in first.endpoints if e in second.endpoints]
    records += [(first.layers[name], second.layers[name]) for name in first.layers if name in second.layers]
    for ours, theirs in records:
        ours, theirs = ours.iloc[:, :100].align(theirs, join="inner")
        if (ours.size and ((ours == theirs) & (ours != 0)).mean(axis=None) > 0.5) or str(shared[0]).startswith("TCGA-"):
            raise InputError(
                f"{first.name} and {second.name} share {len(shared)} patients, such as {shared[0]}, who would be "
                "tested on what they trained. Leave them out of one cohort, under 'exclude' in its cohort.yaml."
            )


def _prefixed(cohort: Cohort) -> Cohort:
    def rename(patient: object) -> str:
        return f"{cohort.name}:{patient}"

    records = {kind: table for kind in (*GENOMIC, *LISTS) if (table := getattr(cohort, kind)) is not None}
    return replace(
        cohort,
        clinical=cohort.clinical.rename(index=rename),
        layers={name: layer.rename(index=rename) for name, layer in cohort.layers.items()},
        endpoints={name: outcome.rename(index=rename) for name, outcome in cohort.endpoints.items()},
        **{kind: table.assign(patient=table["patient"].map(rename)) for kind, table in records.items()},
    )


def stratified_outcome(cohort: Cohort, endpoint: str) -> pd.DataFrame:
    """Return an endpoint, with each patient's own cohort as ``stratum`` if several were pooled."""
    outcome, sources = cohort.outcome(endpoint), source_cohorts(cohort)
    return outcome.assign(stratum=sources) if sources.nunique() > 1 else outcome
