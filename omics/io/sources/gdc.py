"""A GDC download: the files that its sample sheet lists, in the folders that GDC's tools make."""

import re
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from omics.clinical.barcodes import parse_barcode
from omics.clinical.patients import ClinicalTable
from omics.clinical.tissues import sample_kind
from omics.core.columns import column_key, find_column, require_column
from omics.core.progress import track
from omics.errors import InputError
from omics.io.archives import unpacked
from omics.io.assemble import Parts
from omics.io.files import Patterns, files_below
from omics.io.folder import plain_files
from omics.io.formats.maf import read_mutations, tidy_mutations
from omics.io.formats.segments import read_segments
from omics.io.layers import LAYERS
from omics.io.roles import add_table
from omics.io.sources.gdc_clinical import is_gdc_clinical, read_gdc_clinical
from omics.io.sources.gdc_files import noncoding_genes, read_layer, read_quantification
from omics.io.sources.portal import Portal
from omics.io.tables.layout import TextTable, open_text_table
from omics.io.tables.reader import open_table, read_table
from omics.io.tables.records import first_bytes

# For each role, the names that its pipelines give their files. The first pipeline that a download has is used.
_PIPELINES: Patterns = {
    "mrna": (r"star_gene_counts", r"htseq[._]counts", r"FPKM-UQ\.txt", r"FPKM\.txt"),
    "mirna": (r"mirnas\.quantification",),
    "methylation": (r"level3betas", r"HumanMethylation.*lvl-3"),
    "cnv": (
        *(r"ascat3\.gene_level_copy_number", r"(?<!liftover\.)gene_level_copy_number"),
        *(r"gene_level\.copy_number_variation", r"gene_level_copy_number"),
    ),
    "protein": (r"RPPA_data\.tsv",),
    "mutations": (r"aliquot_ensemble_masked\.maf", r"mutect.*\.maf", r"somatic\.maf"),
    "segments": (
        r"ascat3\.allelic_specific\.seg",
        r"allelic_specific\.seg",
        r"wgs\.ASCAT\.copy_number_variation\.seg",
        r"nocnv_grch38\.seg",
        r"grch38\.seg",
    ),
}
_CART = re.compile(r"gdc_download.*\.tar(\.gz)?$")
_DEPTH = 3


class _File(NamedTuple):
    name: str
    path: Path | None
    patient: str
    sample: str
    description: str


def _add_download(parts: Parts, path: Path) -> dict[str, Path] | None:
    """Read a folder of GDC's files, or the one that a sample sheet lies in."""
    if not (path.is_dir() or _is_sample_sheet(path)):
        return None
    folder, sheets = (path, _sample_sheets(path, 0)) if path.is_dir() else (path.parent, [path])
    parts.files |= {*sheets}
    has_layers = bool(plain_files(folder).keys() & LAYERS)
    paths = files_below(folder, _DEPTH) if sheets or not has_layers else []
    carts = [] if any(pipeline_of(path.name) for path in paths) else [path for path in paths if _CART.match(path.name)]
    if not carts and not any(pipeline_of(path.name) for path in paths) and (has_layers or not sheets):
        for sheet in sheets:
            add_table(parts, open_table(sheet), "samples")
        return {} if sheets else None
    with ExitStack() as stack:
        for cart in carts:
            paths += files_below(stack.enter_context(unpacked(cart)), _DEPTH)
        sheets = sheets or _sample_sheets(folder, 1)
        parts.files |= {*paths}
        _add_files(parts, _listed_files(sheets, paths, parts) if sheets else _unlisted_files(paths, parts))
    return {}


def _add_table(parts: Parts, table: TextTable, role: str | None) -> bool:
    """Read GDC's clinical export, or a file of one sample that is given by itself."""
    if role in (None, "clinical", "survival") and is_gdc_clinical(table):
        parts.clinical.append(read_gdc_clinical(table.path, parts.findings))
        return True
    if role is None and (sample := read_quantification(table)):
        name = table.path.name
        parts.add_layer(
            sample.layer, sample.as_matrix(str(parse_barcode(name, anywhere=True) or name.split(".")[0].lower())), name
        )
        return True
    return False


