"""Differential expression of raw counts with PyDESeq2."""

import logging
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydeseq2.dds import DeseqDataSet
from pydeseq2.default_inference import DefaultInference
from pydeseq2.ds import DeseqStats
from scipy.special import ndtr

from omics.expression.negative_binomial import fit_dispersions, fit_log_means

logger = logging.getLogger(__name__)

_MIN_MEAN = 0.5
_WARNINGS = threading.Lock()  # Folds run in threads, and Python's warning filters are shared by all.


def deseq2(counts: np.ndarray, group: np.ndarray, pairs: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    """Fit DESeq2's model once, and test pairs of groups.

    Parameters
    ----------
    counts
        Raw counts, samples by genes.
    group
        Each sample's group, numbered from 0.
    pairs
        A group and its reference, for each comparison.

    Returns
    -------
    list of numpy.ndarray
        For each pair, genes by three columns: log2 fold change, Wald statistic and p-value. The p-value is missing
        where one outlier, by Cook's distance, decides the result.
    """
    levels = np.eye(group.max() + 1)
    design = pd.DataFrame(levels[group]).rename(index=str, columns=str)
    inference = GroupInference()
    with _WARNINGS, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = DeseqDataSet(
            counts=pd.DataFrame(counts, index=design.index, columns=np.arange(counts.shape[1]).astype(str)),
            metadata=design[[]],
            design=design,
            size_factors_fit_type="ratio" if counts.all(axis=0).any() else "poscounts",
            inference=inference,
            quiet=True,
            low_memory=True,
        )
        model.deseq2()
        results = []
        for first, second in pairs:
            test = DeseqStats(
                model, levels[first] - levels[second], independent_filter=False, inference=inference, quiet=True
            )
            test.summary()
            results.append(test.results_df[["log2FoldChange", "stat", "pvalue"]].to_numpy())
    for message in {str(warning.message) for warning in caught if warning.category is UserWarning}:
        logger.debug("PyDESeq2: %s", message)
    return results


class GroupInference(DefaultInference):
    """PyDESeq2's gene-by-gene steps for all genes at once, where the design has one indicator column a group."""

    def lin_reg_mu(
        self, counts: np.ndarray, size_factors: np.ndarray, design_matrix: np.ndarray, min_mu: float
    ) -> np.ndarray:
        """Return each count's expectation from its group's mean normalised count."""
        means = (design_matrix / design_matrix.sum(axis=0) / size_factors[:, None]).T @ counts
        return np.maximum(design_matrix * size_factors[:, None] @ means, min_mu)

    def alpha_mle(
        self,
        counts: np.ndarray,
        design_matrix: np.ndarray,
        mu: np.ndarray,
        alpha_hat: np.ndarray,
        min_disp: float,
        max_disp: float,
        prior_disp_var: float | None = None,
        **_: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the dispersions, under a prior around ``alpha_hat`` if it has a variance, and that all converged."""
        bounds, precision = (np.log(min_disp), np.log(max_disp)), 1 / prior_disp_var if prior_disp_var else 0.0
        group, starts = design_matrix.argmax(axis=1), np.log(alpha_hat)
        fitted = fit_dispersions(_by_gene(counts), _by_gene(mu), group, starts, bounds, precision)
        return np.exp(fitted), np.ones(len(fitted), dtype=bool)

    def irls(
        self,
        counts: np.ndarray,
        size_factors: np.ndarray,
        design_matrix: np.ndarray,
        disp: np.ndarray,
        min_mu: float,
        **_: Any,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the groups' log means, each count's expectation and leverage, and that all converged."""
        group = design_matrix.argmax(axis=1)
        log_means = fit_log_means(_by_gene(counts), np.array(size_factors), group, np.array(disp), min_mu)
        means = size_factors[:, None] * np.exp(log_means).T[group]
        weights = _weights(means, disp)
        return log_means, means, weights / (design_matrix.T @ weights)[group], np.ones(len(disp), dtype=bool)

    def wald_test(
        self,
        design_matrix: np.ndarray,
        disp: np.ndarray,
        lfc: np.ndarray,
        mu: np.ndarray,
        contrast: np.ndarray,
        **_: Any,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the two-sided p-value, the statistic and the standard error of a contrast of log means."""
        error = np.sqrt(contrast**2 @ (1 / (design_matrix.T @ _weights(mu, disp))))
        statistic = lfc @ contrast / error
        return 2 * ndtr(-np.abs(statistic)), statistic, error


def _by_gene(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values.T, dtype=float)


def _weights(means: np.ndarray, dispersions: np.ndarray) -> np.ndarray:
    return 1 / (1 / np.maximum(means, _MIN_MEAN) + dispersions)
