"""Commands for prognosis."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from omics.errors import InputError
from pipelines.cli import options
from pipelines.cli.subtyping import Batch, Compare, Guided, Layers, SubtypeCount

if TYPE_CHECKING:
    from omics.core.cohort import Cohort

app = typer.Typer()


class Engine(StrEnum):
    """What computes the statistics."""

    builtin = "builtin"
    r = "r"


Cohorts = Annotated[
    list[Path],
    typer.Argument(metavar="COHORT...", help="One or more: folders, portals' downloads, .h5mu, .rds or YAML files."),
]
Site = Annotated[str | None, typer.Option(metavar="COLUMN", help="Treat each value of this column as a cohort.")]
Adapt = Annotated[
    bool, typer.Option("--adapt", help="Centre features within this cohort, which removes a platform's shift.")
]
Horizon = Annotated[
    float | None,
    typer.Option(min=1, metavar="DAYS", help="For AUC, accuracy and calibration.", show_default="from the follow-up"),
]


@app.command()
def run(
    cohorts: Cohorts,
    out: options.OutFolder,
    endpoint: options.Endpoints = None,
    covariates: options.Covariates = None,
    layers: Layers = None,
    k: SubtypeCount = None,
    preset: options.Preset = options.PresetName.default,
    guided: Guided = False,
    batch: Batch = None,
    site: Site = None,
    compare: Compare = None,
    gene_sets: Annotated[Path | None, typer.Option(metavar="GMT", help="Gene sets to test among markers.")] = None,
    signatures: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Published signatures to test in the same folds: signature, feature, weight."
        ),
    ] = None,
    scores: Annotated[
        str | None, typer.Option(metavar="A,B", help="Clinical columns with scores of your own to test.")
    ] = None,
    known: options.Known = None,
    folds: Annotated[int, typer.Option(min=2, max=20, help="Folds of the cross-validation.")] = 5,
    repeats: Annotated[int, typer.Option(min=1, max=200, help="Repeats of the cross-validation.")] = 5,
    horizon: Horizon = None,
    engine: Annotated[Engine, typer.Option(help="'r' uses R's survival, MASS and kmeans.")] = Engine.builtin,
    cross_check: Annotated[bool, typer.Option("--cross-check", help="Recompute the statistics in R.")] = False,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    accept_filters: options.AcceptFilters = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Find subtypes and drivers, test prognostic models in folds or on each cohort left out, and write a report."""
    data = _load(cohorts, exclude, keep_flagged, accept_filters)  # A bad cohort is refused before the slow imports.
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
        site=site,
        compare=compare,
        gene_sets=gene_sets,
        signatures=signatures,
        scores=options.names(scores),
        known=options.names(known),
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
    cohorts: Cohorts,
    out: Annotated[Path, typer.Option("--out", metavar="MODEL", help="Folder for the model.")],
    endpoint: options.Endpoints = None,
    covariates: options.Covariates = None,
    layers: Layers = None,
    k: SubtypeCount = None,
    preset: options.Preset = options.PresetName.default,
    guided: Guided = False,
    batch: Batch = None,
    site: Site = None,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    accept_filters: options.AcceptFilters = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Train the default model, without cross-validation, and save it."""
    data = _load(cohorts, exclude, keep_flagged, accept_filters)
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
        site=site,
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
    accept_filters: options.AcceptFilters = None,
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
        from pipelines.prognosis import saved_models

        trained = PrognosisModel.load(model)
        data = _load([cohort], exclude, keep_flagged, accept_filters, outcomes=False)
        if len(data) > 1:
            raise InputError(f"{cohort} holds {len(data)} cohorts. Name one, such as {data[0].name}.")
        saved_models.predict(trained, data[0], out, endpoint=endpoint, horizons=horizon, adapt=adapt)
    typer.echo(out)


@app.command()
def validate(
    model: options.ModelPath,
    cohorts: Cohorts,
    out: options.OutFolder,
    endpoint: options.Endpoints = None,
    horizon: Horizon = None,
    site: Site = None,
    adapt: Adapt = False,
    recalibrate: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save a copy of the model with this cohort's absolute risks.")
    ] = None,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    accept_filters: options.AcceptFilters = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
) -> None:
    """Score a saved model, its subtypes and its driver genes on other cohorts."""
    from omics.core.outputs import check_not_input
    from omics.survival.model import PrognosisModel
    from pipelines.prognosis import saved_models

    if recalibrate:
        check_not_input(recalibrate, model, model / "model")
    trained, data = PrognosisModel.load(model), _load(cohorts, exclude, keep_flagged, accept_filters)
    saved_models.validate(
        trained,
        data,
        out,
        endpoints=options.names(endpoint),
        horizon=horizon,
        site=site,
        adapt=adapt,
        recalibrate=recalibrate,
        seed=seed,
        cores=cores,
    )
    typer.echo(out / "report.html")


@app.command()
def rewrite(
    model: options.ModelPath, out: Annotated[Path, typer.Option("--out", metavar="MODEL", help="Folder for the copy.")]
) -> None:
    """Copy a model of format 1 without its patients' marks, values and days, so that it can be published."""
    from pipelines.prognosis import saved_models

    saved_models.rewrite(model, out)
    typer.echo(out)


def _load(
    paths: list[Path], exclude: Path | None, keep_flagged: bool, filters: str | None, *, outcomes: bool = True
) -> list["Cohort"]:
    from omics.io.formats.calls import accept_filters
    from pipelines.cohorts import load_cohorts

    cohorts = load_cohorts(paths, exclude, keep_flagged, outcomes=outcomes)
    return [accept_filters(one, options.names(filters) or ()) for one in cohorts]
