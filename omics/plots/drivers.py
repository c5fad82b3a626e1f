"""Figures of driver genes and cellular prevalence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from omics.clonality.drivers.ranking import PASSENGER, RARE, hypermutated_patients
from omics.clonality.prevalence.counted_calls import is_counted, mutations_of, sequenced_patients
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.plots.style import GREY, axes, color, literal

# From the least to the most severe, which is the one shown where a gene is hit twice.
_KINDS = {
    "Other": ("", "#999999"),
    "Missense": ("missense_variant", color(2)),
    "In-frame": ("inframe_insertion inframe_deletion protein_altering_variant", color(4)),
    "Splice site": ("splice_site_variant splice_donor_variant splice_acceptor_variant", color(3)),
    "Truncating": ("frameshift_variant stop_gained stop_lost start_lost transcript_ablation", "#000000"),
}
_LEVELS = {term: level for level, (terms, _) in enumerate(_KINDS.values(), 1) for term in terms.split()}


def plot_oncoprint(cohort: Cohort, genes: Sequence[str], *, preset: str = "default", ax: Axes | None = None) -> Axes:
    """Draw which sequenced patients have which genes mutated, and how. The most often mutated gene is at the top."""
    mutations = mutations_of(cohort)
    patients, calls = sequenced_patients(mutations), mutations[mutations["gene"].isin(genes)]
    if not len(genes) or not len(patients):
        raise InputError("An oncoprint needs at least one gene and one sequenced patient.")
    calls = calls[is_counted(calls, preset)]
    levels = calls["consequence"].map(_LEVELS).fillna(1).groupby([calls["gene"], calls["patient"]]).max()
    grid = levels.unstack().reindex(index=list(genes), columns=patients).fillna(0)
    shares = (grid > 0).mean(axis=1).sort_values(ascending=False, kind="stable")
    cells = grid.loc[shares.index].to_numpy(float)
    cells = cells[:, np.lexsort([*-cells[::-1], *(cells[::-1] == 0)])]
    ax = axes(ax, (7.5, 1.3 + 0.3 * len(genes)))
    colours = ListedColormap(["#E8E8E8", *(shade for _, shade in _KINDS.values())])
    ax.imshow(cells, cmap=colours, vmin=0, vmax=len(_KINDS), aspect="auto", interpolation="none")
    ax.hlines(np.arange(len(genes) + 1) - 0.5, -0.5, len(patients) - 0.5, color="white", linewidth=3)
    if len(patients) <= 200:
        ax.vlines(np.arange(1, len(patients)) - 0.5, -0.5, len(genes) - 0.5, color="white", linewidth=0.4)
    ax.set_yticks(range(len(genes)), [f"{literal(gene)}  {share:.0%}" for gene, share in shares.items()])
    ax.set(xticks=[], xlabel=f"{len(patients)} sequenced patients", xlim=(-0.5, len(patients) - 0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    keys = [Patch(color=shade, label=name) for n, (name, (_, shade)) in enumerate(_KINDS.items(), 1) if n in cells]
    ax.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=len(_KINDS), frameon=False, fontsize=9)
    return ax


def plot_gene_prevalence(
    cohort: Cohort, ranking: pd.DataFrame, *, most: int = 15, preset: str = "default", ax: Axes | None = None
) -> Axes:
    """Draw each leading gene's mean scaled prevalence, and the values that it is the mean of.

    ``cohort`` comes from `with_prevalence`, and ``ranking`` is a fitted `DriverSelector`'s ``ranking_``.
    """
    shown = ranking[(ranking["status"] != RARE) | ranking["selected"]].head(most)
    counted = mutations_of(cohort)[is_counted(mutations_of(cohort), preset)]
    calls = counted[counted["gene"].isin(shown["gene"])]
    if preset != "paper":
        calls = calls[~calls["patient"].isin(hypermutated_patients(counted))]
        calls = calls.groupby(["gene", "patient"], as_index=False)["scaled_prevalence"].max()
    kinds = np.select([shown["selected"], shown["status"] == PASSENGER], ["Selected", "Possible passenger"], "Other")
    row = pd.Index(shown["gene"]).get_indexer(calls["gene"])
    height = row + np.random.default_rng(0).uniform(-0.25, 0.25, len(row))
    ax = axes(ax, (6.0, 1.4 + 0.28 * len(shown)))
    for kind, shade in {"Selected": color(0), "Other": color(1), "Possible passenger": GREY}.items():
        if (chosen := kinds[row] == kind).any():
            ax.plot(
                calls["scaled_prevalence"][chosen], height[chosen], "o", c=shade, ms=3.5, mew=0, alpha=0.6, label=kind
            )
    ax.plot(shown["mean_prevalence"], range(len(shown)), "|", color="black", markersize=13, mew=1.5, label="Mean")
    labels = [f"{literal(gene)} ({count})" for gene, count in zip(shown["gene"], shown["ranked_patients"], strict=True)]
    ax.set_yticks(range(len(shown)), labels)
    ax.set(xlim=(0, 1.02), ylim=(len(shown) - 0.4, -0.6), xlabel="Cellular prevalence, relative to the founder clone")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=9, handletextpad=0.1)
    return ax


def plot_clones(mutations: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw one patient's `Prevalence.mutations`: each clone's prevalence in each sample, over its mutations'."""
    sample, samples = pd.factorize(mutations["sample_id"], sort=True)
    place = sample + np.random.default_rng(0).uniform(-0.15, 0.15, len(sample))
    ax = axes(ax)
    for clone, rows in mutations.assign(sample=sample, place=place).groupby("cluster_id"):
        means = rows.groupby("sample")["cluster_prevalence"].first()
        ax.plot(rows["place"], rows["cellular_prevalence"], ".", color=color(clone), alpha=0.3, mew=0)
        ax.plot(means, "o-", color=color(clone), mec="white", label=f"Clone {clone} ({rows['mutation_id'].nunique()})")
    ax.set_xticks(range(len(samples)), [literal(name) for name in samples])
    ax.set(xlim=(-0.5, len(samples) - 0.5), ylim=(-0.03, 1.03), xlabel="Sample", ylabel="Cellular prevalence")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return ax


def plot_purity(patients: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw measured purity in each group of a `DriverAnalysis`'s ``patients``, with the medians."""
    measured = patients[(patients["purity_source"] == "measured") & patients["driver_mutated"].notna()]
    ax, labels = axes(ax, (5.5, 2.2)), []
    for row, (name, value) in enumerate({"Driver mutated": 1, "No driver call": 0}.items()):
        purity = measured["purity"][measured["driver_mutated"] == value]
        height = row + np.random.default_rng(0).uniform(-0.25, 0.25, len(purity))
        ax.plot(purity, height, "o", color=color(row), markersize=3.5, mew=0, alpha=0.6)
        ax.plot(purity.median(), row, "|", color="black", markersize=26, mew=1.5)
        labels.append(f"{name} ({len(purity)})")
    ax.set_yticks([0, 1], labels)
    ax.set(xlim=(0, 1.02), ylim=(1.6, -0.6), xlabel="Measured purity")
    return ax
