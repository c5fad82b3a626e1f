"""Accuracy of ``integrated_cox`` beside its peers, on the same patients, covariates and folds of five real cohorts."""

import argparse
import runpy
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv
from threadpoolctl import threadpool_limits

from benchmarks.peers import environment, launcher
from benchmarks.timing import DATA, SHARED
from omics import Cohort, read_cohort
from omics.clinical.covariates import choose_covariates, covariate_table
from omics.clinical.encoding.encoder import TableEncoder
from omics.clonality import DriverSelector, with_prevalence
from omics.core.resampling import assign_folds, percentile_interval
from omics.preprocessing.layer import LayerNormalizer
from omics.stats.cox import PartialLikelihood, survival_from_risk
from omics.stats.inputs import Outcome
from omics.stats.nonparametric import step_function
from omics.survival import Censoring
from omics.survival.evaluation import Evaluation, HeldOut, Prediction
from omics.survival.features import FeatureBuilder
from omics.survival.follow_up import FollowUp
from omics.survival.models import BASELINE, DEFAULT, cox_models

COHORTS = ("tcga_paad", "tcga_blca", "tcga_lihc", "tcga_acc", "tcga_gbm")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
Fit = tuple[np.ndarray, np.ndarray]
"""Every patient's risk, and survival over the follow-up, which is NaN where a model gives no curves."""


class Fold:
    """A cohort with a mask of its training patients. Arrays hold all patients, encoded as the training ones dictate."""

    def __init__(self, cohort: Cohort, train: np.ndarray) -> None:
        outcome = cohort.outcome("OS")
        self.cohort, self.train, self.follow_up = cohort, train, FollowUp.of(outcome)
        self.time, self.event = outcome["time"].to_numpy(), outcome["event"].to_numpy()
        self.covariates = [one for one in choose_covariates(cohort.clinical)[0] if one.kind in ("age", "sex", "stage")]

    @cached_property
    def clinical(self) -> np.ndarray:
        """The standardised covariates."""
        table = covariate_table(self.cohort.clinical, self.covariates)
        return TableEncoder(reference=True).fit(table[self.train]).transform(table)

    @cached_property
    def layers(self) -> dict[str, np.ndarray]:
        """The normal scores that ``integrated_cox`` starts from. As they come, some z-scores are in the thousands."""
        scales = self.cohort.scales
        return {
            name: LayerNormalizer(name).fit(layer[self.train], scales[name]).transform(layer, scales[name])
            for name, layer in self.cohort.layers.items()
        }

    def likelihood(self, X: np.ndarray, rows: np.ndarray) -> PartialLikelihood:
        """Return Cox's partial likelihood of these patients."""
        return PartialLikelihood(X[rows], self.time[rows], self.event[rows])

    def with_curves(self, risk: np.ndarray) -> Fit:
        """Add curves to log hazard ratios, from the training patients' baseline hazard."""
        baseline = self.likelihood(risk[:, None], self.train).baseline(np.ones(1))
        return risk, survival_from_risk(risk, step_function(*baseline, self.follow_up.times, 0.0))


def ours(fold: Fold, model: str, *, mutations: bool = True) -> Fit:
    cohort = replace(fold.cohort, layers={}) if model == BASELINE else fold.cohort
    has_drivers = mutations and model == DEFAULT and cohort.mutations is not None
    builder = FeatureBuilder(fold.covariates, selectors={"drivers": DriverSelector()} if has_drivers else {})
    features = builder.fit_transform([cohort[fold.train]], [cohort[~fold.train]])
    features = features.take(features.patients.get_indexer(cohort.outcome("OS").index))
    blocks = ["clinical", "omics"]  # No site or gaps, which the peers are not given.
    fit = replace(cox_models()[model], blocks=blocks).fitted(
        features.take(fold.train), Outcome(fold.time[fold.train], fold.event[fold.train])
    )
    prediction = Prediction.of(fit.estimator, features.design(blocks), fold.follow_up)
    return prediction.risk, prediction.survival


