"""Commands for cellular prevalence, annotation and driver genes."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import options
from pipelines.cli.reads import Launcher, Sex, TimeLimit

app = typer.Typer()


class PrevalenceEngine(StrEnum):
    """What estimates prevalence."""

    builtin = "builtin"
    pyclone = "pyclone"
    pyclone_vi = "pyclone-vi"


class AnnotationEngine(StrEnum):
    """What annotates variants."""

    builtin = "builtin"
    annovar = "annovar"


@app.command()
def prevalence(
    table: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE...",
            help="One patient's calls (VCFs, a MAF or somatic.tsv), of one or several samples; or a table of "
            "mutation_id, sample_id, ref_counts, alt_counts, major_cn, minor_cn, normal_cn and tumour_content.",
        ),
    ],
    out: options.OutFile,
    engine: Annotated[PrevalenceEngine, typer.Option(help="What estimates it.")] = PrevalenceEngine.builtin,
    purity: Annotated[
        list[str] | None,
        typer.Option(metavar="NUMBER|FILE", help="Tumour content, if the table lacks it; for calls, also files."),
    ] = None,
    segments: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Copy number segments, for calls; repeat for several.")
    ] = None,
    sample: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The patient or tumour to use; repeat for several tumours.")
    ] = None,
    accept_filters: options.AcceptFilters = None,
    sex: Annotated[Sex | None, typer.Option(help="For calls on X that no segment covers.")] = None,
    launcher: Launcher = "",
    time_limit: TimeLimit = 86_400,
    seed: options.Seed = 0,
) -> None:
    """Estimate the cellular prevalence, clones and clone tree of one patient's mutations."""
    from pipelines.clonality import estimate_prevalence

    content: list[str] | float | None = purity
    with suppress(ValueError):
        content = float(" ".join(purity or ()))
    estimate_prevalence(
        table,
        out,
        engine=engine,
        purity=content,
        segments=segments,
        sample=sample,
        sex=sex and sex.value,
        accept_filters=options.names(accept_filters) or (),
        seed=seed,
        launcher=launcher,
        time_limit=time_limit,
    )
    typer.echo(out)


@app.command()
def annotate(
    variants: Annotated[
        Path, typer.Argument(metavar="VARIANTS", help="A VCF, a MAF, ANNOVAR's input, or chrom, pos, ref and alt.")
    ],
    genes: Annotated[
        Path, typer.Option(metavar="FILE", help="refGene, refFlat, GTF or GFF3; for ANNOVAR, humandb/hg19_refGene.txt.")
    ],
    out: options.OutFile,
    reference: Annotated[
        Path | None, typer.Option(metavar="FASTA", help="The genome, to tell missense, nonsense and silent apart.")
    ] = None,
    engine: Annotated[AnnotationEngine, typer.Option(help="What annotates them.")] = AnnotationEngine.builtin,
    launcher: Launcher = "",
    time_limit: TimeLimit = 86_400,
) -> None:
    """Give each variant its gene, region and consequence."""
    from pipelines import clonality

    clonality.annotate(
        variants, out, genes=genes, reference=reference, engine=engine, launcher=launcher, time_limit=time_limit
    )
    typer.echo(out)


@app.command()
def drivers(
    cohort: options.CohortPath,
    out: options.OutFolder,
    top: Annotated[int, typer.Option(min=1, help="How many genes to select.")] = 5,
    min_patients: Annotated[
        int | None, typer.Option(min=1, help="Drop genes mutated in fewer patients.", show_default="5% of them")
    ] = None,
    one_hot: Annotated[bool, typer.Option("--one-hot", help="Also give and test a column for each gene.")] = False,
    known: options.Known = None,
    accept_filters: options.AcceptFilters = None,
    preset: options.Preset = options.PresetName.default,
    endpoint: options.Endpoints = None,
    exclude: options.Exclude = None,
    keep_flagged: options.KeepFlagged = False,
    seed: options.Seed = 0,
) -> None:
    """Select driver genes by cellular prevalence, and compare the survival of patients with and without them."""
    from omics.clonality.drivers.selection import DriverSelector
    from omics.io.formats import calls
    from pipelines import drivers as analysis
    from pipelines.cohorts import load_cohort

    data = load_cohort(cohort, exclude=exclude, keep_flagged=keep_flagged)
    selector = DriverSelector(top, preset.value, "one-hot" if one_hot else "any", min_patients)
    data = calls.accept_filters(data, options.names(accept_filters) or ())
    analysis.drivers(data, out, selector, endpoints=options.names(endpoint), known=options.names(known), seed=seed)
    typer.echo(out / "report.html")
