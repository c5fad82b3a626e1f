import random
from itertools import groupby

import pysam
import pytest

from omics.clonality.reads.simulate import simulate_genome, simulate_pair


@pytest.fixture(scope="session")
def genome(tmp_path_factory):
    return simulate_genome(tmp_path_factory.mktemp("genome"), chromosomes=4, targets=30, spacing=5000)


@pytest.fixture(scope="session")
def patient(genome, tmp_path_factory):
    states = [(1, 1), (2, 1), (1, 0), (1, 1), (2, 0), (1, 1), (3, 1), (1, 0)]
    return simulate_pair(genome, tmp_path_factory.mktemp("pair"), copy_number=states, drivers={"GENE7": 1.0}, seed=1)


@pytest.fixture
def call(cli, genome, patient, tmp_path):
    """call(*options, tumor=path) runs the command on the simulated patient, with any of the three files replaced."""

    def run(*options, out="out", **files):
        files = {"normal": patient.normal, "tumor": patient.tumor, "reference": genome.reference, **files}
        named = [word for name, path in files.items() for word in (f"--{name}", path)]
        return cli("call", *named, "--out", tmp_path / out, *options)

    return run


@pytest.fixture(scope="session")
def awkward_pair():
    """awkward_pair(folder, seed) writes noisy reads with overlapping mates, clips, indels and every flag."""

    def write(folder, seed, fragments=1500, length=6000, clean_anchors=False):
        rng = random.Random(seed)
        reference = rng.choices("ACGT", k=length)
        (folder / "ref.fa").write_text(">c\n" + "".join(reference[:100]).lower() + "".join(reference[100:]) + "\n")
        sites = {place: rng.choice(["snv", "snv", "snv", "+", "-"]) for place in range(50, length - 200, 9)}
        for name in ("normal", "tumor"):
            shares = [0, 0, 0, 0, 0.03, 0.06, 0.5, 1] if name == "normal" else [0, 0.06, 0.1, 0.2, 0.5, 1]
            variants = {place: (kind, rng.choice(shares)) for place, kind in sites.items()}
            starts = [int(rng.betavariate(1, 2) * (length - 300)) for _ in range(fragments)]
            reads = [
                read
                for number, start in enumerate(starts)
                for read in _fragment(f"{name}:{number}", start, reference, variants, rng, clean_anchors)
            ]
            with pysam.AlignmentFile(
                folder / f"{name}.bam", "wb", reference_names=["c"], reference_lengths=[length]
            ) as out:
                for read in sorted(reads, key=lambda read: read.reference_start):
                    out.write(read)
            pysam.index(str(folder / f"{name}.bam"))
        return folder / "normal.bam", folder / "tumor.bam", folder / "ref.fa"

    return write


def _fragment(name, start, reference, variants, rng, clean_anchors):
    starts, extra = (start, start + rng.randrange(90)), rng.choice([0] * 20 + [256, 512, 1024, -2])
    draws = [rng.random() for _ in range(200)]
    for own, mate, flag in ((*starts, 99), (*starts[::-1], 147))[:: rng.choice([1, -1])]:
        clip = rng.choice([0, 0, 3])
        bases, cigar, place = ["A"] * clip, [4] * clip, own
        while len(bases) < 51 or cigar[-1] != 0:
            kind, share = variants.get(place, (None, 0))
            kind = kind if draws[place - start] < share or (share and rng.random() < 0.02) else None
            wrong = rng.random() < 0.02 and not (clean_anchors and kind in ("+", "-"))
            other = "ACGT"[("ACGT".index(reference[place]) + 1) % 4]
            bases.append(rng.choice("ACGTN") if wrong else other if kind == "snv" else reference[place])
            cigar.append(0)
            size = rng.choice([1, 2, 2, 2]) if kind in ("+", "-") else 0
            bases += ["G"] * size * (kind == "+")
            cigar += [1 if kind == "+" else 2] * size
            place += 1 + size * (kind == "-")
        read = pysam.AlignedSegment()
        read.query_name, read.flag, read.query_sequence = name, flag + extra, "".join(bases)
        read.reference_id = read.next_reference_id = 0
        read.reference_start, read.next_reference_start = own, mate
        read.template_length = (starts[1] - starts[0] + 50) * (1 if flag == 99 else -1)
        read.mapping_quality = rng.choice([0, 1] + [60] * 15)
        read.cigartuples = [(kind, len([*run])) for kind, run in groupby(cigar)]
        read.query_qualities = rng.choices([2, 7, 13, 14, 15, 18, 19, 30, 30, 30, 40, 40], k=len(bases))
        yield read
