import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics.errors import InputError, ToolError
from wrappers.r import RError, RSession, RWarning, as_matrix, r_call
from wrappers.r.session import find_r_home, r_available

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)


def is_running(pid):
    for _ in range(100):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
        if state.strip()[:1] in ("", "Z"):
            return False
        time.sleep(0.05)
    return True


@given(st.data(), st.lists(TEXT, min_size=1, max_size=6, unique=True), st.booleans())
def test_data_frames_round_trip(data, row_names, ordered):
    def column(values, dtype):
        drawn = data.draw(st.lists(st.none() | values, min_size=len(row_names), max_size=len(row_names)))
        return pd.array(drawn, dtype=dtype)

    table = pd.DataFrame(
        {
            "real": column(st.floats(), "float64"),
            "whole number": column(st.integers(-(2**31) + 1, 2**31 - 1), "Int64"),
            "flag": column(st.booleans(), "boolean"),
            "größe": column(st.sampled_from(["NA", "b"]), pd.CategoricalDtype(["unused", "b", "NA"], ordered)),
            "text": column(TEXT | st.just("NA"), "string"),
        },
        index=row_names,
    )
    back = r_call("identity", table)
    assert back["größe"].dtype == table["größe"].dtype
    pd.testing.assert_frame_equal(back.astype(table.dtypes), table, check_exact=True)


def test_r_sees_its_own_types():
    table = pd.DataFrame(
        {
            "x": [1.5, np.nan],
            "n": [1, 2],
            "stage": pd.Categorical(["II", None], ["I", "II"], ordered=True),
            "note": [None, "NA"],
            "seen": [True, None],
        },
        index=["a", "b"],
    )
    code = """function(d) identical(d, data.frame(
      x = c(1.5, NA), n = 1:2, stage = ordered(c("II", NA), c("I", "II")), note = c(NA, "NA"), seen = c(TRUE, NA),
      row.names = c("a", "b")))"""
    assert r_call(code, table) is True


def test_plain_tables_keep_their_dtypes_and_default_index():
    table = pd.DataFrame({"n": [1, 2], "x": [0.1, 2.0], "b": [True, False], "t": pd.to_datetime(["2020-02-03", None])})
    pd.testing.assert_frame_equal(r_call("identity", table), table)
    pd.testing.assert_frame_equal(r_call("identity", table[:0]), table[:0])
    assert r_call("identity", 2**40) == 2**40


def test_matrices_keep_their_orientation():
    table = pd.DataFrame([[1.0, 2.0, np.nan], [4.0, 5.0, 6.0]], ["p", "q"], ["a", "b", "c"])
    assert r_call("function(m) m['q', 'a']", as_matrix(table)) == 4
    pd.testing.assert_frame_equal(r_call("t", as_matrix(table)), table.T)
    np.testing.assert_array_equal(r_call("function() matrix(c(1:5, NA), 2)"), [[1, 3, 5], [2, 4, np.nan]])


def test_columns_that_only_r_makes():
    table = r_call(
        """function() data.frame(
          day = as.Date("2020-01-02") + 0:1, f = addNA(factor(c("a", NA))), y = survival::Surv(c(5, 6), c(1, 0)),
          latin = iconv(c("é", "e"), "UTF-8", "latin1"))"""
    )
    assert list(table["day"].dt.day) == [2, 3]
    assert list(table["f"].isna()) == [False, True]
    assert table[["y.time", "y.status", "latin"]].to_numpy().tolist() == [[5, 1, "é"], [6, 0, "e"]]


def test_text_stays_text():
    text = '\'); stop("run") # `x` \\'
    assert r_call("function(x, y) list(first = x, rest = list(y, NULL))", text, y=Path("a b")) == {
        "first": text,
        "rest": ["a b", None],
    }


def test_what_r_cannot_hold_is_refused():
    with pytest.raises(InputError, match="unique"):
        r_call("identity", pd.DataFrame({"x": [1, 2]}, index=["a", "a"]))
    with pytest.raises(RError, match="cannot leave R"):
        r_call("function() mean")


def test_errors_and_warnings_arrive_as_pythons():
    with pytest.warns(RWarning, match="NaNs produced"):
        assert np.isnan(r_call("sqrt", -1))
    with pytest.warns(RWarning, match="first"), pytest.raises(RError, match="then this"):
        r_call("function() { warning('first'); stop('then this') }")
    assert r_call("sum", [1, 2]) == 3


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda number: r_call("identity", number), range(40))) == list(range(40))


def test_a_crash_or_a_timeout_ends_only_r(tmp_path):
    with RSession(log=tmp_path / "r.log", libraries=[tmp_path], environment={"SETTING": "on"}) as r:
        assert list(r.call("function() c(.libPaths()[1], Sys.getenv('SETTING'))")) == [str(tmp_path.resolve()), "on"]
        with pytest.raises(RError, match=r"(?s)ended unexpectedly.*last words"):
            r.call("function() { message('last words'); tools::pskill(Sys.getpid(), tools::SIGKILL) }")
        child = r.call("function() system('sleep 60 >/dev/null & echo $!', intern = TRUE)")
        with pytest.raises(RError, match="time limit"):
            r.call("Sys.sleep", 60, timeout=0.1)
        assert not is_running(child)
        pid = r.call("Sys.getpid")
    assert not is_running(pid)


def test_a_launcher_starts_r():
    with RSession(find_r_home(), launcher="env ENTERED=yes", python=sys.executable) as r:
        assert r.call("Sys.getenv", "ENTERED") == "yes"


def test_r_home_may_be_a_link(tmp_path, monkeypatch):
    (tmp_path / "my R").symlink_to(find_r_home())
    monkeypatch.setenv("R_HOME", str(tmp_path / "my R"))
    with RSession() as r:
        assert r.call("sum", [1, 2]) == 3


def test_missing_r_or_package(tmp_path):
    with pytest.raises(ToolError, match="R_HOME"):
        RSession(tmp_path).version()
    assert not r_available("noSuchPackage")


@pytest.mark.parametrize("steps", [("import tensorflow", "ask()"), ("ask()", "import tensorflow", "ask()")])
def test_an_unguarded_script_before_or_after_tensorflow(steps, tmp_path):
    (tmp_path / ".Rprofile").write_text("quit(status = 3)")
    lines = [
        "import sys",
        "from wrappers.r import r_call",
        "def ask(): assert r_call('function() nrow(survival::lung)') == 228",
        *steps,
        "assert 'rpy2.rinterface' not in sys.modules",
        "print(r_call('Sys.getpid'))",
    ]
    (tmp_path / "script.py").write_text("\n".join(lines))
    environment = {**os.environ, "PATH": os.defpath, "PYTHONPATH": str(Path(__file__).parents[3])}
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not is_running(int(done.stdout))
