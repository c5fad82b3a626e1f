"""Tests whether a gene is mutated more often, more often by truncation or more often at one place than by chance."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc, betainc, chdtrc, gammainc

from omics.io.formats.consequences import TRUNCATING

_SHORTEST_GENE = 300
# The shape of the gamma distribution of genes' mutation rates: about their length, and where that is unknown.
_SHAPE, _SHAPE_WITHOUT_LENGTH = 4.0, 1.0
_OUTLYING = 1e-3  # Genes with a smaller p-value are left out of the background. On a panel they hold most calls.
_UNEVEN = 4.0  # How much more often two passengers share a codon than if all codons mutated alike.


def compare_with_background(calls: pd.DataFrame, hits: pd.DataFrame, coverage: np.ndarray) -> pd.DataFrame:
    """Return each gene's ``expected_patients``, its ``p_value``, and whether its length ``is_known``.

    Parameters
    ----------
    calls
        All calls, with ``gene`` as a number, and ``silent`` for the synonymous ones that count.
    hits
        The non-silent call that stands for each gene in each patient.
    coverage
        The share of the patients who were sequenced for each gene.
    """
    genes = len(coverage)
    length = _coding_lengths(calls, genes)
    known = np.isfinite(length)
    length = np.where(known, length, np.median(length[known]) if known.any() else 1)
    size, prior = length * coverage, np.where(known, _SHAPE, _SHAPE_WITHOUT_LENGTH)
    observed = np.bincount(hits["gene"], minlength=genes)
    silent = np.bincount(calls["gene"][calls["silent"]], minlength=genes)
    truncated = np.bincount(hits["gene"][hits["consequence"].isin(TRUNCATING)], minlength=genes)
    size = size * (prior + silent) / (prior + silent.sum() * size / size.sum())
    tested, shape = observed > 1, prior + silent
    clustered = np.where(known, _clustering(hits, length), 1)[tested]
    p_values = np.ones(genes)
    for _ in range(3):
        usual = p_values >= min(_OUTLYING, np.median(p_values[observed > 0]))
        expected = np.maximum(size * observed[usual].sum() / size[usual].sum(), 1e-9)
        by_silent_calls = (silent - 1) * observed[usual].sum() / (silent.sum() or 1)
        expected = np.where(known, expected, np.maximum(expected, by_silent_calls))  # Their only guide to length.
        often = betainc(observed[tested], shape[tested], (expected / (expected + shape))[tested])
        share = (truncated[usual].sum() + 1) / (observed[usual].sum() + 8)
        broken = bdtrc(truncated[tested] - 1, observed[tested], share)
        together = chdtrc(6, -2 * np.log(np.maximum(often * broken * clustered, 1e-300)))  # Fisher's method
        p_values[tested] = np.minimum(2 * np.minimum(often, together), 1)
    return pd.DataFrame({"expected_patients": expected, "p_value": p_values, "is_known": known})


def _clustering(hits: pd.DataFrame, length: np.ndarray) -> np.ndarray:
    """Return the chance that so many of each gene's calls repeat a codon. Truncations repeat by slippage."""
    placed = hits[~hits["consequence"].isin(TRUNCATING) & hits["coding_position"].notna()]
    gene = placed["gene"].to_numpy()
    repeated = pd.Index(gene * 10**9 + (placed["coding_position"].to_numpy(int) + 2) // 3).duplicated()
    calls, repeats = (np.bincount(genes, minlength=len(length)) for genes in (gene, gene[repeated]))
    codons = length / 3 / _UNEVEN
    expected = calls - codons * (1 - (1 - 1 / np.maximum(codons, 1)) ** calls)
    return np.where(repeats > 0, gammainc(np.maximum(repeats, 1), np.maximum(expected, 0)), 1)


def _coding_lengths(calls: pd.DataFrame, genes: int) -> np.ndarray:
    """Take each gene's length from the table, or estimate it from the farthest of its mutations, silent ones too."""
    stated, farthest = np.full((2, genes), np.nan)
    gene, position = calls["gene"].to_numpy(), calls["coding_position"].to_numpy(float)
    np.fmax.at(stated, gene, calls["coding_length"].to_numpy(float))
    np.fmax.at(farthest, gene, position)
    estimated = farthest * (1 + 1 / np.maximum(np.bincount(gene[np.isfinite(position)], minlength=genes), 1))
    return np.maximum(np.where(np.isnan(stated), estimated, stated), _SHORTEST_GENE)
