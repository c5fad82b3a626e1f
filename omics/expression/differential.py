"""Which features differ between groups of samples, by a test that suits the layer's scale."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from omics.core.cohort import Cohort, Scale
from omics.core.display import Displayed
from omics.errors import InputError
from omics.expression.two_groups import moderated_t_test, rank_sum_test
from omics.preprocessing.depth import comparable_values
from omics.preprocessing.scales import are_whole

CountTest = Callable[[np.ndarray, np.ndarray, Sequence[tuple[int, int]]], list[np.ndarray]]
"""An engine for raw counts, such as `omics.expression.counts.deseq2`."""

FDR = 0.05
MIN_GROUP = 3
MAX_FEATURES = 50_000
"""Of a layer that is not counts, at most this many features are tested: the most variable."""

_MIN_COUNT = 10
_MIN_GENES = 10
_MIN_GROUP_FOR_RANKS = 10
_BLOCK = 4096
_FOLD_CHANGE = "log2 fold change"
_EFFECTS = {
    "beta": "difference in mean beta",
    "mvalue": "difference in mean M",
    "zscore": "difference in median z",
    "other": "difference in medians",
}


@dataclass(frozen=True)
class Differences(Displayed):
    """Every pair of groups compared on every tested feature.

    Attributes
    ----------
    table
        ``feature``, ``group``, ``reference``, ``effect``, ``statistic``, ``p_value`` and ``adjusted_p`` (by
        Benjamini-Hochberg, within the pair). Effect and statistic are positive where ``group`` is higher.
    test, effect
        The names of the test and of the effect.
    """

    table: pd.DataFrame
    test: str
    effect: str

    @property
    def features(self) -> pd.Index:
        """The features that were tested."""
        return pd.Index(self.table["feature"].unique())

    def markers(self, fdr: float = FDR) -> pd.DataFrame:
        """Return the features that are significantly higher in one group than in each of the others, best first.

        A marker's row is that of its weakest comparison.
        """
        found = self.table[self.table["adjusted_p"] <= fdr]
        lower = found[found["statistic"] < 0].rename(columns={"group": "reference", "reference": "group"})
        lower = lower.assign(effect=-lower["effect"], statistic=-lower["statistic"])
        higher = pd.concat([found[found["statistic"] > 0], lower]).sort_values("statistic", kind="stable")
        wins = higher.groupby(["feature", "group"])["statistic"].transform("size")
        markers = higher[wins == self.table["reference"].nunique()].drop_duplicates(["feature", "group"])
        return markers.sort_values(["group", "statistic"], ascending=[True, False], ignore_index=True)


def differential_expression(
    layer: pd.DataFrame, groups: pd.Series, scale: Scale, *, sequenced: bool = True, count_test: CountTest | None = None
) -> Differences:
    """Compare each pair of groups on each feature of a layer.

    Raw counts get DESeq2. Other values get Wilcoxon's rank-sum test, or a moderated t-test where a group has fewer
    than 10 samples, since so few ranks could not survive the correction for many tests.

    Parameters
    ----------
    layer
        Samples by features.
    groups
        Each sample's group, matched by identifier. Groups of fewer than 3 samples are left out.
    scale
        The scale of the values. Counts that have fractions or gaps are normalised and tested as other values are.
    sequenced
        Whether linear or log values may be counts in another form. If they follow depth, it is then corrected.
    count_test
        The engine for raw counts. By default, PyDESeq2.

    Returns
    -------
    Differences

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> result = differential_expression(cohort.layers["mrna"], cohort.clinical["true_subtype"], cohort.scales["mrna"])
    >>> result.markers()["group"].unique().tolist()
    [1, 2]
    """
    groups = comparable_groups(groups, layer, scale)
    group, labels = pd.factorize(groups, sort=True)
    if len(labels) < 2:
        raise InputError(f"A comparison needs two groups of at least {MIN_GROUP} samples that have this layer.")
    values = layer.to_numpy()[layer.index.get_indexer(groups.index)]
    pairs = list(combinations(range(len(labels)), 2))
    if scale == "counts" and _are_raw_counts(values):
        tested, results, test = _test_counts(values, group, pairs, count_test)
    else:
        tested, results, test = _test_values(comparable_values(values, scale, sequenced=sequenced), group, pairs, scale)
    tables = []
    for (first, second), result in zip(pairs, results, strict=True):
        names = pd.DataFrame({"feature": layer.columns[tested], "group": labels[first], "reference": labels[second]})
        table = names.join(pd.DataFrame(result, columns=["effect", "statistic", "p_value"]))
        known = table["p_value"].dropna()
        table["adjusted_p"] = pd.Series(false_discovery_control(known), known.index)
        tables.append(table.sort_values("p_value", kind="stable"))
    return Differences(pd.concat(tables, ignore_index=True), test, _EFFECTS.get(scale, _FOLD_CHANGE))


def tumour_normal_genes(
    cohort: Cohort,
    layer: str = "mrna",
    *,
    fold_change: float = 1.5,
    fdr: float = FDR,
    count_test: CountTest | None = None,
) -> pd.Index | None:
    """Return the paper's gene filter: the genes that differ between tumours and normal tissue, in either direction.

    Parameters
    ----------
    cohort, layer, count_test
        A cohort with ``normals``, the name of its layer, and any engine of `differential_expression`.
    fold_change, fdr
        The least change, and the largest adjusted p-value.

    Returns
    -------
    pandas.Index or None
        None if the layer has fewer than 3 normal samples, or a scale without fold changes.

    Examples
    --------
    >>> from dataclasses import replace
    >>> from omics.simulation import simulate_cohort
    >>> cohort = simulate_cohort(features={"mrna": 50})
    >>> normals = cohort.layers["mrna"].add_suffix("-N", axis=0)
    >>> normals.iloc[:, :3] -= 2
    >>> len(tumour_normal_genes(replace(cohort, normals={"mrna": normals})))
    3
    """
    normals = cohort.normals.get(layer)
    if normals is None or len(normals) < MIN_GROUP or cohort.scales[layer] in _EFFECTS:
        return None
    tumours = cohort.layers[layer]
    samples = pd.concat([tumours, normals], join="inner", ignore_index=True)
    is_normal = pd.Series(np.arange(len(samples)) >= len(tumours))
    table = differential_expression(samples, is_normal, cohort.scales[layer], count_test=count_test).table
    passed = table["feature"][(table["effect"].abs() >= np.log2(fold_change)) & (table["adjusted_p"] <= fdr)]
    return tumours.columns[tumours.columns.isin(passed)]


def comparable_groups(groups: pd.Series, layer: pd.DataFrame, scale: Scale) -> pd.Series:
    """Return the groups of a layer's samples, without empty libraries and the groups that are too small to compare."""
    samples = layer.index[layer.to_numpy().any(axis=1)] if scale == "counts" else layer.index
    groups = groups[groups.index.isin(samples)].dropna().astype(object)
    return groups[groups.map(groups.value_counts()) >= MIN_GROUP].infer_objects()


