"""Requests that are retried, and downloads that resume and count only once their size and checksum are right."""

import hashlib
import logging
import re
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx

from omics.core.parallel import in_threads
from omics.errors import InputError, ToolError
from omics.io.tables.records import file_kind, open_bytes

logger = logging.getLogger(__name__)

T = TypeVar("T")

TOKEN_HEADER = "X-Auth-Token"
ATTEMPTS = 6
FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 120.0
_TIMEOUT = httpx.Timeout(120, connect=30)
_AS_STORED = {"Accept-Encoding": "identity"}
_TRANSIENT = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Remote:
    """A file on a service.

    Attributes
    ----------
    address
        Its path below the service's address.
    name
        Its relative path in the finished download.
    size, md5
        What the service says of it, if anything.
    version
        What changes when the file does, so that parts of two versions are never joined.
    """

    address: str
    name: str
    size: int | None
    md5: str | None
    version: str = ""
    needs_token: bool = False


class NotFoundError(ToolError):
    """A service has nothing at an address."""


class _Transient(Exception):
    """A fault that another attempt may not meet."""

    def __init__(self, message: str, pause: float = 0, *, advanced: bool = False) -> None:
        super().__init__(message)
        self.pause, self.advanced = pause, advanced


class Service:
    """A service's address and the downloads from it.

    Parameters
    ----------
    folder
        Where the finished download goes. Files that are already there, and right, are not fetched again.
    cache
        Where files wait until all have come.
    token
        Sent only for the files that need it, and never to another address that a redirect names.
    """

    def __init__(self, url: str, folder: Path, cache: Path, parallel: int, token: str | None = None) -> None:
        self.url, self.folder, self.cache, self.parallel, self._token = url, folder, cache, parallel, token
        self.client = httpx.Client(
            base_url=url, timeout=_TIMEOUT, follow_redirects=True, event_hooks={"request": [self._guard]}
        )
        self._stop = threading.Event()

    @property
    def has_token(self) -> bool:
        """Whether files under controlled access can be asked for."""
        return self._token is not None

    def ask(
        self,
        method: str,
        address: str,
        parse: Callable[[httpx.Response], T],
        *,
        json: object = None,
        params: Mapping[str, str] | None = None,
        streamed: bool = False,
    ) -> T:
        """Make a request and parse the reply, whole or as it comes. One that cannot be parsed is asked for again."""
        headers = _AS_STORED if streamed or method == "HEAD" else {}

        def attempt() -> T:
            with self.client.stream(method, address, json=json, params=params, headers=headers) as response:
                _check_status(response)
                if not streamed:
                    response.read()
                try:
                    return parse(response)
                except (ValueError, KeyError, TypeError, SyntaxError) as error:
                    raise _Transient("the reply is not what the service's documentation describes") from error

        return self._retried(attempt, address)

    def describe(self, address: str) -> Remote:
        """Ask for the size and the version of a file that has no published checksum."""
        headers = self.ask("HEAD", address, lambda reply: reply.headers)
        length, modified = headers.get("Content-Length", ""), headers.get("Last-Modified", "an unknown date")
        return Remote(address, address.rpartition("/")[2], int(length) if length.isdecimal() else None, None, modified)

    def save(self, remotes: Sequence[Remote], staging: Path) -> None:
        """Download files, and put each under its name below a folder."""
        for remote, path in zip(remotes, self.download(remotes), strict=True):
            (target := staging / remote.name).parent.mkdir(parents=True, exist_ok=True)
            try:
                target.hardlink_to(path)
            except OSError:  # Some file systems have no hard links.
                shutil.copyfile(path, target)

    def download(self, remotes: Sequence[Remote]) -> list[Path]:
        """Fetch files in parallel, and return where each verified one is. A failure keeps what has come."""
        size = sum(remote.size or 0 for remote in remotes)
        logger.info("Files to fetch: %d, of %s.", len(remotes), f"{size / 1e6:,.1f} MB" if size else "unknown size")
        self.cache.mkdir(exist_ok=True)
        return list(in_threads(self._fetch, remotes, self.parallel, "Downloading", self._stop))

    def _guard(self, request: httpx.Request) -> None:
        home, url = self.client.base_url, request.url
        if home.scheme == "https" and url.scheme != "https":
            raise ToolError(f"{self.url} redirects to an address without encryption, which is not followed.")
        if (url.scheme, url.host, url.port) != (home.scheme, home.host, home.port):
            request.headers.pop(TOKEN_HEADER, None)

    def _retried(self, attempt: Callable[[], T], what: str) -> T:
        failures = 0
        while True:
            try:
                return attempt()
            except (_Transient, httpx.RequestError) as error:
                fault = error if isinstance(error, _Transient) else _Transient(str(error) or type(error).__name__)
                failures = 0 if fault.advanced else failures + 1
                pause = min(max(fault.pause, FIRST_PAUSE * 2 ** (failures - 1)), _LONGEST_PAUSE)
                if failures == ATTEMPTS or self._stop.wait(pause):
                    raise ToolError(
                        f"Could not get '{what}' from {self.url} in {ATTEMPTS} attempts: {fault}. "
                        "Run the same command again to resume."
                    ) from None

    def _fetch(self, remote: Remote) -> Path:
        if remote.md5 and not _fault(self.folder / remote.name, remote):
            return self.folder / remote.name
        key = hashlib.sha256(repr((self.url, remote)).encode()).hexdigest()[:32]
        path, partial = self.cache / key, self.cache / f"{key}.part"
        furthest = restarts = 0

        def attempt() -> None:
            nonlocal furthest, restarts
            try:
                self._receive(remote, partial)
            except httpx.RequestError as error:
                size = partial.stat().st_size if partial.exists() else 0
                advanced, furthest = size > furthest and not restarts, max(furthest, size)
                raise _Transient(str(error) or type(error).__name__, advanced=advanced) from error
            if fault := _fault(partial, remote):
                partial.unlink()
                restarts += 1
                raise _Transient(fault)

        if _fault(path, remote):
            self._retried(attempt, remote.name)
            partial.replace(path)
        return path

    def _receive(self, remote: Remote, partial: Path) -> None:
        have = partial.stat().st_size if partial.exists() else 0
        if partial.exists() and remote.size is not None and have >= remote.size:
            return
        headers = dict(_AS_STORED)
        if have:  # GDC's own client always names the last byte.
            headers["Range"] = f"bytes={have}-{remote.size - 1 if remote.size else ''}"
        if remote.needs_token and self._token:
            headers[TOKEN_HEADER] = self._token
        with self.client.stream("GET", remote.address, headers=headers) as response:
            is_resumed = response.status_code == 206
            start = re.search(r"(\d+)-", response.headers.get("Content-Range", ""))
            is_misplaced = is_resumed and start is not None and start[1] != str(have)
            if is_misplaced or response.status_code == 416:
                partial.unlink(missing_ok=True)
                raise _Transient("the server did not resume at the right place")
            _check_status(response, remote.needs_token)
            with partial.open("ab" if is_resumed else "wb") as file:
                for chunk in response.iter_raw():
                    file.write(chunk)
                    if self._stop.is_set():
                        raise ToolError("The download was stopped.")
                    if remote.size is not None and file.tell() > remote.size:
                        return


