"""Shows the library's log messages and progress on standard error."""

import logging
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from omics.core import progress

_PACKAGES = ("omics", "wrappers", "pipelines")


class _Handler(logging.Handler):
    """Writes to the standard error of the moment, which progress bars replace so that messages appear above them."""

    def __init__(self, command: Any) -> None:
        super().__init__()
        self.command = command
        self.warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = with_flags(record.getMessage(), self.command)
        if record.levelno < logging.WARNING:
            sys.stderr.write(f"{message}\n")
        elif message not in self.warned:  # Each fold would otherwise repeat it.
            self.warned.add(message)
            sys.stderr.write(f"Warning: {message}\n")


def with_flags(text: str, command: Any) -> str:
    """Spell the parameters that the library names, as in `time_unit` or `time_unit=months`, as a command's options."""
    flags: dict[str, str] = {}
    for one in [command, *getattr(command, "commands", {}).values()]:
        for option in getattr(one, "params", ()):
            if (flag := option.opts[0]).startswith("--"):
                flags |= dict.fromkeys((option.name, flag[2:].replace("-", "_")), flag)

    def spell(found: re.Match[str]) -> str:
        if found[1] not in flags:
            return found[0]
        return flags[found[1]] if found[2] in (None, "True") else f"{flags[found[1]]} {shlex.quote(found[2])}"

    return re.sub(r"`(\w+)(?:=([^`\n]*))?`", spell, text)


@contextmanager
def messages(command: Any, *, quiet: bool) -> Iterator[None]:
    """Show log messages, and on a terminal progress bars, while the block runs."""
    handler = _Handler(command)
    for name in _PACKAGES:
        logging.getLogger(name).setLevel(logging.WARNING if quiet else logging.INFO)
        logging.getLogger(name).addHandler(handler)
    try:
        with warnings.catch_warnings(), _bars() if sys.stderr.isatty() and not quiet else nullcontext():
            # A library's plans concern our developers. A filter that is already set, as in the tests, comes first.
            warnings.simplefilter("ignore", FutureWarning, append=True)
            warnings.showwarning = lambda message, *_, **__: logging.getLogger(__name__).warning("%s", message)
            yield
    finally:
        for name in _PACKAGES:
            logging.getLogger(name).removeHandler(handler)


@contextmanager
def _bars() -> Iterator[None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def show(items: Iterable[Any], description: str, total: int | None) -> Iterator[Any]:
        task = bars.add_task(escape(description), total=total)
        bars.start()
        try:
            for item in items:
                yield item
                bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    token = progress.display.set(show)
    try:
        yield
    finally:
        progress.display.reset(token)
        bars.stop()
