"""The time of deviations through the command, the interfaces and the estimator, beside nilearn.

    python -m benchmarks.deviations.speed [--controls 100] [--voxel-mm 2]

The images are simulated grey matter, as gzipped files. Everything runs on one thread. A cohort's
time includes learning the norms, and is divided by the number of people who are assessed.
"""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common.measuring import Cost, apart, compile_sources, run_command, run_function

NORMS = "group/controls-CN_mod-GM_norms.npz"
_N_PATIENTS = 3


@dataclass(frozen=True)
class Timings:
    """The costs of a cohort are for all its `n_people`. The peer's is for one person."""

    n_people: int
    one: dict[str, Cost]
    cohort: dict[str, Cost]
    peer: Cost


def _write(root: Path, n_controls: int, voxel_mm: float) -> None:
    from bids_app.cli.simulated_bids import write_cohorts
    from neurofoci.simulate.clinic import simulate_clinic

    write_cohorts(root, [simulate_clinic("GM", n_controls, voxel_mm)])


def _study(root: Path) -> tuple[list[Path], pd.DataFrame]:
    people = pd.read_csv(root / "participants.tsv", sep="\t")[["age", "sex"]]
    return sorted(root.glob("sub-*/anat/*.nii.gz")), people


def _estimator_one(root: Path, norms: Path) -> Cost:
    from neurofoci import Deviations

    paths, people = _study(root)
    return run_function(lambda: Deviations.load(norms).assess(paths[:1], people[:1])[0].z_img)[0]


def _estimator_cohort(root: Path) -> Cost:
    from neurofoci import Deviations

    paths, people = _study(root)
    controls = paths[_N_PATIENTS:], people[_N_PATIENTS:]
    return run_function(lambda: Deviations().fit(*controls).assess(paths, people))[0]


def _interface_one(root: Path, norms: Path, work: Path) -> Cost:
    from nipype_interfaces.deviations import AssessImage

    paths, people = _study(root)
    step = AssessImage(
        norms_file=norms,
        participant_id="sub-001",
        in_file=paths[0],
        covariates=people.iloc[0].to_dict() | {"site": "site1"},
    )
    os.chdir(work)
    return run_function(step.run)[0]


def _peer(root: Path) -> Cost:
    from nilearn.image import math_img

    from benchmarks.deviations.peer import second_level_t

    paths, people = _study(root)
    design = np.column_stack([people["age"], people["sex"] == "M"]).astype(float)
    rows, mask = [*range(_N_PATIENTS, len(paths)), 0], math_img("img > 0.1", img=paths[-1])
    controls = list(map(str, paths[_N_PATIENTS:]))
    return run_function(lambda: second_level_t(controls, str(paths[0]), design[rows], mask))[0]


def measure(n_controls: int = 100, voxel_mm: float = 2) -> Timings:
    with TemporaryDirectory() as name:
        work = Path(name)
        root, norms = work / "bids", work / "out" / NORMS
        apart(_write, root, n_controls, voxel_mm)
        group = "group", "--controls", "CN", "--nprocs", 1
        cohort = {"command": run_command("neurofoci", root, work / "out", *group)}
        cohort["estimator"] = apart(_estimator_cohort, root)
        new = "participant", "--norms", norms, "--participant-label", "001", "--nprocs", 1
        repeats = [run_command("neurofoci", root, work / f"new{i}", *new) for i in range(3)]
        one = {
            "command": min(repeats, key=lambda cost: cost.cpu_s),
            "interface": apart(_interface_one, root, norms, work),
            "estimator": apart(_estimator_one, root, norms),
        }
        return Timings(n_controls + _N_PATIENTS, one, cohort, apart(_peer, root))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controls", type=int, default=100)
    parser.add_argument("--voxel-mm", type=float, default=2)
    args = parser.parse_args()
    compile_sources()
    timings = measure(args.controls, args.voxel_mm)
    print(f"SecondLevelModel, one person: {timings.peer}; CPU {timings.peer.cpu_s:.2f} s")
    for way, cost in timings.one.items():
        print(f"One new person, {way}: {cost}; CPU {cost.cpu_s:.2f} s")
    for way, cost in timings.cohort.items():
        each_s = cost.cpu_s / timings.n_people
        ratio = timings.peer.cpu_s / each_s
        print(f"Cohort, {way}: {cost}; CPU {each_s:.3f} s for each person, {ratio:.0f}× faster")


if __name__ == "__main__":
    main()
