"""The targets for speed and memory. Each reads its figure from the timings of a run."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.case import TENFOLD, USUAL
from benchmarks.timing import Timing

Lookup = Callable[[str, str, str | None, str], Timing]
"""Gives the timing of a case, a size, a peer (None for ours) and a basis, or raises KeyError."""
Figure = Callable[[Lookup], float]


class Target(NamedTuple):
    """A figure, and the bound that it must keep."""

    text: str
    figure: Figure
    relation: str
    bound: float
    unit: str

    def is_met(self, value: float) -> bool:
        """Tell whether a value keeps the bound."""
        return {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}[self.relation](
            value, self.bound
        )


def _seconds(case: str, size: str = USUAL, peer: str | None = None, basis: str = "cold", clock: str = "wall") -> Figure:
    return lambda lookup: getattr(lookup(case, size, peer, basis), clock)


def _ratio(above: Figure, below: Figure) -> Figure:
    return lambda lookup: above(lookup) / below(lookup)


def _faster(case: str, peer: str, basis: str = "cold", clock: str = "wall", size: str = USUAL) -> Figure:
    return _ratio(_seconds(case, size, peer, basis, clock), _seconds(case, size, None, basis, clock))


def _memory(case: str, size: str = USUAL) -> Figure:
    return lambda lookup: lookup(case, size, None, "cold").mb / 1000


TARGETS = [
    Target("`--help`", _seconds("help"), "<", 1, " s"),
    Target("Consensus against MOFA2, after imports", _faster("consensus", "mofapy2", "first"), "≥", 2, "×"),
    Target("`run`, 2,000 patients", _memory("run", TENFOLD), "≤", 8, " GB"),
    Target("`run`, 485,000 probes", _memory("run-probes"), "≤", 8, " GB"),
    Target("A GDC download against a pandas loop", _faster("inspect-gdc", "pandas"), "≥", 3, "×"),
    Target("The same, memory", _memory("inspect-gdc"), "<", 3, " GB"),
    Target("`call` against VarScan, 10 Mb, CPU", _faster("call", "varscan", "cold", "cpu", TENFOLD), "≥", 10, "×"),
    Target("The same, memory", _memory("call", TENFOLD), "<", 2, " GB"),
    Target(
        "`copy-number` against Sequenza, CPU", _faster("copy-number-example", "sequenza", clock="cpu"), "≥", 50, "×"
    ),
    Target("`prevalence` against PyClone, CPU", _faster("prevalence", "pyclone", clock="cpu"), "≥", 100, "×"),
    Target("`prevalence` against PyClone-VI, CPU", _faster("prevalence", "pyclone-vi", clock="cpu"), "≥", 5, "×"),
    Target("The demo from reads", _seconds("demo-reads"), "≤", 300, " s"),
    Target("40 patients, two cores against one", _faster("workflow", "prognomics", size=TENFOLD), "≥", 1.7, "×"),
    Target("Built-in chain against outside tools", _faster("workflow-engines", "prognomics"), "≥", 10, "×"),
    Target("A dry run for 1,000 patients", _seconds("workflow-dry-run"), "<", 60, " s"),
    *(
        Target(f"CTGAN against SDV's, {name}", _faster(f"ctgan-{name.lower()}", "sdv", "first"), "≥", 2, "×")
        for name in ("Ljubljana", "Rotterdam", "SEER")
    ),
    Target("`synthesize`, 101,766 rows", _memory("synthesize-diabetes"), "≤", 4, " GB"),
    Target("Gower's distance against `gower`, warm", _faster("gower", "gower", "warm"), "≥", 10, "×"),
    Target("70,000 patients with a million twins", _memory("twins-70000"), "<", 4, " GB"),
    Target("Their time over that of 20,000", _ratio(_seconds("twins-70000"), _seconds("twins-20000")), "≤", 10, "×"),
    Target("80 mL against PyRadiomics, warm", _faster("radiomics-extract", "pyradiomics", "warm"), "≥", 5, "×"),
    Target("A 512 × 512 × 400 scan against it, cold", _faster("radiomics-extract-whole", "pyradiomics"), ">", 1, "×"),
]
