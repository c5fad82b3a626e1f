import gzip
import os
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

from pipelines.cli import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def needs():
    """needs(found, "name") skips without it, or fails if PROGNOMICS_REQUIRE (set by .ci/run) lists the name."""

    def check(found, name):
        if not found:
            required = name in os.environ.get("PROGNOMICS_REQUIRE", "").split(",")
            (pytest.fail if required else pytest.skip)(f"needs {name}")

    return check


@pytest.fixture(scope="session")
def shared(needs):
    """The folder of real data beside the checkout."""
    needs(SHARED.is_dir(), "shared")
    return SHARED / "data"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """cli("inspect", path) runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """write("a/b.tsv.gz", text) makes a file below the test's folder."""

    def make(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.encode() if isinstance(content, str) else content
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") and content[:2] != b"\x1f\x8b" else content)
        return path

    return make
