"""Commands for radiomics."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from omics.errors import InputError
from pipelines.cli import classification, options, table_options as table

app = typer.Typer(no_args_is_help=True, help="Features of CT scans, and detection models from them.")

_SCAN = "A NIfTI or NRRD file, or a DICOM series"
Mask = Annotated[Path | None, typer.Argument(metavar="[MASK]", help="A label map, .seg.nrrd, DICOM-SEG or RTSTRUCT.")]
Label = Annotated[
    str | None,
    typer.Option(
        "--label",
        help="The region's value or name; A+B for a union; A,B or all for a row each.",
        show_default="the mask's only one",
    ),
]
AlignMask = Annotated[bool, typer.Option("--align-mask", help="Resample a mask that is on another grid.")]
_BIN_WIDTH = "The width of a grey level."
Resample = Annotated[str | None, typer.Option("--resample", metavar="MM", help="Voxel size, as in 1 or 1,1,3.")]


@app.command()
def extract(
    image: Annotated[Path, typer.Argument(help=f"{_SCAN}; or a sheet of cases, with the columns image and mask.")],
    out: options.OutFile,
    mask: Mask = None,
    label: Label = None,
    params: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PyRadiomics parameter file. Other options override it.")
    ] = None,
    wavelet: Annotated[str | None, typer.Option(metavar="NAME", help="Also measure its bands, as in coif1.")] = None,
    log: Annotated[str | None, typer.Option(metavar="MM", help="Also measure LoG images, as in 3,5.")] = None,
    bin_width: Annotated[float | None, typer.Option(help=_BIN_WIDTH, show_default="25")] = None,
    bin_count: Annotated[int | None, typer.Option(help="The number of grey levels, in place of a width.")] = None,
    resample: Resample = None,
    interpolator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Linear, NearestNeighbor, ...", show_default="BSpline")
    ] = None,
    normalize: Annotated[
        float | None, typer.Option(metavar="SD", help="Give the scan a mean of 0 and this deviation, as in 100.")
    ] = None,
    resegment: Annotated[str | None, typer.Option(metavar="LOW[,HIGH]", help="Keep voxels in this range.")] = None,
    resegment_sigma: Annotated[
        float | None, typer.Option(metavar="SD", help="Keep voxels within so many deviations of the mean.")
    ] = None,
    force_2d: Annotated[bool, typer.Option("--force-2d", help="Count texture within slices.")] = False,
    convention: Annotated[
        str | None, typer.Option(metavar="NAME", help="Resample as pyradiomics or ibsi does.", show_default="plain")
    ] = None,
    align_mask: AlignMask = False,
    preset: options.Preset = options.PresetName.default,
    cores: options.Cores = None,
) -> None:
    """Write shape, first-order and texture features for each case, under PyRadiomics' names."""
    from omics.radiomics import Settings, read_params
    from omics.radiomics.settings import checked, parse_spacing
    from pipelines import radiomics

    if bin_width is not None and bin_count is not None:
        raise InputError("Give `bin_width` or `bin_count`, not both.")
    settings = read_params(params) if params else Settings()
    filters: dict[str, object] = {"Wavelet": {"wavelet": wavelet}} if wavelet else {}
    filters |= {"LoG": {"sigma": [float(one) for one in checked("sigma", options.names(log), "--log")]}} if log else {}
    given: dict[str, Any] = {
        "images": {**(settings.images or {"Original": {}}), **filters} if filters else None,
        "bin_width": bin_width,
        "bin_count": bin_count,
        "resample": parse_spacing(resample),
        "interpolator": interpolator,
        "normalize": normalize,
        "resegment": options.names(resegment),
        "resegment_sigma": resegment_sigma and (-resegment_sigma, resegment_sigma),
        "force_2d": force_2d or None,
        "convention": convention,
    }
    settings = replace(settings, preset=preset.value, bin_count=None if bin_width else settings.bin_count)
    settings = replace(settings, **{name: value for name, value in given.items() if value is not None})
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
    label: Label = None,
    bin_width: Annotated[float, typer.Option(help=_BIN_WIDTH)] = 25.0,
    resample: Resample = None,
    align_mask: AlignMask = False,
    preset: options.Preset = options.PresetName.default,
) -> None:
    """Draw a feature's local values over the slice where the region is largest."""
    from omics.radiomics.settings import Settings, parse_spacing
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
    competing: table.Competing = None,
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
    reader_threshold: Annotated[
        float | None, typer.Option(metavar="RATING", help="The lowest rating that is a call.", show_default="4 of 5")
    ] = None,
    harmonize: Annotated[
        str | None, typer.Option(metavar="COL", help="Remove the effects of these scanners, inside each fold.")
    ] = None,
    stability: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Leave out the features that 'stability' found unstable.")
    ] = None,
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
    """Select features and save the best classifier; or, with --time and no --horizon, a model of survival."""
    from pipelines.detection import train_detector
    from pipelines.radiomic_survival import train_survival

    if time and horizon is None:
        unused = {"group": group, "confounder": confounder, "by": by, "readers": readers, "controls": controls}
        if given := [name for name, value in (unused | {"models": models, "trials": trials}).items() if value]:
            raise InputError(f"`{given[0]}` is for classifiers. Leave it out, or give a `horizon`.")
        train_survival(
            path,
            out,
            time=time,
            outcome=outcome,
            time_unit=time_unit,
            positive=options.names(positive),
            competing=options.names(competing),
            drop=options.names(drop),
            keep=options.names(keep),
            harmonize=harmonize,
            stability=stability,
            test=test,
            folds=folds,
            repeats=repeats or 5,
            preset=preset.value,
            seed=seed,
            cores=cores,
        )
        return typer.echo(out / "report.html")
    train_detector(
        path,
        out,
        outcome=outcome,
        confounders=options.names(confounder),
        by=options.names(by),
        readers=options.names(readers),
        reader_threshold=reader_threshold,
        harmonize=harmonize,
        stability=stability,
        controls=controls or (),
        test=test,
        models=options.names(models),
        trials=trials,
        preset=preset.value,
        seed=seed,
        validation={"folds": folds, "repeats": repeats, "threshold": threshold, "cores": cores},
        **table.task_options(time, horizon, time_unit, positive, drop, keep, group, competing=competing),
    )
    typer.echo(out / "report.html")


@app.command()
def predict(
    model: options.ModelPath,
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A feature table, a sheet of cases, or one scan.")],
    out: options.OutFile,
    mask: Mask = None,
    label: Label = None,
    align_mask: AlignMask = False,
    cores: options.Cores = None,
) -> None:
    """Apply a model of 'train'. Scans are extracted with the settings that it was trained on."""
    from pipelines.detection import predict_scans

    predict_scans(model, path, out, mask=mask, cores=cores, label=label, align_mask=align_mask)
    typer.echo(out)


@app.command("stability")
def feature_stability(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="Features from each segmentation.")],
    out: options.OutFile,
) -> None:
    """Write each feature's agreement (ICC) between several segmentations of the same scans."""
    from pipelines.detection import write_stability

    write_stability(tables, out)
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