def _is_sample_sheet(path: Path) -> bool:
    may_be = "sheet" in path.name.lower() or re.search(rb"(?i)file.?name.*case.?id", first_bytes(path))
    return bool(may_be) and {"filename", "caseid", "sampleid"} <= {column_key(name) for name in open_table(path).names}


def _sample_sheets(folder: Path, depth: int) -> list[Path]:
    return [path for path in files_below(folder, depth) if "gdc_sample_sheet" in path.name.lower()]


def _add_files(parts: Parts, files: list[_File]) -> None:
    table = pd.DataFrame([file[2:] for file in files], columns=["patient", "sample", "sample_type"])
    parts.samples.append(ClinicalTable(table, "the sample sheet"))
    by_role: dict[str, list[tuple[int, _File]]] = defaultdict(list)
    for file in files:
        if pipeline := pipeline_of(file.name):
            by_role[pipeline[0]].append((pipeline[1], file))
    if others := len(files) - sum(map(len, by_role.values())):
        parts.findings.notes.append(f"{others} listed files are of kinds that are not read, such as slides or reads.")
    for role in filter(by_role.get, _PIPELINES):
        _add_role(parts, role, by_role[role])


def pipeline_of(name: str) -> tuple[str, int] | None:
    """Return the role of a file of this name, and the rank of its pipeline among that role's."""
    for role, patterns in _PIPELINES.items():
        for rank, pattern in enumerate(patterns):
            if re.search(pattern, name, re.IGNORECASE):
                return role, rank
    return None


def _listed_files(sheets: list[Path], paths: list[Path], parts: Parts) -> list[_File]:
    by_name: dict[str, list[Path]] = defaultdict(list)
    for present in paths:
        by_name[present.name.removesuffix(".gz")].append(present)
    rows = {row[:2]: row for sheet in sheets for row in _sheet_rows(sheet)}
    names = pd.Series([name for _, name in rows]).value_counts()
    files = []
    for identifier, name, *described in sorted(rows.values()):
        named = by_name.get(name.removesuffix(".gz"), [])
        path = next((path for path in named if path.parent.name == identifier), None)
        if path is None and len(named) == 1 and names[name] == 1:
            path = named[0]
        files.append(_File(name, path, *_tumour_of(*described)))
    if not any(file.path for file in files):
        raise InputError(
            f"{sheets[0]} is a sample sheet whose files are absent: none of the {len(files)} that it lists, such as "
            f"{files[0].name}, is in {sheets[0].parent}. "
            "Download them (with gdc-client or 'prognomics fetch') and put them there."
        )
    listed = {name.removesuffix(".gz") for _, name in rows}
    if strays := sum(len(found) for name, found in by_name.items() if name not in listed and pipeline_of(name)):
        parts.findings.warn(
            f"{strays} data files are not in the sample sheet, so whose they are is unknown. They are not read."
        )
    return files


def _sheet_rows(path: Path) -> list[tuple[str, ...]]:
    sheet = read_table(path, text=True).fillna("")
    identifier, name, case, sample = (
        sheet[require_column(sheet, column, source=path)] for column in ("File ID", "File Name", "Case ID", "Sample ID")
    )
    if aliquot := find_column(sheet, "Aliquot ID"):
        sample = sheet[aliquot].where(sheet[aliquot] != "", sample)
    kinds = [
        sheet[found]
        for kind in ("Sample Type", "Tissue Type", "Tumor Descriptor", "Specimen Type")
        if (found := find_column(sheet, kind))
    ]
    return list(zip(identifier, name, case, sample, *kinds, strict=True))


