"""Brain masks and the fine warp against DLMUSE labels, beside ANTsPy's SyN on one thread.

    python -m benchmarks.preprocess.registration --data DIR --ants-python VENV/bin/python

DIR holds ixi-raw and ixi-raw-labels. ANTsPy caps numpy, so it has an environment of its own. It
is given our bias-corrected, skull-stripped brains and the same 2 mm template.
"""

import argparse
import os
import subprocess
import time
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.imaging.template import template_grid, template_on
from neurofoci.preprocess.anat.brain_extraction import extract_brain, find_brain
from neurofoci.preprocess.anat.template_warp import fine_warp
from neurofoci.preprocess.registration.itk import linear, pull
from neurofoci.progress import track

TUNED_ON = ("sub-IXI015", "sub-IXI034", "sub-IXI167", "sub-IXI383")
GRID = template_grid(2)
_WHITE = (35, 40, 41, 61, 62, *range(81, 96))
_NO_TISSUE = (0, 1, 4, 11, 46, 49, 50, 51, 52, 63, 64)
_FIRST_STRUCTURE = 2  # 0 is background, and 1 the fluid around the brain


def read_person(data: Path, person: str) -> tuple[Volume, Volume]:
    t1w = read_volume(data / "ixi-raw" / person / "anat" / f"{person}_T1w.nii.gz")
    return t1w, read_volume(data / "ixi-raw-labels" / f"{person}_dseg.nii.gz")


def grey_and_white(labels: Volume) -> tuple[Array, Array]:
    white = np.isin(labels.data, _WHITE)
    return (~white & ~np.isin(labels.data, _NO_TISSUE)).astype(float), white.astype(float)


def held_out_people(data: Path) -> list[str]:
    return sorted(p.name for p in (data / "ixi-raw").glob("sub-*") if p.name not in TUNED_ON)


def dice(one: Array, other: Array) -> float:
    return float(2 * (one & other).sum() / (one.sum() + other.sum()))


def label_overlap(labels: list[Array]) -> tuple[float, float]:
    """Dice over all pairs of people: the mean of the structures, and weighted by their size."""
    flat = [image.astype(int).ravel() for image in labels]
    size = max(image.max() for image in flat) + 1
    counts = np.array([np.bincount(image, minlength=size) for image in flat])
    kept = (counts > 0).all(axis=0) & (np.arange(size) >= _FIRST_STRUCTURE)
    scores = []
    for i, j in combinations(range(len(flat)), 2):
        shared = np.bincount(flat[i][flat[i] == flat[j]], minlength=size)[kept]
        total = (counts[i] + counts[j])[kept]
        scores.append([np.mean(2 * shared / total), 2 * shared.sum() / total.sum()])
    mean, weighted = np.mean(scores, axis=0)
    return float(mean), float(weighted)


def ants_syn(python: str, brain: Volume, labels: Volume) -> tuple[Array, float]:
    template = Volume(template_on(GRID, "t1"), GRID)
    with TemporaryDirectory() as folder:
        paths = [f"{folder}/{name}.nii" for name in ("template", "brain", "labels", "warped")]
        for path, volume in zip(paths, (template, brain, labels), strict=False):
            write_volume(path, volume.data, volume.grid)
        settings = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1", "ANTS_RANDOM_SEED": "1"}
        command = [python, str(Path(__file__).with_name("ants_peer.py")), *paths]
        seconds = float(subprocess.check_output(command, env=os.environ | settings))
        return read_volume(paths[-1]).data, seconds


def compare(data: Path, people: list[str], python: str | None) -> None:
    results: dict[str, list[tuple[Array, float]]] = {}
    masks, whole = [], []
    for person in track(people, "people"):
        t1w, labels = read_person(data, person)
        started = time.process_time()
        anatomy, start = extract_brain(t1w)
        extracted = time.process_time()
        warp = fine_warp(anatomy, start)
        warp.inverse()  # SyN gives one too
        warped = time.process_time()
        find_brain(t1w, None)  # part of the extraction, and the warp's start: count it for both
        seconds = time.process_time() - extracted
        masks.append(dice(anatomy.mask, labels.data > 0))
        whole.append(warped - started)
        peers = {"ANTsPy SyN": ants_syn(python, anatomy.brain(2), labels)} if python else {}
        for name, result in {
            "affine alone": (pull(labels, linear(warp.matrix), GRID, 0), np.nan),
            "fine warp": (pull(labels, warp.forward(), GRID, 0), seconds),
            **peers,
        }.items():
            results.setdefault(name, []).append(result)
    rows = {
        name: [*label_overlap([image for image, _ in found]), np.mean([s for _, s in found])]
        for name, found in results.items()
    }
    print(pd.DataFrame(rows, ["mean Dice", "weighted Dice", "CPU s"]).T.round(3))
    print(f"{len(people)} people: {' '.join(people)}")
    print(f"Brain mask Dice {np.mean(masks):.3f}. From the raw head: {np.mean(whole):.1f} CPU s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--ants-python", help="without it, ANTsPy is left out")
    parser.add_argument("--every", type=int, default=3, help="take every Nth held-out person")
    args = parser.parse_args()
    with threadpool_limits(1):
        compare(args.data, held_out_people(args.data)[:: args.every], args.ants_python)


if __name__ == "__main__":
    main()
