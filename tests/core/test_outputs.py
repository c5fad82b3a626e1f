import itertools
import os
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from omics import InputError
from omics.core import publication
from omics.core.outputs import output_file, output_folder, write_records, write_table
from omics.io.tables.reader import read_table
from omics.io.tables.records import open_text


def publish(folder, command, **files):
    with output_folder(folder, command) as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def visible(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if not path.name.startswith(".")}


def test_a_rerun_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    publish(tmp_path, "run", a="1", b="1")
    publish(tmp_path, "other", c="1")
    publish(tmp_path, "run", a="2")
    assert visible(tmp_path) == {"notes": "mine", "a": "2", "c": "1"}


def test_a_rerun_keeps_an_empty_folder_of_the_user(tmp_path):
    publish(tmp_path / "out", "run", a="1")
    (tmp_path / "out/mine/later").mkdir(parents=True)
    publish(tmp_path / "out", "run", a="2")
    assert (tmp_path / "out/mine/later").is_dir()
    assert (tmp_path / "out/a").read_text() == "2"


def test_a_failure_leaves_things_as_they_were(tmp_path):
    publish(tmp_path / "old", "run", a="1")
    for name in ("old", "new"):
        with pytest.raises(TypeError):
            publish(tmp_path / name, "run", a="2", b=None)
    assert visible(tmp_path / "old") == {"a": "1"}
    assert not (tmp_path / "new").exists()


def test_two_runs_cannot_share_a_folder(tmp_path):
    with output_folder(tmp_path, "run"), pytest.raises(InputError, match="Another run"):
        publish(tmp_path, "run", a="1")


def test_formulas_stay_text_and_read_back(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "@SUM(A1)", "-2+3", "plain"], "value": [-1.5, 2, None, 4]})
    write_table(table, tmp_path / "table.tsv")
    write_records(table.to_dict("records"), tmp_path / "records.tsv")
    text = (tmp_path / "table.tsv").read_text()
    assert text.splitlines()[1:4] == ["'=1+1\t-1.5", "'@SUM(A1)\t2.0", "'-2+3\tNA"]
    assert (tmp_path / "records.tsv").read_text() == text
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.tsv"), table)


def test_files_of_the_user_or_of_another_command_are_moved_aside(tmp_path):
    publish(tmp_path, "run", report="run's")
    (tmp_path / "table").write_text("mine")
    publish(tmp_path, "subtype", report="new", table="new")
    publish(tmp_path, "subtype", report="newer", table="newer")
    [aside] = tmp_path.glob("replaced-*")
    assert visible(aside) == {"report": "run's", "table": "mine"}


@pytest.mark.parametrize("name", ["table.tsv", "table.tsv.gz"])
def test_every_kind_of_column_is_written_as_pandas_writes_it(tmp_path, name):
    table = pd.DataFrame(
        {
            "text": ['a "b"', None, "c\td"],
            "mixed": [1, "x", -2.5],
            "numbers": np.array([-1, -2.5, None], dtype=object),
            "category": pd.Categorical(["u", None, "v"]),
            "whole": pd.array([1, None, -3], "Int64"),
            "real": [-3.0, np.inf, np.nan],
            "single": np.float32([0.1, 2, 1 / 3]),
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "day": pd.to_datetime(["2020-01-02", None, "2021-03-04"]),
            "list": [[1], (2, 3), None],
            "nothing": None,
            365: 1,
        }
    )
    write_table(table, tmp_path / name)
    with open_text(tmp_path / name) as file:
        assert file.read() == table.to_csv(sep="\t", index=False, na_rep="NA")


def test_an_edited_result_outlives_a_rerun(tmp_path):
    publish(tmp_path, "run", a="1", b="1")
    for name in "ab":
        (tmp_path / name).write_text("2")
    publish(tmp_path, "run", a="3")
    assert [(tmp_path / name).read_text() for name in ("a", "b", "replaced-1/a")] == ["3", "2", "2"]


def test_a_file_s_companions_go_only_if_they_are_its_own(tmp_path):
    def write(*names):
        with output_file(tmp_path / "mine.tsv") as path:
            for name in ("mine.tsv", *names):
                path.with_name(name).write_text("result")

    write("mine.exclusions.tsv")
    write()
    assert visible(tmp_path) == {"mine.tsv": "result"}
    (tmp_path / "mine.exclusions.tsv").write_text("mine")
    write()
    assert visible(tmp_path) == {"mine.tsv": "result", "mine.exclusions.tsv": "mine"}


def killed(step, write):
    """Run ``write`` in a child that dies at this step on the file system, and say whether it got that far."""
    if not (child := os.fork()):
        calls = itertools.count()

        def fatal(real):
            return lambda *a, **k: os._exit(1) if next(calls) == step else real(*a, **k)

        for name in ("rename", "replace", "unlink", "link", "rmdir"):
            setattr(os, name, fatal(getattr(os, name)))
        write()
        os._exit(0)
    return bool(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("is_inside", [False, True])
@pytest.mark.parametrize("notes", [{}, {"notes": "mine"}])
def test_a_kill_at_any_step_leaves_one_whole_run(tmp_path, monkeypatch, notes, is_inside):
    """In the working directory, which cannot be exchanged, the next command finishes the move."""
    old, new = {"a": "1", "b": "1", "c": "1"}, {"a": "2", "b": "2", "d": "2"}
    for step in itertools.count():
        publish(folder := tmp_path / str(step) / "out", "run", **old)
        for name, text in notes.items():
            (folder / name).write_text(text)
        monkeypatch.chdir(folder if is_inside else tmp_path)
        was_killed = killed(step, partial(publish, folder, "run", **new))
        assert visible(folder) in (old | notes, new | notes) or is_inside or sys.platform != "linux"
        publish(folder, "other")
        assert visible(folder) in (old | notes, new | notes)
        assert os.listdir(folder.parent) == ["out"]
        if not was_killed:
            break
    assert (step > 2, visible(folder)) == (True, new | notes)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_never_leaves_a_file_missing_or_beside_another_runs_companion(tmp_path):
    def write(folder, text):
        with output_file(folder / "risk.tsv") as path:
            for name in ("risk.tsv", "risk.exclusions.tsv"):
                path.with_name(name).write_text(text)

    for step in range(8):
        write(folder := tmp_path / str(step), "old")
        killed(step, partial(write, folder, "new"))
        assert set(visible(folder).values()) == {(folder / "risk.tsv").read_text()}


def test_the_folder_stays_itself_and_keeps_what_is_saved_during_the_move(tmp_path, monkeypatch):
    publish(folder := tmp_path / "out", "run", a="1")
    before, move, digested = folder.stat(), publication._move, []

    def move_and_save(source, target):
        if source.name == "a":
            (folder / "notes").write_text("mine")
        move(source, target)

    monkeypatch.setattr(publication, "_move", move_and_save)
    monkeypatch.setattr(publication, "_digest", lambda path, real=publication._digest: digested.append(1) or real(path))
    publish(folder, "run", a="2")
    assert (visible(folder), len(digested)) == ({"a": "2", "notes": "mine"}, 2)
    assert os.path.samestat(before, folder.stat())


def test_two_runs_cannot_share_a_file(tmp_path):
    with output_file(tmp_path / "a") as first, output_file(tmp_path / "b") as second:
        first.write_text("1"), second.write_text("2")
        with pytest.raises(InputError, match="Another run"), output_file(tmp_path / "a"):
            pass
    assert visible(tmp_path) == {"a": "1", "b": "2"}
