"""Downloads a cohort from GDC, cBioPortal, ICGC or GEO into a folder that `omics.read_cohort` reads."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from omics.core.outputs import output_folder
from omics.errors import InputError
from omics.io.fetch import cbioportal, gdc, geo, icgc
from omics.io.fetch.downloads import Service, plain_name

__all__ = ["fetch_cohort"]

RECORD = "fetch.json"
_SOURCES: dict[str, Any] = {"gdc": gdc, "cbioportal": cbioportal, "icgc": icgc, "geo": geo}
_CACHE = ".download"
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


def fetch_cohort(
    source: str,
    project: str,
    out: str | Path,
    *,
    data: Sequence[str] | None = None,
    token_file: str | Path | None = None,
    url: str | None = None,
    parallel: int = 6,
) -> dict[str, Any]:
    """Download a project. Its files appear once all are verified; calling again resumes, or repairs, a download.

    Parameters
    ----------
    source
        "gdc", "cbioportal", "icgc" or "geo".
    project
        Such as TCGA-PAAD, paad_tcga, PACA-AU or GSE14520.
    out
        The folder to write.
    data
        What to fetch beside the clinical data: "mrna", "mirna", "methylation", "mutations" and, from GDC,
        "cnv", "protein" and "segments". These are the default; GDC also has "exomes". A cBioPortal study and a GEO
        series come whole.
    token_file
        A file with GDC's token, for data under controlled access. The default is the variable ``GDC_TOKEN``.
    url
        The service's address, if it has moved or has a mirror.
    parallel
        How many files to fetch at once.

    Returns
    -------
    dict
        What ``fetch.json`` records: source, project, address, data release, date, and each file's size and checksum.

    Examples
    --------
    >>> record = fetch_cohort("gdc", "TCGA-PAAD", "paad", data=["mrna"])  # doctest: +SKIP
    """
    if source not in _SOURCES:
        raise InputError(f"'{source}' is not a source. Choose from: {', '.join(_SOURCES)}.")
    portal, out = _SOURCES[source], Path(out)
    project = plain_name(project.lower() if portal is cbioportal else project.upper(), "a project")
    data = [kind for kind in portal.DATA if kind != "exomes"] if data is None else list(dict.fromkeys(data))
    if unknown := [kind for kind in data if kind not in portal.DATA]:
        choice = f"Choose from: {', '.join(portal.DATA)}." if portal.DATA else "Its studies come whole."
        raise InputError(f"{source} offers no data '{unknown[0]}'. {choice}")
    if token_file is not None and portal is not gdc:
        raise InputError(f"A token is only for GDC, and is never sent to {source}. Leave out `token_file`.")
    url = _checked_url(url or portal.URL)
    service = Service(url, out, out / _CACHE, parallel, _gdc_token(token_file, url) if portal is gdc else None)
    with service.client, output_folder(out, "fetch") as staging:
        data = list(dict.fromkeys(_earlier_data(out, source, project) + data))
        release, remotes = portal.download(service, project, data, staging)
        record = {"source": source, "project": project, "url": url, "release": release, "data": data}
        record["fetched"] = datetime.now(UTC).isoformat(timespec="seconds")
        record["files"] = [{"name": remote.name, "size": remote.size, "md5": remote.md5} for remote in remotes]
        (staging / RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
    shutil.rmtree(out / _CACHE, ignore_errors=True)
    return record


def _checked_url(url: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~%-]*)?", url, re.ASCII):
        raise InputError("`url` must be like https://host/path, without a user, a password or a query.")
    return url.rstrip("/")


def _gdc_token(token_file: str | Path | None, url: str) -> str | None:
    """Read the token, if the address is GDC's own or a tunnel on this machine."""
    address = urlsplit(url)
    is_gdc = address.scheme == "https" and f".{address.hostname}".endswith(".gdc.cancer.gov")
    if not is_gdc and address.hostname not in _THIS_MACHINE:
        if token_file is not None:
            raise InputError(f"A token is sent only to GDC over HTTPS, and {url} is not that. Leave out `token_file`.")
        return None
    if token_file is None:
        token = os.environ.get("GDC_TOKEN", "").strip()
    elif os.path.isfile(token_file):
        token = Path(token_file).read_text(encoding="utf-8-sig", errors="replace").strip()
    else:  # The name is not shown, in case it is the token itself.
        raise InputError("`token_file` names no file. Give the path of the file that GDC's portal gave you.")
    if (token or token_file) and not re.fullmatch(r"[!-~]+", token):
        raise InputError("The GDC token must be one line without spaces, as GDC's portal writes it. Download it again.")
    return token or None


def _earlier_data(out: Path, source: str, project: str) -> list[str]:
    """Return what an earlier download put in the folder, so that it stays. Refuse a folder with other data."""
    if (out / RECORD).is_file():
        try:
            earlier = json.loads((out / RECORD).read_bytes())
            held, data = (earlier["source"], earlier["project"]), list(earlier["data"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{out / RECORD} is damaged. Choose a new or empty folder.") from error
        if held != (source, project):
            raise InputError(f"{out} holds {held[1]} from {held[0]}. Choose another folder.")
        return data
    if any(not path.name.startswith(".") for path in out.iterdir()):
        raise InputError(f"{out} holds other files, which a download could replace. Choose a new or empty folder.")
    return []
