"""The embedded ICA and the whole command beside nilearn's CanICA, and a long run's memory.

    python -m benchmarks.focus.speed [--long | --runs]

Everything runs on one thread. With --long it measures 1,200 volumes at 2 mm instead; with --runs,
a person's runs together.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common.measuring import apart, run_function
from benchmarks.common.paths import neurofoci
from bids_app.cli.simulated_bids import write_run, write_runs
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.maps import z_maps
from neurofoci.focus.preparation import FWHM_MM, load_run
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import Scenario

USUAL = Scenario(n_volumes=300, voxel_mm=3)
LONG = Scenario(n_volumes=1200, voxel_mm=2, tr_s=0.8)


def measure(scenario: Scenario) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        root = Path(folder, "in")
        apart(write_runs, root, {0: scenario})
        cost = neurofoci(root, Path(folder, "out"), "participant")
        figures = {"command_s": cost.wall_s, "command_gb": cost.peak_gb}
        if scenario is LONG:
            return figures
        bold, mask = next(root.rglob("*_bold.nii.gz")), next(root.rglob("*brain_mask.nii.gz"))
        return figures | apart(compare_ica, bold, mask, scenario.tr_s)


def compare_ica(bold: Path, mask: Path, tr_s: float) -> dict[str, float]:
    """Both read, mask and smooth the run, and end with maps. CanICA gets one start, not its ten."""
    from nilearn.decomposition import CanICA

    def ica() -> dict[str, int]:
        run, _ = load_run(bold, tr_s, mask)
        mixing, record = decompose(run)
        z_maps(run, mixing)
        n_volumes, n_voxels = run.series.shape
        return {"n_voxels": n_voxels, "n_volumes": n_volumes, "order": record["order"]}

    ours, sizes = run_function(ica)
    peer = CanICA(
        mask=str(mask),
        n_components=sizes["order"],
        smoothing_fwhm=FWHM_MM,
        n_init=1,
        random_state=0,
    )
    theirs, _ = run_function(lambda: peer.fit(str(bold)))
    return sizes | {"ica_s": ours.wall_s, "canica_s": theirs.wall_s}


def runs_together() -> None:
    """Four runs as one person's and as four people's, and eight runs of 400 volumes at 2 mm."""
    with TemporaryDirectory() as folder:
        for name, people in {"together": ["01"] * 4, "alone": ["01", "02", "03", "04"]}.items():
            apart(write_person_runs, root := Path(folder, name), people, USUAL)
            cost = neurofoci(root, Path(folder, f"{name}-out"), "participant")
            print(f"four runs {name}: {cost.cpu_s:.1f} s of CPU")
    with TemporaryDirectory() as folder:
        root, scenario = Path(folder, "in"), Scenario(n_volumes=400, voxel_mm=2)
        apart(write_person_runs, root, ["01"] * 8, scenario)
        cost = neurofoci(root, Path(folder, "out"), "participant", "--spikes", "spike")
        print(f"eight runs with --spikes: {cost.cpu_s:.0f} s of CPU, {cost.peak_gb:.2f} GB")


def write_person_runs(root: Path, people: list[str], scenario: Scenario) -> None:
    for number, person in enumerate(people, 1):
        write_run(root, person, simulate_run(0, scenario, run=number), {"run": str(number)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--long", "--runs"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    if args.runs:
        runs_together()
        return
    for name, value in measure(LONG if args.long else USUAL).items():
        print(name, round(value, 2))


if __name__ == "__main__":
    main()
