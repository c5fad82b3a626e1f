"""Differential expression of raw counts with Bioconductor's DESeq2."""

from collections.abc import Sequence

import numpy as np

from wrappers.r.session import RSession, shared_session

_DESEQ2 = """function(counts, group, pairs) {
  model <- DESeq2::DESeqDataSetFromMatrix(t(counts), data.frame(group = factor(group)), ~group)
  model <- DESeq2::DESeq(model, sfType = if (any(colSums(counts == 0) == 0)) "ratio" else "poscounts", quiet = TRUE)
  lapply(pairs, function(pair) {
    test <- DESeq2::results(model, c("group", pair), independentFiltering = FALSE)
    cbind(test$log2FoldChange, test$stat, test$pvalue)
  })
}"""


def deseq2(
    counts: np.ndarray, group: np.ndarray, pairs: Sequence[tuple[int, int]], *, session: RSession | None = None
) -> list[np.ndarray]:
    """Test counts with R's DESeq2: a ``count_test`` for `omics.expression.differential_expression`.

    Parameters
    ----------
    counts, group, pairs
        Samples by genes, each sample's group from 0, and a group and its reference for each comparison.
    session
        An R that has DESeq2. By default, the shared one.

    Returns
    -------
    list of numpy.ndarray
        For each pair, genes by log2 fold change, Wald statistic and p-value.

    Examples
    --------
    >>> from wrappers.r import RSession
    >>> counts = np.random.default_rng(0).negative_binomial(5, 0.05, (6, 50))
    >>> with RSession("/usr/lib/R", python="/usr/bin/python3") as r:  # Debian's.
    ...     deseq2(counts, np.arange(6) % 2, [(1, 0)], session=r)[0].shape
    (50, 3)
    """
    return (session or shared_session()).call(_DESEQ2, counts, group, list(pairs))
