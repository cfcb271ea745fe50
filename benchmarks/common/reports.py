"""The share of a whole command that goes to drawing its reports, and the size of the pages.

    python -m benchmarks.common.reports --data DIR

DIR holds ixi-gm. Drawing is timed from the line that announces it to the line that names the pages.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bids_app.cli.simulated_bids import write_runs
from neurofoci.simulate.scenario import Scenario

_COHORT = "group --modality GM --group-column age_group --contrast old:young --covariates sex"
_RUNS = {
    "4 mm, 200 volumes": (Scenario(), ""),
    "3 mm, 300 volumes": (Scenario(voxel_mm=3, n_volumes=300), ""),
    "2 mm, 300 volumes, 100 components": (
        Scenario(voxel_mm=2, n_volumes=300),
        "--ica-components 100",
    ),
}


def measure(bids_dir: Path, output_dir: Path, arguments: str) -> dict[str, float]:
    program = Path(sys.executable).with_name("neurofoci")
    command = [str(program), str(bids_dir), str(output_dir), *arguments.split()]
    start, marks = time.perf_counter(), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or []:
            if b"drawing reports" in line or line.startswith(b"Report"):
                marks.append(time.perf_counter())
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    whole_s, drawing_s = time.perf_counter() - start, marks[-1] - marks[0]
    page_mb = max(path.stat().st_size for path in output_dir.glob("*.html")) / 1e6
    return {"whole_s": whole_s, "drawing_s": drawing_s, "share": drawing_s / whole_s, "MB": page_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows = {"regions, ixi-gm": measure(data / "ixi-gm", folder / "ixi", _COHORT)}
        for index, (title, (scenario, options)) in enumerate(_RUNS.items()):
            write_runs(bids_dir := folder / f"bids{index}", {0: scenario})
            output_dir = folder / f"out{index}"
            rows[f"focus, {title}"] = measure(bids_dir, output_dir, f"participant {options}")
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
