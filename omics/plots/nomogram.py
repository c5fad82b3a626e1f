"""A nomogram: a model as rulers."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from omics.plots.style import axes, literal
from omics.plots.words import in_words

_CHARACTERS_ACROSS = 84


def plot_nomogram(marks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a ruler for each term's points, and below them the risks that go with the total.

    Parameters
    ----------
    marks
        The result of `PrognosisModel.nomogram`. A label that would touch its neighbours is left out.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> from omics.survival import PrognosisModel
    >>> cohort = simulate_cohort(100)
    >>> ax = plot_nomogram(PrognosisModel(["OS"]).fit(cohort).nomogram(cohort))
    """
    rulers = []
    for is_total, part in marks.groupby("is_total"):
        ticks = np.array(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, part["points"].max() if is_total else 100))
        rulers.append(("Total points" if is_total else "Points", ticks / ticks[-1], [f"{tick:g}" for tick in ticks]))
        for name, own in part.groupby("axis", sort=False):
            own = own.sort_values("points")
            rulers.append((in_words(name), own["points"].to_numpy() / ticks[-1], list(own["label"])))
    ax = axes(ax, (7.5, 0.3 + 0.48 * len(rulers)))
    for row, (_, places, labels) in enumerate(rulers):
        ax.plot(places, np.full(len(places), row), "|-", color="black", linewidth=0.9, markersize=5)
        _write_labels(ax, row, places, [literal(label, 18) for label in labels])
    ax.set_yticks(range(len(rulers)), [literal(name, 32) for name, _, _ in rulers])
    ax.set(xlim=(-0.08, 1.06), ylim=(len(rulers) - 0.4, -0.7), xticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _write_labels(ax: Axes, row: int, places: np.ndarray, labels: list[str]) -> None:
    """Write each label above its mark, or else below it, where there is room. The ends come first."""
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for position in dict.fromkeys([0, len(places) - 1, *range(len(places))]):
        place, reach = places[position], (len(labels[position]) + 0.6) / _CHARACTERS_ACROSS / 2
        free = [side for side in taken if all(abs(place - other) >= reach + own for other, own in taken[side])]
        if free:
            taken[free[0]].append((place, reach))
            ax.text(place, row + 0.24 * free[0], labels[position], ha="center", va="center", size="x-small")
