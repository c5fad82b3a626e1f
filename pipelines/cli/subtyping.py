"""Commands for subtyping."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import options

app = typer.Typer()

SubtypeCount = Annotated[
    int | None, typer.Option("--k", min=2, max=20, help="Number of subtypes.", show_default="chosen from the data")
]
Layers = Annotated[str | None, typer.Option("--layers", metavar="A,B", help="Layers to use.", show_default="all")]
Guided = Annotated[
    bool, typer.Option("--guided", help="Cluster only latent features tied to survival; tested out of fold.")
]
Batch = Annotated[
    str | None,
    typer.Option(
        "--batch", metavar="COL", help="Correct for a clinical column, 'purity', or TCGA's 'site' or 'plate'."
    ),
]
Compare = Annotated[
    Path | None,
    typer.Option("--compare", metavar="FILE", help="A table of other labels, such as published subtypes."),
]


@app.command()
def subtype(
    cohort: options.CohortPath,
    out: options.OutFolder,
    k: SubtypeCount = None,
    preset: options.Preset = options.PresetName.default,
    layers: Layers = None,
    guided: Guided = False,
    endpoint: options.Endpoint = None,
    batch: Batch = None,
    compare: Compare = None,
    resamples: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Subsamples for stability.", show_default="20; paper: 5")
    ] = None,
    fits: Annotated[
        int, typer.Option(min=0, max=1000, help="Fits of each method in the count of significant splits.")
    ] = 1,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Find molecular subtypes, and check that they are stable and no artefact."""
    from pipelines.cohorts import load_cohort, load_table

    data = load_cohort(cohort, exclude=exclude, keep_flagged=keep_flagged)
    from threadpoolctl import threadpool_limits

    from omics.subtyping import Subtyper
    from pipelines import subtyping

    references = None if compare is None else subtyping.reference_labels(load_table(compare), data, compare)
    subtyper = Subtyper(
        k,
        preset=preset.value,
        layers=options.names(layers),
        guided=guided,
        endpoint=endpoint,
        batch=batch,
        random_state=seed,
    )
    with threadpool_limits(cores):
        subtyping.subtype(data, out, subtyper, resamples=resamples, fits=fits, references=references)
    typer.echo(out / "report.html")
