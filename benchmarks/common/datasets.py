"""The inputs that the commands are timed on. The simulations' seeds are used nowhere else.

The simulators are imported late, or their libraries would count in the caller's memory.
"""

import shutil
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from neurofoci.imaging.nifti import read_frames, read_header, write_frames
from neurofoci.tables import write_table

SEED = 90210
VOXEL_MM = 3


def cohort(bids: Path, n_people: int) -> None:
    from bids_app.cli.simulated_bids import write_cohorts
    from neurofoci.simulate.cohort import simulate_cohort

    sizes = dict.fromkeys(["AD", "CN"], n_people // 2)
    write_cohorts(bids, [simulate_cohort(sizes, voxel_mm=VOXEL_MM, seed=SEED)])


def runs(bids: Path, n_volumes: int, n_people: int = 1) -> None:
    from bids_app.cli.simulated_bids import write_runs
    from neurofoci.simulate.scenario import PlantedFocus, Scenario

    scenario = Scenario(
        PlantedFocus(n_spikes=n_volumes // 16), n_volumes=n_volumes, voxel_mm=VOXEL_MM
    )
    write_runs(bids, dict.fromkeys(range(SEED, SEED + n_people), scenario))


def raw_run(source: Path, bids: Path, n_volumes: int) -> None:
    """A real dataset with its run cut short, or repeated, to this length."""
    shutil.copytree(source, bids, copy_function=shutil.copyfile)
    for copy in bids.rglob("*_bold.nii.gz"):
        header = read_header(original := source / copy.relative_to(bids))
        frames = islice(cycle(read_frames(original)), n_volumes)
        write_frames(copy, frames, header.grid, n_volumes, header.tr_s or 1)


def analysed_people(source: Path, out: Path, n_people: int) -> Path:
    """The tables of some analysed people, over and over under new names, and a file of labels."""
    labels, people = [], cycle(sorted(source.glob("sub-*/")))
    for number, folder in enumerate(islice(people, n_people)):
        (target := out / (person := f"sub-{number:04}") / "func").mkdir(parents=True)
        for path in folder.glob("func/*_metrics.*"):
            shutil.copyfile(path, target / path.name.replace(folder.name, person))
        ranks = pd.read_csv(next(target.glob("*ica_metrics.tsv")), sep="\t", index_col="component")
        labels.append({"participant_id": person, "component": ranks["rank"].idxmin()})
    write_table(out / "labels.tsv", pd.DataFrame(labels))
    return out / "labels.tsv"
