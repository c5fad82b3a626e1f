"""One job of the workflow: ``python -m pipelines.workflow.job CORES < TASK.json``.

A cohort means thousands of these processes, so this module loads nothing that the step does not need.
"""

import gc
import json
import logging
import os
import resource
import sys
from pathlib import Path
from pkgutil import resolve_name

from omics.core.parallel import end_with
from omics.errors import PrognomicsError
from pipelines.workflow import BAD_INPUT

logger = logging.getLogger("pipelines.workflow.job")

_DONE, _ERROR = "Done: ", "Error: "
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


def main() -> None:
    """Run a step. Its log ends with what the step cost, or with why it failed."""
    task = json.load(sys.stdin)
    cores = {"cores": int(sys.argv[1])} if task["run"].endswith(":analyse") else {}
    gc.set_threshold(200_000)  # Imports make many objects and no garbage.
    logging.basicConfig(format="%(message)s")
    for package in ("omics", "wrappers", "pipelines"):
        logging.getLogger(package).setLevel(logging.INFO)
    end_with(os.getppid())  # Without Snakemake, this job could write over the results of the next run.
    try:
        resolve_name(task["run"])(**task["with"], **cores)
    except (PrognomicsError, OSError) as error:
        logger.error("%s%s", _ERROR, error)
        sys.exit(BAD_INPUT)
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    seconds, memory = sum(u.ru_utime + u.ru_stime for u in usage), max(u.ru_maxrss for u in usage) / _MEGABYTE
    logger.info("%s%.2f s of CPU, at most %.0f MB", _DONE, seconds, memory)
    gc.freeze()  # Spares the collection of every module's objects at exit.


def failure(log: Path) -> str | None:
    """Return why the job with this log failed, or None if it finished or never began."""
    if not log.is_file():
        return None
    text = "\n" + log.read_text(errors="replace").strip()
    last = text.rpartition("\n")[2]
    if f"\n{_DONE}" in text:
        return None
    if f"\n{_ERROR}" in text:
        return " ".join(text.partition(f"\n{_ERROR}")[2].split())
    if "Traceback (most recent call last)" in text:
        return f"It crashed with {last}"
    return "It left no message: it may have run out of memory, time or disk space, or not have started."


if __name__ == "__main__":
    main()
