"""What a row of `benchmarks.cases` can say.

In commands and code, ``$out`` is an empty folder, ``$data`` holds the real data, and any other ``$name`` is the folder
of that input at the size being timed.
"""

from dataclasses import dataclass
from string import Template

TINY, USUAL, TENFOLD = "tiny", "usual", "tenfold"
COMMAND, PYTHON = "command", "python"


@dataclass(frozen=True)
class Input:
    """An input that the function of its name in `benchmarks.inputs` writes, from a count."""

    label: str
    tiny: int
    usual: int
    grows: bool = True
    real: bool = False
    served: bool = False

    def count(self, size: str) -> int:
        """Return the count at a size."""
        return self.tiny if size == TINY else self.usual * (10 if size == TENFOLD and self.grows else 1)


@dataclass(frozen=True)
class Call:
    """A Python expression that is timed in a new process, after ``setup``. Then ``save`` may store its ``result``."""

    setup: str
    code: str
    save: str = ""

    def __str__(self) -> str:
        return f"{self.setup}\n{self.code}"


@dataclass(frozen=True)
class Peer:
    """Another tool's shell command or call, behind the launcher of its ``name``.

    Attributes
    ----------
    work
        What it does, and what either side does that the other does not.
    bases
        What is compared: "cold" (new processes), "first" (first calls, after imports) or "warm" (later calls).
    size
        The one size that a slow peer runs at.
    needs
        Further tools that must be there.
    """

    name: str
    run: str | Call
    work: str
    bases: tuple[str, ...] = ("cold",)
    size: str | None = None
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    """A job, as a shell command and as a Python call.

    Attributes
    ----------
    label
        The input, where no entry of ``INPUTS`` describes it.
    once
        Run at the usual size only.
    check
        A function of `benchmarks.checks` that compares the outputs with those of the first peer.
    """

    name: str
    command: str | None = None
    call: Call | None = None
    peers: tuple[Peer, ...] = ()
    label: str = ""
    once: bool = False
    check: str | None = None

    @property
    def placeholders(self) -> list[str]:
        """The names after ``$`` in the command and the call."""
        return Template(f"{self.command} {self.call}").get_identifiers()
