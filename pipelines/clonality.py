"""Prevalence and annotation, from files to files. Each function imports only what its engine needs."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from omics.core.outputs import check_not_input, write_table
from omics.errors import InputError
from omics.io.formats.consequences import UNTRANSLATED
from omics.io.tables.fields import CHROMOSOME, named, stem
from omics.io.tables.reader import read_header, read_table
from pipelines.engines import check_engine
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher

if TYPE_CHECKING:
    from omics.clonality.annotation.annotate import Annotation
    from omics.clonality.prevalence.inference import Prevalence

logger = logging.getLogger(__name__)

File = str | Path


def estimate_prevalence(
    table: File,
    out: File,
    *,
    engine: str = "builtin",
    purity: File | float | None = None,
    segments: File | None = None,
    sample: str | None = None,
    sex: str | None = None,
    seed: int = 0,
    launcher: Launcher = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> "Prevalence":
    """Estimate one patient's cellular prevalences from a table in PyClone-VI's input columns, or from calls.

    Calls (a VCF, a MAF or ``somatic.tsv``) are joined to ``segments`` and ``purity`` as in `prevalence_input`.
    Beside ``out``, as NAME.clones.tsv, NAME.dropped.tsv and NAME.tool.log, go the clones, the unusable rows and an
    outside tool's log. The engine is "builtin" (which needs no seed), "pyclone" or "pyclone-vi".
    """
    from omics.clonality.prevalence.inference import check_counts, infer_prevalence, read_counts

    check_engine(engine, ("pyclone", "pyclone-vi"), launcher)
    _check_output(out, table, segments, purity if isinstance(purity, str | Path) else None)
    if _holds_calls(table):
        joined, unused = _counts_of_calls(table, segments, purity, sample, sex)
        counts = check_counts(joined, source=table)
        counts = replace(counts, dropped=pd.concat([unused, counts.dropped], ignore_index=True))
    elif segments or sample or sex or isinstance(purity, str | Path):
        raise InputError(
            f"{table} is in PyClone's columns, so it takes no segments, sample, sex or file of purities. "
            "Leave them out, or give the calls with their chromosomes and positions."
        )
    else:
        counts = read_counts(table, purity=purity)
    if engine == "builtin":
        result = infer_prevalence(counts)
    else:
        from wrappers import pyclone

        log = _beside(out, "tool.log")
        if engine == "pyclone":
            settings = pyclone.PyCloneSettings(seed=seed, launcher=launcher, time_limit=time_limit)
            result = pyclone.run_pyclone(counts, log, settings)
        else:
            variational = pyclone.PyCloneVISettings(seed=seed, launcher=launcher, time_limit=time_limit)
            result = pyclone.run_pyclone_vi(counts, log, variational)
        _record_version(log, result.engine)
    for note in result.notes:
        logger.warning(note)
    _log_counts("row(s) dropped", result.dropped["reason"])
    write_table(result.dropped, _beside(out, "dropped.tsv"))
    write_table(result.clones, _beside(out, "clones.tsv"))
    write_table(result.mutations, out)
    logger.info("%d mutations in %d clone(s).", *result.mutations[["mutation_id", "cluster_id"]].nunique())
    return result


def annotate(
    variants: File,
    out: File,
    *,
    genes: File,
    reference: File | None = None,
    engine: str = "builtin",
    launcher: Launcher = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> "Annotation":
    """Write the gene, region and consequence of each variant. For ANNOVAR, ``genes`` is its gene database's file."""
    from omics.clonality.variants import read_variants

    check_engine(engine, ("annovar",), launcher)
    _check_output(out, variants, genes, reference)
    table = read_variants(variants)
    if engine == "builtin":
        from omics.clonality import annotate_variants, read_gene_model

        result = annotate_variants(table, read_gene_model(genes), reference)
        if reference is None and (unknown := (result.variants["consequence"] == UNTRANSLATED).sum()):
            logger.warning("%d coding substitution(s) need a reference FASTA to tell silent from non-silent.", unknown)
    else:
        from wrappers.annovar import run_annovar

        log = _beside(out, "tool.log")
        result = run_annovar(table, Path(genes), log, launcher=launcher, time_limit=time_limit)
        _record_version(log, result.engine)
    _log_counts("variant(s) not fully annotated", result.variants["problem"])
    write_table(result.variants, out)
    return result


def prevalence_input(
    somatic: File,
    segments: File | None,
    purity: File | float | None,
    out: File,
    *,
    sample: str = "tumour",
    sex: str | None = None,
) -> pd.DataFrame:
    """Join one tumour's calls to its segments and purity, as input for `estimate_prevalence`.

    The calls are any file that `omics.io.formats.maf.read_mutations` reads. What is missing is assumed, with a warning.
    """
    table, unused = _counts_of_calls(somatic, segments, purity, sample, sex)
    _log_counts("call(s) get no prevalence", unused["reason"])
    write_table(table, out)
    return table


def _holds_calls(path: File) -> bool:
    from omics.io.formats.vcf import is_vcf

    if is_vcf(path):
        return True
    header = read_header(path)
    return any(map(named(*CHROMOSOME), header)) and not any(map(named("mutation_id"), header))


def _counts_of_calls(
    somatic: File, segments: File | None, purity: File | float | None, sample: str | None, sex: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one tumour's `prevalence_table`, and the calls that it lacks with their reasons."""
    from omics.clonality.prevalence.patient_tables import own_rows, prevalence_table, unmeasured_calls
    from omics.io.formats.maf import read_mutations
    from omics.io.formats.purity import checked_purity, read_purity
    from omics.io.formats.segments import read_segments

    calls = own_rows(read_mutations(somatic, allow_empty=True), sample, somatic)
    sample = sample or calls["sample"].iloc[0]
    measured, ploidy = np.nan, np.nan
    if isinstance(purity, str | Path):
        measured, ploidy = own_rows(read_purity(purity), sample, purity)[["purity", "ploidy"]].iloc[0]
    elif purity is not None:
        measured = checked_purity(purity)
    spans = None
    if segments is not None and len(read_table(segments, allow_empty=True)):  # A sample that was not fitted has none.
        spans = own_rows(read_segments(segments), sample, segments)
    male = (sex or "").casefold() in ("m", "male", "xy")
    table, notes = prevalence_table(calls, spans, sample=sample, purity=measured, ploidy=ploidy, male=male)
    for note in notes:
        logger.warning("Cellular prevalence: %s", note)
    return table, unmeasured_calls(calls, sample)


def _check_output(out: File, *inputs: File | None) -> None:
    if Path(out).is_dir():
        raise InputError(f"{out} is a folder. Name a file to write.")
    check_not_input(out, *inputs)


def _beside(out: File, ending: str) -> Path:
    return Path(out).with_name(f"{stem(out)}.{ending}")


def _record_version(log: Path, engine: str) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as stream:
        stream.write(f"# Finished with {engine}\n")
    logger.info("%s wrote its log to %s.", engine, log)


def _log_counts(what: str, reasons: pd.Series) -> None:
    for reason, count in reasons.value_counts().items():
        logger.warning("%d %s: %s.", count, what, reason)
