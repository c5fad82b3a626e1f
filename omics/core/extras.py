"""Optional dependencies."""

import importlib
from typing import Any

from omics.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the package '{error.name}'. In the Prognomics checkout, run: pip install '.[{extra}]'"
        ) from error
