import numpy as np
import pandas as pd
import pytest

import omics.stats
from omics.simulation import simulate_cohort
from pipelines.cross_check import cross_check


@pytest.fixture
def arguments():
    cohort = simulate_cohort(80)
    ages, outcome, times = cohort.clinical[["age"]], cohort.outcome("OS"), np.linspace(50, 1500, 20)
    fit = omics.stats.fit_cox(ages, outcome["time"], outcome["event"])
    risk, survival = pd.Series(fit.risk(ages), ages.index), pd.DataFrame(fit.survival(ages, times), ages.index, times)
    groups = cohort.clinical["true_subtype"][:5:-1]
    return cohort, "OS", cohort.clinical[["age", "sex"]], groups, risk, survival


def test_both_engines_agree_on_every_statistic(arguments):
    table = cross_check(*arguments).set_index("statistic")
    assert table["agrees"].all()
    expected = {"Log-rank chi-square", "Hazard ratio, sex: male", "Uno's C", "Integrated Brier score"}
    assert expected <= set(table.index)
    assert table.loc["Median survival in days, group 1", "r"] < table.loc["Median survival in days, group 2", "r"]


def test_a_fault_in_python_shows(arguments, monkeypatch):
    monkeypatch.setattr(omics.stats.BUILTIN, "harrell_c", lambda *_: 0.99)
    assert list(cross_check(*arguments).query("not agrees")["statistic"]) == ["Harrell's C"]
