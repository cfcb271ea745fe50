import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from nibabel.affines import from_matvec
from scipy import linalg, signal
from sklearn.linear_model import lars_path

from neurofoci.focus.features import activelets
from neurofoci.focus.features.geometry import MaskGeometry
from neurofoci.focus.features.spatial import activation_asymmetry, spatial_features
from neurofoci.focus.features.temporal import gini, motion_correlation, sine_coefficients
from neurofoci.focus.timecourses.event_trains import brief_events
from neurofoci.focus.timecourses.events import abruptness, measure_events
from neurofoci.focus.timecourses.haemodynamics import (
    BALLOON_POLES,
    BALLOON_ZERO,
    balloon,
    event_course,
)
from neurofoci.focus.timecourses.spectra import drift_basis, resample_courses, standardise
from neurofoci.imaging.grid import Grid
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.simulate.timecourses import Courses


def test_gini_of_known_values():
    columns = np.array([[1, 2, 3, 4], [0, 0, 0, 0], [5, -5, 5, 5], [0, 0, -9, 0]]).T
    assert gini(columns) == pytest.approx([0.25, 0, 0, 0.75])


@given(arrays(float, 12, elements=st.floats(0.01, 100)))
def test_gini_is_half_the_relative_mean_difference(values):
    expected = np.abs(np.subtract.outer(values, values)).mean() / (2 * values.mean())
    assert gini(values) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("n_volumes", "tr_s"), [(64, 2.0), (101, 0.7), (90, 3.0)])
def test_activelets_are_a_tight_frame(n_volumes, tr_s):
    n_scales = activelets.count_scales(tr_s)
    wavelets, coarse = activelets.activelet_spectra(n_volumes, tr_s, n_scales)
    power = (
        0.5 ** np.arange(1, n_scales + 1) @ abs(wavelets) ** 2 + 0.5**n_scales * abs(coarse) ** 2
    )
    assert power == pytest.approx(1)


def test_activelet_check_values():
    atoms = activelets.activelet_atoms(64, 2.0, 3)
    expected = [0.61136, -0.75286, -0.78182, -0.58573, -0.78129, -0.58538]
    assert [*atoms[0, :2], *atoms[1, 2:4], *atoms[2, 4:6]] == pytest.approx(expected, abs=1e-5)
    course = standardise(event_course([41, 150.5], 128, 2.0, balloon))[:, None]
    for penalty, sparsity in [(1, 0.99256), (2.5, 0.99307)]:
        coefficients = activelets.activelet_coefficients(course, 2.0, penalty, tolerance=1e-7)
        assert gini(coefficients) == pytest.approx(sparsity, abs=1e-5)


def test_activelet_sparsity_equals_the_homotopy_solution():
    courses = Courses(np.random.default_rng(0), 100, 2.0).slow(3)
    dictionary = np.hstack([linalg.circulant(a) for a in activelets.activelet_atoms(100, 2.0, 3)])
    paths = [lars_path(dictionary, y, method="lasso", alpha_min=1 / 100)[2] for y in courses.T]
    found = gini(activelets.activelet_coefficients(courses.astype(np.float32), 2.0))
    assert found == pytest.approx([gini(path[:, -1]) for path in paths], abs=2e-3)


def test_balloon_is_the_impulse_response_of_its_poles_and_zero():
    time_s = np.arange(0, 25, 0.05)
    _, expected = signal.impulse(([BALLOON_ZERO], BALLOON_POLES, 1), T=time_s)
    assert balloon(time_s) == pytest.approx(expected / expected.max(), abs=1e-6)


def test_one_sine_in_the_band_needs_one_coefficient():
    course = np.sqrt(2) * np.sin(2 * np.pi * 0.05 * 2.0 * np.arange(200))[:, None]
    magnitudes = np.sort(np.abs(sine_coefficients(course, 2.0)), axis=0)
    assert magnitudes[-2:, 0] == pytest.approx([0, np.linalg.norm(course)], abs=1e-9)


