import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.model_selection import StratifiedKFold

from omics import InputError
from omics.core.resampling import assign_folds, bootstrap_weights


@given(st.integers(0, 10**6))
def test_a_patients_rows_stay_together(seed):
    rng = np.random.default_rng(seed)
    patient, outcome = rng.integers(40, size=120), rng.random(120) < 0.3
    for values in (
        assign_folds(outcome, repeats=2, groups=patient, seed=seed),
        bootstrap_weights(120, 3, groups=patient),
    ):
        assert (pd.DataFrame(values.T).groupby(patient).nunique() == 1).all(axis=None)


def test_folds_share_the_events_evenly():
    event = np.arange(100) < 20
    first, second = assign_folds(event, repeats=2)
    assert np.bincount(first[event]).tolist() == [4] * 5
    assert (first != second).any()


@given(st.integers(0, 10**6))
def test_unequal_groups_fill_the_folds_evenly(seed):
    site = np.repeat(np.arange(30), [100] * 5 + [10] * 25)
    event = np.random.default_rng(seed).random(len(site)) < 0.3
    first, second = assign_folds(event, repeats=2, groups=site, seed=seed)
    assert np.abs(np.bincount(first) - 150).max() <= 20
    assert np.ptp(np.bincount(first[event])) <= 12
    assert len(set(zip(first, second, strict=True))) > 5


def test_too_few_groups_are_called_groups():
    site = np.arange(90) % 3
    assert set(assign_folds(site == 0, folds=3, groups=site)[0]) == {0, 1, 2}
    with pytest.raises(InputError, match=r"3 groups cannot fill 5 balanced folds\. Use 2 to 3"):
        assign_folds(site == 0, groups=site)
    with pytest.raises(InputError, match="1 to 1,000 times"):
        assign_folds(site, repeats=10**12)


@given(st.lists(st.integers(0, 3), min_size=20), st.integers(2, 5))
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_folds_of_single_rows_are_scikit_learn_s(strata, folds):
    [state], [found] = np.random.SeedSequence(3).generate_state(1), assign_folds(strata, folds=folds, seed=3)
    for fold, (_, test) in enumerate(StratifiedKFold(folds, shuffle=True, random_state=state).split(strata, strata)):
        assert np.flatnonzero(found == fold).tolist() == test.tolist()
