"""From images to the matrix: the mask, coverage, scaling and quality control."""

from functools import partial

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import stats

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Grid, Volume
from neurofoci.kinds import kind_named
from neurofoci.regions.cohort import assemble_cohort
from neurofoci.regions.images import Image, check_resampling
from neurofoci.simulate.cohort import Region, simulate_cohort


@pytest.fixture(scope="module")
def simulated():
    return simulate_cohort({"AD": 12, "CN": 12}, voxel_mm=6, deficit=0)


@pytest.fixture
def images(simulated):
    return np.array(list(simulated.images()))


@pytest.fixture(scope="module")
def ixi(real_data):
    """Every third ordinary map, then the three whose warp failed."""
    paths = sorted(real_data.glob("ixi-gm/sub-*/anat/*.nii.gz"))[::3]
    paths += sorted(real_data.glob("ixi-gm-misregistered/sub-*/anat/*.nii.gz"))
    return [Image.read(path) for path in paths]


def assemble(images, grid, modality="GM", **options):
    loaders = [partial(Image.of, Volume(image, grid)) for image in images]
    return assemble_cohort(loaders, grid, kind_named(modality), 4.0, **options)


def matrix(cohort):
    return np.array(list(map(cohort.prepared, cohort.kept)))


@pytest.mark.parametrize("modality", ["GM", "pet"])
def test_nan_outside_the_brain_equals_zero(simulated, images, modality):
    with_nan = np.where(simulated.brain, images, np.nan)
    plain, odd = (matrix(assemble(x, simulated.grid, modality)) for x in (images, with_nan))
    assert np.array_equal(plain, odd)


def test_constant_voxels_are_left_out_and_counted(simulated, images):
    fixed = np.zeros_like(simulated.brain)
    fixed[:, :, 12] = fixed[13, 16, 15:18] = True
    images[:, fixed], images[:, 13, 16, 15:18] = 0, 100
    cohort = assemble(images, simulated.grid, within=simulated.brain)
    assert not cohort.survey.mask[fixed].any() and not cohort.rejected
    assert cohort.survey.n_constant == (fixed & simulated.brain).sum()
    assert matrix(cohort).max() < 3


def test_identical_images_give_a_message(simulated, images):
    with pytest.raises(InputError, match="mask is empty"):
        assemble([images[0]] * 8, simulated.grid)


@pytest.mark.parametrize("modality", ["GM", "T1w"])
@pytest.mark.parametrize("filler", [0, np.nan])
@pytest.mark.parametrize("part", [np.s_[:, :, :6], np.s_[5:8, 12:15, 14:16], np.s_[7, ::3, ::3]])
def test_voxels_missing_in_one_group_leave_no_trace(simulated, images, modality, filler, part):
    cut = images.copy()
    cut[(slice(12), *part)] = filler
    cohort = assemble(cut, simulated.grid, modality)
    assert not cohort.survey.mask[part].any() and not cohort.rejected
    whole = assemble(images, simulated.grid, modality, within=cohort.survey.mask)
    kept = whole.survey.mask[cohort.survey.mask]
    ratios = matrix(cohort)[:, kept] / matrix(whole)
    assert np.ptp(ratios) < 0.03 and abs(ratios[:12].mean() - ratios[12:].mean()) < 0.004


def test_an_oblique_cut_in_real_maps_leaves_no_trace(ixi):
    grid, images = ixi[0].grid, np.array([image.data for image in ixi[:24]])
    _, y, z = np.indices(grid.shape)
    images[:10, cut := z + 0.4 * y < 32] = 0
    cohort = assemble(images, grid)
    assert not cohort.rejected and cohort.survey.n_missing > 5000
    assert cohort.survey.mask[cut].sum() == 0


def test_misregistered_maps_are_caught_and_no_others(ixi):
    cohort = assemble([image.data for image in ixi], ixi[0].grid)
    assert list(cohort.rejected) == [60, 61, 62]
    assert all(reason.startswith("misregistered") for reason in cohort.rejected.values())


def test_faulty_images_are_named_and_atrophy_is_kept(simulated, images):
    images[0] = np.roll(images[0], 3, axis=1)
    images[1] = 0
    images[2, :, :, :11] = 0
    images[3] *= 255
    images[4] *= 0.7
    images[4, :9, :16] *= 0.6
    cohort = assemble(images, simulated.grid)
    starts = {row: reason[:11] for row, reason in cohort.rejected.items()}
    assert starts == {0: "misregister", 1: "empty image", 2: "the image c", 3: "other units"}
    assert np.array_equal(matrix(cohort), matrix(assemble(images[4:], simulated.grid)))


def test_grey_matter_keeps_its_scale_and_pet_loses_its_dose(simulated, images):
    doses = np.linspace(0.6, 1.5, 24, dtype=np.float32)
    dosed, grid = images * doses[:, None, None, None], simulated.grid
    assert np.allclose(
        matrix(assemble(dosed, grid)), doses[:, None] * matrix(assemble(images, grid))
    )
    plain, scaled = (matrix(assemble(x, grid, "pet")) for x in (images, dosed * 1e4))
    assert np.allclose(plain, scaled, rtol=1e-3)


def test_a_wide_deficit_invents_no_rise_elsewhere():
    regions = [Region("posterior", (0, -55, 25), 45)]
    simulated = simulate_cohort(
        {"AD": 40, "CN": 40}, "pet", voxel_mm=6, regions=regions, deficit=0.4
    )
    cohort = assemble(list(simulated.images()), simulated.grid, "pet")
    data, healthy = matrix(cohort), ~simulated.truth[cohort.survey.mask]

    def mean_t(values):
        return stats.ttest_ind(values[:40, healthy], values[40:, healthy]).statistic.mean()

    assert mean_t(data / data.mean(axis=1, keepdims=True)) > 1.3
    assert abs(mean_t(data)) < 0.2


def test_a_reference_region_sets_the_scale(simulated, images):
    region = np.zeros_like(simulated.brain)
    region[8:18, 6:10, 4:8] = True
    cohort = assemble(images, simulated.grid, "pet", reference=region)
    means = images[:, region & cohort.survey.mask].mean(axis=1, keepdims=True)
    unscaled = assemble(images, simulated.grid, "GM")
    assert np.allclose(matrix(cohort), matrix(unscaled) / means, rtol=1e-4)


def test_a_cropped_grid_is_read_exactly(simulated, images):
    grid = simulated.grid
    cropped = Grid(images[0, 2:, 1:].shape, grid.affine @ from_matvec(np.eye(3), [2, 1, 0]))
    image = Image.of(Volume(images[0, 2:, 1:], cropped)).on(grid, zero_is_missing=False)
    assert np.array_equal(image.data[2:, 1:], images[0, 2:, 1:]) and not image.known[:2].any()


def test_interpolating_one_group_is_refused(simulated):
    grid, labels = simulated.grid, np.arange(24) < 10
    shifted = Grid(grid.shape, grid.affine @ from_matvec(np.eye(3), [0.5, 0, 0]))
    names = list(simulated.people["participant_id"])
    check_resampling(names, [shifted if row % 4 == 0 else grid for row in range(24)], labels)
    with pytest.raises(InputError, match=r"10 of 10 patients and 0 of 14 others.*sub-001"):
        check_resampling(names, [shifted if patient else grid for patient in labels], labels)
