"""Survival by subtype: out of fold for the guided mode, and beside the baselines over repeated fits."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from omics.core.cohort import Cohort
from omics.core.progress import track
from omics.core.resampling import assign_folds
from omics.errors import InputError
from omics.stats.nonparametric import LogRank, logrank_test
from omics.subtyping.guidance import MIN_EVENTS, check_events, guided_split, worst_first
from omics.subtyping.kmeans import nearest
from omics.subtyping.subtyper import Subtyper

logger = logging.getLogger(__name__)

LEVEL = 0.05
_FOLDS = 5


@dataclass(frozen=True)
class OutOfFold:
    """Guided subtypes, each from a fit that never saw the patient, and their log-rank test for each endpoint."""

    labels: pd.Series
    tests: dict[str, LogRank]


def out_of_fold(subtyper: Subtyper, cohort: Cohort, *, permutations: int = 199, seed: int = 0) -> OutOfFold:
    """Cross-validate a fitted, guided Subtyper on its training cohort, in five folds.

    Each patient's outcome shapes the other folds' subtypes, so the usual log-rank p-value would be too small. Here
    outcomes are shuffled among patients, and screening, clustering and numbering are repeated for every shuffle.
    """
    if not subtyper.guided:
        raise InputError("Only guided subtypes need testing out of fold. Use logrank_test for the others.")
    patients, k = subtyper.labels_.index.sort_values(), subtyper.n_subtypes_
    time, event = subtyper.outcome(cohort, patients)
    check_events(event, 2 * MIN_EVENTS)
    [folds] = assign_folds(event, folds=_FOLDS, seed=seed)
    latents, chi_square = [], partial(logrank_test, permutations=0)
    for fold in track(range(_FOLDS), "Refitting without each fold"):
        model = clone(subtyper).fit(cohort.subset(patients[folds != fold]))
        latents.append(model.transform(cohort).reindex(patients, fill_value=0).to_numpy())

    def statistics(order: np.ndarray) -> tuple[np.ndarray, dict[str, LogRank | None]]:
        labels = np.empty(len(patients), int)
        for fold, latent in enumerate(latents):
            seen = folds != fold
            labels[~seen] = _held_out_labels(latent[seen], latent[~seen], k, time[order][seen], event[order][seen])
        groups = pd.Series(labels, patients[order])
        return labels, {name: survival_test(cohort, name, groups, chi_square) for name in cohort.endpoints}

    rng, known = np.random.default_rng(seed), np.isfinite(time)
    order = np.arange(len(patients))
    labels, observed = statistics(order)
    tests = {name: test for name, test in observed.items() if test is not None}
    as_large = dict.fromkeys(tests, 1)
    for _ in track(range(permutations), "Shuffling outcomes"):
        order[known] = rng.permutation(order[known])
        shuffled = statistics(order)[1]
        for name, test in tests.items():
            as_large[name] += getattr(shuffled[name], "statistic", 0) >= test.statistic
    for name, count in as_large.items():
        tests[name] = replace(tests[name], p_value=count / (permutations + 1), permutations=permutations)
    return OutOfFold(pd.Series(labels + 1, patients, name="subtype").loc[subtyper.labels_.index], tests)


def _held_out_labels(seen: np.ndarray, unseen: np.ndarray, k: int, time: np.ndarray, event: np.ndarray) -> np.ndarray:
    used, found = guided_split(seen, k, time, event)
    return nearest(unseen[:, used], found.centres[worst_first(found.labels, k, time, event)])


def survival_test(
    cohort: Cohort, endpoint: str, groups: pd.Series, test: Callable[..., LogRank] = logrank_test
) -> LogRank | None:
    """Return the log-rank test of the patients who have a group and the endpoint, or None if it has no meaning."""
    outcome = cohort.outcome(endpoint)
    outcome = outcome[outcome.index.isin(groups.index)]
    groups = groups.loc[outcome.index]
    if groups.nunique() < 2 or not outcome["event"].any():
        return None
    return test(outcome["time"], outcome["event"], groups)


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
        settings = {"guided": False, "random_state": (subtyper.random_state or 0) + repeat, **methods[method]}
        if settings.items() <= subtyper.get_params().items():
            labels = subtyper.labels_
        else:
            try:
                labels = clone(subtyper).set_params(n_subtypes=subtyper.n_subtypes_, **settings).fit_predict(cohort)
            except InputError as error:
                logger.warning("A fit of the baseline '%s' is left out. %s", method, error)
                continue
        agreement = adjusted_rand_score(*labels.align(subtyper.labels_, join="inner"))
        for endpoint in cohort.endpoints:
            if test := survival_test(cohort, endpoint, labels, partial(logrank_test, seed=subtyper.random_state or 0)):
                rows.append((method, endpoint, test.p_value, test.p_value < LEVEL, agreement))
    tests = pd.DataFrame(rows, columns=["method", "endpoint", "p", "significant", "agreement"])
    summary = tests.groupby(["method", "endpoint"], sort=False, as_index=False)
    return summary.agg(
        fits=("p", "size"), significant=("significant", "sum"), mean_p=("p", "mean"), agreement=("agreement", "mean")
    )
