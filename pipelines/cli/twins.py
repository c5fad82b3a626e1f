"""The command that predicts by digital twins."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import options, table_options as table
from pipelines.cli.synthesis import Epochs, Method

app = typer.Typer()


@app.command()
def twins(
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="A clinical table, a SEER*Stat export or a cohort.")],
    outcome: table.Outcome,
    out: options.OutFolder,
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
    predict: Annotated[
        Path | None,
        typer.Option(metavar="TEST", help="Patients to predict; no outcome needed.", show_default="a third of TRAIN"),
    ] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose twins to show: an identifier, or else a row number.")
    ] = None,
    method: Method = "mpom",
    count: Annotated[
        int | None, typer.Option("--twins", help="Synthetic patients to generate.", show_default="ten a patient")
    ] = None,
    epochs: Epochs = None,
    learning_curve: Annotated[
        bool, typer.Option(help="Refit on fewer patients, to see whether more would help.")
    ] = True,
    sizes: Annotated[
        list[int] | None, typer.Option("--size", help="Training patients at a point of the curve. Repeatable.")
    ] = None,
    preset: options.Preset = options.PresetName.default,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Predict an outcome by a vote of each patient's digital twins."""
    from pipelines.twins import predict_by_twins

    predict_by_twins(
        train,
        outcome,
        out,
        predict=predict,
        patient=patient,
        method=method,
        twins=count,
        epochs=epochs,
        sizes=sizes if learning_curve else [],
        preset=preset.value,
        seed=seed,
        cores=cores,
        exclude=exclude,
        keep_flagged=keep_flagged,
        **table.task_options(time, horizon, time_unit, positive, drop, keep, group, covariates, competing),
    )
    typer.echo(out / "report.html")
