"""Deep deletions and amplifications of driver genes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from omics.clonality.drivers.known import AMPLIFIED, DELETED
from omics.clonality.prevalence.copy_states import NOISE, copies_of_ratio, possible_builds
from omics.core.cohort import Cohort

DELETION, AMPLIFICATION = "deep deletion", "amplification"
DOUBLED_PLOIDY = 2.7
_USUAL_PURITY = 0.7  # With it, the two events begin near the customary log ratios of -1 and 1.


def copy_number_events(cohort: Cohort, genes: Iterable[str] | None = None) -> pd.DataFrame:
    """Find the deep deletions of 20 tumour suppressors and the amplifications of 20 oncogenes.

    A deletion leaves no copy of some part of the gene. An amplification gives all of it five, or nine if the ploidy is
    over 2.7. Each patient is judged alone.

    Parameters
    ----------
    cohort
        Its segments are used if their genome build is known, and otherwise a layer ``cnv`` of GISTIC's calls, -2 to 2.
    genes
        Look only at those of the 40 that are among these.

    Returns
    -------
    pandas.DataFrame
        ``patient``, ``gene`` and ``event``.

    Examples
    --------
    >>> from omics.io.assemble import assemble_cohort
    >>> from omics.io.formats.segments import tidy_segments
    >>> lost = {"sample": "P1", "chrom": 9, "start": 21e6, "end": 23e6, "total_cn": 0, "build": "hg38"}
    >>> copy_number_events(assemble_cohort(segments=tidy_segments(pd.DataFrame([lost])))).to_numpy().tolist()
    [['P1', 'CDKN2A', 'deep deletion']]
    """
    loci = DELETED | AMPLIFIED
    loci = loci if genes is None else {gene: loci[gene] for gene in genes if gene in loci}
    found = _from_segments(cohort, cohort.segments, loci) if loci and cohort.segments is not None else {}
    if loci and not found and "cnv" in cohort.layers:
        layer = cohort.layers["cnv"]
        if (layer.to_numpy() < 0).any() and np.isin(np.nan_to_num(layer.iloc[:, :200]), range(-2, 3)).all():
            found = {gene: layer.index[layer[gene] == (-2 if gene in DELETED else 2)] for gene in loci if gene in layer}
    rows = [
        (patient, gene, DELETION if gene in DELETED else AMPLIFICATION) for gene in found for patient in found[gene]
    ]
    return pd.DataFrame(rows, columns=["patient", "gene", "event"])


def stated_purity(cohort: Cohort) -> pd.DataFrame:
    """Return each patient's ``purity``, ``ploidy`` and ``genome_doubled``, as far as the cohort states them."""
    stated = pd.DataFrame() if cohort.purity is None else cohort.purity.set_index("patient")
    return stated.reindex(index=cohort.patients, columns=["purity", "ploidy", "genome_doubled"]).astype(float)


def _from_segments(
    cohort: Cohort, segments: pd.DataFrame, loci: dict[str, tuple[str, int, int, int]]
) -> dict[str, np.ndarray]:
    builds = possible_builds(segments)
    if len(builds) > 1 and cohort.mutations is not None:
        builds &= possible_builds(cohort.mutations)
    if builds not in ({"GRCh37"}, {"GRCh38"}):
        return {}
    stated = stated_purity(cohort)
    purity, ploidy = stated["purity"].fillna(_USUAL_PURITY).to_numpy(), stated["ploidy"].fillna(2).to_numpy()
    genes, (chroms, old, new, length) = np.array([*loci]), map(np.array, zip(*loci.values(), strict=True))
    first, (chrom, names) = 1000 * (old if builds == {"GRCh37"} else new), pd.factorize(segments["chrom"])
    start, end = segments["start"].to_numpy(), segments["end"].to_numpy()
    spans = zip(names.get_indexer(chroms), first, first + 1000 * length, strict=True)
    gene, rows = np.nonzero([(chrom == own) & (start <= last) & (end >= begin) for own, begin, last in spans])
    hit = segments.iloc[rows]
    patient = cohort.patients.get_indexer(hit["patient"])
    ratio, total = hit[["log2_ratio", "total_cn"]].to_numpy(float).T
    inferred = np.where(abs(ratio) > NOISE, copies_of_ratio(ratio, purity[patient], ploidy[patient]), 2)
    fewest = np.full((len(genes), len(cohort)), np.nan)
    np.fmin.at(fewest, (gene, patient), np.where(np.isnan(total), inferred, total))
    events = np.where(
        np.isin(genes, [*DELETED])[:, None], fewest <= 0, fewest >= np.where(ploidy > DOUBLED_PLOIDY, 9, 5)
    )
    return dict(zip(loci, map(cohort.patients.to_numpy().compress, events), strict=True))
