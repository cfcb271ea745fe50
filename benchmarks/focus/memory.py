"""Whether the participant level stays within `--mem-mb`, and how much of it is really needed.

    python -m benchmarks.focus.memory [--data DIR]

Each command gets two cores, and the least memory that it accepts. The peak is that of all its
processes together, read from Linux's /proc. With DIR, a real raw run is measured too.
"""

import argparse
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common.measuring import apart
from bids_app.cli.simulated_bids import write_runs
from neurofoci.simulate.scenario import PlantedFocus, Scenario

COMMAND = Path(sys.executable).with_name("neurofoci")
SPIKES = ["--spikes", "spike"]
SIZES = [(4, 150), (3, 200), (3, 1000), (2, 400)]  # of a voxel in mm, and in volumes
N_PEOPLE = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    for voxel_mm, n_volumes in SIZES:
        with TemporaryDirectory() as folder:
            bids = simulated(Path(folder, "in"), voxel_mm, n_volumes)
            for options in ([], SPIKES):
                report(f"{n_volumes} volumes at {voxel_mm} mm {options}", bids, options)
    with TemporaryDirectory() as folder:
        bids = simulated(Path(folder, "in"), *SIZES[1], N_PEOPLE)
        for times in (2, 2.5):  # too little for two workers and the command, and just enough
            report(f"{N_PEOPLE} people, {times} times the least", bids, [], times)
    if data:
        report("studyforrest's raw run and T1w", data / "studyforrest-raw", [])


def simulated(bids: Path, voxel_mm: float, n_volumes: int, n_people: int = 1) -> Path:
    scenario = Scenario(PlantedFocus(), n_volumes=n_volumes, voxel_mm=voxel_mm, tr_s=1.5)
    apart(write_runs, bids, dict.fromkeys(range(n_people), scenario))
    return bids


def report(title: str, bids: Path, options: list[str], times: float = 1) -> None:
    with TemporaryDirectory() as folder:
        command = [COMMAND, bids, Path(folder, "out"), "participant", "--nprocs", "2", *options]
        refusal = subprocess.run([*command, "--mem-mb", "100"], capture_output=True, text=True)
        (least_mb,) = re.findall(r"at least --mem-mb (\d+)", refusal.stderr)
        limit_mb = round(times * int(least_mb))
        used_mb = peak_mb([*command, "--mem-mb", str(limit_mb)])
    print(f"{title}: {used_mb:.0f} of {limit_mb} MB, {used_mb / limit_mb:.0%}", flush=True)


def peak_mb(command: list[str | Path]) -> float:
    """The highest peak of one process, or the highest sum of all, sampled ten times a second."""
    peak_kb = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError):  # a process has just ended
                family = _family(process.pid)
                peak_kb = max(peak_kb, *(_kb(pid, "status", "VmHWM") for pid in family))
                if len(family) > 1:  # Pss counts a page that they share once
                    peak_kb = max(peak_kb, sum(_kb(pid, "smaps_rollup", "Pss") for pid in family))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak_kb / 1024


def _family(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [pid, *(member for child in children for member in _family(child))]


def _kb(pid: int, file: str, field: str) -> int:
    found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


if __name__ == "__main__":
    main()
