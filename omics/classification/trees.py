"""One array layout for the trees of scikit-learn, XGBoost and LightGBM, and its predictor."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from omics.core.kernels import kernel
from omics.core.storage import State


class Tree(NamedTuple):
    """Nodes of one tree. A row goes left if its feature is at most the threshold; a leaf's ``left`` is negative."""

    feature: Any
    threshold: Any
    left: Any
    right: Any
    value: Any


def ensemble(trees: Iterable[Tree], intercept: float | None) -> State:
    """Join trees into a predictor. Leaves add to ``intercept`` in log-odds; with none, they are averaged shares."""
    parts = list(zip(*trees, strict=True))
    types = (np.int32, np.float64, np.int32, np.int32, np.float64)
    nodes = {name: np.concatenate(part).astype(t) for name, part, t in zip(Tree._fields, parts, types, strict=True)}
    roots = np.cumsum([0, *map(len, parts[0])], dtype=np.int64)[:-1]
    return {"form": "trees", "roots": roots, "intercept": intercept, **nodes}


def between_values(predictor: State, X: np.ndarray) -> State:
    """Move each threshold to a round number between the same two training values, so that it tells neither."""
    ordered = np.sort(np.asarray(X.T, np.float32, order="C"))
    splits, last = predictor["left"] >= 0, len(X) - 1
    feature, threshold = predictor["feature"][splits], predictor["threshold"][splits]
    below = np.zeros(len(feature), int)
    for jump in 2 ** np.arange(last.bit_length())[::-1]:  # A binary search, for all nodes at once.
        tried = np.minimum(below + jump, last)
        below = np.where(ordered[feature, tried] <= threshold, tried, below)
    low, high = (ordered[feature, np.minimum(below + side, last)].astype(float) for side in (0, 1))
    is_between, rounded = (low <= threshold) & (threshold < high), np.zeros(len(splits))
    step = np.exp2(np.floor(np.log2(np.where(is_between, high - low, 1) / 2)))
    rounded[splits] = np.where(is_between, np.rint((low + high) / 2 / step) * step, threshold)
    return predictor | {"threshold": rounded}


def check_trees(predictor: State, features: int) -> None:
    """Refuse saved trees that would lead `sum_leaves`, which checks no bounds, out of its arrays or in circles."""
    roots, nodes = predictor["roots"], len(predictor["left"])
    sizes = np.diff(roots, append=nodes)
    if roots[0] or sizes.min() < 1 or any(predictor[name].shape != (nodes,) for name in Tree._fields):
        raise ValueError("its trees differ in size")
    splits = predictor["left"] >= 0
    place, end = np.arange(nodes) - np.repeat(roots, sizes), np.repeat(sizes, sizes)
    for name, low, high in (("left", place + 1, end), ("right", place + 1, end), ("feature", 0, features)):
        if predictor[name].dtype.kind != "i" or (splits & ((predictor[name] < low) | (predictor[name] >= high))).any():
            raise ValueError("a tree points outside itself")


def from_sklearn(estimator: Any) -> Tree:
    """Read a scikit-learn tree. A classifier's leaves give the share of the positive class."""
    tree = estimator.tree_
    return Tree(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0, -1])


def from_xgboost(booster: Any) -> list[Tree]:
    """Read the trees of XGBoost's JSON model format, in which a row goes left if it is below the threshold."""
    trees = []
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]:
        splits = np.array(tree["split_conditions"], dtype=np.float32)
        below = np.nextafter(splits, np.float32(-np.inf))
        trees.append(Tree(tree["split_indices"], below, tree["left_children"], tree["right_children"], splits))
    return trees


def from_lightgbm(booster: Any) -> list[Tree]:
    """Read the trees of LightGBM's model dump."""
    trees = []
    for tree in booster.dump_model()["tree_info"]:
        queue, nodes = [tree["tree_structure"]], []
        for node in queue:
            if "leaf_value" in node:
                nodes.append((0, 0.0, -1, -1, node["leaf_value"]))
            else:
                nodes.append((node["split_feature"], node["threshold"], len(queue), len(queue) + 1, 0.0))
                queue += [node["left_child"], node["right_child"]]
        trees.append(Tree(*zip(*nodes, strict=True)))
    return trees


@kernel()
def sum_leaves(
    X: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    """Return for each row the sum of the leaves that it reaches."""
    total = np.zeros(len(X))
    for start in range(0, len(X), 512):  # A block of rows and one tree fit in the cache together.
        for root in roots:
            for row in range(start, min(start + 512, len(X))):
                node = root
                while left[node] >= 0:
                    node = root + (left[node] if X[row, feature[node]] <= threshold[node] else right[node])
                total[row] += value[node]
    return total
