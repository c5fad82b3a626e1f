"""Somatic calling: the plan and the checks that every engine shares, and the built-in engine."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue

from omics.clonality.reads.alignments import OpenPair, Pair
from omics.clonality.reads.calls import SomaticCalls, merge_calls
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
    allow_unmatched
        Whether to go on when the samples seem to be swapped or from two people.
    part, parts
        Analyse only this share of the genome, numbered from 0. Join the parts with `merge_calls`, then `check` them.
    engine
        An outside caller, in place of the built-in one.
    """
    pair, settings = Pair.of(normal, tumor, reference), settings or CallSettings()
    regions = plan_regions(pair, targets, part=part, parts=parts)
    pieces, about = (engine or _call_regions)(pair, regions, settings, cores)
    about |= {name: str(path) for name, path in asdict(pair).items()} | {
        "targets": targets and str(Path(targets).absolute()),
        "settings": asdict(settings),
        "parts": parts,
        "contigs": [[contig.name, contig.length] for contig in pair.contigs(warn=False)],
        "indexed_reads": {} if targets or engine else pair.indexed_reads(),
    }
    calls = merge_calls(pieces, about, (part,))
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
