"""A run's voxels to and from files, against nibabel."""

import nibabel as nib
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform

from neurofoci.focus.files import write_rows
from neurofoci.focus.preparation import read_series
from neurofoci.imaging.nifti import read_header


@pytest.mark.parametrize("axes", ["RAS", "LAS", "PSL", "ILA"])
def test_rows_keep_their_voxels_in_any_storage_order(axes, tmp_path):
    rng = np.random.default_rng(0)
    data, mask = rng.normal(size=(4, 5, 6, 3)).astype(np.float32), rng.random((4, 5, 6)) < 0.5
    reorder = ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes))
    nib.Nifti1Image(data, np.eye(4)).as_reoriented(reorder).to_filename(path := tmp_path / "a.nii")
    np.testing.assert_array_equal(read_series(path, mask, 1), data[mask].T[1:])
    write_rows(copy := tmp_path / "b.nii.gz", data[mask].T, mask, read_header(path).grid)
    assert "".join(nib.aff2axcodes(nib.load(copy).affine)) == axes
    written = nib.as_closest_canonical(nib.load(copy)).get_fdata()
    np.testing.assert_array_equal(written, data * mask[..., None])
