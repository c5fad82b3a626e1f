"""Somatic calling: the plan and the checks that every engine shares, and the built-in engine."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue

from omics.clonality.reads.alignments import OpenPair, Pair
from omics.clonality.reads.calls import SomaticCalls, merge_calls
from omics.clonality.reads.known_sites import KnownSites
from omics.clonality.reads.regions import Region, plan_regions
from omics.clonality.reads.somatic import CallSettings
from omics.core.parallel import count_cores, in_threads

MOST_THREADS = 16

Engine = Callable[[Pair, list[Region], CallSettings, int | None], tuple[list[SomaticCalls], dict[str, object]]]
"""Calls regions on so many cores. Returns their calls, and its name (``engine``) with what else should be recorded."""


def call_somatic(
    normal: str | Path,
    tumor: str | Path,
    reference: str | Path,
    *,
    targets: str | Path | None = None,
    settings: CallSettings | None = None,
    panel_of_normals: str | Path | None = None,
    population: str | Path | None = None,
    allow_unmatched: bool = False,
    cores: int | None = None,
    part: int = 0,
    parts: int = 1,
    engine: Engine | None = None,
) -> SomaticCalls:
    """Call somatic SNVs and indels, and measure depth ratios and allele frequencies, in one pass over the reads.

    Parameters
    ----------
    normal, tumor
        Sorted, indexed BAM or CRAM files.
    reference
        The FASTA file that they were aligned to.
    targets
        A BED file of the positions to analyse. By default, all that have reads.
    settings
        The thresholds.
    panel_of_normals, population
        VCF files of recurrent artefacts, and of inherited variants with their frequency ``AF``. Calls that the first
        lists, or that are common in the second, are dropped.
    allow_unmatched
        Whether to go on when the samples seem to be swapped or from two people.
    cores
        By default, all.
    part, parts
        Analyse only this share of the genome, numbered from 0. Join the parts with `merge_calls`, then `check` them.
    engine
        An outside caller, in place of the built-in one.

    Returns
    -------
    SomaticCalls
        The calls (``somatic``), the near misses (``filtered``), and the ``profile`` for copy number.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome, simulate_pair
    >>> genome = simulate_genome(folder := mkdtemp(), chromosomes=1, targets=10, spacing=2000)
    >>> pair = simulate_pair(genome, folder, clones=[1.0], mutations=5, copy_number=[(1, 1), (1, 1)])
    >>> len(call_somatic(pair.normal, pair.tumor, genome.reference).somatic)
    5
    """
    pair, settings = Pair.of(normal, tumor, reference), settings or CallSettings()
    regions = plan_regions(pair, targets, part=part, parts=parts)
    contigs = pair.contigs(warn=False)
    lists = {
        "panel_of_normals": (panel_of_normals, None),
        "common_variant": (population, settings.max_population_frequency),
    }
    known = {reason: KnownSites(path, contigs, least) for reason, (path, least) in lists.items() if path}
    pieces, about = (engine or _call_regions)(pair, regions, settings, cores)
    asked = {name: str(path) for name, path in asdict(pair).items()} | {
        "targets": targets and str(Path(targets).absolute()),
        "settings": asdict(settings),
        **({"known_sites": {reason: str(sites.path) for reason, sites in known.items()}} if known else {}),
        "parts": parts,
        "contigs": [[contig.name, contig.length] for contig in contigs],
        "indexed_reads": {} if targets or engine else pair.indexed_reads(),
    }
    calls = merge_calls(pieces, asked | about, (part,))
    for reason, sites in known.items() if len(calls.candidates) else ():
        calls = calls.without(sites.holds, reason)
    if parts == 1:
        calls.check(allow_unmatched=allow_unmatched)
    return calls


def _call_regions(
    pair: Pair, regions: list[Region], settings: CallSettings, cores: int | None
) -> tuple[list[SomaticCalls], dict[str, object]]:
    from omics.clonality.reads.pileup import call_region

    threads, idle = count_threads(cores, len(regions)), SimpleQueue[OpenPair]()

    def call(region: Region) -> SomaticCalls:
        files = idle.get()
        try:
            return call_region(files, region, settings)
        finally:
            idle.put(files)

    with ExitStack() as stack:
        for _ in range(threads):
            idle.put(stack.enter_context(pair.open()))
        return list(in_threads(call, regions, threads, "Calling variants")), {"engine": "builtin"}


def count_threads(cores: int | None, tasks: int) -> int:
    """Return how many threads to start. By default there is one for each core that this process may use."""
    return max(1, min(count_cores(cores), tasks, MOST_THREADS))
