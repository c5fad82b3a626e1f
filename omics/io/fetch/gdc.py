"""Downloads a GDC project in the layout of the portal's own cart, with its sample sheet and clinical tables."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from omics.core.outputs import write_table
from omics.errors import InputError, ToolError
from omics.io.fetch.downloads import Remote, Service, plain_name

logger = logging.getLogger(__name__)

Hit = dict[str, Any]

URL = "https://api.gdc.cancer.gov"
DATA = {
    "mrna": {"data_type": "Gene Expression Quantification", "analysis.workflow_type": "STAR - Counts"},
    "mirna": {"data_type": "miRNA Expression Quantification", "analysis.workflow_type": "BCGSC miRNA Profiling"},
    "methylation": {"data_type": "Methylation Beta Value"},
    "mutations": {"data_type": "Masked Somatic Mutation"},
    "segments": {"data_type": "Allele-specific Copy Number Segment"},
    "exomes": {"data_type": "Aligned Reads", "experimental_strategy": "WXS"},
}
_PAGE = 500
_SAMPLE_COLUMNS = {"Sample Type": "sample_type", "Tissue Type": "tissue_type", "Tumor Descriptor": "tumor_descriptor"}
_FILE_FIELDS = (
    *("file_id", "file_name", "md5sum", "file_size", "access", "data_category", "data_type", "cases.submitter_id"),
    *(f"cases.samples.{field}" for field in ("submitter_id", *_SAMPLE_COLUMNS.values())),
    "cases.samples.portions.analytes.aliquots.submitter_id",
)


def download(service: Service, project: str, data: Sequence[str], staging: Path) -> tuple[str, list[Remote]]:
    """Write a project below ``staging``. Return the data release and the files that were fetched."""
    if "exomes" in data and not service.has_token:
        raise InputError("Exomes are under controlled access. Give GDC's token in `token_file` or GDC_TOKEN.")
    release = service.ask("GET", "status", lambda reply: str(reply.json()["data_release"]))
    expand = "demographic,diagnoses,follow_ups,exposures"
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
        hits += usable
    remotes = [_remote(hit) for hit in hits]
    for remote, path in zip(remotes, service.download(remotes), strict=True):
        _link(path, staging / remote.name)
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


def _remote(hit: Hit) -> Remote:
    if lacking := [field for field in ("file_name", "file_size", "md5sum", "cases") if hit.get(field) is None]:
        raise ToolError(f"GDC gives no {lacking[0]} for the file {hit['file_id']}, so it cannot be checked or used.")
    identifier, name = (plain_name(hit[field], "the name of a GDC file") for field in ("file_id", "file_name"))
    is_controlled = hit.get("access") == "controlled"
    return Remote(
        f"data/{identifier}", f"files/{identifier}/{name}", hit["file_size"], hit["md5sum"], "", is_controlled
    )


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True)
    with suppress(OSError):  # Some file systems have no hard links.
        return target.hardlink_to(source)
    shutil.copyfile(source, target)
    return None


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
    """Write the cases as the portal's export does: a row for each diagnosis, follow-up and exposure."""

    def flat(entity: str, record: Hit | None) -> Hit:
        return {f"{entity}.{key}": value for key, value in (record or {}).items() if not isinstance(value, list | dict)}

    for name, entity in (("clinical", "diagnoses"), ("follow_up", "follow_ups"), ("exposure", "exposures")):
        rows = []
        for case in cases:
            row = {"project.project_id": project, "cases.case_id": case["case_id"]}
            row["cases.submitter_id"] = case["submitter_id"]
            if name == "clinical":
                row |= {"demographic.vital_status": None} | flat("demographic", case.get("demographic"))
            rows += [row | flat(entity, record) for record in case.get(entity) or [None]]
        write_table(pd.DataFrame(rows), staging / f"{name}.tsv")
