"""Figures of driver genes and cellular prevalence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from omics.clonality.drivers.events import AMPLIFICATION, DELETION
from omics.clonality.drivers.ranking import PASSENGER, RARE, hypermutated_patients
from omics.clonality.drivers.selection import DriverSelector
from omics.clonality.prevalence.counted_calls import by_gene, is_counted, mutations_of, sequenced_patients
from omics.core.cohort import Cohort
from omics.errors import InputError
from omics.plots.style import GREY, axes, color, literal
from omics.plots.words import driver_groups

# From the least to the most severe, which is the one shown where a gene is hit twice.
_KINDS = {
    "Other": ("", "#999999"),
    "Promoter": ("promoter_variant", color(5)),
    "Missense": ("missense_variant", color(2)),
    "In-frame": ("inframe_insertion inframe_deletion protein_altering_variant", color(4)),
    "Splice site": ("splice_site_variant splice_donor_variant splice_acceptor_variant", color(3)),
    "Truncating": ("frameshift_variant stop_gained stop_lost start_lost transcript_ablation", "#000000"),
    "Amplification": ("", color(0)),
    "Deep deletion": ("", color(1)),
}
_LEVELS = {term: level for level, (terms, _) in enumerate(_KINDS.values(), 1) for term in terms.split()}
_LEVELS |= {AMPLIFICATION: len(_KINDS) - 1, DELETION: len(_KINDS)}


def plot_oncoprint(
    cohort: Cohort,
    genes: Sequence[str],
    *,
    preset: str = "default",
    tracks: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw which sequenced patients have which genes altered, and how. The most often altered gene is at the top.

    Parameters
    ----------
    cohort, genes
        A gene that a patient's panel lacks is left blank.
    preset
        Which calls count, as in `DriverSelector`.
    tracks
        Columns of numbers or categories, indexed by patient, to draw below the genes. What is missing is blank.
    ax
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics import assemble_cohort
    >>> from omics.io.formats.maf import tidy_mutations
    >>> calls = {"sample": ["P1", "P2", "P3"], "gene": ["KRAS", "KRAS", "TP53"], "t_ref_count": 70, "t_alt_count": 30}
    >>> cohort = assemble_cohort(mutations=tidy_mutations(pd.DataFrame(calls)))
    >>> ax = plot_oncoprint(cohort, ["KRAS", "TP53"])
    """
    patients = sequenced_patients(mutations_of(cohort))
    if not len(genes) or not len(patients):
        raise InputError("An oncoprint needs at least one gene and one sequenced patient.")
    selector = DriverSelector(preset=preset)
    graded = mutations_of(cohort).assign(level=lambda calls: calls["consequence"].map(_LEVELS).fillna(1))
    grid = selector.status(replace(cohort, mutations=graded), genes, values="level").loc[patients]
    for patient, gene, event in selector.events(cohort, genes).itertuples(index=False):
        grid.loc[grid.index == patient, gene] = _LEVELS[event]
    shares = ((grid > 0).sum() / grid.count()).fillna(0).sort_values(ascending=False, kind="stable")
    cells = grid[shares.index].fillna(-1).to_numpy(int).T
    order = np.lexsort([*-cells[::-1], *(cells[::-1] <= 0)])
    shades = to_rgba_array(["#E8E8E8", *(shade for _, shade in _KINDS.values()), "white"])
    rows, labels = [*shades[cells]], [f"{literal(gene)}  {share:.0%}" for gene, share in shares.items()]
    keys = [Patch(color=shade, label=name) for n, (name, (_, shade)) in enumerate(_KINDS.items(), 1) if n in cells]
    for name, values in (
        (pd.DataFrame() if tracks is None else tracks).reindex(patients).dropna(axis=1, how="all").items()
    ):
        row, label, more = _track(literal(name, 24), values)
        rows, labels, keys = [*rows, row], [*labels, label], keys + more
    ax = axes(ax, (7.5, 1.0 + 0.3 * len(rows) + 0.2 * (len(keys) // 4 + 1)))
    ax.imshow(np.array(rows)[:, order], aspect="auto", interpolation="none")
    widths = np.where(np.arange(len(rows) + 1) == len(genes), 9, 3)
    ax.hlines(np.arange(len(rows) + 1) - 0.5, -1, len(patients), color="white", linewidth=widths)
    if len(patients) <= 200:
        ax.vlines(np.arange(1, len(patients)) - 0.5, -0.5, len(rows) - 0.5, color="white", linewidth=0.4)
    ax.set_yticks(range(len(rows)), labels)
    ax.set(xticks=[], xlabel=f"{len(patients)} sequenced patients", xlim=(-0.5, len(patients) - 0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=9)
    return ax


def _track(name: str, values: pd.Series) -> tuple[np.ndarray, str, list[Patch]]:
    """Return a track's colours, its label and its keys. Numbers darken from their 5th to their 95th percentile."""
    if values.dtype.kind in "iuf" and values.nunique() > 2:
        low, high = values.quantile([0.05, 0.95])
        shares = ((values.astype(float) - low) / (high - low or 1)).clip(0, 1)
        return (
            colormaps["Purples"](0.15 + 0.85 * shares.to_numpy()),
            f"{name} ({round(low, 2):g} to {round(high, 2):g})",
            [],
        )
    codes, kinds = pd.factorize(values, sort=True)
    shades = colormaps["Set2"](np.arange(len(kinds)) % 8)
    keys = [
        Patch(color=shade, label=f"{name}: {literal(kind, 16)}") for shade, kind in zip(shades[:8], kinds, strict=False)
    ]
    return np.vstack([shades, np.ones(4)])[codes], name, keys


def plot_gene_prevalence(
    cohort: Cohort, ranking: pd.DataFrame, *, most: int = 15, preset: str = "default", ax: Axes | None = None
) -> Axes:
    """Draw each leading gene's mean scaled prevalence, and the values that it is the mean of.

    Parameters
    ----------
    cohort, ranking, preset
        The result of `with_prevalence`, and a fitted `DriverSelector`'s ``ranking_`` and preset.
    most
        How many genes to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics import assemble_cohort
    >>> from omics.clonality import DriverSelector, with_prevalence
    >>> from omics.io.formats.maf import tidy_mutations
    >>> calls = {"sample": ["P1", "P2", "P3"], "gene": ["KRAS", "KRAS", "TP53"], "t_ref_count": 70, "t_alt_count": 30}
    >>> cohort = assemble_cohort(mutations=tidy_mutations(pd.DataFrame(calls)))
    >>> ax = plot_gene_prevalence(with_prevalence(cohort), DriverSelector().fit(cohort).ranking_)
    """
    shown = ranking[(ranking["status"] != RARE) | ranking["selected"]].head(most)
    counted = by_gene(mutations_of(cohort)[is_counted(mutations_of(cohort), preset)])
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
    """Draw each clone's prevalence in each sample, over its mutations'.

    Parameters
    ----------
    mutations
        One patient's `Prevalence.mutations`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from omics.clonality import infer_prevalence
    >>> counts = {"mutation_id": ["a", "b"], "ref_counts": 70, "alt_counts": [30, 9], "major_cn": 1, "minor_cn": 1}
    >>> ax = plot_clones(infer_prevalence(pd.DataFrame(counts).assign(tumour_content=0.6)).mutations)
    """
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
    """Draw measured purity with and without a driver call, with the medians.

    Parameters
    ----------
    patients
        That table of `analyse_drivers`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = plot_purity(pd.DataFrame({"driver_mutated": [1, 0], "purity": [0.6, 0.3], "purity_source": "measured"}))
    """
    measured = patients[(patients["purity_source"] == "measured") & patients["driver_mutated"].notna()]
    ax, labels = axes(ax, (5.5, 2.2)), []
    groups = measured["purity"].groupby(driver_groups(measured["driver_mutated"]), observed=False)
    for row, (name, purity) in enumerate(groups):
        height = row + np.random.default_rng(0).uniform(-0.25, 0.25, len(purity))
        ax.plot(purity, height, "o", color=color(row), markersize=3.5, mew=0, alpha=0.6)
        ax.plot(purity.median(), row, "|", color="black", markersize=26, mew=1.5)
        labels.append(f"{name} ({len(purity)})")
    ax.set_yticks([0, 1], labels)
    ax.set(xlim=(0, 1.02), ylim=(1.6, -0.6), xlabel="Measured purity")
    return ax
