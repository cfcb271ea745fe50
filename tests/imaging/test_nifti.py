import gzip

import nibabel as nib
import numpy as np
import pytest

from neurofoci.errors import InputError, MissingInputError
from neurofoci.imaging.grid import Grid
from neurofoci.imaging.nifti import as_source, read_frames, read_header, read_volume, write_frames

DATA = np.random.default_rng(0).normal(100, 20, (12, 11, 10)).astype(np.float32)


def image(data=DATA):
    return nib.Nifti1Image(data, np.diag([2.0, 2, 2, 1]))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("dtype", ["<i2", ">i2", "u1", "<f8"])
def test_scaled_values_are_read_as_nibabel_reads_them(tmp_path, name, dtype):
    header = nib.Nifti1Header(endianness=">" if dtype[0] == ">" else "<")
    header.set_data_dtype(dtype)
    nib.Nifti1Image(DATA, np.eye(4), header).to_filename(tmp_path / name)
    data = read_volume(tmp_path / name).data
    assert data.dtype == np.float32
    assert data == pytest.approx(nib.load(tmp_path / name).get_fdata(), rel=1e-5)


def test_a_series_is_written_with_its_tr_and_always_the_same_bytes(tmp_path):
    for name in ("a.nii.gz", "b.nii.gz"):
        write_frames(tmp_path / name, [DATA, -DATA], Grid(DATA.shape, np.eye(4)), 2, tr_s=0.72)
    written = nib.load(tmp_path / "a.nii.gz")
    assert np.array_equal(written.get_fdata(), np.stack([DATA, -DATA], -1))
    assert written.header.get_zooms()[3] == pytest.approx(0.72)
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()


def test_a_scaled_series_keeps_its_values_and_zeros_and_never_wraps_around(tmp_path):
    frames = [DATA, -DATA * (DATA > 100), 100 * DATA]
    write_frames(tmp_path / "a.nii.gz", frames, Grid(DATA.shape, np.eye(4)), 3, peak=200)
    written, expected = nib.load(tmp_path / "a.nii.gz"), np.stack(frames, -1).clip(-200, 200)
    assert written.get_data_dtype() == np.int16
    assert np.abs(written.get_fdata() - expected).max() < 0.51 * 200 / 32767
    assert np.array_equal(written.get_fdata() == 0, expected == 0)


@pytest.mark.parametrize(
    ("value", "unit", "tr_s"), [(2000, "msec", 2), (1, "sec", 1), (1, "unknown", None)]
)
def test_the_headers_tr_is_in_seconds_or_unknown(tmp_path, value, unit, tr_s):
    series = image(np.zeros((2, 2, 2, 3), np.float32))
    series.header.set_zooms((2, 2, 2, value))
    series.header.set_xyzt_units("mm", unit)
    series.to_filename(tmp_path / "a.nii")
    assert read_header(tmp_path / "a.nii").tr_s == tr_s


def test_an_image_without_orientation_is_refused(tmp_path):
    nib.Nifti1Image(DATA, None).to_filename(tmp_path / "lost.nii")
    with pytest.raises(InputError, match=r"lost\.nii.*left and right are unknown"):
        read_header(tmp_path / "lost.nii")


def test_a_header_that_disagrees_with_itself_about_left_and_right_is_refused(tmp_path):
    flipped = image()
    flipped.set_qform(np.diag([-2.0, 2, 2, 1]), "scanner", update_affine=False)
    flipped.to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="disagree about left and right"):
        read_header(tmp_path / "a.nii")


@pytest.mark.parametrize(
    ("shape", "cause"), [((30000, 30000, 30000), "past the limits"), ((500,) * 3, "too small")]
)
def test_a_header_that_claims_a_huge_image_is_refused_unread(tmp_path, shape, cause):
    header = image().header
    header.set_data_shape(shape)
    header["vox_offset"] = 352
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    with pytest.raises(InputError, match=cause):
        read_header(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: b"",
        lambda raw: b"/annex/objects/MD5E-s1--0.nii.gz\n",
        lambda raw: raw[:-500],
        lambda raw: raw[:3000] + bytes(40) + raw[3040:],
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage):
    path = tmp_path / "broken.nii.gz"
    path.write_bytes(damage(gzip.compress(image().to_bytes())))
    with pytest.raises(InputError, match=r"broken\.nii\.gz: not a whole NIfTI"):
        list(read_frames(path))


def test_content_that_datalad_has_not_fetched_is_named(tmp_path):
    (tmp_path / "a.nii.gz").symlink_to(".git/annex/objects/absent")
    with pytest.raises(MissingInputError, match="datalad get"):
        read_header(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("name", ["a.hdr", "a.img", "a.img.gz"])
def test_a_pair_is_read_by_either_name_with_its_sides(tmp_path, name):
    nib.Nifti1Pair(DATA, np.diag([-2.0, 2, 2, 1])).to_filename(tmp_path / name)
    assert np.array_equal(read_volume(tmp_path / name).data, DATA[::-1])
    next(tmp_path.glob("a.img*")).unlink()
    with pytest.raises(MissingInputError, match=r"a\.img"):
        read_header(tmp_path / name)


def test_an_analyze_image_is_refused_since_its_sides_are_unknown(tmp_path):
    nib.AnalyzeImage(DATA, np.eye(4)).to_filename(tmp_path / "a.img")
    for source in (tmp_path / "a.img", as_source(nib.load(tmp_path / "a.img"), "a")):
        with pytest.raises(InputError, match="which side is left"):
            read_header(source)
