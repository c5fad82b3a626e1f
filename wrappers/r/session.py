"""An R session in a process of its own, so that import order cannot matter and a crash in R ends only R."""

import os
import pickle
import selectors
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from omics.core.extras import require
from omics.errors import MissingExtraError, ToolError
from wrappers.process import Launcher, last_lines, split_launcher, supervised
from wrappers.r.convert import from_r, to_r

_OWN_HOME = Path(sys.prefix) / "lib" / "R"


class RError(ToolError):
    """R stopped with an error, crashed or ran out of time."""


class RWarning(UserWarning):
    """A warning that R gave."""


def find_r_home() -> Path | None:
    """Return R's home folder: ``R_HOME``, else the R of this Python's environment, else the R on the path."""
    if os.environ.get("R_HOME"):
        return Path(os.environ["R_HOME"])
    if (_OWN_HOME / "bin" / "R").is_file():
        return _OWN_HOME
    if program := shutil.which("R"):
        return Path(subprocess.run([program, "RHOME"], capture_output=True, text=True).stdout.strip())
    return None


class RSession:
    """Calls R functions through rpy2. R starts at the first call, and again after a crash, a timeout or `close`.

    Parameters
    ----------
    r_home
        The R to use, as ``R RHOME`` prints it. By default, that of `find_r_home`.
    libraries
        Folders of R packages, searched before R's own.
    environment
        More environment variables for R.
    log
        A file to which R's printed output and messages are appended. By default they are discarded.
    launcher
        Words that enter another environment, such as ``apptainer exec tools.sif``. Its own R and rpy2 are then
        used. It must pass on standard input and output (``conda run --no-capture-output``), and see this package.
    python
        The interpreter that has rpy2: by default this one, or ``python3`` behind a launcher.

    Examples
    --------
    >>> with RSession() as r:
    ...     r.call("function(x, trim) mean(x, trim = trim)", [1, 2, 3, 100], trim=0.25)
    2.5
    """

    def __init__(
        self,
        r_home: str | Path | None = None,
        *,
        libraries: Sequence[str | Path] = (),
        environment: Mapping[str, str] | None = None,
        log: str | Path | None = None,
        launcher: Launcher = (),
        python: str | Path | None = None,
    ) -> None:
        self.launcher = launcher
        self.python = python
        self.r_home = r_home
        self.libraries = libraries
        self.environment = environment
        self.log = log
        self._workers: dict[int, _Worker] = {}  # By process, so that a forked child starts an R of its own.
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, code: str, /, *args: Any, timeout: float | None = None, **kwargs: Any) -> Any:
        """Call an R function and return its value. R's errors raise `RError`; its warnings warn as `RWarning`.

        Parameters
        ----------
        code
            R code whose last expression is a function, such as ``"stats::median"`` or ``"function(x) x + 1"``.
            Pass data and users' text as arguments, never inside the code.
        *args, **kwargs
            The function's arguments, converted as `wrappers.r.convert` describes.
        timeout
            Seconds after which R is stopped.
        """
        values = [to_r(value) for value in (*args, *kwargs.values())]
        arguments = ("list", values, {"names": to_r([""] * len(args) + [*kwargs])} if kwargs else {})
        request = ("list", [to_r(code), arguments], {"names": to_r(["code", "arguments"])})
        with self._lock:
            worker = self._workers.get(os.getpid())
            if worker is None or worker.process.poll() is not None:
                worker = self._workers[os.getpid()] = self._start()
            reply = from_r(worker.exchange(request, timeout))
        for message in reply.get("warnings", ()):
            warnings.warn(message, RWarning, stacklevel=2)
        if "error" in reply:
            raise RError(f"R stopped: {reply['error']}")
        return reply["value"]

    def version(self, package: str = "base") -> str | None:
        """Return the version of R, or of one of its packages, or None if the package is not installed."""
        return self.call("function(p) if (nzchar(system.file(package = p))) packageDescription(p)$Version", package)

    def close(self) -> None:
        """Stop R and every process that it started."""
        if worker := self._workers.pop(os.getpid(), None):
            worker.stop()

    def _start(self) -> "_Worker":
        environment = {**os.environ, "R_DEFAULT_PACKAGES": "utils", "R_PROFILE_USER": os.devnull}
        environment.pop("R_HOME", None)  # R sets it, and prints a complaint into the pipe if it was spelt otherwise.
        if launcher := split_launcher(self.launcher):
            program, python = Path(self.r_home, "bin", "R") if self.r_home else Path("R"), self.python or "python3"
        else:
            home = self._local_home()
            program, python = home / "bin" / "R", self.python or sys.executable
            if self.python is None and _OWN_HOME.is_dir() and home.resolve() != _OWN_HOME.resolve():
                environment["RPY2_CFFI_MODE"] = "ABI"  # rpy2's compiled module is linked to the R it was built for.
        if self.libraries:
            folders = [os.path.abspath(folder) for folder in self.libraries]
            environment["R_LIBS"] = os.pathsep.join(filter(None, [*folders, os.environ.get("R_LIBS")]))
        # `R CMD` runs a program with the library paths and variables that this R needs.
        command = [*launcher, str(program), "CMD", str(python), str(Path(__file__).with_name("worker.py"))]
        if shutil.which(command[0]) is None:
            raise ToolError(f"The program '{command[0]}', which is to start R, was not found.")
        return _Worker(command, environment | {"PYTHONSAFEPATH": "1", **(self.environment or {})}, self.log)

    def _local_home(self) -> Path:
        if self.python is None:
            require("rpy2", "r")
        home = Path(self.r_home) if self.r_home else find_r_home()
        if home is None or not (home / "bin" / "R").is_file():
            where = "R was not found" if home is None else f"There is no R in {home}"
            raise ToolError(f"{where}. Install it with `make install`, or set R_HOME to what `R RHOME` prints.")
        return home


