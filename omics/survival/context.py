"""What is known without omics besides the covariates: site, batch, and which covariates a patient lacks.

Omics can mark any of these, and would then seem to add to a baseline that was not told of them.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from omics.clinical.covariates import Covariate, baseline_covariates, covariate_table
from omics.clinical.encoding.encoder import TableEncoder
from omics.core.cohort import Cohort
from omics.core.columns import column_key
from omics.stats.cox import fit_cox, hazard_ratio_table
from omics.stats.inputs import Outcome
from omics.stats.likelihood import PartialLikelihood
from omics.subtyping.artefacts import batch_labels

_SITE = re.compile(
    r"(tissuesource|source|study|recruiting|treating|clinical|sequencing|array|scan)?"
    r"(site|centre|center|hospital|clinic|institution|institute|batch|plate|cohort|study|dataset|lab|laboratory|platform"
    r"|scanner)(id|code|name|number|no)?"
)
_BASELINE = re.compile(r"(?<![a-z])(age|sex|gender|stage|grade)(?![a-z])", re.IGNORECASE)
_FEWEST = 5
_LEVEL = 0.05


def context_table(cohort: Cohort, covariates: Sequence[Covariate], batch: str | None = None) -> pd.DataFrame:
    """Return each site or batch as categories, and for each baseline variable with gaps, 1 where it is unknown."""
    clinical, used = cohort.clinical, {covariate.find(cohort.clinical) for covariate in covariates}
    others = [name for name in clinical if name not in used]
    labels = {name: clinical[name] for name in others if _SITE.fullmatch(re.sub(r"[\W_]", "", column_key(name)))}
    if batch is not None and column_key(batch) not in {column_key(name) for name in (*labels, *filter(None, used))}:
        labels[batch] = batch_labels(cohort, batch, next(iter(cohort.layers), None))
    table = {name: values.dropna().map("at {}".format) for name, values in labels.items()}
    variables = [
        covariate_table(clinical, covariates),
        clinical[[name for name in others if _BASELINE.search(str(name))]],
    ]
    gaps = {f"unknown {name}": values.isna() * 1.0 for part in variables for name, values in part.items()}
    return pd.DataFrame(table | gaps, cohort.patients)


def informative_columns(context: np.ndarray, terms: dict[str, list[int]], y: Outcome) -> list[int]:
    """Return the columns of the terms that go with the outcome, by a Cox score test."""
    kept = []
    for columns in terms.values():
        X = context[:, columns]
        if (np.median(X, axis=0) != X).any(axis=1).sum() >= _FEWEST:
            score, information = PartialLikelihood(X, *y).derivatives(np.zeros(len(columns)))
            statistic = score @ np.linalg.pinv(information, 1e-8, hermitian=True) @ score
            kept += columns if chdtrc(len(columns), statistic) < _LEVEL else []
    return kept


def known_without_omics(cohort: Cohort, covariates: Sequence[Covariate], batch: str | None = None) -> pd.DataFrame:
    """Return a model's covariates, the cohort's other baseline variables and its context, where they vary."""
    every = {one.name: one for one in (*baseline_covariates(cohort.clinical), *covariates) if one.find(cohort.clinical)}
    table = covariate_table(cohort.clinical, [*every.values()])
    context = context_table(cohort, [*every.values()], batch)
    table = table.join(context.drop(columns=table.columns, errors="ignore"))
    return table[[name for name, values in table.items() if values.count() - values.value_counts().max() >= _FEWEST]]


def adjusted_hazard_ratio(score: pd.Series, known: pd.DataFrame | None, outcome: pd.DataFrame) -> pd.Series:
    """Return the hazard ratio for one unit of a score, given all that is known without it."""
    outcome = outcome.loc[score.index]
    others = TableEncoder(reference=True).fit_transform(pd.DataFrame(known).reindex(score.index))
    X = score.to_frame("score")
    penalty = np.r_[0, np.full(others.shape[1], 0.1)]  # It keeps a site without events finite.
    fit = fit_cox(np.c_[X, others], outcome["time"], outcome["event"], penalty=penalty, entry=outcome.get("entry"))
    return hazard_ratio_table(X, outcome, fit.coef[:1], fit.covariance[:1, :1]).iloc[0].drop("term")
