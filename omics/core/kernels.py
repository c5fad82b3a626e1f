"""The decorator of every compiled loop."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(signature: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile with numba, free of Python's lock, and keep the result if there is a writable place for it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(signature, cache=True, nogil=True, **options)(function)
        except RuntimeError:  # A read-only install without a home, as in many containers.
            return numba.njit(signature, nogil=True, **options)(function)

    return decorate
