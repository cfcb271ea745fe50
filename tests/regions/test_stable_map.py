"""The stable mask: its error rate on real and Gaussian noise, its power, and its shortcuts."""

import numpy as np
import pytest
from nilearn.mass_univariate._utils import calculate_tfce
from scipy import ndimage

from benchmarks.common import planted
from benchmarks.common.peer_maps import tfce
from benchmarks.regions.error_rates import NULLS, null_cohort
from benchmarks.regions.reference import prepare, prepare_simulated
from neurofoci.regions import stable_map as module
from neurofoci.regions.design import Design
from neurofoci.regions.matrix import Matrix, unit_rows
from neurofoci.regions.scale_search import Scale, Setting
from neurofoci.regions.searches import Search, draw_halves
from neurofoci.regions.stable_map import stable_map
from neurofoci.simulate.cohort import Region, simulate_cohort


@pytest.mark.parametrize(
    ("noise", "name"),
    [("Gaussian", list(NULLS)[2]), *(("real", name) for name in list(NULLS)[2::2])],
)
def test_null_cohorts_give_uniform_p_values(request, monkeypatch, noise, name):
    """Without equalising, over half of the cohorts with unequal spread have p ≤ 0.05."""
    monkeypatch.setattr(module, "N_NULL_MAPS", 99)
    data_dir = request.getfixturevalue("real_data") if noise == "real" else None
    cohorts = (null_cohort(NULLS[name], seed, data_dir, step=4) for seed in range(80))
    p = np.array([stable_map(Matrix(x), d, space, 0.05).p.min() for x, d, space in cohorts])
    assert np.sum(p <= 0.05) <= 8  # 10%; more has a chance of 2% at a rate of 5%
    assert 0.1 < np.mean(p <= 0.25) < 0.35


def test_it_finds_far_more_of_a_planted_loss_than_one_smoothing_would(real_data):
    found = []
    for seed in range(4):
        maps, labels, truth = planted.cohort_with_loss(planted.read_ixi(real_data), "wide", seed)
        data, space = prepare(maps.images, maps.grid)
        design = Design.of(labels, maps.covariates)
        ours = stable_map(Matrix(data), design, space, 0.05).selection >= 0.75
        papers = module.paper_map(Matrix(data), design, space, 0.05).selection >= 0.75
        found.append([mask[truth[space.mask]].mean() for mask in (ours, papers)])
    assert np.mean(found, axis=0)[0] > max(0.2, 4 * np.mean(found, axis=0)[1])


@pytest.mark.parametrize(
    "region", [Region("small", (-30, -20, 50), 10), Region("side", (-90, 0, 10), 85)]
)
def test_a_strong_loss_does_not_spread_to_healthy_tissue(region):
    cohort = simulate_cohort({"AD": 40, "CN": 40}, regions=[region], deficit=0.5, n_sites=1)
    data, space, design = prepare_simulated(cohort)
    result = stable_map(Matrix(data), design, space, 0.05)
    stable, distance = (
        result.selection >= 0.75,
        planted.distance_mm(cohort.truth, cohort.grid)[space.mask],
    )
    assert stable[distance == 0].mean() > 0.95 and distance[stable].max() <= 12
    assert (result.evidence[stable] < 0).all() and np.array_equal(stable, result.p <= 0.05)


def test_the_screened_null_maxima_equal_those_of_every_half_sample_of_every_place():
    rng = np.random.default_rng(0)
    values = ndimage.gaussian_filter1d(rng.normal(size=(900, 40)), 2, axis=0)
    values, responses = (
        unit_rows(x.astype(np.float32)) for x in (values, rng.normal(size=(60, 40)))
    )
    halves = draw_halves(Design.of(np.arange(40) < 20), 0)
    search = Search(responses, np.ones(60, np.float32), halves, np.zeros(60, np.float32))
    for block in np.split(values, 9):
        search.see(block, np.abs(block @ responses.T))
    expected = []
    for y in responses:
        r = values @ y
        slopes = r[:, None] + 2 * ((values - np.outer(r, y)) * y) @ np.hstack(
            [halves > 0, halves < 0]
        )
        expected.append(
            np.quantile(slopes * np.sign(r)[:, None], 0.25, axis=1, method="higher").max()
        )
    upper = np.argsort(expected)[31:]
    assert search.largest[upper] == pytest.approx(np.array(expected)[upper], rel=1e-4)


def test_cells_smooth_as_scipy_does_and_their_weights_return_to_the_voxels():
    data, space, _ = prepare_simulated(simulate_cohort({"AD": 3, "CN": 3}))
    cells = space.cells(8)
    smoothed = cells.smoothed(cells.sums(Matrix(data)), 20)
    volume = np.zeros(space.mask.shape)
    volume[space.mask] = data[0]
    blurred, weights = (
        ndimage.gaussian_filter(x * 1.0, 20 / 2.355 / 4) for x in (volume, space.mask)
    )
    expected = blurred[space.mask] / weights[space.mask]
    assert np.abs(cells.interpolation() @ smoothed[:, 0] - expected).mean() < 0.012
    own = np.random.default_rng(0).normal(size=len(smoothed)).astype(np.float32)
    assert data @ cells.voxel_weights(own, 20) == pytest.approx(own @ smoothed, rel=1e-3)


def test_the_benchmarks_tfce_follows_its_definition_and_nilearns():
    block = np.zeros((9, 9, 9))
    block[2:6, 2:6, 2:6] = 3  # the integral of √64 h² from 0 to 3 is 72
    assert tfce(block, 0.001).max() == pytest.approx(72, rel=0.002)
    t = np.abs(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(20, 20, 20)), 1.5))
    t *= 5 / t.max()
    theirs = calculate_tfce(t[..., None], ndimage.generate_binary_structure(3, 1))[..., 0]
    assert np.corrcoef(tfce(t).ravel(), theirs.ravel())[0, 1] > 0.99


def test_the_corrected_statistic_is_a_partial_correlation_given_the_patterns():
    data, _, design = prepare_simulated(simulate_cohort({"AD": 25, "CN": 25}, voxel_mm=8))
    residuals = design.fit.removed_from(Matrix(data))
    scale = Scale(residuals, setting := Setting(residuals, design, 19, 0), 4)
    scale.search(1)
    terms = np.column_stack([np.ones(50), design.covariates, setting.patterns])
    x, y = (v - terms @ np.linalg.lstsq(terms, 1.0 * v)[0] for v in (data[:, :200], design.labels))
    expected = [np.corrcoef(column, y)[0, 1] * (50 - terms.shape[1]) ** 0.5 for column in x.T]
    assert scale.statistics[1, :200] == pytest.approx(expected, abs=1e-3)
