"""Moves finished results into place, so that a kill leaves no half of a run, and no file of the user's is lost."""

import ctypes
import fcntl
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from omics.errors import InputError

logger = logging.getLogger(__name__)

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class Publication:
    """The results of one command in a folder. A hidden manifest holds each result's command and digest.

    ``prefix`` starts the names of the hidden files, where several commands may write to the folder at once.
    """

    def __init__(self, folder: Path, command: str, prefix: str = "") -> None:
        self.folder, self.command, self.is_shared = folder.resolve(), command, bool(prefix)
        self.manifest = f"{prefix}.prognomics-outputs.json"
        self.staging, self.ready = (self.folder / f"{prefix}.prognomics-{state}" for state in ("partial", "ready"))

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield an empty folder, whose files are published if the block succeeds."""
        self._move_in()  # What a killed run had begun to publish.
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir()
        try:
            yield self.staging
            kept = {name: record for name, record in self._records(self.folder).items() if record[0] != self.command}
            written = {name: [self.command, _digest(self.staging / name)] for name in sorted(_files(self.staging))}
            (self.staging / self.manifest).write_text(json.dumps(kept | written, indent=1))
            if kept or self.is_shared or not self._swap():
                self.staging.rename(self.ready)
                self._move_in()
        finally:
            shutil.rmtree(self.staging, ignore_errors=True)
            self._move_in()

    def _swap(self) -> bool:
        """Exchange the whole folder for the new one in one step, if it holds only earlier results and Linux can."""
        records, beside = self._records(self.folder), self.folder.with_name(f".{self.folder.name}{self.staging.name}")
        others = (name for name in _files(self.folder) if not name.startswith((self.staging.name, self.manifest)))
        if Path.cwd().is_relative_to(self.folder) or not all(self._is_own(name, records) for name in others):
            return False
        if any(path.is_dir() and not any(path.iterdir()) for path in self.folder.rglob("*")):
            return False  # An empty folder is in no manifest, so it may be the user's.
        try:
            exchange = ctypes.CDLL(None).renameat2
            shutil.rmtree(beside, ignore_errors=True)
            shutil.copystat(self.folder, self.staging)
            self.staging.rename(beside)
        except (AttributeError, OSError):  # Another system, a mount point, or a parent that is not ours to change.
            return False
        if exchange(_AT_FDCWD, bytes(beside), _AT_FDCWD, bytes(self.folder), _RENAME_EXCHANGE):
            beside.rename(self.staging)
            return False
        shutil.rmtree(beside, ignore_errors=True)
        return True

    def _move_in(self) -> None:
        """Move the ready files in, after the old ones have gone. Done again, this finishes what was interrupted."""
        if new := self._records(self.ready):
            old, waiting = self._records(self.folder), sorted(set(_files(self.ready)) - {self.manifest})
            writers = {new[name][0] for name in waiting}
            for name, record in old.items():
                if (name in waiting or name not in new) and record[0] in writers and self._is_own(name, old):
                    (self.folder / name).unlink()
            self._set_aside([name for name in waiting if os.path.lexists(self.folder / name)])
            for name in [*waiting, self.manifest]:
                _move(self.ready / name, self.folder / name)
        shutil.rmtree(self.ready, ignore_errors=True)

    def _records(self, folder: Path) -> dict[str, list[str]]:
        with suppress(OSError, ValueError, AttributeError):
            found = json.loads((folder / self.manifest).read_bytes())
            return {name: record for name, record in found.items() if isinstance(record, list) and len(record) == 2}
        return {}

    def _is_own(self, name: str, records: dict[str, list[str]]) -> bool:
        """Say whether a file is a result, as it was written."""
        path = self.folder / name
        return name in records and path.is_file() and path.resolve() == path and records[name][1] == _digest(path)

    def _set_aside(self, names: list[str]) -> None:
        if names:
            aside = next(path for number in count(1) if not (path := self.folder / f"replaced-{number}").exists())
            for name in names:
                _move(self.folder / name, aside / name)
            logger.warning("%d files that were in the way, such as %s, are now in %s.", len(names), names[0], aside)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Refuse a second run on a folder while the block lasts."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
        except OSError:  # Some cluster file systems have no locks.
            pass
        yield
    finally:
        os.close(descriptor)


def _files(root: Path) -> Iterator[str]:
    return (str(path.relative_to(root)) for path in root.rglob("*") if path.is_symlink() or not path.is_dir())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
