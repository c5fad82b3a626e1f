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
Guided = Annotated[bool, typer.Option("--guided", help="Split along what is tied to survival; tested out of fold.")]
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
    cohorts: Annotated[list[Path], typer.Argument(metavar="COHORT...", help="One cohort, or several to learn from.")],
    out: options.OutFolder,
    k: SubtypeCount = None,
    preset: options.Preset = options.PresetName.default,
    layers: Layers = None,
    program: Annotated[
        list[str] | None, typer.Option(metavar="N", help="Split along these programs, as in 3 or 3,7.")
    ] = None,
    guided: Guided = False,
    endpoint: options.Endpoint = None,
    batch: Batch = None,
    keep_nuisance: Annotated[
        bool, typer.Option("--keep-nuisance", help="Let what follows purity, depth, site or sex define subtypes.")
    ] = False,
    compare: Compare = None,
    gene_sets: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Gene sets to score: GMT, or a table of set and gene.")
    ] = None,
    templates: Annotated[
        str | None, typer.Option(metavar="A,B", help="Gene sets that mark published subtypes, to assign.")
    ] = None,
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
    """Find programs and molecular subtypes, and check that they are stable and no artefact."""
    from pipelines.cohorts import load_cohorts, load_table

    chosen = [name.casefold().removeprefix("program_") for text in program or () for name in options.names(text) or ()]
    if not all(name.isdecimal() for name in chosen):
        raise typer.BadParameter("Give the numbers of programs, as in 3 or 3,7.", param_hint="--program")
    loaded = load_cohorts(cohorts, exclude, keep_flagged)
    from threadpoolctl import threadpool_limits

    from omics.preprocessing import pool_cohorts
    from omics.subtyping import Subtyper
    from omics.subtyping.features import with_layers
    from pipelines import subtyping
    from pipelines.biology.analysis import load_gene_sets
    from pipelines.subtyping.analysis import reference_labels

    if len(loaded) > 1:  # A layer that is not used need not match.
        loaded = with_layers(loaded, options.names(layers))
    data = pool_cohorts(loaded)
    sets = None if gene_sets is None else load_gene_sets(gene_sets, data)
    references = None if compare is None else reference_labels(load_table(compare), data, compare)
    subtyper = Subtyper(
        k,
        preset=preset.value,
        layers=options.names(layers),
        programs=[*map(int, chosen)] or None,
        guided=guided,
        endpoint=endpoint,
        batch=batch,
        keep_nuisance=keep_nuisance,
        random_state=seed,
    )
    with threadpool_limits(cores):
        subtyping.subtype(
            data,
            out,
            subtyper,
            resamples=resamples,
            fits=fits,
            references=references,
            gene_sets=sets,
            templates=options.names(templates),
        )
    typer.echo(out / "report.html")
