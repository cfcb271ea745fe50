"""Field maps: which one a run gets, and whether a known field is undone in direction and size."""

import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from benchmarks.preprocess.distortion import errors_mm
from benchmarks.preprocess.fields import READOUT_S, distorted, field_hz, points_of, write_field_map
from bids_app.cli.pages import draw_page
from bids_app.cli.parser import parse_settings
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.field_maps import find_field_map
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import read_entities
from neurofoci.errors import InputError
from neurofoci.imaging.nifti import read_volume
from neurofoci.preprocess.fieldmaps.field_images import FieldImage, check_field_map, read_distortion
from neurofoci.preprocess.fieldmaps.gradient_echo import unwrap
from neurofoci.preprocess.fieldmaps.phase_units import in_radians
from tests.commands import neurofoci, validator_errors
from tests.preprocess import phantom, study


def stored_mean(folder, storage):
    shape, affine = phantom.lattice(storage, 4, height_mm=150)
    data = 1000 * phantom.scan(shape, affine, np.eye(4), phantom.BOLD)[0]
    return nib.load(phantom.save(folder / "mean.nii", data, affine, storage))


@pytest.mark.parametrize(
    ("kind", "direction", "storage"),
    [
        ("phasediff", "j-", "LAS"),
        ("phasediff", "i", "PSR"),
        ("phases", "j", "oblique"),
        ("phases", "k-", "PSR"),
        ("fieldmap", "i-", "LAS"),
        ("fieldmap", "k", "RAS"),
        ("one opposite", "j-", "oblique"),
        ("two opposites", "i", "LAS"),
    ],
)
def test_a_known_field_is_found_from_each_kind_of_map(tmp_path, kind, direction, storage):
    errors = errors_mm(stored_mean(tmp_path, storage), kind, direction, tmp_path)
    assert errors["before"] > 4 and errors["after"] < 0.25 * errors["before"]
    assert errors["elsewhere"] < 0.6


def test_phase_is_unwrapped_around_a_patch_of_noise():
    x, y, _ = np.indices((30, 30, 6))
    true, dark = 0.04 * (x - 9) ** 2 - 0.9 * y, (abs(x - 15) < 5) & (abs(y - 15) < 5)
    measured = np.where(dark, np.random.default_rng(0).uniform(-9, 9, x.shape), true)
    found = unwrap(np.angle(np.exp(1j * measured)), np.where(dark, 0.05, 1), x > 1)
    assert np.ptp((found - true)[~dark & (x > 1)]) < 1e-4


def test_a_response_is_put_back_in_place_through_the_command(tmp_path):
    """The field moves the marker by 13 mm. A second run's sidecar has the wrong direction."""
    root, out = tmp_path / "raw", tmp_path / "out"
    centre = 0.9 * phantom.MARKER_MM - [0, 45, -25]
    study.write_t1w(root, "a", "RAS", np.eye(4))
    study.write_bold(root, "a", "oblique", np.eye(4), height_mm=130)
    (path := root / "sub-a/func/sub-a_task-rest_bold.json").unlink()
    image = nib.load(path.with_suffix(".nii"), mmap=False)
    data, hz = image.get_fdata(), field_hz(points_of(image.shape, image.affine) - centre)
    series = np.stack([distorted(volume, hz, "j-") for volume in np.moveaxis(data, 3, 0)], -1)
    path.with_suffix(".nii").unlink()
    names = [f"func/sub-a_task-{task}_bold.nii" for task in ("right", "wrong")]
    for name, direction in zip(names, ("j-", "j"), strict=True):
        nib.Nifti1Image(series, image.affine).to_filename(root / "sub-a" / name)
        sidecar = {"PhaseEncodingDirection": direction, "EffectiveEchoSpacing": READOUT_S / 50}
        (root / "sub-a" / name).with_suffix(".json").write_text(
            json.dumps(sidecar | {"RepetitionTime": 2})
        )
    mean = nib.Nifti1Image(data[..., 0], image.affine)
    write_field_map(root / "sub-a/fmap/sub-a", "phasediff", mean, centre, "j-", IntendedFor=names)

    _, ready, failed = study.preprocessed(root, out)

    run = ready["a", "bold"]
    result = nib.load(run.path)
    response = result.get_fdata()[..., 6:] @ study.COURSE[6:]
    assert np.linalg.norm(phantom.centre_mm(response, result.affine) - phantom.MARKER_MM) < 3
    assert run.entities["task"] == "right"
    assert run.metadata["DistortionCorrection"] == "phase difference"
    (reason,) = failed.values()
    assert "task-wrong" in reason and "One sign is wrong" in reason
    assert b"distortion (phase difference)" in draw_page(out, "sub-a")["sub-a.html"]
    assert validator_errors(out) == []


