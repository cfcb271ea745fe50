import numpy as np
import pytest
from scipy import stats

from neurofoci.errors import InputError
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.decomposition.ica import ConvergenceError, fit_ica
from neurofoci.focus.features import FEATURES, measure
from neurofoci.focus.maps import regress, z_maps
from neurofoci.focus.preparation import high_passed, load_run, prepare
from neurofoci.focus.selection.denoising import remove_artefacts
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.imaging.nifti import write_frames
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.simulate.spikes import plant_spikes


def prepared(run, n_jobs=1):
    return prepare(run.series.copy(), run.mask, run.grid, run.tr_s, n_jobs=n_jobs)


def test_ica_unmixes_sparse_sources_and_finds_their_number():
    rng = np.random.default_rng(0)
    mixing, maps = rng.normal(size=(100, 12)), rng.laplace(size=(12, 5000))
    fit = fit_ica((mixing @ maps + rng.normal(size=(100, 5000))).astype(np.float32))
    assert fit.mixing.shape == mixing.shape
    assert np.abs(np.corrcoef(mixing.T, fit.mixing.T)[:12, 12:]).max(axis=1).min() > 0.98


def test_a_fit_that_cannot_converge_is_retried_and_then_refused():
    noise = np.random.default_rng(0).normal(size=(100, 3000)).astype(np.float32)
    with pytest.raises(ConvergenceError, match=r"did not converge.*seeds \[4, 5, 6\]"):
        fit_ica(noise, 60, seed=4, max_iterations=3)
    assert fit_ica(noise, 60, seed=4).seeds == [4]


def test_threads_change_nothing_and_seeds_little(left_focus):
    zone, found = left_focus.truth.onset_zone[left_focus.mask], []
    for n_jobs, seed in [(1, 0), (4, 0), (1, 9)]:
        run = prepared(left_focus, n_jobs)
        maps = z_maps(run, decompose(run, seed=seed)[0], n_jobs).maps
        found.append(maps[maps[:, zone].mean(axis=1).argmax()])
    assert np.array_equal(found[0], found[1])
    assert np.corrcoef(found[0], found[2])[0, 1] > 0.95


def test_negated_and_rescaled_courses_give_the_same_components(left_focus):
    run = prepared(left_focus)
    mixing = decompose(run, 15)[0]
    first, second = z_maps(run, mixing), z_maps(run, mixing * np.resize([-3, 1, 0.1], 15))
    np.testing.assert_allclose(first.maps, second.maps, atol=1e-2)
    np.testing.assert_allclose(first.mixing, second.mixing, atol=1e-9)


def test_t_values_are_those_of_a_regression():
    rng = np.random.default_rng(0)
    course, voxel = stats.zscore(rng.normal(size=(2, 80)), axis=1)
    fit = stats.linregress(course, voxel)
    _, t = regress(voxel[:, None].astype(np.float32), course[:, None])
    assert t.item() == pytest.approx(fit.slope / fit.stderr, rel=0.01)


@pytest.fixture(scope="module")
def noise():
    grid = template_grid(5)
    mask = template_mask(grid)
    return 1000 + 10 * np.random.default_rng(0).normal(size=(mask.sum(), 200)), mask, grid


def test_z_maps_of_unrelated_courses_are_standard_normal_despite_autocorrelation(noise):
    series, mask, grid = noise
    slow = np.ascontiguousarray((series + np.roll(series, 1, axis=1)).T, np.float32)
    courses = np.random.default_rng(1).normal(size=(200, 4)).cumsum(axis=0)
    maps = z_maps(prepare(slow, mask, grid, 2.0), courses).maps
    assert maps.std(axis=1) == pytest.approx(1, abs=0.05)


def test_the_local_search_finds_a_focus_below_the_principal_components(noise):
    series, mask, grid = noise
    zone = np.linalg.norm(grid.coordinates_mm(mask) - [45, -10, 20], axis=1) < 8
    times_s = np.array([50, 130, 210, 333])
    hybrid = plant_spikes(series, zone, times_s, 2.0, amplitude_percent=1.5)
    run = prepare(np.ascontiguousarray(hybrid.T), mask, grid, 2.0)
    truth = high_passed(event_course(times_s, 200, 2.0), 2.0)

    def recovery(order):
        return np.abs(truth @ z_maps(run, decompose(run, order)[0]).mixing).max() / 200

    assert recovery(order=10) < 0.4
    assert recovery(order=None) > 0.6


def test_denoising_removes_the_artefact_and_keeps_what_it_shares_with_signal():
    rng = np.random.default_rng(0)
    signal = high_passed(rng.normal(size=150), 2.0)
    artefact = high_passed(signal + rng.normal(size=150), 2.0)
    clean = 100 + np.linspace(0, 3, 150)[:, None] + np.outer(signal, [1, 0, 2])
    series = (clean + np.outer(artefact, [0, 5, 1])).astype(np.float32)
    mixing = np.column_stack([signal, artefact])
    remove_artefacts(series, mixing, np.array([False, True]), 2.0, np.zeros(150, bool))
    np.testing.assert_allclose(series, clean, atol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("n_volumes", "tr_s", "rank"),
    [(10, 2.0, 10), (25, 0.2, 25), (30, 12.0, 30), (80, 2.0, 1), (80, 2.0, 4)],
)
def test_short_fast_slow_and_noise_free_runs_give_finite_features(n_volumes, tr_s, rank):
    rng, grid = np.random.default_rng(0), template_grid(12)
    mask = template_mask(grid)
    series = 100 + rng.normal(size=(n_volumes, rank)) @ rng.laplace(size=(rank, mask.sum()))
    run = prepare(series.astype(np.float32), mask, grid, tr_s)
    components = z_maps(run, decompose(run)[0])
    table = measure(run, components, rng.normal(size=(n_volumes, 6)))
    assert np.isfinite(components.maps).all()
    unmeasured = {name for name in FEATURES if not np.isfinite(table[name]).all()}
    if tr_s > 4:  # no model was trained on such a TR
        assert {"spike_odds", "noise_rhythm"} <= unmeasured
        assert table[list(unmeasured)].isna().all(axis=None)
    else:
        assert not unmeasured


def test_a_run_past_the_length_limit_is_refused(tmp_path):
    grid = template_grid(60)
    write_frames(tmp_path / "long.nii", [np.ones(grid.shape)] * 5001, grid, 5001)
    with pytest.raises(InputError, match=r"long\.nii: its 5,001 volumes"):
        load_run(tmp_path / "long.nii", 1.0)
