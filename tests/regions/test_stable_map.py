"""The stable mask: its error rate on real and Gaussian noise, its power, and its shortcuts."""

import numpy as np
import pytest
from nilearn.mass_univariate._utils import calculate_tfce
from scipy import ndimage, stats

from benchmarks.common import planted
from benchmarks.common.peer_maps import tfce
from benchmarks.regions.error_rates import NULLS, null_cohort
from benchmarks.regions.reference import design_for, map_of, prepare, prepare_simulated
from neurofoci.cohort.cells import Cells
from neurofoci.cohort.matrix import Matrix
from neurofoci.imaging.grid import unmask
from neurofoci.regions.map_data import MapData
from neurofoci.regions.selection import searches
from neurofoci.regions.selection.half_samples import Effects
from neurofoci.regions.selection.resampling import ResamplingPlan
from neurofoci.regions.selection.stable_map import paper_map, run_searches
from neurofoci.simulate.cohort import Region, simulate_cohort


@pytest.mark.parametrize(
    ("noise", "name"),
    [("Gaussian", list(NULLS)[2]), *(("real", name) for name in list(NULLS)[2::2])],
)
def test_null_cohorts_give_uniform_p_values(request, monkeypatch, noise, name):
    """Without equalising, over half of the cohorts with unequal spread have p ≤ 0.05."""
    monkeypatch.setattr(searches, "N_NULL_MAPS", 99)
    data_dir = request.getfixturevalue("real_data") if noise == "real" else None
    cohorts = (null_cohort(NULLS[name], seed, data_dir, step=4) for seed in range(80))
    p = np.array([run_searches(MapData(Matrix(x), s), d, 0.05).least_p for x, d, s in cohorts])
    assert np.sum(p <= 0.05) <= 8  # 10%; more has a chance of 2% at a rate of 5%
    assert 0.1 < np.mean(p <= 0.25) < 0.35


def test_it_finds_far_more_of_a_planted_loss_than_one_smoothing_would(real_data):
    found = []
    for seed in range(4):
        maps, labels, truth = planted.cohort_with_loss(planted.read_ixi(real_data), "wide", seed)
        data, space = prepare(maps.images, maps.grid)
        design = design_for(labels, maps.people)
        ours = map_of(data, design, space).stable
        papers = paper_map(MapData(Matrix(data), space), design, 0.05).stable
        found.append([mask[truth[space.mask]].mean() for mask in (ours, papers)])
    ours, papers = np.mean(found, axis=0)
    assert ours > max(0.4, 4 * papers)


@pytest.mark.parametrize(
    ("region", "voxel_mm"),
    [
        (Region("small", (-30, -20, 50), 10), 4),
        (Region("side", (-90, 0, 10), 85), 4),
        (Region("medial", (-14, -56, 40), 12), 3),
    ],
)
def test_a_strong_loss_stays_where_it_is(region, voxel_mm):
    cohort = simulate_cohort({"AD": 40, "CN": 40}, voxel_mm=voxel_mm, regions=[region], deficit=0.5)
    data, space, design = prepare_simulated(cohort)
    result = map_of(data, design, space)
    distance = planted.distance_mm(cohort.truth, cohort.grid)[space.mask]
    assert result.stable[distance == 0].mean() > 0.9 and (distance[result.stable] > 8).mean() < 0.05
    assert space.grid.coordinates_mm(space.mask)[result.stable, 0].max() <= 0
    assert (result.evidence[result.stable] < 0).all()
    assert np.array_equal(result.stable, result.p <= 0.05)
    assert result.core[distance == 0].mean() > 0.8 and distance[result.core].max() <= voxel_mm * 1.5
    assert not (result.core & ~result.stable).any()


@pytest.fixture(scope="module")
def small():
    return prepare_simulated(simulate_cohort({"AD": 25, "CN": 25}, voxel_mm=8))


