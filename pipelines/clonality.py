"""Prevalence and annotation, from files to files. Each function imports only what its engine needs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from omics.core.outputs import check_not_input, output_file, write_table
from omics.errors import InputError
from omics.io.formats.consequences import UNTRANSLATED
from omics.io.tables.fields import CHROMOSOME, named, stem
from omics.io.tables.reader import read_header
from pipelines.engines import check_engine
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher

if TYPE_CHECKING:
    from omics.clonality.annotation.annotate import Annotation
    from omics.clonality.prevalence.inference import Prevalence

logger = logging.getLogger(__name__)

File = str | Path
Files = File | Sequence[File]


def estimate_prevalence(
    table: Files,
    out: File,
    *,
    engine: str = "builtin",
    purity: Files | float | None = None,
    segments: Files | None = None,
    sample: str | Sequence[str] | None = None,
    sex: str | None = None,
    accept_filters: Sequence[str] = (),
    seed: int = 0,
    launcher: Launcher = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> "Prevalence":
    """Estimate one patient's cellular prevalences, and write them.

    Parameters
    ----------
    table
        A table in PyClone-VI's input columns, or calls: VCFs, a MAF or ``somatic.tsv``.
    out
        Beside it, as NAME.clones.tsv, NAME.tree.tsv, NAME.dropped.tsv and NAME.tool.log, go the clones, their possible
        parents, the unusable rows and an outside tool's log.
    engine, launcher, time_limit
        "builtin" (which needs no seed), "pyclone" or "pyclone-vi"; a tool's command prefix, and its seconds.
    purity, segments, sample, sex
        For calls, as in `prevalence_input`.
    accept_filters
        The values of the calls' filter that count as passing.

    Returns
    -------
    Prevalence

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> counts = {"mutation_id": ["a", "b"], "ref_counts": 70, "alt_counts": [30, 9], "major_cn": 1, "minor_cn": 1}
    >>> pd.DataFrame(counts).to_csv(path := Path(mkdtemp(), "counts.csv"), index=False)
    >>> len(estimate_prevalence(path, path.with_name("prevalence.tsv"), purity=0.6).mutations)
    2
    """
    from omics.clonality.prevalence.inference import check_counts, infer_prevalence, read_counts
    from omics.clonality.prevalence.tree import describe_tree

    check_engine(engine, ("pyclone", "pyclone-vi"), launcher)
    files, purities = _listed(table), [] if isinstance(purity, float | int) else _listed(purity)
    _check_output(out, *files, *_listed(segments), *purities)
    if all(map(_holds_calls, files)):
        joined, unused = _counts_of_calls(files, segments, purity, sample, sex, accept_filters)
        counts = check_counts(joined, source=files[0])
        counts = replace(counts, dropped=pd.concat([unused, counts.dropped], ignore_index=True))
    elif segments or sample or sex or purities or accept_filters or len(files) > 1:
        raise InputError(
            f"{files[0]} is in PyClone's columns, so it takes no other table, segments, sample, sex, filters or file "
            "of purities. Leave them out, or give the calls with their chromosomes and positions."
        )
    else:
        counts = read_counts(files[0], purity=purity if isinstance(purity, float | int) else None)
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
    with output_file(out) as path:
        write_table(result.mutations, path)
        for name, companion in {
            "clones": result.clones,
            "tree": (tree := result.tree),
            "dropped": result.dropped,
        }.items():
            write_table(companion, _beside(path, f"{name}.tsv"))
    logger.info("%d mutations in %d clone(s).", *result.mutations[["mutation_id", "cluster_id"]].nunique())
    if len(tree) > 1:
        logger.info(describe_tree(tree))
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
    if engine == "builtin":
        from omics.clonality import annotate_variants, read_gene_model
        from omics.core.parallel import in_threads

        readers: list[Callable[[], Any]] = [lambda: read_variants(variants), lambda: read_gene_model(genes)]
        table, model = in_threads(lambda read: read(), readers, 2)
        result = annotate_variants(table, model, reference)
        if reference is None and (unknown := (result.table["consequence"] == UNTRANSLATED).sum()):
            logger.warning("%d coding substitution(s) need a reference FASTA to tell silent from non-silent.", unknown)
    else:
        from wrappers.annovar import run_annovar

        log = _beside(out, "tool.log")
        result = run_annovar(read_variants(variants), Path(genes), log, launcher=launcher, time_limit=time_limit)
        _record_version(log, result.engine)
    _log_counts("variant(s) not fully annotated", result.table["problem"])
    with output_file(out) as path:
        write_table(result.table, path)
    return result


def prevalence_input(
    somatic: Files,
    segments: Files | None,
    purity: Files | float | None,
    out: File,
    *,
    sample: str | Sequence[str] = "tumour",
    sex: str | None = None,
) -> pd.DataFrame:
    r"""Join the calls of one patient's tumours to their segments and purity, as input for `estimate_prevalence`.

    Parameters
    ----------
    somatic, segments, purity
        Files of calls and of segments, and a file or a number. What is missing is assumed, with a warning.
    out
        The file to write.
    sample, sex
        The tumours to take from files that hold several. With "male", X has one copy.

    Returns
    -------
    pandas.DataFrame
        PyClone-VI's input columns.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> path = Path(mkdtemp(), "calls.csv")
    >>> _ = path.write_text("chrom,pos,ref,alt,ref_counts,alt_counts\n1,99,C,T,70,30\n")
    >>> prevalence_input(path, None, 0.6, path.with_name("counts.tsv"))["tumour_content"].tolist()
    [0.6]
    """
    table, unused = _counts_of_calls(_listed(somatic), segments, purity, sample, sex, ())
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
    files: list[File],
    segments: Files | None,
    purity: Files | float | None,
    sample: str | Sequence[str] | None,
    sex: str | None,
    accepted: Sequence[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one patient's `prevalence_table`, and the calls that it lacks with their reasons."""
    from omics.clonality.prevalence import patient_tables
    from omics.io.formats.calls import accepting
    from omics.io.formats.maf import one_row_each, read_mutations
    from omics.io.formats.purity import checked_purity, read_purity
    from omics.io.formats.segments import read_segments

    def own(paths: Files | None, read: Callable[[File], pd.DataFrame], names: list[str]) -> pd.DataFrame | None:
        tables = [(table, path) for path in _listed(paths) if len(table := read(path))]  # A failed fit has no segments.
        rows = [patient_tables.own_rows(table, names, path) if names else table for table, path in tables]
        return pd.concat(rows, ignore_index=True) if rows else None

    calls = one_row_each(own(files, partial(read_mutations, allow_empty=True, every_sample=True), _listed(sample)))
    calls["filter"] = accepting(calls["filter"], accepted)
    if not sample:  # Of samples that the VCF does not label, one without calls is the normal.
        calls = calls[calls["sample"].isin(calls["sample"][calls["filter"] != "not in the tumour"])]
        patient_tables.check_one_patients_calls(calls, files[0])
    names = calls["sample"].unique().tolist()
    if len(_listed(sample)) > 1 and (absent := [name for name in _listed(sample) if name not in names]):
        raise InputError(f"{files[0]} has no sample '{absent[0]}'. It has: {', '.join(names[:10])}.")
    if isinstance(purity, float | int):
        purities = pd.DataFrame({"sample": names, "purity": checked_purity(purity), "ploidy": np.nan})
    else:
        purities = own(purity, read_purity, names)
    spans = own(segments, partial(read_segments, allow_empty=True), names)
    if any(table is not None and not table["sample"].isin(names).all() for table in (purities, spans)):
        raise InputError(f"The purities or segments do not name their samples as the calls do: {', '.join(names)}.")
    male = (sex or "").casefold() in ("m", "male", "xy")
    table = patient_tables.prevalence_table(calls, spans, purities, male=male)
    return table, patient_tables.unmeasured_calls(calls, table)


def _listed(given: Files | None) -> list[Any]:
    return [] if given is None else [given] if isinstance(given, str | Path) else list(given)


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
    for reason, count in reasons.dropna().astype(object).value_counts().items():
        logger.warning("%d %s: %s.", count, what, reason)
