"""The paper's six experiments, on simulated cohorts with its group sizes.

    python -m benchmarks.regions.paper [options of neurofoci]

The figures show that the table can be made; they say nothing about real patients.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bids_app.cli.main import main as neurofoci
from bids_app.cli.simulated_bids import write_cohorts
from neurofoci.simulate.cohort import simulate_cohort

PAPER_MRI_SIZES = {"AD": 198, "pMCI": 168, "sMCI": 241, "CN": 231}
PAPER_PET_SIZES = {"AD": 71, "pMCI": 62, "sMCI": 85, "CN": 69}


def main() -> int:
    with TemporaryDirectory() as name:
        root = Path(name) / "bids"
        mri = simulate_cohort(PAPER_MRI_SIZES, "T1w", deficit=0.1)
        write_cohorts(root, [mri, simulate_cohort(PAPER_MRI_SIZES, "pet", deficit=0.1)])
        for group, people in mri.people.groupby("group")["participant_id"]:
            for person in people[PAPER_PET_SIZES[group] :]:
                shutil.rmtree(root / person / "pet")
        study = "group --modality T1w pet --contrast AD:CN pMCI:CN pMCI:sMCI"
        return neurofoci([str(root), f"{name}/out", *study.split(), *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
