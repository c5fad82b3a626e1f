"""Downloads a GDC project in the layout of the portal's own cart, with its sample sheet and clinical tables."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from omics.core.outputs import write_table
from omics.errors import InputError, ToolError
from omics.io.fetch.downloads import Remote, Service, plain_name
from omics.io.sources.gdc import pipeline_of

logger = logging.getLogger(__name__)

Hit = dict[str, Any]

URL = "https://api.gdc.cancer.gov"
DATA = {
    "mrna": {"data_type": "Gene Expression Quantification", "analysis.workflow_type": "STAR - Counts"},
    "mirna": {"data_type": "miRNA Expression Quantification", "analysis.workflow_type": "BCGSC miRNA Profiling"},
    "methylation": {"data_type": "Methylation Beta Value"},
    "cnv": {"data_type": "Gene Level Copy Number"},
    "protein": {"data_type": "Protein Expression Quantification"},
    "mutations": {"data_type": "Masked Somatic Mutation"},
    "segments": {"data_type": "Allele-specific Copy Number Segment"},
    "exomes": {"data_type": "Aligned Reads", "experimental_strategy": "WXS"},
}
_PAGE = 500
_SAMPLE_COLUMNS = {
    name: name.lower().replace(" ", "_") for name in ("Sample Type", "Tissue Type", "Tumor Descriptor", "Specimen Type")
}
_FILE_FIELDS = (
    *("file_id", "file_name", "md5sum", "file_size", "access", "data_category", "data_type", "cases.submitter_id"),
    *(f"cases.samples.{field}" for field in ("submitter_id", *_SAMPLE_COLUMNS.values())),
    "cases.samples.portions.analytes.aliquots.submitter_id",
    *(f"index_files.{field}" for field in ("file_id", "file_name", "md5sum", "file_size")),
)


def download(service: Service, project: str, data: Sequence[str], staging: Path) -> tuple[str, list[Remote]]:
    """Write a project below ``staging``. Return the data release and the files that were fetched."""
    if "exomes" in data and not service.has_token:
        raise InputError("Exomes are under controlled access. Give GDC's token in `token_file` or GDC_TOKEN.")
    release = service.ask("GET", "status", lambda reply: str(reply.json()["data_release"]))
    expand = "demographic,diagnoses,diagnoses.pathology_details,follow_ups,exposures"
    cases = _search(service, "cases", "case_id", {"project.project_id": project}, expand=expand)
    if not cases:
        raise InputError(f"GDC has no project '{project}'. Its projects have names such as TCGA-PAAD.")
    hits = []
    for kind in data:
        filters = {"cases.project.project_id": project, **DATA[kind]}
        found = _search(service, "files", "file_id", filters, fields=",".join(_FILE_FIELDS))
        usable = [hit for hit in found if hit.get("access") != "controlled" or service.has_token]
        if not found:
            logger.warning("%s has no %s data.", project, kind)
        elif len(usable) < len(found):
            logger.warning("%s: %d of %d files are open; the others need a token.", kind, len(usable), len(found))
        hits += _of_best_pipeline(usable) if kind == "cnv" else usable
    remotes = [_remote(hit, file) for hit in hits for file in (hit, *hit.get("index_files", ()))]
    service.save(remotes, staging)
    if hits:
        write_table(pd.DataFrame([_sheet_row(hit, project) for hit in hits]), staging / "gdc_sample_sheet.tsv")
    _write_clinical(cases, project, staging)
    return release, remotes


def _search(service: Service, entity: str, key: str, filters: dict[str, str], **selection: str) -> list[Hit]:
    """Read every page of a search, and check that what came is all that there is."""
    leaves = [{"op": "in", "content": {"field": field, "value": [value]}} for field, value in filters.items()]
    query = {"filters": {"op": "and", "content": leaves}, "sort": f"{key}:asc", "size": _PAGE, "format": "JSON"}

    def parse(data: Hit) -> tuple[dict[str, Hit], int]:
        return {hit[key]: hit for hit in data["hits"]}, int(data["pagination"]["total"])

    hits: dict[str, Hit] = {}
    while True:
        body = {**query, **selection, "from": len(hits)}
        page, total = service.ask("POST", entity, lambda reply: parse(reply.json()["data"]), json=body)
        is_new = bool(page) and not page.keys() & hits.keys()
        hits |= page
        if len(hits) == total:
            return list(hits.values())
        if not is_new or len(hits) > total:
            raise ToolError(f"GDC counts {total} {entity} but its pages held {len(hits)}. Try again later.")


def _of_best_pipeline(hits: list[Hit]) -> list[Hit]:
    """Keep the files that the reader would use, where several pipelines have made one for each sample."""
    ranks = [pipeline_of(hit.get("file_name") or "") for hit in hits]
    best = min(filter(None, ranks), default=None)
    return [hit for hit, rank in zip(hits, ranks, strict=True) if rank == best]


def _remote(hit: Hit, file: Hit) -> Remote:
    """Describe a search's file, or its index, which goes beside it."""
    lacking = [field for field in ("file_id", "file_name", "file_size", "md5sum") if file.get(field) is None]
    if lacking := lacking + ["cases"] * (hit.get("cases") is None):
        raise ToolError(f"GDC gives no {lacking[0]} for the file {hit['file_id']}, so it cannot be checked or used.")
    names = (hit["file_id"], file["file_id"], file["file_name"])
    folder, identifier, name = (plain_name(name, "the name of a GDC file") for name in names)
    is_controlled = hit.get("access") == "controlled"
    return Remote(f"data/{identifier}", f"files/{folder}/{name}", file["file_size"], file["md5sum"], "", is_controlled)


