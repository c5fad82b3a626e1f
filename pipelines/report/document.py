"""A report: answers in words, then sections of text, tables and figures."""

import base64
import itertools
import re
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from omics.plots.style import save_figure

_MAX_ROWS = 200
_DPI = 200


@dataclass
class Section:
    """One titled part of a report. All text is escaped when it is rendered."""

    title: str
    folder: Path
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self.blocks.append({"kind": "text", "text": text})

    def caution(self, text: str) -> None:
        """Add a highlighted paragraph on how far a result can be trusted."""
        self.blocks.append({"kind": "caution", "text": text})

    def table(self, table: pd.DataFrame, caption: str = "", *, folded: bool = False) -> None:
        """Add a table, without its index. A folded one opens on a click."""
        if len(table) > _MAX_ROWS:
            caption = f"{caption} (first {_MAX_ROWS} of {len(table):,} rows)"
        rows = [[_cell(value) for value in row] for row in table.head(_MAX_ROWS).itertuples(index=False)]
        self.blocks.append({"kind": "table", "header": [*table], "rows": rows, "caption": caption, "folded": folded})

    def figure(self, plot: Axes | Figure, name: str, caption: str = "") -> None:
        """Add a figure, save it as ``figures/NAME.png`` and ``.svg``, and close it."""
        figure: Any = plot.figure
        path = unused_path(self.folder / "figures", name, ".png")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():  # Left to savefig, the layout would cost a drawing for each file.
            engine.execute(figure)
        figure.set_layout_engine(None)
        save_figure(figure, path, dpi=_DPI)
        save_figure(figure, path.with_suffix(".svg"), dpi=_DPI)
        if figure.canvas.manager:
            from matplotlib import pyplot

            pyplot.close(figure)
        image = base64.b64encode(path.read_bytes()).decode()
        self.blocks.append({"kind": "figure", "image": image, "name": name, "caption": caption})


@dataclass
class Report:
    """A report that is written to ``folder/report.html``, with its figures in ``folder/figures``."""

    title: str
    folder: Path
    subtitle: str = ""
    answers: list[tuple[str, str]] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def answer(self, question: str, answer: str) -> None:
        """Add a question and its answer in words to the top of the report."""
        self.answers.append((question, answer))

    def section(self, title: str) -> Section:
        """Add a section and return it."""
        self.sections.append(Section(title, self.folder))
        return self.sections[-1]

    def extend(self, other: "Report") -> None:
        """Add another report's answers and sections after these."""
        self.answers += other.answers
        self.sections += other.sections

    def write(self) -> Path:
        """Render the report and return its path."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("pipelines.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        path = self.folder / "report.html"
        page = environment.get_template("report.html.j2").render(report=self, version=version("prognomics"))
        path.write_text(page, encoding="utf-8", errors="replace")
        return path


def with_interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    """Write an estimate and its interval, or a dash if there is no estimate."""
    return "–" if pd.isna(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def unused_path(folder: Path, name: str, suffix: str) -> Path:
    """Return a path in a folder for a name that may hold users' text, numbered if another name has taken it."""
    stem = re.sub(r"^-|[^\w+-]", "_", name)[:60]
    paths = (folder / f"{stem}{f'_{number}' if number > 1 else ''}{suffix}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if np.ndim(value) == 0 and pd.isna(value):
        return "–"
    if isinstance(value, float | np.floating):
        size = abs(float(value))
        if size >= 1000 or size.is_integer():
            return f"{value:,.0f}"
        return f"{value:.3f}" if size >= 0.001 else f"{value:.1e}"
    return str(value)
