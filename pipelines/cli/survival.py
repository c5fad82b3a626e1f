"""The command for survival curves, tests and regression tables."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import options, table_options
from pipelines.cli.options import names

app = typer.Typer()


@app.command()
def survival(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table with a row for each patient, or a cohort.")],
    out: options.OutFolder,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="Clinical columns, a gene or probe, LAYER:FEATURE, mutation:GENE or FILE:COLUMN."
        ),
    ] = None,
    cut: Annotated[
        str | None,
        typer.Option(
            metavar="HOW", help="Of a number: median, tertiles, quartiles, best, or cut points.", show_default="median"
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            "--reference-level", metavar="A,B", help="Levels that hazard ratios refer to.", show_default="the first"
        ),
    ] = None,
    endpoint: options.Endpoint = None,
    time: table_options.Time = None,
    time_unit: table_options.TimeUnit = None,
    event: Annotated[str | None, typer.Option(metavar="COL", help="The column of events.")] = None,
    positive: table_options.Positive = None,
    competing: table_options.Competing = None,
    entry: Annotated[
        str | None, typer.Option(metavar="COL", help="Time of delayed entry or of a row's start, or 'none'.")
    ] = None,
    covariates: Annotated[str | None, typer.Option(metavar="A,B", help="Further variables of the Cox models.")] = None,
    strata: Annotated[str | None, typer.Option(metavar="A,B", help="Compare patients only within these.")] = None,
    subgroups: Annotated[str | None, typer.Option(metavar="A,B", help="Show the effect within each of these.")] = None,
    onset: Annotated[
        str | None, typer.Option(metavar="COLS", help="Times at which a covariate turns on, as of a transplant.")
    ] = None,
    screen: Annotated[str | None, typer.Option(metavar="LAYER", help="Test every feature of a layer.")] = None,
    landmarks: Annotated[
        str | None, typer.Option(metavar="DAYS", help="Give survival at these days.", show_default="1, 3 and 5 years")
    ] = None,
    until: Annotated[float | None, typer.Option(metavar="DAYS", help="End of the curves and restricted means.")] = None,
    weighted: Annotated[bool, typer.Option("--weighted", help="Add tests of early and late differences.")] = False,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    seed: options.Seed = 0,
) -> None:
    """Draw survival curves, compare groups, and fit Cox and competing-risk models."""
    from omics.clinical.times import stated_unit
    from omics.stats.groups import LANDMARKS
    from pipelines.cohorts import load_outcomes
    from pipelines.survival import SurvivalSettings, analyse_survival, write_survival

    try:
        days = [float(day) for day in names(landmarks) or LANDMARKS]
    except ValueError:
        raise typer.BadParameter("Give numbers of days, as in 365,1826.", param_hint="--landmarks") from None
    cohort = load_outcomes(
        data,
        exclude,
        keep_flagged,
        endpoint,
        time=time,
        event=event,
        time_unit=time_unit,
        positive=names(positive),
        competing=names(competing),
        entry=entry,
    )
    settings = SurvivalSettings(
        by=names(",".join(by or ())) or (),
        endpoint=endpoint,
        cut=cut,
        reference=names(reference) or (),
        covariates=names(covariates) or (),
        strata=names(strata) or (),
        subgroups=names(subgroups) or (),
        onset=names(onset) or (),
        time_unit=time_unit or (stated_unit(cohort.clinical, time) if time and time in cohort.clinical else None),
        screen=screen,
        landmarks=days,
        until=until,
        weighted=weighted,
        seed=seed,
    )
    causes = {"event": positive or "event", "competing": competing or "competing"}
    typer.echo(write_survival(analyse_survival(cohort, settings), out, causes))
