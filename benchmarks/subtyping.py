"""Programs and subtypes of real cohorts, each beside PCA and MOFA2 on the same centred features."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats.contingency import association
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks import peers
from benchmarks.experiments import main
from benchmarks.timing import DATA
from omics import Cohort, read_cohort
from omics.preprocessing import pool_cohorts
from omics.subtyping import Subtyper, associations, describe_programs, nuisance_factors
from omics.subtyping.features import JointFeatures
from omics.subtyping.guidance import guided_split, patient_outcomes, worst_first
from omics.subtyping.kmeans import nearest, split
from omics.subtyping.outcomes import contrasts
from pipelines.subtyping import analyse_subtypes

read = cache(lambda path: read_cohort(DATA / path))


class Mofa:
    """MOFA2's factors, weighted by their loadings, and two subtypes from them. New patients are projected."""

    def __init__(self, cohort: Cohort, factors: int = 10, seed: int = 1, *, guided: bool = False) -> None:
        self.features, layers = JointFeatures.fit_scores(cohort, 5000, None)
        self.spreads = {name: layer.to_numpy().std() for name, layer in layers.items()}
        table = pd.concat({name: layer / self.spreads[name] for name, layer in layers.items()}, axis=1)
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/in.npz", *(table[name].to_numpy() for name in layers))
            peers.call("mofapy2", "save_mofa", f"{folder}/in.npz", f"{folder}/out.npz", factors, seed)
            scores, loadings, precisions, self.seconds = np.load(f"{folder}/out.npz").values()
        self.loadings, self.precisions = pd.DataFrame(loadings, table.columns), pd.Series(precisions, table.columns)
        self.program_scores_ = pd.DataFrame(scores, table.index)
        self.axes = np.diag(np.sqrt(np.square(self.loadings).groupby(level=0).mean().sum()))
        outcome = patient_outcomes(cohort, "OS", table.index)
        axes, found = guided_split(scores @ self.axes, 2, outcome) if guided else (None, split(scores @ self.axes, 2))
        self.axes = self.axes @ axes if guided else self.axes
        self.centres = found.centres[worst_first(found.labels, 2, outcome)]
        self.labels_ = pd.Series(nearest(scores @ self.axes, self.centres) + 1, table.index)

    def adapted(self, cohort: Cohort) -> "Mofa":
        """Centre the features within another cohort."""
        self.features = self.features.adapted(cohort)
        return self

    def predict(self, cohort: Cohort) -> pd.Series:
        """Assign patients who all have the same layers, by their posterior mean factors."""
        table = pd.concat({name: x / self.spreads[name] for name, x in self.features.scores(cohort).items()}, axis=1)
        loadings = self.loadings.loc[table.columns].to_numpy()
        weighted = loadings * self.precisions[table.columns].to_numpy()[:, None]
        scores = np.linalg.solve(loadings.T @ weighted + np.eye(loadings.shape[1]), (table.to_numpy() @ weighted).T).T
        return pd.Series(nearest(scores @ self.axes, self.centres) + 1, table.index)


def methods(k: int | None = None) -> dict[str, Callable]:
    """Return, by name, functions of a cohort and a seed that fit."""
    found = {
        "autoencoder": lambda cohort, seed=0: Subtyper(k, random_state=seed).fit(cohort),
        "PCA": lambda cohort, seed=0: Subtyper(k, method="pca", random_state=seed).fit(cohort),
    }
    return found | ({"MOFA2": lambda cohort, seed=0: Mofa(cohort, seed=seed + 1)} if peers.version("mofapy2") else {})


def cramers_v(labels: pd.Series, truth: pd.Series) -> float:
    return association(pd.crosstab(labels, truth))


def published() -> Iterator[tuple[str, Cohort, pd.Series]]:
    paad, icgc, uvm = map(read, ("wide/tcga_paad", "transfer/pancreas/icgc_au", "wide/tcga_uvm"))
    yield "PAAD, basal", paad, paad.clinical["subtype_moffitt"].dropna().str.contains("basal")
    yield "ICGC-AU, squamous", icgc, icgc.clinical["subtype_bailey"].dropna().str.contains("squamous", case=False)
    yield "UVM, monosomy 3", uvm, uvm.layers["cnv"][["BAP1", "MITF", "CTNNB1", "PIK3CA"]].mean(axis=1) < -0.2


def programs():
    """The best AUC of 20 programs, components or factors for a published label; V of its split and of the subtypes."""
    for name, cohort, truth in published():
        fits = {method: fit(cohort) for method, fit in methods().items() if method != "MOFA2"}
        fits |= {"MOFA2": Mofa(cohort, 20)} if "MOFA2" in methods() else {}
        for method, model in fits.items():
            scores = model.program_scores_
            if method == "PCA":
                inputs = model.features_.transform(cohort)
                scores = pd.DataFrame(inputs.values[:, :20], inputs.patients)
            areas = scores.loc[truth.index].apply(lambda score, y=truth: abs(roc_auc_score(y, score) - 0.5) + 0.5)
            halves = pd.Series(split(scores[[areas.idxmax()]].to_numpy(), 2).labels, scores.index)
            found = {"AUC": areas.max(), "V along it": cramers_v(halves, truth), "V": cramers_v(model.labels_, truth)}
            yield {"label": name, "method": method} | found


