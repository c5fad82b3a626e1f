"""Somatic calls and copy number against simulated truth, and calls on real reads."""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.experiments import main
from benchmarks.timing import DATA
from omics.clonality.copy_number.fit import fit_copy_number
from omics.clonality.copy_number.genome import survey_genome
from omics.clonality.reads.calling import call_somatic
from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.clonality.reads.somatic import CallSettings


def same_state(ours: pd.DataFrame, theirs: pd.DataFrame) -> float:
    """Return the share of their segments' length on which ours have the same major and minor copy number."""
    both = theirs.dropna(subset="major_cn").merge(ours, on=["chrom", "major_cn", "minor_cn"])
    overlap = np.minimum(both["end_x"], both["end_y"]) - np.maximum(both["start_x"], both["start_y"])
    return overlap.clip(lower=0).sum() / (theirs["end"] - theirs["start"]).sum()


def truth():
    """Calls and copy number fits in six simulated pairs at each purity."""
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        genome = simulate_genome(folder, chromosomes=10, targets=40, spacing=5000)
        for seed, purity in enumerate(np.repeat([0.0, 0.15, 0.25, 0.4, 0.6, 0.8, 1.0], 6), 100):
            doubled = [(2, 2), (2, 2), (2, 2), (2, 1), (2, 1), (2, 0), (3, 2), (4, 2)]
            states = [doubled[i] for i in rng.integers(len(doubled), size=20)] if seed % 3 == 2 else None
            pair = simulate_pair(genome, folder, purity=purity, copy_number=states, seed=seed)
            row = {"purity": purity}
            for preset in ("paper", "default"):
                calls = call_somatic(
                    pair.normal, pair.tumor, genome.reference, settings=CallSettings.preset(preset), cores=1
                )
                true = len(calls.somatic.merge(pair.variants, on=["chrom", "pos", "ref", "alt"]))
                row |= {f"{preset}_true": true, f"{preset}_false": len(calls.somatic) - true}
            fit = fit_copy_number(survey_genome(calls.profile))
            right = abs(fit.purity - purity) <= 0.03 + 1e-9 and abs(fit.ploidy - pair.ploidy) <= 0.1
            rows.append(row | {"right" if right else "wrong" if fit.status == "fitted" else fit.status: 1})
    yield from pd.DataFrame(rows).groupby("purity").sum().astype(int).reset_index().to_dict("records")


def real_calls(data: Path = DATA) -> Iterator[dict]:
    """Default calls on slices of real reads whose true variants are known."""
    folder = data / "tumours/reads"
    sites = pd.read_csv(folder / "tumour_in_normal/ensemble.tsv", sep="\t")
    spiked = pd.read_csv(folder / "dream_spiked/truth.chr20.vcf", sep="\t", comment="#", header=None)
    truths = {
        "dream_negatives": [],
        "dream_spiked": spiked[1],
        "tumour_in_normal": sites["POS"][sites["ID"].str.contains("rs|True")],
    }
    for name, truth in truths.items():
        calls = call_somatic(*(folder / name / file for file in ("normal.bam", "tumor.bam", "ref.fa.gz"))).somatic
        true = int(calls["pos"].isin(truth).sum())
        yield {"reads": name, "true": true, "other": len(calls) - true}


def cram() -> Iterator[dict]:
    """Seconds for `call` on one core, and for samtools to decode the same pair: 3 Mb at 80x, medians of three."""
    with tempfile.TemporaryDirectory() as folder:

        def run(command: str) -> None:
            subprocess.run(command, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        inputs.reads(Path(folder), 3000, 0)
        run("for s in normal tumor; do samtools view -C -T ref.fa -o $s.cram $s.bam; samtools index $s.cram; done")
        for kind in ("bam", "cram"):
            files = f"--normal normal.{kind} --tumor tumor.{kind} --reference ref.fa"
            commands = {
                "call": f"{sys.executable} -m pipelines -q call {files} --cores 1 --out out",
                "samtools": f"for s in normal tumor; do samtools view -u -T ref.fa $s.{kind}; done",
            }
            times = {name: timeit.repeat(partial(run, one), number=1, repeat=3) for name, one in commands.items()}
            yield {"format": kind} | {name: np.median(seconds) for name, seconds in times.items()}


if __name__ == "__main__":
    main(truth, real_calls, cram)
