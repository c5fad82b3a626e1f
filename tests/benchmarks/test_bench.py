import ast
import json
import shutil
import subprocess
import sys

import pytest
import typer

from benchmarks import inputs, peers
from benchmarks.case import Case, Peer
from benchmarks.cases import CASES, INPUTS
from benchmarks.runner import Bench
from benchmarks.tables import PAGE, report, write_page
from benchmarks.timing import ROOT
from pipelines.cli import app


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]


@pytest.mark.parametrize("command", list(commands(typer.main.get_command(app))))
def test_every_command_has_a_case_with_its_python_call(command):
    lines = [case.command.replace(" -q", "") + " " for case in CASES.values() if case.command and case.call]
    assert any(line.startswith(f"prognomics {command} ") for line in lines)


def test_cases_name_only_what_exists():
    assert all(callable(getattr(inputs, name)) for name in INPUTS)
    assert {peer.name for case in CASES.values() for peer in case.peers} <= set(peers.VERSION_COMMANDS)
    for line in {case.call.setup for case in CASES.values() if case.call}:
        for node in ast.walk(ast.parse(line)):
            if isinstance(node, ast.ImportFrom):
                exec(ast.unparse(node), {})


def test_a_run_names_its_missing_peers_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("PROGNOMICS_PYCLONE", "false")
    monkeypatch.setenv("PROGNOMICS_PYCLONE_VI", "no-such-launcher")
    folder = tmp_path / "a folder"
    command = [sys.executable, "-m", "benchmarks", "prevalence", "--tiny", "--folder", folder, "--seed", "1"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "not timed in every case: pyclone, pyclone-vi." in printed
    assert (folder / "work/prevalence-tiny/python/result.tsv").read_text().startswith("mutation_id")
    assert set(json.loads((folder / "results/prevalence-tiny.json").read_text())["python"]) >= {"cold", "warm"}
    assert subprocess.check_output(command, cwd=ROOT, text=True) == printed


def test_both_sides_of_a_comparison_are_medians_and_reach_the_page(tmp_path, monkeypatch):
    walls = iter([2, 9, 3, 1, 12, 30])
    monkeypatch.setattr("benchmarks.runner.time_command", lambda *_, **__: (next(walls), 1, 10))
    monkeypatch.setattr("benchmarks.runner.steady", lambda measure: measure())
    bench, case = Bench(tmp_path), Case("job", "ours", peers=(Peer("pandas", "theirs", "the same"),))
    bench.run(case, "usual")
    write_page(report(bench, [case, CASES["help"]]), page := shutil.copy(PAGE, tmp_path / "page.md"))
    assert "| the same | cold: 12 / 3.0 = **4.0×** |" in page.read_text()
    assert "| help |" not in page.read_text()
    assert page.read_text().endswith(PAGE.read_text()[-1000:])