def test_resampling_keeps_a_slow_wave():
    def wave(tr_s, n_volumes):
        return np.cos(2 * np.pi * 0.03 * tr_s * np.arange(n_volumes))

    resampled = resample_courses(wave(0.8, 500), 0.8, 2.0)
    assert resampled[3:-3] == pytest.approx(wave(2.0, len(resampled))[3:-3], abs=0.01)


@pytest.mark.parametrize("tr_s", [0.7, 2.0, 3.0])
def test_event_evidence_is_a_z_score_for_gaussian_courses_at_any_tr(tr_s):
    courses = Courses(np.random.default_rng(1), round(500 / tr_s), tr_s).slow(400)
    assert 0.8 < np.sqrt(np.mean(measure_events(courses, tr_s).z ** 2)) < 1.4


@pytest.mark.parametrize("tr_s", [0.7, 2.0, 3.0])
def test_events_are_timed_and_told_from_jolts(tr_s):
    n_volumes, onsets_s = round(400 / tr_s), np.array([42, 105, 190, 273, 336])
    jolts = np.zeros(n_volumes)
    jolts[np.rint(onsets_s / tr_s).astype(int)] = 1
    courses = np.column_stack([event_course(onsets_s, n_volumes, tr_s), jolts])
    courses = standardise(courses + np.random.default_rng(0).normal(0, 0.05, courses.shape))
    events, sudden = measure_events(courses, tr_s), abruptness(courses, tr_s)
    assert events.z[0] > 6
    assert sudden[0] < 0 < sudden[1]
    train = brief_events(courses[:, 0], tr_s, drift_basis(n_volumes, tr_s, 128))
    assert train.onsets_s == pytest.approx(onsets_s, abs=tr_s + 1) and set(train.counts) == {1}


def test_motion_correlation_ignores_chance_likeness_of_slow_courses():
    rng = np.random.default_rng(0)
    motion = rng.normal(size=(200, 6)).cumsum(axis=0)
    courses = np.column_stack([motion[:, 2] - motion[:, 4], rng.normal(size=200).cumsum()])
    assert motion_correlation(standardise(courses), motion) == pytest.approx([1, 0], abs=0.05)


@pytest.mark.parametrize("n_extra", [0, 3])
def test_asymmetry_matches_mirrored_pairs_on_a_lopsided_grid(n_extra):
    z = np.random.default_rng(0).normal(size=(9 + n_extra, 6, 5))  # slice 4 is the midline
    expected = abs(sum((z[4 - step] - z[4 + step]).sum() for step in range(1, 5))) * 8 / 1000
    grid = Grid(z.shape, from_matvec(2.0 * np.eye(3), [-8, -5, -4]))
    anatomy = MaskGeometry.of(np.ones(z.shape, bool), grid)
    assert activation_asymmetry(z.ravel(), anatomy) == pytest.approx(expected)


@pytest.mark.parametrize("voxel_mm", [2.5, 4])
def test_map_features_do_not_depend_on_the_grid(voxel_mm):
    grid = template_grid(voxel_mm)
    anatomy = MaskGeometry.of(template_mask(grid), grid)

    def blob(centre_mm, sigma_mm=6):
        squares = ((anatomy.coordinates_mm - centre_mm) ** 2).sum(axis=1)
        return 20 * np.exp(-squares / (2 * sigma_mm**2))

    one = spatial_features(blob([40, -20, 40]) + 0.3 * blob([0, 20, 20], 2), anatomy)
    assert (one["side"], one["n_clusters"], one["peak_x_mm"]) == ("right", 1, 40)
    assert min(one["laterality"], one["focality"]) > 0.99
    pair = spatial_features(blob([40, -20, 40]) + blob([-40, -20, 40]), anatomy)
    assert (pair["side"], pair["n_clusters"]) == ("bilateral", 2)
    assert [pair["laterality"], pair["focality"], pair["rival"]] == pytest.approx(
        [0, 0.5, 1], abs=0.01
    )
    assert spatial_features(blob([0, -20, 40]), anatomy)["side"] == "midline"
