"""The metrics against scikit-survival's. tests/r holds them to R's."""

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st
from sksurv import metrics as reference
from sksurv.util import Surv

from omics.survival import Censoring, brier_scores, harrell_c, integrated_brier_score, time_dependent_auc, uno_c


def patients(count, rng, longest=12):
    """Few distinct times and risks, so that ties of every kind occur."""
    return rng.integers(1, longest, count).astype(float), rng.random(count) < 0.65, rng.integers(0, 5, count) / 2


@given(st.integers(0, 10**6), st.integers(6, 60))
def test_metrics_equal_scikit_survival(seed, size):
    rng = np.random.default_rng(seed)
    train_time, train_event, _ = patients(80, rng, longest=15)
    train_time[0], train_event[0] = 20, True
    time, event, risk = patients(size, rng)
    assume(event.any() and time[event].min() < time.max() - 1)
    times = np.arange(time[event].min(), time.max())
    survival = np.exp(-np.outer(risk + 0.2, times) / 10)
    train, test = Surv.from_arrays(train_event, train_time), Surv.from_arrays(event, time)
    censoring = Censoring(train_time, train_event, left_limit=False)
    tau = times[-1]

    assert harrell_c(time, event, risk) == pytest.approx(reference.concordance_index_censored(event, time, risk)[0])
    expected = reference.concordance_index_ipcw(train, test, risk, tau)[0]
    assert uno_c(time, event, risk, censoring, tau=tau) == pytest.approx(expected, abs=1e-9)
    expected = reference.cumulative_dynamic_auc(train, test, risk, times)[0]
    assert time_dependent_auc(time, event, risk, censoring, times) == pytest.approx(expected, abs=1e-9)
    expected = reference.brier_score(train, test, survival, times)[1]
    assert brier_scores(time, event, survival, censoring, times) == pytest.approx(expected, abs=1e-9)
    expected = reference.integrated_brier_score(train, test, survival, times)
    assert integrated_brier_score(time, event, survival, censoring, times) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("last_event", [True, False])
def test_a_patient_who_outlasts_all_training_patients(last_event):
    """scikit-survival refuses this patient, so it is given the same patient censored within the training range."""
    rng = np.random.default_rng(1)
    train_time, train_event, _ = patients(50, rng)
    train_time[0], train_event[0] = 13, last_event
    time, event, risk = patients(12, rng, longest=10)
    times = np.arange(time.min(), 9)
    survival = np.exp(-np.outer(risk + 0.2, times) / 10)
    train, test = (
        Surv.from_arrays(train_event, train_time),
        Surv.from_arrays(np.r_[False, event[1:]], np.r_[12, time[1:]]),
    )
    time[0], event[0] = 500, True
    censoring = Censoring(train_time, train_event, left_limit=False)

    expected = reference.integrated_brier_score(train, test, survival, times)
    assert integrated_brier_score(time, event, survival, censoring, times) == pytest.approx(expected, abs=1e-9)
    expected = reference.concordance_index_ipcw(train, test, risk, 9)[0]
    assert uno_c(time, event, risk, censoring, tau=9) == pytest.approx(expected, abs=1e-9)
    assert np.isfinite(uno_c(time, event, risk, censoring))


def test_no_comparable_pair_is_undefined():
    assert np.isnan(harrell_c([1, 2], [0, 0], [1, 2]))


@pytest.mark.parametrize(("time", "event"), [([-1, 2], [1, 1]), ([1, np.nan], [1, 1]), ([1, 2], [1, 2]), ([1], [1, 0])])
def test_bad_outcomes_are_refused(time, event):
    with pytest.raises(ValueError, match=r"times must|Events must|one event for each"):
        harrell_c(time, event, [1, 2])
