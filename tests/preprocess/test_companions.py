"""The transform that goes with an fMRIPrep run."""

import pytest

from bids_app.cli.parser import parse_settings
from bids_app.inputs.discovery import Finder


@pytest.mark.parametrize("space", ["MNIPediatricAsym_cohort-2", "MNIPediatricAsym+2"])
def test_the_transform_of_a_templates_cohort_is_found(tmp_path, space):
    transforms = [f"anat/sub-a_from-MNIPediatricAsym+{n}_to-T1w_mode-image_xfm.h5" for n in "125"]
    run = f"func/sub-a_task-rest_space-{space}_desc-preproc_bold.nii.gz"
    for name in [*transforms, run, "anat/sub-a_desc-preproc_T1w.nii.gz"]:
        (tmp_path / "sub-a" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sub-a" / name).touch()
    (scan,) = Finder(parse_settings([str(tmp_path), "out", "participant"])).scans("bold")
    assert scan.to_t1w == tmp_path / "sub-a" / transforms[1]
