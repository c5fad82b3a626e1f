"""Options of the commands that take a plain table with an outcome. They are the arguments of ``load_task``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipelines.cli.options import Covariates, names

if TYPE_CHECKING:
    from omics.classification.cohorts import TaskOptions

TablePath = Annotated[Path, typer.Argument(metavar="TABLE", help="A table with a row for each patient, or a cohort.")]
Outcome = Annotated[str, typer.Option("--outcome", metavar="COL", help="The column to predict.")]
Time = Annotated[
    str | None,
    typer.Option(
        "--time", metavar="COL", help="Time to the event or to last follow-up; or dates: START,END or START,EVENT,END."
    ),
]
Horizon = Annotated[
    float | None, typer.Option("--horizon", metavar="DAYS", help="Predict the event within this many days.")
]
TimeUnit = Annotated[
    str | None,
    typer.Option(
        "--time-unit",
        metavar="UNIT",
        help="Unit of --time: days, weeks, months or years.",
        show_default="its name's",
    ),
]
Positive = Annotated[
    str | None, typer.Option("--positive", metavar="A,B", help="Values of the outcome that count as yes.")
]
Competing = Annotated[
    str | None,
    typer.Option("--competing", metavar="A,B", help="Values that mark an event which rules the outcome out."),
]
Drop = Annotated[str | None, typer.Option("--drop", metavar="COLS", help="Columns that are not predictors.")]
Keep = Annotated[
    str | None, typer.Option("--keep", metavar="COLS", help="Predictors that were taken for identifiers or leaks.")
]
Group = Annotated[
    str | None, typer.Option("--group", metavar="COL", help="Rows with the same value stay together in every split.")
]


def task_options(
    time: Time,
    horizon: Horizon,
    unit: TimeUnit,
    positive: Positive,
    drop: Drop,
    keep: Keep,
    group: Group,
    covariates: Covariates = None,
    competing: Competing = None,
) -> "TaskOptions":
    """Return these options as the library takes them."""
    options: TaskOptions = {"time": time, "horizon": horizon, "time_unit": unit, "group": group}
    return options | {
        "positive": names(positive),
        "competing": names(competing),
        "drop": names(drop),
        "keep": names(keep),
        "covariates": names(covariates),
    }
