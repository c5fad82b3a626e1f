"""Downloads a study's archive from cBioPortal's datahub, and unpacks it."""

from collections.abc import Sequence
from pathlib import Path

from omics.io.archives import unpack
from omics.io.fetch.downloads import Remote, Service, file_md5

URL = "https://datahub.assets.cbioportal.org"
DATA: dict[str, str] = {}


def download(service: Service, project: str, data: Sequence[str], staging: Path) -> tuple[str, list[Remote]]:
    """Write a study below ``staging``. Datahub has no releases or checksums: its date and gzip's own stand in."""
    name = f"{project}.tar.gz"
    remote = service.describe(name)
    [archive] = service.download([remote])
    unpack(archive, staging, shown_as=name)
    tops = [path for path in staging.iterdir() if not path.name.startswith(".")]
    if len(tops) == 1 and tops[0].is_dir():
        study = tops[0].rename(staging / ".study")
        for path in list(study.iterdir()):
            path.rename(staging / path.name)
        study.rmdir()
    return f"archive of {remote.version}", [Remote(name, name, archive.stat().st_size, file_md5(archive))]
