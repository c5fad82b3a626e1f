import logging
import re
import subprocess
import sys
import warnings
from collections import defaultdict
from typing import get_type_hints

import pytest
import typer

from pipelines.cli import app, console


def commands(group, prefix=()):
    for name, command in group.commands.items():
        yield from commands(command, (*prefix, name)) if hasattr(command, "commands") else [((*prefix, name), command)]


COMMANDS = dict(commands(typer.main.get_command(app)))


def test_help_imports_nothing_heavy():
    code = "import sys, pipelines.cli; print(*{'numpy', 'pandas', 'matplotlib', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_every_option_is_explained():
    assert [(path, p.name) for path, command in COMMANDS.items() for p in command.params if not p.help] == []


def test_an_option_takes_the_same_kind_of_value_in_every_command():
    kinds = defaultdict(set)
    for command in COMMANDS.values():
        hints = get_type_hints(command.callback)
        for option in command.params:
            named = re.findall(r"\b(Path|str|int|float|bool)\b", str(hints[option.name]))
            kinds[option.opts[0]].add(named[0] if named else "a choice")
    wider = {"--cores", "--purity"}  # Besides a number, `workflow` takes Snakemake's "all", and `prevalence` a file.
    assert {name for name, found in kinds.items() if name.startswith("--") and len(found) > 1} <= wider


@pytest.mark.parametrize(
    "path", sorted(COMMANDS.keys() - {("demo",), ("doctor",), ("fetch",), ("init",)}), ids=" ".join
)
def test_a_missing_input_is_named_and_nothing_is_written(path, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = []
    for parameter in COMMANDS[path].params:
        if parameter.param_type_name == "argument":
            arguments.append("absent")
        elif parameter.required:
            arguments += [parameter.opts[0], "results.png" if parameter.opts[0] == "--out" else "absent"]
    outcome = cli(*path, *arguments)
    assert (outcome.code, "absent" in outcome.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_warning_is_said_once_and_a_library_s_plans_never(capsys):
    with warnings.catch_warnings():
        warnings.resetwarnings()
        with console.messages(None, quiet=True):
            for _ in range(3):
                logging.getLogger("omics.folds").warning("Few events.")
                warnings.warn("An argument will be renamed.", FutureWarning, stacklevel=1)
    assert capsys.readouterr().err == "Warning: Few events.\n"


def test_the_library_s_parameters_are_spelt_as_the_command_s_options():
    text = "Set `outcome=vital status`, `keep_flagged=True` or `seed`, not `other`."
    spelt = "Set --outcome 'vital status', --keep-flagged or --seed, not `other`."
    assert console.with_flags(text, COMMANDS[("classify",)]) == spelt
