"""Commands for reads: somatic calls, copy number, and the outside tools."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.options import Cores, OutFolder, Preset, PresetName

app = typer.Typer()


class CallEngine(StrEnum):
    """What calls the variants."""

    builtin = "builtin"
    varscan = "varscan"


class CopyNumberEngine(StrEnum):
    """What estimates copy number."""

    builtin = "builtin"
    sequenza = "sequenza"


class Sex(StrEnum):
    """The patient's sex chromosomes."""

    female = "female"
    male = "male"


_NORMAL = typer.Option("--normal", metavar="BAM", help="The normal's sorted, indexed BAM or CRAM file.")
_TUMOR = typer.Option("--tumor", "--tumour", metavar="BAM", help="The tumour's.")
_REFERENCE = typer.Option("--reference", metavar="FASTA", help="The reference that both were aligned to.")
Targets = Annotated[Path | None, typer.Option("--targets", metavar="BED", help="Analyse only these positions.")]
AllowUnmatched = Annotated[
    bool, typer.Option("--allow-unmatched", help="Go on if the samples seem swapped or from two people.")
]
Launcher = Annotated[str, typer.Option(metavar="WORDS", help="Prefix of the tool's command, such as 'conda run -n x'.")]
TimeLimit = Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="Limit of each run of an outside tool.")]


@app.command()
def call(
    normal: Annotated[Path, _NORMAL],
    tumor: Annotated[Path, _TUMOR],
    reference: Annotated[Path, _REFERENCE],
    out: OutFolder,
    targets: Targets = None,
    sample: Annotated[str | None, typer.Option(metavar="NAME", help="Name to add to each call.")] = None,
    preset: Preset = PresetName.default,
    min_tumor_frequency: Annotated[
        float | None,
        typer.Option(min=0.001, max=1, help="Least allele frequency of a call.", show_default="0.05; paper: 0.08"),
    ] = None,
    min_mapping_quality: Annotated[
        int | None, typer.Option(min=0, max=255, help="Leave out reads below this.", show_default="20; paper: 1")
    ] = None,
    tumor_in_normal: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Share of tumour to tolerate in the normal.", show_default="0.15; paper: 0"),
    ] = None,
    artefact_filters: Annotated[
        bool | None,
        typer.Option(help="Drop clustered calls, and mapping and read-end artefacts.", show_default="on; paper: off"),
    ] = None,
    panel_of_normals: Annotated[Path | None, typer.Option(metavar="VCF", help="Drop the variants it lists.")] = None,
    population: Annotated[
        Path | None, typer.Option(metavar="VCF", help="Drop variants with an AF above 0.001 here, as in gnomAD.")
    ] = None,
    allow_unmatched: AllowUnmatched = False,
    engine: Annotated[CallEngine, typer.Option(help="VarScan is for non-commercial use.")] = CallEngine.builtin,
    launcher: Launcher = "",
    time_limit: TimeLimit = 86_400,
    cores: Cores = None,
) -> None:
    """Call somatic SNVs and indels in a tumour and its normal."""
    from pipelines import reads

    settings = {"min_tumor_frequency": min_tumor_frequency, "min_mapping_quality": min_mapping_quality}
    settings |= {"tumor_in_normal": tumor_in_normal, "artefact_filters": artefact_filters}
    reads.call(
        normal,
        tumor,
        reference,
        out,
        targets=targets,
        panel_of_normals=panel_of_normals,
        population=population,
        sample=sample,
        preset=preset.value,
        settings={name: value for name, value in settings.items() if value is not None},
        allow_unmatched=allow_unmatched,
        engine=engine.value,
        launcher=launcher,
        time_limit=time_limit,
        cores=cores,
    )
    typer.echo(out / "somatic.tsv")


@app.command("copy-number")
def copy_number(
    out: OutFolder,
    seqz: Annotated[
        Path | None, typer.Argument(metavar="[SEQZ]", help="A seqz file, from `call` or Sequenza, or FACETS' pileup.")
    ] = None,
    normal: Annotated[Path | None, _NORMAL] = None,
    tumor: Annotated[Path | None, _TUMOR] = None,
    reference: Annotated[Path | None, _REFERENCE] = None,
    varscan: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="SNP COPYNUMBER", help="VarScan's two files as the input.")
    ] = None,
    targets: Targets = None,
    allow_unmatched: AllowUnmatched = False,
    sample: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name in the tables.", show_default="the file's")
    ] = None,
    sex: Annotated[Sex | None, typer.Option(help="The patient's sex.", show_default="inferred")] = None,
    genome: Annotated[
        str | None, typer.Option(metavar="hg19|hg38", help="The genome build.", show_default="inferred")
    ] = None,
    purity: Annotated[float | None, typer.Option(min=0.01, max=1, help="Take the solution nearest to this.")] = None,
    ploidy: Annotated[float | None, typer.Option(min=0.5, max=10, help="Take the solution nearest to this.")] = None,
    preset: Preset = PresetName.default,
    engine: Annotated[CopyNumberEngine, typer.Option(help="What estimates it.")] = CopyNumberEngine.builtin,
    launcher: Launcher = "",
    utils_launcher: Annotated[str, typer.Option(metavar="WORDS", help="The same for sequenza-utils.")] = "",
    time_limit: TimeLimit = 86_400,
    cores: Cores = None,
) -> None:
    """Estimate purity, ploidy and allele-specific copy number, from a seqz file, a pileup or a BAM pair."""
    from pipelines import reads

    pair = [path for path in (normal, tumor, reference) if path and (normal or tumor)]
    if 0 < len(pair) < 3:
        raise typer.BadParameter("A BAM pair needs --normal, --tumor and --reference.")
    reads.copy_number(
        seqz,
        out,
        pair=pair or None,
        varscan=varscan,
        reference=None if pair else reference,
        targets=targets,
        allow_unmatched=allow_unmatched,
        sample=sample,
        sex=sex and sex.value,
        genome=genome,
        purity=purity,
        ploidy=ploidy,
        preset=preset.value,
        engine=engine.value,
        launcher=launcher,
        utils_launcher=utils_launcher,
        time_limit=time_limit,
        cores=cores,
    )
    typer.echo(out / "purity.tsv")


@app.command()
def doctor(
    launcher: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL=WORDS", help="A tool's prefix, such as 'pyclone=conda run -n pyclone'. Repeatable."),
    ] = None,
) -> None:
    """Show which outside tools and optional packages are found, and how to get the rest."""
    from wrappers.doctor import examine

    for finding in examine(dict(entry.partition("=")[::2] for entry in launcher or ())):
        typer.echo(f"{finding.name:<16}{finding.version or 'not found':<12}{finding.purpose}")
        if not finding.version:
            typer.echo(f"{'':<28}{finding.remedy}")
    typer.echo("\nNone of the outside tools is needed: each step has a built-in engine, which is the default.")
