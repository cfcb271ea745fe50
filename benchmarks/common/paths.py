"""Wall time and memory of every command, at a small, a usual and a ten times larger size.

    python -m benchmarks.common.paths [--data DIR] [regions] [focus] [train] [raw-T1w] [raw-bold]

All use one thread. The raw parts need DIR, which holds ixi-raw and studyforrest-raw.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import datasets, warm
from benchmarks.common.measuring import Cost, apart, compile_sources, run_command

Costs = dict[str, Cost]
PEOPLE = 20, 120, 1200
VOLUMES = 80, 200, 2000
TRAINING_PEOPLE = 4, 8, 80
RAW_PEOPLE = 1, 2, 20
RAW_VOLUMES = 40, 100, 1000
N_PARTICIPANTS = 8
CONTRAST = ["group", "--modality", "GM", "--contrast", "AD:CN"]


def neurofoci(bids: Path, out: Path, *options: object, n_cores: int = 1) -> Cost:
    return run_command("neurofoci", bids, out, *options, "--nprocs", n_cores)


def regions_three_ways(folder: Path, n_people: int) -> Costs:
    apart(datasets.cohort, bids := folder / "bids", n_people)
    return {
        "command": neurofoci(bids, folder / "out", *CONTRAST),
        "Nipype interfaces": apart(warm.as_interfaces, bids, CONTRAST, folder / "work"),
        "Python API": apart(warm.regions_estimator, bids),
    }


def regions(folder: Path, n_people: int) -> Costs:
    bids, out = folder / "bids", folder / "out"
    predict = ["predict", out / "group/contrast-ADvsCN_mod-GM_model.npz", bids, folder / "new.tsv"]
    return regions_three_ways(folder, n_people) | {
        "again, unchanged": neurofoci(bids, out, *CONTRAST),
        "`--reports-only`": neurofoci(bids, out, *CONTRAST, "--reports-only"),
        "`--permutations 10`": neurofoci(bids, folder / "p", *CONTRAST, "--permutations", 10),
        "`--procedure paper`": neurofoci(bids, folder / "q", *CONTRAST, "--procedure", "paper"),
        "`predict`": run_command("neurofoci-tools", *predict, "--nprocs", 1),
    }


def focus_three_ways(folder: Path, n_volumes: int) -> Costs:
    apart(datasets.runs, bids := folder / "bids", n_volumes)
    return {
        "command": neurofoci(bids, folder / "out", "participant"),
        "Nipype interfaces": apart(warm.as_interfaces, bids, ["participant"], folder / "work"),
        "Python API": apart(warm.focus_estimator, bids),
    }


def focus(folder: Path, n_volumes: int) -> Costs:
    bids, out, ica = folder / "bids", folder / "out", folder / "ica"
    (folder / "labels.tsv").write_text("component\tclassification\n1\tartefact\n")
    return focus_three_ways(folder, n_volumes) | {
        "again, unchanged": neurofoci(bids, out, "participant"),
        "`--reports-only`": neurofoci(bids, out, "participant", "--reports-only"),
        "`relabel`": run_command("neurofoci-tools", "relabel", out, folder / "labels.tsv"),
        "`export`": run_command("neurofoci-tools", "export", out, ica),
        "`--ica-dir`": neurofoci(bids, folder / "i", "participant", "--ica-dir", ica),
    }


def train(analysed: Path, folder: Path, n_people: int) -> Costs:
    labels = datasets.analysed_people(analysed, folder, n_people)
    arguments = [folder, folder / "model.json", "--labels", labels]
    return {"`train`": run_command("neurofoci-tools", "train", *arguments)}


def raw_t1w(data: Path, folder: Path, n_people: int) -> Costs:
    people = sorted(path.name for path in data.glob("ixi-raw/sub-*"))[:n_people]
    options = ["participant", "--modality", "GM", "--participant-label", *people]
    return first_and_again(data / "ixi-raw", folder, *options)


def raw_bold(data: Path, folder: Path, n_volumes: int) -> Costs:
    apart(datasets.raw_run, data / "studyforrest-raw", folder / "bids", n_volumes)
    return first_and_again(folder / "bids", folder / "out", "participant")


def first_and_again(bids: Path, out: Path, *options: object) -> Costs:
    return {name: neurofoci(bids, out, *options) for name in ("command", "again, unchanged")}


def overhead(bids: Path, *options: str) -> tuple[float, float]:
    """The seconds of Nipype and pybids, and of the whole command: the quickest of three runs."""
    runs = []
    for _ in range(3):
        with TemporaryDirectory() as out:
            command = [sys.executable, "-m", "benchmarks.common.overhead", str(bids), out, *options]
            theirs_s, whole_s = subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
        runs.append((float(theirs_s), float(whole_s)))
    return min(runs, key=lambda run: run[1])


def by_size(
    title: str, unit: str, measure: Callable[[Path, int], Costs], sizes: Sequence[int]
) -> None:
    """Print a Markdown table with a column for each size."""
    columns = []
    for size in sizes:
        with TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), size))
    rows = [[title, *(f"{unit}: {size:,}" for size in sizes)], ["---"] * (1 + len(sizes))]
    rows += [[name, *(str(column[name]) for column in columns)] for name in columns[0]]
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def train_by_size() -> None:
    with TemporaryDirectory() as name:
        apart(datasets.runs, bids := Path(name, "bids"), VOLUMES[1], 4)
        neurofoci(bids, out := Path(name, "out"), "participant")
        by_size("focus model", "People", partial(train, out), TRAINING_PEOPLE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    parts = {
        "regions": partial(by_size, "regions", "People", regions, PEOPLE),
        "focus": partial(by_size, "focus", "Volumes", focus, VOLUMES),
        "train": train_by_size,
    }
    if args.data:
        parts |= {
            "raw-T1w": partial(
                by_size, "Raw T1w", "People", partial(raw_t1w, args.data), RAW_PEOPLE
            ),
            "raw-bold": partial(
                by_size, "Raw BOLD", "Volumes", partial(raw_bold, args.data), RAW_VOLUMES
            ),
        }
    if set(args.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}; the raw ones need --data")
    compile_sources()
    for name in args.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
