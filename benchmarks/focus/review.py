"""The time of one person's page, and of `relabel`, on simulated runs of three sizes.

    python -m benchmarks.focus.review WORK

The person has a T1w of 1 mm and a lesion mask. The runs are analysed once, and kept in WORK. Each
figure is the CPU time of a whole command, the quicker of two.
"""

import argparse
import shutil
from pathlib import Path

from benchmarks.common.measuring import compile_sources, run_command
from bids_app.cli.simulated_bids import write_run
from bids_app.focus.results.runs import read_results
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, Scenario
from neurofoci.tables import write_json
from tests.reports.patient import PERSON, write_anatomy

_FOCUS = PlantedFocus(centre_mm=(-48, -24, 10), radius_mm=12, amplitude_percent=4)
_PEOPLE = {  # the number of runs, and their size
    "one run, 4 mm, 200 volumes": (1, Scenario(_FOCUS, n_volumes=200, voxel_mm=4)),
    "eight such runs": (8, Scenario(_FOCUS, n_volumes=200, voxel_mm=4)),
    "one run, 2 mm, 600 volumes": (1, Scenario(_FOCUS, n_volumes=600, voxel_mm=2)),
}
_ABOUT = {"Name": "Simulated", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
_REPEATS = 2


def analyse(folder: Path, n_runs: int, scenario: Scenario) -> None:
    bids_dir = folder / "bids"
    for number in range(n_runs):
        run = simulate_run(1, scenario, run=number)
        write_run(bids_dir, PERSON[4:], run, {"run": str(number + 1)})
    write_anatomy(bids_dir / PERSON / "anat", voxel_mm=1)
    write_json(bids_dir / "dataset_description.json", _ABOUT)
    cost = run_command("neurofoci", bids_dir, folder / "out", "participant", "--nprocs", 1)
    print(f"The analysis itself: {cost.cpu_s:.1f} s")


def relabel_s(folder: Path, verdict: str) -> float:
    """Of giving the first run's focus this verdict. Only `artefact` changes the denoised run."""
    copy, labels = folder / "copy", folder / "labels.csv"
    shutil.rmtree(copy, ignore_errors=True)
    first = read_results(shutil.copytree(folder / "out", copy))[0]
    labels.write_text(f"run,component,classification\n1,{first.verdict.selected},{verdict}\n")
    return run_command("neurofoci-tools", "relabel", copy, labels).cpu_s


def page_s(folder: Path) -> float:
    arguments = folder / "bids", folder / "out", "participant", "--reports-only", "--nprocs", 1
    return run_command("neurofoci", *arguments).cpu_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work.resolve()
    compile_sources()
    for number, (name, (n_runs, scenario)) in enumerate(_PEOPLE.items()):
        print(name)
        if not (folder := work / str(number)).exists():
            analyse(folder, n_runs, scenario)
        seconds = min(page_s(folder) for _ in range(_REPEATS))
        size_mb = (folder / f"out/{PERSON}.html").stat().st_size / 1e6
        print(f"The page: {seconds:.1f} s, {size_mb:.1f} MB")
        for verdict in ("signal", "artefact"):
            seconds = min(relabel_s(folder, verdict) for _ in range(_REPEATS))
            print(f"relabel as {verdict}: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
