"""What the model has learnt: its weights with their stability, and its signature beside random ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from omics.core.outputs import write_table
from omics.expression.enrichment import GeneSets, over_representation
from omics.survival.evaluation import Evaluation, Learnt
from omics.survival.model import PrognosisModel
from omics.survival.models import SIGNATURE
from pipelines.report.document import Report

_SHOWN = 15
_ENRICHED_GENES = 200


def add_learnt(
    report: Report, model: PrognosisModel, by_cohort: Mapping[str, Evaluation], gene_sets: GeneSets | None
) -> None:
    """Write the first endpoint's weights, signature and enrichment, and add them to the report."""
    folds = [test.learnt for one in by_cohort.values() for test in one.tests if test.learnt]
    weights, signature = _with_stability(model.feature_weights(), folds), model.signature()
    write_table(weights.round(8), report.folder / "feature_weights.tsv")
    section = report.section(f"What the model has learnt: {model.endpoint()}")
    section.text(
        "A weight is the log hazard ratio for one training standard deviation, with all else held fixed. Correlated "
        "features share an effect, so each one's is small, and none shows a cause. Stability is the share of the "
        f"{len(folds)} refits without a fold or cohort that give the same sign. The refits share most of their "
        "patients, so it runs high even for noise."
    )
    parts = (
        pd.Series(model.endpoints_[model.endpoint()].spreads).rename_axis("layer").reset_index(name="sd_of_log_hazard")
    )
    write_table(parts.round(6), report.folder / "layer_weights.tsv")
    section.table(parts, "How far each part moves the risk of the training patients")
    leading = (
        weights.loc[weights["weight"].abs().sort_values(ascending=False).index]
        .groupby("layer", sort=False)
        .head(_SHOWN)
    )
    section.table(
        leading.sort_values("layer", kind="stable"), "The largest weights; feature_weights.tsv has all", folded=True
    )
    if gene_sets is not None and len(genes := weights[weights["layer"] == "mrna"].set_index("feature")["weight"]):
        count = min(_ENRICHED_GENES, len(genes) // 10)
        ends = {"worse": genes.nlargest(count), "better": genes.nsmallest(count)}
        found = pd.concat(
            {end: over_representation(own.index, genes.index, gene_sets) for end, own in ends.items()},
            names=["prognosis"],
        ).reset_index(0)
        write_table(found, report.folder / "weight_enrichment.tsv")
        caption = f"Gene sets among the {count} genes at each end. Correlated genes make these p-values too small"
        section.table(found.drop(columns="genes").groupby("prognosis").head(8), caption)
    signature = signature.merge(weights[["layer", "feature", "signature_stability"]], how="left")
    write_table(signature.round(6), report.folder / "signature.tsv")
    if len(signature) and all(SIGNATURE in one.models for one in by_cohort.values()):
        section.table(signature, "The signature: the sum of weight × (rank / (n + 1) − centre)", folded=True)
        if len(signature) < (weights["layer"] == signature["layer"].iloc[0]).sum():  # Else random ones are the same.
            _answer_signature(report, by_cohort, signature)


def _with_stability(weights: pd.DataFrame, folds: Sequence[Learnt]) -> pd.DataFrame:
    weights = weights.assign(stability=np.nan, signature_stability=0.0)
    for part, own in weights.groupby("layer"):
        names = pd.Index(own["feature"])
        refits = [fold.weights[part].reindex(names) for fold in folds if part in fold.weights]
        signs = pd.DataFrame(np.transpose(refits) if refits else None).replace(0, np.nan).apply(np.sign)
        agreeing = signs.mul(np.sign(own["weight"].to_numpy()), axis=0).clip(0).mean(axis=1) if refits else np.nan
        weights.loc[own.index, "stability"] = np.asarray(agreeing)
        chosen = [
            names.isin(fold.signature.features) for fold in folds if fold.signature and fold.signature.layer == part
        ]
        weights.loc[own.index, "signature_stability"] = np.sum(chosen, axis=0) / len(folds)
    return weights


def _answer_signature(report: Report, by_cohort: Mapping[str, Evaluation], signature: pd.DataFrame) -> None:
    """Set the signature beside random ones. With several cohorts, each one's C-index is the mean of theirs."""
    own = np.mean([one.replicates(SIGNATURE)["c_index"][0] for one in by_cohort.values()])
    random = np.mean([one.random_signatures() for one in by_cohort.values()], axis=0)
    table = pd.DataFrame(
        {"signature": ["chosen", *(f"random {n + 1}" for n in range(len(random)))], "c_index": [own, *random]}
    )
    write_table(table.round(6), report.folder / "random_signatures.tsv")
    as_good = int((random >= own).sum())
    report.answer(
        "Does the signature beat random ones?",
        f"{'Yes' if as_good + 1 <= 0.05 * (len(random) + 1) else 'Not demonstrably'}. Chosen anew in every fit, its "
        f"{len(signature)} {signature['layer'].iloc[0]} features reach a held-out C-index of {own:.3f}"
        f"{', as the mean of the cohorts' if len(by_cohort) > 1 else ''}. Of {len(random)} random ones of that size, "
        f"weighted in the same way, {as_good} did as well; their median is {np.median(random):.3f}.",
    )
