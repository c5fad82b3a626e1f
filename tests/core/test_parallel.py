import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from omics import InputError
from omics.core.parallel import in_processes
from tests.waiting import wait_for


def square(folder, number):
    (folder / str(number)).write_text(str(os.getpid()))
    if (folder / f"fails {number}").exists():
        raise InputError(f"Task {number} fails.")
    return number**2, os.getpid()


def test_results_and_errors_come_from_the_other_process(tmp_path):
    (tmp_path / "fails 1").touch()
    with in_processes(partial(square, tmp_path), 4, 1) as result:
        wait_for((tmp_path / "1").exists, 60)
        with pytest.raises(InputError, match="Task 1"):
            result(1)
        (four, other), (nine, same) = result(2), result(3)
    assert (four, nine, other == same != os.getpid(), psutil.pid_exists(other)) == (4, 9, True, False)


def test_nobody_waits_for_a_slow_process():
    with in_processes(time.sleep, 10_000, 1) as result:
        assert result(0) is None


def test_the_process_ends_when_the_caller_is_killed(tmp_path):
    code = f"""
import functools, pathlib, time
from {__name__} import in_processes, square
with in_processes(functools.partial(square, pathlib.Path({str(tmp_path)!r})), 2, 1):
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2]) as caller:
        wait_for((tmp_path / "0").exists, 60)
        other = psutil.Process(int((tmp_path / "1").read_text()))
        caller.send_signal(signal.SIGKILL)

    def has_ended():
        try:
            return other.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended, 60)
