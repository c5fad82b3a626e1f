"""Copy number by gene, from segments and a gene model."""

from pathlib import Path

import numpy as np
import pandas as pd

from omics.clinical.patients import ClinicalTable
from omics.core.builds import CHROMOSOMES, choose_build, genome_build, plain_chromosome
from omics.io.assemble import Parts
from omics.io.formats.gene_models import APART, read_gene_model
from omics.io.genes import is_gene_model
from omics.io.tables.fields import CHROMOSOME, Fields, recode
from omics.io.tables.reader import read_table


def add_copy_number(parts: Parts) -> None:
    """Add the layer ``cnv`` if there is none: for each gene, the mean of its segments, weighted by their overlap."""
    segments, model = parts.genomic.get("segments"), parts.genes.model
    if segments is None or model is None or "cnv" in parts.layers or not model.exists():
        return
    genes, build = _spans(model)
    build, stated = build or _build_that_fits(genes), {*segments["build"].dropna()} or {_build_that_fits(segments)}
    if build and (others := {*filter(None, stated)} - {build}):
        parts.findings.warn(f"The segments ({min(others)}) and {model.name} ({build}) differ in build: no layer cnv.")
        return
    column = max(("log2_ratio", "total_cn"), key=lambda name: segments[name].count())
    chromosomes = pd.Index(segments["chrom"].unique())
    genes = genes[genes["chrom"].isin(chromosomes)]

    def ends(table: pd.DataFrame, first: int) -> np.ndarray:
        return chromosomes.get_indexer(table["chrom"]) * APART + np.array([table["start"] - first, table["end"]], float)

    spans, rows = ends(genes, 0), {}
    for sample, own in segments.dropna(subset=column).groupby("sample", sort=False):
        points = ends(own, 1).ravel()
        order = points.argsort()
        areas = []
        for heights in (own[column].to_numpy(float), np.ones(len(own))):
            integral = np.cumsum(np.cumsum(np.append(heights, -heights)[order])[:-1] * np.diff(points[order]))
            areas.append(np.diff(np.interp(spans, points[order], np.append(0, integral)), axis=0)[0])
        rows[str(sample)] = (areas[0] / np.where(areas[1] >= 0.5, areas[1], np.nan)).round(5).astype(np.float32)
    matrix = pd.DataFrame.from_dict(rows, "index").set_axis(genes.index, axis=1).dropna(axis=1, how="all")
    if matrix.size:
        parts.add_layer("cnv", matrix.rename_axis("sample"), parts.sources.get("segments", "The segments"))
        parts.findings.notes.append(f"cnv: the segments' {column}, averaged over each gene of {model.name}.")
        if "patient" in segments:
            parts.samples.append(ClinicalTable(segments[["patient", "sample"]].drop_duplicates(), "the segments"))


def _spans(path: Path) -> tuple[pd.DataFrame, str | None]:
    """Return where each gene lies, and in which build. Of a name that stands in several places, the first counts."""
    if is_gene_model(path):
        model = read_gene_model(path)
        genes, build = model.transcripts, model.build
    else:
        fields, build = Fields(read_table(path), path), None
        genes = pd.DataFrame({"gene": fields.text("gene", "gene_name", "symbol", "Hugo_Symbol")})
        genes["chrom"] = recode(fields.text(*CHROMOSOME, required=True), plain_chromosome)
        genes["start"], genes["end"] = fields.number("chromStart", "start"), fields.number("chromEnd", "end")
    spans = genes.groupby(["gene", "chrom"], sort=False).agg({"start": "min", "end": "max"}).reset_index("chrom")
    spans = spans[spans["chrom"].isin(CHROMOSOMES)].dropna()
    return spans[~spans.index.duplicated()], build


def _build_that_fits(spans: pd.DataFrame) -> str | None:
    build = choose_build(spans.groupby("chrom")["end"].max().to_dict())
    return genome_build(build.name) if build else None
