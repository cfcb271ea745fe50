import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from neurofoci import Focus
from neurofoci.errors import InputError
from tests.commands import components, file_of, verdict, voxels


def test_the_estimator_gives_the_commands_result(patient, analysed):
    bold, mask = (nib.load(file_of(patient, end)) for end in ("bold.nii.gz", "mask.nii.gz"))
    confounds = pd.read_csv(file_of(patient, "timeseries.tsv"), sep="\t")
    found, expected = Focus(mask_img=mask, n_jobs=-1).fit(bold, confounds), verdict(analysed)
    assert found.status_ == expected["status"] == "focus"
    assert found.foci_[0]["peak_mm"] == expected["peak_mm"] and found.foci_[0]["side"] == "left"
    assert list(found.table_["score"]) == pytest.approx(
        list(components(analysed)["score"]), abs=1e-3
    )
    maps = voxels(analysed, "desc-ica_components.nii.gz")
    assert abs(found.components_img_.get_fdata() - maps).max() < 0.01


def test_the_estimator_behaves_as_scikit_learn_users_expect(patient, analysed):
    bold, mask = file_of(patient, "bold.nii.gz"), file_of(patient, "mask.nii.gz")
    focus = clone(Focus(mask_img=mask, random_state=None))
    assert not get_tags(focus).input_tags.two_d_array
    with pytest.raises(NotFittedError):
        focus.focus_time_courses()
    whole = dict(vars(focus.fit(bold)))
    (course,) = focus.focus_time_courses().values()
    spikes_s = pd.read_csv(file_of(patient, "events.tsv"), sep="\t")["onset"]
    assert np.interp(spikes_s + 5, course.index, course).mean() > 1
    assert focus.time_courses_.shape == (160, len(focus.table_))
    with pytest.raises(InputError):
        focus.fit([bold, nib.load(bold).slicer[..., :3]])
    assert all(value is whole[name] for name, value in vars(focus).items())


def test_the_estimator_has_the_quality_gate(patient):
    short = nib.load(file_of(patient, "bold.nii.gz")).slicer[..., :40]
    assert Focus(t_r=2).fit(short).status_ == "inconclusive"
    with pytest.raises(InputError, match="repetition time is 2000"):
        Focus(t_r=2000).fit(short)