def test_clusters_are_scipys_on_each_side(small):
    cells = Cells.by_side(small[1], np.ones(3, int))
    chosen = np.flatnonzero(np.random.default_rng(0).random(len(cells)) < 0.3)
    numbers = searches.cluster_numbers(cells, chosen, np.zeros(len(chosen), int))
    volume = unmask(np.isin(np.arange(len(cells)), chosen), small[1].mask)
    expected = []
    for side in (-1, 0, 1):
        labels, _ = ndimage.label(volume & (small[1].grid.sides == side)[:, None, None])
        expected += np.bincount(labels.ravel())[1:].tolist()
    assert sorted(np.bincount(numbers)) == sorted(expected)


def test_a_permutation_gets_the_statistic_that_real_labels_would(small):
    data, space, design = small
    view, responses = MapData(Matrix(data), space).fine, searches.draw_responses(design, 0.05, 0)

    def run(rows):
        peaks = searches.peak_search(view, design, rows, 1)
        return [peaks, *searches.cluster_searches(view, design, rows, 1)]

    for search, as_real in zip(run(responses[:9]), run(responses[7:9]), strict=True):
        assert search.null_maxima[6] == pytest.approx(np.abs(as_real.strengths).max(), rel=1e-3)


def test_each_half_sample_is_a_regression_on_its_own_people(small):
    data, space, design = small
    tested = run_searches(MapData(Matrix(data), space, may_smooth=False), design, 0.05)
    search, halves = tested.searches[2], ResamplingPlan().counts(design)
    effects = Effects(search, design, 1)
    terms = np.column_stack([np.ones(50), design.covariates, search.patterns])
    x, y = (v - terms @ np.linalg.lstsq(terms, 1.0 * v)[0] for v in (data[:, 40], design.labels))
    whole = stats.linregress(y, x)
    error = whole.stderr * (48 / (49 - np.linalg.matrix_rank(terms))) ** 0.5
    expected = [stats.linregress(y[half > 0], x[half > 0]).slope / error for half in halves]
    assert effects.t[40] == pytest.approx(whole.slope / error, abs=1e-3)
    assert effects.in_halves(np.array([40]), halves, 1)[0] == pytest.approx(expected, abs=1e-3)


def test_cells_smooth_each_side_as_scipy_does_and_their_weights_return_to_the_voxels():
    data, space, _ = prepare_simulated(simulate_cohort({"AD": 3, "CN": 3}))
    cells = Cells.by_side(space, space.steps(8))
    smoothed = cells.smoothed(cells.sums(Matrix(data)), 20)
    left = space.mask & (space.grid.sides <= 0)[:, None, None]
    volume = unmask(data[0], space.mask) * left
    blurred, weights = (ndimage.gaussian_filter(x * 1.0, 20 / 2.355 / 4) for x in (volume, left))
    found = cells.on_voxels(smoothed[:, 0])
    assert np.abs(unmask(found, space.mask) - blurred / (weights + 1e-9))[left].mean() < 0.012
    some = np.arange(0, space.n_voxels, 7)
    assert cells.interpolation(some) @ smoothed[:, 0] == pytest.approx(found[some], abs=1e-5)
    weights = np.random.default_rng(0).normal(size=len(smoothed)).astype(np.float32)
    assert data @ cells.voxel_weights(weights, 20) == pytest.approx(weights @ smoothed, rel=1e-3)


def test_the_benchmarks_tfce_follows_its_definition_and_nilearns():
    block = np.zeros((9, 9, 9))
    block[2:6, 2:6, 2:6] = 3  # the integral of √64 h² from 0 to 3 is 72
    assert tfce(block, 0.001).max() == pytest.approx(72, rel=0.002)
    t = np.abs(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(20, 20, 20)), 1.5))
    t *= 5 / t.max()
    theirs = calculate_tfce(t[..., None], ndimage.generate_binary_structure(3, 1))[..., 0]
    assert np.corrcoef(tfce(t).ravel(), theirs.ravel())[0, 1] > 0.99
