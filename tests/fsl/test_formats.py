"""Our reading and writing of FSL's files, against fslpy's."""

from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from fsl.data import fixlabels, melodicanalysis
from fsl.data.image import Image
from fsl.data.melodicimage import MelodicImage
from fsl.transform import flirt
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import from_matvec

from neurofoci.errors import InputError
from neurofoci.focus.maps import Components
from neurofoci.focus.preparation import PreparedRun
from neurofoci.fsl.fix import flirt_matrix, write_run_folder
from neurofoci.fsl.labels import find_labels, read_labels, write_labels
from neurofoci.fsl.melodic import on_melodics_scale, read_mix, write_folder
from neurofoci.imaging.grid import Grid, Volume

AFFINES = [
    from_matvec(np.diag([2, 2, 3]), [-9, -11, 4]),
    from_matvec(np.diag([-1, 2, 1]), [20, 3, -7]),
    from_matvec(np.array([[0, 0, 2], [-3, 0, 0], [0, 1, 0]]), [-5, 30, 2]),
]


@pytest.mark.parametrize("source", AFFINES)
@pytest.mark.parametrize("reference", AFFINES)
def test_the_flirt_matrix_is_fslpys(source, reference):
    pairs = [((10, 7, 5), source), ((6, 9, 8), reference)]
    images = [Image(np.zeros(shape), xform=affine.astype(float)) for shape, affine in pairs]
    ours = flirt_matrix(*(Grid.from_stored(*pair) for pair in pairs))
    assert ours == pytest.approx(flirt.toFlirt(np.eye(4), *images, "world", "world"))


def test_the_fix_folder_has_rotations_first_and_the_tr_in_its_header(tmp_path):
    grid, mask = Grid((3, 3, 3), np.eye(4)), np.ones((3, 3, 3), bool)
    series, mean = np.ones((4, 27), np.float32), np.full(27, 500.0)
    run = PreparedRun(series, mean, mask, grid, 0.8, np.zeros(4, bool), np.ones(4))
    motion = np.tile([1, 2, 3, 0.04, 0.05, 0.06], (4, 1))
    write_run_folder(tmp_path / "a.ica", run, motion, Volume(np.ones(grid.shape), grid))
    written = np.loadtxt(tmp_path / "a.ica/mc/prefiltered_func_data_mcf.par")
    assert written.tolist() == [[0.04, 0.05, 0.06, 1, 2, 3]] * 4
    series = nib.load(tmp_path / "a.ica/filtered_func_data.nii.gz")
    assert (series.header.get_zooms()[3], series.get_fdata().max()) == (pytest.approx(0.8), 501)


def test_fslpy_opens_our_folder_and_finds_each_spectrums_peak(tmp_path):
    mask, times_s = np.ones((3, 4, 5), bool), 2.0 * np.arange(100)
    mixing = np.sin(2 * np.pi * np.outer(times_s, [0.05, 0.2]))
    maps = np.arange(120, dtype=np.float32).reshape(2, 60)
    grid = Grid(mask.shape, np.eye(4))
    write_folder(tmp_path / "a.ica", Components(maps, mixing, mask, grid, 2), np.ones(mask.shape))
    assert melodicanalysis.isMelodicDir(tmp_path / "a.ica")
    image = MelodicImage(str(tmp_path / "a.ica"))
    assert image.getComponentTimeSeries(1) == pytest.approx(mixing[:, 1], abs=1e-6)
    assert np.array_equal(image.data[..., 1].ravel(), maps[1])
    spectrum = image.getComponentPowerSpectrum(0)
    assert (spectrum.argmax() + 1) / len(spectrum) * 0.25 == pytest.approx(0.05)


def test_real_melodic_output_is_read_as_fslpy_reads_it(real_data):
    folder = real_data / "melodic-pixar"
    assert np.array_equal(read_mix(folder), melodicanalysis.getComponentTimeSeries(str(folder)))
    path = find_labels([folder])
    assert list(read_labels(path).noise) == fixlabels.loadLabelFile(path, returnIndices=True)[2]


@given(st.lists(st.sampled_from(["artefact", "signal", "focus"]), min_size=1, max_size=30))
def test_labels_survive_a_round_trip_through_fslpy(tmp_path_factory, classes):
    folder = tmp_path_factory.mktemp("labels")
    write_labels(folder / "ours.txt", "a.ica", classes)
    ica, tags, noise = fixlabels.loadLabelFile(folder / "ours.txt", returnIndices=True)
    fixlabels.saveLabelFile(tags, folder / "theirs.txt", ica)
    back = read_labels(folder / "theirs.txt")
    numbers = {name: [n for n, c in enumerate(classes, 1) if c == name] for name in set(classes)}
    assert list(back.noise) == list(noise) == numbers.get("artefact", [])
    assert list(back.epileptic) == numbers.get("focus", [])
    assert (back.n_rows, back.folder.name) == (len(classes), "a.ica")


@pytest.mark.parametrize(
    ("text", "noise"),
    [
        (
            "a.ica\r\n1, Signal, False\r\n2, Movement, Cardiac, True\r\n3, unknown, True\r\n[2]",
            (2,),
        ),
        ("a.ica\n1, Signal, False, 0.93\n2, Noise, True, 0.04\n[2]\n\n", (2,)),
        ("2 runs.ica\n[2, 4]", (2, 4)),
        ("[4,2]", (2, 4)),
        ("2,4\n", (2, 4)),
        ("2 4", (2, 4)),
        ("2", (2,)),
        ("[]", ()),
        ("", ()),
    ],
)
def test_every_form_of_label_file_is_read(tmp_path, text, noise):
    (tmp_path / "labels.txt").write_text(text)
    assert read_labels(tmp_path / "labels.txt").noise == noise


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[0, 2]", "component 0"),
        ("[2, 4]", "up to 4, but the decomposition has 3"),
        ("a\n1, Signal, False\n2, Noise, True\n[2]", "up to 2"),
        ("a\n0, Signal, False\n1, Noise, True\n2, Noise, True\n[1, 2]", "from 1"),
        ("a\n1, Signal, False\n2, Noise, True\n3, Noise, True\n[2]", "component 3"),
        ("some notes", "no labels"),
    ],
)
def test_labels_that_cannot_be_this_runs_are_refused(tmp_path, text, cause):
    (tmp_path / "labels.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels.txt").require_count(3)


@given(st.text("0123456789,[] \nSignalNoise.-", max_size=40))
def test_any_label_file_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("labels") / "odd.txt"
    path.write_text(text)
    try:
        assert all(number >= 1 for number in read_labels(path).noise)
    except InputError as error:
        assert "odd.txt" in str(error)


def test_maps_for_fix_are_the_t_values_of_a_regression():
    rng = np.random.default_rng(0)
    mixing, series = rng.normal(size=(60, 3)), rng.normal(size=(60, 8)).astype(np.float32)
    run = SimpleNamespace(series=series, mask=None, grid=None, tr_s=2)
    weights, squares, *_ = np.linalg.lstsq(mixing, series)
    errors = np.sqrt(np.outer(np.diag(np.linalg.inv(mixing.T @ mixing)), squares / 57))
    assert on_melodics_scale(run, mixing).maps == pytest.approx(weights / errors, abs=1e-4)
