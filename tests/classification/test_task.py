import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics.classification import Recipe, prepare_task
from omics.classification.training import fit_models
from omics.clinical.labels import status_at
from omics.clinical.values import parse_numbers
from omics.errors import InputError
from omics.io.tables.reader import read_table


def test_wpbc_recurrence_within_two_years_has_the_published_counts(shared):
    table = read_table(shared / "tabular/wpbc.csv")
    task = prepare_task(table, "outcome", time="time", horizon=730.5, time_unit="months")
    assert (task.y.sum(), (1 - task.y).sum(), len(task.exclusions)) == (29, 129, 40)
    assert task.dropped == {"id": "is an identifier"}
    with pytest.raises(InputError, match=r"states no unit"):
        prepare_task(table, "outcome", horizon=730)


def test_decades_in_whole_months_need_their_unit_for_a_horizon_of_years():
    table = pd.DataFrame({"died": [1, 1, 0] * 20, "time": range(5, 305, 5), "size": np.arange(60) % 7})
    with pytest.raises(InputError, match="states no unit"):
        prepare_task(table, "died", time="time", horizon=1825)
    assert prepare_task(table, "died", time="time", horizon=1825, time_unit="months").y.sum() == 8
    assert prepare_task(table, "died", time="time", horizon=90, time_unit="days").y.sum() == 12


def test_nothing_known_after_baseline_predicts_tcga_survival(shared):
    table = read_table(shared / "tabular/tcga_cdr.csv.gz")
    task = prepare_task(table, "vital_status", time="OS.time", horizon=1825)
    assert set(task.features) == {
        *("type", "age_at_initial_pathologic_diagnosis", "gender", "race", "ajcc_pathologic_tumor_stage"),
        *("clinical_stage", "histological_type", "histological_grade", "menopause_status", "birth_days_to"),
        *("margin_status", "residual_tumor"),
    }
    assert len(task) + len(task.exclusions) == len(table)


@pytest.mark.parametrize(
    ("file", "outcome"), [("rotterdam", "death"), ("gbsg", "status"), ("seer_breast_teng2019", "Status")]
)
def test_follow_up_needs_a_horizon(shared, file, outcome):
    with pytest.raises(InputError, match="`horizon"):
        prepare_task(read_table(shared / f"tabular/{file}.csv"), outcome)


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), max_size=20), st.integers(1, 19))
def test_the_censored_are_never_negative(patients, horizon):
    days, events = np.array([(20, False), *patients], dtype=float).T
    status = status_at(days, events, horizon)
    assert np.array_equal(status == 0, days > horizon)
    assert np.array_equal(status == 1, (days <= horizon) & (events == 1))


def test_predicted_risk_is_the_true_one_under_heavy_censoring():
    rng = np.random.default_rng(0)
    death, loss = rng.exponential(60, 4000), rng.exponential(30, 4000)
    table = pd.DataFrame({"x": rng.normal(size=4000), "dead": death < loss, "os_months": np.minimum(death, loss)})
    task = prepare_task(table, "dead", horizon=730.5)
    [model] = fit_models(task, Recipe(["logistic"])).values()
    assert task.y.mean() > 0.4
    assert model.probability(table).mean() == pytest.approx(1 - np.exp(-24 / 60), abs=0.02)


def test_identifiers_leaks_and_free_text_are_named(clinic):
    table, rng = clinic(), np.random.default_rng(0)
    sick = table["sick"] == "yes"
    table = table.assign(
        glcm_Id=rng.random(240),
        n=np.arange(240),
        score=sick + rng.normal(0, 0.1, 240),
        ward=np.where(sick, "oncology", rng.choice(["home", "clinic"], 240)),
        dose=rng.normal(size=240) + np.where(sick, 0, np.nan),
        remark=[f"seen again in week {number}" for number in range(240)],
        seen="2020-01-" + pd.Series(rng.integers(10, 20, 240)).astype(str),
    )
    task = prepare_task(table, "sick")
    assert list(task.features) == ["marker", "noise", "stage", "glcm_Id"]
    assert all("gives the outcome away" in task.dropped[name] for name in ("score", "ward", "dose"))
    assert "free text" in task.dropped["remark"]
    assert "score" in prepare_task(table, "sick", keep=["Score"]).features