def _tumour_of(cases: str, samples: str, *kinds: str) -> tuple[str, str, str]:
    """Pick the tumour from a row about several samples, as the row of a tumour and normal pair is."""
    names = [name.strip() for name in samples.split(",")]
    words = [[word.strip() for word in kind.split(",")] if len(names) > 1 else [kind] for kind in kinds]
    described = [" ".join(kind[n] for kind in words if n < len(kind)) for n in range(len(names))]

    def is_normal(n: int) -> bool:
        barcode = parse_barcode(names[n])
        return ((barcode.kind if barcode else None) or sample_kind(described[n])) == "normal"

    chosen = min(range(len(names)), key=lambda n: (is_normal(n), names[n]))
    return cases.split(",")[0].strip(), names[chosen], described[chosen]


def _unlisted_files(paths: list[Path], parts: Parts) -> list[_File]:
    parts.findings.warn(
        "There is no gdc_sample_sheet.tsv, so samples are named after their files. Add it from GDC's cart."
    )
    files = []
    for path in paths:
        if pipeline_of(path.name):
            barcode, stem = parse_barcode(path.name, anywhere=True), path.name.split(".")[0]
            sample = str(barcode) if barcode else path.parent.name if stem == "mirnas" else stem
            files.append(_File(path.name, path, barcode.patient if barcode else sample, sample, ""))
    return files


def _add_role(parts: Parts, role: str, ranked: list[tuple[int, _File]]) -> None:
    findings = parts.findings
    absent = [file for _, file in ranked if file.path is None]
    for file in absent:
        findings.exclude([file.patient], f"the file {file.name} of sample {file.sample} is absent", role)
    if absent:
        findings.warn(f"{role}: {len(absent)} of the {len(ranked)} listed files are absent.")
    best = min((rank for rank, file in ranked if file.path), default=None)
    files = [file for rank, file in ranked if file.path and rank == best]
    if not files:
        return
    covered = {file.sample for file in files}
    for rank, file in ranked:
        if file.path and rank != best and file.sample not in covered and (role != "mutations"):
            findings.exclude([file.patient], f"sample {file.sample} has only a file of another pipeline", role)
    paths = [file.path for file in files if file.path]
    parts.sources[role] = f"GDC's {role} files"
    if role in ("mutations", "segments"):
        tables = [
            _genomic(role, file, path)
            for file, path in track(zip(files, paths, strict=True), f"Reading {role}", len(files))
        ]
        parts.genomic[role] = _first_of_each_sample(tables, files, role, parts)
        return
    parts.layers[role], left_out = read_layer(paths, [file.sample for file in files])
    if role == "mrna":
        parts.noncoding_genes = noncoding_genes(paths[0])
    for file in (files[position] for position in left_out):
        findings.exclude([file.patient], f"sample {file.sample} was measured on another platform or gene model", role)


def _genomic(role: str, file: _File, path: Path) -> pd.DataFrame:
    if role == "segments":
        return read_segments(path).assign(sample=file.sample, build="GRCh38")
    if not open_text_table(path).lead:  # Sequenced, and nothing was called.
        return tidy_mutations(pd.DataFrame({"sample": [file.sample], "gene": None}), path)
    calls = read_mutations(path)
    is_own = calls["sample"].nunique() == 1 and not parse_barcode(calls["sample"].iloc[0])
    return calls.assign(sample=file.sample) if is_own else calls


def _first_of_each_sample(tables: list[pd.DataFrame], files: list[_File], role: str, parts: Parts) -> pd.DataFrame:
    """Join the files' tables. A second file of the same sample would double its rows, so it is left out."""
    first: dict[tuple[str, ...], pd.DataFrame] = {}
    for table, file in zip(tables, files, strict=True):
        if first.setdefault(tuple(table["sample"].unique()), table) is not table:
            parts.findings.exclude([file.patient], f"{file.name} is a replicate of sample {file.sample}", role)
    return pd.concat(first.values(), ignore_index=True)


PORTAL = Portal("GDC", _add_download, _add_table)