RUN = "ses-b/func/sub-a_ses-b_task-rest_run-2_bold.nii.gz"
PHASEDIFF, MAGNITUDE = (f"ses-b/fmap/sub-a_ses-b_{end}" for end in ("phasediff", "magnitude1"))
OLD, FIRST, SECOND = (
    f"ses-{ses}/fmap/sub-a_ses-{ses}_run-{run}_fieldmap" for ses, run in ("a2", "b1", "b2")
)
AP, PA = (f"ses-b/fmap/sub-a_ses-b_dir-{way}_epi" for way in ("AP", "PA"))
PAIRS = [f"ses-b/fmap/sub-a_ses-b_dir-{d}_run-0{n}_epi" for d in ("AP", "PA") for n in "12"]
OTHER_RUN, FOR_RUN, NAMED = (
    "ses-b/func/sub-a_ses-b_task-rest_dir-PA_bold",
    {"IntendedFor": RUN},
    {"B0FieldIdentifier": "b0"},
)


@pytest.mark.parametrize(
    ("source", "files", "expected"),
    [
        (None, {PHASEDIFF: FOR_RUN, MAGNITUDE: {}, AP: {}}, [PHASEDIFF, MAGNITUDE]),
        (None, {AP: {"IntendedFor": [f"bids::sub-a/{RUN}"]}, PA: FOR_RUN}, [AP, PA]),
        (None, {AP: {"IntendedFor": RUN.replace("run-2", "run-1")}, PA: NAMED}, []),
        (None, {OLD: FOR_RUN, FIRST: FOR_RUN, SECOND: FOR_RUN}, [SECOND]),
        ("b0", {PHASEDIFF: FOR_RUN, AP: NAMED, PA: {"B0FieldIdentifier": ["x", "b0"]}}, [AP, PA]),
        (["b0"], {OLD: NAMED, FIRST: NAMED}, [FIRST]),
        (None, dict.fromkeys(PAIRS, FOR_RUN), [PAIRS[1], PAIRS[3], PAIRS[0], PAIRS[2]]),
        ("b0", {OTHER_RUN: NAMED, RUN[:-7]: NAMED}, [OTHER_RUN]),
    ],
)
def test_a_run_gets_the_field_map_that_is_named_for_it(tmp_path, source, files, expected):
    person = tmp_path / "sub-a"
    for name, sidecar in files.items():
        (person / name).parent.mkdir(parents=True, exist_ok=True)
        (person / f"{name}.nii.gz").touch()
        (person / f"{name}.json").write_text(json.dumps(sidecar))
    run = Scan(person / RUN, "bold", read_entities(RUN), metadata={"B0FieldSource": source})
    dataset = Dataset("raw", tmp_path, parse_settings([str(tmp_path), "out", "participant"]))
    assert find_field_map(run, dataset) == [person / f"{name}.nii.gz" for name in expected]


ENCODED = {"PhaseEncodingDirection": "j", "TotalReadoutTime": 0.03}
ECHOES = {"EchoTime1": 0.005, "EchoTime2": 0.007}


@pytest.mark.parametrize(
    ("own", "images", "message"),
    [
        ({"PhaseEncodingAxis": "j"}, {"epi": ENCODED}, "PhaseEncodingDirection is not given"),
        (ENCODED, {"epi": ENCODED}, "has the opposite"),
        ({"PhaseEncodingDirection": "j"}, {"phasediff": ECHOES}, "TotalReadoutTime"),
        (ENCODED | {"TotalReadoutTime": 30}, {"phasediff": ECHOES}, "in seconds"),
        (ENCODED, {"phasediff": ECHOES}, "no magnitude1"),
        (ENCODED, {"phasediff": {"EchoTime1": 5, "EchoTime2": 7}, "magnitude1": {}}, "5 and 7"),
        (ENCODED, {"phasediff": ECHOES | {"EchoTime1": 0.009}, "magnitude1": {}}, "earlier one"),
        (ENCODED, {"phase1": {}, "magnitude1": {}}, "no phase2"),
        (ENCODED, {"fieldmap": {}, "magnitude": {}}, "Units is not given"),
    ],
)
def test_a_field_map_that_cannot_be_used_says_why(tmp_path, own, images, message):
    path = str(phantom.save(tmp_path / "a.nii", np.ones((8, 8, 8)), np.eye(4), "RAS"))
    field_map = [FieldImage(path, *image) for image in images.items()]
    with pytest.raises(InputError, match=message):
        check_field_map(FieldImage(path, "bold", own), field_map)


