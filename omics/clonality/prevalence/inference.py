"""Cellular prevalence and clones of one patient: the input and result of every engine, and the built-in engine."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.prevalence.genotypes import DEFAULT_ERROR_RATE, GRID, log_likelihoods
from omics.clonality.prevalence.mixture import fit_clones, mutation_estimates
from omics.clonality.prevalence.tree import clone_tree
from omics.errors import InputError
from omics.io.formats.purity import checked_purity
from omics.io.tables.fields import Fields, named, stem
from omics.io.tables.reader import read_table

KEY = ["mutation_id", "sample_id"]
RESULT_COLUMNS = [
    *(*KEY, "cluster_id", "cellular_prevalence", "cellular_prevalence_std"),
    *("cluster_assignment_prob", "cluster_prevalence"),
]
MOST_CELLS = 1_000_000
"""The limit on mutations times samples."""
MOST_COPIES = 1000
MOST_READS = 10**9
_PRECISIONS = (50.0, 200.0, 1000.0, 10_000.0)
_MUTATIONS_FOR_PRECISION = 400
_LEAST_SHARED = 0.05
_SAMPLE = ("sample_id", "sample")
_PURITY = ("tumour_content", "tumor_content", "purity")


@dataclass(frozen=True)
class ReadCounts:
    """The checked input of a prevalence engine.

    Attributes
    ----------
    table
        One row for each usable mutation in each sample, in PyClone-VI's input columns.
    dropped
        The other rows: ``mutation_id``, ``sample_id`` and ``reason``.
    notes
        What was assumed, in sentences.
    """

    table: pd.DataFrame
    dropped: pd.DataFrame
    notes: tuple[str, ...] = ()

    def without(self, unusable: pd.Series, reason: str) -> "ReadCounts":
        """Move rows to the dropped ones."""
        if not unusable.any():
            return self
        dropped = pd.concat([self.dropped, self.table.loc[unusable, KEY].assign(reason=reason)], ignore_index=True)
        return ReadCounts(self.table[~unusable], dropped, self.notes)


@dataclass(frozen=True)
class Prevalence:
    """The result of a prevalence engine.

    Attributes
    ----------
    mutations
        ``mutation_id``, ``sample_id``, ``cluster_id``, ``cellular_prevalence`` (a share of the tumour cells),
        ``cellular_prevalence_std``, ``cluster_assignment_prob`` and ``cluster_prevalence``.
    dropped, notes
        As in `ReadCounts`.
    engine
        The engine's name, with the version of an outside tool.
    """

    mutations: pd.DataFrame
    dropped: pd.DataFrame
    notes: tuple[str, ...] = ()
    engine: str = "builtin"

    @classmethod
    def of_tool(cls, table: pd.DataFrame, counts: ReadCounts, engine: str) -> "Prevalence":
        """Complete an outside tool's table, and number its clones from the most prevalent."""
        table = table.reindex(columns=RESULT_COLUMNS)
        table["cluster_prevalence"] = table.groupby(["cluster_id", "sample_id"])["cellular_prevalence"].transform(
            "mean"
        )
        order = table.groupby("cluster_id")["cellular_prevalence"].mean().rank(method="first", ascending=False)
        table["cluster_id"] = table["cluster_id"].map(order).astype(int) - 1
        return cls(table.round(4), counts.dropped, counts.notes, engine)

    @property
    def clones(self) -> pd.DataFrame:
        """``cluster_id``, ``sample_id``, ``mutations`` and ``cellular_prevalence`` of each clone in each sample."""
        groups = self.mutations.groupby(["cluster_id", "sample_id"])["cluster_prevalence"]
        return groups.agg(mutations="size", cellular_prevalence="first").round(4).reset_index()

    @property
    def tree(self) -> pd.DataFrame:
        """Every parent that each clone may have. See `omics.clonality.prevalence.tree.clone_tree`."""
        return clone_tree(self.clones)


def read_counts(path: str | Path, *, purity: float | None = None) -> ReadCounts:
    """Read one patient's read counts, and set aside the rows that no engine can use.

    Parameters
    ----------
    path, purity
        A table in PyClone-VI's or PyClone's input columns, and the tumour content if it gives none.

    Returns
    -------
    ReadCounts

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> counts = {"mutation_id": ["a", "b"], "ref_counts": 70, "alt_counts": [30, 9], "major_cn": 1, "minor_cn": 1}
    >>> pd.DataFrame(counts).to_csv(path := f"{mkdtemp()}/counts.csv", index=False)
    >>> len(infer_prevalence(read_counts(path, purity=0.6)).mutations)
    2
    """
    table = read_table(path, text=named("mutation_id", *_SAMPLE), allow_empty=True)
    return check_counts(table, purity=purity, source=path)


