"""A report: answers in words, each with its figure, then sections of text, tables and figures, then the methods."""

import base64
import itertools
import logging
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd

from omics.plots.words import in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_MAX_ROWS = 200
_PIXELS_AN_INCH = 88
_NAMING_COLUMNS = ("model", "term", "variable", "layer", "method")
_BASE_LIBRARIES = ("NumPy", "SciPy", "pandas", "Matplotlib")


@dataclass
class Section:
    """One titled part of a report. All text is escaped when it is rendered. A folded section opens on a click."""

    title: str
    folder: Path
    folded: bool = True
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self.blocks.append({"kind": "text", "text": text})

    def caution(self, text: str) -> None:
        """Add a highlighted paragraph on how far a result can be trusted. Folding does not hide it."""
        self.blocks.append({"kind": "caution", "text": text})

    def table(self, table: pd.DataFrame, caption: str = "", *, folded: bool = False) -> None:
        """Add a table, without its index, and with words for identifiers. A folded one opens on a click."""
        if len(table) > _MAX_ROWS:
            caption = f"{caption} (first {_MAX_ROWS} of {len(table):,} rows)"
        writers = [in_words if str(name).lower() in _NAMING_COLUMNS else _cell for name in table]
        rows = [
            [write(value) for write, value in zip(writers, row, strict=True)]
            for row in table.head(_MAX_ROWS).itertuples(index=False)
        ]
        columns = {"header": [*map(in_words, table)], "numeric": [kind.kind in "iuf" for kind in table.dtypes]}
        self.blocks.append({"kind": "table", **columns, "rows": rows, "caption": caption, "folded": folded})

    def figure(self, plot: "Axes | Figure", name: str, caption: str = "") -> None:
        """Add a figure, save it as ``figures/NAME.png`` and ``.svg``, and close it."""
        from omics.plots.style import DPI, save_figure
        from pipelines.report.png import write_png

        figure: Any = plot.figure
        png = unused_path(self.folder / "figures", name, ".png")
        png.parent.mkdir(parents=True, exist_ok=True)
        figure.set_dpi(DPI)
        if engine := figure.get_layout_engine():  # Left to savefig, the layout would cost a drawing for each file.
            engine.execute(figure)
        figure.set_layout_engine(None)
        files = {"png": png, "svg+xml": png.with_suffix(".svg")}
        write_png(figure, png)
        save_figure(figure, files["svg+xml"])
        if figure.canvas.manager:
            from matplotlib import pyplot

            pyplot.close(figure)
        has_pixels = any(ax.images for ax in figure.axes)  # Browsers may not print those from inside an SVG.
        kind = "png" if has_pixels else min(files, key=lambda kind: files[kind].stat().st_size)
        image = f"data:image/{kind};base64,{base64.b64encode(files[kind].read_bytes()).decode()}"
        width = round(figure.get_figwidth() * _PIXELS_AN_INCH)
        self.blocks.append({"kind": "figure", "image": image, "name": name, "caption": caption, "width": width})

    def flow(self, steps: Sequence[tuple[str, int, Mapping[str, int]]]) -> None:
        """Add a flow of patients: each step's name, its number, and why others were lost on the way to it."""
        self.blocks.append({"kind": "flow", "steps": steps})


@dataclass
class Report:
    """A report that is written to ``folder/report.html``, with its figures in ``folder/figures``."""

    title: str
    folder: Path
    subtitle: str = ""
    answers: list[tuple[str, str]] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    leading_figures: dict[str, str] = field(default_factory=dict)
    methods: dict[str, tuple[str, ...]] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=lambda: [*_BASE_LIBRARIES])

    def answer(self, question: str, answer: str, figure: str = "") -> None:
        """Add a question and its answer to the top. The first ``figure`` whose name is or begins so moves there."""
        self.answers.append((question, answer))
        self.leading_figures[question] = figure

    def section(self, title: str, *, folded: bool = True) -> Section:
        """Add a section and return it."""
        self.sections.append(Section(title, self.folder, folded))
        return self.sections[-1]

    def method(self, sentence: str, *references: str, uses: Sequence[str] = ()) -> None:
        """Say how something that was really run was done, citing ``references``. ``uses`` names Python packages."""
        self.methods[sentence] = references
        self.libraries += uses

    def extend(self, other: "Report") -> None:
        """Add another report's answers, sections and methods after these."""
        self.answers += other.answers
        self.sections += other.sections
        self.leading_figures |= other.leading_figures
        self.methods |= other.methods
        self.libraries += other.libraries

    def write(self) -> Path:
        """Render the report and return its path."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("pipelines.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        references = [*dict.fromkeys(itertools.chain(*self.methods.values()))]
        page = environment.get_template("report.html.j2").render(
            report=self,
            leading={question: one for question, name in self.leading_figures.items() if (one := self._figure(name))},
            methods=self._methods_paragraph(references),
            references=references,
            version=version("prognomics"),
        )
        path = self.folder / "report.html"
        path.write_text(page, encoding="utf-8", errors="replace")
        return path

    def _figure(self, start: str) -> dict[str, Any] | None:
        figures = {one["name"]: one for section in self.sections for one in section.blocks if one["kind"] == "figure"}
        longer = (one for name, one in figures.items() if start and name.startswith(f"{start}_"))
        return figures.get(start) or next(longer, None)

    def log_answers(self) -> None:
        """Give the questions and their answers on the console too."""
        for question, answer in self.answers:
            logger.info("%s %s", question, answer)

    def _methods_paragraph(self, references: list[str]) -> str:
        sentences = []
        for sentence, cited in self.methods.items():
            numbers = ", ".join(map(str, sorted(references.index(one) + 1 for one in cited)))
            sentences.append(f"{sentence.removesuffix('.')} [{numbers}]." if cited else sentence)
        libraries = ", ".join(f"{name} {version(name)}" for name in dict.fromkeys(self.libraries))
        software = f"Prognomics {version('prognomics')} on Python {platform.python_version()}, with {libraries}"
        return " ".join([*sentences, f"The analysis used {software}."])


def with_interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    """Write an estimate and its interval, or a dash if there is no estimate."""
    interval = "" if pd.isna(low) else f" ({low:{form}} to {high:{form}})"
    return "–" if pd.isna(value) else f"{value:{form}}{interval}"


def score_text(scores: pd.Series, name: str, form: str = ".3f") -> str:
    """Write a score of a row of metrics with its interval."""
    return with_interval(scores[name], scores[f"{name}_lower"], scores[f"{name}_upper"], form)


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
