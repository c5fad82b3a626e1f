"""The built-in somatic caller."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from omics.clonality.reads.alignments import OpenPair, Pair
from omics.clonality.reads.calls import SomaticCalls, merge_calls
from omics.clonality.reads.pairing import check_reference
from omics.clonality.reads.regions import Region, plan_regions
from omics.clonality.reads.somatic import CallSettings, judge_sites
from omics.core.parallel import count_cores, in_threads

MOST_THREADS = 16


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
    """
    from omics.clonality.reads.pileup import pile_up

    pair, rules = Pair.of(normal, tumor, reference), settings or CallSettings()
    regions = plan_regions(pair, targets, part=part, parts=parts)
    threads = count_threads(cores, len(regions))
    idle = SimpleQueue[OpenPair]()

    def call_region(region: Region) -> SomaticCalls:
        files = idle.get()
        try:
            pileup = pile_up(files, region, rules)
        finally:
            idle.put(files)
        check_reference(pileup.tally, pair.reference)
        bins = pileup.bins.assign(chrom=region.contig.name)
        return SomaticCalls.from_sites(pileup.sites, judge_sites(pileup.sites, rules), bins, pileup.tally)

    with ExitStack() as stack:
        for _ in range(threads):
            idle.put(stack.enter_context(pair.open()))
        pieces = list(in_threads(call_region, regions, threads, "Calling variants"))
    about = describe_call(pair, targets, rules, parts, engine="builtin")
    calls = merge_calls(pieces, about | {"indexed_reads": {} if targets else pair.indexed_reads()}, (part,))
    if parts == 1:
        calls.check(allow_unmatched=allow_unmatched)
    return calls


def describe_call(pair: Pair, targets: str | Path | None, settings: CallSettings, parts: int, **engine: Any) -> dict:
    """Return the ``about`` of `SomaticCalls`."""
    return {
        **engine,
        **{name: str(path) for name, path in asdict(pair).items()},
        "targets": targets and str(Path(targets).absolute()),
        "settings": asdict(settings),
        "parts": parts,
        "contigs": [[contig.name, contig.length] for contig in pair.contigs(warn=False)],
    }


def count_threads(cores: int | None, tasks: int) -> int:
    """Return how many threads to start. By default there is one for each core that this process may use."""
    return max(1, min(count_cores(cores), tasks, MOST_THREADS))
