"""Raw BIDS files of the phantom, and their preprocessing without the analyses."""

import json

import numpy as np

from bids_app.cli.parser import parse_settings
from bids_app.cli.plan import make_plan
from bids_app.engine.runner import open_runner
from bids_app.preprocess.stage import preprocess
from tests.preprocess import phantom
from tests.preprocess.phantom import rigid

N_VOLUMES, JUMP_AT, JUMP_MM = 24, 18, (2.0, 0.0, -1.0)
COURSE = np.sin(2 * np.pi * np.arange(N_VOLUMES) / 6)
FRAME_LEVELS, FRAME_DURATIONS = (200, 700, 1000), (60, 300, 600)


def write_t1w(root, sub, storage, position):
    """The marker is a hole, with a lesion mask."""
    shape, affine = phantom.lattice(storage, 2.5, position)
    image, marker = phantom.scan(shape, affine, position, phantom.T1W)
    gain = np.exp(np.linspace(-0.3, 0.3, shape[1]))[:, None]
    noise = np.random.default_rng(0).normal(0, 0.01, shape)
    data = 500 * abs(image * (1 - 0.7 * marker) * gain + noise)
    phantom.save(root / f"sub-{sub}/anat/sub-{sub}_T1w.nii", data, affine, storage)
    lesion = root / f"sub-{sub}/anat/sub-{sub}_label-lesion_roi.nii"
    phantom.save(lesion, marker > 0.1, affine, "LAS")


def write_bold(root, sub, storage, position, height_mm=150, echo_times=(), n_bright=0, blank=()):
    """The marker follows `COURSE`, and the head jumps once."""
    shape, affine = phantom.lattice(storage, 4, position, height_mm)
    poses = [position, rigid(shift_mm=JUMP_MM) @ position]
    scans = [phantom.scan(shape, affine, pose, phantom.BOLD) for pose in poses]
    volumes = [
        scans[t >= JUMP_AT][0] * (1 + 0.1 * COURSE[t] * scans[t >= JUMP_AT][1])
        for t in range(N_VOLUMES)
    ]
    data = 1000 * np.stack(volumes, axis=-1)
    data[..., :n_bright] *= 2
    data += np.random.default_rng(1).normal(0, 2, data.shape)
    data[..., list(blank)] = 0
    stem = root / f"sub-{sub}/func/sub-{sub}_task-rest"
    if not echo_times:
        phantom.save(
            stem.with_name(f"{stem.name}_bold.nii"), data, affine, storage, RepetitionTime=2
        )
    for number, time in enumerate(echo_times, 1):
        path = stem.with_name(f"{stem.name}_echo-{number}_bold.nii")
        phantom.save(
            path, data * np.exp(-time / 0.04), affine, storage, RepetitionTime=2, EchoTime=time
        )


def write_pet(root, sub, storage, position, dynamic=True):
    """The marker is twice as hot. In a dynamic scan, each frame lies 3 mm from the last."""
    shape, affine = phantom.lattice(storage, 3, position)
    frames = []
    for index, level in enumerate(FRAME_LEVELS if dynamic else [1000]):
        pose = rigid(shift_mm=(3 * index, 0, 0)) @ position
        image, marker = phantom.scan(shape, affine, pose, phantom.FDG)
        frames.append(level * image * (1 + marker))
    timing = {"FrameTimesStart": [0, 60, 360], "FrameDuration": FRAME_DURATIONS} if dynamic else {}
    path = root / f"sub-{sub}/pet/sub-{sub}_pet.nii"
    phantom.save(path, np.stack(frames, axis=-1), affine, storage, TracerName="FDG", **timing)


def preprocessed(root, out, *options):
    """The settings, the template-space scans by person and modality, and the failures."""
    (root / "dataset_description.json").write_text(
        json.dumps({"Name": "x", "BIDSVersion": "1.10.0"})
    )
    settings = parse_settings([str(root), str(out), "participant", "--nprocs", "1", *options])
    with open_runner(settings) as runner:
        done, failed = preprocess(make_plan(settings).scans, runner)
    ready = {(raw.entities["sub"], raw.modality): scan for raw, scan in done.items()}
    return settings, ready, failed