def check_counts(table: pd.DataFrame, *, purity: float | None = None, source: str | Path = "sample") -> ReadCounts:
    """Check one patient's read counts, and set aside the rows that no engine can use.

    Parameters
    ----------
    table
        ``mutation_id``, ``ref_counts``, ``alt_counts`` (or ``var_counts``), ``major_cn`` and ``minor_cn``.
        Optional: ``sample_id``, ``normal_cn`` (2), ``tumour_content`` (1) and ``error_rate`` (0.001).
    purity
        The tumour content of every sample, for a table that does not give it.
    """
    fields = Fields(table.reset_index(drop=True), source)
    identifiers = fields.text("mutation_id", required=True)
    names = (["ref_counts"], ["alt_counts", "var_counts"], ["major_cn"], ["minor_cn"])
    ref, alt, first, second = (fields.number(fields.require(*spellings), count=True) for spellings in names)
    normal = fields.number("normal_cn", count=True) if fields.has("normal_cn") else pd.Series(2.0, ref.index)
    for copies, name in ((first, "major_cn"), (second, "minor_cn"), (normal, "normal_cn")):
        fields.refuse(copies > MOST_COPIES, [name], f"The limit is {MOST_COPIES} copies")
    for reads, spellings in zip((ref, alt), names, strict=False):
        fields.refuse(reads > MOST_READS, spellings, f"The limit is {MOST_READS:,} reads")
    error = fields.number("error_rate").fillna(DEFAULT_ERROR_RATE)
    fields.refuse((error <= 0) | (error >= 0.5), ["error_rate"], "It must lie above 0 and below 0.5")
    content, notes = _tumour_content(fields, purity)
    tidy = pd.DataFrame(
        {
            "mutation_id": identifiers,
            "sample_id": fields.text(*_SAMPLE, required=True) if fields.has(*_SAMPLE) else stem(source),
            "ref_counts": ref,
            "alt_counts": alt,
            "major_cn": np.maximum(first, second),
            "minor_cn": np.minimum(first, second),
            "normal_cn": normal,
            "tumour_content": content,
            "error_rate": error,
        }
    )
    counts = _usable(ReadCounts(tidy, pd.DataFrame(columns=[*KEY, "reason"]), notes))
    _check_design(counts.table, source)
    return counts


