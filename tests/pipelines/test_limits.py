"""Input past a stated limit is refused for that reason, in a process that has too little memory to try it."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import h5py
import pytest

from tests.docs import inputs

CAP = 2 * 2**30
SCRIPT = f"""
import contextlib, io, json, resource, sys
from pipelines.cli import main

resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
outcomes = {{}}
for line in sys.argv[1:]:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main(line.split())
        except SystemExit as stop:
            outcomes[line] = stop.code, said.getvalue()
print(json.dumps(outcomes))
"""
REFUSALS = {
    "inspect one_line.tsv.gz": "characters in a line",
    "inspect endless.tsv.gz": "300 times its size",
    "inspect endless.rds": "300 times its size",
    "inspect claims.h5ad": "2,000,000,000 values",
    "inspect claims.zip": "bytes when unpacked",
    "annotate one_line.tsv.gz --genes one_line.tsv.gz --out out": "characters in a line",
    "prevalence endless.tsv.gz --out out": "300 times its size",
    "copy-number one_line.tsv.gz --out out": "characters in a line",
    "run paad --repeats 100000 --out out": "200",
    "subtype paad --k 100000 --out out": "20",
    "classify lung.csv --outcome died --repeats 100000 --out out": "100",
    "synthesize lung.csv --outcome died --rows 1000000000000 --out out": "at most 10,000,000",
    "twins lung.csv --outcome died --twins 1000000000000 --out out": "to 5,000,000",
    "radiomics extract ct.nii.gz pancreas.nii.gz --bin-width 1e-9 --out out": "1,024 grey levels",
    "radiomics extract claims.nrrd claims.nrrd --out out": "limit is 2,000,000,000",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for make in (inputs.omics, inputs.tables, inputs.scans):
        make(folder)
    # Gzip members can follow each other, so each of these unpacks to 4 GB.
    (folder / "one_line.tsv.gz").write_bytes(gzip.compress(b"a" * 2**22) * 2**10)
    (folder / "endless.tsv.gz").write_bytes(
        gzip.compress(b"patient\tage\n") + gzip.compress(b"P1\t1234\n" * 2**19) * 2**10
    )
    (folder / "endless.rds").write_bytes(gzip.compress(bytes(2**22)) * 2**10)
    with h5py.File(folder / "claims.h5ad", "w") as file:
        file.create_dataset("X", (10**5, 10**6), "f4", chunks=(100, 100))
    with zipfile.ZipFile(folder / "claims.zip", "w") as archive:
        archive.writestr("clinical.tsv", "patient\tage\n")
        archive.infolist()[0].file_size = 10**12
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n"
    (folder / "claims.nrrd").write_text(header + "0" * 100)
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")  # Each thread reserves memory.
    command = [sys.executable, "-c", SCRIPT, *REFUSALS]
    done = subprocess.run(command, cwd=folder, env=os.environ | one_thread, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert not (folder / "out").exists()
    return json.loads(done.stdout)


@pytest.mark.parametrize("command", REFUSALS)
def test_the_limit_is_named(outcomes, command):
    code, said = outcomes[command]
    assert (code, REFUSALS[command] in said, "memory" in said) == (2, True, False), said
