"""The ``prognomics`` command. Command modules import their analyses inside each command, so that help is instant."""

import atexit
import gc
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from omics.errors import PrognomicsError
from pipelines.cli import (
    classification,
    clonality,
    cohorts,
    console,
    export,
    prognosis,
    radiomics,
    reads,
    subtyping,
    survival,
    synthesis,
    twins,
    workflow,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for area in (
    prognosis,
    survival,
    subtyping,
    cohorts,
    export,
    reads,
    clonality,
    workflow,
    classification,
    synthesis,
    twins,
):
    app.add_typer(area.app)
app.add_typer(radiomics.app, name="radiomics")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("prognomics"))
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show only warnings and errors.")] = False,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Cancer prognosis from multi-omics data. For research, not for clinical use."""
    context.obj["command"] = context.command.commands[context.invoked_subcommand]  # type: ignore[attr-defined]
    context.with_resource(console.messages(context.obj["command"], quiet=quiet))


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. An error that the user can mend ends it with exit code 2 and no traceback."""
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)  # Collecting every object on the way out would take longer than some commands.
    running: dict[str, object] = {}
    try:
        app(arguments, prog_name="prognomics", obj=running)
    except (PrognomicsError, OSError) as error:
        typer.echo(f"Error: {console.with_flags(str(error), running.get('command'))}", err=True)
        sys.exit(2)
    except MemoryError:
        typer.echo("Error: There is not enough memory for this input. Free some, or use a larger machine.", err=True)
        sys.exit(2)
