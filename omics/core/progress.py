"""Progress of long work. The library announces it; whoever calls the library decides whether to show it."""

from collections.abc import Callable, Iterable, Sized
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield ``items``, advancing a progress bar if a display is set."""
    show = display.get()
    if show is None:
        return items
    return show(items, description, len(items) if total is None and isinstance(items, Sized) else total)
