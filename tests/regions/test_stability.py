import numpy as np
import pytest
from scipy import ndimage

from benchmarks.regions.reference import literal_loop, residualised
from neurofoci.cohort.matrix import Matrix
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.selection import resampling as stability
from neurofoci.regions.selection.resampling import ResamplingPlan


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    labels = np.arange(81) < 37
    data = ndimage.gaussian_filter1d(rng.normal(size=(81, 5000)), 1.5)
    data[:, :150] += np.outer(labels, np.linspace(-0.8, 0.8, 150))
    return (500 + data).astype(np.float32), Design.of(labels)


@pytest.mark.parametrize("resampling", ["halves", "bootstrap"])
@pytest.mark.parametrize("threshold", [0.1, 0.45])
def test_selection_equals_the_literal_loop(cohort, resampling, threshold):
    data, design = cohort
    counts = ResamplingPlan(resampling).counts(design)
    expected = literal_loop(data.astype(float), design.labels, counts, threshold)
    found, _ = stability.stability_maps(Matrix(data), design.response(), counts, threshold)
    assert 0 < expected.mean() < 1
    assert np.abs(found - expected).max() < 0.011  # one resample, at a tie within rounding
    assert np.mean(np.abs(found - expected) > 1e-6) < 0.002


def test_the_screen_only_drops_hopeless_voxels(cohort):
    data, design = cohort
    counts = ResamplingPlan().counts(design)
    expected = literal_loop(data.astype(float), design.labels, counts, 0.45)
    found = stability.selection_probabilities(Matrix(data), design.response(), counts, 0.45)
    assert found[expected > 0.1] == pytest.approx(expected[expected > 0.1])
    assert np.abs(found - expected).max() <= 0.1


def test_importance_is_the_mean_probability_over_lambda(cohort):
    data, design = cohort[0][:, :200].astype(float), cohort[1]
    counts = ResamplingPlan(n_resamples=20).counts(design)
    grid = np.linspace(0.002, 0.998, 250)
    curves = np.array([literal_loop(data, design.labels, counts, value) for value in grid])
    _, importance = stability.stability_maps(Matrix(data), design.response(), counts, 0.3)
    assert importance == pytest.approx(curves[curves.any(axis=1)].mean(axis=0), abs=0.01)


def test_the_screened_null_maximum_equals_that_of_all_voxels(cohort):
    data, design = cohort
    plan, maxima = ResamplingPlan(n_resamples=20), []
    for number in range(199):
        rng = Stream.NULL_MAPS.generator(0, number)
        permuted = design.permuted(rng)
        sizes = stability.Resampled(permuted.response(), plan.counts(permuted, rng))(data.T)
        maxima.append(np.quantile(sizes, 0.25, axis=0, method="higher").max())
    found = stability.calibrate_threshold(Matrix(data), design, 0.05, plan)
    assert found == pytest.approx(sorted(maxima)[-10], rel=1e-4)


def test_half_the_complementary_halves_keep_what_the_whole_sample_keeps(cohort):
    data, design = cohort
    whole = np.abs(stability.partial_correlations(Matrix(data), design)) > 0.3
    halves = (
        literal_loop(data.astype(float), design.labels, ResamplingPlan().counts(design), 0.3) >= 0.5
    )
    assert (whole & halves).sum() / (whole | halves).sum() > 0.9


def test_resamples_keep_both_groups_and_halves_are_complementary(cohort):
    labels, halves = cohort[1].labels, ResamplingPlan().counts(cohort[1])
    assert (halves[:50] + halves[50:] == 1).all()
    assert set(halves @ labels) == {18, 19} and set(halves @ ~labels) == {22}
    assert set(ResamplingPlan("bootstrap").counts(cohort[1]) @ labels) == {37}


def test_a_null_mask_is_rarely_filled_though_the_groups_differ_in_age():
    filled = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        labels = np.arange(40) < 20
        design = Design.of(labels, age := rng.normal(6 * labels, 7))
        data = rng.normal(size=(40, 300)) + np.outer(age, rng.normal(0, 0.2, 300))
        matrix, plan = residualised(data, design), ResamplingPlan(n_resamples=20, seed=seed)
        threshold = stability.calibrate_threshold(matrix, design, 0.05, plan)
        found, _ = stability.stability_maps(
            matrix, design.response(), plan.counts(design), threshold
        )
        filled += found.max() >= stability.PI
    assert filled <= 3  # more has a chance of 2% at a rate of 5%
