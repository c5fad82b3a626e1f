"""Makes one or several cohorts ready to train on: the same endpoints and covariates, and no patient twice."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from omics.clinical.covariates import Covariate, choose_covariates
from omics.core.cohort import Cohort
from omics.core.columns import require_column
from omics.errors import InputError
from omics.preprocessing.pooling import joined_outcomes
from omics.survival.follow_up import MIN_EVENTS
from omics.survival.overlap import Marks

logger = logging.getLogger(__name__)

Cohorts = Cohort | Sequence[Cohort]
_MOST_SITES = 100


def as_cohorts(cohorts: Cohorts) -> list[Cohort]:
    """Return a list of one or more cohorts."""
    listed = list(cohorts) if isinstance(cohorts, list | tuple) else [cohorts]
    if not listed or not all(isinstance(cohort, Cohort) for cohort in listed):
        raise InputError(f"Give a Cohort or a list of them, not a {type(cohorts).__name__}. See omics.assemble_cohort.")
    return listed  # type: ignore[return-value]


def with_omics(cohort: Cohort) -> Cohort:
    """Exclude patients who have clinical data alone, unless all do: they say nothing on what omics adds."""
    measured = {patient for layer in cohort.layers.values() for patient in layer.index}
    if not measured:
        return cohort
    if cohort.mutations is not None:
        measured.update(cohort.mutations["patient"])
    without = cohort.patients.difference(list(measured))
    return cohort.exclude(without, "no omics data") if len(without) else cohort


def by_site(cohorts: Sequence[Cohort], column: str) -> list[Cohort]:
    """Return a cohort for each value of a clinical column. Patients without one form the cohort "unknown"."""
    sites = []
    for cohort in cohorts:
        found = require_column(cohort.clinical, column, source=cohort.name)
        labels = cohort.clinical[found].map(lambda label: str(label).removesuffix(".0"), na_action="ignore")
        if not 2 <= labels.nunique() + (len(cohorts) > 1) <= _MOST_SITES:
            raise InputError(f"`site` needs 2 to {_MOST_SITES} values, and '{found}' has {labels.nunique()}.")
        for number, (label, own) in enumerate(labels.groupby(labels.astype(object).fillna("unknown"))):
            part = replace(cohort.subset(own.index), name=f"{cohort.name} {label}" if len(cohorts) > 1 else label)
            sites.append(replace(part, exclusions=part.exclusions[:0], notes=()) if number else part)
    return sites


def without_repeats(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """Leave out of each cohort the patients whom an earlier one has."""
    kept: list[Cohort] = []
    marks: list[Marks] = []
    for cohort in cohorts:
        for earlier, own in zip(kept, marks, strict=True):
            if len(twice := own.find(cohort)) == len(cohort):
                raise InputError(f"Every patient of {cohort.name} is in {earlier.name} too. Give each cohort once.")
            if len(twice):
                logger.warning(
                    "Left out of %s, since %s has them too: %d patients.", cohort.name, earlier.name, len(twice)
                )
                cohort = cohort.exclude(twice, f"also in {earlier.name}")
        kept.append(cohort)
        marks += [Marks.of(cohort)] if len(kept) < len(cohorts) else []
    return kept


def resolve_aliases(cohorts: Sequence[Cohort], names: Sequence[str] | None) -> tuple[list[Cohort], list[str] | None]:
    """Give each cohort, for a name such as ``RFS=PFI``, the first of those that it has, under the first name."""
    if isinstance(names, str):
        names = [names]
    mapped, firsts = list(cohorts), []
    for aliases in (name.split("=") for name in names or ()):
        firsts.append(aliases[0].strip())
        for number, cohort in enumerate(mapped):
            known = {name.casefold(): outcome for name, outcome in cohort.endpoints.items()}
            found = [known[key] for alias in aliases if (key := alias.strip().casefold()) in known]
            if found and firsts[-1].casefold() not in known:
                mapped[number] = replace(cohort, endpoints=cohort.endpoints | {firsts[-1]: found[0]})
    return mapped, firsts or None


def outcome_of(cohorts: Sequence[Cohort], endpoint: str) -> pd.DataFrame:
    """Return an endpoint's outcomes in all cohorts that have it; with several cohorts, each one's ``stratum`` too."""
    if len(cohorts) == 1:
        return cohorts[0].outcome(endpoint)
    having = {n: one for n, one in enumerate(cohorts) if endpoint.casefold() in map(str.casefold, one.endpoints)}
    return joined_outcomes([one.outcome(endpoint).assign(stratum=n) for n, one in (having or {0: cohorts[0]}).items()])


def choose_endpoints(cohorts: Sequence[Cohort], names: Sequence[str] | None = None) -> tuple[list[str], list[str]]:
    """Return the endpoints to model, those of most cohorts and OS first, and a sentence on each one left out."""
    spelt = {name.casefold(): name for cohort in reversed(cohorts) for name in cohort.endpoints}
    having = Counter(name.casefold() for cohort in cohorts for name in cohort.endpoints)
    every = sorted(having, key=lambda name: (-having[name], name != "os"))
    wanted = [spelt.get(name.casefold(), name) for name in names or every]
    events = {name: int(outcome_of(cohorts, name)["event"].sum()) for name in wanted}
    notes = [
        f"{name} has {n} events, and a model needs at least {MIN_EVENTS}."
        for name, n in events.items()
        if n < MIN_EVENTS
    ]
    usable = [name for name, count in events.items() if count >= MIN_EVENTS]
    if not usable or (names and notes):
        lack = "It needs an endpoint, such as the columns OS and OS.time, or OS_STATUS and OS_MONTHS."
        where = ", ".join(cohort.name for cohort in cohorts)
        raise InputError(f"Survival cannot be modelled in {where}. {' '.join(notes) or lack}")
    outcome = outcome_of(cohorts, usable[0])
    for number, cohort in enumerate(cohorts if len(cohorts) > 1 else ()):
        if not outcome["event"][outcome["stratum"] == number].any():
            notes.append(
                f"{cohort.name} has no event of {usable[0]}, so its outcomes teach the model nothing. If it has that "
                f"endpoint under another name, join the two, as in `endpoint={usable[0]}=RFS`."
            )
    return usable, notes


def shared_covariates(
    cohorts: Sequence[Cohort], names: Sequence[str] | None, preset: str
) -> tuple[list[Covariate], list[str]]:
    """Return the covariates that vary in any cohort, as the largest such cohort reads them, and notes."""
    chosen: dict[str, Covariate] = {}
    notes: list[str] = []
    errors: dict[str, list[InputError]] = {}
    for cohort in sorted(cohorts, key=len, reverse=True):
        for some in [None] if names is None else [names] if len(cohorts) == 1 else [[name] for name in names]:
            try:
                own, remarks = choose_covariates(cohort.clinical, some, preset=preset)
            except InputError as error:
                errors.setdefault(str(some), []).append(error)
                continue
            chosen |= {covariate.name: covariate for covariate in own if covariate.name not in chosen}
            # What is constant in one cohort is still learnt from the others.
            notes += [f"{cohort.name}: {one}" for one in remarks if "constant" not in one] if cohorts[1:] else remarks
            for covariate in own:
                _check_not_outcome(covariate, cohort)
    for raised in errors.values():
        if len(raised) == len(cohorts):
            raise raised[0]
    return list(chosen.values()), notes


def with_covariates(cohort: Cohort, covariates: Sequence[Covariate]) -> Cohort:
    """Return the cohort with an empty column for each covariate that it lacks."""
    absent = {one.column: np.nan for one in covariates if one.find(cohort.clinical) is None}
    return replace(cohort, clinical=cohort.clinical.assign(**absent)) if absent else cohort


def _check_not_outcome(covariate: Covariate, cohort: Cohort) -> None:
    """Refuse a column that is an endpoint's time or event, under whatever name, unit or coding."""
    values = covariate.values(cohort.clinical).dropna()
    for name, outcome in cohort.endpoints.items():
        both = outcome.join(values.rename("value"), how="inner")
        if len(both) < 2 * MIN_EVENTS or both["value"].nunique() < 2:
            continue
        is_event = len(both.drop_duplicates(["value", "event"])) == both["event"].nunique()
        is_time = covariate.kind == "number" and both["time"].nunique() > 1 and both["time"].corr(both["value"]) > 0.999
        if is_event or is_time:
            raise InputError(f"The clinical column '{covariate.column}' is the outcome {name}, so it is no covariate.")
