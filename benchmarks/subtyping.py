"""How repeatable the subtypes of real cohorts are, beside the paper's network and MOFA2, and what they follow."""

import itertools
import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks import peers
from benchmarks.experiments import main
from benchmarks.timing import DATA
from omics import Cohort, read_cohort
from omics.io.tables.reader import read_table
from omics.preprocessing.layer import LayerNormalizer
from omics.subtyping import Subtyper
from omics.subtyping.kmeans import plain_split
from pipelines.subtyping import analyse_subtypes, reference_labels


def cohorts() -> Iterator[Cohort]:
    return map(read_cohort, sorted((DATA / "cohorts").glob("tcga_*")))


def seeds():
    """The lowest and the mean adjusted Rand index between the subtypes of five seeds."""
    settings = {"k chosen": {}, "k=2": {"n_subtypes": 2}, "k=3": {"n_subtypes": 3}, "k=4": {"n_subtypes": 4}}
    for cohort in cohorts():
        cells = {}
        for name, setting in (settings | {"paper": {"preset": "paper"}}).items():
            fits = [Subtyper(**setting, random_state=seed).fit_predict(cohort) for seed in range(5)]
            rand = [adjusted_rand_score(*pair) for pair in itertools.combinations(fits, 2)]
            cells[name] = f"{min(rand):.2f} ({np.mean(rand):.2f}), k = {fits[0].nunique()}"
        yield {"cohort": cohort.name, "patients": len(fits[0])} | cells


def mofa_subtypes(cohort: Cohort) -> dict[str, pd.Series]:
    """K-means on MOFA2's factors of the same normal scores: as they come, and weighted by their loadings."""
    layers = [
        pd.DataFrame(
            LayerNormalizer().fit(layer, cohort.scales[name]).transform(layer, cohort.scales[name]), layer.index
        )
        for name, layer in cohort.layers.items()
    ]
    patients = pd.Index(sorted(set().union(*(layer.index for layer in layers))))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", *(layer.reindex(patients).to_numpy() for layer in layers))
        peers.call("mofapy2", "save_mofa", f"{folder}/in.npz", f"{folder}/out.npz")
        factors, strengths = np.load(f"{folder}/out.npz").values()
    points = {"MOFA2": factors, "MOFA2, weighted": factors * strengths}
    return {name: pd.Series(plain_split(values, 2).labels, patients) for name, values in points.items()}


def subsamples():
    """The mean adjusted Rand index between two subtypes of a cohort and those of five 80% subsamples."""
    settings = {"consensus": {}, "PCA": {"method": "pca"}, "paper": {"preset": "paper"}}

    def subtypes(cohort: Cohort, seed: int) -> dict[str, pd.Series]:
        found = {name: Subtyper(2, **s, random_state=seed).fit_predict(cohort) for name, s in settings.items()}
        return found | (mofa_subtypes(cohort) if peers.version("mofapy2") else {})

    for cohort in cohorts():
        whole, rng = subtypes(cohort, 0), np.random.default_rng(0)
        patients = whole["consensus"].index
        rows = []
        for seed in range(1, 6):
            part = subtypes(cohort.subset(rng.permutation(patients)[: round(0.8 * len(patients))]), seed)
            rows.append({name: adjusted_rand_score(*part[name].align(whole[name], join="inner")) for name in part})
        yield {"cohort": cohort.name, **pd.DataFrame(rows).mean()}


def findings():
    """What the default analysis finds in each cohort."""
    for cohort in cohorts():
        found = analyse_subtypes(cohort, fits=0)
        yield {
            "cohort": cohort.name,
            "sizes": found.subtypes.value_counts().sort_index().tolist(),
            "stability": found.stability.agreements.mean(),
            "p of a gap": found.stability.p_continuum,
            "p of OS": f"{found.tests['OS'].p_value:.2g}",
            "follows": found.associations.query("strong").set_index("factor")["effect"].round(2).to_dict(),
        }


def published():
    """PAAD's agreement with its published labels, by default and with purity removed."""
    cohort = read_cohort(DATA / "cohorts/tcga_paad")
    references = reference_labels(read_table(DATA / "cohorts/paad_extras/tcga_2017_samples.tsv.gz"), cohort)
    for batch in (None, "purity"):
        found = analyse_subtypes(cohort, Subtyper(batch=batch), fits=0, references=references)
        yield from found.reference_agreement.assign(batch=batch).to_dict("records")


if __name__ == "__main__":
    main(seeds, subsamples, findings, published)
