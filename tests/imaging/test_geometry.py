from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import axcodes2ornt, ornt_transform
from nilearn.image import smooth_img
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurofoci.errors import InputError
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.clusters import find_clusters, side_of
from neurofoci.imaging.grid import Grid, Volume
from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import MaskedSmoother, smooth, smooth_onto
from neurofoci.imaging.template import template_grid, template_mask

ALL_AXES = ["".join(codes) for axes in permutations(["RL", "AP", "SI"]) for codes in product(*axes)]


def stored_as(image, axes):
    return image.as_reoriented(ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes)))


@given(
    axes=st.sampled_from(ALL_AXES),
    tilt=st.tuples(*[st.floats(-20, 20)] * 3),
    sizes=st.tuples(*[st.floats(0.5, 5)] * 3),
    marker=st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 5)),
)
def test_a_voxel_keeps_its_place_through_reading_and_writing(
    tmp_path_factory, axes, tilt, sizes, marker
):
    folder = tmp_path_factory.mktemp("geometry")
    rotation = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix()
    affine = from_matvec(rotation * sizes, [-7, 3, 11])
    data = np.zeros((4, 5, 6), np.float32)
    data[marker] = 1
    stored = stored_as(nib.Nifti1Image(data, affine), axes)
    stored.to_filename(folder / "in.nii.gz")

    volume = read_volume(folder / "in.nii.gz")
    write_volume(folder / "out.nii.gz", volume.data, volume.grid)

    assert np.array_equal(volume.data, data)
    place = volume.grid.coordinates_mm(volume.data > 0)[0]
    assert place == pytest.approx(apply_affine(affine, marker), abs=1e-4)
    written = nib.load(folder / "out.nii.gz")
    assert np.array_equal(written.get_fdata(), stored.get_fdata())
    assert written.affine == pytest.approx(stored.affine, abs=1e-4)
    assert written.get_qform() == pytest.approx(stored.affine, abs=1e-2)


@given(st.lists(st.floats(-70, 70), min_size=1, max_size=30))
def test_mirroring_swaps_left_and_right_and_nothing_else(x_mm):
    swap = {"left": "right", "right": "left"}
    side = side_of(np.array(x_mm))
    assert side_of(-np.array(x_mm)) == swap.get(side, side)


@pytest.mark.parametrize(
    ("x_mm", "side"),
    [([-40, -38], "left"), ([30], "right"), ([-2, 0, 2], "midline"), ([-40, 40], "bilateral")],
)
def test_sides(x_mm, side):
    assert side_of(np.array(x_mm)) == side


def test_clusters_have_their_size_peak_and_side():
    grid = Grid((11, 5, 5), from_matvec(2 * np.eye(3), [-10, 0, 0]))
    values = np.zeros(grid.shape)
    values[0:2, 0:2, 0:2], values[1, 1, 0] = -1, -3
    values[9, 3, 2:4] = 2, 1
    values[6, 0, 4] = 9
    left, right = find_clusters(values != 0, values, grid, min_volume_mm3=15)
    assert (left.volume_mm3, left.peak_mm, left.peak_value) == (pytest.approx(64), (-8, 2, 0), -3)
    assert (left.side, right.side, right.n_voxels, right.peak_mm) == ("left", "right", 2, (8, 6, 4))


def test_smoothing_equals_nilearns_away_from_the_faces():
    data = np.zeros((24, 20, 16), np.float32)
    data[9:15, 8:12, 6:10] = np.random.default_rng(0).normal(size=(6, 4, 4))
    affine = np.diag([2.0, 3, 4, 1])
    expected = smooth_img(nib.Nifti1Image(data, affine), 7).get_fdata()
    assert smooth(data, Grid(data.shape, affine), 7) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("fwhm_mm", [0, 5])