def _sheet_row(hit: Hit, project: str) -> dict[str, str]:
    pairs = [(case, sample) for case in hit["cases"] for sample in case.get("samples") or [{}]]

    def aliquot(case: Hit, sample: Hit) -> str:
        analytes = (analyte for portion in sample.get("portions", []) for analyte in portion.get("analytes", []))
        names = (aliquot["submitter_id"] for analyte in analytes for aliquot in analyte.get("aliquots", []))
        return next(names, "") or sample.get("submitter_id") or case["submitter_id"]

    return {
        "File ID": hit["file_id"],
        "File Name": hit["file_name"],
        "Data Category": hit.get("data_category", ""),
        "Data Type": hit.get("data_type", ""),
        "Project ID": project,
        "Case ID": ", ".join(case["submitter_id"] for case, _ in pairs),
        "Sample ID": ", ".join(sample.get("submitter_id", "") for _, sample in pairs),
        "Aliquot ID": ", ".join(aliquot(*pair) for pair in pairs),
        **{name: ", ".join(sample.get(field) or "" for _, sample in pairs) for name, field in _SAMPLE_COLUMNS.items()},
    }


def _write_clinical(cases: list[Hit], project: str, staging: Path) -> None:
    """Write the cases as the portal's export does: a row for each diagnosis, follow-up, exposure and finding."""

    def flat(entity: str, record: Hit | None) -> Hit:
        return {f"{entity}.{key}": value for key, value in (record or {}).items() if not isinstance(value, list | dict)}

    for case in cases:
        diagnoses = [
            each for each in case.get("diagnoses") or () if each.get("diagnosis_is_primary_disease") is not False
        ]
        case["pathology_details"] = [detail for each in diagnoses for detail in each.get("pathology_details") or ()]
    for entity in ("diagnoses", "follow_ups", "exposures", "pathology_details"):
        name = "clinical" if entity == "diagnoses" else entity.removesuffix("s")
        rows = []
        for case in cases:
            row = {"project.project_id": project, "cases.case_id": case["case_id"]}
            row["cases.submitter_id"] = case["submitter_id"]
            if name == "clinical":
                row |= {"demographic.vital_status": None} | flat("demographic", case.get("demographic"))
            rows += [row | flat(entity, record) for record in case.get(entity) or [None]]
        write_table(pd.DataFrame(rows), staging / f"{name}.tsv")
