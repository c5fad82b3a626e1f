"""Unpacks tar and zip archives: plain files only, inside the target folder only, and within a limit."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from omics.core import limits
from omics.errors import InputError
from omics.io.tables.records import file_kind, first_bytes, open_bytes


def is_archive(path: Path) -> bool:
    """Say whether a file is a tar or zip archive. A workbook is not one."""
    if file_kind(path) == "workbook":
        return path.suffix.lower() == ".zip"
    return first_bytes(path)[257:262] == b"ustar"


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """Yield a temporary folder that holds an archive's files."""
    with TemporaryDirectory(prefix="prognomics-") as folder:
        unpack(archive, Path(folder))
        yield Path(folder)


def unpack(archive: Path, folder: Path, *, shown_as: str | None = None) -> None:
    """Write an archive's files below a folder. Links and devices are passed over."""
    total, packed, shown = 0, archive.stat().st_size, shown_as or archive
    try:
        for count, (name, size, stream) in enumerate(_members(archive), 1):
            relative = PurePosixPath(name.replace("\\", "/"))
            if relative.is_absolute() or ".." in relative.parts:
                raise InputError(f"{shown} holds '{name}', which would land outside its folder. It is not unpacked.")
            total += size
            limits.check_size(shown, total, limits.ARCHIVE_BYTES, "bytes when unpacked")
            limits.check_size(shown, count, limits.ARCHIVE_FILES, "files")
            limits.check_expansion(shown, total, packed)
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            with (folder / relative).open("wb") as target:
                shutil.copyfileobj(stream, target)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeError) as error:
        raise InputError(f"{shown} is a truncated or damaged archive. Download it again.") from error
    except RuntimeError as error:  # What zipfile raises for a password or an unknown method.
        raise InputError(
            f"{shown} is encrypted or packed in an unknown way. Unpack it, and give the folder."
        ) from error


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if file_kind(archive) == "workbook":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if entry.header_offset < 0:
                    raise zipfile.BadZipFile
                if not entry.is_dir():
                    with zipped.open(entry) as stream:
                        yield entry.filename, entry.file_size, stream
        return
    with open_bytes(archive) as source, tarfile.open(fileobj=source, mode="r|", bufsize=1 << 20) as tar:
        for member in tar:
            if member.isfile() and (contents := tar.extractfile(member)):
                yield member.name, member.size, contents
        while source.read(1 << 20):  # Only the end of a gzip file has its checksum.
            pass
