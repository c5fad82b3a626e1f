import os
import shutil

import pytest

from tests.clonality.conftest import awkward_pair, call, genome, patient  # noqa: F401


@pytest.fixture(scope="session")
def varscan(needs):
    needs(shutil.which("varscan") and shutil.which("samtools"), "VarScan")


@pytest.fixture(scope="session")
def launcher_of(needs):
    """The launcher in PROGNOMICS_SEQUENZA or PROGNOMICS_SEQUENZA_UTILS; `env` will do for a tool on the path."""

    def find(tool):
        launcher = os.environ.get("PROGNOMICS_" + tool.upper().replace("-", "_"))
        needs(launcher, tool)
        return launcher

    return find
