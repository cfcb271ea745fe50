"""Raw scans through the command, beside a checkout of another version.

    python -m benchmarks.preprocess.speed --data DIR --work WORK --other CHECKOUT

The long run is the real one, repeated to 709 volumes. The PET is simulated, in a body scanner's
field of view. Preprocessing ends when the terminal names the first step that follows it.
"""

import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec

from benchmarks.common.measuring import FROM_CHECKOUT
from benchmarks.preprocess.dynamic_pet import fdg_uptake, simulate_pet
from benchmarks.preprocess.registration import grey_and_white, read_person
from neurofoci.imaging.grid import Grid, Volume
from neurofoci.imaging.nifti import write_frames
from neurofoci.preprocess.registration.morphology import foreground
from neurofoci.tables import read_json, write_json

_LONG_VOLUMES, _PET_MARGINS = 709, [(124, 124), (116, 116), (27, 28)]


def write_long_run(data: Path, root: Path) -> None:
    shutil.copytree(data / "studyforrest-raw", root, copy_function=shutil.copyfile)
    image = nib.load(path := next(root.rglob("*_bold.nii.gz")))
    series = np.asarray(image.dataobj, np.float32)
    series = series[..., np.arange(_LONG_VOLUMES) % image.shape[3]]
    series += np.random.default_rng(0).normal(0, 0.005 * series.std(), series.shape)
    nib.Nifti1Image(series, image.affine, image.header).to_filename(path)


def write_wide_pet(data: Path, root: Path) -> None:
    t1w, labels = read_person(data, "sub-IXI104")
    uptake = Volume(fdg_uptake(*grey_and_white(labels), foreground(t1w)), t1w.grid)
    timing = {"FrameTimesStart": list(range(1800, 3600, 300)), "FrameDuration": [300] * 6}
    pet = simulate_pet(uptake, *timing.values(), np.random.default_rng(0))
    frames = [np.pad(frame, _PET_MARGINS) for frame in pet.frames]
    corner = from_matvec(np.eye(3), [-before for before, _ in _PET_MARGINS])
    (root / "sub-01/pet").mkdir(parents=True)
    grid = Grid(frames[0].shape, pet.grid.affine @ corner)
    write_frames(root / "sub-01/pet/sub-01_pet.nii.gz", frames, grid, len(frames))
    write_json(root / "sub-01/pet/sub-01_pet.json", timing | {"TracerName": "FDG"})
    write_json(root / "dataset_description.json", {"Name": "Wide PET", "BIDSVersion": "1.10.0"})


def busy_s() -> float:
    """The CPU seconds that the whole machine has used, on Linux."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(checkout: Path, root: Path, out: Path, options: list[str]) -> dict[str, float]:
    shutil.rmtree(out, ignore_errors=True)
    command = [*FROM_CHECKOUT, str(root), str(out), "participant", *options]
    busy, started = busy_s(), time.perf_counter()
    with subprocess.Popen(
        command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        lines = [(time.perf_counter(), line) for line in process.stderr]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("".join(line for _, line in lines))
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    first = next(when for when, line in lines if line.startswith("sub-") and "ing" in line)
    after = next(when for when, line in lines if "_focus: " in line or "drawing reports" in line)
    scores = sorted(out.glob("sub-*/*/*desc-registration_metrics.json"))
    return {
        "preprocessing s": after - first,
        "command s": wall_s,
        "CPU s": cpu_s,
        "series MB": sum(p.stat().st_size for p in out.rglob("*desc-preproc_bold.nii.gz")) / 1e6,
        "cores used by others": (busy_s() - busy - cpu_s) / wall_s,
        **{f"{path.parent.name} score": read_json(path)["score"] for path in scores},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--data", "--work", "--other"):
        parser.add_argument(name, type=lambda text: Path(text).resolve(), required=True)
    args, passed_on = parser.parse_known_args()
    for name, write in {"long": write_long_run, "pet": write_wide_pet}.items():
        if not (args.work / name).exists():
            write(args.data, args.work / name)
    cases = {
        "studyforrest": (args.data / "studyforrest-raw", []),
        "709 volumes": (args.work / "long", []),
        "wide PET, no T1w": (args.work / "pet", ["--modality", "pet"]),
    }
    rows = {
        (case, version): measure(checkout, root, args.work / "out", options + passed_on)
        for case, (root, options) in cases.items()
        for version, checkout in {"other": args.other, "this": Path(__file__).parents[2]}.items()
    }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
