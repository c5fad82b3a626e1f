"""Draws a report's figures in a second process, which loads Matplotlib while the first is still at work."""

import importlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from omics.core.parallel import end_with
from omics.errors import PrognomicsError

if TYPE_CHECKING:
    from pipelines.report.document import Section


class Easel:
    """Draws with the functions of a module of plots. Leaving it as a context ends its process.

    There is a process only with several ``cores`` (None is all), on Linux, and before NumPy has started threads that a
    fork would lose. Otherwise each figure is drawn when it is placed.
    """

    def __init__(self, module: str, cores: int | None = 1) -> None:
        self._module, self._pool = module, None
        self._figures: dict[str, Callable[[], dict[str, Any]]] = {}
        if sys.platform == "linux" and "numpy" not in sys.modules and (cores or len(os.sched_getaffinity(0))) > 1:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _start, (os.getpid(), module))
            self._pool.submit(int)  # The first task starts it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def start(self, folder: Path, name: str, plot: str, *arguments: object) -> None:
        """Begin a figure of the report in ``folder``."""
        draw = partial(_draw, self._module, folder, name, plot, *arguments)
        self._figures[name] = self._pool.submit(draw).result if self._pool else draw

    def place(self, section: "Section", name: str, caption: str) -> None:
        """Add a figure that was begun to a section."""
        try:
            section.blocks.append(self._figures.pop(name)() | {"caption": caption})
        except BrokenExecutor:
            raise PrognomicsError("The process that draws the figures was ended. Try again with `cores=1`.") from None


def _start(parent: int, module: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The first process answers Ctrl-C.
    end_with(parent)
    for name in (module, "pipelines.report.document", "pipelines.report.png"):
        importlib.import_module(name)
    from omics.plots.style import axes, save_figure

    save_figure(axes(size=(1, 1)), BytesIO(), format="svg")  # The first figure loads the fonts and the writer.


def _draw(module: str, folder: Path, name: str, plot: str, *arguments: object) -> dict[str, Any]:
    from pipelines.report.document import Section

    section = Section("", folder)
    section.figure(getattr(importlib.import_module(module), plot)(*arguments), name)
    return section.blocks[0]
