"""The BIDS validator accepts our output from each real layout, once its images are filled in."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from tests.commands import file_of, neurofoci, validator_errors
from tests.preprocess import phantom

RUN = "sub-10/func/sub-10_task-balloonanalogrisktask_run-1"
SPACE = "space-MNI152NLin2009cAsym_res-2"


def part_of(layout, target, *wanted):
    """A writable copy of the top-level files, and of those that match a pattern."""
    for pattern in ("*", *wanted):
        for path in filter(lambda path: path.is_file(), layout.glob(pattern)):
            (copy := target / path.relative_to(layout)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return target


def fill(path, contrast, voxel_mm, n_volumes=0):
    shape, affine = phantom.lattice("RAS", voxel_mm)
    image = 1000 * phantom.scan(shape, affine, np.eye(4), contrast)[0]
    if n_volumes:
        image = image[..., None] + np.random.default_rng(0).normal(0, 5, (*shape, n_volumes))
    phantom.save(path, image, affine, "LAS")


def test_fmriprep_with_a_resolution_in_its_names(real_data, patient, tmp_path):
    layout = real_data / "layouts/ds000001-fmriprep"
    bids = part_of(layout, tmp_path / "bids", f"{RUN}_*", "sub-10/anat/*")
    for ending in ("desc-preproc_bold.nii.gz", "desc-brain_mask.nii.gz"):
        shutil.copyfile(file_of(patient, ending), bids / f"{RUN}_{SPACE}_{ending}")
    ending = "desc-confounds_timeseries.tsv"
    shutil.copyfile(file_of(patient, ending), bids / f"{RUN}_{ending}")
    fill(bids / "sub-10/anat/sub-10_desc-preproc_T1w.nii.gz", phantom.T1W, 4)
    for path in bids.glob("sub-10/anat/*.h5"):
        path.unlink()
        sitk.WriteTransform(sitk.CompositeTransform([sitk.AffineTransform(3)]), str(path))
    out = tmp_path / "out"
    assert neurofoci(bids, out, "group") == 0
    assert validator_errors(out) == []
    series = out / f"{RUN}_{SPACE}_desc-denoised_bold.nii.gz"
    assert nib.load(series).header.get_zooms()[:3] == (6, 6, 6)
    sidecar = json.loads((out / f"{RUN}_{SPACE}_desc-denoised_bold.json").read_text())
    assert sidecar["Resolution"] == "6 x 6 x 6 mm"
    assert list(out.glob("sub-10/func/*space-T1w*mask.nii.gz"))


@pytest.mark.parametrize(
    ("name", "modality", "wanted"),
    [
        ("ds114", "bold", ["sub-01/ses-test/anat/*", "sub-01/ses-test/func/*linebisection*"]),
        ("pet002", "pet", ["sub-01/ses-baseline/*/*"]),
        ("pet003", "pet", ["sub-01/*/*/*"]),
        ("pet004", "pet", ["sub-01/pet/*"]),
    ],
)
def test_raw_layouts(real_data, tmp_path, name, modality, wanted):
    bids = part_of(real_data / "layouts" / name, tmp_path / "bids", *wanted)
    for path in bids.rglob("*_T1w.nii*"):
        fill(path, phantom.T1W, 3)
    for path in bids.rglob("*_bold.nii.gz"):
        fill(path, phantom.BOLD, 6, n_volumes=40)  # 30 slices, as its sidecar has
    for path in bids.rglob("*_pet.nii.gz"):
        frames = json.loads(next(path.parent.glob("*_pet.json")).read_text())["FrameDuration"]
        fill(path, phantom.FDG, 5, n_volumes=len(frames))
    options = ["--modality", modality, "--voxel-size", 4]
    out = tmp_path / "out"
    assert neurofoci(bids, out, "participant", *options) == 0
    assert list(out.rglob(f"*_desc-preproc_{modality}.nii.gz"))
    assert validator_errors(out) == []
