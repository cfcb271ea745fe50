import numpy as np
import pytest

from neurofoci.motion import framewise_displacement
from neurofoci.simulate.labelled import read_labelled_runs
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import Scenario, draw_scenario
from neurofoci.simulate.spikes import plant_spikes
from neurofoci.simulate.timecourses import Courses


def test_the_onset_zone_is_where_the_run_responds_to_spikes(left_focus):
    truth = left_focus.truth
    lags_s = np.arange(130)[:, None] * 2.0 - truth.spike_times_s
    after = ((lags_s > 3) & (lags_s < 8)).any(axis=1)
    rise = left_focus.series[after].mean(axis=0) / left_focus.series[~after].mean(axis=0)
    assert truth.onset_zone[left_focus.mask][rise.argmax()]
    assert truth.side == "left"
    assert left_focus.grid.coordinates_mm(truth.onset_zone)[:, 0].max() < 0


def test_a_control_has_no_zone_and_follows_its_seed_and_settings():
    scenario = Scenario(None, n_volumes=30, voxel_mm=7, motion_mm=0.4)
    first, again, other = (simulate_run(seed, scenario) for seed in (1, 1, 2))
    assert (first.truth.onset_zone, first.truth.side) == (None, None)
    assert np.array_equal(first.series, again.series)
    assert not np.array_equal(first.motion, other.motion)
    assert framewise_displacement(first.motion).mean() == pytest.approx(0.4)


def test_a_persons_runs_share_their_sources_places_and_not_their_times():
    first, second = (simulate_run(1, Scenario(n_volumes=30, voxel_mm=8), run=n) for n in (1, 2))
    assert np.array_equal(first.truth.onset_zone, second.truth.onset_zone)
    assert np.array_equal(first.sources[5].weights, second.sources[5].weights)
    assert not set(first.truth.spike_times_s) & set(second.truth.spike_times_s)


def test_held_out_families_never_occur_in_training():
    training, held_out = (
        [draw_scenario(s, True, flag) for s in range(200)] for flag in (False, True)
    )
    for name in ("tr_s", "voxel_mm", "atlas"):
        assert not {getattr(s, name) for s in training} & {getattr(s, name) for s in held_out}
    assert not any(s.focus.cavity or s.focus.response == "balloon" for s in training)


def test_planting_changes_only_the_region_by_the_given_percentage():
    series, region = np.full((3, 4, 5, 40), 500, np.int16), np.zeros((3, 4, 5), bool)
    region[1, 2] = True
    hybrid = plant_spikes(series, region, np.array([10.0]), 1.0, amplitude_percent=2)
    assert (hybrid[~region] == 500).all()
    assert hybrid[1, 2, 0].argmax() == 15
    assert hybrid.max() == pytest.approx(510, abs=0.1)


def test_networks_borrow_real_time_courses(real_data):
    real = read_labelled_runs(real_data / "ic-labels", ("01",))[0]
    course = Courses(np.random.default_rng(0), len(real.mixing), 2.0, real).draw("neural")
    likeness = np.corrcoef(course, real.mixing.T)[0, 1:]
    assert likeness[~real.is_noise].max() == pytest.approx(1)
