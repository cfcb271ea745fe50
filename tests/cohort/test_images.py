"""From images to the matrix: the mask, coverage, scaling and quality control."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import stats

from benchmarks.common import planted
from benchmarks.regions import reference
from neurofoci.cohort.building import MatrixOptions
from neurofoci.cohort.images.reading import Image, ImageFile, Voxels
from neurofoci.cohort.images.scaling import ScalingRequest
from neurofoci.cohort.outcome import TwoGroups
from neurofoci.cohort.safeguards import check_resampling
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Grid, Volume, unmask
from neurofoci.imaging.nifti import as_source, to_image
from neurofoci.kinds import kind_named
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
    return [ImageFile(path).read() for path in paths]


class Built:
    """What becomes of some images: their `rows`, in `mask`."""

    def __init__(self, images, grid, modality="GM", within=None, region=None, fwhm_mm=None):
        within, region = (
            None if mask is None else as_source(to_image(mask, grid), "mask")
            for mask in (within, region)
        )
        options = MatrixOptions(
            kind_named(modality), ScalingRequest("auto", region), fwhm_mm, within
        )
        self.rows, cohort = reference.build(images, grid, options)
        self.part, self.excluded = cohort.parts[0], cohort.sample.excluded
        self.mask = self.part.space.mask
        self.volumes = np.moveaxis(unmask(self.rows.T, self.mask), -1, 0)


@pytest.mark.parametrize("modality", ["GM", "pet"])
def test_nan_outside_the_brain_equals_zero(simulated, images, modality):
    with_nan = np.where(simulated.brain, images, np.nan)
    plain, odd = (Built(x, simulated.grid, modality).rows for x in (images, with_nan))
    assert np.array_equal(plain, odd)


def test_constant_voxels_are_left_out_and_counted(simulated, images):
    fixed = np.zeros_like(simulated.brain)
    fixed[:, :, 12] = fixed[13, 16, 15:18] = True
    images[:, fixed], images[:, 13, 16, 15:18] = 0, 100
    built = Built(images, simulated.grid, within=simulated.brain)
    assert not built.mask[fixed].any() and not built.excluded
    assert built.part.n_constant == (fixed & simulated.brain).sum()
    assert built.rows.max() < 3


def test_identical_images_give_a_message(simulated, images):
    with pytest.raises(InputError, match="mask is empty"):
        Built([images[0]] * 8, simulated.grid)


@pytest.mark.parametrize(("modality", "filler"), [("GM", np.nan), ("T1w", np.nan), ("T1w", 0)])
@pytest.mark.parametrize("part", [np.s_[:, :, :6], np.s_[5:8, 12:15, 14:16], np.s_[7, ::3, ::3]])
def test_voxels_missing_in_one_group_leave_no_trace(simulated, images, modality, filler, part):
    cut = images.copy()
    cut[(slice(12), *part)] = filler
    built = Built(cut, simulated.grid, modality)
    assert not built.mask[part].any() and not built.excluded
    whole = Built(images, simulated.grid, modality, within=built.mask)
    ratios = built.volumes[:, whole.mask] / whole.rows
    assert np.ptp(ratios) < 0.03 and abs(ratios[:12].mean() - ratios[12:].mean()) < 0.004
    assert all(
        gap.is_left_out and set(gap.people) <= set(map(str, range(12))) for gap in built.part.gaps
    )


def test_where_few_people_lack_voxels_the_others_still_count(simulated, images):
    hole = (
        np.linalg.norm(np.moveaxis(np.indices(simulated.grid.shape), 0, -1) - [9, 15, 9], axis=-1)
        < 2
    )
    cut = images.copy()
    cut[:2, hole] = np.nan
    built, whole = Built(cut, simulated.grid, fwhm_mm=0), Built(images, simulated.grid, fwhm_mm=0)
    hole &= built.mask
    assert hole.sum() > 20 and np.array_equal(built.volumes[2:, hole], whole.volumes[2:, hole])
    assert built.volumes[0, hole] == pytest.approx(images[2:, hole].mean(axis=0), rel=0.01)
    assert "left hippocampus" in [gap.region for gap in built.part.gaps]
    assert all(gap.people == ["0", "1"] and not gap.is_left_out for gap in built.part.gaps)


@pytest.mark.parametrize("slope", [0, 0.4])
def test_the_edge_of_a_field_of_view_in_real_maps_leaves_no_trace(ixi, slope):
    grid, images = ixi[0].grid, np.array([image.data for image in ixi[:24]])
    _, y, z = np.indices(grid.shape)
    images[:10, cut := z + slope * y < 18 + 35 * slope] = 0
    built = Built(images, grid)
    assert not built.excluded and built.part.n_missing > 5000
    assert built.mask[cut].sum() == 0 and "cerebellar cortex" in built.part.gaps[0].region


def test_real_strokes_and_a_missing_hemisphere_are_data(real_data):
    maps = planted.read_ixi(real_data).take(np.arange(60))
    lesions = planted.read_lesions(real_data, number=120)
    largest = lesions[np.argsort(-lesions.sum(axis=(1, 2, 3)))[:30]]
    images = maps.images.copy()
    images[:30] *= largest < 0.5
    images[30, maps.grid.sides < 0] = 0
    built = Built(images, maps.grid, fwhm_mm=0)
    assert not built.excluded and not built.part.gaps
    assert np.array_equal(built.rows, images[:, built.mask])


def test_misregistered_maps_are_caught_and_no_others(ixi):
    built = Built([image.data for image in ixi], ixi[0].grid)
    assert list(built.excluded) == ["60", "61", "62"] and not built.part.n_missing
    assert all(reason.startswith("misregistered") for reason in built.excluded.values())


def test_faulty_images_are_named_and_atrophy_is_kept(simulated, images):
    images[0] = np.roll(images[0], 3, axis=1)
    images[1] = 0
    images[2, :, :, :11] = 0
    images[3] *= 255
    images[4] *= 0.7
    images[4, :9, :16] *= 0.6
    built = Built(images, simulated.grid)
    starts = [reason[:11] for reason in built.excluded.values()]
    assert starts == ["misregister", "empty image", "the image c", "other units"]
    assert np.array_equal(built.rows, Built(images[4:], simulated.grid).rows)


def test_a_faulty_image_beyond_those_that_gave_the_mask_loses_only_its_row():
    simulated = simulate_cohort({"CN": 70}, voxel_mm=8, deficit=0)
    images = np.array(list(simulated.images()))
    row = np.random.default_rng(0).permutation(70)[60]
    whole = Built(images, simulated.grid)
    images[row] = 0
    assert np.array_equal(Built(images, simulated.grid).rows, np.delete(whole.rows, row, axis=0))


def test_grey_matter_keeps_its_scale_and_pet_loses_its_dose(simulated, images):
    doses = np.linspace(0.6, 1.5, 24, dtype=np.float32)
    dosed, grid = images * doses[:, None, None, None], simulated.grid
    assert np.allclose(Built(dosed, grid).rows, doses[:, None] * Built(images, grid).rows)
    plain, scaled = (Built(x, grid, "pet").rows for x in (images, dosed * 1e4))
    assert np.allclose(plain, scaled, rtol=1e-3)


def test_a_wide_deficit_invents_no_rise_elsewhere():
    regions = [Region("posterior", (0, -55, 25), 45)]
    simulated = simulate_cohort(
        {"AD": 40, "CN": 40}, "pet", voxel_mm=6, regions=regions, deficit=0.4
    )
    built = Built(list(simulated.images()), simulated.grid, "pet")
    data, healthy = built.rows, ~simulated.truth[built.mask]

    def mean_t(values):
        return stats.ttest_ind(values[:40, healthy], values[40:, healthy]).statistic.mean()

    assert mean_t(data / data.mean(axis=1, keepdims=True)) > 1.3
    assert abs(mean_t(data)) < 0.2


def test_a_reference_region_sets_the_scale_even_outside_the_analysis_mask(simulated, images):
    region, front = np.zeros((2, *simulated.grid.shape), bool)
    region[8:18, 6:10, 4:8] = front[:, 20:] = True
    built = Built(images, simulated.grid, "pet", within=front, region=region)
    means = images[:, region & built.part.standard.preparation.brain].mean(axis=1, keepdims=True)
    assert np.allclose(
        built.rows, Built(images, simulated.grid, within=front).rows / means, rtol=1e-4
    )


def test_a_cropped_grid_is_read_exactly(simulated, images):
    grid = simulated.grid
    cropped = Grid(images[0, 2:, 1:].shape, grid.affine @ from_matvec(np.eye(3), [2, 1, 0]))
    image = Image.of(Volume(images[0, 2:, 1:], cropped)).on(grid, zero_is_missing=False)
    assert np.array_equal(image.data[2:, 1:], images[0, 2:, 1:]) and image.unknown[:2].all()


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
@pytest.mark.parametrize("flipped", [(), (0,), (1, 2)])
def test_voxels_are_taken_alike_from_any_order_in_memory(order, flipped):
    rng = np.random.default_rng(0)
    data, mask = rng.random((4, 5, 6)), rng.random((4, 5, 6)) < 0.5
    stored = np.flip(data, flipped).transpose(order).copy()
    view = np.flip(stored.transpose(np.argsort(order)), flipped)
    assert np.array_equal(Voxels(np.flatnonzero(mask), mask.shape).of(view), data[mask])


def test_interpolating_one_group_is_refused(simulated):
    grid, groups = simulated.grid, TwoGroups(np.arange(24) < 10)
    shifted = Grid(grid.shape, grid.affine @ from_matvec(np.eye(3), [0.5, 0, 0]))
    names = list(simulated.people["participant_id"])
    check_resampling(names, [shifted if row % 4 == 0 else grid for row in range(24)], groups)
    with pytest.raises(InputError, match=r"10 of 10 patients and 0 of 14 others.*sub-001"):
        check_resampling(names, [shifted if patient else grid for patient in groups.values], groups)
