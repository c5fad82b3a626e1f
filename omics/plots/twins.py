"""Figures of the patient network and of the learning curve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from omics.plots.style import GREY, axes, color
from omics.synthesis.gower import distances, nearest_others
from omics.twins.network import Network
from omics.twins.voting import Population

_MOST_NODES = 500
_DRAWN_EDGES = 4
_LAYOUT_STEPS = 60


def plot_network(
    network: Network, patients: Population, weights: np.ndarray, *, highlight: int = -1, ax: Axes | None = None
) -> Axes:
    """Draw up to 500 patients, in whole communities, each joined to the four nearest of them within the threshold.

    Colour is the share of the community that had the outcome. Central patients are larger.

    Parameters
    ----------
    network, patients, weights
        A fitted `TwinClassifier`'s ``network_``, ``real_`` and ``metric_.weights``.
    highlight
        The community to ring.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> from omics.twins import TwinClassifier
    >>> table = simulate_cohort().clinical
    >>> model = TwinClassifier(n_twins=500).fit(table[["age", "stage"]], table["true_subtype"])
    >>> ax = plot_network(model.network_, model.real_, model.metric_.weights)
    """
    ax = axes(ax, (7.0, 5.5))
    rows = _drawn_patients(network, highlight)
    community, points = network.community[rows], patients.points[rows]
    others, lengths = nearest_others(points, _DRAWN_EDGES, weights)
    places = _layout(distances(points, points, weights), community)
    starts, slots = np.nonzero(lengths <= network.threshold)
    edges = np.stack([places[starts], places[others[starts, slots]]], axis=1)
    ax.add_collection(LineCollection(list(edges), colors=GREY, linewidths=0.3, alpha=0.5, zorder=1))
    rates = np.array([patients.y[members].mean() for members in network.members] + [np.nan])[community]
    x, y = places.T
    ax.scatter(x[community < 0], y[community < 0], s=8, color="lightgrey", linewidths=0)
    dots = ax.scatter(x, y, c=rates, s=np.where(np.isin(rows, network.centres), 70, 16), vmin=0, linewidths=0)
    ringed = (community == highlight) & (community >= 0)
    ax.scatter(x[ringed], y[ringed], s=60, facecolors="none", edgecolors=color(0), linewidths=1.2)
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label="Share of the community with the outcome")
    ax.set_axis_off()
    return ax


def plot_learning_curve(curve: pd.DataFrame, models: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Draw the AUC against the number of training patients, with the interval of the first model.

    Parameters
    ----------
    curve, models
        The ``curve`` of `study_twins`, and the names of the models to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> curve = {"model": "twins", "patients": [100, 200], "auc": [0.65, 0.7], "auc_lower": 0.6, "auc_upper": 0.8}
    >>> ax = plot_learning_curve(pd.DataFrame(curve), ["twins"])
    """
    ax = axes(ax)
    for position, name in enumerate(models):
        line = curve[curve["model"] == name]
        ax.plot(line["patients"], line["auc"], marker="o", color=color(position), label=name.replace("_", " "))
        if not position:
            ax.fill_between(line["patients"], line["auc_lower"], line["auc_upper"], color=color(0), alpha=0.15, lw=0)
    sizes = curve["patients"].unique()
    ax.set(xscale="log", xlabel="Training patients", ylabel="AUC")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_auc_variance(curve: pd.DataFrame, models: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Draw the variance of each model's AUC, from its 95% interval, against the number of training patients."""
    ax = axes(ax)
    for position, name in enumerate(models):
        own = curve[curve["model"] == name]
        variance = ((own["auc_upper"] - own["auc_lower"]) / 3.92) ** 2
        ax.plot(own["patients"], variance, "o-", color=color(position), label=name.replace("_", " "))
    ax.set(xlabel="Training patients", ylabel="Variance of the AUC", ylim=0)
    ax.legend(frameon=False, fontsize="small")
    return ax


def _drawn_patients(network: Network, highlight: int) -> np.ndarray:
    """Return the highlighted community, then others at random, then patients who are in none."""
    order = sorted(np.random.default_rng(0).permutation(len(network)), key=lambda community: community != highlight)
    groups = [network.members[community][: _MOST_NODES // 4] for community in order]
    return np.concatenate([*groups, np.flatnonzero(network.community < 0)])[:_MOST_NODES]


def _layout(lengths: np.ndarray, community: np.ndarray) -> np.ndarray:
    """Place patients in the plane by stress majorisation, with those of a community drawn closer together."""
    together = (community[:, None] == community) & (community >= 0)
    target = np.where(together, 0.4 * lengths, lengths + 0.2 * lengths.mean()) + 1e-3
    np.fill_diagonal(target, 0)
    pull = 1 / np.where(target > 0, target, np.inf)
    places = np.random.default_rng(0).normal(0, 0.1, (len(community), 2)).astype(np.float32)
    places = places[np.unique(community, return_inverse=True)[1]] + 0.01 * places
    for _ in range(_LAYOUT_STEPS):
        gaps = np.hypot(*(axis[:, None] - axis for axis in places.T)) + 1e-9
        push = pull * target / gaps
        places = (pull @ places + push.sum(axis=1)[:, None] * places - push @ places) / pull.sum(axis=1)[:, None]
    return places
