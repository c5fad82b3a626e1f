"""Moves finished results into place, so that a kill leaves no half of a run, and no file of the user's is lost."""

import ctypes
import fcntl
import hashlib
import json
import logging
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, islice
from pathlib import Path

from omics.errors import InputError

logger = logging.getLogger(__name__)

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_HIDDEN = ".prognomics-"
_MOST_LINKS = 10_000


class Publication:
    """The results of one command in a folder. A hidden manifest holds each result's command and digest.

    ``prefix`` starts the names of the hidden files, where several commands may write to the folder at once.
    """

    def __init__(self, folder: Path, command: str, prefix: str = "") -> None:
        self.folder, self.command, self.is_shared = folder.resolve(), command, bool(prefix)
        self.manifest, self.ready = f"{prefix}{_HIDDEN}outputs.json", f"{prefix}{_HIDDEN}ready"
        self.staging = self.folder / f"{prefix}{_HIDDEN}partial"
        self.beside = self.folder.parent / f".{self.folder.name}{_HIDDEN}stand-in"
        self._digests: dict[tuple[int, int, int], str] = {}

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield an empty folder, whose files are published if the block succeeds."""
        shutil.rmtree(self.staging, ignore_errors=True)
        self._publish()  # What a killed run had begun to.
        self.staging.mkdir()
        try:
            yield self.staging
            kept = {name: record for name, record in self._records(self.folder).items() if record[0] != self.command}
            written = {name: [self.command, _digest(self.staging / name)] for name in sorted(_files(self.staging))}
            (self.staging / self.manifest).write_text(json.dumps(kept | written, indent=1))
            self.staging.rename(self.folder / self.ready)
            self._publish()
        finally:
            shutil.rmtree(self.staging, ignore_errors=True)
            self._publish()

    def _publish(self) -> None:
        """Move the ready files in. Meanwhile, where Linux can, a copy made of hard links stands in for the folder.

        So the folder's path shows one whole run at any moment, and the folder itself stays the one that a shell is in.
        """
        self._dissolve()
        if not (self.folder / self.ready).exists():
            return
        with ExitStack() as stack:
            stack.callback(self._dissolve)
            if is_linked := self._link():
                stack.enter_context(locked(self.beside))
            if is_hidden := is_linked and _exchange(self.folder, self.beside):
                stack.callback(_exchange, self.folder, self.beside)
            self._move_in(self.beside if is_hidden else self.folder)

    def _link(self) -> bool:
        """Make the stand-in, unless the folder is large, another run writes below it, or we work inside it."""
        try:
            if self.is_shared or Path.cwd().is_relative_to(self.folder):
                return False
            paths = [self.folder, *islice(self.folder.rglob("*"), _MOST_LINKS)]
            if len(paths) > _MOST_LINKS or any(path.name.endswith(self.staging.name) for path in paths):
                return False
            for path in paths:
                copy, status = self.beside / path.relative_to(self.folder), path.lstat()
                if stat.S_ISDIR(status.st_mode):
                    copy.mkdir(0o700)
                    os.chown(copy, status.st_uid, status.st_gid)
                    copy.chmod(stat.S_IMODE(status.st_mode) | 0o700)
                else:
                    os.link(path, copy, follow_symlinks=False)
        except OSError:  # No hard links, a mount point, or a parent or a file that is not ours to change.
            return False
        return True

    def _dissolve(self) -> None:
        """Remove the stand-in. A file that was put there, and exists nowhere else, moves to the folder."""
        if self.is_shared or not self.beside.is_dir() or self.beside.is_symlink():
            return
        if self.beside.stat().st_uid not in (os.geteuid(), self.folder.stat().st_uid):
            return
        records = self._records(self.beside)
        for name in sorted(_files(self.beside)):
            if name.startswith(_HIDDEN):
                continue
            if (self.beside / name).lstat().st_nlink > 1 or self._is_own(self.beside, name, records):
                (self.beside / name).unlink()
            elif os.path.lexists(self.folder / name):
                self._set_aside([name], self.beside, self.folder)
            else:
                _move(self.beside / name, self.folder / name)
        shutil.rmtree(self.beside, ignore_errors=True)

    def _move_in(self, folder: Path) -> None:
        """Replace the old results, never leaving one beside a new one. Done again, this finishes what was begun."""
        ready = folder / self.ready
        if new := self._records(ready):
            waiting = sorted(set(_files(ready)) - {self.manifest}, key=lambda name: (name != self.command, name))
            old, writers = self._records(folder), {new[name][0] for name in waiting}
            stale = {
                name
                for name, record in old.items()
                if (name in waiting or name not in new) and record[0] in writers and self._is_own(folder, name, old)
            }
            for name in stale.difference(waiting[:1]):  # The first is replaced in one step, and is never missing.
                (folder / name).unlink()
            self._set_aside([n for n in waiting if n not in stale and os.path.lexists(folder / n)], folder, folder)
            for name in [*waiting, self.manifest]:
                _move(ready / name, folder / name)
        shutil.rmtree(ready, ignore_errors=True)

    def _records(self, folder: Path) -> dict[str, list[str]]:
        with suppress(OSError, ValueError, AttributeError):
            found = json.loads((folder / self.manifest).read_bytes())
            return {name: record for name, record in found.items() if isinstance(record, list) and len(record) == 2}
        return {}

    def _is_own(self, folder: Path, name: str, records: dict[str, list[str]]) -> bool:
        """Say whether a file is a result, as it was written."""
        path = folder / name
        if name not in records or not path.is_file() or path.resolve() != path:
            return False
        status = path.stat()
        if (version := (status.st_ino, status.st_size, status.st_mtime_ns)) not in self._digests:
            self._digests[version] = _digest(path)
        return records[name][1] == self._digests[version]

    def _set_aside(self, names: list[str], source: Path, folder: Path) -> None:
        if names:
            aside = next(name for number in count(1) if not (folder / (name := f"replaced-{number}")).exists())
            for name in names:
                _move(source / name, folder / aside / name)
            message = "%d files that were in the way, such as %s, are now in %s."
            logger.warning(message, len(names), names[0], self.folder / aside)


@contextmanager
def locked(folder: Path, results: Path | None = None) -> Iterator[None]:
    """Hold a folder while the block lasts, to refuse a second run on it, or on the ``results`` that it stands for."""
    with ExitStack() as stack:
        try:
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:  # Some cluster file systems have no locks.
                if isinstance(error, BlockingIOError):
                    raise
            is_ours = os.path.samestat(os.fstat(descriptor), folder.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise InputError(f"Another run is writing to {results or folder}. Wait for it, or choose another name.")
        yield


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, and say whether the system could."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and not rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)


def _files(root: Path) -> Iterator[str]:
    return (str(path.relative_to(root)) for path in root.rglob("*") if path.is_symlink() or not path.is_dir())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
