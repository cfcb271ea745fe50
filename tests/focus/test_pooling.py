"""The arithmetic behind a person's verdict, the response to spikes, and denoising."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from neurofoci.focus.eeg.glm import SpikeModel
from neurofoci.focus.events.table import Events
from neurofoci.focus.model import Curve
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection.denoising import remove_artefacts
from neurofoci.focus.selection.places import find_places
from neurofoci.focus.timecourses.coupling import couple
from neurofoci.focus.timecourses.haemodynamics import double_gamma, event_course


def run_with(*components):
    """Each is a score and its peak's x."""
    table = pd.DataFrame(components, columns=["score", "peak_x_mm"])
    return table.assign(
        component=table.index + 1,
        side=np.where(table["peak_x_mm"] < 0, "left", "right"),
        **{"peak_y_mm": 0, "peak_z_mm": 0, "core_ml": 1, "rank": 1, "overridden": False},
        classification="signal",
        second_value=0,
        second_correlation=0,
        second_x_mm=0,
        second_y_mm=0,
        second_z_mm=0,
    )


def foci(*runs, usable=None):
    places = find_places(runs, [0] * len(runs), usable or [True] * len(runs))
    return [place.members["peak_x_mm"].iloc[0] for place in places if place.is_focus]


def test_weak_evidence_adds_up_only_at_one_place():
    assert foci(run_with((0.1, -40)), *[run_with((-2, -40))] * 3) == []
    assert foci(*(run_with((0.1, -40 + shift)) for shift in range(4))) == [-40]
    assert foci(*(run_with((0.1, x_mm)) for x_mm in (-60, -25, 25, 60))) == []


def test_one_run_of_many_must_pass_by_more_and_an_unusable_one_counts_for_nothing():
    quiet = [run_with((-2, 40))] * 7
    assert foci(run_with((0.05, -40))) == [-40]
    assert foci(run_with((0.05, -40)), *quiet) == []
    assert foci(run_with((1, -40)), *quiet) == [-40]
    assert foci(run_with((0.05, -40)), run_with((3, 40)), usable=[True, False]) == [-40]


def test_components_of_one_source_merge_but_never_across_the_midline():
    assert foci(run_with((1, -40), (0.9, -32), (0.5, 40))) == [-40, 40]
    assert foci(run_with((1, -6), (0.9, 6))) == [-6, 6]


@pytest.mark.parametrize(("tr_s", "lag_s"), [(0.8, -0.7), (2, 1.3), (3, -4)])
def test_a_lag_is_found_between_volumes(tr_s, lag_s):
    rng, n_volumes = np.random.default_rng(0), round(400 / tr_s)
    onsets_s, others_s = rng.uniform(10, 380, (2, 12))
    first, second, other = (
        event_course(times_s, n_volumes, tr_s) + rng.normal(0, 0.1, n_volumes)
        for times_s in (onsets_s, onsets_s + lag_s, others_s)
    )
    found = couple(first, second, tr_s)
    assert found.lag_s == pytest.approx(lag_s, abs=0.2 * tr_s) and 0.8 < found.correlation <= 1
    assert couple(first, other, tr_s).correlation < 0.4


def test_a_long_event_is_the_response_integrated_over_it():
    fine = np.convolve(np.arange(8000) // 2500 == 0, double_gamma(np.arange(4000) / 100)) / 100
    course = event_course(np.array([10.0]), 40, 2.0, durations_s=25)
    assert course[5:] == pytest.approx(fine[:7000:200], abs=0.03)


def test_the_spike_model_is_normal_on_autocorrelated_noise_and_blind_to_censored_volumes():
    rng, onsets_s = np.random.default_rng(0), np.array([30.0, 77, 150, 210, 290, 333])
    timeline = Timeline(1 + 2.0 * np.arange(200), np.arange(200) == 199, 2.0)
    model = SpikeModel.of("a", {"a": Events(onsets_s, 0 * onsets_s)}, timeline, None, rng)
    series = signal.lfilter([1], [1, -0.5], rng.normal(size=(200, 3000)), axis=0)
    response = 2 * event_course(onsets_s - 1, 200, 2.0)
    series[:, :100] += response[:, None]
    series[199, 100:140] += 60
    z = np.zeros((4, 3000))
    for columns, values in model.z_values(series.astype(np.float32)):
        z[:, columns] = values[:4]
    # With the true whitening filter, the expected t is the size of the whitened response.
    expected = np.linalg.norm(signal.detrend(signal.lfilter([1, -0.5], 1, response)))
    found = z[:, :100].mean(axis=1)
    assert found.argmax() == 1 and found[1] == pytest.approx(expected, rel=0.1)
    assert z[1, 100:140].std() > 0.7  # the outlier would shrink these to a quarter
    assert stats.kstest(z[1, 100:], "norm").statistic < 0.04


def test_denoising_removes_an_artefact_where_it_is_and_spares_a_response_elsewhere():
    rng = np.random.default_rng(0)
    artefacts = high_passed(rng.normal(size=(60, 18)), 7.0)
    response = high_passed(np.arange(60) // 6 % 2.0, 7.0)
    series = 100 + rng.normal(size=(60, 400))
    series[:, :200] += 6 * artefacts[:, [0]]
    series[:, 200:] += response[:, None]
    series = series.astype(np.float32)
    remove_artefacts(series, artefacts, np.ones(18, bool), 7.0, np.zeros(60, bool))
    assert artefacts[:, 0] @ series[:, :200].mean(axis=1) / 60 < 0.1 * 6
    assert response @ series[:, 200:].mean(axis=1) / 60 > 0.9


def test_a_feature_that_was_not_measured_adds_the_least():
    assert list(Curve([0, 1], [2, -3]).at(np.array([0, np.nan]))) == [2, -3]
