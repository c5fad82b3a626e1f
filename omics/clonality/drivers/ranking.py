"""Ranks genes by the mean cellular prevalence of their mutations, and tells drivers from long passengers."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from omics.clonality.drivers.background import compare_with_background
from omics.clonality.prevalence.counted_calls import by_gene, covered, is_counted, sequenced_patients

# The 20 genes that exomes of every kind show mutated most often (Shyr et al., BMC Medical Genomics 2014, "FLAGS").
FLAGS = (
    *("TTN", "MUC16", "OBSCN", "AHNAK2", "SYNE1", "FLG", "MUC5B", "DNAH17", "PLEC", "DST"),
    *("SYNE2", "NEB", "HSPG2", "LAMA5", "AHNAK", "HMCN1", "USH2A", "DNAH11", "MACF1", "MUC17"),
)
RECURRENT, CANDIDATE, PASSENGER, RARE = "recurrent", "candidate", "possible passenger", "rare"
_FALSE_DISCOVERIES = 0.1
_FEW_CALLS = 20  # No patient with so few is hypermutated, whatever the others have.
_LONG = 2.0  # Times the background of the median gene.
_BEYOND_DOUBT = 1e-4  # The q-value that spares a gene from having to be mutated in 5% of the patients.
_NOTABLE = 0.01  # The p-value that a candidate needs to stand beside recurrent genes.


def hypermutated_patients(counted: pd.DataFrame) -> pd.Index:
    """Return the patients with over ten times the median number of calls, or five if they are Tukey's far outliers."""
    burden = counted["patient"].value_counts()
    lower, median, upper = np.quantile(burden, [0.25, 0.5, 0.75]) if len(burden) else (0, 0, 0)
    return burden.index[burden > max(np.clip(upper + 3 * (upper - lower), 5 * median, 10 * median), _FEW_CALLS)]


def fewest_patients(sequenced: np.ndarray, preset: str = "default") -> np.ndarray:
    """Return how many of those sequenced for a gene must have it mutated for it to be ranked."""
    if preset == "paper":
        return np.maximum(5, np.round(sequenced / 20) + 1)
    return np.maximum(np.clip(sequenced // 4, 2, 5), np.ceil(sequenced / 20))


def rank_genes(mutations: pd.DataFrame, *, preset: str = "default", min_patients: int | None = None) -> pd.DataFrame:
    """Rank the genes of a mutation table that has ``scaled_prevalence``.

    Returns
    -------
    pandas.DataFrame
        One row for each mutated gene, the best first: ``gene``, ``patients``, ``mean_prevalence``, ``rank``
        (missing for a gene that cannot be selected), ``status``, ``ranked_patients`` (without the hypermutated),
        ``expected_patients`` (from the background), ``q_value`` and ``score`` (the mean, shrunk by its evidence).
    """
    paper, rows = preset == "paper", by_gene(mutations)
    counted = is_counted(rows, preset)
    left_out = [] if paper else hypermutated_patients(rows.loc[counted, ["patient"]])
    (gene, genes), (patient, patients) = pd.factorize(rows["gene"]), pd.factorize(rows["patient"])
    usual = ~patients.isin(left_out)[patient]
    silent = rows["consequence"].isin(["synonymous_variant"]) & rows["filter"].isin(["PASS"]) & usual
    calls = rows[["scaled_prevalence", "consequence", "coding_position", "coding_length"]]
    calls = calls.assign(gene=gene, pair=gene * len(patients) + patient, usual=usual, silent=silent)
    # A gene counts once in a patient, by its most prevalent mutation.
    pairs = calls[counted].sort_values("scaled_prevalence", ascending=False, kind="stable").drop_duplicates("pair")
    hits = pairs[pairs["usual"]]
    averaged = (calls[counted] if paper else hits).groupby("gene")["scaled_prevalence"].mean()
    table = pd.DataFrame({"gene": genes, "patients": np.bincount(pairs["gene"], minlength=len(genes))})
    table["mean_prevalence"], table["ranked_patients"] = averaged, np.bincount(hits["gene"], minlength=len(genes))
    table = table.assign(status=CANDIDATE, expected_patients=np.nan, q_value=np.nan, score=table["mean_prevalence"])
    panel, holds = covered(mutations, sequenced_patients(mutations).difference(left_out), genes)
    sequenced = np.maximum(np.bincount(panel % len(holds), minlength=len(holds)) @ holds, table["ranked_patients"])
    common = fewest_patients(sequenced.to_numpy(), preset)
    fewest = min_patients or common
    if not paper and len(hits):
        _judge(table, compare_with_background(calls[gene >= 0], hits, sequenced.to_numpy() / sequenced.max()), common)
        if min_patients is None:
            fewest = np.where(table["q_value"] <= _BEYOND_DOUBT, np.minimum(fewest, 5), fewest)
    table.loc[table["ranked_patients"] < fewest, "status"] = RARE
    return _in_order(table[table["patients"] > 0])


def _judge(table: pd.DataFrame, background: pd.DataFrame, common: np.ndarray) -> None:
    """Give each gene its status, and shrink its mean prevalence by the share of its patients that chance explains."""
    expected, observed = background["expected_patients"], table["ranked_patients"]
    q_values = false_discovery_control(background["p_value"].to_numpy())
    in_excess = q_values <= _FALSE_DISCOVERIES
    flagged = table["gene"].isin(FLAGS)
    recurrent = in_excess & background["is_known"] & ~flagged
    doubtful = (background["p_value"] > _NOTABLE) & recurrent.any()
    passenger = flagged | doubtful | (~in_excess & (expected > _LONG * expected.median()))
    table["status"] = np.select([recurrent, passenger], [RECURRENT, PASSENGER], CANDIDATE).astype(object)
    table["expected_patients"], table["q_value"] = expected, q_values
    evidence = np.maximum(observed - expected, 0.1) / (observed + common)
    table["score"] = table["mean_prevalence"].fillna(table["mean_prevalence"].isna().all() * 1.0) * evidence


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    tier = table["status"].map({RECURRENT: 1, CANDIDATE: 1, PASSENGER: 2, RARE: 3}).to_numpy(int)
    score = np.where(tier < 3, table["score"].fillna(-1).round(6), 0)
    order = np.lexsort((table["gene"].to_numpy(str), -table["patients"].to_numpy(), -score, tier))
    table = table.iloc[order].reset_index(drop=True)
    table["rank"] = pd.Series(range(1, np.sum(tier < 2) + 1), dtype="Int64")
    first = ["gene", "patients", "mean_prevalence", "rank", "status"]
    return table[[*first, *table.columns.drop(first)]]
