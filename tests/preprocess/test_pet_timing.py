"""PET frames, as scanners, converters and PETPrep describe them."""

import json

import numpy as np
import pytest
from scipy.integrate import quad

from bids_app.cli.parser import parse_settings
from bids_app.inputs.companions import with_raw_sidecar
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.scan import Scan
from neurofoci.errors import InputError
from neurofoci.preprocess.pet.frame_weights import frame_weights
from neurofoci.preprocess.pet.static_image import read_pet_frames
from tests.preprocess import phantom

HOUR = {"FrameTimesStart": [0, 1200, 2400, 3000], "FrameDuration": [1200, 1200, 600, 600]}
SHUFFLED = {"FrameDuration": [600, 1200, 600, 1200]}


@pytest.mark.parametrize(
    ("sidecar", "window", "expected"),
    [
        ({"FrameTimesStart": [0, 60, 360], "FrameDuration": [60, 300, 600]}, None, [60, 300, 600]),
        (HOUR, None, [0, 600, 600, 600]),
        (HOUR, (10, 45), [600, 1200, 300, 0]),
        (HOUR | {"InjectionStart": -600}, (10, 45), [1200, 900, 0, 0]),
        (HOUR | {"FrameDuration": [1200, 2400, 3000, 3600]}, None, [0, 600, 600, 600]),
        (SHUFFLED | {"FrameTimesStart": [3000, 0, 2400, 1200]}, None, [600, 0, 600, 600]),
        (SHUFFLED | {"FrameReferenceTime": [3000, 0, 2400, 1200]}, None, [600, 0, 600, 600]),
        (SHUFFLED | {"FrameReferenceTime": [3300, 600, 2700, 1800]}, (0, 30), [0, 1200, 0, 600]),
        (SHUFFLED | {"FrameReferenceTime": [33e5, 6e5, 27e5, 18e5]}, None, [600, 0, 600, 600]),
        ({"FrameDuration": [300000, 300000]}, None, [300, 300]),
        ({"FrameDuration": [3e5, 3e5], "FrameTimesStart": [1800, 2100]}, (31, 40), [240, 300]),
        ({key: [1000 * time for time in HOUR[key]] for key in HOUR}, (10, 45), [600, 1200, 300, 0]),
        ({"VolumeTiming": [0, 1200, 2400], "AcquisitionDuration": 1200}, None, [0, 600, 1200]),
        ({"FrameDuration": [600, 600], "FrameTimesStart": [0, 5400]}, None, [0, 600]),
    ],
)
def test_frames_count_by_their_seconds_in_the_window(sidecar, window, expected):
    chosen = frame_weights("a_pet.nii", sidecar, len(expected), window)
    assert chosen.used.tolist() == np.flatnonzero(expected).tolist()
    assert chosen.weights == pytest.approx(np.array(expected)[chosen.used] / sum(expected))


