"""Large studies through the command, on two cores.

    python -m benchmarks.regions.scale WORK [people] [paper] [memory] [--other CHECKOUT]

`people` has up to 40,000 grey-matter maps at 4 mm, `paper` 429 gzipped T1w images at 1 mm, and
`memory` gives studies the least --mem-mb that they accept. All are simulated. WORK keeps the
images, and needs about 25 GB. CHECKOUT is another version to run beside this one.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib

from benchmarks.common.measuring import FROM_CHECKOUT, Cost, apart, run_command, run_function
from neurofoci.cohort.memory import least_memory_mb
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import BRAIN_MM3
from neurofoci.parallel import thread_map

N_CORES = 2
THIS_CHECKOUT = Path(__file__).parents[2]
MOST_PEOPLE_OF_OTHER = 10_000


@dataclass(frozen=True)
class Study:
    n_patients: int
    n_controls: int
    voxel_mm: float = 4
    modality: str = "GM"

    @property
    def n_people(self) -> int:
        return self.n_patients + self.n_controls

    def __str__(self) -> str:
        return f"{self.n_people}_{self.modality}_{self.voxel_mm:g}mm"

    def dataset(self, work: Path) -> Path:
        bids = work.resolve() / str(self)
        if not bids.exists():
            groups = ["--groups", f"AD={self.n_patients}", f"CN={self.n_controls}"]
            images = ["--modality", self.modality, "--voxel-mm", self.voxel_mm]
            run_command("neurofoci-tools", "simulate", "regions", bids, *groups, *images)
        return bids


THOUSAND, TEN_THOUSAND, BIOBANK = (Study(half, half) for half in (500, 5000, 20_000))
PAPER = Study(198, 231, 1, "T1w")
USUAL = Study(198, 231, 1.98)


def measure(study: Study, work: Path, *options: str, checkout: Path = THIS_CHECKOUT) -> Cost:
    question = ["group", "--modality", study.modality, "--contrast", "AD:CN"]
    bids = study.dataset(work)
    with TemporaryDirectory(dir=work) as name:
        out = Path(name).resolve()
        command = [*FROM_CHECKOUT, bids, out, *question, "--nprocs", str(N_CORES), *options]
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=checkout, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
    if status:
        raise RuntimeError(f"{command} failed.")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024e-9)


def reading_s(bids: Path) -> dict[str, float]:
    """Merely to read every image on two cores, with our reader and with nibabel's."""
    paths = sorted(bids.glob("sub-*/anat/*.nii.gz"))
    readers = {
        "our reader": lambda path: read_volume(path).data.shape,
        "nibabel": lambda path: nib.load(path).get_fdata(dtype="float32").shape,
    }
    return {
        name: run_function(lambda read=read: list(thread_map(read, paths, N_CORES)))[0].wall_s
        for name, read in readers.items()
    }


def within_least_memory(study: Study, work: Path) -> tuple[int, Cost]:
    n_voxels = int(BRAIN_MM3 / study.voxel_mm**3)
    limit_mb = math.ceil(least_memory_mb(study.n_people, n_voxels))
    return limit_mb, measure(study, work, "--mem-mb", str(limit_mb))


def compare(study: Study, work: Path, other: Path | None) -> None:
    print(f"{study}: {measure(study, work)}", flush=True)
    if other and study.n_people <= MOST_PEOPLE_OF_OTHER:
        print(f"{study}, the other version: {measure(study, work, checkout=other)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["people", "paper", "memory"])
    parser.add_argument("--other", type=Path)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if "people" in args.parts:
        for study in (THOUSAND, TEN_THOUSAND, BIOBANK):
            compare(study, args.work, args.other)
    if "paper" in args.parts:
        compare(PAPER, args.work, args.other)
        for reader, seconds in apart(reading_s, PAPER.dataset(args.work)).items():
            print(f"Merely reading them with {reader}: {seconds:.1f} s", flush=True)
    if "memory" in args.parts:
        for study in (Study(40, 40), THOUSAND, USUAL, PAPER, TEN_THOUSAND):
            limit_mb, cost = within_least_memory(study, args.work)
            print(f"{study}, --mem-mb {limit_mb}: {cost.wall_s:.0f} s, {cost.peak_gb:.3f} GB")


if __name__ == "__main__":
    main()
