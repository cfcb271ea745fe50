"""The paper's size through the command: 429 simulated T1w images at 1 mm, on two cores.

    python -m benchmarks.regions.full_size WORK [--other CHECKOUT]

WORK keeps the images, and needs about 20 GB. CHECKOUT is another version to run beside this one.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.common.measuring import FROM_CHECKOUT, run_command
from neurofoci.tables import read_json

STUDY = ["group", "--modality", "T1w", "--contrast", "AD:CN", "--nprocs", "2"]


def measure(checkout: Path, bids: Path) -> dict[str, float]:
    with TemporaryDirectory(dir=bids.parent) as name:
        out, work = Path(name, "out"), Path(name, "work")
        command = [*FROM_CHECKOUT, bids, out, *STUDY, "--work-dir", work]
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=checkout, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed.")
        wall_s = time.perf_counter() - started
        metrics = read_json(next(out.rglob("*_metrics.json")))
        return {
            "wall s": wall_s,
            "CPU s": usage.ru_utime + usage.ru_stime,
            "peak GB": usage.ru_maxrss * 1024e-9,
            "temporary GB": sum(path.stat().st_size for path in work.rglob("*")) / 1e9,
            "matrix GB": 4e-9 * sum(metrics["group_sizes"].values()) * metrics["mask"]["n_voxels"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--other", type=Path)
    args = parser.parse_args()
    if not (bids := args.work.resolve() / "bids").exists():
        cohort = ["--groups", "AD=198", "CN=231", "--modality", "T1w", "--voxel-mm", 1]
        run_command("neurofoci-tools", "simulate", "regions", bids, *cohort)
    checkouts = {"this": Path(__file__).parents[2], "other": args.other}
    rows = {name: measure(path, bids) for name, path in checkouts.items() if path}
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
