"""What is to be fitted: the cohorts made ready, their outcomes, and an unfitted builder of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd
from sklearn.base import clone

from omics.clonality import DriverSelector
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.preprocessing.pooling import distinct_cohorts
from omics.subtyping import Subtyper
from omics.survival.cohorts import (
    Cohorts,
    as_cohorts,
    choose_endpoints,
    outcome_of,
    resolve_aliases,
    shared_covariates,
    with_covariates,
    with_omics,
    without_repeats,
)
from omics.survival.features import FeatureBuilder


@dataclass(frozen=True)
class Plan:
    """A model's settings, checked against its cohorts.

    Attributes
    ----------
    cohorts, as_named
        Without patients who stand twice or have no omics. In the first, names that clash are made distinct.
    outcomes
        Each endpoint's, for all cohorts together.
    """

    cohorts: list[Cohort]
    as_named: list[Cohort]
    outcomes: dict[str, pd.DataFrame]
    builder: FeatureBuilder
    notes: list[str]

    @classmethod
    def of(
        cls,
        cohorts: Cohorts,
        endpoints: Sequence[str] | None,
        covariates: Sequence[str] | None,
        subtyper: Subtyper,
        preset: str,
    ) -> Self:
        """Choose the patients, endpoints and covariates."""
        as_named, endpoints = resolve_aliases([with_omics(cohort) for cohort in as_cohorts(cohorts)], endpoints)
        listed = distinct_cohorts(as_named := without_repeats(as_named))
        endpoints, notes = choose_endpoints(listed, endpoints)
        chosen, remarks = shared_covariates(listed, covariates, preset)
        has_layers, has_mutations = any(one.layers for one in listed), any(one.mutations is not None for one in listed)
        if not (chosen or has_layers or has_mutations):
            raise InputError(f"{listed[0].name} has no omics layer and no covariate. Name some in `covariates`.")
        builder = FeatureBuilder(
            chosen,
            subtyper if has_layers else None,
            {"drivers": DriverSelector(preset=preset)} if has_mutations else {},
            batch=subtyper.batch,
            paper=preset == "paper",
        )
        outcomes = {name: outcome_of(listed, name) for name in endpoints}
        return cls([with_covariates(one, chosen) for one in listed], as_named, outcomes, builder, notes + remarks)

    def fit_subtyper(self, notes: list[str]) -> Subtyper | None:
        """Find subtypes in all patients. Several cohorts may have too little in common for that, which is noted."""
        if self.builder.subtyper is None:
            return None
        try:
            return clone(self.builder.subtyper).fit(self.cohorts if len(self.cohorts) > 1 else self.cohorts[0])
        except InputError as error:
            if len(self.cohorts) == 1:
                raise
            notes.append(f"The model has no subtypes. {error}")
            return None
