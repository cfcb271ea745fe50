"""Slice timing, blank volumes and echoes."""

import nibabel as nib
import numpy as np
import pytest

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Grid
from neurofoci.preprocess.bold.raw_run import read_run
from neurofoci.preprocess.bold.registered_run import realign
from neurofoci.preprocess.bold.slice_timing import start_time
from neurofoci.preprocess.pet.frame_weights import frame_weights
from neurofoci.preprocess.raw_images import read_volumes
from tests.preprocess import phantom

AFFINE = np.diag([4.0, 4, 4, 1])
TIMES = [0, 1.0, 0.25, 1.25, 0.5, 1.5, 0.75, 1.75]


def wave(seconds):
    return 100 + np.sin(2 * np.pi * 0.08 * seconds)


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, -1, -1)])
@pytest.mark.parametrize("direction", ["k", "k-", "i", "j-"])
def test_slices_are_brought_to_one_time_in_any_storage(tmp_path, signs, direction):
    own = np.array(TIMES[::-1] if "-" in direction else TIMES)
    acquired = np.moveaxis(np.broadcast_to(own, (8, 8, 8)), 2, "ijk".index(direction[0]))
    data = wave(acquired[..., None] + 2 * np.arange(40))
    data[..., :2] *= 2
    nib.save(nib.Nifti1Image(data, AFFINE[:, [1, 2, 0, 3]] * [*signs, 1]), tmp_path / "a.nii")
    sidecar = {"RepetitionTime": 2, "SliceTiming": TIMES, "SliceEncodingDirection": direction}
    run = read_run([tmp_path / "a.nii"], sidecar)
    assert run.n_dummy == 2
    for index in range(6, 36):
        assert run.timed(index) == pytest.approx(wave(2 * index + 0.875), abs=0.02)
    assert run.timed(2).max() < 102  # nothing of the bright volumes


@pytest.mark.parametrize("times", [TIMES[:7], [1000 * time for time in TIMES], ["first"] * 8])
def test_impossible_slice_times_are_refused(tmp_path, times):
    path = phantom.save(tmp_path / "a.nii", np.ones((8, 8, 8, 5)), AFFINE, "RAS")
    with pytest.raises(InputError, match=r"a\.nii.*SliceTiming"):
        read_run([path], {"RepetitionTime": 2, "SliceTiming": times})


def test_echoes_are_weighted_by_their_contrast(tmp_path):
    times, course = np.array([0.012, 0.03, 0.05]), 1 + 0.01 * np.arange(6)
    t2_star = np.broadcast_to(np.repeat([0.015, 0.05], 10)[:, None, None], (20, 8, 8))
    echoes = [900 * np.exp(-time / t2_star)[..., None] * course for time in times]
    paths = [phantom.save(tmp_path / f"{i}.nii", e, AFFINE, "LAS") for i, e in enumerate(echoes)]
    run = read_run(paths, {"RepetitionTime": 2}, times)
    for x in (2, 17):
        weights = times * np.exp(-times / t2_star[x, 0, 0])
        expected = np.average([echo[x, 4, 4] for echo in echoes], axis=0, weights=weights)
        assert [frame[x, 4, 4] for frame in run.frames] == pytest.approx(expected, rel=1e-4)
    phantom.save(paths[2], echoes[2][..., :5], AFFINE, "LAS")
    with pytest.raises(InputError, match=r"2\.nii.*number of volumes"):
        read_run(paths, {"RepetitionTime": 2}, times)


def test_a_single_frame_is_the_3d_image_and_nan_is_background(tmp_path):
    data = np.random.default_rng(0).random((8, 8, 8)).astype(np.float32)
    data[0] = np.nan
    for name, stored in {"3d.nii": data, "4d.nii": data[..., None]}.items():
        (frame,) = read_volumes(phantom.save(tmp_path / name, stored, AFFINE, "PSR"))
        assert np.array_equal(frame, np.nan_to_num(data))
    assert frame_weights("a_pet.nii", {"FrameDuration": [600]}, 1).weights.tolist() == [1]


def test_an_image_too_thin_to_register_is_refused(tmp_path):
    with pytest.raises(InputError, match="at least 6 slices"):
        read_volumes(phantom.save(tmp_path / "a.nii", np.ones((30, 30, 2)), AFFINE, "RAS"))


@pytest.mark.parametrize(
    ("sidecar", "expected"),
    [
        ({}, None),
        ({"SliceTiming": TIMES}, 0.875),
        ({"SliceTiming": [time + 0.1 for time in TIMES]}, 0.975),
        ({"SliceTiming": TIMES, "VolumeTiming": [6, 8, 10]}, 6.875),
        ({"SliceTiming": TIMES, "SliceTimingCorrected": True, "StartTime": 0.5}, 0.5),
    ],
)
def test_start_time_is_when_the_first_volume_stands_for(sidecar, expected):
    found = start_time("a.nii", sidecar | {"RepetitionTime": 2}, Grid((8, 8, 8), AFFINE))
    assert found == pytest.approx(expected)


def test_blank_volumes_are_found_and_spoil_neither_timing_nor_motion(tmp_path):
    shape, affine = phantom.lattice("RAS", 7)
    rng, head = (
        np.random.default_rng(0),
        900 * phantom.scan(shape, affine, np.eye(4), phantom.BOLD)[0],
    )
    data = head[..., None] + rng.normal(0, 2, (*shape, 30))
    data[..., 1] *= 2
    data[..., [0, 29]], data[..., 8], data[..., 20] = 0, np.nan, 0.02 * head
    data[..., 13:16] = np.abs(rng.normal(0, [5, 500, 1e6], (*shape, 3)))
    sidecar = {"RepetitionTime": 2, "SliceTiming": np.linspace(0, 1.9, shape[2]).tolist()}
    run = read_run([phantom.save(tmp_path / "a.nii", data, affine, "LAS")], sidecar, n_dummy=2)
    assert run.blank == [0, 8, 13, 14, 15, 20, 29]
    assert all(np.abs(run.timed(index) - head).max() < 15 for index in (7, 9, 12, 16, 28))
    motion, mean = realign(run)
    assert np.abs(motion.matrices - np.eye(4)).max() < 0.1
    assert mean.data.sum() == pytest.approx(head.sum(), rel=0.01)
