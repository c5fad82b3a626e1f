import gzip
import random
import shutil
import struct
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pysam
import pytest

from omics.clonality.reads import bam_kernels, read_stream
from omics.clonality.reads.calling import call_somatic
from omics.clonality.reads.simulate import simulate_genome, simulate_pair
from omics.errors import InputError


def assert_refused(result, message, tmp_path):
    assert result.code == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()


def _compress(data):
    """Return one BGZF block."""
    packed = gzip.compress(data, 1)[10:]
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(packed) + 17) + packed


def copy_with_index(source, target, data=None):
    target.write_bytes(source.read_bytes() if data is None else data)
    shutil.copy(f"{source}.bai", f"{target}.bai")
    return target


def rewrite(source, target, change):
    with pysam.AlignmentFile(source) as old:
        header = pysam.AlignmentHeader.from_text(change(str(old.header)))
        with pysam.AlignmentFile(target, "wb0", header=header) as new:
            for read in old:
                new.write(read)
    pysam.index(str(target))
    return target


def test_missing_unindexed_and_foreign_files(call, patient, genome, tmp_path):
    assert_refused(call(tumor=tmp_path / "absent.bam"), "There is no file", tmp_path)
    assert_refused(call(tumor=shutil.copy(patient.tumor, tmp_path)), "samtools index", tmp_path)
    assert_refused(call(tumor=genome.reference), "neither BAM nor CRAM", tmp_path)
    (tmp_path / "ref.fa.gz").write_bytes(gzip.compress(genome.reference.read_bytes(), 1))
    assert_refused(call(reference=tmp_path / "ref.fa.gz"), "bgzip, not gzip", tmp_path)


def test_unsorted(call, awkward_pair, tmp_path):
    normal, tumor, reference = awkward_pair(tmp_path, 0, fragments=100)
    pysam.sort("-n", "-o", str(tmp_path / "named.bam"), str(tumor))
    assert_refused(call(normal=normal, tumor=tmp_path / "named.bam", reference=reference), "not sorted", tmp_path)
    with pysam.AlignmentFile(tumor) as old, pysam.AlignmentFile(tmp_path / "lies.bam", "wb", template=old) as new:
        reads = list(old)
        for read in reads[:50] + reads[:49:-1]:
            new.write(read)
    shutil.copy(f"{tumor}.bai", tmp_path / "lies.bam.bai")
    assert_refused(call(normal=normal, tumor=tmp_path / "lies.bam", reference=reference), "not sorted", tmp_path)


@pytest.mark.parametrize("harm", ["cut", "cut and closed", "overwritten", "another index"])
def test_damaged(call, patient, tmp_path, harm):
    data, half = patient.tumor.read_bytes(), patient.tumor.stat().st_size // 2
    harmed = {
        "cut": data[:half],
        "cut and closed": data[:half] + data[-28:],
        "overwritten": data[:half] + bytes(50) + data[half + 50 :],
        "another index": patient.normal.read_bytes(),
    }
    assert_refused(call(tumor=copy_with_index(patient.tumor, tmp_path / "t.bam", harmed[harm])), "damaged", tmp_path)


def test_file_cut_between_two_reads_is_noticed(call, patient, tmp_path):
    whole = rewrite(patient.tumor, tmp_path / "whole.bam", str)
    data, end = whole.read_bytes(), 0
    while end < 0.99 * len(data):
        end += int.from_bytes(data[end + 16 : end + 18], "little") + 1
    assert_refused(call(tumor=copy_with_index(whole, tmp_path / "t.bam", data[:end] + data[-28:])), "damaged", tmp_path)