def program_spread():
    """The best program's AUC in 20 random 95% of the patients, since the rotation has several optima."""
    rng = np.random.default_rng(0)
    for name, cohort, truth in published():
        areas = []
        for _ in range(20):
            part = cohort.subset(rng.permutation(cohort.patients)[: round(0.95 * len(cohort))])
            scores, known = Subtyper(2, method="pca").fit(part).program_scores_.align(truth, join="inner", axis=0)
            areas.append(max(abs(roc_auc_score(known, score) - 0.5) + 0.5 for _, score in scores.items()))
        yield {"label": name, "lowest": min(areas), "mean": np.mean(areas), "highest": max(areas)}


def purity():
    """The effect of purity on the default subtypes, and their lowest adjusted Rand index between three seeds."""
    for cohort, (method, fit) in itertools.product(
        map(read, ("cohorts/tcga_paad", "cohorts/tcga_lihc")), methods().items()
    ):
        labels = [fit(cohort, seed).labels_ for seed in range(3)]
        effect = associations(labels[0], nuisance_factors(cohort)[["purity"]])["effect"].item()
        seeds = min(adjusted_rand_score(*pair) for pair in itertools.combinations(labels, 2))
        yield {"cohort": cohort.name, "method": method, "purity": effect, "seeds": seeds}


def guided():
    """The hazard ratio of two subtypes in a cohort left out, as the geometric mean over a cancer's cohorts."""
    fits = {"guided": lambda pool: Subtyper(guided=True).fit(pool), "unguided": lambda pool: Subtyper(2).fit(pool)}
    fits["unguided PCA"] = lambda pool: Subtyper(2, method="pca").fit(pool)
    fits |= {"guided MOFA2": lambda pool: Mofa(pool, guided=True)} if "MOFA2" in methods() else {}
    for cancer in ("pancreas", "glioma", "lung"):
        cohorts = [read(path) for path in sorted((DATA / "transfer" / cancer).iterdir())]
        cohorts = [replace(one, layers={"mrna": one.layers["mrna"]}) for one in cohorts]
        ratios: dict[str, list[float]] = {name: [] for name in fits}
        for new in cohorts:
            pool = pool_cohorts([one for one in cohorts if one is not new])
            for name, fit in fits.items():
                found = contrasts(new, fit(pool).adapted(new).predict(new))
                ratios[name].append(found.query("endpoint == 'OS'")["hazard_ratio"].item())
        yield {"cancer": cancer} | {name: float(np.exp(np.log(values).mean())) for name, values in ratios.items()}


def mrna_alone():
    """The share of held-out patients, in three folds, whose mRNA alone gives the subtype of all their layers."""
    for path in ("cohorts/tcga_paad", "cohorts/tcga_lihc", "cohorts/tcga_acc", "cohorts/tcga_gbm"):
        cohort, agree = read(path), {name: [] for name in methods()}
        folds = np.random.default_rng(0).permutation(len(cohort)) % 3
        is_whole = np.all([cohort.patients.isin(layer.index) for layer in cohort.layers.values()], axis=0)
        for fold, (name, fit) in itertools.product(range(3), methods(2).items()):
            model = fit(cohort.subset(cohort.patients[folds != fold]))
            new = cohort.subset(cohort.patients[(folds == fold) & is_whole])
            agree[name] += [*model.predict(new).eq(model.predict(replace(new, layers={"mrna": new.layers["mrna"]})))]
        yield {"cohort": path, "patients": int(is_whole.sum())} | {name: np.mean(same) for name, same in agree.items()}


def speed():
    """CPU seconds on TCGA-LUAD's four layers, after imports. MOFA2's leave out the choice and centring of features."""
    cohort = read("transfer/lung/tcga")
    Subtyper(2, n_members=1).fit(read("cohorts/tcga_acc"))
    for method in ("autoencoder", "pca"):
        start = time.process_time()
        describe_programs(Subtyper(method=method).fit(cohort), cohort)
        yield {"method": method, "seconds": time.process_time() - start}
    if "MOFA2" in methods():
        yield {"method": "MOFA2, 10 factors", "seconds": float(Mofa(cohort).seconds)}


def findings():
    """What the default analysis finds in each cohort, and how stable it is."""
    for cohort in map(read, sorted((DATA / "cohorts").glob("tcga_*"))):
        found = analyse_subtypes(cohort, fits=0)
        yield {
            "cohort": cohort.name,
            "sizes": found.subtypes.value_counts().sort_index().tolist(),
            "stability": found.stability.agreements.mean(),
            "stable programs": int((found.stability.programs["stability"] >= 0.7).sum()),
            "p of a gap": found.stability.p_continuum,
            "p of OS": f"{found.tests['OS'].p_value:.2g}",
            "set aside": ", ".join(found.subtyper.set_aside_),
            "follows": found.associations.query("strong").set_index("factor")["effect"].round(2).to_dict(),
        }


def rounding():
    """The paper's preset on GBM: seed 0's lowest agreement with four others, as the last bit of the inputs changes."""
    cohort, rng = read("cohorts/tcga_gbm"), np.random.default_rng(0)
    others = [Subtyper(preset="paper", random_state=seed).fit_predict(cohort) for seed in range(1, 5)]
    for _ in range(20):
        layers = {name: x * (1 + 1e-7 * rng.normal(size=x.shape)).astype("f4") for name, x in cohort.layers.items()}
        labels = Subtyper(preset="paper").fit_predict(replace(cohort, layers=layers))
        yield {"lowest adjusted Rand": min(adjusted_rand_score(labels, other) for other in others)}


if __name__ == "__main__":
    main(programs, program_spread, purity, guided, mrna_alone, speed, findings, rounding)
