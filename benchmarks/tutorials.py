"""Run the tutorials' commands on real cohorts, and redraw docs/figures. Their numbers are in the reports."""

import argparse
import re
import shlex
import shutil
from contextlib import chdir, suppress
from pathlib import Path

from PIL import Image

from benchmarks.timing import DATA, ROOT
from pipelines.cli import app

# What stands in for each download.
COHORTS = {
    "uvm": "wide/tcga_uvm",
    "paad": "transfer/pancreas/tcga",
    "paca_ca": "transfer/pancreas/icgc_ca",
    "paca_au": "transfer/pancreas/icgc_au",
    "lgg": "tumours/mutations/tcga_lgg",
}
FIGURES = {
    "subtypes": {"uvm-programs": "subtypes/figures/programs", "uvm-survival": "subtypes/figures/survival_OS"},
    "signature": {"pancreas-cohorts": "results/figures/cohorts_OS", "pancreas-validation": "by_risk/figures/survival"},
    "drivers": {"lgg-oncoprint": "drivers/figures/oncoprint", "lgg-prevalence": "drivers/figures/gene_prevalence"},
}


def follow(tutorial: str) -> None:
    """Run a tutorial's commands that read its public cohorts, in the current folder."""
    page = (ROOT / f"docs/tutorial-{tutorial}.md").read_text(encoding="utf-8")
    for command in re.findall(r"^prognomics (?!fetch)(.*)", page, re.MULTILINE):
        words = shlex.split(command, comments=True)
        if COHORTS.keys() & words:
            app(words, standalone_mode=False, obj={})


def shrink(source: Path, target: Path) -> None:
    """Copy a figure of 300 dpi at a screen's size."""
    with Image.open(source) as figure:
        figure.convert("RGB").reduce(3).save(target, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tutorials", description=__doc__)
    parser.add_argument("tutorials", nargs="*", metavar="NAME", help=f"Default: all of {', '.join(FIGURES)}.")
    parser.add_argument("--folder", type=Path, default=ROOT / "bench/tutorials", help="For the cohorts and reports.")
    options = parser.parse_args()
    for name, source in COHORTS.items():
        with suppress(FileExistsError):
            shutil.copytree(DATA / source, options.folder / name)
    with chdir(options.folder):
        for tutorial in options.tutorials or FIGURES:
            follow(tutorial)
            for name, source in FIGURES[tutorial].items():
                shrink(Path(f"{source}.png"), ROOT / f"docs/figures/{name}.png")


if __name__ == "__main__":
    main()