def yardstick(fold: Fold) -> Fit:
    risks = runpy.run_path(str(SHARED / "yardstick.py"))["risks"]
    layers = [layer.fillna(layer[fold.train].median()).dropna(axis=1) for layer in fold.cohort.layers.values()]
    arrays = [layer.to_numpy(float) for layer in layers]
    return fold.with_curves(risks(arrays, fold.clinical, fold.time, fold.event * 1.0, np.flatnonzero(fold.train))[1])


def elastic_net(fold: Fold, omics: np.ndarray, **options: object) -> Fit:
    """Fit Coxnet with the clinical terms unpenalised, at the penalty with the best five-fold partial likelihood."""
    X, y = np.hstack([fold.clinical, omics], dtype=float), Surv.from_arrays(fold.event, fold.time)
    penalised = np.r_[np.zeros(fold.clinical.shape[1]), np.ones(omics.shape[1])]
    net = partial(CoxnetSurvivalAnalysis, penalty_factor=penalised, **options)
    train = np.flatnonzero(fold.train)
    path, inner = net().fit(X[train], y[train]), assign_folds(fold.event[train])[0]
    scores = np.zeros(len(path.alphas_))
    for rows in (train[inner != part] for part in range(5)):
        coefs = net(alphas=path.alphas_).fit(X[rows], y[rows]).coef_
        # Verweij and van Houwelingen's score. A path ends early once it fits the patients all but perfectly.
        whole, part = fold.likelihood(X @ coefs, train), fold.likelihood(X @ coefs, rows)
        scores[: coefs.shape[1]] += [whole.value(one) - part.value(one) for one in np.eye(coefs.shape[1])]
        scores[coefs.shape[1] :] = -np.inf
    return fold.with_curves(X @ path.coef_[:, np.nanargmax(scores)])


def coxnet(fold: Fold) -> Fit:
    return elastic_net(fold, np.hstack(list(fold.layers.values())), n_alphas=30, alpha_min_ratio=0.1)


def mofa_cox(fold: Fold, factors: np.ndarray) -> Fit:
    scaled = factors / np.maximum(factors[fold.train].std(axis=0), 1e-6)
    return elastic_net(fold, scaled, l1_ratio=0.01, n_alphas=30, alpha_min_ratio=1e-4)


def survival_forest(fold: Fold) -> Fit:
    X, y = np.hstack([fold.clinical, *fold.layers.values()]), Surv.from_arrays(fold.event, fold.time)
    forest = RandomSurvivalForest(random_state=0).fit(X[fold.train], y[fold.train])
    curves = forest.predict_survival_function(X, return_array=True)
    survival = [step_function(forest.unique_times_, curve, fold.follow_up.times, 1.0) for curve in curves]
    return forest.predict(X), np.array(survival)


MODELS: dict[str, Callable[..., Fit]] = {
    DEFAULT: partial(ours, model=DEFAULT),
    "no_mutations": partial(ours, model=DEFAULT, mutations=False),
    BASELINE: partial(ours, model=BASELINE),
    "yardstick": yardstick,
    "coxnet": coxnet,
    "mofa_cox": mofa_cox,
    "survival_forest": survival_forest,
}
SCRIPTS = {"mofa_cox": ("mofapy2", "factors_peer.py")}
"""The models that begin in another interpreter. What the script saves goes to the model's function."""


def complete_cohort(name: str) -> Cohort:
    """Return the patients who have OS and every layer, since the peers take no others."""
    cohort = read_cohort(DATA / "cohorts" / name)
    patients = cohort.outcome("OS").index
    for layer in cohort.layers.values():
        patients = patients.intersection(layer.index)
    return with_prevalence(cohort.subset(patients))


