"""What denoising leaves of the real runs' own networks, also under a poor registration.

    python -m benchmarks.focus.networks --data DIR --work DIR

A network's own time course is the mean of its nodes (Seitzman et al. 2018) from 0.01 to 0.1 Hz,
less what head motion, white matter and the ventricles explain. No component enters it.
"""

from dataclasses import replace
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.focus.denoising import denoised, ventricles
from benchmarks.focus.hybrids import RealRun, kept, read_arguments, real_people
from neurofoci.imaging.grid import Array, unmask
from neurofoci.imaging.template import template_mask, template_on

NETWORKS = (
    *("SomatomotorDorsal", "SomatomotorLateral", "Visual", "Auditory"),
    *("DefaultMode", "FrontoParietal", "DorsalAttention", "CinguloOpercular"),
)
SHIFTS_MM = (0, 5, -5)
_TOP_MM, _NODE_MM = 75.0, 7.0


def main() -> None:
    args = read_arguments(__doc__)
    left = variance_left(args.data, args.work)
    for by in ("shift_mm", "network", "person"):
        print(left.groupby(by)[["neurofoci", "aroma"]].agg(["mean", "min"]).round(2), "\n")
    print(f"Under 70%, of {len(left)}:", (left[["neurofoci", "aroma"]] < 0.7).sum().to_dict())


def variance_left(data: Path, work: Path) -> pd.DataFrame:
    tables = []
    for person, runs in real_people(data, work).items():
        for shift_mm in SHIFTS_MM:
            make = partial(network_case, runs, shift_mm)
            cases = kept(work, f"networks-{person}{shift_mm:+}", make, range(len(runs)))
            tables += [case.assign(person=person, shift_mm=shift_mm) for case in cases]
    return pd.concat(tables, ignore_index=True)


def network_case(runs: list[RealRun], shift_mm: float, index: int) -> pd.DataFrame:
    run = runs[index]
    moved, kept_voxels = misregistered(run, shift_mm)
    after, rows = denoised(moved), []
    is_white = template_on(run.grid, "wm")[run.mask] > 0.95
    tissues = [run.series[:, voxels].mean(axis=1) for voxels in (is_white, ventricles(run))]
    nuisance = _in_band(np.column_stack([run.motion, *tissues]), run.tr_s)
    for name, nodes_mm in _nodes().items():
        voxels = np.max([run.blob(node, _NODE_MM) for node in nodes_mm], axis=0)[kept_voxels] > 0.5
        course = _in_band(moved.series[:, voxels].mean(axis=1, keepdims=True), run.tr_s)
        course = (course - nuisance @ np.linalg.lstsq(nuisance, course)[0])[:, 0]
        before = np.sum((course @ moved.series[:, voxels]) ** 2)
        left = {
            method: np.sum((course @ s[:, voxels]) ** 2) / before for method, s in after.items()
        }
        rows.append(left | {"network": name})
    return pd.DataFrame(rows)


def misregistered(run: RealRun, shift_mm: float) -> tuple[RealRun, Array]:
    """Stretched from z = 0, so that the top is off by so much; then cut by the template's mask."""
    stretch = np.diag([1, 1, 1 + shift_mm / _TOP_MM, 1])
    grid = replace(run.grid, affine=stretch @ run.grid.affine)
    inside = template_mask(grid)[run.mask] if shift_mm else np.ones(run.mask.sum(), bool)
    series = np.ascontiguousarray(run.series[:, inside])
    return replace(run, series=series, mask=unmask(inside, run.mask), grid=grid), inside


def _in_band(courses: Array, tr_s: float) -> Array:
    hz = np.fft.rfftfreq(len(courses), tr_s)
    spectra = np.fft.rfft(courses.astype(float), axis=0) * ((hz >= 0.01) & (hz <= 0.1))[:, None]
    return np.fft.irfft(spectra, len(courses), axis=0)


def _nodes() -> dict[str, Array]:
    name = "nilearn/datasets/data/seitzman_2018_ROIs_300inVol_MNI_allInfo.txt"
    table = pd.read_csv(distribution("nilearn").locate_file(name), sep=" ")
    return {
        name: table.loc[table["netName"] == name, ["x", "y", "z"]].to_numpy() for name in NETWORKS
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
