"""Arguments and options that several commands share, so that they are spelt and explained once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class PresetName(StrEnum):
    """Whose settings an analysis follows."""

    default = "default"
    paper = "paper"


CohortPath = Annotated[
    Path, typer.Argument(metavar="COHORT", help="A cohort folder, a portal's download, .h5mu, R's files or YAML.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="The folder of a saved model.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]
OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="File to write.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**31 - 1, help="The same seed gives the same result.")]
Cores = Annotated[int | None, typer.Option("--cores", min=1, help="Cores to use.", show_default="all")]
Preset = Annotated[PresetName, typer.Option("--preset", help="'paper' follows the published settings.")]
Endpoint = Annotated[str | None, typer.Option("--endpoint", help="Survival endpoint, such as OS, DFS, PFI or DSS.")]
Endpoints = Annotated[
    str | None,
    typer.Option("--endpoint", metavar="OS,DFS", help="Endpoints; the first leads.", show_default="all, OS first"),
]
Covariates = Annotated[
    str | None,
    typer.Option("--covariates", metavar="A,B,C", help="Clinical columns.", show_default="baseline variables found"),
]
Known = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="Known drivers to compare with, or a TCGA code.", show_default="the cancer's"),
]
AcceptFilters = Annotated[
    str | None, typer.Option(metavar="A,B", help="Tags of the FILTER column that do not set a call aside.")
]
Exclude = Annotated[Path | None, typer.Option("--exclude", metavar="FILE", help="Patients to leave out.")]
KeepFlagged = Annotated[
    bool, typer.Option("--keep-flagged", help="Keep the patients that TCGA's own review set aside or redacted.")
]


def names(text: str | None) -> list[str] | None:
    """Split a comma-separated option."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
