"""Ranks genes by the mean cellular prevalence of their mutations, and tells drivers from long passengers."""

import math

import numpy as np
import pandas as pd
from scipy.special import betainc
from scipy.stats import false_discovery_control

from omics.clonality.prevalence.counted_calls import is_counted, sequenced_patients

# The 20 genes that exomes of every kind show mutated most often (Shyr et al., BMC Medical Genomics 2014, "FLAGS").
FLAGS = (
    *("TTN", "MUC16", "OBSCN", "AHNAK2", "SYNE1", "FLG", "MUC5B", "DNAH17", "PLEC", "DST"),
    *("SYNE2", "NEB", "HSPG2", "LAMA5", "AHNAK", "HMCN1", "USH2A", "DNAH11", "MACF1", "MUC17"),
)
RECURRENT, CANDIDATE, PASSENGER, RARE = "recurrent", "candidate", "possible passenger", "rare"
_FALSE_DISCOVERIES = 0.1
_FEW_CALLS = 20  # No patient with so few is hypermutated, whatever the others have.
_SHORTEST_GENE = 300
_LONG = 2.0  # Times the background of the median gene.
# The shape of the gamma distribution of genes' mutation rates: about their length, and where that is unknown.
_SHAPE, _SHAPE_WITHOUT_LENGTH = 4.0, 1.0


def hypermutated_patients(counted: pd.DataFrame) -> pd.Index:
    """Return the patients with over ten times the median number of calls, or five if they are Tukey's far outliers."""
    burden = counted["patient"].value_counts()
    lower, median, upper = np.quantile(burden, [0.25, 0.5, 0.75]) if len(burden) else (0, 0, 0)
    return burden.index[burden > max(np.clip(upper + 3 * (upper - lower), 5 * median, 10 * median), _FEW_CALLS)]


def fewest_patients(sequenced: int, preset: str = "default") -> int:
    """Return how many patients must have a gene mutated for it to be ranked."""
    if preset == "paper":
        return max(5, round(sequenced / 20) + 1)
    return max(2, min(5, sequenced // 4), math.ceil(sequenced / 20))


def rank_genes(mutations: pd.DataFrame, *, preset: str = "default", min_patients: int | None = None) -> pd.DataFrame:
    """Rank the genes of a mutation table that has ``scaled_prevalence``.

    Returns
    -------
    pandas.DataFrame
        One row for each mutated gene, the best first: ``gene``, ``patients``, ``mean_prevalence``, ``rank``
        (missing for a gene that cannot be selected), ``status``, ``ranked_patients`` (without the hypermutated),
        ``expected_patients`` (from the background) and ``q_value``.
    """
    paper = preset == "paper"
    gene, genes = pd.factorize(mutations["gene"])
    patient, patients = pd.factorize(mutations["patient"])
    counted = is_counted(mutations, preset)
    left_out = [] if paper else hypermutated_patients(mutations.loc[counted, ["patient"]])
    usual = ~patients.isin(left_out)
    calls = pd.Series(mutations["scaled_prevalence"].to_numpy()[counted], (gene * len(patients) + patient)[counted])
    pairs = calls.groupby(level=0).max()  # A gene counts once in a patient, by its most prevalent mutation.
    ranked = pairs[usual[pairs.index % len(patients)]]
    averaged = calls if paper else ranked
    table = pd.DataFrame(
        {
            "gene": genes,
            "patients": np.bincount(pairs.index // len(patients), minlength=len(genes)),
            "mean_prevalence": averaged.groupby(averaged.index // len(patients)).mean().reindex(range(len(genes))),
            "ranked_patients": np.bincount(ranked.index // len(patients), minlength=len(genes)),
        }
    )
    table = table.assign(status=CANDIDATE, expected_patients=np.nan, q_value=np.nan)
    if not paper and len(ranked):
        _compare_with_background(table, mutations, gene, usual[patient])
    fewest = min_patients or fewest_patients(len(sequenced_patients(mutations)) - len(left_out), preset)
    table.loc[table["ranked_patients"] < fewest, "status"] = RARE
    return _in_order(table[table["patients"] > 0])


def _compare_with_background(table: pd.DataFrame, mutations: pd.DataFrame, gene: np.ndarray, usual: np.ndarray) -> None:
    """Test each gene's count against a negative binomial, whose mean comes from its length and its silent calls."""
    length = _coding_lengths(mutations, gene, len(table))
    known = np.isfinite(length)
    length = np.where(known, length, np.median(length[known]) if known.any() else 1)
    share = length / length.sum()
    is_silent = mutations["consequence"].isin(["synonymous_variant"]) & mutations["filter"].isin(["PASS"])
    silent = np.bincount(gene[is_silent.to_numpy() & usual & (gene >= 0)], minlength=len(table))
    prior = np.where(known, _SHAPE, _SHAPE_WITHOUT_LENGTH)
    shape, observed = prior + silent, table["ranked_patients"].to_numpy()
    expected = observed.sum() * share * shape / (prior + silent.sum() * share)
    by_silent_calls = (silent - 1) * observed.sum() / max(silent.sum(), 1)
    expected = np.where(known, expected, np.maximum(expected, by_silent_calls))  # Their only guide to length.
    p_values = np.ones(len(table))
    tested = observed > 1
    p_values[tested] = betainc(observed[tested], shape[tested], (expected / (expected + shape))[tested])
    q_values = false_discovery_control(p_values)
    in_excess = q_values <= _FALSE_DISCOVERIES
    passenger = table["gene"].isin(FLAGS) | (~in_excess & (expected > _LONG * np.median(expected)))
    status = np.where(passenger, PASSENGER, np.where(in_excess & known, RECURRENT, CANDIDATE))
    table["status"], table["expected_patients"], table["q_value"] = status.astype(object), expected, q_values


def _coding_lengths(mutations: pd.DataFrame, gene: np.ndarray, genes: int) -> np.ndarray:
    """Take each gene's length from the table, or estimate it from the farthest of its mutations, silent ones too."""
    stated, farthest = np.full((2, genes + 1), np.nan)  # The last place takes the calls without a gene.
    position = mutations["coding_position"].to_numpy(float)
    np.fmax.at(stated, gene, mutations["coding_length"].to_numpy(float))
    np.fmax.at(farthest, gene, position)
    seen = np.bincount(gene[np.isfinite(position)] % (genes + 1), minlength=genes + 1)
    estimated = farthest * (1 + 1 / np.maximum(seen, 1))
    return np.maximum(np.where(np.isnan(stated), estimated, stated), _SHORTEST_GENE)[:-1]


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    tier = table["status"].map({RECURRENT: 0, CANDIDATE: 1, PASSENGER: 2, RARE: 3}).to_numpy(int)
    prevalence = np.where(tier < 3, table["mean_prevalence"].fillna(-1).round(6), 0)
    order = np.lexsort((table["gene"].to_numpy(str), -table["patients"].to_numpy(), -prevalence, tier))
    table = table.iloc[order].reset_index(drop=True)
    table["rank"] = pd.Series(range(1, np.sum(tier < 2) + 1), dtype="Int64")
    first = ["gene", "patients", "mean_prevalence", "rank", "status"]
    return table[[*first, *table.columns.drop(first)]]
