"""Survival by subtype: out of fold for the guided mode, and beside the baselines over repeated fits."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from omics.core.cohort import Cohort
from omics.core.progress import track
from omics.core.resampling import assign_folds
from omics.errors import InputError
from omics.preprocessing.pooling import source_cohorts, stratified_outcome
from omics.stats.cox import hazard_ratios
from omics.stats.engine import BUILTIN, Engine, logrank_with
from omics.stats.nonparametric import LogRank
from omics.subtyping.guidance import MIN_EVENTS, check_events, guided_split, patient_outcomes, worst_first
from omics.subtyping.kmeans import nearest
from omics.subtyping.subtyper import Splitter, Subtyper
from omics.subtyping.tables import Layers, as_cohort

logger = logging.getLogger(__name__)

LEVEL = 0.05
_FOLDS = 5


@dataclass(frozen=True)
class OutOfFold:
    """Guided subtypes, each from a fit that never saw the patient or, ``by_cohort``, their cohort, and their tests."""

    labels: pd.Series
    tests: dict[str, LogRank]
    by_cohort: bool


def out_of_fold(subtyper: Subtyper, cohort: Layers, *, permutations: int = 199, seed: int = 0) -> OutOfFold:
    """Cross-validate guided subtypes: in five folds, or leaving out each of several cohorts in turn.

    Each patient's outcome shapes the other folds' subtypes, so the usual log-rank p-value would be too small. Here
    outcomes are shuffled within each cohort, and guidance, clustering and numbering are repeated for every shuffle.

    Parameters
    ----------
    subtyper, cohort
        A fitted, guided Subtyper and what it was fitted on.
    permutations, seed
        The number of shuffles, and the seed of these and of the folds.

    Returns
    -------
    OutOfFold

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> out_of_fold(Subtyper(guided=True).fit(cohort), cohort, permutations=19).tests["OS"].p_value
    0.05
    """
    if not subtyper.guided:
        raise InputError("Only guided subtypes need testing out of fold. Use logrank_test for the others.")
    cohort, patients, k = as_cohort(cohort), subtyper.labels_.index.sort_values(), subtyper.n_subtypes_
    outcome = patient_outcomes(cohort, subtyper.endpoint_, patients)
    check_events(outcome.event, 2 * MIN_EVENTS)
    strata = np.asarray(outcome.stratum)
    by_cohort = int((np.bincount(strata, outcome.event) >= MIN_EVENTS).sum()) > 1
    folds = strata if by_cohort else assign_folds(outcome.event, folds=_FOLDS, seed=seed)[0]
    latents = []
    for fold in track(np.unique(folds), "Refitting without each fold"):
        model = Splitter.like(subtyper).fit(cohort.subset(patients[folds != fold]))
        latents.append(model.transform(cohort).reindex(patients, fill_value=0).to_numpy())

    def statistics(order: np.ndarray) -> tuple[np.ndarray, dict[str, LogRank | None]]:
        labels = np.empty(len(patients), int)
        for fold, latent in enumerate(latents):
            seen, known = folds != fold, outcome.take(order[folds != fold])
            axes, found = guided_split(latent[seen], k, known, screen=subtyper.preset == "paper")
            labels[~seen] = nearest(latent[~seen] @ axes, found.centres[worst_first(found.labels, k, known)])
        groups = pd.Series(labels, patients[order])
        return labels, {name: survival_test(cohort, name, groups, permutations=0) for name in cohort.endpoints}

    rng, order = np.random.default_rng(seed), np.arange(len(patients))
    labels, observed = statistics(order)
    tests = {name: test for name, test in observed.items() if test is not None}
    as_large = dict.fromkeys(tests, 1)
    for _ in track(range(permutations), "Shuffling outcomes"):
        for stratum in np.unique(strata):
            rows = np.isfinite(outcome.time) & (strata == stratum)
            order[rows] = rng.permutation(order[rows])
        shuffled = statistics(order)[1]
        for name, test in tests.items():
            as_large[name] += getattr(shuffled[name], "statistic", 0) >= test.statistic
    for name, count in as_large.items():
        tests[name] = replace(tests[name], p_value=count / (permutations + 1), permutations=permutations)
    return OutOfFold(pd.Series(labels + 1, patients, name="subtype").loc[subtyper.labels_.index], tests, by_cohort)


def contrasts(cohort: Cohort, subtypes: pd.Series) -> pd.DataFrame:
    """Return the hazard ratio of the first subtype against the last, by endpoint, in each own cohort and in all."""
    is_first, rows = (subtypes[subtypes.isin([1, subtypes.max()])] == 1).to_frame(), []
    sources = source_cohorts(cohort)[is_first.index]
    parts = [*is_first.groupby(sources), ("all", is_first)] if sources.nunique() > 1 else [(cohort.name, is_first)]
    for endpoint, (name, part) in product(cohort.endpoints if subtypes.max() > 1 else (), parts):
        with suppress(InputError):  # These patients have no event.
            [ratio] = hazard_ratios(part, stratified_outcome(cohort, endpoint)).drop(columns="term").to_dict("records")
            rows.append({"endpoint": endpoint, "cohort": name, "subtypes": f"1 vs {subtypes.max()}", **ratio})
    return pd.DataFrame(rows)


def survival_test(
    cohort: Cohort,
    endpoint: str,
    groups: pd.Series,
    *,
    engine: Engine = BUILTIN,
    permutations: int = 9999,
    seed: int = 0,
) -> LogRank | None:
    """Return the log-rank test of the patients who have a group and the endpoint, or None if it has no meaning."""
    outcome = stratified_outcome(cohort, endpoint)
    outcome = outcome[outcome.index.isin(groups.index)]
    groups = groups.loc[outcome.index]
    if groups.nunique() < 2 or not outcome["event"].any():
        return None
    return logrank_with(engine, outcome, groups, permutations=permutations, seed=seed)


def compare_methods(subtyper: Subtyper, cohort: Cohort, *, fits: int = 1) -> pd.DataFrame:
    """Count the significant survival splits of repeated fits, beside PCA and each layer alone, as the paper does.

    The fits differ in their seed, have the fitted Subtyper's number of subtypes, and are never guided.

    Returns
    -------
    pandas.DataFrame
        For each ``method`` and ``endpoint``: ``fits``, ``significant`` (permutation log-rank p < 0.05), ``mean_p``,
        and ``agreement``, the mean adjusted Rand index with the Subtyper's own subtypes.
    """
    layers = [*subtyper.features_.features]
    methods: dict[str, dict[str, Any]] = {"autoencoder": {"method": "autoencoder"}, "PCA": {"method": "pca"}}
    if len(layers) > 1:
        methods |= {f"{name} alone": {"layers": [name]} for name in layers}
    rows = []
    for method, repeat in track([(m, r) for m in methods for r in range(fits)], "Fitting the baselines"):
        settings = {
            "guided": False,
            "programs": None,
            "random_state": (subtyper.random_state or 0) + repeat,
            **methods[method],
        }
        if subtyper.get_params() | settings == subtyper.get_params():
            labels = subtyper.labels_
        else:
            try:
                labels = Splitter.like(subtyper, n_subtypes=subtyper.n_subtypes_, **settings).fit_predict(cohort)
            except InputError as error:
                logger.warning("A fit of the baseline '%s' is left out. %s", method, error)
                continue
        agreement = adjusted_rand_score(*labels.align(subtyper.labels_, join="inner"))
        for endpoint in cohort.endpoints:
            if test := survival_test(cohort, endpoint, labels, seed=subtyper.random_state or 0):
                rows.append((method, endpoint, test.p_value, test.p_value < LEVEL, agreement))
    tests = pd.DataFrame(rows, columns=["method", "endpoint", "p", "significant", "agreement"])
    summary = tests.groupby(["method", "endpoint"], sort=False, as_index=False)
    return summary.agg(
        fits=("p", "size"), significant=("significant", "sum"), mean_p=("p", "mean"), agreement=("agreement", "mean")
    )
