"""Downloads a project from ICGC's open bucket, whose tables lie in parts, one or more for each donor."""

import gzip
import logging
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from omics.errors import InputError, ToolError
from omics.io.fetch.downloads import Remote, Service
from omics.io.tables.records import file_kind, open_bytes

logger = logging.getLogger(__name__)

URL = "https://object.genomeinformatics.org/icgc25k-open"
DATA = {
    "mrna": ("exp_seq", "exp_array"),
    "mirna": ("mirna_seq",),
    "methylation": ("meth_array",),
    "mutations": ("ssm_open", "simple_somatic_mutation"),
}
_CLINICAL = ("donor", "specimen", "sample")
_RELEASE = "release_28"


def download(service: Service, project: str, data: Sequence[str], staging: Path) -> tuple[str, list[Remote]]:
    """Write a project's tables below ``staging``, each joined from its parts and its header."""
    listed = _list(service, f"{_RELEASE}/data/{project}/")
    if not listed:
        raise InputError(f"ICGC's {_RELEASE} has no project '{project}'. Its projects have names such as PACA-AU.")
    wanted = [*_CLINICAL, *(table for kind in data for table in DATA[kind])]
    tables = {table: parts for table in wanted if (parts := _files_of(table, listed))}
    if "donor" not in tables:
        raise ToolError(f"{service.url} has no donor table for {project}, only files such as {listed[0].address}.")
    for kind in data:
        if not tables.keys() & {*DATA[kind]}:
            logger.warning("%s has no open %s data.", project, kind)
    all_headers = _list(service, f"{_RELEASE}/headers/")
    headers = {table: _files_of(table, all_headers)[:1] for table in tables}
    remotes = [remote for table, parts in tables.items() for remote in headers[table] + parts]
    paths = dict(zip(remotes, service.download(remotes), strict=True))
    for table, parts in tables.items():
        _join([paths[remote] for remote in headers[table] + parts], staging / f"{table}.tsv.gz")
    return _RELEASE, remotes


def _list(service: Service, prefix: str) -> list[Remote]:
    """List the bucket's files below a prefix, page by page."""

    def parse(text: bytes) -> tuple[list[Remote], str | None]:
        page = ElementTree.fromstring(text)
        if not page.tag.endswith("ListBucketResult"):
            raise ValueError(page.tag)
        is_truncated = page.findtext("{*}IsTruncated") == "true"
        following = page.findtext("{*}NextContinuationToken") or "" if is_truncated else None
        return [_remote(entry) for entry in page.findall("{*}Contents")], following

    remotes, tokens = [], set()
    query = {"list-type": "2", "prefix": prefix}
    while True:
        page, token = service.ask("GET", "", lambda reply: parse(reply.content), params=query)
        remotes += [remote for remote in page if remote.size]
        if token is None:
            return remotes
        if token in tokens or not token:
            raise ToolError(f"The list of files at {service.url} is cut short, with no next page. Try again later.")
        tokens.add(token)
        query["continuation-token"] = token


def _remote(entry: ElementTree.Element) -> Remote:
    key, size, tag = (entry.findtext(f"{{*}}{field}") or "" for field in ("Key", "Size", "ETag"))
    if not re.fullmatch(rf"{_RELEASE}(/[\w=-][\w.=-]*|/\.\w[\w.-]*)+/?", key):
        raise ToolError(f"The bucket lists a file with the unexpected name {key!r}. Check `url`.")
    md5 = re.fullmatch(r'"?([0-9a-f]{32})"?', tag)  # The tag of a file that was uploaded in pieces is no MD5.
    return Remote(key, key, int(size), md5[1] if md5 else None, tag)


def _files_of(table: str, remotes: list[Remote]) -> list[Remote]:
    """Pick the files that lie in a folder named for a table, or are named for it themselves."""
    return [remote for remote in remotes if re.search(rf"/{table}(/part[^/]*|\.[^/]*)$", remote.address)]


def _join(paths: list[Path], target: Path) -> None:
    """Join a header and its parts. Gzip files can follow each other as they are, so nothing is compressed again."""
    with target.open("wb") as joined:
        for path in paths:
            with open_bytes(path) as stream:
                if path == paths[0] and not stream.readline().startswith(b"icgc_"):
                    raise ToolError(f"The bucket has no header for {target.name}, so its columns are unknown.")
            with path.open("rb") as part:
                if file_kind(path) == "gzip":
                    shutil.copyfileobj(part, joined)
                else:
                    joined.write(gzip.compress(part.read()))
            joined.write(gzip.compress(b"\n"))  # In case the part does not end its last line.
