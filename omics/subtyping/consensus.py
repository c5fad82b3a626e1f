"""The consensus: K-means fits on each member's code and on halves of the patients vote on every patient."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from omics.subtyping.autoencoder import Encoders
from omics.subtyping.components import WIDTH, Inputs
from omics.subtyping.kmeans import Split, costs, group_means, nearest, refine


@dataclass(frozen=True)
class Consensus:
    """Assigns patients to groups, numbered from 0.

    Attributes
    ----------
    voters
        Centres of shape (members, resamples, groups, dimensions).
    axes
        Latent features by dimensions: the space in which the centres lie.
    draws
        Standard normal draws, one for each member, that stand in for what a patient's missing layers would add.
    centres
        The nearest of these decides on the members' mean code, and the votes give the confidence. Most models of
        format 1 have none, and there the majority decides.
    """

    voters: np.ndarray
    axes: np.ndarray
    draws: np.ndarray
    centres: np.ndarray | None = None

    @classmethod
    def fit(cls, codes: np.ndarray, axes: np.ndarray, start: Split, rng: np.random.Generator) -> "Consensus":
        """Fit the voters, and number their groups as in ``start``.

        Each voter sees half of the patients, which varies its centres as much as a new cohort would. It keeps the
        better of two K-means runs, one from ``start`` and one from random patients.
        """
        k, labels = len(start.centres), start.labels[start.core]
        # Small cohorts get more voters, since there one patient on the fence counts for more.
        pairs = int(max(min(60_000 // len(labels), 50) // len(codes), 2))
        voters = [_fit_voters((code[start.core] @ axes).astype(np.float32), labels, k, pairs, rng) for code in codes]
        draws = rng.standard_normal((len(codes) // 2, WIDTH))
        return cls(np.stack(voters), axes, np.vstack([draws, -draws, np.zeros((len(codes) % 2, WIDTH))]), start.centres)

    def renumbered(self, order: np.ndarray) -> "Consensus":
        """Return the consensus whose group ``i`` is this one's group ``order[i]``."""
        return replace(
            self, voters=self.voters[:, :, order], centres=None if self.centres is None else self.centres[order]
        )

    def assign(self, encoders: Encoders, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Return each patient's group, and the share of voters who agree."""
        codes = encoders(inputs.values)
        shares = self._shares(codes)
        labels = shares.argmax(0) if self.centres is None else nearest(codes.mean(0) @ self.axes, self.centres)
        for rows, expected, root in inputs.unknown:
            guesses = expected + (self.draws @ root)[:, None]
            shares[:, rows] = self._shares(encoders(guesses))
        return labels, shares[labels, np.arange(len(labels))]

    def _shares(self, codes: np.ndarray) -> np.ndarray:
        groups = np.arange(self.voters.shape[2])[:, None, None]
        votes = (nearest(code @ self.axes, voters) for code, voters in zip(codes, self.voters, strict=True))
        return np.mean([(vote == groups).mean(1) for vote in votes], axis=0)


def _fit_voters(code: np.ndarray, labels: np.ndarray, k: int, pairs: int, rng: np.random.Generator) -> np.ndarray:
    half = rng.random((pairs, len(code))) < 0.5
    weights = np.concatenate([half, ~half]).astype(np.float32)
    warm = np.broadcast_to(group_means(code, labels, k), (2 * pairs, k, code.shape[1]))
    runs = refine(code, np.stack([warm, code[rng.integers(len(code), size=(2 * pairs, k))]]), weights)
    centres = runs[(costs(code, runs).min(-2) * weights).sum(-1).argmin(0), np.arange(2 * pairs)]
    members = np.eye(k)[nearest(code, centres)]
    orders = np.array([linear_sum_assignment(-overlap)[1] for overlap in np.eye(k)[labels].T @ members])
    voters, is_lone = np.arange(2 * pairs)[:, None], (weights[:, None] @ members)[:, 0] < 2
    # One patient's centre is that patient's code, which a saved model must not hold.
    return np.where(is_lone[voters, orders, None], warm, centres[voters, orders]).astype(centres.dtype)