@pytest.mark.parametrize(
    ("low", "turn"),
    [(0, 360), (-180, 360), (0, 256), (0, 1024), (0, 2048), (0, 4096), (-4096, 8192), (0, 1)],
)
def test_phase_in_any_range_gives_the_whole_field(low, turn):
    turns = np.random.default_rng(0).uniform(0, 1, (20, 20, 20))
    turns[5:15] = np.linspace(0.3, 0.7, 20)
    stored = low + (np.floor(turns * turn) if turn > 1 else turns)
    radians = in_radians("a.nii", stored)
    assert radians[9, 9, -1] - radians[9, 9, 0] == pytest.approx(0.4 * 2 * np.pi, rel=0.015)


def test_masked_phase_of_an_unknown_range_is_refused():
    stored = np.zeros((20, 20, 20))
    stored[5:15] = np.linspace(100, 200, 20)
    with pytest.raises(InputError, match="unit is unknown"):
        in_radians("a.nii", stored)
    assert np.allclose(in_radians("a.nii", stored, "degrees"), np.radians(stored))


def dry_run(root, kind, capsys, spoil=lambda stem: None):
    """The exit code and the output, for a run with a field map that `spoil` may change."""
    mean, run = stored_mean(root, "RAS"), root / "sub-a/func/sub-a_task-rest_bold.nii"
    series = np.repeat(mean.get_fdata()[..., None], 12, axis=3)
    phantom.save(run, series, mean.affine, "RAS", RepetitionTime=2, **ENCODED)
    stem = root / "sub-a/fmap/sub-a"
    write_field_map(stem, kind, mean, np.zeros(3), "j", IntendedFor=run.name)
    spoil(stem)
    code = neurofoci(root, root.with_name("out"), "participant", "--dry-run")
    return code, "".join(capsys.readouterr())


def copied(source, target):
    return lambda stem: shutil.copyfile(f"{stem}_{source}.nii", f"{stem}_{target}.nii")


def in_tesla(stem):
    sidecar = Path(f"{stem}_fieldmap.json")
    sidecar.write_text(sidecar.read_text().replace("rad/s", "T"))


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("phasediff", copied("magnitude1", "phasediff"), "phasediff.nii: it holds a magnitude"),
        ("phasediff", copied("phasediff", "magnitude1"), "magnitude1.nii: it holds phase"),
        ("phases", copied("phase1", "magnitude1"), "magnitude1.nii: it holds phase"),
        ("phases", copied("phase1", "phase2"), "the same image as phase1"),
        ("two opposites", copied("dir-A_epi", "dir-B_epi"), "hold the same image"),
        ("fieldmap", in_tesla, "Correct Units"),
    ],
)
def test_a_dry_run_names_the_file_that_holds_the_wrong_thing(
    tmp_path, capsys, kind, spoil, message
):
    code, output = dry_run(tmp_path / "raw", kind, capsys, spoil)
    assert code == 65 and message in output and "PhaseEncodingDirection" not in output


def test_images_that_belong_to_a_run_and_are_not_used_are_named(tmp_path, capsys):
    unused = ["task-rest_part-phase_bold.nii", "task-rest_bold_e2.nii", "task-rest_sbref.nii"]

    def add_images(stem):
        for name in [*unused, "task-other_sbref.nii"]:
            (stem.parents[1] / f"func/sub-a_{name}").touch()

    code, output = dry_run(tmp_path / "raw", "phases", capsys, add_images)
    (note,) = (line for line in output.splitlines() if "not used" in line)
    assert code == 0 and note.count("sub-a") == 4
    assert all(name in note for name in [*unused, "magnitude2"])


def test_scans_that_are_encoded_alike_are_no_field_map(tmp_path):
    mean = stored_mean(tmp_path, "RAS")
    noisy = mean.get_fdata() + np.random.default_rng(0).normal(0, 15, mean.shape)
    other = phantom.save(tmp_path / "epi.nii", abs(noisy), mean.affine, "RAS")
    run = FieldImage(mean.get_filename(), "bold", ENCODED)
    epi = FieldImage(str(other), "epi", ENCODED | {"PhaseEncodingDirection": "j-"})
    with pytest.raises(InputError, match="distorted alike"):
        read_distortion(run, read_volume(run.path), [epi])