def run_script(peer: str, script: str, folds: list[Fold]) -> list[dict[str, np.ndarray]]:
    """Run a script that replaces each fold's file by its results and ``seconds``. It sees no test outcome."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{number}.npz") for number in range(len(folds))]
        for fold, file in zip(folds, files, strict=True):
            outcome = {"time": fold.time * fold.train, "event": fold.event * fold.train}
            layers = {f"layer_{name}": layer for name, layer in fold.layers.items()}
            np.savez(file, train=fold.train, clinical=fold.clinical, **outcome, **layers)
        command = [*launcher(peer), "python", "-P", Path(__file__).resolve().with_name(script), *files]
        subprocess.run(command, check=True, cwd=scratch, env=environment() | ONE_THREAD, stdout=subprocess.DEVNULL)
        return [dict(np.load(file)) for file in files]


def held_out(cohort: Cohort, assignment: np.ndarray, model: str, file: Path) -> dict[str, np.ndarray]:
    """Return each patient's held-out ``risk`` and ``survival`` in one repeat, and each fit's CPU ``seconds``."""
    if not file.exists():
        folds = [Fold(cohort, assignment != part) for part in range(5)]
        risk, survival = np.empty(len(cohort)), np.empty((len(cohort), len(folds[0].follow_up.times)))
        begun, seconds = run_script(*SCRIPTS[model], folds) if model in SCRIPTS else [{}] * 5, []
        for fold, arrays in zip(folds, begun, strict=True):
            start = time.process_time() - arrays.pop("seconds", 0.0)
            with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
                fit = MODELS[model](fold, **arrays)
            risk[~fold.train], survival[~fold.train] = (values[~fold.train] for values in fit)
            seconds.append(time.process_time() - start)
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, risk=risk, survival=survival, seconds=seconds)
    return dict(np.load(file))


def scores(name: str, models: list[str], repeats: int, cache: Path) -> pd.DataFrame:
    """Return each model's scores on a cohort (columns), as they are and in each bootstrap resample (rows)."""
    cohort = complete_cohort(name)
    outcome, tests, seconds = cohort.outcome("OS"), [], dict.fromkeys(models, 0.0)
    follow_up = FollowUp.of(outcome)
    horizon = follow_up.horizon_index
    for repeat, assignment in enumerate(assign_folds(outcome["event"], repeats=repeats)):
        fits = {model: held_out(cohort, assignment, model, cache / name / f"{model}-{repeat}.npz") for model in models}
        seconds = {model: seconds[model] + fit["seconds"].mean() / repeats for model, fit in fits.items()}
        for rows in (assignment == part for part in range(5)):
            predictions = {
                model: Prediction(fit["risk"][rows], fit["survival"][rows], 1 - fit["survival"][rows, horizon])
                for model, fit in fits.items()
            }
            tests.append(HeldOut(np.flatnonzero(rows), Censoring(*outcome[~rows].T.to_numpy(float)), predictions))
    evaluation = Evaluation(outcome, follow_up, tests, seed=COHORTS.index(name))
    table = {model: pd.DataFrame(evaluation.replicates(model)).assign(seconds=seconds[model]) for model in models}
    return pd.concat(table, axis=1)


def summary(replicates: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each model, with how much better ``integrated_cox`` is."""

    def interval(values: pd.Series) -> str:
        return "{:+.3f} ({:+.3f} to {:+.3f})".format(values[0], *percentile_interval(values[1:]))

    rows = {
        model: {
            **replicates[model].loc[0, ["c_index", "ibs", "seconds"]],
            "c_index_lead": interval(replicates[DEFAULT, "c_index"] - replicates[model, "c_index"]),
            "ibs_lead": interval(replicates[model, "ibs"] - replicates[DEFAULT, "ibs"]),
            "c_index_lead_without_mutations": interval(
                replicates["no_mutations", "c_index"] - replicates[model, "c_index"]
            ),
        }
        for model in replicates.columns.unique(0)
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=MODELS, help="The models to set beside integrated_cox.")
    parser.add_argument("--repeats", type=int, default=10, help="Of five folds. Fewer are the first of more.")
    parser.add_argument("--cache", type=Path, required=True, help="Keeps predictions. Delete a model's to refit it.")
    arguments = parser.parse_args()
    models = list(dict.fromkeys([DEFAULT, "no_mutations", BASELINE, *arguments.models]))
    results = {name: scores(name, models, arguments.repeats, arguments.cache) for name in COHORTS}
    results["mean"] = sum(results.values()) / len(results)
    print(pd.concat({name: summary(one) for name, one in results.items()}).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