class _Worker:
    """A running worker.py. It ends when it is stopped or dropped, and when Python does."""

    def __init__(self, command: list[str], environment: dict[str, str], log: str | Path | None) -> None:
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="prognomics-r-"))
            self.log = Path(log or Path(scratch, "output.log"))
            self.log.parent.mkdir(parents=True, exist_ok=True)
            output = stack.enter_context(self.log.open("ab"))
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": output}
            process: Any = stack.enter_context(supervised(command, env={**environment, "TMPDIR": scratch}, **options))
            self.process = process
            stack.callback(process.stdout.close)
            stack.enter_context(suppress(BrokenPipeError))
            stack.callback(process.stdin.close)
            self.stop = weakref.finalize(self, stack.pop_all().close)

    def exchange(self, request: Any, timeout: float | None) -> Any:
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            with selectors.DefaultSelector() as selector:
                selector.register(self.process.stdout, selectors.EVENT_READ)
                if not selector.select(timeout):
                    raise RError(f"R was stopped at its time limit of {timeout:g} s.")
            return pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
            printed = last_lines(self.log.read_text(errors="replace"))
            self.stop()
            raise RError(f"R ended unexpectedly, with status {self.process.returncode}.\n{printed}".strip()) from None
        except BaseException:  # After an interruption, the reply on its way would answer the next request.
            self.stop()
            raise


@cache
def shared_session() -> RSession:
    """Return the session that Prognomics' own R functions share. It ends with Python."""
    return RSession()


def r_call(code: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call an R function in the shared session.

    Parameters
    ----------
    code, *args, **kwargs
        As in `RSession.call`.

    Returns
    -------
    object
        The function's value.

    Examples
    --------
    >>> r_call("function(x, trim) mean(x, trim = trim)", [1, 2, 3, 100], trim=0.25)
    2.5
    """
    return shared_session().call(code, *args, **kwargs)


def r_available(*packages: str) -> bool:
    """Tell whether rpy2, R and these R packages are installed."""
    try:
        return all(shared_session().version(package) for package in ("base", *packages))
    except (MissingExtraError, ToolError):
        return False


def engine_versions() -> dict[str, str]:
    """Return the versions of R and of the packages that the R engine needs, or say what is missing."""
    versions = {}
    for package in ("base", "survival", "MASS", "pec"):
        if (version := shared_session().version(package)) is None:
            raise ToolError(
                f"R lacks the package {package}. Run `make install`, or install.packages('{package}') in R."
            )
        versions["R" if package == "base" else package] = version
    return versions
