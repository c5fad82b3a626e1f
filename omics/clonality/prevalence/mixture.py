"""Groups mutations into clones: a variational mixture that grows one clone at a time, with no random restarts."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omics.clonality.prevalence.genotypes import GRID

_MOST_CLONES = 40
_MOST_SEARCHED = 3000  # Mutations. More than these are assigned to the clones that an even sample of them shows.
_MOST_CANDIDATES = 128
_TRIES = 2
_MOST_STEPS = 200
_TOLERANCE = 0.02
_UNSEEN = 0.2  # The prior chance that a mutation is in a clone too small, or too like another, to have been found.
_BLOCK = 2000

# A clone is often in every tumour cell of a sample, or in none.
_PRIOR = np.full(len(GRID), 0.7 / len(GRID))
_PRIOR[[0, -1]] += 0.1, 0.2
_LOG_PRIOR = np.log(_PRIOR)


@dataclass(frozen=True)
class Clones:
    """A fitted mixture.

    Attributes
    ----------
    membership
        The probability that each mutation belongs to each clone, shape (mutations, clones).
    posterior
        The distribution of each clone's prevalence in each sample, shape (clones, samples, grid).
    bound
        A lower bound on the log evidence.
    """

    membership: np.ndarray
    posterior: np.ndarray
    bound: float

    @property
    def prevalence(self) -> np.ndarray:
        """The mean prevalence of each clone in each sample."""
        return self.posterior @ GRID

    @property
    def labels(self) -> np.ndarray:
        """The most likely clone of each mutation."""
        return self.membership.argmax(axis=1)


class Estimates(NamedTuple):
    """Summaries of each mutation's prevalence in each sample."""

    median: np.ndarray
    mean: np.ndarray
    std: np.ndarray


def fit_clones(log_likelihood: np.ndarray) -> Clones:
    """Find clones from log likelihoods of shape (mutations, samples, grid). The most prevalent comes first.

    A clone is added where the mutations are explained worst, and stays if it raises the evidence.
    """
    searched = np.ascontiguousarray(log_likelihood[:: math.ceil(len(log_likelihood) / _MOST_SEARCHED)])
    candidates = _candidates(searched)
    clones = _refine(searched, np.ones((len(searched), 1)), steps=1)
    while len(clones.posterior) < _MOST_CLONES and (larger := _grow(searched, clones, candidates)) is not None:
        clones = larger
    if len(searched) < len(log_likelihood):
        clones = _refine(log_likelihood, _normalise(_scores(log_likelihood, clones))[0], steps=5)
    used = np.unique(clones.labels)
    order = used[np.argsort(-clones.prevalence[used].mean(axis=1), kind="stable")]
    membership = clones.membership[:, order]
    return Clones(membership / membership.sum(axis=1, keepdims=True), clones.posterior[order], clones.bound)


def mutation_estimates(log_likelihood: np.ndarray, clones: Clones) -> Estimates:
    """Summarise each mutation's posterior, over the clones that were found and one of its own that was not."""
    parts = []
    for start in range(0, len(log_likelihood), _BLOCK):
        block = log_likelihood[start : start + _BLOCK]
        own, evidence = _normalise(block - math.log(len(GRID)))
        membership, explained = _normalise(_scores(block, clones) - math.log(len(log_likelihood)))
        odds = np.exp(np.minimum(evidence.sum(axis=1) - explained, 50))[:, None, None] * _UNSEEN / (1 - _UNSEEN)
        posterior = (np.tensordot(membership, clones.posterior, 1) + odds * own) / (1 + odds)
        mean = posterior @ GRID
        median = GRID[(posterior.cumsum(axis=2) < 0.5).sum(axis=2)]
        parts.append((median, mean, np.sqrt(np.maximum(posterior @ GRID**2 - mean**2, 0))))
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))


def _candidates(log_likelihood: np.ndarray) -> np.ndarray:
    """Score every mutation at the prevalences that single mutations favour, shape (mutations, candidates)."""
    best = np.unique(log_likelihood.argmax(axis=2) // 2 * 2, axis=0)
    best = best[:: math.ceil(len(best) / _MOST_CANDIDATES)]
    return log_likelihood[:, np.arange(best.shape[1]), best].sum(axis=2)


def _grow(log_likelihood: np.ndarray, clones: Clones, candidates: np.ndarray) -> Clones | None:
    """Return a better mixture with one more clone, or None."""
    count = len(log_likelihood)
    explained = _normalise(_scores(log_likelihood, clones))[1] - math.log(count)
    odds = np.exp(np.clip(candidates - explained[:, None], -50, 50))
    share = min(0.2, 20 / count + 0.05)
    gains = np.log1p(share * odds).sum(axis=0)
    for _ in range(_TRIES):
        best = gains.argmax()
        taken = (share * odds[:, best] / (1 + share * odds[:, best]))[:, None]
        larger = _refine(log_likelihood, np.hstack([clones.membership * (1 - taken), taken]))
        if larger.bound > clones.bound + _TOLERANCE and larger.membership.sum(axis=0).min() > 0.5:
            return larger
        gains = np.log1p(share * odds).T @ (odds[:, best] < 1)  # Next, the mutations that this one did not suit.
    return None


def _refine(log_likelihood: np.ndarray, membership: np.ndarray, steps: int = _MOST_STEPS) -> Clones:
    """Update prevalences and memberships in turn, until the bound stops rising."""
    count, samples, _ = log_likelihood.shape
    flat, size = log_likelihood.reshape(count, -1), membership.shape[1]
    # The uniform Dirichlet prior on the clones' shares, and the orders in which the clones could be listed.
    constant = math.lgamma(size) - math.lgamma(count + size) + math.lgamma(size + 1)
    previous = -math.inf
    for _ in range(steps):
        posterior, evidence = _normalise((membership.T @ flat).reshape(size, samples, -1) + _LOG_PRIOR)
        entropy = -np.vdot(membership, np.log(membership + 1e-300))
        bound = constant + evidence.sum() + entropy + sum(map(math.lgamma, membership.sum(axis=0) + 1))
        clones = Clones(membership, posterior, float(bound))
        if bound - previous < _TOLERANCE:
            break
        previous, membership = bound, _normalise(_scores(log_likelihood, clones))[0]
    return clones


def _scores(log_likelihood: np.ndarray, clones: Clones) -> np.ndarray:
    """Return the log of each mutation's unnormalised membership of each clone."""
    fit = clones.posterior.reshape(len(clones.posterior), -1) @ log_likelihood.reshape(len(log_likelihood), -1).T
    return fit.T + np.log(clones.membership.sum(axis=0) + 0.5)  # n + 0.5 stands for exp(digamma(n + 1)).


def _normalise(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn log scores into probabilities along the last axis, and return the log of their sums too."""
    top = scores.max(axis=-1, keepdims=True)
    weights = np.exp(np.maximum(scores - top, -100))
    sums = weights.sum(axis=-1, keepdims=True)
    return weights / sums, (top + np.log(sums))[..., 0]
