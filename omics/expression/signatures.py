"""Gene sets in single samples: a score for each set, and published subtypes by the nearest template."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import false_discovery_control, rankdata

from omics.core.cohort import Cohort, Scale
from omics.errors import InputError
from omics.expression.enrichment import GeneSets, measured_members
from omics.preprocessing.depth import comparable_values

MIN_GENES = 3
"""The fewest measured genes that a set needs for a score."""

_RANDOM_TEMPLATES = 999
_FEWEST_FOR_TEMPLATES = 10
_BLOCK = 256
_BACKGROUND_GENES = 1000
# The first two are among the genes of ESTIMATE (Yoshihara et al., Nature Communications 2013).
_TISSUE_GENES = {
    "stroma": "DCN LUM COL1A2 COL3A1 COL6A3 COL14A1 COL15A1 CDH5 FAP SFRP4 THBS2 OLFML1 ISLR",
    "immune cells": "PTPRC CD2 CD3D CD48 CD52 CD53 LCP2 LAPTM5 IL10RA CORO1A GZMK CCL5 ITGB2",
    "proliferation": "MKI67 TOP2A CCNB1 CDC20 BIRC5 UBE2C RRM2 CENPF TPX2 NUSAP1",
    "the Y chromosome": "RPS4Y1 DDX3Y KDM5D EIF1AY USP9Y UTY",
}


def gene_set_scores(layer: pd.DataFrame, gene_sets: GeneSets) -> pd.DataFrame:
    """Score each set in each sample by its genes' mean rank within that sample, so no other sample matters.

    Parameters
    ----------
    layer
        Samples by genes, on any scale.
    gene_sets
        The genes of each set. A set with fewer than 3 measured genes is left out.

    Returns
    -------
    pandas.DataFrame
        Samples by sets, from -0.5 (the lowest genes of the sample) to 0.5. A missing value counts as 0.

    Examples
    --------
    >>> layer = pd.DataFrame([[9, 8, 7, 1, 2, 3]], columns=[*"ABCDEF"])
    >>> float(gene_set_scores(layer, {"first": ["A", "B", "C"]}).iloc[0, 0].round(2))
    0.25
    """
    members = measured_members(gene_sets, layer.columns)
    members = members[members.groupby("gene_set")["gene"].transform("size") >= MIN_GENES]
    which, names = pd.factorize(members["gene_set"])
    means = csr_array((1 / np.bincount(which)[which], (members["position"], which)), (layer.shape[1], len(names)))
    blocks = []
    for block in np.array_split(layer.to_numpy(), len(layer) // _BLOCK + 1):
        ranks = (rankdata(block, axis=1, nan_policy="omit") - 0.5) / np.isfinite(block).sum(1, keepdims=True).clip(1)
        blocks.append(np.nan_to_num(ranks - 0.5) @ means)
    return pd.DataFrame(np.vstack(blocks), layer.index, names)


def tissue_scores(cohort: Cohort) -> pd.DataFrame:
    """Score stroma, immune cells, proliferation and the Y chromosome by marker genes, as far as these are measured."""
    sets = {name: genes.split() for name, genes in _TISSUE_GENES.items()}
    if (layer := cohort.layers.get("mrna")) is not None:
        with suppress(InputError):  # No marker is measured.
            background = np.arange(0, layer.shape[1], layer.shape[1] // _BACKGROUND_GENES + 1)
            genes = np.union1d(background, measured_members(sets, layer.columns)["position"])
            return gene_set_scores(layer.iloc[:, genes], sets)
    return pd.DataFrame()


def nearest_templates(
    layer: pd.DataFrame, scale: Scale, gene_sets: GeneSets, templates: Sequence[str], *, seed: int = 0
) -> pd.DataFrame:
    """Assign each sample to the published subtype whose marker genes it resembles most (Hoshida 2010).

    Genes are standardised within the cohort, so the cohort should hold a mix of the subtypes.

    Parameters
    ----------
    layer, scale
        Samples by genes, and the scale of the values.
    gene_sets, templates
        Gene sets, and the names of the two or more that mark the subtypes.
    seed
        Of the random genes against which each sample is tested.

    Returns
    -------
    pandas.DataFrame
        By sample: ``template``, its ``correlation`` with the sample over all templates' genes, ``p_value`` and
        ``adjusted_p``.

    Examples
    --------
    >>> layer = pd.DataFrame([[9, 8, 9, 1, 2, 1], [1, 2, 1, 8, 9, 8]] * 5, columns=[*"ABCDEF"], dtype=float)
    >>> nearest_templates(layer, "log", {"x": [*"ABC"], "y": [*"DEF"]}, ["x", "y"])["template"][:2].tolist()
    ['x', 'y']
    """
    members = template_members(gene_sets, templates, layer)
    marks = pd.crosstab(members["position"], members["gene_set"])
    shapes = ((marks - marks.mean()) / marks.std(ddof=0)).fillna(0).to_numpy()
    values = pd.DataFrame(comparable_values(layer.to_numpy(np.float32), scale))
    standard = np.ascontiguousarray(((values - values.mean()) / values.std()).fillna(0).to_numpy().T)

    def correlations(genes: np.ndarray) -> np.ndarray:
        return shapes.T @ standard[genes] / (len(genes) * standard[genes].std(0).clip(1e-12))

    observed, rng = correlations(marks.index.to_numpy()), np.random.default_rng(seed)
    varying = np.union1d(np.flatnonzero(standard.any(1)), marks.index)
    chance = [correlations(rng.choice(varying, len(marks), replace=False)).max(0) for _ in range(_RANDOM_TEMPLATES)]
    p_values = (1 + (chance >= observed.max(0)).sum(0)) / (1 + _RANDOM_TEMPLATES)
    found = {"template": marks.columns[observed.argmax(0)], "correlation": observed.max(0), "p_value": p_values}
    return pd.DataFrame(found, layer.index).assign(adjusted_p=false_discovery_control(p_values))


def template_members(gene_sets: GeneSets, templates: Sequence[str], layer: pd.DataFrame) -> pd.DataFrame:
    """Return the `measured_members` of the templates, or say why they cannot be used."""
    if len(set(templates)) < 2 or set(templates) - set(gene_sets):
        raise InputError(
            f"`templates` must name two or more of the gene sets ({', '.join([*gene_sets][:12])}), not "
            f"'{', '.join(templates)}'."
        )
    if len(layer) < _FEWEST_FOR_TEMPLATES:
        raise InputError(f"Templates need {_FEWEST_FOR_TEMPLATES} patients to standardise genes in, not {len(layer)}.")
    members = measured_members({name: gene_sets[name] for name in templates}, layer.columns)
    sizes = members["gene_set"].value_counts().reindex([*set(templates)], fill_value=0)
    if sizes.min() < MIN_GENES:
        raise InputError(f"The template '{sizes.idxmin()}' has {sizes.min()} measured genes, and needs {MIN_GENES}.")
    return members
