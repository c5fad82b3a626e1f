"""The trees that a patient's clones allow, by the rule that a clone's children cannot outnumber it in any sample."""

import numpy as np
import pandas as pd

TOLERANCE = 0.05
_MOST_TREES = 5000
_COLUMNS = ["cluster_id", "parent", "share_of_trees", "trees", "misfit"]


def clone_tree(clones: pd.DataFrame) -> pd.DataFrame:
    """List every parent that each clone may have. No tree is picked among those that fit equally.

    A tree fits if no clone's children exceed it by more than `TOLERANCE`. If none does, those that come closest stand.

    Parameters
    ----------
    clones
        As in `Prevalence.clones`.

    Returns
    -------
    pandas.DataFrame
        ``cluster_id``, ``parent`` (missing for a founder) and ``share_of_trees``, which is 1 where the parent is
        certain; and in every row the number of ``trees`` (counted up to 5,000) and the best one's ``misfit``, or 0.
    """
    if clones.empty:
        return pd.DataFrame(columns=_COLUMNS)
    wide = clones.pivot(index="cluster_id", columns="sample_id", values="cellular_prevalence").sort_index()
    prevalence = wide.fillna(0).to_numpy()
    # For each partial tree: the parents, the room left in the normal tissue (at 0) and in each clone, and the misfit.
    parents, room, misfit = np.zeros((1, 0), int), np.full((1, 1, wide.shape[1]), 1 + TOLERANCE), np.zeros(1)
    for clone, own in enumerate(prevalence):
        misfits = misfit[:, None] + np.clip(own - room, 0, own).sum(axis=2)
        misfits[:, 0] += bool(clone) * 0.5  # A second founder is the last resort.
        tree, parent = np.nonzero(misfits <= misfits.min() + 0.2)  # The best tree may need a start that is not.
        kept = np.argsort(misfits[tree, parent], kind="stable")[:_MOST_TREES]
        tree, parent = tree[kept], parent[kept]
        parents, misfit = np.column_stack([parents[tree], parent]), misfits[tree, parent]
        room = np.concatenate([room[tree], np.tile(own + TOLERANCE, (len(tree), 1, 1))], axis=1)
        room[np.arange(len(tree)), parent] -= own
    fits = misfit <= misfit.min() + (TOLERANCE if misfit.min() > 1e-9 else 1e-9)
    names = pd.array([None, *wide.index], "Int64")
    edges = pd.DataFrame({"cluster_id": np.tile(wide.index, fits.sum()), "parent": names[parents[fits].ravel()]})
    shares = (edges.groupby(["cluster_id", "parent"], dropna=False).size() / fits.sum()).round(4)
    return shares.reset_index(name="share_of_trees").assign(trees=fits.sum(), misfit=round(misfit.min(), 4))


def describe_tree(tree: pd.DataFrame) -> str:
    """Say in a sentence how far a `clone_tree` is settled."""
    trees, doubtful = tree["trees"].iloc[0], tree["cluster_id"][tree["share_of_trees"] < 1].unique()
    if tree["misfit"].iloc[0] > 0:
        return "No tree fits the clones' prevalences, so the closest are listed. Check the purities and copy number."
    if trees == 1:
        return "One tree fits the clones' prevalences."
    count = f"At least {trees:,}" if trees == _MOST_TREES else f"{trees:,}"
    return f"{count} trees fit equally: the parent of clone(s) {', '.join(map(str, doubtful))} is not settled."
