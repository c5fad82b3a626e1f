"""A second look at the reads of each possible call, for the marks of misplaced and misaligned reads.

The kinds of artefact are those that MuTect and Mutect2 filter. Only reads that cover the site are used, so no result
depends on windows or targets.
"""

import numpy as np

from omics.clonality.reads.bam_kernels import (
    ALL,
    COUNTED,
    DOUBTFUL,
    FLANK,
    NEAR_END,
    OTHER_READS,
    VARIANT_READS,
    inspect_sites,
)
from omics.clonality.reads.read_stream import ReadStream
from omics.clonality.reads.somatic import fisher_tail

MARKS = ("mapping", "read_position", "clustered", "joins_next")
_INHERITED = 0.2  # The share of the normal's reads from which a nearby change is the patient's own.
_LEAST_LINKED_READS = 3


def find_marks(streams: list[ReadStream], alleles: np.ndarray, flanks: np.ndarray, min_quality: int) -> np.ndarray:
    """Return a row for each of `MARKS`, which tells the sites that have it. The arguments are `inspect_sites`'."""
    (normal, normal_nearby), (tumor, nearby) = (
        inspect_sites(stream.data, *stream.covering(alleles[:, 0]), alleles, flanks, min_quality) for stream in streams
    )
    variant, other, both = tumor[:, VARIANT_READS].T, tumor[:, OTHER_READS].T, (normal + tumor).sum(axis=1).T

    def unlike_other_reads(kind: int, of: int, share: float) -> np.ndarray:
        found = variant[kind] > share * variant[of]
        table = np.array([variant[kind], variant[of] - variant[kind], other[kind], other[of] - other[kind]])
        found[found] = fisher_tail(*table[:, found]) < 0.05
        return found

    covered, changed = nearby[:, VARIANT_READS].swapaxes(0, 1)
    normal_covered, normal_changed = normal_nearby.sum(axis=1).swapaxes(0, 1)
    linked = (changed >= _LEAST_LINKED_READS) & (2 * changed > covered) & (normal_changed < _INHERITED * normal_covered)
    linked[:, FLANK] = True
    events = linked[:, 0] + (linked[:, 1:] & ~linked[:, :-1]).sum(axis=1)  # Adjacent changes are one event.
    together, alone = changed[:, FLANK + 1], nearby[:, OTHER_READS, 1, FLANK + 1]
    marks = [
        (2 * both[COUNTED] <= both[ALL]) | unlike_other_reads(DOUBTFUL, ALL, 0.5),
        unlike_other_reads(NEAR_END, COUNTED, 0.75),
        events >= 3,
        together > 0.8 * (covered[:, FLANK + 1] + alone),
    ]
    return np.array(marks)
