"""Inputs that are far too large, or say that they are, and files with random damage."""

import gzip
import io
import random
import tarfile
import zipfile

import h5py
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from omics import InputError, read_cohort
from omics.core import limits
from omics.io.formats.h5mu import write_h5mu
from omics.io.tables.reader import read_table


@pytest.mark.parametrize(
    ("limit", "name", "text", "what"),
    [
        ("LINE_CHARACTERS", "clinical.tsv.gz", "a" * 500, "characters in a line"),
        ("MATRIX_COLUMNS", "mrna.tsv", "a\t" * 500, "columns"),
        ("TABLE_COLUMNS", "clinical.tsv", "".join(f"c{n}\t" for n in range(500)) + "\na\tb\n", "columns"),
        ("TABLE_CELLS", "clinical.tsv", "patient\tage\n" + "a\t1\n" * 500, "cells"),
        ("MATRIX_VALUES", "mrna.tsv", "gene\tP1\n" + "a\t1\n" * 500, "values"),
        (
            "MATRIX_VALUES",
            "mrna.tsv",
            "icgc_donor_id\tgene_id\traw_read_count\n" + "".join(f"DO{n}\tg{n}\t1\n" for n in range(11)),
            "values as a matrix",
        ),
        ("COMMENT_LINES", "clinical.tsv", "#\n" * 500, "lines of comments"),
        ("DESCRIPTION_CHARACTERS", "cohort.yaml", "name: " + "a" * 500, "characters"),
    ],
    ids=lambda value: value[:22],
)
def test_each_limit_is_enforced(write, monkeypatch, limit, name, text, what):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(InputError, match=f"more than 100 {what}"):
        read_cohort(write(name, text))


@pytest.mark.parametrize("name", ["clinical.tsv.gz", "cohort.zip", "cohort.tar.gz", "clinical.xlsx"])
def test_a_file_that_expands_without_measure_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_BYTES", 10**6)
    path, text = tmp_path / name, b"patient\tage\na\t1\n" + b"\n" * 10**7
    if name.endswith(".tsv.gz"):
        path.write_bytes(gzip.compress(text))
    elif name.endswith(".tar.gz"):
        with tarfile.open(path, "w:gz") as tar:
            member = tarfile.TarInfo("clinical.tsv")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.writestr("clinical.tsv", text)
    with pytest.raises(InputError, match="more than 300 times its size"):
        read_cohort(path)


def test_short_rows_are_not_padded_without_measure(write):
    with pytest.raises(InputError, match="has 2 fields, but the header has 2000"):
        read_table(write("t.tsv", "\t".join(f"c{n}" for n in range(2000)) + "\na\t1\n"))


def test_a_workbook_with_a_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "patient"
    book.save(tmp_path / "clinical.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_cohort(tmp_path / "clinical.xlsx")


def test_parquet_is_refused_by_the_size_that_it_claims(tmp_path, monkeypatch):
    parquet.write_table(pa.table({"patient": pa.nulls(101)}), tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "MATRIX_VALUES", 100)
    monkeypatch.delattr(pd, "read_parquet")
    with pytest.raises(InputError, match="more than 100 values"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("is_sparse", [False, True])
def test_hdf5_is_refused_by_the_size_that_it_claims(tmp_path, is_sparse):
    with h5py.File(tmp_path / "x.h5ad", "w") as file:
        if is_sparse:
            file.create_group("X").attrs["shape"] = (10**6, 10**6)
        else:
            file.create_dataset("X", (10**6, 10**6), "f4", chunks=True)
    with pytest.raises(InputError, match="more than 2,000,000,000 values"):
        read_cohort(tmp_path / "x.h5ad")


def test_aliases_in_a_description_are_not_expanded(write):
    levels = "".join(f"  - &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(InputError, match="key 'name'") as error:
        read_cohort(write("cohort.yaml", "name:\n  - &a0 x\n" + levels))
    assert len(str(error.value)) < 2000


ROUNDS = 25
PIECES = (b"\t", b"\n", b'"', b"#", b",", b"\0", b"\xff", b"-", b"1e999", b"NA", b"\r", b" ", b"\x1f", b"/", b"[")
TEXTS = {
    "clinical.tsv": "patient\tsample\tOS\tOS.time\nA\ta\t1\t300\nB\tb\t0\t1,200.5\nC\tc\tDead\t7\n",
    "dated.csv": "patient,status,dx_date,death_date,last_contact_date\nA,1,25/01/2019,4-Mar-20,\nB,0,43000,,20200101\n",
    "mrna.csv": 'gene,"P1",P2\nKRAS,1.5,2\n2-Sep,NA,3\nTP53,4,5\n',
    "exp_seq.tsv": "icgc_donor_id\ticgc_sample_id\tgene_id\traw_read_count\nDO1\tSA1\tKRAS\t3\nDO2\tSA2\tTP53\t4\n",
    "a.htseq.counts": "ENSG00000000003.1\t5\nENSG00000000005.2\t0\n__no_feature\t7\n",
    "gdc.tsv": "case_id\tcase_submitter_id\tvital_status\tdays_to_death\tdays_to_last_follow_up\n"
    "1\tA\tDead\t5\t'--\n2\tB\tAlive\t'--\t9\n",
    "cohort.yaml": "name: x\nbase: cohort\nendpoints: {X: {time: OS.time, event: OS, unit: days}}\n",
}


def sample_file(name, folder, write):
    path = write(name, TEXTS.get(name.removesuffix(".gz"), ""))
    table = read_table(folder / "clinical.tsv")
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            zipped.write(folder / "clinical.tsv", "clinical.tsv")
    elif name.endswith(".tar"):
        with tarfile.open(path, "w") as tar:
            tar.add(folder / "clinical.tsv", "clinical.tsv")
    elif name.endswith((".xlsx", ".parquet")):
        (table.to_excel if name.endswith(".xlsx") else table.to_parquet)(path, index=False)
    elif name.endswith(".h5mu"):
        write_h5mu(read_cohort(folder), path)
    return path


@pytest.mark.parametrize("name", [*TEXTS, "mrna.csv.gz", "a.zip", "a.tar", "clinical.xlsx", "clinical.parquet"])
def test_a_damaged_file_is_read_or_refused_with_a_message(folder, write, name):
    path, generator = sample_file(name, folder(), write), random.Random(0)
    whole, refused = path.read_bytes(), 0
    assert len(read_cohort(path))
    for _ in range(ROUNDS):
        damaged = bytearray(whole)
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(min(len(damaged), 700) if name.endswith(".tar") else len(damaged))
            piece = generator.choice(PIECES)
            damaged[start : start + (generator.randrange(12) if name in TEXTS else len(piece))] = piece
        path.write_bytes(damaged)
        try:
            read_cohort(path)
        except InputError:
            refused += 1
    assert refused
