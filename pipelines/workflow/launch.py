"""Starts Snakemake on the packaged workflow, and writes a config to start from."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from omics.core.extras import require
from omics.core.outputs import atomic_file
from omics.errors import InputError, ToolError
from pipelines.workflow import BAD_INPUT, PATIENTS_FAILED, PROFILES, SNAKEFILE, TEMPLATE
from pipelines.workflow.settings import DEFAULT_OUT, read_config, results_folder
from wrappers.process import supervised

logger = logging.getLogger(__name__)


def write_config(path: str | Path) -> Path:
    """Write a commented config, to ``config.yaml`` if the path is a folder. An existing file is never replaced."""
    path = Path(path)
    if path.is_dir() or not path.suffix:
        path /= "config.yaml"
    if path.exists():
        raise InputError(f"{path} exists already. Name another file, or remove it.")
    with atomic_file(path) as unfinished:
        unfinished.write_bytes(TEMPLATE.read_bytes())
    return path


def run_workflow(
    config: str | Path,
    options: Sequence[str] = (),
    *,
    cores: int | str | None = None,
    profiles: Sequence[str] = (),
    skip_failed: bool = False,
) -> None:
    """Run the workflow to its end. Raises `InputError` or `ToolError` if it stops short.

    Parameters
    ----------
    config
        The YAML file that ``prognomics init`` starts.
    options
        Snakemake's own options and targets.
    profiles
        ``local`` (the default), ``slurm``, ``apptainer``, or any that Snakemake can find.
    skip_failed
        Once all patients have been tried, analyse the cohort without those who failed.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> from omics.io.folder import write_cohort
    >>> from omics.simulation import simulate_cohort
    >>> write_cohort(simulate_cohort(), (folder := Path(mkdtemp())) / "cohort")
    >>> _ = (folder / "config.yaml").write_text("cohort: cohort")
    >>> run_workflow(folder / "config.yaml", ["--dry-run"])
    """
    require("snakemake", "workflow")
    config = Path(config)
    values = read_config(config)
    skip_failed = values.get("skip_failed") is True or skip_failed
    command = [sys.executable, "-P", "-m", "snakemake", "--configfile", str(config.absolute())]
    if not logger.isEnabledFor(logging.INFO):
        command += ["--quiet", "rules", "host", "progress"]
    start = Path.cwd()
    if not any(word.startswith("out=") for word in options):  # Snakemake keeps its own log where it starts.
        start = results_folder(values.get("out") or DEFAULT_OUT, config.absolute().parent)
        command += ["--directory", str(start)]
    command += ["--snakefile", str(SNAKEFILE)]
    if set(profiles) <= {"apptainer"} and "SNAKEMAKE_PROFILE" not in os.environ:
        profiles = ["local", *profiles]
    for name in profiles:
        shipped = name in os.listdir(PROFILES)
        command += ["--profile", str(PROFILES / name) if shipped else name]
    if cores is not None:
        command += ["--cores", str(cores)]

    # Failed patients are tried again first, since their files may have been mended.
    code = _wait(command + (_with_setting(options, "skip_failed=false") if skip_failed else [*options]), start)
    if code == PATIENTS_FAILED and skip_failed:
        logger.warning("Going on without the patients who failed.")
        code = _wait(command + _with_setting(options, "skip_failed=true"), start)
    if code in (BAD_INPUT, PATIENTS_FAILED):
        raise InputError("The workflow did not finish. Mend what is named above, and run it again.")
    if code:
        raise ToolError(f"Snakemake stopped with exit code {code}. Run the workflow again to go on from there.")


def _with_setting(options: Sequence[str], setting: str) -> list[str]:
    """Add a setting to those among the options, as Snakemake heeds only the last ``--config``."""
    words = [*options]
    for position in reversed(range(len(words))):
        if words[position] in ("--config", "-C"):
            return [*words[: position + 1], setting, *words[position + 1 :]]
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], "--config", setting, *words[end:]]


def _environment(start: Path) -> dict[str, str]:
    """Give Snakemake a cache beside its log if the user has no writable one, as in many containers."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    return dict(os.environ) | ({} if os.access(cache, os.W_OK) else {"XDG_CACHE_HOME": str(start / ".snakemake/cache")})


def _wait(command: list[str], start: Path) -> int:
    """Run Snakemake. An interruption is passed on, which gives it the time to cancel its jobs on a cluster."""
    # A script's background processes ignore SIGINT, and their children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with supervised(command, env=_environment(start), preexec_fn=heed) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            os.killpg(os.getpgid(process.pid), signal.SIGINT)
            process.wait()
            raise
