"""Each statistic equals that of R's survival, cmprsk or riskRegression to one part in a million, unless stated."""

import numpy as np
import pandas as pd
import pytest

from omics import stats

RATIOS = ["hazard_ratio", "lower", "upper", "p_value"]


def same(ours, theirs, tolerance=1e-6):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=tolerance)


def same_model(covariates, outcome, recorded, strata=None):
    table = stats.cox_table(covariates, outcome, strata=strata)
    same(table.loc[~table["is_reference"], RATIOS], recorded["ratios"], 1e-5)
    outcome = outcome if strata is None else outcome.assign(stratum=strata)
    same(stats.proportional_hazards_test(covariates, outcome)["statistic"], recorded["zph"], 1e-5)
    return table


def by_age(mgus):
    return pd.DataFrame({"entry": mgus["age"] * 12, "time": mgus["age"] * 12 + mgus["futime"], "event": mgus["death"]})


def test_medians_landmarks_and_restricted_means(study, r):
    veteran, colon = study("veteran"), study("colon_os")
    table = stats.survival_table(veteran, veteran["celltype"][::-1], landmarks=[100])
    same(table.filter(like="median"), [[np.nan if one == "NA" else one for one in row] for row in r["medians"]])
    same(table.filter(like="100d"), r["landmark"])
    same(stats.survival_table(colon, colon["rx"])["follow_up_days"], r["follow_up"])
    same(stats.restricted_means(veteran, veteran["celltype"], until=300)[["mean_days", "standard_error"]], r["means"])


def test_tests_of_groups(study, r):
    veteran, lung = study("veteran"), study("lung")
    tests = stats.compare_groups(veteran, veteran["celltype"], weighted=True).set_index("test")
    same(tests.loc[["Log-rank", "Peto-Peto (early)"], "statistic"], [r["logrank"], r["peto"]])
    same(tests.loc["Pairwise log-rank", "p_value"], r["pairs"])
    assert "Trend" not in tests.index
    same(stats.compare_groups(veteran, veteran["celltype"], strata=veteran["trt"])["statistic"][0], r["stratified"])
    same(stats.compare_groups(lung, lung["ph.ecog"]).set_index("test").loc["Trend", "statistic"], r["trend"])


def test_delayed_entry(study, r):
    mgus = study("mgus2")
    same(stats.survival_table(by_age(mgus), landmarks=[900]).filter(like="900d").iloc[0], r["entry_curve"])
    untied = by_age(mgus).assign(time=lambda outcome: outcome["time"] - mgus["id"] / 1e4)
    same(stats.compare_groups(untied, mgus["sex"])["statistic"], [r["entry_logrank"]])
    same_model(mgus[["hgb", "mspike"]], by_age(mgus), r["cox_entry"], mgus["sex"])
    curves = stats.cumulative_incidence(mgus.assign(entry=mgus["age"] * 12, time=mgus["age"] * 12 + mgus["time"]))
    same(curves[curves["days"] <= 900].groupby("cause", sort=False)["incidence"].last(), r["entry_incidence"])


def test_cox_tables(study, r):
    veteran, lung = study("veteran"), study("lung")
    table = same_model(veteran[["celltype", "karno", "trt"]], veteran, r["cox"])
    assert list(table["level"]) == ["adeno", "large", "smallcell", "squamous", "per unit", "1", "2"]
    assert list(table["patients"]) == [27, 27, 48, 35, 137, 69, 68]
    same_model(veteran[["karno", "trt"]], veteran, r["cox_strata"], veteran["celltype"])
    alone = stats.cox_table(lung[["age", "meal.cal"]], lung, univariable=True)
    same(alone[RATIOS], r["univariable"])
    assert list(alone["patients"]) == [228, 181]


def test_changing_covariates_and_subgroups(study, r):
    myeloid = study("myeloid")
    changes = pd.DataFrame({"time": myeloid["txtime"].dropna(), "transplant": 1})
    spells = stats.split_follow_up(myeloid[["trt"]].assign(transplant=0), myeloid[["time", "event"]], changes)
    assert same_model(*spells, r["cox_changing"])["patients"][:2].sum() == len(myeloid)
    table = stats.subgroup_table(myeloid["trt"], myeloid[["flt3"]], myeloid)
    same(table[RATIOS][1:], r["subgroups"])
    same(table["interaction_p"][1], r["interaction"])


def test_markers(study, r):
    pbc, veteran = study("pbc"), study("veteran")
    spline = stats.spline_effect(pbc["bili"], pbc)
    same([*spline.curve["hazard_ratio"].iloc[[0, -1]], spline.p_value, spline.p_nonlinear], r["spline"])
    best = stats.best_cut(veteran["karno"], veteran)
    same([best.cut, best.statistic], r["best_cut"])


def test_the_screen_fits_each_feature_on_its_own_patients(study, r):
    pbc, names = study("pbc"), ["bili", "chol", "copper", "platelet"]
    alone = stats.screen_features(pbc[names], pbc)
    adjusted = stats.screen_features(pbc[names][::-1], pbc, covariates=pbc[["age"]], strata=pbc["sex"])
    same(np.hstack([one.set_index("feature").loc[names, RATIOS] for one in (alone, adjusted)]), r["screen"], 1e-4)


def test_competing_risks(study, r):
    mgus, pbc = study("mgus2"), study("pbc")
    curves = stats.cumulative_incidence(mgus).groupby("cause", sort=False)
    found = [
        one[one["days"] <= day].iloc[-1][["incidence", "lower", "upper"]] for _, one in curves for day in (120, 240)
    ]
    same(found, r["incidence"])
    assert round(found[1]["incidence"], 4) == 0.0998
    tests = stats.gray_test(mgus, mgus["sex"]), stats.gray_test(pbc, pbc["stage"], strata=pbc["sex"])
    same([test.statistic for test in tests], r["gray"])
    table = stats.fine_gray(mgus[["age", "sex", "mspike"]], mgus).query("not is_reference")
    same(
        np.log([table["hazard_ratio"], table["upper"] / table["hazard_ratio"]]).T / [1, 1.959964], r["fine_gray"], 1e-5
    )


def test_absolute_risk(study, r):
    """riskRegression multiplies out the steps of the hazards, where ours are constant between events."""
    mgus = study("mgus2")
    X, times = np.c_[mgus["age"], mgus["sex"] == "M"], np.arange(1, 241)
    fits = (stats.fit_cox(X, mgus["time"], mgus[cause]) for cause in ("event", "competing"))
    risks = stats.absolute_risk(*(fit.survival([[50, 0], [80, 1]], times) for fit in fits))
    assert risks[:, [119, 239]] == pytest.approx(np.array(r["absolute_risk"]), abs=1e-3)
