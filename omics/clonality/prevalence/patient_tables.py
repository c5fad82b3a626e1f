"""Joins one patient's calls, copy number, prevalence and annotation."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from omics.clinical.barcodes import parse_barcode, patient_id
from omics.clonality.prevalence.copy_states import (
    copy_number_source,
    copy_states,
    estimate_purity,
    matching_segments,
    site_columns,
)
from omics.clonality.prevalence.counted_calls import is_call, is_measured
from omics.clonality.prevalence.inference import KEY, check_one_patient
from omics.core.builds import plain_chromosome
from omics.errors import InputError
from omics.io.tables.fields import recode

logger = logging.getLogger(__name__)

_ASSUMPTIONS = ["tumour_content", "purity_source", "copy_number_source"]
_COUNTS = ["ref_counts", "alt_counts", "major_cn", "minor_cn", "normal_cn"]
_UNCALLED_DEPTH = 60  # No read among so many rules out just what callers detect: over 5% of the reads.


def own_rows(table: pd.DataFrame, names: Sequence[str], source: object) -> pd.DataFrame:
    """Return the rows of these samples, or of this patient's. A table of one sample is theirs, whatever it calls it."""
    samples = table["sample"]
    if len(names) == 1 and samples.nunique() == 1:
        return table.assign(sample=names[0])
    for rows in (table[samples.isin(names)], table[_patients(table).isin(names)]):
        if len(rows):
            return rows.assign(sample=names[0]) if len(names) == rows["sample"].nunique() == 1 else rows
    raise InputError(
        f"{source} holds {samples.nunique()} sample(s), such as '{samples.iloc[0]}', and none is '{names[0]}'. "
        "Name the sample as each file does, or give its own file."
    )


def check_one_patients_calls(calls: pd.DataFrame, source: object) -> None:
    """Refuse the calls of several patients, as their names show, or else their mutations."""
    patients = _patients(calls).dropna().unique()
    if len(patients) > 1:
        raise InputError(f"{source} holds {len(patients)} patients, such as '{patients[0]}'. Choose one with `sample`.")
    if not len(patients):
        calls = calls[is_measured(calls)]
        check_one_patient(mutation_ids(calls), calls["sample"], str(source))


def _patients(table: pd.DataFrame) -> pd.Series:
    return table.get("patient", recode(table["sample"], lambda name: parse_barcode(name) and patient_id(name)))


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
    calls: pd.DataFrame, segments: pd.DataFrame | None, purity: pd.DataFrame | None, *, male: bool = False
) -> pd.DataFrame:
    """Return one patient's calls in PyClone-VI's input columns, with a warning on each thing assumed.

    A mutation that passes in any sample gets a row in each. The three tables name the samples alike.
    """
    calls = calls.drop(columns="patient", errors="ignore").assign(mutation_id=mutation_ids(calls))
    called = calls[is_measured(calls)]
    if called.empty:
        return pd.DataFrame(columns=["mutation_id", "sample_id", *_COUNTS, *_ASSUMPTIONS])
    segments, notes = matching_segments(called, segments)
    sites, samples, tables = called.drop_duplicates("mutation_id"), called["sample"].unique(), []
    in_all = called.groupby("mutation_id")["sample"].transform("nunique") == len(samples)
    for sample in samples:
        seen = calls[(calls["sample"] == sample) & calls["mutation_id"].isin(sites["mutation_id"])]
        seen = seen.dropna(subset=["ref_counts", "alt_counts"])
        depth = min((seen["ref_counts"] + seen["alt_counts"]).median(), _UNCALLED_DEPTH)
        unseen = sites.loc[~sites["mutation_id"].isin(seen["mutation_id"]), ["mutation_id", "chrom", "pos"]]
        rows = pd.concat([seen, unseen.assign(ref_counts=round(depth), alt_counts=0)], ignore_index=True)
        founders = called[(called["sample"] == sample) & (in_all | (in_all.sum() < 3 * len(samples)))]
        spans, measured = (None if t is None else t[t["sample"] == sample] for t in (segments, purity))
        table, assumed = _sample_table(rows, rows["mutation_id"].isin(founders["mutation_id"]), spans, measured, male)
        if len(unseen):
            assumed.append(
                f"{len(unseen)} calls of other samples have no counts, and are taken as 0 of {depth:.0f} reads."
            )
        tables.append(table.assign(sample_id=sample))
        notes += [f"in {sample}, {note}" if len(samples) > 1 else note for note in assumed]
    for note in notes:
        logger.warning("Cellular prevalence: %s", note)
    return pd.concat(tables, ignore_index=True)[["mutation_id", "sample_id", *_COUNTS, *_ASSUMPTIONS]]


def _sample_table(
    calls: pd.DataFrame, founders: pd.Series, segments: pd.DataFrame | None, purity: pd.DataFrame | None, male: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Add copy number and purity to one sample's counts. A missing purity is estimated from the ``founders``."""
    sites, notes = site_columns(calls, segments, male), []
    content, ploidy = (np.nan, np.nan) if purity is None or purity.empty else purity[["purity", "ploidy"]].iloc[0]
    sources = {"purity_source": "measured" if content > 0 else "estimated"}
    if not content > 0:
        content = estimate_purity({name: column[founders] for name, column in sites.items()})
        notes.append("no purity was measured, so it was estimated from the allele fractions.")
    if assumed := np.sum(~(sites["major_cn"] > 0)):
        notes.append(f"{assumed} of {len(calls)} calls have no allele-specific copy number, so theirs was assumed.")
    counts = pd.DataFrame(sites | copy_states(sites, content, ploidy))[_COUNTS].astype(int)
    sources["copy_number_source"] = copy_number_source(sites)
    return counts.assign(mutation_id=calls["mutation_id"], tumour_content=content, **sources), notes


def unmeasured_calls(calls: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return ``mutation_id``, ``sample_id`` and ``reason`` of the calls that a `prevalence_table` leaves out."""
    calls = calls[is_call(calls)]
    reason = ("filter: " + calls["filter"]).where(calls["filter"] != "PASS", "no variant read, or no read counts")
    listed = pd.DataFrame({"mutation_id": mutation_ids(calls), "sample_id": calls["sample"], "reason": reason})
    return listed[~listed.set_index(KEY).index.isin(table.set_index(KEY).index)]


def joined_mutations(calls: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Add to one tumour's calls any ``annotation``, their ``prevalence``, and from ``counts`` what was assumed."""
    calls, names = calls.copy(), mutation_ids(calls)

    def add(table: pd.DataFrame, keys: pd.Series, columns: dict[str, str]) -> None:
        found = table.set_axis(keys)[~keys.duplicated().to_numpy()].reindex(index=names, columns=list(columns))
        calls[list(columns.values())] = found.set_axis(calls.index)

    if (annotation := tables.get("annotation")) is not None:
        same = ["gene", "gene_id", "consequence", "other_genes", "coding_position", "coding_length"]
        add(annotation, mutation_ids(annotation), {name: name for name in same} | {"transcript": "transcripts"})
    names = names.where(is_measured(calls), "")  # Another sample may have given one to a call that failed here.
    renamed = {"cellular_prevalence": "prevalence", "cellular_prevalence_std": "prevalence_std"}
    add(tables["prevalence"], tables["prevalence"]["mutation_id"], renamed | {"cluster_id": "cluster_id"})
    add(tables["counts"], tables["counts"]["mutation_id"], {name: name for name in _ASSUMPTIONS})
    return calls
