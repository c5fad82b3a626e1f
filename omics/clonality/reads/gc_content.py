"""GC content from the reference, for a profile whose file has none."""

from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.copy_number.seqz import BIN
from omics.clonality.reads.alignments import open_reference
from omics.core.builds import plain_chromosome, plain_chromosomes
from omics.errors import InputError


def with_gc(profile: pd.DataFrame, reference: str | Path) -> pd.DataFrame:
    """Give each row the GC content of the `BIN` bases around it. Rows where the FASTA file has none are left out."""
    with open_reference(Path(reference).absolute()) as fasta:
        names = {plain_chromosome(name): name for name in fasta.references}
        chroms = plain_chromosomes(profile["chrom"], names).map(names)
        lengths = chroms.map(dict(zip(fasta.references, fasta.lengths, strict=True)))
        if lengths.isna().all() or (profile["pos"] > lengths).any():
            raise InputError(f"The pileup has positions that {reference} lacks. Give the reference of its build.")
        strong, known = np.zeros((2, len(profile)))
        for row, (name, start) in enumerate(zip(chroms, (profile["pos"] - BIN // 2).clip(lower=0), strict=True)):
            bases = fasta.fetch(name, start, start + BIN).upper() if isinstance(name, str) else ""
            strong[row], known[row] = bases.count("G") + bases.count("C"), len(bases) - bases.count("N")
    return profile.assign(gc=100 * strong / known.clip(1))[known > 0]
