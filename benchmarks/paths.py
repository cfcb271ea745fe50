"""Wall time and memory of every command, at a small, a usual and a ten times larger size.

    python -m benchmarks.paths [start-up] [regions] [focus] [cores]

Each analysis is also timed in a warm process: as Nipype interfaces, and as calls on arrays.
All but `cores` use one thread. The data are simulated with seeds used nowhere else.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import apart, run_command

Row = dict[str, str]
PEOPLE = {"small": 20, "usual": 120, "large": 1200}
VOLUMES = {"small": 80, "usual": 200, "large": 2000}
CONTRAST = ["group", "--modality", "GM", "--contrast", "AD:CN"]
SEED = 90210


def cell(*arguments: object) -> str:
    cost = run_command(*arguments)
    return f"{cost.wall_s:.1f} s, {cost.peak_gb:.2f} GB"


def neurofoci(bids: Path, out: Path, *options: object) -> str:
    return cell("neurofoci", bids, out, *options, "--nprocs", 1)


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def regions(folder: Path, n_people: int) -> Row:
    bids, out = folder / "bids", folder / "out"
    groups = ["--groups", f"AD={n_people // 2}", f"CN={n_people // 2}"]
    simulate = ["simulate", "regions", bids, *groups, "--voxel-mm", 3, "--random-seed", SEED]
    run_command("neurofoci-tools", *simulate)
    model = out / "group/contrast-ADvsCN_mod-GM_model.npz"
    return {
        "command": neurofoci(bids, out, *CONTRAST),
        "again, unchanged": neurofoci(bids, out, *CONTRAST),
        "--reports-only": neurofoci(bids, out, *CONTRAST, "--reports-only"),
        "predict": cell("neurofoci-tools", "predict", model, bids, folder / "scores.tsv"),
        "--permutations 10": neurofoci(bids, folder / "p", *CONTRAST, "--permutations", 10),
        "--procedure paper": neurofoci(bids, folder / "q", *CONTRAST, "--procedure", "paper"),
        "Nipype interfaces": apart(as_interfaces, bids, CONTRAST),
        "Python API": apart(regions_on_arrays, n_people),
        "Nipype and pybids": apart(overhead, bids, CONTRAST),
    }


def focus(folder: Path, n_volumes: int) -> Row:
    bids, out, ica = folder / "bids", folder / "out", folder / "ica"
    apart(simulate_runs, bids, n_volumes, 1)
    (folder / "labels.tsv").write_text("component\tclassification\n1\tartefact\n")
    return {
        "command": neurofoci(bids, out, "participant"),
        "again, unchanged": neurofoci(bids, out, "participant"),
        "--reports-only": neurofoci(bids, out, "participant", "--reports-only"),
        "relabel": cell("neurofoci-tools", "relabel", out, folder / "labels.tsv"),
        "export": cell("neurofoci-tools", "export", out, ica),
        "--ica-dir": neurofoci(bids, folder / "i", "participant", "--ica-dir", ica),
        "Nipype interfaces": apart(as_interfaces, bids, ["participant"]),
        "Python API": apart(focus_on_arrays, bids),
        "Nipype and pybids": apart(overhead, bids, ["participant"]),
    }


def simulate_runs(bids: Path, n_volumes: int, n_people: int) -> None:
    from bids_app.tools.simulated_bids import write_runs
    from neurofoci.simulate.scenario import Focus, Scenario

    scenario = Scenario(Focus(n_spikes=n_volumes // 16), n_volumes=n_volumes, voxel_mm=3)
    write_runs(bids, dict.fromkeys(range(SEED, SEED + n_people), scenario))


def as_interfaces(bids: Path, options: list[str]) -> str:
    """The command's workflow under Nipype's own runner, without reports."""
    from bids_app.cli.parser import parse_settings
    from bids_app.plan import make_plan
    from bids_app.terminal import show_logs
    from bids_app.workflows.focus import focus_job
    from bids_app.workflows.regions import regions_jobs

    show_logs(0)
    plan = make_plan(settings := parse_settings([str(bids), "unused", *options]))
    (job,) = regions_jobs(plan.comparisons, settings) or [focus_job(plan.runs[0], settings)]
    with TemporaryDirectory() as job.workflow.base_dir:
        return f"{seconds(job.workflow.run):.1f} s"


def regions_on_arrays(n_people: int) -> str:
    """The stable mask and the cross-validation, from the matrix in memory."""
    import numpy as np
    from sklearn.model_selection import cross_val_predict

    from benchmarks.regions_reference import prepare_simulated
    from neurofoci.regions.estimators import CovariateRemover, RegionsClassifier, StabilitySelector
    from neurofoci.simulate.cohort import simulate_cohort

    cohort = simulate_cohort(dict.fromkeys(["AD", "CN"], n_people // 2), voxel_mm=3, seed=SEED)
    data, _, design = prepare_simulated(cohort)
    x, y = np.hstack([data, design.covariates], dtype=np.float32), design.labels
    taken = seconds(
        lambda: StabilitySelector().fit(
            CovariateRemover(2).fit_transform(x), y, covariates=x[:, -2:]
        )
    )
    taken += seconds(lambda: cross_val_predict(RegionsClassifier(n_covariates=2), x, y, cv=10))
    return f"{taken:.1f} s"


def focus_on_arrays(bids: Path) -> str:
    """From the file to the table of features."""
    from neurofoci.focus.decomposition import decompose
    from neurofoci.focus.features import measure
    from neurofoci.focus.maps import z_maps
    from neurofoci.focus.model import RHYTHM_NETWORK, SHIPPED
    from neurofoci.focus.preparation import load_run
    from neurofoci.focus.rhythm import RhythmNetwork

    def analyse() -> None:
        run, _ = load_run(next(bids.rglob("*_bold.nii.gz")), 2, next(bids.rglob("*brain_mask.*")))
        measure(z_maps(run, decompose(run)[0]), None, RhythmNetwork.load(SHIPPED / RHYTHM_NETWORK))

    return f"{seconds(analyse):.1f} s"


def overhead(bids: Path, options: list[str]) -> str:
    """Importing both, indexing, and all that the runner does outside our steps."""
    start = time.perf_counter()
    for name in ("pandas", "nibabel", "scipy.ndimage"):  # needed with or without those two
        import_module(name)
    spent = {
        "imports": seconds(lambda: list(map(import_module, ["nipype_interfaces.base", "bids"])))
    }
    from bids_app.cli.main import main
    from bids_app.inputs.dataset import Dataset
    from bids_app.runner import Runner
    from nipype_interfaces.base import Step

    def clock(owner: type, name: str, sign: int) -> None:
        method = getattr(owner, name)

        def clocked(*arguments: object) -> object:
            spent[name] = spent.get(name, 0) - sign * time.perf_counter()
            try:
                return method(*arguments)
            finally:
                spent[name] += sign * time.perf_counter()

        setattr(owner, name, clocked)

    clock(Dataset, "images", 1)
    clock(Runner, "run", 1)
    clock(Step, "_run_interface", -1)
    with TemporaryDirectory() as out, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        main([str(bids), out, *options, "--nprocs", "1"])
    return f"{sum(spent.values()):.1f} s, {sum(spent.values()) / (time.perf_counter() - start):.0%}"


def start_up() -> None:
    def shortest(*command: object) -> float:
        return min(seconds(lambda: subprocess.run(command, capture_output=True)) for _ in range(5))

    program = Path(sys.executable).with_name("neurofoci")
    print(f"--help {shortest(program, '--help'):.3f} s, a usage error {shortest(program):.3f} s")
    for module in ("nilearn", "nilearn.image"):
        print(f"import {module} {shortest(sys.executable, '-c', f'import {module}'):.2f} s")


def cores() -> None:
    """focus on eight people; then a model trained on them."""
    import pandas as pd

    with TemporaryDirectory() as name:
        bids, labels = Path(name, "bids"), Path(name, "labels.tsv")
        apart(simulate_runs, bids, VOLUMES["usual"], 8)
        one, two = (
            run_command("neurofoci", bids, Path(name, str(n)), "group", "--nprocs", n).wall_s
            for n in (1, 2)
        )
        print(f"8 participants: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}×")
        found = pd.read_csv(Path(name, "1/group/focus_runs.tsv"), sep="\t").dropna(
            subset="selected"
        )
        found.rename(columns={"selected": "component"}).to_csv(labels, sep="\t", index=False)
        train = ["train", Path(name, "1"), Path(name, "model.json"), "--labels", labels]
        print(f"train on them: {cell('neurofoci-tools', *train)}")


def by_size(measure: Callable[[Path, int], Row], sizes: dict[str, int], unit: str) -> None:
    import pandas as pd  # not above: `overhead` must count this import in its whole

    columns = {}
    for size in sizes.values():
        with TemporaryDirectory() as folder:
            columns[f"{size} {unit}"] = measure(Path(folder), size)
    print(f"{measure.__name__}, at 3 mm\n{pd.DataFrame(columns).to_string()}", flush=True)


def main() -> None:
    parts = {
        "start-up": start_up,
        "regions": lambda: by_size(regions, PEOPLE, "people"),
        "focus": lambda: by_size(focus, VOLUMES, "volumes"),
        "cores": cores,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
