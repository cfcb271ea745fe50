"""Every path from raw files, on a head whose true warp and left-sided marker are known."""

import json
from dataclasses import replace
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine

from bids_app.engine.runner import open_runner
from bids_app.focus.t1w_jobs import native_focus_job
from tests.commands import file_of, neurofoci, validator_errors
from tests.preprocess import phantom, study
from tests.preprocess.phantom import MARKER_MM, rigid

POSITIONS = {"a": rigid((8, 3, -5), (4, 20, -10)), "b": rigid((-18, 0, 6), (250, -300, 400))}
ALL = ("--modality", "T1w", "GM", "bold", "pet")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """a and b have a T1w, and c has none. No two scans of a person are stored alike."""
    root, out = (tmp_path_factory.mktemp("raw") / name for name in ("données 1", "résultats 1"))
    a, b, c = *POSITIONS.values(), rigid((5, 0, 0), (-90, 40, 0))
    study.write_t1w(root, "a", "PSR", a)
    study.write_bold(root, "a", "LAS", a @ rigid((3, 0, 2)), echo_times=(0.015, 0.04), n_bright=3)
    study.write_pet(root, "a", "oblique", rigid((-5, 4, 0), (-200, 0, 90)))
    study.write_t1w(root, "b", "oblique", b)
    study.write_bold(root, "b", "oblique", b @ rigid(shift_mm=(2, 0, 3)), height_mm=56)
    study.write_pet(root, "b", "LAS", c, dynamic=False)
    study.write_bold(root, "c", "RAS", c, blank=[0, 3])
    study.write_pet(root, "c", "PSR", c, dynamic=False)
    settings, ready, failed = study.preprocessed(root, out, *ALL)
    assert not failed
    return SimpleNamespace(root=root, out=out, settings=settings, ready=ready)


def miss_mm(found):
    return np.linalg.norm(found - MARKER_MM)


@pytest.mark.parametrize("sub", "ab")
@pytest.mark.parametrize("modality", ["T1w", "GM"])
def test_a_hole_on_the_left_stays_there(done, sub, modality):
    assert miss_mm(phantom.excess_on_one_side(done.ready[sub, modality].path, -1)) < 6


@pytest.mark.parametrize("sub", "abc")
def test_a_hot_spot_on_the_left_stays_there(done, sub):
    assert miss_mm(phantom.excess_on_one_side(done.ready[sub, "pet"].path)) < 5


@pytest.mark.parametrize("sub", "abc")
def test_a_response_on_the_left_stays_there(done, sub):
    image = nib.load(done.ready[sub, "bold"].path)
    response = image.get_fdata()[..., 6:] @ study.COURSE[6:]
    assert miss_mm(phantom.centre_mm(response, image.affine)) < 4
    assert image.header.get_zooms() == (4, 4, 4, 2)


@pytest.mark.parametrize("sub", "ab")
def test_the_brain_mask_and_grey_volume_match_the_phantom(done, sub):
    mask = nib.load(done.out / f"sub-{sub}/anat/sub-{sub}_desc-brain_mask.nii.gz")
    brain, _ = phantom.scan(mask.shape, mask.affine, POSITIONS[sub], (1, 1, 1, 0))
    grey, _ = phantom.scan(mask.shape, mask.affine, POSITIONS[sub], (0, 1, 0, 0))
    assert mask.get_fdata()[brain > 0.5].mean() > 0.99
    assert mask.get_fdata().sum() < 1.2 * brain.sum()
    found = nib.load(done.ready[sub, "GM"].path).get_fdata().sum() * 2**3
    assert found == pytest.approx(grey.sum() * 2.5**3, rel=0.1)


@pytest.mark.parametrize("sub", "ab")
def test_head_size_goes_with_the_grey_matter(done, sub):
    sidecar = json.loads(file_of(done.out, "label-GM_probseg.json", f"sub-{sub}").read_text())
    assert done.ready[sub, "GM"].metadata["HeadSize"] == sidecar["HeadSize"]
    brain, _ = phantom.scan(*phantom.lattice("RAS", 4), np.eye(4), (1, 1, 1, 0))
    assert sidecar["HeadSize"] == pytest.approx(brain.sum() * 4**3 / 1000, rel=0.1)


def test_confounds_have_the_jump_and_the_bright_volumes(done):
    table = pd.read_csv(done.ready["a", "bold"].confounds, sep="\t")
    shifts = table[["trans_x", "trans_y", "trans_z"]]
    assert shifts.diff().loc[study.JUMP_AT].to_numpy() == pytest.approx(study.JUMP_MM, abs=0.15)
    assert table.framewise_displacement.drop([0, study.JUMP_AT]).max() < 0.15
    flags = table.filter(like="non_steady_state_outlier")
    assert np.array_equal(flags, np.eye(study.N_VOLUMES, 3))


