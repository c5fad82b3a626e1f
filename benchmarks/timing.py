"""The one way to time a command or a call. Peers' interpreters run this file too, so it needs Python 3.9 alone."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
_RSS_A_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024
_QUICK = 1.0


class Timing(NamedTuple):
    """Wall and CPU seconds, and the peak memory of the largest process so far."""

    wall: float
    cpu: float
    mb: float


def time_command(command: Sequence[str], **options: Any) -> Timing:
    """Time a new process. Its peak memory is at least its parent's, so the parent must be small."""
    start = time.perf_counter()
    with subprocess.Popen(command, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _RSS_A_MB)


def time_call(function: Callable[[], Any]) -> Timing:
    """Time a call, with the child processes that it waited for."""
    start = _now()
    function()
    return _since(start)


def steady(measure: Callable[[], Timing]) -> Timing:
    """Return one timing or, if it takes under a second, the median of three."""
    first = measure()
    return first if first.wall >= _QUICK else median([first, measure(), measure()])


def median(timings: Sequence[Timing]) -> Timing:
    """Return the timing whose wall time is in the middle."""
    return sorted(timings)[len(timings) // 2]


def _now() -> Timing:
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu = time.process_time() + usages[1].ru_utime + usages[1].ru_stime
    return Timing(time.time(), cpu, max(usage.ru_maxrss for usage in usages) / _RSS_A_MB)


def _since(start: Timing) -> Timing:
    now = _now()
    return Timing(now.wall - start.wall, now.cpu - start.cpu, now.mb)


def _time_code(started: float, setup: str, code: str, save: str, out: str, warm: bool) -> dict[str, Timing]:
    """Time the first call, alone and from the start of the process, and then a later one."""
    names: dict[str, Any] = {}

    def call() -> Timing:
        if any(Path(out).iterdir()):  # Nothing is resumed, and nothing is deleted while the clock runs.
            Path(out).rename(f"{out}-{time.time_ns()}")
            Path(out).mkdir()
        return time_call(lambda: names.update(result=eval(code, names)))

    exec(setup, names)
    timings = {"first": call(), "cold": _since(Timing(started, 0, 0))}
    if warm:
        timings["warm"] = steady(call)
    exec(save, names)
    return timings


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    Path(job["out"] + ".json").write_text(json.dumps(_time_code(**job)))
