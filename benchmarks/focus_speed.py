"""The embedded ICA and the whole command beside nilearn's CanICA, and a long run's memory.

    python -m benchmarks.focus_speed [--long]

Everything runs on one thread. With --long it measures 1,200 volumes at 2 mm instead.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import apart, run_function
from benchmarks.paths import neurofoci
from bids_app.cli.simulated_bids import write_runs
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.maps import z_maps
from neurofoci.focus.preparation import FWHM_MM, load_run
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true")
    for name, value in measure(LONG if parser.parse_args().long else USUAL).items():
        print(name, round(value, 2))


if __name__ == "__main__":
    main()
