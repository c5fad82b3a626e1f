"""Spares a command what its imports would do for nothing."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any


def start_no_blas_threads() -> None:
    """Keep NumPy and SciPy, if they are yet to be imported, from starting threads that spin while they wait."""
    if "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def import_estimator_base() -> None:
    """Import ``sklearn.base`` without ``scipy.stats``, which takes four fifths of that time and is not used by it.

    SciPy loads a subpackage on first use, so whatever needs it later still gets it.
    """
    if "scipy.stats" in sys.modules:
        return

    def withdraw() -> None:
        if sys.modules.get("scipy.stats") is stand_in:
            del sys.modules["scipy.stats"]

    def forward(name: str) -> Any:
        withdraw()
        return getattr(importlib.import_module("scipy.stats"), name)

    sys.modules["scipy.stats"] = stand_in = ModuleType("scipy.stats")
    vars(stand_in)["__getattr__"] = forward  # In case another release of scikit-learn does use it.
    try:
        importlib.import_module("sklearn.base")
    finally:
        withdraw()
