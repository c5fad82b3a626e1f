"""Commands for radiomics."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import classification, options, table_options as table

app = typer.Typer(no_args_is_help=True, help="Features of CT scans, and detection models from them.")

_SCAN = "A NIfTI or NRRD file, or a DICOM series"
Mask = Annotated[Path | None, typer.Argument(metavar="[MASK]", help="The scan's mask.")]
Label = Annotated[int, typer.Option("--label", help="The mask's value within the region.")]
AlignMask = Annotated[bool, typer.Option("--align-mask", help="Resample a mask that is on another grid.")]
BinWidth = Annotated[float, typer.Option("--bin-width", help="The width of a grey level.")]
Resample = Annotated[str | None, typer.Option("--resample", metavar="MM", help="Voxel size, as in 1 or 1,1,3.")]


@app.command()
def extract(
    image: Annotated[Path, typer.Argument(help=f"{_SCAN}; or a sheet of cases, with the columns image and mask.")],
    out: options.OutFile,
    mask: Mask = None,
    label: Label = 1,
    bin_width: BinWidth = 25.0,
    resample: Resample = None,
    align_mask: AlignMask = False,
    preset: options.Preset = options.PresetName.default,
    cores: options.Cores = None,
) -> None:
    """Write 88 first-order and texture features for each case, under PyRadiomics' names."""
    from omics.radiomics.extraction import Settings, parse_spacing
    from pipelines import radiomics

    settings = Settings(preset.value, bin_width, parse_spacing(resample))
    if mask:
        radiomics.extract_case(image, mask, out, settings, label=label, align_mask=align_mask)
    else:
        radiomics.extract_sheet(image, out, settings, label=label, align_mask=align_mask, cores=cores)
    typer.echo(out)


@app.command("map")
def texture_map(
    image: Annotated[Path, typer.Argument(help=f"{_SCAN}.")],
    mask: Annotated[Path, typer.Argument(help="The scan's mask.")],
    out: options.OutFile,
    feature: Annotated[str, typer.Option(help="The feature to map.")] = "glszm_SmallAreaEmphasis",
    label: Label = 1,
    bin_width: BinWidth = 25.0,
    resample: Resample = None,
    align_mask: AlignMask = False,
    preset: options.Preset = options.PresetName.default,
) -> None:
    """Draw a feature's local values over the slice where the region is largest."""
    from omics.radiomics.extraction import Settings, parse_spacing
    from pipelines.radiomics import draw_texture_map

    settings = Settings(preset.value, bin_width, parse_spacing(resample))
    draw_texture_map(image, mask, out, settings, feature=feature, label=label, align_mask=align_mask)
    typer.echo(out)


@app.command()
def train(
    path: Annotated[Path, typer.Argument(metavar="TABLE", help="Features, with a row for each scan.")],
    out: options.OutFolder,
    outcome: Annotated[
        str | None, typer.Option(metavar="COL", help="The column that tells cases from controls.")
    ] = None,
    time: table.Time = None,
    horizon: table.Horizon = None,
    time_unit: table.TimeUnit = None,
    positive: table.Positive = None,
    drop: table.Drop = None,
    keep: table.Keep = None,
    group: table.Group = None,
    confounder: Annotated[
        str | None, typer.Option(metavar="COLS", help="What features must not predict.", show_default="slice thickness")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLS", help="Give results within these.", show_default="site, vendor, thickness"),
    ] = None,
    readers: Annotated[str | None, typer.Option(metavar="COLS", help="Readers' ratings; higher is abnormal.")] = None,
    controls: Annotated[list[Path] | None, typer.Option(metavar="TABLE", help="Other controls. Repeatable.")] = None,
    test: classification.Test = None,
    models: classification.Models = None,
    trials: classification.Trials = None,
    threshold: classification.Threshold = 0.5,
    folds: classification.Folds = 5,
    repeats: classification.Repeats = None,
    cores: options.Cores = None,
    seed: options.Seed = 0,
    preset: options.Preset = options.PresetName.default,
) -> None:
    """Select features, compare classifiers, and save the best as a detection model."""
    from pipelines.detection import train_detector

    train_detector(
        path,
        out,
        outcome=outcome,
        confounders=options.names(confounder),
        by=options.names(by),
        readers=options.names(readers),
        controls=controls or (),
        test=test,
        models=options.names(models),
        trials=trials,
        preset=preset.value,
        seed=seed,
        validation={"folds": folds, "repeats": repeats, "threshold": threshold, "cores": cores},
        **table.task_options(time, horizon, time_unit, positive, drop, keep, group),
    )
    typer.echo(out / "report.html")


@app.command()
def predict(
    model: options.ModelPath,
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A feature table, a sheet of cases, or one scan.")],
    out: options.OutFile,
    mask: Mask = None,
    label: Label = 1,
    align_mask: AlignMask = False,
    cores: options.Cores = None,
) -> None:
    """Apply a detection model. Scans are extracted with the settings that it was trained on."""
    from pipelines.detection import predict_scans

    predict_scans(model, path, out, mask=mask, cores=cores, label=label, align_mask=align_mask)
    typer.echo(out)


@app.command()
def join(
    cohort: options.CohortPath,
    path: Annotated[Path, typer.Argument(metavar="TABLE", help="Features, with the cohort's identifiers.")],
    out: options.OutFolder,
) -> None:
    """Write a copy of a cohort with the features as one more layer, for subtyping and prognosis."""
    from pipelines.detection import join_cohort

    join_cohort(cohort, path, out)
    typer.echo(out)
