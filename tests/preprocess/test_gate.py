"""The real run's registration is judged right, and a user can overrule the judgement."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest

from benchmarks.preprocess.stress import low_contrast, real_person_and_mean, slices
from bids_app.cli.pages import draw_page
from neurofoci.errors import UsageError
from neurofoci.imaging.grid import Volume
from neurofoci.preprocess.bold.registered_run import flattened
from neurofoci.preprocess.registration.coregistration import coregister
from neurofoci.preprocess.registration.itk import linear_part
from tests.commands import file_of
from tests.preprocess import study


def test_a_dull_slab_passes_and_a_mirrored_run_does_not(real_data):
    person, mean = real_person_and_mean(real_data)
    flat = flattened(mean)
    whole = coregister(flat, person, 0)
    slab = coregister(slices(low_contrast(flat), 0, 13), person, 0)
    assert np.abs(linear_part(slab.linear) - linear_part(whole.linear))[:3, 3].max() < 4
    assert slab.quality.score < 0.2 and slab.quality.fault is None
    mirrored = coregister(Volume(flat.data[::-1], flat.grid), person, 0)
    assert mirrored.quality.score > 0.2 and "left and right" in mirrored.quality.fault


def test_another_persons_t1w_is_refused_unless_the_user_accepts_it(real_data, tmp_path):
    root, out, name = tmp_path / "raw", tmp_path / "out", "sub-a_task-rest_bold.nii"
    for folder in ("anat", "func"):
        (root / "sub-a" / folder).mkdir(parents=True)
    t1w = real_data / "ixi-raw/sub-IXI130/anat/sub-IXI130_T1w.nii.gz"
    shutil.copyfile(t1w, root / "sub-a/anat/sub-a_T1w.nii.gz")
    run = nib.load(next(real_data.glob("studyforrest-raw/*/func/*_bold.nii.gz")))
    run.slicer[..., :24].to_filename(root / "sub-a/func" / name)

    _, ready, failed = study.preprocessed(root, out)
    assert not ready and "as another head would" in next(iter(failed.values()))

    _, ready, failed = study.preprocessed(root, out, "--accept-registration", name)
    assert ready and not failed
    record = json.loads(
        file_of(out, "task-rest_desc-registration_metrics.json", "sub-a").read_text()
    )
    assert record["passed"] and record["overruled"] and record["score"] > record["minimum"]
    assert b"overruled this check for 1 registration" in draw_page(out, "sub-a")["sub-a.html"]
    with pytest.raises(UsageError, match="no scan named sub-a_task-other"):
        study.preprocessed(root, out, "--accept-registration", "sub-a_task-other")