def test_smoothing_onto_a_grid_equals_smoothing_then_resampling(fwhm_mm):
    data = np.random.default_rng(0).random((12, 10, 8), np.float32)
    source = Grid(data.shape, np.diag([2.0, 1, 3, 1]))
    target = Grid((9, 5, 7), from_matvec(np.diag([3.1, 2.5, 2.2]), [-4, 0.3, 5]))
    expected = resample(Volume(smooth(data, source, fwhm_mm), source), target)
    assert smooth_onto(Volume(data, source), target, fwhm_mm) == pytest.approx(expected, abs=1e-5)


def test_masked_smoothing_does_not_dim_the_edge():
    mask = np.random.default_rng(0).random((9, 8, 7)) > 0.6
    smoother = MaskedSmoother(mask, Grid(mask.shape, np.eye(4)), 3)
    assert smoother(np.full(mask.sum(), 5.0)) == pytest.approx(5, rel=1e-5)


@pytest.mark.parametrize("sides_apart", [False, True])
def test_masked_smoothing_in_slabs_equals_scipys_convolution(sides_apart):
    grid = Grid((81, 100, 90), from_matvec(np.eye(3), [-40.5, 0, 0]))
    x, y, z = np.indices(grid.shape)
    mask = np.square(x - 40) + np.square(y - 50) + np.square(z - 45) < 44**2
    mask[8:28] = False  # whole slabs without a voxel
    data = np.random.default_rng(0).random(grid.shape)
    sigma, expected = 4 / np.sqrt(8 * np.log(2)), np.zeros(grid.shape)
    for part in [mask & (x <= 40), mask & (x > 40)] if sides_apart else [mask]:
        sums, weights = (
            ndimage.gaussian_filter(values * part, sigma, mode="constant") for values in (data, 1.0)
        )
        expected[part] = sums[part] / weights[part]
    smoothed = MaskedSmoother(mask, grid, 4, sides_apart)(data[mask])
    assert np.allclose(smoothed, expected[mask], atol=1e-5)


def test_resampling_follows_world_coordinates():
    fine, coarse = template_grid(4), Grid((5, 5, 5), from_matvec(7 * np.eye(3), [-31, -9, 2]))
    x_mm = fine.coordinates_mm(np.ones(fine.shape, bool))[:, 0].reshape(fine.shape)
    assert resample(Volume(x_mm, fine), coarse)[:, 2, 2] == pytest.approx([-31, -24, -17, -10, -3])


@pytest.mark.parametrize(
    "values",
    [(0, 0, 1, 1), (0, 0, 255, 255), (0, 0, 1, 17), (np.nan, 0.2, 0.6, 1), (0, 0.1, 0.3, 0.4)],
)
def test_masks_of_every_kind_are_read_alike(tmp_path, values):
    nib.Nifti1Image(np.float32([[values]]), np.eye(4)).to_filename(tmp_path / "mask.nii")
    assert read_mask(tmp_path / "mask.nii").data.ravel().tolist() == [False, False, True, True]


def test_the_template_is_a_symmetric_brain_of_the_usual_size():
    mask = template_mask(template_grid(3))
    assert np.mean(mask != mask[::-1]) < 1e-4
    assert 1.7e6 < mask.sum() * 27 < 2.0e6


def test_an_atlas_of_ones_own_is_read_in_world_coordinates(tmp_path):
    labels = np.ones((10, 4, 4), np.int16)
    labels[5:] = 7
    image = nib.Nifti1Image(labels, from_matvec(10 * np.eye(3), [-45, 0, 0]))
    stored_as(image, "LAS").to_filename(tmp_path / "mine.nii.gz")
    with pytest.raises(InputError, match=r"mine\.tsv"):
        load_atlas(tmp_path / "mine.nii.gz")
    (tmp_path / "mine.tsv").write_text("Index;Name\n1;\n2;north\n")
    with pytest.raises(InputError, match="names none of the labels"):
        load_atlas(tmp_path / "mine.nii.gz")
    (tmp_path / "mine.tsv").write_text("Index;Name\n1;west\n7;east\n")
    atlas = load_atlas(tmp_path / "mine.nii.gz")
    points = np.array([[-30, 0, 0], [-20, 10, 0], [-10, 0, 0], [30, 0, 0]])
    assert atlas.shares(points) == {"west": 0.75, "east": 0.25}