def test_frames_without_decay_correction_get_it():
    sidecar = HOUR | {"ImageDecayCorrected": False, "TracerRadionuclide": "11C"}
    times = zip(*HOUR.values(), strict=True)
    measured = np.array([quad(lambda t: 0.5 ** (t / 1222), s, s + d)[0] / d for s, d in times])
    chosen = frame_weights("a_pet.nii", sidecar, 4)
    assert chosen.weights @ measured[chosen.used] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(
    ("sidecar", "n_frames", "window", "message"),
    [
        (
            {"FrameDuration": [60] * 7, "FrameTimesStart": list(range(0, 540, 60))},
            7,
            None,
            "7 frames, FrameDuration has 7 values and FrameTimesStart has 9",
        ),
        ({}, 4, None, "FrameDuration has 0"),
        (HOUR | {"FrameTimesStart": [0, 20, 40, 50]}, 4, None, "frames 1 and 2 overlap"),
        (HOUR | {"FrameTimesStart": [0, 1200, 2400, 2400]}, 4, None, "frames 3 and 4 overlap"),
        (HOUR | {"FrameDuration": [1200, 0, 600, 600]}, 4, None, "frame 2 has no length"),
        (HOUR | {"FrameDuration": [1200, 1200, None, 600]}, 4, None, "value 3 is not"),
        (HOUR | {"FrameDuration": [20, 20, 10, 10]}, 4, None, "look like minutes"),
        ({"FrameDuration": [5] * 12}, 12, None, "look like minutes"),
        (HOUR | {"FrameReferenceTime": [1, 9, 2, 3]}, 4, None, "place of frame 2"),
        (HOUR | {"InjectionStart": 36000}, 4, None, "-10.0 hours after"),
        (HOUR | {"InjectionStart": "n/a"}, 4, (10, 45), "no InjectionStart"),
        (HOUR, 4, (50, 80), "from 0 to 60 minutes"),
        (HOUR, 4, (50, 20), "from 0 to 60 minutes"),
        (HOUR | {"ImageDecayCorrected": False}, 4, None, "TracerRadionuclide"),
    ],
)
def test_impossible_frames_name_the_sidecar(sidecar, n_frames, window, message):
    with pytest.raises(InputError, match=rf"sub-01_pet\.json.*{message}"):
        frame_weights("sub-01_pet.nii.gz", sidecar, n_frames, window)


def test_the_published_sidecars_are_all_read(real_data):
    sidecars = [json.loads(p.read_text()) for p in real_data.glob("layouts/pet*/**/*_pet.json")]
    assert len(sidecars) > 3
    for sidecar in sidecars:
        start, end = frame_weights("a_pet.nii", sidecar, len(sidecar["FrameDuration"])).window_s
        assert end - start == 1800 and 0 < end - sidecar["FrameTimesStart"][-1] <= 600


def test_only_a_frame_before_the_tracer_arrives_may_be_empty(tmp_path):
    chosen = frame_weights("a_pet.nii", {"FrameDuration": [30, 300, 300]}, 3)
    data = np.random.default_rng(0).random((8, 8, 8, 3))
    early, late = (
        phantom.save(tmp_path / f"{name}.nii", data * kept, 4 * np.eye(4), "RAS")
        for name, kept in {"early": [0, 1, 1], "late": [1, 1, 0]}.items()
    )
    assert len(read_pet_frames(early, chosen)) == 3
    with pytest.raises(InputError, match=r"late\.nii: frame 3 is empty"):
        read_pet_frames(late, chosen)


@pytest.mark.parametrize("where", ["given", "around", "linked", "nowhere"])
def test_a_petprep_scan_gets_what_only_the_raw_sidecar_says(tmp_path, where):
    raw = tmp_path / "raw"
    root = raw / "derivatives/petprep" if where == "around" else tmp_path / "petprep"
    links = {"raw": "../raw"} if where == "linked" else {}
    files = {
        raw / "sub-a/pet/sub-a_pet.json": {"FrameTimesStart": [0], "Units": "Bq/mL"},
        raw / "pet.json": {"InjectionStart": -1800, "TracerName": "FDG"},
        root / "dataset_description.json": {
            "GeneratedBy": [{"Name": "PETPrep"}],
            "DatasetLinks": links,
        },
    }
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    settings = parse_settings([str(raw if where == "given" else root), "out", "participant"])
    path = root / "sub-a/pet/sub-a_space-MNI_desc-preproc_pet.nii"
    own = {"VolumeTiming": [0, 600], "AcquisitionDuration": [600, 600]}
    scan = Scan(path, "pet", {"sub": "a"}, "MNI", metadata=own)
    metadata = with_raw_sidecar(scan, Dataset("x", root, settings)).metadata
    window_s = frame_weights(path, metadata, 2).window_s
    expected = (None, None) if where == "nowhere" else ("FDG", (1800, 3000))
    assert (metadata.get("TracerName"), window_s) == expected
    assert "Units" not in metadata