def odd_record(record, rng):
    """The read with any CIGAR, name, bases and qualities that the format can hold."""
    cigar = [(rng.randrange(9), rng.choice([0, 1, 1, 2, 5, 30, 400])) for _ in range(rng.choice([0, 1, 2, 3, 8]))]
    cigar = [(kind, rng.choice([span, span, 2**28 - 1]) if kind in (2, 3, 5, 6) else span) for kind, span in cigar]
    length = sum(span for kind, span in cigar if kind in (0, 1, 4, 7, 8)) * (rng.random() < 0.9)
    name = rng.choice([record[36 : 36 + record[12]], b"", b"*\0"])
    fixed = bytearray(record[4:36])
    fixed[8], fixed[12:14], fixed[16:20] = len(name), struct.pack("<H", len(cigar)), struct.pack("<i", length)
    rest = b"".join(struct.pack("<I", span << 4 | kind) for kind, span in cigar) + rng.randbytes((length + 1) // 2)
    body = fixed + name + rest + rng.choice([b"\xff" * length, rng.randbytes(length)])
    return struct.pack("<i", len(body)) + body


def test_corrupt_records_never_lead_compiled_code_out_of_bounds(awkward_pair, tmp_path, monkeypatch):
    for name, function in vars(bam_kernels).copy().items():
        if hasattr(function, "py_func"):
            monkeypatch.setattr(bam_kernels, name, numba.njit(boundscheck=True)(function.py_func))
    _, tumor, _ = awkward_pair(tmp_path, 1, fragments=40, length=500)
    with pysam.AlignmentFile(tumor) as file:
        records = [read_stream._encode(read) for read in file]
    rng, states, reference = random.Random(0), set(), np.ones(300, np.uint8)
    for trial in range(5000):
        if trial % 10 == 0:
            chosen = [odd_record(record, rng) if rng.random() < 0.5 else record for record in records]
            starts, clean = np.cumsum([0, *map(len, chosen)])[:-1], np.frombuffer(b"".join(chosen), np.uint8)
        data = clean[: rng.choice([None, rng.randrange(len(clean))])].copy()
        for start in rng.choices(starts, k=rng.choice([1, 3])):
            data[start + rng.randrange(70) :][:1] = rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])
        reads = np.empty((len(data) // 36, bam_kernels.INDEX_COLUMNS), np.int64)
        state, count, *_ = bam_kernels.index_records(data, 0, 0, 0, 2**31, -1, 1, True, reads)
        states.add(state)
        bam_kernels.merge_mates(data, reads[:count])
        counts = np.zeros((bam_kernels.ROWS, len(reference)), np.int32)
        indels = bam_kernels.count_alleles(data, reads[:count], 20, reference, 15, counts)
        assert counts.min() >= 0
        assert ((indels[:, bam_kernels.PLACE] >= 0) & (indels[:, bam_kernels.PLACE] < len(reference))).all()
        spans, flanks = np.array([[0, count]] * 2), np.ones((2, 2 * bam_kernels.FLANK + 1), np.uint8)
        alleles = np.array([[60, 2, 0, 0], [95, -1, 2, 0]])
        assert bam_kernels.inspect_sites(data, reads[:count], spans, alleles, flanks, 15)[0][:, :, 0].sum() <= 2 * count
        assert bam_kernels.pack_records(data, reads[:count], len(data))[0] == count
    assert len(states) >= 4


def test_corrupt_files_give_a_result_or_a_message(awkward_pair, tmp_path):
    normal, tumor, reference = awkward_pair(tmp_path, 2, fragments=30, length=500)
    packed, rng, refused = tumor.read_bytes(), random.Random(0), 0
    first_block = int.from_bytes(packed[16:18], "little") + 1  # The header.
    clean = gzip.decompress(packed[first_block:])
    for _ in range(40):
        data = bytearray(clean)
        for _ in range(4):
            data[rng.randrange(rng.choice([400, len(data)]))] = rng.randrange(256)
        closed = packed[:first_block] + _compress(bytes(data)) + packed[-28:]
        try:
            call_somatic(
                normal, copy_with_index(tumor, tmp_path / "t.bam", closed), reference, allow_unmatched=True, cores=1
            )
        except InputError:
            refused += 1
    assert 5 < refused < 40


@pytest.mark.parametrize("suffix", [".bai", ".csi"])
def test_corrupt_indexes_never_crash_htslib(awkward_pair, tmp_path, suffix):
    normal, tumor, reference = awkward_pair(tmp_path, 2, fragments=30, length=500)
    Path(f"{tumor}.bai").unlink()
    pysam.index("-c" if suffix == ".csi" else "-b", str(tumor))
    index, rng, refused = Path(f"{tumor}{suffix}"), random.Random(0), 0
    unpack, pack = (gzip.decompress, _compress) if suffix == ".csi" else (bytes, bytes)
    clean = unpack(index.read_bytes())
    assert call_somatic(normal, tumor, reference, allow_unmatched=True, cores=1).tally["tumor_reads"] == 60
    for end in range(len(clean) - 8):  # The last field is optional.
        index.write_bytes(pack(clean[:end]))
        with pytest.raises(InputError, match=r"The index .* is truncated or damaged"):
            call_somatic(normal, tumor, reference)
    for at in range(4, len(clean), 4):
        for value in (0, -1, rng.randrange(2**31)):
            index.write_bytes(pack(clean[:at] + struct.pack("<i", value) + clean[at + 4 :]))
            try:
                call_somatic(normal, tumor, reference, allow_unmatched=True, cores=1)
            except InputError:
                refused += 1
    assert refused > 20


def test_file_shorter_than_its_index_says_is_refused_although_its_targets_are_whole(call, patient, tmp_path):
    data, end = patient.tumor.read_bytes(), 0
    while end < 0.6 * len(data):
        end += int.from_bytes(data[end + 16 : end + 18], "little") + 1
    (tmp_path / "t.bed").write_text("chr1\t0\t5000\n")
    cut = copy_with_index(patient.tumor, tmp_path / "t.bam", data[:end] + data[-28:])
    assert_refused(call("--targets", tmp_path / "t.bed", tumor=cut), "a longer file", tmp_path)


def test_header_that_htslib_cannot_parse(call, patient, tmp_path):
    data = patient.tumor.read_bytes()
    size = int.from_bytes(data[16:18], "little") + 1
    header = _compress(gzip.decompress(data[:size]).replace(b"@SQ\tSN", b"@SQ SN", 1))
    assert_refused(
        call(tumor=copy_with_index(patient.tumor, tmp_path / "t.bam", header + data[size:])), "damaged", tmp_path
    )


@pytest.mark.parametrize("place", [0, 20])
def test_read_with_its_cigar_in_a_tag_is_refused(call, awkward_pair, tmp_path, place):
    normal, tumor, reference = awkward_pair(tmp_path, 0, fragments=30, length=500)
    with pysam.AlignmentFile(tumor) as old, pysam.AlignmentFile(tmp_path / "t.bam", "wb", template=old) as new:
        for number, read in enumerate(old):
            if number == place:
                read.query_sequence, read.cigartuples = "A" * 70_000, [(0, 1), (1, 1)] * 35_000
            new.write(read)
    pysam.index(str(tmp_path / "t.bam"))
    assert_refused(call(normal=normal, tumor=tmp_path / "t.bam", reference=reference), "short reads", tmp_path)


def test_other_reference_or_build(call, patient, tmp_path):
    other = simulate_genome(tmp_path / "other", chromosomes=4, targets=30, spacing=5000, seed=9)
    assert_refused(call(reference=other.reference), "of the aligned bases differ", tmp_path)
    hg38 = rewrite(patient.tumor, tmp_path / "hg38.bam", lambda text: text.replace("LN:150000", "LN:248956422", 1))
    assert_refused(call(tumor=hg38), "248,956,422 bases in", tmp_path)
    (tmp_path / "mouse.fa").write_text(">other\nACGT\n")
    assert_refused(call(reference=tmp_path / "mouse.fa"), "has none of the sequences", tmp_path)


def test_cram_is_read_only_with_its_whole_reference(call, awkward_pair, genome, tmp_path):
    normal, tumor, reference = awkward_pair(tmp_path, 0, fragments=50)
    cram = tmp_path / "t.cram"
    pysam.view("-C", "-T", str(reference), "-o", str(cram), str(tumor), catch_stdout=False)
    pysam.index(str(cram))
    assert_refused(call(tumor=cram), "needs the sequence 'c'", tmp_path)
    (tmp_path / "other.fa").write_text(reference.read_text().replace("A", "G"))
    assert_refused(call(normal=cram, tumor=cram, reference=tmp_path / "other.fa"), "another reference", tmp_path)
    whole = cram.read_bytes()
    cram.write_bytes(whole[:-900] + bytes(50) + whole[-850:])
    assert_refused(call(normal=normal, tumor=cram, reference=reference), "damaged", tmp_path)
    cram.write_bytes(whole[:-100])
    assert_refused(call(normal=normal, tumor=cram, reference=reference), "truncated", tmp_path)


def test_chr_prefixes_may_differ(call, patient, tmp_path):
    call(out="expected")
    assert call(tumor=rewrite(patient.tumor, tmp_path / "t.bam", lambda text: text.replace("SN:chr", "SN:"))).code == 0
    assert (tmp_path / "out/somatic.tsv").read_text() == (tmp_path / "expected/somatic.tsv").read_text()


def test_swapped_or_unrelated(call, patient, genome, tmp_path):
    assert_refused(call(normal=patient.tumor, tumor=patient.normal), "swapped", tmp_path)
    pure = simulate_pair(genome, tmp_path / "pure", purity=1, copy_number=[(2, 0), (1, 1)] * 4, depth=50, seed=2)
    assert_refused(call(tumor=pure.tumor), "different people", tmp_path)
    assert_refused(call(normal=pure.tumor, tumor=pure.normal), "swapped", tmp_path)
    assert call(normal=pure.normal, tumor=pure.tumor).code == 0
    allowed = call("--allow-unmatched", tumor=pure.tumor)
    assert (allowed.code, "different people" in allowed.err) == (0, True)


def test_tumour_without_calls(call, patient, tmp_path):
    result = call(tumor=patient.normal)
    assert (result.code, "no high-confidence somatic call" in result.err) == (0, True)
    calls = pd.read_csv(tmp_path / "out/somatic.tsv", sep="\t")
    assert (len(calls), [*calls.columns[:6]]) == (0, ["chrom", "pos", "ref", "alt", "ref_counts", "alt_counts"])


def test_extreme_depth_is_thinned_with_a_warning(call, monkeypatch):
    monkeypatch.setattr(read_stream, "MOST_BYTES_AT_A_POSITION", 2000)
    result = call()
    assert (result.code, "reads were left out" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("chr1\t10\n", "not a BED file"),
        ("chr1\t10\t20\nchr1\t30\tx\n", "chr1 30 x"),
        ("chr9\t10\t20\n", "No target"),
        ("chr1\t900000\t900020\n", "genome build"),
        ("chr1\t3000\t3100\n", "No usable read"),
    ],
)
def test_bad_targets(call, tmp_path, rows, message):
    Path(tmp_path / "t.bed").write_text(rows)
    assert_refused(call("--targets", tmp_path / "t.bed"), message, tmp_path)
