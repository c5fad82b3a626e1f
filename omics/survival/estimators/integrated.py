"""The default prognostic model: a Cox model that learns how far to trust each block of features."""

from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dposv
from scipy.stats import qmc

from omics.stats.inputs import Outcome
from omics.stats.likelihood import PartialLikelihood
from omics.survival.estimators.cox import ProportionalHazards, with_baseline

CLINICAL_PRIOR = (0.12, 1.0)
"""Range of the prior standard deviation of the log hazard ratio for one standard deviation of a covariate."""
BLOCK_PRIOR = (0.05, 1.2)
"""Range of the prior standard deviation of a whole block's share of the log hazard."""
_DRAWS = 64


class IntegratedCox(ProportionalHazards):
    """A Cox model on clinical terms and blocks of features, each with a ridge penalty of its own.

    The penalties are not tuned but averaged over. Each block's prior scale is log-uniform over a fixed range, and
    the estimates under a fixed set of draws from that prior are weighted by their marginal likelihood (Laplace's
    approximation, about one central fit). A block without signal is thus shrunk away, and no single noisy choice
    decides the model.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> X, y = cohort.clinical[["age", "true_subtype"]], cohort.outcome("OS")
    >>> IntegratedCox().fit(X, y).score(X, y) > 0.6
    True
    """

    def fit(self, X: ArrayLike, y: ArrayLike, blocks: ArrayLike | None = None) -> Self:
        """Learn from training patients.

        ``blocks`` numbers each column's block. Block 0, the default, holds standardised covariates. In each other
        block, the variances of the columns sum to about one.
        """
        self._fit(*self._checked(X, y), blocks)
        return self

    def _fit(self, X: np.ndarray, y: Outcome, blocks: ArrayLike | None = None) -> None:
        if not X.shape[1]:
            self.fit_ = with_baseline(np.zeros(0), np.zeros((0, 0)), X, y)
            return
        owner = np.zeros(X.shape[1], int) if blocks is None else np.asarray(blocks, int)
        likelihood = PartialLikelihood(X - X.mean(axis=0), *y)
        low, high = np.log([CLINICAL_PRIOR, *[BLOCK_PRIOR] * owner.max(initial=0)]).T

        penalty = np.exp(-2 * (0.4 * low + 0.6 * high))[owner]
        central, information = likelihood.maximise(penalty, tolerance=1e-3)
        pull, curvature = information @ central, information - np.diag(penalty)

        scales = np.exp(low + _draws(len(low)) * (high - low))[:, owner]
        estimates, evidence = np.empty(scales.shape), np.empty(_DRAWS)
        for draw, scale in enumerate(scales):
            precision = curvature.copy(order="F")
            precision.flat[:: len(scale) + 1] += scale**-2
            factor, estimates[draw], _ = dposv(precision, pull, lower=True, overwrite_a=True)
            evidence[draw] = estimates[draw] @ pull / 2 - np.log(factor.diagonal() * scale).sum()
        weights = np.exp(evidence - evidence.max())
        coef = weights @ estimates / weights.sum()
        self.fit_ = with_baseline(coef, np.linalg.inv(information), X, y)


@cache
def _draws(blocks: int) -> np.ndarray:
    return qmc.Sobol(blocks, scramble=False).random(_DRAWS) + 0.5 / _DRAWS