def plain_name(name: str, what: str) -> str:
    """Return a name that is safe as one part of an address or a path, or refuse it."""
    if not re.fullmatch(r"\w[\w.+=@,() -]{0,240}", name, re.ASCII):
        raise InputError(f"{name!r} cannot be {what}: it may hold only letters, digits and signs such as '-' and '_'.")
    return name


def file_md5(path: Path) -> str:
    """Return a file's MD5, which the portals use as a checksum."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _check_status(response: httpx.Response, needs_token: bool = False) -> None:
    status = response.status_code
    if status in _TRANSIENT:
        pause = response.headers.get("Retry-After", "")
        raise _Transient(f"the server answered {status}", float(pause) if pause.isdecimal() else 0)
    if not response.is_success:
        remedy = "Check the project's name, and `url` if the service has moved."
        if needs_token and status in (401, 403):
            remedy = "A token lasts 30 days and needs dbGaP approval for the project. Get a new one from GDC's portal."
        kind = NotFoundError if status == 404 else ToolError
        raise kind(f"{response.url.copy_with(query=None)} answered {status} {response.reason_phrase}. {remedy}")


def _fault(path: Path, remote: Remote) -> str | None:
    """Say what is wrong with a copy of a file. Without a published checksum, a gzip file's own is used."""
    if not path.is_file():
        return "it is absent"
    if remote.size is not None and path.stat().st_size != remote.size:
        return f"it has {path.stat().st_size:,} bytes, not {remote.size:,}"
    if remote.md5:
        return None if file_md5(path) == remote.md5.lower() else "its checksum is wrong"
    try:
        if file_kind(path) != "gzip":
            return "it is not a gzip file" if remote.name.endswith(".gz") else None
        with open_bytes(path) as stream:
            while stream.read(1 << 20):
                pass
    except InputError:
        return "it is a damaged gzip file"
    return None
