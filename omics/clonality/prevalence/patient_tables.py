"""Joins one patient's calls, copy number, prevalence and annotation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.prevalence.copy_states import (
    copy_number_source,
    copy_states,
    estimate_purity,
    matching_segments,
    site_columns,
)
from omics.clonality.prevalence.counted_calls import is_call, is_measured
from omics.core.builds import plain_chromosome
from omics.errors import InputError
from omics.io.tables.fields import recode

_ASSUMPTIONS = ["tumour_content", "purity_source", "copy_number_source"]
_COUNTS = ["ref_counts", "alt_counts", "major_cn", "minor_cn", "normal_cn"]


def own_rows(table: pd.DataFrame, name: str | None, source: str | Path) -> pd.DataFrame:
    """Return the rows of this sample or patient. A table of one sample is theirs, whatever it calls it."""
    samples = table["sample"]
    for rows in (table, table[samples == name], table[table.get("patient", samples) == name]):
        if rows["sample"].nunique() == 1:
            return rows
    problem = f"not just one is '{name}'" if name else "none is chosen"
    raise InputError(
        f"{source} holds {samples.nunique()} samples, such as '{samples.iloc[0]}', and {problem}. "
        "Name the sample as each file does, or give its own file."
    )


def with_whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Make positions and counts integers, so that they are written without a decimal point."""
    names = ("pos", "coding_position", "coding_length", "ref_counts", "alt_counts", "cluster_id")
    return table.astype({name: "Int64" for name in names if name in table and not (table[name] % 1 > 0).any()})


def mutation_ids(table: pd.DataFrame) -> pd.Series:
    """Name each mutation ``chrom:pos:ref:alt``, or by its gene and row where it has no position."""
    chrom, pos = recode(table["chrom"], plain_chromosome).map(str), table["pos"].astype("Int64").astype(str)
    names = chrom + ":" + pos + ":" + table["ref"].map(str) + ":" + table["alt"].map(str)
    return names.where(table["pos"].notna(), table["gene"].map(str) + ":" + table.index.astype(str))


def prevalence_table(
    calls: pd.DataFrame,
    segments: pd.DataFrame | None,
    *,
    sample: str,
    purity: float = np.nan,
    ploidy: float = np.nan,
    male: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Return one tumour's PASS calls in PyClone-VI's input columns, and a sentence on each thing assumed."""
    calls = calls[is_measured(calls)].drop(columns="patient", errors="ignore")
    if calls.empty:
        return pd.DataFrame(columns=["mutation_id", "sample_id", *_COUNTS, *_ASSUMPTIONS]), []
    segments, notes = matching_segments(calls, segments)
    sites = site_columns(calls, segments, male)
    sources = {
        "purity_source": "measured" if purity > 0 else "estimated",
        "copy_number_source": copy_number_source(sites),
    }
    if not purity > 0:
        purity = estimate_purity(sites)
        notes.append("no purity was measured, so it was estimated from the allele fractions.")
    if assumed := np.sum(~(sites["major_cn"] > 0)):
        notes.append(f"{assumed} of {len(calls)} calls have no allele-specific copy number, so theirs was assumed.")
    counts = pd.DataFrame(sites | copy_states(sites, purity, ploidy), index=calls.index)[_COUNTS].astype(int)
    names = pd.DataFrame({"mutation_id": mutation_ids(calls), "sample_id": sample})
    return names.join(counts).assign(tumour_content=purity, **sources), notes


def unmeasured_calls(calls: pd.DataFrame, sample: str) -> pd.DataFrame:
    """Return ``mutation_id``, ``sample_id`` and ``reason`` of the calls that `prevalence_table` leaves out."""
    calls = calls[is_call(calls) & ~is_measured(calls)]
    reason = ("filter: " + calls["filter"]).where(calls["filter"] != "PASS", "no variant read, or no read counts")
    return pd.DataFrame({"mutation_id": mutation_ids(calls), "sample_id": sample, "reason": reason})


def joined_mutations(calls: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Add to one tumour's calls any ``annotation``, their ``prevalence``, and from ``counts`` what was assumed."""
    calls, names = calls.copy(), mutation_ids(calls)

    def add(table: pd.DataFrame, keys: pd.Series, columns: dict[str, str]) -> None:
        found = table.set_axis(keys)[~keys.duplicated().to_numpy()].reindex(index=names, columns=list(columns))
        calls[list(columns.values())] = found.set_axis(calls.index)

    if (annotation := tables.get("annotation")) is not None:
        same = ["gene", "gene_id", "consequence", "coding_position", "coding_length"]
        add(annotation, mutation_ids(annotation), {name: name for name in same} | {"transcript": "transcripts"})
    renamed = {"cellular_prevalence": "prevalence", "cellular_prevalence_std": "prevalence_std"}
    add(tables["prevalence"], tables["prevalence"]["mutation_id"], renamed | {"cluster_id": "cluster_id"})
    add(tables["counts"], tables["counts"]["mutation_id"], {name: name for name in _ASSUMPTIONS})
    return calls
