"""Commands for prognosis."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from omics.errors import InputError
from pipelines.cli import options
from pipelines.cli.subtyping import Batch, Compare, Guided, Layers, SubtypeCount

app = typer.Typer()


class Engine(StrEnum):
    """What computes the statistics."""

    builtin = "builtin"
    r = "r"


Adapt = Annotated[
    bool, typer.Option("--adapt", help="Rank features within this cohort, for data from another laboratory or scale.")
]
Horizon = Annotated[
    float | None,
    typer.Option(min=1, metavar="DAYS", help="For AUC, accuracy and calibration.", show_default="from the follow-up"),
]


@app.command()
def run(
    cohort: options.CohortPath,
    out: options.OutFolder,
    endpoint: options.Endpoints = None,
    covariates: options.Covariates = None,
    layers: Layers = None,
    k: SubtypeCount = None,
    preset: options.Preset = options.PresetName.default,
    guided: Guided = False,
    batch: Batch = None,
    compare: Compare = None,
    gene_sets: Annotated[Path | None, typer.Option(metavar="GMT", help="Gene sets to test among markers.")] = None,
    folds: Annotated[int, typer.Option(min=2, max=20, help="Folds of the cross-validation.")] = 5,
    repeats: Annotated[int, typer.Option(min=1, max=200, help="Repeats of the cross-validation.")] = 5,
    horizon: Horizon = None,
    engine: Annotated[Engine, typer.Option(help="'r' uses R's survival, MASS and kmeans.")] = Engine.builtin,
    cross_check: Annotated[bool, typer.Option("--cross-check", help="Recompute the statistics in R.")] = False,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Find subtypes and drivers, cross-validate prognostic models, and write a report."""
    from pipelines.cohorts import load_cohort

    data = load_cohort(cohort, exclude, keep_flagged)  # A bad cohort is refused before the slow imports.
    from pipelines import prognosis

    prognosis.run(
        data,
        out,
        endpoints=options.names(endpoint),
        covariates=options.names(covariates),
        layers=options.names(layers),
        k=k,
        preset=preset.value,
        guided=guided,
        batch=batch,
        compare=compare,
        gene_sets=gene_sets,
        folds=folds,
        repeats=repeats,
        horizon=horizon,
        engine=engine.value,
        cross_check=cross_check,
        seed=seed,
        cores=cores,
    )
    typer.echo(out / "report.html")


@app.command()
def train(
    cohort: options.CohortPath,
    out: Annotated[Path, typer.Option("--out", metavar="MODEL", help="Folder for the model.")],
    endpoint: options.Endpoints = None,
    covariates: options.Covariates = None,
    layers: Layers = None,
    k: SubtypeCount = None,
    preset: options.Preset = options.PresetName.default,
    guided: Guided = False,
    batch: Batch = None,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Train the default model, without cross-validation, and save it."""
    from pipelines.cohorts import load_cohort

    data = load_cohort(cohort, exclude, keep_flagged)
    from pipelines.prognosis import saved_models

    saved_models.train(
        data,
        out,
        endpoints=options.names(endpoint),
        covariates=options.names(covariates),
        layers=options.names(layers),
        k=k,
        preset=preset.value,
        guided=guided,
        batch=batch,
        seed=seed,
        cores=cores,
    )
    typer.echo(out)


@app.command()
def predict(
    model: options.ModelPath,
    cohort: options.CohortPath,
    out: options.OutFile,
    endpoint: options.Endpoint = None,
    horizon: Annotated[
        list[float] | None,
        typer.Option(metavar="DAYS", help="Give survival at this time; repeatable.", show_default="1, 2, 3, 5 years"),
    ] = None,
    adapt: Adapt = False,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
) -> None:
    """Apply a saved model to new patients: a cohort, or a table for a model from 'classify'."""
    from omics.core.outputs import check_not_input
    from omics.core.storage import MODEL_FILES, model_kind
    from omics.io.folder import check_not_part

    check_not_part(out, cohort)
    check_not_input(out, *(out.parent / name for name in MODEL_FILES))
    if model_kind(model) == "classifier":
        from pipelines.classification import predict_table

        if endpoint or horizon or adapt or exclude:
            raise InputError(f"{model} holds a classifier, which takes no --endpoint, --horizon, --adapt or --exclude.")
        predict_table(model, cohort, out)
    else:
        from omics.survival.model import PrognosisModel
        from pipelines.cohorts import load_cohort
        from pipelines.prognosis import saved_models

        trained, data = PrognosisModel.load(model), load_cohort(cohort, exclude, keep_flagged, outcomes=False)
        saved_models.predict(trained, data, out, endpoint=endpoint, horizons=horizon, adapt=adapt)
    typer.echo(out)


@app.command()
def validate(
    model: options.ModelPath,
    cohort: options.CohortPath,
    out: options.OutFolder,
    endpoint: options.Endpoints = None,
    horizon: Horizon = None,
    adapt: Adapt = False,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Score a saved model, its subtypes and its driver genes on another cohort."""
    from omics.survival.model import PrognosisModel
    from pipelines.cohorts import load_cohort
    from pipelines.prognosis import saved_models

    trained, data = PrognosisModel.load(model), load_cohort(cohort, exclude, keep_flagged)
    saved_models.validate(
        trained, data, out, endpoints=options.names(endpoint), horizon=horizon, adapt=adapt, seed=seed, cores=cores
    )
    typer.echo(out / "report.html")
