"""What the Snakefile does before its first job and after a failed one."""

import fcntl
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd
from snakemake.logging import logger

from omics.core.outputs import write_table
from omics.errors import InputError, PrognomicsError
from pipelines.workflow import BAD_INPUT, PATIENTS_FAILED
from pipelines.workflow.checks import check_plan
from pipelines.workflow.job import failure
from pipelines.workflow.plan import FAILED, Plan
from pipelines.workflow.settings import check_settings

_FAILURES_SHOWN = 20


def start(workflow: Any, config: Mapping[str, Any]) -> Plan:
    """Check the config and the sheet, and reserve the folder of results. A problem ends Snakemake with a message."""
    try:
        path = workflow.configfiles[-1] if workflow.configfiles else Path("config").absolute()
        if workflow.overwrite_workdir:
            config = {**config, "out": Path.cwd()}
        plan = Plan.of(check_settings(config, path))
        if workflow.is_main_process:
            check_plan(plan, path, apptainer=uses_apptainer(workflow))
            if not workflow.output_settings.dryrun:
                _reserve(plan.settings.out)
                _index_reference(plan.settings.reference)
            if uses_apptainer(workflow):
                workflow.deployment_settings.apptainer_args += _mounts(plan.given_files())
    except (PrognomicsError, OSError) as error:
        _stop(f"Error: {error}", BAD_INPUT)
    return plan


def uses_apptainer(workflow: Any) -> bool:
    """Tell whether jobs run in a container."""
    return any(method.name == "APPTAINER" for method in workflow.deployment_settings.deployment_method)


def check_cluster_paths(workflow: Any, plan: Plan) -> None:
    """Refuse the paths that Snakemake would quote wrongly in the script of a cluster's job."""
    for path in () if workflow.local_exec else map(str, [plan.settings.out, *plan.given_files()]):
        if "\\" in path or ("'" in path and any(mark in path for mark in '"$`')):
            marks = 'a backslash, or an apostrophe together with ", $ or `'
            _stop(f"Error: Snakemake cannot send {path} to a cluster, as it holds {marks}. Rename it.", BAD_INPUT)


def report_success(plan: Plan) -> None:
    """Say where the results are, and forget failures that have been mended."""
    logger.info(f"The results are in {plan.settings.out}")
    if not plan.settings.skip_failed:
        FAILED.unlink(missing_ok=True)


def report_failures(workflow: Any, plan: Plan) -> None:
    """Say who failed and why, and list them in ``failed.tsv``."""
    rows = []
    for job in _failed_jobs(workflow):
        if reason := failure(Path(job.log[0])):
            log = plan.settings.out / job.log[0]
            if "patient" not in job.wildcards_dict:
                _stop(f"Error in step '{job.rule.name}': {reason}\nIts log is {log}", BAD_INPUT)
            rows.append(
                (plan.patients[job.wildcards.patient.partition("+")[0]][0].patient, job.rule.name, reason, str(log))
            )
    if not rows:
        return
    failed = pd.DataFrame(sorted(rows), columns=plan.skipped.columns).drop_duplicates("patient")
    with suppress(OSError):  # A full disk may be the very cause.
        write_table(pd.concat([plan.skipped, failed]), FAILED)
    lines = [f"  {row.patient}, in step '{row.step}': {row.reason}" for row in failed[:_FAILURES_SHOWN].itertuples()]
    _stop(
        f"{len(failed)} of {len(plan.patients)} patients failed:\n" + "\n".join(lines) + "\n"
        f"{plan.settings.out / FAILED} lists them with their logs. The cohort is analysed without them only with "
        "--skip-failed (in plain Snakemake: --config skip_failed=true).",
        PATIENTS_FAILED,
    )


def _failed_jobs(workflow: Any) -> Iterator[Any]:
    for job in workflow.scheduler.failed:
        yield from job.jobs if job.is_group() else [job]


def _reserve(out: Path) -> None:
    """Hold a lock that ends with this process. Snakemake's own outlive a killed run, so they can then be cleared."""
    state = out / ".snakemake"
    state.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(state / "running", os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None
    except OSError:  # Where the file system has no locks, Snakemake's have to serve.
        return
    shutil.rmtree(state / "locks", ignore_errors=True)


def _index_reference(reference: Path | None) -> None:
    """Write a missing index before the jobs do, since one of them could read another's half-written one."""
    if reference and not Path(f"{reference}.fai").exists():
        from omics.clonality.reads.alignments import open_reference

        with suppress(InputError):  # The jobs that need it say so.
            open_reference(reference).close()


def _mounts(files: set[Path]) -> str:
    """Return the options that show a container the folders of these files and of their links' targets."""
    parents = {Path(os.path.normpath(path)).parent for file in files for path in (file, file.resolve())}
    folders = sorted(str(folder).replace('"', '""') for folder in parents if parents.isdisjoint(folder.parents))
    return "".join(" --mount " + shlex.quote(f'type=bind,"src={name}","dst={name}"') for name in folders)  # As CSV.


def _stop(message: str, code: int) -> NoReturn:
    logger.error(message)
    sys.exit(code)