def test_blank_volumes_are_flagged_and_the_series_is_scaled_16_bit(done):
    run = done.ready["c", "bold"]
    table, image = pd.read_csv(run.confounds, sep="\t"), nib.load(run.path)
    assert np.array_equal(table.filter(like="motion_outlier"), np.eye(study.N_VOLUMES)[:, [0, 3]])
    assert table.framewise_displacement[1:6].max() < 0.15
    assert image.get_data_dtype() == np.int16 and not image.dataobj[..., 3].any()
    assert 0.05 < image.dataobj.slope < 0.5  # against noise of 2
    assert np.median(image.dataobj[..., 1][image.dataobj[..., 1] > 0]) == pytest.approx(
        900, rel=0.1
    )


def test_echoes_make_one_run(done):
    run = done.ready["a", "bold"]
    assert list(run.path.parent.glob("*_bold.nii.gz")) == [run.path]
    assert "echo" not in run.path.name
    assert sum("_echo-" in source for source in run.metadata["Sources"]) == 2


def test_a_slab_masks_only_what_it_covers(done):
    whole, slab = (nib.load(done.ready[sub, "bold"].mask).get_fdata() > 0 for sub in "ab")
    assert 0.35 < slab.sum() / whole.sum() < 0.65
    assert nib.load(done.ready["b", "bold"].path).get_fdata()[slab].min() > 0


def test_pet_frames_are_realigned_and_weighted_by_duration(done):
    dynamic, static = (nib.load(done.ready[sub, "pet"].path).get_fdata() for sub in "ab")
    inside = static > 300
    expected = np.average(study.FRAME_LEVELS, weights=study.FRAME_DURATIONS) / 1000
    assert dynamic.ndim == static.ndim == 3
    assert np.median(dynamic[inside] / static[inside]) == pytest.approx(expected, rel=0.02)
    sidecar = json.loads(file_of(done.out, "desc-preproc_pet.json", "sub-a").read_text())
    assert (sidecar["FramesUsed"], sidecar["FrameDuration"]) == ([1, 2, 3], [960])
    table = pd.read_csv(next(done.out.glob("sub-a/pet/*timeseries.tsv")), sep="\t")
    assert table.trans_x.to_numpy() == pytest.approx([-6, -3, 0], abs=0.3)


@pytest.mark.parametrize("sub", "ab")
def test_the_focus_lands_on_the_marker_of_the_raw_t1w(done, sub, tmp_path):
    run, settings = done.ready[sub, "bold"], replace(done.settings, output_dir=tmp_path)
    like = nib.load(run.mask)
    points = apply_affine(like.affine, np.moveaxis(np.indices(like.shape), 0, -1))
    z_map = 12 * np.exp(-((np.linalg.norm(points - MARKER_MM, axis=-1) / 8) ** 2))
    for suffix, data in {"statmap": z_map, "mask": z_map > 5}.items():
        phantom.save(
            tmp_path / f"{run.stem(desc='focus')}_{suffix}.nii.gz", data, like.affine, "LAS"
        )
    with open_runner(settings) as runner:
        assert not runner.run([native_focus_job(run, settings)])
    raw = nib.load(done.root / f"sub-{sub}/anat/sub-{sub}_T1w.nii")
    _, marker = phantom.scan(raw.shape, raw.affine, POSITIONS[sub], phantom.T1W)
    for suffix in ("statmap", "mask"):
        image = nib.load(file_of(tmp_path, f"space-T1w_desc-focus_{suffix}.nii.gz", f"sub-{sub}"))
        assert image.shape == raw.shape and np.allclose(image.affine, raw.affine, atol=1e-3)
        found = phantom.centre_mm(image.get_fdata(), image.affine)
        assert np.linalg.norm(found - phantom.centre_mm(marker, raw.affine)) < 3
    underlay = nib.load(file_of(tmp_path, "desc-underlay_T1w.nii.gz", f"sub-{sub}"))
    assert np.corrcoef(underlay.get_fdata().ravel(), raw.get_fdata().ravel())[0, 1] > 0.9


def test_without_a_t1w_there_is_no_native_map(done):
    assert native_focus_job(done.ready["c", "bold"], done.settings) is None


def test_the_derivative_is_valid(done):
    assert validator_errors(done.out) == []


def test_bad_people_are_named_and_the_others_are_reused(done, capfd):
    study.write_t1w(done.root, "backwards", "RAS", rigid((0, 0, 180)))
    blank = done.root / "sub-blank/anat/sub-blank_T1w.nii"
    phantom.save(blank, np.zeros((40, 40, 40)), np.diag([4, 4, 4, 1]), "RAS")
    noise = np.random.default_rng(0).random((40, 40, 40)) ** 9
    phantom.save(
        done.root / "sub-noise/anat/sub-noise_T1w.nii", noise, np.diag([4, 4, 4, 1]), "RAS"
    )
    before = {path: path.stat().st_mtime_ns for path in done.out.glob("sub-*/*/*")}
    assert neurofoci(done.root, done.out, "participant", "--modality", "GM") == 65
    printed = capfd.readouterr()
    assert "sub-backwards_T1w.nii failed quality control" in printed.err
    assert "sub-blank_T1w.nii: the image is blank" in printed.err
    assert "sub-noise_T1w.nii: no head" in printed.err
    assert "LINE SEARCH" not in printed.out + printed.err
    assert not list(done.out.glob("sub-backwards/anat/*probseg*"))
    assert before == {path: path.stat().st_mtime_ns for path in before}
