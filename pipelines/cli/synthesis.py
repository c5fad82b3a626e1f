"""The command that generates synthetic patients."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from pipelines.cli import options, table_options as table
from pipelines.cli.imports import import_estimator_base, start_no_blas_threads

app = typer.Typer()


class StrategyName(StrEnum):
    """How a generator is applied to the classes and to linked columns."""

    whole = "whole"
    divide = "divide"
    conditional = "conditional"


Method = Annotated[
    str,
    typer.Option(
        "--method", metavar="NAME", help="Generator: cart, vae, ctgan, copulagan, mpom, smote or independent."
    ),
]
Epochs = Annotated[int | None, typer.Option("--epochs", min=1, max=100_000, help="Passes over the data, for networks.")]
ClassRatio = Annotated[
    float | None,
    typer.Option("--class-ratio", help="Synthetic rows of a smaller class for one of the largest; 1 is balanced."),
]
Strategy = Annotated[
    StrategyName,
    typer.Option("--strategy", help="'divide' trains on each class and linked category; 'conditional' filters."),
]


@app.command()
def synthesize(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="TABLE", help="A table, a cohort, or a saved generator.")],
    out: options.OutFolder,
    outcome: Annotated[str | None, typer.Option(metavar="COL", help="The column of classes or events.")] = None,
    time: table.Time = None,
    horizon: table.Horizon = None,
    time_unit: table.TimeUnit = None,
    positive: table.Positive = None,
    competing: table.Competing = None,
    drop: table.Drop = None,
    keep: table.Keep = None,
    group: table.Group = None,
    covariates: options.Covariates = None,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    method: Method = "cart",
    rows: Annotated[
        int | None, typer.Option(min=1, help="Rows to generate.", show_default="as many as are real")
    ] = None,
    class_ratio: ClassRatio = None,
    strategy: Strategy = StrategyName.whole,
    rule: Annotated[
        list[str] | None, typer.Option(help="A rule to keep, as in 'if smoker == no then pack_years == 0'. Repeatable.")
    ] = None,
    categorical: Annotated[str | None, typer.Option(metavar="COLS", help="Numbers that are only codes.")] = None,
    numeric: Annotated[str | None, typer.Option(metavar="COLS", help="Numbers that may take any value.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the generator. It holds the real rows.")
    ] = None,
    epochs: Epochs = None,
    holdout: Annotated[
        bool, typer.Option(help="Set a fifth of the patients aside to measure privacy and usefulness.")
    ] = True,
    allow_copies: Annotated[bool, typer.Option("--allow-copies", help="Let rows equal a real patient's.")] = False,
    preset: options.Preset = options.PresetName.default,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Generate synthetic patients, and report their quality."""
    from pipelines.report.easel import Easel

    start_no_blas_threads()
    is_saved = (path / "model.json").is_file()
    easel = context.with_resource(Easel("omics.plots.synthesis", 1 if is_saved else cores))
    import_estimator_base()
    from omics.synthesis import make_generator
    from pipelines import synthesis

    if is_saved:
        synthesis.sample_saved(path, out, rows, class_ratio, seed)
        typer.echo(out / "synthetic.tsv")
        return
    declared = {"category": options.names(categorical) or [], "number": options.names(numeric) or []}
    types: dict[str, Any] = {name: kind for kind, names in declared.items() for name in names}
    generator = make_generator(
        method,
        seed=seed,
        preset=preset.value,
        strategy=strategy.value,
        epochs=epochs,
        rules=rule or (),
        types=types,
        allow_copies=allow_copies,
    )
    balanced = preset == options.PresetName.paper and class_ratio is None
    synthesis.synthesize(
        path,
        outcome,
        out,
        generator,
        rows=rows,
        class_ratio=1.0 if balanced else class_ratio,
        holdout=holdout,
        save=save,
        paper=preset == options.PresetName.paper,
        cores=cores,
        easel=easel,
        exclude=exclude,
        keep_flagged=keep_flagged,
        **table.task_options(time, horizon, time_unit, positive, drop, keep, group, covariates, competing),
    )
    typer.echo(out / "report.html")