@pytest.mark.parametrize(
    "labels",
    [(0, 1), (1, 2), (False, True), ("Alive", "DEAD"), ("0:LIVING", "1:DECEASED"), ("N", "R"), ("control", "PDAC")],
)
def test_the_positive_label_is_recognised(clinic, labels):
    table = clinic()
    sick = table["sick"] == "yes"
    assert np.array_equal(prepare_task(table.assign(sick=np.array(labels)[sick * 1]), "sick").y, sick)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"sick": "no"}, {}, "at least 5"),
        ({"sick": ["a", "b", "c"] * 80}, {}, "`positive"),
        ({"sick": ["yes"] * 2 + ["no"] * 238}, {}, "at least 5"),
        ({}, {"positive": ["maybe"]}, "not 'maybe'"),
        ({}, {"drop": ["absent"]}, "no column 'absent'"),
        ({}, {"drop": ["marker", "noise", "stage"]}, "no column left"),
        ({}, {"horizon": 100}, "`time`"),
        ({"time": ["soon", *range(239)]}, {"horizon": 100}, "'soon'"),
    ],
)
def test_bad_requests_are_explained(clinic, change, options, message):
    with pytest.raises(InputError, match=message):
        prepare_task(clinic().assign(**change), "sick", **options)


def test_a_word_among_numbers_is_a_gap(clinic):
    table = clinic().astype({"noise": object})
    table.loc[[0, 1], "noise"] = ["pending", "<0.5"]
    task = prepare_task(table, "sick")
    assert task.features["noise"][:2].tolist() == pytest.approx([np.nan, 0.5], nan_ok=True)
    assert "1 cells of 'noise'" in task.notes[0]


def test_record_numbers_are_caught_under_any_name_and_measurements_are_not(clinic):
    rng = np.random.default_rng(0)
    table = clinic(60).assign(
        chart=rng.choice(8_000_000, 60, replace=False) + 1_000_000,
        platelets=(rng.choice(300, 60, replace=False) + 150) * 1000,
        age_in_days=rng.choice(10_000, 60, replace=False) + 15_000,
    )
    assert prepare_task(table, "sick").dropped == {"patient": "is an identifier", "chart": "looks like an identifier"}


@pytest.mark.parametrize(
    ("name", "days"), [("FU (mo)", 30.4375), ("DFS_wks", 7), ("os_yrs", 365.25), ("PFS (days)", 1)]
)
def test_follow_up_and_its_unit_are_found_under_short_names(clinic, name, days):
    table = clinic().assign(**{name: np.arange(240) % 20 + 0.5})
    with pytest.raises(InputError, match="holds follow-up times"):
        prepare_task(table, "sick")
    assert (prepare_task(table, "sick", horizon=10 * days).y == 0).sum() == 120


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%Y-%m-%d %H:%M", "%d %B %Y", "%b %d, %Y", "%Y%m%d"])
def test_follow_up_dates_do_not_let_the_censored_pass_as_negative(clinic, spelling):
    table = clinic().assign(**{"Last seen": pd.date_range("2020-01-01", periods=240).strftime(spelling)})
    with pytest.raises(InputError, match=r"follow-up dates \('Last seen'\)"):
        prepare_task(table, "sick")
    assert len(prepare_task(table, "sick", drop=["last seen"])) == 240
    sick = (table["sick"] == "yes").to_numpy()
    table = table.assign(start="2020-01-01", relapse=np.where(sick, "2020-01-11", None))
    task = prepare_task(table, "sick", time="start, relapse, last seen", horizon=99.5)
    assert (task.y.sum(), (task.y == 0).sum()) == (sick.sum(), (~sick[100:]).sum())
    assert list(task.features) == ["marker", "noise", "stage"]
    assert np.array_equal(task.like(table).y, task.y)


def test_yes_in_a_column_of_survivors_is_not_taken_for_the_event(clinic):
    table = clinic().rename(columns={"sick": "Alive?"}).assign(time=np.arange(240) * 9)
    assert prepare_task(table, "Alive?", horizon=100).outcome.positive == ["no"]
    assert prepare_task(table, "Alive?", horizon=100, positive=["no"]).outcome.positive == ["no"]


def test_an_unknown_outcome_is_never_negative(clinic):
    table = clinic()
    table.loc[:9, "sick"] = ["Unknown", "lost to follow-up"] * 5
    assert len(prepare_task(table, "sick")) == len(prepare_task(table, "sick", positive=["Y"])) == 230


@given(st.lists(st.text("0123456789.,-<%e []", max_size=8) | st.text(max_size=4), min_size=1, max_size=8))
def test_any_text_is_a_number_or_a_gap(cells):
    numbers = parse_numbers(pd.Series(cells))
    assert not np.isinf(numbers).any()
    for cell, number in zip(cells, numbers, strict=True):
        if cell.isascii() and cell.isdigit():
            assert number == int(cell)


def test_infinity_and_the_largest_float_are_gaps(clinic):
    table = clinic()
    table.loc[[0, 1], "noise"] = [np.inf, -1.797e308]
    assert prepare_task(table, "sick").features["noise"].isna().sum() == 2


def test_the_t_of_tnm_is_no_follow_up_time(clinic):
    assert "T" in prepare_task(clinic().assign(T=["T1a", "T1b", "T1c", "T2", "T3", "T4"] * 40), "sick").features
