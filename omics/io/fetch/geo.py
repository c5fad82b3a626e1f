"""Downloads a GEO series from NCBI's file server, with its platforms and NCBI's table of gene symbols."""

import gzip
import logging
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import httpx

from omics.core import limits
from omics.errors import InputError
from omics.io.fetch.downloads import NotFoundError, Remote, Service, file_md5
from omics.io.sources.geo import is_supplementary_table, read_series

logger = logging.getLogger(__name__)

URL = "https://ftp.ncbi.nlm.nih.gov"
DATA: dict[str, str] = {}
_GENE_INFO = "gene/DATA/GENE_INFO/Mammalia/Homo_sapiens.gene_info.gz"
_PLATFORM_END = b"\n!platform_table_end"


def download(service: Service, project: str, data: Sequence[str], staging: Path) -> tuple[str, list[Remote]]:
    """Write a series below ``staging``. GEO has no releases or checksums: its date and gzip's own stand in."""
    home = _folder("series", project) if re.fullmatch(r"GSE\d+", project) else None
    matrices = [service.describe(address) for address in _listing(service, f"{home}/matrix/")] if home else []
    if not matrices:
        raise InputError(f"GEO has no public series '{project}'. Its series have names such as GSE14520.")
    service.save(matrices, staging)
    series = [read_series(staging / remote.name) for remote in matrices]
    addresses = [_GENE_INFO, *filter(is_supplementary_table, _listing(service, f"{home}/suppl/"))]
    for platform in sorted({each.platform for each in series if each.values.lead}):
        folder = _folder("platforms", platform)
        if not (annotation := _listing(service, f"{folder}/annot/")):
            _save_platform(service, f"{folder}/soft/{platform}_family.soft.gz", staging / f"{platform}.soft.gz")
        addresses += annotation
    further = []
    for address in addresses:
        try:
            further.append(service.describe(address))
        except NotFoundError:
            logger.warning("%s has no %s.", service.url, address)
    service.save(further, staging)
    if len(matrices) > 1:
        names = ", ".join(remote.name for remote in matrices)
        logger.warning("%s has several platforms. Each of these files is a cohort: %s.", project, names)
    files = [path for path in sorted(staging.iterdir()) if path.is_file() and not path.name.startswith(".")]
    return f"files of {matrices[0].version}", [Remote(p.name, p.name, p.stat().st_size, file_md5(p)) for p in files]


def _folder(kind: str, accession: str) -> str:
    return f"geo/{kind}/{re.sub(r'[0-9]{1,3}$', 'nnn', accession)}/{accession}"


def _listing(service: Service, folder: str) -> list[str]:
    """Return the addresses of GEO's files in a folder, from the server's page of links."""
    try:
        links = service.ask("GET", folder, lambda reply: re.findall(r'href="(G(?:SE|PL)\d[^"]*)"', reply.text))
    except NotFoundError:
        return []
    return [folder + name for name in dict.fromkeys(map(unquote, links)) if re.fullmatch(r"[\w.+=@,() -]+", name)]


def _save_platform(service: Service, address: str, target: Path) -> None:
    """Save the submitter's table from the start of a platform's file, which goes on with all its samples."""

    def parse(reply: httpx.Response) -> bytearray:
        unpacker, text = zlib.decompressobj(wbits=31), bytearray()
        for chunk in reply.iter_raw(1 << 16):
            start = max(len(text) - len(_PLATFORM_END), 0)
            try:
                text += unpacker.decompress(chunk)
            except zlib.error as error:
                raise ValueError(address) from error
            limits.check_size(address, len(text), limits.WORKBOOK_BYTES, "bytes before the end of its table")
            if (end := text.find(_PLATFORM_END, start)) >= 0:
                return text[: end + len(_PLATFORM_END)] + b"\n"
        raise ValueError(address)

    try:
        target.write_bytes(gzip.compress(service.ask("GET", address, parse, streamed=True), 1))
    except NotFoundError:
        logger.warning("%s has no %s, so its probes cannot be turned into genes.", service.url, address)
