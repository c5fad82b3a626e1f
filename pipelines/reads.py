"""From a tumour's and its normal's reads to somatic calls, copy number and purity, with either engine."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict, Unpack

import pandas as pd

from omics.clonality.copy_number.fit import CopyNumber, fit_copy_number
from omics.clonality.copy_number.genome import Genome, survey_genome
from omics.clonality.copy_number.seqz import is_facets_pileup, read_profile, write_seqz
from omics.clonality.reads.calling import call_somatic
from omics.clonality.reads.calls import SomaticCalls, merge_calls
from omics.clonality.reads.gc_content import with_gc
from omics.clonality.reads.somatic import CallSettings
from omics.core.outputs import output_folder, write_table
from omics.core.presets import check_preset
from omics.errors import InputError
from omics.io.tables.fields import stem
from pipelines.engines import check_engine
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher
from wrappers.varscan import VarScan, read_varscan_profile

logger = logging.getLogger(__name__)

SEQZ = "sample.seqz.gz"


class CallOptions(TypedDict, total=False):
    """The options of `call` and `call_part`.

    Attributes
    ----------
    targets, panel_of_normals, population, allow_unmatched, cores
        As in `call_somatic`.
    preset, settings
        ``default`` or ``paper``, and a mapping of `CallSettings` to change.
    engine, launcher, time_limit
        ``builtin`` or ``varscan``; the prefix of VarScan's and samtools' commands; and the seconds that each may take.
    """

    targets: str | Path | None
    panel_of_normals: str | Path | None
    population: str | Path | None
    allow_unmatched: bool
    cores: int | None
    preset: str
    settings: Mapping[str, float] | None
    engine: str
    launcher: Launcher
    time_limit: float


def call(
    normal: str | Path,
    tumor: str | Path,
    reference: str | Path,
    out: str | Path,
    *,
    sample: str | None = None,
    **options: Unpack[CallOptions],
) -> SomaticCalls:
    """Call somatic variants, and write them with the seqz file that `copy_number` takes.

    Parameters
    ----------
    normal, tumor, reference, out
        Two indexed BAM or CRAM files, their FASTA file, and the folder for the results.
    sample
        Adds a column with that name to ``somatic.tsv``.
    **options
        See `CallOptions`.

    Returns
    -------
    SomaticCalls

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome, simulate_pair
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> len(call(pair.normal, pair.tumor, genome.reference, mkdtemp()).somatic)
    5
    """
    with output_folder(out, "call") as folder:
        calls = _call((normal, tumor, reference), Path(out, "varscan.log"), **options)
        _write_calls(calls, folder, sample)
    return calls


def call_part(
    normal: str | Path,
    tumor: str | Path,
    reference: str | Path,
    out: str | Path,
    *,
    part: int,
    parts: int,
    **options: Unpack[CallOptions],
) -> None:
    """Call one of several parts of the genome, into the file ``out``, for `gather_calls`.

    Parameters
    ----------
    normal, tumor, reference, out, **options
        As in `call`.
    part, parts
        Which part, numbered from 0, of how many.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome, simulate_pair
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> call_part(pair.normal, pair.tumor, genome.reference, f"{folder}/first", part=0, parts=2)
    """
    options["allow_unmatched"] = True  # `gather_calls` judges the pair.
    _call((normal, tumor, reference), Path(f"{out}.log"), part, parts, **options).save(out)


def gather_calls(parts: Sequence[str | Path], out: str | Path, *, allow_unmatched: bool = False) -> SomaticCalls:
    """Join the files of `call_part`, check the pair as a whole, and write what `call` writes.

    Parameters
    ----------
    parts, out
        The files, and the folder for the results.
    allow_unmatched
        Go on when the samples seem to be swapped or from two people.

    Returns
    -------
    SomaticCalls

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome, simulate_pair
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> call_part(pair.normal, pair.tumor, genome.reference, f"{folder}/all", part=0, parts=1)
    >>> len(gather_calls([f"{folder}/all"], mkdtemp()).somatic)
    5
    """
    with output_folder(out, "call") as folder:
        calls = merge_calls(map(SomaticCalls.load, parts))
        calls.check(allow_unmatched=allow_unmatched)
        _write_calls(calls, folder)
    return calls


def copy_number(
    seqz: str | Path | None,
    out: str | Path,
    *,
    pair: Sequence[str | Path] | None = None,
    varscan: Sequence[str | Path] | None = None,
    reference: str | Path | None = None,
    targets: str | Path | None = None,
    allow_unmatched: bool = False,
    sample: str | None = None,
    sex: str | None = None,
    genome: str | None = None,
    purity: float | None = None,
    ploidy: float | None = None,
    preset: str = "default",
    engine: str = "builtin",
    launcher: Launcher = (),
    utils_launcher: Launcher = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
    cores: int | None = None,
) -> CopyNumber:
    """Estimate purity, ploidy and allele-specific copy number, and write them.

    Parameters
    ----------
    seqz, pair, varscan
        One of: a seqz file or a pileup for FACETS; a normal, a tumour and their reference; or VarScan's ``.snp`` and
        ``.copynumber`` files.
    out, preset
        The folder for the results, and the preset of `fit_copy_number`.
    reference
        For a pileup, the FASTA file, so that depth can be corrected for GC content.
    targets, allow_unmatched
        For a pair, as in `call`.
    sample
        The name in the tables. By default, that of the input file.
    sex, genome
        ``female`` or ``male``, and ``hg19`` or ``hg38``. By default they are inferred.
    purity, ploidy
        Choose the built-in engine's solution nearest to these.
    engine, launcher, utils_launcher, time_limit
        ``builtin`` or ``sequenza``, and how to run Sequenza: see `SequenzaSettings`.

    Returns
    -------
    CopyNumber

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome, simulate_pair
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> copy_number(None, mkdtemp(), pair=(pair.normal, pair.tumor, genome.reference)).status  # A flat genome.
    'not_fitted'
    """
    check_engine(engine, ("sequenza",), launcher or utils_launcher)
    check_preset(preset)
    if sum(source is not None for source in (seqz, pair, varscan)) != 1:
        raise InputError(
            "Give one input: a seqz file, a pileup for FACETS, a BAM pair with its reference, or VarScan's two files."
        )
    pileup = seqz if seqz and Path(seqz).suffix not in (".bam", ".cram") and is_facets_pileup(seqz) else None
    if reference and not pileup:
        raise InputError("`reference` goes with `normal` and `tumor`, or with a pileup for FACETS.")
    if targets and not pair:
        raise InputError("Targets apply only to a BAM pair.")
    if engine == "sequenza" and (purity or ploidy or targets):
        raise InputError("Only the built-in engine takes targets, or chooses a solution by its purity or ploidy.")
    source = Path(seqz or (pair[1] if pair else varscan[0] if varscan else ""))
    log, versions = Path(out, "sequenza.log"), {}
    with output_folder(out, "copy-number") as folder:
        if engine == "sequenza":
            from wrappers import sequenza

            settings = sequenza.SequenzaSettings(
                launcher=launcher, utils_launcher=utils_launcher, time_limit=time_limit
            )
            log.write_text("")
        if pair:
            calls = _call(pair, log, targets=targets, allow_unmatched=allow_unmatched, cores=cores)
            profile, genome = calls.profile, genome or calls.build
            if engine == "sequenza":
                seqz = folder / SEQZ
                versions["sequenza-utils"] = sequenza.make_seqz(pair, seqz, log=log, settings=settings, cores=cores)
        elif varscan:
            profile = read_varscan_profile(*varscan)
        elif pileup:
            profile, seqz = with_gc(read_profile(pileup), reference) if reference else read_profile(pileup), None
            if not reference:
                logger.info("A pileup has no GC content. Give `reference` to correct the depth for it.")
        if seqz is None:
            write_seqz(profile, seqz := folder / SEQZ)
        survey = survey_genome(read_profile(seqz), sex=sex, build=genome)
        if engine == "sequenza":
            result, versions["sequenza"] = sequenza.run_sequenza(
                Path(seqz), survey, folder / "sequenza", log=log, settings=settings, preset=preset, cores=cores
            )
        else:
            result = fit_copy_number(survey, preset=preset, purity=purity, ploidy=ploidy)
        build = survey.build and survey.build.name
        sample = sample or re.sub(r"\.(seqz|bam|cram|snp|snp_pileup|pileup|dat)$", "", stem(source))
        _write_copy_number(result, folder, sample, {"sex": survey.sex, "build": build})
        _draw_copy_number(survey, result, folder, surface=engine == "builtin")
        about = {"engine": engine, "versions": versions, "input": str(source.absolute()), "preset": preset}
        _write_record(folder / "copy-number.json", about | {"chosen_purity": purity, "chosen_ploidy": ploidy})
    return result


def _call(
    files: Sequence[str | Path],
    log: Path,
    part: int = 0,
    parts: int = 1,
    *,
    targets: str | Path | None = None,
    panel_of_normals: str | Path | None = None,
    population: str | Path | None = None,
    allow_unmatched: bool = False,
    cores: int | None = None,
    preset: str = "default",
    settings: Mapping[str, float] | None = None,
    engine: str = "builtin",
    launcher: Launcher = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> SomaticCalls:
    check_engine(engine, ("varscan",), launcher)
    for name in ("artefact_filters", "join_adjacent", "tumor_in_normal"):
        if engine == "varscan" and (settings or {}).get(name):
            raise InputError(f"Only the built-in engine takes `{name}`.")
    return call_somatic(
        *files,
        targets=targets,
        panel_of_normals=panel_of_normals,
        population=population,
        settings=CallSettings.preset(preset, **(settings or {})),
        allow_unmatched=allow_unmatched,
        cores=cores,
        part=part,
        parts=parts,
        engine=VarScan(log, launcher, time_limit) if engine == "varscan" else None,
    )


def _write_calls(calls: SomaticCalls, folder: Path, sample: str | None = None) -> None:
    somatic = calls.somatic
    # A row that names only the tumour tells later steps that it was sequenced, and has no call.
    named = (somatic if len(somatic) else somatic.reindex([0])).assign(sample=sample)
    table = named if sample else somatic
    write_table(table.assign(build=calls.build) if calls.build else table, folder / "somatic.tsv")
    write_table(calls.filtered, folder / "filtered.tsv")
    write_table(calls.dropped, folder / "dropped.tsv")
    calls.write_vcf(folder / "somatic.vcf")
    write_seqz(calls.profile, folder / SEQZ)
    about = {key: value for key, value in calls.about.items() if key != "contigs"}
    _write_record(folder / "call.json", about | {"build": calls.build, "counts": dict(sorted(calls.tally.items()))})
    dropped = ", ".join(f"{row.variants:,} {row.reason}" for row in calls.dropped.itertuples() if row.variants)
    logger.info("%s somatic calls. Dropped: %s.", f"{len(somatic):,}", dropped or "none")


def _write_copy_number(result: CopyNumber, folder: Path, sample: str, found: Mapping[str, object]) -> None:
    low, high = result.purity_interval
    summary = {"purity": result.purity, "ploidy": result.ploidy, "purity_lower": low, "purity_upper": high}
    tables = {
        "purity": pd.DataFrame([{**summary, "status": result.status, **found, "note": result.note or None}]),
        "segments": result.segments.assign(build=found["build"]) if found["build"] else result.segments,
        "alternatives": result.alternatives,
    }
    for name, table in tables.items():
        write_table(table.assign(sample=sample)[["sample", *table.columns]], folder / f"{name}.tsv")
    if result.status == "not_fitted":
        logger.warning("The sample cannot be fitted, so its purity is left missing. %s", result.note)
        return
    logger.info("Purity %.2f, ploidy %.2f, %d segments.", result.purity, result.ploidy, len(result.segments))
    if result.note:
        logger.warning("%s See alternatives.tsv.", result.note)


def _draw_copy_number(genome: Genome, result: CopyNumber, folder: Path, *, surface: bool) -> None:
    from omics.plots import plot_genome, plot_purity_ploidy, save_figure

    save_figure(plot_genome(genome, result), folder / "genome.png", dpi=150)
    if surface:
        save_figure(plot_purity_ploidy(result), folder / "purity_ploidy.png", dpi=150)


def _write_record(path: Path, about: Mapping[str, object]) -> None:
    path.write_text(json.dumps({"prognomics": version("prognomics"), **about}, indent=2) + "\n")
