"""Which outside tools and optional packages are there, and how to get the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, packages_distributions, requires, version

from packaging.requirements import Requirement

from omics.core.parallel import in_threads
from omics.errors import InputError, MissingExtraError, PrognomicsError, ToolError
from wrappers.annovar import ANNOVAR
from wrappers.process import Launcher
from wrappers.pyclone import PyCloneSettings, PyCloneVISettings
from wrappers.r.session import RSession
from wrappers.sequenza import SequenzaSettings
from wrappers.varscan import SAMTOOLS, VARSCAN


def _r_version(launcher: Launcher) -> str:
    with RSession(launcher=launcher) as session:
        return str(session.version())


_TOOLS: dict[str, tuple[str, Callable[[Launcher], str]]] = {
    "samtools": ("feeds VarScan and Sequenza", lambda way: replace(SAMTOOLS, launcher=way).version()),
    "varscan": ("call --engine varscan", lambda way: replace(VARSCAN, launcher=way).version()),
    "sequenza": ("copy-number --engine sequenza", lambda way: SequenzaSettings(launcher=way).r_version()),
    "sequenza-utils": ("the same, from BAM files", lambda way: SequenzaSettings(utils_launcher=way).utils_version()),
    "pyclone": ("prevalence --engine pyclone", lambda way: PyCloneSettings(launcher=way).tool().version()),
    "pyclone-vi": ("prevalence --engine pyclone-vi", lambda way: PyCloneVISettings(launcher=way).tool().version()),
    "annovar": ("annotate --engine annovar", lambda way: replace(ANNOVAR, launcher=way).version()),
    "r": (".rds files and cross-checks in R", _r_version),
}
_EXTRAS = {
    "classify": "classify, synthesize",
    "twins": "twins",
    "radiomics": "radiomics",
    "workflow": "workflow, demo --reads",
}


@dataclass(frozen=True)
class Finding:
    """A tool or an extra: its version if it works, and otherwise what is wrong and how to get it."""

    name: str
    purpose: str
    version: str | None
    remedy: str = ""


def examine(launchers: Mapping[str, Launcher] | None = None) -> list[Finding]:
    """Start each outside tool, behind its launcher if one is given by name, and look for each extra."""
    ways = {name.lower(): way for name, way in (launchers or {}).items()}
    if unknown := sorted(set(ways) - set(_TOOLS)):
        raise InputError(f"There is no tool '{unknown[0]}'. Write TOOL=WORDS, with one of: {', '.join(_TOOLS)}.")
    checks = [(name, purpose, partial(ask, ways.get(name, ()))) for name, (purpose, ask) in _TOOLS.items()]
    checks += [(f"[{name}]", purpose, partial(_extra_version, name)) for name, purpose in _EXTRAS.items()]
    checks += [("omics", "the name of the library", partial(_sole_owner, "omics"))]
    return list(in_threads(lambda check: _find(*check), checks, 4))


def _find(name: str, purpose: str, ask: Callable[[], str]) -> Finding:
    try:
        return Finding(name, purpose, ask())
    except PrognomicsError as error:
        return Finding(name, purpose, None, str(error).splitlines()[0])


def _sole_owner(package: str) -> str:
    """Refuse another distribution that installs one of our packages, as aws-healthomics-tools does ``omics``."""
    if others := sorted(set(packages_distributions().get(package, ())) - {"prognomics"}):
        raise ToolError(
            f"{others[0]} also installs a package named '{package}', and each overwrites the other's files. "
            "Install Prognomics in an environment of its own."
        )
    return version("prognomics")


def _extra_version(extra: str) -> str:
    try:
        for needed in map(Requirement, requires("prognomics") or ()):
            if needed.marker and needed.marker.evaluate({"extra": extra}):
                version(needed.name)
    except PackageNotFoundError:
        raise MissingExtraError(f"In the Prognomics checkout, run: pip install '.[{extra}]'") from None
    return "installed"
