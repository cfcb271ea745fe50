"""Left and right across the boundary with ITK, and what a registration may not depend on."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from neurofoci.imaging.grid import Grid, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import template_grid
from neurofoci.preprocess.anat.native_space import onto_anatomy
from neurofoci.preprocess.anat.template_warp import template_target
from neurofoci.preprocess.bold.registered_run import output_voxel_mm
from neurofoci.preprocess.registration import itk
from neurofoci.preprocess.registration.greedy import (
    MUTUAL_INFORMATION,
    RIGID,
    SQUARED_DIFFERENCE,
    Target,
    align,
    deform,
)
from neurofoci.preprocess.registration.morphology import dilate
from neurofoci.preprocess.registration.realignment import estimate_motion
from neurofoci.preprocess.registration.regridding import coarsened, regrid
from tests.preprocess import phantom
from tests.preprocess.phantom import MARKER_MM, STORAGES, rigid


def stored(tmp_path, storage, position, which=0):
    shape, affine = phantom.lattice(storage, 5, position)
    data = phantom.scan(shape, affine, position, phantom.T1W)[which]
    return phantom.save(tmp_path / f"{storage}{which}.nii", data, affine, storage)


@pytest.mark.parametrize("storage", STORAGES)
def test_itk_sees_our_image_as_it_sees_the_file(tmp_path, storage):
    path = stored(tmp_path, storage, rigid(shift_mm=(30, -20, 10)), 1)
    volume, theirs = read_volume(path), sitk.ReadImage(str(path))
    ours = sitk.Resample(itk.to_image(volume.data, volume.grid), theirs)
    assert np.allclose(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs), atol=1e-3)


@pytest.mark.parametrize("storage", STORAGES)
def test_a_known_rigid_movement_is_found_far_from_the_origin(tmp_path, storage):
    here, there = rigid(shift_mm=(300, -400, 200)), rigid((4, -3, 5), (304, -403, 202))
    fixed = read_volume(stored(tmp_path, "RAS", here))
    target = Target(fixed.data, fixed.data > 0.1, fixed.grid)
    fit = align(target, read_volume(stored(tmp_path, storage, there)), np.eye(4), RIGID)
    points = fixed.grid.coordinates_mm(target.mask)
    expected = apply_affine(there @ np.linalg.inv(here), points)
    assert np.linalg.norm(apply_affine(fit.matrix, points) - expected, axis=1).max() < 0.7


def test_mutual_information_is_repeatable(tmp_path):
    fixed = read_volume(stored(tmp_path, "RAS", np.eye(4)))
    target, start = Target(fixed.data, fixed.data > 0.1, fixed.grid), rigid(shift_mm=(10, 0, 5))
    first, again = (align(target, fixed, start, RIGID, MUTUAL_INFORMATION) for _ in range(2))
    assert np.array_equal(first.matrix, again.matrix)
    assert np.abs(first.matrix[:3, 3]).max() < 1


@pytest.fixture(scope="module")
def warped():
    position = rigid((10, 0, -8), (40, 5, -30))
    shape, affine = phantom.lattice("oblique", 4, position)
    brain = Volume(
        phantom.scan(shape, affine, position, (0.3, 0.7, 0.95, 0))[0], Grid(shape, affine)
    )
    matrix = position @ np.diag([0.9, 0.9, 0.9, 1])
    arguments = (template_target(4, matrix, None), brain, matrix, "20x10", (1.7, 0.6))
    return position, arguments, deform(*arguments)


def test_a_known_warp_is_found_and_survives_its_file(warped, tmp_path):
    position, (target, *_), warp = warped
    transform = itk.read_transform(itk.write_transform(tmp_path / "warp.h5", warp.forward()))
    points, inside = itk.mapped_points(transform, target.grid), target.data > 0.5
    back = phantom.to_template(apply_affine(np.linalg.inv(position), points[inside]))
    errors = np.linalg.norm(back - target.grid.coordinates_mm(inside), axis=1)
    assert np.median(errors) < 1.2  # 3 mm without the warp
    assert np.allclose(itk.linear_part(transform), warp.matrix)


def test_a_warp_is_repeatable_and_silent(warped, capfd):
    _, arguments, first = warped
    assert np.array_equal(itk.to_array(deform(*arguments).field), itk.to_array(first.field))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("storage", STORAGES)
def test_a_template_map_goes_back_to_the_marker(warped, tmp_path, storage):
    position, _, warp = warped
    path, grid = stored(tmp_path, storage, position, 1), template_grid(3)
    blob = np.linalg.norm(itk.voxel_centres(grid) - MARKER_MM, axis=-1) < 9
    own, image = read_volume(path).grid, nib.load(path)
    native = onto_anatomy(Volume(blob, grid), warp.inverse(), own, 1)
    assert np.allclose(native, itk.pull(Volume(blob, grid), warp.inverse(), own), atol=1e-5)
    expected = phantom.centre_mm(image.get_fdata(), image.affine)
    assert np.linalg.norm(phantom.centre_mm(native, own.affine) - expected) < 3


def test_a_lesion_does_not_count_on_its_own_side_alone():
    grid = template_grid(4)
    lesion = np.linalg.norm(itk.voxel_centres(grid) - MARKER_MM - [0, 0, 30], axis=-1) < 12
    matrix = rigid(shift_mm=(0, 0, 30))
    whole, spared = (template_target(4, matrix, one).mask for one in (None, Volume(lesion, grid)))
    assert grid.coordinates_mm(whole & ~spared).mean(axis=0) == pytest.approx(MARKER_MM, abs=1.5)


def test_large_movements_are_measured_and_undone():
    shape, affine = phantom.lattice("oblique", 4, height_mm=110)
    poses = [np.eye(4), rigid((5, 0, 0), (0, 0, 0)), rigid((0, 0, -3), (6, -2, 4))]
    frames = [phantom.scan(shape, affine, pose, phantom.BOLD)[0] for pose in poses]
    motion = estimate_motion(frames, Grid(shape, affine), 0, SQUARED_DIFFERENCE, 5)
    turns = np.degrees(motion.table()[["rot_x", "rot_y", "rot_z"]].to_numpy())
    assert turns == pytest.approx(np.array([[0, 0, 0], [5, 0, 0], [0, 0, -3]]), abs=0.25)
    points = Grid(shape, affine).coordinates_mm(frames[0] > 0.5)
    seen = motion.seen(points)
    assert 0.85 < seen.mean() < 1
    restored = motion.sample(2, frames[2], points[seen], 3)
    assert np.corrcoef(restored, frames[0][frames[0] > 0.5][seen])[0, 1] > 0.8


@pytest.mark.parametrize("radius_mm", [2, 4, 9])
def test_a_mask_grows_by_a_distance_in_mm(radius_mm):
    mask, sizes = np.random.default_rng(0).random((30, 20, 4)) > 0.997, [1, 2, 3.3]
    grown = dilate(mask, Grid(mask.shape, np.diag([*sizes, 1])), radius_mm)
    assert np.array_equal(grown, ndimage.distance_transform_edt(~mask, sizes) <= radius_mm)


def test_regridding_by_matrices_equals_itk():
    data = np.random.default_rng(0).random((9, 7, 8)).transpose(1, 2, 0)[::-1]
    volume = Volume(data, Grid(data.shape, rigid((10, 0, 5))))
    wider = volume.grid.affine @ from_matvec(np.diag([0.7, 1.3, 0.45]), [-1.1, -0.2, -0.3])
    grid = Grid((14, 8, 22), wider)
    expected = itk.pull(volume, itk.linear(np.eye(4)), grid)
    assert regrid(volume, grid) == pytest.approx(expected, abs=1e-5)


def test_coarsening_moves_nothing():
    shape, affine = phantom.lattice("oblique", 2.5)
    marker = phantom.scan(shape, affine, np.eye(4), phantom.T1W)[1]
    small = coarsened(Volume(marker, Grid(shape, affine)), 4)
    expected = phantom.centre_mm(marker, affine)
    assert phantom.centre_mm(small.data, small.grid.affine) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(("sizes", "expected"), [((3, 3, 3.3), 3), ((1, 1, 1), 2), ((5, 5, 6), 4)])
def test_the_output_voxel_suits_the_run(sizes, expected):
    assert output_voxel_mm(Grid((9, 9, 9), np.diag([*sizes, 1.0]))) == expected
