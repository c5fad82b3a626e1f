"""Degenerate data give a defined result or a clear error, and plausible slips are refused."""

import numpy as np
import pandas as pd
import pytest

from omics import InputError, stats
from omics.stats.binary import auc

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table():
    rng, patients = np.random.default_rng(0), [f"P{number}" for number in range(90)]
    cause = rng.integers(3, size=90)
    columns = {"time": rng.integers(1, 40, 90) * 30.0, "event": cause == 1, "competing": cause == 2}
    return pd.DataFrame(columns | {"arm": [*"abc"] * 30, "marker": rng.normal(size=90)}, patients)


def test_a_group_without_events_has_no_median_and_no_ratio(table):
    table["event"] &= table["arm"] != "c"
    assert stats.survival_table(table, table["arm"])["median_days"].isna().iloc[2]
    for model in (stats.cox_table, stats.fine_gray):
        assert list(model(table[["arm", "marker"]], table)["hazard_ratio"].isna()) == [False, False, True, False]
    assert stats.compare_groups(table, table["arm"])["p_value"].between(0, 1).all()
    assert list(stats.subgroup_table(table["marker"], table[["arm"]], table)["hazard_ratio"].isna())[1:] == [0, 0, 1]
    assert stats.cumulative_incidence(table, table["arm"]).query("group == 'c' & cause == 'event'")["upper"].max() == 0


def test_nothing_is_said_of_times_beyond_follow_up(table):
    assert stats.survival_table(table, landmarks=[5000])["survival_5000d"].isna().all()
    with pytest.raises(InputError, match="known for"):
        stats.restricted_means(table, table["arm"], until=5000)


def test_a_constant_marker_is_refused_or_untested(table):
    constant = table["marker"] * 0 + 0.1
    for call in (lambda marker, _: stats.cut_marker(marker), stats.best_cut, stats.spline_effect):
        with pytest.raises(InputError, match="'marker' is constant"):
            call(constant, table)
    assert stats.cox_table(constant, table)["hazard_ratio"].isna().all()
    features = pd.DataFrame(
        {"flat": constant, "empty": np.nan, "splits": -table["time"] + table["event"], "ok": table["marker"]}
    )
    assert list(stats.screen_features(features, table).dropna()["feature"]) == ["ok"]


def test_a_marker_that_is_mostly_at_one_end_still_gives_two_groups():
    for values in ([0] * 8 + [1, 2], [0, 1] + [2] * 8):
        assert sorted(stats.cut_marker(pd.Series(values)).value_counts()) == [2, 8]


def test_the_best_cut_keeps_its_level_and_finds_a_step(table):
    rng = np.random.default_rng(1)
    markers = (pd.Series(rng.normal(size=90), table.index) for _ in range(200))
    assert 3 <= sum(stats.best_cut(marker, table, permutations=99).p_value <= 0.05 for marker in markers) <= 18
    stepped = table.assign(time=table["time"] / np.where(table["marker"] > 0.5, 20, 1), event=True)
    best = stats.best_cut(table["marker"], stepped)
    assert best.p_value < 0.001
    assert best.cut == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_patients_changes_nothing(table, seed):
    mixed, outcome = table.sample(frac=1, random_state=seed), (table["time"], table["event"])
    calls = (
        lambda one: stats.logrank_test(*outcome, one["arm"]).statistic,
        lambda one: stats.harrell_c(*outcome, one["marker"]),
        lambda one: stats.fit_cox(one[["marker"]], *outcome).coef,
        lambda one: stats.kaplan_meier(table["time"], one["event"]).survival,
        lambda one: auc(table["event"], one["marker"]),
        lambda one: stats.gray_test(table, one["arm"]).statistic,
        lambda one: stats.roc_table(table["event"], one["marker"])["sensitivity"].to_numpy(),
    )
    for call in calls:
        assert call(mixed) == pytest.approx(call(table))


def test_cutting_follow_up_into_spells_changes_nothing(table):
    changes = pd.DataFrame({"time": [0, 45, 300, 300, 5000], "marker": np.nan}).loc[np.repeat(range(5), 90)]
    covariates, spells = stats.split_follow_up(table[["arm", "marker"]], table, changes.set_axis([*table.index] * 5))
    assert len(spells) > 2 * len(table)
    pd.testing.assert_frame_equal(stats.cox_table(covariates, spells), stats.cox_table(table[["arm", "marker"]], table))
    pd.testing.assert_frame_equal(stats.survival_table(spells), stats.survival_table(table))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: stats.kaplan_meier(t["event"], t["time"]), "come before the events"),
        (lambda t: stats.kaplan_meier(pd.to_timedelta(t["time"], "D"), t["event"]), "must be numbers"),
        (lambda t: stats.kaplan_meier(t["time"], t["event"], entry=t["time"]), "below the patient's last time"),
        (lambda t: stats.logrank_test(t["time"], t["event"], t["marker"]), "90 form 90"),
        (lambda t: stats.logrank_test(t["time"], t["event"], t["arm"].mask(t["event"])), "needs one group"),
        (lambda t: stats.logrank_test(t["time"], t["event"], t["arm"].add_prefix("x")), "have no group"),
        (lambda t: stats.harrell_c(t["time"], t["event"], t["marker"].mask(t["event"])), "cannot be missing"),
        (lambda t: stats.harrell_c(t["time"], t["event"], [1, 2]), "one risk for each"),
        (lambda t: stats.harrell_c(t["time"], t["event"], t[["marker", "time"]]), "not a table"),
        (lambda t: stats.hazard_ratios(t, t), "is the outcome"),
        (lambda t: stats.hazard_ratios(t.index.to_frame(), t), "90 different texts"),
        (lambda t: stats.cox_table(t[["arm"]], t[["arm"]]), "columns time and event"),
        (lambda t: stats.cox_table(t[["arm"]], pd.concat([t, t])), "more than one outcome"),
        (lambda t: stats.survival_table(t, "arm"), "indexed by patient"),
        (lambda t: stats.screen_features(t[["marker"]].T, t), "No patient has"),
        (lambda t: stats.fine_gray(t[["arm"]], t.assign(entry=1)), "delayed entry"),
        (lambda t: auc(t["event"] + 1, t["marker"]), "must be 1 or 0"),
        (lambda t: stats.delong_test(t["arm"], t["marker"], t["time"]), "must be 1 or 0"),
        (lambda t: auc(t["event"], np.ones((90, 2))), "one score for each"),
        (lambda t: stats.harrell_c(pd.Series([3, 1], [1, 0]), [1, 1], pd.Series([5, 6])), "index or by its position"),
        (lambda t: stats.cut_marker(t["time"], 60), "give `at`"),
        (lambda t: stats.net_benefit(t["event"], {"risk": t["marker"]}), "needs probabilities"),
    ],
)
def test_slips_are_refused(table, call, message):
    with pytest.raises(InputError, match=message):
        call(table)
