"""The one way to name a peer: ``PROGNOMICS_NAME`` holds its launcher, such as ``conda run -n NAME``.

Without the variable, a peer is looked for on the search path, with this Python's folder first.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.timing import ROOT

_PACKAGE = "python -c 'import importlib.metadata as m; print(m.version(\"{}\"))'"
_R_PACKAGE = "Rscript -e 'cat(format(packageVersion(\"{}\")))'"
_PACKAGES = (
    *("gower", "lifelines", "mofapy2", "pandas", "prognomics", "pyarrow", "pyclone-vi", "pydeseq2"),
    *("pyradiomics", "scikit-learn", "scikit-survival", "sdv"),
)
VERSION_COMMANDS = {name: _PACKAGE.format(name) for name in _PACKAGES} | {
    "bcftools": "bcftools --version",
    "curl": "command -v md5sum > /dev/null && curl --version",
    "deseq2": _R_PACKAGE.format("DESeq2"),
    "geoquery": _R_PACKAGE.format("GEOquery"),
    "pyclone": "PyClone --version 2>&1",
    "sequenza": _R_PACKAGE.format("sequenza"),
    "varscan": "command -v samtools > /dev/null && varscan 2>&1 | grep 'VarScan v'",
}


def launcher(name: str) -> list[str]:
    """Return the words to put before a peer's command."""
    return shlex.split(os.environ.get(f"PROGNOMICS_{name.upper().replace('-', '_')}", ""))


def environment() -> dict[str, str]:
    """Return the variables under which ``python`` and ``prognomics`` are ours, and any Python finds this package."""
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return kept | {"PATH": path, "PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg", "no_proxy": "127.0.0.1"}


@cache
def version(name: str) -> str | None:
    """Return a peer's version, or None if it is missing."""
    command: Sequence[str] = [*launcher(name), "sh", "-c", VERSION_COMMANDS[name]]
    try:
        printed = subprocess.check_output(command, env=environment(), stderr=subprocess.DEVNULL, text=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return next(iter(re.findall(r"\d+(?:\.\d+)+", printed)), "of unknown version")


def call(name: str, function: str, *arguments: object) -> None:
    """Run a function of `benchmarks.peer_calls` in a peer's Python. The arguments must survive ``repr``."""
    code = f"from benchmarks.peer_calls import *; {function}(*{arguments!r})"
    subprocess.run([*launcher(name), "python", "-c", code], env=environment(), check=True, stdout=subprocess.DEVNULL)
