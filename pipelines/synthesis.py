"""The ``synthesize`` analysis: a synthetic table, and how good it is."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd
from joblib import parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from omics.core.columns import require_column
from omics.core.outputs import output_folder, write_table, write_tables
from omics.errors import InputError
from omics.synthesis.generator import Generator
from omics.synthesis.methods import load_generator
from omics.synthesis.schema import ColumnType
from omics.synthesis.source import read_source
from omics.synthesis.study import Synthesis, study_generator, summary
from pipelines.classification import TableOptions, load_task_cohort
from pipelines.provenance import write_provenance
from pipelines.report.easel import Easel
from pipelines.report.synthesis import Figures, write_report

logger = logging.getLogger(__name__)


def synthesize(
    path: str | Path,
    outcome: str | None,
    out: str | Path,
    generator: Generator,
    *,
    rows: int | None = None,
    class_ratio: float | None = None,
    holdout: bool = True,
    save: str | Path | None = None,
    paper: bool = False,
    cores: int | None = None,
    easel: Easel | None = None,
    **options: Unpack[TableOptions],
) -> Synthesis:
    """Write ``synthetic.tsv`` and its quality report. Further options are those of ``load_task``.

    ``save`` is a folder for the generator, and ``easel`` draws the figures.
    See `omics.synthesis.study.study_generator` for the others.
    """
    if save and Path(save).resolve().is_relative_to(Path(out).resolve()):
        raise InputError("A saved generator holds the real rows. Name a folder for `save` outside the results.")
    cohort, seed = load_task_cohort(path, options), generator.random_state or 0
    source = read_source(cohort, outcome, seed, **options)  # type: ignore[misc]
    stated: Mapping[str, ColumnType] = generator.types or {}
    types = {require_column(source.table, name, source=path): kind for name, kind in stated.items()}
    generator = clone(generator).set_params(types=types)
    with (
        output_folder(out, "synthesize") as folder,
        easel or Easel("omics.plots.synthesis") as easel,
        threadpool_limits(cores if generator.trains_network else 1),
        parallel_config(n_jobs=cores),
    ):
        figures = Figures(easel, folder, source.roles, paper)
        result = study_generator(
            generator, source, cohort, rows, class_ratio, holdout=holdout, paper=paper, onlooker=figures
        )
        _write_tables(result, folder)
        settings = {"rows": len(result.synthetic), "class_ratio": class_ratio, "holdout": holdout, "seed": seed}
        cohort = replace(cohort, reading=(source.task or cohort).reading)
        write_provenance(folder, cohort, {"generator": generator, "outcome": outcome, **options} | settings)
        report = write_report(result, folder, Path(path).name + " (simulated)" * cohort.simulated, easel)
        if save:
            result.generator.save(save)
            logger.warning("The generator in %s holds the real rows. Guard it as you do the table.", save)
    report.log_answers()
    return result


def sample_saved(path: str | Path, out: str | Path, rows: int | None, class_ratio: float | None, seed: int) -> None:
    """Write ``synthetic.tsv`` from a saved generator."""
    synthetic = load_generator(path).sample(rows, class_ratio=class_ratio, seed=seed)
    with output_folder(out, "synthesize") as folder:
        write_table(_with_whole_numbers(synthetic), folder / "synthetic.tsv")


def _with_whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers with gaps are floats in memory, and are written without a decimal point."""
    numbers = table.select_dtypes(float).fillna(0)
    return table.astype(dict.fromkeys(numbers.columns[((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()], "Int64"))


def _write_tables(result: Synthesis, folder: Path) -> None:
    quality = result.quality["synthetic"]
    tables = {
        "synthetic": _with_whole_numbers(result.synthetic),
        "quality": summary(result),
        "effects": quality.effects,
        "columns": quality.fidelity.columns,
        "pairs": quality.fidelity.pairs,
        "rules": quality.rules,
        "utility": result.trial and result.trial.utility,
        "characteristics": result.trial and result.trial.characteristics,
        "exclusions": result.source.exclusions,
    }
    write_tables(tables, folder)