def _are_raw_counts(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).all() and are_whole(values))


def _test_counts(
    counts: np.ndarray, group: np.ndarray, pairs: Sequence[tuple[int, int]], count_test: CountTest | None
) -> tuple[np.ndarray, list[np.ndarray], str]:
    needed = max(MIN_GROUP, int(np.bincount(group).min()) // 2)
    tested = np.flatnonzero((counts >= _MIN_COUNT).sum(axis=0) >= needed)
    # Too few genes, or a sample with no read in them, leave nothing to learn depths and a dispersion trend from.
    if len(tested) < _MIN_GENES or not counts[:, tested].any(axis=1).all():
        return _test_values(comparable_values(counts, "linear"), group, pairs, "linear")
    if count_test is None:
        from omics.expression.counts import deseq2

        count_test = deseq2
    return tested, count_test(counts[:, tested].round().clip(0).astype(np.int64), group, pairs), "DESeq2 Wald test"


def _test_values(
    values: np.ndarray, group: np.ndarray, pairs: Sequence[tuple[int, int]], scale: Scale
) -> tuple[np.ndarray, list[np.ndarray], str]:
    spread = _in_blocks(_spread, values)
    tested = np.sort(np.argsort(-spread, kind="stable")[: min(MAX_FEATURES, np.count_nonzero(spread > 0))])
    parts = [values[np.ix_(group == level, tested)] for level in range(group.max() + 1)]
    centre = partial(np.nanmedian if scale in ("zscore", "other") else np.nanmean, axis=0)
    centres = [_in_blocks(centre, part) for part in parts]
    by_rank = scale == "other" or min(map(len, parts)) >= _MIN_GROUP_FOR_RANKS  # Mixed units share no variance.
    if scale == "beta" and not by_rank:
        parts = [np.log2((part + 0.001) / (1.001 - part)) for part in parts]  # M-values are nearer to normal.
    results = []
    for first, second in pairs:
        pair = parts[first], parts[second]
        test = _in_blocks(rank_sum_test, *pair) if by_rank else moderated_t_test(*pair)
        results.append(np.column_stack([centres[first] - centres[second], *test]))
    return tested, results, "Wilcoxon rank-sum test" if by_rank else "moderated t-test"


def _spread(values: np.ndarray) -> np.ndarray:
    """Return each feature's standard deviation, or zero if it is constant or most samples lack it."""
    varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    return np.where(varies & (np.isnan(values).mean(axis=0) <= 0.5), np.nanstd(values, axis=0), 0)


def _in_blocks(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    """Apply a function of columns to a few thousand at a time, which bounds its memory."""
    starts = range(0, max(arrays[0].shape[1], 1), _BLOCK)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A feature may have no value at all.
        return np.hstack([function(*(array[:, at : at + _BLOCK] for array in arrays)) for at in starts])
