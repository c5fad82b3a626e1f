"""The demo: a simulated cohort, optionally with simulated reads, and its analysis."""

import logging
from pathlib import Path
from typing import Any

from omics.core.extras import require
from omics.errors import InputError
from omics.io.folder import DESCRIPTION, write_cohort
from omics.simulation import simulate_cohort
from pipelines.cohorts import load_cohort

logger = logging.getLogger(__name__)

_FULL: dict[str, Any] = {"cohort": {"patients": 120}, "reads": {"patients": 24, "targets": 80}, "analysis": {}}
_TINY: dict[str, Any] = {
    "cohort": {"patients": 60, "features": {"mrna": 120, "mirna": 40, "methylation": 120}, "separation": 1.5},
    "reads": {"patients": 20, "targets": 40},
    "analysis": {"endpoints": ["OS"], "k": 2, "folds": 3, "repeats": 1, "resamples": 2},
}


def run_demo(
    out: str | Path, *, reads: bool = False, tiny: bool = False, seed: int = 0, cores: int | None = None
) -> Path:
    """Write a simulated cohort to ``out/cohort`` and its analysis to ``out``, and return the report's path.

    Parameters
    ----------
    reads
        Also simulate BAM pairs, in ``out/reads``, and take them through the workflow.
    tiny
        Use a smaller cohort and less cross-validation.
    """
    out, size = Path(out), _TINY if tiny else _FULL
    if reads:
        require("snakemake", "workflow")
    _check_unused(out)
    cohort = simulate_cohort(**size["cohort"], seed=seed)
    write_cohort(cohort, out / "cohort")
    logger.info("Simulated %d patients in two subtypes.", len(cohort))
    if reads:
        from pipelines.workflow.example import simulate_reads, write_example_config
        from pipelines.workflow.launch import run_workflow

        simulate_reads(cohort, out / "reads", **size["reads"], seed=seed)
        settings = {"cohort": "../cohort", "out": "..", "seed": seed, "analysis": size["analysis"]}
        run_workflow(write_example_config(out / "reads", settings), ["--quiet", "rules", "host"], cores=cores)
    else:
        from pipelines import prognosis

        prognosis.run(load_cohort(out / "cohort"), out, seed=seed, cores=cores, **size["analysis"])
    return out / "report.html"


def _check_unused(out: Path) -> None:
    """Refuse a folder where the demo would replace anything but an earlier demo."""
    from omics.io.description import read_description

    description = out / "cohort" / DESCRIPTION
    if description.is_file() and read_description(description).simulated:
        return
    for name in ("cohort", "reads", "report.html"):
        if (path := out / name).is_file() or any(path.glob("[!.]*")):
            raise InputError(f"{path} is not from a demo, and would be replaced. Name a new folder.")
