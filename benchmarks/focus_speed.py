"""The embedded ICA and the whole command beside nilearn's CanICA, and a long run's memory.

    python -m benchmarks.focus_speed [--long]

Everything runs on one thread. With --long it measures 1,200 volumes at 2 mm instead.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from nilearn.decomposition import CanICA
from threadpoolctl import threadpool_limits

from benchmarks.measuring import apart, run_command
from bids_app.tools.simulated_bids import write_runs
from neurofoci.focus.decomposition import decompose
from neurofoci.focus.maps import z_maps
from neurofoci.focus.preparation import FWHM_MM, load_run
from neurofoci.simulate.scenario import Scenario


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true")
    long = parser.parse_args().long
    scenario = (
        Scenario(n_volumes=1200, voxel_mm=2, tr_s=0.8)
        if long
        else Scenario(n_volumes=300, voxel_mm=3)
    )
    with TemporaryDirectory() as folder:
        root = Path(folder, "in")
        apart(write_runs, root, {0: scenario})
        cost = run_command("neurofoci", root, Path(folder, "out"), "participant", "--nprocs", 1)
        print(f"whole command: {cost.wall_s:.1f} s, {cost.peak_gb:.2f} GB at most")
        if not long:
            compare_ica(next(root.rglob("*_bold.nii.gz")), next(root.rglob("*brain_mask.nii.gz")))


def compare_ica(bold: Path, mask: Path) -> None:
    """Both read, mask and smooth the run, and end with maps. CanICA gets one start, not its ten."""
    start = time.perf_counter()
    run, _ = load_run(bold, 2.0, mask)
    mixing, record = decompose(run)
    z_maps(run, mixing)
    ours = time.perf_counter() - start
    peer = CanICA(
        mask=str(mask),
        n_components=record["order"],
        smoothing_fwhm=FWHM_MM,
        n_init=1,
        random_state=0,
    )
    start = time.perf_counter()
    peer.fit(str(bold))
    theirs = time.perf_counter() - start
    print(f"{run.series.shape[1]:,} voxels, {len(run.series)} volumes, order {record['order']}")
    print(f"neurofoci {ours:.2f} s, CanICA {theirs:.1f} s: {theirs / ours:.1f} times faster")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
