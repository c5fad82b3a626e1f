import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from omics.errors import InputError, ToolError
from wrappers.process import Tool

PYTHON = Tool(sys.executable)
START_GRANDCHILD = "import subprocess, time; print(subprocess.Popen(['sleep', '60']).pid, flush=True); time.sleep({})"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


def last_line(log):
    return "".join(log.read_text().splitlines()[-1:]) if log.exists() else ""


def test_arguments_stay_text_and_the_log_keeps_every_run(tmp_path):
    log, text = tmp_path / "logs" / "log", "a b; $HOME `x` *"
    assert Tool("echo").run(text, log=log) == f"{text}\n"
    assert Tool("echo").run("second", log=log, stdout=tmp_path / "out") == ""
    assert (tmp_path / "out").read_text() == "second\n"
    assert log.read_text().count("$ echo") == 2


def test_launcher_comes_first(tmp_path):
    assert Tool("printenv", launcher="env 'GREETING=two words'").run("GREETING", log=tmp_path / "log") == "two words\n"
    with pytest.raises(InputError, match="cannot be split"):
        Tool("echo", launcher="env 'open").command()


def test_failures_are_explained(tmp_path):
    with pytest.raises(ToolError, match=r"not found\. Install it"):
        Tool("no-such-program", remedy="Install it.").version()
    with pytest.raises(ToolError, match=r"(?s)exit code 1.*the cause"):
        PYTHON.run("-c", "raise SystemExit('the cause')", log=tmp_path / "log")
    with pytest.raises(ToolError, match="does not start"):
        Tool(sys.executable, version_arguments=("-c", "raise ValueError('python3.11')")).version()


def test_version():
    assert PYTHON.version() == ".".join(map(str, sys.version_info[:3]))


def test_time_limit(tmp_path):
    with pytest.raises(ToolError, match=r"time limit of 0\.2 s"):
        Tool("sleep", time_limit=0.2).run(60, log=tmp_path / "log")


def test_another_thread_can_stop_a_run(tmp_path):
    stop = threading.Event()
    threading.Timer(0.2, stop.set).start()
    with pytest.raises(ToolError, match=r"was stopped\.$"):
        Tool("sleep", stop=stop).run(60, log=tmp_path / "log")


def test_no_child_outlives_the_tool(tmp_path):
    pid = PYTHON.run("-c", START_GRANDCHILD.format(0), log=tmp_path / "log").strip()
    assert eventually(lambda: has_ended(pid))


def test_no_child_outlives_a_killed_caller(tmp_path):
    log = tmp_path / "log"
    script = (
        "import sys, pathlib; from wrappers.process import Tool;"
        "Tool(sys.executable).run('-c', sys.argv[1], log=pathlib.Path(sys.argv[2]))"
    )
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", script, START_GRANDCHILD.format(60), log], cwd=root) as caller:
        assert eventually(lambda: last_line(log).isdigit())
        caller.kill()
    assert eventually(lambda: has_ended(last_line(log)))
