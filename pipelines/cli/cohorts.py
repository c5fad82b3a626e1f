"""Commands that show and download cohorts."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from pipelines.cli.options import CohortPath, Exclude, KeepFlagged, OutFolder, names

app = typer.Typer()

_MOST_LISTED = 20


@app.command()
def inspect(
    cohort: CohortPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every exclusion and conflict.")] = False,
    exclude: Exclude = None,
    keep_flagged: KeepFlagged = False,
) -> None:
    """Show what is read from a cohort or a single file, and what an analysis would leave out."""
    from pipelines.cohorts import inspect_cohort

    summary = inspect_cohort(cohort, exclude, keep_flagged)
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        typer.echo("\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in _describe(summary)))


@app.command()
def fetch(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="gdc, cbioportal, icgc or geo.")],
    project: Annotated[
        str, typer.Argument(metavar="PROJECT", help="Such as TCGA-PAAD, paad_tcga, PACA-AU or GSE14520.")
    ],
    out: OutFolder,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="Any of mrna, mirna, methylation, mutations; from GDC also cnv, protein, segments and exomes.",
            show_default="all but exomes",
        ),
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="GDC's token, for controlled data. Or set GDC_TOKEN.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="A mirror or new address.")] = None,
    parallel: Annotated[int, typer.Option(min=1, max=32, help="Files to download at once.")] = 6,
) -> None:
    """Download a cohort. Run the command again to resume."""
    from omics.io.fetch import fetch_cohort

    record = fetch_cohort(
        source.lower(), project, out, data=names(data), token_file=token_file, url=url, parallel=parallel
    )
    typer.echo(
        f"{record['project']} ({record['release']}) is in {out}. Next: prognomics inspect {shlex.quote(str(out))}"
    )


def _describe(summary: dict[str, Any]) -> Iterator[str]:
    from omics.io.summary import count_exclusions

    label = " (simulated)" if summary["simulated"] else ""
    yield f"{summary['name']}{label}: {summary['patients']:,} patients read, {summary['patients_used']:,} to be used"
    sections = {
        "Reading": summary["reading"],
        "Layers": [
            f"{name:<12} {layer['patients']:>6,} patients  {layer['features']:>7,} features  {layer['scale']:<7} "
            f"{layer['missing']:.1%} missing, {layer['normals']} normal samples"
            for name, layer in summary["layers"].items()
        ],
        "Genomic tables": [
            f"{name:<12} {summary[name]['patients']:>6,} patients  {summary[name]['rows']:>7,} rows"
            for name in ("mutations", "purity", "segments")
            if name in summary
        ],
        "Endpoints": [
            f"{name:<12} {outcome['patients']:>6,} patients  {outcome['events']:>7,} events    "
            f"median time {outcome['median_days']:,.0f} days"
            for name, outcome in summary["endpoints"].items()
        ],
        "Left out (--json names each patient)": [
            f"{scope:<12} {count:>6,}  {reason}" for scope, reason, count in count_exclusions(summary["exclusions"])
        ],
        "Contradictory outcomes": [
            f"{row['patient']} {row['endpoint']}: {row['detail']}" for row in summary["conflicts"]
        ],
        "Notes": summary["notes"],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines[:_MOST_LISTED]))
        if len(lines) > _MOST_LISTED:
            yield f"  and {len(lines) - _MOST_LISTED} more (see --json)"
