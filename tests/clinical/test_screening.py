"""Leaks are caught by how they behave, under names that tell nothing."""

import numpy as np
import pandas as pd
import pytest

from omics import InputError
from omics.classification import prepare_task
from omics.clinical import OpenDecision
from omics.io.tables import read_table


@pytest.fixture
def patients():
    rng, rows = np.random.default_rng(0), 300
    death, relapse, loss = rng.exponential(900, rows), rng.exponential(1200, rows), rng.uniform(700, 3000, rows)
    end = np.minimum(death, loss)
    baseline = {
        "age": rng.integers(35, 85, rows),
        "size": rng.gamma(4, 6, rows).round(1),
        "sex": rng.integers(2, size=rows),
    }
    other = {"a": (np.minimum(relapse, end) / 30.4375).round(1), "b": (relapse < end) * 1}
    return pd.DataFrame(baseline | other | {"died": (death < loss) * 1, "os_days": end.round()})


def test_another_endpoint_is_caught_by_its_times(patients):
    task = prepare_task(patients, "died", horizon=730)
    assert list(task.features) == ["age", "size", "sex"]
    assert "whose time is 'a'" in task.dropped["b"]


def test_an_outcome_does_not_get_another_endpoints_time(patients):
    with pytest.raises(InputError, match="needs the time of 'b'"):
        prepare_task(patients, "b", horizon=730)


def test_a_follow_up_time_without_a_horizon_is_asked_about(patients):
    table = patients.drop(columns=["a", "b"]).rename(columns={"os_days": "edx"})
    with pytest.raises(OpenDecision, match="as a follow-up time is") as asked:
        prepare_task(table, "died")
    dropping, keeping = asked.value.readings.values()
    assert "edx" not in prepare_task(table, "died", **dropping).features
    assert "edx" in prepare_task(table, "died", **keeping).features


def test_a_weak_follow_up_time_is_asked_about_and_an_even_marker_is_not():
    rng = np.random.default_rng(0)
    marker, loss = rng.uniform(0, 100, 2000), rng.uniform(0, 3000, 2000)
    death = rng.exponential(3000 * np.exp(marker / 50))
    table = pd.DataFrame({"marker": marker, "q": np.fmin(death, loss).round(), "y": death < loss})
    with pytest.raises(OpenDecision, match=r"table: 'q' is short .* 0\.6\d alone\)\. If"):
        prepare_task(table, "y")


def test_what_accrues_with_follow_up_is_asked_about(patients):
    scans = np.random.default_rng(0).poisson(patients["os_days"] / 70 + 15 * patients["died"]) ** 0.5 + 40
    with pytest.raises(OpenDecision, match="'q' keeps pace"):
        prepare_task(patients[["age", "died", "os_days"]].assign(q=scans), "died", horizon=1200)


def test_a_time_that_only_survivors_reach_is_caught(shared):
    task = prepare_task(read_table(shared / "tabular/r_survival/myeloid.csv"), "death", time="futime", horizon=700)
    assert list(task.features) == ["trt", "sex", "flt3"]


def test_one_column_that_predicts_too_well_is_asked_about_and_several_are_believed(patients):
    rng, table = np.random.default_rng(1), patients[["age", "died"]]
    markers = {name: table["died"] * 2.6 + rng.normal(size=len(table)) for name in ("u", "v")}
    with pytest.raises(OpenDecision, match="'u' alone has an AUC"):
        prepare_task(table.assign(u=markers["u"]), "died")
    assert list(prepare_task(table.assign(**markers), "died").features) == ["age", "u", "v"]


@pytest.mark.parametrize("gap", [None, "none"])
def test_a_column_filled_in_for_one_class_is_caught(patients, gap):
    words = np.where((patients["died"] == 0) & (patients.index % 2 == 0), ["x", "y", "z"] * 100, gap)
    assert "one class only" in prepare_task(patients[["age", "died"]].assign(w=words), "died").dropped["w"]


@pytest.mark.parametrize(("name", "form"), [("record_id", str), ("Fall", "K{}".format), ("nr", lambda n: 7 * n + 3)])
def test_repeated_patients_are_found_under_any_name(patients, name, form):
    visits = pd.concat([patients[["age", "size", "sex", "died"]].assign(**{name: patients.index.map(form)})] * 3)
    visits = visits.assign(crp=np.random.default_rng(0).normal(size=900)).sample(frac=1, random_state=0)
    task = prepare_task(visits, "died")
    assert (task.group, len(set(task.groups)), list(task.features)) == (name, 300, ["age", "size", "sex", "crp"])


def test_patients_who_only_look_alike_are_not_grouped(patients):
    table = patients[["age", "size", "sex", "died"]].assign(band=patients["age"] // 10)
    assert prepare_task(table, "died").groups is None


def test_row_names_and_commas(patients):
    table = patients[["age", "died"]].assign(
        **{"X": np.random.default_rng(0).permutation(900)[:300], "a, b": patients["sex"]}
    )
    task = prepare_task(table, "died", drop=["a", "b"])
    assert task.dropped == {"a, b": "was dropped on request", "X": "names the rows"}
    assert list(prepare_task(table, "died", covariates=["a", "b", "age"]).features) == ["a, b", "age"]


def test_a_competing_event_is_no_censoring(shared):
    table = read_table(shared / "tabular/r_survival/mgus2.csv")
    table = table.assign(cause=np.where(table["pstat"] == 1, 1, 2 * table["death"]))
    options = {"time": "ptime", "time_unit": "months", "horizon": 20 * 365.25, "covariates": ["mspike"]}
    task = prepare_task(table, "cause", competing=["2"], **options)
    assert task.prevalence == pytest.approx(0.0998, abs=0.005)  # R's survfit; without the competing deaths it is 0.21.


def test_a_test_table_in_another_unit_of_time_is_refused(patients):
    table = patients.rename(columns={"os_days": "time"})
    with pytest.raises(InputError, match="does not seem to be in days"):
        prepare_task(table[:200], "died", horizon=730).like(table[200:].assign(time=table["time"] / 30))


def test_delayed_entry_is_never_ignored(patients):
    table = patients.assign(entry=patients["os_days"] // 4)
    with pytest.raises(OpenDecision, match="came under observation") as asked:
        prepare_task(table, "died", horizon=730)
    assert "entry" not in prepare_task(table, "died", horizon=730, **next(iter(asked.value.readings.values()))).features


@pytest.mark.parametrize(
    "change",
    [
        {"age": lambda t: t["age"] / 10},
        {"age": lambda t: t["age"] * 12},
        {"age": lambda t: (t["age"] > 60) * 1},
        {"sex": lambda t: t["sex"] + 1},
        {"size": lambda t: t["size"] / 10},
    ],
)
def test_another_unit_or_coding_is_refused_in_new_patients(patients, change):
    task, new = prepare_task(patients[:200], "died", horizon=730), patients[200:]
    assert len(task.like(new.query("age > 70 and sex == 0")))
    with pytest.raises(InputError, match=f"'{next(iter(change))}' is unlike"):
        task.like(new.assign(**change))