def infer_prevalence(counts: ReadCounts | pd.DataFrame, *, precision: float | None = None) -> Prevalence:
    """Estimate cellular prevalence and clones from one or several samples of a patient.

    Clone 0 is the most prevalent. A mutation's prevalence is its posterior median. Like the standard deviation, it
    allows for doubt about the mutation's clone. A mutation is used in the samples that have a row for it.

    Parameters
    ----------
    counts
        A table is passed through `check_counts`.
    precision
        Of the beta-binomial distribution. The lower it is, the more the read counts may scatter. By default it
        is the one of 50, 200, 1,000 and 10,000 that has the most evidence.

    Returns
    -------
    Prevalence
        The mutations, their clones and the clones' possible trees.

    Examples
    --------
    >>> counts = {"mutation_id": list("abcdef"), "alt_counts": [300] * 3 + [100] * 3, "ref_counts": 900}
    >>> table = pd.DataFrame(counts).assign(major_cn=1, minor_cn=1, tumour_content=0.5)
    >>> infer_prevalence(table).clones["cellular_prevalence"].round(1).tolist()
    [1.0, 0.4]
    """
    counts = counts if isinstance(counts, ReadCounts) else check_counts(counts)
    if precision is not None and not 0 < precision <= 1e8:
        raise InputError(f"The precision must lie above 0 and at most at 1e8, not at {precision}.")
    table = counts.table.reset_index(drop=True)
    if table.empty:
        return Prevalence(pd.DataFrame(columns=RESULT_COLUMNS), counts.dropped, counts.notes)
    mutation, sample = (pd.factorize(table[name], sort=True)[0] for name in KEY)
    columns = {name: table[name].to_numpy() for name in table.columns.drop(KEY)}

    def likelihoods(precision: float, step: int = 1) -> np.ndarray:
        rows = mutation % step == 0
        log_likelihood = np.zeros((mutation.max() // step + 1, sample.max() + 1, len(GRID)))
        chosen = {name: column[rows] for name, column in columns.items()}
        log_likelihood[mutation[rows] // step, sample[rows]] = log_likelihoods(chosen, precision)
        return log_likelihood

    step = mutation.max() // _MUTATIONS_FOR_PRECISION + 1
    precision = precision or max(_PRECISIONS, key=lambda candidate: fit_clones(likelihoods(candidate, step)).bound)
    log_likelihood = likelihoods(precision)
    clones = fit_clones(log_likelihood)
    label, estimates = clones.labels[mutation], mutation_estimates(log_likelihood, clones)
    result = table[KEY].assign(
        cluster_id=label,
        cellular_prevalence=estimates.median[mutation, sample],
        cellular_prevalence_std=estimates.std[mutation, sample],
        cluster_assignment_prob=clones.membership[mutation, label],
        cluster_prevalence=clones.prevalence[label, sample],
    )
    return Prevalence(result.round(4), counts.dropped, counts.notes)


def _tumour_content(fields: Fields, purity: float | None) -> tuple[pd.Series | float, tuple[str, ...]]:
    if fields.has(*_PURITY):
        if purity is not None:
            raise InputError(f"{fields.source} gives the tumour content already. Leave out the purity option.")
        content = fields.number(*_PURITY, required=True)
        fields.refuse((content <= 0) | (content > 1), _PURITY, "It must lie above 0 and at most at 1")
        return content, ()
    if purity is None:
        return 1.0, ("No tumour content is given, so each prevalence is a share of all cells, not of tumour cells.",)
    return checked_purity(purity), ()


def _usable(counts: ReadCounts) -> ReadCounts:
    counts = counts.without(counts.table.duplicated(), "repeated row")
    depth = counts.table["ref_counts"] + counts.table["alt_counts"]
    rules = {
        "no read counts": depth.isna(),
        "no copy number": counts.table[["major_cn", "normal_cn"]].isna().any(axis=1),
        "major copy number 0": counts.table["major_cn"] == 0,
        "normal copy number 0": counts.table["normal_cn"] == 0,
        "no reads in any sample": depth.groupby(counts.table["mutation_id"]).transform("sum") == 0,
    }
    for reason, unusable in rules.items():
        counts = counts.without(unusable[counts.table.index], reason)
    whole = dict.fromkeys(["ref_counts", "alt_counts", "major_cn", "minor_cn", "normal_cn"], np.int64)
    return ReadCounts(counts.table.astype(whole), counts.dropped, counts.notes)


def _check_design(table: pd.DataFrame, source: str | Path) -> None:
    if (repeated := table.duplicated(KEY)).any():
        mutation, sample = table.loc[repeated, KEY].iloc[0]
        raise InputError(f"{source} has different rows for mutation '{mutation}' in sample '{sample}'. Keep one.")
    mutations, samples = table[KEY].nunique()
    if mutations * samples > MOST_CELLS:
        raise InputError(
            f"{source} has {mutations:,} mutations in {samples} samples. The limit is {MOST_CELLS:,} pairs."
        )
    check_one_patient(table["mutation_id"], table["sample_id"], source)


def check_one_patient(mutations: pd.Series, samples: pd.Series, source: str | Path) -> None:
    """Refuse samples that their mutations do not link. One hotspot, or a few common artefacts, are no link."""
    (mutation, _), (sample, names) = pd.factorize(mutations), pd.factorize(samples)
    size, linked = np.bincount(sample), [0]
    for one in linked:  # The list grows by each sample that shares enough with one in it.
        if len(linked) >= len(names):
            return
        shared = np.bincount(sample[np.isin(mutation, mutation[sample == one])], minlength=len(names))
        most = size.min() if len(names) == 2 else np.maximum(size, size[one])  # Of a pair, one may have a single call.
        needed = np.clip(_LEAST_SHARED * np.minimum(size, size[one]), 2, most)
        linked += np.setdiff1d(np.flatnonzero(shared >= needed), linked).tolist()
    if len(linked) < len(names):
        raise InputError(
            f"The {len(names)} samples in {source} seem to be several patients': '{names[0]}' and "
            f"'{names.delete(linked)[0]}' share almost no mutations. Run each patient alone. In files "
            "of calls, `sample` can name the samples of one."
        )
