"""The default prognostic model: a Cox model that learns how far to trust each block of features."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.stats import qmc

from omics.stats.cox import CoxFit, PartialLikelihood
from omics.stats.nonparametric import check_outcome

CLINICAL_PRIOR = (0.12, 1.0)
"""Range of the prior standard deviation of the log hazard ratio for one standard deviation of a covariate."""
BLOCK_PRIOR = (0.05, 1.2)
"""Range of the prior standard deviation of a whole block's share of the log hazard."""
_DRAWS = 64


def fit_integrated_cox(
    clinical: np.ndarray, blocks: Sequence[np.ndarray], time: np.ndarray, event: np.ndarray
) -> CoxFit:
    """Fit a Cox model on clinical terms and blocks of features, each with a ridge penalty of its own.

    The penalties are not tuned but averaged over. Each block's prior scale is log-uniform over a fixed range, and
    the estimates under a fixed set of draws from that prior are weighted by their marginal likelihood (Laplace's
    approximation, about one central fit). A block without signal is thus shrunk away, and no single noisy choice
    decides the model.

    Parameters
    ----------
    clinical
        Standardised covariates.
    blocks
        Matrices whose column variances each sum to about one.

    Returns
    -------
    CoxFit
        Its terms are the clinical columns followed by those of each block.
    """
    time, event = check_outcome(time, event)
    parts = [clinical, *blocks]
    X = np.hstack(parts, dtype=float)
    centre = X.mean(axis=0)
    likelihood = PartialLikelihood(X - centre, time, event)
    owner = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    low, high = np.log([CLINICAL_PRIOR, *[BLOCK_PRIOR] * len(blocks)]).T

    penalty = np.exp(-2 * (0.4 * low + 0.6 * high))[owner]
    central, information = likelihood.maximise(penalty, tolerance=1e-3)
    pull, curvature = information @ central, information - np.diag(penalty)

    draws = qmc.Sobol(len(parts), scramble=False).random(_DRAWS) + 0.5 / _DRAWS
    estimates, evidence = np.empty((_DRAWS, len(owner))), np.empty(_DRAWS)
    for draw, scale in enumerate(np.exp(low + draws * (high - low))[:, owner]):
        factor = cho_factor(curvature * np.outer(scale, scale) + np.eye(len(scale)), check_finite=False)
        estimates[draw] = scale * cho_solve(factor, scale * pull, check_finite=False)
        evidence[draw] = estimates[draw] @ pull / 2 - np.log(np.diag(factor[0])).sum()
    weights = np.exp(evidence - evidence.max())
    coef = weights @ estimates / weights.sum()
    return CoxFit(coef, np.linalg.inv(information), likelihood.value(coef), centre, *likelihood.baseline(coef))
