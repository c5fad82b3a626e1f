"""Simulated reads with planted drivers, and the sheet and config that take them through the workflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.core.cohort import Cohort
from omics.core.outputs import write_table
from omics.core.progress import track

DRIVERS = ("GENE7", "GENE31", "GENE58", "GENE84", "GENE112")
"""Mutated in the founder clone, and mostly in the subtype with the worst prognosis."""
LATE_GENES = ("GENE19", "GENE66", "GENE99")
"""Mutated more often than the drivers, but only in a subclone."""

_CLONES = (1.0, 0.55, 0.25)
_DRIVER_SHARE_WORST, _DRIVER_SHARE_OTHERS, _LATE_SHARE = 0.7, 0.1, 0.5


def simulate_reads(
    cohort: Cohort, folder: Path, *, patients: int, targets: int = 40, passenger_share: float = 0.04, seed: int = 0
) -> None:
    """Write a genome, BAM pairs, ``samples.tsv`` and ``truth.tsv`` for the first patients of a simulated cohort.

    Parameters
    ----------
    targets
        Genes of 600 bases on each of six chromosomes; 20 or more.
    passenger_share
        Passenger mutations of each patient, as a share of the number of genes.
    """
    rng = np.random.default_rng(seed)
    genome = simulate_genome(folder, targets=targets, spacing=8_000_000 // targets, seed=seed)
    sequenced = cohort.clinical[:patients]
    worst = (sequenced["true_subtype"] == 1).to_numpy()
    early = {
        gene: _some(worst, _DRIVER_SHARE_WORST, rng) | _some(~worst, _DRIVER_SHARE_OTHERS, rng) for gene in DRIVERS
    }
    late = {gene: _some(np.ones_like(worst), _LATE_SHARE, rng) for gene in LATE_GENES}
    truth, passengers = [], round(passenger_share * len(genome.genes))
    for position, patient in enumerate(track(sequenced.index, "Simulating reads")):
        planted = {gene: _CLONES[0] for gene, carriers in early.items() if carriers[position]}
        planted |= {gene: _CLONES[1] for gene, carriers in late.items() if carriers[position]}
        purity, own_seed = round(rng.uniform(0.55, 0.9), 2), int(rng.integers(2**31))
        pair = simulate_pair(
            genome,
            folder / patient,
            purity=purity,
            clones=_CLONES,
            mutations=passengers,
            drivers=planted,
            seed=own_seed,
        )
        truth.append(pair.variants.assign(patient=patient, purity=purity, driver=pair.variants["gene"].isin(DRIVERS)))
    sheet = pd.DataFrame({name: sequenced.index + f"/{name}.bam" for name in ("normal", "tumor")}, sequenced.index)
    write_table(sheet, folder / "samples.tsv", index=True)
    write_table(pd.concat(truth).set_index("patient"), folder / "truth.tsv", index=True)


def write_example_config(folder: Path, settings: Mapping[str, Any]) -> Path:
    """Write the config for a folder of simulated reads. ``settings`` names the cohort and adds other keys."""
    files = {"samples": "samples.tsv", "reference": "ref.fa", "targets": "targets.bed", "genes": "genes.refFlat"}
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump({**files, **settings}, sort_keys=False), encoding="utf-8")
    return path


def _some(among: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Choose this share of the patients ``among`` at random."""
    chosen = rng.choice(np.flatnonzero(among), round(share * among.sum()), replace=False)
    return np.isin(np.arange(len(among)), chosen)
